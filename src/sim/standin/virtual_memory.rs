//! Virtual memory management: reserving addresses, and mapping physical memory there.

use std::ffi::c_void;
use std::ops::Range;

use super::boundary::{Ptr, ensure, export};
use super::{Result, Simulator};
use crate::hip::{Handle, MemLocation, Status};
use crate::sim::machine::{ALIGNMENT, PAGE_SIZE, Permission};

pub const LOCATION_DEVICE: u32 = 1;
pub const ALLOCATION_PINNED: u32 = 1;
const HANDLE_FILE_DESCRIPTOR: u32 = 1;
const GRANULARITY_RECOMMENDED: u32 = 1;

/// `hipMemAllocationProp`.
#[repr(C)]
struct Properties {
    kind: u32,
    handle_type: u32,
    location: MemLocation,
    unused: [u64; 2],
}

/// `hipMemAccessDesc`.
#[repr(C)]
pub struct Access {
    pub location: MemLocation,
    pub flags: u32,
}

/// Each permission with its `hipMemAccessFlags`.
const PERMISSIONS: [(Permission, u32); 3] = [(Permission::None, 0), (Permission::Read, 1), (Permission::ReadWrite, 3)];

impl Access {
    pub fn permission(&self) -> Result<Permission> {
        let found = PERMISSIONS.into_iter().find(|(_, flags)| *flags == self.flags);
        found.map(|(permission, _)| permission).ok_or(Status::INVALID_VALUE)
    }
}

pub fn access_flags(permission: Permission) -> u32 {
    PERMISSIONS[permission as usize].1
}

impl Simulator {
    /// The device that a location names.
    pub(super) fn located(&self, location: MemLocation) -> Result<u32> {
        ensure(location.kind == LOCATION_DEVICE)?;
        self.device(location.id).or(Err(Status::INVALID_VALUE))
    }
}

/// The device and the handle type that a `hipMemAllocationProp` asks for.
fn read_properties(sim: &Simulator, properties: Ptr<c_void>) -> Result<(u32, u32)> {
    let properties: Properties = properties.cast().read()?;
    ensure(properties.kind == ALLOCATION_PINNED)?;
    Ok((sim.located(properties.location)?, properties.handle_type))
}

fn range(start: Ptr<c_void>, size: usize) -> Result<Range<u64>> {
    let start = start.required()?.address();
    let end = start.checked_add(size as u64).filter(|_| size > 0);
    Ok(start..end.ok_or(Status::INVALID_VALUE)?)
}

fn reserve(sim: &Simulator, size: u64, alignment: u64, hint: Ptr<c_void>) -> Result<u64> {
    if size == 0 || !size.is_multiple_of(PAGE_SIZE) || alignment.count_ones() > 1 {
        return Err(Status::OUT_OF_MEMORY);
    }
    let hint = hint.required().ok().map(Ptr::address);
    sim.runtime.memory().reserve(size, alignment, hint).or(Err(Status::OUT_OF_MEMORY))
}

fn create(sim: &Simulator, out: Ptr<Handle>, size: usize, properties: Ptr<c_void>, flags: u64) -> Result {
    let (device, handle_type) = read_properties(sim, properties)?;
    ensure(!out.is_null() && size > 0 && flags == 0)?;
    if handle_type > HANDLE_FILE_DESCRIPTOR {
        return Err(Status::NOT_SUPPORTED);
    }
    ensure((size as u64).is_multiple_of(ALIGNMENT))?;
    out.write(sim.runtime.create_physical(device, size as u64, handle_type)?)
}

fn set_access(sim: &Simulator, start: Ptr<c_void>, size: usize, accesses: Ptr<c_void>, count: usize) -> Result {
    ensure(count > 0)?;
    for access in accesses.cast::<Access>().read_all(count)? {
        sim.runtime.permit(range(start, size)?, sim.located(access.location)?, access.permission()?)?;
    }
    Ok(())
}

pub fn install() {
    export!(hipMemAddressReserve, |sim, out, size, alignment, hint, flags| {
        ensure(flags == 0 && !out.is_null())?;
        out.write_address(reserve(sim, size as u64, alignment as u64, hint)?)
    });
    export!(hipMemAddressFree, |sim, start, size| {
        sim.runtime.memory().release_addresses(range(start, size)?.start).or(Err(Status::INVALID_VALUE))
    });
    export!(hipMemGetAllocationGranularity, |sim, out, properties, option| {
        read_properties(sim, properties)?;
        ensure(option <= GRANULARITY_RECOMMENDED)?;
        out.write(PAGE_SIZE as usize)
    });

    export!(hipMemCreate, create);
    export!(hipMemRelease, |sim, handle| sim.runtime.release_physical(handle));
    export!(hipMemRetainAllocationHandle, |sim, out, address| {
        out.required()?.write(sim.runtime.retain_physical(address.address())?)
    });
    export!(hipMemGetAllocationPropertiesFromHandle, |sim, out, handle| {
        let (device, handle_type) = sim.runtime.describe_physical(handle)?;
        let location = MemLocation { kind: LOCATION_DEVICE, id: device as i32 };
        out.cast().write(Properties { kind: ALLOCATION_PINNED, handle_type, location, unused: [0; 2] })
    });

    export!(hipMemMap, |sim, start, size, offset, handle, flags| {
        ensure(offset == 0 && flags == 0)?;
        sim.runtime.map_physical(range(start, size)?, handle)
    });
    export!(hipMemUnmap, |sim, start, size| sim.runtime.unmap_physical(range(start, size)?));
    export!(hipMemSetAccess, set_access);
    export!(hipMemGetAccess, |sim, out, location, address| {
        let permission = sim.runtime.memory().permission(address.address(), sim.located(location.read()?)?);
        out.write(access_flags(permission.ok_or(Status::INVALID_VALUE)?).into())
    });
}
