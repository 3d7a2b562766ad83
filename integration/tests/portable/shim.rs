//! Unmodified programs that carry SPIR-V.

use std::path::PathBuf;

use crate::support::{build_hip, run_on_sim};

const INPUT_BYTES: u64 = 4 << 16;

/// The simulator runs the machine code either way, as a runtime runs what it has compiled the SPIR-V to.
const FORCE: &[(&str, &str)] = &[("HIP_FORCE_SPIRV_CODEOBJECT", "1")];

fn build(targets: &[&str], pointee: &str) -> PathBuf {
    let flags = [
        "-O2",
        "-use-spirv-backend",
        "-nogpulib",
        "-D__CLANG_HIP_RUNTIME_WRAPPER_H__",
        &format!("-DPOINTEE={pointee}"),
    ];
    build_hip("integration/hip/code/spirv_facts.hip", 22, targets, &flags)
}

fn skipped_uploads(pointee: &str, variables: &[(&str, &str)]) -> u64 {
    let program = build(&["amdgcnspirv", "gfx942"], pointee);
    let report = run_on_sim("gfx942", &["--verify"], variables, program, &[]).succeeded().report;
    let bytes = |section: &str| report[section]["h2d_bytes"].as_u64().unwrap();
    assert_eq!(bytes("device") + bytes("skipped"), 4 * INPUT_BYTES);
    bytes("skipped") / INPUT_BYTES
}

#[test]
#[ignore = "needs the HIP toolchain"]
fn a_copy_is_skipped_on_spirv_facts_alone() {
    assert_eq!(skipped_uploads("int", &[]), 0);
    assert!(skipped_uploads("int", FORCE) >= 2);
}

#[test]
#[ignore = "needs the HIP toolchain"]
fn a_volatile_argument_never_loses_a_copy() {
    assert_eq!(skipped_uploads("volatile int", FORCE), 0);
}

#[test]
#[ignore = "needs the HIP toolchain"]
fn the_simulator_says_so_when_there_is_only_spirv() {
    let run = run_on_sim("gfx942", &[], &[], build(&["amdgcnspirv"], "int"), &[]);
    assert!(
        run.code == Some(1) && run.stderr.contains("only machine code") && run.stderr.contains("SPIR-V"),
        "{run:?}"
    );
}
