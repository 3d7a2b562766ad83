//! Streams, events and callbacks.

use std::ffi::c_void;

use super::boundary::{Ptr, ensure, export, export_plain};
use super::process::books;
use super::properties::COMPUTE_UNITS;
use super::{Result, Simulator, process, thread};
use crate::hip::flags::*;
use crate::hip::{BatchMemOp, CaptureStatus, Event, HostFn, Status, Stream, StreamCallback};
use crate::sim::runtime::{Action, Callback, Condition, Fill, Place, Shape, StreamInfo, Work};

const ALL_UNITS: u32 = (1 << COMPUTE_UNITS) - 1;
const LEAST_PRIORITY: i32 = 1;
const GREATEST_PRIORITY: i32 = -1;
/// The flag with which recording or waiting in a capture makes a node of its own.
const EXTERNAL: u32 = 1;

impl Simulator {
    /// The runtime's stream for a handle that a program gave.
    pub(super) fn stream(&self, handle: Stream) -> Result<Stream> {
        if handle.is_null() {
            return self.runtime.null_stream(thread::device());
        }
        if handle != Stream::PER_THREAD {
            return Ok(handle);
        }
        thread::with(|thread| {
            // A reset destroys these too.
            thread.streams.retain(|(_, stream)| self.runtime.stream_info(*stream).is_ok());
            if let Some((_, stream)) = thread.streams.iter().find(|(device, _)| *device == thread.device) {
                return Ok(*stream);
            }
            let stream =
                self.runtime.create_stream(StreamInfo { device: thread.device, blocking: true, priority: 0 })?;
            thread.streams.push((thread.device, stream));
            Ok(stream)
        })
    }

    fn stream_info(&self, handle: Stream) -> Result<StreamInfo> {
        self.runtime.stream_info(self.stream(handle)?)
    }

    /// The stream to wait for or ask about. In ROCm handle 0 then takes in the blocking streams, and
    /// `hipStreamLegacy` does not. Waiting for any other stream spoils the captures that an allocation would.
    fn stream_to_await(&self, handle: Stream) -> Result<Stream> {
        if handle == Stream::NULL {
            self.runtime.join_blocking_streams(thread::device())?;
        } else if handle != Stream::LEGACY {
            self.forbid_strict_captures()?;
        }
        self.stream(handle)
    }
}

fn create(sim: &Simulator, out: Ptr<Stream>, flags: u32, priority: i32) -> Result {
    ensure(flags <= STREAM_NON_BLOCKING && !out.is_null())?;
    let priority = priority.clamp(GREATEST_PRIORITY, LEAST_PRIORITY);
    out.write(sim.runtime.create_stream(StreamInfo { device: thread::device(), blocking: flags == 0, priority })?)
}

/// The mask is only kept. One that names no compute unit stands for all.
fn create_masked(sim: &Simulator, out: Ptr<Stream>, words: u32, mask: Ptr<u32>) -> Result {
    out.required().or(Err(Status::INVALID_HANDLE))?;
    ensure(words > 0)?;
    let mask = mask.read()? & ALL_UNITS;
    create(sim, out, 0, 0)?;
    if mask != 0 {
        books().unit_masks.insert(out.read()?, mask);
    }
    Ok(())
}

fn destroy(sim: &Simulator, stream: Stream) -> Result {
    if stream.is_null() || stream == Stream::PER_THREAD {
        return Err(Status::INVALID_HANDLE);
    }
    // ROCm waits here. A fault is for the next wait to report.
    if sim.runtime.capture_info(stream)?.status == CaptureStatus::NONE {
        let _ = sim.runtime.synchronize(stream);
    }
    books().unit_masks.remove(&stream);
    sim.runtime.destroy_stream(stream)
}

fn in_callback(call: impl FnOnce()) {
    let before = thread::with(|thread| std::mem::replace(&mut thread.in_callback, true));
    call();
    thread::with(|thread| thread.in_callback = before);
}

/// The work of `hipLaunchHostFunc`. Its tag is the function and its argument.
pub fn host_function(function: HostFn, data: *mut c_void) -> Result<Work> {
    let (function, data) = (function.ok_or(Status::INVALID_VALUE)?, data as usize);
    // SAFETY: the program asked for this call.
    let callback = Callback::new(move |_| in_callback(|| unsafe { function(data as *mut c_void) }));
    Ok(Work::Callback(Callback { tag: [function as usize, data], ..callback }))
}

fn add_callback(sim: &Simulator, handle: Stream, function: StreamCallback, data: Ptr<c_void>, flags: u32) -> Result {
    let (function, data) = (function.filter(|_| flags == 0).ok_or(Status::INVALID_VALUE)?, data.address());
    let stream = sim.stream(handle)?;
    if sim.runtime.capture_info(stream)?.status != CaptureStatus::NONE {
        return sim.runtime.refuse_capturing(stream);
    }
    // SAFETY: the program asked for this call.
    let call = move |status| in_callback(|| unsafe { function(handle, status, data as *mut c_void) });
    sim.runtime.submit(stream, Work::Callback(Callback::new(call)))
}

fn write_value(sim: &Simulator, stream: Stream, to: Ptr<c_void>, value: u64, element: usize) -> Result {
    let fill = Fill { to: Place::linear(to.address()), shape: Shape::linear(element as u64), value, element };
    sim.runtime.submit(sim.stream(stream)?, Work::Fill(fill))
}

fn wait_value(
    sim: &Simulator,
    stream: Stream,
    word: Ptr<c_void>,
    size: usize,
    test: u32,
    [value, mask]: [u64; 2],
) -> Result {
    let holds: fn(u64, u64) -> bool = match (test, size) {
        (0, _) => |word, value| word >= value,
        (1, _) => |word, value| word == value,
        (2, _) => |word, value| word & value != 0,
        (3, 4) => |word, value| !(word | value) as u32 != 0,
        (3, _) => |word, value| !(word | value) != 0,
        _ => return Err(Status::INVALID_VALUE),
    };
    sim.runtime
        .submit(sim.stream(stream)?, Work::Await(Condition { address: word.address(), size, mask, value, holds }))
}

fn write_or_wait(
    sim: &Simulator,
    stream: Stream,
    BatchMemOp { operation, address, value, flags, .. }: BatchMemOp,
) -> Result {
    // SAFETY: the structure and its pointer are the program's.
    let (word, low) = (unsafe { Ptr::new(address) }, u64::from(u32::MAX));
    match operation {
        1 => wait_value(sim, stream, word, 4, flags, [value & low, low]),
        2 => write_value(sim, stream, word, value, 4),
        4 => wait_value(sim, stream, word, 8, flags, [value, u64::MAX]),
        5 => write_value(sim, stream, word, value, 8),
        _ => Err(Status::INVALID_VALUE),
    }
}

fn create_event(sim: &Simulator, out: Ptr<Event>, flags: u32) -> Result {
    let release = EVENT_RELEASE_TO_DEVICE | EVENT_RELEASE_TO_SYSTEM | EVENT_DISABLE_SYSTEM_FENCE;
    let known = release | EVENT_BLOCKING_SYNC | EVENT_DISABLE_TIMING | EVENT_INTERPROCESS;
    let timing = flags & EVENT_DISABLE_TIMING == 0;
    ensure(flags & !known == 0 && (flags & release).count_ones() <= 1 && !(timing && flags & EVENT_INTERPROCESS != 0))?;
    out.required()?.write(sim.runtime.create_event(thread::device(), timing)?)
}

/// Adds `node` to the stream's capture if there is one and `flags` ask for that. Says whether it did.
fn capture_external(sim: &Simulator, stream: Stream, flags: u32, node: Action) -> Result<bool> {
    ensure(flags <= EXTERNAL)?;
    let wanted = flags == EXTERNAL && sim.runtime.capture_info(stream)?.status == CaptureStatus::ACTIVE;
    if wanted { sim.runtime.capture(stream, node).map(|_| true) } else { Ok(false) }
}

fn record(sim: &Simulator, event: Event, stream: Stream, flags: u32) -> Result {
    let stream = sim.stream(stream)?;
    if capture_external(sim, stream, flags, Action::Record(event))? {
        Ok(())
    } else {
        sim.runtime.record_event(event, stream)
    }
}

fn wait(sim: &Simulator, stream: Stream, event: Event, flags: u32) -> Result {
    let stream = sim.stream(stream)?;
    sim.runtime.stream_info(stream).or(Err(Status::INVALID_HANDLE))?;
    if capture_external(sim, stream, flags, Action::Wait(event))? {
        Ok(())
    } else {
        sim.runtime.wait_event(stream, event)
    }
}

extern "C" fn device_of(stream: Stream) -> i32 {
    process::simulator().and_then(|sim| sim.stream_info(stream)).map_or(-1, |info| info.device as i32)
}

fn flags_of(sim: &Simulator, stream: Stream) -> Result<u32> {
    ensure(stream != Stream::NULL)?;
    Ok(if sim.stream_info(stream)?.blocking { 0 } else { STREAM_NON_BLOCKING })
}

pub fn install() {
    export!(hipStreamCreate, |sim, out| create(sim, out, 0, 0));
    export!(hipStreamCreateWithFlags, |sim, out, flags| create(sim, out, flags, 0));
    export!(hipStreamCreateWithPriority, create);
    export!(hipExtStreamCreateWithCUMask, create_masked);
    export!(hipStreamDestroy, destroy);

    export!(hipDeviceGetStreamPriorityRange, |_, least, greatest| {
        least.offer(LEAST_PRIORITY);
        greatest.offer(GREATEST_PRIORITY);
        Ok(())
    });
    export!(hipStreamGetFlags, |sim, stream, out| out.write(flags_of(sim, stream)?));
    export!(hipStreamGetFlags_spt, |sim, stream, out| out.write(flags_of(sim, stream.or_per_thread())?));
    export!(hipStreamGetPriority | hipStreamGetPriority_spt, |sim, stream, out| {
        out.write(sim.stream_info(stream)?.priority)
    });
    export!(hipStreamGetDevice, |sim, stream, out| out.write(sim.stream_info(stream)?.device as i32));
    export!(hipStreamGetId, |sim, stream, out| sim.stream_info(stream).and(out.write(sim.stream(stream)?.0 as u64)));
    export!(hipExtStreamGetCUMask, |sim, stream, words, mask| {
        ensure(words > 0).and(sim.stream_info(stream))?;
        mask.write(books().unit_masks.get(&stream).copied().unwrap_or(ALL_UNITS))
    });
    export_plain!(hipGetStreamDeviceId, device_of);

    export!(hipStreamSynchronize, |sim, stream| sim.runtime.synchronize(sim.stream_to_await(stream)?));
    export!(hipStreamSynchronize_spt, |sim, stream| sim
        .runtime
        .synchronize(sim.stream_to_await(stream.or_per_thread())?));
    export!(hipStreamQuery, |sim, stream| sim.runtime.query(sim.stream_to_await(stream)?));
    export!(hipStreamQuery_spt, |sim, stream| sim.runtime.query(sim.stream_to_await(stream.or_per_thread())?));

    export!(hipStreamAddCallback, add_callback);
    export!(hipStreamAddCallback_spt, |sim, stream, function, data, flags| {
        add_callback(sim, stream.or_per_thread(), function, data, flags)
    });
    export!(hipLaunchHostFunc, |sim, stream, function, data| {
        sim.runtime.submit(sim.stream(stream)?, host_function(function, data.raw())?)
    });
    export!(hipLaunchHostFunc_spt, |sim, stream, function, data| {
        sim.runtime.submit(sim.stream(stream.or_per_thread())?, host_function(function, data.raw())?)
    });

    export!(hipStreamWriteValue32, |sim, stream, to, value, _| write_value(sim, stream, to, value.into(), 4));
    export!(hipStreamWriteValue64, |sim, stream, to, value, _| write_value(sim, stream, to, value, 8));
    export!(hipStreamWaitValue32, |sim, stream, word, value, test, mask| {
        wait_value(sim, stream, word, 4, test, [value.into(), mask.into()])
    });
    export!(hipStreamWaitValue64, |sim, stream, word, value, test, mask| {
        wait_value(sim, stream, word, 8, test, [value, mask])
    });
    export!(hipStreamBatchMemOp, |sim, stream, count, operations, flags| {
        ensure(count > 0 && flags == 0)?;
        let operations = operations.cast().read_all(count as usize)?;
        operations.into_iter().try_for_each(|operation| write_or_wait(sim, stream, operation))
    });

    export!(hipEventCreate, |sim, out| create_event(sim, out, 0));
    export!(hipEventCreateWithFlags, create_event);
    export!(hipEventDestroy, |sim, event| {
        let unknown = if event == Event::NULL { Status::INVALID_HANDLE } else { Status::CONTEXT_IS_DESTROYED };
        sim.runtime.destroy_event(event).or(Err(unknown))
    });
    export!(hipEventRecord, |sim, event, stream| record(sim, event, stream, 0));
    export!(hipEventRecord_spt, |sim, event, stream| record(sim, event, stream.or_per_thread(), 0));
    export!(hipEventRecordWithFlags, record);
    export!(hipStreamWaitEvent, wait);
    export!(hipStreamWaitEvent_spt, |sim, stream, event, flags| wait(sim, stream.or_per_thread(), event, flags));
    export!(hipEventSynchronize, |sim, event| {
        if sim.runtime.is_on_created_stream(event)? {
            sim.forbid_strict_captures()?;
        }
        sim.runtime.synchronize_event(event)
    });
    export!(hipEventQuery, |sim, event| sim.runtime.query_event(event));
    export!(hipEventElapsedTime, |sim, out, start, stop| out.required()?.write(sim.runtime.elapsed(start, stop)?));
}
