//! VOPD and gfx1250's VOPD3: two vector computations in one instruction.

use super::lower::{Fields, pair};
use super::operands::{LITERAL, VCC, VECTOR};
use super::{Reader, bits, emit};
use crate::isa::meaning::{Compute, Meaning, Quirk, Slot};
use crate::isa::table::Encoding;
use crate::isa::{Alu, Binary, Kind, Mnemonic, Op, Operand};

impl Reader<'_> {
    #[inline]
    pub(super) fn dual(&mut self, out: &mut Kind) -> Option<()> {
        let [word, second, ..] = self.words;
        self.len = 8;
        let [x, y] = self.dual_halves(bits(word, 22, 4), bits(word, 17, 5))?;
        // Only VOPD3 has a third field. A selection takes `vcc` in its place.
        if y.op != Op::Select && y.inputs[2].slot == Slot::Source2 {
            return None;
        }
        let has_literal =
            bits(word, 0, 9) == LITERAL || bits(second, 0, 9) == LITERAL || x.has_literal || y.has_literal;
        let literal = if has_literal { self.take_dword() } else { 0 };
        let fields = |dst, word| Fields {
            literal: literal.into(),
            ..Fields::new(dst, [bits(word, 0, 9), VECTOR + bits(word, 9, 8), VCC])
        };
        // The two destinations are in different banks, so the second omits its lowest bit.
        let x_dst = bits(second, 24, 8);
        let y_dst = bits(second, 17, 7) << 1 | (!x_dst & 1);
        emit(out, Some(pair(&self.alu(x, &fields(x_dst, word))?, &self.alu(y, &fields(y_dst, second))?)))
    }

    /// VOPD3, whose halves each have three sources and their signs, and no literal.
    pub(super) fn long_dual(&mut self) -> Option<Kind> {
        let [word, second, third, ..] = self.words;
        self.len = 12;
        let [x, y] = self.dual_halves(bits(word, 18, 6), bits(word, 12, 6))?;
        let x_sources = [bits(word, 0, 9), bits(second, 16, 8), bits(second, 24, 8)];
        let y_sources = [bits(second, 0, 9), bits(third, 8, 8), bits(third, 16, 8)];
        let x = self.long_dual_half(x, bits(third, 0, 8), x_sources, bits(second, 9, 3))?;
        let y = self.long_dual_half(y, bits(third, 24, 8), y_sources, bits(second, 12, 3))?;
        Some(pair(&x, &y))
    }

    #[inline]
    fn dual_halves(&mut self, x_opcode: u32, y_opcode: u32) -> Option<[&'static Compute; 2]> {
        let x = self.row(Encoding::Vopd, x_opcode)?;
        let y = self.row(Encoding::Vopd, y_opcode)?;
        self.mnemonic = Mnemonic([x.line, y.line]);
        let (Meaning::Alu(x), Meaning::Alu(y)) = (x.meaning(), y.meaning()) else { return None };
        Some([x, y])
    }

    fn long_dual_half(&self, compute: &Compute, dst: u32, [a, b, c]: [u32; 3], neg: u32) -> Option<Alu> {
        if compute.has_literal || a == LITERAL {
            return None;
        }
        // The third field is a scalar mask in a selection, and the truth table in a bitwise operation.
        let third = if compute.op == Op::Select { c } else { VECTOR + c };
        let mut alu = self.alu(compute, &Fields { neg: neg as u8, ..Fields::new(dst, [a, VECTOR + b, third]) })?;
        if compute.quirk == Quirk::Truth {
            alu.op = two_input_operation(c as u8);
            alu.src[2] = if let Op::Truth(_) = alu.op { Operand::constant(0, 1, alu.ty) } else { Operand::NONE };
        }
        Some(alu)
    }
}

/// The operation with this truth table of three inputs, of which the last is zero.
fn two_input_operation(table: u8) -> Op {
    Op::Binary(match table & 0x55 {
        0x40 => Binary::And,
        0x54 => Binary::Or,
        0x14 => Binary::Xor,
        0x10 => Binary::AndNot,
        0x51 => Binary::OrNot,
        0x15 => Binary::Nand,
        0x01 => Binary::Nor,
        0x41 => Binary::Xnor,
        _ => return Op::Truth(table),
    })
}
