//! What is known of each mirrored allocation, found by slot or by address.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::{Index, IndexMut, Range};

use super::Link;
use super::holds::Holds;
use super::ledger::Purpose;
use super::pinned::Pinning;
use super::shapes::Watchers;
use crate::backend::Located;
use crate::isa::Backing;
use crate::launch::{BufferName, Conflict, Error, Result};
use crate::plan::{Coherence, Demand, Newest, RangeSet, Stamp, StreamId, Unfinished, Use};

/// Unused bytes after each allocation, so that no pointer into one can be taken for a stray pointer into the next.
pub(super) const PADDING: u64 = 2 * 256;
/// Unused bytes before each allocation. What lies below may be the program's own memory, which has no padding, and a
/// pointer near its end would otherwise be taken for one into the buffer alone.
pub(super) const LEAD: u64 = 256;

/// No memory lies from here on. A buffer here only orders streams, by memory whose real address is not known.
pub(in crate::launch) const NOWHERE: u64 = 1 << 62;

/// The index of a live buffer. A later buffer may get it again.
pub(in crate::launch) type Slot = u32;

#[derive(Debug)]
pub(super) struct Record {
    pub name: BufferName,
    /// Its device addresses; never empty.
    pub addresses: Range<u64>,
    /// For adopted memory, the allocation that it is part of.
    pub adopted: Option<Located>,
    /// Made when the host first looks.
    pub mirror: Option<Pinning>,
    pub coherence: Coherence,
    pub holds: Holds,
    pub watchers: Watchers,
    /// Work that reads and that writes the device's bytes, apart from that of `watchers`.
    pub reads: Unfinished,
    pub writes: Unfinished,
    /// Copies that read and that write the mirror.
    pub uploads: Unfinished,
    pub downloads: Unfinished,
    /// Bytes that the footprint of some remembered launch may depend on.
    pub tables: RefCell<RangeSet>,
    /// Where its part is in the work being resolved, if it has one yet.
    pub part_hint: usize,
}

impl Record {
    pub fn size(&self) -> u64 {
        self.addresses.end - self.addresses.start
    }

    /// The addresses that a pointer into it may be used for.
    pub fn allocation(&self) -> Range<u64> {
        self.adopted.as_ref().map_or(&self.addresses, |whole| &whole.range).clone()
    }

    pub fn backing(&self) -> Backing {
        self.adopted.as_ref().map_or(Backing::Coarse, |whole| whole.backing)
    }

    /// Records that `work`, which is queued, makes these accesses.
    pub fn stamp(&mut self, demand: &Demand, work: Stamp) {
        for (range, usage) in demand.iter() {
            // Whatever has to follow a read has to follow a write too.
            if usage.writes() { &mut self.writes } else { &mut self.reads }.add(range, work);
        }
    }

    /// Drops the records of other streams' work on the bytes that work on `stream` writes, and was ordered after.
    /// Whatever would have to follow them has to follow that work.
    pub fn supersede(&mut self, demand: &Demand, stream: StreamId) {
        for unfinished in [&mut self.reads, &mut self.writes] {
            if unfinished.has_others(stream) {
                demand.written().for_each(|range| unfinished.remove_others(range, stream));
            }
        }
    }

    /// Outdates the launches that were resolved through a table in bytes that `changes` says may change.
    pub fn touch_tables(&mut self, link: &Link, changes: impl FnOnce(&RangeSet) -> bool) {
        let tables = self.tables.get_mut();
        if !tables.is_empty() && changes(tables) {
            tables.clear();
            link.next_epoch();
        }
    }

    /// Fails if a guard or a loan rules out this use, by work on `stream` or else by the host.
    pub fn check(&self, range: &Range<u64>, usage: Use, stream: Option<StreamId>, purpose: Purpose<'_>) -> Result<()> {
        let Some((bytes, holder)) = self.holds.conflict(range, usage, stream) else { return Ok(()) };
        let (buffer, work, argument) = (self.name.clone(), purpose.work.map(|work| work.to_string()), purpose.argument);
        Err(Error::Conflict(Box::new(Conflict { buffer, bytes, holder, work, argument, unknown_access: false })))
    }
}

#[derive(Debug, Default)]
pub(super) struct Buffers {
    records: Vec<Option<Box<Record>>>,
    vacant: Vec<Slot>,
    by_address: BTreeMap<u64, Slot>,
    /// Those whose address has got out, which an access of unknown origin may reach.
    pub exposed: BTreeSet<Slot>,
    created: u64,
}

impl Buffers {
    pub fn len(&self) -> usize {
        self.by_address.len()
    }

    pub fn insert(&mut self, addresses: Range<u64>, adopted: Option<Located>, newest: Newest) -> Slot {
        let slot = self.vacant.pop().unwrap_or_else(|| {
            self.records.push(None);
            (self.records.len() - 1) as Slot
        });
        self.created += 1;
        self.by_address.insert(addresses.start, slot);
        self.records[slot as usize] = Some(Box::new(Record {
            name: BufferName { number: self.created, label: None },
            coherence: Coherence::new(addresses.end - addresses.start, newest),
            addresses,
            adopted,
            mirror: None,
            holds: Holds::default(),
            watchers: Watchers::default(),
            reads: Unfinished::default(),
            writes: Unfinished::default(),
            uploads: Unfinished::default(),
            downloads: Unfinished::default(),
            tables: RefCell::default(),
            part_hint: 0,
        }));
        slot
    }

    pub fn remove(&mut self, slot: Slot) -> Box<Record> {
        let record = self.records[slot as usize].take().expect("a slot is removed once, by its owner");
        self.by_address.remove(&record.addresses.start);
        self.exposed.remove(&slot);
        self.vacant.push(slot);
        record
    }

    /// The buffer with this number, if it still lives in this slot.
    pub fn get(&mut self, slot: Slot, number: u64) -> Option<&mut Record> {
        self.records[slot as usize].as_deref_mut().filter(|record| record.name.number == number)
    }

    /// Every buffer, by rising address.
    pub fn slots(&self) -> impl Iterator<Item = Slot> {
        self.by_address.values().copied()
    }

    /// The buffers that overlap `range`, by falling address.
    pub fn overlapping(&self, range: Range<u64>) -> impl Iterator<Item = Slot> {
        let before_end = self.by_address.range(..range.end).rev().map(|(_, slot)| *slot);
        before_end.take_while(move |&slot| !range.is_empty() && self[slot].addresses.end > range.start)
    }

    /// The buffer whose bytes or padding hold all of `range`.
    pub fn around(&self, range: &Range<u64>) -> Option<&Record> {
        let record = &self[*self.by_address.range(..=range.start).next_back()?.1];
        let padding = if record.adopted.is_some() { 0 } else { PADDING };
        (range.end <= record.addresses.end + padding).then_some(record)
    }
}

impl Index<Slot> for Buffers {
    type Output = Record;

    fn index(&self, slot: Slot) -> &Record {
        self.records[slot as usize].as_ref().expect("a slot is used only while its buffer lives")
    }
}

impl IndexMut<Slot> for Buffers {
    fn index_mut(&mut self, slot: Slot) -> &mut Record {
        self.records[slot as usize].as_mut().expect("a slot is used only while its buffer lives")
    }
}
