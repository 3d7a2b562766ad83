//! VOP3P: packed arithmetic, mixed precision and dot products.

use super::lower::{Fields, pair};
use super::matrix::is_for_scaled_wmma;
use super::opaque::Registers;
use super::operands::VECTOR;
use super::{Reader, bits};
use crate::isa::meaning::{Compute, Exotic, Meaning, Quirk, View};
use crate::isa::table::{Encoding, Family};
use crate::isa::{Fill, Kind, Op, Shuffle, Type};

impl Reader<'_> {
    pub(super) fn packed(&mut self) -> Option<Kind> {
        let [word, second, ..] = self.words;
        let mut low = self.long_fields()?;
        let is_gfx125 = self.family == Family::Gfx125;
        let opcode = bits(word, 16, if is_gfx125 { 8 } else { 7 });
        if is_gfx125 && is_for_scaled_wmma(opcode) {
            return self.scaled_wmma(opcode, [low.sources[0], low.sources[1]]);
        }
        let row = self.row(Encoding::Vop3p, opcode)?;
        low.high = bits(word, 11, 3) as u8;
        let high = Fields {
            high: (bits(second, 27, 2) | bits(word, 14, 1) << 2) as u8,
            neg: bits(word, 8, 3) as u8,
            fill: Fill::Keep,
            ..low
        };
        match row.meaning() {
            Meaning::Packed(compute) => self.halves(compute, low, high),
            Meaning::Alu(compute) if compute.quirk == Quirk::Mixed => self.mixed(*compute, low, &high),
            Meaning::Alu(compute) if matches!(compute.op, Op::Dot(_)) => self.dot(*compute, low, &high),
            Meaning::Alu(compute) => self.alu(compute, &Fields::new(low.dst, low.sources)).map(Kind::Alu),
            Meaning::Matrix(product) => self.matrix(row, product),
            Meaning::Exotic(Exotic::MatrixScales) => self.scaled_matrix([low.sources[0], low.sources[1]]),
            Meaning::Exotic(Exotic::MixedFormatMatrix) => Some(self.mixed_format_matrix(row, word, second)?.kind()),
            Meaning::Exotic(exotic) => self.exotic(row, *exotic, &low),
            _ => None,
        }
    }

    fn halves(&self, compute: &Compute, mut low: Fields, mut high: Fields) -> Option<Kind> {
        if compute.ty.bits() == 16 {
            high.high |= 8;
            return Some(pair(&self.alu(compute, &low)?, &self.alu(compute, &high)?));
        }
        if compute.op == Op::Mov {
            // Each half of the result has a source of its own.
            (high.sources[0], high.high) = (low.sources[1], low.high >> 1);
        }
        for fields in [&mut low, &mut high] {
            for (index, code) in fields.sources.iter_mut().enumerate() {
                // gfx1250 gives both halves the same scalar.
                let is_scalar_pair = matches!(*code, ..124 | 126) && self.family != Family::Gfx125;
                let is_register = is_scalar_pair || (VECTOR..511).contains(code);
                *code += u32::from(is_register && fields.high >> index & 1 != 0);
            }
        }
        high.dst = Some(high.dst + 1).filter(|&dst| dst < 256)?;
        Some(pair(&self.alu(compute, &low)?, &self.alu(compute, &high)?))
    }

    fn mixed(&self, mut compute: Compute, low: Fields, high: &Fields) -> Option<Kind> {
        for (index, input) in compute.inputs[..3].iter_mut().enumerate() {
            input.whole = if high.high >> index & 1 != 0 { input.whole } else { Type::F32 };
        }
        self.alu(&compute, &Fields { abs: high.neg, fill: Fill::Keep, ..low }).map(Kind::Alu)
    }

    fn dot(&self, mut compute: Compute, mut low: Fields, high: &Fields) -> Option<Kind> {
        let View::Elements(element) = compute.inputs[0].view else { return None };
        if compute.quirk == Quirk::SignedElements {
            let signed = View::Elements(if element == Type::U8 { Type::I8 } else { Type::I4 });
            for (index, input) in compute.inputs[..2].iter_mut().enumerate() {
                input.view = if low.neg >> index & 1 != 0 { signed } else { input.view };
            }
            low.neg = 0;
        } else if element.is_float() && element.bits() == 8 {
            low.abs = high.neg & 4;
        } else if element.bits() == 16 {
            let negated = ((low.neg ^ high.neg) & 3) << 2;
            compute.op = Op::Dot(Shuffle { swapped: low.high & 3 | (!high.high & 3) << 2, negated });
            if negated != 0 && !element.is_float() {
                return Some(Registers::of(&[self.alu(&compute, &low)?]));
            }
        }
        self.alu(&compute, &low).map(Kind::Alu)
    }
}
