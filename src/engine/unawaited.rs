//! Keeps a guard from showing old values after work that may write under it.
//!
//! A program has more ways to learn that work is over than the engine hears of, so the call that queues such work waits
//! for it. If a gate outlasts that wait, the guard is watched instead, and fails to close if its bytes were written.

use std::ops::Range;
use std::thread;
use std::time::{Duration, Instant};

use super::error::{Error, Result};
use super::gpu::InCallback;
use super::guards::Guard;
use super::mirror::{Watch, indexes, map};
use super::state::{Engine, Locked, State};
use super::streams::StreamKind;
use crate::plan::{Demand, RangeSet, RegionId, Stamp, Stamps, Use, last_of_each, skip};

/// How long a gate gets to open by itself. A process loses this at most once.
const PATIENCE: Duration = Duration::from_secs(1);
const BETWEEN_POLLS: Duration = Duration::from_micros(20);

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
            if has_gates && (is_unknown || !self.poll_until(&writers, deadline)?) {
                self.has_lasting_gates = true;
                return self.watch(reached);
            } else if is_unknown && has_captures {
                return self.watch(reached);
            }
            self.wait_for_writers(writers, has_waited)?;
            has_waited = true;
        }
    }

    /// Whether `awaited` finishes in time. The lock is released meanwhile, since a callback may need it.
    fn poll_until(&mut self, awaited: &Stamps, deadline: Instant) -> Result<bool> {
        while !self.has_lasting_gates && Instant::now() < deadline {
            if self.are_over(awaited)? {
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

    /// Asks the device, and does not wait.
    fn are_over(&mut self, work: &[Stamp]) -> Result<bool> {
        for &work in work {
            if !self.streams.order.is_finished(work) {
                self.streams.cover(work)?;
            }
        }
        Ok(work.iter().all(|work| self.streams.poll(*work)))
    }

    fn watch(&mut self, reached: Reached) -> Result<()> {
        for (id, range) in reached {
            let is_read = !self.space.mirrored(id).holds.is_changing(range.clone());
            let mirror = &mut self.mirrors[id];
            let mut watch = match mirror.watch.take() {
                Some(watch) => watch,
                None => {
                    let shown = map(self.space[id].size())?;
                    Box::new(Watch { pending: RangeSet::new(), shown, written: RangeSet::new() })
                }
            };
            for new in watch.pending.gaps(range.clone()).filter(|_| is_read) {
                // SAFETY: the bytes lie in the mirror, and are only copied.
                watch.shown[indexes(&new)].copy_from_slice(unsafe { mirror.bytes(&new) });
            }
            watch.pending.add(range);
            mirror.watch = Some(watch);
        }
        Ok(())
    }

    /// Comes before work that may write under guards, since it could undo a write that the host has learnt of.
    pub(super) fn note_writes_under_watch(&mut self) -> Result<()> {
        for id in self.reached_guards.clone() {
            let Some(mut watch) = self.mirrors.get_mut(id).and_then(|mirror| mirror.watch.take()) else { continue };
            let noted = self.note_writes(id, 0..u64::MAX, &mut watch);
            self.mirrors[id].watch = Some(watch);
            noted?;
        }
        Ok(())
    }

    /// Compares the watched bytes of `range` with the device.
    fn note_writes(&mut self, id: RegionId, range: Range<u64>, watch: &mut Watch) -> Result<()> {
        let holds = &self.space.mirrored(id).holds;
        let pending = || watch.pending.within(range.clone()).map(|(piece, ())| piece);
        let read: Vec<_> = pending().flat_map(|piece| holds.shared_with_work(piece, false)).collect();
        let given: Vec<_> = pending().flat_map(|piece| self.reached_under_guard(id, piece)).collect();
        for piece in read {
            if self.device_bytes(id, &piece)?.is_some_and(|bytes| bytes != watch.shown[indexes(&piece)]) {
                watch.written.add(piece);
            }
        }
        for piece in given {
            if self.device_bytes(id, &piece)?.is_some_and(|bytes| bytes != self.twin(id).bytes[indexes(&piece)]) {
                watch.written.add(piece);
            }
        }
        Ok(())
    }

    /// Follows the refresh of the read guards on `range`, which no unfinished work writes.
    pub(super) fn note_refreshed(&mut self, id: RegionId, range: Range<u64>) {
        let mirror = &mut self.mirrors[id];
        let Some(mut watch) = mirror.watch.take() else { return };
        for (piece, ()) in watch.pending.within(range.clone()) {
            // SAFETY: the bytes lie in the mirror, and nothing is writing them.
            if unsafe { mirror.bytes(&piece) } != &watch.shown[indexes(&piece)] {
                watch.written.add(piece);
            }
        }
        watch.pending.remove(range);
        mirror.watch = Some(watch);
    }

    /// Comes before the release of `guard`, and fails if work that was not waited for has written its bytes.
    pub(super) fn check_unwritten(&mut self, guard: Guard) -> Result<()> {
        let id = guard.region;
        let Some(mut watch) = self.mirrors.get_mut(id).and_then(|mirror| mirror.watch.take()) else { return Ok(()) };
        let noted = guard.extent.runs().try_for_each(|run| self.note_writes(id, run, &mut watch));
        let written = guard.extent.runs().find_map(|run| watch.written.within(run).next().map(|(bytes, ())| bytes));
        self.mirrors[id].watch = Some(watch);
        let buffer = self.space.mirrored(id).name.clone();
        written.map_or(noted, |bytes| Err(Error::WrittenUnderGuard { buffer, bytes }))
    }

    /// Follows the release of `guard`.
    pub(super) fn end_watch(&mut self, guard: Guard) {
        let id = guard.region;
        let Some(mut watch) = self.mirrors.get_mut(id).and_then(|mirror| mirror.watch.take()) else { return };
        for free in guard.extent.runs().flat_map(|run| self.space.mirrored(id).holds.unguarded(run)) {
            watch.pending.remove(free.clone());
            watch.written.remove(free);
        }
        self.mirrors[id].watch = Some(watch).filter(|watch| !watch.pending.is_empty() || !watch.written.is_empty());
    }

    /// What the device holds of `range`, unless it has yet to be given that. Work that is unfinished counts, since it may
    /// have told the host of its progress.
    fn device_bytes(&mut self, id: RegionId, range: &Range<u64>) -> Result<Option<Vec<u8>>> {
        if InCallback::is_current() {
            return Err(Error::InCallback);
        }
        let order = &self.streams.order;
        let mut hazards = Vec::new();
        self.space.mirrored(id).hazards.conflicts(
            range.clone(),
            Use::READ,
            |work| order.is_finished(work),
            &mut hazards,
        );
        // No other work can name a write under a guard.
        let uploads: Stamps = hazards.iter().map(|hazard| hazard.work).collect();
        if !self.are_over(&uploads)? {
            return Ok(None);
        }
        let region = &self.space[id];
        self.read_device(region.device, &region.addresses_of(range)).map(Some)
    }
}
