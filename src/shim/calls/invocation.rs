//! One call that the program made.

use std::cell::Cell;
use std::ffi::c_void;

use crate::hip::request::Request;
use crate::hip::{Status, Stream};
use crate::shim::function::Function;
use crate::shim::journal::Caller;
use crate::shim::system::arguments::{Arguments, pointee};

pub struct Invocation<'a> {
    pub function: &'static Function,
    /// Its arguments, unless the function's type is not known.
    pub request: Option<Request>,
    pub caller: Caller,
    arguments: Arguments<'a>,
    /// Where it would have gone without the shim.
    target: *const c_void,
    /// What the runtime returned, once it has been called.
    pub result: Cell<Option<u64>>,
}

/// A result register as the status that most functions return in its lower half.
fn status(result: u64) -> Status {
    Status(result as i32)
}

impl<'a> Invocation<'a> {
    /// # Safety
    /// `arguments` are those of a call of `function`, which is not inert, and `target` is such a function.
    pub unsafe fn new(
        function: &'static Function,
        mut arguments: Arguments<'a>,
        caller: Caller,
        target: *const c_void,
    ) -> Self {
        // SAFETY: the caller's promise.
        let request = function.call.map(|call| unsafe { Request::read(call, &mut arguments) });
        Self { function, request, caller, arguments, target, result: Cell::new(None) }
    }

    /// Makes the call as the program made it, and gives its result register.
    pub fn forward_raw(&self) -> u64 {
        // SAFETY: they are the program's own arguments for this function.
        let result = unsafe {
            match &self.request {
                Some(request) => request.call(self.target),
                None => self.arguments.pass_on(self.target),
            }
        };
        self.result.set(Some(result));
        result
    }

    pub fn forward(&self) -> Status {
        status(self.forward_raw())
    }

    /// Makes the call with other arguments.
    ///
    /// # Safety
    /// `request` is a valid one for the same function.
    pub unsafe fn forward_as(&self, request: &Request) -> Status {
        // SAFETY: the caller's promise.
        let result = unsafe { request.call(self.target) };
        self.result.set(Some(result));
        status(result)
    }

    /// What the call wrote to `out`, if it has succeeded.
    ///
    /// # Safety
    /// `out` is one of its arguments, through which it writes a `T`.
    pub unsafe fn written<T>(&self, out: *mut T) -> Option<T> {
        // SAFETY: the caller's promise.
        self.result.get().filter(|result| status(*result) == Status::SUCCESS).and_then(|_| unsafe { pointee(out) })
    }

    /// The arguments that came in registers, whatever they are. Any may be an address.
    pub fn words(&self) -> &[u64] {
        self.arguments.words()
    }

    pub fn has_stream(&self) -> bool {
        self.arguments.stream.is_some()
    }

    /// The stream that it names, or else the default one.
    pub fn stream(&self) -> Stream {
        let stream = self.arguments.stream.unwrap_or(Stream::NULL);
        if self.function.per_thread { stream.or_per_thread() } else { stream }
    }
}
