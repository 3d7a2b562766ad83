//! Work that may use bytes while a write guard on them is open.
//!
//! It gets them as they are at that moment, and a twin keeps what it was given. If it may also write them, which only its
//! reach can, the twin later tells its changes from the host's.

use std::ops::Range;

use super::error::{Result, Stop};
use super::ledger::Purpose;
use super::mirror::{Twin, indexes, map};
use super::pinned::LARGEST_SHARED;
use super::state::State;
use crate::plan::{
    DeviceId, Extent, Holder, RangeSet, Reason, RegionId, Spans, Stamp, StreamId, Use, group_transfers, last_of_each,
};

/// More copies and markers than this might fill a queue that a gate holds up, and the call would then block for ever.
const MOST_HELD_UP: usize = 4096;

impl State {
    fn twin(&mut self, id: RegionId) -> &mut Twin {
        self.mirrors[id].twin.as_mut().expect("bytes are given to work only through a twin")
    }

    /// Queues the upload of the present bytes of the write guards on `range`, where the device has not been given them.
    /// Says whether there were any.
    pub(super) fn show_guards(
        &mut self,
        stream: StreamId,
        id: RegionId,
        range: Range<u64>,
        usage: Use,
        purpose: Purpose<'_>,
    ) -> Result<bool, Stop> {
        let guarded: Vec<_> = self.space.mirrored(id).holds.shared_with_work(range, true).collect();
        if !guarded.is_empty() && self.mirrors[id].twin.is_none() {
            self.mirrors[id].twin = Some(Twin { bytes: map(self.space[id].size())?, reached: Spans::new() });
        }
        let mut lacking = RangeSet::new();
        for guard in guarded.iter().cloned() {
            let pieces = self.twin(id).reached.pieces(guard).map(|(piece, reached)| (piece, reached.copied()));
            for (piece, reached) in pieces.collect::<Vec<_>>() {
                self.find_lacking(id, piece, reached, &mut lacking)?;
            }
        }
        let extents = group_transfers(&lacking.ranges().collect::<Vec<_>>(), 0, |_| false);
        let carrier = self.carrier_with_room(stream, id, &extents, purpose)?;
        for extent in extents {
            self.upload_through_twin(carrier, id, extent, purpose)?;
        }
        for guard in guarded.into_iter().filter(|_| usage.writes()) {
            self.twin(id).reached.insert(guard, true);
            self.reached_guards.insert(id);
        }
        Ok(!lacking.is_empty())
    }

    /// Adds to `lacking` what has to be uploaded of `range`, all of which has or has not been given and `reached`.
    fn find_lacking(
        &mut self,
        id: RegionId,
        range: Range<u64>,
        reached: Option<bool>,
        lacking: &mut RangeSet,
    ) -> Result<(), Stop> {
        // SAFETY: the range lies in the mirror. The host may be changing it, and any of its values will do.
        let present = unsafe { self.mirrors[id].bytes(&range) };
        if reached.is_some() && self.twin(id).bytes[indexes(&range)] == *present {
            return Ok(());
        }
        if reached == Some(true) {
            let writers = self.writers(id, range.clone());
            let is_held_up = !writers.is_empty() && self.has_lasting_gates && self.streams.order.has_gates();
            if is_held_up || self.is_reached_by_a_call(id, &range) {
                return Ok(self.find_changes(id, range, lacking)?);
            } else if !writers.is_empty() {
                return Err(Stop::Wait(writers));
            }
            self.merge_device_changes(id, range.clone())?;
        }
        lacking.add(range);
        Ok(())
    }

    /// Adds just the bytes that the host has changed. That keeps what unfinished work writes to the others, with no wait.
    fn find_changes(&mut self, id: RegionId, range: Range<u64>, lacking: &mut RangeSet) -> Result<()> {
        // The host's values would hide what work has written to the same bytes.
        self.note_writes(id, range.clone())?;
        // SAFETY: as in `find_lacking`.
        let present = unsafe { self.mirrors[id].bytes(&range) };
        let pairs = range.clone().zip(present.iter().zip(&self.twin(id).bytes[indexes(&range)]));
        pairs.filter(|(_, (now, given))| now != given).for_each(|(at, _)| lacking.add(at..at + 1));
        Ok(())
    }

    /// The stream that can take the uploads of `extents` for work on `stream` without the call blocking behind a gate.
    fn carrier_with_room(
        &mut self,
        stream: StreamId,
        id: RegionId,
        extents: &[Extent],
        purpose: Purpose<'_>,
    ) -> Result<StreamId, Stop> {
        let ends = extents.first().zip(extents.last()).filter(|_| self.streams.order.has_gates());
        let Some(hull) = ends.map(|(first, last)| first.start..last.hull().end) else { return Ok(stream) };
        if let Some(transfers) = self.idle_carrier(id, hull.clone())? {
            return Ok(transfers);
        }
        let copies = extents.iter().flat_map(|extent| extent.chunks(LARGEST_SHARED)).count();
        let awaited = match MOST_HELD_UP.checked_sub(copies) {
            Some(room) => self.held_up(stream, self.space[id].device).into_iter().nth_back(room).into_iter().collect(),
            None => {
                let is_finished = |work| self.streams.order.is_finished(work);
                let users = self.space.hazards(Some(id), hull.clone(), Use::OVERWRITE, is_finished);
                last_of_each(users.into_iter().map(|hazard| hazard.work))
            }
        };
        if awaited.is_empty() {
            return Ok(stream);
        }
        Err(Stop::Poll { awaited, refusal: self.conflict(id, (hull, Holder::WriteGuard), purpose) })
    }

    /// The unfinished staged uploads to `device` on `stream`, and the markers since the first of them, oldest first.
    fn held_up(&self, stream: StreamId, device: DeviceId) -> Vec<Stamp> {
        let staged = self.devices[device as usize].staging.iter().map(|(work, _)| *work);
        let mut held_up: Vec<_> =
            staged.filter(|work| work.stream == stream && !self.streams.order.is_finished(*work)).collect();
        if let Some(&first) = held_up.first() {
            held_up.extend(self.streams.marked(stream).filter(|work| work.position >= first.position));
            held_up.sort_by_key(|work| work.position);
        }
        held_up
    }

    /// Queues the upload of the present bytes of `extent`, and keeps them in the twin.
    fn upload_through_twin(
        &mut self,
        stream: StreamId,
        id: RegionId,
        extent: Extent,
        purpose: Purpose<'_>,
    ) -> Result<(), Stop> {
        for run in extent.runs() {
            self.order(stream, Some(id), run, Use::OVERWRITE, purpose)?;
        }
        let mut twin = self.mirrors[id].twin.take().expect("the caller has made it");
        for run in extent.runs() {
            // SAFETY: as in `find_lacking`.
            twin.bytes[indexes(&run)].copy_from_slice(unsafe { self.mirrors[id].bytes(&run) });
        }
        let queued = self.upload_staged(stream, id, extent, &twin.bytes[indexes(&extent.hull())]);
        twin.reached.update_rows(extent, |reached| queued.is_ok().then_some(reached == Some(&true)));
        self.mirrors[id].twin = Some(twin);
        queued?;
        let arrival = self.streams[stream].queue.end();
        self.mirrors[id].arrivals.update_rows(extent, |earlier| earlier.map(|_| arrival));
        for run in extent.runs() {
            self.note(Reason::UnderGuard, id, run, purpose);
        }
        Ok(())
    }

    /// The parts of `range` that work may have written while a write guard on them was open.
    pub(super) fn reached_under_guard(&self, id: RegionId, range: Range<u64>) -> Vec<Range<u64>> {
        let twin = self.mirrors.get(id).and_then(|mirror| mirror.twin.as_ref());
        let pieces = twin.into_iter().flat_map(|twin| twin.reached.within(range.clone()));
        pieces.filter(|(_, reached)| **reached).map(|(piece, _)| piece).collect()
    }

    /// Brings into the mirror what work, which has finished, wrote to `range` under a write guard. Where the host has
    /// changed a byte too, the host's value stands.
    pub(super) fn merge_device_changes(&mut self, id: RegionId, range: Range<u64>) -> Result<()> {
        let stays_reached = self.is_reached_by_a_call(id, &range);
        if stays_reached {
            self.reached_guards.insert(id);
        }
        let region = &self.space[id];
        let on_device = self.read_device(region.device, &region.addresses_of(&range))?;
        self.note(Reason::ReachedGuard, id, range.clone(), Purpose::HOST);
        let mirror = &mut *self.mirrors[id];
        let start = mirror.at(range.start);
        let twin = mirror.twin.as_mut().expect("bytes are given to work only through a twin");
        let given = &mut twin.bytes[indexes(&range)];
        let mut changed: Option<Range<u64>> = None;
        if *given != *on_device {
            for (index, (given, written)) in given.iter_mut().zip(on_device).enumerate() {
                if written == *given {
                    continue;
                }
                // SAFETY: the byte lies in the mirror, and a kernel has written it.
                unsafe {
                    if start.add(index).read() == *given {
                        start.add(index).write(written);
                    }
                }
                *given = written;
                let offset = range.start + index as u64;
                changed.get_or_insert(offset..offset).end = offset + 1;
            }
        }
        if let Some(watch) = &mut mirror.watch {
            for (piece, ()) in watch.pending.within(changed.unwrap_or_default()) {
                watch.written.add(piece);
            }
            watch.pending.remove(range.clone());
        }
        mirror.arrivals.remove(range.clone());
        twin.reached.insert(range, stays_reached);
        Ok(())
    }

    /// Forgets what work was given of a write guard that is closing.
    pub(super) fn drop_twin(&mut self, id: RegionId, range: Range<u64>) {
        let mirror = &mut self.mirrors[id];
        if let Some(twin) = &mut mirror.twin {
            twin.reached.remove(range);
        }
        mirror.twin.take_if(|twin| twin.reached.is_empty());
    }
}
