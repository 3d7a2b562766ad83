//! Paged memory, for root and for an ordinary user.

use std::path::PathBuf;
use std::process::Command;

use crate::rig::{EXPORTS, Run, Setup, TABLE, compile, scenarios, shim, standin};
use crate::support::{CLANGS, TARGETS, build_hip, prefix, repository, run_on_sim, succeed};

/// Makes root an ordinary user, who may still use the files of the build.
const AS_ORDINARY_USER: [&str; 6] = [
    "setpriv",
    "--reuid=65534",
    "--regid=65534",
    "--clear-groups",
    "--inh-caps=+dac_override",
    "--ambient-caps=+dac_override",
];

/// What to start a program with, for each user that this one can be.
fn users() -> Vec<&'static [&'static str]> {
    // SAFETY: it has no preconditions.
    if unsafe { libc::geteuid() } == 0 { vec![&[], &AS_ORDINARY_USER] } else { vec![&[]] }
}

fn paged(setup: Setup) -> Setup {
    setup.with("HIPSKIP_MANAGED", "1")
}

#[track_caller]
fn assert_stayed_paged(name: &str, run: &Run) {
    let report = &run.report;
    assert!(report.managed.paged_bytes > 0 && report.unpaged.is_empty(), "{name}: {:?}", report.unpaged);
}

#[test]
fn all_that_works_on_managed_memory_keeps_working() {
    for name in scenarios("managed").iter().filter(|name| !name.starts_with("measured")) {
        for (user, runtime) in users().into_iter().zip([TABLE, (7, false)]) {
            let setup = paged(Setup::new("managed", runtime)).with("HIPSKIP_SIM_MEMORY", "64M");
            let run = setup.under(user).verifying().run(&[name]);
            if name.starts_with("stays") {
                assert_stayed_paged(name, &run);
            }
        }
    }
}

#[test]
fn the_report_says_why_memory_is_not_paged() {
    let reasons = [
        ("forked_child_has_its_own_copy", "the program forked"),
        ("other_system_calls", "it was given to stat"),
        ("behind_a_waiting_kernel", "wait_for may wait for the host"),
        ("behind_a_launch_that_reaches_its_spin", "wait_if may wait for the host"),
        ("behind_a_waiting_callback", "hipLaunchHostFunc may wait for the host"),
        ("more_than_the_device_has", "it does not fit on the device"),
        ("more_than_the_device_has", "the device ran out of memory"),
    ];
    for (name, reason) in reasons {
        let report = paged(Setup::new("managed", TABLE)).with("HIPSKIP_SIM_MEMORY", "64M").run(&[name]).report;
        assert!(report.summary().to_string().contains(reason), "{name}: {}", report.summary());
    }
    let on_xnack = paged(Setup::new("managed", TABLE)).with("HIPSKIP_SIM", "gfx90a:xnack+").run(&["stays_past_system"]);
    assert!(on_xnack.report.managed.paged_bytes == 0 && on_xnack.report.unpaged[0].contains("XNACK"));
}

#[test]
fn without_the_option_the_summary_suggests_it() {
    let report = Setup::new("managed", TABLE).run(&["stays_through_files"]).report;
    let summary = report.summary().to_string();
    assert!(summary.contains("512.0 KiB of managed memory") && summary.contains("--managed"), "{summary}");
}

#[test]
fn random_programs_give_what_ordinary_managed_memory_does() {
    for seed in ["1", "2", "3", "4"] {
        let expected = Setup::new("managed_random", TABLE).without_shim().run(&[seed]).stdout;
        for (user, runtime) in users().into_iter().zip([EXPORTS, TABLE]) {
            let setup = paged(Setup::new("managed_random", runtime)).under(user);
            for setup in [setup.clone(), setup.verifying()] {
                let run = setup.run(&[seed]);
                assert_eq!(run.stdout, expected, "{setup:?}");
                assert!(run.report.managed.faults > 100 && run.report.unpaged == ["it was given to pipe"], "{run:?}");
            }
        }
    }
}

#[test]
fn a_failure_of_any_one_call_loses_no_bytes() {
    let setup = paged(Setup::new("managed", TABLE));
    let intact = setup.run(&["persistent"]).report;
    assert!(intact.managed.faults > 0 && intact.unpaged == ["the program forked"], "{intact:?}");
    let failing = |calls: &str| setup.clone().with("HIPSKIP_SIM_FAIL", format!("*:{calls}"));
    // The program and the shim together make fewer calls than this.
    let end = 300;
    failing(&format!("{end}+")).run(&["persistent"]);
    for call in 1..end {
        failing(&call.to_string()).run(&["persistent"]);
    }
}

#[test]
fn a_million_small_allocations_work() {
    assert_stayed_paged("million", &paged(Setup::new("managed", TABLE)).run(&["measured_million_allocations"]));
}

#[test]
fn a_pass_over_a_gibibyte_takes_few_faults() {
    let report = paged(Setup::new("managed", TABLE)).run(&["measured_pass_over_a_gibibyte"]).report;
    assert!((256..1000).contains(&report.managed.faults), "{}", report.managed.faults);
}

#[test]
#[ignore = "needs the HIP toolchain"]
fn sanitizers_notice_nothing() {
    for kind in ["address", "thread"] {
        let program = compile("managed", &[format!("-fsanitize={kind}").as_ref(), standin(6).as_ref()]);
        let setup = paged(Setup::of(program)).with("ASAN_OPTIONS", "verify_asan_link_order=0:detect_leaks=0");
        let setup = setup.with("TSAN_OPTIONS", "ignore_noninstrumented_modules=1");
        for user in users() {
            assert_stayed_paged(kind, &setup.clone().under(user).run(&["stays_through_files"]));
        }
    }
}

#[test]
#[ignore = "needs the HIP toolchain"]
fn mpi_ranks_send_paged_memory_to_each_other() {
    let folder = tempfile::tempdir().unwrap();
    let program = folder.path().join("ranks");
    let source = repository("integration/hip/shim/managed_ranks.c");
    succeed(Command::new("mpicc").arg(source).arg(standin(6)).arg("-o").arg(&program));
    let kernels = repository("integration/kernels/shim/kernels.hipfb");
    let variables = [("KERNELS", kernels.to_str().unwrap()), ("HOME", folder.path().to_str().unwrap())];
    let mpirun = ["mpirun", "--allow-run-as-root", "--oversubscribe", "-n", "2", program.to_str().unwrap()];
    for user in users() {
        let command = [user, &mpirun].concat();
        let run = run_on_sim("gfx942", &["--managed", "--verify"], &variables, command[0], &command[1..]).succeeded();
        assert!(run.report["managed"]["faults"].as_u64().unwrap() > 0 && !run.stderr.contains("errno"), "{run:?}");
    }
}

/// One build by default; every target and compiler if `HIPSKIP_TEST_ALL_BUILDS` is set.
#[test]
#[ignore = "needs the HIP toolchain"]
fn compiled_cases_move_what_an_expert_would_and_hold() {
    let all = TARGETS.iter().flat_map(|&target| CLANGS.map(|clang| (target, clang)));
    let builds =
        if std::env::var_os("HIPSKIP_TEST_ALL_BUILDS").is_some() { all.collect() } else { vec![("gfx1100", 19)] };
    for (target, clang) in builds {
        for source in ["managed", "managed_traps"] {
            let program =
                build_hip(format!("integration/hip/cases/{source}.hip"), clang, &[target], &["-O3", "-pthread"]);
            for case in run_on_sim(target, &["--plain"], &[], &program, &[]).stdout.lines() {
                for user in users() {
                    let command = [user, &[program.to_str().unwrap(), case]].concat();
                    let run =
                        run_on_sim(target, &["--managed", "--verify"], &[], command[0], &command[1..]).succeeded();
                    let needed: u64 = run.stdout.trim().rsplit('=').next().unwrap().parse().unwrap();
                    let moved = run.bytes("device") + run.report["device"]["remote_bytes"].as_u64().unwrap();
                    assert!(run.report["managed"]["paged_bytes"].as_u64().unwrap() > 0, "{case}: {}", run.stderr);
                    assert!(needed == 0 || moved <= needed * 11 / 10 + (64 << 10), "{case} {target}: {}", run.stderr);
                }
            }
        }
    }
}

/// Builds a HIP program that calls hipskip itself.
fn build_linked(source: &str, clang: u32, target: &str) -> PathBuf {
    let include = format!("-I{}", prefix().join("include").display());
    let linked = format!("-Wl,{}", shim().display());
    build_hip(source, clang, &[target], &["-O2", &include, &linked])
}

#[test]
#[ignore = "needs the HIP toolchain"]
fn vectors_with_the_allocator_need_no_copies() {
    let program = build_linked("integration/hip/c_api/paged.hip", 19, "gfx942");
    for user in users() {
        let command = [user, &[program.to_str().unwrap()]].concat();
        let run = run_on_sim("gfx942", &["--verify"], &[], command[0], &command[1..]).succeeded();
        assert!(run.bytes("device") < (3 << 20) + (64 << 10) && run.report["device"]["remote_bytes"] == 0, "{run:?}");
    }
}

#[test]
#[ignore = "needs the HIP toolchain"]
fn paging_keeps_advice_tables_results_and_discarded_bytes() {
    let program = build_linked("integration/hip/c_api/paged_corners.hip", 22, "gfx90a");
    let names = run_on_sim("gfx90a", &[], &[], &program, &[]).succeeded().stdout;
    assert_eq!(names.lines().count(), 4);
    for name in names.lines() {
        run_on_sim("gfx90a", &["--managed"], &[], &program, &[name]).succeeded();
    }
}

#[test]
#[ignore = "needs the HIP toolchain"]
fn a_fortran_program_runs_on_the_module() {
    let folder = tempfile::tempdir().unwrap();
    let mut gfortran = Command::new("gfortran");
    gfortran.current_dir(&folder).args(["-std=f2018", "-Wall", "-Werror", "-o", "paged"]);
    gfortran.arg(prefix().join("include/hipskip.f90")).arg(repository("integration/hip/c_api/paged.f90"));
    succeed(gfortran.arg(shim()).arg(standin(6)));
    let program = folder.path().join("paged");
    let kernels = repository("integration/kernels/shim/kernels.hipfb");
    for user in users() {
        let command = [user, &[program.to_str().unwrap(), kernels.to_str().unwrap()]].concat();
        let run = run_on_sim("gfx942", &["--verify"], &[], command[0], &command[1..]).succeeded();
        assert!(run.stdout.starts_with("15 15\nhipskip_malloc failed"), "{}", run.stdout);
        assert!(run.bytes("device") < (512 + 64) << 10 && run.report["device"]["remote_bytes"] == 0, "{run:?}");
    }
}
