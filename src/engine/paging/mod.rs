//! Paged memory: one address, at which kernels see device memory and the host sees a protected mirror of it.
//!
//! The mirror is shared memory, mapped twice: over the host's mapping of the device allocation, where `userfaultfd`
//! catches the program's accesses, and at an alias that transfers use. Only the alias is ever pinned. No signal is
//! involved, so the program's handlers, its masks and its debugger notice nothing.
//!
//! | Part | Job |
//! |---|---|
//! | `addresses` | which addresses are paged, for callers that can take no lock |
//! | `faults` | the kernel's interface |
//! | `runs` | how many pages a fault opens |
//! | `view` | the host's side of one allocation, and its way back to ordinary memory |
//! | `slabs` | small allocations inside large ones |
//! | `server`, `peers` | the threads that serve faults and other processes |
//! | `self_test` | whether all that works on this machine |

pub mod addresses;
mod faults;
pub mod peers;
mod runs;
mod self_test;
mod server;
mod slabs;
#[cfg(test)]
pub(crate) mod testing;
mod view;

use std::fmt::Display;
use std::io::{self, Write};

pub use self::faults::{Fault, Faults, Protection};
pub use self::self_test::self_test;
pub use self::server::{Handler, serve};
pub use self::slabs::{Block, LARGEST_BLOCK, SLAB, Slabs};
pub use self::view::{Pinned, Runtime, View};

/// The unit of protection, in bytes.
pub const PAGE: u64 = 4096;

/// Why memory cannot be paged.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The kernel, or a sandbox, does not let this process catch its own faults.
    #[error("userfaultfd is not available ({0}); it needs Linux 6.4, and a container must allow the system call")]
    NoFaults(io::Error),
    /// The host's side could not be set up.
    #[error("the host's side could not be set up: {0}")]
    Host(#[from] io::Error),
    /// A call of the runtime failed.
    #[error(transparent)]
    Device(#[from] crate::backend::Error),
    /// The runtime does not behave as paging needs it to.
    #[error("the self-test failed: {0}")]
    SelfTest(&'static str),
}

/// Ends the process. A faulting instruction has no way to return an error, and must not go on with stale bytes.
pub fn fatal(cause: impl Display) -> ! {
    let _ = writeln!(io::stderr(), "hipskip: paged memory cannot be served: {cause}");
    std::process::abort()
}
