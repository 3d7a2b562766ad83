//! Fills, contexts, the last error, and the calls that the shim does not model.

use std::ops::Range;

use smallvec::SmallVec;

use super::order::lock_stream;
use super::{Invocation, binaries, copy, pooling};
use crate::hip::{Call, FunctionLaunchParams, GraphNodeParams, KernelNodeParams, LaunchParams, Status, Stream};
use crate::plan::Use;
use crate::report::Reason;
use crate::shim::model::timeline::{ANY_STREAM, Entered, Mark, Nature};
use crate::shim::model::why::Why;
use crate::shim::observer::{self, Does};
use crate::shim::process::{self, Locked};
use crate::shim::system::runtime::{self, real};
use crate::shim::system::thread;

pub fn last_error(invocation: &Invocation) -> Status {
    let status = invocation.forward();
    let peeks = invocation.call() == Call::hipPeekAtLastError;
    let refusal = thread::with(|thread| if peeks { thread.refusal.get() } else { thread.refusal.take() });
    refusal.and(observer::get()).iter().for_each(|observer| observer.refusal_reported());
    refusal.unwrap_or(status)
}

/// The bytes from `start` to the end of the last of `rows` rows.
pub fn span(start: u64, pitch: u64, width: u64, rows: u64) -> Range<u64> {
    let length = rows.checked_sub(1).map_or(0, |more| pitch.saturating_mul(more).saturating_add(width));
    start..start.saturating_add(length)
}

/// A fill, or a copy between devices.
pub fn write(invocation: &Invocation) -> Status {
    let word = |index| invocation.args.word(index);
    let linear = |start: u64, length: u64| span(start, 0, length, 1);
    let (mut read, mut usage) = (0..0, Use::OVERWRITE);
    let written = match invocation.call() {
        Call::hipMemsetD16 | Call::hipMemsetD16Async => linear(word(0), word(2).saturating_mul(2)),
        Call::hipMemsetD32 | Call::hipMemsetD32Async => linear(word(0), word(2).saturating_mul(4)),
        Call::hipMemset2D | Call::hipMemset2DAsync => {
            usage = if word(1) == word(3) { Use::OVERWRITE } else { Use::WRITE };
            span(word(0), word(1), word(3), word(4))
        }
        Call::hipMemset3D | Call::hipMemset3DAsync => {
            let ([start, pitch, _, slice], [width, height, depth]) =
                (invocation.args.words(0), invocation.args.words(2));
            // Where rows have no gaps, some runtimes leave none between slices either.
            let rows =
                depth.checked_sub(1).map_or(0, |more| more.saturating_mul(slice.max(height)).saturating_add(height));
            usage = Use::WRITE;
            span(start, pitch.max(width), width, rows)
        }
        Call::hipMemcpyPeer | Call::hipMemcpyPeerAsync => {
            read = linear(word(2), word(4));
            linear(word(0), word(4))
        }
        Call::hipStreamWriteValue32 | Call::hipStreamWriteValue64 => {
            // Later versions can add to the value.
            usage = Use::READ | Use::WRITE;
            linear(word(1), if invocation.call() == Call::hipStreamWriteValue32 { 4 } else { 8 })
        }
        _ => linear(word(0), word(2)),
    };
    pooling::release_named(&[written.start, read.start]);
    let ranges = [(written.clone(), usage), (read.clone(), Use::READ)];
    let ranges = &ranges[..if read.is_empty() { 1 } else { 2 }];
    invocation.observed(Some(invocation.stream()), Does::Ranges(ranges), &mut || {
        let (mut state, _) = lock_stream(invocation);
        state.read(read.clone());
        let work = queue_write(invocation, &mut state, &written, read.start);
        drop(state);
        finish(invocation.forward(), work)
    })
}

pub type Queued = SmallVec<[Entered; 2]>;

/// Begins a call that writes `range`, from `source` if it is a copy, and may return before it has. One that names no
/// stream may run on the null streams of the memory's devices too, and so orders them with the current one's.
pub fn queue_write(invocation: &Invocation, state: &mut Locked, range: &Range<u64>, source: u64) -> Queued {
    let (current, name) = (thread::with(|thread| thread.device.get()).unwrap_or(0), invocation.function.name);
    let own = state.stream(invocation.stream(), current);
    let [written, read] = [range.start, source].map(|address| {
        let found = state.allocations.at(address).filter(|found| found.memory.is_on_device());
        found.map(|found| found.device).filter(|&owner| owner != state.timeline.device(own))
    });
    let mut work = Queued::new();
    work.push(state.queue_write(own, range.clone(), name));
    if !invocation.has_stream() {
        if let Some(stream) = written.map(|owner| state.stream(Stream::NULL, owner)) {
            work.push(state.queue_write(stream, range.clone(), name));
        }
        if let Some(stream) = read.map(|owner| state.stream(Stream::NULL, owner)) {
            work.push(state.timeline.enter(stream, Nature::Plain));
        }
    }
    if written.or(read).is_some() {
        work.iter().for_each(|work| state.timeline.mark(work.stamp, Mark::Join));
    }
    work
}

fn finish(status: Status, work: Queued) -> Status {
    if status != Status::SUCCESS {
        let timeline = &mut process::lock().timeline;
        work.into_iter().for_each(|work| timeline.withdraw(work));
    }
    status
}

/// Makes ready for a call that may name a kernel, a variable or a freed block, directly or in a structure.
fn prepare(invocation: &Invocation) {
    let args = &invocation.args;
    let Some(call) = invocation.function.call else {
        binaries::release_all(false);
        return pooling::empty_pool_if_idle();
    };
    let mut words: SmallVec<[u64; 8]> = args.registers().into();
    let in_node = |params: GraphNodeParams| params.params[std::mem::offset_of!(KernelNodeParams, func) / 8];
    // SAFETY: each takes the structure that is read for it, or as many of them as it says.
    unsafe {
        match call {
            Call::hipGraphAddKernelNode => words.extend(args.pointee(4).map(|node: KernelNodeParams| node.func as u64)),
            Call::hipGraphKernelNodeSetParams => {
                words.extend(args.pointee(1).map(|node: KernelNodeParams| node.func as u64))
            }
            Call::hipGraphExecKernelNodeSetParams => {
                words.extend(args.pointee(2).map(|node: KernelNodeParams| node.func as u64));
            }
            Call::hipGraphAddNode => words.extend(args.pointee(4).map(in_node)),
            Call::hipGraphNodeSetParams => words.extend(args.pointee(1).map(in_node)),
            Call::hipGraphExecNodeSetParams => words.extend(args.pointee(2).map(in_node)),
            Call::hipExtLaunchMultiKernelMultiDevice | Call::hipLaunchCooperativeKernelMultiDevice => {
                words.extend(launches::<LaunchParams>(invocation).iter().map(|launch| launch.func as u64));
            }
            _ => {}
        }
    }
    binaries::name(&words);
    let name = call.name();
    if name.contains("Memcpy") || name.contains("Memset") || name.contains("Tex") || name.contains("Batch") {
        pooling::empty_pool_if_idle();
    }
    if ["Open", "Import", "Mapped", "MemAlloc"].iter().any(|word| name.contains(word)) {
        copy::forget_pageable();
    }
    pooling::release_named(args.registers());
}

/// The list of a launch on several devices. The runtime refuses one that is longer than there are devices.
///
/// # Safety
/// The call takes a list of `T` and its length.
unsafe fn launches<T>(invocation: &Invocation) -> &[T] {
    let (list, count) = (invocation.args.word(0) as *const T, invocation.args.int(1) as usize);
    let devices = runtime::known_platform().map_or(0, |platform| platform.devices.len());
    // SAFETY: the caller's promise.
    if list.is_null() || count > devices { &[] } else { unsafe { std::slice::from_raw_parts(list, count) } }
}

pub fn harmless(invocation: &Invocation) -> u64 {
    prepare(invocation);
    if invocation.call() == Call::hipKernelNameRefByPtr {
        return invocation.forward_raw();
    }
    let name = invocation.function.name;
    let allocates = name.contains("Create") || name.contains("Malloc") || name.contains("Load");
    let status = if allocates { pooling::with_room(|| invocation.forward()) } else { invocation.forward() };
    status.0.cast_unsigned().into()
}

/// Forgets everything, and trusts nothing until the call's work is known to have finished.
pub fn unmodelled(invocation: &Invocation) -> Status {
    prepare(invocation);
    let name = invocation.function.name;
    let on_default_stream = invocation.function.call.is_some() && (name.contains("Memcpy") || name.contains("Memset"));
    // SAFETY: each takes a list of that structure.
    let streams: SmallVec<[Stream; 2]> = unsafe {
        match invocation.function.call {
            Some(Call::hipExtLaunchMultiKernelMultiDevice | Call::hipLaunchCooperativeKernelMultiDevice) => {
                launches::<LaunchParams>(invocation).iter().map(|launch| launch.stream).collect()
            }
            Some(Call::hipModuleLaunchCooperativeKernelMultiDevice) => {
                launches::<FunctionLaunchParams>(invocation).iter().map(|launch| launch.stream).collect()
            }
            _ => (invocation.has_stream() || on_default_stream).then(|| invocation.stream()).into_iter().collect(),
        }
    };
    let only = streams.first().copied().filter(|_| streams.len() == 1);
    invocation.observed(only, Does::Unknown, &mut || {
        let current = runtime::current_device();
        let mut state = process::lock();
        let mut places: SmallVec<[_; 2]> = streams.iter().map(|&stream| (stream, current)).collect();
        if streams.is_empty() || name.contains("Peer") {
            places.extend(state.devices_in_use(current).map(|device| (ANY_STREAM, device)));
        }
        state.timeline.forget_records(None);
        let queue = |(stream, device)| {
            let stream = state.stream(stream, device);
            state.queue_unknown(stream, &Why::call(Reason::UnmodelledCall, name))
        };
        let work = places.into_iter().map(queue).collect();
        drop(state);
        finish(invocation.forward(), work)
    })
}

pub fn context(invocation: &Invocation) -> Status {
    let device = invocation.args.int(0);
    let status = match invocation.call() {
        Call::hipDeviceReset => reset(invocation, runtime::current_device()),
        Call::hipDevicePrimaryCtxReset => reset(invocation, device),
        _ => invocation.forward(),
    };
    let set = invocation.call() == Call::hipSetDevice && status == Status::SUCCESS;
    thread::with(|thread| thread.device.set(set.then_some(device)));
    status
}

/// Versions differ in what a reset frees, so nothing that was on the device is tracked any further.
fn reset(invocation: &Invocation, device: u32) -> Status {
    let whole = invocation.call() == Call::hipDeviceReset;
    observer::get().iter().filter(|_| whole).for_each(|observer| observer.device_reset());
    pooling::drain();
    let mut state = process::lock();
    state.unwatch_all();
    let queued = state.timeline.queued_on_device(device);
    let gone: Vec<_> =
        state.allocations.iter().filter(|found| found.device == device).map(|found| found.range.start).collect();
    gone.into_iter().for_each(|start| _ = state.free(start));
    state.registry.reset(device);
    let events: Vec<_> = state.events.extract_if(.., |(owner, _)| *owner == device).collect();
    drop(state);
    pooling::unpin(device);
    for (_, event) in events {
        // SAFETY: the shim created it.
        runtime::optional(|| unsafe { real!(hipEventDestroy(event)) });
    }
    let status = invocation.forward();
    if whole && status == Status::SUCCESS {
        let mut state = process::lock();
        state.finish(&queued);
        state.timeline.reset(device);
    }
    status
}
