//! Generated kernels, compiled for real and launched in random shapes: the simulator must see no access outside the
//! footprint, and every surely written byte written.
//!
//! `HIPSKIP_SEEDS=100..400` makes a longer run. Each seed is one batch of kernels, compiler and optimisation level,
//! on all five targets.

mod bench;
mod grammar;
#[path = "../support/mod.rs"]
mod support;

use std::path::Path;
use std::process::Command;
use std::{env, fs};

use bench::Bench;
use fastrand::Rng;
use hipskip::analysis::{Effects, Footprint, Launch, Metadata};
use hipskip::code::CodeObject;
use hipskip::sim::machine::FaultKind;
use support::{CLANGS, TARGETS, repository, succeed, toolchain};

const KERNELS_A_SEED: usize = 60;
const LAUNCHES_A_KERNEL: usize = 8;

#[derive(Debug, Default)]
struct Tally {
    launches: usize,
    finished: usize,
    with_sure_writes: usize,
    with_unknowns: usize,
    failures: Vec<String>,
}

fn compile(kernels: &[String], target: &str, clang: u32, level: u64, folder: &Path) -> Vec<u8> {
    let (source, object) = (folder.join("kernels.hip"), folder.join("kernels.hsaco"));
    fs::write(&source, format!("{}\n{}\n", include_str!("prelude.h"), kernels.join("\n"))).unwrap();
    let mut hipcc = Command::new(toolchain(&format!("bin/hipcc-{clang}")));
    hipcc.args(["-w", "--cuda-device-only", "--no-gpu-bundle-output", "-D__CLANG_HIP_RUNTIME_WRAPPER_H__", "-c"]);
    hipcc
        .args([format!("--offload-arch={target}"), format!("-O{level}")])
        .arg("-I")
        .arg(repository("integration/kernels"));
    succeed(hipcc.arg(source).arg("-o").arg(&object));
    fs::read(object).unwrap()
}

fn check_seed(seed: u64, tally: &mut Tally) {
    let mut rng = Rng::with_seed(seed);
    let kernels: Vec<String> = (0..KERNELS_A_SEED).map(|at| grammar::kernel(&format!("k{at}"), &mut rng)).collect();
    let (clang, level) = (CLANGS[(seed % 2) as usize], [3, 0, 2, 1, 3][(seed / 2 % 5) as usize]);
    let folder = tempfile::tempdir().unwrap();
    for target in TARGETS {
        let elf = compile(&kernels, target, clang, level, folder.path());
        let object = CodeObject::parse(elf, "generated").unwrap();
        let mut bench = Bench::new(target, &object);
        for (at, source) in kernels.iter().enumerate() {
            let name = format!("k{at}");
            let effects = Effects::of(&object, object.kernel(&name).unwrap(), Metadata::Use);
            for _ in 0..LAUNCHES_A_KERNEL {
                let shape = bench.shape(&mut rng);
                let arguments = bench.prepare(&shape, &mut rng);
                bench.open_tables = rng.bool();
                let mut footprint = Footprint::default();
                effects.footprint(&Launch::new(&arguments, shape.grid, shape.block), &bench, &mut footprint);
                let outcome = bench.run(&name, &shape, &arguments, &footprint);

                tally.launches += 1;
                if outcome.fault.is_none() {
                    tally.finished += 1;
                    tally.with_sure_writes += usize::from(!footprint.sure_writes.is_empty());
                    tally.with_unknowns += usize::from(footprint.unknown_writes.is_some());
                }
                // Wild indexes and endless loops are the generator's doing. An instruction that cannot run is not.
                let unsupported = outcome.fault.filter(|fault| fault.kind == FaultKind::Instruction);
                let violation = outcome.violations.first().map(ToString::to_string);
                if let Some(what) = violation.or(unsupported.map(|fault| fault.to_string())) {
                    let build = format!("seed {seed}, clang {clang} -O{level}, {target}");
                    tally.failures.push(format!("{build}: {what}\n  {source}\n  {shape:x?}"));
                    break;
                }
            }
        }
    }
}

#[test]
#[ignore = "needs the HIP toolchain"]
fn generated_kernels_stay_within_their_footprints() {
    let seeds = env::var("HIPSKIP_SEEDS").unwrap_or("0..8".into());
    let (first, end) = seeds.split_once("..").expect("HIPSKIP_SEEDS is FIRST..END");
    let mut tally = Tally::default();
    (first.parse().unwrap()..end.parse().unwrap()).for_each(|seed| check_seed(seed, &mut tally));

    let failures = std::mem::take(&mut tally.failures);
    println!("{tally:?}");
    assert!(failures.is_empty(), "{} failures:\n{}", failures.len(), failures.join("\n"));
    // Faults and unknowns satisfy any footprint, so they must not be the rule.
    assert!(tally.finished * 2 > tally.launches && tally.with_unknowns * 2 < tally.finished, "{tally:?}");
    assert!(tally.with_sure_writes * 10 > tally.finished, "{tally:?}");
}
