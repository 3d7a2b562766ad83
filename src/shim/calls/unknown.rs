//! Calls that change nothing which the engine knows, and calls that may change anything.

use smallvec::SmallVec;

use super::invocation::Invocation;
use super::room::{self, Amount};
use super::{binaries, pooling, work};
use crate::hip::request::Request;
use crate::hip::{Class, GraphNodeParams, KernelNodeParams, LaunchParams, Status};
use crate::plan::Work;
use crate::shim::system::arguments::pointee;
use crate::shim::system::runtime;
use crate::shim::{process, streams};

/// Makes ready for a call that may name a kernel, a variable or a freed block, directly or in a structure.
pub fn prepare(invocation: &Invocation<'_>) {
    let Some(request) = invocation.request else {
        binaries::release_all(false);
        return pooling::empty_if_idle();
    };
    let mut words: SmallVec<[u64; 8]> = invocation.words().into();
    // SAFETY: they are the program's arguments.
    words.extend(unsafe { kernels_in_structures(&request) });
    binaries::name(&words);
    if matches!(
        invocation.function.class,
        Class::NamesMemory | Class::GraphUpdate | Class::UnknownOnStream | Class::Unknown
    ) {
        pooling::empty_if_idle();
    }
    pooling::release_named(invocation.words());
}

/// # Safety
/// The request's pointers are as the program has to make them.
unsafe fn kernels_in_structures(request: &Request) -> SmallVec<[u64; 2]> {
    let in_union = |node: GraphNodeParams| node.params[std::mem::offset_of!(KernelNodeParams, func) / 8];
    // SAFETY: each takes the structure that is read for it, or as many of them as it says.
    unsafe {
        match *request {
            Request::hipGraphAddKernelNode { node_params, .. }
            | Request::hipGraphKernelNodeSetParams { node_params, .. }
            | Request::hipGraphExecKernelNodeSetParams { node_params, .. } => {
                pointee(node_params).map(|node| node.func as u64).into_iter().collect()
            }
            Request::hipGraphAddNode { node_params, .. }
            | Request::hipGraphNodeSetParams { node_params, .. }
            | Request::hipGraphExecNodeSetParams { node_params, .. } => {
                pointee(node_params).map(in_union).into_iter().collect()
            }
            Request::hipExtLaunchMultiKernelMultiDevice { launch_params_list, num_devices, .. }
            | Request::hipLaunchCooperativeKernelMultiDevice { launch_params_list, num_devices, .. } => {
                // The runtime refuses a list that is longer than there are devices.
                let count = if runtime::device(num_devices.wrapping_sub(1).cast_unsigned()).is_some() {
                    num_devices as usize
                } else {
                    0
                };
                let launches = (0..count).map_while(|index| {
                    pointee(launch_params_list).and_then(|_| pointee(launch_params_list.add(index)))
                });
                launches.map(|launch: LaunchParams| launch.func as u64).collect()
            }
            _ => SmallVec::new(),
        }
    }
}

pub fn harmless(invocation: &Invocation<'_>) -> u64 {
    prepare(invocation);
    invocation.forward_raw()
}

pub fn takes_memory(invocation: &Invocation<'_>) -> Status {
    prepare(invocation);
    let device = runtime::current_device();
    let least = invocation.request.map_or(Amount::on(device, 0), |request| Amount::taken_by(&request, device));
    room::with_room(least, || invocation.forward())
}

pub fn unknown(invocation: &Invocation<'_>) -> Status {
    let engine = process::start();
    prepare(invocation);
    engine.with_events(|order| order.forget_records());
    let queue = if invocation.has_stream() || invocation.function.class == Class::UnknownOnStream {
        streams::queue(invocation.stream())
    } else {
        // It may use any device.
        for device in (0..).take_while(|device| process::has_had_buffers() && engine.gpu(*device).is_some()) {
            engine.unknown_stream(device);
        }
        work::unknown_queue()
    };
    work::submit_on(invocation, queue, &Work::unknown(), &mut || invocation.forward())
}
