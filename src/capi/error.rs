//! The boundary with C: codes and messages out, checked pointers in, and no panic across it.

use std::cell::RefCell;
use std::ffi::{CStr, c_char};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr::null_mut;
use std::thread::LocalKey;

use crate::hip::Status;
use crate::{backend, launch};

/// What came of a call. After a failure, `hipskip_error_message` gives the cause.
#[repr(C)]
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Code {
    /// It succeeded.
    Ok,
    /// A null pointer, a range outside its buffer, or a launch that does not suit its kernel.
    InvalidArgument,
    /// The program's launches cannot be seen, as when libamdhip64 is linked first.
    LaunchesUnseen,
    /// The bytes are in use through a guard that is still open.
    Conflict,
    /// Earlier work was not done, and its caller never asked. Buffers may not hold what the program expects.
    EarlierFailure,
    /// The file holds no such kernel, or no code for this device.
    BadModule,
    /// The host or the device has too little memory.
    OutOfMemory,
    /// There is no ROCm or no GPU, or a HIP call failed.
    DeviceError,
    /// A kernel faulted or the device was reset, and what it held is gone.
    DeviceLost,
    /// A fault in hipskip itself.
    InternalError,
}

#[derive(Debug)]
pub(super) struct Cause {
    pub code: Code,
    pub message: String,
}

/// Boxed, so that success costs one register.
pub(super) type Failure = Box<Cause>;
pub(super) type Result<T> = std::result::Result<T, Failure>;

#[cold]
pub(super) fn failure(code: Code, message: impl Into<String>) -> Failure {
    Box::new(Cause { code, message: message.into() })
}

impl From<backend::Error> for Failure {
    #[cold]
    fn from(error: backend::Error) -> Self {
        let code = match error {
            backend::Error::Lost { .. } => Code::DeviceLost,
            _ if error.status() == Some(Status::OUT_OF_MEMORY) => Code::OutOfMemory,
            _ => Code::DeviceError,
        };
        failure(code, error.to_string())
    }
}

impl From<launch::Error> for Failure {
    #[cold]
    fn from(error: launch::Error) -> Self {
        let code = match error {
            launch::Error::Device(error) => return error.into(),
            launch::Error::Code(_) | launch::Error::Module { .. } => Code::BadModule,
            launch::Error::Conflict(_) | launch::Error::WrittenUnderGuard { .. } => Code::Conflict,
            _ => Code::InvalidArgument,
        };
        failure(code, error.to_string())
    }
}

/// A C string. Its memory is reused, so a pointer that was fetched too early shows the newer text instead of dangling.
pub(super) type Text = RefCell<Vec<u8>>;
const USUAL_ROOM: usize = 4096;

thread_local!(static MESSAGE: Text = Text::default());

/// What stands for a text once its thread's storage has gone, as in the destructors of globals.
const TOO_LATE: &CStr = c"(no text is kept while a thread exits)";

/// Keeps `text` for this thread until the next call with the same `place`.
pub(super) fn keep(place: &'static LocalKey<Text>, text: &str) -> *const c_char {
    let replace = |kept: &Text| {
        let kept = &mut *kept.borrow_mut();
        kept.clear();
        kept.reserve(USUAL_ROOM);
        kept.extend(text.replace('\0', "\\0").bytes().chain([0]));
        kept.as_ptr().cast()
    };
    place.try_with(replace).unwrap_or(TOO_LATE.as_ptr())
}

/// The cause of this thread's last failure, or of the last HIP call that hipskip refused. It is never null, and is valid
/// until the next failure.
#[unsafe(no_mangle)]
pub extern "C" fn hipskip_error_message() -> *const c_char {
    let kept = MESSAGE.try_with(|kept| kept.borrow().first().map(|start| std::ptr::from_ref(start).cast()));
    kept.ok().flatten().unwrap_or_else(|| keep(&MESSAGE, ""))
}

/// Keeps a message for `hipskip_error_message`.
pub(super) fn keep_message(message: &str) {
    keep(&MESSAGE, message);
}

#[cold]
fn publish(failure: &Cause) -> Code {
    keep_message(&failure.message);
    failure.code
}

/// Runs the body of an exported function.
#[inline(always)]
pub(super) fn answer(body: impl FnOnce() -> Result<()>) -> Code {
    let panicked = |_| Err(failure(Code::InternalError, "hipskip panicked; standard error has the details"));
    match catch_unwind(AssertUnwindSafe(body)).unwrap_or_else(panicked) {
        Ok(()) => Code::Ok,
        Err(failure) => publish(&failure),
    }
}

/// Runs the body of an exported function that makes a handle.
///
/// # Safety
/// `out` is null or can be written.
pub(super) unsafe fn make<T>(out: *mut *mut T, body: impl FnOnce() -> Result<T>) -> Code {
    answer(|| {
        // SAFETY: the caller's promise.
        unsafe { put(out, null_mut(), "the place for the handle") }?;
        let handle = Box::into_raw(Box::new(body()?));
        // SAFETY: it has just been written.
        unsafe { out.write(handle) };
        Ok(())
    })
}

/// Takes back what [`make`] gave.
///
/// # Safety
/// `handle` is null, or came from [`make`] and is not used again.
pub(super) unsafe fn take<T>(handle: *mut T, body: impl FnOnce(T) -> Result<()>) -> Code {
    // SAFETY: the caller's promise.
    answer(|| if handle.is_null() { Ok(()) } else { body(*unsafe { Box::from_raw(handle) }) })
}

#[cold]
pub(super) fn null(what: &str) -> Failure {
    failure(Code::InvalidArgument, format!("{what} is null"))
}

/// # Safety
/// `pointer` is null or valid for `'a`.
#[inline(always)]
pub(super) unsafe fn given<'a, T>(pointer: *const T, what: &str) -> Result<&'a T> {
    // SAFETY: the caller's promise.
    unsafe { pointer.as_ref() }.ok_or_else(|| null(what))
}

/// # Safety
/// `text` is null or a C string that is valid for `'a`.
pub(super) unsafe fn given_text<'a>(text: *const c_char, what: &str) -> Result<&'a CStr> {
    // SAFETY: the caller's promise.
    if text.is_null() { Err(null(what)) } else { Ok(unsafe { CStr::from_ptr(text) }) }
}

/// # Safety
/// `out` is null or can be written.
pub(super) unsafe fn put<T>(out: *mut T, value: T, what: &str) -> Result<()> {
    if out.is_null() {
        return Err(null(what));
    }
    // SAFETY: the caller's promise.
    unsafe { out.write(value) };
    Ok(())
}
