//! What the launcher needs from a device.

use std::ffi::CStr;
use std::fmt::Debug;
use std::ops::Range;
use std::ptr::NonNull;

use super::{Error, Grid, Result};
use crate::analysis::Prediction;
use crate::code::{CodeObject, Target};
use crate::hip::{Event, Function, Module, Status, Stream};
use crate::isa::Backing;

/// Bytes that crossed the link, as the device counted them.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Traffic {
    /// Host to device.
    pub h2d_bytes: u64,
    /// Device to host.
    pub d2h_bytes: u64,
}

/// Equal runs of bytes at equal distances, laid out alike on both sides of a copy.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Rows {
    /// Bytes in each run.
    pub width: u64,
    /// Bytes from the start of one run to the start of the next.
    pub pitch: u64,
    /// The number of runs.
    pub count: u64,
}

impl Rows {
    /// One run.
    pub fn one(width: u64) -> Self {
        Self { width, pitch: width, count: 1 }
    }

    /// The bytes in all runs.
    pub fn bytes(self) -> u64 {
        self.width * self.count
    }
}

/// An allocation that the runtime knows.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Located {
    /// Its addresses.
    pub range: Range<u64>,
    /// Its kind of memory, as this device sees it.
    pub backing: Backing,
}

/// One launch.
#[derive(Debug, Clone, Copy)]
pub struct Dispatch<'a> {
    /// The kernel.
    pub function: Function,
    /// The stream to queue it on.
    pub stream: Stream,
    /// Its workgroups.
    pub grid: &'a Grid,
    /// The explicit arguments, laid out as the metadata says.
    pub arguments: &'a [u8],
    /// What the planner took the launch to touch, if [`Device::checks_predictions`].
    pub prediction: Option<&'a Prediction>,
}

/// One GPU. A call that fails has had no effect, unless its error is [`Error::Lost`](super::Error::Lost).
///
/// # Safety
/// An implementation gives out host memory that is initialised, aligned to 256 bytes and the caller's alone. It
/// touches that memory only in the copies and kernels that it is given, and a wait succeeds only once the work before it
/// is over.
///
/// A caller of an `unsafe` method passes only handles and device memory that came from this device and were not
/// released. The host side of a copy may be any memory of the process. The caller
/// keeps what queued work uses alive, and leaves the host side of a copy alone, until it has waited for that work.
#[allow(clippy::missing_safety_doc, reason = "one contract, stated on the trait, covers every method")]
pub unsafe trait Device: Debug + Send + Sync {
    /// The back end and the GPU, for people to read.
    fn name(&self) -> &str;

    /// The code that it runs.
    fn target(&self) -> Target;

    /// The bytes copied so far.
    fn traffic(&self) -> Traffic;

    /// Whether it compares each launch with [`Dispatch::prediction`].
    fn checks_predictions(&self) -> bool {
        false
    }

    /// Whether its speed is not real, so that stated costs stand in for timings.
    fn states_costs(&self) -> bool {
        false
    }

    /// Allocates coarse-grained device memory.
    fn allocate(&self, size: u64) -> Result<u64>;

    /// Frees device memory.
    unsafe fn free(&self, address: u64) -> Result<()>;

    /// Allocates pinned host memory.
    fn allocate_host(&self, size: u64) -> Result<NonNull<u8>>;

    /// Frees pinned host memory.
    unsafe fn free_host(&self, memory: NonNull<u8>) -> Result<()>;

    /// Pins host memory that it did not allocate. The default refuses, and copies then use it as pageable memory.
    unsafe fn pin(&self, _memory: NonNull<u8>, _size: u64) -> Result<()> {
        Err(Error::of_call("pinning memory", Status::NOT_SUPPORTED, String::new()))
    }

    /// Ends what [`pin`](Self::pin) began. It may wait for all the work of the device.
    unsafe fn unpin(&self, _memory: NonNull<u8>) -> Result<()> {
        Ok(())
    }

    /// The allocation that holds `address`, whoever made it.
    fn locate(&self, address: u64) -> Option<Located>;

    /// Queues a copy to the device.
    unsafe fn upload(&self, stream: Stream, to: u64, from: *const u8, rows: Rows) -> Result<()>;

    /// Queues a copy from the device.
    unsafe fn download(&self, stream: Stream, to: *mut u8, from: u64, rows: Rows) -> Result<()>;

    /// Queues a copy between two ranges of its memory that do not overlap.
    unsafe fn copy_on_device(&self, stream: Stream, to: u64, from: u64, size: u64) -> Result<()>;

    /// Queues the zeroing of device memory.
    unsafe fn fill_zero(&self, stream: Stream, address: u64, size: u64) -> Result<()>;

    /// Creates a stream that is ordered after no other.
    fn create_stream(&self) -> Result<Stream>;

    /// The same for short work that the host waits for. ROCm shares four hardware queues among the streams of each
    /// priority, so this one neither stands behind the program's kernels nor makes them share a queue.
    fn create_urgent_stream(&self) -> Result<Stream> {
        self.create_stream()
    }

    /// Destroys a stream.
    unsafe fn destroy_stream(&self, stream: Stream) -> Result<()>;

    /// Creates an event.
    fn create_event(&self) -> Result<Event>;

    /// Creates an event that keeps the time at which it is reached. The default refuses.
    fn create_timed_event(&self) -> Result<Event> {
        Err(Error::of_call("timing", Status::NOT_SUPPORTED, String::new()))
    }

    /// The time between two such events that have been waited for.
    unsafe fn milliseconds(&self, _start: Event, _stop: Event) -> Result<f32> {
        Err(Error::of_call("timing", Status::NOT_SUPPORTED, String::new()))
    }

    /// Destroys an event.
    unsafe fn destroy_event(&self, event: Event) -> Result<()>;

    /// Makes `event` stand for all the work queued on `stream` so far.
    unsafe fn record(&self, event: Event, stream: Stream) -> Result<()>;

    /// Makes later work on `stream` wait for what `event` stands for now.
    unsafe fn follow(&self, stream: Stream, event: Event) -> Result<()>;

    /// Waits on the host for what `event` stands for.
    unsafe fn wait(&self, event: Event) -> Result<()>;

    /// Whether what `event` stands for is over. The default waits for it, so a device whose kernels may wait for the
    /// host should answer at once instead.
    unsafe fn is_done(&self, event: Event) -> Result<bool> {
        // SAFETY: the trait's contract.
        unsafe { self.wait(event) }.map(|()| true)
    }

    /// Waits on the host for all the work of the device.
    fn wait_all(&self) -> Result<()>;

    /// Loads code, which the caller keeps until it has unloaded it. The caller vouches for what its kernels do.
    unsafe fn load(&self, object: &CodeObject) -> Result<Module>;

    /// Unloads code.
    unsafe fn unload(&self, module: Module) -> Result<()>;

    /// The kernel with this mangled name.
    unsafe fn function(&self, module: Module, name: &CStr) -> Result<Function>;

    /// The addresses of the variable with this mangled name.
    unsafe fn variable(&self, module: Module, name: &CStr) -> Result<Range<u64>>;

    /// Queues a launch. The arguments are copied before it returns.
    unsafe fn launch(&self, dispatch: &Dispatch<'_>) -> Result<()>;
}
