//! The real runtime: where its functions are, what its devices are, and the calls that the shim makes on its own.

use std::ffi::{CStr, CString, c_void};
use std::mem::MaybeUninit;
use std::ptr;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicPtr, Ordering};

use super::{loaded, thread};
use crate::code::Target;
use crate::hip::{
    Call, DevicePropertiesV5, Event, MemcpyKind, MemoryType, PointerAttributes, Status, Stream, field_text, flags,
};
use crate::report::Direction;

/// Calls a function of the runtime. It needs `unsafe` around it, and a thread that is [`thread::Inside`].
macro_rules! real {
    ($name:ident($($argument:expr),*)) => {
        match $crate::shim::system::runtime::function($crate::hip::Call::$name) {
            Some(function) => std::mem::transmute::<*const std::ffi::c_void, $crate::hip::signature::$name>(function)(
                $($argument),*
            ),
            None => $crate::hip::Status::NOT_SUPPORTED,
        }
    };
}
pub(crate) use real;

/// The function that a program would have reached without the shim: that of a library that was loaded behind it at
/// start-up, else the runtime's, else any other's.
pub fn next(name: &CStr) -> Option<*const c_void> {
    let mut behind_front = false;
    let linked = loaded::find_map(|object| {
        let function = if behind_front { object.function(name) } else { None };
        behind_front |= object.is_front();
        (function.is_some() || object.is_core()).then_some(function)
    });
    let elsewhere = || loaded::find_map(|object| object.function(name).filter(|_| !object.is_front()));
    linked.flatten().or_else(|| export(name)).or_else(|| elsewhere().inspect(|function| keep_loaded(*function)))
}

/// The runtime's own function of this name.
pub fn export(name: &CStr) -> Option<*const c_void> {
    static KEPT: OnceLock<()> = OnceLock::new();
    let function = loaded::find_map(|object| object.is_runtime().then(|| object.function(name)))??;
    // Not `get_or_init`: another thread may hold the loader's lock, and come here from a library's constructor.
    if KEPT.set(()).is_ok() {
        keep_loaded(function);
    }
    Some(function)
}

/// The shim remembers addresses in the library that holds `function`, so `dlclose` must not unmap it.
fn keep_loaded(function: *const c_void) {
    if let Some(path) = loaded::at(function as u64, |object| CString::from(object.path)) {
        // SAFETY: the path is a C string, and `RTLD_NOLOAD` runs no code.
        unsafe { libc::dlopen(path.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD | libc::RTLD_NODELETE) };
    }
}

/// An address that is looked for until it is found, since the runtime may be loaded late.
#[derive(Debug, Default)]
pub struct Cached(AtomicPtr<c_void>);

impl Cached {
    pub const fn new(function: *const c_void) -> Self {
        Self(AtomicPtr::new(function.cast_mut()))
    }

    #[inline]
    pub fn get(&self, find: impl FnOnce() -> Option<*const c_void>) -> Option<*const c_void> {
        let known = self.0.load(Ordering::Relaxed);
        if !known.is_null() {
            return Some(known);
        }
        find().inspect(|function| self.0.store(function.cast_mut(), Ordering::Relaxed))
    }
}

/// [`next`], remembered.
#[inline]
pub fn function(call: Call) -> Option<*const c_void> {
    static FUNCTIONS: [Cached; Call::COUNT] = [const { Cached::new(ptr::null()) }; Call::COUNT];
    FUNCTIONS[call as usize].get(|| next(call.symbol()))
}

/// What the shim needs to know of the runtime. Asking starts the runtime.
#[derive(Debug)]
pub struct Platform {
    pub major: u32,
    pub devices: Vec<Device>,
}

#[derive(Debug)]
pub struct Device {
    /// `None` if this version does not know the processor.
    pub target: Option<Target>,
    pub memory: u64,
    /// Kernels can use any host pointer, or the host any device pointer, with no copy.
    pub shares_host_memory: bool,
}

static PLATFORM: OnceLock<Platform> = OnceLock::new();

/// The platform, if something has already asked for it.
pub fn known_platform() -> Option<&'static Platform> {
    PLATFORM.get()
}

/// The platform, unless the runtime does not answer.
pub fn platform() -> Option<&'static Platform> {
    known_platform().or_else(|| query_platform().ok().map(|platform| PLATFORM.get_or_init(|| platform)))
}

fn query_platform() -> Result<Platform, Status> {
    let (mut version, mut count) = (0, 0);
    // SAFETY: both write one integer.
    unsafe {
        real!(hipRuntimeGetVersion(&mut version)).result()?;
        real!(hipGetDeviceCount(&mut count)).result()?;
    }
    let devices = (0..count).map(query_device).collect::<Result<_, _>>()?;
    Ok(Platform { major: version.cast_unsigned() / 10_000_000, devices })
}

fn query_device(index: i32) -> Result<Device, Status> {
    // Room to spare, in case a runtime should mean a later structure by the old name.
    let mut room = MaybeUninit::<[DevicePropertiesV5; 4]>::zeroed();
    // SAFETY: the structure is made of integers, so zeros are a value, and the runtime fills it.
    let properties = unsafe {
        real!(hipGetDeviceProperties(room.as_mut_ptr().cast(), index)).result()?;
        &room.assume_init_ref()[0]
    };
    let name = field_text(&properties.gcn_arch_name);
    Ok(Device {
        target: name.parse().ok(),
        memory: properties.total_global_mem as u64,
        shares_host_memory: properties.integrated != 0
            || properties.pageable_memory_access != 0
            || name.contains("xnack+"),
    })
}

/// This thread's current device.
#[inline]
pub fn current_device() -> u32 {
    thread::with(|thread| thread.device.get()).unwrap_or_else(|| query_current_device().unwrap_or(0))
}

/// Asks for this thread's current device. As a call that succeeds, it also clears the last error of HIP 5 and 6.
pub fn query_current_device() -> Result<u32, Status> {
    let mut device = 0;
    // SAFETY: it writes one integer.
    unsafe { real!(hipGetDevice(&mut device)) }.result()?;
    thread::with(|thread| thread.device.set(Some(device.cast_unsigned())));
    Ok(device.cast_unsigned())
}

/// Whether the runtime knows nothing of `address`, which makes it ordinary host memory. HIP 5 answers with an error,
/// so a real call has to follow.
pub fn is_pageable(address: u64, major: u32) -> bool {
    let mut attributes = MaybeUninit::<PointerAttributes>::zeroed();
    // SAFETY: the runtime only looks the address up, and zeros are a value of the structure.
    let (status, attributes) = unsafe {
        (real!(hipPointerGetAttributes(attributes.as_mut_ptr(), address as *const c_void)), attributes.assume_init())
    };
    match status {
        Status::SUCCESS => MemoryType::decode(attributes.memory_type, major) == Some(MemoryType::Unregistered),
        Status::INVALID_VALUE => major < 6,
        _ => false,
    }
}

/// Whether a failure can be undone with [`clear_error`]. From HIP 7 on it would replace an earlier error, which the
/// program has yet to read; before, the program's own call overwrites either.
pub fn may_fail_quietly() -> bool {
    // SAFETY: it takes nothing.
    known_platform().is_some_and(|platform| platform.major < 7)
        || unsafe { real!(hipPeekAtLastError()) }.result().is_ok()
}

pub fn clear_error() {
    // SAFETY: it takes nothing.
    let _ = unsafe { real!(hipGetLastError()) };
}

/// Makes a call that the shim can do without, so that its failure does not show in the program's last error.
pub fn optional(call: impl FnOnce() -> Status) -> bool {
    may_fail_quietly() && call().result().inspect_err(|_| clear_error()).is_ok()
}

/// An event of the current device, for [`link`].
pub fn create_event() -> Option<Event> {
    let mut event = Event::NULL;
    // SAFETY: it writes one handle.
    optional(|| unsafe { real!(hipEventCreateWithFlags(&mut event, flags::EVENT_DISABLE_TIMING)) }).then_some(event)
}

/// Takes a copy's place in stream order: what follows on any stream waits for all that the copy would have.
pub fn link(event: Event, stream: Stream) -> Result<(), Status> {
    // SAFETY: both handles are live.
    unsafe { real!(hipEventRecord(event, stream)) }.result()
}

/// Waits for what a blocking copy on `stream` would. Only on the null stream does `hipStreamSynchronize` do that alone.
pub fn wait_as_copy(event: Event, stream: Stream) -> Result<(), Status> {
    if stream != Stream::NULL {
        link(event, stream)?;
    }
    // SAFETY: the handle is live.
    unsafe { real!(hipStreamSynchronize(stream)) }.result()
}

/// The shape of a copy. Neither pitch is less than the width.
#[derive(Clone, Copy, Debug)]
pub struct Rows {
    pub width: u64,
    pub count: u64,
    pub host_pitch: u64,
    pub device_pitch: u64,
}

impl Rows {
    pub fn one(width: u64) -> Self {
        Self { width, count: 1, host_pitch: width, device_pitch: width }
    }
}

/// Copies `rows` between `device` and `host`, and waits for that if `blocking`.
///
/// # Safety
/// Both sides are valid until the copy has run.
pub unsafe fn copy(
    direction: Direction,
    [device, host]: [u64; 2],
    rows: Rows,
    stream: Stream,
    blocking: bool,
) -> Result<(), Status> {
    let [device, host] = [(device, rows.device_pitch), (host, rows.host_pitch)]
        .map(|(address, pitch)| (address as *mut c_void, pitch as usize));
    let ((to, to_pitch), (from, from_pitch), kind) = match direction {
        Direction::Upload => (device, host, MemcpyKind::HOST_TO_DEVICE),
        Direction::Download => (host, device, MemcpyKind::DEVICE_TO_HOST),
    };
    let (width, count) = (rows.width as usize, rows.count as usize);
    // SAFETY: the caller's promise.
    let status = unsafe {
        match (count, blocking, stream) {
            (1, true, Stream::NULL) => real!(hipMemcpy(to, from, width, kind)),
            (1, true, _) => real!(hipMemcpyWithStream(to, from, width, kind, stream)),
            (1, false, _) => real!(hipMemcpyAsync(to, from, width, kind, stream)),
            _ => {
                real!(hipMemcpy2DAsync(to, to_pitch, from, from_pitch, width, count, kind, stream)).result()?;
                if blocking { real!(hipStreamSynchronize(stream)) } else { Status::SUCCESS }
            }
        }
    };
    status.result()
}

/// Runs `action` when `stream` gets this far. It is told whether the work before it succeeded.
pub fn when_reached(stream: Stream, action: impl FnOnce(bool) + Send + 'static) -> Result<(), Status> {
    type Action = Box<dyn FnOnce(bool) + Send>;
    unsafe extern "C" fn run(_: Stream, status: Status, action: *mut c_void) {
        // SAFETY: this is the box that was passed below, and the runtime calls back once.
        let action = unsafe { Box::from_raw(action.cast::<Action>()) };
        action(status == Status::SUCCESS);
    }

    let action = Box::into_raw(Box::new(Box::new(action) as Action));
    // SAFETY: `run` takes the box for what it is; if the runtime refuses, it is still ours.
    unsafe {
        let status = real!(hipStreamAddCallback(stream, Some(run), action.cast(), 0));
        status.result().inspect_err(|_| drop(Box::from_raw(action)))
    }
}
