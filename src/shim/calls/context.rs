//! The last error, the current device, and resets.

use std::cell::Cell;

use super::invocation::Invocation;
use super::{graphs, managed, pooling};
use crate::hip::Status;
use crate::hip::request::Request;
use crate::shim::refusals::Refusals;
use crate::shim::system::{runtime, thread};
use crate::shim::{process, registry};

pub fn last_error(invocation: &Invocation<'_>) -> Status {
    let status = invocation.forward();
    let peeks = matches!(invocation.request, Some(Request::hipPeekAtLastError {}));
    let read = |error: &Cell<Option<Status>>| if peeks { error.get() } else { error.take() };
    let refusal = thread::with(|thread| read(&thread.refusal));
    // From HIP 7 on, that function tells of the last call alone, and leaves an earlier error unread.
    let is_of_last_call = matches!(invocation.request, Some(Request::hipExtGetLastError {}))
        && runtime::known_platform().is_some_and(|platform| platform.major >= 7);
    let displaced = if is_of_last_call { None } else { thread::with(|thread| read(&thread.displaced_error)) };
    if refusal.is_some() {
        Refusals::clear();
    }
    refusal.or(status.result().err()).or(displaced).unwrap_or(Status::SUCCESS)
}

pub fn context(invocation: &Invocation<'_>) -> Status {
    if matches!(invocation.request, Some(Request::hipDeviceReset {})) {
        reset();
    }
    let status = invocation.forward();
    let set = match invocation.request {
        Some(Request::hipSetDevice { device_id }) if status == Status::SUCCESS => Some(device_id.cast_unsigned()),
        _ => None,
    };
    thread::with(|thread| thread.device.set(set));
    status
}

/// Comes before the current device is reset.
fn reset() {
    let Some(engine) = process::started() else { return };
    let device = runtime::current_device();
    if engine.gpu(device).is_some() {
        managed::before_reset();
        pooling::drain(device);
        graphs::forget_all();
        engine.reset_device(device);
        registry::lock().reset(device);
    }
}
