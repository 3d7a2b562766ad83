//! Device code: the fat binaries that a program registers, the modules that it loads, and their kernels and variables.

use std::alloc::{self, Layout};
use std::ffi::{CString, OsStr, c_char, c_void};
use std::fmt::Display;
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::boundary::{Ptr, contain, ensure, export, export_plain};
use super::process::{self, books};
use super::{Result, Simulator, output, thread};
use crate::code::{self, Cause, CodeObject, Container, Format, Plain};
use crate::hip::{ChannelFormatDesc, Dim3, Function, Handle, Module, Status, Stream};
use crate::sim::machine;
use crate::sim::runtime::AllocationKind;

/// The symbol that holds a managed variable's first value has this after its name. The bare name holds a pointer.
const MANAGED_SUFFIX: &str = ".managed";

#[derive(Default)]
pub struct Registry {
    programs: FxHashMap<usize, Program>,
    /// The program and the name of each host stub and each variable's host shadow.
    names: FxHashMap<usize, (usize, String)>,
    /// The kernels found so far, by host stub or handle, and device.
    kernels: FxHashMap<(usize, u32), Arc<Kernel>>,
    handles: usize,
}

/// A fat binary or a module.
#[derive(Default)]
struct Program {
    /// For a fat binary, the address of its wrapper and the name of its file. It is not read until it is needed.
    wrapper: Option<(usize, String)>,
    objects: Option<Result<Vec<CodeObject>>>,
    /// The objects as each device has loaded them.
    loaded: FxHashMap<u32, Vec<machine::Module>>,
    managed: Vec<(String, Range<u64>)>,
    /// The handle of each kernel that has been asked for by name.
    functions: FxHashMap<String, usize>,
    /// Its keys in `Registry::names`.
    keys: Vec<usize>,
}

/// A kernel on one device.
pub struct Kernel {
    object: CodeObject,
    index: usize,
    name: CString,
    pub module: machine::Module,
    pub code: machine::Kernel,
}

impl Kernel {
    pub fn metadata(&self) -> &code::Kernel {
        &self.object.kernels()[self.index]
    }
}

fn complain(status: Status, error: impl Display) -> Status {
    output::say_once(error);
    status
}

fn unreadable(error: code::Error) -> Status {
    let status = match error.cause() {
        Cause::WrongTarget { .. } => Status::NO_BINARY_FOR_GPU,
        Cause::Io(_) => Status::FILE_NOT_FOUND,
        _ => Status::INVALID_IMAGE,
    };
    complain(status, error)
}

/// The machine code that the devices run, from each translation unit.
fn choose(sim: &Simulator, container: code::Result<Container>) -> Result<Vec<CodeObject>> {
    let (container, target) = (container.map_err(unreadable)?, sim.settings.target);
    container.select(&target).map_err(unreadable)?;
    let candidates = container.bundles().iter().filter_map(|bundle| bundle.candidates(&target).ok());
    let chosen = candidates.map(|entries| {
        let entry = entries.iter().find(|entry| entry.format == Format::Hsaco).ok_or_else(|| {
            let form = if entries.iter().any(|entry| entry.format == Format::Spirv) { "SPIR-V" } else { "bitcode" };
            let (name, processor) = (Plain(container.name()), target.processor);
            let remedy = format!("add --offload-arch={processor}");
            let message =
                format!("{name}: the simulator runs only machine code; this program has only {form}; {remedy}");
            complain(Status::NO_BINARY_FOR_GPU, message)
        })?;
        entry.load().map_err(unreadable)
    });
    chosen.collect()
}

/// The file that holds an address, for messages. It takes the loader's lock, under which libraries register their
/// code, so it must not be called with the books open.
fn file_holding(address: usize) -> String {
    // SAFETY: `dladdr` takes any address, and the name that it gives is a C string.
    unsafe {
        let mut info: libc::Dl_info = std::mem::zeroed();
        libc::dladdr(address as *const c_void, &mut info);
        Ptr::new(info.dli_fname).text().unwrap_or_else(|_| "the program".into())
    }
}

impl Program {
    fn objects(&mut self, sim: &Simulator) -> Result<&[CodeObject]> {
        let (wrapper, file) = self.wrapper.as_ref().map_or((0, ""), |(address, file)| (*address, file));
        // SAFETY: the compiler's wrapper and bundle are constant until they are unregistered, which waits for all work.
        let container = || unsafe { Container::borrow_image(wrapper as *const c_void, file) };
        let fail_run = |_: &Status| output::fail_run(format!("the kernels of {} cannot run", Plain(file)));
        let read = || choose(sim, container()).inspect_err(fail_run);
        self.objects.get_or_insert_with(read).as_deref().map_err(|status| *status)
    }

    fn load(&mut self, sim: &Simulator, device: u32) -> Result<&[machine::Module]> {
        if !self.loaded.contains_key(&device) {
            let machine = sim.runtime.machine(device)?;
            let modules = self.objects(sim)?.iter().map(|object| {
                let file = Plain(object.file());
                machine.load(object).map_err(|error| complain(Status::INVALID_IMAGE, format!("{file}: {error}")))
            });
            let modules = modules.collect::<Result<Vec<_>>>()?;
            self.bind_managed(sim, device, &modules)?;
            self.loaded.insert(device, modules);
        }
        Ok(&self.loaded[&device])
    }

    /// Points the code's managed variables at their memory. A module's get theirs here; a fat binary's have it already.
    fn bind_managed(&mut self, sim: &Simulator, device: u32, modules: &[machine::Module]) -> Result {
        let (memory, objects) = (sim.runtime.memory(), self.objects(sim)?.to_vec());
        for (object, module) in objects.iter().zip(modules) {
            for symbol in object.image().iter().flat_map(|image| image.variables()) {
                let Some(name) = symbol.name().strip_suffix(MANAGED_SUFFIX) else { continue };
                let (Some(first), Some(slot)) = (module.variable(symbol.name()), module.variable(name)) else {
                    continue;
                };
                let size = first.end - first.start;
                let start = if let Some((_, range)) = self.managed.iter().find(|(known, _)| known == name) {
                    range.start
                } else {
                    let start = sim.runtime.allocate(device, size, AllocationKind::Managed, 0)?;
                    memory.copy(start, first.start, size).or(Err(Status::INVALID_IMAGE))?;
                    self.managed.push((name.into(), start..start + size));
                    start
                };
                memory.write(slot.start, &start.to_le_bytes()).or(Err(Status::INVALID_IMAGE))?;
            }
        }
        Ok(())
    }

    fn kernel(&mut self, sim: &Simulator, device: u32, name: &str) -> Result<Option<Kernel>> {
        let modules = self.load(sim, device)?.to_vec();
        Ok(self.objects(sim)?.iter().zip(modules).find_map(|(object, module)| {
            let (index, code) = (object.kernel_index(name)?, module.kernel(name)?);
            Some(Kernel { object: object.clone(), index, name: CString::new(name).ok()?, module, code })
        }))
    }

    fn variable(&mut self, sim: &Simulator, device: u32, name: &str) -> Result<Option<Range<u64>>> {
        let plain = self.load(sim, device)?.iter().find_map(|module| module.variable(name));
        Ok(self.managed.iter().find(|(known, _)| known == name).map(|(_, range)| range.clone()).or(plain))
    }
}

impl Registry {
    fn new_handle(&mut self) -> usize {
        self.handles += 1;
        0x5300_0000_0000 + 16 * self.handles
    }

    fn add(&mut self, program: Program) -> usize {
        let handle = self.new_handle();
        self.programs.insert(handle, program);
        handle
    }

    fn program(&mut self, handle: usize) -> Result<&mut Program> {
        self.programs.get_mut(&handle).ok_or(Status::INVALID_HANDLE)
    }

    /// The first program to register an inline function's stub keeps it, as in ROCm.
    fn name(&mut self, key: usize, program: usize, name: String) -> Result {
        if !self.names.contains_key(&key) {
            self.program(program)?.keys.push(key);
            self.names.insert(key, (program, name));
        }
        Ok(())
    }

    fn remove(&mut self, handle: usize) -> Option<Program> {
        let program = self.programs.remove(&handle)?;
        let devices = program.loaded.keys();
        for key in &program.keys {
            self.names.remove(key);
            devices.clone().for_each(|device| _ = self.kernels.remove(&(*key, *device)));
        }
        Some(program)
    }

    /// The handle of a program's kernel, which serves on every device.
    fn function(&mut self, sim: &Simulator, program: usize, name: String) -> Result<Function> {
        if let Some(handle) = self.program(program)?.functions.get(&name) {
            return Ok(Function(*handle));
        }
        self.program(program)?.kernel(sim, thread::device(), &name)?.ok_or(Status::NOT_FOUND)?;
        let handle = self.new_handle();
        self.program(program)?.functions.insert(name.clone(), handle);
        self.name(handle, program, name).map(|()| Function(handle))
    }
}

/// The kernel behind a host stub or a `hipFunction_t`.
pub fn kernel(sim: &Simulator, key: usize, device: u32) -> Result<Arc<Kernel>> {
    let registry = &mut books().code;
    if let Some(kernel) = registry.kernels.get(&(key, device)) {
        return Ok(kernel.clone());
    }
    let (program, name) = registry.names.get(&key).cloned().ok_or(Status::INVALID_DEVICE_FUNCTION)?;
    let kernel = registry.program(program)?.kernel(sim, device, &name)?.ok_or_else(|| {
        let message = format!("the code for {} has no kernel {}", sim.settings.target, Plain(&name));
        complain(Status::INVALID_DEVICE_FUNCTION, message)
    })?;
    Ok(registry.kernels.entry((key, device)).or_insert(Arc::new(kernel)).clone())
}

/// Where the variable with this host shadow lies on the current device.
pub fn variable(sim: &Simulator, shadow: Ptr<c_void>) -> Result<Range<u64>> {
    let registry = &mut books().code;
    let (program, name) = registry.names.get(&(shadow.address() as usize)).cloned().ok_or(Status::INVALID_SYMBOL)?;
    registry.program(program)?.variable(sim, thread::device(), &name)?.ok_or(Status::INVALID_SYMBOL)
}

fn load(sim: &Simulator, out: Ptr<usize>, container: code::Result<Container>) -> Result {
    out.required()?;
    let mut program = Program { objects: Some(choose(sim, container)), ..Program::default() };
    program.load(sim, thread::device())?;
    out.write(books().code.add(program))
}

fn load_file(sim: &Simulator, out: Ptr<usize>, path: Ptr<c_char>) -> Result {
    // A copy, since the program is free to rewrite the file afterwards.
    let path = OsStr::from_bytes(path.c_text()?.to_bytes());
    ensure(!path.is_empty() && !out.is_null())?;
    let bytes = std::fs::read(path).or(Err(Status::FILE_NOT_FOUND))?;
    load(sim, out, Container::new(bytes, &path.to_string_lossy()))
}

fn load_image(sim: &Simulator, out: Ptr<usize>, image: Ptr<c_void>) -> Result {
    // SAFETY: HIP's contract is that the pointer leads to a whole image.
    load(sim, out, unsafe { Container::copy_image(image.required()?.raw(), "the image given to HIP") })
}

/// Queued launches keep the code loaded.
fn unload(sim: &Simulator, module: usize) -> Result {
    let program = {
        let registry = &mut books().code;
        ensure(registry.program(module).or(Err(Status::NOT_FOUND))?.wrapper.is_none())?;
        registry.remove(module)
    };
    // A reset may have freed them already.
    program.iter().flat_map(|program| &program.managed).for_each(|(_, range)| _ = sim.runtime.free_later(range.start));
    Ok(())
}

fn global(sim: &Simulator, start: Ptr<*mut c_void>, size: Ptr<usize>, module: usize, name: Ptr<c_char>) -> Result {
    let name = name.text()?;
    ensure(!name.is_empty() && (!start.is_null() || !size.is_null()))?;
    let range = books().code.program(module)?.variable(sim, thread::device(), &name)?.ok_or(Status::NOT_FOUND)?;
    start.offer(range.start as *mut c_void);
    size.offer((range.end - range.start) as usize);
    Ok(())
}

fn kernel_count(sim: &Simulator, module: usize) -> Result<u32> {
    Ok(books().code.program(module)?.objects(sim)?.iter().map(|object| object.kernels().len() as u32).sum())
}

extern "C" fn register_fat_binary(wrapper: *const c_void) -> *mut *mut c_void {
    let wrapper = Some((wrapper as usize, file_holding(wrapper as usize)));
    books().code.add(Program { wrapper, ..Program::default() }) as _
}

extern "C" fn unregister_fat_binary(handle: *mut *mut c_void) {
    process::finish_queued_work();
    contain(|| books().code.remove(handle as usize));
}

/// # Safety
/// `name` is a C string.
unsafe fn register_name(key: *const c_void, program: *mut *mut c_void, name: *const c_char) {
    // SAFETY: the caller's promise. A failure shows as an unknown function or symbol when that is used.
    contain(|| books().code.name(key as usize, program as usize, unsafe { Ptr::new(name) }.text()?));
}

unsafe extern "C" fn register_function(
    program: *mut *mut c_void,
    stub: *const c_void,
    _: *mut c_char,
    name: *const c_char,
    _: u32,
    _: *mut Dim3,
    _: *mut Dim3,
    _: *mut Dim3,
    _: *mut Dim3,
    _: *mut i32,
) {
    // SAFETY: the compiler passes a C string.
    unsafe { register_name(stub, program, name) }
}

unsafe extern "C" fn register_variable(
    program: *mut *mut c_void,
    shadow: *mut c_void,
    _: *mut c_char,
    name: *mut c_char,
    _: i32,
    _: usize,
    _: i32,
    _: i32,
) {
    // SAFETY: the compiler passes a C string.
    unsafe { register_name(shadow, program, name) }
}

/// The host uses the variable from now on, even with no device and after the fat binary is unregistered, so its memory
/// is ordinary and is never freed.
unsafe extern "C" fn register_managed(
    program: *mut c_void,
    pointer: *mut *mut c_void,
    first: *mut c_void,
    name: *const c_char,
    size: usize,
    align: u32,
) {
    let Ok(layout) = Layout::from_size_align(size.max(1), align.max(1) as usize) else { return };
    // SAFETY: the layout is not empty; the compiler passes `size` bytes, a place for the pointer and a C string.
    let (start, name) = unsafe {
        let memory = alloc::alloc(layout);
        if memory.is_null() {
            alloc::handle_alloc_error(layout);
        }
        memory.copy_from_nonoverlapping(first.cast(), size);
        pointer.write(memory.cast());
        register_name(memory.cast(), program.cast(), name);
        (memory as u64, Ptr::new(name).text())
    };
    contain(|| {
        let range = start..start + layout.size() as u64;
        books().code.program(program as usize)?.managed.push((name?, range.clone()));
        // SAFETY: the memory is never freed.
        unsafe { process::simulator()?.runtime.map_host(0, range, AllocationKind::Managed, 0) }
    });
}

extern "C" fn ignore_texture(
    _: *mut *mut c_void,
    _: *mut c_void,
    _: *mut c_char,
    _: *mut c_char,
    _: i32,
    _: i32,
    _: i32,
) {
}

extern "C" fn ignore_surface(_: *mut *mut c_void, _: *mut c_void, _: *mut c_char, _: *mut c_char, _: i32, _: i32) {}

/// It only builds a structure, and returns no status through which to refuse.
extern "C" fn channel_description(x: i32, y: i32, z: i32, w: i32, format: u32) -> ChannelFormatDesc {
    ChannelFormatDesc { x, y, z, w, format }
}

/// The name lives as long as the kernel's module.
fn name_of(key: usize) -> *const c_char {
    let kernel = contain(|| kernel(process::simulator()?, key, thread::device()));
    kernel.and_then(Result::ok).map_or(std::ptr::null(), |kernel| kernel.name.as_ptr())
}

extern "C" fn function_name(function: Function) -> *const c_char {
    name_of(function.0)
}

extern "C" fn stub_name(stub: *const c_void, _: Stream) -> *const c_char {
    name_of(stub as usize)
}

extern "C" fn api_name(_: u32) -> *const c_char {
    c"unknown".as_ptr()
}

pub fn install() {
    export_plain!(__hipRegisterFatBinary, register_fat_binary);
    export_plain!(__hipUnregisterFatBinary, unregister_fat_binary);
    export_plain!(__hipRegisterFunction, register_function);
    export_plain!(__hipRegisterVar, register_variable);
    export_plain!(__hipRegisterManagedVar, register_managed);
    export_plain!(__hipRegisterTexture, ignore_texture);
    export_plain!(__hipRegisterSurface, ignore_surface);
    export_plain!(hipCreateChannelDesc, channel_description);
    export_plain!(hipKernelNameRef, function_name);
    export_plain!(hipKernelNameRefByPtr, stub_name);
    export_plain!(hipApiName, api_name);

    export!(hipGetSymbolAddress, |sim, out, symbol| out.required()?.write_address(variable(sim, symbol)?.start));
    export!(hipGetSymbolSize, |sim, out, symbol| {
        let range = out.required().and_then(|_| variable(sim, symbol))?;
        out.write((range.end - range.start) as usize)
    });
    export!(hipGetFuncBySymbol, |sim, out, stub| {
        let registry = &mut books().code;
        let named = registry.names.get(&(stub.address() as usize)).cloned();
        let (program, name) = named.ok_or(Status::INVALID_DEVICE_FUNCTION)?;
        out.write(registry.function(sim, program, name)?)
    });

    export!(hipModuleLoad, |sim, out, path| load_file(sim, out.cast(), path));
    export!(hipModuleLoadData | hipModuleLoadFatBinary, |sim, out, image| load_image(sim, out.cast(), image));
    export!(hipModuleLoadDataEx, |sim, out, image, _, _, _| load_image(sim, out.cast(), image));
    export!(hipModuleUnload, |sim, module| {
        if module == Module::NULL { Err(Status::INVALID_HANDLE) } else { unload(sim, module.0) }
    });
    export!(hipModuleGetFunction, |sim, out, module, name| {
        out.required()?.write(books().code.function(sim, module.0, name.text()?)?)
    });
    export!(hipModuleGetGlobal, |sim, start, size, module, name| global(sim, start, size, module.0, name));
    export!(hipModuleGetFunctionCount, |sim, out, module| out.write(kernel_count(sim, module.0)?));

    // A library is a module, and its kernels are functions.
    export!(hipLibraryLoadData, |sim, out, image, _, _, _, _, _, _| load_image(sim, out.cast(), image));
    export!(hipLibraryLoadFromFile, |sim, out, path, _, _, _, _, _, _| load_file(sim, out.cast(), path));
    export!(hipLibraryUnload, |sim, library| unload(sim, library.0));
    export!(hipLibraryGetKernel, |sim, out, library, name| {
        out.required()?.write(Handle(books().code.function(sim, library.0, name.text()?)?.0))
    });
    export!(hipLibraryGetKernelCount, |sim, out, library| out.write(kernel_count(sim, library.0)?));
    export!(hipLibraryGetGlobal | hipLibraryGetManaged, |sim, start, size, library, name| {
        global(sim, start, size, library.0, name)
    });
    export!(hipKernelGetFunction, |sim, out, handle| {
        kernel(sim, handle.0, thread::device()).and_then(|_| out.write(Function(handle.0)))
    });
}
