//! The atomics that hardware silently drops.

use super::{Atomic, Type};
use crate::code::Processor;

/// The kinds of memory that differ in which atomics work on them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Backing {
    /// Coarse-grained memory, wherever it lives: `hipMalloc`, or host memory that is not coherent.
    Coarse,
    /// Fine-grained memory of the device that runs the kernel.
    FineDevice,
    /// Fine-grained memory across the bus: pinned, registered or managed host memory, or another device's.
    FineRemote,
    /// A lane's scratch memory, reached by a flat address.
    Private,
}

/// Whether `processor` drops this atomic on this kind of memory: the memory stays as it was, and the lane gets 0.
///
/// The bus is taken to be PCIe, which carries only integer add, swap and compare-and-swap. gfx942 and gfx12 do the
/// rest in their own cache, which is atomic on the device but not against the host.
pub fn drops_atomic(processor: Processor, operation: Atomic, ty: Type, backing: Backing) -> bool {
    let falls_back = processor.major >= 12 || (processor.major == 9 && processor.minor >= 4);
    match backing {
        Backing::Coarse => false,
        Backing::Private => ty.bits() == 64,
        Backing::FineDevice | Backing::FineRemote if falls_back => false,
        Backing::FineDevice => ty.is_float(),
        Backing::FineRemote => ty.is_float() || !matches!(operation, Atomic::Add | Atomic::Swap | Atomic::CompareSwap),
    }
}
