//! Whole HIP programs on buffers, each a list of cases that check themselves.

use crate::support::{build_hip, run_on_sim, succeed};
use crate::{flags, on_sim};

/// Runs each case, plainly and verified. One that states the bytes that it needs may move a tenth more.
fn check(source: &str) {
    let mut flags = flags();
    flags.retain(|flag| !flag.starts_with("-W") || flag.starts_with("-Wl,"));
    let flags: Vec<_> = flags.iter().map(String::as_str).chain(["-O3"]).collect();
    let program = build_hip(source, 22, &["gfx942"], &flags);
    let names = succeed(&mut on_sim(&program, "gfx942"));
    assert!(names.lines().count() >= 10, "{names}");
    for name in names.lines() {
        run_on_sim("gfx942", &["--verify"], &[], &program, &[name]).succeeded();
        let run = run_on_sim("gfx942", &[], &[], &program, &[name]).succeeded();
        let needed: u64 = run.stdout.trim().strip_prefix("PASS bytes=").unwrap().parse().unwrap();
        assert!(needed == 0 || run.bytes("device") <= needed + needed / 10, "{name}: {}", run.stderr);
    }
}

#[test]
#[ignore = "needs the HIP toolchain"]
fn functors_graphs_and_halos_are_not_refused_and_move_what_they_need() {
    check("integration/hip/cases/buffers.hip");
}

#[test]
#[ignore = "needs the HIP toolchain"]
fn guards_neither_hang_behind_gates_nor_miss_writes() {
    check("integration/hip/c_api/waiting.hip");
}
