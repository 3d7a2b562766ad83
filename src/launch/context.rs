//! One device, with the buffers and streams on it.

use std::fmt;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;

use super::stream::Stream;
use crate::backend::{Device, Rocm, Simulator};
use crate::engine::{Engine, Gpu, NewStream, Options, Result, StreamKind};
use crate::hip;
use crate::plan::{Decision, Stats, StreamClass};

/// One device, with the buffers and streams on it. Clones are the same context, and any thread may use one. It lives
/// as long as anything made from it.
#[derive(Clone)]
pub struct Context(Arc<Inner>);

struct Inner {
    device: Arc<dyn Device>,
    stream: Stream,
    gpu: Arc<Gpu>,
    engine: Arc<Engine>,
}

impl Context {
    /// The context of the GPU with this index. There is one for each GPU: while it lives, this returns it again.
    ///
    /// # Errors
    /// The error says whether the library or the GPU is missing, and what to do. The simulator is never used instead.
    pub fn rocm(index: u32) -> Result<Self> {
        static OPEN: Mutex<Vec<(u32, Weak<Inner>)>> = Mutex::new(Vec::new());
        let mut open = OPEN.lock();
        if let Some(inner) = open.iter().find(|(other, _)| *other == index).and_then(|(_, inner)| inner.upgrade()) {
            return Ok(Self(inner));
        }
        let context = Self::with_device(Arc::new(Rocm::open(index)?))?;
        open.retain(|(other, _)| *other != index);
        open.push((index, Arc::downgrade(&context.0)));
        Ok(context)
    }

    /// The number of GPUs that [`rocm`](Self::rocm) can open.
    ///
    /// # Errors
    /// ROCm's runtime is missing or cannot be used.
    pub fn device_count() -> Result<u32> {
        Ok(Rocm::count()?)
    }

    /// A context on a new simulated GPU of this target, such as `gfx942`.
    pub fn simulator(target: &str) -> Result<Self> {
        Self::with_device(Arc::new(Simulator::new(target)?))
    }

    /// Like [`simulator`](Self::simulator), but every access of every kernel is checked against what was predicted.
    /// A violation fails the next wait.
    pub fn checked_simulator(target: &str) -> Result<Self> {
        Self::with_device(Arc::new(Simulator::new(target)?.checked()))
    }

    /// A context on any device.
    pub fn with_device(device: Arc<dyn Device>) -> Result<Self> {
        let engine = Arc::new(Engine::new([Ok(device)], Options::default()));
        let gpu = engine.gpu(0).expect("it was given one device");
        Self::on_engine(engine, gpu)
    }

    /// A context on one of an engine's devices.
    pub(crate) fn on_engine(engine: Arc<Engine>, gpu: Arc<Gpu>) -> Result<Self> {
        let device = gpu.backend()?.clone();
        let stream = Stream::create(&engine, &gpu)?;
        Ok(Self(Arc::new(Inner { device, stream, gpu, engine })))
    }

    /// The device, which knows its name, its target and the bytes that crossed the link.
    pub fn device(&self) -> &Arc<dyn Device> {
        &self.0.device
    }

    /// The stream of [`Kernel::launch`](super::Kernel::launch). It is not HIP's null stream, and waits for no other.
    #[inline]
    pub fn stream(&self) -> &Stream {
        &self.0.stream
    }

    /// Makes another stream. Work on two streams waits only where it touches the same bytes and one of them writes.
    pub fn new_stream(&self) -> Result<Stream> {
        Stream::create(&self.0.engine, self.gpu())
    }

    /// Wraps a stream of the program's, which is not destroyed when the result goes.
    ///
    /// # Safety
    /// `raw` is a stream of this device, or the null stream. It lives as long as the result, and does not capture a
    /// graph meanwhile. The result for `hipStreamPerThread` is used on this thread only.
    pub unsafe fn adopt_stream(&self, raw: hip::Stream) -> Stream {
        let kind = if raw == hip::Stream::PER_THREAD { StreamKind::PerThread } else { StreamKind::Program };
        let new = NewStream { handle: raw, kind, class: StreamClass::NonBlocking, device: self.gpu().id };
        Stream::wrap(&self.0.engine, self.gpu(), self.engine().adopt_stream(new), raw)
    }

    /// Waits for all the work of the context.
    ///
    /// # Errors
    /// Besides its own, it returns the first error that a destructor has met since the last call.
    pub fn synchronize(&self) -> Result<()> {
        self.engine().synchronize(self.gpu(), None)
    }

    /// Every copy and wait so far, made or skipped, counted by reason.
    pub fn stats(&self) -> Stats {
        self.engine().stats(self.gpu().id)
    }

    /// The last 1,024 decisions, oldest first. A launch that finds a buffer just as the same launch left it is counted
    /// in [`stats`](Self::stats), but not listed again.
    pub fn decisions(&self) -> Vec<Decision> {
        self.engine().decisions(self.gpu().id)
    }

    /// Treats every buffer that a launch is given as read and written in full, as a runtime must that knows nothing of
    /// its kernels. It is for measuring what that knowledge saves.
    pub fn assume_read_write(&self, assume: bool) {
        self.engine().assume_read_write(assume);
    }

    /// Its engine, for tests that tell it of work as the shim does.
    #[cfg(feature = "internals")]
    pub fn shared_engine(&self) -> Arc<Engine> {
        self.0.engine.clone()
    }

    #[inline]
    pub(super) fn engine(&self) -> &Engine {
        &self.0.engine
    }

    #[inline]
    pub(crate) fn gpu(&self) -> &Arc<Gpu> {
        &self.0.gpu
    }

    /// A number that no other live context has.
    #[inline]
    pub(super) fn id(&self) -> usize {
        Arc::as_ptr(&self.0) as usize
    }
}

impl fmt::Debug for Context {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Context").field(&self.device().name()).finish()
    }
}
