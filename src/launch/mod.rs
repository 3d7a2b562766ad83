//! Contexts, modules, mirrored buffers and launches.
//!
//! A [`Buffer`] lives on both the host and the device. The host uses it through guards, and kernels take it as an
//! argument. The program writes no copies and no access modes: a launch uploads the stale bytes that its kernel needs,
//! and nothing comes back until the host looks.
//!
//! ```
//! use hipskip::{Context, Grid};
//!
//! # fn main() -> hipskip::Result<()> {
//! # let file = concat!(env!("CARGO_MANIFEST_DIR"), "/integration/kernels/launch/kernels.hipfb");
//! let context = Context::simulator("gfx942")?; // or Context::rocm(0)?
//! // SAFETY: `add` stays within the first n elements of its arrays.
//! let add = unsafe { context.load_file(file) }?.kernel("add")?; // out[i] = 3 * a[i] + b[i]
//!
//! let a = context.buffer_from(&[1u32; 1000])?;
//! let out = context.buffer::<u32>(1000)?;
//! for _ in 0..10 {
//!     add.launch(Grid::cover(1000, 256), &[&a, &a, &out, &1000u32])?;
//! }
//! assert_eq!(out.view(..1)?.read()?[0], 4);
//! let stats = context.stats();
//! assert_eq!((stats.uploaded_bytes(), stats.downloaded_bytes()), (4000, 4));
//! # Ok(())
//! # }
//! ```

mod allocation;
mod argument;
mod buffer;
mod compile;
mod context;
mod copy;
mod event;
mod guard;
mod host_array;
mod kernel;
mod loaded;
mod module;
mod number;
mod plain;
mod pointer;
mod stream;
mod strided;

pub use argument::Arg;
pub use buffer::Buffer;
pub use bytemuck::{Pod, Zeroable};
pub use context::Context;
pub use event::Event;
pub(crate) use guard::Hold;
pub use guard::{Loan, ReadGuard, WriteGuard};
pub use kernel::Kernel;
pub use module::Module;
pub use plain::Plain;
pub use pointer::DevicePtr;
pub use stream::Stream;
pub use strided::{Strided, StridedReadGuard, StridedWriteGuard};

pub use crate::backend::Grid;
pub use crate::engine::{Error, Result};
pub use crate::plan::{Action, BufferName, Conflict, Decision, Holder, Reason, Stats, Tally, Use};
