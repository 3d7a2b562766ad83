//! What stands between a C caller and the closure that implements its function.

use std::ffi::{CStr, c_char, c_void};
use std::panic::{self, AssertUnwindSafe};

use super::{Result, Simulator, major, process, thread};
use crate::hip::*;

/// A pointer that the program passed. By HIP's contract it is null, or valid for the use that the function makes of it.
#[derive(Debug)]
pub struct Ptr<T>(*mut T);

impl<T> Clone for Ptr<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Ptr<T> {}

impl<T> Ptr<T> {
    pub const NULL: Self = Self(std::ptr::null_mut());

    /// # Safety
    /// The pointer came from the program, in the current call.
    pub unsafe fn new(pointer: *const T) -> Self {
        Self(pointer.cast_mut())
    }

    pub fn is_null(self) -> bool {
        self.0.is_null()
    }

    pub fn raw(self) -> *mut T {
        self.0
    }

    pub fn address(self) -> u64 {
        self.0 as u64
    }

    pub fn cast<U>(self) -> Ptr<U> {
        Ptr(self.0.cast())
    }

    /// Fails for null, so that a function can find out before it does anything.
    pub fn required(self) -> Result<Self> {
        ensure(!self.is_null()).map(|()| self)
    }

    /// The element at `index` of an array.
    pub fn at(self, index: usize) -> Self {
        if self.is_null() { self } else { Self(self.0.wrapping_add(index)) }
    }

    pub fn read(self) -> Result<T> {
        // SAFETY: the type's invariant.
        Ok(unsafe { self.required()?.0.read_unaligned() })
    }

    pub fn read_all(self, count: usize) -> Result<Vec<T>> {
        (0..count).map(|index| self.at(index).read()).collect()
    }

    pub fn write(self, value: T) -> Result {
        // SAFETY: the type's invariant.
        unsafe { self.required()?.0.write_unaligned(value) };
        Ok(())
    }

    /// Writes a result that the program need not ask for.
    pub fn offer(self, value: T) {
        self.write(value).unwrap_or(());
    }
}

impl Ptr<*mut c_void> {
    pub fn write_address(self, address: u64) -> Result {
        self.write(address as *mut c_void)
    }

    /// The pointer at `index` of an array of them, which is the program's just as the array is.
    pub fn element(self, index: usize) -> Result<Ptr<c_void>> {
        self.at(index).read().map(Ptr)
    }
}

impl Ptr<c_char> {
    pub fn c_text(&self) -> Result<&CStr> {
        // SAFETY: the type's invariant.
        Ok(unsafe { CStr::from_ptr(self.required()?.0) })
    }

    pub fn text(self) -> Result<String> {
        Ok(self.c_text()?.to_string_lossy().into_owned())
    }

    /// Writes as much of `text` as fits in `room` bytes with a terminator.
    pub fn write_text(self, text: &str, room: i32) -> Result {
        ensure(room > 0)?;
        let bytes = text.bytes().take(room as usize - 1).chain([0]);
        bytes.enumerate().try_for_each(|(index, byte)| self.cast().at(index).write(byte))
    }
}

/// `hipErrorInvalidValue` unless the condition holds.
pub fn ensure(condition: bool) -> Result {
    if condition { Ok(()) } else { Err(Status::INVALID_VALUE) }
}

/// A parameter of a C function, and the form in which a closure receives it.
pub trait Parameter: Copy {
    type Received;

    /// # Safety
    /// The value is an argument of the current call.
    unsafe fn receive(self) -> Self::Received;
}

macro_rules! pointers {
    ($($type:ty),*) => {$(
        impl<T> Parameter for $type {
            type Received = Ptr<T>;

            unsafe fn receive(self) -> Ptr<T> {
                Ptr(self as *mut T)
            }
        }
    )*};
}

macro_rules! values {
    ($($type:ty),*) => {$(
        impl Parameter for $type {
            type Received = Self;

            unsafe fn receive(self) -> Self {
                self
            }
        }
    )*};
}

pointers!(*const T, *mut T);
values!(u8, u16, u32, u64, usize, i32, Status, Dim3, MemcpyKind, DeviceAttribute, Extent, PitchedPtr, MemLocation);
values!(Stream, Event, Module, Function, Graph, GraphNode, GraphExec, MemPool, Ctx, Handle, HostFn, StreamCallback);

/// The type of a HIP function that returns a status, and that the closure `F` can implement.
pub trait Export<F> {
    /// A function of this type, for the [`Call`] with index `CALL`.
    fn export<const CALL: usize>(body: F) -> *const c_void;
}

macro_rules! arities {
    () => { arities!(@one); };
    ($first:ident $($rest:ident)*) => { arities!(@one $first $($rest)*); arities!($($rest)*); };
    (@one $($type:ident)*) => {
        #[allow(non_snake_case, reason = "each argument is named after its type")]
        impl<Body, $($type: Parameter),*> Export<Body> for unsafe extern "C" fn($($type),*) -> Status
        where
            Body: Copy + Fn(&'static Simulator, $($type::Received),*) -> Result,
        {
            fn export<const CALL: usize>(_: Body) -> *const c_void {
                unsafe extern "C" fn function<const CALL: usize, Body, $($type: Parameter),*>($($type: $type),*) -> Status
                where
                    Body: Copy + Fn(&'static Simulator, $($type::Received),*) -> Result,
                {
                    const { assert!(size_of::<Body>() == 0, "the closure captures nothing") };
                    // SAFETY: the closure is `Copy` and has no bytes, so this is the one that `export` was given.
                    let body: Body = unsafe { std::mem::zeroed() };
                    // SAFETY: these are the arguments of this call.
                    guard(Call::ALL[CALL], &|sim| body(sim, $(unsafe { $type.receive() }),*))
                }
                function::<CALL, Body, $($type),*> as *const c_void
            }
        }
    };
}

arities!(A B C D E F G H I J K L M N);

/// Fills the slots of one or more functions, separated by `|`, with a function of the simulator and the arguments.
macro_rules! export {
    ($($name:ident)|+, $body:expr) => {{$(
        super::table::set(
            crate::hip::Call::$name,
            <crate::hip::signature::$name as super::boundary::Export<_>>::export::<{ crate::hip::Call::$name as usize }>(
                $body,
            ),
        );
    )+}};
}

/// Fills the slot of a function that keeps no last error with the `extern "C"` function given.
macro_rules! export_plain {
    ($name:ident, $function:expr) => {{
        let function: crate::hip::signature::$name = $function;
        super::table::set(crate::hip::Call::$name, function as *const std::ffi::c_void);
    }};
}

pub(super) use {export, export_plain};

/// Runs `body`, and turns a panic into `None`. The panic's message has been printed by then.
pub fn contain<T>(body: impl FnOnce() -> T) -> Option<T> {
    panic::catch_unwind(AssertUnwindSafe(body)).ok()
}

/// The fault with which every call fails from HIP 7 on. Earlier versions abort instead; here only their waits and
/// submissions fail.
fn lasting_fault() -> Option<Status> {
    process::started().filter(|_| major() >= 7)?.runtime.failure()
}

/// Runs one call, and keeps its result as the thread's last error if the version does.
pub fn guard(call: Call, body: &dyn Fn(&'static Simulator) -> Result) -> Status {
    thread::enlist();
    let result = contain(|| {
        let sim = process::simulator()?;
        let refusal = sim.settings.injected(call).or_else(|| lasting_fault().filter(|_| call != Call::hipDeviceReset));
        match refusal {
            None => body(sim),
            Some(status) => {
                thread::with(|thread| thread.prediction = None);
                Err(status)
            }
        }
    });
    let status = result.unwrap_or(Err(Status::UNKNOWN)).err().unwrap_or(Status::SUCCESS);
    thread::with(|thread| {
        thread.last_status = status;
        if major() < 7 || !matches!(status, Status::SUCCESS | Status::NOT_READY) {
            thread.last_error = status;
        }
    });
    status
}

extern "C" fn get_last_error() -> Status {
    let status = thread::with(|thread| std::mem::replace(&mut thread.last_error, Status::SUCCESS));
    lasting_fault().unwrap_or(status)
}

extern "C" fn peek_at_last_error() -> Status {
    lasting_fault().unwrap_or(thread::with(|thread| thread.last_error))
}

extern "C" fn get_last_status() -> Status {
    thread::with(|thread| std::mem::replace(&mut thread.last_status, Status::SUCCESS))
}

extern "C" fn error_name(status: Status) -> *const c_char {
    status.name().as_ptr()
}

extern "C" fn error_description(status: Status) -> *const c_char {
    status.description().as_ptr()
}

unsafe extern "C" fn driver_error_text<const NAME: bool>(status: Status, text: *mut *const c_char) -> Status {
    let known = status == Status::UNKNOWN || status.name() != Status::UNKNOWN.name();
    // SAFETY: it is the program's argument.
    let written = unsafe { Ptr::new(text) }.write(if NAME { error_name(status) } else { error_description(status) });
    written.and(ensure(known)).err().unwrap_or(Status::SUCCESS)
}

pub fn install() {
    export_plain!(hipGetLastError, get_last_error);
    export_plain!(hipPeekAtLastError, peek_at_last_error);
    export_plain!(hipExtGetLastError, get_last_status);
    export_plain!(hipGetErrorName, error_name);
    export_plain!(hipGetErrorString, error_description);
    export_plain!(hipDrvGetErrorName, driver_error_text::<true>);
    export_plain!(hipDrvGetErrorString, driver_error_text::<false>);
}
