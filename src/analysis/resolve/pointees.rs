//! The allocations and variables that the pointers of an access land in.

use std::ops::Range;

use smallvec::SmallVec;

use super::{Resolver, overlap};
use crate::analysis::bounds::ANYWHERE;
use crate::analysis::program::{Group, Named, Provenance};
use crate::analysis::{StridedRange, Touch, Via};

/// No address in user space is this high.
const ADDRESS_LIMIT: u64 = 1 << 57;

/// A whole allocation or variable that a pointer lands in, and which pointer that is.
#[derive(Clone, PartialEq, Eq)]
pub(super) struct Pointee {
    pub range: Range<u64>,
    pub via: Via,
}

pub(super) type Pointees = SmallVec<[Pointee; 4]>;

impl Pointee {
    pub fn whole(&self) -> Touch {
        Touch { region: StridedRange::contiguous(self.range.clone()), via: self.via, bounded: false }
    }
}

/// Where a word may start in some bytes of the arguments. A packed struct may have one at any offset.
pub(super) fn word_offsets(bytes: &[Range<u32>]) -> impl Iterator<Item = u32> {
    bytes.iter().flat_map(|bytes| bytes.start..bytes.end.saturating_sub(7))
}

impl Resolver<'_> {
    /// Adds the allocations that `pointer` lies in or one past the end of, and says whether there are any.
    pub(super) fn find_pointees(&self, pointer: u64, via: Via, pointees: &mut Pointees) -> bool {
        let before = pointees.len();
        if (1..ADDRESS_LIMIT).contains(&pointer) {
            self.memory.allocations(pointer - 1..pointer + 1, &mut |range| pointees.push(Pointee { range, via }));
        }
        pointees.len() > before
    }

    /// The same for the word at `offset` of the arguments.
    pub(super) fn find_argument(&self, offset: u32, pointees: &mut Pointees) -> bool {
        self.find_pointees(self.launch.word(offset), Via::Argument(offset), pointees)
    }

    pub(super) fn has_pointer_word(&self, provenance: &Provenance) -> bool {
        provenance.words.iter().any(|&offset| self.find_argument(offset, &mut Pointees::new()))
    }

    /// Adds the pointees of a provenance, and says whether its pointer is sure to be among them or null.
    pub(super) fn follow(&mut self, provenance: &Provenance, read_tables: bool, pointees: &mut Pointees) -> bool {
        let mut found = provenance.unnamed;
        for &offset in &provenance.words {
            found |= self.find_argument(offset, pointees);
        }
        if provenance.subtracted.iter().any(|&offset| self.find_argument(offset, &mut Pointees::new())) {
            return false;
        }
        if let Some(named) = &provenance.image {
            self.find_variables(named, pointees);
            found = true;
        }
        if provenance.members {
            found |= self.find_members(provenance, pointees) && !provenance.has_loaded_term();
        }
        if found || !read_tables {
            return found;
        }
        // Of several loaded terms, one that is always a pointer is the pointer.
        for &table in &provenance.tables {
            if let Some(entries) = self.entries(table)
                && entries.iter().all(|entry| entry.is_resolved())
            {
                pointees.extend(entries.into_iter().flat_map(|entry| entry.pointees));
                return true;
            }
        }
        false
    }

    /// Adds the pointees of the words that an index can pick from the arguments, and says whether each has one or is
    /// null.
    fn find_members(&mut self, provenance: &Provenance, pointees: &mut Pointees) -> bool {
        if let Some(entries) = provenance.picked.and_then(|table| self.entries(table)) {
            let resolved = entries.iter().all(|entry| entry.is_resolved());
            pointees.extend(entries.into_iter().flat_map(|entry| entry.pointees));
            return resolved;
        }
        let mut resolved = true;
        for offset in word_offsets(&self.program.aggregates) {
            let found = self.find_argument(offset, pointees);
            resolved &= found || offset % 8 != 0 || self.launch.word(offset) == 0;
        }
        resolved
    }

    fn find_variables(&self, named: &Named, pointees: &mut Pointees) {
        let pointee = |range| Pointee { range, via: Via::Variable };
        match named {
            Named::Name(name) => pointees.extend(self.memory.variable(name).map(pointee)),
            Named::Address(_) => {
                for (part, distance) in self.variables_in(&ANYWHERE) {
                    pointees.push(pointee(StridedRange::contiguous(part).moved(distance).hull()));
                }
            }
        }
    }

    /// The parts of a range in the code object that variables hold, with how far away each lies on the device.
    pub(super) fn variables_in(&self, range: &Range<u64>) -> SmallVec<[(Range<u64>, u64); 4]> {
        let mut parts = SmallVec::new();
        for (place, name) in &self.program.variables {
            if let Some(part) = overlap(place, range)
                && let Some(on_device) = self.memory.variable(name)
            {
                parts.push((part, on_device.start.wrapping_sub(place.start)));
            }
        }
        parts
    }

    /// Which of a group's pointers to hold responsible for an access at `address`.
    pub(super) fn nearest_via(&self, group: &Group, address: u64, pointees: &[Pointee]) -> Via {
        let distance = |range: &Range<u64>| address.clamp(range.start, range.end - 1).abs_diff(address);
        if let Some(nearest) = pointees.iter().min_by_key(|pointee| distance(&pointee.range)) {
            return nearest.via;
        }
        group.nearest_word(self.launch, address).map_or(Via::Address, Via::Argument)
    }
}
