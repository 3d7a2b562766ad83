//! What a launch, a copy or a graph does to memory, as a value that can be kept, joined and sequenced.

use std::ops::Range;

use super::demand::{Demand, Use};
use super::extent::Extent;
use super::spans::RangeSet;
use crate::analysis::{Footprint, Touch, Via};
use crate::code::Kernel;

/// A write in more runs than this counts as a possible write of everything between them.
const MOST_RUNS: u64 = 1 << 16;
/// The same for runs shorter than [`SHORT_RUN`], which cost more to track and to copy than their gaps do.
const MOST_SHORT_RUNS: u64 = 1 << 10;
const SHORT_RUN: u64 = 64;
const EVERYWHERE: Range<u64> = 0..u64::MAX;

fn is_worth_tracking(runs: u64, run_bytes: u64) -> bool {
    runs <= if run_bytes < SHORT_RUN { MOST_SHORT_RUNS } else { MOST_RUNS }
}

/// Some bytes that work names.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Access {
    /// Their addresses.
    pub addresses: Range<u64>,
    /// What is done to them.
    pub usage: Use,
    /// The argument that leads to them, if one does.
    pub argument: Option<usize>,
}

/// What some work does to memory, by address.
#[derive(Debug, Clone, Default)]
pub struct Work {
    /// The bytes that proved bounds, or the allocations that its pointers land in, point to. Entries may overlap.
    pub named: Vec<Access>,
    /// What else its arithmetic allows. That counts only in memory whose address has got out.
    pub reach: Demand,
    /// The allocations whose address it lets out.
    pub escapes: Vec<Range<u64>>,
    /// It may run until the host does something, so that nothing should be made to wait for it needlessly.
    pub may_wait: bool,
}

impl Work {
    /// Work that may do anything.
    pub fn unknown() -> Self {
        Self { reach: Demand::of(EVERYWHERE, Use::READ | Use::WRITE), may_wait: true, ..Self::default() }
    }

    /// Work that makes these accesses and no other.
    pub fn of(accesses: impl IntoIterator<Item = (Range<u64>, Use)>) -> Self {
        let mut work = Self::default();
        for (addresses, usage) in accesses {
            work.name(addresses, usage, None);
        }
        work
    }

    /// Work that stays within these addresses, and of which no more is known.
    pub fn reaching(accesses: impl IntoIterator<Item = (Range<u64>, Use)>) -> Self {
        let mut work = Self::default();
        for (addresses, usage) in accesses {
            work.reach.add(addresses, usage);
        }
        work
    }

    /// The work of a launch of `kernel`.
    pub fn of_launch(kernel: &Kernel, footprint: &Footprint) -> Self {
        let mut work = Self::default();
        work.name_touches(kernel, &footprint.reads, Use::READ);
        work.name_touches(kernel, &footprint.writes, Use::WRITE);
        work.name_touches(kernel, &footprint.sure_writes, Use::OVERWRITE);
        for reachable in &footprint.reachable_reads {
            work.reach.add(reachable.range.clone(), Use::READ);
        }
        for reachable in &footprint.reachable_writes {
            work.reach.add(reachable.range.clone(), Use::WRITE);
        }
        if footprint.unknown_reads.is_some() {
            work.reach.add(EVERYWHERE, Use::READ);
        }
        if footprint.unknown_writes.is_some() {
            work.reach.add(EVERYWHERE, Use::WRITE);
        }
        work.escapes.extend(footprint.escapes.iter().map(|touch| touch.region.hull()));
        work
    }

    /// The argument of `kernel` that `via` stands for.
    pub fn argument(kernel: &Kernel, via: Via) -> Option<usize> {
        match via {
            Via::Argument(offset) | Via::Table(offset) => kernel.arg_at(offset),
            Via::Variable | Via::Address => None,
        }
    }

    /// Adds an access.
    pub fn name(&mut self, addresses: Range<u64>, usage: Use, argument: Option<usize>) {
        if !addresses.is_empty() && !usage.is_empty() {
            self.named.push(Access { addresses, usage, argument });
        }
    }

    /// Adds an access to the rows of a copy or a fill, as the program gave them.
    pub fn name_rows(&mut self, rows: Extent, usage: Use) {
        let span = rows.count.saturating_sub(1).saturating_mul(rows.pitch).saturating_add(rows.width);
        let hull = rows.start..rows.start.saturating_add(span);
        let is_valid = hull.end != u64::MAX && (rows.count <= 1 || rows.pitch >= rows.width);
        if rows.count == 0 {
            return;
        }
        if is_valid && (rows.count == 1 || rows.pitch == rows.width) {
            self.name(hull, usage, None);
        } else if is_valid && is_worth_tracking(rows.count, rows.width) {
            for row in rows.runs() {
                self.name(row, usage, None);
            }
        } else {
            self.reach.add(hull, if usage.writes() { Use::WRITE } else { usage });
        }
    }

    fn name_touches(&mut self, kernel: &Kernel, touches: &[Touch], usage: Use) {
        for Touch { region, via, .. } in touches {
            let argument = Self::argument(kernel, *via);
            if is_worth_tracking(region.run_count(), region.run_bytes()) {
                for run in region.runs() {
                    self.name(run, usage, argument);
                }
            } else if usage != Use::OVERWRITE {
                self.name(region.hull(), usage, argument);
            }
        }
    }

    /// This work and `other`, in any order or at once.
    #[must_use]
    pub fn join(mut self, other: Self) -> Self {
        self.named.extend(other.named);
        for (addresses, usage) in other.reach.iter() {
            self.reach.add(addresses, usage);
        }
        self.escapes.extend(other.escapes);
        self.may_wait |= other.may_wait;
        self
    }

    /// These pieces of work, each after the one before. What a piece surely writes, later ones need not be given.
    pub fn sequence(pieces: impl IntoIterator<Item = Self>) -> Self {
        let mut whole = Self::default();
        let mut overwritten = RangeSet::new();
        for mut piece in pieces {
            let named = std::mem::take(&mut piece.named);
            for access in &named {
                for addresses in overwritten.gaps(access.addresses.clone()) {
                    piece.name(addresses, access.usage, access.argument);
                }
            }
            for access in named.into_iter().filter(|access| access.usage.contains(Use::OVERWRITE)) {
                overwritten.add(access.addresses);
            }
            whole = whole.join(piece);
        }
        whole
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn merged(work: &Work) -> Vec<(Range<u64>, Use)> {
        let mut demand = Demand::default();
        for access in &work.named {
            demand.add(access.addresses.clone(), access.usage);
        }
        demand.iter().collect()
    }

    #[test]
    fn a_read_after_an_overwrite_needs_no_old_value() {
        let work = Work::sequence([Work::of([(0..8, Use::OVERWRITE)]), Work::of([(4..12, Use::READ)])]);
        assert_eq!(merged(&work), [(0..8, Use::OVERWRITE), (8..12, Use::READ)]);
    }

    #[test]
    fn a_read_before_or_beside_an_overwrite_does() {
        let read = Work::of([(0..8, Use::READ)]);
        let overwrite = Work::of([(0..8, Use::OVERWRITE)]);
        assert_eq!(merged(&Work::sequence([read.clone(), overwrite.clone()])), [(0..8, Use::all())]);
        assert_eq!(merged(&overwrite.join(read)), [(0..8, Use::all())]);
    }

    #[test]
    fn a_write_that_may_not_happen_hides_no_read() {
        let work = Work::sequence([Work::of([(0..8, Use::WRITE)]), Work::of([(0..8, Use::READ)])]);
        assert_eq!(merged(&work), [(0..8, Use::READ | Use::WRITE)]);
    }

    #[test]
    fn one_unknown_piece_makes_the_whole_reach_everything() {
        let work = Work::sequence([Work::of([(0..8, Use::OVERWRITE)]), Work::unknown()]);
        assert_eq!(work.reach.use_of(100..101), Use::READ | Use::WRITE);
        assert!(work.may_wait);
    }
}
