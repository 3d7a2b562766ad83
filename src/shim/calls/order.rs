//! Streams, events and waits: the calls that tell what has finished and what comes after what.

use std::ffi::c_void;

use super::invocation::Invocation;
use super::ranges::linear;
use super::{pooling, work};
use crate::engine::{InCallback, Scope};
use crate::hip::request::Request;
use crate::hip::{Event, HostFn, Status, Stream, StreamCallback, flags};
use crate::plan::{Stamp, StreamClass, Use, Work};
use crate::shim::system::runtime;
use crate::shim::{process, refusals, streams};

pub fn order(invocation: &Invocation<'_>) -> Status {
    let engine = process::start();
    let Some(request) = invocation.request else { return invocation.forward() };
    match request {
        Request::hipStreamCreate { stream } | Request::hipExtStreamCreateWithCUMask { stream, .. } => {
            create(invocation, stream, 0)
        }
        Request::hipStreamCreateWithFlags { stream, flags }
        | Request::hipStreamCreateWithPriority { stream, flags, .. } => create(invocation, stream, flags),
        Request::hipStreamDestroy { stream } => destroy(invocation, stream),
        Request::hipStreamSynchronize { .. } | Request::hipStreamQuery { .. } => {
            let Some(queue) = streams::queue(invocation.stream()) else { return invocation.forward() };
            // Only that wait is known to cover the blocking streams too.
            let is_like_copy =
                matches!(request, Request::hipStreamSynchronize { .. }) && invocation.stream() == Stream::NULL;
            wait(invocation, if is_like_copy { Scope::Before(queue.id) } else { Scope::Stream(queue.id) })
        }
        Request::hipDeviceSynchronize {} => wait(invocation, Scope::Device(runtime::current_device())),
        Request::hipEventSynchronize { event } | Request::hipEventQuery { event } => {
            let record = engine.with_events(|order| order.record_of(event));
            let status = invocation.forward();
            let is_same = || engine.with_events(|order| order.record_of(event)) == record;
            if let Some(record) = record.filter(|_| status == Status::SUCCESS && is_same()) {
                finish(vec![record.work]);
            }
            status
        }
        Request::hipEventRecord { event, .. } | Request::hipEventRecordWithFlags { event, .. } => {
            record(invocation, event)
        }
        Request::hipStreamWaitEvent { event, .. } => wait_for_event(invocation, event),
        Request::hipEventDestroy { event } => {
            engine.with_events(|order| order.destroy_event(event));
            invocation.forward()
        }
        Request::hipIpcGetEventHandle { event, .. } => {
            engine.with_events(|order| order.distrust_event(event));
            invocation.forward()
        }
        Request::hipIpcOpenEventHandle { event, .. } => create_distrusted(invocation, event),
        Request::hipEventCreateWithFlags { event, flags } if flags & flags::EVENT_DISABLE_SYSTEM_FENCE != 0 => {
            create_distrusted(invocation, event)
        }
        _ => invocation.forward(),
    }
}

fn create(invocation: &Invocation<'_>, out: *mut Stream, flags: u32) -> Status {
    // Asked first, since that call would overwrite this one's error.
    runtime::current_device();
    let status = invocation.forward();
    // SAFETY: it writes a stream there.
    if let Some(stream) = unsafe { invocation.written(out) } {
        streams::created(
            stream,
            if flags & flags::STREAM_NON_BLOCKING == 0 { StreamClass::Blocking } else { StreamClass::NonBlocking },
        );
    }
    status
}

fn create_distrusted(invocation: &Invocation<'_>, out: *mut Event) -> Status {
    let status = invocation.forward();
    // SAFETY: it writes an event there.
    if let Some(event) = unsafe { invocation.written(out) } {
        process::start().with_events(|order| order.distrust_event(event));
    }
    status
}

fn destroy(invocation: &Invocation<'_>, stream: Stream) -> Status {
    // HIP refuses to destroy its own streams.
    if stream > Stream::PER_THREAD {
        let relaxed = work::enter();
        // Before the call, since another thread may be given the handle at once.
        process::start().forget_stream(streams::name_of(stream));
        drop(relaxed);
        streams::remove_capture(stream);
    }
    invocation.forward()
}

/// Forwards a call that, if it succeeds, shows that the work in `scope` has finished.
fn wait(invocation: &Invocation<'_>, scope: Scope) -> Status {
    let unfinished = process::start().unfinished(scope);
    let status = invocation.forward();
    if status == Status::SUCCESS {
        finish(unfinished);
    }
    status
}

fn finish(finished: Vec<Stamp>) {
    // A guard's wait may have covered the work already, and open guards still have to be shown what it wrote.
    if !finished.is_empty() || process::has_had_buffers() {
        let _relaxed = process::has_had_buffers().then(streams::Relaxed::enter);
        process::start().finish(finished);
    }
}

fn record(invocation: &Invocation<'_>, event: Event) -> Status {
    let engine = process::start();
    let Some(queue) = streams::queue(invocation.stream()) else {
        engine.with_events(|order| order.forget_record(event));
        return invocation.forward();
    };
    let record = engine.with_events(|order| order.begin_record(event, queue.end()));
    let status = invocation.forward();
    engine.with_events(|order| order.end_record(event, record, status == Status::SUCCESS));
    status
}

fn wait_for_event(invocation: &Invocation<'_>, event: Event) -> Status {
    let engine = process::start();
    let Some(queue) = streams::queue(invocation.stream()) else { return invocation.forward() };
    let relaxed = work::enter();
    // A stream that waits for a captured event joins its capture.
    let may_join = streams::has_captures() && engine.with_events(|order| order.record_of(event)).is_none();
    let joined = if may_join { engine.before_capture(queue) } else { Ok(()) };
    let record = joined.and_then(|()| engine.before_event_wait(queue, event));
    drop(relaxed);
    let record = match record {
        Ok(record) => record,
        Err(error) => return refusals::refuse(&invocation.function.name, &error),
    };
    let status = invocation.forward();
    if status == Status::SUCCESS && !(may_join && streams::is_capturing(invocation.stream())) {
        engine.after_event_wait(queue, event, record);
    }
    status
}

/// A call that queues something which changes no value.
pub fn hint(invocation: &Invocation<'_>) -> Status {
    pooling::release_named(invocation.words());
    work::submit(invocation, &Work::default())
}

/// A callback, or a wait for a value.
pub fn gate(invocation: &Invocation<'_>) -> Status {
    pooling::release_named(invocation.words());
    let read = match invocation.request {
        Some(Request::hipStreamWaitValue32 { ptr, .. }) => linear(ptr, 4),
        Some(Request::hipStreamWaitValue64 { ptr, .. }) => linear(ptr, 8),
        _ => 0..0,
    };
    let work = Work { may_wait: true, ..Work::of([(read, Use::READ)]) };
    let queue = streams::queue(invocation.stream());
    work::submit_on(invocation, queue, &work, &mut || forward_callback(invocation, queue.map(|queue| queue.end())))
}

/// A callback of the program's.
struct Callback<F> {
    function: F,
    user_data: *mut c_void,
    /// The work before it. Without that it is part of a graph, and may run any number of times.
    after: Option<Stamp>,
}

impl<F: Copy> Callback<F> {
    /// Runs `call` with the thread marked as being in a callback.
    ///
    /// # Safety
    /// `callback` is a box of this type, which is not used again unless it is part of a graph.
    unsafe fn run(callback: *mut c_void, call: impl FnOnce(F, *mut c_void)) {
        // SAFETY: the caller's promise.
        let Self { function, user_data, after } = unsafe { callback.cast::<Self>().read() };
        if after.is_some() {
            // SAFETY: as above.
            drop(unsafe { Box::from_raw(callback.cast::<Self>()) });
        }
        let _in_callback = InCallback::enter(after);
        call(function, user_data);
    }
}

unsafe extern "C" fn run_host_function(callback: *mut c_void) {
    // SAFETY: `forward_callback` made the box, and the program gave the function for this data.
    unsafe {
        Callback::<HostFn>::run(callback, |function, data| function.into_iter().for_each(|function| function(data)))
    }
}

unsafe extern "C" fn run_stream_callback(stream: Stream, status: Status, callback: *mut c_void) {
    // SAFETY: as above.
    unsafe {
        Callback::<StreamCallback>::run(callback, |function, data| {
            function.into_iter().for_each(|function| function(stream, status, data))
        })
    }
}

/// Makes the program's call, in such a way that a guard which its callback opens fails instead of hanging.
fn forward_callback(invocation: &Invocation<'_>, after: Option<Stamp>) -> Status {
    fn wrap<F>(function: F, user_data: &mut *mut c_void, after: Option<Stamp>) {
        *user_data = Box::into_raw(Box::new(Callback { function, user_data: *user_data, after })).cast();
    }
    let Some(mut request) = invocation.request.filter(|_| process::has_had_buffers()) else {
        return invocation.forward();
    };
    match &mut request {
        Request::hipLaunchHostFunc { function: function @ Some(_), user_data, .. } => {
            wrap::<HostFn>(function.replace(run_host_function), user_data, after);
        }
        Request::hipStreamAddCallback { callback: callback @ Some(_), user_data, .. } => {
            wrap::<StreamCallback>(callback.replace(run_stream_callback), user_data, after);
        }
        _ => {}
    }
    // SAFETY: it is the program's request, with a callback that calls the program's.
    unsafe { invocation.forward_as(&request) }
}
