//! HIP programs that use the C++ header.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::support::{build_hip, prefix, repository, run_on_sim, succeed};
use crate::{SETTINGS, TARGETS, case_names, flags, on_sim, scratch, under_valgrind};

fn build_cases(clang: u32, target: &str, extra: &[&str]) -> PathBuf {
    let library = build_hip("integration/hip/c_api/library.hip", 19, &TARGETS, &["-O2", "-shared", "-fPIC"]);
    let mut flags = flags();
    flags.extend([format!("-Wl,{}", library.display()), "-Wno-unused-parameter".into()]);
    // ROCm refuses a partial last block to a kernel that was built to count on whole ones.
    flags.push("-fno-offload-uniform-block".into());
    let flags: Vec<_> = flags.iter().map(String::as_str).chain(extra.iter().copied()).collect();
    build_hip("integration/hip/c_api/cases.hip", clang, &[target], &flags)
}

fn run_cases(program: &Path, target: &str) {
    for name in case_names(program) {
        for settings in SETTINGS {
            succeed(on_sim(program, target).envs(settings.iter().copied()).arg(&name));
        }
    }
}

#[test]
#[ignore = "needs the HIP toolchain"]
fn ordinary_launches_just_work() {
    run_cases(&build_cases(22, "gfx942", &["-O3"]), "gfx942");
}

#[test]
#[ignore = "needs the HIP toolchain"]
fn also_with_a_default_stream_for_each_thread() {
    run_cases(&build_cases(19, "gfx1100", &["-O2", "-fgpu-default-stream=per-thread"]), "gfx1100");
}

#[test]
#[ignore = "needs the HIP toolchain"]
fn valgrind_finds_nothing_in_the_cpp_cases() {
    let program = build_cases(22, "gfx942", &["-O3"]);
    for name in case_names(&program) {
        succeed(under_valgrind(&program).arg(name));
    }
}

#[test]
fn the_port_has_no_copies_and_is_shorter() {
    let [port, original] = ["wave.hip", "wave_by_hand.hip"]
        .map(|name| fs::read_to_string(repository("integration/sample").join(name)).unwrap());
    assert!(original.contains("hipMemcpy") && !port.contains("hipMemcpy"));
    assert!(port.lines().count() < original.lines().count());
}

#[test]
#[ignore = "needs the HIP toolchain"]
fn the_sample_builds_with_cmake_and_moves_no_more_than_its_original() {
    let build = scratch("sample");
    let mut cmake = Command::new("cmake");
    cmake.arg("-S").arg(repository("integration/sample")).arg("-B").arg(&build);
    cmake.arg("--toolchain").arg(repository("integration/hip/c_api/toolchain.cmake"));
    cmake.args(["-DCMAKE_HIP_ARCHITECTURES=gfx942", "-DCMAKE_BUILD_TYPE=Release"]);
    succeed(cmake.arg(format!("-DCMAKE_PREFIX_PATH={}", prefix().display())));
    succeed(Command::new("cmake").arg("--build").arg(&build));
    let port = run_on_sim("gfx942", &["--plain"], &[], build.join("wave"), &[]).succeeded();
    let original = run_on_sim("gfx942", &["--plain"], &[], build.join("wave_by_hand"), &[]).succeeded();
    assert_eq!(port.stdout, original.stdout);
    assert!(
        port.stdout.contains("moment") && port.bytes("device") <= original.bytes("device"),
        "{port:?}\n{original:?}"
    );
}
