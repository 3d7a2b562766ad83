//! Unmodified programs that carry SPIR-V.

use std::path::PathBuf;

use crate::support::{build_hip, run_on_sim};

const INPUT_BYTES: u64 = 4 << 16;

/// The simulator runs the machine code either way, as a runtime runs what it has compiled the SPIR-V to.
const FORCE: &[(&str, &str)] = &[("HIP_FORCE_SPIRV_CODEOBJECT", "1")];

fn build(targets: &[&str]) -> PathBuf {
    let flags = ["-O2", "-use-spirv-backend", "-nogpulib", "-D__CLANG_HIP_RUNTIME_WRAPPER_H__"];
    build_hip("integration/hip/code/spirv_facts.hip", 22, targets, &flags)
}

#[test]
#[ignore = "needs the HIP toolchain"]
fn repeated_uploads_are_confirmed_whichever_code_the_runtime_picks() {
    let program = build(&["amdgcnspirv", "gfx942"]);
    for variables in [&[], FORCE] {
        let run = run_on_sim("gfx942", &["--verify"], variables, &program, &[]).succeeded();
        assert_eq!(run.report["skipped"]["h2d_bytes"], 3 * INPUT_BYTES);
    }
}

#[test]
#[ignore = "needs the HIP toolchain"]
fn the_simulator_says_so_when_there_is_only_spirv() {
    let run = run_on_sim("gfx942", &[], &[], build(&["amdgcnspirv"]), &[]);
    assert!(
        run.code == Some(1) && run.stderr.contains("only machine code") && run.stderr.contains("SPIR-V"),
        "{run:?}"
    );
}
