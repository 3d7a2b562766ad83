//! The C interface and the C++ header, in programs that link `libhipskip` and run on the simulator.

mod cpp;
mod fortran;
mod programs;
mod reports;
#[path = "../support/mod.rs"]
mod support;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;
use std::{env, fs};

use support::{prefix, repository, run_on_sim, succeed, texts};

/// The targets of `integration/kernels/c_api`.
const TARGETS: [&str; 2] = ["gfx942", "gfx1100"];

fn scratch(name: &str) -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("c_api-{name}"))
}

/// What compiles a program against the installed headers and library, with warnings as errors.
fn flags() -> Vec<String> {
    let (prefix, kernels) = (prefix().display(), repository("integration/kernels/c_api/kernels.hipfb"));
    let fixed = ["-Wall", "-Wextra", "-Werror", "-pthread", "-lhipskip"].map(String::from);
    let paths = [format!("-I{prefix}/include"), format!("-L{prefix}/lib"), format!("-Wl,-rpath,{prefix}/lib")];
    paths.into_iter().chain([format!("-DKERNELS={kernels:?}")]).chain(fixed).collect()
}

fn build_c(source: &str, name: &str, hip_first: bool) -> PathBuf {
    build_c_for(6, source, name, hip_first)
}

fn build_c_for(hip_version: u32, source: &str, name: &str, hip_first: bool) -> PathBuf {
    let program = scratch(name);
    let hip = prefix().join(format!("lib/hipskip/sim/libamdhip64.so.{hip_version}"));
    let mut cc = Command::new("cc");
    cc.args(["-g", "-Wl,--no-as-needed"]).arg(repository("integration/tests/c_api").join(source));
    succeed(cc.args(hip_first.then_some(&hip)).args(flags()).args([
        &hip,
        Path::new("-ldl"),
        Path::new("-o"),
        &program,
    ]));
    program
}

fn cases() -> &'static Path {
    static PROGRAM: OnceLock<PathBuf> = OnceLock::new();
    PROGRAM.get_or_init(|| build_c("cases.c", "cases", false))
}

fn random() -> &'static Path {
    static PROGRAM: OnceLock<PathBuf> = OnceLock::new();
    PROGRAM.get_or_init(|| build_c("random.c", "random", false))
}

/// A command whose HIP is the stand-in, with nothing preloaded.
fn on_sim(program: impl AsRef<std::ffi::OsStr>, target: &str) -> Command {
    let mut command = Command::new(program);
    command.env("LD_LIBRARY_PATH", prefix().join("lib/hipskip/sim")).env("HIPSKIP_SIM", target);
    command
}

fn case_names(program: &Path) -> Vec<String> {
    let names: Vec<_> = succeed(&mut on_sim(program, TARGETS[0])).lines().map(String::from).collect();
    assert!(names.len() > 10, "{names:?}");
    names
}

fn under_valgrind(program: &Path) -> Command {
    let mut valgrind = on_sim("valgrind", TARGETS[0]);
    let leaks = ["--leak-check=full", "--show-leak-kinds=definite", "--errors-for-leak-kinds=definite"];
    valgrind.args(["--quiet", "--error-exitcode=99"]).args(leaks).arg(program);
    valgrind
}

/// The ways in which the shim attaches and runs. Buffers must be right in all.
const SETTINGS: [&[(&str, &str)]; 4] =
    [&[], &[("HIPSKIP_SIM_NO_TABLE", "1")], &[("HIPSKIP_MODE", "off")], &[("HIPSKIP_VERIFY", "1")]];

#[test]
fn header_is_what_cbindgen_generates() {
    let config = cbindgen::Config::from_file(repository("integration/include/cbindgen.toml")).unwrap();
    let bindings = cbindgen::Builder::new().with_config(config).with_src(repository("src/capi/mod.rs")).generate();
    let (mut generated, path) = (Vec::new(), repository("integration/include/hipskip.h"));
    bindings.unwrap().write(&mut generated);
    if env::var_os("UPDATE_HEADER").is_some() {
        fs::write(&path, &generated).unwrap();
    }
    let header = fs::read_to_string(path).unwrap();
    assert!(header.as_bytes() == generated, "hipskip.h has drifted; run this test with UPDATE_HEADER=1");

    let before_brackets = header.split('(').filter_map(|text| text.rsplit([' ', '*']).next());
    for function in before_brackets.filter(|word| word.starts_with("hipskip_")) {
        assert!(hipskip::capi::entry(&std::ffi::CString::new(function).unwrap()).is_some(), "{function} is not bound");
    }
}

#[test]
fn header_is_strict_c99() {
    let strict = ["-std=c99", "-pedantic", "-Wall", "-Wextra", "-Werror", "-fsyntax-only", "-xc"];
    succeed(Command::new("cc").args(strict).arg(repository("integration/include/hipskip.h")));
}

#[test]
fn cases_pass_however_the_shim_runs() {
    for name in case_names(cases()) {
        for (settings, target) in SETTINGS.iter().zip(TARGETS.iter().cycle()) {
            succeed(on_sim(cases(), target).envs(settings.iter().copied()).arg(&name));
        }
    }
}

/// `C_API_SEEDS` asks for a longer run.
#[test]
fn random_programs_read_what_a_host_model_holds() {
    for seed in 0..env::var("C_API_SEEDS").map_or(12, |seeds| seeds.parse().unwrap()) {
        let mut command = on_sim(random(), TARGETS[seed / 12 % 2]);
        command.envs(SETTINGS[seed % 4].iter().copied()).env("HIPSKIP_SIM_DEVICES", (1 + seed % 3 / 2).to_string());
        succeed(command.args([&seed.to_string(), "1000"]));
    }
}

#[test]
fn the_device_counts_the_bytes_that_the_statistics_do() {
    let run = run_on_sim("gfx942", &[], &[], cases(), &["hips_launch_moves_only_what_is_needed"]).succeeded();
    assert_eq!(run.bytes("device"), 4000 + 4 + 8);
}

#[test]
fn a_failed_hip_call_loses_nothing() {
    let calls = [
        "hipMalloc",
        "hipStreamCreateWithFlags",
        "hipEventCreateWithFlags",
        "hipEventRecord",
        "hipEventSynchronize",
        "hipMemcpyAsync",
        "hipMemsetAsync",
        "hipModuleLaunchKernel",
    ];
    for call in calls {
        let fails = |nth: &u32| {
            let failure = format!("{call}:{nth}:hipErrorOutOfMemory");
            succeed(on_sim(cases(), "gfx942").env("HIPSKIP_SIM_FAIL", failure).arg("survive_a_failure")) == "1\n"
        };
        assert!((1..20).take_while(fails).count() > 0, "the program never heard that {call} failed");
    }
    let mut without_pinning = on_sim(cases(), "gfx942");
    without_pinning.env("HIPSKIP_SIM_FAIL", "hipHostMalloc:1:hipErrorOutOfMemory");
    assert_eq!(succeed(without_pinning.arg("survive_a_failure")), "0\n");
}

#[test]
fn a_failure_that_is_worked_around_leaves_the_last_error_of_hip_7_alone() {
    let program = build_c_for(7, "cases.c", "cases-7", false);
    succeed(on_sim(program, "gfx942").env("HIPSKIP_SIM_MEMORY", "64M").arg("keep_the_last_error"));
}

#[test]
fn with_hip_linked_first_launches_are_seen_or_no_buffer_is_made() {
    let program = build_c("cases.c", "hip-first", true);
    let refusal = succeed(on_sim(&program, "gfx942").env("HIPSKIP_SIM_NO_TABLE", "1").arg("try_to_create"));
    assert!(refusal.starts_with("2 ") && refusal.contains("-lhipskip"), "{refusal}");
    // A runtime that offers its dispatch table may let the shim in all the same.
    let output = on_sim(&program, "gfx942").arg("try_to_create").output().unwrap();
    if !texts(&output).0.starts_with("2 ") {
        succeed(on_sim(&program, "gfx942").arg("hips_launch_moves_only_what_is_needed"));
    }
    run_on_sim("gfx942", &[], &[], &program, &["hips_launch_moves_only_what_is_needed"]).succeeded();
}

#[test]
fn a_program_that_links_only_libhipskip_gets_the_runtime_loaded() {
    let (source, program) = (repository("integration/tests/c_api/alone.c"), scratch("alone"));
    succeed(Command::new("cc").arg(source).args(flags()).arg("-o").arg(&program));
    for settings in SETTINGS {
        assert_eq!(succeed(on_sim(&program, "gfx942").envs(settings.iter().copied())), "2 3 4\n");
    }
    assert_eq!(run_on_sim("gfx1100", &[], &[], &program, &[]).succeeded().bytes("device"), 24);
}

#[test]
fn without_a_gpu_the_error_says_so() {
    let refusal = succeed(on_sim(cases(), "gfx942").env("HIPSKIP_SIM_DEVICES", "0").arg("try_to_create"));
    assert!(refusal.starts_with("7 ") && refusal.contains("no AMD GPU"), "{refusal}");
}

#[test]
#[ignore = "needs the HIP toolchain"]
fn valgrind_finds_nothing_in_the_c_programs() {
    for name in case_names(cases()) {
        succeed(under_valgrind(cases()).arg(name));
    }
    succeed(under_valgrind(random()).args(["1", "300"]));
}
