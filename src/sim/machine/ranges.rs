//! Sets of addresses, as ranges that are sorted and neither overlap nor touch.

use std::ops::Range;

pub(super) fn normalise(ranges: &mut Vec<Range<u64>>) {
    ranges.retain(|range| !range.is_empty());
    ranges.sort_by_key(|range| range.start);
    ranges.dedup_by(|next, kept| {
        let touches = next.start <= kept.end;
        if touches {
            kept.end = kept.end.max(next.end);
        }
        touches
    });
}

/// The range or the gap that holds `address`, and whether it is a range.
pub(super) fn stretch_at(ranges: &[Range<u64>], address: u64) -> (Range<u64>, bool) {
    let after = ranges.partition_point(|range| range.end <= address);
    match ranges.get(after) {
        Some(range) if range.start <= address => (range.clone(), true),
        next => (ranges[..after].last().map_or(0, |last| last.end)..next.map_or(u64::MAX, |next| next.start), false),
    }
}

pub(super) fn difference(ranges: &[Range<u64>], without: &[Range<u64>]) -> Vec<Range<u64>> {
    let mut left = Vec::new();
    for range in ranges {
        let mut at = range.start;
        while at < range.end {
            let (stretch, removed) = stretch_at(without, at);
            if !removed {
                left.push(at..stretch.end.min(range.end));
            }
            at = stretch.end;
        }
    }
    left
}

/// Collects ranges in any order. Its memory follows the size of the set, not the number of accesses.
#[derive(Default)]
pub(super) struct RangeLog {
    ranges: Vec<Range<u64>>,
    /// For each of some sources, the index of the range that it last added, which it is likely to extend.
    last: [usize; 32],
    /// The length after the last normalisation.
    settled: usize,
}

impl RangeLog {
    #[inline]
    pub fn add(&mut self, source: u8, new: Range<u64>) {
        let last = &mut self.last[usize::from(source) % 32];
        if let Some(old) = self.ranges.get_mut(*last).filter(|old| new.start <= old.end && old.start <= new.end) {
            *old = old.start.min(new.start)..old.end.max(new.end);
            return;
        }
        *last = self.ranges.len();
        self.ranges.push(new);
        if self.ranges.len() > 2 * self.settled + 4096 {
            self.settle();
        }
    }

    pub fn absorb(&mut self, other: &mut RangeLog) {
        other.ranges.drain(..).for_each(|range| self.add(0, range));
    }

    pub fn settle(&mut self) -> &[Range<u64>] {
        normalise(&mut self.ranges);
        self.settled = self.ranges.len();
        &self.ranges
    }
}
