//! What one piece of work does to one allocation.

use std::ops::Range;

use super::{Spans, intersection};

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

/// The merged accesses of all the arguments that land in one allocation. Facts are about arguments, but state is about
/// bytes: a byte that one argument reads and another overwrites is both.
#[derive(Debug, Clone, Default)]
pub struct Demand(Spans<Use>);

impl Demand {
    /// One access.
    pub fn of(range: Range<u64>, usage: Use) -> Self {
        let mut demand = Self::default();
        demand.add(range, usage);
        demand
    }

    /// Merges in one access.
    pub fn add(&mut self, range: Range<u64>, usage: Use) {
        if !usage.is_empty() {
            self.0.update(range, |old| Some(old.map_or(usage, |old| *old | usage)));
        }
    }

    /// Merges in the part of an access by address that lies in `allocation`, as offsets from its start.
    pub fn add_within(&mut self, allocation: &Range<u64>, addresses: &Range<u64>, usage: Use) {
        let inside = intersection(allocation, addresses);
        if !inside.is_empty() {
            self.add(inside.start - allocation.start..inside.end - allocation.start, usage);
        }
    }

    /// The touched ranges in order, none overlapping.
    pub fn iter(&self) -> impl Iterator<Item = (Range<u64>, Use)> {
        self.0.iter().map(|(range, usage)| (range, *usage))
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

    /// Whether some byte may change.
    pub fn writes(&self) -> bool {
        self.iter().any(|(_, usage)| usage.writes())
    }

    /// The number of bytes to which any of `uses` is done.
    pub fn bytes(&self, uses: Use) -> u64 {
        self.iter().filter(|(_, usage)| usage.intersects(uses)).map(|(range, _)| range.end - range.start).sum()
    }

    /// Everything that is done to some byte of `range`.
    pub fn use_of(&self, range: Range<u64>) -> Use {
        self.0.within(range).fold(Use::empty(), |all, (_, usage)| all | *usage)
    }
}
