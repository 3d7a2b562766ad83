//! Streams, events, waits and captures: the calls that tell what has finished and what comes after what.

use std::time::{Duration, Instant};

use super::{Invocation, pooling};
use crate::hip::{Call, Event, Status, Stream, flags};
use crate::plan::StreamId;
use crate::report::Reason;
use crate::shim::model::timeline::{Horizon, Kind, Nature};
use crate::shim::model::why::Why;
use crate::shim::observer::{self, Does, Recorded};
use crate::shim::process::{self, Locked};
use crate::shim::system::runtime;

/// How long a capture gives other threads to finish the extra calls of a skip, which could invalidate it. It cannot
/// wait for good, since they may be waiting for this thread.
const CAPTURE_PATIENCE: Duration = Duration::from_millis(200);

/// The state, locked, and the call's stream.
pub fn lock_stream(invocation: &Invocation) -> (Locked, StreamId) {
    let device = runtime::current_device();
    let mut state = process::lock();
    let stream = state.stream(invocation.stream(), device);
    (state, stream)
}

pub fn order(invocation: &Invocation) -> Status {
    let args = &invocation.args;
    let event = |index| Event(args.word(index) as usize);
    match invocation.call() {
        Call::hipStreamCreate | Call::hipExtStreamCreateWithCUMask => create(invocation, Kind::Blocking),
        Call::hipStreamCreateWithFlags | Call::hipStreamCreateWithPriority => create(
            invocation,
            if args.int(1) & flags::STREAM_NON_BLOCKING == 0 { Kind::Blocking } else { Kind::NonBlocking },
        ),
        Call::hipStreamDestroy => destroy(invocation),
        Call::hipStreamSynchronize | Call::hipStreamQuery => {
            let (state, stream) = lock_stream(invocation);
            let like_copy = invocation.call() == Call::hipStreamSynchronize && invocation.stream() == Stream::NULL;
            let queued = if like_copy { state.timeline.before(stream) } else { state.timeline.queued_on(stream) };
            drop(state);
            wait(invocation, &queued)
        }
        Call::hipDeviceSynchronize => {
            let device = runtime::current_device();
            let queued = process::lock().timeline.queued_on_device(device);
            wait(invocation, &queued)
        }
        Call::hipEventSynchronize | Call::hipEventQuery => {
            let record = process::lock().timeline.recorded(event(0)).map(|(record, _)| record);
            let status = wait(invocation, &Horizon::default());
            if let Some(record) = record.filter(|_| status == Status::SUCCESS) {
                let mut state = process::lock();
                state.timeline.complete(event(0), record);
                state.notice_arrivals();
            }
            status
        }
        Call::hipEventRecord | Call::hipEventRecordWithFlags => record(invocation, event(0)),
        Call::hipStreamWaitEvent => wait_for_event(invocation, event(1)),
        Call::hipEventDestroy => {
            process::lock().timeline.destroy_event(event(0));
            invocation.forward()
        }
        Call::hipIpcGetEventHandle => {
            process::lock().timeline.share_event(event(1));
            invocation.forward()
        }
        Call::hipIpcOpenEventHandle => {
            let status = invocation.forward();
            // SAFETY: the runtime has just written it.
            let opened = status.result().ok().and_then(|()| unsafe { args.pointee(0) });
            opened.into_iter().for_each(|event| process::lock().timeline.share_event(event));
            status
        }
        _ => hold_up(invocation),
    }
}

fn create(invocation: &Invocation, kind: Kind) -> Status {
    let (device, status) = (runtime::current_device(), invocation.forward());
    // SAFETY: the runtime has just written it.
    if let Some(stream) = status.result().ok().and_then(|()| unsafe { invocation.args.pointee(0) }) {
        process::lock().timeline.create(stream, kind, device);
    }
    status
}

fn destroy(invocation: &Invocation) -> Status {
    let stream = invocation.stream();
    if stream.is_null() || stream == Stream::PER_THREAD {
        return invocation.forward();
    }
    observer::get().iter().for_each(|observer| observer.stream_destroyed(stream));
    let (mut state, id) = lock_stream(invocation);
    // Before the call, since another thread may be given the handle at once.
    state.timeline.destroy(stream);
    drop(state);
    observer::destroying(capture_handle(id), || invocation.forward())
}

/// Forwards a call that, if it succeeds, shows that `queued` has finished.
fn wait(invocation: &Invocation, queued: &Horizon) -> Status {
    let status = invocation.forward();
    match status {
        Status::SUCCESS => process::lock().finish(queued),
        Status::NOT_READY => {}
        // Copies that were queued may not have run.
        _ => process::lock().forget(&Why::call(Reason::UnmodelledCall, invocation.function.name)),
    }
    status
}

fn record(invocation: &Invocation, event: Event) -> Status {
    let (mut state, stream) = lock_stream(invocation);
    let before = state.timeline.before(stream);
    let work = state.timeline.enter(stream, Nature::Plain);
    state.timeline.begin_record(event, work.stamp);
    drop(state);
    let status = invocation.forward();
    let timeline = &mut process::lock().timeline;
    if status != Status::SUCCESS {
        timeline.forget_records(Some(event));
        timeline.withdraw(work);
    } else if !timeline.has_captures() {
        timeline.follow(stream, &before);
        timeline.end_record(event, work.stamp, before);
    }
    status
}

fn wait_for_event(invocation: &Invocation, event: Event) -> Status {
    let (mut state, stream) = lock_stream(invocation);
    let record = state.timeline.recorded(event).map(|(record, _)| record);
    let nature = match record {
        Some(_) if state.timeline.is_complete(event) => Nature::Plain,
        Some(_) => Nature::Join,
        None => Nature::Gate,
    };
    let work = state.timeline.enter(stream, nature);
    drop(state);
    let status = invocation.forward();
    let timeline = &mut process::lock().timeline;
    if status != Status::SUCCESS {
        timeline.withdraw(work);
    } else if timeline.has_captures() {
        // With flags, the wait may be for the event's record in a later run of the graph, and join nothing.
        if invocation.args.int(2) == 0 {
            timeline.join_capture(stream, event);
        }
    } else if let Some((_, before)) = timeline.recorded(event).filter(|(last, _)| Some(*last) == record) {
        timeline.follow(stream, &before.clone());
    }
    status
}

/// Work that writes no device memory, but may keep its stream waiting or change the host's.
fn hold_up(invocation: &Invocation) -> Status {
    pooling::release_named(invocation.args.registers());
    let mut submit = || {
        let (mut state, stream) = lock_stream(invocation);
        let work = state.timeline.enter(stream, Nature::Gate);
        drop(state);
        let status = invocation.forward();
        if status != Status::SUCCESS {
            process::lock().timeline.withdraw(work);
        }
        status
    };
    let size = match invocation.call() {
        Call::hipStreamWaitValue32 => 4,
        Call::hipStreamWaitValue64 => 8,
        _ => return submit(),
    };
    let address = invocation.args.word(1);
    let read = [(address..address.saturating_add(size), crate::plan::Use::READ)];
    invocation.observed(Some(invocation.stream()), Does::Ranges(&read), &mut submit)
}

/// Stands for a capture among the handles of graphs, which are addresses.
fn capture_handle(origin: StreamId) -> u64 {
    !u64::from(origin)
}

pub fn recording(invocation: &Invocation) -> Status {
    // SAFETY: it is called only after the runtime has written the handle.
    let made =
        |status: Status, index| status.result().ok().and_then(|()| unsafe { invocation.args.pointee::<u64>(index) });
    match invocation.call() {
        Call::hipGraphDestroy | Call::hipGraphExecDestroy => {
            observer::destroying(invocation.args.word(0), || invocation.forward())
        }
        Call::hipStreamBeginCapture | Call::hipStreamBeginCaptureToGraph => {
            observer::recording(true, || begin_capture(invocation))
        }
        Call::hipStreamEndCapture => observer::recording(false, || {
            let status = invocation.forward();
            let ended = [Status::SUCCESS, Status::STREAM_CAPTURE_INVALIDATED, Status::STREAM_CAPTURE_UNJOINED];
            let (ended, (mut state, stream)) = (ended.contains(&status), lock_stream(invocation));
            state.timeline.end_capture(stream, ended);
            (
                status,
                Recorded {
                    made: made(status, 1).filter(|&graph| graph != 0),
                    ended: ended.then(|| capture_handle(stream)),
                },
            )
        }),
        _ => observer::recording(false, || {
            let status = pooling::with_room(|| invocation.forward());
            (status, Recorded { made: made(status, 0), ended: None })
        }),
    }
}

fn begin_capture(invocation: &Invocation) -> (Status, Recorded) {
    pooling::empty_pool_if_idle();
    let (mut state, stream) = lock_stream(invocation);
    state.timeline.announce_capture(stream);
    drop(state);
    let began = Instant::now();
    while process::lock().routing > 0 && began.elapsed() < CAPTURE_PATIENCE {
        std::thread::sleep(Duration::from_micros(50));
    }
    let status = invocation.forward();
    process::lock().timeline.confirm_capture(stream, status == Status::SUCCESS);
    (status, Recorded { made: (status == Status::SUCCESS).then(|| capture_handle(stream)), ended: None })
}
