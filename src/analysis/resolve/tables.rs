//! The pointers that a launch may load from tables in device memory, or pick from its arguments by an index.

use std::ops::Range;

use smallvec::SmallVec;

use super::{Homes, Resolver, overlap};
use crate::analysis::bounds::Reach;
use crate::analysis::program::{Group, Start, Table};
use crate::analysis::{Region, Via};

/// The most bytes of pointer tables that one launch reads.
pub const TABLE_BYTES: u64 = 1 << 20;
/// What each attempt at a table counts for in that total, so that tables which lead to each other cannot take long.
const TABLE_TOLL: u64 = 256;
/// How many tables may lie between an argument and an access.
pub const TABLE_DEPTH: u32 = 4;

/// A pointer in a table, with the allocations that it may be meant for. Only a null one has none.
pub struct Entry {
    pub pointer: u64,
    pub homes: Homes,
}

/// Bytes that a reach may load from, what leads to them, and the reach's phase there.
type Part = (Range<u64>, Via, u64);

/// How far into `part` the first word of a table lies, and how far apart its words are.
fn layout(part: &Range<u64>, phase: u64, stride: u64) -> Option<(usize, usize)> {
    let stride = if stride == 0 { 1 << 32 } else { i64::try_from(stride).ok()? };
    Some(((phase.wrapping_sub(part.start) as i64).rem_euclid(stride) as usize, stride as usize))
}

impl<'a> Resolver<'a> {
    fn reaches_of(&self, group: usize) -> impl Iterator<Item = &'a Reach> + use<'a> {
        self.room.reaches.iter().filter(move |reach| reach.group == group)
    }

    /// Adds the homes of the words that a group may load from the arguments, and says whether there are any.
    pub(super) fn find_picked(&self, (index, offset): Table, homes: &mut Homes) -> bool {
        let before = homes.len();
        if self.program.groups[index].from != Start::Arguments || offset < 0 {
            return false;
        }
        for reach in self.reaches_of(index).map(|reach| reach.counted_from(0)) {
            let loaded = reach.range.start + offset as u64..reach.range.end;
            let aggregates = self.program.aggregates.iter().map(|bytes| bytes.start.into()..bytes.end.into());
            for part in aggregates.filter_map(|bytes| overlap(&bytes, &loaded)) {
                let (first, stride) =
                    layout(&part, reach.phase.wrapping_add(offset as u64), reach.stride).unwrap_or((0, 1));
                for at in (part.start as u32..(part.end as u32).saturating_sub(7)).skip(first).step_by(stride) {
                    self.find_homes(self.launch.word(at), Via::Argument(at), homes);
                }
            }
        }
        homes.len() > before
    }

    /// All pointers that a group may load, if each has a home and the table is known.
    pub(super) fn entries(&mut self, (index, offset): Table, allow_null: bool, depth: u32) -> Option<Vec<Entry>> {
        let (group, depth) = (&self.program.groups[index], depth.checked_sub(1)?);
        let (offset, mut pointers) = (u64::try_from(offset).ok()?, Vec::new());
        for reach in self.reaches_of(index) {
            self.table_bytes = self.table_bytes.checked_sub(TABLE_TOLL)?;
            for (part, via, phase) in self.table_parts(group, reach, depth)? {
                let via = if let Via::Argument(offset) = via { Via::Table(offset) } else { via };
                let (first, stride) = layout(&part, phase.wrapping_add(offset), reach.stride)?;
                let bytes = self.read_table(part)?;
                let words = bytes.array_windows().skip(first).step_by(stride);
                pointers.extend(words.map(|word| (u64::from_le_bytes(*word), via)));
            }
        }
        pointers.sort_unstable();
        pointers.dedup();
        let entry = |(pointer, via)| {
            let mut homes = Homes::new();
            let found = self.find_homes(pointer, via, &mut homes);
            (found || pointer == 0 && allow_null).then_some(Entry { pointer, homes })
        };
        pointers.into_iter().map(entry).collect()
    }

    /// Where one reach of a table's group lies, if that is known.
    fn table_parts(&mut self, group: &'a Group, reach: &Reach, depth: u32) -> Option<SmallVec<[Part; 4]>> {
        let with_phase = |parts: Homes, phase| parts.into_iter().map(move |(part, via)| (part, via, phase));
        if let Start::Entry(table) = group.from {
            let entries = self.entries(table, group.leads[0].words.is_empty(), depth)?;
            (group.scaled.is_empty() && !self.has_pointer_word(&group.leads[0])).then_some(())?;
            let reaches = entries.iter().map(|entry| (reach.counted_from(entry.pointer), &entry.homes));
            Some(reaches.flat_map(|(reach, homes)| with_phase(self.parts(&reach, homes), reach.phase)).collect())
        } else if reach.in_image {
            let variables = self.variables_in(&reach.range);
            let known: u64 = variables.iter().map(|(part, _)| part.end - part.start).sum();
            let place = |(part, distance)| {
                (Region::contiguous(part).moved(distance).hull(), Via::Variable, reach.phase.wrapping_add(distance))
            };
            (reach.bounded && known == reach.range.end - reach.range.start)
                .then(|| variables.into_iter().map(place).collect())
        } else if reach.bounded {
            let mut inside = false;
            self.memory.allocations(reach.range.clone(), &mut |home| {
                inside |= overlap(&home, &reach.range) == Some(reach.range.clone())
            });
            let via = self.nearest_word(group, reach.range.start);
            inside.then(|| SmallVec::from_elem((reach.range.clone(), via, reach.phase), 1))
        } else {
            let (homes, failed) = self.homes(group, depth);
            // Members count as found if any of them is, while the others may be tables in memory that is not known.
            (failed.is_none() && group.leads.iter().all(|lead| lead.image.is_none() && !lead.members))
                .then(|| with_phase(self.parts(reach, &homes), reach.phase).collect())
        }
    }

    fn read_table(&mut self, range: Range<u64>) -> Option<Vec<u8>> {
        self.table_bytes = self.table_bytes.checked_sub(TABLE_TOLL.max(range.end - range.start))?;
        self.footprint.depends_on_tables = true;
        let mut bytes = vec![0; (range.end - range.start) as usize];
        self.memory.read_table(range.start, &mut bytes).then(|| {
            self.tables.push(range);
            bytes
        })
    }
}
