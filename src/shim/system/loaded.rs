//! The objects that the dynamic loader has mapped.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::ops::Deref;
use std::{iter, ptr, slice};

use libc::{Elf64_Phdr, dl_phdr_info};

use super::symbols::Symbols;

/// One mapped executable or library. The loader keeps it mapped while it is being visited.
pub struct Object<'a> {
    /// Grows whenever any object is loaded or unloaded.
    pub generation: u64,
    headers: &'a [Elf64_Phdr],
    symbols: Symbols<'a>,
}

impl<'a> Deref for Object<'a> {
    type Target = Symbols<'a>;

    fn deref(&self) -> &Symbols<'a> {
        &self.symbols
    }
}

/// Visits the objects in the order in which they were loaded, until `visit` has an answer.
pub fn find_map<T>(mut visit: impl FnMut(&Object<'_>) -> Option<T>) -> Option<T> {
    type Step<'a> = &'a mut dyn FnMut(&Object<'_>) -> bool;
    unsafe extern "C" fn each(info: *mut dl_phdr_info, _: usize, step: *mut c_void) -> c_int {
        // SAFETY: the loader describes a mapped object, and `step` is what `find_map` passed.
        unsafe {
            let info = &*info;
            let headers = slice::from_raw_parts(info.dlpi_phdr, info.dlpi_phnum.into());
            let dynamic = headers.iter().find(|header| header.p_type == libc::PT_DYNAMIC);
            let dynamic = dynamic.map_or(0, |header| info.dlpi_addr.wrapping_add(header.p_vaddr) as usize);
            let symbols = Symbols::new(info.dlpi_addr, info.dlpi_name, ptr::with_exposed_provenance(dynamic));
            let object = Object { generation: info.dlpi_adds + info.dlpi_subs, headers, symbols };
            (*step.cast::<Step<'_>>())(&object).into()
        }
    }

    let mut answer = None;
    let mut step: Step<'_> = &mut |object| {
        answer = visit(object);
        answer.is_some()
    };
    // SAFETY: `each` takes `step` for what it is, and does not keep it.
    unsafe { libc::dl_iterate_phdr(Some(each), (&raw mut step).cast()) };
    answer
}

/// Visits the object that holds `address`.
pub fn at<T>(address: u64, visit: impl Fn(&Object<'_>) -> T) -> Option<T> {
    find_map(|object| object.contains(address).then(|| visit(object)))
}

impl Object<'_> {
    pub fn contains(&self, address: u64) -> bool {
        let offset = address.wrapping_sub(self.base);
        self.headers.iter().any(|load| load.p_type == libc::PT_LOAD && offset.wrapping_sub(load.p_vaddr) < load.p_memsz)
    }

    /// The library that holds this code.
    pub fn is_core(&self) -> bool {
        self.contains(Self::is_core as *const () as u64)
    }
}

/// The public start of `struct r_debug`.
#[repr(C)]
struct LoaderState {
    version: c_int,
    first: *const Link,
}

/// The public start of `struct link_map`.
#[repr(C)]
struct Link {
    base: u64,
    path: *const c_char,
    dynamic_section: *const [u64; 2],
    next: *const Link,
}

unsafe extern "C" {
    static _r_debug: LoaderState;
}

/// The objects in the order in which they were loaded, from the loader's own list. Unlike [`find_map`] it works while
/// a sanitizer is starting, whose `dl_iterate_phdr` is not yet usable.
///
/// # Safety
/// It takes no lock, so no object that the caller reaches may be unloaded. Those loaded at start-up never are.
unsafe fn unlocked() -> impl Iterator<Item = Symbols<'static>> {
    // SAFETY: the caller's promise.
    unsafe {
        let links = iter::successors(_r_debug.first.as_ref(), |link| link.next.as_ref());
        links.map(|link| Symbols::new(link.base, link.path, link.dynamic_section))
    }
}

/// The first definition of a function behind the front, or else the C library's. It works wherever [`unlocked`] does.
pub fn up_to_c_library(name: &CStr) -> Option<*const c_void> {
    let mut behind_front = false;
    // SAFETY: the search ends at the C library, which was loaded at start-up.
    for object in unsafe { unlocked() } {
        let is_c_library = object.soname() == b"libc.so.6";
        let function = if behind_front || is_c_library { object.function(name) } else { None };
        if function.is_some() || is_c_library {
            return function;
        }
        behind_front |= object.is_front();
    }
    None
}
