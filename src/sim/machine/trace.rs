//! Decoded code: runs of steps with one entry and several exits, made on first use and kept.

use std::sync::OnceLock;

use super::lower::Lowering;
use super::maths::environment::Direction;
use super::registers::{Registers, Word, slot};
use super::simd::Vectors;
use super::step::{Exit, Step};
use crate::code::Image;
use crate::isa::{Decoder, Indexed, Inst, Kind, Reg, Type};

/// A trace ends here at the latest, which bounds the stack where handlers call each other.
const MOST_STEPS: usize = 400;
/// Past this, a trace ends at the next branch, so that little code is decoded twice.
const ENOUGH_STEPS: usize = 48;
const DWORDS_IN_PAGE: usize = 128;

/// The state of a wave that steps are made for: its mode, its size and gfx9's register indexing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Variant(u32);

impl Variant {
    pub const SKIPS_VECTORS: u32 = 1 << 28;
    const MODE: u32 = 0xff | Self::SKIPS_VECTORS;
    const WAVE64: u32 = 1 << 8;
    const INDEXED_SOURCE: u32 = 1 << 9;
    const INDEXED_DESTINATION: u32 = 1 << 10;

    pub fn new(mode: u32, wave_size: u8) -> Self {
        Self(mode & Self::MODE | if wave_size == 64 { Self::WAVE64 } else { 0 })
    }

    #[inline(always)]
    pub fn of(registers: &Registers) -> Self {
        Self(registers.scalar(slot::MODE) & Self::MODE | registers.scalar(slot::VARIANT))
    }

    /// What [`slot::VARIANT`] holds.
    pub fn beside_mode(self) -> u32 {
        self.0 & !Self::MODE
    }

    pub fn halves(self) -> u8 {
        if self.0 & Self::WAVE64 == 0 { 1 } else { 2 }
    }

    pub fn skips_vectors(self) -> bool {
        self.0 & Self::SKIPS_VECTORS != 0
    }

    pub fn with_indexing(self, source: bool, destination: bool) -> Self {
        let kept = self.0 & (Self::MODE | Self::WAVE64);
        Self(kept | (u32::from(source) * Self::INDEXED_SOURCE) | (u32::from(destination) * Self::INDEXED_DESTINATION))
    }

    /// Which registers of a move are indexed, and by what.
    pub fn indexing(self) -> Option<(Indexed, Word)> {
        let indexed = match (self.0 & Self::INDEXED_SOURCE != 0, self.0 & Self::INDEXED_DESTINATION != 0) {
            (false, false) => return None,
            (true, false) => Indexed::Source,
            (false, true) => Indexed::Destination,
            (true, true) => Indexed::Both,
        };
        Some((indexed, Word::of(Reg::M0, 1)))
    }

    /// The mode, shifted so that the fields for `ty` are where those for `F32` were.
    fn mode_for(self, ty: Type) -> u32 {
        self.0 >> if ty == Type::F32 { 0 } else { 2 }
    }

    pub fn direction(self, ty: Type) -> Direction {
        Direction::from_mode(self.mode_for(ty))
    }

    pub fn rounds_to_nearest(self) -> bool {
        self.0 & 15 == 0
    }

    pub fn keeps_denormal_sources(self, ty: Type) -> bool {
        self.mode_for(ty) & 16 != 0
    }

    pub fn keeps_denormal_results(self, ty: Type) -> bool {
        self.mode_for(ty) & 32 != 0
    }
}

pub(super) struct Trace {
    pub address: u64,
    pub variant: Variant,
    /// The last one always stops.
    pub steps: Box<[Step]>,
    /// The same code for another variant.
    other: Slot,
}

type Slot = OnceLock<Box<Trace>>;

/// The traces of one loaded code object, by address. Looking one up takes no lock.
pub(super) struct Traces {
    base: u64,
    vectors: Vectors,
    first_address: u64,
    pages: Box<[OnceLock<Box<[Slot; DWORDS_IN_PAGE]>>]>,
}

impl Traces {
    pub fn new(image: &Image, base: u64, vectors: Vectors) -> Self {
        let code = || image.segments().iter().filter(|segment| segment.executable);
        let first_address = code().next().map_or(0, |first| first.address);
        let end = code().next_back().map_or(0, |last| last.address + last.bytes.len() as u64);
        // A step has only 32 bits for its address.
        let dwords = end.min(u32::MAX.into()).saturating_sub(first_address).div_ceil(4) as usize;
        Self {
            base,
            vectors,
            first_address,
            pages: (0..dwords.div_ceil(DWORDS_IN_PAGE)).map(|_| OnceLock::new()).collect(),
        }
    }

    /// The trace that starts at `address` in the code object, if there is code there.
    #[inline]
    pub fn get(&self, image: &Image, address: u64, variant: Variant) -> Option<&Trace> {
        let dword = address.wrapping_sub(self.first_address).rotate_right(2) as usize;
        let page = self.pages.get(dword / DWORDS_IN_PAGE)?;
        let mut slot = &page.get_or_init(|| Box::new(std::array::from_fn(|_| OnceLock::new())))[dword % DWORDS_IN_PAGE];
        loop {
            let trace = slot.get_or_init(|| self.make(image, address, variant));
            if trace.variant == variant {
                return Some(trace);
            }
            slot = &trace.other;
        }
    }

    #[cold]
    fn make(&self, image: &Image, address: u64, variant: Variant) -> Box<Trace> {
        let mut lowering = Lowering::new(variant, self.vectors, self.base, address);
        for count in 1.. {
            let Some(inst) = decode(image, lowering.next_address(), variant) else {
                lowering.exit(Exit::Unsupported);
                break;
            };
            if !lowering.append(&inst) {
                break;
            }
            let most = if matches!(inst.kind, Kind::Branch { .. }) { ENOUGH_STEPS } else { MOST_STEPS };
            if lowering.steps.len() >= most || count >= 2 * MOST_STEPS {
                lowering.exit(Exit::Goto(lowering.next_address()));
                break;
            }
        }
        Box::new(Trace { address, variant, steps: lowering.steps.into(), other: OnceLock::new() })
    }
}

pub(super) fn decode(image: &Image, address: u64, variant: Variant) -> Option<Inst> {
    let decoder = Decoder::new(image.target(), 32 * variant.halves())?;
    Some(decoder.decode(image.code_at(address)?, address))
}

/// Whether the simulator can execute `inst`, as decoded for waves of `wave_size` lanes.
pub fn can_execute(inst: &Inst, wave_size: u8) -> bool {
    let mut lowering = Lowering::new(Variant::new(0xf0, wave_size), Vectors::Portable, 0, 0);
    lowering.append(inst);
    !matches!(lowering.steps.last(), Some(Step { detail: super::step::Detail::Exit(Exit::Unsupported), .. }))
}
