//! The host's access to a buffer.

use std::ops::Range;

use super::error::{Error, Result};
use super::fetch::Waited;
use super::gpu::InCallback;
use super::ledger::Purpose;
use super::mirror::Mirror;
use super::state::{Engine, Locked, State};
use crate::plan::{ByteState, Demand, Extent, GuardKind, Reason, RegionId, Use, length, skip};

/// What the host is about to do with some bytes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Intent {
    /// Read them.
    Read,
    /// Read and change them.
    Write,
    /// Set them, without wanting the old values.
    Overwrite,
}

/// Bytes of a mirror that the host is given for a while.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Guard {
    /// The buffer.
    pub region: RegionId,
    /// The bytes, which lie in it.
    pub extent: Extent,
    /// What the host does with them.
    pub intent: Intent,
    /// The user has said that no work uses them while the guard is open, whatever it seems able to.
    pub disjoint: bool,
}

impl Guard {
    fn kind(self) -> GuardKind {
        GuardKind { writes: self.intent != Intent::Read, disjoint: self.disjoint }
    }

    fn usage(self) -> Use {
        if self.intent == Intent::Read { Use::READ } else { Use::WRITE }
    }

    fn demand(self) -> Demand {
        Demand::of_rows(self.extent, self.usage())
    }
}

impl Engine {
    /// Makes some bytes of a mirror fit for the host, and keeps them so until [`Self::close`]. Gives the first one's
    /// address.
    pub fn open(&self, guard: Guard) -> Result<*mut u8> {
        let id = guard.region;
        let demand = guard.demand();
        let mut state = self.lock();
        if let Some(work) = InCallback::work_before() {
            state.streams.order.finish(work);
        }
        state.await_unseen()?;
        state.admit_host(id, &demand)?;
        state.make_mirror(id, demand.bytes(Use::all()))?;
        if self.options.verify {
            state.verify_mirrors([id].into_iter());
        }
        state.disturb(Some(id), &demand, None);
        state.doubt_if_unseen(id, &demand);
        // From here on no work that names a write to these bytes can start, also while the state is unlocked.
        state.space.mirrored_mut(id).holds.open(guard.extent, guard.kind());
        state.guarded.insert(id);
        let reach_writes = state.space.reach_writes();
        let readied = state.ready(guard, &demand).and_then(|()| state.catch_up(guard, reach_writes));
        if let Err(error) = readied {
            if state.space.get(id).is_some() {
                state.release_hold(guard);
            }
            return Err(error);
        }
        state.give(guard, &demand);
        if state.space.reach_writes() != reach_writes {
            // Another thread's work has reached the bytes meanwhile, and later work will find nothing left to doubt.
            state.reached_guards.insert(id);
        }
        state.refresh_guards();
        Ok(state.mirrors[id].at(guard.extent.start))
    }

    /// Ends the host's access. The guard is closed even if this fails.
    pub fn close(&self, guard: Guard) -> Result<()> {
        let id = guard.region;
        let mut state = self.lock();
        if state.space.get(id).is_none() {
            return Ok(());
        }
        if guard.intent == Intent::Read {
            let unwritten = state.check_unwritten(guard);
            state.release_hold(guard);
            return unwritten;
        }
        let merged = state.take_in_reach(guard);
        state.check_alive(id)?;
        let unwritten = state.check_unwritten(guard);
        state.release_hold(guard);
        let demand = guard.demand();
        state.disturb(Some(id), &demand, None);
        for run in guard.extent.runs() {
            state.drop_twin(id, run.clone());
            state.mirrors[id].digests.forget(run.clone());
            state.witness(id, run);
        }
        state.space.host_wrote(id, guard.extent);
        state.refresh_guards();
        merged.and(unwritten).and(state.publish_if_unseen(id, &demand))
    }

    /// Gives bytes a value that needs no copy, or none.
    pub fn reset(&self, id: RegionId, range: Range<u64>, value: ByteState) -> Result<()> {
        let demand = Demand::of(range.clone(), Use::WRITE);
        let mut state = self.lock();
        state.await_unseen()?;
        state.admit_host(id, &demand)?;
        state.disturb(Some(id), &demand, None);
        state.space.reset(id, range, value);
        state.publish_if_unseen(id, &demand)
    }
}

impl State {
    pub(super) fn admit_host(&self, id: RegionId, demand: &Demand) -> Result<()> {
        self.check_alive(id)?;
        // The work behind a callback has been given its bytes already, and would miss the change.
        if InCallback::is_current() && demand.usage().writes() {
            return Err(Error::InCallback);
        }
        let holds = &self.space.mirrored(id).holds;
        let found = demand.iter().find_map(|(range, usage)| holds.against_host(&range, usage));
        found.map_or(Ok(()), |found| Err(self.conflict(id, found, Purpose::HOST)))
    }

    fn make_mirror(&mut self, id: RegionId, wanted: u64) -> Result<()> {
        if !self.mirrors.contains_key(id) {
            let size = self.space[id].size();
            let device = self.device(self.space[id].device);
            let mirror = Mirror::allocate(&device.gpu, &mut device.pinned, size, wanted)?;
            self.mirrors.insert(id, Box::new(mirror));
        }
        Ok(())
    }

    fn release_hold(&mut self, guard: Guard) {
        self.space.mirrored_mut(guard.region).holds.close(guard.extent, guard.kind());
        self.end_watch(guard);
    }

    fn give(&mut self, guard: Guard, demand: &Demand) {
        let id = guard.region;
        self.space.mirrored_mut(id).holds.give(guard.extent);
        if guard.intent != Intent::Read {
            // Work that settled while the guard was opening has to be given the host's changes from now on.
            self.disturb(Some(id), demand, None);
            self.space.outdate_tables(id, demand.hull());
            self.space.index(id);
        }
    }

    /// The bytes to fetch for a guard: its own, and more if it is a step of a walk and they are to be had at once.
    fn read_ahead(&mut self, guard: Guard) -> Option<Range<u64>> {
        let id = guard.region;
        let wanted = guard.extent.hull();
        let is_valid = |state| skip::host_current(state).is_some();
        if guard.extent.count != 1
            || self.unseen.is_some()
            || self.space.mirrored(id).validity.all(wanted.clone(), is_valid)
        {
            return None;
        }
        let widened = self.mirrors[id].walk.widen(wanted.clone(), self.space[id].size());
        let ahead = if widened.start < wanted.start { widened.start..wanted.start } else { wanted.end..widened.end };
        if length(&ahead) == 0 || self.space.mirrored(id).holds.against_host(&ahead, Use::WRITE).is_some() {
            return None;
        }
        self.disturb(Some(id), &Demand::of(ahead.clone(), Use::READ), None);
        // Nothing holds the bytes ahead, so the lock must not be released before their copy is queued.
        let needs_no_fill =
            self.space.mirrored(id).validity.all(widened.clone(), |state| !state.zero || is_valid(state));
        (needs_no_fill && self.writers(id, widened).is_empty()).then_some(ahead)
    }
}

impl Locked<'_> {
    /// Fetches what a guard that is held needs, and waits for the copies that are in its way.
    fn ready(&mut self, guard: Guard, demand: &Demand) -> Result<()> {
        let id = guard.region;
        let mut waited = Waited::default();
        if guard.intent == Intent::Overwrite {
            guard.extent.runs().for_each(|run| self.note(Reason::HostOverwrites, id, run, Purpose::HOST));
        } else {
            if self.options.verify {
                self.verify_device(id, demand)?;
            }
            self.fetch_with_read_ahead(guard, demand, &mut waited)?;
        }
        self.await_copies(id, demand, guard.intent != Intent::Read, &mut waited)?;
        let outcomes = [
            (Reason::AwaitResult, waited.for_result),
            (Reason::AwaitCopy, waited.for_copy),
            (Reason::MirrorIdle, !waited.for_result && !waited.for_copy),
        ];
        for (reason, _) in outcomes.into_iter().filter(|(_, applies)| *applies) {
            self.note(reason, id, 0..0, Purpose::HOST);
        }
        Ok(())
    }

    fn fetch_with_read_ahead(&mut self, guard: Guard, demand: &Demand, waited: &mut Waited) -> Result<()> {
        let id = guard.region;
        let wanted = guard.extent.hull();
        let Some(ahead) = self.read_ahead(guard) else { return self.fetch_witnessed(id, demand, &wanted, waited) };
        let mut widened = demand.clone();
        widened.add(ahead.clone(), Use::READ);
        self.fetch_witnessed(id, &widened, &wanted, waited)
    }

    fn fetch_witnessed(
        &mut self,
        id: RegionId,
        demand: &Demand,
        wanted: &Range<u64>,
        waited: &mut Waited,
    ) -> Result<()> {
        let fetched = self.fetch(id, demand, wanted, waited);
        if self.space.get(id).is_some() {
            self.witness_at_rest(id, demand.hull());
        }
        fetched
    }
}
