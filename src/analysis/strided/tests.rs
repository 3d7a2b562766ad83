//! Strided ranges against the sets of bytes that they stand for.

use std::collections::BTreeSet;

use proptest::prelude::*;
use proptest::sample::select;

use super::{Fit, Repeat, StridedRange, combine};
use crate::analysis::testing::seeded;

/// The bytes of a region, once it has been seen to keep its promises.
fn bytes_of(region: &StridedRange) -> BTreeSet<u64> {
    let runs: Vec<_> = region.runs().collect();
    assert!(runs.iter().all(|run| !run.is_empty()), "{region:?} is empty");
    assert!(runs.windows(2).all(|pair| pair[0].end < pair[1].start), "the runs of {region:?} touch");
    assert_eq!(region.hull(), runs[0].start..runs[runs.len() - 1].end);
    runs.into_iter().flatten().collect()
}

fn repeats(strides: impl Strategy<Value = u64>, most: usize) -> impl Strategy<Value = Vec<Repeat>> {
    let repeat = (strides, 1..6u64).prop_map(|(stride, count)| Repeat { stride, count });
    prop::collection::vec(repeat, 0..=most).prop_map(|mut repeats| {
        repeats.sort();
        repeats
    })
}

/// StridedRanges with few strides, so that many interleave.
fn region() -> impl Strategy<Value = StridedRange> {
    let parts = (1000..1050u64, 1..6u64, repeats(select(&[8, 8, 8, 48][..]), 2));
    parts.prop_map(|(start, run, repeats)| StridedRange::repeated(start, run, &repeats, Fit::Around).unwrap())
}

proptest! {
    #![proptest_config(seeded(3000))]

    #[test]
    fn a_repeated_run_fits_as_asked(run in 1..6u64, repeats in repeats(prop_oneof![1..13u64, 1..200u64], 4)) {
        let mut expected: BTreeSet<u64> = (100..100 + run).collect();
        for Repeat { stride, count } in &repeats {
            expected = expected.iter().flat_map(|byte| (0..*count).map(move |index| byte + index * stride)).collect();
        }
        if let Some(exact) = StridedRange::repeated(100, run, &repeats, Fit::Exact) {
            assert_eq!(bytes_of(&exact), expected);
        }
        assert!(bytes_of(&StridedRange::repeated(100, run, &repeats, Fit::Inside).unwrap()).is_subset(&expected));
        assert!(bytes_of(&StridedRange::repeated(100, run, &repeats, Fit::Around).unwrap()).is_superset(&expected));
    }

    #[test]
    fn a_region_meets_the_ranges_that_hold_one_of_its_bytes(region in region(), length in 0..12u64) {
        let bytes = bytes_of(&region);
        for range in (980..region.hull().end + 9).map(|start| start..start + length) {
            assert_eq!(region.meets(&range), bytes.range(range.clone()).next().is_some(), "{range:?}");
        }
    }

    #[test]
    fn combined_regions_hold_the_same_bytes(regions in prop::collection::vec(region(), 1..7)) {
        let union = |regions: &[StridedRange]| regions.iter().flat_map(bytes_of).collect::<BTreeSet<u64>>();
        let mut combined = regions.clone();
        combine(&mut combined);
        assert_eq!(union(&combined), union(&regions));
    }
}
