//! Paged memory in this process: whether it can be had, who serves it, and what sends it back to the host.

use std::collections::BTreeMap;
use std::ffi::c_void;
use std::ops::Range;
use std::ptr;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::c_library::{self, Wanted};
use super::config::CONFIG;
use super::streams::Relaxed;
use super::system::loaded;
use super::system::runtime::{self, real};
use super::system::thread::Inside;
use super::{journal, process, routes};
use crate::backend;
use crate::code::Feature;
use crate::engine::paging::{self, Fault, Faults, Handler, Runtime, addresses, peers};
use crate::engine::{Engine, Pager};
use crate::hip::{MemcpyKind, Status, Stream, flags};
use crate::plan::DeviceId;
use crate::report::Mode;

/// Libraries that have Linux or a device use a program's memory by ways that no hook sees.
const UNHOOKED: [&[u8]; 5] = [b"liburing", b"libaio", b"libxpmem", b"libcxi", b"libpsm2"];

static IS_STARTED: AtomicBool = AtomicBool::new(false);
/// This process is the child of one that paged, and has no thread that serves faults.
static IS_ORPHANED: AtomicBool = AtomicBool::new(false);

/// The ends of the paged allocations that the program has advised to be coarse-grained, by their starts. They stay so
/// when they go back to the host, where their atomics depend on it.
fn coarse_grained() -> MutexGuard<'static, BTreeMap<u64, u64>> {
    static ALLOCATIONS: Mutex<BTreeMap<u64, u64>> = Mutex::new(BTreeMap::new());
    ALLOCATIONS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Notes whether a paged allocation is coarse-grained.
pub fn set_coarse_grained(allocation: &Range<u64>, is_coarse: bool) {
    if is_coarse {
        coarse_grained().insert(allocation.start, allocation.end);
    } else {
        coarse_grained().remove(&allocation.start);
    }
}

/// Whether any memory may have been paged.
#[inline]
pub fn is_started() -> bool {
    IS_STARTED.load(Ordering::Acquire)
}

/// Allocates at least one byte of paged memory on the current device. If it cannot, `ordinary` allocates managed memory
/// instead, and the report says why.
pub fn allocate(size: u64, ordinary: impl FnOnce() -> Result<u64, Status>) -> Result<u64, Status> {
    let engine = process::start();
    let device = runtime::current_device();
    let paged = start(engine, device).and_then(|()| engine.allocate_paged(device, size));
    paged.or_else(|reason| ordinary().inspect(|_| journal::lock().note_unpaged(size, &reason)))
}

fn start(engine: &'static Engine, device: DeviceId) -> Result<(), String> {
    if IS_ORPHANED.load(Ordering::Relaxed) {
        return Err("it was allocated in a forked child".into());
    }
    process::check_routes();
    if let Some(reason) = obstacle(engine, device) {
        stop(&reason);
        return Err(reason);
    }
    if is_started() {
        return Ok(());
    }
    let started = engine.start_paging(|| {
        let faults = Box::leak(Box::new(Faults::open()?));
        paging::serve(faults, Box::leak(Box::new(Server { engine, device })))?;
        peers::listen(|address| give_back(address, "another process used it"))?;
        // SAFETY: the handlers are functions of this library, which is never unloaded. Being registered late, the first
        // runs before the shim and the runtime take their locks.
        unsafe { libc::pthread_atfork(Some(before_fork), None, Some(in_child)) };
        Ok(Pager { runtime: &Hip, faults, device })
    });
    started?;
    c_library::give_back_through(|wanted, name| {
        let reason = format!("it was given to {name}");
        match wanted {
            Wanted::At(address) => give_back(address, &reason),
            Wanted::All => give_back_all(&reason),
        }
    });
    process::use_buffers();
    IS_STARTED.store(true, Ordering::Release);
    Ok(())
}

/// Why managed memory does not lie on the far side of a link from `device`, if it does not.
pub fn needless(device: DeviceId) -> Option<&'static str> {
    let device = runtime::device(device)?;
    let has_xnack = device.target.is_some_and(|target| target.xnack == Feature::On);
    let migrates = || has_xnack.then_some("XNACK is on, so the driver moves managed memory itself");
    device.is_integrated.then_some("the device is an APU, whose memory is the host's").or_else(migrates)
}

fn obstacle(engine: &Engine, device: DeviceId) -> Option<String> {
    let Some(gpu) = engine.gpu(device).filter(|_| CONFIG.mode == Mode::Skip && !process::is_off()) else {
        return Some("skipping is off".into());
    };
    if let Err(error) = gpu.backend() {
        return Some(error.to_string());
    }
    if !is_started() && !routes::comes_before(|object| object.soname() == b"libc.so.6") {
        return Some(
            "libhipskip.so was loaded after the C library, whose calls it has to see; link or preload it".into(),
        );
    }
    needless(device).or(process::unseen()).map(str::to_owned).or_else(unhooked_library)
}

/// Looks only if a library has come or gone since the last look.
fn unhooked_library() -> Option<String> {
    static LOOKED_AT: AtomicU64 = AtomicU64::new(0);
    let generation = loaded::find_map(|object| Some(object.generation))?;
    if LOOKED_AT.swap(generation, Ordering::Relaxed) == generation {
        return None;
    }
    loaded::find_map(|object| {
        let name = object.soname();
        let is_unhooked = UNHOOKED.iter().any(|start| name.starts_with(start));
        is_unhooked.then(|| format!("{} hands memory to Linux unseen", String::from_utf8_lossy(name)))
    })
}

/// Lets any thread use the engine, whatever it was doing.
fn with_engine(action: impl FnOnce(&Engine)) {
    let _inside = Inside::enter();
    let _relaxed = Relaxed::enter();
    if let Some(engine) = process::started() {
        action(engine);
    }
}

/// Gives the memory at `address` back to the host, if it is paged.
pub fn give_back(address: u64, reason: &str) {
    if addresses::contains(address) {
        with_engine(|engine| engine.give_back(address, reason));
    }
}

/// Gives back the memory that a launch's arguments themselves lie in, since they are read under locks that a fault needs.
#[cold]
pub fn give_back_arguments(arguments: &[*const c_void]) {
    for &address in [arguments.as_ptr().cast()].iter().chain(arguments) {
        give_back(address as u64, "the arguments of a launch lay in it");
    }
}

/// Gives back all that is paged now.
pub fn give_back_all(reason: &str) {
    if addresses::any() {
        with_engine(|engine| engine.give_back_all(reason));
    }
}

/// The same, and pages nothing from now on.
pub fn stop(reason: &str) {
    with_engine(|engine| engine.stop_paging(reason));
}

/// A child has no thread to serve its faults, and has to get its own copy of the memory.
extern "C" fn before_fork() {
    give_back_all("the program forked");
}

extern "C" fn in_child() {
    IS_ORPHANED.store(is_started(), Ordering::Relaxed);
    addresses::forget_all();
}

struct Server {
    engine: &'static Engine,
    device: DeviceId,
}

impl Handler for Server {
    fn prepare_thread(&self) {
        // The thread is the shim's for good, and its calls must spoil no capture.
        std::mem::forget(Inside::enter());
        std::mem::forget(Relaxed::enter_always());
        // SAFETY: it takes a number. If it fails, so will the first fault's copy.
        let _ = unsafe { real!(hipSetDevice(self.device.cast_signed())) };
    }

    fn serve(&self, fault: Fault) {
        self.engine.serve(fault);
    }
}

#[derive(Debug)]
struct Hip;

/// Makes a call, and turns its status into a result. It needs `unsafe` around it.
macro_rules! call {
    ($name:ident($($argument:expr),*)) => {
        checked(stringify!($name), real!($name($($argument),*)))
    };
}

/// The program has not made the call, so it must not hear of its error.
fn checked(name: &'static str, status: Status) -> backend::Result<()> {
    status.result().map_err(|status| {
        runtime::clear_error();
        backend::Error::of_call(name, status, String::new())
    })
}

// SAFETY: each method is the HIP function of its kind, followed by a wait where that may return early.
unsafe impl Runtime for Hip {
    fn allocate(&self, size: u64) -> backend::Result<u64> {
        let mut address = ptr::null_mut();
        // SAFETY: it writes a pointer.
        unsafe { call!(hipMalloc(&mut address, size as usize)) }.map(|()| address as u64)
    }

    fn memory(&self) -> backend::Result<(u64, u64)> {
        let mut free = 0;
        let mut total = 0;
        // SAFETY: it writes two sizes.
        unsafe { call!(hipMemGetInfo(&mut free, &mut total)) }.map(|()| (free as u64, total as u64))
    }

    unsafe fn free(&self, address: u64) -> backend::Result<()> {
        // SAFETY: the caller's promise.
        unsafe { call!(hipFree(address as *mut c_void)) }
    }

    unsafe fn register(&self, address: u64, size: u64) -> backend::Result<u64> {
        let host = address as *mut c_void;
        let mut on_device = ptr::null_mut();
        // SAFETY: the caller's promise, and the second call writes a pointer.
        unsafe {
            call!(hipHostRegister(host, size as usize, flags::HOST_REGISTER_PORTABLE | flags::HOST_REGISTER_MAPPED))?;
            if let Err(error) = call!(hipHostGetDevicePointer(&mut on_device, host, 0)) {
                return self.unregister(address).and(Err(error));
            }
        }
        for (&start, &end) in coarse_grained().range(address..address + size) {
            let device = runtime::current_device().cast_signed();
            let advice = flags::MEM_ADVISE_SET_COARSE_GRAIN;
            // SAFETY: it is advice on memory that has just been registered. If it fails, a launch warns of its atomics.
            let _ = unsafe { call!(hipMemAdvise(start as *const c_void, (end - start) as usize, advice, device)) };
        }
        Ok(on_device as u64)
    }

    unsafe fn unregister(&self, address: u64) -> backend::Result<()> {
        // SAFETY: the caller's promise.
        unsafe { call!(hipHostUnregister(address as *mut c_void)) }
    }

    unsafe fn copy(&self, to: u64, from: u64, size: u64) -> backend::Result<()> {
        // SAFETY: the caller's promise.
        unsafe { call!(hipMemcpy(to as *mut c_void, from as *const c_void, size as usize, MemcpyKind::DEFAULT)) }
    }

    unsafe fn zero(&self, address: u64, size: u64) -> backend::Result<()> {
        // SAFETY: the caller's promise.
        unsafe {
            call!(hipMemset(address as *mut c_void, 0, size as usize))?;
            call!(hipStreamSynchronize(Stream::NULL))
        }
    }
}
