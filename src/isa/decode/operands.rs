//! The numbers by which instructions name registers and constants.

use super::Reader;
use crate::isa::table::Family;
use crate::isa::{Operand, Reg, Special, Type};

// Operand codes that are the same on every target. From `VECTOR` on, a code is the register's own number.
pub(super) const VCC: u32 = 106;
pub(super) const EXEC: u32 = 126;
pub(super) const ZERO: u32 = 128;
pub(super) const SCC: u32 = 253;
/// A 64-bit literal, which only gfx1250 has.
pub(super) const LONG_LITERAL: u32 = 254;
pub(super) const LITERAL: u32 = 255;
pub(super) const VECTOR: u32 = Reg::V0.0 as u32;
pub(super) const ACCUMULATOR: u32 = Reg::A0.0 as u32;

/// For each scalar code, the register and how many follow it in its group. No room means that it is no register.
pub(super) type ScalarCodes = [(u8, u8); 128];

const fn build_scalar_codes(gfx9: bool, m0: usize) -> ScalarCodes {
    let mut codes = [(0, 0); 128];
    let mut code = 0;
    while code < 128 {
        let (reg, end) = match code {
            0..=101 if gfx9 => (code, 102),
            102 | 103 if gfx9 => (code - 102 + Reg::FLAT_SCRATCH.index(), 104),
            104 | 105 if gfx9 => (code - 104 + Reg::XNACK_MASK.index(), 106),
            0..=105 => (code, 106),
            106 | 107 => (code, 108),
            108..=123 => (code, 124),
            124 | 125 => (Reg::M0.index(), code + (code == m0) as usize),
            _ => (code, 128),
        };
        codes[code] = (reg as u8, (end - code) as u8);
        code += 1;
    }
    codes
}

pub(super) fn scalar_codes(family: Family) -> &'static ScalarCodes {
    match family {
        Family::Gfx11 | Family::Gfx12 | Family::Gfx125 => &const { build_scalar_codes(false, 125) },
        Family::Gfx101 | Family::Gfx103 => &const { build_scalar_codes(false, 124) },
        _ => &const { build_scalar_codes(true, 124) },
    }
}

/// What [`Reader::source`] gives for each code as one dword and as two, whatever their type. The literal is absent.
pub(super) type WholeSources = [[Operand; 512]; 2];

pub(super) const NO_SOURCES: WholeSources = [[Operand::NONE; 512]; 2];

/// The inline floats from code 240 on: ±0.5, ±1, ±2, ±4 and 1 / 2π.
const HALVES: [u16; 9] = [0x3800, 0xb800, 0x3c00, 0xbc00, 0x4000, 0xc000, 0x4400, 0xc400, 0x3118];
const SINGLES: [f32; 9] = [0.5, -0.5, 1.0, -1.0, 2.0, -2.0, 4.0, -4.0, f32::from_bits(0x3e22_f983)];

const DOUBLE_INVERSE_TWO_PI: u64 = 0x3fc4_5f30_6dc9_c882;

/// The bits of an inline float. Types narrower than a dword get a whole one, from which `op_sel` picks.
fn inline_float(index: usize, ty: Type) -> u64 {
    match ty {
        Type::F16 | Type::F16x2 => HALVES[index].into(),
        Type::Bf16 | Type::Bf16x2 => (SINGLES[index].to_bits() >> 16).into(),
        _ if ty.bits() < 64 => SINGLES[index].to_bits().into(),
        _ if index == 8 => DOUBLE_INVERSE_TWO_PI,
        _ => f64::from(SINGLES[index]).to_bits(),
    }
}

/// Whether a source's value follows the instruction.
#[inline]
pub(super) fn is_literal(code: u32) -> bool {
    matches!(code, LITERAL | LONG_LITERAL)
}

impl Reader<'_> {
    /// The code of the `null` register, which gfx9 lacks.
    #[inline]
    pub(super) fn null(&self) -> u32 {
        if self.family >= Family::Gfx11 { 124 } else { 125 }
    }

    /// The registers that a value of type `ty` takes.
    #[inline]
    pub(super) fn dwords(&self, ty: Type) -> u8 {
        match ty {
            Type::U64 | Type::I64 | Type::F64 => 2,
            Type::Mask => self.decoder.wave_size / 32,
            _ => 1,
        }
    }

    /// `dwords` vector or accumulation registers, if they are all in their file.
    #[inline]
    pub(super) fn vectors(&self, code: u32, dwords: u8, ty: Type) -> Option<Operand> {
        (code % 256 + u32::from(dwords) <= 256).then_some(Operand::registers(Reg(code as u16), dwords, ty))
    }

    /// `dwords` scalar registers, if they are aligned and all in one group.
    #[inline]
    pub(super) fn scalars(&self, code: u32, dwords: u8, ty: Type) -> Option<Operand> {
        let &(reg, room) = self.decoder.scalars.get(code as usize)?;
        let aligned = code & [0, 0, 1, 3][usize::from(dwords.min(3))] == 0;
        (aligned && dwords <= room).then_some(Operand::registers(Reg(reg.into()), dwords, ty))
    }

    /// A scalar destination, which is absent if it is `null`.
    #[inline]
    pub(super) fn scalar_destination(&self, code: u32, dwords: u8, ty: Type) -> Option<Operand> {
        self.scalars(code, dwords, ty)
            .or_else(|| (code == self.null() && !self.family.is_gfx9()).then_some(Operand::NONE))
    }

    pub(super) fn whole_sources(&self) -> WholeSources {
        let source = |code, ty| self.source(code, ty, 0).filter(|_| !is_literal(code)).unwrap_or(Operand::NONE);
        [Type::U32, Type::U64].map(|ty| std::array::from_fn(|code| source(code as u32, ty)))
    }

    /// The source with this code, as a value of type `ty`.
    #[inline(always)]
    pub(super) fn source(&self, code: u32, ty: Type, literal: u64) -> Option<Operand> {
        let dwords = self.dwords(ty);
        if code >= VECTOR {
            return self.vectors(code, dwords, ty).filter(|_| ty != Type::Mask);
        }
        let keep = u64::MAX >> (64 - 32 * u32::from(dwords));
        let constant = |bits: u64| Some(Operand::constant(bits & keep, dwords, ty));
        let special = |special| Some(Operand::special(special, dwords, ty));
        let is_gfx125 = self.family == Family::Gfx125;
        match code {
            124 | 125 if code == self.null() && !self.family.is_gfx9() => constant(0),
            0..=127 => self.scalars(code, dwords, ty),
            128..=192 => constant((code - ZERO).into()),
            193..=208 => constant((192 - i64::from(code)) as u64),
            230 if is_gfx125 => special(Special::ScratchBase),
            231 if is_gfx125 => special(if dwords == 1 { Special::ScratchBaseHigh } else { Special::ScratchBase }),
            235 => special(Special::SharedBase),
            236 => special(Special::SharedLimit),
            237 if !is_gfx125 => special(Special::PrivateBase),
            238 if !is_gfx125 => special(Special::PrivateLimit),
            240..=248 => constant(inline_float(code as usize - 240, ty)),
            251 => special(Special::VccZero),
            252 => special(Special::ExecZero),
            SCC if dwords == 1 => Some(Operand::registers(Reg::SCC, 1, ty)),
            LITERAL if ty == Type::F64 => constant(literal << 32),
            LITERAL if ty == Type::I64 => constant(i64::from(literal as i32) as u64),
            LITERAL => constant(literal),
            LONG_LITERAL if self.has_long_literal => constant(literal),
            _ => None,
        }
    }
}
