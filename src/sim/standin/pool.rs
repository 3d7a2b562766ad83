//! Stream-ordered allocation, its pools, and the gauges of graph memory.

use std::ffi::c_void;

use rustc_hash::FxHashMap;

use super::boundary::{Ptr, ensure, export};
use super::process::books;
use super::virtual_memory::{ALLOCATION_PINNED, Access, access_flags};
use super::{Result, Simulator, major};
use crate::hip::{MemPool, MemPoolProps, Status, Stream};
use crate::sim::machine::Permission;
use crate::sim::runtime::{Pool, Usage};

// `hipMemPoolAttr`. The first three are switches for reuse.
const LAST_SWITCH: u32 = 3;
const RELEASE_THRESHOLD: u32 = 4;
const RESERVED_NOW: u32 = 5;
const RESERVED_HIGH: u32 = 6;
const USED_NOW: u32 = 7;
const USED_HIGH: u32 = 8;

/// The pool attribute that each `hipGraphMemAttributeType` stands for.
const GRAPH_ATTRIBUTES: [u32; 4] = [USED_NOW, USED_HIGH, RESERVED_NOW, RESERVED_HIGH];

/// The pools of each device.
#[derive(Default)]
pub struct Pools {
    default: FxHashMap<u32, MemPool>,
    current: FxHashMap<u32, MemPool>,
}

impl Pools {
    fn default_of(&mut self, sim: &Simulator, device: u32) -> Result<MemPool> {
        if let Some(pool) = self.default.get(&device) {
            return Ok(*pool);
        }
        let pool = sim.runtime.create_pool(device, u64::MAX)?;
        self.default.insert(device, pool);
        Ok(pool)
    }

    fn current_of(&mut self, sim: &Simulator, device: u32) -> Result<MemPool> {
        self.current.get(&device).copied().map_or_else(|| self.default_of(sim, device), Ok)
    }
}

/// The device whose memory `properties` ask for.
pub fn device_of(sim: &Simulator, properties: &MemPoolProps) -> Result<u32> {
    ensure(properties.alloc_type == ALLOCATION_PINNED)?;
    sim.located(properties.location)
}

/// The stream and its device. These functions have their own code for a stream that is gone.
fn resolve(sim: &Simulator, stream: Stream) -> Result<(Stream, u32)> {
    let stream = sim.stream(stream)?;
    Ok((stream, sim.runtime.stream_info(stream).or(Err(Status::INVALID_HANDLE))?.device))
}

fn allocate(sim: &Simulator, out: Ptr<*mut c_void>, size: usize, pool: Option<MemPool>, stream: Stream) -> Result {
    out.write_address(0)?;
    ensure(pool != Some(MemPool::NULL))?;
    let (stream, device) = resolve(sim, stream)?;
    if size == 0 {
        return Ok(());
    }
    let pool = pool.map_or_else(|| books().pools.current_of(sim, device), Ok)?;
    out.write_address(sim.runtime.allocate_async(stream, size as u64, pool)?)
}

fn free(sim: &Simulator, pointer: Ptr<c_void>, stream: Stream) -> Result {
    if pointer.is_null() {
        return ensure(major() >= 7);
    }
    sim.runtime.free_async(resolve(sim, stream)?.0, pointer.address())
}

fn gauge(usage: &Usage, which: u32) -> Result<u64> {
    match which {
        RESERVED_NOW => Ok(usage.reserved.current),
        RESERVED_HIGH => Ok(usage.reserved.highest),
        USED_NOW => Ok(usage.used.current),
        USED_HIGH => Ok(usage.used.highest),
        _ => Err(Status::INVALID_VALUE),
    }
}

fn reset_gauge(usage: &mut Usage, which: u32, value: Ptr<c_void>) -> Result {
    let gauge = match which {
        RESERVED_HIGH => &mut usage.reserved,
        USED_HIGH => &mut usage.used,
        _ => return Err(Status::INVALID_VALUE),
    };
    ensure(value.cast::<u64>().read()? == 0)?;
    gauge.highest = 0;
    Ok(())
}

fn attribute(pool: &Pool, which: u32, out: Ptr<c_void>) -> Result {
    match which {
        1..=LAST_SWITCH => out.cast().write(pool.switches[which as usize - 1]),
        RELEASE_THRESHOLD => out.cast().write(pool.release_threshold),
        _ => out.cast().write(gauge(&pool.usage, which)?),
    }
}

fn set_attribute(pool: &mut Pool, which: u32, value: Ptr<c_void>) -> Result {
    match which {
        1..=LAST_SWITCH => pool.switches[which as usize - 1] = value.cast::<i32>().read()? & 1,
        RELEASE_THRESHOLD => pool.release_threshold = value.cast().read()?,
        _ => reset_gauge(&mut pool.usage, which, value)?,
    }
    Ok(())
}

fn graph_attribute(which: u32) -> Result<u32> {
    GRAPH_ATTRIBUTES.get(which as usize).copied().ok_or(Status::INVALID_VALUE)
}

fn set_access(sim: &Simulator, pool: MemPool, accesses: Ptr<Access>, count: usize) -> Result {
    ensure(pool != MemPool::NULL && !accesses.is_null())?;
    if count > sim.runtime.devices() as usize {
        return Err(Status::INVALID_DEVICE);
    }
    for access in accesses.read_all(count)? {
        sim.device(access.location.id)?;
        let device = sim.located(access.location)?;
        // ROCm cannot take access away.
        match access.permission()? {
            Permission::None => return Err(Status::INVALID_DEVICE),
            permission => sim.runtime.share_pool(pool, device, permission)?,
        }
    }
    Ok(())
}

fn create(sim: &Simulator, properties: MemPoolProps) -> Result<MemPool> {
    let limit = if properties.max_size == 0 { u64::MAX } else { properties.max_size as u64 };
    sim.runtime.create_pool(device_of(sim, &properties)?, limit)
}

fn make_current(sim: &Simulator, device: i32, pool: MemPool) -> Result {
    let device = sim.device(device).or(Err(Status::INVALID_VALUE))?;
    if sim.runtime.with_pool(pool, |pool| pool.device)? != device {
        return Err(Status::INVALID_DEVICE);
    }
    books().pools.current.insert(device, pool);
    Ok(())
}

pub fn install() {
    export!(hipMallocAsync, |sim, out, size, stream| allocate(sim, out, size, None, stream));
    export!(hipMallocFromPoolAsync, |sim, out, size, pool, stream| allocate(sim, out, size, Some(pool), stream));
    export!(hipFreeAsync, free);

    export!(hipDeviceGetDefaultMemPool, |sim, out, device| {
        out.required()?.write(books().pools.default_of(sim, sim.device(device)?)?)
    });
    export!(hipDeviceGetMemPool, |sim, out, device| {
        let device = sim.device(device).or(Err(Status::INVALID_VALUE))?;
        out.write(books().pools.current_of(sim, device)?)
    });
    export!(hipDeviceSetMemPool, make_current);
    export!(hipMemPoolCreate, |sim, out, properties| out.required()?.write(create(sim, properties.read()?)?));
    export!(hipMemPoolDestroy, |sim, pool| {
        let pools = &mut books().pools;
        ensure(!pools.default.values().any(|default| *default == pool))?;
        pools.current.retain(|_, current| *current != pool);
        sim.runtime.destroy_pool(pool)
    });
    export!(hipMemPoolTrimTo, |sim, pool, kept| sim.runtime.trim_pool(pool, kept as u64));
    export!(hipMemPoolGetAttribute, |sim, pool, which, out| {
        sim.runtime.with_pool(pool, |pool| attribute(pool, which, out))?
    });
    export!(hipMemPoolSetAttribute, |sim, pool, which, value| {
        sim.runtime.with_pool(pool, |pool| set_attribute(pool, which, value))?
    });
    export!(hipMemPoolSetAccess, |sim, pool, accesses, count| set_access(sim, pool, accesses.cast(), count));
    export!(hipMemPoolGetAccess, |sim, out, pool, location| {
        let device = sim.located(location.read()?)?;
        out.write(access_flags(sim.runtime.with_pool(pool, |pool| pool.permission(device))?))
    });

    export!(hipDeviceGetGraphMemAttribute, |sim, device, which, out| {
        let usage = sim.runtime.with_graph_memory(sim.device(device)?, |usage| *usage)?;
        out.cast().write(gauge(&usage, graph_attribute(which)?)?)
    });
    export!(hipDeviceSetGraphMemAttribute, |sim, device, which, value| {
        sim.runtime
            .with_graph_memory(sim.device(device)?, |usage| reset_gauge(usage, graph_attribute(which)?, value))?
    });
    export!(hipDeviceGraphMemTrim, |sim, device| {
        sim.runtime.with_graph_memory(sim.device(device)?, |usage| usage.reserved.current = usage.used.current)
    });
}
