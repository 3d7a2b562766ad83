//! MFMA and WMMA, which give the modifier fields of VOP3P meanings of their own.

use super::opaque::Registers;
use super::operands::{ACCUMULATOR, VECTOR, is_literal};
use super::{Reader, bit, bits};
use crate::isa::meaning::{Exotic, Meaning, Product};
use crate::isa::table::{Encoding, Family, Row};
use crate::isa::{Kind, Layout, Matrix, Operand, Place, Type};

/// The table lists a scaled matrix instruction this far after the plain one.
const SCALED: u32 = 128;

/// gfx1250's prefixes with scales of 32 and of 64 bits.
const WMMA_SCALES: [u32; 2] = [0x35, 0x3a];
/// The instructions that can follow those.
const SCALABLE_WMMA: [u32; 2] = [0x33, 0x88];
/// The table lists each combination of the two from this opcode on.
const SCALED_WMMA: u32 = 0xf0;

/// Whether a VOP3P opcode of gfx1250 is a prefix with scales, or one that the table has borrowed for them.
pub(super) fn is_for_scaled_wmma(opcode: u32) -> bool {
    WMMA_SCALES.contains(&opcode) || opcode >= SCALED_WMMA
}

impl Reader<'_> {
    pub(super) fn matrix(&self, row: &Row, product: &Product) -> Option<Kind> {
        let [word, second, ..] = self.words;
        let lanes = self.decoder.wave_size;
        let [dst_dwords, a_dwords, b_dwords, _] = row.shape(lanes);
        let [dst, a, b, last] = self.matrix_codes(word, second, product.sparse);
        let in_registers = |code, dwords, ty| self.vectors(code, dwords, ty).filter(|_| code >= VECTOR);
        let dst = in_registers(dst, dst_dwords, product.sum)?;
        let is_constant = |operand: &Operand| matches!(operand.place(), Place::Const(_)) && !is_literal(last);
        let (c, index) = match last {
            _ if product.sparse => (dst, in_registers(last, 1, Type::U32)?),
            VECTOR.. => (in_registers(last, dst_dwords, product.sum)?, Operand::NONE),
            _ => (self.source(last, product.sum, 0).filter(is_constant)?, Operand::NONE),
        };
        let matrix = Matrix {
            layout: if self.family == Family::Gfx11 { Layout::Rdna3 } else { Layout::Rdna4 },
            lanes,
            side: product.side,
            depth: product.depth,
            blocks: 1,
            a: in_registers(a, a_dwords, product.factors[0])?,
            b: in_registers(b, b_dwords, product.factors[1])?,
            c,
            dst,
            index,
            index_set: 0,
            negated: [[false; 2]; 2],
            truncates: product.truncates,
            clamp: false,
        };
        Some(Kind::Matrix(if self.family.is_gfx9() { self.mfma(matrix) } else { self.wmma(matrix) }))
    }

    /// The codes of the destination and of the three sources, which on CDNA may be accumulation registers.
    fn matrix_codes(&self, word: u32, second: u32, sparse: bool) -> [u32; 4] {
        let code = |field: u32, accumulator: bool| match field {
            VECTOR.. if accumulator && self.family.is_gfx9() => field - VECTOR + ACCUMULATOR,
            _ => field,
        };
        let accumulates = bit(word, 15) || self.family == Family::Gfx908;
        [
            code(VECTOR + bits(word, 0, 8), accumulates),
            code(bits(second, 0, 9), bit(second, 27)),
            code(bits(second, 9, 9), bit(second, 28)),
            code(bits(second, 18, 9), accumulates && !sparse),
        ]
    }

    fn mfma(&self, mut matrix: Matrix) -> Matrix {
        let [word, second, ..] = self.words;
        let group_bits = bits(word, 8, 3) as u8;
        let shared_block = bits(word, 11, 4) as u8;
        let b_pattern = bits(second, 29, 3);
        let results = 64 * u32::from(matrix.dst.dwords()) * 32 / matrix.dst.ty().bits();
        matrix.blocks = (results / u32::from(matrix.side).pow(2)) as u8;
        matrix.layout = Layout::Cdna { group_bits: 0, shared_block: 0, b_pattern: 0 };
        if matrix.index.is_some() {
            matrix.index_set = if group_bits & 3 == 0 { shared_block & 3 } else { 0 };
        } else if matrix.dst.ty() != Type::F64 {
            matrix.layout = Layout::Cdna { group_bits, shared_block, b_pattern: b_pattern as u8 };
        } else if self.family >= Family::Gfx942 {
            matrix.negated = [[bit(b_pattern, 0); 2], [bit(b_pattern, 1); 2]];
            matrix.c = matrix.c.signs(false, bit(b_pattern, 2));
        }
        matrix
    }

    fn wmma(&self, mut matrix: Matrix) -> Matrix {
        let [word, second, ..] = self.words;
        let neg = bits(second, 29, 3);
        let neg_high = bits(word, 8, 3);
        let op_sel = bits(word, 11, 3);
        matrix.index_set = op_sel as u8 & 3;
        let sum = matrix.dst.ty();
        if !sum.is_float() {
            let signed = if matrix.a.ty() == Type::U8 { Type::I8 } else { Type::I4 };
            matrix.a = if bit(neg, 0) { matrix.a.typed(signed) } else { matrix.a };
            matrix.b = if bit(neg, 1) { matrix.b.typed(signed) } else { matrix.b };
            matrix.clamp = bit(word, 15);
            return matrix;
        }
        if matrix.a.ty().bits() == 16 {
            matrix.negated = [0, 1].map(|factor| [bit(neg, factor), bit(neg_high, factor)]);
        }
        if matrix.index.is_none() {
            matrix.c = matrix.c.signs(bit(neg_high, 2), bit(neg, 2));
        }
        if matrix.layout == Layout::Rdna3 && sum.bits() == 16 && bit(op_sel, 2) {
            matrix.dst = matrix.dst.part(2, sum);
        }
        matrix
    }

    /// The registers of an instruction whose factors have 8, 6 or 4 bits.
    pub(super) fn mixed_format_matrix(&self, row: &Row, word: u32, second: u32) -> Option<Registers> {
        let Meaning::Exotic(Exotic::MixedFormatMatrix) = *row.meaning() else { return None };
        let [sum_dwords, mut a_dwords, mut b_dwords, _] = row.shape(self.decoder.wave_size);
        // The table has the widths for 8 bits, except where only 4 bits are possible, and then they differ.
        if a_dwords == b_dwords {
            let [a_format, b_format] = match self.family {
                Family::Gfx125 => [bits(word, 11, 3), bits(second, 27, 2) | bits(word, 14, 1) << 2],
                _ => [bits(word, 8, 3), bits(second, 29, 3)],
            };
            let element_bits = |format| [8, 8, 6, 6, 4].get(format as usize).copied();
            a_dwords = a_dwords / 8 * element_bits(a_format)?;
            b_dwords = b_dwords / 8 * element_bits(b_format)?;
        }
        let [dst, a, b, c] = self.matrix_codes(word, second, false);
        let mut registers = Registers::new();
        registers.write(self.vectors(dst, sum_dwords, Type::U32)?);
        registers.read(self.block(a, a_dwords)?).read(self.block(b, b_dwords)?).read(self.block(c, sum_dwords)?);
        Some(registers)
    }

    /// gfx950's prefix with two `scales`, and the matrix instruction that it belongs to.
    pub(super) fn scaled_matrix(&mut self, scales: [u32; 2]) -> Option<Kind> {
        let [_, _, word, second, _] = self.words;
        let mut registers = Registers::new();
        if word >> 23 == 0x1a7
            && let Some(row) = self.row(Encoding::Vop3p, SCALED + bits(word, 16, 7))
        {
            self.len = 16;
            registers = self.mixed_format_matrix(row, word, second)?;
        }
        Some(registers.read(self.block(scales[0], 1)?).read(self.block(scales[1], 1)?).kind())
    }

    /// The same on gfx1250, where the prefix never stands alone.
    pub(super) fn scaled_wmma(&mut self, prefix_opcode: u32, scales: [u32; 2]) -> Option<Kind> {
        let [_, _, word, second, _] = self.words;
        let prefix = WMMA_SCALES.iter().position(|&opcode| opcode == prefix_opcode).filter(|_| self.len == 8)?;
        let product = SCALABLE_WMMA.iter().position(|&opcode| word >> 16 == 0xcc00 | opcode)?;
        self.len = 16;
        let row = self.row(Encoding::Vop3p, SCALED_WMMA + (2 * prefix + product) as u32)?;
        let mut registers = self.mixed_format_matrix(row, word, second)?;
        let dwords = 1 + prefix as u8;
        Some(registers.read(self.block(scales[0], dwords)?).read(self.block(scales[1], dwords)?).kind())
    }
}
