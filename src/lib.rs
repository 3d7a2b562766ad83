//! hipskip reads what each compiled AMD GPU kernel does to its arguments, and moves only the bytes that have to move.
//! What it cannot prove, it copies.
//!
//! A [`Buffer`] lives on both the host and the GPU. The host uses it through guards, and kernels take it as an
//! argument. The program writes no copies and no access modes:
//!
//! ```
//! use hipskip::{Context, Grid};
//!
//! # fn main() -> hipskip::Result<()> {
//! # let path = concat!(env!("CARGO_MANIFEST_DIR"), "/integration/builtin/doctor.hipfb");
//! let context = Context::simulator("gfx942")?; // or Context::rocm(0)?
//! // weigh(const unsigned* values, const unsigned* weights, unsigned* out, int n)
//! // SAFETY: it stays within the first n elements of its arrays.
//! let weigh = unsafe { context.load_file(path) }?.kernel("weigh")?;
//!
//! let values = context.buffer_from(&[1_u32, 2, 3])?;
//! let out = context.buffer_from(&[0_u32; 3])?;
//! weigh.launch(Grid::cover(3, 64), &[&values, &values, &out, &3_i32])?;
//! assert_eq!(out.to_vec()?, [2, 5, 10]);
//!
//! // `values` went up. `out` did not, since the kernel overwrites it.
//! assert_eq!(context.device().traffic().h2d_bytes, 12);
//! # Ok(())
//! # }
//! ```
//!
//! Most programs need only the types at the top of the crate. The modules are for tools and tests:
//!
//! | Module | Use |
//! |---|---|
//! | [`code`] | Read the kernels in a file, and their declared attributes |
//! | [`analysis`] | Find what a kernel, or one launch of it, reads and writes |
//! | [`backend`] | Wrap a device, or supply your own. [`hip`] and [`isa`] hold types that its trait names |
//! | [`sim::machine`] | Run one dispatch on the simulator, and check its accesses |

// Parts of the private layers serve only the command, the tests or the benchmarks.
#![cfg_attr(not(all(feature = "internals", feature = "command")), allow(dead_code, unused_imports))]

/// A `use` that the whole crate sees, and that is public only under the feature `internals`.
macro_rules! internal_use {
    ($($path:tt)+) => {
        #[cfg(feature = "internals")]
        pub use $($path)+;
        #[cfg(not(feature = "internals"))]
        pub(crate) use $($path)+;
    };
}

pub mod analysis;
pub mod backend;
pub mod code;
pub mod hip;
pub mod isa;
pub mod sim;

#[cfg(not(feature = "internals"))]
mod engine;
#[cfg(not(feature = "internals"))]
mod launch;
#[cfg(not(feature = "internals"))]
mod patch;
#[cfg(not(feature = "internals"))]
mod plan;
#[cfg(not(feature = "internals"))]
mod report;

#[cfg(feature = "internals")]
pub mod engine;
#[cfg(feature = "internals")]
pub mod launch;
#[cfg(feature = "internals")]
pub mod patch;
#[cfg(feature = "internals")]
pub mod plan;
#[cfg(feature = "internals")]
pub mod report;

#[cfg(all(feature = "command", not(feature = "internals")))]
mod capi;
#[cfg(all(feature = "command", feature = "internals"))]
#[doc(hidden)]
pub mod capi;
/// Only for the command's own `main`.
#[cfg(feature = "command")]
#[doc(hidden)]
pub mod command;
#[cfg(all(feature = "command", not(feature = "internals")))]
mod shim;
#[cfg(all(feature = "command", feature = "internals"))]
#[doc(hidden)]
pub mod shim;

pub use launch::*;
