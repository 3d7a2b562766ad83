//! The bytes that one launch touches, in absolute addresses.

use std::ops::Range;

use super::{Cause, StridedRange};

/// The arguments and shape of one launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Launch<'a> {
    /// The explicit arguments, laid out as in the argument segment. Missing bytes count as zero.
    pub args: &'a [u8],
    /// Workgroups in x, y and z, a partial last one included.
    pub grid: [u32; 3],
    /// Work-items in each workgroup.
    pub block: [u32; 3],
    /// Work-items in the last workgroup of each dimension if it is partial, else 0. Only launches that count their
    /// grid in work-items can have any.
    pub partial: [u32; 3],
}

impl<'a> Launch<'a> {
    /// A launch of whole workgroups.
    #[inline]
    pub fn new(args: &'a [u8], grid: [u32; 3], block: [u32; 3]) -> Self {
        Self { args, grid, block, partial: [0; 3] }
    }

    /// The eight bytes at `offset` of the arguments.
    #[inline]
    pub(crate) fn word(&self, offset: u32) -> u64 {
        let rest = self.args.get(offset as usize..).unwrap_or_default();
        rest.first_chunk().map_or_else(
            || rest.iter().rfold(0, |word, &byte| word << 8 | u64::from(byte)),
            |word| u64::from_le_bytes(*word),
        )
    }
}

/// What the caller knows about device memory.
pub trait DeviceMemory {
    /// Calls `visit` with each allocation that overlaps `range`, without its padding.
    fn allocations(&self, range: Range<u64>, visit: &mut dyn FnMut(Range<u64>));

    /// Where the variable with this mangled name, of the kernel's own code object, lies. Accesses to a variable
    /// without an answer are left out of the footprint.
    fn variable(&self, _name: &str) -> Option<Range<u64>> {
        None
    }

    /// Fills `bytes` with what the kernel will find at `address`, and says whether it did. It must refuse unless it
    /// knows those bytes and no unfinished work can write them. The range lies in one allocation or variable.
    fn read_table(&self, _address: u64, _bytes: &mut [u8]) -> bool {
        false
    }
}

/// What leads a kernel to some bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Via {
    /// The pointer at this byte offset of the arguments. [`Kernel::arg_at`](crate::code::Kernel::arg_at) names it.
    Argument(u32),
    /// A pointer in a table that the pointer at this offset leads to.
    Table(u32),
    /// A variable, or a pointer held in one.
    Variable,
    /// An address computed from numbers alone.
    Address,
}

/// Some bytes, and how the kernel comes to them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Touch {
    /// The bytes. If they are bounded, they may span several allocations, and bytes outside any.
    pub region: StridedRange,
    /// What leads to them.
    pub via: Via,
    /// False if the code sets no useful bound, so that the region is what the pointer's allocation allows.
    pub bounded: bool,
}

/// Bytes that some loads of one size have read once the kernel ends without a fault.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SureRead {
    /// The bytes.
    pub region: StridedRange,
    /// The byte offset, in the arguments, of the pointer that leads to them.
    pub pointer: u32,
    /// The size of each load. Compilers widen loads, so all but its first byte may be more than the source asks for.
    pub load_bytes: u32,
}

/// Addresses that an access's arithmetic allows, beyond the bytes that it names.
///
/// It counts only for memory whose address the program or a kernel can know. It is a range and no list of allocations,
/// so that it costs the same however many there are.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Reachable {
    /// The addresses. They may include the named bytes.
    pub range: Range<u64>,
    /// What leads to them.
    pub via: Via,
}

/// Where one atomic instruction may land.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct AtomicTarget {
    /// The address of the instruction.
    pub instruction: u64,
    /// The bytes, or `None` if they are unknown.
    pub range: Option<Range<u64>>,
    /// What leads to them.
    pub via: Via,
}

/// What one launch does to memory.
///
/// `reads`, `writes` and `sure_writes` are the *named* bytes: those in the allocations that the pointers land in, and
/// those that exact bounds point to. For an allocation whose address has not escaped, they are all that counts. Entries of one list may overlap, also when they come through different arguments.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Footprint {
    /// Bytes that may be read. Each region is contiguous.
    pub reads: Vec<Touch>,
    /// Bytes that may be written, `sure_writes` included. A region's hull is a safe stand-in for it.
    pub writes: Vec<Touch>,
    /// Bytes that have been written once the kernel ends without a fault. Any part of them is a safe stand-in.
    pub sure_writes: Vec<Touch>,
    /// Whether a read with exact bounds may leave the allocation that its pointer lands in.
    /// [`Effects::sure_reads`](super::Effects::sure_reads) tells if it does.
    pub reads_outside: bool,
    /// Other bytes that may be read.
    pub reachable_reads: Vec<Reachable>,
    /// Other bytes that may be written.
    pub reachable_writes: Vec<Reachable>,
    /// Set if the kernel may also read any memory whose address has escaped, in this launch or before.
    pub unknown_reads: Option<Cause>,
    /// Set if it may also write such memory.
    pub unknown_writes: Option<Cause>,
    /// Whole allocations whose address the kernel may store, or may use in a way that the named bytes do not cover.
    /// They have escaped by the time that this launch's reachable and unknown accesses happen.
    pub escapes: Vec<Touch>,
    /// Whole allocations that it treats as volatile, which never lose a copy. They are in `reads` and `writes` too.
    pub volatile: Vec<Touch>,
    /// Where its atomics on global memory land. They are in `reads` and `writes` too.
    pub atomics: Vec<AtomicTarget>,
    /// Where else they may land, each with the address of its instruction.
    pub reachable_atomics: Vec<(u64, Reachable)>,
    /// Whether [`DeviceMemory::read_table`] was asked, so that the same launch may have another footprint next time.
    pub depends_on_tables: bool,
}

impl Footprint {
    /// Empties all lists, and keeps their memory.
    pub(super) fn clear(&mut self) {
        let Self {
            reads,
            writes,
            sure_writes,
            reads_outside,
            reachable_reads,
            reachable_writes,
            unknown_reads,
            unknown_writes,
            escapes,
            volatile,
            atomics,
            reachable_atomics,
            depends_on_tables: _,
        } = self;
        for touches in [reads, writes, sure_writes, escapes, volatile] {
            touches.clear();
        }
        reachable_reads.clear();
        reachable_writes.clear();
        atomics.clear();
        reachable_atomics.clear();
        *reads_outside = false;
        *unknown_reads = None;
        *unknown_writes = None;
    }
}
