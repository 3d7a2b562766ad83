//! Calls that allocate, free, describe or share memory.

use super::order::lock_stream;
use super::{Invocation, pooling, refuse};
use crate::hip::{Call, PitchedPtr, Status, flags};
use crate::isa::Backing;
use crate::report::Reason;
use crate::shim::model::allocations::{Allocation, Memory};
use crate::shim::model::timeline::{Entered, Nature};
use crate::shim::model::why::Why;
use crate::shim::system::runtime;
use crate::shim::{observer, process};

/// Where a `hipResourceDesc` has its device pointer.
const RESOURCE_POINTER: usize = 1;

pub fn allocation(invocation: &Invocation) -> Status {
    match invocation.call() {
        Call::hipMalloc | Call::hipMallocPitch => pooling::allocate(invocation),
        Call::hipFree
        | Call::hipFreeAsync
        | Call::hipHostFree
        | Call::hipFreeHost
        | Call::hipHostUnregister
        | Call::hipMemAddressFree => free(invocation),
        Call::hipMemAdvise | Call::hipMemAdvise_v2 => advise(invocation),
        Call::hipMemGetInfo => free_memory(invocation),
        Call::hipHostGetDevicePointer => alias(invocation),
        _ => allocate(invocation),
    }
}

/// The call's device. One that names a stream may queue a marker there, through which other streams follow each other.
fn in_stream_order(invocation: &Invocation) -> (u32, Option<Entered>) {
    if !invocation.has_stream() {
        return (runtime::current_device(), None);
    }
    let (mut state, stream) = lock_stream(invocation);
    (state.timeline.device(stream), Some(state.timeline.enter(stream, Nature::Plain)))
}

fn allocate(invocation: &Invocation) -> Status {
    let (device, _marker) = in_stream_order(invocation);
    let status = pooling::with_room(|| invocation.forward());
    if status == Status::SUCCESS
        // SAFETY: the runtime has just written the results.
        && let Some((start, size, memory, backing)) = unsafe { made(invocation) }
    {
        let mut state = process::lock();
        // What a capture allocates belongs to its graph, which may give the address to others.
        let in_graph = invocation.has_stream() && state.timeline.has_captures();
        let memory = if in_graph { Memory::Special } else { memory };
        let mut allocation = Allocation::new(start..start.saturating_add(size), memory, device, backing);
        allocation.registered = invocation.call() == Call::hipHostRegister;
        state.allocate(allocation);
    }
    status
}

/// The address, size and kind of what the call allocated.
///
/// # Safety
/// The call has succeeded.
unsafe fn made(invocation: &Invocation) -> Option<(u64, u64, Memory, Backing)> {
    let args = &invocation.args;
    let pinned = |coarse: bool| (Memory::Pinned, if coarse { Backing::Coarse } else { Backing::FineRemote });
    if invocation.call() == Call::hipHostRegister {
        let (memory, backing) = pinned(args.int(2) & flags::EXT_HOST_REGISTER_COARSE_GRAINED != 0);
        return Some((args.word(0), args.word(1), memory, backing));
    }
    // SAFETY: each writes its address first, and the pitched ones their pitch where it is read here.
    let (start, size) = unsafe {
        let size = match invocation.call() {
            Call::hipMemAllocPitch => args.pointee::<u64>(1)?.checked_mul(args.word(3))?,
            Call::hipMalloc3D => {
                let (pitch, [_, height, depth]) = (args.pointee::<PitchedPtr>(0)?.pitch as u64, args.words(1));
                pitch.checked_mul(height)?.checked_mul(depth)?
            }
            _ => args.word(1),
        };
        (args.pointee::<u64>(0).filter(|&start| start != 0)?, size)
    };
    let (memory, backing) = match invocation.call() {
        Call::hipExtMallocWithFlags => match args.int(2) {
            flags::DEVICE_MALLOC_DEFAULT => (Memory::Device, Backing::Coarse),
            flags::DEVICE_MALLOC_FINEGRAINED | flags::DEVICE_MALLOC_UNCACHED => (Memory::Special, Backing::FineDevice),
            flags::MALLOC_SIGNAL_MEMORY => (Memory::Shared, Backing::FineRemote),
            _ => (Memory::Special, Backing::Coarse),
        },
        Call::hipMallocManaged => (Memory::Shared, Backing::FineRemote),
        Call::hipHostMalloc | Call::hipHostAlloc | Call::hipExtHostAlloc => {
            pinned(args.int(2) & flags::HOST_MALLOC_NON_COHERENT != 0)
        }
        Call::hipMallocHost | Call::hipMemAllocHost => pinned(false),
        // Two addresses may be mapped to the same memory, and a pool may lie on another device or on the host.
        Call::hipMemAddressReserve | Call::hipMallocFromPoolAsync => (Memory::Special, Backing::Coarse),
        _ => (Memory::Device, Backing::Coarse),
    };
    Some((start, size, memory, backing))
}

fn free(invocation: &Invocation) -> Status {
    let (call, address) = (invocation.call(), invocation.args.word(0));
    let (device, _marker) = in_stream_order(invocation);
    pooling::release_named(&[address]);
    if call == Call::hipFree && pooling::keep(address) {
        pooling::tidy(device);
        return Status::SUCCESS;
    }
    let mut state = process::lock();
    let found = state.allocations.at(address);
    if found.is_some_and(|found| found.memory == Memory::Mirrored) {
        return refuse(Status::INVALID_VALUE);
    }
    // Only freeing what `hipMalloc` or `hipMallocPitch` made is sure to wait for the device.
    let waits = found.filter(|found| call == Call::hipFree && found.life.is_some()).map(|found| found.device);
    let queued = waits.map(|device| state.timeline.queued_on_device(device));
    // Before the call, since another thread may be given the address as soon as it is free.
    let freed = found.map(|found| found.range.start).and_then(|start| state.free(start));
    drop(state);
    let status = invocation.forward();
    let mut state = process::lock();
    match (status.result(), freed, queued.zip(waits)) {
        (Ok(()), _, Some((queued, device))) => {
            state.finish(&queued);
            drop(state);
            pooling::tidy(device);
        }
        (Err(_), Some(Allocation { range, memory, device, backing, barred, .. }), _) => {
            // It may be gone all the same, so that the runtime has to judge every copy.
            let mut allocation = Allocation::new(range, memory, device, backing);
            allocation.barred = barred.or_else(|| Some(Box::new(Reason::NotTracked.into())));
            if state.allocations.overlapping(allocation.range.clone(), u64::MAX).next().is_none() {
                allocation.memory = if memory == Memory::Pinned { Memory::Shared } else { memory };
                state.allocate(allocation);
            }
        }
        _ => {}
    }
    status
}

fn advise(invocation: &Invocation) -> Status {
    let args = &invocation.args;
    pooling::release_named(&[args.word(0)]);
    let status = invocation.forward();
    let backing = match args.int(2) {
        flags::MEM_ADVISE_SET_COARSE_GRAIN => Backing::Coarse,
        flags::MEM_ADVISE_UNSET_COARSE_GRAIN => Backing::FineRemote,
        _ => return status,
    };
    let mut state = process::lock();
    if status == Status::SUCCESS
        && let Some(found) = state.allocations.at(args.word(0)).filter(|found| !found.memory.is_on_device())
        && (backing != Backing::Coarse || args.word(1) >= found.range.end - found.range.start)
    {
        state.allocations.set_backing(args.word(0), backing);
    }
    status
}

/// `hipMemGetInfo`, to which pooled blocks are free.
fn free_memory(invocation: &Invocation) -> Status {
    let device = runtime::current_device();
    if pooling::can_free() {
        pooling::free_spacers();
    }
    let status = invocation.forward();
    let state = process::lock();
    let (free, pooled) =
        (invocation.args.word(0) as *mut u64, state.pool.bytes_on(device, state.spacers.packing.granule));
    if status == Status::SUCCESS && !free.is_null() {
        // SAFETY: the runtime has just written it.
        unsafe { free.write_unaligned(free.read_unaligned() + pooled) };
    }
    status
}

/// `hipHostGetDevicePointer`, which may give registered memory a second address.
fn alias(invocation: &Invocation) -> Status {
    let (status, host) = (invocation.forward(), invocation.args.word(1));
    let mut state = process::lock();
    // SAFETY: the runtime has just written it.
    if let Some(mapped) = status.result().ok().and_then(|()| unsafe { invocation.args.pointee::<u64>(0) })
        && state.allocations.at(mapped).is_none()
        && let Some(found) = state.allocations.at_mut(host).filter(|found| found.alias.is_none())
    {
        let start = mapped - (host - found.range.start);
        found.alias = Some(start);
        let range = start..start + (found.range.end - found.range.start);
        let alias = Allocation::new(range, Memory::Shared, found.device, found.backing);
        state.allocate(alias);
    }
    status
}

pub fn export(invocation: &Invocation) -> Status {
    let (args, name) = (&invocation.args, invocation.function.name);
    let addresses = match invocation.call() {
        Call::hipPointerSetAttribute => args.word(2)..args.word(2).saturating_add(1),
        Call::hipMemGetHandleForAddressRange => args.word(1)..args.word(1).saturating_add(args.word(2)),
        Call::hipCreateSurfaceObject => {
            // SAFETY: it takes a resource description, which is longer than this.
            let address = unsafe { args.pointee::<[u64; 2]>(1) }.map_or(0, |resource| resource[RESOURCE_POINTER]);
            address..address.saturating_add(1)
        }
        // Which of the stream-ordered allocations came from that pool is not known.
        Call::hipMemPoolExportToShareableHandle | Call::hipMemPoolDestroy => 0..u64::MAX,
        _ => args.word(1)..args.word(1).saturating_add(1),
    };
    pooling::release_named(&[addresses.start]);
    let mut state = process::lock();
    let all = addresses.end == u64::MAX;
    let exported = state.allocations.overlapping(addresses, u64::MAX);
    let exported = exported.filter(|found| !all || (found.life.is_none() && found.memory == Memory::Device));
    let exported: Vec<_> = exported.map(|found| (found.range.start, found.memory)).collect();
    exported.iter().for_each(|(start, _)| state.bar(*start, Why::call(Reason::Exported, name)));
    drop(state);
    if exported.iter().any(|(_, memory)| *memory == Memory::Mirrored) {
        observer::unseen(&format!("{name} shared a mirrored buffer with others"));
    }
    invocation.forward()
}
