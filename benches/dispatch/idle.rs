//! The ROCm back end over a HIP runtime that does nothing, so that all that is measured is hipskip.
#![allow(dead_code, reason = "each benchmark and test uses its own part")]

use std::cell::Cell;
use std::ffi::c_void;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use hipskip::Context;
use hipskip::backend::Rocm;
use hipskip::hip::{Call, DevicePropertiesV5, Status};

thread_local! {
    /// The launches and the other HIP calls that this thread has made.
    pub static LAUNCHES: Cell<u64> = const { Cell::new(0) };
    pub static OTHER_CALLS: Cell<u64> = const { Cell::new(0) };
}

extern "C" fn launch() -> Status {
    LAUNCHES.set(LAUNCHES.get() + 1);
    Status::SUCCESS
}

extern "C" fn succeed() -> Status {
    OTHER_CALLS.set(OTHER_CALLS.get() + 1);
    Status::SUCCESS
}

extern "C" fn fail() -> Status {
    let _ = succeed();
    Status::INVALID_VALUE
}

/// Two devices, so that the back end has to mind which is current.
extern "C" fn device_count(count: &mut i32) -> Status {
    *count = 2;
    succeed()
}

extern "C" fn version(version: &mut i32) -> Status {
    *version = 60_300_000;
    succeed()
}

extern "C" fn properties(properties: &mut DevicePropertiesV5) -> Status {
    properties.name[..4].copy_from_slice(b"idle");
    properties.gcn_arch_name[..6].copy_from_slice(b"gfx942");
    succeed()
}

/// Addresses with no memory behind them, back to back.
extern "C" fn reserve(address: &mut usize, size: usize) -> Status {
    static NEXT: AtomicUsize = AtomicUsize::new(1 << 40);
    *address = NEXT.fetch_add(size.next_multiple_of(256), Ordering::Relaxed);
    succeed()
}

extern "C" fn new_handle(handle: &mut usize) -> Status {
    reserve(handle, 1)
}

/// The size is kept in a page of its own before the memory, for `unpin`.
extern "C" fn pin(memory: &mut *mut c_void, size: usize) -> Status {
    let (access, flags) =
        (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE);
    // SAFETY: a fresh mapping, written only if there is one.
    unsafe {
        let start = libc::mmap(std::ptr::null_mut(), size + 4096, access, flags, -1, 0);
        if start == libc::MAP_FAILED {
            return Status::OUT_OF_MEMORY;
        }
        start.cast::<usize>().write(size + 4096);
        *memory = start.add(4096);
    }
    succeed()
}

unsafe extern "C" fn unpin(memory: *mut c_void) -> Status {
    // SAFETY: the memory came from `pin`.
    unsafe { libc::munmap(memory.sub(4096), memory.sub(4096).cast::<usize>().read()) };
    succeed()
}

/// The function that stands for `call`. Each takes only the leading arguments that it needs, as the C ABI allows.
pub fn function(call: Call) -> Option<*const c_void> {
    Some(match call {
        Call::hipModuleLaunchKernel => launch as *const c_void,
        Call::hipGetDeviceCount => device_count as _,
        Call::hipRuntimeGetVersion => version as _,
        Call::hipGetDeviceProperties => properties as _,
        Call::hipMalloc => reserve as _,
        Call::hipHostMalloc => pin as _,
        Call::hipHostFree => unpin as _,
        Call::hipStreamCreateWithFlags | Call::hipEventCreateWithFlags => new_handle as _,
        Call::hipPointerGetAttributes | Call::hipModuleGetGlobal => fail as _,
        _ => succeed as _,
    })
}

/// A context on a gfx942 that runs nothing.
pub fn context() -> Context {
    // SAFETY: pinned memory is real, and with no work ever queued, every wait is over at once.
    Context::with_device(Arc::new(unsafe { Rocm::from_table(function, 0) }.unwrap())).unwrap()
}
