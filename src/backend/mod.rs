//! The device trait, with ROCm and the simulator behind it.
//!
//! A [`Device`] is a thin layer over a runtime: it tracks nothing and skips nothing. Programs use it through a
//! [`Context`](crate::Context). It is public so that a test or a benchmark can wrap a device or supply its own.

mod device;
mod error;
mod grid;
#[cfg(feature = "internals")]
pub mod probe;
mod rocm;
mod simulator;

pub(crate) use self::rocm::LastError;
pub use device::{Device, Dispatch, Located, Rows, Traffic};
pub use error::{Error, Result};
pub use grid::Grid;
internal_use!(rocm::Rocm);
internal_use!(simulator::Simulator);
