//! What a kernel does to its arguments, whatever the launch.

use std::fmt;

use super::AtomicSite;
use super::program::Program;
use crate::code::{Access, Fact, Processor, Usage, VariableUse};
use crate::isa::Inst;

/// The steps after which a kernel becomes unknown. A step is one instruction in one pass over its loop or in one call of
/// its function, or a comparable amount of other work.
pub const WORK_LIMIT: u64 = 2_000_000;

/// Whether to rely on the access that the compiler recorded for each argument.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Metadata {
    /// Combine it with what the code shows.
    #[default]
    Use,
    /// Go by the code alone.
    Ignore,
}

/// What one kernel may do to memory. Making it reads all the kernel's code, so make it when first needed and keep it.
#[derive(Clone, Debug)]
pub struct Effects {
    /// One entry for each explicit argument, in order.
    pub args: Vec<ArgEffect>,
    /// The `__device__` and `__constant__` variables that the code names.
    pub variables: Vec<VariableUse>,
    /// The first read that belongs to no argument or variable. A launch may still resolve it, through a pointer table.
    pub unknown_reads: Option<Cause>,
    /// The first such write.
    pub unknown_writes: Option<Cause>,
    /// The atomic instructions that it reaches, by rising address.
    pub atomics: Vec<AtomicSite>,
    pub(super) relevant: Vec<u8>,
    pub(super) program: Program,
}

/// What is done through one argument.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ArgEffect {
    /// The access through all of its `pointers`, and who says so.
    pub fact: Fact,
    /// Its eight-byte words that are used as addresses or may escape, by rising offset: the argument itself if it is a
    /// pointer, or members of a struct. A by-value word is a pointer only in launches where it lands in an allocation.
    pub pointers: Vec<PointerEffect>,
    /// Set if the metadata and the code contradict each other. `fact` then allows what either does.
    pub disagreement: Option<Disagreement>,
}

/// What is done through one word of the arguments.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PointerEffect {
    /// The word's byte offset in the argument segment.
    pub offset: u32,
    /// Reads, writes, atomics and escapes.
    pub usage: Usage,
}

/// The code may do something through an argument that the compiler's record rules out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Disagreement {
    /// What the compiler recorded.
    pub metadata: Access,
    /// What the code shows.
    pub analysis: Access,
}

/// Why an access has no known origin.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Cause {
    /// The address and mnemonic of the instruction, in machine code.
    pub instruction: Option<(u64, String)>,
    /// What is wrong with it.
    pub obstacle: Obstacle,
}

/// What keeps an access, or a whole kernel, from being understood.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Obstacle {
    /// The address was loaded from memory.
    LoadedPointer,
    /// The address does not derive from an argument or a variable.
    NoOrigin,
    /// The address derives from the argument word at this offset, which in this launch lands in no allocation.
    NotAPointer(u32),
    /// The instruction accesses memory in a way that is not modelled.
    UnmodelledAccess,
    /// The bytes are not a known instruction.
    UnknownInstruction,
    /// No instruction of this processor is known.
    NoDecoder(Processor),
    /// The target of a call or jump is not known.
    UnknownCallee,
    /// A function calls itself.
    Recursion,
    /// The kernel is too large or too tangled.
    WorkLimit,
    /// What SPIR-V or bitcode gave as the reason.
    Declared(String),
}

impl Obstacle {
    /// Whether code runs past it of which nothing is known, not even that it comes back.
    pub(super) fn hides_code(&self) -> bool {
        match self {
            Self::LoadedPointer | Self::NoOrigin | Self::NotAPointer(_) | Self::UnmodelledAccess => false,
            Self::UnknownInstruction | Self::NoDecoder(_) | Self::UnknownCallee | Self::Recursion => true,
            Self::WorkLimit | Self::Declared(_) => true,
        }
    }
}

impl fmt::Display for Obstacle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::LoadedPointer => f.write_str("the address is loaded from memory"),
            Self::NoOrigin => f.write_str("the address derives from no argument or variable"),
            Self::NotAPointer(offset) => write!(f, "the argument at byte {offset} points into no known allocation"),
            Self::UnmodelledAccess => f.write_str("the instruction's addresses are not modelled"),
            Self::UnknownInstruction => f.write_str("the instruction is not known"),
            Self::NoDecoder(processor) => write!(f, "there is no decoder for {processor}"),
            Self::UnknownCallee => f.write_str("the target of the call is not known"),
            Self::Recursion => f.write_str("the call is recursive"),
            Self::WorkLimit => f.write_str("the kernel exceeds the work limit of the analysis"),
            Self::Declared(text) => f.write_str(text),
        }
    }
}

impl Cause {
    pub(super) fn at(address: u64, inst: &Inst, obstacle: Obstacle) -> Self {
        Self { instruction: Some((address, inst.mnemonic.to_string())), obstacle }
    }

    /// A cause that lies in no one instruction.
    pub(super) fn whole(obstacle: Obstacle) -> Self {
        Self { instruction: None, obstacle }
    }
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some((address, mnemonic)) = &self.instruction {
            write!(f, "`{mnemonic}` at {address:#x}: ")?;
        }
        self.obstacle.fmt(f)
    }
}

impl Effects {
    /// A mask over the explicit arguments: `0xff` for each byte that a footprint can depend on, else 0.
    ///
    /// Two launches have the same footprint if they agree in these bytes and in shape, the allocations and variables
    /// are where they were, and [`Footprint::depends_on_tables`](super::Footprint::depends_on_tables) is false.
    #[inline]
    pub fn relevant_bytes(&self) -> &[u8] {
        &self.relevant
    }
}
