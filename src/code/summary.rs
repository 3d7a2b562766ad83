//! What a kernel without machine code does to memory.

use super::{Access, Source};

/// Every access of a SPIR-V or bitcode kernel and of all that it calls. Each is unbounded, and nothing is surely
/// written.
#[derive(Clone, Debug, PartialEq)]
pub struct Summary {
    /// [`Source::Spirv`] or [`Source::Bitcode`].
    pub source: Source,
    /// The eight-byte words of the arguments that are used as addresses or that escape, by rising offset: pointer
    /// arguments, struct members and integers alike. Nothing is accessed through a word that is not listed.
    pub pointers: Vec<PointerUse>,
    /// The offsets of pointers whose value may get out although `pointers` does not show it: through comparisons, float
    /// arithmetic, or code of which only the compiler's attributes speak.
    pub observed: Vec<u32>,
    /// The `__device__` and `__constant__` variables that are used.
    pub variables: Vec<VariableUse>,
    /// Why the kernel may read memory that `pointers` and `variables` do not account for.
    pub unknown_reads: Option<String>,
    /// Why it may write such memory.
    pub unknown_writes: Option<String>,
    /// The atomic operations.
    pub atomics: Vec<Atomic>,
    /// Whether the compiler proved that no private address becomes a flat one: `amdgpu-no-flat-scratch-init`.
    pub no_flat_scratch: bool,
}

/// What is done through one word of the arguments.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PointerUse {
    /// The word's byte offset in the argument segment.
    pub offset: u32,
    /// What is done through it.
    pub usage: Usage,
}

/// What is done to one variable.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct VariableUse {
    /// Its mangled name.
    pub name: String,
    /// What is done to it.
    pub usage: Usage,
}

bitflags::bitflags! {
    /// What may be done through a pointer.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct Usage: u8 {
        /// Memory is read.
        const READ = 1;
        /// Memory is written.
        const WRITE = 2;
        /// Some access is atomic.
        const ATOMIC = 4;
        /// Some access, or the argument, is volatile. `READ` and `WRITE` are then set too.
        const VOLATILE = 8;
        /// The pointer may be stored where a later kernel or the host can find it.
        const ESCAPES = 16;
    }
}

impl Usage {
    /// The reading and writing part.
    pub fn access(self) -> Access {
        Access::new(self.contains(Self::READ), self.contains(Self::WRITE))
    }
}

impl From<Access> for Usage {
    fn from(access: Access) -> Self {
        let mut usage = Self::empty();
        usage.set(Self::READ, access.reads());
        usage.set(Self::WRITE, access.writes());
        usage
    }
}

/// One atomic operation in SPIR-V or bitcode.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Atomic {
    /// The function that holds it.
    pub function: String,
    /// The operation as the module spells it, such as `AtomicIAdd` or `atomicrmw add`.
    pub operation: &'static str,
    /// Where it can land.
    pub spaces: Spaces,
    /// What rules out the other spaces.
    pub reason: &'static str,
}

bitflags::bitflags! {
    /// The memories that an address can lie in.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct Spaces: u8 {
        /// Device or host memory.
        const GLOBAL = 1;
        /// LDS.
        const LOCAL = 2;
        /// Scratch.
        const PRIVATE = 4;
    }
}

impl Spaces {
    /// `global`, `local` and `private`, for those that are set.
    pub fn names(self) -> impl Iterator<Item = &'static str> {
        let all = [(Self::GLOBAL, "global"), (Self::LOCAL, "local"), (Self::PRIVATE, "private")];
        all.into_iter().filter(move |&(space, _)| self.contains(space)).map(|(_, name)| name)
    }
}
