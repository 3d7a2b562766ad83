//! What is skipped, and what must not be.

use hipskip::Reason;
use hipskip::report::Report;

use crate::rig::{EXPORTS, RUNTIMES, Run, Setup, TABLE, scenarios};

fn share_saved(run: &Run) -> f64 {
    let saved = run.report.requested.total() - run.report.device.copied.total();
    saved as f64 / run.stdout.trim().parse::<f64>().unwrap()
}

fn kept(report: &Report, reason: Reason) -> u64 {
    report.sites.iter().flat_map(|site| &site.kept).filter(|kept| kept.reason == reason).map(|kept| kept.bytes).sum()
}

#[test]
fn nine_tenths_of_the_redundant_bytes_stay_off_the_link() {
    let mut short = Vec::new();
    for (scenario, runtime) in scenarios("savings").iter().zip(RUNTIMES.into_iter().cycle()) {
        let setup = Setup::new("savings", runtime);
        for setup in [setup.clone(), setup.verifying().explaining()] {
            let run = setup.run(&[scenario]);
            assert_eq!((run.report.moved, &run.stderr), (run.report.device.copied, &String::new()), "{scenario}");
            if share_saved(&run) < 0.9 {
                short.push(format!("{scenario}: {:.3}\n{}", share_saved(&run), run.report.summary()));
            }
        }
    }
    assert!(short.is_empty(), "{}", short.concat());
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
    for scenario in ["pageable", "queued_pinned_large", "wrapper"] {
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
fn verifying_finds_and_mends_a_change_that_the_shim_cannot_see() {
    for (scenario, violations) in [("cpu_store", 2), ("cpu_store_before_queued_download", 1)] {
        let setup = Setup::new("process", TABLE);
        assert_eq!(setup.try_run(&[scenario]).code, Some(1));
        let run = setup.verifying().try_run(&[scenario]);
        assert_eq!((run.code, run.report.violations), (Some(0), violations), "{run:?}");
        assert!(run.stderr.contains("device memory changed unseen"), "{}", run.stderr);
    }
}

#[test]
fn what_never_repeats_is_never_compared() {
    let report = Setup::new("process", TABLE).run(&["never_repeats"]).report;
    assert_eq!(report.saved_seconds, 0.0);
    assert_eq!(kept(&report, Reason::NoRepeatSeen), report.requested.total());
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
fn a_failure_of_any_call_is_the_programs_to_see_or_harms_nothing() {
    let setups = [Setup::new("process", EXPORTS), Setup::new("process", (7, true))];
    let intact = setups[0].run(&["persistent"]).report;
    assert!(intact.skipped.total() > 0 && intact.processes[0].pooled_allocations > 0);
    // The program and the shim together make about 90 calls.
    for call in 1..120 {
        for setup in &setups {
            setup.clone().with("HIPSKIP_SIM_FAIL", format!("*:{call}")).run(&["persistent"]);
        }
    }
}
