//! Questions about pointers, and advice on managed memory.

use std::ffi::c_void;

use rustc_hash::FxHashMap;

use super::boundary::{Ptr, ensure, export};
use super::process::books;
use super::virtual_memory::LOCATION_DEVICE;
use super::{Result, Simulator, context, major};
use crate::hip::flags::*;
use crate::hip::{MemLocation, MemPool, MemoryType, PointerAttributes, Status, Stream};
use crate::sim::machine::MemoryKind;
use crate::sim::runtime::{Allocation, AllocationKind, Work};

// `hipPointer_attribute`.
const CONTEXT: u32 = 1;
const MEMORY_TYPE: u32 = 2;
const DEVICE_POINTER: u32 = 3;
const HOST_POINTER: u32 = 4;
const SYNC_MEMOPS: u32 = 6;
const BUFFER_ID: u32 = 7;
const IS_MANAGED: u32 = 8;
const DEVICE_ORDINAL: u32 = 9;
const RANGE_START: u32 = 11;
const RANGE_SIZE: u32 = 12;
const MAPPED: u32 = 13;
const ACCESS_FLAGS: u32 = 16;
const MEMPOOL_HANDLE: u32 = 17;

/// The hints given for each allocation, by its id. They apply to all of it, and are only kept.
#[derive(Default)]
pub struct Advice(FxHashMap<u64, Hints>);

#[derive(Clone, Default)]
struct Hints {
    read_mostly: bool,
    preferred: Option<i32>,
    prefetched: Option<i32>,
    accessed_by: Vec<i32>,
}

fn find(sim: &Simulator, pointer: Ptr<c_void>) -> Result<Allocation> {
    sim.runtime.find(pointer.address()).ok_or(Status::INVALID_VALUE)
}

/// The allocation that holds all of a range that is not empty.
fn find_range(sim: &Simulator, pointer: Ptr<c_void>, size: usize) -> Result<Allocation> {
    let found = find(sim, pointer)?;
    ensure(size > 0 && size as u64 <= found.range().end - pointer.address()).map(|()| found)
}

fn attributes(sim: &Simulator, pointer: Ptr<c_void>) -> Result<PointerAttributes> {
    let null = std::ptr::null_mut();
    let Ok(found) = find(sim, pointer) else {
        ensure(major() >= 7 || !pointer.is_null())?;
        let memory_type = MemoryType::Unregistered.encode(major()).ok_or(Status::INVALID_VALUE)?;
        let (device, device_pointer, host_pointer) = (INVALID_DEVICE_ID, null, null);
        return Ok(PointerAttributes {
            memory_type,
            device,
            device_pointer,
            host_pointer,
            is_managed: 0,
            allocation_flags: 0,
        });
    };
    let managed = found.kind == AllocationKind::Managed;
    let memory_type = match found.is_on_host() {
        true if managed && major() >= 6 => MemoryType::Managed,
        true => MemoryType::Host,
        false => MemoryType::Device,
    };
    Ok(PointerAttributes {
        memory_type: memory_type.encode(major()).ok_or(Status::INVALID_VALUE)?,
        device: found.device as i32,
        device_pointer: pointer.raw(),
        host_pointer: if found.is_on_host() { pointer.raw() } else { null },
        is_managed: managed.into(),
        allocation_flags: found.flags,
    })
}

fn attribute(sim: &Simulator, out: Ptr<c_void>, which: u32, pointer: Ptr<c_void>) -> Result {
    let (found, all) = (find(sim, pointer)?, attributes(sim, pointer)?);
    match which {
        CONTEXT => out.cast().write(context::of_device(found.device)),
        MEMORY_TYPE => out.cast().write(all.memory_type),
        DEVICE_POINTER => out.cast().write(all.device_pointer),
        HOST_POINTER => out.cast().write(all.host_pointer).and(ensure(found.is_on_host())),
        SYNC_MEMOPS => out.cast().write(false),
        BUFFER_ID => out.cast().write((found.id / 16) as u32),
        IS_MANAGED => out.cast().write(all.is_managed),
        DEVICE_ORDINAL => out.cast().write(all.device),
        RANGE_START => out.cast().write(found.start),
        RANGE_SIZE => out.cast().write(found.size),
        MAPPED => out.cast().write(true),
        ACCESS_FLAGS => out.cast().write(found.flags),
        MEMPOOL_HANDLE => {
            out.cast().write(if let AllocationKind::Pool(pool) = found.kind { pool } else { MemPool::NULL })
        }
        _ => Err(if which < MEMPOOL_HANDLE && which > 0 { Status::NOT_SUPPORTED } else { Status::INVALID_VALUE }),
    }
}

fn check_location(sim: &Simulator, device: i32) -> Result {
    if device == CPU_DEVICE_ID { Ok(()) } else { sim.device(device).map(drop) }
}

fn number_of(location: MemLocation) -> i32 {
    if location.kind == LOCATION_DEVICE { location.id } else { CPU_DEVICE_ID }
}

fn advise(sim: &Simulator, pointer: Ptr<c_void>, size: usize, advice: u32, device: i32) -> Result {
    let found = find_range(sim, pointer, size)?;
    if (MEM_ADVISE_SET_PREFERRED_LOCATION..=MEM_ADVISE_UNSET_ACCESSED_BY).contains(&advice) {
        check_location(sim, device)?;
    }
    let mut books = books();
    let hints = books.advice.0.entry(found.id).or_default();
    match advice {
        MEM_ADVISE_SET_READ_MOSTLY | MEM_ADVISE_UNSET_READ_MOSTLY => {
            hints.read_mostly = advice == MEM_ADVISE_SET_READ_MOSTLY;
        }
        MEM_ADVISE_SET_PREFERRED_LOCATION => hints.preferred = Some(device),
        MEM_ADVISE_UNSET_PREFERRED_LOCATION => hints.preferred = None,
        MEM_ADVISE_SET_ACCESSED_BY | MEM_ADVISE_UNSET_ACCESSED_BY => {
            hints.accessed_by.retain(|other| *other != device);
            hints.accessed_by.extend((advice == MEM_ADVISE_SET_ACCESSED_BY).then_some(device));
        }
        MEM_ADVISE_SET_COARSE_GRAIN | MEM_ADVISE_UNSET_COARSE_GRAIN => {
            sim.runtime.set_coarse(found.start, advice == MEM_ADVISE_SET_COARSE_GRAIN)?;
        }
        _ => return Err(Status::INVALID_VALUE),
    }
    Ok(())
}

/// Managed memory stays on the host, so only the call's place in the stream is left.
fn prefetch(sim: &Simulator, pointer: Ptr<c_void>, size: usize, device: i32, stream: Stream) -> Result {
    let found = find_range(sim, pointer, size)?;
    check_location(sim, device)?;
    sim.runtime.submit(sim.stream(stream)?, Work::Marker(None))?;
    books().advice.0.entry(found.id).or_default().prefetched = Some(device);
    Ok(())
}

fn range_attribute(sim: &Simulator, out: Ptr<c_void>, room: usize, which: u32, found: Allocation) -> Result {
    ensure(room > 0 && room.is_multiple_of(4) && (room == 4 || which == MEM_RANGE_ACCESSED_BY))?;
    ensure(found.is_on_host() || which == MEM_RANGE_COHERENCY_MODE)?;
    let hints = books().advice.0.get(&found.id).cloned().unwrap_or_default();
    let values = match which {
        MEM_RANGE_READ_MOSTLY => vec![hints.read_mostly.into()],
        MEM_RANGE_PREFERRED_LOCATION => Vec::from_iter(hints.preferred),
        MEM_RANGE_ACCESSED_BY => hints.accessed_by,
        MEM_RANGE_LAST_PREFETCH_LOCATION => Vec::from_iter(hints.prefetched),
        MEM_RANGE_COHERENCY_MODE => {
            let kind = sim.runtime.memory().find(found.start).map(|region| region.kind);
            let fine = matches!(kind, Some(MemoryKind::FineHost | MemoryKind::FineDevice(_)));
            vec![if fine { COHERENCY_FINE_GRAIN } else { COHERENCY_COARSE_GRAIN } as i32]
        }
        _ => return Err(Status::INVALID_VALUE),
    };
    (0..room / 4).try_for_each(|index| out.cast().at(index).write(*values.get(index).unwrap_or(&INVALID_DEVICE_ID)))
}

pub fn install() {
    export!(hipPointerGetAttributes, |sim, out, pointer| out.required()?.write(attributes(sim, pointer)?));
    export!(hipPointerGetAttribute, attribute);
    export!(hipDrvPointerGetAttributes, |sim, count, which, out, pointer| {
        ensure(count > 0)?;
        for (index, which) in which.read_all(count as usize)?.into_iter().enumerate() {
            // This form does not fail for an attribute that the pointer lacks.
            let _ = attribute(sim, out.element(index)?, which, pointer.required()?);
        }
        Ok(())
    });
    export!(hipMemGetAddressRange, |sim, start, size, pointer| {
        let found = find(sim, pointer).or(Err(Status::NOT_FOUND))?;
        // ROCm gives the address that it allocated, and it allocated none for registered memory.
        let base = if found.kind == AllocationKind::Registered { 0 } else { found.start };
        start.offer(base as *mut c_void);
        size.offer(found.size as usize);
        Ok(())
    });
    export!(hipMemPtrGetInfo, |sim, pointer, size| size.write(find(sim, pointer)?.size as usize));
    export!(hipHostGetDevicePointer, |sim, out, pointer, flags| {
        ensure(flags == 0).and(find(sim, pointer))?;
        out.write(pointer.raw())
    });
    export!(hipHostGetFlags, |sim, out, pointer| out.write(find(sim, pointer)?.flags));

    export!(hipMemAdvise, advise);
    export!(hipMemAdvise_v2, |sim, pointer, size, advice, to| advise(sim, pointer, size, advice, number_of(to)));
    export!(hipMemPrefetchAsync, prefetch);
    export!(hipMemPrefetchAsync_v2, |sim, pointer, size, to, flags, stream| {
        ensure(flags == 0).and_then(|()| prefetch(sim, pointer, size, number_of(to), stream))
    });
    export!(hipStreamAttachMemAsync, |sim, stream, pointer, _, _| {
        sim.stream(stream)?;
        ensure(find(sim, pointer)?.is_on_host())
    });
    export!(hipMemRangeGetAttribute, |sim, out, room, which, pointer, size| {
        range_attribute(sim, out, room, which, find_range(sim, pointer, size)?)
    });
    export!(hipMemRangeGetAttributes, |sim, out, rooms, which, count, pointer, size| {
        let found = find_range(sim, pointer, size)?;
        ensure(count > 0 && found.is_on_host())?;
        (0..count).try_for_each(|index| {
            range_attribute(sim, out.element(index)?, rooms.at(index).read()?, which.at(index).read()?, found)
        })
    });
}
