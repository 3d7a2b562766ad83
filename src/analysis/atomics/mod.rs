//! The memories that each atomic instruction can reach, and the cheapest path that is right for it.
//!
//! Only a flat address is in doubt. It is private only if the wave has scratch that flat accesses can reach, and some
//! instruction joins a scratch offset to the private aperture: no other kernel's private address means anything here.

mod dropped;
mod search;
mod site;

use std::ops::Range;

pub use self::dropped::{DroppedAtomic, dropped_atomic, possibly_dropped_atomic};
pub use self::search::sites_to_check;
pub use self::site::{AtomicPath, AtomicReason, AtomicSite};
use super::walk::walk_alone;
use crate::code::{Descriptor, Image, Kernel, Processor, Spaces, Symbol, SymbolKind};
use crate::isa::{Access, Backing, Decoder, Inst, Kind, Memory, Space, drops_atomic};

/// The first bytes of the segment that holds the rewriter's checks: two `s_nop`s that no compiler emits.
pub const CHECKS_MARK: [u8; 8] = *b"hi\x80\xbfps\x80\xbf";

/// An atomic instruction that a kernel reaches, and what following its address showed in all calling contexts.
#[derive(Clone, Copy, Debug)]
pub(super) struct Found {
    pub address: u64,
    pub inst: Inst,
    /// Where the address can lead: everywhere, if its origin is unknown.
    pub spaces: Spaces,
    /// Whether the execution mask or the branches taken keep private addresses away.
    pub guarded: bool,
    /// Whether the address, if it is global, derives from an argument or a variable rather than from a load.
    pub known_target: bool,
}

/// How much of a kernel's code was followed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Coverage {
    /// All of it. The flag says whether it uses the private aperture for more than comparisons.
    Complete { makes_private_address: bool },
    /// Not all of it, so each function was looked at alone.
    Abandoned,
}

/// Whether a flat address can lead to this kernel's scratch at all.
fn has_flat_scratch(descriptor: &Descriptor, processor: Processor) -> bool {
    descriptor.private_segment && (processor.has_architected_scratch() || descriptor.sgprs.flat_scratch_init.is_some())
}

/// The sites of the kernel with this descriptor, by rising address. `found` has one entry for each instruction.
pub(super) fn classify(
    image: &Image,
    descriptor: &Descriptor,
    mut found: Vec<Found>,
    coverage: Coverage,
) -> Vec<AtomicSite> {
    let processor = image.target().processor;
    found.sort_by_key(|site| site.address);

    for site in &mut found {
        site.guarded |= image.segment_at(site.address).is_some_and(|segment| segment.bytes.starts_with(&CHECKS_MARK));
    }
    let private = match coverage {
        _ if !has_flat_scratch(descriptor, processor) => AtomicReason::NoScratch,
        Coverage::Complete { makes_private_address: false } => AtomicReason::NoPrivateAddress,
        Coverage::Complete { makes_private_address: true } => AtomicReason::PrivateAddress,
        Coverage::Abandoned => AtomicReason::UnknownCode,
    };
    found.iter().filter_map(|found| site(found, processor, private)).collect()
}

/// `private` is what the kernel as a whole says about private addresses.
fn site(found: &Found, processor: Processor, private: AtomicReason) -> Option<AtomicSite> {
    let Kind::Memory(memory) = found.inst.kind else { return None };
    let Access::Atomic(operation) = memory.access else { return None };
    let is_excluded = matches!(private, AtomicReason::NoScratch | AtomicReason::NoPrivateAddress);
    let without_private = found.spaces - Spaces::PRIVATE;
    let (spaces, reason) = match memory.space {
        Space::Local => (Spaces::LOCAL, AtomicReason::Instruction),
        Space::Private => (Spaces::PRIVATE, AtomicReason::Instruction),
        Space::Global | Space::Buffer => (Spaces::GLOBAL, AtomicReason::Instruction),
        Space::Flat if found.guarded && !without_private.is_empty() => (without_private, AtomicReason::Guard),
        Space::Flat if found.spaces == without_private && found.known_target => (found.spaces, AtomicReason::Origin),
        Space::Flat if is_excluded => (without_private, private),
        Space::Flat if found.spaces == without_private => (found.spaces, AtomicReason::OutOfReach),
        Space::Flat => (found.spaces, private),
    };
    let path = if spaces.contains(Spaces::PRIVATE) && drops_atomic(processor, operation, memory.ty, Backing::Private) {
        AtomicPath::Checked
    } else if reason == AtomicReason::Guard {
        AtomicPath::Guarded
    } else if spaces.contains(Spaces::GLOBAL) && !found.known_target {
        AtomicPath::Host
    } else {
        AtomicPath::Fast
    };
    Some(AtomicSite {
        address: found.address,
        mnemonic: found.inst.mnemonic,
        operation,
        ty: memory.ty,
        spaces,
        path,
        reason,
    })
}

/// Every atomic in the kernel's body and in any function: unknown code may call each of them with any arguments.
pub(super) fn sweep(kernel: &Kernel, image: &Image, descriptor: &Descriptor) -> Vec<Found> {
    let mut found = sweep_body(kernel, image, descriptor);
    found.extend(sweep_functions(kernel, image, descriptor));
    found
}

fn sweep_body(kernel: &Kernel, image: &Image, descriptor: &Descriptor) -> Vec<Found> {
    let body = match image.symbol_at(descriptor.entry) {
        Some(symbol) => Some(symbol.range()),
        None => code_pieces(image).into_iter().map(|(range, _)| range).find(|range| range.contains(&descriptor.entry)),
    };
    body.map(|body| sweep_piece(kernel, image, descriptor, body, descriptor.start())).unwrap_or_default()
}

fn sweep_functions(kernel: &Kernel, image: &Image, descriptor: &Descriptor) -> Vec<Found> {
    let mut found = Vec::new();
    for (range, is_kernel) in code_pieces(image) {
        if !is_kernel && !range.contains(&descriptor.entry) {
            let entry = range.start;
            found.extend(sweep_piece(kernel, image, descriptor, range, entry));
        }
    }
    found
}

/// The atomics in `range`, by rising address. What can be said of one comes from the function at `entry` alone.
fn sweep_piece(kernel: &Kernel, image: &Image, descriptor: &Descriptor, range: Range<u64>, entry: u64) -> Vec<Found> {
    let processor = image.target().processor;
    let mut found = Vec::new();
    let Some(decoder) = Decoder::new(processor, descriptor.wave_size) else { return found };
    let code = image.code_at(range.start).unwrap_or_default();
    let code = code.get(..(range.end - range.start) as usize).unwrap_or(code);
    let mut has_flat = false;
    decoder.visit(code, range.start, |address, inst| {
        if let Kind::Memory(Memory { access: Access::Atomic(_), space, .. }) = inst.kind {
            has_flat |= space == Space::Flat;
            found.push(Found { address, inst: *inst, spaces: Spaces::all(), guarded: false, known_target: false });
        }
    });
    if !has_flat || !has_flat_scratch(descriptor, processor) {
        return found;
    }
    let mut visits = walk_alone(kernel, descriptor, image, entry).unwrap_or_default();
    visits.sort_by_key(|visit| visit.at);
    for visits in visits.chunk_by(|a, b| a.at == b.at) {
        if let Ok(index) = found.binary_search_by_key(&visits[0].at, |site| site.address) {
            found[index].guarded = visits.iter().all(|visit| visit.guarded);
            found[index].spaces.set(Spaces::PRIVATE, visits.iter().any(|visit| visit.may_be_private));
        }
    }
    found
}

/// Whether the symbol is a kernel's body, which no code calls.
fn is_kernel(image: &Image, symbol: &Symbol) -> bool {
    symbol.size != 0 && symbol.exported && image.symbol(&format!("{}.kd", symbol.name())).is_some()
}

/// All the code, cut at each function's start and end, and whether each piece is a kernel's body. A stripped object
/// names only its kernels, so there one piece may hold several functions.
pub fn code_pieces(image: &Image) -> Vec<(Range<u64>, bool)> {
    let mut pieces = Vec::new();
    for segment in image.segments().iter().filter(|segment| segment.executable) {
        let mut start = segment.address;
        let end = segment.address + segment.bytes.len() as u64;
        for symbol in image.symbols().iter().filter(|symbol| symbol.kind == SymbolKind::Function) {
            if (start..end).contains(&symbol.address) {
                let function = symbol.address..symbol.range().end.min(end);
                pieces.push((std::mem::replace(&mut start, function.end)..function.start, false));
                pieces.push((function, is_kernel(image, symbol)));
            }
        }
        pieces.push((start..end, false));
    }
    pieces.retain(|(range, _)| !range.is_empty());
    pieces
}
