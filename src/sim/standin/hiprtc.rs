//! Compiling at run time. ROCm's runtime exports hiprtc's functions too; the stand-in passes them on to a real library.

use std::ffi::{CStr, c_void};

use super::major;
use crate::hip::install;

/// The real function of this name, if a `libhiprtc` is installed.
pub fn function(name: &CStr) -> Option<*const c_void> {
    // SAFETY: only the address is taken, and the library stays loaded.
    let function = unsafe { install::hiprtc(Some(major()))?.get::<*const c_void>(name.to_bytes_with_nul()) };
    function.ok().map(|function| *function)
}
