//! Brings into open guards what work has written to their bytes without naming them.

use std::ops::Range;
use std::thread;

use super::error::{Error, Result};
use super::gpu::InCallback;
use super::guards::{Guard, Intent};
use super::ledger::Purpose;
use super::state::{Locked, State};
use super::unawaited::BETWEEN_POLLS;
use crate::plan::{Demand, Reason, RegionId, Stamps, Use, last_of_each};

impl Locked<'_> {
    /// Another thread may launch during every wait, so after one that `has_waited` the others are kept out.
    pub(super) fn wait_for_writers(&mut self, writers: Stamps, has_waited: bool) -> Result<()> {
        if has_waited && !self.streams.order.has_gates() {
            writers.iter().try_for_each(|work| self.wait_locked(*work))?;
        }
        self.wait(writers).map(drop)
    }

    /// Waits until no work or call may write the bytes that `find` gives, and returns those.
    fn outwait_writers(
        &mut self,
        id: RegionId,
        find: impl Fn(&mut State) -> Vec<Range<u64>>,
    ) -> Result<Vec<Range<u64>>> {
        let mut has_waited = false;
        loop {
            let ranges = find(self);
            let writers = last_of_each(ranges.iter().flat_map(|range| self.writers(id, range.clone())));
            if !writers.is_empty() {
                self.wait_for_writers(writers, has_waited)?;
                self.check_alive(id)?;
                self.note(Reason::AwaitResult, id, 0..0, Purpose::HOST);
                has_waited = true;
            } else if !ranges.iter().any(|range| self.is_reached_by_a_call(id, range)) {
                return Ok(ranges);
            } else if InCallback::is_current() {
                // The call may be waiting for this callback.
                return Err(Error::InCallback);
            } else {
                self.unlocked(|| thread::sleep(BETWEEN_POLLS));
                self.check_alive(id)?;
            }
        }
    }

    /// Fetches what other threads' work may have written to a write guard since it began to open, when the address space
    /// had seen `reach_writes`. No twin tells of that work, so closing the guard would undo it.
    pub(super) fn catch_up(&mut self, guard: Guard, reach_writes: u64) -> Result<()> {
        let id = guard.region;
        let hull = guard.extent.hull();
        let is_overtaken = self.space.reach_writes() != reach_writes || self.is_reached_by_a_call(id, &hull);
        if !is_overtaken || guard.intent != Intent::Write || guard.disjoint {
            return Ok(());
        }
        let demand = Demand::of_rows(guard.extent, Use::WRITE);
        let runs = self.outwait_writers(id, |state| {
            state.disturb(Some(id), &demand, None);
            guard.extent.runs().collect()
        })?;
        let fetched = runs.into_iter().try_for_each(|run| self.fetch_locked(id, run));
        self.witness_at_rest(id, hull);
        fetched
    }

    /// Merges into a write guard's bytes what work that could reach them has written.
    pub(super) fn take_in_reach(&mut self, guard: Guard) -> Result<()> {
        let id = guard.region;
        let find = |state: &mut State| guard.extent.runs().flat_map(|run| state.reached_under_guard(id, run)).collect();
        self.outwait_writers(id, find)?.into_iter().try_for_each(|range| self.merge_device_changes(id, range))
    }
}

impl State {
    /// Follows any wait of the program's: shows open guards what finished work has written to them without naming it.
    pub(super) fn refresh_guards(&mut self) {
        if self.reached_guards.is_empty() || InCallback::is_current() {
            return;
        }
        for id in std::mem::take(&mut self.reached_guards) {
            if self.mirrors.contains_key(id) {
                let refreshed = self.refresh_guards_of(id);
                self.defer(refreshed);
            }
        }
    }

    fn refresh_guards_of(&mut self, id: RegionId) -> Result<()> {
        for range in self.reached_under_guard(id, 0..u64::MAX) {
            if self.writers(id, range.clone()).is_empty() {
                self.merge_device_changes(id, range)?;
            } else {
                self.reached_guards.insert(id);
            }
        }
        let read: Vec<_> = self.space.mirrored(id).holds.shared_with_work(0..u64::MAX, false).collect();
        for range in read {
            let demand = Demand::of(range.clone(), Use::READ);
            self.disturb(Some(id), &demand, None);
            let is_free = self.space.mirrored(id).holds.against_host(&range, Use::READ).is_none();
            if !is_free || !self.writers(id, range.clone()).is_empty() {
                self.reached_guards.insert(id);
                continue;
            }
            self.fetch_locked(id, range.clone())?;
            self.note_refreshed(id, range.clone());
            self.witness_at_rest(id, range);
        }
        Ok(())
    }
}
