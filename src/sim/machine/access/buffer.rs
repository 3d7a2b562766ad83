//! Buffer descriptors, and their range check as [`Space::Buffer`](crate::isa::Space::Buffer) states it.

use super::descriptor;
use crate::code::Processor;
use crate::sim::machine::registers::Registers;
use crate::sim::machine::step::Step;

/// What an access is held to.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Check {
    Bytes,
    Index,
    IndexAndStride,
    NotEmpty,
}

/// A descriptor, as one instruction uses it.
#[derive(Clone, Copy)]
pub(super) struct Buffer {
    base: u64,
    stride: u64,
    records: u64,
    scalar_offset: u64,
    check: Check,
}

impl Buffer {
    /// The descriptor of a vector access, unless it is swizzled.
    #[inline(always)]
    pub fn for_lanes(registers: &Registers, step: &Step, processor: Processor) -> Option<Self> {
        let mut buffer = Self::read(registers, step);
        let has_index = !step.sources[0][1].is_uniform();
        buffer.check = match descriptor(registers, step, 3) >> 28 & 3 {
            _ if processor.major == 9 && has_index && buffer.stride != 0 => Check::Index,
            _ if processor.major == 9 => Check::Bytes,
            0 => Check::IndexAndStride,
            1 => Check::Index,
            2 => Check::NotEmpty,
            _ => Check::Bytes,
        };
        let swizzle_bits = if processor.major >= 11 { 2 } else { 1 };
        let is_swizzled = descriptor(registers, step, 1) >> (32 - swizzle_bits) != 0;
        (!is_swizzled).then_some(buffer)
    }

    /// The descriptor of a scalar access, which has no index and so is held to the bytes of all the records.
    pub fn for_scalar_unit(registers: &Registers, step: &Step) -> Self {
        let buffer = Self::read(registers, step);
        Self { records: buffer.records * buffer.stride.max(1), ..buffer }
    }

    #[inline(always)]
    fn read(registers: &Registers, step: &Step) -> Self {
        let low = registers.uniform_pair(step.sources[1]);
        Self {
            base: low & ((1 << 48) - 1),
            stride: low >> 48 & 0x3fff,
            records: descriptor(registers, step, 2).into(),
            scalar_offset: registers.uniform(step.sources[2][0]).into(),
            check: Check::Bytes,
        }
    }

    #[inline(always)]
    pub fn address(self, index: u32, offset: u32) -> u64 {
        self.base + self.scalar_offset + u64::from(index) * self.stride + u64::from(offset)
    }

    /// The offset at which the bytes in range end, in the record `index`.
    #[inline(always)]
    pub fn end(self, index: u32) -> u64 {
        match self.check {
            Check::Bytes => self.records.saturating_sub(self.scalar_offset),
            Check::NotEmpty if self.records == 0 => 0,
            Check::Index | Check::IndexAndStride if u64::from(index) >= self.records => 0,
            Check::IndexAndStride => self.stride,
            Check::Index | Check::NotEmpty => u64::MAX,
        }
    }
}
