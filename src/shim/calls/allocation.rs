//! Calls that allocate, free, describe or share memory.

use std::ffi::c_void;
use std::num::NonZeroU64;
use std::ops::Range;

use super::invocation::Invocation;
use super::ranges::linear;
use super::room::{self, Amount};
use super::{managed, pooling, work};
use crate::engine::Scope;
use crate::hip::request::Request;
use crate::hip::{Status, flags};
use crate::isa::Backing;
use crate::plan::{DeviceId, Memory, Region, Wanted, Work, length};
use crate::shim::system::arguments::pointee;
use crate::shim::system::{runtime, thread};
use crate::shim::{on_host, pool, process, refusals, streams};

pub fn allocation(invocation: &Invocation<'_>) -> Status {
    let Some(request) = invocation.request else { return invocation.forward() };
    match request {
        Request::hipMalloc { ptr, size } => allocate_poolable(invocation, ptr, size as u64, None),
        Request::hipMallocPitch { ptr, pitch, width, height } => {
            match NonZeroU64::new(height as u64).filter(|_| !pitch.is_null()) {
                Some(rows) => allocate_poolable(invocation, ptr, width as u64, Some((rows, pitch))),
                None => invocation.forward(),
            }
        }
        Request::hipMallocManaged { dev_ptr, size, flags } => {
            managed::allocate(dev_ptr, size, flags).unwrap_or_else(|| allocate(invocation, &request))
        }
        Request::hipFree { ptr } if pooling::keep(ptr as u64) => Status::SUCCESS,
        Request::hipFree { ptr }
        | Request::hipFreeAsync { dev_ptr: ptr, .. }
        | Request::hipHostFree { ptr }
        | Request::hipFreeHost { ptr }
        | Request::hipHostUnregister { host_ptr: ptr }
        | Request::hipMemAddressFree { dev_ptr: ptr, .. } => free(invocation, ptr as u64),
        Request::hipMemAdvise { dev_ptr, count, advice, .. }
        | Request::hipMemAdvise_v2 { dev_ptr, count, advice, .. } => advise(invocation, linear(dev_ptr, count), advice),
        Request::hipMemGetInfo { free, .. } => free_memory(invocation, free),
        Request::hipHostGetDevicePointer { dev_ptr, hst_ptr, .. } => alias(invocation, dev_ptr, hst_ptr as u64),
        _ => allocate(invocation, &request),
    }
}

/// `hipMalloc`, or with a number of rows and a place for their pitch, `hipMallocPitch`.
fn allocate_poolable(
    invocation: &Invocation<'_>,
    out: *mut *mut c_void,
    width: u64,
    pitched: Option<(NonZeroU64, *mut usize)>,
) -> Status {
    let engine = process::start();
    let device = runtime::current_device();
    if out.is_null() || width == 0 || engine.gpu(device).is_none() {
        return invocation.forward();
    }
    let wanted = Wanted { device, width, rows: pitched.map(|(rows, _)| rows) };
    let life = pool::lock().begin(invocation.caller.return_address, wanted, thread::seat());
    if let Some(block) = pooling::take_block(&life) {
        // SAFETY: the program passed a place for the pointer, and with rows one for the pitch.
        unsafe {
            out.write_unaligned(block.range.start as *mut c_void);
            if let Some((rows, pitch)) = pitched {
                pitch.write_unaligned((length(&block.range) / rows) as usize);
            }
        }
        return Status::SUCCESS;
    }
    let bytes = width.saturating_mul(wanted.rows.map_or(1, NonZeroU64::get));
    let status = room::with_room(Amount::on(device, bytes), || invocation.forward());
    // SAFETY: it writes a pointer there, and with rows a pitch.
    let (start, size) = unsafe {
        let size = pitched.map_or(Some(width), |(rows, pitch)| Some(rows.get() * invocation.written(pitch)? as u64));
        (invocation.written(out).map(|start| start as u64), size)
    };
    match start.zip(size) {
        Some((start, size)) => engine.add_region(Region {
            life: Some(life),
            ..Region::new(start..start + size, Memory::Plain, device, Backing::Coarse)
        }),
        None => pool::lock().end(&life),
    }
    status
}

/// Makes a call that may queue something on its stream, if it names one.
fn forward_in_order(invocation: &Invocation<'_>) -> Status {
    if invocation.has_stream() { work::submit(invocation, &Work::default()) } else { invocation.forward() }
}

fn allocate(invocation: &Invocation<'_>, request: &Request) -> Status {
    let engine = process::start();
    let queue = invocation.has_stream().then(|| streams::queue_even_if_capturing(invocation.stream())).flatten();
    let device = queue.map_or_else(runtime::current_device, |queue| engine.device_of(queue));
    let forward = || forward_in_order(invocation);
    let status = match *request {
        Request::hipHostRegister { .. }
        | Request::hipHostMalloc { .. }
        | Request::hipHostAlloc { .. }
        | Request::hipExtHostAlloc { .. }
        | Request::hipMallocHost { .. }
        | Request::hipMemAllocHost { .. }
        | Request::hipMemAddressReserve { .. } => forward(),
        _ => room::with_room(Amount::taken_by(request, device), forward),
    };
    // SAFETY: it is the call's request.
    if let Some(mut region) = unsafe { made(invocation, request, device) }.filter(|_| status == Status::SUCCESS) {
        if invocation.has_stream() && streams::has_captures() {
            // What a capture allocates belongs to its graph, which may give the address to others.
            region.memory = Memory::Special;
        }
        if matches!(request, Request::hipMallocManaged { .. }) {
            on_host::note_allocated(&region);
        }
        engine.add_region(region);
    }
    status
}

/// What a call has allocated.
///
/// # Safety
/// `request` is the call's.
unsafe fn made(invocation: &Invocation<'_>, request: &Request, device: DeviceId) -> Option<Region> {
    let pinned =
        |coarse_flag: u32| (Memory::Pinned, if coarse_flag != 0 { Backing::Coarse } else { Backing::FineRemote });
    let plain = (Memory::Plain, Backing::Coarse);
    // SAFETY: each writes its address there, and the pitched ones their pitch.
    let (start, size, (memory, backing)): (*mut c_void, usize, _) = unsafe {
        match *request {
            Request::hipHostRegister { host_ptr, size_bytes, flags } => {
                (host_ptr, size_bytes, pinned(flags & flags::EXT_HOST_REGISTER_COARSE_GRAINED))
            }
            Request::hipHostMalloc { ptr, size, flags }
            | Request::hipHostAlloc { ptr, size, flags }
            | Request::hipExtHostAlloc { ptr, size, flags } => {
                (invocation.written(ptr)?, size, pinned(flags & flags::HOST_MALLOC_NON_COHERENT))
            }
            Request::hipMallocHost { ptr, size } | Request::hipMemAllocHost { ptr, size } => {
                (invocation.written(ptr)?, size, pinned(0))
            }
            Request::hipMallocManaged { dev_ptr, size, .. } => {
                (invocation.written(dev_ptr)?, size, (Memory::Shared, Backing::FineRemote))
            }
            Request::hipExtMallocWithFlags { ptr, size_bytes, flags } => {
                (invocation.written(ptr)?, size_bytes, kind_by_flags(flags))
            }
            Request::hipMallocAsync { dev_ptr, size, .. } => (invocation.written(dev_ptr)?, size, plain),
            Request::hipMemAllocPitch { dptr, pitch, height, .. } => {
                (invocation.written(dptr)?, invocation.written(pitch)?.checked_mul(height)?, plain)
            }
            Request::hipMalloc3D { pitched_dev_ptr, extent } => {
                let made = invocation.written(pitched_dev_ptr)?;
                (made.ptr, made.pitch.checked_mul(extent.height)?.checked_mul(extent.depth)?, plain)
            }
            // Two addresses may be mapped to the same memory, and a pool may lie on another device or on the host.
            Request::hipMemAddressReserve { ptr, size, .. }
            | Request::hipMallocFromPoolAsync { dev_ptr: ptr, size, .. } => {
                (invocation.written(ptr)?, size, (Memory::Special, Backing::Coarse))
            }
            _ => return None,
        }
    };
    (!start.is_null()).then(|| Region::new(linear(start, size), memory, device, backing))
}

fn kind_by_flags(flags: u32) -> (Memory, Backing) {
    match flags {
        flags::DEVICE_MALLOC_DEFAULT => (Memory::Plain, Backing::Coarse),
        flags::DEVICE_MALLOC_FINEGRAINED | flags::DEVICE_MALLOC_UNCACHED => (Memory::Special, Backing::FineDevice),
        flags::MALLOC_SIGNAL_MEMORY => (Memory::Shared, Backing::FineRemote),
        _ => (Memory::Special, Backing::Coarse),
    }
}

fn free(invocation: &Invocation<'_>, address: u64) -> Status {
    let engine = process::start();
    pooling::release_named(&[address]);
    if engine.has_buffers_in(address..address.saturating_add(1)) {
        return refusals::fail(Status::INVALID_VALUE);
    }
    // Before the call, since another thread may be given the address as soon as it is free.
    let freed = engine.remove_region(address);
    on_host::note_freed(address);
    if let Some(life) = freed.as_ref().and_then(|region| region.life) {
        pool::lock().end(&life);
    }
    if let Some(region) = freed.as_ref().filter(|_| invocation.has_stream() && !streams::has_captures())
        && let Some(gpu) = engine.gpu(region.device)
    {
        // SAFETY: the program is about to use the handle itself. If this fails, so will its call.
        let _ = unsafe { gpu.follow_digests(invocation.stream(), &region.addresses) };
    }
    // Only freeing what `hipMalloc` or `hipMallocPitch` made is sure to wait for the device.
    let is_hip_free = matches!(invocation.request, Some(Request::hipFree { .. }));
    let waits_for = freed.as_ref().filter(|region| is_hip_free && region.life.is_some()).map(|region| region.device);
    let unfinished = waits_for.map(|device| engine.unfinished(Scope::Device(device)));
    let status = forward_in_order(invocation);
    if status != Status::SUCCESS {
        // It may be gone all the same, so that the runtime has to judge every copy.
        let doubtful = |memory: Memory| if memory.is_on_device() { Memory::Special } else { Memory::Shared };
        freed
            .into_iter()
            .for_each(|region| engine.add_region(Region { memory: doubtful(region.memory), life: None, ..region }));
    } else if let Some((device, unfinished)) = waits_for.zip(unfinished) {
        engine.finish(unfinished);
        pooling::tidy(device);
    }
    status
}

fn advise(invocation: &Invocation<'_>, addresses: Range<u64>, advice: u32) -> Status {
    let engine = process::start();
    pooling::release_named(&[addresses.start]);
    let status = invocation.forward();
    let backing = match advice {
        flags::MEM_ADVISE_SET_COARSE_GRAIN => Backing::Coarse,
        flags::MEM_ADVISE_UNSET_COARSE_GRAIN => Backing::FineRemote,
        _ => return status,
    };
    if status == Status::SUCCESS
        && let [Some(region)] = engine.regions_at([addresses.start])
        && !region.memory.is_on_device()
        && (backing != Backing::Coarse
            || addresses.start <= region.addresses.start && region.addresses.end <= addresses.end)
    {
        engine.set_backing(addresses.start, backing);
    }
    status
}

/// `hipMemGetInfo`, to which pooled blocks, digests and paged memory are free memory.
fn free_memory(invocation: &Invocation<'_>, out: *mut usize) -> Status {
    let device = runtime::current_device();
    let held = room::held_on(device);
    let status = invocation.forward();
    // SAFETY: it writes a size there.
    unsafe {
        if let Some(free) = invocation.written(out) {
            out.write_unaligned(free + held as usize);
        }
    }
    status
}

/// `hipHostGetDevicePointer`, which may give registered memory a second address.
fn alias(invocation: &Invocation<'_>, out: *mut *mut c_void, host: u64) -> Status {
    let engine = process::start();
    let status = invocation.forward();
    // SAFETY: it writes a pointer there.
    if let Some(mapped) = unsafe { invocation.written(out) }
        && let [None, Some(region)] = engine.regions_at([mapped as u64, host])
    {
        let start = mapped as u64 - (host - region.addresses.start);
        engine.add_region(Region::new(start..start + region.size(), Memory::Shared, region.device, region.backing));
    }
    status
}

/// Others can use the memory from now on, unseen. A skip of its copies is confirmed as before.
pub fn export(invocation: &Invocation<'_>) -> Status {
    let engine = process::start();
    let addresses = match invocation.request {
        Some(Request::hipMemGetHandleForAddressRange { dptr, size, .. }) => linear(dptr, size),
        Some(Request::hipIpcGetMemHandle { dev_ptr, .. } | Request::hipMemPoolExportPointer { dev_ptr, .. }) => {
            linear(dev_ptr, 1)
        }
        Some(Request::hipCreateSurfaceObject { res_desc, .. }) => {
            // SAFETY: a resource description starts with its kind, and then has any device pointer.
            let resource = unsafe { pointee(res_desc.cast::<[*const c_void; 2]>()) };
            resource.map_or(0..0, |[_, pointer]| linear(pointer, 1))
        }
        _ => 0..u64::MAX,
    };
    pooling::release_named(&[addresses.start]);
    // The pool would keep it alive for those others after the program has freed it.
    if let Some(life) = engine.replace_life(addresses.start, None) {
        pool::lock().end(&life);
    }
    if engine.has_buffers_in(addresses) {
        process::lose_sight(&format!("{} shared a mirrored buffer with others", invocation.function.name));
    }
    invocation.forward()
}
