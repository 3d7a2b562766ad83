//! The one function that the core exports, through which the front libraries find theirs.

use std::ffi::{CStr, c_char, c_void};

use super::standin::StandIn;
use crate::{capi, shim, sim};

/// Returns the function behind the export `name` of `libhipskip` (`front` 0) or of `libamdhip64.so.<front>`.
///
/// # Safety
/// `name` is a C string.
#[unsafe(no_mangle)]
unsafe extern "C" fn hipskip_bind(front: u32, name: *const c_char) -> *const c_void {
    // SAFETY: the caller's promise.
    let name = unsafe { CStr::from_ptr(name) };
    let function = match front {
        0 => capi::entry(name).or_else(|| shim::entry(name)),
        major => {
            shim::set_simulator(&StandIn);
            sim::standin::entry(name, major)
        }
    };
    function.unwrap_or_else(|| {
        // What the dynamic loader does for an undefined symbol: there is no signature to return an error through.
        super::say(format_args!("libhipskip-core.so has no {name:?}; the libraries in use are of different versions"));
        // SAFETY: `_exit` has no preconditions.
        unsafe { libc::_exit(127) }
    })
}
