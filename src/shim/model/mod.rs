//! What the shim knows of the process. Nothing here calls HIP.
//!
//! | Part | Knows |
//! |---|---|
//! | [`allocations`] | what memory an address is in |
//! | [`timeline`] | which queued work has finished, and what is ordered after what |
//! | [`kernels`] | the code behind each handle |
//! | [`log`] | the launches and writes that have not been looked at yet |
//! | [`facts`] | where a shadow equals the device |
//! | [`sources`] | when a queued upload can be compared before its turn |
//! | [`repeats`], [`noticing`], [`shadows`], [`cost`] | which ranges are worth a shadow |
//! | [`pool`], [`spacers`] | the device memory that the shim holds itself |
//! | [`ledger`] | what to report |
//!
//! A byte has a fact only while it is watched. While nothing is, work on blocking streams is not even logged: it counts
//! as writing anything until it has finished.

pub mod allocations;
pub mod compare;
pub mod cost;
pub mod facts;
mod footprints;
pub mod kernels;
pub mod ledger;
pub mod log;
pub mod noticing;
pub mod pool;
pub mod repeats;
pub mod shadows;
mod sources;
pub mod spacers;
pub mod timeline;
pub mod transfer;
mod waiting;
pub mod why;

use std::ops::Range;
use std::sync::Arc;

use self::allocations::{Allocation, Allocations, Memory};
use self::cost::Costs;
use self::facts::{EVERYTHING, Facts};
use self::kernels::Registry;
use self::ledger::Ledger;
use self::log::Log;
use self::pool::Pool;
use self::repeats::Repeats;
use self::shadows::{Shadow, Shadows};
use self::spacers::Spacers;
use self::timeline::{Horizon, Mark, Timeline};
use self::transfer::Transfer;
use self::why::Why;
use super::system::{runtime, thread};
use crate::hip::{Event, Stream};
use crate::isa::Backing;
use crate::plan::{Spans, Stamp, StreamId, overlap};
use crate::report::Reason;

/// An upload that nothing has touched since.
#[derive(Clone, Debug, PartialEq, Eq)]
struct Upload {
    account: usize,
    range: Range<u64>,
}

#[derive(Debug, Default)]
pub struct Model {
    pub allocations: Allocations,
    pub timeline: Timeline,
    pub registry: Registry,
    pub facts: Facts,
    pub repeats: Repeats,
    pub shadows: Shadows,
    pub costs: Costs,
    pub pool: Pool,
    pub spacers: Spacers,
    pub ledger: Ledger,
    log: Log,
    /// Pointer tables whose contents went into the footprint of a launch that may be unfinished.
    tables: Vec<(Range<u64>, Stamp)>,
    untouched: Spans<Upload>,
    /// Queued downloads that are to be sampled once they have finished.
    arrivals: Vec<(Transfer, Stamp)>,
    /// Follow every launch, for the report.
    pub explains: bool,
    /// A watched range has had a queued upload, so it pays to know what work does to host memory.
    pub guards_sources: bool,
    /// Why nothing is skipped any more.
    pub off: Option<String>,
    /// How many threads are in the middle of a copy through its shadow.
    pub routing: usize,
    /// An event of each device, to take the place of a skipped copy.
    pub events: Vec<(u32, Event)>,
}

impl Model {
    /// The stream that `handle` means to this thread, whose current device is `device`.
    #[inline]
    pub fn stream(&mut self, handle: Stream, device: u32) -> StreamId {
        self.timeline.stream(handle, device, thread::number)
    }

    /// Whether writes are followed byte by byte.
    #[inline]
    fn is_tracking(&self) -> bool {
        self.explains || !self.shadows.is_empty()
    }

    /// Records that the host saw this work finish.
    pub fn finish(&mut self, horizon: &Horizon) {
        self.timeline.finish(horizon);
        if !self.is_tracking() && self.timeline.unfinished().next().is_none() {
            self.log.clear();
        }
        self.notice_arrivals();
    }

    /// Records a write to `range` by work that runs after `ordered`. It leaves the waiting for it to the caller.
    pub fn invalidate(&mut self, range: Range<u64>, why: Option<&Why>, ordered: &dyn Fn(Stamp) -> bool) {
        if !self.is_tracking() {
            return;
        }
        if self.explains || self.shadows.has_watch(range.clone()) {
            self.facts.invalidate(range.clone(), why);
        }
        self.overwrite(range, ordered);
    }

    /// What follows from a write to `range` apart from the facts about it.
    pub fn overwrite(&mut self, range: Range<u64>, ordered: &dyn Fn(Stamp) -> bool) {
        self.untouched.remove(range.clone());
        // A kernel that may yet read a changed table may write anywhere.
        let misled = self.tables.extract_if(.., |(table, work)| overlap(table, &range) && !ordered(*work));
        if misled.map(|(_, work)| self.timeline.mark(work, Mark::Opaque)).count() > 0 {
            self.facts.invalidate(EVERYTHING, Some(&Reason::UnfinishedWork.into()));
        }
    }

    /// Forgets every fact.
    pub fn forget(&mut self, why: &Why) {
        self.invalidate(EVERYTHING, Some(why), &|_| false);
    }

    /// Notes a finished or queued upload, to see whether a kernel overwrites it unread.
    pub fn uploaded(&mut self, account: usize, range: Range<u64>) {
        if self.explains {
            self.untouched.insert(range.clone(), Upload { account, range });
        }
    }

    /// Notes that a copy reads device memory.
    pub fn read(&mut self, range: Range<u64>) {
        if self.explains {
            self.settle();
            self.untouched.remove(range);
        }
    }

    /// The shadow of `range`, which is watched from now on, unless there is no room.
    pub fn watch(&mut self, allocation: &Range<u64>, range: &Range<u64>) -> Option<Arc<Shadow>> {
        self.shadows.watch(allocation, range.clone()).or_else(|| {
            let idle = self.shadows.idle();
            idle.iter().for_each(|&start| self.drop_shadow(start));
            (!idle.is_empty()).then(|| self.shadows.watch(allocation, range.clone()))?
        })
    }

    /// Drops the shadow of the allocation that starts at `start`, with its facts.
    pub fn drop_shadow(&mut self, start: u64) {
        if let Some(Allocation { range, device, .. }) = self.allocations.at(start)
            && self.shadows.remove(start, *device)
        {
            self.facts.invalidate(range.clone(), None);
            self.unwatched();
        }
    }

    /// Follows the end of a watch. Once there is none, a write to a table would go unnoticed.
    pub fn unwatched(&mut self) {
        if !self.is_tracking() {
            self.tables.drain(..).for_each(|(_, work)| self.timeline.mark(work, Mark::Opaque));
        }
    }

    pub fn unwatch_all(&mut self) {
        self.facts.invalidate(EVERYTHING, None);
        self.shadows.unwatch_all().into_iter().for_each(|start| self.drop_shadow(start));
        self.unwatched();
    }

    /// Adds an allocation. Any that it overlaps was freed unseen.
    pub fn allocate(&mut self, allocation: Allocation) {
        if allocation.range.is_empty() {
            return;
        }
        let old = self.allocations.overlapping(allocation.range.clone(), u64::MAX).map(|old| old.range.start);
        for start in old.collect::<Vec<_>>() {
            self.pool.take_at(start);
            self.free(start);
        }
        self.allocations.insert(allocation);
    }

    /// Adds a registered variable, by its host address and device. `base` is where its code object is loaded.
    pub fn add_variable(&mut self, key: (u64, u32), range: Range<u64>, binary: u64, base: Option<u64>) {
        if self.registry.variables.insert(key, range.clone()).is_some() {
            return;
        }
        let placed = base.is_some_and(|base| *self.registry.bases.entry((binary, key.1)).or_insert(base) == base);
        // The footprints of earlier launches may have left it out.
        self.timeline.unfinished().for_each(|work| self.facts.writers.add(range.clone(), work));
        let memory = if placed { Memory::Device } else { Memory::Special };
        self.allocate(Allocation::new(range, memory, key.1, Backing::Coarse));
    }

    pub fn add_module_variable(&mut self, module: u64, variable: Allocation) {
        if self.allocations.at(variable.range.start).is_none() {
            self.registry.add_module_variable(module, variable.range.clone());
            self.allocate(variable);
        }
    }

    /// Removes the allocation that starts at `start`.
    pub fn free(&mut self, start: u64) -> Option<Allocation> {
        if self.is_tracking() {
            self.settle();
            // Where the same memory keeps coming back and cannot be pooled, each shadow would be filled in vain.
            if let Some(found) = self.allocations.at(start).filter(|found| found.life.is_none_or(|life| life.reborn))
                && self.shadows.has_not_paid(found.range.clone())
            {
                self.repeats.back_off(found.place(start).whole(), self.costs.first_rest(), Reason::Freed.into());
            }
        }
        self.drop_shadow(start);
        let allocation = self.allocations.remove(start)?;
        self.untouched.remove(allocation.range.clone());
        self.facts.seen(allocation.range.clone());
        self.spacers.freed(start);
        allocation.life.iter().for_each(|life| self.pool.end(life));
        if let Some(alias) = allocation.alias {
            self.allocations.remove(alias);
        }
        Some(allocation)
    }

    /// Never again skips a copy of the allocation at `address`.
    pub fn bar(&mut self, address: u64, why: Why) {
        if let Some(allocation) = self.allocations.at_mut(address).filter(|allocation| allocation.barred.is_none()) {
            allocation.barred = Some(Box::new(why));
            let start = allocation.range.start;
            self.drop_shadow(start);
        }
    }

    /// Starts afresh in a forked child, which keeps only what it knows of memory, streams and code.
    pub fn restart(&mut self) {
        self.ledger = Ledger::default();
        self.untouched.clear();
        self.arrivals.clear();
        self.facts.drop_claims();
        self.routing = 0;
        self.unwatch_all();
        (self.shadows.peak, self.pool.served) = (0, 0);
    }

    /// The current device, and each that has been given memory.
    pub fn devices_in_use(&self, current: u32) -> impl Iterator<Item = u32> + use<> {
        let used = self.allocations.devices() | 1u128.checked_shl(current).unwrap_or(0);
        (0..u128::BITS).filter(move |device| used >> device & 1 == 1)
    }

    /// The most that the pool may hold of a device's memory.
    pub fn pool_limit(device: u32) -> u64 {
        let memory = runtime::known_platform().and_then(|platform| platform.devices.get(device as usize));
        memory.map_or(0, |device| device.memory / 16)
    }
}
