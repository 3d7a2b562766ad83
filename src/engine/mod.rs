//! Carries out the plan: locks, transfers, digests, and the fast path of a repeated launch.
//!
//! A Rust context has an engine of its own. The shim and the C API share one for all the devices of the process.
//!
//! There are two kinds of lock. The engine's guards the regions and the stream order. Each stream's [`Queue`] has one
//! for the launches that it has seen. A launch that repeats one whose bytes nothing has disturbed since takes only its
//! queue's lock, so threads on different streams never meet. All else takes the engine's lock first and queues after,
//! so only its holder ever holds several. The host waits for the program's work with no lock held.
//!
//! Both are plain futexes. A contended `parking_lot` lock may take the dynamic loader's, which a thread that
//! calls HIP from a library's constructor already holds.

mod arguments;
mod cache;
mod confirm;
pub mod digest;
mod duplicate;
mod eager;
mod error;
mod faulting;
mod fetch;
mod gpu;
mod guard_refresh;
mod guard_watch;
mod guards;
mod kernel;
mod launch;
mod ledger;
mod lifetime;
mod mirror;
mod options;
mod order;
mod paged;
mod pager;
pub mod paging;
mod pinned;
mod plain;
mod prepare;
mod probes;
mod queue;
mod refuse;
mod regions;
mod resolve;
mod settle;
mod state;
mod streams;
mod submit;
mod transfer;
mod unawaited;
mod under_guard;
mod verify;
mod watchers;

pub use self::arguments::{Block, FEW_BLOCKS, Layout, with_blocks};
pub use self::cache::{KernelKey, Launch, Resolved};
pub use self::duplicate::Bytes;
pub use self::error::{Error, Result};
pub use self::gpu::{Gpu, InCallback};
pub use self::guards::{Guard, Intent};
pub use self::kernel::{Kernel, NOWHERE, Variables};
pub use self::launch::Need;
pub use self::mirror::HostArray;
pub use self::options::{Checker, Journal, Options, PagingEvent};
pub use self::order::Scope;
pub use self::pager::Pager;
pub use self::plain::{Carrier, CopyOutcome, HostMemory, PlainCopy};
pub use self::queue::{Queue, QueueState, Repeat, StreamName};
pub use self::refuse::Checks;
pub use self::state::{Engine, Frozen, Resource};
pub use self::streams::{NewStream, StreamKind};
pub use self::submit::Description;
