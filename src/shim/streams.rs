//! From a `hipStream_t` to the engine's queue, and which streams are capturing.

use std::ffi::c_void;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

use super::process;
use super::system::runtime::{self, real};
use super::system::thread::{self, Inside, RECENT_QUEUES, Thread};
use crate::engine::{NewStream, Queue, StreamKind, StreamName};
use crate::hip::{Call, CaptureStatus, Status, Stream, flags, signature};
use crate::plan::{DeviceId, StreamClass};

/// The name of the stream that `handle` means to `thread`, unless its current device has yet to be asked for.
#[inline(always)]
fn known_name(thread: &Thread, handle: Stream) -> Option<StreamName> {
    if handle > Stream::PER_THREAD {
        return Some(StreamName { handle, device: 0, thread: 0 });
    }
    let device = thread.device.get()?;
    Some(match handle {
        Stream::PER_THREAD => StreamName { handle, device, thread: thread.number() },
        _ => StreamName { handle: Stream::NULL, device, thread: 0 },
    })
}

/// The name of the stream that `handle` means to the calling thread.
pub fn name_of(handle: Stream) -> StreamName {
    let device = if handle <= Stream::PER_THREAD { runtime::current_device() } else { 0 };
    thread::with(|thread| known_name(thread, handle)).unwrap_or(StreamName { handle: Stream::NULL, device, thread: 0 })
}

#[inline(always)]
fn recent_index(handle: Stream) -> usize {
    const GOLDEN_RATIO: usize = 0x9e37_79b9_7f4a_7c15;
    handle.0.wrapping_mul(GOLDEN_RATIO) >> (usize::BITS - RECENT_QUEUES.ilog2())
}

/// The queue that this thread last found for `handle`, and the name that it has to bear if it is still the one.
#[inline(always)]
pub fn recent(thread: &Thread, handle: Stream) -> Option<(&'static Queue, StreamName)> {
    let name = known_name(thread, handle)?;
    Some((thread.queues[recent_index(name.handle)].get()?, name))
}

/// The queue of the stream that `handle` means to the calling thread, also if that is capturing. `None` if the engine does
/// not have its device.
pub fn queue_even_if_capturing(handle: Stream) -> Option<&'static Queue> {
    let engine = process::start();
    let name = name_of(handle);
    let queue = engine.find_stream(name).or_else(|| {
        let new = describe(name);
        engine.gpu(new.device).map(|_| engine.name_stream(name, new))
    })?;
    thread::with(|thread| thread.queues[recent_index(name.handle)].set(Some(queue)));
    Some(queue)
}

/// The same, unless what the stream is given goes into a graph and does not run.
pub fn queue(handle: Stream) -> Option<&'static Queue> {
    if is_capturing(handle) { None } else { queue_even_if_capturing(handle) }
}

/// A stream that was not seen being created.
fn describe(name: StreamName) -> NewStream {
    let handle = name.handle;
    match handle {
        Stream::NULL => NewStream { handle, kind: StreamKind::Program, class: StreamClass::Null, device: name.device },
        Stream::PER_THREAD => {
            forget_at_thread_exit();
            NewStream { handle, kind: StreamKind::PerThread, class: StreamClass::Blocking, device: name.device }
        }
        _ => {
            NewStream { handle, kind: StreamKind::Program, class: StreamClass::NonBlocking, device: device_of(handle) }
        }
    }
}

fn device_of(handle: Stream) -> DeviceId {
    let has_peers = runtime::device(1).is_some();
    let asked = runtime::function(Call::hipGetStreamDeviceId).filter(|_| has_peers).map(|function| {
        // SAFETY: the function has this type, and the program is about to use the handle itself.
        unsafe { std::mem::transmute::<*const c_void, signature::hipGetStreamDeviceId>(function)(handle) }
    });
    let known =
        asked.and_then(|index| DeviceId::try_from(index).ok()).filter(|index| runtime::device(*index).is_some());
    known.unwrap_or_else(runtime::current_device)
}

/// Takes up a stream that has just been created on the current device.
pub fn created(handle: Stream, class: StreamClass) {
    let engine = process::start();
    let name = name_of(handle);
    let device = runtime::current_device();
    // A handle that is given out again was that of a stream which went unseen.
    engine.forget_stream(name);
    if engine.gpu(device).is_some() {
        engine.name_stream(name, NewStream { handle, kind: StreamKind::Program, class, device });
    }
}

/// A key's destructor, unlike that of a thread-local variable, takes no lock of the loader's to register.
fn forget_at_thread_exit() {
    extern "C" fn forget(_: *mut c_void) {
        let _inside = Inside::enter();
        let thread = thread::with(Thread::number);
        let engine = process::start();
        for device in (0..).take_while(|device| engine.gpu(*device).is_some()) {
            engine.forget_stream(StreamName { handle: Stream::PER_THREAD, device, thread });
        }
    }
    static KEY: OnceLock<Option<libc::pthread_key_t>> = OnceLock::new();
    let create = || {
        let mut key = 0;
        // SAFETY: it writes one key, and the destructor is never unloaded.
        (unsafe { libc::pthread_key_create(&mut key, Some(forget)) } == 0).then_some(key)
    };
    if let Some(key) = KEY.get_or_init(create) {
        // SAFETY: the key is live, and its value only has to differ from null.
        unsafe { libc::pthread_setspecific(*key, std::ptr::dangling()) };
    }
}

/// The streams on which a capture may have begun and not ended.
static CAPTURES: Mutex<Vec<StreamName>> = Mutex::new(Vec::new());
static CAPTURE_COUNT: AtomicUsize = AtomicUsize::new(0);

fn change_captures(change: impl FnOnce(&mut MutexGuard<'_, Vec<StreamName>>)) {
    let mut captures = CAPTURES.lock().unwrap_or_else(PoisonError::into_inner);
    change(&mut captures);
    CAPTURE_COUNT.store(captures.len(), Ordering::Release);
}

/// Comes before the call that begins a capture.
pub fn add_capture(handle: Stream) {
    let name = name_of(handle);
    change_captures(|captures| captures.push(name));
}

/// Comes after a capture has ended or has failed to begin.
pub fn remove_capture(handle: Stream) {
    let name = name_of(handle);
    change_captures(|captures| {
        if let Some(index) = captures.iter().position(|capture| *capture == name) {
            captures.remove(index);
        }
    });
}

/// Whether any stream of the process may be capturing.
#[inline]
pub fn has_captures() -> bool {
    CAPTURE_COUNT.load(Ordering::Acquire) != 0
}

/// Whether the stream's work goes into a graph. If the runtime will not say, it will not run that work either.
pub fn is_capturing(handle: Stream) -> bool {
    let mut status = CaptureStatus::NONE;
    // SAFETY: it writes one integer, and the program is about to use the handle itself.
    has_captures()
        && (unsafe { real!(hipStreamIsCapturing(handle, &mut status)) } != Status::SUCCESS
            || status != CaptureStatus::NONE)
}

/// Keeps this thread in relaxed capture mode. Otherwise the engine's allocations and waits would invalidate a capture.
#[derive(Debug)]
pub struct Relaxed(Option<u32>);

impl Relaxed {
    /// For when no call will be made.
    pub const NOT_NEEDED: Self = Self(None);

    /// Does nothing unless a stream may be capturing.
    #[inline]
    pub fn enter() -> Self {
        if has_captures() { Self::enter_always() } else { Self(None) }
    }

    /// For calls that may last until another thread has begun a capture.
    pub fn enter_always() -> Self {
        Self(exchange_capture_mode(flags::CAPTURE_MODE_RELAXED))
    }

    /// Comes before the program's own call, which has to be judged by the program's mode.
    #[inline]
    pub fn leave(&mut self) {
        self.0.take().and_then(exchange_capture_mode);
    }
}

impl Drop for Relaxed {
    #[inline]
    fn drop(&mut self) {
        self.leave();
    }
}

fn exchange_capture_mode(mut mode: u32) -> Option<u32> {
    // SAFETY: it reads and writes one integer.
    (unsafe { real!(hipThreadExchangeStreamCaptureMode(&mut mode)) } == Status::SUCCESS).then_some(mode)
}
