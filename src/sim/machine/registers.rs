//! The registers of one wave, and how a step names them.

use bytemuck::{Pod, Zeroable};

use crate::isa::Reg;

/// The lanes that a handler works on at a time. A wave64 register is two rows, one after the other.
pub(super) const ROW: usize = 32;
pub(super) type Row = [u32; ROW];

/// A power of two, so that masking an index stands in for a bounds check.
const ROWS: usize = 2048;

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
    /// Holds each lane's own number.
    pub const LANE: u16 = 0;
    /// One for each word of a step's sources, to spread a uniform value over.
    pub const SPREAD: u16 = 1;
    /// The first of the temporaries of one instruction.
    pub const TEMPORARY: u16 = SPREAD + 8;
}

/// The first row of a register. The vector file keeps [`Reg`]'s numbers, and what lies below it is the machine's own.
pub(super) fn row_of(register: u16, halves: u8) -> u16 {
    register * u16::from(halves)
}

/// One dword of a source.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Word {
    /// The first row of a vector, or the row that a uniform value is spread over.
    pub row: u16,
    /// Whether all lanes see the same value: that of `slot`, exclusive-or `constant`.
    pub uniform: bool,
    pub slot: u8,
    pub constant: u32,
}

impl Word {
    pub const ZERO: Word = Word::constant(0);

    pub const fn constant(constant: u32) -> Word {
        Word { row: 0, uniform: true, slot: slot::ZERO, constant }
    }

    pub const fn scalar(slot: u8) -> Word {
        Word { slot, ..Word::ZERO }
    }

    pub const fn vector(row: u16) -> Word {
        Word { row, uniform: false, ..Word::ZERO }
    }

    pub fn of(register: Reg, halves: u8) -> Word {
        if register.is_vector() { Word::vector(row_of(register.0, halves)) } else { Word::scalar(register.0 as u8) }
    }

    pub fn as_constant(self) -> Option<u32> {
        (self.uniform && self.slot == slot::ZERO).then_some(self.constant)
    }
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(64))]
pub(super) struct Registers {
    /// Longer than a slot can count, so that the widest scalar load needs no bounds check.
    pub scalars: [u32; 256 + 32],
    pub rows: [Row; ROWS],
}

impl Registers {
    #[inline(always)]
    pub fn row(&self, first: u16, half: usize) -> &Row {
        &self.rows[(usize::from(first) + half) % ROWS]
    }

    #[inline(always)]
    pub fn row_mut(&mut self, first: u16, half: usize) -> &mut Row {
        &mut self.rows[(usize::from(first) + half) % ROWS]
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

    /// The 32 bits of the mask at `slot` that stand for one half of the wave.
    #[inline(always)]
    pub fn half_mask(&self, slot: u8, half: usize) -> u32 {
        self.scalars[usize::from(slot) + half % 2]
    }

    pub fn mask(&self, slot: u8, halves: u8) -> u64 {
        u64::from(self.scalar(slot)) | if halves == 2 { u64::from(self.half_mask(slot, 1)) << 32 } else { 0 }
    }

    #[inline(always)]
    pub fn lane(&self, word: Word, lane: usize) -> u32 {
        if word.uniform { self.uniform(word) } else { self.row(word.row, lane / ROW)[lane % ROW] }
    }

    #[inline(always)]
    pub fn lane_pair(&self, words: [Word; 2], lane: usize) -> u64 {
        u64::from(self.lane(words[0], lane)) | u64::from(self.lane(words[1], lane)) << 32
    }

    #[inline(always)]
    pub fn set_lane(&mut self, row: u16, lane: usize, value: u32) {
        self.row_mut(row, lane / ROW)[lane % ROW] = value;
    }

    /// A copy of all lanes. Those beyond the wave mean nothing.
    pub fn lanes(&self, word: Word) -> [u32; 2 * ROW] {
        if word.uniform {
            [self.uniform(word); 2 * ROW]
        } else {
            bytemuck::cast([*self.row(word.row, 0), *self.row(word.row, 1)])
        }
    }

    /// The rows of `count` vector registers from `first` on.
    pub fn file_mut(&mut self, first: Reg, count: u16, halves: u8) -> &mut [Row] {
        &mut self.rows[row_of(first.0, halves).into()..][..row_of(count, halves).into()]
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
