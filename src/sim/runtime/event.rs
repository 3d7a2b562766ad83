//! Events.

use std::sync::{Arc, OnceLock};

use super::progress::POLLS;
use super::stream::Point;
use super::{Result, Runtime, State, Work};
use crate::hip::{self, Event, GraphNode, Status, Stream};

pub(super) struct Record {
    device: u32,
    timing: bool,
    pub mark: Mark,
}

/// Where an event was last recorded.
#[derive(Clone)]
pub(super) enum Mark {
    Nowhere,
    /// In a queue. The cell receives the modelled time, for an event with timing.
    Queued(Point, Option<Arc<OnceLock<u64>>>),
    /// In a capture, behind these nodes.
    Captured(hip::Graph, Vec<GraphNode>),
}

impl State {
    pub(super) fn event(&mut self, event: Event) -> Result<&mut Record> {
        self.events.get_mut(&event).ok_or(Status::INVALID_HANDLE)
    }

    /// The point that an event stands for, if any. One that is part of a running capture stands for no work yet.
    fn event_point(&mut self, event: Event) -> Result<Option<Point>> {
        match self.event(event)?.mark.clone() {
            Mark::Queued(point, _) => Ok(Some(point)),
            Mark::Captured(graph, _) if self.captures.contains_key(&graph) => {
                self.invalidate_capture(graph);
                Err(Status::CAPTURED_EVENT)
            }
            _ => Ok(None),
        }
    }

    pub(super) fn record(&mut self, event: Event, stream: Stream) -> Result {
        let time = self.event(event)?.timing.then(Arc::default);
        let point = self.enqueue(stream, Work::Marker(time.clone()), &[])?;
        self.event(event)?.mark = Mark::Queued(point, time);
        Ok(())
    }

    pub(super) fn follow(&mut self, stream: Stream, event: Event) -> Result {
        let point = self.event_point(event)?;
        self.enqueue(stream, Work::Marker(None), point.as_slice()).map(drop)
    }
}

impl Runtime {
    /// A new event, which counts as finished until it is recorded.
    pub fn create_event(&self, device: u32, timing: bool) -> Result<Event> {
        let mut state = self.lock();
        state.device(device)?;
        let event = Event(state.new_handle());
        state.events.insert(event, Record { device, timing, mark: Mark::Nowhere });
        Ok(event)
    }

    /// Makes the handle invalid. Streams that wait for the event still do.
    pub fn destroy_event(&self, event: Event) -> Result {
        self.lock().events.remove(&event).map(drop).ok_or(Status::INVALID_HANDLE)
    }

    /// Makes the event stand for all that new work on the stream would follow.
    pub fn record_event(&self, event: Event, stream: Stream) -> Result {
        let mut state = self.lock();
        let device = state.event(event)?.device;
        if state.is_capturing(stream)? {
            return state.capture_record(event, stream);
        }
        if state.stream(stream)?.info.device != device {
            return Err(Status::INVALID_HANDLE);
        }
        state.record(event, stream)?;
        self.relieve(state, stream);
        Ok(())
    }

    /// Makes later work on the stream follow what the event stands for now.
    pub fn wait_event(&self, stream: Stream, event: Event) -> Result {
        let mut state = self.lock();
        state.stream(stream)?;
        if !state.capture_wait(stream, event)? {
            state.follow(stream, event)?;
            self.relieve(state, stream);
        }
        Ok(())
    }

    /// Whether the event was last recorded on a stream other than a null one, and outside a capture.
    pub fn is_on_created_stream(&self, event: Event) -> Result<bool> {
        let mut state = self.lock();
        let Mark::Queued(point, _) = state.event(event)?.mark else { return Ok(false) };
        Ok(state.devices.iter().all(|device| device.null_stream != point.stream))
    }

    /// Waits for an event.
    pub fn synchronize_event(&self, event: Event) -> Result {
        let mut state = self.lock();
        let (device, point) = (state.event(event)?.device, state.event_point(event)?);
        self.wait(state, point.as_slice()).health(device)
    }

    /// `Ok` if the event has finished, else [`Status::NOT_READY`]. Asking again and again makes it finish.
    pub fn query_event(&self, event: Event) -> Result {
        let mut state = self.lock();
        let device = state.event(event)?.device;
        state.event_point(event)?.map_or(Ok(()), |point| self.poll(state, point, device))
    }

    /// The modelled milliseconds between two finished events, which are the same from run to run.
    pub fn elapsed(&self, start: Event, stop: Event) -> Result<f32> {
        let device = |event| self.lock().event(event).map(|record| record.device);
        if device(start)? != device(stop)? {
            return Err(Status::INVALID_HANDLE);
        }
        let cell = |event| match &self.lock().event(event)?.mark {
            Mark::Queued(_, Some(time)) => Ok(time.clone()),
            _ => Err(Status::INVALID_HANDLE),
        };
        let cells = [cell(start)?, cell(stop)?];
        self.query_event(stop)?;
        // Programs wait only for `stop`. On a GPU, a `start` in another stream has finished by then too.
        (1..POLLS).fold(self.query_event(start), |answer, _| answer.or_else(|_| self.query_event(start)))?;
        let [start, stop] = cells.map(|time| time.get().copied().unwrap_or(0));
        Ok((stop.wrapping_sub(start) as i64 as f64 / 1e6) as f32)
    }
}
