//! Mirrored buffers.

use std::ffi::{c_char, c_void};
use std::ptr::NonNull;
use std::sync::OnceLock;

use super::access::{Access, intent};
use super::devices;
use super::error::{Code, Result, answer, failure, given, given_text, make, null, take};
use crate::engine::Intent;
use crate::launch;
use crate::plan::Use;
use crate::shim::{Amount, Refusals, Session};

/// An array of bytes with one copy on the host and one on a device.
#[derive(Debug)]
pub struct Buffer {
    bytes: launch::Buffer<u8>,
    /// Until the program has asked for it, no kernel can reach the buffer.
    address: OnceLock<u64>,
}

impl Buffer {
    fn new(bytes: launch::Buffer<u8>) -> Self {
        Self { bytes, address: OnceLock::new() }
    }

    fn address(&self) -> u64 {
        *self.address.get_or_init(|| {
            let _session = Session::enter();
            self.bytes.device_ptr().address()
        })
    }

    fn view(&self, offset: usize, size: usize) -> Result<launch::Buffer<u8>> {
        self.bytes.context().gpu().health()?;
        let len = self.bytes.len();
        if offset > len || size > len - offset {
            let message = format!("{size} bytes at offset {offset} are not within a buffer of {len}");
            return Err(failure(Code::InvalidArgument, message));
        }
        Ok(self.bytes.view(offset..offset + size)?)
    }
}

/// The device memory that a buffer of `size` bytes takes.
fn amount(context: &launch::Context, size: usize) -> Result<Amount> {
    match isize::try_from(size) {
        Ok(_) => Ok(Amount::on(context.gpu().id, size as u64)),
        Err(_) => Err(failure(Code::OutOfMemory, format!("{size} bytes are more than any memory"))),
    }
}

/// Runs `body` on a range of a buffer.
///
/// # Safety
/// `buffer` is null or valid.
pub(super) unsafe fn with_range<T>(
    buffer: *const Buffer,
    offset: usize,
    size: usize,
    body: impl FnOnce(&Session, launch::Buffer<u8>) -> Result<T>,
) -> Result<T> {
    // SAFETY: the caller's promise.
    let buffer = unsafe { given(buffer, "the buffer") }?;
    let session = Session::enter();
    body(&session, buffer.view(offset, size)?)
}

/// Fails once for work that was not done and whose caller may not know, since buffers would give old values.
pub(super) fn check_earlier_work(session: &Session) -> Result<()> {
    let news = Refusals::take_news().or_else(|| session.engine.take_deferred().err().map(|error| error.to_string()));
    news.map_or(Ok(()), |news| Err(failure(Code::EarlierFailure, news)))
}

/// Makes a buffer of `size` bytes on the current device: a copy of `contents`, or zeros if that is null. Both copies are
/// aligned to 256 bytes. It fails if the program's launches cannot be seen.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hipskip_buffer_create(contents: *const c_void, size: usize, buffer: *mut *mut Buffer) -> Code {
    let create = || {
        let (device, session) = devices::current()?;
        let least = amount(&device.context, size)?;
        let allocate = || if contents.is_null() { device.context.zeroed(size) } else { device.context.buffer(size) };
        let bytes: launch::Buffer<u8> = session.with_room(least, allocate)?;
        if !contents.is_null() {
            let mut guard = bytes.overwrite()?;
            // SAFETY: the caller gives `size` bytes. They are copied untyped, since padding may be among them.
            unsafe { guard.as_mut_ptr().copy_from_nonoverlapping(contents.cast(), size) };
            guard.close()?;
        }
        Ok(Buffer::new(bytes))
    };
    // SAFETY: the header's promise.
    unsafe { make(buffer, create) }
}

/// Makes a buffer on the current device whose host side is the `size` bytes at `host`. They hold its values, and stay
/// where they are. Until it is destroyed, the program keeps them allocated and uses them only under guards.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hipskip_buffer_mirror(host: *mut c_void, size: usize, buffer: *mut *mut Buffer) -> Code {
    let mirror = || {
        let (device, session) = devices::current()?;
        let least = amount(&device.context, size)?;
        let start = NonNull::new(host.cast()).or((size == 0).then(NonNull::dangling));
        let start = start.ok_or_else(|| null("the array"))?;
        // SAFETY: the program's promise, above.
        Ok(Buffer::new(session.with_room(least, || unsafe { device.context.mirror_raw(start, size) })?))
    };
    // SAFETY: the header's promise.
    unsafe { make(buffer, mirror) }
}

/// Waits for the work on a buffer, and frees it once its guards are closed. An array that it mirrors is then given its
/// newest values. Null is allowed.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hipskip_buffer_destroy(buffer: *mut Buffer) {
    let destroy = |buffer: Buffer| {
        let session = Session::enter();
        let is_mirror = buffer.bytes.borrows_host();
        drop(buffer);
        // The program may read its array next, with no call that could fail.
        if is_mirror && let Err(cause) = session.engine.take_deferred() {
            Refusals::add("a mirrored array may not hold its newest values", &cause.to_string());
        }
        Ok(())
    };
    // SAFETY: the header's promise.
    unsafe { take(buffer, destroy) };
}

/// A buffer's size in bytes, or 0 for null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hipskip_buffer_size(buffer: *const Buffer) -> usize {
    // SAFETY: the header's promise.
    unsafe { buffer.as_ref() }.map_or(0, |buffer| buffer.bytes.len())
}

/// The pointer for kernels, libraries and HIP calls, or null for null. Only a resize changes it, and asking for it
/// moves nothing.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hipskip_buffer_device(buffer: *const Buffer) -> *mut c_void {
    // SAFETY: the header's promise.
    unsafe { buffer.as_ref() }.map_or(0, Buffer::address) as *mut c_void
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

/// Changes a buffer's size. The bytes that remain stay on the sides that hold them, and new ones are zero. Its device
/// pointer changes. It must have no open guard, mirror no array, and be in no other thread's use.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hipskip_buffer_resize(buffer: *mut Buffer, size: usize) -> Code {
    answer(|| {
        // SAFETY: the header's promise, and the one above.
        let buffer = unsafe { buffer.as_mut() }.ok_or_else(|| null("the buffer"))?;
        let session = Session::enter();
        buffer.bytes.context().gpu().health()?;
        let least = amount(buffer.bytes.context(), size)?;
        if size != buffer.bytes.len() {
            session.with_room(least, || buffer.bytes.resize(size))?;
            buffer.address = OnceLock::new();
        }
        Ok(())
    })
}

/// Copies `size` bytes between two buffers, or two ranges of one that do not overlap. On one device each byte is copied
/// on the sides that hold it, so none crosses the link and the host waits for no kernel.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hipskip_buffer_copy(
    to: *mut Buffer,
    to_offset: usize,
    from: *const Buffer,
    from_offset: usize,
    size: usize,
) -> Code {
    // SAFETY: the header's promise.
    answer(|| unsafe {
        let from = given(from, "the source")?;
        with_range(to, to_offset, size, |_, to| Ok(to.copy_from_buffer(&from.view(from_offset, size)?)?))
    })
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
        let usage = match intent(access)? {
            Intent::Read => Use::READ,
            Intent::Write => Use::READ | Use::WRITE,
            Intent::Overwrite => Use::OVERWRITE,
        };
        check_earlier_work(session)?;
        Ok(view.hand_over(usage)?)
    };
    // SAFETY: the header's promise.
    answer(|| unsafe { with_range(buffer, offset, size, hand_over) })
}
