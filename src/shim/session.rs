//! What the C API needs of the shim.

use std::ffi::c_void;
use std::sync::Arc;

use super::attach::hooks;
use super::calls::{Amount, managed};
use super::streams::{self, Relaxed};
use super::system::runtime;
use super::system::thread::{self, Inside};
use super::{calls, process, routes};
use crate::engine::{self, Engine, Queue, Resolved, StreamName};
use crate::hip::{Call, Status, Stream};
use crate::plan::DeviceId;

/// The queue that the calling thread last found for `handle`, and the name that it has to bear for a launch to take the
/// fast path. There is none unless `device` is the current one.
#[inline(always)]
pub fn fast_queue(handle: Stream, device: DeviceId) -> Option<(&'static Queue, StreamName)> {
    thread::with(
        #[inline(always)]
        |thread| streams::recent(thread, handle).filter(|_| thread.device.get() == Some(device)),
    )
}

/// While it lives, the calling thread can use the process's engine. Its HIP calls go straight to the runtime, and spoil no
/// capture.
#[derive(Debug)]
pub struct Session {
    relaxed: Relaxed,
    _inside: Inside,
    /// The engine.
    pub engine: &'static Arc<Engine>,
}

impl Session {
    /// Whether the process has a runtime.
    pub fn has_runtime() -> bool {
        let _inside = Inside::enter();
        runtime::function(Call::hipMalloc).is_some()
    }

    /// Begins one.
    pub fn enter() -> Self {
        let inside = Inside::enter();
        let engine = process::start();
        let relaxed = Relaxed::enter();
        // A library that was loaded since the last look may have opened a route past the shim.
        process::check_routes();
        Self { relaxed, _inside: inside, engine }
    }

    /// Comes before a buffer is made.
    ///
    /// # Errors
    /// The program's launches do not come through the shim. The text gives the remedy.
    pub fn use_buffers(&self) -> Result<(), String> {
        if !process::has_had_buffers() {
            routes::misordered().map_or(Ok(()), Err)?;
            process::use_buffers();
        }
        Ok(())
    }

    /// Makes something that takes device memory, again if it fails for want of what the shim holds.
    pub fn with_room<T>(&self, least: Amount, make: impl FnMut() -> engine::Result<T>) -> engine::Result<T> {
        calls::until_room(
            least,
            make,
            |made| matches!(made, Err(engine::Error::Device(error)) if error.status() == Some(Status::OUT_OF_MEMORY)),
        )
    }

    /// Allocates at least one byte of paged memory, or else of ordinary managed memory.
    pub fn allocate_managed(&self, size: usize) -> Result<*mut c_void, Status> {
        managed::allocate_either(size)
    }

    /// Frees what [`Self::allocate_managed`] gave.
    ///
    /// # Safety
    /// Nothing will use the memory again.
    pub unsafe fn free_managed(&self, memory: *mut c_void) -> Status {
        // SAFETY: the caller's promise.
        unsafe { managed::free_either(memory) }
    }

    /// The calling thread's device.
    pub fn current_device(&self) -> DeviceId {
        runtime::current_device()
    }

    /// The runtime's function for `call`, by a way that the shim does not see from any thread.
    pub fn unseen_function(&self, call: Call) -> Option<*const c_void> {
        runtime::function(call).map(|export| hooks::past_the_table(call, export))
    }

    /// The name and queue of a stream, where HIP's special handles mean those of `device`. `None` if it is capturing.
    pub fn stream(&self, handle: Stream, device: DeviceId) -> Option<(StreamName, &'static Queue)> {
        if streams::is_capturing(handle) {
            return None;
        }
        let current = runtime::current_device();
        thread::with(|thread| thread.device.set(Some(device)));
        let found = streams::queue_even_if_capturing(handle).map(|queue| (streams::name_of(handle), queue));
        thread::with(|thread| thread.device.set(Some(current)));
        found
    }

    /// Comes after a launch.
    pub fn after_launch(&self) {
        calls::await_reach_into_guards();
    }

    /// Comes just before a launch of the `hipFunction_t` `kernel` is queued or captured.
    pub fn before_launch(&mut self, kernel: u64, device: DeviceId, resolved: Option<&Resolved>) {
        self.relaxed.leave();
        if let Some(resolved) = resolved {
            calls::predict(kernel, device, resolved);
        }
    }
}
