//! Paged memory.

use std::ffi::c_void;
use std::ptr;

use super::error::{Code, Failure, answer, failure};
use crate::backend;
use crate::hip::Status;
use crate::shim::Session;

fn failed(call: &'static str, size: Option<usize>, status: Status) -> Failure {
    backend::Error::of_call(call, status, size.map_or_else(String::new, |size| format!("{size} bytes were asked for")))
        .into()
}

/// Allocates memory that the host and kernels both use through the same pointer, aligned to 256 bytes. It is paged where
/// that can be done, and is otherwise ordinary managed memory, so wait for a kernel before the host uses its results.
/// Gives null if `size` is 0, or after a failure whose cause `hipskip_error_message` has.
#[unsafe(no_mangle)]
pub extern "C" fn hipskip_malloc(size: usize) -> *mut c_void {
    let mut memory = ptr::null_mut();
    answer(|| {
        if !Session::has_runtime() {
            return Err(failure(Code::DeviceError, "ROCm's libamdhip64 is not loaded; link it after libhipskip"));
        }
        if size != 0 {
            let allocated = Session::enter().allocate_managed(size);
            memory = allocated.map_err(|status| failed("hipskip_malloc", Some(size), status))?;
        }
        Ok(())
    });
    memory
}

/// Waits for the device, and frees what `hipskip_malloc` gave. `memory` may be null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hipskip_free(memory: *mut c_void) -> Code {
    answer(|| {
        if memory.is_null() {
            return Ok(());
        }
        // SAFETY: the caller's promise.
        match unsafe { Session::enter().free_managed(memory) } {
            Status::SUCCESS => Ok(()),
            Status::INVALID_VALUE => {
                Err(failure(Code::InvalidArgument, "the pointer did not come from hipskip_malloc"))
            }
            status => Err(failed("hipskip_free", None, status)),
        }
    })
}
