//! Mirrored buffers and their guards.

use std::ffi::{c_char, c_void};

use super::devices;
use super::error::{Code, Result, answer, failure, given, given_text, make, put, take};
use crate::launch::{self, ReadGuard, WriteGuard};
use crate::plan::Use;
use crate::shim::{Refusals, Session};

/// An array of bytes with one copy on the host and one on a device.
#[derive(Debug)]
pub struct Buffer {
    bytes: launch::Buffer<u8>,
    address: u64,
}

/// The host's access to a range of a buffer. Work that names a write to its bytes is refused until it is closed.
#[derive(Debug)]
pub struct Guard(Hold);

#[derive(Debug)]
enum Hold {
    Read(ReadGuard<u8>),
    Write(WriteGuard<u8>),
}

/// What is to be done with some bytes: `HIPSKIP_READ`, `HIPSKIP_WRITE` or `HIPSKIP_OVERWRITE`.
pub type Access = u32;
/// The bytes are only read.
pub const HIPSKIP_READ: Access = 1;
/// The bytes are read and changed.
pub const HIPSKIP_WRITE: Access = 2;
/// Every one of the bytes is set, so their old values are not fetched.
pub const HIPSKIP_OVERWRITE: Access = 3;

fn usage(access: Access) -> Result<Use> {
    match access {
        HIPSKIP_READ => Ok(Use::READ),
        HIPSKIP_WRITE => Ok(Use::READ | Use::WRITE),
        HIPSKIP_OVERWRITE => Ok(Use::OVERWRITE),
        _ => Err(failure(
            Code::InvalidArgument,
            format!("the access is {access}, not HIPSKIP_READ, HIPSKIP_WRITE or HIPSKIP_OVERWRITE"),
        )),
    }
}

/// Runs `body` on a range of a buffer.
///
/// # Safety
/// `buffer` is null or valid.
unsafe fn with_range<T>(
    buffer: *const Buffer,
    offset: usize,
    size: usize,
    body: impl FnOnce(&Session, launch::Buffer<u8>) -> Result<T>,
) -> Result<T> {
    // SAFETY: the caller's promise.
    let buffer = unsafe { given(buffer, "the buffer") }?;
    let session = Session::enter();
    buffer.bytes.context().gpu().health()?;
    let len = buffer.bytes.len();
    if offset > len || size > len - offset {
        let message = format!("{size} bytes at offset {offset} are not within a buffer of {len}");
        return Err(failure(Code::InvalidArgument, message));
    }
    body(&session, buffer.bytes.view(offset..offset + size)?)
}

/// Fails once for work that was not done and whose caller may not know, since buffers would give old values.
fn check_earlier_work(session: &Session) -> Result<()> {
    let news = Refusals::take_news().or_else(|| session.engine.take_deferred().err().map(|error| error.to_string()));
    news.map_or(Ok(()), |news| Err(failure(Code::EarlierFailure, news)))
}

/// Makes a buffer of `size` bytes on the current device: a copy of `contents`, or zeros if that is null. Both copies are
/// aligned to 256 bytes. It fails if the program's launches cannot be seen.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hipskip_buffer_create(contents: *const c_void, size: usize, buffer: *mut *mut Buffer) -> Code {
    let create = || {
        let (device, _session) = devices::current()?;
        if isize::try_from(size).is_err() {
            return Err(failure(Code::OutOfMemory, format!("{size} bytes are more than any memory")));
        }
        let bytes: launch::Buffer<u8> =
            if contents.is_null() { device.context.zeroed(size) } else { device.context.buffer(size) }?;
        if !contents.is_null() {
            let mut guard = bytes.overwrite()?;
            // SAFETY: the caller gives `size` bytes. They are copied untyped, since padding may be among them.
            unsafe { guard.as_mut_ptr().copy_from_nonoverlapping(contents.cast(), size) };
            guard.close()?;
        }
        let address = bytes.device_ptr().address();
        Ok(Buffer { bytes, address })
    };
    // SAFETY: the header's promise.
    unsafe { make(buffer, create) }
}

/// Waits for the work on a buffer, and frees it once its guards are closed. Null is allowed.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hipskip_buffer_destroy(buffer: *mut Buffer) {
    // SAFETY: the header's promise.
    unsafe { take(buffer, devices::release) };
}

/// A buffer's size in bytes, or 0 for null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hipskip_buffer_size(buffer: *const Buffer) -> usize {
    // SAFETY: the header's promise.
    unsafe { buffer.as_ref() }.map_or(0, |buffer| buffer.bytes.len())
}

/// The pointer for kernels, libraries and HIP calls, or null for null. It never changes, and asking for it moves nothing.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hipskip_buffer_device(buffer: *const Buffer) -> *mut c_void {
    // SAFETY: the header's promise.
    unsafe { buffer.as_ref() }.map_or(0, |buffer| buffer.address) as *mut c_void
}

/// Names a buffer in errors and decisions.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hipskip_buffer_set_name(buffer: *mut Buffer, name: *const c_char) -> Code {
    // SAFETY: the header's promise.
    answer(|| unsafe {
        let name = given_text(name, "the name")?.to_string_lossy();
        with_range(buffer, 0, 0, |_, view| Ok(view.named(&name))).map(drop)
    })
}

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
    let open = |session: &Session, view: launch::Buffer<u8>| {
        let usage = usage(access)?;
        check_earlier_work(session)?;
        let mut hold = match usage {
            Use::READ => Hold::Read(view.read()?),
            Use::OVERWRITE => Hold::Write(view.overwrite()?),
            _ => Hold::Write(view.write()?),
        };
        let start = match &mut hold {
            Hold::Read(guard) => guard.as_ptr().cast_mut(),
            Hold::Write(guard) => guard.as_mut_ptr(),
        };
        // SAFETY: it has been written once already.
        unsafe { data.write(start.cast()) };
        Ok(Guard(hold))
    };
    // SAFETY: the header's promise.
    unsafe {
        make(guard, || {
            put(data, std::ptr::null_mut(), "the place for the data")?;
            with_range(buffer, offset, size, open)
        })
    }
}

/// Ends the host's access. The guard is gone even if this fails, which it can only if bytes had to move: while buffers
/// are eager, or after a kernel that may have written them. Null is allowed.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hipskip_guard_close(guard: *mut Guard) -> Code {
    let close = |Guard(hold)| {
        let _session = Session::enter();
        let closed = match hold {
            Hold::Read(guard) => guard.close(),
            Hold::Write(guard) => guard.close(),
        };
        // A destructor has nobody to tell.
        Ok(closed.inspect_err(|cause| Refusals::add("the copy at the end of a write failed", &cause.to_string()))?)
    };
    // SAFETY: the header's promise.
    unsafe { take(guard, close) }
}

/// Says that the values of these bytes no longer matter. They are not copied, and are unspecified until written.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hipskip_buffer_discard(buffer: *mut Buffer, offset: usize, size: usize) -> Code {
    // SAFETY: the header's promise.
    answer(|| unsafe { with_range(buffer, offset, size, |_, view| Ok(view.discard()?)) })
}

/// Sets these bytes to zero without a copy.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hipskip_buffer_zero(buffer: *mut Buffer, offset: usize, size: usize) -> Code {
    // SAFETY: the header's promise.
    answer(|| unsafe { with_range(buffer, offset, size, |_, view| Ok(view.zero()?)) })
}

/// Readies these bytes for a use of their device pointer that passes through no HIP call, such as a network card's: it
/// brings them up to date on the device, and waits. That use must be over before they are used in any other way.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hipskip_buffer_hand_over(
    buffer: *mut Buffer,
    access: Access,
    offset: usize,
    size: usize,
) -> Code {
    let hand_over = |session: &Session, view: launch::Buffer<u8>| {
        let usage = usage(access)?;
        check_earlier_work(session)?;
        Ok(view.hand_over(usage)?)
    };
    // SAFETY: the header's promise.
    answer(|| unsafe { with_range(buffer, offset, size, hand_over) })
}
