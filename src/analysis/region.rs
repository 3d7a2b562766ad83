//! Sets of bytes that repeat: a range, the interior of a grid, or the interior of a volume.

use std::ops::Range;

/// One level of repetition.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Repeat {
    pub stride: u64,
    pub count: u64,
}

impl Repeat {
    pub const ONCE: Self = Self { stride: 0, count: 1 };
}

/// A run of bytes, repeated along up to two strides. It is never empty, and its runs neither touch nor overlap.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Region {
    pub(super) start: u64,
    pub(super) run: u64,
    /// Inner, then outer. A stride exceeds the extent of what it repeats, and unused levels come last.
    pub(super) repeats: [Repeat; 2],
}

impl Region {
    /// Every byte of `range`, which must not be empty.
    pub fn contiguous(range: Range<u64>) -> Self {
        Self { start: range.start, run: range.end - range.start, repeats: [Repeat::ONCE; 2] }
    }

    /// From the first byte to the last, gaps included.
    #[inline]
    pub fn hull(&self) -> Range<u64> {
        let [inner, outer] = self.repeats;
        self.start..self.start + self.run + inner.stride * (inner.count - 1) + outer.stride * (outer.count - 1)
    }

    /// How many separate runs there are. With one, the region is its [`hull`](Self::hull).
    #[inline]
    pub fn run_count(&self) -> u64 {
        self.repeats[0].count * self.repeats[1].count
    }

    /// The length of each run.
    pub fn run_bytes(&self) -> u64 {
        self.run
    }

    /// The runs, by rising address.
    pub fn runs(&self) -> impl Iterator<Item = Range<u64>> + use<> {
        let Self { start, run, repeats: [inner, outer] } = *self;
        (0..outer.count).flat_map(move |plane| {
            (0..inner.count)
                .map(move |row| start + plane * outer.stride + row * inner.stride)
                .map(move |at| at..at + run)
        })
    }
}
