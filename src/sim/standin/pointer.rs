//! Questions about pointers.

use std::ffi::c_void;

use super::boundary::{Ptr, ensure, export};
use super::process::books;
use super::{Result, Simulator, context, major};
use crate::hip::flags::*;
use crate::hip::{MemoryType, PointerAttributes, Status};
use crate::sim::runtime::{Allocation, AllocationKind};

fn find(sim: &Simulator, pointer: Ptr<c_void>) -> Result<Allocation> {
    sim.runtime.find(pointer.address()).ok_or(Status::INVALID_VALUE)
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
    let found = find(sim, pointer)?;
    let all = attributes(sim, pointer)?;
    match which {
        POINTER_CONTEXT if major() >= 7 => out.cast().write(context::of_device(found.device)),
        POINTER_MEMORY_TYPE => {
            let memory_type = if found.is_on_host() { MemoryType::Host } else { MemoryType::Device };
            out.cast().write(memory_type.encode(major()).ok_or(Status::INVALID_VALUE)?)
        }
        POINTER_DEVICE_POINTER => out.cast().write(all.device_pointer),
        POINTER_HOST_POINTER => out.cast().write(all.host_pointer).and(ensure(found.is_on_host())),
        POINTER_SYNC_MEMOPS => out.cast().write(books().synchronous.get(&found.id) == Some(&true)),
        POINTER_BUFFER_ID => out.cast().write((found.id / 16) as u32),
        POINTER_IS_MANAGED => out.cast().write(all.is_managed != 0),
        POINTER_DEVICE_ORDINAL => out.cast().write(all.device),
        POINTER_RANGE_START => out.cast().write(found.start),
        // ROCm writes only the low half.
        POINTER_RANGE_SIZE => out.cast().write(found.size as u32),
        POINTER_MAPPED => out.cast().write(true),
        POINTER_ACCESS_FLAGS => out.cast().write(found.flags),
        POINTER_CONTEXT..=POINTER_MEMPOOL_HANDLE => Err(Status::NOT_SUPPORTED),
        _ => Err(Status::INVALID_VALUE),
    }
}

/// The setting is only kept.
fn set_attribute(sim: &Simulator, value: Ptr<c_void>, which: u32, pointer: Ptr<c_void>) -> Result {
    let value: u32 = value.cast().read()?;
    ensure(which == POINTER_SYNC_MEMOPS && value <= 1 && !pointer.is_null())?;
    let id = find(sim, pointer).or(Err(Status::INVALID_DEVICE_POINTER))?.id;
    books().synchronous.insert(id, value == 1);
    Ok(())
}

pub fn install() {
    export!(hipPointerGetAttributes, |sim, out, pointer| out.required()?.write(attributes(sim, pointer)?));
    export!(hipPointerGetAttribute, attribute);
    export!(hipPointerSetAttribute, set_attribute);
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
    export!(hipHostGetFlags, |sim, out, pointer| {
        let found = find(sim, pointer)?;
        ensure(matches!(found.kind, AllocationKind::Pinned | AllocationKind::Managed))?;
        out.write(found.flags)
    });
}
