//! Keeps a guard from showing old values after work that may write under it.
//!
//! A program has more ways to learn that work is over than the engine hears of, so the call that queues such work waits
//! for it. Where that wait might never end, the guard is watched instead, and fails to close if its bytes were written.

use std::ops::Range;

use memmap2::MmapMut;

use super::error::{Error, Result};
use super::gpu::InCallback;
use super::guards::{Guard, Intent};
use super::mirror::{indexes, map};
use super::queue::Queue;
use super::state::{Engine, State};
use super::streams::StreamKind;
use crate::plan::{RangeSet, RegionId, Spans, Stamp, Stamps, skip};

/// The guarded bytes of one mirror that work may have written without being waited for.
#[derive(Debug)]
pub(super) struct Unawaited {
    /// For each byte, the first such work of each stream.
    work: Spans<Stamps>,
    /// What read guards showed before it.
    shown: MmapMut,
    /// The bytes of write guards that work has been found to have written.
    written: RangeSet,
}

impl Unawaited {
    /// Hears that work has written in `range`, under a write guard.
    pub fn note_written(&mut self, range: Range<u64>) {
        for (piece, _) in self.work.within(range) {
            self.written.add(piece);
        }
    }
}

impl Engine {
    /// Follows work on `queue`, which is not capturing. If that may write under an open guard, it waits and shows the
    /// guard the result.
    pub fn await_reach_into_guards(&self, queue: &Queue, has_captures: bool) {
        let mut state = self.lock();
        let regions = state.reached_guards.iter().copied().filter(|id| state.mirrors.contains_key(*id));
        let reached: Vec<_> =
            regions.flat_map(|id| state.unshown(id).into_iter().map(move |range| (id, range))).collect();
        if reached.is_empty() {
            return;
        }
        // Work on an unknown stream takes a wait for whole devices, which would spoil a capture.
        let spoils_capture = has_captures && state.streams[queue.id].kind == StreamKind::Unknown;
        let outcome = if spoils_capture || state.streams.order.has_gates() {
            state.watch(queue.end(), reached)
        } else {
            let waited = state.wait([queue.end()]).map(drop);
            state.refresh_guards();
            waited
        };
        state.defer(outcome);
    }
}

impl State {
    /// The guarded bytes that work may have written since their guards were last refreshed.
    fn unshown(&self, id: RegionId) -> Vec<Range<u64>> {
        let mirrored = self.space.mirrored(id);
        let read =
            mirrored.holds.shared_with_work(0..u64::MAX, false).flat_map(|range| mirrored.validity.within(range));
        let doubtful = read.filter(|(_, state)| skip::host_current(*state).is_none() && !state.is_undefined());
        let mut ranges = self.reached_under_guard(id, 0..u64::MAX);
        ranges.extend(doubtful.map(|(range, _)| range));
        ranges
    }

    fn watch(&mut self, work: Stamp, reached: Vec<(RegionId, Range<u64>)>) -> Result<()> {
        for (id, range) in reached {
            let size = self.space[id].size();
            let is_read = !self.space.mirrored(id).holds.is_changing(range.clone());
            let mirror = &mut self.mirrors[id];
            let mut unawaited = match mirror.unawaited.take() {
                Some(unawaited) => unawaited,
                None => Box::new(Unawaited { work: Spans::new(), shown: map(size)?, written: RangeSet::new() }),
            };
            for new in unawaited.work.gaps(range.clone()).filter(|_| is_read) {
                // SAFETY: the bytes lie in the mirror, and are only copied.
                unawaited.shown[indexes(&new)].copy_from_slice(unsafe { mirror.bytes(&new) });
            }
            unawaited.work.update(range, |earlier| {
                let mut first = earlier.cloned().unwrap_or_default();
                if first.iter().all(|other| other.stream != work.stream) {
                    first.push(work);
                }
                Some(first)
            });
            mirror.unawaited = Some(unawaited);
        }
        // A marker that was recorded later would also stand behind later work.
        self.streams.cover(work).map(drop)
    }

    /// Follows the release of `guard`, and fails if work that was not waited for has written its bytes.
    pub(super) fn end_watch(&mut self, guard: Guard) -> Result<()> {
        let id = guard.region;
        let Some(mut unawaited) = self.mirrors.get_mut(id).and_then(|mirror| mirror.unawaited.take()) else {
            return Ok(());
        };
        let mut outcome = Ok(());
        for run in guard.extent.runs() {
            outcome = outcome.and_then(|()| self.check_unwritten(guard, run.clone(), &unawaited));
            for free in self.space.mirrored(id).holds.unguarded(run) {
                unawaited.work.remove(free.clone());
                unawaited.written.remove(free);
            }
        }
        self.mirrors[id].unawaited = (!unawaited.work.is_empty()).then_some(unawaited);
        outcome
    }

    fn check_unwritten(&mut self, guard: Guard, run: Range<u64>, unawaited: &Unawaited) -> Result<()> {
        let id = guard.region;
        for (range, work) in unawaited.work.within(run) {
            let is_written = if guard.intent == Intent::Read {
                self.has_changed(id, &range, &unawaited.shown[indexes(&range)], work)?
            } else {
                unawaited.written.overlaps(range.clone())
            };
            if is_written {
                return Err(Error::WrittenUnderGuard { buffer: self.space.mirrored(id).name.clone(), bytes: range });
            }
        }
        Ok(())
    }

    /// Whether `range` no longer holds `shown`. The device counts once some of `work` is over, and so has been given
    /// the bytes. Before that, the host cannot have known of any write.
    fn has_changed(&mut self, id: RegionId, range: &Range<u64>, shown: &[u8], work: &Stamps) -> Result<bool> {
        // SAFETY: the bytes lie in the mirror, and only a download of what work wrote can change them.
        if unsafe { self.mirrors[id].bytes(range) } != shown {
            return Ok(true);
        }
        let is_over = |work: &Stamp| self.streams[work.stream].kind == StreamKind::Unknown || self.streams.poll(*work);
        if InCallback::is_current() || !work.iter().any(is_over) {
            return Ok(false);
        }
        let region = &self.space[id];
        Ok(self.read_device(region.device, &region.addresses_of(range))? != shown)
    }
}
