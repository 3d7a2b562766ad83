//! Copies from one buffer to another. Each byte is copied on the sides that hold it, so none crosses the link.

use std::ops::Range;
use std::sync::{Arc, LazyLock};

use super::error::{Error, Result};
use super::guards::{Guard, Intent};
use super::queue::Queue;
use super::state::{Engine, State};
use super::submit::Description;
use crate::plan::{ByteState, Demand, Expectation, Extent, Places, RegionId, Use, Work, length, overlap};

static NAME: LazyLock<Arc<str>> = LazyLock::new(|| "a copy between buffers".into());

/// Some bytes of a buffer.
#[derive(Debug, Clone)]
pub struct Bytes {
    /// The buffer.
    pub region: RegionId,
    /// Offsets in it.
    pub range: Range<u64>,
}

impl Bytes {
    fn guard(&self, intent: Intent) -> Guard {
        Guard { region: self.region, extent: Extent::of(self.range.clone()), intent, disjoint: false }
    }
}

/// Bytes to copy that are all in one state.
#[derive(Debug)]
struct Piece {
    to: Bytes,
    from: Bytes,
    state: ByteState,
}

impl State {
    /// Fails if the copy cannot go ahead, before anything has changed.
    fn pieces_to_copy(&self, to: &Bytes, from: &Bytes) -> Result<Vec<Piece>> {
        self.admit_host(from.region, &Demand::of(from.range.clone(), Use::READ))?;
        self.admit_host(to.region, &Demand::of(to.range.clone(), Use::WRITE))?;
        let source = self.space.mirrored(from.region);
        if to.region == from.region && overlap(&to.range, &from.range) {
            let Range { start, end } = from.range;
            return Err(Error::Buffer(format!("bytes {start}..{end} of {} overlap their own copy", source.name)));
        }
        if self.unseen.is_some() || self.space[to.region].device != self.space[from.region].device {
            // Guards are right whatever has happened to the bytes.
            let state = ByteState::only(Places::HOST, Expectation::Changed);
            return Ok(vec![Piece { to: to.clone(), from: from.clone(), state }]);
        }
        let pieces = source.validity.within(from.range.clone()).map(|(range, state)| {
            let start = to.range.start + (range.start - from.range.start);
            let to = Bytes { region: to.region, range: start..start + length(&range) };
            Piece { to, from: Bytes { region: from.region, range }, state }
        });
        Ok(pieces.collect())
    }
}

impl Engine {
    /// Copies `from` to as many bytes at `to`. What only the device holds is copied by work on `queue`, which is a stream
    /// of the destination's device.
    pub fn duplicate(&self, queue: &Queue, to: &Bytes, from: &Bytes) -> Result<()> {
        let state = self.lock();
        let pieces = state.pieces_to_copy(to, from)?;
        let reach_writes = state.space.reach_writes();
        drop(state);
        for piece in pieces {
            if piece.state.zero {
                self.reset(piece.to.region, piece.to.range, ByteState::ZERO)?;
            } else if piece.state.is_undefined() {
                self.reset(piece.to.region, piece.to.range, ByteState::UNDEFINED)?;
            } else if piece.state.valid == Places::HOST {
                self.copy_on_host(&piece)?;
            } else if piece.state.valid == Places::DEVICE {
                self.copy_on_device(queue, &piece)?;
            } else {
                self.copy_on_both_sides(queue, &piece, reach_writes)?;
            }
        }
        Ok(())
    }

    fn copy_on_host(&self, Piece { to, from, .. }: &Piece) -> Result<()> {
        let source = self.open(from.guard(Intent::Read))?;
        let copied = self.open(to.guard(Intent::Overwrite)).and_then(|destination| {
            // SAFETY: each guard gives this many bytes, and no other overlaps one that writes.
            unsafe { destination.copy_from_nonoverlapping(source, length(&to.range) as usize) };
            self.close(to.guard(Intent::Overwrite))
        });
        copied.and(self.close(from.guard(Intent::Read)))
    }

    fn copy_on_device(&self, queue: &Queue, Piece { to, from, .. }: &Piece) -> Result<()> {
        let state = self.lock();
        state.check_alive(to.region)?;
        state.check_alive(from.region)?;
        let destination = state.space[to.region].addresses_of(&to.range);
        let source = state.space[from.region].addresses_of(&from.range);
        let gpu = state.gpu_of(to.region).clone();
        let stream = state.streams[queue.id].handle;
        drop(state);

        let work = Work::of([(destination.clone(), Use::OVERWRITE), (source.clone(), Use::READ)]);
        let mut queued = Ok(());
        self.submit(queue, Description { name: &NAME, is_kernel: false }, &work, &mut || {
            // SAFETY: both ranges lie in buffers, which are not released before this work has been waited for.
            queued = gpu.call(|device| unsafe {
                device.copy_on_device(stream, destination.start, source.start, length(&source))
            });
            queued.is_ok()
        })?;
        queued
    }

    /// `reach_writes` is the count from when both sides of the source were seen to be equal.
    fn copy_on_both_sides(&self, queue: &Queue, piece: &Piece, reach_writes: u64) -> Result<()> {
        self.copy_on_host(piece)?;
        self.copy_on_device(queue, piece)?;
        let Bytes { region, range } = piece.to.clone();
        let mut state = self.lock();
        state.check_alive(region)?;
        // Another thread's work may have reached either buffer between the two copies.
        if state.space.reach_writes() == reach_writes && state.unseen.is_none() {
            state.disturb(Some(region), &Demand::of(range.clone(), Use::READ), None);
            state.space.arrive(region, range, Places::HOST);
        }
        Ok(())
    }

    /// Gives a buffer the name of the one that it replaces.
    pub fn pass_name(&self, to: RegionId, from: RegionId) {
        let mut state = self.lock();
        if state.space.get(to).is_some() && state.space.get(from).is_some() {
            state.space.mirrored_mut(to).name = state.space.mirrored(from).name.clone();
        }
    }
}
