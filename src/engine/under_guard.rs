//! Work that may use bytes while a write guard on them is open.
//!
//! It gets them as they are at that moment, and a twin keeps what it was given. If it may also write them, which only its
//! reach can, the twin later tells its changes from the host's.

use std::ops::Range;

use super::error::{Result, Stop};
use super::ledger::Purpose;
use super::mirror::{Twin, indexes, map};
use super::state::State;
use crate::plan::{Extent, Holder, RangeSet, Reason, RegionId, Spans, StreamId, Use};

/// More copies than this might fill a queue that a gate holds up, and the call would then block for ever.
const MOST_RUNS: usize = 1024;

impl State {
    fn twin(&mut self, id: RegionId) -> &mut Twin {
        self.mirrors[id].twin.as_mut().expect("bytes are given to work only through a twin")
    }

    /// Queues the upload of the present bytes of the write guards on `range`, where the device has not been given them.
    pub(super) fn show_guards(
        &mut self,
        stream: StreamId,
        id: RegionId,
        range: Range<u64>,
        usage: Use,
        purpose: Purpose<'_>,
    ) -> Result<(), Stop> {
        let guarded: Vec<_> = self.space.mirrored(id).holds.shared_with_work(range, true).collect();
        for guard in guarded {
            if self.mirrors[id].twin.is_none() {
                self.mirrors[id].twin = Some(Twin { bytes: map(self.space[id].size())?, reached: Spans::new() });
            }
            let pieces = self.twin(id).reached.pieces(guard.clone()).map(|(piece, reached)| (piece, reached.copied()));
            for (piece, reached) in pieces.collect::<Vec<_>>() {
                self.show(stream, id, piece, reached, purpose)?;
            }
            if usage.writes() {
                self.twin(id).reached.insert(guard, true);
                self.reached_guards.insert(id);
            }
        }
        Ok(())
    }

    fn show(
        &mut self,
        stream: StreamId,
        id: RegionId,
        range: Range<u64>,
        reached: Option<bool>,
        purpose: Purpose<'_>,
    ) -> Result<(), Stop> {
        // SAFETY: the range lies in the mirror. The host may be changing it, and any of its values will do.
        let present = unsafe { self.mirrors[id].bytes(&range) };
        if reached.is_some() && self.twin(id).bytes[indexes(&range)] == *present {
            return Ok(());
        }
        if reached == Some(true) {
            let writers = self.writers(id, range.clone());
            if !writers.is_empty() && self.has_lasting_gates && self.streams.order.has_gates() {
                return self.show_changes(stream, id, range, purpose);
            } else if !writers.is_empty() {
                return Err(Stop::Wait(writers));
            }
            self.merge_device_changes(id, range.clone())?;
        }
        self.upload_through_twin(stream, id, range, false, purpose)
    }

    /// Queues the upload of just the bytes that the host has changed, which keeps what unfinished work writes to the others.
    /// It takes a copy for each run of them, and no wait.
    fn show_changes(
        &mut self,
        stream: StreamId,
        id: RegionId,
        range: Range<u64>,
        purpose: Purpose<'_>,
    ) -> Result<(), Stop> {
        // The host's values would hide what work has written to the same bytes.
        self.note_writes(id, range.clone())?;
        // SAFETY: as in `show`.
        let present = unsafe { self.mirrors[id].bytes(&range) };
        let pairs = range.clone().zip(present.iter().zip(&self.twin(id).bytes[indexes(&range)]));
        let changed: RangeSet = pairs.filter(|(_, (now, given))| now != given).map(|(at, _)| at..at + 1).collect();
        if changed.ranges().nth(MOST_RUNS).is_some() {
            return Err(self.conflict(id, (range, Holder::WriteGuard), purpose).into());
        }
        for run in changed.ranges() {
            self.upload_through_twin(stream, id, run, true, purpose)?;
        }
        Ok(())
    }

    /// Queues the upload of the present bytes of `range`, and keeps them in the twin.
    fn upload_through_twin(
        &mut self,
        stream: StreamId,
        id: RegionId,
        range: Range<u64>,
        is_reached: bool,
        purpose: Purpose<'_>,
    ) -> Result<(), Stop> {
        self.order(stream, Some(id), range.clone(), Use::OVERWRITE, purpose)?;
        let mut twin = self.mirrors[id].twin.take().expect("the caller has made it");
        twin.reached.remove(range.clone());
        // SAFETY: as in `show`.
        twin.bytes[indexes(&range)].copy_from_slice(unsafe { self.mirrors[id].bytes(&range) });
        let queued = self.upload_staged(stream, id, Extent::of(range.clone()), &twin.bytes[indexes(&range)]);
        if queued.is_ok() {
            twin.reached.insert(range.clone(), is_reached);
        }
        self.mirrors[id].twin = Some(twin);
        queued?;
        self.note(Reason::UnderGuard, id, range, purpose);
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
        twin.reached.insert(range, false);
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
