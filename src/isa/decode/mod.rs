//! Bytes to instructions: where each encoding keeps its opcode and its operands.

mod dual;
mod image;
mod lower;
mod matrix;
mod memory;
mod opaque;
mod operands;
mod packed;
mod scalar;
mod vector;

use std::fmt;
use std::sync::OnceLock;

use self::operands::{LITERAL, LONG_LITERAL};
use super::meaning::Meaning;
use super::table::{Encoding, Family, Row, Table};
use super::{Fill, Inst, Kind, Mnemonic};
use crate::code::{Feature, Processor, Target};

/// The longest instruction, in dwords: an image instruction with 13 address registers.
const LONGEST: usize = 5;

const UNKNOWN: Inst = Inst { kind: Kind::Unknown, mnemonic: Mnemonic::NONE, len: 4 };

/// Decodes the machine code of one processor at one wave size.
#[derive(Clone, Copy)]
pub struct Decoder {
    processor: Processor,
    family: Family,
    wave_size: u8,
    /// What a load into half of a register does to the other half.
    other_half: Fill,
    table: &'static Table,
    scalars: &'static operands::ScalarCodes,
    sources: &'static operands::WholeSources,
}

/// One instruction being decoded. Each encoding sets `len` before anything that can fail.
///
/// The common paths write their result through `out`: handing so large a value up costs more than decoding it.
struct Reader<'a> {
    decoder: &'a Decoder,
    family: Family,
    /// The code from the instruction on, and zeros past its end.
    words: [u32; LONGEST],
    address: u64,
    len: u8,
    /// Whether a 64-bit literal has been taken.
    has_long_literal: bool,
    mnemonic: Mnemonic,
}

impl Decoder {
    /// A decoder for waves of `wave_size` lanes, if the processor is a known one and has such waves. `target` is that
    /// of the code, or just its processor.
    pub fn new(target: impl Into<Target>, wave_size: u8) -> Option<Self> {
        let Target { processor, sramecc, .. } = target.into();
        let family = Family::of(processor).filter(|family| family.has_wave_size(wave_size))?;
        // Registers with error correction are written whole. Compilers rely on the opposite only if it is known to be
        // off, and Tensile's kernels, which leave the feature open, rely on the zeros.
        let other_half = if processor.has_sramecc() && sramecc != Feature::Off { Fill::Zero } else { Fill::Keep };
        let table = Table::of(family);
        let scalars = operands::scalar_codes(family);
        let decoder = Self { processor, family, wave_size, other_half, table, scalars, sources: &operands::NO_SOURCES };
        static SOURCES: [OnceLock<operands::WholeSources>; Family::COUNT] = [const { OnceLock::new() }; _];
        let sources = SOURCES[family as usize].get_or_init(|| Reader::new(&decoder, [0; LONGEST], 0).whole_sources());
        Some(Self { sources, ..decoder })
    }

    /// Whether there is a decoder for `processor`.
    pub fn exists_for(processor: Processor) -> bool {
        Family::of(processor).is_some()
    }

    /// The processor.
    pub fn processor(&self) -> Processor {
        self.processor
    }

    /// The lanes in a wave: 32 or 64.
    pub fn wave_size(&self) -> u8 {
        self.wave_size
    }

    pub(super) fn family(&self) -> Family {
        self.family
    }

    pub(super) fn table(&self) -> &'static Table {
        self.table
    }

    /// The instruction at the start of `code`, which lies at `address`. Bytes that are no instruction, or too few for
    /// one, give [`Kind::Unknown`].
    #[inline]
    pub fn decode(&self, code: &[u8], address: u64) -> Inst {
        let mut inst = UNKNOWN;
        self.decode_into(code, address, &mut inst);
        inst
    }

    fn decode_into(&self, code: &[u8], address: u64, inst: &mut Inst) {
        let bytes = code.first_chunk::<{ LONGEST * 4 }>().copied().unwrap_or_else(|| {
            let mut padded = [0; LONGEST * 4];
            padded[..code.len()].copy_from_slice(code);
            padded
        });
        let words = bytemuck::cast::<_, [u32; LONGEST]>(bytes).map(u32::from_le);
        let mut reader = Reader::new(self, words, address);
        if reader.read(&mut inst.kind).is_none() {
            inst.kind = Kind::Unknown;
        }
        (inst.mnemonic, inst.len) = (reader.mnemonic, reader.len);
        if usize::from(reader.len) > code.len() {
            *inst = UNKNOWN;
        }
    }

    /// Every flat access in `code`, and perhaps a few dwords that only look like one. It decodes nothing else.
    pub fn possible_flat_accesses(self, code: &[u8], address: u64) -> impl Iterator<Item = (u64, Inst)> {
        let (mask, flat) = match self.family {
            Family::Gfx12 | Family::Gfx125 => (0xff00_0000, 0xec00_0000),
            Family::Gfx11 => (0xfc03_0000, 0xdc00_0000),
            _ => (0xfc00_c000, 0xdc00_0000),
        };
        let words = code.as_chunks().0.iter().enumerate();
        words.filter(move |(_, word)| u32::from_le_bytes(**word) & mask == flat).map(move |(index, _)| {
            let address = address.wrapping_add(4 * index as u64);
            (address, self.decode(&code[4 * index..], address))
        })
    }

    /// Calls `visit` with each instruction of `code` in turn, and its address. It copies none of them, which makes it
    /// the fastest way through much code.
    #[inline]
    pub fn visit(&self, mut code: &[u8], mut address: u64, mut visit: impl FnMut(u64, &Inst)) {
        let mut inst = UNKNOWN;
        while !code.is_empty() {
            self.decode_into(code, address, &mut inst);
            visit(address, &inst);
            code = code.get(usize::from(inst.len)..).unwrap_or_default();
            address = address.wrapping_add(u64::from(inst.len));
        }
    }

    /// Each instruction of `code` in turn, with its address.
    pub fn instructions(self, mut code: &[u8], mut address: u64) -> impl Iterator<Item = (u64, Inst)> {
        std::iter::from_fn(move || {
            if code.is_empty() {
                return None;
            }
            let (start, inst) = (address, self.decode(code, address));
            code = code.get(usize::from(inst.len)..).unwrap_or_default();
            address = address.wrapping_add(u64::from(inst.len));
            Some((start, inst))
        })
    }
}

impl fmt::Debug for Decoder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Decoder").field("processor", &self.processor).field("wave_size", &self.wave_size).finish()
    }
}

/// Writes the result, if there is one.
#[inline(always)]
fn emit(out: &mut Kind, kind: Option<Kind>) -> Option<()> {
    kind.map(|kind| *out = kind)
}

/// `width` bits of `word`, from bit `low` on.
#[inline(always)]
const fn bits(word: u32, low: u32, width: u32) -> u32 {
    word >> low & ((1 << width) - 1)
}

#[inline(always)]
const fn bit(word: u32, index: u32) -> bool {
    word >> index & 1 != 0
}

/// The low `width` bits of `word`, as a signed number.
#[inline(always)]
const fn signed(word: u32, width: u32) -> i32 {
    (word << (32 - width)) as i32 >> (32 - width)
}

impl<'a> Reader<'a> {
    #[inline]
    fn new(decoder: &'a Decoder, words: [u32; LONGEST], address: u64) -> Self {
        Self {
            decoder,
            family: decoder.family,
            words,
            address,
            len: 4,
            has_long_literal: false,
            mnemonic: Mnemonic::NONE,
        }
    }

    #[inline(always)]
    fn read(&mut self, out: &mut Kind) -> Option<()> {
        let word = self.words[0];
        let gfx9 = self.family.is_gfx9();
        let gfx12 = self.family.is_gfx12();
        match word >> 26 {
            0..=0x1f => self.short_vector(out),
            0x20..=0x2f => self.scalar(out),
            0x30 if gfx9 => self.scalar_memory(out),
            0x3d if !gfx9 => self.scalar_memory(out),
            0x34 if gfx9 && word >> 23 == 0x1a7 => emit(out, self.packed()),
            0x34 if gfx9 => self.long_vector(out),
            0x35 if !gfx9 => self.long_vector(out),
            0x33 if !gfx9 && word >> 24 == 0xcc => emit(out, self.packed()),
            0x33 if self.family == Family::Gfx125 && word >> 24 == 0xcf => emit(out, self.long_dual()),
            0x32 if self.family >= Family::Gfx11 => self.dual(out),
            0x36 => self.local(out),
            0x37 if !gfx12 => self.flat(out),
            0x3b if gfx12 => self.flat(out),
            0x38 | 0x3a if !gfx12 => self.buffer(out),
            0x31 if gfx12 => self.buffer(out),
            0x3c if !gfx12 => emit(out, self.image()),
            0x34 if self.family == Family::Gfx125 => emit(out, self.tensor()),
            0x34 | 0x39 if gfx12 => emit(out, self.image()),
            _ => None,
        }
    }

    /// Looks the instruction up, and notes its name.
    #[inline]
    fn row(&mut self, encoding: Encoding, opcode: u32) -> Option<&'static Row> {
        let row = self.decoder.table.row(encoding, opcode)?;
        self.mnemonic = Mnemonic([row.line, 0]);
        Some(row)
    }

    /// Takes the next dword into the instruction.
    #[inline]
    fn take_dword(&mut self) -> u32 {
        self.len += 4;
        self.words[usize::from(self.len / 4 - 1).min(LONGEST - 1)]
    }

    /// Takes the literal of a 32-bit ALU instruction with these first `sources`. It is zero if there is none, and the
    /// instruction is invalid if it asks for both widths.
    #[inline(always)]
    fn take_literal(&mut self, meaning: &Meaning, sources: [u32; 2]) -> Option<u64> {
        // Some instructions have one whatever their source fields say.
        let implied = match meaning {
            Meaning::Alu(compute) if compute.has_literal => compute.ty.bits(),
            _ => 0,
        };
        let is_short = sources[0] == LITERAL || sources[1] == LITERAL || (1..64).contains(&implied);
        let is_long = sources[0] == LONG_LITERAL || sources[1] == LONG_LITERAL || implied == 64;
        if !is_long {
            return Some(if is_short { self.take_dword().into() } else { 0 });
        }
        if is_short || self.family != Family::Gfx125 {
            return None;
        }
        self.has_long_literal = true;
        let low = u64::from(self.take_dword());
        Some(u64::from(self.take_dword()) << 32 | low)
    }
}
