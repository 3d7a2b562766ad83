//! Generated kernels, compiled for real and launched in random shapes: the simulator must see no access outside the
//! footprint, every surely written byte written, and every surely read byte read.
//!
//! One batch is committed. With the toolchain, `HIPSKIP_SEEDS=100..400` chooses others. Each seed is one batch of
//! kernels, compiler and optimisation level, on all targets or on those that `HIPSKIP_TARGETS` lists.

mod bench;
mod grammar;
#[path = "../support/mod.rs"]
mod support;

use std::path::Path;
use std::process::Command;
use std::{env, fs};

use bench::{Bench, Layout};
use fastrand::Rng;
use hipskip::analysis::{Effects, Footprint, Metadata};
use hipskip::code::{CodeObject, Container};
use hipskip::sim::machine::FaultKind;
use rangemap::RangeSet;
use support::{CLANGS, TARGETS, repository, succeed, toolchain};

const KERNELS_A_SEED: usize = 60;
const LAUNCHES_A_LAYOUT: usize = 8;
/// Where the kernels' header and the committed batch lie.
const KERNELS: &str = "integration/kernels/analysis";

#[derive(Debug, Default)]
struct Tally {
    launches: usize,
    finished: usize,
    with_sure_writes: usize,
    with_sure_reads: usize,
    with_reachable_writes: usize,
    with_unknowns: usize,
    failures: Vec<String>,
}

impl Tally {
    /// Launches each kernel of an object. Kernel `k7` is `sources[7]`.
    fn check_object(&mut self, object: &CodeObject, build: &str, sources: &[String], rng: &mut Rng) {
        let mut benches = [Layout::Packed, Layout::Apart].map(|layout| Bench::new(object, layout));
        for (at, source) in sources.iter().enumerate() {
            let name = format!("k{at}");
            let effects = Effects::of(object, object.kernel(&name).unwrap(), Metadata::Use);
            for bench in &mut benches {
                if let Err(what) = (0..LAUNCHES_A_LAYOUT).try_for_each(|_| self.launch(bench, &name, &effects, rng)) {
                    let target = object.target().unwrap();
                    self.failures.push(format!("{build}, {target}, {:?}: {what}\n  {source}", bench.layout));
                }
            }
        }
    }

    fn launch(&mut self, bench: &mut Bench, name: &str, effects: &Effects, rng: &mut Rng) -> Result<(), String> {
        let shape = bench.shape(rng);
        let arguments = bench.prepare(&shape, rng);
        bench.open_tables = rng.bool();
        let mut footprint = Footprint::default();
        effects.footprint(&shape.launch(&arguments), bench, &mut footprint);
        let outcome = bench.run(name, &shape, &arguments, &footprint);

        self.launches += 1;
        if outcome.fault.is_none() {
            self.finished += 1;
            self.with_sure_writes += usize::from(!footprint.sure_writes.is_empty());
            self.with_reachable_writes += usize::from(!footprint.reachable_writes.is_empty());
            self.with_unknowns += usize::from(footprint.unknown_writes.is_some());
            let sure_reads = effects.sure_reads(&shape.launch(&arguments));
            self.with_sure_reads += usize::from(!sure_reads.is_empty());
            let read: RangeSet<u64> = outcome.accesses.read.iter().cloned().collect();
            let mut runs = sure_reads.iter().flat_map(|sure| sure.region.runs());
            if let Some(missing) = runs.find_map(|run| read.gaps(&run).next()) {
                return Err(format!("{missing:x?} was not read\n  {shape:x?}"));
            }
        }
        // Wild indexes and endless loops are the generator's doing. An instruction that cannot run is not.
        let unsupported = outcome.fault.filter(|fault| fault.kind == FaultKind::Instruction);
        let violation = outcome.violations.first().map(ToString::to_string);
        match violation.or(unsupported.map(|fault| fault.to_string())) {
            Some(what) => Err(format!("{what}\n  {shape:x?}")),
            None => Ok(()),
        }
    }

    fn assert_sound(mut self) {
        let failures = std::mem::take(&mut self.failures);
        println!("{self:?}");
        assert!(failures.is_empty(), "{} failures:\n{}", failures.len(), failures.join("\n"));
        // Faults and wide footprints pass any check, so they must not be the rule.
        assert!(self.finished * 2 > self.launches, "{self:?}");
        assert!((self.with_unknowns + self.with_reachable_writes) * 2 < self.finished, "{self:?}");
        assert!(self.with_sure_reads * 10 > self.finished, "{self:?}");
        assert!(self.with_sure_writes * 10 > self.finished, "{self:?}");
    }
}

#[test]
fn the_committed_batch_stays_within_its_footprints() {
    let text = fs::read_to_string(repository(KERNELS).join("generated.hip")).unwrap();
    let sources: Vec<String> = text.lines().filter(|line| line.starts_with("GENERATED")).map(String::from).collect();
    let mut rng = Rng::with_seed(0);
    let mut tally = Tally::default();
    for file in ["generated.hipfb", "generated-19.hipfb", "generated-O0.hipfb"] {
        let container = Container::open(repository(KERNELS).join(file)).unwrap();
        for entry in container.bundles().iter().flat_map(|bundle| bundle.entries().unwrap()) {
            tally.check_object(&entry.load().unwrap(), file, &sources, &mut rng);
        }
    }
    tally.assert_sound();
}

fn compile(kernels: &[String], target: &str, clang: u32, level: u64, folder: &Path) -> CodeObject {
    let source = folder.join("kernels.hip");
    let object = folder.join("kernels.hsaco");
    fs::write(&source, format!("#include \"generated.h\"\n{}\n", kernels.join("\n"))).unwrap();
    let mut hipcc = Command::new(toolchain(&format!("bin/hipcc-{clang}")));
    hipcc.args(["-w", "--cuda-device-only", "--no-gpu-bundle-output", "-D__CLANG_HIP_RUNTIME_WRAPPER_H__", "-c"]);
    hipcc.args([format!("--offload-arch={target}"), format!("-O{level}")]);
    hipcc.arg("-I").arg(repository("integration/kernels")).arg("-I").arg(repository(KERNELS));
    succeed(hipcc.arg(source).arg("-o").arg(&object));
    CodeObject::parse(fs::read(object).unwrap(), "generated").unwrap()
}

#[test]
#[ignore = "needs the HIP toolchain"]
fn generated_kernels_stay_within_their_footprints() {
    let seeds = env::var("HIPSKIP_SEEDS").unwrap_or("0..8".into());
    let (first, end) = seeds.split_once("..").expect("HIPSKIP_SEEDS is FIRST..END");
    let targets = env::var("HIPSKIP_TARGETS").unwrap_or(TARGETS.join(","));
    let folder = tempfile::tempdir().unwrap();
    let mut tally = Tally::default();
    for seed in first.parse().unwrap()..end.parse().unwrap() {
        let mut rng = Rng::with_seed(seed);
        let sources: Vec<String> = (0..KERNELS_A_SEED).map(|at| grammar::kernel(&format!("k{at}"), &mut rng)).collect();
        let clang = CLANGS[(seed % 2) as usize];
        let level = [3, 0, 2, 1, 3][(seed / 2 % 5) as usize];
        for target in targets.split(',') {
            let object = compile(&sources, target, clang, level, folder.path());
            tally.check_object(&object, &format!("seed {seed}, clang {clang} -O{level}"), &sources, &mut rng);
        }
    }
    tally.assert_sound();
}
