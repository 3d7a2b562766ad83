//! Loops without a fixed step: their footprints beside what the simulator sees.

use fastrand::Rng;
use hipskip::analysis::Footprint;

use crate::rig::{Rig, bytes, committed, hull};

#[test]
fn a_step_that_stops_at_the_bound_is_exact() {
    for build in committed(&["loops", "loops-19"]) {
        let rig = Rig::new(&build, 0);
        let [a, b, ..] = rig.addresses();
        for name in ["stop_unsigned", "stop_int", "stop_long", "stop_size", "stop_shared", "by_minimum", "by_maximum"] {
            // The grid has 128 work-items, so `end - stride` wraps in the first two.
            for [begin, end] in [[0, 0], [3, 100], [0, 128], [0, 129], [5, 700], [0, 768], [300, 200]] {
                let run = rig.run(name, [2, 1, 1], [64, 1, 1], &[a, b, begin, end]);
                let Footprint { reads, writes, sure_writes, reachable_reads, reachable_writes, .. } = &run.footprint;
                let context = format!("{} {name} from {begin} to {end}", build.name);
                assert_eq!(bytes(reads), run.accesses.read, "{context}");
                assert_eq!(bytes(writes), run.accesses.written, "{context}");
                assert_eq!(bytes(sure_writes), run.accesses.written, "{context}");
                assert_eq!(run.sure_reads, run.accesses.read, "{context}");
                assert!(reachable_reads.is_empty() && reachable_writes.is_empty(), "{context}");
            }
        }
    }
}

#[test]
fn a_loop_bounds_what_it_tests_whatever_the_step() {
    for build in committed(&["loops", "loops-19"]) {
        let rig = Rig::new(&build, 0);
        let [a, b, ..] = rig.addresses();
        for (name, written) in [("by_data", 0..2800), ("tripling", 0..2800), ("stop_by_data", 20..2800)] {
            rig.refill();
            let footprint = rig.run(name, [2, 1, 1], [64, 1, 1], &[a, b, 5, 700]).footprint;
            let context = format!("{} {name}", build.name);
            assert_eq!(hull(&bytes(&footprint.writes), &rig.buffers[1]), written, "{context}");
            assert_eq!(footprint.reachable_writes, [], "{context}");
        }
    }
}

#[test]
fn a_step_that_stops_stays_within_its_footprint_at_the_end_of_its_type() {
    let kernels: [(_, u64); 6] = [
        ("stop_int", i32::MAX as u64),
        ("stop_unsigned", (1 << 31) + 100),
        ("stop_unsigned", u32::MAX.into()),
        ("stop_shared", u32::MAX.into()),
        ("stop_long", i64::MAX as u64),
        ("stop_size", u64::MAX),
    ];
    let mut rng = Rng::with_seed(1);
    for build in committed(&["loops", "loops-19"]) {
        let mut rig = Rig::new(&build, 0);
        rig.all_escaped = true;
        let [a, b, ..] = rig.addresses();
        for (name, highest) in kernels.repeat(20) {
            let blocks = rng.u32(1..4);
            let block = rng.u32(1..80);
            // No work-item's first index overflows, but a plain step from its last one may.
            let begin = highest - u64::from(blocks * block) - rng.u64(..600);
            let end = highest - rng.u64(..3).pow(7);
            let [from, to] = [a, b].map(|buffer| buffer.wrapping_sub(begin.wrapping_mul(4)));
            let run = rig.run(name, [blocks, 1, 1], [block, 1, 1], &[from, to, begin, end]);
            let written = hull(&run.accesses.written, &rig.buffers[1]);
            assert_eq!(written, 0..4 * end.saturating_sub(begin), "{} {name}", build.name);
        }
    }
}
