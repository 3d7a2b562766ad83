//! Allocating and freeing device, pinned, registered and managed memory.

use std::ffi::c_void;
use std::ops::Range;

use super::boundary::{Ptr, ensure, export};
use super::{Result, Simulator, major, thread};
use crate::hip::flags::*;
use crate::hip::{Extent, PitchedPtr, Status};
use crate::sim::machine::{ALIGNMENT, PAGE_SIZE};
use crate::sim::runtime::{Allocation, AllocationKind};

/// Portable, mapped, I/O memory, coarse-grained and uncached.
const REGISTER_FLAGS: u32 = 0x8000_000f;

/// Returns 0 for no bytes, as HIP does.
fn allocate(sim: &Simulator, size: usize, kind: AllocationKind, flags: u32) -> Result<u64> {
    sim.forbid_strict_captures()?;
    if size == 0 { Ok(0) } else { sim.runtime.allocate(thread::device(), size as u64, kind, flags) }
}

/// The program's pointer is null afterwards if there is no memory.
fn allocate_into(sim: &Simulator, out: Ptr<*mut c_void>, size: usize, kind: AllocationKind, flags: u32) -> Result<u64> {
    out.write_address(0)?;
    let address = allocate(sim, size, kind, flags)?;
    out.write_address(address).map(|()| address)
}

fn allocate_pinned(sim: &Simulator, out: Ptr<*mut c_void>, size: usize, flags: u32) -> Result {
    let both = HOST_MALLOC_COHERENT | HOST_MALLOC_NON_COHERENT;
    ensure(flags & both != both)?;
    let address = allocate_into(sim, out, size, AllocationKind::Pinned, flags)?;
    let asks_for_coherence =
        flags == 0 || flags & (HOST_MALLOC_COHERENT | HOST_MALLOC_MAPPED | HOST_MALLOC_NUMA_USER) != 0;
    let coarse = flags & HOST_MALLOC_NON_COHERENT != 0 || !asks_for_coherence;
    if coarse && address != 0 { sim.runtime.set_coarse(address, true) } else { Ok(()) }
}

fn allocate_pitched(sim: &Simulator, Extent { width, height, depth }: Extent) -> Result<PitchedPtr> {
    let pitch = width.checked_next_multiple_of(ALIGNMENT as usize).ok_or(Status::INVALID_VALUE)?;
    let address = allocate(sim, pitch.saturating_mul(height).saturating_mul(depth), AllocationKind::Device, 0)?;
    Ok(PitchedPtr { ptr: address as *mut c_void, pitch, xsize: width, ysize: height })
}

fn allocate_2d(sim: &Simulator, out: Ptr<*mut c_void>, pitch: Ptr<usize>, width: usize, height: usize) -> Result {
    out.required().and(pitch.required())?;
    let made = allocate_pitched(sim, Extent { width, height, depth: 1 })?;
    out.write(made.ptr).and(pitch.write(made.pitch))
}

fn free(sim: &Simulator, pointer: Ptr<c_void>) -> Result {
    sim.forbid_strict_captures()?;
    if pointer.is_null() {
        return Ok(());
    }
    match sim.runtime.find(pointer.address()).map(|allocation| allocation.kind) {
        Some(AllocationKind::Registered) => Err(Status::INVALID_VALUE),
        Some(AllocationKind::Pool(_)) if major() >= 7 => sim.runtime.free_later(pointer.address()),
        _ => sim.runtime.free(pointer.address()),
    }
}

fn is_mapped(range: &Range<u64>) -> bool {
    let first_page = range.start / PAGE_SIZE * PAGE_SIZE;
    // SAFETY: with this flag the call only looks whether the pages are mapped.
    unsafe { libc::msync(first_page as _, (range.end - first_page) as usize, libc::MS_ASYNC) == 0 }
}

fn register(sim: &Simulator, pointer: Ptr<c_void>, size: usize, flags: u32) -> Result {
    sim.forbid_strict_captures()?;
    let start = pointer.required()?.address();
    let end = start.checked_add(size as u64).filter(|_| size > 0 && flags & !REGISTER_FLAGS == 0);
    let range = start..end.ok_or(Status::INVALID_VALUE)?;
    ensure(is_mapped(&range))?;
    // Before HIP 7, ROCm accepts a pointer again, and keeps its first registration.
    let is_repeat = |found: Allocation| found.start == start && found.kind == AllocationKind::Registered;
    if major() < 7 && sim.runtime.find(start).is_some_and(is_repeat) {
        return Ok(());
    }
    // SAFETY: HIP's contract is that the program keeps the range valid until it unregisters it.
    unsafe { sim.runtime.map_host(thread::device(), range, AllocationKind::Registered, flags) }?;
    sim.runtime.set_coarse(start, flags & EXT_HOST_REGISTER_COARSE_GRAINED != 0)
}

fn unregister(sim: &Simulator, pointer: Ptr<c_void>) -> Result {
    sim.forbid_strict_captures()?;
    let found = sim.runtime.find(pointer.required()?.address());
    let found = found.filter(|found| found.kind == AllocationKind::Registered);
    sim.runtime.free(found.ok_or(Status::HOST_MEMORY_NOT_REGISTERED)?.start)
}

pub fn install() {
    export!(hipMalloc, |sim, out, size| allocate_into(sim, out, size, AllocationKind::Device, 0).map(drop));
    export!(hipExtMallocWithFlags, |sim, out, size, flags| {
        let kind = match flags {
            DEVICE_MALLOC_DEFAULT | DEVICE_MALLOC_CONTIGUOUS => AllocationKind::Device,
            DEVICE_MALLOC_FINEGRAINED | DEVICE_MALLOC_UNCACHED => AllocationKind::FineDevice,
            MALLOC_SIGNAL_MEMORY if size == 8 => AllocationKind::Pinned,
            _ => return Err(Status::INVALID_VALUE),
        };
        allocate_into(sim, out, size, kind, flags).map(drop)
    });
    export!(hipMallocManaged, |sim, out, size, flags| {
        ensure(size > 0 && matches!(flags, MEM_ATTACH_GLOBAL | MEM_ATTACH_HOST))?;
        allocate_into(sim, out, size, AllocationKind::Managed, 0).map(drop)
    });
    export!(hipHostMalloc | hipHostAlloc | hipExtHostAlloc, |sim, out, size, flags| {
        allocate_pinned(sim, out, size, flags)
    });
    export!(hipMallocHost | hipMemAllocHost, |sim, out, size| allocate_pinned(sim, out, size, 0));
    export!(hipMallocPitch, allocate_2d);
    export!(hipMemAllocPitch, |sim, out, pitch, width, height, element| {
        ensure(width > 0 && height > 0 && matches!(element, 4 | 8 | 16))?;
        allocate_2d(sim, out, pitch, width, height)
    });
    export!(hipMalloc3D, |sim, out, extent| out.required()?.write(allocate_pitched(sim, extent)?));

    export!(hipFree | hipHostFree | hipFreeHost, free);
    export!(hipHostRegister, register);
    export!(hipHostUnregister, unregister);

    export!(hipMemGetInfo, |sim, available, total| {
        available.offer(sim.runtime.available(thread::device())? as usize);
        total.offer(sim.runtime.options().capacity as usize);
        Ok(())
    });
}
