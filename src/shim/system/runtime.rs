//! The real runtime: where its functions are, what its devices are, and the calls that the shim makes on its own.

use std::ffi::{CStr, CString, c_void};
use std::mem::MaybeUninit;
use std::ptr;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicPtr, Ordering};

use super::{loaded, thread};
use crate::code::Target;
use crate::hip::{Call, DeviceAttribute, DevicePropertiesV5, MemoryType, PointerAttributes, Status, field_text};
use crate::plan::DeviceId;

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
    /// It is an APU, whose memory is the host's.
    pub is_integrated: bool,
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
    let mut version = 0;
    let mut count = 0;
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
    // HIP 6 and 7 leave `integrated` at 0 in the old structure.
    let mut integrated = properties.integrated;
    // SAFETY: it writes one integer.
    match unsafe { real!(hipDeviceGetAttribute(&mut integrated, DeviceAttribute::INTEGRATED, index)) } {
        Status::SUCCESS | Status::NOT_SUPPORTED => {}
        status => return Err(status),
    }
    Ok(Device {
        target: field_text(&properties.gcn_arch_name).parse().ok(),
        memory: properties.total_global_mem as u64,
        is_integrated: integrated != 0,
    })
}

/// What is known of a device.
pub fn device(index: DeviceId) -> Option<&'static Device> {
    known_platform()?.devices.get(index as usize)
}

/// This thread's current device.
#[inline]
pub fn current_device() -> DeviceId {
    thread::with(|thread| thread.device.get()).unwrap_or_else(|| query_current_device().unwrap_or(0))
}

/// Asks for this thread's current device. As a call that succeeds, it also clears the last error of HIP 5 and 6.
pub fn query_current_device() -> Result<DeviceId, Status> {
    let mut device = 0;
    // SAFETY: it writes one integer.
    unsafe { real!(hipGetDevice(&mut device)) }.result()?;
    thread::with(|thread| thread.device.set(Some(device.cast_unsigned())));
    Ok(device.cast_unsigned())
}

/// What kind of memory the runtime takes `address` for. HIP 5 answers with an error for ordinary host memory, so a real
/// call has to follow.
pub fn memory_type(address: u64) -> Option<MemoryType> {
    let major = known_platform()?.major;
    let mut attributes = MaybeUninit::<PointerAttributes>::zeroed();
    // SAFETY: the runtime only looks the address up.
    let status = unsafe { real!(hipPointerGetAttributes(attributes.as_mut_ptr(), address as *const c_void)) };
    // SAFETY: zeros are a value of the structure.
    let attributes = unsafe { attributes.assume_init() };
    match status {
        Status::SUCCESS if attributes.is_managed != 0 => Some(MemoryType::Managed),
        Status::SUCCESS => MemoryType::decode(attributes.memory_type, major),
        Status::INVALID_VALUE if major < 6 => Some(MemoryType::Unregistered),
        _ => None,
    }
}

/// Whether a failure can be undone with [`clear_error`]. From HIP 7 on it would replace an earlier error, which the
/// program has yet to read; before, the program's own call overwrites either.
pub fn may_fail_quietly() -> bool {
    known_platform().is_some_and(|platform| platform.major < 7) || peek_at_error() == Status::SUCCESS
}

pub fn peek_at_error() -> Status {
    // SAFETY: it takes nothing.
    unsafe { real!(hipPeekAtLastError()) }
}

pub fn clear_error() {
    // SAFETY: it takes nothing.
    let _ = unsafe { real!(hipGetLastError()) };
}

/// Makes a call that the shim can do without, so that its failure does not show in the program's last error.
pub fn optional(call: impl FnOnce() -> Status) -> bool {
    may_fail_quietly() && call().result().inspect_err(|_| clear_error()).is_ok()
}
