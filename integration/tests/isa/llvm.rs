//! The decoder against LLVM's disassembler: on compiled code, and on random encodings of every opcode.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use hipskip::code::{CodeObject, Container, Format};
use hipskip::isa::{Decoder, Inst, Kind};

use crate::compare::compare;
use crate::{FAMILIES, committed_kernels, decoder, encodings};

/// The first example of each kind of disagreement.
#[derive(Default)]
struct Findings {
    examples: BTreeMap<(&'static str, String), String>,
    compared: u64,
}

impl Findings {
    fn check(&mut self, decoder: &Decoder, inst: &Inst, address: u64, len: usize, text: &str) {
        self.compared += 1;
        if let Err(what) = compare(inst, address, len, text) {
            self.note(what, decoder, inst, text);
        }
    }

    fn note(&mut self, what: &'static str, decoder: &Decoder, inst: &Inst, text: &str) {
        let name = text.split(' ').next().unwrap().into();
        self.examples
            .entry((what, name))
            .or_insert_with(|| format!("{what}: {}: {text}\n    {inst:?}", decoder.processor()));
    }

    fn finish(self, at_least: u64) {
        println!("{} instructions compared", self.compared);
        assert!(self.examples.is_empty(), "{}", self.examples.into_values().collect::<Vec<_>>().join("\n"));
        assert!(self.compared >= at_least, "only {} instructions were compared", self.compared);
    }

    fn check_object(&mut self, object: &CodeObject) {
        let (Some(image), Some(kernel)) = (object.image(), object.kernels().first()) else { return };
        let wave_size = kernel.descriptor().unwrap().wave_size;
        let Some(decoder) = Decoder::new(image.target().processor, wave_size).filter(|_| image.is_linked()) else {
            return;
        };
        let mut file = tempfile::NamedTempFile::new().unwrap();
        file.write_all(object.bytes()).unwrap();
        let mut objdump = Command::new("llvm-objdump-22");
        objdump.args(["-d", &format!("--mattr=+wavefrontsize{wave_size}{}", true16(&decoder))]).arg(file.path());
        let mut objdump = objdump.stdout(Stdio::piped()).spawn().expect("llvm-objdump-22 is installed");
        // Most instructions of a library repeat.
        let mut seen = rustc_hash::FxHashSet::default();
        for line in BufReader::new(objdump.stdout.take().unwrap()).lines() {
            let line = line.unwrap();
            let Some((text, (address, words))) =
                line.split_once("// ").and_then(|(text, rest)| Some((text.trim(), rest.split_once(':')?)))
            else {
                continue;
            };
            let address = u64::from_str_radix(address, 16).unwrap();
            let len = 4 * words.split_whitespace().take_while(|word| word.len() == 8 && !word.starts_with('<')).count();
            let code = image.code_at(address).unwrap();
            if !seen.insert(&code[..len]) {
                self.compared += 1;
                continue;
            }
            let inst = decoder.decode(code, address);
            self.check(&decoder, &inst, address, len, text);
            if inst.kind == Kind::Unknown {
                self.note("unknown", &decoder, &inst, text);
            }
        }
        assert!(objdump.wait().unwrap().success());
    }

    /// Every `step`th code object of a file.
    fn check_file(&mut self, path: &Path, step: usize) {
        let container = Container::open(path).unwrap_or_else(|error| panic!("{error}"));
        let entries = container.bundles().iter().flat_map(|bundle| bundle.entries().unwrap());
        for entry in entries.filter(|entry| entry.format == Format::Hsaco).step_by(step) {
            self.check_object(&entry.load().unwrap());
        }
    }
}

fn true16(decoder: &Decoder) -> &'static str {
    if decoder.processor().major >= 11 { ",+real-true16" } else { "" }
}

#[test]
#[ignore = "needs the HIP toolchain"]
fn the_projects_kernels_decode_as_llvm_decodes_them() {
    let mut findings = Findings::default();
    committed_kernels().iter().for_each(|path| findings.check_file(path, 1));
    findings.finish(10_000);
}

/// `HIPSKIP_SWEEP=1` takes every code object instead of a sample, and `HIPSKIP_SWEEP_FILES` (a list like `PATH`) other
/// files instead of the libraries.
#[test]
#[ignore = "needs the HIP toolchain"]
fn rocsparse_and_rocrand_decode_as_llvm_decodes_them() {
    let libraries = [("librocsparse.so.0.1", 97), ("librocrand.so.1.1", 3)];
    let files: Vec<(PathBuf, usize)> = match std::env::var_os("HIPSKIP_SWEEP_FILES") {
        Some(list) => std::env::split_paths(&list).map(|path| (path, 1)).collect(),
        None => libraries.map(|(name, step)| (Path::new("/usr/lib/x86_64-linux-gnu").join(name), step)).into(),
    };
    let mut findings = Findings::default();
    for (path, step) in files {
        findings.check_file(&path, if std::env::var_os("HIPSKIP_SWEEP").is_some() { 1 } else { step });
    }
    findings.finish(100_000);
}

/// What `llvm-mc` prints for these lines, leaving out those that it rejects or aborts on.
fn llvm_mc(decoder: &Decoder, action: &str, lines: &[String]) -> Vec<String> {
    let mut input = tempfile::NamedTempFile::new().unwrap();
    input.write_all(lines.join("\n").as_bytes()).unwrap();
    let mut mc = Command::new("llvm-mc-22");
    mc.args([action, "-triple=amdgcn-amd-amdhsa", &format!("-mcpu={}", decoder.processor())]);
    mc.arg(format!("-mattr=+wavefrontsize{}{}", decoder.wave_size(), true16(decoder))).arg(input.path());
    let output =
        mc.env("LLVM_DISABLE_SYMBOLIZATION", "1").stderr(Stdio::null()).output().expect("llvm-mc-22 is installed");
    match (output.status.code(), lines.len()) {
        (Some(_), _) => crate::support::texts(&output).0.lines().map(String::from).collect(),
        (None, 1) => Vec::new(),
        (None, _) => lines.chunks(lines.len().div_ceil(4)).flat_map(|part| llvm_mc(decoder, action, part)).collect(),
    }
}

/// The samples that LLVM can disassemble and then assemble again, which clears the bits that mean nothing.
fn canonical(decoder: &Decoder, samples: &[Vec<u8>]) -> Vec<(String, Vec<u8>)> {
    let texts =
        llvm_mc(decoder, "--disassemble", &samples.iter().map(|bytes| format!("{bytes:?}")).collect::<Vec<_>>());
    assemble(decoder, &texts)
}

/// The text and the bytes of each line that assembles.
fn assemble(decoder: &Decoder, lines: &[String]) -> Vec<(String, Vec<u8>)> {
    let assembled = llvm_mc(decoder, "--show-encoding", lines);
    let encoded = assembled.iter().filter_map(|line| line.split_once("; encoding: ["));
    let bytes = |list: &str| -> Option<_> {
        list.trim_end_matches(']').split(',').map(|byte| u8::from_str_radix(byte.get(2..)?, 16).ok()).collect()
    };
    encoded.filter_map(|(text, list)| Some((text.trim().to_owned(), bytes(list)?))).collect()
}

#[test]
#[ignore = "needs the HIP toolchain"]
fn random_encodings_of_every_opcode_decode_as_llvm_decodes_them() {
    let mut findings = Findings::default();
    for (processor, wave_size) in FAMILIES {
        let decoder = decoder(processor, wave_size);
        let samples = encodings(&decoder, 30);
        let mut missed: BTreeSet<_> =
            samples.iter().flat_map(|bytes| decoder.decode(bytes, 0).mnemonic.names()).collect();
        for (text, bytes) in canonical(&decoder, &samples) {
            // LLVM prints this bit also on the targets that do not have it.
            let text = if processor == "gfx1250" { text } else { text.replace(" scale_offset", "") };
            let inst = decoder.decode(&bytes, 1 << 20);
            findings.check(&decoder, &inst, 1 << 20, bytes.len(), &text);
            inst.mnemonic.names().for_each(|name| _ = missed.remove(name));
        }
        // LLVM rejects most samples of an instruction that must have zeros in many fields.
        println!("{processor}: no valid sample of {missed:?}");
        assert!(missed.len() <= 200, "{processor}");
    }
    findings.finish(100_000);
}

#[test]
#[ignore = "needs the HIP toolchain"]
fn instructions_that_chance_seldom_makes_decode_as_llvm_decodes_them() {
    let mut findings = Findings::default();
    let lines = include_str!("rare.txt").lines().filter_map(|line| line.split_once(": "));
    for (processor, text) in lines.flat_map(|(processors, text)| processors.split(' ').map(move |name| (name, text))) {
        let decoder = decoder(processor, if processor.starts_with("gfx9") { 64 } else { 32 });
        let (text, bytes) = assemble(&decoder, &[text.into()]).pop().unwrap_or_else(|| panic!("{processor}: {text}"));
        let inst = decoder.decode(&bytes, 0);
        assert_ne!(inst.kind, Kind::Unknown, "{processor}: {text}");
        findings.check(&decoder, &inst, 0, bytes.len(), &text);
    }
    findings.finish(30);
}

#[test]
#[ignore = "needs the HIP toolchain"]
fn the_opcode_table_is_what_its_generator_writes() {
    crate::support::succeed(Command::new(crate::support::repository("integration/tables/generate.py")).arg("--check"));
}
