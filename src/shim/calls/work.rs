//! Handing a call's work to the engine.

use super::invocation::Invocation;
use crate::engine::paging::addresses;
use crate::engine::{Description, Queue};
use crate::hip::request::Request;
use crate::hip::{Class, Status};
use crate::plan::Work;
use crate::shim::streams::{self, Relaxed};
use crate::shim::system::runtime::{self, real};
use crate::shim::{process, refusals};

/// The queue for work whose stream is not known. `None` if the engine does not have the current device.
pub fn unknown_queue() -> Option<&'static Queue> {
    let engine = process::start();
    let device = runtime::current_device();
    engine.gpu(device).map(|_| engine.unknown_stream(device))
}

/// Makes a call that queues `work` on its stream.
pub fn submit(invocation: &Invocation<'_>, work: &Work) -> Status {
    submit_on(invocation, streams::queue(invocation.stream()), work, &mut || invocation.forward())
}

/// Runs `forward`, which makes a call that queues `work`, after what that needs. With no queue, the work does not run.
pub fn submit_on(
    invocation: &Invocation<'_>,
    queue: Option<&Queue>,
    work: &Work,
    forward: &mut dyn FnMut() -> Status,
) -> Status {
    let Some(queue) = queue else { return forward() };
    let mut relaxed = enter();
    let name = &invocation.function.name;
    let is_kernel = matches!(invocation.function.class, Class::Launch | Class::Graph);
    let mut status = Status::SUCCESS;
    let submitted = process::start().submit(queue, Description { name, is_kernel }, work, &mut || {
        relaxed.leave();
        status = forward();
        status == Status::SUCCESS
    });
    if status == Status::SUCCESS && !work.reach.is_empty() {
        await_reach_into_guards();
    }
    submitted.map_or_else(|error| refusals::refuse(name, &error), |()| status)
}

/// Comes before the engine may make calls of its own for buffers.
pub fn enter() -> Relaxed {
    if !process::has_had_buffers() {
        return Relaxed::NOT_NEEDED;
    }
    let relaxed = Relaxed::enter();
    process::check_routes();
    relaxed
}

/// Follows a copy or a fill. One that names no stream returns early for device memory, and never for managed memory.
pub fn finish_blocking(invocation: &Invocation<'_>, addresses: [u64; 2], status: Status) -> Status {
    let is_blocking =
        !invocation.has_stream() || matches!(invocation.request, Some(Request::hipMemcpyWithStream { .. }));
    if status != Status::SUCCESS || !is_blocking || !addresses.into_iter().any(addresses::contains) {
        return status;
    }
    // SAFETY: the program has just used the handle.
    unsafe { real!(hipStreamSynchronize(invocation.stream())) }
}

/// Comes after work that may have reached an open guard.
pub fn await_reach_into_guards() {
    if process::has_had_buffers() {
        let _relaxed = Relaxed::enter();
        process::start().await_reach_into_guards(streams::has_captures());
    }
}
