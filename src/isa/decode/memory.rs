//! SMEM, DS, FLAT and buffer instructions.

use super::opaque::Registers;
use super::operands::{ACCUMULATOR, VECTOR, is_literal};
use super::scalar::scalar;
use super::{Reader, bit, bits, emit, signed};
use crate::code::Spaces;
use crate::isa::meaning::{Control, Half, Meaning, Transfer, Untracked};
use crate::isa::table::{Encoding, Family, Row};
use crate::isa::{Access, Alu, Atomic, Kind, Lanes, Memory, Op, Operand, Space, Type};

/// An access with its address still to be filled in, and no data.
#[inline(always)]
const fn blank(space: Space, offset: i32) -> Memory {
    Memory {
        space,
        access: Access::Load,
        scalar: false,
        coherent: false,
        to_lds: false,
        ty: Type::U32,
        bytes: 0,
        dst: Operand::NONE,
        data: Operand::NONE,
        data2: Operand::NONE,
        base: Operand::NONE,
        lane_offset: Operand::NONE,
        scalar_offset: Operand::NONE,
        offset_scale: 1,
        index: Operand::NONE,
        offset,
        second_offset: None,
    }
}

/// The codes of the registers that hold an access's values, and what else depends on their size.
#[derive(Clone, Copy, Default)]
struct Values {
    dst: u32,
    data: u32,
    /// The second value, unless it follows the first.
    data2: Option<u32>,
    /// Whether an atomic returns the old value.
    returns: bool,
    /// Whether the offset register counts values rather than bytes.
    scales_offset: bool,
}

impl Reader<'_> {
    /// The file that a memory instruction's values are in.
    #[inline]
    pub(super) fn value_file(&self, accumulator_bit: bool) -> u32 {
        if accumulator_bit && self.family.has_accumulator_bit() { ACCUMULATOR } else { VECTOR }
    }

    #[inline]
    fn vector_dword(&self, number: u32) -> Option<Operand> {
        self.vectors(VECTOR + number % 256, 1, Type::U32).filter(|_| number < 256)
    }

    /// Whether a vector load has a scope beyond its own compute unit. gfx942 has a second bit for that.
    #[inline]
    fn is_coherent(&self, glc: bool, sc1_bit: u32) -> bool {
        match self.family {
            Family::Gfx12 | Family::Gfx125 => bits(self.words[1], 18, 2) != 0,
            Family::Gfx942 | Family::Gfx950 => glc || bit(self.words[0], sc1_bit),
            _ => glc,
        }
    }

    /// A scalar offset, which is absent if it is `null`.
    #[inline]
    fn scalar_offset(&self, code: u32) -> Option<Operand> {
        if code < 128 {
            self.scalar_destination(code, 1, Type::U32)
        } else {
            self.source(code, Type::U32, 0).filter(|_| !is_literal(code))
        }
    }

    /// Completes `memory` with what it does and the registers of its values.
    #[inline(always)]
    fn transfer(&self, mut memory: Memory, transfer: &Transfer, values: Values, out: &mut Kind) -> Option<()> {
        let Transfer { access, ty, bytes, half, .. } = *transfer;
        (memory.access, memory.ty, memory.bytes) = (access, ty, bytes);
        if values.scales_offset {
            memory.offset_scale = bytes;
        }
        let dwords = bytes.div_ceil(4);
        let registers = |code, dwords, ty| {
            if memory.scalar { self.scalar_destination(code, dwords, ty) } else { self.vectors(code, dwords, ty) }
        };
        let byte = if half == Some(Half::High) { 2 } else { 0 };
        let accesses = 1 + u8::from(transfer.stride.is_some());
        if memory.to_lds {
            return emit(out, Some(Kind::Memory(memory)).filter(|_| access == Access::Load && half.is_none()));
        }
        if access == Access::Load {
            let dst = registers(values.dst, dwords * accesses, Type::U32)?;
            memory.dst = if half.is_some() { dst.part(byte, Type::U16).filled(self.decoder.other_half) } else { dst };
            return emit(out, Some(Kind::Memory(memory)));
        }
        memory.data = registers(values.data, dwords, ty).filter(|data| data.is_some())?.part(byte, ty);
        if accesses == 2 || matches!(access, Access::Atomic(Atomic::CompareSwap | Atomic::MaskOr)) {
            let following = Some(values.data + u32::from(dwords)).filter(|next| next / 256 == values.data / 256);
            memory.data2 = registers(values.data2.or(following)?, dwords, ty)?;
            if transfer.expected_first {
                std::mem::swap(&mut memory.data, &mut memory.data2);
            }
        }
        if values.returns && access != Access::Store {
            memory.dst = registers(values.dst, dwords * accesses, ty)?;
        }
        emit(out, Some(Kind::Memory(memory)))
    }

    /// A vector access whose addresses are not modelled. `values` holds `dwords` registers.
    #[cold]
    fn untracked(&self, address: &Memory, untracked: Untracked, values: Values) -> Option<Kind> {
        let Untracked { loads, stores, dwords, through_lds, .. } = untracked;
        let dwords = if untracked.transposes { dwords / self.dwords(Type::Mask) } else { dwords };
        let spaces = match address.space {
            Space::Global => Spaces::GLOBAL,
            Space::Local => Spaces::LOCAL,
            Space::Private => Spaces::PRIVATE,
            Space::Buffer => Spaces::GLOBAL | Spaces::PRIVATE,
            Space::Flat => Spaces::all(),
        };
        let mut registers = Registers::new();
        registers.touch(spaces, loads, stores).read_m0(untracked.uses_m0).read(address.base).read(address.index);
        registers.read(if untracked.by_lane { Operand::NONE } else { address.lane_offset }).read(address.scalar_offset);
        if untracked.names_lds_address {
            registers.read(self.vectors(if loads { values.dst } else { values.data }, 1, Type::U32)?);
        }
        match (through_lds, loads) {
            (true, _) => registers.touch(Spaces::LOCAL, stores, loads),
            (false, true) => registers.write(self.vectors(values.dst, dwords, Type::U32)?),
            (false, false) => registers.read(self.vectors(values.data, dwords, Type::U32)?),
        };
        Some(registers.kind())
    }

    #[inline]
    pub(super) fn scalar_memory(&mut self, out: &mut Kind) -> Option<()> {
        let [word, second, ..] = self.words;
        self.len = 8;
        let gfx12 = self.family.is_gfx12();
        let row = self.row(Encoding::Smem, if gfx12 { bits(word, 13, 6) } else { bits(word, 18, 8) })?;
        let data = bits(word, 6, 7);
        let transfer = match row.meaning() {
            Meaning::Transfer(transfer) => transfer,
            Meaning::Control(Control::Clock) => {
                return emit(out, Some(scalar(Op::Clock, self.scalars(data, 2, Type::U64)?, None)));
            }
            Meaning::Simple(simple) => return emit(out, Some(simple.kind())),
            _ => return None,
        };
        let offset = signed(second, if gfx12 { 24 } else { 21 });
        let (offset, register) = match (self.family.is_gfx9(), bit(word, 17), bit(word, 14)) {
            (false, ..) | (true, true, true) => (offset, Some(bits(second, 25, 7))),
            (true, true, false) => (offset, None),
            (true, false, true) => (0, Some(bits(second, 25, 7))),
            (true, false, false) => (0, Some(bits(second, 0, 7))),
        };
        let (space, dwords, ty) =
            if transfer.buffer { (Space::Buffer, 4, Type::U32) } else { (Space::Global, 2, Type::U64) };
        let memory = Memory {
            scalar: true,
            coherent: if gfx12 {
                bits(word, 21, 2) != 0
            } else {
                bit(word, if self.family == Family::Gfx11 { 14 } else { 16 })
            },
            base: self.scalars(bits(word, 0, 6) * 2, dwords, ty)?,
            scalar_offset: register.map_or(Some(Operand::NONE), |code| self.scalar_offset(code))?,
            ..blank(space, offset)
        };
        let scales_offset = self.family == Family::Gfx125 && bit(second, 24) && !transfer.buffer;
        let values = Values { dst: data, data, data2: None, returns: bit(word, 16), scales_offset };
        if transfer.buffer && self.family == Family::Gfx125 {
            return emit(out, self.unmodelled_buffer(memory, transfer, values));
        }
        self.transfer(memory, transfer, values, out)
    }

    #[inline]
    pub(super) fn local(&mut self, out: &mut Kind) -> Option<()> {
        let [word, second, ..] = self.words;
        self.len = 8;
        let low = if self.family.is_gfx9() { 17 } else { 18 };
        let row = self.row(Encoding::Ds, bits(word, low, 8))?;
        let file = self.value_file(bit(word, 25));
        let [address, data, data2, dst] = second.to_le_bytes().map(u32::from);
        let values = Values { dst: file + dst, data: file + data, data2: Some(file + data2), ..Values::default() };
        let (lane_offset, offset) = (self.vector_dword(address)?, bits(word, 0, 16));
        let in_gds = bit(word, low - 1) && !self.family.is_gfx12();
        match row.meaning() {
            Meaning::Simple(simple) => emit(out, Some(simple.kind())),
            Meaning::Untracked(untracked) => emit(out, self.untracked_local(row, *untracked, address, values)),
            Meaning::Control(Control::GridBarrier) => {
                emit(out, Some(Kind::GridBarrier { others: self.vectors(file + address, 1, Type::U32)? }))
            }
            _ if in_gds => None,
            Meaning::Transfer(transfer) => {
                let mut memory = Memory { lane_offset, ..blank(Space::Local, offset as i32) };
                if let Some(stride) = transfer.stride.map(i32::from) {
                    memory.offset = bits(word, 0, 8) as i32 * stride;
                    memory.second_offset = Some(bits(word, 8, 8) as i32 * stride);
                }
                self.transfer(memory, transfer, Values { returns: transfer.returns, ..values }, out)
            }
            &Meaning::Crossbar(lanes) => {
                let [dst, data] = [values.dst, values.data].map(|code| self.vectors(code, 1, Type::U32));
                let (offset, wave) = (Operand::constant(offset.into(), 1, Type::U32), self.decoder.wave_size);
                let (lanes, sources) = match lanes {
                    Lanes::Gather(span) => (Lanes::Gather(span.min(wave)), [data?, lane_offset, offset]),
                    Lanes::Scatter(span) => (Lanes::Scatter(span.min(wave)), [data?, lane_offset, offset]),
                    _ => (lanes, [lane_offset, offset, Operand::NONE]),
                };
                emit(out, Some(Kind::Alu(Alu::plain(Op::Lanes(lanes), true, dst?, sources))))
            }
            _ => None,
        }
    }

    #[cold]
    fn untracked_local(&self, row: &Row, untracked: Untracked, address: u32, values: Values) -> Option<Kind> {
        let [dst, address_dwords, data, data2] = row.shape(64);
        let address = self.block(VECTOR + address, address_dwords)?;
        let mut registers = Registers::new();
        registers.touch(Spaces::LOCAL, untracked.loads, untracked.stores).read_m0(untracked.uses_m0);
        registers.write(self.block(values.dst, dst)?).write(if untracked.moves_address {
            address
        } else {
            Operand::NONE
        });
        Some(
            registers.read(address).read(self.block(values.data, data)?).read(self.block(values.data2?, data2)?).kind(),
        )
    }

    #[inline]
    pub(super) fn flat(&mut self, out: &mut Kind) -> Option<()> {
        let [word, second, third, ..] = self.words;
        let family = self.family;
        self.len = if family.is_gfx12() { 12 } else { 8 };
        let (segment, opcode, returns, offset) = match family {
            Family::Gfx12 | Family::Gfx125 => {
                (bits(word, 24, 2), bits(word, 14, 8), bit(second, 20), signed(third >> 8, 24))
            }
            Family::Gfx11 => (bits(word, 16, 2), bits(word, 18, 7), bit(word, 14), signed(word, 13)),
            _ => (
                bits(word, 14, 2),
                bits(word, 18, 7),
                bit(word, 16),
                signed(word, if family.is_gfx9() { 13 } else { 12 }),
            ),
        };
        let [address, data, base, dst] = match family {
            Family::Gfx12 | Family::Gfx125 => {
                [bits(third, 0, 8), bits(second, 23, 8), bits(word, 0, 7), bits(second, 0, 8)]
            }
            _ => [bits(second, 0, 8), bits(second, 8, 8), bits(second, 16, 7), bits(second, 24, 8)],
        };
        let has_base = base != 0x7f && (family.is_gfx9() || base != self.null());
        let row = self.row(*[Encoding::Flat, Encoding::Scratch, Encoding::Global].get(segment as usize)?, opcode)?;
        if let Meaning::Simple(simple) = row.meaning() {
            return emit(out, Some(simple.kind()));
        }
        let is_gfx125 = family == Family::Gfx125;
        let mut memory = blank([Space::Flat, Space::Private, Space::Global][segment as usize], offset);
        memory.coherent = self.is_coherent(returns, 25);
        match memory.space {
            Space::Private => {
                let has_address = match family {
                    Family::Gfx12 | Family::Gfx125 => bit(second, 17),
                    Family::Gfx11 => bit(second, 23),
                    Family::Gfx942 | Family::Gfx950 => bit(word, 13),
                    _ => base == if family.is_gfx9() { 0x7f } else { self.null() },
                };
                memory.lane_offset = if has_address { self.vector_dword(address)? } else { Operand::NONE };
                memory.scalar_offset = if has_base { self.scalars(base, 1, Type::U32)? } else { Operand::NONE };
            }
            Space::Global | Space::Flat if has_base && (memory.space == Space::Global || is_gfx125) => {
                memory.base = self.scalars(base, 2, Type::U64)?;
                memory.lane_offset = self.vector_dword(address)?.typed(if is_gfx125 { Type::I32 } else { Type::U32 });
            }
            Space::Global if matches!(row.meaning(), Meaning::Untracked(Untracked { by_lane: true, .. })) => {}
            // Before gfx12, a flat offset has no sign.
            Space::Flat if offset < 0 && !family.is_gfx12() => return None,
            _ => memory.base = self.vectors(VECTOR + address, 2, Type::U64)?,
        }
        let file = self.value_file(bit(second, 23));
        let scales_offset = is_gfx125 && bit(second, 16) && memory.lane_offset.is_some();
        let values = Values { dst: file + dst, data: file + data, data2: None, returns, scales_offset };
        let through_lds = bit(word, 13) && family < Family::Gfx11 && !matches!(family, Family::Gfx942 | Family::Gfx950);
        self.vector_access(row, memory, values, through_lds, out)
    }

    #[inline(always)]
    fn vector_access(
        &self,
        row: &Row,
        memory: Memory,
        values: Values,
        through_lds: bool,
        out: &mut Kind,
    ) -> Option<()> {
        match row.meaning() {
            Meaning::Transfer(transfer) => {
                self.transfer(Memory { to_lds: through_lds || transfer.to_lds, ..memory }, transfer, values, out)
            }
            _ => emit(out, self.unusual_access(row, memory, values, through_lds)),
        }
    }

    #[cold]
    fn unusual_access(&self, row: &Row, memory: Memory, values: Values, through_lds: bool) -> Option<Kind> {
        match row.meaning() {
            Meaning::Untracked(untracked) if untracked.through_lds || !through_lds => self.untracked(
                &memory,
                Untracked { dwords: untracked.dwords.max(row.shape(64)[0]), ..*untracked },
                values,
            ),
            Meaning::Untracked(Untracked { loads: true, .. }) => {
                let to_lds = Untracked { loads: true, through_lds, uses_m0: true, ..Untracked::default() };
                self.untracked(&memory, to_lds, values)
            }
            _ => None,
        }
    }

    #[inline]
    pub(super) fn buffer(&mut self, out: &mut Kind) -> Option<()> {
        let [word, second, third, ..] = self.words;
        let family = self.family;
        self.len = if family.is_gfx12() { 12 } else { 8 };
        let row = match (family, word >> 26 == 0x3a) {
            (Family::Gfx12 | Family::Gfx125, _) => self.row(Encoding::Buffer, bits(word, 14, 8)),
            (Family::Gfx101 | Family::Gfx103, true) => {
                self.row(Encoding::Tbuffer, bits(word, 16, 3) | bits(second, 21, 1) << 3)
            }
            (_, true) => self.row(Encoding::Tbuffer, bits(word, 15, 4)),
            (_, false) => self.row(Encoding::Buffer, bits(word, 18, if family.is_gfx9() { 7 } else { 8 })),
        }?;
        if let Meaning::Simple(simple) = row.meaning() {
            return emit(out, Some(simple.kind()));
        }
        let [offset, address, data, descriptor, scalar_offset] = match family {
            Family::Gfx12 | Family::Gfx125 => {
                [third >> 8, bits(third, 0, 8), bits(second, 0, 8), bits(second, 9, 7), bits(word, 0, 7)]
            }
            _ => [bits(word, 0, 12), bits(second, 0, 8), bits(second, 8, 8), bits(second, 16, 5) * 4, second >> 24],
        };
        let [has_offset, has_index, returns, reports_failure] = match family {
            Family::Gfx12 | Family::Gfx125 => [bit(second, 30), bit(second, 31), bit(second, 20), bit(word, 22)],
            Family::Gfx11 => [bit(second, 22), bit(second, 23), bit(word, 14), bit(second, 21)],
            _ => [bit(word, 12), bit(word, 13), bit(word, 14), bit(second, 23) && !family.has_accumulator_bit()],
        };
        let memory = Memory {
            coherent: self.is_coherent(returns, 15),
            base: self.scalars(descriptor, 4, Type::U32)?,
            index: if has_index { self.vector_dword(address)? } else { Operand::NONE },
            lane_offset: if has_offset { self.vector_dword(address + u32::from(has_index))? } else { Operand::NONE },
            scalar_offset: self.scalar_offset(scalar_offset)?,
            ..blank(Space::Buffer, offset as i32)
        };
        let data = self.value_file(bit(second, 23)) + data;
        let values = Values { dst: data, data, returns, ..Values::default() };
        if reports_failure {
            // One more register says whether the memory was resident.
            let (Meaning::Transfer(Transfer { access: Access::Load, .. })
            | Meaning::Untracked(Untracked { loads: true, .. })) = row.meaning()
            else {
                return None;
            };
            let load = Untracked { loads: true, dwords: row.shape(64)[0] + 1, ..Untracked::default() };
            return emit(out, self.untracked(&memory, load, values));
        }
        if let (Family::Gfx125, Meaning::Transfer(transfer)) = (family, row.meaning()) {
            return emit(out, self.unmodelled_buffer(memory, transfer, values));
        }
        self.vector_access(row, memory, values, word >> 26 == 0x38 && bit(word, 16) && family < Family::Gfx11, out)
    }

    /// gfx1250's descriptors have other fields than [`Space::Buffer`] describes, so only the registers are given.
    #[cold]
    fn unmodelled_buffer(&self, memory: Memory, transfer: &Transfer, values: Values) -> Option<Kind> {
        let mut kind = Kind::Unknown;
        self.transfer(memory, transfer, values, &mut kind)?;
        let Kind::Memory(Memory { access, dst, data, data2, base, index, lane_offset, scalar_offset, .. }) = kind
        else {
            return None;
        };
        let mut registers = Registers::new();
        registers.touch(Spaces::GLOBAL | Spaces::PRIVATE, access != Access::Store, access != Access::Load).write(dst);
        for source in [data, data2, base, index, lane_offset, scalar_offset] {
            registers.read(source);
        }
        Some(registers.kind())
    }

    /// gfx1250's moves of a tile, which up to four groups of scalar registers describe.
    #[cold]
    pub(super) fn tensor(&mut self) -> Option<Kind> {
        let [word, _, third, ..] = self.words;
        self.len = 12;
        let Meaning::Untracked(untracked) = self.row(Encoding::Image, bits(word, 14, 8))?.meaning() else {
            return None;
        };
        let mut registers = Registers::new();
        registers.touch(Spaces::GLOBAL, untracked.loads, untracked.stores);
        // A load may also signal a barrier in LDS.
        registers.touch(Spaces::LOCAL, true, true);
        for (code, dwords) in third.to_le_bytes().into_iter().zip([4, 8, 4, 4]) {
            registers.read(self.scalar_destination(code.into(), dwords, Type::U32)?);
        }
        Some(registers.kind())
    }
}
