//! Grouping stale ranges into few copies.

use std::ops::Range;

use super::extent::Extent;
use super::spans::length;

/// Fewer runs than this are copied one by one, as a two-dimensional copy has more to set up.
const FEWEST_ROWS: u64 = 4;
/// ROCm copies a rectangle in one go only if it is aligned like this.
const ROW_ALIGNMENT: u64 = 4;
/// Rows that are narrower than this move more slowly than they would with their gaps.
const NARROWEST_ROW: u64 = 64;

/// Copies that cover `runs`, which are in order and apart. One spans a gap of at most `largest_gap` bytes if
/// `may_copy_gap` allows it.
pub fn group_transfers(
    mut runs: &[Range<u64>],
    largest_gap: u64,
    may_copy_gap: impl Fn(Range<u64>) -> bool,
) -> Vec<Extent> {
    let mut transfers = Vec::new();
    while let Some(first) = runs.first() {
        let is_bridged = |pair: &[Range<u64>]| {
            let gap = pair[0].end..pair[1].start;
            length(&gap) <= largest_gap && may_copy_gap(gap)
        };
        let bridged = || 1 + runs.windows(2).take_while(|pair| is_bridged(pair)).count();
        let prefers_rows = length(first) >= NARROWEST_ROW || runs.get(..2).is_none_or(|pair| !is_bridged(pair));
        let rows = if prefers_rows { leading_rows(runs) } else { None };
        let covered = rows.map_or_else(bridged, |rows| rows.count as usize);
        transfers.push(rows.unwrap_or_else(|| Extent::of(first.start..runs[covered - 1].end)));
        runs = &runs[covered..];
    }
    transfers
}

/// The rows that `runs` starts with, if there are enough.
fn leading_rows(runs: &[Range<u64>]) -> Option<Extent> {
    let [first, second, ..] = runs else { return None };
    let width = length(first);
    let pitch = second.start - first.start;
    if !(first.start | width | pitch).is_multiple_of(ROW_ALIGNMENT) || pitch > i32::MAX as u64 {
        return None;
    }
    let most = Extent { start: first.start, width, pitch, count: runs.len() as u64 };
    let count = most.runs().zip(runs).take_while(|(row, run)| row == *run).count() as u64;
    (count >= FEWEST_ROWS).then_some(Extent { count, ..most })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::plan::RangeSet;
    use crate::plan::spans::tests::{range, seeded};

    fn rows(width: u64, pitch: u64) -> Vec<Range<u64>> {
        Extent { start: 0, width, pitch, count: 8 }.runs().collect()
    }

    #[test]
    fn wide_rows_keep_their_gaps_and_narrow_ones_take_them_along() {
        assert_eq!(
            group_transfers(&rows(64, 72), 100, |_| true),
            [Extent { start: 0, width: 64, pitch: 72, count: 8 }]
        );
        assert_eq!(group_transfers(&rows(4, 72), 100, |_| true), [Extent::of(0..508)]);
        assert_eq!(group_transfers(&rows(4, 72), 100, |_| false), [Extent { start: 0, width: 4, pitch: 72, count: 8 }]);
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn chunks_hold_the_same_bytes_and_fit(width in 1..20u64, gap in 0..20u64, count in 0..9u64, most in 1..60u64) {
            let extent = Extent { start: 5, width, pitch: width + gap, count };
            prop_assert!(extent.chunks(most).all(|chunk| length(&chunk.hull()) <= most));
            prop_assert!(extent.chunks(most).flat_map(Extent::runs).flatten().eq(extent.runs().flatten()));
        }

        #[test]
        fn copies_cover_the_runs_and_only_gaps_that_are_allowed(
            stale in prop::collection::vec(range(), 0..20),
            forbidden in prop::collection::vec(range(), 0..4),
            largest_gap in 0..40u64,
        ) {
            let stale: RangeSet = stale.into_iter().collect();
            let forbidden: RangeSet = forbidden.into_iter().collect();
            let runs: Vec<_> = stale.ranges().collect();
            let transfers = group_transfers(&runs, largest_gap, |gap| !forbidden.overlaps(gap));
            let copied: RangeSet = transfers.iter().flat_map(|extent| extent.runs()).collect();
            prop_assert!(runs.iter().all(|run| copied.covers(run.clone())));
            for gap in copied.ranges().flat_map(|run| stale.gaps(run)) {
                prop_assert!(length(&gap) <= largest_gap && !forbidden.overlaps(gap));
            }
        }
    }
}
