//! Finds out whether work that could not be waited for has written under a guard, which then fails to close.
//!
//! The device is compared with what the guard showed: at the close, at each refresh, and before anything is queued that
//! could hide a difference.

use std::ops::Range;

use rustc_hash::FxHashSet;

use super::cache::Part;
use super::digest::Comparison;
use super::error::{Error, Result};
use super::gpu::InCallback;
use super::guards::Guard;
use super::ledger::Purpose;
use super::mirror::{Watch, indexes, map};
use super::state::State;
use super::streams::StreamKind;
use crate::plan::{Costs, RangeSet, Reason, RegionId, Spans, Stamp, StreamId, length, skip};

/// A marker just before work, and the guarded bytes which that work is the first that may write.
#[derive(Debug)]
pub(super) struct StartOfReach {
    start: Stamp,
    bytes: Vec<(RegionId, Range<u64>)>,
}

impl State {
    /// Comes just before work on `stream`, once it has its bytes and its order. Marks its start, if it is the first that may
    /// write some guarded bytes. Until then the device may lack them, and a difference means nothing.
    pub(super) fn mark_start_of_reach<'a>(
        &mut self,
        stream: StreamId,
        reach: impl Iterator<Item = &'a Part>,
    ) -> Result<Option<StartOfReach>> {
        // The host has waited for all that work on an unknown stream needs.
        if self.guarded.is_empty() || self.streams[stream].kind == StreamKind::Unknown {
            return Ok(None);
        }
        let mut bytes = Vec::new();
        for addresses in reach.flat_map(|part| part.demand.written()) {
            for &id in &self.guarded {
                let mirrored = self.space.mirrored(id);
                if !skip::out_of_reach(mirrored.exposed) {
                    let guarded = mirrored.holds.open_to_work(self.space[id].offsets_of(&addresses));
                    bytes.extend(guarded.flat_map(|range| self.mirrors[id].arrivals.gaps(range)).map(|gap| (id, gap)));
                }
            }
        }
        if bytes.is_empty() {
            return Ok(None);
        }
        let start = self.streams[stream].queue.advance();
        self.streams.mark(stream)?;
        Ok(Some(StartOfReach { start, bytes }))
    }

    /// Comes once that work has been queued, so that all later work that could write the bytes follows it.
    pub(super) fn enter_start_of_reach(&mut self, marked: Option<StartOfReach>) {
        let Some(StartOfReach { start, bytes }) = marked else { return };
        // Where another thread's work has got in first, either may start first, and any difference has to count.
        let at_once = Stamp { position: 0, ..start };
        for (id, range) in bytes {
            let Some(mirror) = self.mirrors.get_mut(id) else { continue };
            for guarded in self.space.mirrored(id).holds.open_to_work(range) {
                mirror.arrivals.update_rows(guarded.into(), |other| Some(other.map_or(start, |_| at_once)));
            }
        }
    }

    /// Begins to watch guarded bytes.
    pub(super) fn watch(&mut self, id: RegionId, range: Range<u64>) -> Result<()> {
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
        Ok(())
    }

    /// Comes before work that may write under any guard.
    pub(super) fn note_all_writes(&mut self) -> Result<()> {
        self.reached_guards.clone().into_iter().try_for_each(|id| self.note_writes(id, 0..u64::MAX))
    }

    /// Compares the watched bytes of `range` with the device.
    pub(super) fn note_writes(&mut self, id: RegionId, range: Range<u64>) -> Result<()> {
        let Some(mut watch) = self.mirrors.get_mut(id).and_then(|mirror| mirror.watch.take()) else { return Ok(()) };
        let holds = &self.space.mirrored(id).holds;
        let in_doubt = || watch.pending.within(range.clone()).flat_map(|(piece, ())| watch.written.gaps(piece));
        let read: Vec<_> = in_doubt().flat_map(|piece| holds.shared_with_work(piece, false)).collect();
        let given: Vec<_> = in_doubt().flat_map(|piece| self.reached_under_guard(id, piece)).collect();
        let twin = self.mirrors[id].twin.take();
        let read = read.into_iter().map(|piece| (piece, &watch.shown));
        let given = given.into_iter().flat_map(|piece| Some((piece, &twin.as_ref()?.bytes)));
        let noted = read.chain(given).try_for_each(|(piece, expected)| {
            if self.device_differs(id, &piece, expected)? {
                watch.written.add(piece);
            }
            Ok(())
        });
        self.mirrors[id].twin = twin;
        self.mirrors[id].watch = Some(watch);
        noted
    }

    /// Follows the refresh of the read guards on `range`, which no unfinished work writes.
    pub(super) fn note_refreshed(&mut self, id: RegionId, range: Range<u64>) {
        let mirror = &mut self.mirrors[id];
        mirror.arrivals.remove(range.clone());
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
        if self.mirrors.get(id).is_none_or(|mirror| mirror.watch.is_none()) {
            return Ok(());
        }
        let noted = guard.extent.runs().try_for_each(|run| self.note_writes(id, run));
        let written = self.mirrors[id].watch.as_ref().and_then(|watch| {
            guard.extent.runs().find_map(|run| watch.written.within(run).next().map(|(bytes, ())| bytes))
        });
        let buffer = self.space.mirrored(id).name.clone();
        written.map_or(noted, |bytes| Err(Error::WrittenUnderGuard { buffer, bytes }))
    }

    /// Follows the release of `guard`.
    pub(super) fn end_watch(&mut self, guard: Guard) {
        let id = guard.region;
        let holds = &self.space.mirrored(id).holds;
        let was_last = !holds.has_guards();
        if was_last {
            self.guarded.remove(&id);
        }
        let Some(mirror) = self.mirrors.get_mut(id) else { return };
        if was_last {
            mirror.arrivals = Spans::new();
            mirror.watch = None;
        }
        if mirror.arrivals.is_empty() && mirror.watch.is_none() {
            return;
        }
        for free in guard.extent.runs().flat_map(|run| holds.unguarded(run)) {
            mirror.arrivals.remove(free.clone());
            if let Some(watch) = &mut mirror.watch {
                watch.pending.remove(free.clone());
                watch.written.remove(free);
            }
        }
        mirror.watch.take_if(|watch| watch.pending.is_empty() && watch.written.is_empty());
    }

    /// Whether a byte of `range` that the device has been given differs from that of `expected`, which is as long as the
    /// region. Work that is unfinished counts, since it may have told the host of its progress.
    fn device_differs(&mut self, id: RegionId, range: &Range<u64>, expected: &[u8]) -> Result<bool> {
        if InCallback::is_current() {
            return Err(Error::InCallback);
        }
        let on_the_way = self.on_the_way(id, range)?;
        if on_the_way.covers(range.clone()) {
            return Ok(false);
        }
        for suspect in self.suspects(id, range, expected)? {
            let region = &self.space[id];
            let found = self.read_device(region.device, &region.addresses_of(&suspect))?;
            self.note(Reason::ReachedGuard, id, suspect.clone(), Purpose::HOST);
            let differs = |part: Range<u64>| {
                let in_found = part.start - suspect.start..part.end - suspect.start;
                found[indexes(&in_found)] != expected[indexes(&part)]
            };
            if on_the_way.gaps(suspect.clone()).any(differs) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// The bytes of `range` that no work can have written yet, and that the device may have yet to be given.
    fn on_the_way(&mut self, id: RegionId, range: &Range<u64>) -> Result<RangeSet> {
        let arrivals = self.mirrors[id].arrivals.within(range.clone()).map(|(bytes, arrival)| (bytes, *arrival));
        let mut arrivals: Vec<_> = arrivals.collect();
        // Asking is slow, and what follows unfinished work on its stream is unfinished too.
        arrivals.sort_by_key(|(_, arrival)| arrival.position);
        let mut held_up = FxHashSet::default();
        let mut unfinished = RangeSet::new();
        for (bytes, arrival) in arrivals {
            if held_up.contains(&arrival.stream) || !self.are_over(&[arrival])? {
                held_up.insert(arrival.stream);
                unfinished.add(bytes);
            }
        }
        Ok(unfinished)
    }

    /// The parts of `range` that digests do not show to be as in `expected`.
    fn suspects(&self, id: RegionId, range: &Range<u64>, expected: &[u8]) -> Result<Vec<Range<u64>>> {
        if length(range) < Costs::SMALLEST_CONFIRMED {
            return Ok(vec![range.clone()]);
        }
        let gpu = self.gpu_of(id);
        let comparison = Comparison {
            host: expected[indexes(range)].as_ptr(),
            needs_dirtying: false,
            device: self.space[id].addresses_of(range).start,
            len: length(range),
            kept: None,
        };
        // SAFETY: both sides lie in the region, whose freeing waits for the whole device.
        let found = gpu.call(|device| unsafe { gpu.comparer.compare(device, &gpu.costs, comparison) })?;
        let Some(found) = found else { return Ok(vec![range.clone()]) };
        Ok(found.ranges.into_iter().map(|part| range.start + part.start..range.start + part.end).collect())
    }
}
