//! Contexts, modules, mirrored buffers and launches.
//!
//! A [`Buffer`] lives on both the host and the device. The host uses it through guards, and kernels take it as an
//! argument. The program writes no copies and no access modes: a launch uploads the stale bytes that its kernel needs,
//! and nothing comes back until the host looks.
//!
//! ```no_run
//! use hipskip::{Context, Grid};
//!
//! # fn main() -> hipskip::Result<()> {
//! let context = Context::rocm(0)?; // or Context::simulator("gfx942")?
//! // SAFETY: saxpy stays within the first n elements of its arrays.
//! let saxpy = unsafe { context.load_file("saxpy.hsaco") }?.kernel("saxpy")?;
//!
//! let x = context.buffer_from(&[1.0f32; 1000])?;
//! let y = context.zeroed::<f32>(1000)?;
//! for _ in 0..10 {
//!     saxpy.launch(Grid::cover(1000, 256), &[&2.0f32, &x, &y, &1000u32])?;
//! }
//! assert_eq!(y.read()?[0], 20.0);
//! println!("{}", context.stats());
//! # Ok(())
//! # }
//! ```

mod argument;
mod buffer;
mod context;
mod engine;
mod error;
mod foreign;
mod guard;
mod kernel;
mod module;
mod plain;
mod stats;
mod stream;

pub use argument::{Arg, DevicePtr};
pub use buffer::Buffer;
pub use bytemuck::{Pod, Zeroable};
pub use context::Context;
pub use engine::Eager;
pub use error::{Conflict, Error, Holder, Result};
pub use foreign::ForeignKernel;
pub use guard::{Loan, ReadGuard, WriteGuard};
pub use kernel::Kernel;
pub use module::Module;
pub use plain::Plain;
pub use stats::{BufferName, Decision, Stats, Tally};
pub use stream::Stream;

pub use crate::backend::Grid;
pub use crate::plan::{Action, Reason, Use};
