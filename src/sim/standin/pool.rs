//! Stream-ordered allocation, and the pools that it draws on.

use std::ffi::c_void;

use rustc_hash::FxHashMap;

use super::boundary::{Ptr, ensure, export};
use super::process::books;
use super::virtual_memory::Access;
use super::{Result, Simulator, major};
use crate::hip::{MemPool, Status, Stream};
use crate::sim::runtime::AllocationKind;

// `hipMemPoolAttr`. The first three are switches for reuse, which are only kept.
const LAST_SWITCH: u32 = 3;
const RELEASE_THRESHOLD: u32 = 4;
const RESERVED_NOW: u32 = 5;
const RESERVED_HIGH: u32 = 6;
const USED_NOW: u32 = 7;
const USED_HIGH: u32 = 8;

const READ_WRITE: u32 = 3;

#[derive(Default)]
pub struct Pools {
    by_handle: FxHashMap<MemPool, Pool>,
    default: FxHashMap<u32, MemPool>,
    current: FxHashMap<u32, MemPool>,
}

struct Pool {
    device: u32,
    switches: [i32; LAST_SWITCH as usize],
    release_threshold: u64,
    /// An upper bound on the bytes in use: `hipFree` and a reset do not lower it.
    used: u64,
    most_used: u64,
    /// A bit for each device that has been given access.
    reachable_from: u64,
}

impl Pools {
    fn create(&mut self, sim: &Simulator, device: u32) -> MemPool {
        let handle = MemPool(sim.runtime.new_handle());
        let reachable_from = 1 << device;
        let pool = Pool { device, switches: [1; 3], release_threshold: 0, used: 0, most_used: 0, reachable_from };
        self.by_handle.insert(handle, pool);
        handle
    }

    fn default_of(&mut self, sim: &Simulator, device: u32) -> MemPool {
        let pool = self.default.get(&device).copied().unwrap_or_else(|| self.create(sim, device));
        *self.default.entry(device).or_insert(pool)
    }

    fn current_of(&mut self, sim: &Simulator, device: u32) -> MemPool {
        self.current.get(&device).copied().unwrap_or_else(|| self.default_of(sim, device))
    }

    fn get(&mut self, pool: MemPool) -> Result<&mut Pool> {
        self.by_handle.get_mut(&pool).ok_or(Status::INVALID_VALUE)
    }
}

fn used(sim: &Simulator, pool: MemPool) -> u64 {
    sim.runtime.allocations().iter().filter(|a| a.kind == AllocationKind::Pool(pool)).map(|a| a.size).sum()
}

fn allocate(sim: &Simulator, out: Ptr<*mut c_void>, size: usize, pool: Option<MemPool>, stream: Stream) -> Result {
    out.write_address(0)?;
    let stream = sim.stream(stream)?;
    let device = sim.runtime.stream_info(stream)?.device;
    let pool = pool.unwrap_or_else(|| books().pools.current_of(sim, device));
    books().pools.get(pool)?;
    if size > 0 {
        out.write_address(sim.runtime.allocate_async(stream, size as u64, pool)?)?;
        let mut books = books();
        let pool = books.pools.get(pool)?;
        pool.used += size as u64;
        pool.most_used = pool.most_used.max(pool.used);
    }
    Ok(())
}

fn free(sim: &Simulator, pointer: Ptr<c_void>, stream: Stream) -> Result {
    if pointer.is_null() {
        return ensure(major() >= 7);
    }
    let found = sim.runtime.find(pointer.address()).ok_or(Status::INVALID_VALUE)?;
    sim.runtime.free_async(sim.stream(stream)?, pointer.address())?;
    if let AllocationKind::Pool(pool) = found.kind
        && let Ok(pool) = books().pools.get(pool)
    {
        pool.used = pool.used.saturating_sub(found.size);
    }
    Ok(())
}

fn attribute(sim: &Simulator, handle: MemPool, which: u32, out: Ptr<c_void>) -> Result {
    let mut books = books();
    let pool = books.pools.get(handle)?;
    pool.used = used(sim, handle);
    match which {
        1..=LAST_SWITCH => out.cast().write(pool.switches[which as usize - 1]),
        RELEASE_THRESHOLD => out.cast().write(pool.release_threshold),
        RESERVED_NOW | USED_NOW => out.cast().write(pool.used),
        RESERVED_HIGH | USED_HIGH => out.cast().write(pool.most_used),
        _ => Err(Status::INVALID_VALUE),
    }
}

fn set_attribute(handle: MemPool, which: u32, value: Ptr<c_void>) -> Result {
    let mut books = books();
    let pool = books.pools.get(handle)?;
    match which {
        1..=LAST_SWITCH => pool.switches[which as usize - 1] = value.cast().read()?,
        RELEASE_THRESHOLD => pool.release_threshold = value.cast().read()?,
        RESERVED_HIGH | USED_HIGH if value.cast::<u64>().read()? == 0 => pool.most_used = 0,
        _ => return Err(Status::INVALID_VALUE),
    }
    Ok(())
}

/// The simulator grants access by device, so access to a pool opens all of its device's memory.
fn set_access(sim: &Simulator, handle: MemPool, accesses: Ptr<Access>, count: usize) -> Result {
    let mut books = books();
    let pool = books.pools.get(handle)?;
    for Access { location, flags } in accesses.read_all(count)? {
        let device = sim.device(location.id)?;
        pool.reachable_from = pool.reachable_from & !(1 << device) | u64::from(flags != 0) << device;
        if device != pool.device && flags != 0 {
            sim.runtime.set_peer_access(device, pool.device, true)?;
        }
    }
    Ok(())
}

pub fn install() {
    export!(hipMallocAsync, |sim, out, size, stream| allocate(sim, out, size, None, stream));
    export!(hipMallocFromPoolAsync, |sim, out, size, pool, stream| allocate(sim, out, size, Some(pool), stream));
    export!(hipFreeAsync, free);

    export!(hipDeviceGetDefaultMemPool, |sim, out, device| out
        .write(books().pools.default_of(sim, sim.device(device)?)));
    export!(hipDeviceGetMemPool, |sim, out, device| out.write(books().pools.current_of(sim, sim.device(device)?)));
    export!(hipDeviceSetMemPool, |sim, device, pool| {
        let (device, mut books) = (sim.device(device)?, books());
        ensure(books.pools.get(pool)?.device == device)?;
        books.pools.current.insert(device, pool);
        Ok(())
    });
    export!(hipMemPoolCreate, |sim, out, properties| {
        let device = sim.device(properties.read()?.location.id).or(Err(Status::INVALID_VALUE))?;
        out.required()?.write(books().pools.create(sim, device))
    });
    export!(hipMemPoolDestroy, |_, pool| {
        let pools = &mut books().pools;
        ensure(!pools.default.values().any(|default| *default == pool) && pools.by_handle.remove(&pool).is_some())?;
        pools.current.retain(|_, current| *current != pool);
        Ok(())
    });
    export!(hipMemPoolTrimTo, |_, pool, _| books().pools.get(pool).map(drop));
    export!(hipMemPoolGetAttribute, attribute);
    export!(hipMemPoolSetAttribute, |_, pool, which, value| set_attribute(pool, which, value));
    export!(hipMemPoolSetAccess, |sim, pool, accesses, count| set_access(sim, pool, accesses.cast(), count));
    export!(hipMemPoolGetAccess, |sim, out, pool, location| {
        let device = sim.device(location.read()?.id)?;
        out.write(if books().pools.get(pool)?.reachable_from >> device & 1 == 1 { READ_WRITE } else { 0 })
    });
}
