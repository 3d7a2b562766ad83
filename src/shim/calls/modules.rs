//! Code that is loaded at run time, and the handles and addresses of symbols.

use std::ffi::{OsStr, c_char, c_void};
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::ptr;
use std::sync::{Arc, PoisonError};

use super::binaries::{self, text};
use super::invocation::Invocation;
use super::room;
use crate::code::Container;
use crate::hip::request::Request;
use crate::hip::{Handle, Module, Status};
use crate::isa::Backing;
use crate::plan::{Memory, Region};
use crate::shim::registry::{self, Binary, Registration, Symbol};
use crate::shim::system::runtime::{self, real};
use crate::shim::{process, streams};

/// Where code is loaded from.
#[derive(Clone, Copy)]
enum Source {
    File(*const c_char),
    Image(*const c_void),
}

pub fn module(invocation: &Invocation<'_>) -> Status {
    let Some(request) = invocation.request else { return invocation.forward() };
    match request {
        Request::hipModuleLoad { module, fname } => load(invocation, request, module.cast(), Source::File(fname)),
        Request::hipLibraryLoadFromFile { library, file_name, .. } => {
            load(invocation, request, library.cast(), Source::File(file_name))
        }
        Request::hipModuleLoadData { module, image }
        | Request::hipModuleLoadDataEx { module, image, .. }
        | Request::hipModuleLoadFatBinary { module, fatbin: image } => {
            load(invocation, request, module.cast(), Source::Image(image))
        }
        Request::hipLibraryLoadData { library, code, .. } => {
            load(invocation, request, library.cast(), Source::Image(code))
        }
        Request::hipModuleUnload { module: Module(handle) } | Request::hipLibraryUnload { library: Handle(handle) } => {
            // The runtime may read a rewritten image until it returns.
            let _binary = registry::lock().binary(handle as u64).cloned();
            binaries::unload(handle as u64);
            invocation.forward()
        }
        Request::hipModuleGetFunction { function, module, kname } => {
            find_kernel(invocation, function.cast(), module.0 as u64, kname)
        }
        Request::hipLibraryGetKernel { kernel, library, name } => {
            find_kernel(invocation, kernel.cast(), library.0 as u64, name)
        }
        Request::hipKernelGetFunction { func, kernel } => {
            after(invocation, func.cast(), |alias| registry::lock().add_alias(kernel.0 as u64, alias))
        }
        Request::hipGetFuncBySymbol { function_ptr, symbol_ptr } => {
            binaries::name(&[symbol_ptr as u64]);
            after(invocation, function_ptr.cast(), |alias| registry::lock().add_alias(symbol_ptr as u64, alias))
        }
        Request::hipGetSymbolAddress { dev_ptr, symbol } => {
            binaries::name(&[symbol as u64]);
            // Asked first, since that call would overwrite this one's error.
            runtime::current_device();
            after(invocation, dev_ptr.cast(), |address| _ = place_variable(symbol as u64, address))
        }
        Request::hipModuleGetGlobal { dptr, bytes, hmod, .. } => after(invocation, dptr.cast(), |address| {
            // SAFETY: it writes the size there, if it was asked for.
            if let Some(size) = unsafe { invocation.written(bytes) } {
                registry::lock().add_module_variable(hmod.0 as u64, address);
                add_variable(address..address + size as u64);
            }
        }),
        _ => invocation.forward(),
    }
}

/// Forwards a call that writes a handle or an address to `out`, and passes that on.
fn after(invocation: &Invocation<'_>, out: *mut u64, then: impl FnOnce(u64)) -> Status {
    let status = room::with_room(room::Amount::unknown(), || invocation.forward());
    // SAFETY: it writes a word there.
    if let Some(value) = unsafe { invocation.written(out) } {
        then(value);
    }
    status
}

fn find_kernel(invocation: &Invocation<'_>, out: *mut u64, owner: u64, name: *const c_char) -> Status {
    after(invocation, out, |handle| {
        let mut registry = registry::lock();
        // SAFETY: the runtime has just read the name.
        if let Some((binary, name)) = registry.binary(owner).cloned().zip(unsafe { text(name) }) {
            registry.add_symbol(handle, Symbol { binary, owner, name: name.into(), variable: None });
        }
    })
}

fn read(source: Source) -> Option<Binary> {
    // SAFETY: the call takes a file name or an image.
    let container = unsafe {
        match source {
            Source::File(name) => {
                let path = OsStr::from_bytes(text(name)?.to_bytes());
                // Read, not mapped: a program that compiles at run time may write its next module to the same file.
                Container::new(std::fs::read(path).ok()?, &path.to_string_lossy())
            }
            Source::Image(image) if image.is_null() => return None,
            Source::Image(image) => Container::copy_image(image, "a module"),
        }
    };
    Some(Binary::module(container))
}

fn load(invocation: &Invocation<'_>, request: Request, out: *mut u64, source: Source) -> Status {
    let Some(binary) = read(source).filter(|_| !out.is_null()).map(Arc::new) else { return invocation.forward() };
    let image = binaries::rewritten(&binary, runtime::platform());
    let status = room::with_room(room::Amount::unknown(), || match &image {
        None => invocation.forward(),
        // SAFETY: the image is kept with the binary.
        Some(image) => unsafe { load_instead(invocation, request, image.as_ptr().cast()) },
    });
    if status == Status::SUCCESS {
        // SAFETY: the runtime has just written it.
        let handle = unsafe { out.read() };
        *binary.registration.lock().unwrap_or_else(PoisonError::into_inner) =
            Registration::Made { handle, _kept: Box::new(image) };
        // A handle that is given out again was that of a module which went unseen.
        binaries::unload(handle);
        registry::lock().add_binary(handle, binary, false);
    }
    status
}

/// Loads `rewritten` in the place of what the program's `request` names.
///
/// # Safety
/// `rewritten` is an image that outlives the module.
unsafe fn load_instead(invocation: &Invocation<'_>, mut request: Request, rewritten: *const c_void) -> Status {
    // SAFETY: all else is the program's.
    unsafe {
        match &mut request {
            Request::hipModuleLoad { module, .. } => return real!(hipModuleLoadData(*module, rewritten)),
            &mut Request::hipLibraryLoadFromFile {
                library,
                jit_options,
                jit_options_values,
                num_jit_options,
                library_options,
                library_option_values,
                num_library_options,
                ..
            } => {
                return real!(hipLibraryLoadData(
                    library,
                    rewritten,
                    jit_options,
                    jit_options_values,
                    num_jit_options,
                    library_options,
                    library_option_values,
                    num_library_options
                ));
            }
            Request::hipModuleLoadData { image, .. }
            | Request::hipModuleLoadDataEx { image, .. }
            | Request::hipModuleLoadFatBinary { fatbin: image, .. }
            | Request::hipLibraryLoadData { code: image, .. } => *image = rewritten,
            _ => {}
        }
        invocation.forward_as(&request)
    }
}

/// Where a registered variable is on the current device. The runtime is asked once, and not during a capture.
pub fn locate(symbol: u64) -> Option<Range<u64>> {
    let device = runtime::current_device();
    let registry = registry::lock();
    if let Some(range) = registry.variables.get(&(symbol, device)) {
        return Some(range.clone());
    }
    let is_wanted = registry.symbol(symbol).is_some_and(|found| found.variable.is_some()) && !streams::has_captures();
    drop(registry);
    binaries::name(&[symbol]);
    let mut address = ptr::null_mut();
    // SAFETY: it writes one pointer.
    let is_found =
        is_wanted && runtime::optional(|| unsafe { real!(hipGetSymbolAddress(&mut address, symbol as *const c_void)) });
    is_found.then(|| place_variable(symbol, address as u64))?
}

fn place_variable(symbol: u64, address: u64) -> Option<Range<u64>> {
    let device = runtime::current_device();
    let mut registry = registry::lock();
    let range = address..address + registry.symbol(symbol)?.variable?.size;
    registry.variables.insert((symbol, device), range.clone());
    drop(registry);
    add_variable(range.clone());
    Some(range)
}

/// Makes a variable of the current device plain memory like any other, unless it is known.
fn add_variable(addresses: Range<u64>) {
    let engine = process::start();
    let device = runtime::current_device();
    if matches!(engine.regions_at([addresses.start]), [None]) && engine.gpu(device).is_some() {
        engine.add_region(Region::new(addresses, Memory::Plain, device, Backing::Coarse));
    }
}
