//! Points in a stream, to wait for and to time.

use std::fmt;
use std::time::Duration;

use super::stream::Stream;
use crate::engine::{Error, Result};
use crate::hip;
use crate::plan::Stamp;

/// The end of what a [`Stream`] had been given when [`Stream::record`] was called.
pub struct Event {
    handle: hip::Event,
    stream: Stream,
    work: Stamp,
}

impl Stream {
    /// Marks the end of the work queued so far.
    pub fn record(&self) -> Result<Event> {
        let handle = self.gpu().call(|device| device.create_timed_event())?;
        let event = Event { handle, stream: self.clone(), work: self.queue().end() };
        // SAFETY: the event is this device's, and the stream is alive.
        self.gpu().call(|device| unsafe { device.record(handle, self.raw()) })?;
        Ok(event)
    }

    /// Makes later work wait for `event`. Buffers need none of this; it is for [`Plain`](super::Plain) memory.
    pub fn wait_for(&self, event: &Event) -> Result<()> {
        event.check_context(self)?;
        // SAFETY: both are this device's, and alive.
        self.gpu().call(|device| unsafe { device.follow(self.raw(), event.handle) })
    }
}

impl Event {
    /// Waits for the work before it.
    pub fn synchronize(&self) -> Result<()> {
        // SAFETY: the event is this device's.
        self.stream.gpu().call(|device| unsafe { device.wait(self.handle) })?;
        self.stream.engine().finish([self.work]);
        Ok(())
    }

    /// Whether the work before it has finished.
    pub fn is_done(&self) -> Result<bool> {
        // SAFETY: the event is this device's.
        self.stream.gpu().call(|device| unsafe { device.is_done(self.handle) })
    }

    /// The device's time from `start` to this event, or zero if `start` came later. It waits for both.
    pub fn since(&self, start: &Self) -> Result<Duration> {
        start.check_context(&self.stream)?;
        start.synchronize()?;
        self.synchronize()?;
        // SAFETY: both events are this device's.
        let milliseconds =
            self.stream.gpu().call(|device| unsafe { device.milliseconds(start.handle, self.handle) })?;
        Ok(Duration::try_from_secs_f64(f64::from(milliseconds) / 1e3).unwrap_or_default())
    }

    fn check_context(&self, stream: &Stream) -> Result<()> {
        self.stream.queue_on(stream.gpu()).map(drop).ok_or(Error::ForeignEvent)
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        // SAFETY: the event is this device's, and HIP keeps it for the streams that still wait for it.
        let destroyed = self.stream.gpu().call_even_if_lost(|device| unsafe { device.destroy_event(self.handle) });
        self.stream.engine().defer(destroyed);
    }
}

impl fmt::Debug for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.handle.fmt(f)
    }
}
