//! A real GPU, through ROCm's `libamdhip64`.

mod library;

use std::ffi::{CStr, c_void};
use std::ops::Range;
use std::ptr::{NonNull, null_mut};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

use bytemuck::Zeroable;

use self::library::Functions;
use super::{Device, Dispatch, Error, Grid, Located, Result, Rows, Traffic};
use crate::code::{CodeObject, Format, Target};
use crate::hip::{
    Call, DevicePropertiesV5, Event, Function, MemcpyKind, MemoryType, Module, PointerAttributes, Status, Stream,
    field_text, flags, signature,
};
use crate::isa::Backing;

/// A GPU of ROCm 5, 6 or 7. No call changes the calling thread's current device.
#[derive(Debug)]
pub struct Rocm {
    hip: Functions,
    index: i32,
    major: u32,
    /// Whether there are other GPUs, one of which may be a thread's current device.
    has_peers: bool,
    /// Whether a launch has found another device current.
    launches_switch: AtomicBool,
    name: String,
    target: Target,
    /// Whether the runtime is the simulator's stand-in.
    is_simulated: bool,
    last_error: Option<LastError>,
    h2d_bytes: AtomicU64,
    d2h_bytes: AtomicU64,
}

/// How to keep an error that the program has yet to read. From HIP 7 on, only a call that fails replaces it.
#[derive(Debug, Clone, Copy)]
pub(crate) struct LastError {
    /// Gives the calling thread's last error, and leaves it.
    pub peek: fn() -> Status,
    /// Makes this the last error again.
    pub put_back: fn(Status),
}

fn check(call: &'static str, status: Status) -> Result<()> {
    status.result().map_err(|status| Error::of_call(call, status, String::new()))
}

/// Having none is an error.
fn count_gpus(hip: &Functions) -> Result<u32, Status> {
    let mut count = 0;
    // SAFETY: it writes one integer.
    unsafe { (hip.hipGetDeviceCount)(&mut count) }.result()?;
    if count > 0 { Ok(count as u32) } else { Err(Status::NO_DEVICE) }
}

/// Calls a HIP function with this device current.
macro_rules! call {
    ($rocm:expr, $name:ident($($argument:expr),*)) => {
        $rocm.call(stringify!($name), || ($rocm.hip.$name)($($argument),*))
    };
}

impl Rocm {
    /// Opens the GPU with this index, in the runtime that the process has loaded already, or else the one under
    /// `ROCM_PATH`, under `HIP_PATH`, on the loader's path or under `/opt/rocm`.
    ///
    /// # Errors
    /// [`Error::NoLibrary`], [`Error::NoGpu`] or [`Error::NoSuchDevice`], each saying what to do.
    pub fn open(index: u32) -> Result<Self> {
        let (library, hip) = library::open()?;
        Self::new(&library, hip, index)
    }

    /// The number of GPUs of the runtime that [`open`](Self::open) would use.
    pub fn count() -> Result<u32> {
        let (_, hip) = library::open()?;
        Ok(count_gpus(&hip).unwrap_or(0))
    }

    /// Allocates managed memory in the runtime that is loaded, as a program would. It is for benchmarks, and is never freed.
    pub fn allocate_managed(size: usize) -> Result<u64> {
        let failed = |status| Error::of_call("hipMallocManaged", status, String::new());
        let function = library::loaded_function(Call::hipMallocManaged).ok_or_else(|| failed(Status::NOT_SUPPORTED))?;
        let mut memory = null_mut();
        // SAFETY: the function has this type, and writes one pointer.
        let status = unsafe {
            std::mem::transmute::<*const c_void, signature::hipMallocManaged>(function)(
                &mut memory,
                size,
                flags::MEM_ATTACH_GLOBAL,
            )
        };
        status.result().map(|()| memory as u64).map_err(failed)
    }

    /// Opens a GPU through functions that the caller has found.
    ///
    /// # Safety
    /// `find` gives, for each call, a function with HIP's signature and meaning that stays loaded.
    pub unsafe fn from_table(find: impl Fn(Call) -> Option<*const c_void>, index: u32) -> Result<Self> {
        // SAFETY: the caller's promise.
        Self::new("libamdhip64", unsafe { Functions::bind("libamdhip64", &find) }?, index)
    }

    fn new(library: &str, hip: Functions, index: u32) -> Result<Self> {
        let count = count_gpus(&hip).map_err(|status| Error::NoGpu { library: library.to_owned(), status })?;
        if index >= count {
            return Err(Error::NoSuchDevice { index, count });
        }
        let mut version = 0;
        let mut properties = DevicePropertiesV5::zeroed();
        // SAFETY: it writes one integer.
        check("hipRuntimeGetVersion", unsafe { (hip.hipRuntimeGetVersion)(&mut version) })?;
        let (major, minor) = (version as u32 / 10_000_000, version / 100_000 % 100);
        if !(5..=7).contains(&major) {
            return Err(Error::BadLibrary {
                library: library.to_owned(),
                problem: format!("it is HIP {major}.{minor}"),
            });
        }
        // SAFETY: under this name every version fills the old structure.
        check("hipGetDeviceProperties", unsafe { (hip.hipGetDeviceProperties)(&mut properties, index as i32) })?;
        let target = field_text(&properties.gcn_arch_name).parse::<Target>();
        let target = target.map_err(|error| Error::Target(error.to_string()))?;
        Ok(Self {
            hip,
            index: index as i32,
            major,
            has_peers: count > 1,
            launches_switch: AtomicBool::new(false),
            name: format!("ROCm {major}.{minor}, GPU {index}: {} ({target})", field_text(&properties.name)),
            target,
            is_simulated: properties.name.starts_with(b"hipskip simulator"),
            last_error: None,
            h2d_bytes: AtomicU64::new(0),
            d2h_bytes: AtomicU64::new(0),
        })
    }

    /// The same GPU, on which a call that fails does not cost the program its last error.
    pub(crate) fn keeping(self, last_error: LastError) -> Self {
        Self { last_error: (self.major >= 7).then_some(last_error), ..self }
    }

    /// Makes a call whose failure is for the caller to report or to work around, and so is not left as the last error.
    fn call(&self, name: &'static str, call: impl FnOnce() -> Status) -> Result<()> {
        let unread = self.last_error.map(|last_error| (last_error.peek)());
        let result = self.as_current(|| check(name, call()));
        if matches!(result, Err(Error::Call { .. })) {
            // SAFETY: it takes nothing.
            let _ = unsafe { (self.hip.hipGetLastError)() };
            if let Some((last_error, unread)) = self.last_error.zip(unread.filter(|status| *status != Status::SUCCESS))
            {
                (last_error.put_back)(unread);
            }
        }
        result
    }

    fn as_current(&self, call: impl FnOnce() -> Result<()>) -> Result<()> {
        let previous = self.switch()?;
        let result = call();
        if let Some(previous) = previous {
            // SAFETY: it takes an integer. It cannot fail for a device that was just current.
            let _ = unsafe { (self.hip.hipSetDevice)(previous) };
        }
        result
    }

    /// Makes this device current, and gives the one that was, if it is another.
    fn switch(&self) -> Result<Option<i32>> {
        let mut current = self.index;
        if self.has_peers {
            // SAFETY: it writes one integer.
            check("hipGetDevice", unsafe { (self.hip.hipGetDevice)(&mut current) })?;
        }
        if current == self.index {
            return Ok(None);
        }
        // SAFETY: it takes an integer.
        check("hipSetDevice", unsafe { (self.hip.hipSetDevice)(self.index) })?;
        Ok(Some(current))
    }

    /// The direction is left to HIP, since adopted memory may lie on either side.
    unsafe fn copy(&self, stream: Stream, to: *mut c_void, from: *const c_void, rows: Rows) -> Result<()> {
        let (width, pitch, count) = (rows.width as usize, rows.pitch as usize, rows.count as usize);
        // SAFETY: the trait's contract.
        unsafe {
            if count == 1 {
                call!(self, hipMemcpyAsync(to, from, width, MemcpyKind::DEFAULT, stream))
            } else {
                call!(self, hipMemcpy2DAsync(to, pitch, from, pitch, width, count, MemcpyKind::DEFAULT, stream))
            }
        }
    }

    fn backing(&self, attributes: &PointerAttributes, pointer: *mut c_void) -> Option<Backing> {
        let allocated = attributes.allocation_flags;
        let kind = MemoryType::decode(attributes.memory_type, self.major)?;
        if attributes.is_managed != 0 || kind == MemoryType::Managed {
            let (mut mode, attribute) = (flags::COHERENCY_FINE_GRAIN, flags::MEM_RANGE_COHERENCY_MODE);
            // SAFETY: it writes four bytes. If it fails, the cautious answer stands.
            let _ = unsafe { (self.hip.hipMemRangeGetAttribute)((&raw mut mode).cast(), 4, attribute, pointer, 1) };
            return Some(if mode == flags::COHERENCY_COARSE_GRAIN { Backing::Coarse } else { Backing::FineRemote });
        }
        let fine = matches!(allocated, flags::DEVICE_MALLOC_FINEGRAINED | flags::DEVICE_MALLOC_UNCACHED);
        let coarse_host = allocated & (flags::HOST_MALLOC_NON_COHERENT | flags::EXT_HOST_REGISTER_COARSE_GRAINED) != 0;
        Some(match kind {
            MemoryType::Unregistered => return None,
            MemoryType::Device if !fine => Backing::Coarse,
            MemoryType::Device if attributes.device == self.index => Backing::FineDevice,
            MemoryType::Host if coarse_host => Backing::Coarse,
            _ => Backing::FineRemote,
        })
    }

    #[inline(never)]
    unsafe fn launch_as_current(&self, dispatch: &Dispatch<'_>) -> Result<()> {
        // SAFETY: the trait's contract.
        self.as_current(|| check("hipModuleLaunchKernel", unsafe { self.launch_here(dispatch) }))
    }

    #[cold]
    #[inline(never)]
    unsafe fn launch_refused(&self, dispatch: &Dispatch<'_>, status: Status) -> Result<()> {
        if status != Status::INVALID_HANDLE || !self.has_peers {
            return check("hipModuleLaunchKernel", status);
        }
        self.launches_switch.store(true, Relaxed);
        // SAFETY: the trait's contract. The refusal is taken back, so that the program does not find it.
        unsafe {
            let _ = (self.hip.hipGetLastError)();
            self.launch_as_current(dispatch)
        }
    }

    /// Launches with whichever device is current.
    #[inline(always)]
    unsafe fn launch_here(&self, dispatch: &Dispatch<'_>) -> Status {
        let Dispatch { function, stream, grid, arguments, .. } = *dispatch;
        let Grid { blocks: [x, y, z], block: [i, j, k], shared_bytes } = *grid;
        let size = arguments.len();
        let mut extra = [
            flags::LAUNCH_PARAM_BUFFER_POINTER as *mut c_void,
            arguments.as_ptr().cast_mut().cast(),
            flags::LAUNCH_PARAM_BUFFER_SIZE as *mut c_void,
            (&raw const size).cast_mut().cast(),
            flags::LAUNCH_PARAM_END as *mut c_void,
        ];
        // SAFETY: the trait's contract. HIP only reads `extra`, and copies the arguments before it returns.
        unsafe {
            (self.hip.hipModuleLaunchKernel)(
                function,
                x,
                y,
                z,
                i,
                j,
                k,
                shared_bytes,
                stream,
                null_mut(),
                extra.as_mut_ptr(),
            )
        }
    }
}

// SAFETY: pinned memory is page-aligned and comes from the kernel already written, and HIP's waits are what they say.
// In the methods, the trait's contract covers each handle and address, and every other pointer is to a local.
#[allow(clippy::undocumented_unsafe_blocks, reason = "the comment above holds for each")]
unsafe impl Device for Rocm {
    fn name(&self) -> &str {
        &self.name
    }

    fn target(&self) -> Target {
        self.target
    }

    fn traffic(&self) -> Traffic {
        Traffic { h2d_bytes: self.h2d_bytes.load(Relaxed), d2h_bytes: self.d2h_bytes.load(Relaxed) }
    }

    fn states_costs(&self) -> bool {
        self.is_simulated
    }

    fn allocate(&self, size: u64) -> Result<u64> {
        let mut memory = null_mut();
        unsafe { call!(self, hipMalloc(&mut memory, size as usize)) }?;
        Ok(memory as u64)
    }

    unsafe fn free(&self, address: u64) -> Result<()> {
        unsafe { call!(self, hipFree(address as *mut c_void)) }
    }

    fn allocate_host(&self, size: u64) -> Result<NonNull<u8>> {
        let mut memory = null_mut();
        unsafe { call!(self, hipHostMalloc(&mut memory, size as usize, 0)) }?;
        NonNull::new(memory.cast()).ok_or_else(|| Error::of_call("hipHostMalloc", Status::OUT_OF_MEMORY, String::new()))
    }

    unsafe fn free_host(&self, memory: NonNull<u8>) -> Result<()> {
        unsafe { call!(self, hipHostFree(memory.as_ptr().cast())) }
    }

    unsafe fn pin(&self, memory: NonNull<u8>, size: u64) -> Result<()> {
        unsafe { call!(self, hipHostRegister(memory.as_ptr().cast(), size as usize, 0)) }
    }

    unsafe fn unpin(&self, memory: NonNull<u8>) -> Result<()> {
        unsafe { call!(self, hipHostUnregister(memory.as_ptr().cast())) }
    }

    fn locate(&self, address: u64) -> Option<Located> {
        let pointer = address as *mut c_void;
        let mut attributes: PointerAttributes = unsafe { std::mem::zeroed() };
        unsafe { (self.hip.hipPointerGetAttributes)(&mut attributes, pointer) }.result().ok()?;
        let backing = self.backing(&attributes, pointer)?;
        let (mut base, mut size) = (null_mut(), 0);
        let status = unsafe { (self.hip.hipMemGetAddressRange)(&mut base, &mut size, pointer) };
        let range = base as u64..base as u64 + size as u64;
        // HIP gives no base for registered memory. Its kind still matters, and its end is for the caller to know.
        let is_given = status == Status::SUCCESS && range.contains(&address);
        Some(Located {
            range: if is_given { range } else { address..address.saturating_add(size.max(1) as u64) },
            backing,
        })
    }

    unsafe fn upload(&self, stream: Stream, to: u64, from: *const u8, rows: Rows) -> Result<()> {
        unsafe { self.copy(stream, to as *mut c_void, from.cast(), rows) }?;
        self.h2d_bytes.fetch_add(rows.bytes(), Relaxed);
        Ok(())
    }

    unsafe fn download(&self, stream: Stream, to: *mut u8, from: u64, rows: Rows) -> Result<()> {
        unsafe { self.copy(stream, to.cast(), from as *const c_void, rows) }?;
        self.d2h_bytes.fetch_add(rows.bytes(), Relaxed);
        Ok(())
    }

    unsafe fn copy_on_device(&self, stream: Stream, to: u64, from: u64, size: u64) -> Result<()> {
        unsafe { self.copy(stream, to as *mut c_void, from as *const c_void, Rows::one(size)) }
    }

    unsafe fn fill_zero(&self, stream: Stream, address: u64, size: u64) -> Result<()> {
        unsafe { call!(self, hipMemsetAsync(address as *mut c_void, 0, size as usize, stream)) }
    }

    fn create_stream(&self) -> Result<Stream> {
        let mut stream = Stream::NULL;
        unsafe { call!(self, hipStreamCreateWithFlags(&mut stream, flags::STREAM_NON_BLOCKING)) }?;
        Ok(stream)
    }

    fn create_urgent_stream(&self) -> Result<Stream> {
        const HIGH_PRIORITY: i32 = -1;
        let Some(create) = self.hip.hipStreamCreateWithPriority else { return self.create_stream() };
        let mut stream = Stream::NULL;
        let create = || unsafe { create(&mut stream, flags::STREAM_NON_BLOCKING, HIGH_PRIORITY) };
        self.call("hipStreamCreateWithPriority", create)?;
        Ok(stream)
    }

    unsafe fn destroy_stream(&self, stream: Stream) -> Result<()> {
        unsafe { call!(self, hipStreamDestroy(stream)) }
    }

    fn create_event(&self) -> Result<Event> {
        let mut event = Event::NULL;
        unsafe { call!(self, hipEventCreateWithFlags(&mut event, flags::EVENT_DISABLE_TIMING)) }?;
        Ok(event)
    }

    fn create_timed_event(&self) -> Result<Event> {
        let mut event = Event::NULL;
        unsafe { call!(self, hipEventCreateWithFlags(&mut event, 0)) }?;
        Ok(event)
    }

    unsafe fn milliseconds(&self, start: Event, stop: Event) -> Result<f32> {
        let mut milliseconds = 0.0;
        unsafe { call!(self, hipEventElapsedTime(&mut milliseconds, start, stop)) }?;
        Ok(milliseconds)
    }

    unsafe fn destroy_event(&self, event: Event) -> Result<()> {
        unsafe { call!(self, hipEventDestroy(event)) }
    }

    unsafe fn record(&self, event: Event, stream: Stream) -> Result<()> {
        unsafe { call!(self, hipEventRecord(event, stream)) }
    }

    unsafe fn follow(&self, stream: Stream, event: Event) -> Result<()> {
        unsafe { call!(self, hipStreamWaitEvent(stream, event, 0)) }
    }

    unsafe fn wait(&self, event: Event) -> Result<()> {
        unsafe { call!(self, hipEventSynchronize(event)) }
    }

    unsafe fn is_done(&self, event: Event) -> Result<bool> {
        match unsafe { (self.hip.hipEventQuery)(event) } {
            Status::NOT_READY => {
                // Before HIP 7 that is now the program's last error, until any call succeeds.
                let _ = unsafe { (self.hip.hipGetDevice)(&mut 0) };
                Ok(false)
            }
            status => check("hipEventQuery", status).map(|()| true),
        }
    }

    fn wait_all(&self) -> Result<()> {
        unsafe { call!(self, hipDeviceSynchronize()) }
    }

    unsafe fn load(&self, object: &CodeObject) -> Result<Module> {
        let mut module = Module::NULL;
        // HIP takes SPIR-V only in a bundle, and compiles it before the call returns.
        let bundle = (object.format() == Format::Spirv).then(|| crate::patch::spirv_bundle(object.bytes()));
        let image = bundle.as_deref().unwrap_or(object.bytes());
        unsafe { call!(self, hipModuleLoadData(&mut module, image.as_ptr().cast())) }?;
        Ok(module)
    }

    unsafe fn unload(&self, module: Module) -> Result<()> {
        unsafe { call!(self, hipModuleUnload(module)) }
    }

    unsafe fn function(&self, module: Module, name: &CStr) -> Result<Function> {
        let mut function = Function::NULL;
        unsafe { call!(self, hipModuleGetFunction(&mut function, module, name.as_ptr())) }?;
        Ok(function)
    }

    unsafe fn variable(&self, module: Module, name: &CStr) -> Result<Range<u64>> {
        let (mut address, mut size) = (null_mut(), 0);
        unsafe { call!(self, hipModuleGetGlobal(&mut address, &mut size, module, name.as_ptr())) }?;
        Ok(address as u64..address as u64 + size as u64)
    }

    /// Asking for the current device would be a second call in every launch. A stream names its device, and a runtime
    /// that wants that one current refuses the launch, so the question is asked only from the first refusal on.
    unsafe fn launch(&self, dispatch: &Dispatch<'_>) -> Result<()> {
        if dispatch.stream <= Stream::PER_THREAD || self.launches_switch.load(Relaxed) {
            return unsafe { self.launch_as_current(dispatch) };
        }
        match unsafe { self.launch_here(dispatch) } {
            Status::SUCCESS => Ok(()),
            status => unsafe { self.launch_refused(dispatch, status) },
        }
    }
}
