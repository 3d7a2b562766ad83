//! The registers of one wave, and how a step names them.

use bytemuck::{Pod, Zeroable};

use crate::isa::Reg;

/// The lanes that a handler works on at a time. A wave64 register is two rows, one after the other.
pub(super) const ROW: usize = 32;
pub(super) type Row = [u32; ROW];

/// Places among the scalars. Those below [`Reg::SCALARS`](crate::isa::Reg::SCALARS) are the wave's own.
pub(super) mod slot {
    use crate::isa::Reg;

    pub const EXEC: u8 = Reg::EXEC.0 as u8;
    /// Always zero.
    pub const ZERO: u8 = Reg::SCALARS as u8;
    /// Takes results that nobody wants.
    pub const SINK: u8 = ZERO + 1;
    /// The hardware's mode register.
    pub const MODE: u8 = ZERO + 2;
    /// The bits of a [`Variant`](crate::sim::machine::trace::Variant) other than the float mode.
    pub const VARIANT: u8 = ZERO + 3;
    /// The first of the temporaries of one instruction, which go on to the end.
    pub const TEMPORARY: u8 = ZERO + 4;
}

/// Places among the rows, counted in registers.
pub(super) mod vector {
    /// Always zero.
    pub const ZERO: u16 = 0;
    /// Holds each lane's own number.
    pub const LANE: u16 = 1;
    /// The first of the temporaries of one instruction.
    pub const TEMPORARY: u16 = 2;
}

/// Where a register's first row starts, in dwords. The vector file keeps [`Reg`]'s numbers, and what lies below it is
/// the machine's own. Those that keep their contents between waves have room for either wave size.
pub(super) const fn row_of(register: u16, halves: u8) -> u16 {
    let rows = if register <= vector::TEMPORARY {
        2 * register
    } else {
        register * halves as u16 + vector::TEMPORARY * (2 - halves as u16)
    };
    rows * ROW as u16
}

/// The distance from one register to the next, in dwords.
#[inline(always)]
pub(super) fn stride(halves: u8) -> u16 {
    u16::from(halves).wrapping_mul(ROW as u16)
}

/// One dword of a source: the exclusive-or of a vector register, a scalar and a constant. Most have only one of the
/// three, and zeros stand in for the others, so that fetching one takes no branch and a negation costs nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Word {
    pub row: u16,
    pub slot: u8,
    pub constant: u32,
}

impl Word {
    pub const ZERO: Word = Word::constant(0);

    pub const fn constant(constant: u32) -> Word {
        Word { row: row_of(vector::ZERO, 1), slot: slot::ZERO, constant }
    }

    /// Whether all lanes see the same value.
    #[inline(always)]
    pub fn is_uniform(self) -> bool {
        self.row == Word::ZERO.row
    }

    /// The register `count` after this one.
    #[inline(always)]
    pub fn plus(self, count: u8, halves: u8) -> Word {
        if self.is_uniform() {
            Word::scalar(self.slot.wrapping_add(count))
        } else {
            Word::vector(self.row + u16::from(count) * stride(halves))
        }
    }

    pub const fn scalar(slot: u8) -> Word {
        Word { slot, ..Word::ZERO }
    }

    pub const fn vector(row: u16) -> Word {
        Word { row, ..Word::ZERO }
    }

    pub fn of(register: Reg, halves: u8) -> Word {
        if register.is_vector() { Word::vector(row_of(register.0, halves)) } else { Word::scalar(register.0 as u8) }
    }

    pub fn as_constant(self) -> Option<u32> {
        (self.is_uniform() && self.slot == slot::ZERO).then_some(self.constant)
    }
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(64))]
pub(super) struct Registers {
    /// Both are longer than their indexes can count, so that no access needs a bounds check.
    pub scalars: [u32; 256 + ROW],
    vectors: [u32; 65536 + 2 * ROW],
}

impl Registers {
    #[inline(always)]
    pub fn row(&self, first: u16) -> &Row {
        &self.vectors[usize::from(first)..].as_chunks().0[0]
    }

    #[inline(always)]
    pub fn row_mut(&mut self, first: u16) -> &mut Row {
        &mut self.vectors[usize::from(first)..].as_chunks_mut().0[0]
    }

    #[inline(always)]
    pub fn scalar(&self, slot: u8) -> u32 {
        self.scalars[usize::from(slot)]
    }

    #[inline(always)]
    pub fn set_scalar(&mut self, slot: u8, value: u32) {
        self.scalars[usize::from(slot)] = value;
    }

    #[inline(always)]
    pub fn set_pair(&mut self, slots: [u8; 2], value: u64) {
        self.set_scalar(slots[0], value as u32);
        self.set_scalar(slots[1], (value >> 32) as u32);
    }

    #[inline(always)]
    pub fn uniform(&self, word: Word) -> u32 {
        self.scalar(word.slot) ^ word.constant
    }

    #[inline(always)]
    pub fn uniform_pair(&self, words: [Word; 2]) -> u64 {
        u64::from(self.uniform(words[0])) | u64::from(self.uniform(words[1])) << 32
    }

    pub fn mask(&self, slot: u8, halves: u8) -> u64 {
        u64::from(self.scalar(slot)) | if halves == 2 { u64::from(self.scalar(slot + 1)) << 32 } else { 0 }
    }

    #[inline(always)]
    pub fn lane(&self, word: Word, lane: usize) -> u32 {
        self.vectors[usize::from(word.row) + lane % (2 * ROW)] ^ self.uniform(word)
    }

    #[inline(always)]
    pub fn lane_pair(&self, words: [Word; 2], lane: usize) -> u64 {
        u64::from(self.lane(words[0], lane)) | u64::from(self.lane(words[1], lane)) << 32
    }

    #[inline(always)]
    pub fn set_lane(&mut self, row: u16, lane: usize, value: u32) {
        self.vectors[usize::from(row) + lane % (2 * ROW)] = value;
    }

    /// A copy of all lanes. Those beyond the wave mean nothing.
    pub fn lanes(&self, word: Word) -> [u32; 2 * ROW] {
        std::array::from_fn(|lane| self.lane(word, lane))
    }

    /// The rows of `count` vector registers from `first` on.
    pub fn file_mut(&mut self, first: Reg, count: u16, halves: u8) -> &mut [Row] {
        self.vectors[row_of(first.0, halves).into()..][..usize::from(count * stride(halves))].as_chunks_mut().0
    }
}

/// The numbers of the set bits, lowest first.
#[inline(always)]
pub(super) fn each_lane(mut mask: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lane = (mask != 0).then_some(mask.trailing_zeros() as usize);
        mask &= mask.wrapping_sub(1);
        lane
    })
}
