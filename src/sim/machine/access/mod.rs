//! Loads, stores and atomics.
//!
//! The sources of a memory step are:
//!
//! | Source | Low word | High word |
//! |---|---|---|
//! | 0 | the lane's offset, or the low half of its address | the high half, or a buffer's record number |
//! | 1 | the low half of a uniform base or buffer descriptor | the next dword |
//! | 2 | the scalar offset | the immediate offset |
//! | 3 | the first register of the data | the first register of the second data |
//!
//! [`fast`] has handlers for the usual patterns. This file does any access, one lane at a time.

pub(super) mod atomic;
mod buffer;
pub(super) mod fast;

use self::atomic::Update;
use self::buffer::Buffer;
use super::context::{Context, Interrupt, PRIVATE_APERTURE, SHARED_APERTURE};
use super::dispatch::FaultKind;
use super::registers::{ROW, Registers, Word, each_lane, stride};
use super::step::{Part, Step};
use super::system::held;
use crate::isa::{Access, Atomic, Backing, Memory, Reg, Space, Type, drops_atomic};

/// The bit of a descriptor's last dword that adds the lane's number to the index. Only scratch descriptors have it.
pub(super) const ADDS_LANE: u32 = 1 << 23;

/// The most that one lane accesses at a time.
type Data = [u32; 16];

#[derive(Clone, Copy)]
enum Location {
    Global(u64),
    Local(u32),
    Private(u32),
    /// Global memory, of which only so many bytes are within a buffer's range.
    Cut(u64, usize),
    /// Beyond a buffer's last record, where loads give zero and stores do nothing.
    Nowhere,
}

/// What is left of a memory instruction once its operands are in a step.
#[derive(Clone, Copy)]
pub(super) struct Transfer {
    space: Space,
    access: Access,
    ty: Type,
    bytes: usize,
    scalar: bool,
    returns: bool,
    to_lds: bool,
}

/// The sum of the terms of an address that all lanes share.
#[inline(always)]
fn uniform_address(registers: &Registers, step: &Step) -> u64 {
    let [scalar_offset, immediate] = step.sources[2];
    let offset = u64::from(registers.uniform(scalar_offset)).wrapping_add_signed((immediate.constant as i32).into());
    registers.uniform_pair(step.sources[1]).wrapping_add(offset)
}

/// 1 for the step that does the second row of a wave64, whose lanes it counts from 0.
#[inline(always)]
fn second_row(step: &Step) -> usize {
    usize::from(step.part == Part::SecondRow)
}

/// One dword of a buffer descriptor.
#[inline(always)]
fn descriptor(registers: &Registers, step: &Step, dword: u8) -> u32 {
    registers.scalar(step.sources[1][0].slot.wrapping_add(dword))
}

/// The part of a private address that all lanes share, when it goes through the scratch descriptor.
#[inline(always)]
fn scratch_buffer_offset(registers: &Registers, step: &Step) -> u32 {
    let [wave_offset, immediate] = step.sources[2];
    (registers.uniform(wave_offset) >> (4 + u32::from(step.halves))).wrapping_add(immediate.constant)
}

impl Transfer {
    pub fn new(memory: &Memory) -> Option<Self> {
        let Memory { space, access, ty, scalar, to_lds, .. } = *memory;
        let bytes = usize::from(memory.bytes);
        let most = if matches!(access, Access::Atomic(_)) { 8 } else { size_of::<Data>() };
        (1..=most).contains(&bytes).then_some(Self {
            space,
            access,
            ty,
            bytes,
            scalar,
            returns: memory.dst.is_some(),
            to_lds,
        })
    }

    pub fn perform(
        self,
        registers: &mut Registers,
        context: &mut Context<'_>,
        step: &Step,
        lanes: u64,
    ) -> Result<(), Interrupt> {
        let lanes = if self.scalar { 1 } else { lanes };
        if let Access::Atomic(operation) = self.access {
            return self.atomics(operation, registers, context, step, lanes);
        }
        for lane in each_lane(lanes) {
            let location = self.locate(registers, context, step, lane)?;
            if self.access == Access::Store {
                let mut data = self.data(registers, step, step.sources[3][0], lane);
                self.move_bytes(context, step, location, lane, &mut data, true)?;
            } else {
                let mut data = Data::default();
                self.move_bytes(context, step, location, lane, &mut data, false)?;
                if self.to_lds {
                    self.deliver_to_lds(registers, context, step, lane, &mut data)?;
                } else {
                    self.deliver(registers, step, lane, &data);
                }
            }
        }
        Ok(())
    }

    fn data(self, registers: &Registers, step: &Step, first: Word, lane: usize) -> Data {
        let mut data = Data::default();
        for (dword, value) in (0..self.bytes.div_ceil(4) as u8).zip(&mut data) {
            *value = registers.lane(first.plus(dword, step.halves), lane);
        }
        data
    }

    fn deliver(self, registers: &mut Registers, step: &Step, lane: usize, data: &[u32]) {
        for (dword, value) in (0..self.bytes.div_ceil(4) as u16).zip(data) {
            if self.scalar {
                registers.set_scalar((step.result[0] + dword) as u8, *value);
            } else {
                registers.set_lane(step.result[0] + dword * stride(step.halves), lane, *value);
            }
        }
    }

    fn deliver_to_lds(
        self,
        registers: &Registers,
        context: &mut Context<'_>,
        step: &Step,
        lane: usize,
        data: &mut Data,
    ) -> Result<(), Interrupt> {
        if self.ty.is_signed() {
            let unused = 32 - self.ty.bits();
            data[0] = ((data[0] << unused) as i32 >> unused) as u32;
        }
        let lane_stride = if self.bytes > 4 { 16 } else { 4 };
        let start = (registers.scalar(Reg::M0.0 as u8) % (1 << 18)).wrapping_add(step.sources[2][1].constant);
        let location = Location::Local(start.wrapping_add(lane as u32 * lane_stride));
        Self { bytes: self.bytes.max(4), ..self }.move_bytes(context, step, location, lane, data, true)
    }

    #[inline]
    fn locate(
        self,
        registers: &Registers,
        context: &Context<'_>,
        step: &Step,
        lane: usize,
    ) -> Result<Location, Interrupt> {
        let own = registers.lane_pair(step.sources[0], lane);
        let address = own.wrapping_add(uniform_address(registers, step));
        let aperture = own.wrapping_add(registers.uniform_pair(step.sources[1])) >> 32 << 32;
        Ok(match self.space {
            Space::Flat if aperture == SHARED_APERTURE => {
                if address as u32 as usize + self.bytes > context.lds.len() {
                    let write = self.access != Access::Load;
                    return Err(FaultKind::Access { address, size: self.bytes as u32, write }.into());
                }
                Location::Local(address as u32)
            }
            Space::Flat if aperture == PRIVATE_APERTURE => Location::Private(address as u32),
            Space::Global if self.scalar => Location::Global(address & !(self.bytes.min(4) as u64 - 1)),
            Space::Flat | Space::Global => Location::Global(address),
            Space::Local => Location::Local(address as u32),
            Space::Private => Location::Private(address as u32),
            Space::Buffer if self.scalar => self.in_buffer(Buffer::for_scalar_unit(registers, step), step, 0, 0),
            Space::Buffer if descriptor(registers, step, 3) & ADDS_LANE != 0 => {
                Location::Private(scratch_buffer_offset(registers, step).wrapping_add(own as u32))
            }
            Space::Buffer => {
                let buffer = Buffer::for_lanes(registers, step, context.launch.machine.processor);
                self.in_buffer(buffer.ok_or(FaultKind::Instruction)?, step, own as u32, (own >> 32) as u32)
            }
        })
    }

    fn in_buffer(self, buffer: Buffer, step: &Step, lane_offset: u32, index: u32) -> Location {
        let offset = lane_offset.wrapping_add(step.sources[2][1].constant);
        let address = buffer.address(index, offset);
        let room = buffer.end(index).saturating_sub(offset.into());
        if room >= self.bytes as u64 {
            Location::Global(address)
        } else if room < 4 || matches!(self.access, Access::Atomic(_)) {
            Location::Nowhere
        } else {
            Location::Cut(address, room as usize / 4 * 4)
        }
    }

    fn move_bytes(
        self,
        context: &mut Context<'_>,
        step: &Step,
        location: Location,
        lane: usize,
        data: &mut [u32],
        write: bool,
    ) -> Result<(), Interrupt> {
        let bytes = &mut bytemuck::cast_slice_mut::<u32, u8>(data)[..self.bytes];
        let exchange = |memory: &mut [u8], own: &mut [u8]| {
            if write { memory.copy_from_slice(own) } else { own.copy_from_slice(memory) }
        };
        match location {
            Location::Global(address) => {
                if write {
                    context.polling.wrote();
                }
                context.global(step, address, self.bytes, write, |memory, piece| {
                    let own = bytes[piece.clone()].as_mut_ptr();
                    let (from, to) = if write { (own, memory) } else { (memory, own) };
                    // SAFETY: a window holds that many bytes at `memory`.
                    unsafe { std::ptr::copy_nonoverlapping(from, to, piece.len()) };
                })?;
            }
            // As on hardware, LDS beyond the workgroup's share reads as zero and ignores writes.
            Location::Local(address) => {
                let memory = context.lds.get_mut(address as usize..).unwrap_or_default();
                let size = memory.len().min(self.bytes);
                exchange(&mut memory[..size], &mut bytes[..size]);
            }
            Location::Private(address) => {
                context.reach_scratch(u64::from(address), self.bytes as u64, step.halves)?;
                let mut done = 0;
                while done < self.bytes {
                    let at = address as usize + done;
                    let dword = &mut context.scratch[at / 4 * usize::from(step.halves) + second_row(step) + lane / ROW]
                        [lane % ROW];
                    let size = (4 - at % 4).min(self.bytes - done);
                    exchange(&mut bytemuck::bytes_of_mut(dword)[at % 4..][..size], &mut bytes[done..][..size]);
                    done += size;
                }
            }
            Location::Cut(address, bytes) => {
                return Self { bytes, ..self }.move_bytes(context, step, Location::Global(address), lane, data, write);
            }
            Location::Nowhere => {}
        }
        Ok(())
    }

    fn atomics(
        self,
        operation: Atomic,
        registers: &mut Registers,
        context: &mut Context<'_>,
        step: &Step,
        lanes: u64,
    ) -> Result<(), Interrupt> {
        let machine = context.launch.machine;
        let ordered = context.require_order().is_ok();
        let _exclusive = (ordered && self.space != Space::Local).then(|| held(machine.memory.atomics.lock()));
        let dropped_on = |backing| drops_atomic(machine.processor, operation, self.ty, backing);
        let [data, data2] =
            step.sources[3].map(|first| [first, if self.bytes == 8 { first.plus(1, step.halves) } else { Word::ZERO }]);
        let count = u64::from(lanes.count_ones());
        let (mut global, mut changed, mut lanes) = (false, false, lanes);
        for half in (0..usize::from(step.halves)).filter(|_| !self.scalar && (ordered || self.space == Space::Local)) {
            let exec = (lanes >> (half * ROW)) as u32;
            let update = Update { operation, ty: self.ty, data: 0, data2: 0 };
            if let Some(row) = (exec != 0)
                .then(|| update.on_row(registers, context, step, (half, exec), [data, data2], self.returns))
                .flatten()
            {
                (global, changed) = (global | row.global, changed | row.changed);
                lanes &= !(u64::from(exec) << (half * ROW));
            }
        }
        for lane in each_lane(lanes) {
            let (data, data2) = (registers.lane_pair(data, lane), registers.lane_pair(data2, lane));
            let update = Update { operation, ty: self.ty, data, data2 };
            let old = match self.locate(registers, context, step, lane)? {
                Location::Global(address) => {
                    let old = update.on_global(context, step, address, self.returns, dropped_on)?;
                    global = true;
                    changed |= self.returns && old.is_some_and(|old| update.apply(old) != old);
                    old
                }
                Location::Private(_) if dropped_on(Backing::Private) => None,
                Location::Local(address) => {
                    Some(update.on_bytes(context.lds.get_mut(address as usize..).unwrap_or_default()))
                }
                location => {
                    let mut bits = [0; 2];
                    self.move_bytes(context, step, location, lane, &mut bits, false)?;
                    let old = update.on_bytes(bytemuck::cast_slice_mut(&mut bits));
                    self.move_bytes(context, step, location, lane, &mut bits, true)?;
                    Some(old)
                }
            };
            context.dropped_atomics += u64::from(old.is_none());
            if self.returns {
                self.deliver(registers, step, lane, &bytemuck::cast::<u64, [u32; 2]>(old.unwrap_or(0)));
            }
        }
        if global {
            context.global_atomics += count;
        }
        if changed && global {
            context.polling.wrote();
        }
        if global && self.returns {
            context.polling.polled();
        }
        Ok(())
    }
}

impl Context<'_> {
    /// Makes sure that scratch reaches over a range of private addresses.
    fn reach_scratch(&mut self, address: u64, size: u64, halves: u8) -> Result<(), Interrupt> {
        if address + size > self.launch.private_size.into() {
            return Err(FaultKind::Stack { address, size: self.launch.private_size }.into());
        }
        let dwords = (address + size).next_multiple_of(64).min(self.launch.private_size.into()) / 4;
        let rows = dwords as usize * usize::from(halves);
        if rows > self.scratch.len() {
            self.scratch.resize(rows, [0; ROW]);
        }
        Ok(())
    }
}
