//! Keeps a guard from showing old values after work that may write under it.
//!
//! A program has more ways to learn that work is over than the engine hears of, so the call that queues such work waits
//! for it. If a gate outlasts that wait, the guard is watched instead, and fails to close if its bytes were written.

use std::ops::Range;
use std::thread;
use std::time::{Duration, Instant};

use super::error::Result;
use super::state::{Engine, Locked, State};
use super::streams::StreamKind;
use crate::plan::{Demand, RegionId, Stamp, Stamps, Use, last_of_each, skip};

/// How long a gate gets to open by itself.
const PATIENCE: Duration = Duration::from_secs(1);
pub(super) const BETWEEN_POLLS: Duration = Duration::from_micros(20);

type Reached = Vec<(RegionId, Range<u64>)>;

impl Engine {
    /// Follows work that has been queued. If that may write under an open guard, it waits and shows the guard the result.
    pub fn await_reach_into_guards(&self, has_captures: bool) {
        let mut state = self.lock();
        if !state.reached_guards.is_empty() {
            let shown = state.show_or_watch(has_captures);
            state.defer(shown);
        }
    }
}

impl Locked<'_> {
    fn show_or_watch(&mut self, has_captures: bool) -> Result<()> {
        let deadline = Instant::now() + PATIENCE;
        let mut has_waited = false;
        loop {
            let reached = self.unshown();
            let writers = self.writers_of_all(&reached);
            if writers.is_empty() {
                self.refresh_guards();
                return Ok(());
            }
            // Such work cannot be polled, and a wait for whole devices would spoil a capture.
            let is_unknown = writers.iter().any(|work| self.streams[work.stream].kind == StreamKind::Unknown);
            let has_gates = self.streams.order.has_gates();
            if has_gates && (is_unknown || self.has_lasting_gates || !self.poll_until(&writers, deadline)?) {
                self.has_lasting_gates = true;
                return self.watch_all(reached);
            } else if is_unknown && has_captures {
                return self.watch_all(reached);
            }
            self.wait_for_writers(writers, has_waited)?;
            has_waited = true;
        }
    }

    /// Whether `awaited` is sure to end, once a gate has had the time to open by itself.
    pub(super) fn will_end(&mut self, awaited: &Stamps) -> Result<bool> {
        self.poll_until(awaited, Instant::now() + PATIENCE)
    }

    /// Whether `awaited` ends by then, or the last gate does. The lock is released meanwhile, since a callback may need it.
    fn poll_until(&mut self, awaited: &Stamps, deadline: Instant) -> Result<bool> {
        while Instant::now() < deadline {
            if self.are_over(awaited)? || !self.streams.has_closed_gates() {
                return Ok(true);
            }
            self.unlocked(|| thread::sleep(BETWEEN_POLLS));
        }
        Ok(false)
    }
}

impl State {
    /// The guarded bytes that work may have written since their guards were last refreshed.
    fn unshown(&self) -> Reached {
        let mut reached = Reached::new();
        for &id in self.reached_guards.iter().filter(|id| self.mirrors.contains_key(**id)) {
            let mirrored = self.space.mirrored(id);
            let read = mirrored.holds.shared_with_work(0..u64::MAX, false);
            let states = read.flat_map(|range| mirrored.validity.within(range));
            let doubtful = states.filter(|(_, state)| skip::host_current(*state).is_none() && !state.is_undefined());
            let ranges = doubtful.map(|(range, _)| range).chain(self.reached_under_guard(id, 0..u64::MAX));
            reached.extend(ranges.map(|range| (id, range)));
        }
        reached
    }

    fn writers_of_all(&mut self, reached: &Reached) -> Stamps {
        for (id, range) in reached {
            self.disturb(Some(*id), &Demand::of(range.clone(), Use::READ), None);
        }
        last_of_each(reached.iter().flat_map(|(id, range)| self.writers(*id, range.clone())))
    }

    fn watch_all(&mut self, reached: Reached) -> Result<()> {
        reached.into_iter().try_for_each(|(id, range)| self.watch(id, range))
    }

    /// Asks the device, and does not wait.
    pub(super) fn are_over(&mut self, work: &[Stamp]) -> Result<bool> {
        for &work in work {
            if !self.streams.order.is_finished(work) {
                self.streams.cover(work)?;
            }
        }
        Ok(work.iter().all(|work| self.streams.poll(*work)))
    }
}
