//! Streams as the fronts see them: making and ending them, and hearing of the program's own waits and events.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::error::{Result, Stop};
use super::gpu::Gpu;
use super::queue::{Queue, StreamName};
use super::state::{Engine, Helper, Resource, State};
use super::streams::{NewStream, StreamKind, is_done, record};
use crate::hip::{self, Event};
use crate::plan::{DeviceId, EventRecord, Order, Reason, Stamp, StreamClass, StreamId};

/// The work that some wait covers.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Scope {
    /// That of one stream.
    Stream(StreamId),
    /// All that new work on this stream would run after.
    Before(StreamId),
    /// That of a device.
    Device(DeviceId),
    /// All.
    Everything,
}

impl State {
    /// The stream that stands for any. Work on it may be on `device`.
    pub(super) fn unknown_stream(&mut self, device: DeviceId) -> StreamId {
        self.device(device).is_used = true;
        let new =
            NewStream { handle: hip::Stream::NULL, kind: StreamKind::Unknown, class: StreamClass::NonBlocking, device };
        let stream = self.unknown_stream.unwrap_or_else(|| self.add_stream(new, None));
        *self.unknown_stream.insert(stream)
    }

    pub(super) fn unfinished(&self, scope: Scope) -> Vec<Stamp> {
        let streams = &self.streams;
        match scope {
            Scope::Stream(stream) => streams.ends([stream].into_iter()),
            Scope::Before(stream) if streams.order.class(stream) == StreamClass::NonBlocking => {
                self.unfinished(Scope::Stream(stream))
            }
            Scope::Before(stream) => {
                streams.ends(streams.live().filter(|other| streams.order.are_serial(*other, stream)))
            }
            Scope::Device(device) => {
                let is_alone = self.devices.iter().filter(|device| device.is_used).count() == 1;
                let is_known = |stream: StreamId| is_alone || streams[stream].kind != StreamKind::Unknown;
                streams
                    .ends(streams.live().filter(|stream| streams.order.device(*stream) == device && is_known(*stream)))
            }
            Scope::Everything => streams.ends(streams.live()),
        }
    }

    /// Stops using a stream of the program's, without waiting for it.
    fn forget_stream(&mut self, stream: StreamId) {
        self.forget_launches(stream);
        self.streams[stream].queue.lock().name = None;
        if !self.streams[stream].uses_buffers {
            return self.streams.abandon(stream);
        }
        let end = self.streams[stream].queue.end();
        if !self.streams.order.is_finished(end) {
            let marked = self.streams.cover(end).map(drop);
            self.defer(marked);
        }
        self.streams.retire(stream);
    }
}

impl Engine {
    /// Makes a stream that follows no other.
    pub fn create_stream(&self, device: DeviceId) -> Result<(Arc<Queue>, hip::Stream)> {
        let mut state = self.lock();
        let stream = state.create_stream(device)?;
        Ok((state.streams[stream].queue.clone(), state.streams[stream].handle))
    }

    /// Takes up a stream of the program's that is not found by name.
    pub fn adopt_stream(&self, new: NewStream) -> Arc<Queue> {
        let mut state = self.lock();
        let stream = state.add_stream(new, None);
        state.streams[stream].queue.clone()
    }

    /// Waits for the work on a stream that has no name, and stops using it. One that the engine made is destroyed.
    pub fn retire_stream(&self, queue: &Queue) {
        let mut state = self.lock();
        state.forget_launches(queue.id);
        let waited = state.wait([queue.end()]);
        let stream = &state.streams[queue.id];
        let gpu: Arc<Gpu> = stream.gpu.clone();
        let handle = (stream.kind == StreamKind::Own).then_some(Resource::Stream(stream.handle));
        state.streams.retire(queue.id);
        match waited {
            Ok(waited) => {
                if waited {
                    state.note_wait(Reason::AwaitRelease, gpu.id);
                }
                state.release_after(&gpu, Vec::new(), handle.into_iter().collect());
            }
            Err(error) => {
                state.defer(Err(error));
                state.stranded.extend(handle.map(|handle| (gpu, handle)));
            }
        }
    }

    /// Waits for one stream, with whatever else was queued on its handle, or for all work.
    pub fn synchronize(&self, gpu: &Gpu, queue: Option<&Queue>) -> Result<()> {
        let mut state = self.lock();
        let awaited = queue.map_or_else(|| state.unfinished(Scope::Everything), |queue| vec![queue.advance()]);
        state.note_wait(Reason::Requested, gpu.id);
        state.wait(awaited)?;
        state.refresh_guards();
        gpu.health()?;
        state.deferred.take().map_or(Ok(()), Err)
    }

    fn lasting(&'static self, state: &State, stream: StreamId) -> &'static Queue {
        // SAFETY: an engine keeps each queue until it is dropped, which this one never is.
        unsafe { &*Arc::as_ptr(&state.streams[stream].queue) }
    }

    /// The program's stream of this name, if it is known.
    pub fn find_stream(&'static self, name: StreamName) -> Option<&'static Queue> {
        let state = self.lock();
        state.streams.named(name).map(|stream| self.lasting(&state, stream))
    }

    /// The program's stream of this name, which is `new` unless it is known.
    pub fn name_stream(&'static self, name: StreamName, new: NewStream) -> &'static Queue {
        let mut state = self.lock();
        let stream = state.streams.named(name).unwrap_or_else(|| state.add_stream(new, Some(name)));
        self.lasting(&state, stream)
    }

    /// Stands for a stream that is not known, of any device that has been used or of this one.
    pub fn unknown_stream(&'static self, device: DeviceId) -> &'static Queue {
        let mut state = self.lock();
        let stream = state.unknown_stream(device);
        self.lasting(&state, stream)
    }

    /// Whether `queue` stands for any stream.
    pub fn is_unknown(&self, queue: &Queue) -> bool {
        self.lock().streams[queue.id].kind == StreamKind::Unknown
    }

    /// Records an event on the program's `stream` of `device`, which links it to the null stream as any work would. Says
    /// whether it could.
    pub fn record_link(&self, device: DeviceId, stream: hip::Stream) -> bool {
        self.gpu(device).is_some_and(|gpu| record(&gpu, stream).is_ok())
    }

    /// The same, and says whether all the work before that event ends within moments. Only the runtime can tell: work may
    /// be unseen, or come from another thread at any time.
    pub fn falls_idle(&self, device: DeviceId, stream: hip::Stream) -> bool {
        /// Enough for an event on an idle stream.
        const PATIENCE: Duration = Duration::from_micros(200);
        /// A thread that is kept from running still asks this often.
        const FEWEST_QUERIES: usize = 16;
        let Some(event) = self.gpu(device).and_then(|gpu| record(&gpu, stream).ok()) else { return false };
        let start = Instant::now();
        let mut queries = (0..).take_while(|query| *query < FEWEST_QUERIES || start.elapsed() < PATIENCE);
        queries.any(|_| is_done(&event))
    }

    /// Comes before the program's stream of this name goes.
    pub fn forget_stream(&self, name: StreamName) {
        let mut state = self.lock();
        if let Some(stream) = state.streams.named(name) {
            state.forget_stream(stream);
        }
    }

    /// The device of a stream.
    pub fn device_of(&self, queue: &Queue) -> DeviceId {
        self.lock().streams.order.device(queue.id)
    }

    /// What a wait that begins now covers, and has not been seen to finish.
    pub fn unfinished(&self, scope: Scope) -> Vec<Stamp> {
        self.lock().unfinished(scope)
    }

    /// Hears that a wait of the program's has shown this work to have finished.
    pub fn finish(&self, finished: impl IntoIterator<Item = Stamp>) {
        let mut state = self.lock();
        for work in finished {
            state.streams.order.finish(work);
        }
        state.refresh_guards();
    }

    /// Uses what is known of the program's events.
    pub fn with_events<T>(&self, action: impl FnOnce(&mut Order) -> T) -> T {
        action(&mut self.lock().streams.order)
    }

    /// Comes before the program makes a stream wait for `event`. Gives the recording that it will wait for, if that is
    /// known.
    pub fn before_event_wait(&self, queue: &Queue, event: Event) -> Result<Option<EventRecord>> {
        let mut state = self.lock();
        let record = state.streams.order.record_of(event);
        let is_over = record.is_some_and(|record| state.streams.order.is_finished(record.work));
        if record.is_none() || !is_over && state.streams.order.has_gates() {
            state.mark_before_gate(queue.id)?;
        }
        Ok(record)
    }

    /// Comes after that call, if it succeeded.
    pub fn after_event_wait(&self, queue: &Queue, event: Event, record: Option<EventRecord>) {
        let order = &mut self.lock().streams.order;
        let wait = queue.advance();
        match record.filter(|record| order.record_of(event) == Some(*record)) {
            Some(record) => order.follow(wait, record.work),
            None => order.add_gate(wait),
        }
    }

    /// Comes before the first buffer. Kernels were not analysed until now, so any that is unfinished may wait for the host.
    pub fn assume_gates(&self) {
        let mut state = self.lock();
        for end in state.unfinished(Scope::Everything) {
            state.streams.order.add_gate(end);
        }
    }

    /// Comes before the first capture of the process begins. Only a wait for whole devices covers work on an unknown stream,
    /// and HIP allows none until the last capture has ended.
    pub fn before_captures(&self) -> Result<()> {
        let mut state = self.lock();
        let unknown = state
            .unknown_stream
            .filter(|stream| state.streams[*stream].uses_buffers && !state.streams.order.has_gates());
        let end = unknown.map(|stream| state.streams[stream].queue.end());
        state.wait(end).map(drop)
    }

    /// Comes before a call after which a stream may be capturing. Its launches leave the fast path, and what it has been
    /// given can still be waited for.
    pub fn before_capture(&self, queue: &Queue) -> Result<()> {
        self.lock().retry(|state| -> Result<(), Stop> {
            queue.lock().name = None;
            // A marker on the null stream would end the capture of a blocking one.
            state.mark_before_gate(queue.id)?;
            if state.streams[queue.id].uses_buffers && !state.streams.order.is_finished(queue.end()) {
                let relay = if state.streams.order.has_gates() { Helper::RelayOf(queue.id) } else { Helper::Relay };
                let relay = state.helper(state.streams.order.device(queue.id), relay)?;
                if state.streams[queue.id].kind == StreamKind::PerThread {
                    state.streams.mark(queue.id)?;
                }
                state.streams.move_markers(queue.id, relay)?;
            }
            Ok(())
        })
    }
}
