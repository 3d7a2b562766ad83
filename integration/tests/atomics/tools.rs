//! Rewritten objects as other tools see them, Debian's libraries, and whole HIP programs.

use std::ffi::CStr;
use std::process::Command;

use hipskip::code::{CodeObject, Container};
use hipskip::patch::{rewrite, rewrite_bundle};

use crate::object;
use crate::support::{TARGETS, succeed, texts, toolchain};

fn rewritten_objects() -> impl Iterator<Item = (CodeObject, Vec<u8>)> {
    let names = ["operations-19", "operations-19-O0", "calls-19", "calls-19-stripped", "awkward", "awkward-far"];
    let objects = names.into_iter().flat_map(|name| TARGETS.map(|target| object(name, target)));
    let objects = objects.chain([object("gfx1250", "gfx1250")]);
    objects.map(|object| (object.clone(), rewrite(&object).image.unwrap()))
}

#[test]
#[ignore = "needs the HIP toolchain"]
fn llvm_disassembles_rewritten_objects_and_assembles_the_checks_to_the_same_bytes() {
    let folder = tempfile::tempdir().unwrap();
    let (file, source) = (folder.path().join("rewritten.hsaco"), folder.path().join("checks.s"));
    for (original, image) in rewritten_objects() {
        std::fs::write(&file, image).unwrap();
        let quietly = |tool: &str, args: &[&str]| {
            let output = Command::new(tool).args(args).arg(&file).output().unwrap();
            let (stdout, stderr) = texts(&output);
            assert!(output.status.success() && stderr.is_empty(), "{tool}: {stderr}");
            stdout
        };
        quietly("llvm-readelf-22", &["--all"]);
        let disassembled = |objdump| {
            let listing = quietly(objdump, &["-d"]);
            assert!([".long", "<unknown>", "/*", "Error"].iter().all(|flaw| !listing.contains(flaw)), "{listing}");
            listing
        };
        if original.target().unwrap().processor.to_string() != "gfx1250" {
            disassembled("llvm-objdump-19");
        }
        let listing = disassembled("llvm-objdump-22");

        // The assembler also enforces what the disassembler does not, such as alignment and the constant bus.
        let checks =
            listing.split_once("section .text.hipskip").unwrap().1.lines().filter_map(|line| line.split_once("//"));
        let (lines, words): (Vec<&str>, Vec<&str>) = checks.unzip();
        std::fs::write(&source, lines.join("\n")).unwrap();
        let processor = format!("-mcpu={}", original.target().unwrap().processor);
        let assembled = succeed(
            Command::new("llvm-mc-22").args(["-triple=amdgcn-amd-amdhsa", "--show-encoding", &processor]).arg(&source),
        );
        let encodings: Vec<&str> =
            assembled.lines().filter_map(|line| Some(line.split_once("encoding: [")?.1)).collect();
        assert_eq!(encodings.len(), lines.len());
        for ((line, words), encoding) in lines.iter().zip(words).zip(encodings) {
            let bytes: Vec<&str> = encoding.split(',').map(|byte| &byte[2..4]).collect();
            let theirs: Vec<String> =
                bytes.chunks(4).map(|word| word.iter().rev().copied().collect::<String>().to_uppercase()).collect();
            // A 16-bit literal, in code that was moved, has two spellings.
            assert!(
                words.contains(&theirs[..theirs.len().min(2)].join(" "))
                    && (theirs.len() < 3 || words.contains(&theirs[2][4..])),
                "{line} {words} is not {theirs:?}"
            );
        }
    }
}

/// The part of AMD's code object manager that reads metadata. Every handle is a 64-bit number.
struct Comgr(libloading::Library);

impl Comgr {
    fn call(&self, name: &str, [a, b, c]: [u64; 3]) {
        // SAFETY: each function used here takes at most three integers or pointers, and returns a status.
        let status = unsafe {
            self.0.get::<unsafe extern "C" fn(u64, u64, u64) -> i32>(format!("amd_comgr_{name}")).unwrap()(a, b, c)
        };
        assert_eq!(status, 0, "{name}");
    }

    /// Calls a function whose last argument receives a handle or a size.
    fn get(&self, name: &str, inputs: &[u64]) -> u64 {
        let (mut result, mut args) = (0u64, [0; 3]);
        args[..inputs.len()].copy_from_slice(inputs);
        args[inputs.len()] = &raw mut result as u64;
        self.call(name, args);
        result
    }

    fn text(&self, name: &str, handle: u64) -> String {
        // The second call copies exactly `size` bytes, however short the string is.
        let mut size = 0_u64;
        self.call(name, [handle, &raw mut size as u64, 0]);
        let mut text = vec![0_u8; size as usize];
        self.call(name, [handle, &raw mut size as u64, text.as_mut_ptr() as u64]);
        CStr::from_bytes_until_nul(&text).unwrap().to_string_lossy().into()
    }

    fn lookup(&self, node: u64, key: &CStr) -> u64 {
        self.get("metadata_lookup", &[node, key.as_ptr() as u64])
    }
}

#[test]
#[ignore = "needs the HIP toolchain"]
fn comgr_reads_the_target_the_symbols_and_the_metadata_of_rewritten_objects() {
    const EXECUTABLE: u64 = 8;
    // SAFETY: loading the library runs only its own initialisers.
    let comgr = Comgr(unsafe { libloading::Library::new(toolchain("rocm/lib/libamd_comgr.so")) }.unwrap());
    // The toolchain's library is older than gfx1250.
    let is_known = |(original, _): &(CodeObject, _)| original.target().unwrap().processor.to_string() != "gfx1250";
    for (original, image) in rewritten_objects().filter(is_known) {
        let data = comgr.get("create_data", &[EXECUTABLE]);
        comgr.call("set_data", [data, image.len() as u64, image.as_ptr() as u64]);
        assert!(comgr.text("get_data_isa_name", data).contains(&original.target().unwrap().processor.to_string()));
        let kernels = comgr.lookup(comgr.get("get_data_metadata", &[data]), c"amdhsa.kernels");
        let rewritten = CodeObject::parse(image.clone(), "rewritten").unwrap();
        assert_eq!(comgr.get("get_metadata_list_size", &[kernels]), original.kernels().len() as u64);
        for (index, kernel) in (0..).zip(rewritten.kernels()) {
            let node = comgr.get("index_list_metadata", &[kernels, index]);
            let field = |key| comgr.text("get_metadata_string", comgr.lookup(node, key));
            assert_eq!(field(c".name"), kernel.name);
            comgr.get("symbol_lookup", &[data, format!("{}.kd\0", kernel.name).as_ptr() as u64]);
            let (stated, allocated) =
                (field(c".vgpr_count").parse::<u16>().unwrap(), kernel.descriptor().unwrap().vgpr_count);
            assert!(stated <= allocated && allocated - stated < 16, "{}: {stated} of {allocated}", kernel.name);
        }
    }
}

#[test]
#[ignore = "needs the HIP toolchain"]
fn no_kernel_of_rocsparse_or_rocrand_is_rewritten() {
    for library in ["librocsparse.so.0.1", "librocrand.so.1.1"] {
        for bundle in Container::open(format!("/usr/lib/x86_64-linux-gnu/{library}")).unwrap().bundles() {
            let outcome = rewrite_bundle(bundle, &[]).unwrap();
            assert!(outcome.image.is_none() && outcome.refused.is_empty(), "{library}: {:?}", outcome.refused);
        }
    }
}
