//! Finding the blocks in which a range of host memory and a range of device memory differ.
//!
//! The host hashes its side, and a built-in kernel hashes the device's and compares. Sixteen bytes cross the link for each
//! block, or none if the host's digests were [kept](KeptDigests), and one comes back for each block that differs. Two
//! different blocks have the same digest with a probability below 2^-121, which `hash.rs` shows.

mod comparer;
mod comparison;
mod hash;
mod host;
mod kept;
mod kernel;
mod run;
mod team;
#[cfg(test)]
mod tests;
mod workspace;

pub use self::comparer::Comparer;
pub use self::comparison::{Comparison, Differences};
pub use self::hash::BLOCK;
#[cfg(feature = "internals")]
pub use self::hash::Key;
pub use self::kept::KeptDigests;
#[cfg(feature = "internals")]
pub use self::team::Team;
