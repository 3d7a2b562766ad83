//! Small allocations, as blocks of large ones. Each allocation of its own costs two mappings and a pinning.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use super::addresses::PAGE;

/// The runtime keeps device allocations up to this size for reuse, so their addresses could not go back to the host.
pub const LARGEST_BLOCK: u64 = 2 << 20;
/// The size of a slab.
pub const SLAB: u64 = 8 << 20;
/// What HIP promises of any allocation.
const ALIGNMENT: u64 = 256;

/// The blocks of all slabs, by address. Nothing is stored in the slabs themselves, where a look could fault.
#[derive(Debug, Default)]
pub struct Slabs {
    /// Where each slab starts, and where the part ends that has ever been given out.
    used_ends: BTreeMap<u64, u64>,
    /// The sizes that were asked for.
    blocks: BTreeMap<u64, u64>,
    holes: BTreeMap<u64, u64>,
    /// The size and start of each hole that can be given out.
    holes_by_size: BTreeSet<(u64, u64)>,
    /// The slabs that give out no more blocks.
    retired: BTreeSet<u64>,
}

/// A new block.
#[derive(Debug, PartialEq, Eq)]
pub struct Block {
    /// Its address.
    pub start: u64,
    /// Its first bytes that an earlier block had, and that may not be zero.
    pub reused: u64,
}

impl Slabs {
    /// Adds a slab of [`SLAB`] bytes.
    pub fn add(&mut self, start: u64) {
        self.used_ends.insert(start, start);
        self.add_hole(start..start + SLAB);
    }

    /// Takes a block from the smallest hole that is sure to fit it. One of a page or more has its pages to itself.
    pub fn allocate(&mut self, size: u64) -> Option<Block> {
        let padded = padded(size);
        let alignment = alignment(size);
        let exact = self.holes_by_size.range((padded, 0)..).next().filter(|(_, start)| start % alignment == 0);
        let &(_, hole) = exact.or_else(|| self.holes_by_size.range((padded + alignment - ALIGNMENT, 0)..).next())?;
        let hole = self.take_hole(hole)?;
        let start = hole.start.next_multiple_of(alignment);
        self.add_hole(hole.start..start);
        self.add_hole(start + padded..hole.end);
        self.blocks.insert(start, size);

        let (_, used_end) = self.used_ends.range_mut(..=start).next_back()?;
        let reused = used_end.saturating_sub(start).min(size);
        *used_end = (start + padded).max(*used_end);
        Some(Block { start, reused })
    }

    /// Frees the block at `start`, and says whether there was one.
    pub fn free(&mut self, start: u64) -> bool {
        let Some(size) = self.blocks.remove(&start) else { return false };
        let mut hole = start..start + padded(size);
        // Slabs may be neighbours, and a hole stays within one.
        if !self.used_ends.contains_key(&hole.end)
            && let Some(after) = self.take_hole(hole.end)
        {
            hole.end = after.end;
        }
        if !self.used_ends.contains_key(&start)
            && let Some((&before, &end)) = self.holes.range(..start).next_back()
            && end == start
        {
            self.take_hole(before);
            hole.start = before;
        }
        self.add_hole(hole);
        true
    }

    /// The block that holds `address`.
    pub fn block(&self, address: u64) -> Option<Range<u64>> {
        let (&start, &size) = self.blocks.range(..=address).next_back()?;
        (address < start + size).then_some(start..start + size)
    }

    /// The part of the slab around `address` that has ever been given out.
    pub fn used(&self, address: u64) -> Option<Range<u64>> {
        let (&start, &end) = self.used_ends.range(..=address).next_back()?;
        (address < start + SLAB).then_some(start..end)
    }

    /// Gives out no more blocks of the slab at `start`, if there is one.
    pub fn retire(&mut self, start: u64) {
        if self.used_ends.contains_key(&start) {
            self.retired.insert(start);
            for (&hole, &end) in self.holes.range(start..start + SLAB) {
                self.holes_by_size.remove(&(end - hole, hole));
            }
        }
    }

    /// Whether the slab at `start` is the only one that gives out blocks.
    pub fn is_last(&self, start: u64) -> bool {
        !self.retired.contains(&start) && self.used_ends.len() == self.retired.len() + 1
    }

    /// Removes the slab at `start` if it has no block, and says whether it did.
    pub fn remove_if_empty(&mut self, start: u64) -> bool {
        let empty = self.holes.get(&start) == Some(&(start + SLAB));
        if empty {
            self.take_hole(start);
            self.used_ends.remove(&start);
            self.retired.remove(&start);
        }
        empty
    }

    fn add_hole(&mut self, hole: Range<u64>) {
        if !hole.is_empty() {
            self.holes.insert(hole.start, hole.end);
            if self.retired.range(..=hole.start).next_back().is_none_or(|slab| slab + SLAB <= hole.start) {
                self.holes_by_size.insert((hole.end - hole.start, hole.start));
            }
        }
    }

    fn take_hole(&mut self, start: u64) -> Option<Range<u64>> {
        let end = self.holes.remove(&start)?;
        self.holes_by_size.remove(&(end - start, start));
        Some(start..end)
    }
}

fn alignment(size: u64) -> u64 {
    if size < PAGE { ALIGNMENT } else { PAGE }
}

fn padded(size: u64) -> u64 {
    size.next_multiple_of(alignment(size))
}

#[cfg(test)]
mod tests {
    use rangemap::RangeSet;

    use super::*;

    /// Adds slabs side by side, as it needs them.
    fn allocate(slabs: &mut Slabs, size: u64) -> Block {
        slabs.allocate(size).unwrap_or_else(|| {
            slabs.add((slabs.used_ends.len() as u64 + 1) * SLAB);
            slabs.allocate(size).unwrap()
        })
    }

    #[test]
    fn a_million_small_blocks_lie_side_by_side_in_few_slabs() {
        let mut slabs = Slabs::default();
        for number in 0..1_000_000 {
            assert_eq!(allocate(&mut slabs, 16), Block { start: SLAB + number * ALIGNMENT, reused: 0 });
        }
        assert_eq!(slabs.used_ends.len(), 31);
    }

    #[test]
    fn a_retired_slab_takes_blocks_back_and_gives_none_out() {
        let mut slabs = Slabs::default();
        let first = allocate(&mut slabs, 16).start;
        slabs.retire(SLAB);
        assert!(slabs.free(first));
        assert_eq!(allocate(&mut slabs, 16).start, 2 * SLAB);
        assert!(slabs.is_last(2 * SLAB) && slabs.remove_if_empty(SLAB));
    }

    #[test]
    fn blocks_never_overlap_and_freeing_them_all_empties_every_slab() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut slabs = Slabs::default();
        let mut live = Vec::new();
        let mut taken = RangeSet::new();
        let mut ever_taken = RangeSet::new();
        for _ in 0..20_000 {
            if random.u8(..5) < 3 || live.is_empty() {
                let largest = LARGEST_BLOCK >> random.u32(..16);
                let size = random.u64(1..=largest);
                let Block { start, reused } = allocate(&mut slabs, size);
                let range = start..start + size;
                assert!(start % alignment(size) == 0 && start / SLAB == (range.end - 1) / SLAB);
                assert!(!taken.overlaps(&range));
                assert!(reused == size || !ever_taken.overlaps(&(start + reused..range.end)));
                assert_eq!(slabs.block(range.end - 1), Some(range.clone()));
                taken.insert(range.clone());
                ever_taken.insert(range.clone());
                live.push(range);
            } else {
                let range = live.swap_remove(random.usize(..live.len()));
                assert!(!slabs.free(range.start + 1));
                assert!(slabs.free(range.start));
                assert_eq!(slabs.block(range.start), None);
                taken.remove(range);
            }
        }
        assert!(!slabs.remove_if_empty(live[0].start / SLAB * SLAB));
        assert!(live.iter().all(|range| slabs.free(range.start)));
        assert!(slabs.used_ends.clone().into_keys().all(|start| slabs.remove_if_empty(start)));
        assert_eq!(slabs.allocate(1), None);
    }
}
