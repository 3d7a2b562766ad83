//! The dispatch tables that HIP 6.2 and later offer to tools. Every caller's calls go through them.

use std::ffi::{CStr, c_char, c_void};
use std::{mem, slice};

use super::hooks;
use crate::hip::{Class, ImportFn, REGISTER_TABLE, RegisterTableFn, Table};
use crate::shim::function::Function;
use crate::shim::routes;
use crate::shim::system::runtime;

/// Takes the place of `rocprofiler_register_library_api_table`. The runtime is in the middle of starting, so this makes
/// no HIP call. Profilers get the table first, and so see the calls that the shim really makes.
///
/// # Safety
/// As for the function that it replaces.
pub unsafe extern "C" fn register(
    name: *const c_char,
    import: ImportFn,
    version: u32,
    tables: *mut *mut c_void,
    count: u64,
    id: *mut u64,
) -> i32 {
    // SAFETY: the next definition has the same type, and the library passes a name and `count` tables.
    unsafe {
        let next = runtime::next(REGISTER_TABLE).map(|next| mem::transmute::<*const c_void, RegisterTableFn>(next));
        let result = next.map_or(0, |next| next(name, import, version, tables, count, id));
        let named = |table: &Table| !name.is_null() && CStr::from_ptr(name) == table.name();
        if let Some(table) = [Table::Compiler, Table::Runtime].into_iter().find(named)
            && count == 1
            && hook(table, tables.read().cast())
            && table == Table::Runtime
        {
            routes::set_table_hooked();
        }
        result
    }
}

/// Wraps the slots that matter, and says whether it could wrap them all.
///
/// # Safety
/// `start` is a writable table of that kind.
unsafe fn hook(table: Table, start: *mut usize) -> bool {
    // SAFETY: a table is its size in bytes, then pointers.
    let slots = unsafe {
        slice::from_raw_parts_mut(start.add(1).cast::<*const c_void>(), (start.read() / 8).saturating_sub(1))
    };
    slots.iter_mut().enumerate().all(|(index, slot)| {
        let known = table.calls().get(index).map(|&call| Function::of(call));
        // A later compiler function may return a handle, or take one of the shim's: it is better left alone.
        let function = known.or((table == Table::Runtime).then(|| Function::unknown("a function of a later HIP")));
        let wrapped = function.filter(|function| function.class != Class::Inert);
        let Some(function) = wrapped.filter(|_| !slot.is_null() && !hooks::is_wrapper(*slot)) else { return true };
        hooks::for_pointer(function, *slot).map(|wrapper| *slot = wrapper).is_some()
    })
}
