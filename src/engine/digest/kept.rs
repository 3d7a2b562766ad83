//! The host's digests of a region, left on the device.

use std::ops::Range;
use std::sync::{Arc, Weak};

use super::hash::BLOCK;
use crate::plan::{RangeSet, length};

/// Device memory for digests. Its comparer holds the one strong reference, and the region that uses it a weak one.
#[derive(Debug)]
pub(super) struct Table {
    pub address: u64,
    pub size: u64,
    /// The identity of the workspace that allocated it.
    pub owner: u64,
}

/// The digests of a mirrored or paged region's host bytes, left on the device so that a second look need not scan them.
/// Dropping them frees their table for another region.
#[derive(Debug)]
pub struct KeptDigests {
    region_size: u64,
    table: Weak<Table>,
    /// The bytes whose digests are in the table: whole blocks, and the region's last one.
    valid: RangeSet,
}

impl KeptDigests {
    /// No digests yet. It allocates nothing.
    pub fn new(region_size: u64) -> Self {
        Self { region_size, table: Weak::new(), valid: RangeSet::new() }
    }

    /// Must be called whenever the host's bytes in `range` change, by a download too.
    pub fn forget(&mut self, range: Range<u64>) {
        if !range.is_empty() {
            let end = range.end.checked_next_multiple_of(BLOCK).unwrap_or(u64::MAX);
            self.valid.remove(range.start / BLOCK * BLOCK..end);
        }
    }

    /// How many bytes of `range` have no digests on the device.
    pub fn unhashed_bytes(&self, range: Range<u64>) -> u64 {
        if self.table.strong_count() == 0 {
            return length(&range);
        }
        self.valid.gaps(range).map(|gap| length(&gap)).sum()
    }

    #[cfg(test)]
    pub(super) fn covers(&self, range: Range<u64>) -> bool {
        self.unhashed_bytes(range) == 0
    }

    pub(super) fn region_size(&self) -> u64 {
        self.region_size
    }

    /// The address of the table, if `owner` allocated it and has not freed it.
    pub(super) fn table_of(&self, owner: u64) -> Option<u64> {
        self.table.upgrade().filter(|table| table.owner == owner).map(|table| table.address)
    }

    pub(super) fn move_to(&mut self, table: &Arc<Table>) {
        self.table = Arc::downgrade(table);
        self.valid.clear();
    }

    /// `range` without a last block that it cuts short, whose digest is not that of the region's block.
    fn whole_blocks(&self, range: Range<u64>) -> Range<u64> {
        if range.end == self.region_size { range } else { range.start..range.end / BLOCK * BLOCK }
    }

    /// The parts of `range`, which starts a block, that have to be hashed. Runs of fewer than `shortest_kept` bytes
    /// between two of them are hashed again, to save launches.
    pub(super) fn missing(&self, range: Range<u64>, shortest_kept: u64) -> RangeSet {
        let mut missing = RangeSet::from_iter([range.clone()]);
        for (kept, ()) in self.valid.within(self.whole_blocks(range.clone())) {
            if kept.end - kept.start >= shortest_kept || kept.start == range.start || kept.end == range.end {
                missing.remove(kept);
            }
        }
        missing
    }

    /// Notes that the table has been given the digests of `range`.
    pub(super) fn remember(&mut self, range: Range<u64>) {
        self.valid.add(self.whole_blocks(range));
    }
}
