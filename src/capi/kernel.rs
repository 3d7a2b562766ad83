//! Modules loaded at run time, and launches of their kernels.

use std::ffi::{OsStr, c_char, c_void};
use std::os::unix::ffi::OsStrExt;
use std::ptr::null_mut;
use std::slice;

use super::devices::{self, Device};
use super::error::{Code, Result, answer, given, given_text, make, null, take};
use crate::backend;
use crate::code::{self, ArgKind};
use crate::engine::paging::addresses;
use crate::engine::{self, Block, KernelKey, Launch, with_blocks};
use crate::hip::{self, Status};
use crate::launch::{self, Grid};
use crate::plan::DeviceId;
use crate::shim::{self, Amount, Session};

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
    device_id: DeviceId,
    kernel: launch::Kernel,
    /// What a launch is expected to give as the size of each argument.
    sizes: Box<[usize]>,
}

fn expected_size(arg: &code::Arg) -> usize {
    match (arg.kind, arg.size) {
        (ArgKind::GlobalBuffer, 8) => HIPSKIP_POINTER,
        (ArgKind::ByValue, size @ 1..) => size as usize,
        _ => usize::MAX,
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

fn load(load: impl Fn(&launch::Context) -> launch::Result<launch::Module>) -> Result<Module> {
    let (device, session) = devices::current()?;
    let least = Amount::on(device.context.gpu().id, 0);
    Ok(Module { device, module: session.with_room(least, || load(&device.context))? })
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
    // SAFETY: the header's promise.
    unsafe { take(module, devices::release) };
}

/// Finds a kernel by its mangled name, or by its name in the source if only one has that.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hipskip_module_kernel(
    module: *const Module,
    name: *const c_char,
    kernel: *mut *mut Kernel,
) -> Code {
    let find = |Module { device, module }: &Module, name: &str| {
        let _session = Session::enter();
        device.context.gpu().health()?;
        let kernel = module.kernel(name)?;
        let sizes = kernel.metadata().args.iter().map(expected_size).collect();
        Ok(Kernel { device, device_id: device.context.gpu().id, sizes, kernel })
    };
    // SAFETY: the header's promise.
    unsafe { make(kernel, || find(given(module, "the module")?, &given_text(name, "the name")?.to_string_lossy())) }
}

/// Null is allowed.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hipskip_kernel_destroy(kernel: *mut Kernel) {
    // SAFETY: the header's promise.
    unsafe { take(kernel, devices::release) };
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
        if addresses::any() && !values.is_null() && kernel.as_ref().is_some_and(|kernel| count == kernel.sizes.len()) {
            shim::give_back_arguments(slice::from_raw_parts(values, count));
        }
        if let (Some(kernel), Some(config)) = (kernel.as_ref(), config.as_ref())
            && count == kernel.sizes.len()
            && !values.is_null()
            && !sizes.is_null()
            && let Some(status) = kernel.repeat_expected(config, values, sizes)
        {
            return status.result().or_else(|status| kernel.failed(status));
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
        with_blocks(kernel.kernel.analysed().layout.blocks(), |blocks| {
            if !kernel.kernel.analysed().layout.pack(values, blocks) {
                return Err(null("the address of an argument"));
            }
            match kernel.repeat(config, values, blocks) {
                Some(status) => status.result().or_else(|status| kernel.failed(status)),
                None => kernel.launch(config, values, blocks),
            }
        })
    }
}

impl Kernel {
    /// Hands a launch straight to HIP, if it needs nothing else and is the one that came next last time.
    ///
    /// # Safety
    /// `values` and `sizes` have an element for each parameter, and the stream is a live one of the kernel's device.
    #[inline(always)]
    unsafe fn repeat_expected(
        &self,
        config: &Config,
        values: *const *const c_void,
        sizes: *const usize,
    ) -> Option<Status> {
        // SAFETY: the caller's promise.
        let sizes = unsafe { slice::from_raw_parts(sizes, self.sizes.len()) };
        (*sizes == *self.sizes).then_some(())?;
        let (queue, name) = shim::fast_queue(config.stream(), self.device_id)?;
        let mut locked = queue.lock();
        (locked.name == Some(name)).then_some(())?;
        let kernel = KernelKey::Analysed(self.kernel.analysed());
        // SAFETY: the caller's promise, and the sizes are the kernel's.
        unsafe {
            let repeat = queue.find_expected(&mut locked.launches, kernel, config.grid(), values)?;
            Some(repeat.submit(|| self.submit(config, values)))
        }
    }

    /// The same for any launch that needs nothing else.
    ///
    /// # Safety
    /// As for [`Self::launch`].
    unsafe fn repeat(&self, config: &Config, values: *const *const c_void, blocks: &[Block]) -> Option<Status> {
        let (queue, name) = shim::fast_queue(config.stream(), self.device_id)?;
        let mut locked = queue.lock();
        (locked.name == Some(name)).then_some(())?;
        let kernel = self.kernel.analysed();
        let repeat = queue.find_repeat(&mut locked.launches, Launch::new(kernel, config.grid(), blocks))?;
        // SAFETY: the caller's promise.
        let status = repeat.submit(|| unsafe { self.submit(config, values) });
        locked.launches.expect_again(kernel, None);
        Some(status)
    }

    #[cold]
    fn failed(&self, status: Status) -> Result<()> {
        let error = backend::Error::of_call("hipModuleLaunchKernel", status, String::new());
        Err(self.device.context.gpu().failed(error).into())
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
        let (kernel, expected) = (self.kernel.name(), &self.sizes);
        if sizes.len() != expected.len() {
            let (kernel, expected, given) = (kernel.to_owned(), expected.len(), sizes.len());
            return Err(launch::Error::ArgumentCount { kernel, expected, given }.into());
        }
        let suits = |at: &usize| sizes[*at] == expected[*at] || (sizes[*at], expected[*at]) == (HIPSKIP_POINTER, 8);
        let Some(index) = (0..sizes.len()).find(|at| !suits(at)) else { return Ok(()) };
        let [expected, given] = [expected[index], sizes[index]].map(|size| match size {
            HIPSKIP_POINTER => "a pointer".to_owned(),
            usize::MAX => "of a kind that cannot be passed".to_owned(),
            size => format!("a value of {size} bytes"),
        });
        let problem = format!("it is {expected}, and was given {given}");
        Err(launch::Error::Argument { kernel: kernel.to_owned(), index, problem }.into())
    }

    /// # Safety
    /// `values` suits the kernel and is what `blocks` holds, and the stream is a live one of the kernel's device.
    unsafe fn launch(&self, config: &Config, values: *const *const c_void, blocks: &[Block]) -> Result<()> {
        let mut session = Session::enter();
        self.device.context.gpu().health()?;
        let function = self.kernel.function().0 as u64;
        let Some((name, queue)) = session.stream(config.stream(), self.device_id) else {
            session.before_launch(function, self.device_id, None);
            // SAFETY: the caller's promise. Nothing runs until the graph is launched, which the shim sees.
            return unsafe { self.submit(config, values) }.result().or_else(|status| self.failed(status));
        };
        let engine = session.engine;
        let mut before = |resolved: &engine::Resolved| session.before_launch(function, self.device_id, Some(resolved));
        self.kernel.submit_unsettled(queue, config.stream(), config.grid(), blocks, &mut before)?;
        session.after_launch();
        engine.allow_repeats(queue, name);
        Ok(())
    }
}
