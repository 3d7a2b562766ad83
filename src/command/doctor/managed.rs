//! One kernel on ordinary managed memory, and on paged memory.

use std::ffi::{CStr, c_void};
use std::time::Instant;
use std::{mem, slice};

use super::checks;
use crate::backend::Rocm;
use crate::command::Failure;
use crate::report::Report;
use crate::{Context, DevicePtr, Grid, Kernel};

/// More than a GPU's caches hold. The simulator would take minutes over that.
const LEN_ON_GPU: usize = 1 << 25;
const LEN_ON_SIMULATOR: usize = 1 << 16;
const TIMED_LAUNCHES: usize = 4;

/// Runs under the shim, with `hipMallocManaged` left as it is.
pub fn kernel_both_ways(context: &Context) -> Result<String, Failure> {
    let weigh = checks::load(context)?.kernel("weigh")?;
    let len = if std::env::var_os("HIPSKIP_SIM").is_some() { LEN_ON_SIMULATOR } else { LEN_ON_GPU };
    let size = 2 * len * size_of::<u32>();
    let ordinary = Rocm::allocate_managed(size)? as *mut c_void;
    // SAFETY: the shim exports it, with this type. The process ends before the memory would be freed.
    let paged =
        unsafe { mem::transmute::<*mut c_void, extern "C" fn(usize) -> *mut c_void>(export(c"hipskip_malloc")?)(size) };
    if paged.is_null() {
        return Err("hipskip_malloc failed".into());
    }
    // SAFETY: each has room for two arrays, and nothing else uses it.
    let [ordinary, paged] = [ordinary, paged].map(|memory| unsafe { rate(context, &weigh, memory.cast(), len) });
    Ok(format!("results match; a kernel ran at {:.1} GB/s as it is, and at {:.1} GB/s paged", ordinary?, paged?))
}

fn export(name: &CStr) -> Result<*mut c_void, Failure> {
    // SAFETY: the name is a C string.
    let function = unsafe { libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr()) };
    if function.is_null() { Err(format!("{name:?} was not found").into()) } else { Ok(function) }
}

/// The gigabytes a second that the kernel reads and writes, once its memory is where it will stay.
///
/// # Safety
/// `memory` is managed memory of twice `len` elements, which nothing else uses.
unsafe fn rate(context: &Context, weigh: &Kernel, memory: *mut u32, len: usize) -> Result<f64, Failure> {
    let output = memory.wrapping_add(len);
    // SAFETY: the caller's promise, and no kernel is running.
    unsafe { slice::from_raw_parts_mut(memory, len) }.fill(3);
    let [from, to] = [memory, output].map(|array| DevicePtr::from_address(array as u64));
    let run = |launches| -> Result<(), Failure> {
        for _ in 0..launches {
            weigh.launch(Grid::cover(len, 256), &[&from, &from, &to, &(len as i32)])?;
        }
        Ok(context.synchronize()?)
    };
    run(1)?;
    let start = Instant::now();
    run(TIMED_LAUNCHES)?;
    let seconds = start.elapsed().as_secs_f64();
    // SAFETY: as above.
    if let Some(at) = unsafe { slice::from_raw_parts(output, len) }.iter().position(|value| *value != 3 * 3 + 1) {
        return Err(format!("element {at} of the result is wrong").into());
    }
    Ok((TIMED_LAUNCHES * 2 * len * size_of::<u32>()) as f64 / seconds / 1e9)
}

/// Paging that is off for a stated cause is a finding and not a failure.
pub fn describe_paging(report: &Report) -> String {
    match report.unpaged.first() {
        Some(cause) => format!("--managed would page nothing: {cause}"),
        None if report.managed.faults == 0 => "it was not tried".into(),
        None => format!("the self-test passed, and {} faults were served", report.managed.faults),
    }
}
