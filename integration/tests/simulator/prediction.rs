//! The check of a dispatch against what it was expected to touch.
#![allow(clippy::single_range_in_vec_init, reason = "these are lists of ranges")]

use hipskip::sim::machine::{Accesses, Dispatch, Options, Prediction, ViolationKind};

use crate::gpu::{Gpu, line};

#[test]
fn every_byte_outside_the_prediction_is_reported() {
    for gpu in Gpu::all("basics") {
        let (x, y) = (gpu.zeros(256), gpu.zeros(256));
        let exact = Prediction {
            may_read: vec![y..y + 800, x..x + 800],
            surely_written: vec![y..y + 800],
            ..Prediction::default()
        };
        let check = |prediction: Prediction| {
            let outcome = gpu.run("saxpy", &[x, y, 0, 200], Dispatch { prediction: Some(&prediction), ..line(2, 128) });
            assert!(outcome.violations.iter().all(|it| it.site.is_some() != (it.kind == ViolationKind::Unwritten)));
            outcome.violations.into_iter().map(|violation| (violation.kind, violation.ranges)).collect::<Vec<_>>()
        };
        assert_eq!(check(exact.clone()), []);
        assert_eq!(check(Prediction { unknown_reads: true, unknown_writes: true, ..Prediction::default() }), []);
        assert_eq!(
            check(Prediction { may_read: vec![x..x + 301, x + 302..x + 799, y..y + 800], ..exact.clone() }),
            [(ViolationKind::Read, vec![x + 301..x + 302, x + 799..x + 800])]
        );
        assert_eq!(
            check(Prediction { surely_written: vec![], may_write: vec![y + 128..y + 800], ..exact.clone() }),
            [(ViolationKind::Write, vec![y..y + 128])]
        );
        assert_eq!(
            check(Prediction { surely_written: vec![y..y + 801], unknown_writes: true, ..exact }),
            [(ViolationKind::Unwritten, vec![y + 800..y + 801])]
        );
    }
}

#[test]
fn variables_and_atomics_are_recorded_but_arguments_are_not() {
    for gpu in Gpu::all("basics") {
        let (out, [counter, factors]) =
            (gpu.zeros(8), ["counter", "factors"].map(|name| gpu.module.variable(name).unwrap()));
        let accesses = gpu.run("variables", &[out], Dispatch { record: true, ..line(1, 3) }).accesses;
        let mut written = vec![counter.clone(), out..out + 12];
        written.sort_by_key(|range| range.start);
        assert_eq!(accesses, Accesses { read: vec![factors.start..factors.start + 12, counter], written });
    }
}

#[test]
fn of_a_module_only_exported_variables_can_be_left_unwritten() {
    let gpu = Gpu::new("basics", "gfx942", Options::default());
    let prediction = Prediction {
        surely_written: vec![gpu.module.range()],
        unknown_reads: true,
        unknown_writes: true,
        ..Prediction::default()
    };
    let outcome = gpu.run("variables", &[gpu.zeros(1)], Dispatch { prediction: Some(&prediction), ..line(1, 1) });
    let unwritten = |address| outcome.violations[0].ranges.iter().any(|range| range.contains(&address));
    let [counter, factors] = ["counter", "factors"].map(|name| gpu.module.variable(name).unwrap().start);
    assert_eq!([gpu.module.range().start, counter, factors].map(unwritten), [false, false, true]);
}

#[test]
fn threads_report_what_one_thread_does() {
    for threads in [1, 4] {
        let gpu = Gpu::new("waiting", "gfx942", Options { threads, ..Options::default() });
        let values = gpu.zeros(64 * 1000);
        let (all, hole) = (values..values + 256_000, values + 200_000..values + 200_004);
        let mut prediction =
            Prediction { may_read: vec![all.clone()], surely_written: vec![all.clone()], ..Prediction::default() };
        let outcome = gpu.run(
            "independent",
            &[values, 100],
            Dispatch { prediction: Some(&prediction), record: true, ..line(1000, 64) },
        );
        assert_eq!(
            (outcome.violations, outcome.accesses),
            (vec![], Accesses { read: vec![all.clone()], written: vec![all.clone()] })
        );

        prediction.may_read = vec![all.start..hole.start, hole.end..all.end];
        let outcome =
            gpu.run("independent", &[values, 100], Dispatch { prediction: Some(&prediction), ..line(1000, 64) });
        assert_eq!(outcome.violations.into_iter().map(|violation| violation.ranges).collect::<Vec<_>>(), [[hole]]);
    }
}
