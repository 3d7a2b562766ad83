//! Joins a computation's pattern to the fields of one instruction, whatever its encoding.

use super::Reader;
use super::opaque::Registers;
use super::operands::{ACCUMULATOR, EXEC, LITERAL, SCC, VCC, VECTOR, ZERO};
use crate::isa::meaning::{Compute, Input, Meaning, Output, Slot, View};
use crate::isa::{Alu, Dpp, Fill, Flag, Kind, Operand, Pair, Reg, Type, inst};

/// The fields of an ALU instruction. In the bit sets, bit `n` stands for source `n` and bit 3 for the destination.
#[derive(Clone, Copy)]
pub(super) struct Fields {
    /// The destination field, as it is encoded.
    pub dst: u32,
    /// The code of the mask that takes a carry.
    pub carry: u32,
    /// The codes of the sources.
    pub sources: [u32; 3],
    pub literal: u32,
    pub abs: u8,
    pub neg: u8,
    /// The 16-bit operands that are in the high half of their register.
    pub high: u8,
    /// Whether the top bit of a 16-bit operand's register number says that instead.
    pub half_in_number: bool,
    /// What a 16-bit result does to the other half.
    pub fill: Fill,
    pub clamp: bool,
    /// The output modifier, as it is encoded.
    pub omod: u8,
    pub dpp: Option<Dpp>,
}

impl Fields {
    #[inline]
    pub fn new(dst: u32, sources: [u32; 3]) -> Fields {
        Fields {
            dst,
            carry: VCC,
            sources,
            literal: 0,
            abs: 0,
            neg: 0,
            high: 0,
            half_in_number: false,
            fill: Fill::Zero,
            clamp: false,
            omod: 0,
            dpp: None,
        }
    }

    /// An operand's code, and the byte at which its value starts.
    #[inline(always)]
    fn locate(&self, code: u32, field: u8, whole: Type) -> (u32, u32) {
        if !matches!(whole, Type::U16 | Type::I16 | Type::F16 | Type::Bf16) {
            (code, 0)
        } else if self.half_in_number && code >= VECTOR {
            (code & !128, code >> 6 & 2)
        } else {
            (code, u32::from(self.high >> field & 1) * 2)
        }
    }
}

/// The part of `operand` that `view` names, where the operand's own value starts at `byte`.
#[inline(always)]
fn viewed(operand: Operand, byte: u32, view: View) -> Operand {
    match view {
        View::Whole if operand.ty().bits() == 16 => operand.part(byte, operand.ty()),
        View::Whole => operand,
        View::Part(offset, ty) => operand.part(byte + u32::from(offset), ty),
        View::Elements(ty) => operand.typed(ty),
    }
}

impl Reader<'_> {
    /// The instruction, if its meaning is one of the computations.
    #[inline(always)]
    pub(super) fn computation(&self, meaning: &Meaning, fields: &Fields) -> Option<Kind> {
        match meaning {
            Meaning::Alu(compute) => self.alu(compute, fields).map(Kind::Alu),
            Meaning::Pair([first, second]) => {
                let keeping = Fields { fill: Fill::Keep, ..*fields };
                let fills_dword = first.output.whole.bits() >= 32;
                let first =
                    self.alu(first, &Fields { fill: if fills_dword { Fill::Zero } else { fields.fill }, ..*fields })?;
                Some(pair(&first, &self.alu(second, &keeping)?))
            }
            Meaning::Simple(simple) => Some(simple.kind()),
            _ => None,
        }
    }

    #[inline]
    pub(super) fn alu(&self, compute: &Compute, fields: &Fields) -> Option<Alu> {
        let mut src = [Operand::NONE; 4];
        for (operand, input) in src.iter_mut().zip(&compute.inputs) {
            if input.slot != Slot::None {
                *operand = self.input(input, fields)?;
            }
        }
        let flag_dst = match compute.flag {
            Flag::None => Operand::NONE,
            _ if !compute.vector => inst::SCC,
            Flag::NonZero => self.scalars(EXEC, self.dwords(Type::Mask), Type::Mask)?,
            _ => self.scalar_destination(fields.carry, self.dwords(Type::Mask), Type::Mask)?,
        };
        let dst = self.output(&compute.output, fields, compute.clears_high_half || !compute.vector)?;
        Some(Alu {
            op: compute.op,
            ty: compute.ty,
            vector: compute.vector,
            // On a comparison the clamp bit only asks for exceptions.
            clamp: (fields.clamp && dst.ty() != Type::Mask) || compute.saturates,
            scale: if fields.omod != 0 && dst.ty().is_float() {
                [0, 1, 2, -1][usize::from(fields.omod & 3)]
            } else {
                0
            },
            flag: if flag_dst.is_some() { compute.flag } else { Flag::None },
            dpp: fields.dpp,
            dst,
            flag_dst,
            src,
        })
    }

    #[inline(always)]
    pub(super) fn input(&self, input: &Input, fields: &Fields) -> Option<Operand> {
        let (code, field) = match input.slot {
            Slot::Source0 => (fields.sources[0], 0),
            Slot::Source1 => (fields.sources[1], 1),
            Slot::Source2 => (fields.sources[2], 2),
            Slot::VectorDst => (VECTOR + fields.dst, 3),
            Slot::ScalarDst => (fields.dst, 3),
            Slot::AccumulatorSource => (ACCUMULATOR + fields.sources[0].checked_sub(VECTOR)?, 4),
            Slot::Literal => (LITERAL, 4),
            Slot::Scc => (SCC, 4),
            Slot::Vcc => (VCC, 4),
            Slot::Exec => (EXEC, 4),
            Slot::OpSel => (ZERO + u32::from(fields.high & 3), 4),
            Slot::Const(value) => (ZERO + u32::from(value), 4),
            Slot::M0 => return Some(Operand::registers(Reg::M0, 1, input.whole)),
            Slot::AccumulatorDst | Slot::None => return None,
        };
        let (code, byte) = fields.locate(code, field, input.whole);
        let operand = viewed(self.source(code, input.whole, fields.literal)?, byte, input.view);
        let operand = operand.signs(fields.abs >> field & 1 != 0, fields.neg >> field & 1 != 0);
        Some(if field == 0 && fields.dpp.is_some() { operand.permuted() } else { operand })
    }

    #[inline(always)]
    fn output(&self, output: &Output, fields: &Fields, clears: bool) -> Option<Operand> {
        let (ty, dwords) = (output.whole, self.dwords(output.whole));
        let (code, byte) = match output.slot {
            Slot::VectorDst => fields.locate(VECTOR + fields.dst, 3, ty),
            Slot::ScalarDst => (fields.dst, 0),
            Slot::Scc => return Some(inst::SCC),
            Slot::Exec => (EXEC, 0),
            Slot::AccumulatorDst => (ACCUMULATOR + fields.dst, 0),
            _ => fields.locate(Some(fields.sources[0]).filter(|&code| code >= VECTOR)?, 0, ty),
        };
        let whole = if matches!(output.slot, Slot::ScalarDst | Slot::Exec) {
            self.scalar_destination(code, dwords, ty)?
        } else {
            self.vectors(code, dwords, ty)?
        };
        Some(match output.view {
            View::Whole if ty.bits() != 16 => whole,
            _ if whole.is_none() => whole,
            View::Part(offset, part) if dwords == 2 => self.vectors(code + u32::from(offset / 4), 1, part)?,
            View::Whole if clears => viewed(whole, byte, View::Whole),
            view => viewed(whole, byte, view).filled(fields.fill),
        })
    }
}

/// Two computations as one instruction. Only the second may have a flag, in `scc`.
#[inline]
pub(super) fn pair(first: &Alu, second: &Alu) -> Kind {
    if first.scale != 0 {
        return Registers::of(&[*first, *second]);
    }
    Kind::Pair(Pair {
        ops: [(first.op, first.ty), (second.op, second.ty)],
        operands: [first, second].map(|alu| [alu.dst, alu.src[0], alu.src[1], alu.src[2]]),
        dpp: first.dpp,
        vector: first.vector,
        clamp: first.clamp,
        sets_scc: second.flag != Flag::None,
    })
}
