//! What is known of one atomic instruction.

use std::fmt;

use crate::code::Spaces;
use crate::isa::{Atomic, Mnemonic, Type};

/// An atomic instruction, as one kernel reaches it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct AtomicSite {
    /// Its address in the code object.
    pub address: u64,
    /// Its name.
    pub mnemonic: Mnemonic,
    /// What it computes.
    pub operation: Atomic,
    /// The type that it computes in.
    pub ty: Type,
    /// The memories that it can land in.
    pub spaces: Spaces,
    /// What is done to make it right.
    pub path: AtomicPath,
    /// Why private memory is or is not among `spaces`.
    pub reason: AtomicReason,
}

impl AtomicSite {
    /// Whether it is rewritten when its module loads.
    pub fn checked(&self) -> bool {
        self.path == AtomicPath::Checked
    }
}

/// What it takes to make an atomic right.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum AtomicPath {
    /// Nothing.
    Fast,
    /// Its address is loaded from memory. Unless a launch can resolve that, the host first makes every buffer that it
    /// could reach current on the device.
    Host,
    /// The compiler has already put a check before it.
    Guarded,
    /// It is given a check when its module loads.
    Checked,
}

impl AtomicPath {
    /// `fast`, `host`, `guarded` or `checked`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Fast => "fast",
            Self::Host => "host",
            Self::Guarded => "guarded",
            Self::Checked => "checked",
        }
    }
}

impl fmt::Display for AtomicPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// Why an atomic can or cannot land in private memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum AtomicReason {
    /// The instruction is for one memory only.
    Instruction,
    /// The address derives from an argument, a variable or the LDS aperture.
    Origin,
    /// The code sends private addresses another way.
    Guard,
    /// The kernel has no scratch that a flat address can reach.
    NoScratch,
    /// The kernel and its callees never turn a private address into a flat one.
    NoPrivateAddress,
    /// They do, but no such address can get here.
    OutOfReach,
    /// They do, and the address may be such a one.
    PrivateAddress,
    /// The kernel runs code that could not be followed.
    UnknownCode,
}

impl fmt::Display for AtomicReason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Instruction => "the instruction names its address space",
            Self::Origin => "the address derives from an argument, a variable or LDS",
            Self::Guard => "the compiler's guard sends private addresses another way",
            Self::NoScratch => "the kernel has no scratch that a flat address can reach",
            Self::NoPrivateAddress => "no private address becomes a flat one",
            Self::OutOfReach => "no private address can get here",
            Self::PrivateAddress => "a private address becomes a flat one, and may get here",
            Self::UnknownCode => "code that could not be followed may make a private address",
        })
    }
}
