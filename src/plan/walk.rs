//! Reading ahead of small guards that walk through stale bytes.

use std::ops::Range;

use super::spans::length;

/// A larger guard is worth a copy of its own.
const LARGEST_STEP: u64 = 4 << 10;
/// This many fetches in a row, each beside the last, make a walk.
const STEPS_TO_NOTICE: u32 = 4;
/// Fetching more at once would save little time, and may fetch that much for nothing.
const LONGEST_RUN: u64 = 4 << 20;

/// The last fetches of one region.
#[derive(Debug, Clone, Default)]
pub struct Walk {
    last: Range<u64>,
    steps: u32,
}

impl Walk {
    /// What to fetch for a guard on `wanted`, which is stale, in a region of `size` bytes. It doubles while the guards
    /// walk on, forwards or backwards.
    pub fn widen(&mut self, wanted: Range<u64>, size: u64) -> Range<u64> {
        let is_near = |gap: Option<u64>| gap.is_some_and(|gap| gap <= LARGEST_STEP);
        let forwards = wanted.start > self.last.start && is_near(wanted.end.checked_sub(self.last.end + 1));
        let backwards = wanted.end < self.last.end && is_near(self.last.start.checked_sub(wanted.start + 1));
        self.steps = if forwards || backwards { self.steps.saturating_add(1) } else { 0 };
        let stride = wanted.start.abs_diff(self.last.start);
        let run = (2 * stride.max(length(&self.last))).min(LONGEST_RUN);
        self.last = if self.steps < STEPS_TO_NOTICE || length(&wanted) > LARGEST_STEP {
            wanted
        } else if forwards {
            wanted.start..size.min(wanted.end + run)
        } else {
            wanted.start.saturating_sub(run)..wanted.end
        };
        self.last.clone()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plan::RangeSet;

    const WORDS: u64 = 16_384;

    /// The fetches, and the bytes in them, for reads of these words.
    fn fetched(words: impl Iterator<Item = u64>) -> (u32, u64) {
        let mut walk = Walk::default();
        let mut valid = RangeSet::new();
        let mut fetches = 0;
        for wanted in words.map(|word| 4 * word..4 * word + 4) {
            if !valid.covers(wanted.clone()) {
                valid.add(walk.widen(wanted, 4 * WORDS));
                fetches += 1;
            }
        }
        (fetches, valid.bytes())
    }

    #[test]
    fn a_walk_takes_few_fetches_in_either_direction_and_with_a_stride() {
        assert!(fetched(0..WORDS).0 < 20);
        assert!(fetched((0..WORDS).rev()).0 < 20);
        assert!(fetched((0..WORDS).step_by(16)).0 < 20);
    }

    #[test]
    fn scattered_looks_fetch_only_themselves() {
        assert_eq!(fetched((0..100).map(|look| look * 7919 % WORDS)), (100, 400));
    }
}
