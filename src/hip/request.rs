//! A call of any function, with its arguments by name and type.

#![allow(missing_docs, non_camel_case_types, non_snake_case, reason = "each is named after its function")]

use std::ffi::{c_char, c_void};
use std::mem::transmute;

use super::*;

/// Where the arguments of a call come from.
pub trait ArgumentSource {
    /// The next argument.
    ///
    /// # Safety
    /// There is one, and it is a `T`.
    unsafe fn next<T: Copy + 'static>(&mut self) -> T;
}

/// What a function returns, as the register that holds it.
trait Returned {
    fn into_register(self) -> u64;
}

impl Returned for () {
    fn into_register(self) -> u64 {
        0
    }
}

impl Returned for i32 {
    fn into_register(self) -> u64 {
        self.cast_unsigned().into()
    }
}

impl Returned for Status {
    fn into_register(self) -> u64 {
        self.0.into_register()
    }
}

impl<T> Returned for *const T {
    fn into_register(self) -> u64 {
        self as u64
    }
}

impl<T> Returned for *mut T {
    fn into_register(self) -> u64 {
        self as u64
    }
}

/// An inert function is never intercepted, so it has no request. Some of them take floats or return structures.
macro_rules! unless_inert {
    (Inert, $call:expr) => {
        unreachable!("inert functions are not intercepted")
    };
    ($class:ident, $call:expr) => {
        $call
    };
}

macro_rules! requests {
    ($([$class:ident $(($twin:ident))?] fn $name:ident($($parameter:ident: $type:ty),*) $(-> $result:ty)?;)*) => {
        /// A call of a function that is not [inert](Class::Inert). A `_spt` function's is that of its ordinary twin.
        #[derive(Clone, Copy, Debug)]
        #[allow(dead_code, reason = "those of inert functions are generated too")]
        pub enum Request {
            $($name { $($parameter: $type),* },)*
        }

        /// For each function, what reads its request. The safety conditions are those of [`Request::read`].
        #[allow(clippy::missing_safety_doc, dead_code, unused_unsafe, unused_variables, reason = "they are generated alike")]
        pub mod read {
            use super::*;

            $(#[inline(always)]
            pub unsafe fn $name(source: &mut impl ArgumentSource) -> Request {
                // SAFETY: the caller's promise. Fields are evaluated in the order in which they are written.
                unsafe { Request::$name { $($parameter: source.next()),* } }
            })*
        }

        impl Request {
            /// The request of a call of `call`.
            ///
            /// # Safety
            /// `source` holds the arguments of such a call.
            pub unsafe fn read(call: Call, source: &mut impl ArgumentSource) -> Self {
                // SAFETY: the caller's promise.
                unsafe { match call { $(Call::$name => unless_inert!($class, read::$name(source)),)* } }
            }

            /// Makes the call, and gives its result register.
            ///
            /// # Safety
            /// `function` has the type of the request's function, and the arguments are valid for it.
            #[allow(unused_variables, reason = "an inert function's arguments go nowhere")]
            pub unsafe fn call(&self, function: *const c_void) -> u64 {
                // SAFETY: the caller's promise.
                unsafe {
                    match *self {
                        $(Self::$name { $($parameter),* } => unless_inert!($class, {
                            transmute::<*const c_void, signature::$name>(function)($($parameter),*).into_register()
                        }),)*
                    }
                }
            }
        }
    };
}

functions!(requests);
