//! The checks at launch: atomics against the kind of memory that they land in.

use std::fmt;
use std::ops::Range;

use super::AtomicSite;
use crate::analysis::bounds::ANYWHERE;
use crate::analysis::{AtomicTarget, Footprint, Via};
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
    /// Whether its pointer lands in that memory. If not, nothing rules out that it does.
    pub certain: bool,
}

impl DroppedAtomic {
    fn new(kernel: &Kernel, via: Via, site: AtomicSite, processor: Processor, backing: Backing, certain: bool) -> Self {
        let argument = match via {
            Via::Argument(offset) | Via::Table(offset) => kernel.arg_at(offset),
            Via::Variable | Via::Address => None,
        };
        let argument_name = argument.and_then(|index| kernel.args[index].name.clone());
        Self { kernel: kernel.display_name(), argument, argument_name, site, processor, backing, certain }
    }
}

/// The site of an instruction, if `processor` drops that on some kind of global memory.
fn site_at_risk(sites: &[AtomicSite], instruction: u64, processor: Processor) -> Option<AtomicSite> {
    let site = sites[sites.binary_search_by_key(&instruction, |site| site.address).ok()?];
    drops_atomic(processor, site.operation, site.ty, Backing::FineRemote).then_some(site)
}

/// An address in the allocation that an atomic is meant for.
fn aim(target: &AtomicTarget, args: &[u8]) -> Option<u64> {
    let pointer = match target.via {
        Via::Argument(offset) => args.get(offset as usize..)?.first_chunk().copied().map(u64::from_le_bytes),
        Via::Table(_) | Via::Variable | Via::Address => None,
    };
    match &target.range {
        // A pointer to the start of one allocation also names the one that ends there.
        Some(range) if pointer != Some(range.end) => Some(range.start),
        _ => pointer,
    }
}

/// The first of a launch's atomics that `processor` would drop, among those whose pointer is known: an argument, a
/// variable, or an entry of a table that [`DeviceMemory`](crate::analysis::DeviceMemory) has shown.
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
        let site = site_at_risk(sites, target.instruction, processor)?;
        let backing = backing(aim(target, args)?);
        drops_atomic(processor, site.operation, site.ty, backing)
            .then(|| DroppedAtomic::new(kernel, target.via, site, processor, backing, true))
    })
}

/// The first of a launch's atomics that could land in memory where `processor` would drop it, whether its target is
/// named, only reachable or unknown. It is worth one warning, and no refusal.
///
/// `has_memory` says whether any memory of a kind overlaps a range. It is not called on processors that drop nothing.
pub fn possibly_dropped_atomic(
    kernel: &Kernel,
    processor: Processor,
    sites: &[AtomicSite],
    footprint: &Footprint,
    has_memory: &dyn Fn(Backing, Range<u64>) -> bool,
) -> Option<DroppedAtomic> {
    let named = footprint.atomics.iter().map(|it| (it.instruction, it.range.clone().unwrap_or(ANYWHERE), it.via));
    let reachable =
        footprint.reachable_atomics.iter().map(|(instruction, it)| (*instruction, it.range.clone(), it.via));
    named.chain(reachable).find_map(|(instruction, range, via)| {
        let site = site_at_risk(sites, instruction, processor)?;
        let drops =
            |backing| drops_atomic(processor, site.operation, site.ty, backing) && has_memory(backing, range.clone());
        let backing = [Backing::FineRemote, Backing::FineDevice].into_iter().find(|&backing| drops(backing))?;
        Some(DroppedAtomic::new(kernel, via, site, processor, backing, false))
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
        let leads = if self.certain { "leads" } else { "may lead" };
        let place = if self.backing == Backing::FineDevice { "device" } else { "host or peer" };
        let AtomicSite { mnemonic, address, .. } = self.site;
        write!(
            f,
            " {leads} to fine-grained {place} memory, where {} silently drops the atomic {mnemonic} at {address:#x}; use \
             coarse-grained memory (hipMalloc, hipHostMallocNonCoherent or hipMemAdviseSetCoarseGrain), or compile the \
             atomic to a compare-and-swap loop (-fatomic-fine-grained-memory -fatomic-remote-memory, and no \
             -munsafe-fp-atomics)",
            self.processor
        )
    }
}
