//! What is skipped, and what must not be.

use hipskip::Reason;
use hipskip::plan::{Costs, Direction};
use hipskip::report::Report;

use crate::rig::{EXPORTS, RUNTIMES, Setup, TABLE, is_accounted_for, link_bytes, scenarios};

fn kept(report: &Report, reason: Reason) -> u64 {
    report.sites.iter().flat_map(|site| &site.kept).filter(|kept| kept.reason == reason).map(|kept| kept.bytes).sum()
}

#[test]
fn nine_tenths_of_the_redundant_bytes_stay_off_the_link() {
    let mut short = Vec::new();
    for (scenario, runtime) in scenarios("savings").iter().zip(RUNTIMES.into_iter().cycle()) {
        let run = Setup::new("savings", runtime).run(&[scenario]);
        assert!(is_accounted_for(&run.report) && run.stderr.is_empty(), "{scenario}: {run:?}");
        let redundant: u64 = run.stdout.trim().parse().unwrap();
        if link_bytes(&run.report) > run.report.requested.total() - redundant / 10 * 9 {
            short.push(format!("{scenario}: {redundant} are redundant\n{}", run.report.summary()));
        }
    }
    assert!(short.is_empty(), "{}", short.concat());
}

#[test]
fn verifying_reporting_and_tracing_change_no_decision() {
    let savings =
        ["pageable", "wrapper", "shared_table", "kernel_writes_one_slice", "queued_pageable", "queued_pinned"];
    let savings = savings.map(|scenario| ("savings", vec![scenario]));
    let random = ["1", "2", "3"].map(|seed| ("random", vec![seed, "1"]));
    for (program, arguments) in savings.into_iter().chain(random) {
        let setup = Setup::new(program, TABLE);
        let expected = setup.run(&arguments).report;
        for watch in [Setup::verifying, Setup::explaining, Setup::tracing] {
            let watched = watch(setup.clone());
            let report = watched.run(&arguments).report;
            assert_eq!(report.device, expected.device, "{arguments:?} {watched:?}");
            assert_eq!(report.skipped, expected.skipped, "{arguments:?} {watched:?}");
        }
    }
}

#[test]
fn traps_are_sprung_on_skipped_copies_and_hold() {
    for (index, scenario) in scenarios("traps").iter().enumerate() {
        for runtime in RUNTIMES.into_iter().filter(|runtime| runtime.0 > 5 || scenario != "found_by_proc_address") {
            let report = Setup::new("traps", runtime).run(&[scenario]).report;
            assert!(report.skipped.total() > 0 && report.pass_through.is_none(), "{scenario} {runtime:?}: {report:?}");
        }
        let setup = Setup::new("traps", RUNTIMES[1 + index % 4]);
        setup.clone().verifying().explaining().run(&[scenario]);
        let plain = setup.without_shim().try_run(&[scenario]);
        assert_eq!(plain.code == Some(0), scenario != "checked_atomic", "{scenario} with no shim: {}", plain.stdout);
    }
}

#[test]
fn observing_counts_the_same_skips_and_makes_none() {
    for scenario in ["pageable", "kernel_writes_one_slice", "wrapper"] {
        let setup = Setup::new("savings", TABLE);
        let (skipping, observing) = (setup.run(&[scenario]), setup.with("HIPSKIP_MODE", "observe").run(&[scenario]));
        assert_eq!(observing.report.skipped, skipping.report.skipped, "{scenario}");
        assert_eq!(
            [observing.report.device.copied, observing.report.moved],
            [skipping.report.requested; 2],
            "{scenario}"
        );
    }
}

#[test]
fn the_report_shows_the_waste_that_cannot_be_skipped() {
    for (scenario, reason) in
        [("queued_repeats", Reason::AsynchronousRepeat), ("stream_ordered_wrapper", Reason::Freed)]
    {
        let report = Setup::new("process", TABLE).explaining().run(&[scenario]).report;
        let shown = kept(&report, reason) + report.skipped.total();
        assert!(shown >= report.requested.total() / 10 * 9, "{scenario}: {report:?}");
    }
}

#[test]
fn what_only_seems_to_repeat_is_soon_left_alone() {
    let report = Setup::new("process", TABLE).run(&["only_seems_to_repeat"]).report;
    let plain = Costs::stated().copy_time(Direction::Upload, report.requested.total()).as_secs_f64();
    assert!((-0.02 * plain..0.0).contains(&report.saved_seconds), "{report:?}");
}

#[test]
fn what_never_repeats_is_never_compared() {
    let report = Setup::new("process", TABLE).run(&["never_repeats"]).report;
    assert_eq!(report.saved_seconds, 0.0);
    assert_eq!(kept(&report, Reason::NoRepeatSeen) + kept(&report, Reason::HostChanged), report.requested.total());
}

#[test]
fn only_a_wrapper_that_repeats_gets_a_pool() {
    let pooled = |program, scenario| Setup::new(program, TABLE).run(&[scenario]).report.processes[0].pooled_allocations;
    assert!(pooled("savings", "wrapper") >= 3 * 57);
    assert!(pooled("traps", "pooled_free_waits") > 0);
    assert_eq!(pooled("savings", "pageable"), 0);
}

#[test]
fn a_dropped_atomic_is_named_once_and_stops_nothing() {
    let run = Setup::new("process", TABLE).with("HIPSKIP_SIM", "gfx90a").run(&["dropped_atomic"]);
    let [warning] = run.report.warnings.as_slice() else { panic!("{run:?}") };
    assert!(warning.contains("add_float") && warning.contains("argument 0"), "{warning}");
    assert_eq!(run.stderr, format!("safe so far\nhipskip: {warning}\n"));
    assert_eq!(Setup::new("process", TABLE).run(&["dropped_atomic"]).report.warnings, [""; 0]);
}

#[test]
fn a_lack_of_room_stays_the_last_error() {
    for runtime in RUNTIMES {
        let setup =
            Setup::new("process", runtime).with("HIPSKIP_SIM_FAIL", "hipGraphInstantiate:1+:hipErrorOutOfMemory");
        assert_eq!(setup.run(&["no_room_on_a_new_thread"]).report.warnings, [""; 0]);
    }
}

#[test]
fn a_failure_of_any_call_is_the_programs_to_see_or_harms_nothing() {
    let setups = [Setup::new("process", EXPORTS), Setup::new("process", (7, true))];
    let intact = setups[0].run(&["persistent"]).report;
    assert!(intact.skipped.total() > 0 && intact.processes[0].pooled_allocations > 0);
    // The program and the shim together make fewer calls than this.
    for call in 1..300 {
        for setup in &setups {
            setup.clone().with("HIPSKIP_SIM_FAIL", format!("*:{call}")).run(&["persistent"]);
        }
    }
}
