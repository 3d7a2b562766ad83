//! The pointers that a launch may load from tables in device memory, or pick from its arguments by an index.

use std::ops::Range;

use super::pointees::Pointees;
use super::{Resolver, contains, overlap};
use crate::analysis::Via;
use crate::analysis::bounds::Extent;
use crate::analysis::program::{Group, Start, Table};

/// The most bytes of pointer tables that one launch reads.
pub const TABLE_BYTES: u64 = 1 << 20;
/// The least that a table counts for in that total, so that tables which lead to each other cannot take long.
const LEAST_TABLE_BYTES: u64 = 256;
/// How many tables may lie between an argument and an access.
const TABLE_DEPTH: u32 = 4;

/// What the contents of a table before a launch say about the pointers that the launch loads from it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Trust {
    /// They are those pointers.
    Exact,
    /// The launch's writes can reach the table. Its pointers are named, and all else is reachable.
    Likely,
    /// The launch writes the table.
    None,
}

/// A word of a table.
pub struct Entry {
    pub pointer: u64,
    pub via: Via,
    pub pointees: Pointees,
}

impl Entry {
    pub fn is_resolved(&self) -> bool {
        self.pointer == 0 || !self.pointees.is_empty()
    }
}

/// Words, each with what leads to it.
type Words = Vec<(u64, Via)>;

/// The offsets in `range` of the words that `extent` may load, counted from `base`. `offset` is that of the word in
/// each load.
fn word_places(extent: &Extent, base: u64, offset: u64, range: &Range<u64>) -> impl Iterator<Item = usize> + use<> {
    let length = (range.end - range.start) as usize;
    let stride = if extent.stride == 0 { 1 << 32 } else { extent.stride.min(1 << 62) as i64 };
    let phase = extent.phase.wrapping_add(base).wrapping_add(offset);
    let first = (phase.wrapping_sub(range.start) as i64).rem_euclid(stride) as usize;
    (first..length.saturating_sub(7)).step_by(stride as usize)
}

impl<'a> Resolver<'a> {
    /// How far the tables that have been read can be relied on, given the writes that have been found.
    pub(super) fn trust_in_tables(&self) -> Trust {
        let footprint = &*self.footprint;
        let meets_table = |range: &Range<u64>| self.tables_read.iter().any(|table| overlap(range, table).is_some());
        if self.tables_read.is_empty() {
            Trust::Exact
        } else if footprint.writes.iter().any(|write| meets_table(&write.region.hull())) {
            Trust::None
        } else if footprint.unknown_writes.is_some()
            || footprint.reachable_writes.iter().any(|write| meets_table(&write.range))
        {
            Trust::Likely
        } else {
            Trust::Exact
        }
    }

    /// All words that the launch may load from a table, if they are known.
    pub(super) fn entries(&mut self, table: Table) -> Option<Vec<Entry>> {
        let entry = |resolver: &Self, (pointer, via)| {
            let mut pointees = Pointees::new();
            resolver.find_pointees(pointer, via, &mut pointees);
            Entry { pointer, via, pointees }
        };
        let words = self.words(table, TABLE_DEPTH)?;
        Some(words.into_iter().map(|word| entry(self, word)).collect())
    }

    fn words(&mut self, (index, offset): Table, depth: u32) -> Option<Words> {
        let group = &self.program.groups[index];
        let offset = u64::try_from(offset).ok()?;
        let bases = match group.from {
            Start::Entry(outer) => self.words(outer, depth.checked_sub(1)?)?,
            Start::Zero | Start::Arguments => vec![(0, Via::Address)],
        };
        let mut words = Words::new();
        for extent in self.workspace.extents.iter().filter(|extent| extent.group == index) {
            for &base in &bases {
                if extent.rounded && (base.0.wrapping_add(extent.phase) | extent.stride) % 4 != 0 {
                    return None;
                }
                if group.from == Start::Arguments {
                    self.pick(extent, offset, &mut words);
                } else {
                    self.load(group, extent, base, offset, &mut words)?;
                }
            }
        }
        words.sort_unstable();
        words.dedup();
        Some(words)
    }

    /// Adds the words that an extent may load from the arguments. An index whose bounds do not keep it among them stays
    /// in its by-value struct.
    fn pick(&self, extent: &Extent, offset: u64, words: &mut Words) {
        let loaded = extent.addresses(0);
        let all = 0..self.launch.args.len() as u32;
        let parts =
            if extent.is_within(all.end.into()) { std::slice::from_ref(&all) } else { &self.program.aggregates };
        for part in parts {
            let Some(range) = overlap(&loaded, &(part.start.into()..part.end.into())) else { continue };
            for place in word_places(extent, 0, offset, &range) {
                let at = range.start as u32 + place as u32;
                words.push((self.launch.word(at), Via::Argument(at)));
            }
        }
    }

    /// Adds the words that an extent may load from device memory, if all of it lies in one known table.
    fn load(&mut self, group: &Group, extent: &Extent, base: (u64, Via), offset: u64, words: &mut Words) -> Option<()> {
        let (mut base, mut via) = base;
        let mut range = extent.addresses(base);
        if extent.in_image {
            let [(part, distance)] = &*self.variables_in(&range) else { return None };
            if *part != range || !extent.is_within(self.program.image_size) {
                return None;
            }
            base = *distance;
            via = Via::Variable;
            range = extent.addresses(base);
        } else if group.from != Start::Zero && base == 0 && extent.is_within(1 << 32) {
            // A load through a null entry would fault.
            return Some(());
        } else if !self.lies_in_one_allocation(&range) {
            return None;
        } else if group.from == Start::Zero {
            via = self.nearest_via(group, range.start, &[]);
        }
        if let Via::Argument(argument) = via {
            via = Via::Table(argument);
        }
        let bytes = self.read_table(range.clone())?;
        for place in word_places(extent, base, offset, &range) {
            words.push((u64::from_le_bytes(*bytes[place..].first_chunk()?), via));
        }
        Some(())
    }

    fn lies_in_one_allocation(&self, range: &Range<u64>) -> bool {
        let mut inside = false;
        if !range.is_empty() {
            let first_byte = range.start..range.start + 1;
            self.memory.allocations(first_byte, &mut |allocation| inside |= contains(&allocation, range));
        }
        inside
    }

    fn read_table(&mut self, range: Range<u64>) -> Option<Vec<u8>> {
        if self.trust == Trust::None {
            return None;
        }
        let length = range.end - range.start;
        self.table_bytes_left = self.table_bytes_left.checked_sub(length.max(LEAST_TABLE_BYTES))?;
        self.footprint.depends_on_tables = true;
        let mut bytes = vec![0; length as usize];
        if !self.memory.read_table(range.start, &mut bytes) {
            return None;
        }
        self.tables_read.push(range);
        Some(bytes)
    }
}
