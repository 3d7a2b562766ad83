//! Compiling at run time. ROCm's runtime exports hiprtc's functions too; the stand-in passes them on to a real library.

use std::ffi::{CStr, CString, c_char, c_void};

use super::boundary::Ptr;
use super::{major, process};
use crate::hip::install;

const COMPILE: &CStr = c"hiprtcCompileProgram";
type Compile = unsafe extern "C" fn(*mut c_void, i32, *const *const c_char) -> i32;

fn real(name: &CStr) -> Option<*const c_void> {
    // SAFETY: only the address is taken, and the library stays loaded.
    let function = unsafe { install::hiprtc(Some(major()))?.get::<*const c_void>(name.to_bytes_with_nul()) };
    function.ok().map(|function| *function)
}

/// Names the simulated target unless the program names one. hiprtc would ask the real runtime beside it for a device.
unsafe extern "C" fn compile(program: *mut c_void, count: i32, options: *const *const c_char) -> i32 {
    let compile = real(COMPILE).expect("this function is given out only if the real one exists");
    // SAFETY: it has this type.
    let compile = unsafe { std::mem::transmute::<*const c_void, Compile>(compile) };
    // SAFETY: the array is the program's.
    let given = unsafe { Ptr::new(options) }.read_all(count.max(0) as usize);
    let (Ok(mut given), Ok(sim)) = (given, process::simulator()) else {
        // SAFETY: these are the program's arguments.
        return unsafe { compile(program, count, options) };
    };
    let names_target = |option: &*const c_char| {
        // SAFETY: the string is the program's.
        let option = unsafe { Ptr::new(*option) }.text().unwrap_or_default();
        option.starts_with("--offload-arch") || option.starts_with("--gpu-architecture")
    };
    let target = CString::new(format!("--offload-arch={}", sim.settings.target)).expect("a target is plain text");
    if !given.iter().any(names_target) {
        given.push(target.as_ptr());
    }
    // SAFETY: the options outlive the call.
    unsafe { compile(program, given.len() as i32, given.as_ptr()) }
}

/// The function of this name, if a `libhiprtc` is installed.
pub fn function(name: &CStr) -> Option<*const c_void> {
    real(name).map(|real| if name == COMPILE { compile as _ } else { real })
}
