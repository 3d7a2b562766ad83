//! Queues of work.

use std::fmt;
use std::sync::Arc;

use crate::engine::{Engine, Gpu, Queue, Result};
use crate::hip;

/// A queue whose work runs in order. Clones are the same stream. Dropping the last waits for its work.
#[derive(Clone)]
pub struct Stream(Arc<Inner>);

struct Inner {
    queue: Arc<Queue>,
    handle: hip::Stream,
    gpu: Arc<Gpu>,
    engine: Arc<Engine>,
}

impl Stream {
    pub(super) fn create(engine: &Arc<Engine>, gpu: &Arc<Gpu>) -> Result<Self> {
        let (queue, handle) = engine.create_stream(gpu.id)?;
        Ok(Self::wrap(engine, gpu, queue, handle))
    }

    pub(super) fn wrap(engine: &Arc<Engine>, gpu: &Arc<Gpu>, queue: Arc<Queue>, handle: hip::Stream) -> Self {
        Self(Arc::new(Inner { queue, handle, gpu: gpu.clone(), engine: engine.clone() }))
    }

    /// The `hipStream_t`, for a library to queue work on. Give that work buffers through
    /// [`Buffer::lend`](super::Buffer::lend).
    #[inline]
    pub fn raw(&self) -> hip::Stream {
        self.0.handle
    }

    /// Waits for everything queued on it, also through [`raw`](Self::raw).
    ///
    /// # Errors
    /// As [`Context::synchronize`](super::Context::synchronize).
    pub fn synchronize(&self) -> Result<()> {
        self.0.engine.synchronize(&self.0.gpu, Some(&self.0.queue))
    }

    /// Its queue, if it is a stream of the context that has `gpu`.
    #[inline]
    pub(super) fn queue_on(&self, gpu: &Arc<Gpu>) -> Option<&Queue> {
        Arc::ptr_eq(&self.0.gpu, gpu).then_some(&self.0.queue)
    }

    pub(super) fn gpu(&self) -> &Arc<Gpu> {
        &self.0.gpu
    }

    pub(super) fn engine(&self) -> &Engine {
        &self.0.engine
    }

    #[inline]
    pub(super) fn queue(&self) -> &Queue {
        &self.0.queue
    }
}

impl Drop for Inner {
    fn drop(&mut self) {
        // A reset has given its queue to another.
        if !self.gpu.is_reset() {
            self.engine.retire_stream(&self.queue);
        }
    }
}

impl fmt::Debug for Stream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.raw().fmt(f)
    }
}
