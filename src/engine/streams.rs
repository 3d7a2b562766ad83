//! The streams that an engine knows, and the events by which their work is waited for.
//!
//! A launch records no event. A *marker* is recorded at a stream's end when something has to wait, and before work that
//! may hold the stream up.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use rustc_hash::{FxHashMap, FxHashSet};

use super::error::{Result, Stop};
use super::gpu::{Gpu, OwnedEvent};
use super::queue::{Queue, StreamName};
use crate::hip;
use crate::plan::{DeviceId, Order, Stamp, StreamClass, StreamId};

/// How many markers of unfinished work a stream keeps while there is no gate.
const MARKERS_KEPT: usize = 64;
/// Streams that have gone with work unfinished are asked about once there are this many.
const FEWEST_TO_SWEEP: usize = 32;

/// Whose a stream is, and who can name it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum StreamKind {
    /// Created by the engine.
    Own,
    /// The program's, and valid on every thread.
    Program,
    /// Named by a handle that means another stream on other threads.
    PerThread,
    /// Any stream at all. The host waits for what its work needs, and only a wait for whole devices covers that work.
    Unknown,
}

/// A stream that the engine is told of.
#[derive(Debug, Clone, Copy)]
pub struct NewStream {
    /// Its handle.
    pub handle: hip::Stream,
    /// Whose it is.
    pub kind: StreamKind,
    /// Which streams it follows by HIP's rules.
    pub class: StreamClass,
    /// Its device.
    pub device: DeviceId,
}

/// An event that stands for a stream's work up to a position.
#[derive(Debug, Clone)]
pub(super) struct Marker {
    pub position: u64,
    pub event: Arc<OwnedEvent>,
    /// The event was recorded on another stream, which follows this one.
    is_relayed: bool,
}

#[derive(Debug)]
pub(super) struct Stream {
    pub queue: Arc<Queue>,
    pub handle: hip::Stream,
    pub kind: StreamKind,
    pub gpu: Arc<Gpu>,
    /// Whether any of its work has used a buffer.
    pub uses_buffers: bool,
    /// Where it had got to when it was last to be marked. Once it has gone, no work on buffers lies beyond.
    last_marked: u64,
    name: Option<StreamName>,
    is_retired: bool,
    markers: VecDeque<Marker>,
}

impl Stream {
    /// Whether any thread can record an event on it, at any time.
    pub fn can_be_marked(&self) -> bool {
        self.kind == StreamKind::Own || self.kind == StreamKind::Program && !self.is_retired
    }
}

#[derive(Debug, Default)]
pub(super) struct Streams {
    pub order: Order,
    slots: Vec<Stream>,
    by_name: FxHashMap<StreamName, StreamId>,
    /// All but the vacant ones.
    live: FxHashSet<StreamId>,
    /// Those that have gone with work unfinished.
    retired: Vec<StreamId>,
    sweep_at: usize,
    vacant: Vec<StreamId>,
}

impl std::ops::Index<StreamId> for Streams {
    type Output = Stream;

    fn index(&self, id: StreamId) -> &Stream {
        &self.slots[id as usize]
    }
}

impl Streams {
    pub fn add(&mut self, new: NewStream, name: Option<StreamName>, gpu: Arc<Gpu>, epoch: &Arc<AtomicU64>) -> StreamId {
        if self.retired.len() >= self.sweep_at.max(FEWEST_TO_SWEEP) {
            self.sweep();
        }
        let reused = self.vacant.pop();
        let id = reused.unwrap_or(self.slots.len() as StreamId);
        let stream = Stream {
            queue: reused.map_or_else(|| Arc::new(Queue::new(id, epoch.clone())), |id| self[id].queue.clone()),
            handle: new.handle,
            kind: new.kind,
            gpu,
            uses_buffers: false,
            last_marked: 0,
            name,
            is_retired: false,
            markers: VecDeque::new(),
        };
        match reused {
            Some(id) => self.slots[id as usize] = stream,
            None => self.slots.push(stream),
        }
        self.order.open(id, new.class, new.device);
        self.by_name.extend(name.map(|name| (name, id)));
        self.live.insert(id);
        id
    }

    pub fn named(&self, name: StreamName) -> Option<StreamId> {
        self.by_name.get(&name).copied()
    }

    pub fn live(&self) -> impl Iterator<Item = StreamId> {
        self.live.iter().copied()
    }

    pub fn note_buffer_use(&mut self, id: StreamId) {
        self.slots[id as usize].uses_buffers = true;
    }

    /// Stops using a stream, which has no settled launch. Its unfinished work can still be waited for, by its markers.
    pub fn retire(&mut self, id: StreamId) {
        let stream = &mut self.slots[id as usize];
        stream.is_retired = true;
        if let Some(name) = stream.name.take() {
            self.by_name.remove(&name);
        }
        if self.order.is_finished(stream.queue.end()) {
            self.vacate(id);
        } else {
            self.retired.push(id);
        }
    }

    /// Like [`Self::retire`], for a stream whose work no longer matters.
    pub fn abandon(&mut self, id: StreamId) {
        self.order.abandon(self[id].queue.end());
        if !self[id].is_retired {
            self.retire(id);
        }
    }

    fn vacate(&mut self, id: StreamId) {
        self.slots[id as usize].markers = VecDeque::new();
        self.live.remove(&id);
        self.vacant.push(id);
    }

    /// Frees the indexes of retired streams whose work has finished by now.
    pub fn sweep(&mut self) {
        for id in std::mem::take(&mut self.retired) {
            let end = self[id].queue.end();
            let needed = if self[id].kind == StreamKind::PerThread { self[id].last_marked } else { end.position };
            if self.poll(Stamp { position: needed, ..end }) {
                self.order.abandon(end);
                self.vacate(id);
            } else {
                self.retired.push(id);
            }
        }
        self.sweep_at = 2 * self.retired.len();
    }

    /// The last work of each of these streams, unless it has finished.
    pub fn ends(&self, streams: impl Iterator<Item = StreamId>) -> Vec<Stamp> {
        streams.map(|id| self[id].queue.end()).filter(|end| !self.order.is_finished(*end)).collect()
    }

    /// Whether waiting for `work` means waiting for all of one of the engine's own streams. A copy queued there then
    /// costs no second wait.
    pub fn can_carry_copy(&self, work: Stamp) -> bool {
        self[work.stream].kind == StreamKind::Own && self.find_marker(work).is_none()
    }

    /// The earliest marker that covers `work`.
    pub fn find_marker(&self, work: Stamp) -> Option<&Marker> {
        self[work.stream].markers.iter().find(|marker| marker.position >= work.position)
    }

    /// The work that each of a stream's markers ends with, oldest first.
    pub fn marked(&self, id: StreamId) -> impl Iterator<Item = Stamp> {
        self[id].markers.iter().map(move |marker| Stamp { stream: id, position: marker.position })
    }

    /// Whether any gate is left once the markers that there are have been asked.
    pub fn has_closed_gates(&mut self) -> bool {
        for gate in self.order.gates().collect::<Vec<_>>() {
            self.poll(gate);
        }
        self.order.has_gates()
    }

    /// Whether the host knows, or a marker now tells it, that `work` has finished.
    pub fn poll(&mut self, work: Stamp) -> bool {
        if !self.order.is_finished(work)
            && let Some(marker) = self.find_marker(work).filter(|marker| is_done(&marker.event))
        {
            self.order.finish(Stamp { position: marker.position, ..work });
        }
        self.order.is_finished(work)
    }

    /// Records a marker at the end of a stream whose handle is valid on this thread.
    pub fn mark(&mut self, id: StreamId) -> Result<()> {
        while let Some(oldest) = self[id].markers.front().map(|marker| Stamp { stream: id, position: marker.position })
        {
            let is_full = self[id].markers.len() >= MARKERS_KEPT;
            // The next marker covers for one that is dropped, unless a gate lies between them.
            let is_spare = self.order.is_finished(oldest) || is_full && (!self.order.has_gates() || self.poll(oldest));
            if !is_spare {
                break;
            }
            self.slots[id as usize].markers.pop_front();
        }
        let stream = &mut self.slots[id as usize];
        let position = stream.queue.end().position;
        stream.last_marked = position;
        let event = record(&stream.gpu, stream.handle)?;
        stream.markers.push_back(Marker { position, event, is_relayed: false });
        Ok(())
    }

    /// The earliest marker that covers `work`, recorded now if need be. There is none if its stream cannot be named.
    pub fn cover(&mut self, work: Stamp) -> Result<Option<Marker>> {
        if self.find_marker(work).is_none() && self[work.stream].can_be_marked() {
            self.mark(work.stream)?;
        }
        Ok(self.find_marker(work).cloned())
    }

    /// Makes later work on `stream` run after `work`.
    pub fn follow(&mut self, stream: StreamId, work: Stamp) -> Result<(), Stop> {
        let marker = if self[stream].kind == StreamKind::Unknown { None } else { self.cover(work)? };
        let Marker { position, event, .. } = marker.ok_or_else(|| Stop::Wait([work].into()))?;
        let waiting = &self[stream];
        // SAFETY: the event is the engine's, and the stream is in use by the caller.
        waiting.gpu.call(|device| unsafe { device.follow(waiting.handle, event.event) })?;
        let wait = waiting.queue.advance();
        self.order.follow(wait, Stamp { position, ..work });
        Ok(())
    }

    /// Replaces a stream's markers by ones on `relay` that follow them and all its work. HIP refuses to wait for an event while
    /// the stream that it was recorded on is capturing.
    pub fn move_markers(&mut self, id: StreamId, relay: StreamId) -> Result<(), Stop> {
        self.cover(self[id].queue.end())?;
        // Moved again, a marker would stand behind all later ones.
        let first = self[id].markers.partition_point(|marker| marker.is_relayed);
        for index in first..self[id].markers.len() {
            let position = self[id].markers[index].position;
            self.follow(relay, Stamp { stream: id, position })?;
            let event = record(&self[relay].gpu, self[relay].handle)?;
            self.slots[id as usize].markers[index] = Marker { position, event, is_relayed: true };
        }
        Ok(())
    }
}

pub(super) fn record(gpu: &Arc<Gpu>, stream: hip::Stream) -> Result<Arc<OwnedEvent>> {
    let owned = OwnedEvent::new(gpu)?;
    // SAFETY: the event is this device's, and the caller knows the stream to be valid.
    gpu.call(|device| unsafe { device.record(owned.event, stream) })?;
    Ok(Arc::new(owned))
}

/// A failure to ask leaves the work unfinished, and a later wait reports it.
pub(super) fn is_done(owned: &OwnedEvent) -> bool {
    // SAFETY: the event is this device's.
    owned.gpu.call(|device| unsafe { device.is_done(owned.event) }).unwrap_or(false)
}
