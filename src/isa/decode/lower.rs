//! Joins a computation's pattern to the fields of one instruction, whatever its encoding.

use super::opaque::Registers;
use super::operands::{ACCUMULATOR, EXEC, LITERAL, LONG_LITERAL, SCC, VCC, VECTOR, ZERO};
use super::{Reader, emit};
use crate::isa::meaning::{Compute, Input, Meaning, Output, Slot, View};
use crate::isa::{Alu, Dpp, Fill, Flag, Kind, Op, Operand, Pair, Reg, Type, inst};

const BLANK: Alu = Alu::plain(Op::Mov, false, Operand::NONE, [Operand::NONE; 3]);

/// The fields of an ALU instruction. In the bit sets, bit `n` stands for source `n` and bit 3 for the destination.
#[derive(Clone, Copy)]
pub(super) struct Fields {
    /// The destination field, as it is encoded.
    pub dst: u32,
    /// The code of the mask that takes a carry.
    pub carry: u32,
    /// The codes of the sources.
    pub sources: [u32; 3],
    pub literal: u64,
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
    pub fn locate(&self, code: u32, field: u8, whole: Type) -> (u32, u32) {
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
    pub(super) fn computation(&self, meaning: &Meaning, fields: &Fields, out: &mut Kind) -> Option<()> {
        match meaning {
            Meaning::Alu(compute) => {
                *out = Kind::Alu(BLANK);
                let Kind::Alu(alu) = out else { return None };
                self.fill(compute, fields, alu)
            }
            Meaning::Pair(halves) => self.both(halves, fields, out),
            Meaning::Simple(simple) => emit(out, Some(simple.kind())),
            _ => None,
        }
    }

    #[inline(never)]
    fn both(&self, [first, second]: &[Compute; 2], fields: &Fields, out: &mut Kind) -> Option<()> {
        let fill = if first.output.whole.bits() >= 32 { Fill::Zero } else { fields.fill };
        let (first_fields, second_fields) = (Fields { fill, ..*fields }, Fields { fill: Fill::Keep, ..*fields });
        emit(out, Some(pair(&self.alu(first, &first_fields)?, &self.alu(second, &second_fields)?)))
    }

    #[inline(always)]
    pub(super) fn alu(&self, compute: &Compute, fields: &Fields) -> Option<Alu> {
        let mut alu = BLANK;
        self.fill_rarely(compute, fields, &mut alu).map(|()| alu)
    }

    #[inline(never)]
    fn fill_rarely(&self, compute: &Compute, fields: &Fields, alu: &mut Alu) -> Option<()> {
        self.fill(compute, fields, alu)
    }

    /// Completes a blank computation.
    #[inline(always)]
    fn fill(&self, compute: &Compute, fields: &Fields, alu: &mut Alu) -> Option<()> {
        (alu.op, alu.ty, alu.vector, alu.dpp) = (compute.op, compute.ty, compute.vector, fields.dpp);
        let is_modified = fields.abs | fields.neg != 0 || fields.dpp.is_some();
        for (operand, input) in alu.src.iter_mut().zip(&compute.inputs[..usize::from(compute.input_count)]) {
            match self.whole_input(input, fields).filter(|_| !is_modified) {
                Some(whole) => *operand = whole,
                None => self.any_input(input, fields, operand)?,
            }
        }
        if compute.flag != Flag::None {
            alu.flag_dst = match compute.flag {
                _ if !compute.vector => inst::SCC,
                Flag::NonZero => self.scalars(EXEC, self.dwords(Type::Mask), Type::Mask)?,
                _ => self.scalar_destination(fields.carry, self.dwords(Type::Mask), Type::Mask)?,
            };
            alu.flag = if alu.flag_dst.is_some() { compute.flag } else { Flag::None };
        }
        alu.dst = match (compute.output.slot, compute.output.whole_dwords()) {
            (Slot::VectorDst, dwords @ 1..) => self.vectors(VECTOR + fields.dst, dwords, compute.output.whole)?,
            _ => self.output(&compute.output, fields, compute.clears_high_half || !compute.vector)?,
        };
        // On a comparison the clamp bit only asks for exceptions.
        alu.clamp = (fields.clamp && alu.dst.ty() != Type::Mask) || compute.saturates;
        if fields.omod != 0 && alu.dst.ty().is_float() {
            alu.scale = [0, 1, 2, -1][usize::from(fields.omod & 3)];
        }
        Some(())
    }

    /// A shortcut for the usual source: whole dwords that a source field names.
    #[inline(always)]
    fn whole_input(&self, input: &Input, fields: &Fields) -> Option<Operand> {
        let sources = self.decoder.sources.get(usize::from(input.whole_dwords()).wrapping_sub(1))?;
        let field = match input.slot {
            Slot::Source0 => 0,
            Slot::Source1 => 1,
            Slot::Source2 => 2,
            _ => return None,
        };
        let source = sources[fields.sources[field] as usize % 512];
        source.is_some().then_some(source.typed(input.whole))
    }

    #[inline(never)]
    fn any_input(&self, input: &Input, fields: &Fields, operand: &mut Operand) -> Option<()> {
        self.input(input, fields).map(|input| *operand = input)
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
            Slot::Literal => (if self.has_long_literal { LONG_LITERAL } else { LITERAL }, 4),
            Slot::Scc => (SCC, 4),
            Slot::Vcc => (VCC, 4),
            Slot::Exec => (EXEC, 4),
            Slot::OpSel => (ZERO + u32::from(fields.high & 3), 4),
            Slot::Const(value) => (ZERO + u32::from(value), 4),
            Slot::M0 => return Some(Operand::registers(Reg::M0, 1, input.whole)),
            Slot::None => return Some(Operand::NONE),
            Slot::AccumulatorDst => return None,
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
