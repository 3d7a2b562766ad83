//! A GPU with its own memory that executes machine code.
//!
//! [`machine`] runs one dispatch. `runtime` queues work on streams and runs it as late as HIP's rules allow, so that
//! a missing wait gives a wrong answer. `standin` puts the interface of `libamdhip64` on top of that.

pub mod machine;
#[cfg(feature = "internals")]
pub mod runtime;
#[cfg(not(feature = "internals"))]
pub(crate) mod runtime;
#[cfg(feature = "command")]
pub(crate) mod standin;
