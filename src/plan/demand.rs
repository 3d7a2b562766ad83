//! What one piece of work does to some bytes.

use std::ops::Range;

use super::extent::Extent;
use super::spans::{Spans, intersection, length};

bitflags::bitflags! {
    /// What a piece of work does to a byte.
    #[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Default)]
    pub struct Use: u8 {
        /// It may be read.
        const READ = 1;
        /// It may be written.
        const WRITE = 2;
        /// It is surely written. Includes [`Use::WRITE`].
        const OVERWRITE = 2 | 4;
    }
}

impl Use {
    /// Whether the byte may change.
    pub fn writes(self) -> bool {
        self.contains(Self::WRITE)
    }
}

/// Merged accesses, by address or by offset in a region. Facts are about arguments, but state is about bytes: a byte
/// that one argument reads and another overwrites is both.
#[derive(Debug, Clone, Default)]
pub struct Demand(Spans<Use>);

impl Demand {
    /// One access.
    pub fn of(range: Range<u64>, usage: Use) -> Self {
        let mut demand = Self::default();
        demand.add(range, usage);
        demand
    }

    /// One access to some rows.
    pub fn of_rows(rows: Extent, usage: Use) -> Self {
        let mut spans = Spans::new();
        spans.update_rows(rows, |_| Some(usage).filter(|usage| !usage.is_empty()));
        Self(spans)
    }

    /// Merges in one access.
    pub fn add(&mut self, range: Range<u64>, usage: Use) {
        if !usage.is_empty() {
            self.0.update(range, |old| Some(old.map_or(usage, |old| *old | usage)));
        }
    }

    /// Merges in the part of an access by address that lies in `region`, as offsets from its start.
    pub fn add_within(&mut self, region: &Range<u64>, addresses: &Range<u64>, usage: Use) {
        let inside = intersection(region, addresses);
        if !inside.is_empty() {
            self.add(inside.start - region.start..inside.end - region.start, usage);
        }
    }

    /// The touched ranges in order, none overlapping.
    pub fn iter(&self) -> impl Iterator<Item = (Range<u64>, Use)> {
        self.within(0..u64::MAX)
    }

    /// The touched parts of `range`, in order.
    pub fn within(&self, range: Range<u64>) -> impl Iterator<Item = (Range<u64>, Use)> {
        self.0.within(range).map(|(range, usage)| (range, *usage))
    }

    /// The ranges that may change, in order.
    pub fn written(&self) -> impl Iterator<Item = Range<u64>> {
        self.iter().filter(|(_, usage)| usage.writes()).map(|(range, _)| range)
    }

    /// Whether nothing is touched.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The number of separate ranges.
    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// From the first byte touched to the last.
    pub fn hull(&self) -> Range<u64> {
        self.0.hull()
    }

    /// The number of bytes to which any of `uses` is done.
    pub fn bytes(&self, uses: Use) -> u64 {
        self.iter().filter(|(_, usage)| usage.intersects(uses)).map(|(range, _)| length(&range)).sum()
    }

    /// Everything that is done to some byte of `range`.
    pub fn use_of(&self, range: Range<u64>) -> Use {
        self.within(range).fold(Use::empty(), |all, (_, usage)| all | usage)
    }

    /// Everything that is done to some byte.
    pub fn usage(&self) -> Use {
        self.use_of(0..u64::MAX)
    }
}
