//! Queues of work.

use std::fmt;
use std::sync::Arc;

use super::engine::{Engine, Queue, StreamKind};
use super::{Context, Result};
use crate::hip;

/// A queue whose work runs in order. Clones are the same stream. Dropping the last waits for its work.
#[derive(Clone)]
pub struct Stream(Arc<Inner>);

struct Inner {
    engine: Arc<Engine>,
    queue: Arc<Queue>,
}

impl Stream {
    pub(super) fn create(engine: &Arc<Engine>) -> Result<Self> {
        Ok(Self::wrap(engine, engine.link.call(|device| device.create_stream())?, StreamKind::Own))
    }

    pub(super) fn wrap(engine: &Arc<Engine>, handle: hip::Stream, kind: StreamKind) -> Self {
        Self(Arc::new(Inner { engine: engine.clone(), queue: engine.add_stream(handle, kind) }))
    }

    /// The `hipStream_t`, for a library to queue work on. Give that work buffers through
    /// [`Buffer::lend`](super::Buffer::lend).
    pub fn raw(&self) -> hip::Stream {
        self.0.queue.handle
    }

    /// Waits for everything queued on it, also through [`raw`](Self::raw).
    ///
    /// # Errors
    /// As [`Context::synchronize`].
    pub fn synchronize(&self) -> Result<()> {
        self.0.engine.synchronize(Some(&self.0.queue))
    }

    /// Its queue, if it is a stream of `context`.
    #[inline]
    pub(super) fn queue_in(&self, context: &Context) -> Option<&Queue> {
        Arc::ptr_eq(&self.0.engine, &context.0.engine).then_some(&self.0.queue)
    }

    #[inline]
    pub(super) fn queue(&self) -> &Queue {
        &self.0.queue
    }
}

impl Drop for Inner {
    fn drop(&mut self) {
        self.engine.retire_stream(&self.queue);
    }
}

impl fmt::Debug for Stream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.raw().fmt(f)
    }
}
