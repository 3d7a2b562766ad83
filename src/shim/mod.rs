//! The HIP interception.

use std::ffi::{CStr, c_void};

/// The function behind the export `name`.
pub fn entry(_name: &CStr) -> Option<*const c_void> {
    None
}
