//! Fat binaries and modules.
//!
//! A fat binary's registration is held back until one of its kernels or variables is first named. By then the devices
//! are known, so only their code is read, and the image with checked atomics can take the original's place. A second
//! copy beside the original would have `__device__` variables of its own.

use std::ffi::{CStr, OsStr, c_char, c_void};
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::sync::{Arc, PoisonError};
use std::{mem, ptr};

use super::{Invocation, pooling, status};
use crate::code::{Cause, Container, Target};
use crate::hip::{Call, FatBinaryWrapper, Module, Status, signature};
use crate::isa::Backing;
use crate::patch;
use crate::report::Mode;
use crate::shim::config::CONFIG;
use crate::shim::model::allocations::{Allocation, Memory};
use crate::shim::model::kernels::{Binary, Registration, Registry, Symbol, Variable};
use crate::shim::system::runtime::{self, Platform, real};
use crate::shim::{process, routes};

pub fn registration(invocation: &Invocation) -> u64 {
    if invocation.call() == Call::__hipRegisterFatBinary {
        return hold(invocation);
    }
    let handle = invocation.args.word(0);
    let Some(binary) = process::lock().registry.binary(handle).cloned() else { return invocation.forward_raw() };
    match invocation.call() {
        Call::__hipRegisterFunction | Call::__hipRegisterVar => add_symbol(invocation, &binary),
        Call::__hipUnregisterFatBinary => unload(handle),
        // The host uses a managed variable, and textures are bound, with no call that names the binary.
        _ => release(&binary, runtime::known_platform()),
    }
    let registration = binary.registration.lock().unwrap_or_else(PoisonError::into_inner);
    let symbol = matches!(invocation.call(), Call::__hipRegisterFunction | Call::__hipRegisterVar);
    if let Registration::Made { handle: real @ 1.., .. } = *registration
        && !symbol
    {
        let mut args = invocation.args.clone();
        args.set_word(0, real);
        // SAFETY: the program's arguments, with the runtime's handle for the shim's.
        unsafe { invocation.forward_with(&args) };
    }
    0
}

fn hold(invocation: &Invocation) -> u64 {
    // SAFETY: the compiler passes a wrapper.
    let wrapper = unsafe { invocation.args.pointee::<FatBinaryWrapper>(0) };
    let Some(wrapper) = wrapper.filter(|wrapper| wrapper.magic == FatBinaryWrapper::MAGIC && wrapper.version == 1)
    else {
        return invocation.forward_raw();
    };
    // SAFETY: the runtime itself reads the bundle at any time until it is unregistered, which is when it is forgotten.
    let binary = Arc::new(unsafe { Binary::fat(wrapper.bundle as u64) });
    let handle = Registry::handle_of(&binary);
    let mut state = process::lock();
    state.registry.add_binary(handle, binary.clone(), true);
    if CONFIG.mode == Mode::Off || (state.registry.holds_nothing && !routes::table_is_hooked()) {
        drop(state);
        release(&binary, runtime::known_platform());
    }
    handle
}

/// # Safety
/// The parameter is null or a C string.
unsafe fn text<'a>(invocation: &Invocation, index: usize) -> Option<&'a CStr> {
    let pointer = invocation.args.word(index) as *const c_char;
    // SAFETY: the caller's promise.
    (!pointer.is_null()).then(|| unsafe { CStr::from_ptr(pointer) })
}

fn add_symbol(invocation: &Invocation, binary: &Arc<Binary>) {
    let args = &invocation.args;
    let variable = (invocation.call() == Call::__hipRegisterVar).then(|| Variable {
        external: args.int(4).cast_signed(),
        size: args.word(5),
        constant: args.int(6).cast_signed(),
        global: args.int(7).cast_signed(),
    });
    // SAFETY: both take two names, of which the runtime uses this one.
    let name = unsafe { text(invocation, if variable.is_some() { 2 } else { 3 }) }.unwrap_or_default();
    let (address, symbol) = (args.word(1), Symbol { binary: binary.clone(), name: name.into(), variable });
    if process::lock().registry.add_symbol(args.word(0), address, symbol.clone()) {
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
    let (handle, address, name) = (handle as *mut *mut c_void, address as *mut c_void, symbol.name.as_ptr().cast_mut());
    // SAFETY: the functions have these types, and get what the compiler passes.
    unsafe {
        if let Some(Variable { external, size, constant, global }) = symbol.variable {
            let register = mem::transmute::<*const c_void, signature::__hipRegisterVar>(function);
            register(handle, address, name, name, external, size as usize, constant, global);
        } else {
            let (register, none) =
                (mem::transmute::<*const c_void, signature::__hipRegisterFunction>(function), ptr::null_mut());
            register(handle, address, name, name, u32::MAX, none, none, none, none, ptr::null_mut());
        }
    }
}

/// The image with checked atomics, if the binary needs one. Without a platform, the code of every target is checked.
fn rewritten(binary: &Binary, platform: Option<&Platform>) -> Option<Vec<u8>> {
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
            rewrite.refused.iter().for_each(|refusal| process::warn(&refusal.to_string()));
            rewrite.unchecked.iter().for_each(|target| process::warn(&target.to_string()));
            rewrite.image
        }
        Err(error) if matches!(error.cause(), Cause::WrongTarget { .. }) => None,
        Err(error) => {
            process::warn(&format!("atomics are not checked in {error}"));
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
        symbols.iter().for_each(|(address, symbol)| register_symbol(handle, *address, symbol));
        *registration = Registration::Made { handle, _kept: Box::new((image, Kept(wrapper))) };
    }
    drop(registration);
    process::lock().registry.released(binary);
}

/// A wrapper that only the runtime reads.
#[derive(Debug)]
struct Kept(#[expect(dead_code, reason = "the runtime has its address")] Box<FatBinaryWrapper>);

// SAFETY: nothing in Rust follows its pointers.
unsafe impl Send for Kept {}

/// Comes before a call in which any of `words` may be the address of a kernel or a variable.
pub fn name(words: &[u64]) {
    let held: Vec<_> = {
        let state = process::lock();
        words.iter().filter_map(|&address| state.registry.held_by(address)).collect()
    };
    held.iter().for_each(|binary| release(binary, runtime::platform()));
}

/// Comes before a call that may name any symbol. If `for_good`, later binaries are not held back either.
pub fn release_all(for_good: bool) {
    let mut state = process::lock();
    state.registry.holds_nothing |= for_good;
    let held = state.registry.all_held();
    drop(state);
    held.iter().for_each(|binary| release(binary, runtime::known_platform()));
}

fn unload(handle: u64) {
    let mut state = process::lock();
    let Some(id) = state.registry.binary(handle).map(|binary| binary.id) else { return };
    state.outlive(id);
    let Some((binary, variables)) = state.registry.remove(handle) else { return };
    variables.iter().for_each(|variable| _ = state.free(variable.start));
    drop(state);
    if let Registration::Held(symbols) = &mut *binary.registration.lock().unwrap_or_else(PoisonError::into_inner) {
        // Each refers back to the binary.
        symbols.clear();
    }
}

pub fn module(invocation: &Invocation) -> Status {
    let args = &invocation.args;
    match invocation.call() {
        Call::hipModuleUnload => {
            // The runtime may read a rewritten image until it returns.
            let _binary = process::lock().registry.binary(args.word(0)).cloned();
            unload(args.word(0));
            invocation.forward()
        }
        Call::hipModuleGetFunction => after(invocation, |function| {
            let mut state = process::lock();
            // SAFETY: the runtime has just read the name.
            let (binary, name) = (state.registry.binary(args.word(1))?.clone(), unsafe { text(invocation, 2) }?.into());
            Some(state.registry.add_symbol(args.word(1), function, Symbol { binary, name, variable: None }))
        }),
        Call::hipGetFuncBySymbol => {
            name(&[args.word(1)]);
            after(invocation, |function| {
                let mut state = process::lock();
                let symbol = state.registry.symbol(args.word(1))?.clone();
                Some(state.registry.add_symbol(Registry::handle_of(&symbol.binary), function, symbol))
            })
        }
        Call::hipGetSymbolAddress => {
            name(&[args.word(1)]);
            after(invocation, |address| place_variable(args.word(1), address, runtime::current_device()))
        }
        Call::hipModuleGetGlobal => after(invocation, |address| {
            // SAFETY: the runtime has just written the size, if it was asked for.
            let range = address..address + unsafe { args.pointee::<u64>(1) }?;
            let device = runtime::current_device();
            process::lock()
                .add_module_variable(args.word(2), Allocation::new(range, Memory::Special, device, Backing::Coarse));
            Some(())
        }),
        _ => load(invocation),
    }
}

/// Forwards a call that writes a handle or an address through its first parameter, and passes that on.
fn after<T>(invocation: &Invocation, then: impl FnOnce(u64) -> Option<T>) -> Status {
    let status = pooling::with_room(|| invocation.forward());
    // SAFETY: the runtime has just written it.
    if let Some(value) = status.result().ok().and_then(|()| unsafe { invocation.args.pointee(0) }) {
        then(value);
    }
    status
}

fn load(invocation: &Invocation) -> Status {
    let (out, source) = (invocation.args.word(0) as *mut Module, invocation.args.word(1));
    if out.is_null() || source == 0 {
        return invocation.forward();
    }
    let from_file = invocation.call() == Call::hipModuleLoad;
    let container = if from_file {
        // SAFETY: it takes a file name.
        let path = OsStr::from_bytes(unsafe { text(invocation, 1) }.unwrap_or_default().to_bytes());
        // Read, not mapped: a program that compiles at run time may write its next module to the same file.
        let Ok(bytes) = std::fs::read(path) else { return invocation.forward() };
        Container::new(bytes, &path.to_string_lossy())
    } else {
        // SAFETY: the others take an image.
        unsafe { Container::copy_image(source as *const c_void, "a module") }
    };
    let binary = Arc::new(Binary::module(container));
    let image = rewritten(&binary, runtime::platform());
    let result = pooling::with_room(|| match &image {
        None => invocation.forward(),
        // SAFETY: `out` is the program's, and the image is kept with the binary.
        Some(image) if from_file => unsafe { real!(hipModuleLoadData(out, image.as_ptr().cast())) },
        Some(image) => {
            let mut args = invocation.args.clone();
            args.set_word(1, image.as_ptr() as u64);
            // SAFETY: as above.
            status(unsafe { invocation.forward_with(&args) })
        }
    });
    if result == Status::SUCCESS {
        // SAFETY: the runtime has just written it.
        let handle = unsafe { out.read() }.0 as u64;
        let registration = Registration::Made { handle, _kept: Box::new(image) };
        *binary.registration.lock().unwrap_or_else(PoisonError::into_inner) = registration;
        // A handle that is given out again was that of a module which went unseen.
        unload(handle);
        process::lock().registry.add_binary(handle, binary, false);
    }
    result
}

/// Where a registered variable is on the current device. The runtime is asked once, and not during a capture.
pub fn locate(symbol: u64) -> Option<Range<u64>> {
    let device = runtime::current_device();
    let state = process::lock();
    if let Some(range) = state.registry.variables.get(&(symbol, device)) {
        return Some(range.clone());
    }
    let wanted =
        state.registry.symbol(symbol).is_some_and(|found| found.variable.is_some()) && !state.timeline.has_captures();
    drop(state);
    name(&[symbol]);
    let mut address = ptr::null_mut();
    // SAFETY: it writes one pointer.
    let found =
        wanted && runtime::optional(|| unsafe { real!(hipGetSymbolAddress(&mut address, symbol as *const c_void)) });
    found.then(|| place_variable(symbol, address as u64, device))?
}

/// Makes a variable an allocation. It can be shadowed if it shows where the rest of its code object is, because then
/// kernels' accesses to it get addresses.
fn place_variable(host: u64, address: u64, device: u32) -> Option<Range<u64>> {
    let symbol = process::lock().registry.symbol(host)?.clone();
    let range = address..address + symbol.variable?.size;
    let base = match symbol.binary.objects(device).as_slice() {
        [object] => (|| address.checked_sub(object.image()?.symbol(symbol.name.to_str().ok()?)?.address))(),
        _ => None,
    };
    process::lock().add_variable((host, device), range.clone(), symbol.binary.id, base);
    Some(range)
}
