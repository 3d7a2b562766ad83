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
mod error;
mod faults;
pub mod peers;
mod runs;
mod self_test;
mod server;
mod slabs;
#[cfg(test)]
pub(crate) mod testing;
mod view;

pub use self::addresses::PAGE;
pub use self::error::{Error, fatal, persist};
pub use self::faults::{Fault, Faults, Protection};
pub use self::self_test::self_test;
pub use self::server::{Handler, is_serving_thread, serve};
pub use self::slabs::{Block, LARGEST_BLOCK, SLAB, Slabs};
pub use self::view::{Pinned, Runtime, View};
