//! The library that stands in for `libamdhip64`.

use std::ffi::{CStr, c_void};

/// The function behind the export `name`.
pub fn entry(_name: &CStr, _major: u32) -> Option<*const c_void> {
    None
}
