//! Calls that make managed memory, or that take paged memory for it.
//!
//! To the runtime, paged memory is device memory. So hints and questions go to a *proxy* instead: a page of real
//! managed memory, for which the runtime checks the arguments and keeps the hints. A hint thus holds for its whole
//! allocation.

use std::collections::BTreeMap;
use std::ffi::c_void;
use std::ops::Range;
use std::ptr;
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::invocation::Invocation;
use super::ranges::linear;
use super::work;
use crate::engine::paging::{LARGEST_BLOCK, PAGE, addresses};
use crate::hip::request::Request;
use crate::hip::{Class, Status, flags};
use crate::isa::Backing;
use crate::plan::{Memory, Region, Work, length};
use crate::shim::config::CONFIG;
use crate::shim::streams::{self, Relaxed};
use crate::shim::system::arguments::pointee;
use crate::shim::system::runtime::{self, real};
use crate::shim::{paging, process, refusals};

/// The key of the proxy for all allocations that have had no hint.
const UNHINTED: u64 = 0;

/// By the start of their allocation.
fn proxies() -> MutexGuard<'static, BTreeMap<u64, u64>> {
    static PROXIES: Mutex<BTreeMap<u64, u64>> = Mutex::new(BTreeMap::new());
    PROXIES.lock().unwrap_or_else(PoisonError::into_inner)
}

/// `hipMallocManaged`, if it is to give paged memory. The runtime judges a call that may be in error.
pub fn allocate(out: *mut *mut c_void, size: usize, given_flags: u32) -> Option<Status> {
    let is_valid =
        !out.is_null() && size != 0 && [flags::MEM_ATTACH_GLOBAL, flags::MEM_ATTACH_HOST].contains(&given_flags);
    if !CONFIG.managed || !is_valid || streams::has_captures() {
        return None;
    }
    let allocated = allocate_either(size);
    // SAFETY: the program gave it for the address. It may be paged itself, and no lock is held.
    unsafe { out.write_unaligned(allocated.unwrap_or(ptr::null_mut())) };
    Some(allocated.map_or_else(refusals::fail, |_| succeed()))
}

/// Allocates at least one byte of paged memory, or else of ordinary managed memory.
pub fn allocate_either(size: usize) -> Result<*mut c_void, Status> {
    let ordinary = || {
        let mut memory = ptr::null_mut();
        // SAFETY: it writes a pointer.
        let status = unsafe { real!(hipMallocManaged(&mut memory, size, flags::MEM_ATTACH_GLOBAL)) };
        status.result().inspect_err(|_| runtime::clear_error())?;
        let region = Region::new(linear(memory, size), Memory::Shared, runtime::current_device(), Backing::FineRemote);
        process::start().add_region(region);
        Ok(memory as u64)
    };
    paging::allocate(size as u64, ordinary).map(|address| address as *mut c_void)
}

/// Frees what [`allocate_either`] gave.
///
/// # Safety
/// Nothing will use the memory again.
pub unsafe fn free_either(memory: *mut c_void) -> Status {
    let engine = process::start();
    let address = memory as u64;
    free(address).unwrap_or_else(|| {
        let [region] = engine.regions_at([address]);
        if !region.is_some_and(|region| region.memory == Memory::Shared && region.addresses.start == address) {
            return Status::INVALID_VALUE;
        }
        engine.remove_region(address);
        // SAFETY: the caller's promise.
        unsafe { real!(hipFree(memory)) }
    })
}

/// Ends a call that the runtime has not seen. Before HIP 7, every call replaces the last error.
fn succeed() -> Status {
    runtime::query_current_device().err().unwrap_or(Status::SUCCESS)
}

/// Frees what [`paging::allocate`] made, if `address` lies in that.
fn free(address: u64) -> Option<Status> {
    let engine = process::start();
    let allocation = engine.paged_allocation(address)?;
    if allocation.start != address {
        return Some(Status::INVALID_VALUE);
    }
    let _relaxed = Relaxed::enter();
    paging::set_coarse_grained(&allocation, false);
    let proxy = proxies().remove(&address);
    if let Some(proxy) = proxy {
        // SAFETY: only hints were given for it.
        let _ = unsafe { real!(hipFree(proxy as *mut c_void)) };
    }
    Some(engine.free_paged(address).map_or_else(|error| refusals::status_of(&error), |()| Status::SUCCESS))
}

/// Comes before a device is reset, which may free the proxies.
pub fn before_reset() {
    paging::give_back_all("the device was reset");
    proxies().clear();
}

/// Does all for a call whose meaning depends on the memory being managed. For others it gives `None`.
pub fn intercept(invocation: &Invocation<'_>) -> Option<Status> {
    let mut request = invocation.request?;
    let given_to = || format!("it was given to {}", invocation.function.name);
    match &mut request {
        Request::hipFree { ptr }
        | Request::hipFreeAsync { dev_ptr: ptr, .. }
        | Request::hipHostFree { ptr }
        | Request::hipFreeHost { ptr } => {
            free(*ptr as u64).map(|status| status.result().map_or_else(refusals::fail, |()| succeed()))
        }
        Request::hipMemAdvise { dev_ptr, count, .. }
        | Request::hipMemAdvise_v2 { dev_ptr, count, .. }
        | Request::hipMemPrefetchAsync { dev_ptr, count, .. }
        | Request::hipMemPrefetchAsync_v2 { dev_ptr, count, .. } => {
            let allocation = allocation_of(*dev_ptr)?;
            let is_whole = *count as u64 >= length(&allocation);
            *count = count_in_proxy(&allocation, *dev_ptr, *count);
            *dev_ptr = proxy(allocation.start, true)?;
            let status = forward(invocation, &request);
            let Some(is_coarse) = advised_coarse(request).filter(|_| status == Status::SUCCESS) else {
                return Some(status);
            };
            if is_coarse || is_whole {
                paging::set_coarse_grained(&allocation, is_coarse);
            }
            // Memory that has gone back needs that advice itself, unless it would take coarse grain from a neighbour.
            let needs_advice =
                !addresses::contains(allocation.start) && (is_coarse || length(&allocation) > LARGEST_BLOCK);
            (!needs_advice).then_some(status)
        }
        Request::hipMemRangeGetAttribute { dev_ptr, count, .. }
        | Request::hipMemRangeGetAttributes { dev_ptr, count, .. } => {
            let allocation = allocation_of(*dev_ptr)?;
            *count = count_in_proxy(&allocation, *dev_ptr, *count);
            *dev_ptr = proxy(allocation.start, false)?;
            Some(forward(invocation, &request))
        }
        Request::hipStreamAttachMemAsync { dev_ptr, length: bytes, .. } => {
            let allocation = allocation_of(*dev_ptr)?;
            *bytes = usize::from(*bytes != 0 && *bytes as u64 != length(&allocation));
            *dev_ptr = proxy(allocation.start, false)?;
            Some(forward(invocation, &request))
        }
        Request::hipHostRegister { host_ptr, .. }
        | Request::hipHostUnregister { host_ptr }
        | Request::hipHostGetFlags { host_ptr, .. } => {
            *host_ptr = proxy(allocation_of(*host_ptr)?.start, true)?;
            if let Request::hipHostRegister { size_bytes, .. } = &mut request {
                *size_bytes = PAGE as usize;
            }
            Some(forward(invocation, &request))
        }
        // The runtime would read the structure while the engine waits for the call to return.
        Request::hipMemcpy3D { p } | Request::hipMemcpy3DAsync { p, .. } => {
            paging::give_back(*p as u64, &given_to());
            None
        }
        Request::hipIpcOpenEventHandle { .. } => {
            paging::stop("a stream may wait for another process");
            None
        }
        _ if invocation.function.class == Class::Export => {
            for &word in invocation.words() {
                paging::give_back(word, &given_to());
            }
            None
        }
        _ => describe(invocation, request),
    }
}

/// Whether a call advises memory to be coarse-grained or not to be, if it does either.
fn advised_coarse(request: Request) -> Option<bool> {
    let (Request::hipMemAdvise { advice, .. } | Request::hipMemAdvise_v2 { advice, .. }) = request else { return None };
    match advice {
        flags::MEM_ADVISE_SET_COARSE_GRAIN => Some(true),
        flags::MEM_ADVISE_UNSET_COARSE_GRAIN => Some(false),
        _ => None,
    }
}

/// The calls that tell what a pointer is.
fn describe(invocation: &Invocation<'_>, mut request: Request) -> Option<Status> {
    let Request::hipPointerGetAttributes { ptr: asked, .. } = &mut request else {
        return describe_part(invocation, request);
    };
    let pointer = *asked as *mut c_void;
    *asked = proxy(allocation_of(pointer)?.start, false)?;
    let status = forward(invocation, &request);
    if let Request::hipPointerGetAttributes { attributes, .. } = request
        && status == Status::SUCCESS
    {
        // SAFETY: the runtime has just filled the structure.
        unsafe {
            (*attributes).device_pointer = pointer;
            (*attributes).host_pointer = pointer;
        }
    }
    Some(status)
}

fn describe_part(invocation: &Invocation<'_>, mut request: Request) -> Option<Status> {
    let (Request::hipPointerGetAttribute { ptr: asked, .. }
    | Request::hipDrvPointerGetAttributes { ptr: asked, .. }
    | Request::hipMemGetAddressRange { dptr: asked, .. }
    | Request::hipMemPtrGetInfo { ptr: asked, .. }
    | Request::hipHostGetDevicePointer { hst_ptr: asked, .. }) = &mut request
    else {
        return None;
    };
    let pointer = *asked as u64;
    let allocation = allocation_of(*asked)?;
    *asked = proxy(allocation.start, false)?;
    let status = forward(invocation, &request);
    let put = |out: *mut u64, value: u64| {
        if status == Status::SUCCESS && !out.is_null() {
            // SAFETY: the runtime has just written the proxy's word there.
            unsafe { out.write_unaligned(value) };
        }
    };
    let put_attribute = |out: *mut c_void, attribute: u32| match attribute {
        flags::POINTER_DEVICE_POINTER | flags::POINTER_HOST_POINTER => put(out.cast(), pointer),
        flags::POINTER_RANGE_START => put(out.cast(), allocation.start),
        flags::POINTER_RANGE_SIZE => put(out.cast(), length(&allocation)),
        _ => {}
    };
    match request {
        Request::hipPointerGetAttribute { data, attribute, .. } => put_attribute(data, attribute),
        Request::hipDrvPointerGetAttributes { num_attributes, attributes, data, .. } if status == Status::SUCCESS => {
            for index in 0..num_attributes as usize {
                // SAFETY: the runtime has just read both lists.
                let (out, attribute) = unsafe { pointee(data.add(index)).zip(pointee(attributes.add(index))) }?;
                put_attribute(out, attribute);
            }
        }
        Request::hipMemGetAddressRange { pbase, psize, .. } => {
            put(pbase.cast(), allocation.start);
            put(psize.cast(), length(&allocation));
        }
        Request::hipMemPtrGetInfo { size, .. } => put(size.cast(), length(&allocation)),
        Request::hipHostGetDevicePointer { dev_ptr, .. } => put(dev_ptr.cast(), pointer),
        _ => {}
    }
    Some(status)
}

fn allocation_of(pointer: *const c_void) -> Option<Range<u64>> {
    process::start().paged_allocation(pointer as u64)
}

/// A count that is as valid for the proxy as `count` is at `pointer`.
fn count_in_proxy(allocation: &Range<u64>, pointer: *const c_void, count: usize) -> usize {
    match count as u64 {
        0 => 0,
        count if count <= allocation.end - pointer as u64 => PAGE as usize,
        _ => 2 * PAGE as usize,
    }
}

/// The proxy of the allocation at `start`. It gets one of its own if that `is_to_change`.
fn proxy(start: u64, is_to_change: bool) -> Option<*mut c_void> {
    let mut proxies = proxies();
    let key = if is_to_change || proxies.contains_key(&start) { start } else { UNHINTED };
    if let Some(&proxy) = proxies.get(&key) {
        return Some(proxy as *mut c_void);
    }
    let _relaxed = Relaxed::enter();
    let mut proxy = ptr::null_mut();
    // SAFETY: it writes a pointer.
    unsafe { real!(hipMallocManaged(&mut proxy, PAGE as usize, flags::MEM_ATTACH_GLOBAL)) }.result().ok()?;
    proxies.insert(key, proxy as u64);
    Some(proxy)
}

fn forward(invocation: &Invocation<'_>, request: &Request) -> Status {
    // SAFETY: it is the program's request, for a proxy in place of its memory.
    let mut call = || unsafe { invocation.forward_as(request) };
    if invocation.has_stream() {
        work::submit_on(invocation, streams::queue(invocation.stream()), &Work::default(), &mut call)
    } else {
        call()
    }
}
