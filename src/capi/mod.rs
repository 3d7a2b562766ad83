//! The C interface to the launcher, from which `integration/include/hipskip.h` is generated.
//!
//! A C program hands device pointers to whatever it likes, so its buffers are right only if all its HIP calls are seen.
//! The shim sees them, so these buffers live in the shim's engine.
#![allow(clippy::missing_safety_doc, reason = "the header says once what every pointer must be")]

mod access;
mod buffer;
mod devices;
mod error;
mod guard;
mod kernel;
mod paged;
mod statistics;

use std::ffi::{CStr, c_void};

macro_rules! exports {
    ($name:ident; $($module:ident: $($function:ident)*;)*) => {
        match $name {
            $($(stringify!($function) => Some($module::$function as *const c_void),)*)*
            _ => None,
        }
    };
}

/// The function behind the export `name`.
pub fn entry(name: &CStr) -> Option<*const c_void> {
    let name = name.to_str().ok()?;
    exports! { name;
        error: hipskip_error_message;
        buffer: hipskip_buffer_create hipskip_buffer_mirror hipskip_buffer_destroy hipskip_buffer_size
            hipskip_buffer_device hipskip_buffer_set_name hipskip_buffer_resize hipskip_buffer_copy
            hipskip_buffer_discard hipskip_buffer_zero hipskip_buffer_hand_over;
        guard: hipskip_buffer_open hipskip_buffer_open_strided hipskip_guard_close;
        kernel: hipskip_module_load hipskip_module_load_data hipskip_module_destroy hipskip_module_kernel
            hipskip_kernel_destroy hipskip_launch;
        paged: hipskip_malloc hipskip_free;
        statistics: hipskip_get_statistics hipskip_get_reasons hipskip_get_decisions;
    }
}
