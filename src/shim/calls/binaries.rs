//! Fat binaries.
//!
//! A fat binary's registration is held back until one of its kernels or variables is first named. By then the devices
//! are known, so only their code is read, and the image with checked atomics can take the original's place. A second
//! copy beside the original would have `__device__` variables of its own.

use std::ffi::{CStr, c_char, c_void};
use std::sync::{Arc, PoisonError};
use std::{mem, ptr};

use super::invocation::Invocation;
use crate::code::{Cause, Target};
use crate::hip::request::Request;
use crate::hip::{Call, FatBinaryWrapper, signature};
use crate::patch;
use crate::report::Mode;
use crate::shim::config::CONFIG;
use crate::shim::registry::{self, Binary, Registration, Registry, Symbol, Variable};
use crate::shim::system::arguments::pointee;
use crate::shim::system::runtime::{self, Platform};
use crate::shim::{journal, process, routes};

pub fn registration(invocation: &Invocation<'_>) -> u64 {
    let Some(mut request) = invocation.request else { return invocation.forward_raw() };
    if let Request::__hipRegisterFatBinary { data } = request {
        return hold(invocation, data);
    }
    if let Request::__hipRegisterManagedVar { .. } = request {
        registry::lock().has_managed_variables = true;
        process::started().into_iter().for_each(|engine| engine.add_managed_variable());
    }
    let owner = invocation.words()[0];
    let Some(binary) = registry::lock().binary(owner).cloned() else { return invocation.forward_raw() };
    let symbol = |name, variable| Symbol {
        binary: binary.clone(),
        owner,
        // SAFETY: the compiler passes C strings.
        name: unsafe { text(name) }.unwrap_or_default().into(),
        variable,
    };
    match request {
        // Both take two names, of which the runtime uses this one.
        Request::__hipRegisterFunction { host_function, device_name, .. } => {
            add_symbol(host_function as u64, symbol(device_name, None));
            return 0;
        }
        Request::__hipRegisterVar { var, host_var, ext, size, constant, global, .. } => {
            add_symbol(
                var as u64,
                symbol(host_var, Some(Variable { external: ext, size: size as u64, constant, global })),
            );
            return 0;
        }
        Request::__hipUnregisterFatBinary { .. } => unload(owner),
        // The host uses a managed variable, and textures are bound, with no call that names the binary.
        _ => release(&binary, runtime::known_platform()),
    }
    let registration = binary.registration.lock().unwrap_or_else(PoisonError::into_inner);
    if let Registration::Made { handle: real @ 1.., .. } = *registration {
        match &mut request {
            Request::__hipRegisterManagedVar { hip_module, .. } => *hip_module = real as *mut c_void,
            Request::__hipRegisterSurface { modules, .. }
            | Request::__hipRegisterTexture { modules, .. }
            | Request::__hipUnregisterFatBinary { modules } => {
                *modules = real as *mut *mut c_void;
            }
            _ => return 0,
        }
        // SAFETY: the program's arguments, with the runtime's handle for the shim's.
        let _ = unsafe { invocation.forward_as(&request) };
    }
    0
}

fn hold(invocation: &Invocation<'_>, data: *const c_void) -> u64 {
    // SAFETY: the compiler passes a wrapper.
    let wrapper = unsafe { pointee(data.cast::<FatBinaryWrapper>()) };
    if wrapper.is_some_and(|wrapper| wrapper.magic == FatBinaryWrapper::KPACK_MAGIC) && CONFIG.mode != Mode::Off {
        journal::warn(
            "some kernels lie in a kpack archive, which hipskip cannot read, so their atomics are not checked",
        );
    }
    let Some(wrapper) = wrapper.filter(|wrapper| wrapper.magic == FatBinaryWrapper::MAGIC && wrapper.version == 1)
    else {
        return invocation.forward_raw();
    };
    // SAFETY: the runtime itself reads the bundle at any time until it is unregistered, which is when it is forgotten.
    let binary = Arc::new(unsafe { Binary::fat(wrapper.bundle as u64) });
    let handle = Registry::handle_of(&binary);
    let mut registry = registry::lock();
    registry.add_binary(handle, binary.clone(), true);
    if CONFIG.mode == Mode::Off || (registry.holds_nothing && !routes::table_is_hooked()) {
        drop(registry);
        release(&binary, runtime::known_platform());
    }
    handle
}

/// # Safety
/// `pointer` is null or a C string.
pub unsafe fn text<'a>(pointer: *const c_char) -> Option<&'a CStr> {
    // SAFETY: the caller's promise.
    (!pointer.is_null()).then(|| unsafe { CStr::from_ptr(pointer) })
}

fn add_symbol(address: u64, symbol: Symbol) {
    if registry::lock().add_symbol(address, symbol.clone()) {
        let binary = symbol.binary.clone();
        match &mut *binary.registration.lock().unwrap_or_else(PoisonError::into_inner) {
            Registration::Held(symbols) => symbols.push((address, symbol)),
            Registration::Made { handle, .. } => register_symbol(*handle, address, &symbol),
        }
    }
}

/// If the runtime refused the binary, its symbols stay unknown to it, and naming one is an error.
fn register_symbol(handle: u64, address: u64, symbol: &Symbol) {
    let call = if symbol.variable.is_some() { Call::__hipRegisterVar } else { Call::__hipRegisterFunction };
    let Some(function) = runtime::function(call).filter(|_| handle != 0) else { return };
    let handle = handle as *mut *mut c_void;
    let address = address as *mut c_void;
    let name = symbol.name.as_ptr().cast_mut();
    let none = ptr::null_mut();
    // SAFETY: the functions have these types, and get what the compiler passes.
    unsafe {
        if let Some(Variable { external, size, constant, global }) = symbol.variable {
            let register = mem::transmute::<*const c_void, signature::__hipRegisterVar>(function);
            register(handle, address, name, name, external, size as usize, constant, global);
        } else {
            let register = mem::transmute::<*const c_void, signature::__hipRegisterFunction>(function);
            register(handle, address, name, name, u32::MAX, none, none, none, none, ptr::null_mut());
        }
    }
}

/// The image with checked atomics, if the binary needs one. Without a platform, the code of every target is checked.
pub fn rewritten(binary: &Binary, platform: Option<&Platform>) -> Option<Vec<u8>> {
    if CONFIG.mode == Mode::Off {
        return None;
    }
    let targets: Vec<Target> =
        platform.iter().flat_map(|found| &found.devices).filter_map(|found| found.target).collect();
    // What cannot be read as device code at all is for the runtime to refuse.
    let bundle = binary.bundle().ok().filter(|_| platform.is_none() || !targets.is_empty())?;
    // Whatever goes wrong in there, the binary has to be registered.
    let rewrite = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| patch::rewrite_bundle(bundle, &targets)));
    match rewrite.ok()? {
        Ok(rewrite) => {
            let refused = rewrite.refused.iter().map(ToString::to_string);
            for warning in refused.chain(rewrite.unchecked.iter().map(ToString::to_string)) {
                journal::warn(&warning);
            }
            rewrite.image
        }
        Err(error) if matches!(error.cause(), Cause::WrongTarget { .. }) => None,
        Err(error) => {
            journal::warn(&format!("atomics are not checked in {error}"));
            None
        }
    }
}

/// Tells the runtime of a binary that was held back.
fn release(binary: &Arc<Binary>, platform: Option<&Platform>) {
    let mut registration = binary.registration.lock().unwrap_or_else(PoisonError::into_inner);
    if let Registration::Held(symbols) = &mut *registration
        && let Some(register) = runtime::function(Call::__hipRegisterFatBinary)
    {
        let image = rewritten(binary, platform);
        let bundle = image.as_ref().map_or(binary.image() as *const c_void, |image| image.as_ptr().cast());
        let wrapper =
            Box::new(FatBinaryWrapper { magic: FatBinaryWrapper::MAGIC, version: 1, bundle, unused: ptr::null() });
        // SAFETY: the function has this type. The wrapper and the image live until the binary is unregistered.
        let handle = unsafe {
            mem::transmute::<*const c_void, signature::__hipRegisterFatBinary>(register)((&raw const *wrapper).cast())
        } as u64;
        for (address, symbol) in symbols.iter() {
            register_symbol(handle, *address, symbol);
        }
        *registration = Registration::Made { handle, _kept: Box::new((image, Kept(wrapper))) };
    }
    drop(registration);
    registry::lock().released(binary);
}

/// A wrapper that only the runtime reads.
#[derive(Debug)]
struct Kept(#[expect(dead_code, reason = "the runtime has its address")] Box<FatBinaryWrapper>);

// SAFETY: nothing in Rust follows its pointers.
unsafe impl Send for Kept {}

/// Comes before a call in which any of `words` may be the address of a kernel or a variable.
pub fn name(words: &[u64]) {
    let registry = registry::lock();
    let held: Vec<_> = words.iter().filter_map(|&address| registry.held_by(address)).collect();
    drop(registry);
    for binary in held {
        release(&binary, runtime::platform());
    }
}

/// Comes before a call that may name any symbol. If `for_good`, later binaries are not held back either.
pub fn release_all(for_good: bool) {
    process::load();
    let mut registry = registry::lock();
    registry.holds_nothing |= for_good;
    let held = registry.all_held();
    drop(registry);
    for binary in held {
        release(&binary, runtime::known_platform());
    }
}

/// Forgets the fat binary or module that the program knows by `handle`.
pub fn unload(handle: u64) {
    let Some((binary, variables)) = registry::lock().remove(handle) else { return };
    if let Registration::Held(symbols) = &mut *binary.registration.lock().unwrap_or_else(PoisonError::into_inner) {
        // Each refers back to the binary. None has been launched.
        return symbols.clear();
    }
    if let Some(engine) = process::started() {
        engine.forget_launches();
        for address in variables {
            engine.remove_region(address);
        }
    }
}
