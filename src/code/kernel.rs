//! The description of a kernel, the same for machine code, SPIR-V and bitcode.

use std::fmt;

use super::{Descriptor, Plain, Summary, demangle};

/// One kernel of a [`CodeObject`](super::CodeObject).
#[derive(Clone, Debug, PartialEq)]
pub struct Kernel {
    /// The mangled name, by which HIP finds it.
    pub name: String,
    /// The arguments that the caller passes, in order. Each lies inside `kernarg_size`.
    pub args: Vec<Arg>,
    /// The arguments that the runtime fills in. Each lies inside `kernarg_size`. Only machine code lists them.
    pub hidden: Vec<HiddenArg>,
    /// Bytes in the argument segment, hidden arguments included.
    pub kernarg_size: u32,
    /// The alignment of the argument segment.
    pub kernarg_align: u32,
    /// The most work-items that a workgroup may have.
    pub max_workgroup_size: u32,
    /// The only workgroup size allowed, if the source fixes one.
    pub required_workgroup_size: Option<[u32; 3]>,
    /// Whether the code counts on every workgroup being whole, so that the runtime refuses a grid with partial ones.
    pub uniform_workgroups: bool,
    /// What the kernel runs.
    pub body: Body,
}

/// What is known of a kernel's code.
#[derive(Clone, Debug, PartialEq)]
pub enum Body {
    /// Machine code, in the object's [`Image`](super::Image).
    Machine(Descriptor),
    /// No machine code, only what SPIR-V or bitcode shows the kernel to do.
    Portable(Summary),
}

impl Kernel {
    /// The descriptor, if the kernel has machine code.
    pub fn descriptor(&self) -> Option<&Descriptor> {
        match &self.body {
            Body::Machine(descriptor) => Some(descriptor),
            Body::Portable(_) => None,
        }
    }

    /// What the kernel does, if it has no machine code.
    pub fn summary(&self) -> Option<&Summary> {
        match &self.body {
            Body::Machine(_) => None,
            Body::Portable(summary) => Some(summary),
        }
    }

    /// Where the last explicit argument ends.
    pub fn explicit_size(&self) -> u32 {
        self.args.iter().map(|arg| arg.offset + arg.size).max().unwrap_or(0)
    }

    /// The index of the explicit argument that holds the byte at `offset`.
    pub fn arg_at(&self, offset: u32) -> Option<usize> {
        self.args.iter().position(|arg| offset.wrapping_sub(arg.offset) < arg.size)
    }

    /// The hidden argument of this kind, if the kernel takes it.
    pub fn hidden_arg(&self, kind: Hidden) -> Option<&HiddenArg> {
        self.hidden.iter().find(|arg| arg.kind == kind)
    }

    /// The demangled name, as [`Plain`] text.
    pub fn display_name(&self) -> String {
        Plain(&demangle(&self.name)).to_string()
    }
}

/// An argument that the caller passes.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Arg {
    /// Its byte offset in the argument segment.
    pub offset: u32,
    /// Its size in bytes.
    pub size: u32,
    /// How it is passed.
    pub kind: ArgKind,
    /// Its name in the source, where recorded.
    pub name: Option<Box<str>>,
    /// Its type in the source, where recorded.
    pub type_name: Option<Box<str>>,
    /// The address space that a pointer points into.
    pub address_space: Option<AddressSpace>,
    /// The alignment of what a [`ArgKind::DynamicSharedPointer`] points at.
    pub pointee_align: Option<u32>,
    /// The qualifiers of its type. `const` proves nothing.
    pub qualifiers: Qualifiers,
    /// The access qualifier in the source. It is not a proof.
    pub declared: Option<Fact>,
    /// What a compiler proved, or following the pointer showed, about accesses through this very pointer.
    /// It is never set on a by-value argument, and says nothing about pointers stored in the memory pointed at.
    pub proved: Option<Fact>,
}

impl Arg {
    /// Whether the argument is the address of memory that outlives the launch.
    pub fn is_memory(&self) -> bool {
        matches!(self.kind, ArgKind::GlobalBuffer | ArgKind::Image | ArgKind::Pipe | ArgKind::Queue)
    }

    /// Whether the argument is volatile: its memory never loses a copy.
    pub fn is_volatile(&self) -> bool {
        self.qualifiers.contains(Qualifiers::VOLATILE)
    }

    /// The access that can be relied on without looking at machine code. With no proof, or for a volatile argument,
    /// that is read and write. The qualifier of an image counts, since no cast removes it; that of a pipe does not,
    /// since reading a pipe changes it.
    pub fn access(&self) -> Fact {
        let known = match self.kind {
            _ if self.is_volatile() => self.proved.map(|fact| Fact { access: Access::ReadWrite, ..fact }),
            ArgKind::Image => self.declared,
            ArgKind::Pipe => None,
            _ => self.proved,
        };
        known.unwrap_or(Fact::ASSUMED)
    }
}

/// An argument that the runtime fills in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct HiddenArg {
    /// Its byte offset in the argument segment.
    pub offset: u32,
    /// Its size in bytes.
    pub size: u32,
    /// What goes there.
    pub kind: Hidden,
}

/// An access, and who says so.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize)]
pub struct Fact {
    /// What may be done through the pointer.
    pub access: Access,
    /// Where that comes from.
    pub source: Source,
}

impl Fact {
    /// The answer when nothing is known.
    pub const ASSUMED: Self = Self { access: Access::ReadWrite, source: Source::Assumed };
}

/// Defines an enum whose variants have fixed spellings.
macro_rules! spelled {
    ($(#[$meta:meta])* $name:ident { $($(#[$variant_meta:meta])* $variant:ident = $text:literal,)* }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize)]
        pub enum $name {
            $(#[doc = concat!("`", $text, "`.")] $(#[$variant_meta])* #[serde(rename = $text)] $variant,)*
        }

        impl $name {
            /// The spelling in metadata and in JSON.
            pub fn as_str(self) -> &'static str {
                match self { $(Self::$variant => $text,)* }
            }

            /// The value with this spelling.
            pub fn from_name(name: &[u8]) -> Option<Self> {
                $(if name == $text.as_bytes() { return Some(Self::$variant); })*
                None
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(self.as_str())
            }
        }
    };
}

spelled! {
    /// What may be done to memory. Write-only does not mean overwritten.
    Access {
        None = "none",
        ReadOnly = "read_only",
        WriteOnly = "write_only",
        ReadWrite = "read_write",
    }
}

impl Access {
    /// The access that allows exactly these.
    pub fn new(reads: bool, writes: bool) -> Self {
        [Self::None, Self::ReadOnly, Self::WriteOnly, Self::ReadWrite][usize::from(reads) + 2 * usize::from(writes)]
    }

    /// Whether memory may be read.
    pub fn reads(self) -> bool {
        matches!(self, Self::ReadOnly | Self::ReadWrite)
    }

    /// Whether memory may be written.
    pub fn writes(self) -> bool {
        matches!(self, Self::WriteOnly | Self::ReadWrite)
    }

    /// What either allows.
    pub fn union(self, other: Self) -> Self {
        Self::new(self.reads() || other.reads(), self.writes() || other.writes())
    }

    /// What both allow.
    pub fn intersection(self, other: Self) -> Self {
        Self::new(self.reads() && other.reads(), self.writes() && other.writes())
    }
}

spelled! {
    /// Where a fact comes from.
    Source {
        /// The code object's note.
        Metadata = "metadata",
        /// The machine code.
        Analysis = "analysis",
        /// SPIR-V decorations and instructions.
        Spirv = "spirv",
        /// LLVM attributes and instructions.
        Bitcode = "bitcode",
        /// Nowhere: it is the conservative answer.
        Assumed = "assumed",
    }
}

spelled! {
    /// How an explicit argument is passed.
    #[derive(Default)]
    ArgKind {
        /// A number or a struct, which may hold pointers.
        #[default]
        ByValue = "by_value",
        /// A pointer to global, constant or generic memory.
        GlobalBuffer = "global_buffer",
        /// An offset in LDS.
        DynamicSharedPointer = "dynamic_shared_pointer",
        Sampler = "sampler",
        Image = "image",
        Pipe = "pipe",
        Queue = "queue",
    }
}

spelled! {
    /// The address space of a pointer argument.
    AddressSpace {
        Global = "global",
        Generic = "generic",
        Constant = "constant",
        Local = "local",
        Private = "private",
        Region = "region",
    }
}

spelled! {
    /// What the runtime puts in a hidden argument.
    Hidden {
        BlockCountX = "hidden_block_count_x",
        BlockCountY = "hidden_block_count_y",
        BlockCountZ = "hidden_block_count_z",
        GroupSizeX = "hidden_group_size_x",
        GroupSizeY = "hidden_group_size_y",
        GroupSizeZ = "hidden_group_size_z",
        RemainderX = "hidden_remainder_x",
        RemainderY = "hidden_remainder_y",
        RemainderZ = "hidden_remainder_z",
        GlobalOffsetX = "hidden_global_offset_x",
        GlobalOffsetY = "hidden_global_offset_y",
        GlobalOffsetZ = "hidden_global_offset_z",
        GridDims = "hidden_grid_dims",
        /// Padding.
        None = "hidden_none",
        PrintfBuffer = "hidden_printf_buffer",
        HostcallBuffer = "hidden_hostcall_buffer",
        MultigridSyncArg = "hidden_multigrid_sync_arg",
        HeapV1 = "hidden_heap_v1",
        DefaultQueue = "hidden_default_queue",
        CompletionAction = "hidden_completion_action",
        DynamicLdsSize = "hidden_dynamic_lds_size",
        PrivateBase = "hidden_private_base",
        SharedBase = "hidden_shared_base",
        QueuePtr = "hidden_queue_ptr",
        /// Any kind newer than this list.
        Unknown = "hidden_unknown",
    }
}

bitflags::bitflags! {
    /// The qualifiers of an argument's type.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct Qualifiers: u8 {
        /// `const`.
        const CONST = 1;
        /// `restrict`, `noalias` or `NoAlias`.
        const RESTRICT = 2;
        /// Declared `volatile`, or accessed so in SPIR-V or bitcode.
        const VOLATILE = 4;
    }
}
