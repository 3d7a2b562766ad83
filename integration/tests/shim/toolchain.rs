//! The shim with real compilers, MPI, valgrind and sanitizers.

use std::path::Path;
use std::process::Command;

use crate::rig::{EXPORTS, Setup, TABLE, compile, scenarios, shim, standin};
use crate::support::{CLANGS, TARGETS, build_hip, hipskip, repository, run_on_sim, succeed};

/// One build by default; every target, compiler and level if `HIPSKIP_TEST_ALL_BUILDS` is set.
#[test]
#[ignore = "needs the HIP toolchain"]
fn compiled_cases_save_their_bytes_and_hold() {
    let all = TARGETS.iter().flat_map(|&target| CLANGS.map(|clang| (target, clang)));
    let builds =
        if std::env::var_os("HIPSKIP_TEST_ALL_BUILDS").is_some() { all.collect() } else { vec![("gfx942", 19)] };
    for (target, clang) in builds {
        // Unoptimised traps are slow at full size.
        for (source, flags) in
            [("savings", &["-O3"][..]), ("traps", &["-O3"]), ("traps", &["-O0", "-DSMALL"]), ("unseen", &["-O3"])]
        {
            let program = build_hip(format!("integration/hip/cases/{source}.hip"), clang, &[target], flags);
            for case in run_on_sim(target, &["--plain"], &[], &program, &[]).stdout.lines() {
                let run = run_on_sim(target, &["--verify"], &[], &program, &[case]).succeeded();
                let redundant: u64 = run.stdout.trim().strip_prefix("PASS bytes=").unwrap().parse().unwrap();
                let crossed = run.bytes("device") + run.report["device"]["remote_bytes"].as_u64().unwrap();
                let saved = run.bytes("requested").saturating_sub(crossed);
                let tempted = saved > 0 || ["private_atomic", "download_behind_spin"].contains(&case);
                assert!(tempted && saved >= redundant / 10 * 9, "{case} {target} {clang} {flags:?}: {}", run.stderr);
            }
        }
    }
}

#[test]
#[ignore = "needs the HIP toolchain"]
fn the_reports_of_mpi_ranks_are_summed() {
    let program = Path::new(env!("CARGO_TARGET_TMPDIR")).join("shim-ranks");
    succeed(
        Command::new("mpicc").arg(repository("integration/hip/shim/ranks.c")).arg(standin(6)).arg("-o").arg(&program),
    );
    let kernels = repository("integration/kernels/shim/kernels.hipfb");
    let run = |ranks| {
        let arguments = ["--allow-run-as-root", "--oversubscribe", "-n", ranks, program.to_str().unwrap()];
        run_on_sim("gfx942", &["--verify"], &[("KERNELS", kernels.to_str().unwrap())], "mpirun", &arguments).succeeded()
    };
    let (one, three) = (run("1"), run("3"));
    assert!(
        three.report["pass_through"].is_null() && one.bytes("skipped") > one.bytes("requested") / 10 * 8,
        "{three:?}"
    );
    assert_eq!(three.report["processes"].as_array().unwrap().len(), 3);
    assert_eq!(
        (three.bytes("requested"), three.bytes("device")),
        (3 * one.bytes("requested"), 3 * one.bytes("device"))
    );
    assert_eq!(three.report["sites"][0]["calls"], 3 * one.report["sites"][0]["calls"].as_u64().unwrap());
}

#[test]
#[ignore = "needs the HIP toolchain"]
fn valgrind_finds_no_bad_access_and_no_leak() {
    let valgrind =
        ["valgrind", "-q", "--error-exitcode=9", "--show-leak-kinds=definite", "--errors-for-leak-kinds=definite"];
    let checked =
        |program, runtime| Setup::new(program, runtime).under(&valgrind).with("HIPSKIP_SIM_MEMORY", "67108864");
    checked("process", TABLE).with("VALGRIND_OPTS", "--leak-check=full").run(&["persistent"]);
    checked("random", EXPORTS).verifying().run(&["1", "2"]);
    checked("random", TABLE).explaining().run(&["2", "1"]);
    let all = std::env::var_os("HIPSKIP_TEST_ALL_BUILDS").is_some();
    for scenario in scenarios("traps").iter().filter(|name| all || ["reset", "checked_atomic"].contains(&name.as_str()))
    {
        checked("traps", TABLE).run(&[scenario]);
    }
}

#[test]
#[ignore = "needs the HIP toolchain"]
fn programs_built_with_a_sanitizer_run_under_the_shim() {
    let program = compile("process", &["-fsanitize=address".as_ref(), standin(6).as_ref()]);
    let sanitizer = succeed(Command::new("cc").arg("-print-file-name=libasan.so"));
    let setup = Setup::of(program).with("LD_PRELOAD", format!("{}:{}", sanitizer.trim(), shim().display()));
    assert!(setup.run(&["persistent"]).report.skipped.total() > 0);
}

#[test]
#[ignore = "needs the HIP toolchain"]
fn every_sanitizer_starts_under_the_command() {
    let folder = tempfile::tempdir().unwrap();
    let (source, program) = (folder.path().join("empty.c"), folder.path().join("empty"));
    std::fs::write(&source, "#include <stdio.h>\nint main(void) { puts(\"started\"); }\n").unwrap();
    let builds = ["address", "thread"].into_iter().flat_map(|kind| [("cc", kind), ("clang-19", kind)]);
    for (compiler, kind) in builds.chain([("cc", "leak"), ("clang-19", "memory")]) {
        succeed(Command::new(compiler).arg(format!("-fsanitize={kind}")).arg(&source).arg("-o").arg(&program));
        assert_eq!(succeed(hipskip().args(["run", "--sim", "--"]).arg(&program)), "started\n", "{compiler} {kind}");
    }
}

#[test]
#[ignore = "needs the HIP toolchain"]
fn an_atomic_that_may_be_dropped_is_warned_of_once() {
    let program = build_hip("integration/hip/atomics/dropped.hip", 19, &["gfx90a", "gfx942"], &["-O3"]);
    let warnings = |target, memory| {
        let run = run_on_sim(target, &[], &[], &program, &[memory]).succeeded();
        run.stderr.matches("silently drops the atomic").count()
    };
    assert_eq!(warnings("gfx90a", "managed_variable"), 1);
    assert_eq!(warnings("gfx90a", "pinned_through_a_table"), 1);
    assert_eq!(warnings("gfx90a", "device_variable"), 0);
    assert_eq!(warnings("gfx942", "managed_variable"), 0);
}
