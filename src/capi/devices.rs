//! One context for each device that has mirrored buffers, and the mode that they all share.

use std::any::Any;
use std::ffi::c_void;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use parking_lot::{Mutex, RwLock};
use smallvec::SmallVec;

use super::error::{Code, Result, failure};
use super::streams::Streams;
use super::watcher::Watcher;
use crate::backend::{self, Rocm};
use crate::hip::signature::hipModuleLaunchKernel as LaunchFn;
use crate::hip::{self, Call, Status, flags};
use crate::launch::{Context, Eager};
use crate::shim;

/// Calls a function of the runtime, which is loaded, unseen by the shim. It is `None` if the runtime lacks the function.
macro_rules! real {
    ($name:ident($($argument:expr),*)) => {{
        static FOUND: std::sync::OnceLock<Option<$crate::hip::signature::$name>> = std::sync::OnceLock::new();
        let find = || std::mem::transmute::<*const std::ffi::c_void, Option<$crate::hip::signature::$name>>(
            $crate::shim::real_function($crate::hip::Call::$name).unwrap_or(std::ptr::null()),
        );
        FOUND.get_or_init(find).map(|function| function($($argument),*))
    }};
}
pub(super) use real;

pub(super) fn check(call: &'static str, status: Option<Status>) -> Result<()> {
    let status = status.unwrap_or(Status::NOT_SUPPORTED);
    Ok(status.result().map_err(|status| backend::Error::of_call(call, status, String::new()))?)
}

/// It is never dropped: handles may be destroyed at any time up to the end of the process.
#[derive(Debug)]
pub(super) struct Device {
    pub index: i32,
    pub context: Context,
    pub streams: Streams,
    pub launch: LaunchFn,
    /// Whether a repeated launch may go straight to that function.
    pub takes_shortcut: AtomicBool,
    is_reset: AtomicBool,
}

/// Why buffers are eager.
#[derive(Debug)]
pub(super) struct Mode {
    pub graphs: bool,
    pub unseen: Option<String>,
}

impl Mode {
    fn eager(&self) -> Option<Eager> {
        if self.unseen.is_some() { Some(Eager::Unseen) } else { self.graphs.then_some(Eager::Recorded) }
    }
}

/// Locked before [`DEVICES`].
static MODE: Mutex<Mode> = Mutex::new(Mode { graphs: false, unseen: None });
static DEVICES: RwLock<Vec<&'static Device>> = RwLock::new(Vec::new());
/// What launches need to know of those two without a lock.
static HAS_GRAPHS: AtomicBool = AtomicBool::new(false);
static SEVERAL: AtomicBool = AtomicBool::new(false);
/// Whether there are several GPUs, with or without a context.
static HAS_PEERS: AtomicBool = AtomicBool::new(false);
/// A bit for each device whose work may have touched the buffers of another.
static PEERS_AT_WORK: AtomicU64 = AtomicU64::new(0);
/// What a reset has destroyed behind the back of its owner. Dropping it would destroy it twice.
static REMAINS: Mutex<Vec<Box<dyn Any + Send>>> = Mutex::new(Vec::new());

pub(super) fn all() -> SmallVec<[&'static Device; 8]> {
    SmallVec::from_slice(&DEVICES.read())
}

/// Whether any stream may be capturing.
#[inline]
pub(super) fn capturing() -> bool {
    HAS_GRAPHS.load(Ordering::Acquire) && shim::capturing()
}

/// Whether there has been only one context, and there is no graph or capture.
#[inline]
pub(super) fn is_simple() -> bool {
    !HAS_GRAPHS.load(Ordering::Acquire) && !SEVERAL.load(Ordering::Acquire)
}

#[inline]
pub(super) fn has_peers() -> bool {
    HAS_PEERS.load(Ordering::Relaxed)
}

fn find(index: i32) -> Option<&'static Device> {
    DEVICES.read().iter().copied().find(|device| device.index == index)
}

/// The calling thread's device. Its context is made on the first call.
pub(super) fn current() -> Result<&'static Device> {
    static WATCHING: Mutex<bool> = Mutex::new(false);
    let mut watching = WATCHING.lock();
    if !*watching {
        // A program that makes no HIP call of its own need not have linked the runtime. This loads it, or says why not.
        if shim::real_function(Call::hipMalloc).is_none() {
            Rocm::open(0)?;
        }
        shim::observe(&Watcher).map_err(|remedy| failure(Code::LaunchesUnseen, remedy))?;
        *watching = true;
    }
    let index = current_index();
    find(index).map_or_else(|| open(index), Ok)
}

fn open(index: i32) -> Result<&'static Device> {
    let _relaxed = Relaxed::enter();
    HAS_PEERS.store(count() > 1, Ordering::Relaxed);
    let table = |call| match call {
        Call::hipDeviceSynchronize => Some(synchronize_with_peers as *const c_void),
        _ => shim::real_function(call),
    };
    // SAFETY: these are the loaded runtime's functions, and one that only waits for more.
    let context = Context::with_device(Arc::new(unsafe { Rocm::from_table(table, index as u32) }?))?;
    // SAFETY: the function has this signature, and the back end has just found it.
    let launch = unsafe {
        std::mem::transmute::<*const c_void, LaunchFn>(table(Call::hipModuleLaunchKernel).expect("it is bound"))
    };
    // Asking the shim for a function may make it report a change of mode, so this comes last.
    let mode = MODE.lock();
    context.set_eager(mode.eager())?;
    let (streams, takes_shortcut, is_reset) = (Streams::new(&context), AtomicBool::new(true), AtomicBool::new(false));
    let device = &*Box::leak(Box::new(Device { index, context, streams, launch, takes_shortcut, is_reset }));
    note_work(index);
    let mut devices = DEVICES.write();
    devices.push(device);
    SEVERAL.fetch_or(devices.len() > 1, Ordering::AcqRel);
    Ok(device)
}

fn count() -> i32 {
    let mut count = 0;
    // SAFETY: it writes one integer.
    let _ = unsafe { real!(hipGetDeviceCount(&mut count)) };
    count
}

/// With no GPU this is 0, and opening that says what is wrong.
fn current_index() -> i32 {
    let mut index = 0;
    // SAFETY: it writes one integer.
    let _ = unsafe { real!(hipGetDevice(&mut index)) };
    index
}

/// The device on which the work of `stream` runs, if HIP can tell.
#[inline]
pub(super) fn index_of(stream: Option<hip::Stream>) -> Option<i32> {
    if !has_peers() {
        return Some(0);
    }
    let index = match stream {
        // SAFETY: the program is about to use this handle itself.
        Some(stream) if stream > hip::Stream::PER_THREAD => unsafe { real!(hipGetStreamDeviceId(stream)) },
        Some(_) => Some(current_index()),
        None => None,
    };
    let index = index.filter(|&index| index >= 0);
    note_work(index.unwrap_or_else(current_index));
    index
}

/// From now on, a wait for an unknown stream covers this device.
fn note_work(index: i32) {
    PEERS_AT_WORK.fetch_or(1 << index.min(63), Ordering::AcqRel);
}

/// What a context does to wait for work on an unknown stream, which may be another device's.
unsafe extern "C" fn synchronize_with_peers() -> Status {
    // SAFETY: these functions take at most an integer.
    unsafe {
        let synchronize = || real!(hipDeviceSynchronize()).unwrap_or(Status::NOT_SUPPORTED);
        let mut status = synchronize();
        if has_peers() {
            let (own, at_work) = (current_index(), PEERS_AT_WORK.load(Ordering::Acquire));
            for peer in (0..count()).filter(|&peer| peer != own && at_work >> peer.min(63) & 1 != 0) {
                if status == Status::SUCCESS {
                    status =
                        real!(hipSetDevice(peer)).filter(|&set| set != Status::SUCCESS).unwrap_or_else(synchronize);
                }
            }
            let _ = real!(hipSetDevice(own));
        }
        status
    }
}

/// Applies a change of mode to every context. Becoming or staying eager also waits for all their work.
pub(super) fn change_mode(change: impl FnOnce(&mut Mode)) -> Result<()> {
    let mut mode = MODE.lock();
    change(&mut mode);
    HAS_GRAPHS.store(mode.graphs, Ordering::Release);
    let _relaxed = Relaxed::enter();
    if mode.unseen.is_some() {
        PEERS_AT_WORK.store(u64::MAX, Ordering::Release);
    }
    let results: Vec<_> = all().iter().map(|device| device.context.set_eager(mode.eager())).collect();
    Ok(results.into_iter().collect::<crate::launch::Result<()>>()?)
}

pub(super) fn why_eager() -> Option<String> {
    let mode = MODE.lock();
    mode.unseen.clone().or_else(|| mode.graphs.then(|| "a graph exists or is being captured".to_owned()))
}

/// Gives up the current device's context. The next buffer gets a new one.
pub(super) fn reset_current() {
    if let Some(device) = find(current_index()) {
        device.takes_shortcut.store(false, Ordering::Release);
        device.is_reset.store(true, Ordering::Release);
        DEVICES.write().retain(|other| other.index != device.index);
        REMAINS.lock().push(Box::new(device));
    }
}

impl Device {
    #[inline]
    pub fn is_reset(&self) -> bool {
        self.is_reset.load(Ordering::Acquire)
    }

    #[inline]
    pub fn alive(&self) -> Result<()> {
        const RESET: &str = "the device was reset, which destroyed its buffers and modules; make new ones";
        if self.is_reset() { Err(failure(Code::DeviceLost, RESET)) } else { Ok(()) }
    }

    /// Readies the calling thread to use the context, until the result is dropped.
    pub fn enter(&self) -> Result<Relaxed> {
        self.alive()?;
        // A library that was loaded since the last HIP call may have opened a route past the shim.
        shim::standing();
        Ok(Relaxed::enter())
    }

    /// Drops something of the context's.
    pub fn release(&self, owner: impl Any + Send) {
        match self.enter() {
            Ok(_relaxed) => drop(owner),
            Err(_) => REMAINS.lock().push(Box::new(owner)),
        }
    }
}

/// Keeps this thread in relaxed capture mode. Otherwise a context's allocations and waits would invalidate a capture.
#[derive(Debug)]
pub(super) struct Relaxed(Option<u32>);

impl Relaxed {
    #[inline]
    pub fn enter() -> Self {
        Self(if capturing() { exchange_capture_mode(flags::CAPTURE_MODE_RELAXED) } else { None })
    }

    #[inline]
    pub fn leave(&mut self) {
        self.0.take().and_then(exchange_capture_mode);
    }
}

impl Drop for Relaxed {
    #[inline]
    fn drop(&mut self) {
        self.leave();
    }
}

#[cold]
fn exchange_capture_mode(mut mode: u32) -> Option<u32> {
    // SAFETY: it reads and writes one integer.
    (unsafe { real!(hipThreadExchangeStreamCaptureMode(&mut mode)) }? == Status::SUCCESS).then_some(mode)
}
