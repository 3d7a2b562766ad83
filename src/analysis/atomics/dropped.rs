//! The check at launch: atomics against the kind of memory that they land in.

use std::fmt;

use super::AtomicSite;
use crate::analysis::{Footprint, Via};
use crate::code::{Kernel, Plain, Processor};
use crate::isa::{Backing, drops_atomic};

/// A launch in which the hardware would silently drop an atomic. It displays as the kernel, the argument and the remedy.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub struct DroppedAtomic {
    /// The kernel's demangled name.
    pub kernel: String,
    /// The index of the explicit argument that leads to the memory, if one does.
    pub argument: Option<usize>,
    /// The argument's name in the source, where recorded.
    pub argument_name: Option<Box<str>>,
    /// The instruction.
    pub site: AtomicSite,
    /// The processor that drops it.
    pub processor: Processor,
    /// The kind of memory.
    pub backing: Backing,
}

/// The first of a launch's atomics that `processor` would drop.
///
/// `sites` and `footprint` are those of `kernel`, and `args` are the launch's explicit arguments. `backing` gives the
/// kind of memory at an address, and `Coarse` where it is not known. It is not called on processors that drop nothing.
pub fn dropped_atomic(
    kernel: &Kernel,
    processor: Processor,
    sites: &[AtomicSite],
    args: &[u8],
    footprint: &Footprint,
    backing: &dyn Fn(u64) -> Backing,
) -> Option<DroppedAtomic> {
    footprint.atomics.iter().find_map(|target| {
        let site = sites[sites.binary_search_by_key(&target.instruction, |site| site.address).ok()?];
        let drops = |backing| drops_atomic(processor, site.operation, site.ty, backing);
        if !drops(Backing::FineRemote) {
            return None;
        }
        // The range may take in a neighbouring allocation, which the pointer itself does not.
        let address = match target.via {
            Via::Argument(offset) => u64::from_le_bytes(*args.get(offset as usize..)?.first_chunk()?),
            _ => target.range.as_ref()?.start,
        };
        let backing = Some(backing(address)).filter(|&backing| drops(backing))?;
        let argument = match target.via {
            Via::Argument(offset) | Via::Table(offset) => kernel.arg_at(offset),
            Via::Variable | Via::Address => None,
        };
        let argument_name = argument.and_then(|index| kernel.args[index].name.clone());
        Some(DroppedAtomic { kernel: kernel.display_name(), argument, argument_name, site, processor, backing })
    })
}

impl fmt::Display for DroppedAtomic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "kernel {}: ", self.kernel)?;
        match (self.argument, &self.argument_name) {
            (Some(index), Some(name)) => write!(f, "argument {index} ({})", Plain(name)),
            (Some(index), None) => write!(f, "argument {index}"),
            (None, _) => f.write_str("a variable or a loaded pointer"),
        }?;
        let place = if self.backing == Backing::FineDevice { "device" } else { "host or peer" };
        let AtomicSite { mnemonic, address, .. } = self.site;
        write!(
            f,
            " leads to fine-grained {place} memory, where {} silently drops the atomic {mnemonic} at {address:#x}; use \
             coarse-grained memory (hipMalloc, hipHostMallocNonCoherent or hipMemAdviseSetCoarseGrain), or compile the \
             atomic to a compare-and-swap loop (-fatomic-fine-grained-memory -fatomic-remote-memory, and no \
             -munsafe-fp-atomics)",
            self.processor
        )
    }
}
