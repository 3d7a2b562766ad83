//! Callers that find HIP at run time: through `dlsym` or `dlvsym`, or from a library with a scope of its own.
//!
//! What the loader's functions do depends on who calls them (`RTLD_NEXT`, `$ORIGIN`, `RUNPATH`). So each wrapper only
//! looks at the arguments, and then jumps, with the caller's return address in place, to the function that it picks.

use std::arch::naked_asm;
use std::ffi::{CStr, c_char, c_void};
use std::panic::catch_unwind;
use std::{mem, ptr};

use super::hooks;
use crate::shim::system::loaded;
use crate::shim::system::runtime::{self, Cached};
use crate::shim::system::thread::{self, Inside};
use crate::shim::{calls, process, routes};

type Address = *const c_void;

macro_rules! wrappers {
    ($($wrapper:ident => $choose:ident,)*) => {$(
        #[unsafe(naked)]
        unsafe extern "C" fn $wrapper() {
            naked_asm!(
                ".cfi_startproc",
                "mov rcx, [rsp]",
                ".irp register, rdi, rsi, rdx",
                "push \\register",
                ".cfi_adjust_cfa_offset 8",
                ".endr",
                "call {choose}",
                ".irp register, rdx, rsi, rdi",
                "pop \\register",
                ".cfi_adjust_cfa_offset -8",
                ".endr",
                "jmp rax",
                ".cfi_endproc",
                choose = sym $choose,
            )
        }
    )*};
}

wrappers! {
    wrap_dlsym => before_dlsym,
    wrap_dlvsym => before_dlvsym,
    wrap_dlopen => before_dlopen,
    wrap_dlmopen => before_dlmopen,
    wrap_dlclose => before_dlclose,
}

#[derive(Clone, Copy)]
enum Loader {
    Dlsym,
    Dlvsym,
    Dlopen,
    Dlmopen,
    Dlclose,
}

const FUNCTIONS: [(&CStr, unsafe extern "C" fn()); 5] = [
    (c"dlsym", wrap_dlsym),
    (c"dlvsym", wrap_dlvsym),
    (c"dlopen", wrap_dlopen),
    (c"dlmopen", wrap_dlmopen),
    (c"dlclose", wrap_dlclose),
];

/// The wrapper of one of the loader's functions.
pub fn wrapper(name: &CStr) -> Option<Address> {
    FUNCTIONS.iter().find(|(known, _)| *known == name).map(|(_, wrapper)| *wrapper as Address)
}

/// The definition behind the front, or else the C library's.
fn real(function: Loader) -> Address {
    static REAL: [Cached; 5] = [const { Cached::new(ptr::null()) }; 5];
    let find = || loaded::up_to_c_library(FUNCTIONS[function as usize].0);
    REAL[function as usize].get(find).expect("the C library has the loader's functions")
}

/// Does what a wrapper wants done besides its call, unless the call is the runtime's or the shim's own.
fn beside(action: impl FnOnce() + std::panic::UnwindSafe) {
    let inside = Inside::enter();
    if !inside.was_inside {
        // A panic has been reported by its hook, and the loader's call can go on without this.
        let _ = catch_unwind(action);
    }
}

fn is_hip(name: &CStr) -> bool {
    match name.to_bytes() {
        [b'_', b'Z', rest @ ..] => rest.iter().skip_while(|byte| !byte.is_ascii_lowercase()).take(3).eq(b"hip"),
        [b'h', b'i', b'p', b'A'..=b'Z' | b'r', ..] => true,
        name => name.starts_with(b"__hip"),
    }
}

/// Picks among the real function, one that redirects what it finds, and one that finds nothing.
///
/// A sanitizer looks up the C library while its own replacements, even that behind thread-local storage, would crash. So
/// for other names than ROCm's this only reads the name.
///
/// # Safety
/// `name` is null or a C string.
unsafe fn choose(handle: *mut c_void, name: *const c_char, caller: u64, choices: [Address; 3]) -> Address {
    // SAFETY: the caller's promise.
    let name = (!name.is_null()).then(|| unsafe { CStr::from_ptr(name) });
    let of_rocm = name.filter(|name| is_hip(name) || routes::is_hsa(name));
    of_rocm.map_or(choices[0], |name| choose_for_rocm(handle, name, caller, choices))
}

#[inline(never)]
fn choose_for_rocm(handle: *mut c_void, name: &CStr, caller: u64, [real, redirect, nothing]: [Address; 3]) -> Address {
    if routes::is_hsa(name) {
        beside(|| {
            let user = loaded::at(caller, |object| (!routes::is_rocm_itself(object)).then(|| routes::uses_hsa(object)));
            if let Some(reason) = user.flatten() {
                process::lose_sight(&reason);
            }
        });
    }
    if !is_hip(name) || thread::with(|thread| thread.inside.get()) {
        return real;
    }
    if handle != libc::RTLD_DEFAULT && handle != libc::RTLD_NEXT {
        return redirect;
    }
    // The front exports the functions of every version, whether this runtime has them or not.
    if loaded::find_map(|object| object.function(name).filter(|_| !object.is_front())).is_none() {
        return nothing;
    }
    // From behind the front, `RTLD_NEXT` leads past it. That is right only for the wrappers that the shim itself calls.
    let wraps = || loaded::at(caller, |object| object.function(name)).flatten().is_some();
    let behind = || routes::comes_before(|object| object.contains(caller));
    if handle == libc::RTLD_NEXT && behind() && !wraps() { redirect } else { real }
}

/// Defines the choice for `dlsym` or `dlvsym`, and the two functions that it may pick besides the real one.
macro_rules! look_ups {
    ($($before:ident: $function:expr,)*) => {$(
        /// # Safety
        /// As for the loader's function.
        unsafe extern "C" fn $before(handle: *mut c_void, name: *const c_char, _: *const c_char, caller: u64) -> Address {
            unsafe extern "C" fn redirect(handle: *mut c_void, name: *const c_char, version: *const c_char) -> Address {
                // SAFETY: they are the program's arguments.
                unsafe { redirected($function, handle, name, version) }
            }
            unsafe extern "C" fn nothing(_: *mut c_void, name: *const c_char, version: *const c_char) -> Address {
                // SAFETY: as above. From the core, this fails as the program's call would have, and sets `dlerror`.
                unsafe { search($function, libc::RTLD_NEXT, name, version) }
            }
            // SAFETY: the caller's promise.
            unsafe { choose(handle, name, caller, [real($function), redirect as Address, nothing as Address]) }
        }
    )*};
}

look_ups! {
    before_dlsym: Loader::Dlsym,
    before_dlvsym: Loader::Dlvsym,
}

/// # Safety
/// As for the loader's function. `dlsym` ignores a third argument.
#[inline(never)]
unsafe fn search(function: Loader, handle: *mut c_void, name: *const c_char, version: *const c_char) -> Address {
    type Search = unsafe extern "C" fn(*mut c_void, *const c_char, *const c_char) -> Address;
    // SAFETY: the caller's promise. `black_box` keeps it from being a jump, which would change who seems to be calling.
    std::hint::black_box(unsafe { mem::transmute::<Address, Search>(real(function))(handle, name, version) })
}

/// # Safety
/// As for [`search`], and `name` is not null.
unsafe fn redirected(function: Loader, handle: *mut c_void, name: *const c_char, version: *const c_char) -> Address {
    let _inside = Inside::enter();
    // SAFETY: the caller's promise.
    let (found, name) = unsafe {
        let symbol = CStr::from_ptr(name);
        let next = (handle == libc::RTLD_NEXT).then(|| runtime::next(symbol).unwrap_or(ptr::null()));
        (next.unwrap_or_else(|| search(function, handle, name, version)), symbol)
    };
    catch_unwind(|| hooks::in_place_of(found, &[name])).unwrap_or(found)
}

/// Some caller may now reach the runtime's exports directly. Only a hooked table would see its calls.
fn bypassed(reason: impl FnOnce() -> String) {
    routes::note_bypass(reason);
    if !routes::table_is_hooked() {
        calls::release_all(true);
        if process::has_started() {
            process::check_routes();
        }
    }
}

extern "C" fn before_dlopen(_: *const c_char, flags: i32) -> Address {
    if flags & libc::RTLD_DEEPBIND != 0 {
        beside(|| bypassed(|| "a library was loaded with RTLD_DEEPBIND, so its calls go past the shim".into()));
    }
    real(Loader::Dlopen)
}

extern "C" fn before_dlmopen(namespace: libc::Lmid_t, path: *const c_char, flags: i32) -> Address {
    if namespace == libc::LM_ID_BASE {
        before_dlopen(path, flags);
    } else {
        beside(|| {
            process::lose_sight("a library was loaded into a namespace of its own, where the shim cannot follow")
        });
    }
    real(Loader::Dlmopen)
}

/// A library that used HSA must not come and go between two looks.
extern "C" fn before_dlclose() -> Address {
    if process::has_started() {
        beside(process::check_routes);
    }
    real(Loader::Dlclose)
}
