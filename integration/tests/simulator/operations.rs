//! HIP programs that compare the device's results with the host's, over a wide spread of operations.

use crate::support::{CLANGS, TARGETS, build_hip, run_on_sim};

/// Builds the program for each target with one compiler, in turn. `HIPSKIP_TEST_ALL_BUILDS` asks for every compiler
/// and level of optimisation on each.
fn agrees_with_the_host(name: &str, turn: usize) {
    let all = std::env::var_os("HIPSKIP_TEST_ALL_BUILDS").is_some();
    for (target, turn) in TARGETS.into_iter().zip(turn..) {
        let every = CLANGS.into_iter().flat_map(|clang| ["-O0", "-O1", "-O2", "-O3"].map(|level| (clang, level)));
        // For RDNA at -O0, clang 22 miscompiles a byte swap and rejects its own code for an atomic.
        let every = every.filter(|build| *build != (22, "-O0") || target.starts_with("gfx9"));
        for (clang, level) in every.filter(|build| all || *build == (CLANGS[turn % 2], "-O3")) {
            let program = build_hip(format!("integration/hip/machine/{name}.hip"), clang, &[target], &[level, "-w"]);
            let run = run_on_sim(target, &["--plain"], &[], program, &[]);
            let passed = run.code == Some(0) && run.stdout.starts_with("PASS");
            assert!(passed, "{target}, clang {clang} {level}:\n{}{}", run.stdout, run.stderr);
        }
    }
}

#[test]
#[ignore = "needs the HIP toolchain"]
fn integer_operations_agree_with_the_host() {
    agrees_with_the_host("integers", 0);
}

#[test]
#[ignore = "needs the HIP toolchain"]
fn float_operations_and_the_maths_library_agree_with_the_host() {
    agrees_with_the_host("floats", 1);
}

#[test]
#[ignore = "needs the HIP toolchain"]
fn shuffles_and_atomics_agree_with_the_host() {
    agrees_with_the_host("lanes", 0);
}

#[test]
#[ignore = "needs the HIP toolchain"]
fn narrow_floats_and_buffers_agree_with_the_host() {
    agrees_with_the_host("formats", 1);
}
