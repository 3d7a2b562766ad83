//! Matrix instructions. Every element becomes an `f64`, which holds each of their types exactly.

use std::sync::OnceLock;

use half::{bf16, f16};

use super::Lowering;
use crate::isa::{Cell, Matrix, Operand, Place, Type};
use crate::sim::machine::maths::narrow::{Format, from_f16};
use crate::sim::machine::registers::{Registers, Word, row_of};

impl Lowering {
    pub(super) fn matrix(&mut self, matrix: Matrix) {
        let cells = OnceLock::new();
        self.action(move |registers, _, step, _| {
            let cells = cells.get_or_init(|| Cells::of(&matrix));
            multiply(&matrix, cells, Wave { registers, halves: step.halves });
            Ok(())
        });
    }
}

/// Where each element is, block by block and row by row.
struct Cells {
    a: Vec<Cell>,
    b: Vec<Cell>,
    result: Vec<Cell>,
}

impl Cells {
    fn of(matrix: &Matrix) -> Self {
        let list = |rows: u32, columns: u32, cell: fn(&Matrix, u32, u32, u32) -> Cell| {
            let count = u32::from(matrix.blocks) * rows * columns;
            (0..count).map(|at| cell(matrix, at / columns / rows, at / columns % rows, at % columns)).collect()
        };
        let side = u32::from(matrix.side);
        Self {
            a: list(side, matrix.stored_depth(), Matrix::a_cell),
            b: list(matrix.depth.into(), side, Matrix::b_cell),
            result: list(side, side, Matrix::result_cell),
        }
    }
}

fn multiply(matrix: &Matrix, cells: &Cells, mut wave: Wave<'_>) {
    let a = wave.factor(matrix, matrix.a, &cells.a, matrix.negated[0]);
    let b = wave.factor(matrix, matrix.b, &cells.b, matrix.negated[1]);
    let mut sums: Vec<f64> = cells.result.iter().map(|&cell| wave.addend(matrix.c, cell)).collect();

    let side = usize::from(matrix.side);
    let stored_depth = matrix.stored_depth() as usize;
    for (row, sums) in sums.chunks_exact_mut(side).enumerate() {
        let first_b_row = row / side * usize::from(matrix.depth);
        for stored in 0..stored_depth {
            let at = row * stored_depth + stored;
            let k = if matrix.index.is_some() { stored / 2 * 4 + wave.column(matrix, cells.a[at]) } else { stored };
            accumulate(matrix.a.ty(), sums, a[at], &b[(first_b_row + k) * side..][..side]);
        }
    }
    for (&cell, sum) in cells.result.iter().zip(sums) {
        wave.set_bits(matrix.dst, cell, encode(sum, matrix.dst.ty(), matrix.clamp));
    }
}

/// Adds a multiple of `row` to `sums`. Wide factors round as a fused multiply-add does, and narrow ones only at the end.
fn accumulate(factors: Type, sums: &mut [f64], multiplier: f64, row: &[f64]) {
    let pairs = sums.iter_mut().zip(row);
    match factors {
        Type::F64 => pairs.for_each(|(sum, element)| *sum = multiplier.mul_add(*element, *sum)),
        Type::F32 => pairs.for_each(|(sum, element)| *sum = f64::from((multiplier * element + *sum) as f32)),
        _ => pairs.for_each(|(sum, element)| *sum += multiplier * element),
    }
}

fn decode(bits: u64, ty: Type) -> f64 {
    let unused = 64 - ty.bits();
    match ty {
        Type::F64 => f64::from_bits(bits),
        Type::F32 => f32::from_bits(bits as u32).into(),
        Type::F16 => from_f16(bits as u32 & 0xffff).into(),
        Type::Bf16 => f32::from_bits((bits as u32) << 16).into(),
        _ if let Some(format) = Format::of(ty) => format.decode(bits as u32 & 0xff).into(),
        _ if ty.is_signed() => ((bits << unused) as i64 >> unused) as f64,
        _ => (bits << unused >> unused) as f64,
    }
}

fn encode(value: f64, ty: Type, saturates: bool) -> u64 {
    match ty {
        Type::F64 => value.to_bits(),
        Type::F32 => (value as f32).to_bits().into(),
        Type::F16 => f16::from_f64(value).to_bits().into(),
        Type::Bf16 => bf16::from_f64(value).to_bits().into(),
        _ if saturates => (value as i32 as u32).into(),
        _ => (value as i64 as u32).into(),
    }
}

/// A wave's registers, seen as matrices.
struct Wave<'a> {
    registers: &'a mut Registers,
    halves: u8,
}

impl Wave<'_> {
    /// The row of the register in which an item starts, and its lowest bit there.
    fn locate(&self, operand: Operand, item: u32) -> (Word, u32) {
        let first = operand.regs().map_or(0, |regs| regs.first.0);
        let bit = item * operand.ty().bits();
        (Word::vector(row_of(first + (bit / 32) as u16, self.halves)), bit % 32)
    }

    /// An element, with what follows it above its own bits.
    fn bits(&self, operand: Operand, cell: Cell) -> u64 {
        let (low, shift) = self.locate(operand, cell.item);
        if operand.ty() == Type::F64 {
            return self.registers.lane_pair([low, low.plus(1, self.halves)], cell.lane as usize);
        }
        (self.registers.lane(low, cell.lane as usize) >> shift).into()
    }

    fn set_bits(&mut self, operand: Operand, cell: Cell, bits: u64) {
        let (low, shift) = self.locate(operand, cell.item);
        let lane = cell.lane as usize;
        let kept = if operand.ty().bits() == 16 { self.registers.lane(low, lane) & !(0xffff << shift) } else { 0 };
        self.registers.set_lane(low.row, lane, kept | (bits as u32) << shift);
        if operand.ty() == Type::F64 {
            self.registers.set_lane(low.plus(1, self.halves).row, lane, (bits >> 32) as u32);
        }
    }

    fn factor(&self, matrix: &Matrix, operand: Operand, cells: &[Cell], negated: [bool; 2]) -> Vec<f64> {
        const DROPPED_BY_TRUNCATION: u64 = (1 << 13) - 1;
        let dropped = if matrix.truncates { DROPPED_BY_TRUNCATION } else { 0 };
        let element = |cell: &Cell| {
            let value = decode(self.bits(operand, *cell) & !dropped, operand.ty());
            if negated[cell.item as usize % 2] { -value } else { value }
        };
        cells.iter().map(element).collect()
    }

    fn addend(&self, c: Operand, cell: Cell) -> f64 {
        let bits = if let Place::Const(bits) = c.place() { bits } else { self.bits(c, cell) };
        let value = decode(bits, c.ty());
        let value = if c.abs() { value.abs() } else { value };
        if c.neg() { -value } else { value }
    }

    /// Which of its four columns a stored element of a sparse matrix is in.
    fn column(&self, matrix: &Matrix, cell: Cell) -> usize {
        let indexes = self.bits(matrix.index, Cell { item: 0, ..cell });
        (indexes >> (matrix.first_index_bit() + 2 * cell.item)) as usize % 4
    }
}
