//! Modules loaded at run time, and launches of their kernels.

use std::ffi::{OsStr, c_char, c_void};
use std::os::unix::ffi::OsStrExt;
use std::ptr::null_mut;
use std::slice;
use std::sync::OnceLock;
use std::sync::atomic::Ordering;

use super::devices::{self, Device, Relaxed, check, real};
use super::error::{Code, Failure, Result, answer, given, given_text, make, null, take};
use super::watcher::{NESTING, Report, tell};
use crate::code::{self, ArgKind};
use crate::hip::{self, CaptureStatus, Status};
use crate::launch::{self, ForeignKernel, Grid};
use crate::shim;

/// A code object or offload bundle, loaded on one device.
#[derive(Debug)]
pub struct Module {
    device: &'static Device,
    module: launch::Module,
}

/// A kernel of a module, which it keeps loaded.
#[derive(Debug)]
pub struct Kernel {
    device: &'static Device,
    kernel: launch::Kernel,
    params: Box<[Param]>,
    /// The kernel as the contexts of other devices know it.
    foreign: OnceLock<ForeignKernel>,
}

#[derive(Debug)]
struct Param {
    /// What a launch is expected to give as its size.
    size: usize,
    offset: u32,
    bytes: u32,
}

impl Param {
    fn of(arg: &code::Arg) -> Self {
        let size = match (arg.kind, arg.size) {
            (ArgKind::GlobalBuffer, 8) => HIPSKIP_POINTER,
            (ArgKind::ByValue, size @ 1..) => size as usize,
            _ => usize::MAX,
        };
        Self { size, offset: arg.offset, bytes: arg.size }
    }

    /// # Safety
    /// `value` has the parameter's size, and `arguments` has room for all the kernel's.
    #[inline(always)]
    unsafe fn copy(&self, value: *const c_void, arguments: &mut [u8]) {
        // SAFETY: the caller's promise. The common sizes are spelled out to spare a call.
        unsafe {
            let place = arguments.as_mut_ptr().add(self.offset as usize);
            if self.size == HIPSKIP_POINTER {
                place.cast::<u64>().write_unaligned(value.cast::<u64>().read_unaligned());
            } else if self.size == 4 {
                place.cast::<u32>().write_unaligned(value.cast::<u32>().read_unaligned());
            } else {
                place.copy_from_nonoverlapping(value.cast(), self.bytes as usize);
            }
        }
    }
}

/// The size of a grid or a block.
#[repr(C)]
#[derive(Debug, Clone, Copy)]
pub struct Sides {
    pub x: u32,
    pub y: u32,
    pub z: u32,
}

/// What stands between `<<<` and `>>>`.
#[repr(C)]
#[derive(Debug)]
pub struct Config {
    pub grid: Sides,
    pub block: Sides,
    pub shared_bytes: u32,
    /// A `hipStream_t` of the module's device. Null is the null stream.
    pub stream: *mut c_void,
}

/// Stands for the size of an argument that is a pointer.
pub const HIPSKIP_POINTER: usize = 0;

impl Config {
    #[inline(always)]
    fn grid(&self) -> &Grid {
        const { assert!(size_of::<Grid>() == std::mem::offset_of!(Config, shared_bytes) + 4) };
        // SAFETY: both are `repr(C)`, and start with the same seven integers.
        unsafe { &*std::ptr::from_ref(self).cast() }
    }

    #[inline(always)]
    fn stream(&self) -> hip::Stream {
        hip::Stream(self.stream as _)
    }
}

fn load(load: impl FnOnce(&launch::Context) -> launch::Result<launch::Module>) -> Result<Module> {
    let device = devices::current()?;
    let _relaxed = device.enter()?;
    Ok(Module { device, module: load(&device.context)? })
}

/// Loads a code object or an offload bundle on the current device.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hipskip_module_load(path: *const c_char, module: *mut *mut Module) -> Code {
    // SAFETY: the header's promise, and a C program vouches for its kernels.
    unsafe {
        make(module, || {
            let path = OsStr::from_bytes(given_text(path, "the path")?.to_bytes());
            load(|context| context.load_file(path))
        })
    }
}

/// Like `hipskip_module_load`, from `size` bytes in memory, which are copied.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hipskip_module_load_data(image: *const c_void, size: usize, module: *mut *mut Module) -> Code {
    // SAFETY: the header's promise, and a C program vouches for its kernels.
    unsafe {
        make(module, || {
            if image.is_null() {
                return Err(null("the image"));
            }
            load(|context| context.load(slice::from_raw_parts(image.cast::<u8>(), size).to_vec(), "the image"))
        })
    }
}

/// Unloads a module once its kernels are destroyed and their work is over. Null is allowed.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hipskip_module_destroy(module: *mut Module) {
    let destroy = |Module { device, module }| {
        device.release(module);
        Ok(())
    };
    // SAFETY: the header's promise.
    unsafe { take(module, destroy) };
}

/// Finds a kernel by its mangled name, or by its name in the source if only one has that.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hipskip_module_kernel(
    module: *const Module,
    name: *const c_char,
    kernel: *mut *mut Kernel,
) -> Code {
    let find = |Module { device, module }: &Module, name: &str| {
        let _relaxed = device.enter()?;
        let kernel = module.kernel(name)?;
        let params = kernel.metadata().args.iter().map(Param::of).collect();
        Ok(Kernel { device, params, kernel, foreign: OnceLock::new() })
    };
    // SAFETY: the header's promise.
    unsafe { make(kernel, || find(given(module, "the module")?, &given_text(name, "the name")?.to_string_lossy())) }
}

/// Null is allowed.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hipskip_kernel_destroy(kernel: *mut Kernel) {
    let destroy = |Kernel { device, kernel, .. }| {
        device.release(kernel);
        Ok(())
    };
    // SAFETY: the header's promise.
    unsafe { take(kernel, destroy) };
}

/// Queues a launch, after the copies and waits that it needs. `values` holds the address of each of `count` arguments, as
/// for `hipModuleLaunchKernel`, and `sizes` holds the size of each, or `HIPSKIP_POINTER`. Both are checked against the
/// kernel. Buffers are passed as their `hipskip_buffer_device`, also inside structs.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hipskip_launch(
    kernel: *const Kernel,
    config: *const Config,
    values: *const *const c_void,
    sizes: *const usize,
    count: usize,
) -> Code {
    // SAFETY: the header's promise.
    answer(|| unsafe {
        if let (Some(kernel), Some(config)) = (kernel.as_ref(), config.as_ref())
            && count == kernel.params.len()
            && !values.is_null()
            && !sizes.is_null()
            && let Some(status) = kernel.repeat(config, values, sizes)
        {
            return if status == Status::SUCCESS { Ok(()) } else { kernel.repeat_failed(status, config, values) };
        }
        check_and_launch(kernel, config, values, sizes, count)
    })
}

/// # Safety
/// As for [`hipskip_launch`].
#[inline(never)]
unsafe fn check_and_launch(
    kernel: *const Kernel,
    config: *const Config,
    values: *const *const c_void,
    sizes: *const usize,
    count: usize,
) -> Result<()> {
    // SAFETY: the caller's promise.
    unsafe {
        let (kernel, config) = (given(kernel, "the kernel")?, given(config, "the configuration")?);
        if count > 0 && (values.is_null() || sizes.is_null()) {
            return Err(null("the list of values or of sizes"));
        }
        kernel.check_sizes(if count == 0 { &[] } else { slice::from_raw_parts(sizes, count) })?;
        kernel.device.alive()?;
        if devices::is_simple() { kernel.launch(config, values) } else { kernel.launch_with_care(config, values) }
    }
}

impl Kernel {
    /// Hands a launch that needs nothing else straight to HIP. `None` means that it needs more.
    ///
    /// # Safety
    /// `values` and `sizes` have an element for each parameter, and the stream is a live one of the kernel's device.
    #[inline(always)]
    unsafe fn repeat(&self, config: &Config, values: *const *const c_void, sizes: *const usize) -> Option<Status> {
        let (device, raw) = (self.device, config.stream());
        // Only a stream that was created names its device.
        let on_device = raw > hip::Stream::PER_THREAD || !devices::has_peers();
        if !(on_device && device.takes_shortcut.load(Ordering::Acquire) && devices::is_simple()) {
            return None;
        }
        // SAFETY: the caller's promise. There is room for all the arguments, and each is read at its checked size.
        unsafe {
            self.kernel.repeat(
                device.streams.peek(raw)?,
                config.grid(),
                #[inline(always)]
                move |bytes| {
                    for (at, param) in self.params.iter().enumerate() {
                        if *sizes.add(at) != param.size {
                            return false;
                        }
                        param.copy(*values.add(at), bytes);
                    }
                    true
                },
                #[inline(always)]
                move || self.submit(config, values),
            )
        }
    }

    /// # Safety
    /// As for [`Self::launch`].
    #[cold]
    unsafe fn repeat_failed(&self, status: Status, config: &Config, values: *const *const c_void) -> Result<()> {
        if status != Status::INVALID_HANDLE || !devices::has_peers() {
            return check("hipModuleLaunchKernel", Some(status));
        }
        // This runtime wants the stream's device to be current, which the back end sees to.
        self.device.takes_shortcut.store(false, Ordering::Release);
        // SAFETY: the caller's promise.
        unsafe { self.launch(config, values) }
    }

    /// Queues the launch with no copy or wait.
    ///
    /// # Safety
    /// `values` suits the kernel, and the stream is live.
    #[inline(always)]
    unsafe fn submit(&self, config: &Config, values: *const *const c_void) -> Status {
        let Grid { blocks: [x, y, z], block: [i, j, k], shared_bytes } = *config.grid();
        let (function, stream, values) = (self.kernel.function(), config.stream(), values.cast_mut().cast());
        // SAFETY: the caller's promise.
        unsafe { (self.device.launch)(function, x, y, z, i, j, k, shared_bytes, stream, values, null_mut()) }
    }

    /// A pointer may also be given for an integer of its size.
    fn check_sizes(&self, sizes: &[usize]) -> Result<()> {
        let (kernel, expected) = (self.kernel.name(), &self.params);
        if sizes.len() != expected.len() {
            let (kernel, expected, given) = (kernel.to_owned(), expected.len(), sizes.len());
            return Err(launch::Error::ArgumentCount { kernel, expected, given }.into());
        }
        let suits =
            |at: &usize| sizes[*at] == expected[*at].size || (sizes[*at], expected[*at].size) == (HIPSKIP_POINTER, 8);
        let Some(index) = (0..sizes.len()).find(|at| !suits(at)) else { return Ok(()) };
        let [expected, given] = [expected[index].size, sizes[index]].map(|size| match size {
            HIPSKIP_POINTER => "a pointer".to_owned(),
            usize::MAX => "of a kind that cannot be passed".to_owned(),
            size => format!("a value of {size} bytes"),
        });
        let problem = format!("it is {expected}, and was given {given}");
        Err(launch::Error::Argument { kernel: kernel.to_owned(), index, problem }.into())
    }

    /// # Safety
    /// `values` suits the kernel, and the stream is a live one of the kernel's device that is not capturing.
    unsafe fn launch(&self, config: &Config, values: *const *const c_void) -> Result<()> {
        let raw = config.stream();
        let tell_shim = || shim::foreign_work(raw, self.device.index as u32);
        // SAFETY: the caller's promise.
        Ok(unsafe { self.kernel.launch_raw(&self.device.streams.get(raw), *config.grid(), values, tell_shim) }?)
    }

    /// The launch may be captured, or touch the buffers of another device.
    ///
    /// # Safety
    /// `values` suits the kernel, and the stream is a live one of the kernel's device.
    #[inline(never)]
    unsafe fn launch_with_care(&self, config: &Config, values: *const *const c_void) -> Result<()> {
        let stream = config.stream();
        if devices::capturing() && is_capturing(stream)? {
            // SAFETY: the caller's promise. Nothing runs until the graph is launched, which the shim sees.
            return check("hipModuleLaunchKernel", Some(unsafe { self.submit(config, values) }));
        }
        let (_relaxed, mut peers) = (Relaxed::enter(), devices::all());
        peers.retain(|peer| peer.index != self.device.index);
        if peers.is_empty() {
            // SAFETY: the caller's promise.
            return unsafe { self.launch(config, values) };
        }
        let (foreign, mut refusal) = (self.foreign.get_or_init(|| self.kernel.to_foreign()), None::<Failure>);
        // SAFETY: the caller's promise.
        let arguments = unsafe { self.pack(values) };
        let report: Report<'_> =
            &|context, stream, submit| context.foreign_launch(stream, foreign, *config.grid(), &arguments, submit);
        // SAFETY: the caller's promise.
        let mut submit = || match unsafe { self.launch(config, values) } {
            Ok(()) => Status::SUCCESS,
            Err(cause) => refusal.insert(cause).status,
        };
        let _turn = NESTING.lock();
        let _ = tell(&peers, None, report, &mut submit)?;
        refusal.map_or(Ok(()), Err)
    }

    /// # Safety
    /// `values` suits the kernel.
    unsafe fn pack(&self, values: *const *const c_void) -> Vec<u8> {
        let mut bytes = vec![0; self.kernel.metadata().explicit_size() as usize];
        for (at, param) in self.params.iter().enumerate() {
            // SAFETY: the caller's promise, and there is room for all the arguments.
            unsafe { param.copy(*values.add(at), &mut bytes) };
        }
        bytes
    }
}

fn is_capturing(stream: hip::Stream) -> Result<bool> {
    let mut status = CaptureStatus::NONE;
    // SAFETY: it writes one integer, and the program is about to use the handle itself.
    check("hipStreamIsCapturing", unsafe { real!(hipStreamIsCapturing(stream, &mut status)) })?;
    Ok(status != CaptureStatus::NONE)
}
