//! The host's access to a buffer.

use std::ffi::c_void;

use super::access::{Access, HIPSKIP_DISJOINT, intent};
use super::buffer::{Buffer, check_earlier_work, with_range};
use super::error::{Code, make, put, take};
use crate::launch::{self, Hold};
use crate::shim::{Refusals, Session};

/// The host's access to some bytes of a buffer. Work that names a write to them is refused until it is closed.
#[derive(Debug)]
pub struct Guard(Hold<u8>);

/// Opens `size` bytes from `offset` to the host, after the waits and downloads that `access` needs. `*data` points to the
/// first of them, and is valid until the guard is closed. Guards that only read may overlap.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hipskip_buffer_open(
    buffer: *mut Buffer,
    access: Access,
    offset: usize,
    size: usize,
    guard: *mut *mut Guard,
    data: *mut *mut c_void,
) -> Code {
    // SAFETY: the header's promise.
    unsafe { hipskip_buffer_open_strided(buffer, access, offset, size, size, 1, guard, data) }
}

/// Like `hipskip_buffer_open`, for `count` rows of `width` bytes. The first starts at `offset`, and each starts `pitch`
/// bytes after the one before, in the buffer and from `*data` alike. The bytes between them are not opened.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hipskip_buffer_open_strided(
    buffer: *mut Buffer,
    access: Access,
    offset: usize,
    width: usize,
    pitch: usize,
    count: usize,
    guard: *mut *mut Guard,
    data: *mut *mut c_void,
) -> Code {
    let open = |session: &Session, view: launch::Buffer<u8>| {
        let intent = intent(access & !HIPSKIP_DISJOINT)?;
        check_earlier_work(session)?;
        let view = if access & HIPSKIP_DISJOINT == 0 { view } else { view.disjoint() };
        let hold = view.strided(0..width, pitch, count)?.hold(intent)?;
        // SAFETY: it has been written once already.
        unsafe { data.write(hold.start().cast()) };
        Ok(Guard(hold))
    };
    let span = count.checked_sub(1).map_or(0, |gaps| gaps.saturating_mul(pitch).saturating_add(width));
    // SAFETY: the header's promise.
    unsafe {
        make(guard, || {
            put(data, std::ptr::null_mut(), "the place for the data")?;
            with_range(buffer, offset, span, open)
        })
    }
}

/// Ends the host's access. The guard is gone even if this fails, which it can only while buffers are eager, or after a
/// kernel that may have written its bytes. Null is allowed.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hipskip_guard_close(guard: *mut Guard) -> Code {
    let close = |Guard(mut hold)| {
        let _session = Session::enter();
        let closed = hold.close();
        // It may be the last of its buffer, whose release needs the session.
        drop(hold);
        // A destructor has nobody to tell.
        Ok(closed.inspect_err(|cause| Refusals::add("closing a guard failed", &cause.to_string()))?)
    };
    // SAFETY: the header's promise.
    unsafe { take(guard, close) }
}
