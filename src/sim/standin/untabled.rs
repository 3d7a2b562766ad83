//! The exports that are in no dispatch table.

use std::ffi::{CStr, c_char, c_void};

use half::f16;

use super::{hiprtc, output};
use crate::hip::Status;

const HIPRTC_ERROR_INTERNAL_ERROR: i32 = 11;

extern "C" fn half_to_float(bits: u16) -> f32 {
    f16::from_bits(bits).to_f32()
}

extern "C" fn float_to_half(value: f32) -> u16 {
    f16::from_f32(value).to_bits()
}

extern "C" fn describe() -> *const c_char {
    c"not supported by the hipskip simulator".as_ptr()
}

extern "C" fn returns<const VALUE: i32>() -> i64 {
    VALUE.into()
}

/// The function behind `name`. That is asked for once, at the first call, which is the moment to name a refusal.
pub fn function(name: &CStr) -> *const c_void {
    if name.to_bytes().starts_with(b"hiprtc")
        && let Some(real) = hiprtc::function(name)
    {
        return real;
    }
    let name = name.to_string_lossy();
    match &*name {
        "__gnu_h2f_ieee" => half_to_float as _,
        "__gnu_f2h_ieee" => float_to_half as _,
        "__hipOnError" | "amd_dbgapi_get_build_id" => returns::<0> as _,
        "hiprtcGetErrorString" | "hipGetCmdName" | "amd_dbgapi_get_build_name" | "amd_dbgapi_get_git_hash" => {
            describe as _
        }
        _ if name.starts_with("hiprtc") => {
            output::fail_run(format!("{name} needs ROCm's libhiprtc, which was not found; set ROCM_PATH"));
            returns::<HIPRTC_ERROR_INTERNAL_ERROR> as _
        }
        _ => {
            let _ = output::unsupported(&name);
            returns::<{ Status::NOT_SUPPORTED.0 }> as _
        }
    }
}
