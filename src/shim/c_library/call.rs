//! The terms in which a hooked call is described.

/// The most that any of the functions takes. In this calling convention a function ignores those beyond its own.
pub type Arguments = [u64; 7];

/// What a system call returns along with an error number.
pub const FAILED: u64 = u64::MAX;

/// Which paged memory has to go back to the host.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wanted {
    /// The allocation at this address.
    At(u64),
    /// All of it.
    All,
}
