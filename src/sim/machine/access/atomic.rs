//! What one lane's atomic does to memory.

use std::sync::atomic::{
    AtomicU8, AtomicU32, AtomicU64,
    Ordering::{Release, SeqCst},
};

use super::fast::{Reach, reach};
use crate::isa::{Atomic, Backing, Type};
use crate::sim::machine::context::{Context, Interrupt};
use crate::sim::machine::dispatch::FaultKind;
use crate::sim::machine::maths::environment::Direction;
use crate::sim::machine::maths::narrow::Format;
use crate::sim::machine::maths::{double, single};
use crate::sim::machine::registers::{ROW, Registers, Word, each_lane};
use crate::sim::machine::simd::{Portable, Simd, row};
use crate::sim::machine::step::Step;

/// What the atomics of a row did.
pub(super) struct RowDone {
    pub global: bool,
    pub changed: bool,
}

#[derive(Clone, Copy)]
pub struct Update {
    pub operation: Atomic,
    pub ty: Type,
    pub data: u64,
    pub data2: u64,
}

/// What a float atomic makes of `old`, with the operations of module `$of`.
macro_rules! combine {
    ($update:ident, $old:ident, $of:ident, $decode:expr) => {{
        let decode = $decode;
        let (old, data) = (decode($old), decode($update.data));
        match $update.operation {
            Atomic::Min => $of::min(old, data),
            Atomic::Max => $of::max(old, data),
            Atomic::CompareSwap if old == decode($update.data2) => data,
            Atomic::CompareSwap => old,
            _ => old + data,
        }
    }};
}

impl Update {
    pub fn size(self) -> u64 {
        if self.ty.bits() == 64 { 8 } else { 4 }
    }

    /// The value that replaces `old`.
    #[inline(always)]
    pub fn apply(self, old: u64) -> u64 {
        let Self { operation, ty, data, data2 } = self;
        let all = u64::MAX >> (64 - 8 * self.size());
        let order = |bits: u64| if ty.is_signed() { bits ^ (all / 2 + 1) } else { bits };
        let new = match operation {
            Atomic::Swap => data,
            _ if ty.is_float() => self.apply_float(old),
            Atomic::CompareSwap if old == data2 => data,
            Atomic::Add => old.wrapping_add(data),
            Atomic::Sub => old.wrapping_sub(data),
            Atomic::ReverseSub => data.wrapping_sub(old),
            Atomic::SubClamp => old.saturating_sub(data),
            Atomic::SubIfEnough => old.checked_sub(data).unwrap_or(old),
            Atomic::Min if order(data) < order(old) => data,
            Atomic::Max if order(data) > order(old) => data,
            Atomic::CompareSwap | Atomic::Min | Atomic::Max => old,
            Atomic::And => old & data,
            Atomic::Or => old | data,
            Atomic::Xor => old ^ data,
            Atomic::MaskOr => old & !data | data2,
            Atomic::Increment if old >= data => 0,
            Atomic::Increment => old + 1,
            Atomic::Decrement if old == 0 || old > data => data,
            Atomic::Decrement => old - 1,
        };
        new & all
    }

    #[inline(always)]
    fn apply_float(self, old: u64) -> u64 {
        match self.ty {
            Type::F64 => combine!(self, old, double, f64::from_bits).to_bits(),
            Type::F32 => combine!(self, old, single, |bits: u64| f32::from_bits(bits as u32)).to_bits().into(),
            _ => self.apply_packed(old),
        }
    }

    #[inline(never)]
    fn apply_packed(self, old: u64) -> u64 {
        let Some(format) = Format::of(if self.ty == Type::F16x2 { Type::F16 } else { Type::Bf16 }) else { return old };
        let half = |at: u32| combine!(self, old, single, |bits: u64| format.decode(bits as u32 >> at & 0xffff));
        (format.encode(half(0), Direction::Nearest) | format.encode(half(16), Direction::Nearest) << 16).into()
    }

    /// Updates the value at the start of `bytes`, and returns the old one. If there is none, that is zero.
    #[inline]
    pub fn on_bytes(self, bytes: &mut [u8]) -> u64 {
        macro_rules! update {
            ($ty:ty) => {
                bytes.first_chunk_mut().map_or(0, |bytes| {
                    let old = <$ty>::from_le_bytes(*bytes).into();
                    *bytes = (self.apply(old) as $ty).to_le_bytes();
                    old
                })
            };
        }
        if self.size() == 8 { update!(u64) } else { update!(u32) }
    }

    /// Does the lanes of a row if they all land in LDS or in one window on ordinary device memory, and else nothing.
    pub(super) fn on_row(
        self,
        registers: &mut Registers,
        context: &mut Context<'_>,
        step: &Step,
        (half, exec): (usize, u32),
        [data, data2]: [[Word; 2]; 2],
        returns: bool,
    ) -> Option<RowDone> {
        let size = self.size();
        let own = |word: Word| Word { row: word.row + (half * ROW) as u16, ..word };
        let Reach::Memory { start, offsets, window } = reach::<Portable>(
            registers,
            context,
            step,
            step.sources[0].map(|word| own(word).row),
            exec,
            size as usize,
            true,
        ) else {
            return None;
        };
        let misaligned = Portable::exceed(&row!(lane => offsets[lane] & (size as u32 - 1)), 0) & exec != 0;
        if misaligned || !start.is_multiple_of(size) {
            return None;
        }
        if let Some(window) = window {
            let reading =
                context.window(step, start + u64::from(offsets[exec.trailing_zeros() as usize]), false).ok()??;
            if window.shared_with_host || window.watched || reading.watched || !reading.holds(window.start, window.size)
            {
                return None;
            }
        }
        let start = window.map_or(start, |window| window.locate(start));
        let (mut changed, mut olds) = (false, [0; ROW]);
        let fetch = |[low, high]: [Word; 2], lane: usize| registers.lane_pair([own(low), own(high)], lane);
        let narrow = Portable::fetch(registers, &own(data[0]));
        macro_rules! each_lane {
            ($operation:expr, $ty:expr, |$lane:ident| $data:expr, $data2:expr) => {
                for $lane in each_lane(exec.into()).map(|lane| lane % ROW) {
                    let update = Update { operation: $operation, ty: $ty, data: $data, data2: $data2 };
                    // SAFETY: the address is aligned, and in LDS or a window. For the latter the caller holds the lock.
                    olds[$lane] = unsafe { update.at(start + u64::from(offsets[$lane]), false) };
                    changed |= returns && update.apply(olds[$lane]) != olds[$lane];
                }
            };
        }
        // The common ones get loops of their own.
        match (self.operation, self.ty) {
            (Atomic::Add, Type::U32 | Type::I32) => each_lane!(Atomic::Add, Type::U32, |lane| narrow[lane].into(), 0),
            (Atomic::Add, Type::F32) => each_lane!(Atomic::Add, Type::F32, |lane| narrow[lane].into(), 0),
            (Atomic::CompareSwap, Type::U32) => {
                each_lane!(Atomic::CompareSwap, Type::U32, |lane| narrow[lane].into(), fetch(data2, lane))
            }
            (operation, ty) => each_lane!(operation, ty, |lane| fetch(data, lane), fetch(data2, lane)),
        }
        for (row, old) in
            step.result.into_iter().zip(Portable::split(&olds)).take(if returns { size as usize / 4 } else { 0 })
        {
            Portable::store(registers.row_mut(row + (half * ROW) as u16), &old, exec);
        }
        Some(RowDone { global: window.is_some(), changed })
    }

    /// Returns the old value, or `None` if the atomic was dropped.
    #[inline]
    pub(in crate::sim::machine) fn on_global(
        self,
        context: &mut Context<'_>,
        step: &Step,
        address: u64,
        returns: bool,
        dropped_on: impl Fn(Backing) -> bool,
    ) -> Result<Option<u64>, Interrupt> {
        let size = self.size();
        let fault = || FaultKind::Access { address, size: size as u32, write: true };
        let window = context.window(step, address, true)?.filter(|_| address.is_multiple_of(size)).ok_or_else(fault)?;
        if window.backing != Backing::Coarse && dropped_on(window.backing) {
            return Ok(None);
        }
        let reading = context.window(step, address, false)?.ok_or_else(fault)?;
        let whole = window.holds(address, size) && reading.holds(address, size);
        if let Some(trial) = &mut context.watch.trial {
            if returns || window.shared_with_host || !whole {
                return Err(Interrupt::NeedsOrder);
            }
            trial.defer(&window, step, address, self);
            context.watch.cover(&reading, step, address..address + size, false);
            context.watch.cover(&window, step, address..address + size, true);
            return Ok(Some(0));
        }
        if !whole && size == 4 && context.window(step, address + 3, true)?.is_none() {
            return self.on_last_bytes(context, step, address).map(Some);
        }
        if window.watched || reading.watched || !whole {
            context.global(step, address, size as usize, true, |_, _| {})?;
            context.global(step, address, size as usize, false, |_, _| {})?;
        }
        // SAFETY: the address is aligned and windows hold the value. The caller holds the lock on atomics.
        Ok(Some(unsafe { self.at(window.locate(address), window.shared_with_host) }))
    }

    /// An atomic on a dword in which an allocation ends, as compilers make of one on a byte or a short. The bytes
    /// beyond read as zero and are not written.
    #[cold]
    fn on_last_bytes(self, context: &mut Context<'_>, step: &Step, address: u64) -> Result<u64, Interrupt> {
        let mut cells = Vec::new();
        for at in address..address + 4 {
            if context.window(step, at, true)?.is_none() {
                break;
            }
            context.global(step, at, 1, false, |_, _| {})?;
            // SAFETY: a window holds the byte.
            context.global(step, at, 1, true, |byte, _| cells.push(unsafe { AtomicU8::from_ptr(byte) }))?;
        }
        let old = cells.iter().rev().fold(0, |old, cell| old << 8 | u64::from(cell.load(SeqCst)));
        for (cell, (old, new)) in cells.iter().zip(old.to_le_bytes().into_iter().zip(self.apply(old).to_le_bytes())) {
            if new != old {
                cell.store(new, Release);
            }
        }
        Ok(old)
    }

    /// Updates memory and returns the old value. Only a value that changes is written.
    ///
    /// # Safety
    /// The address must be aligned and lie in a region or in LDS. For a region that is not `contended`, the caller
    /// must hold the lock on atomics.
    #[inline(always)]
    pub unsafe fn at(self, address: u64, contended: bool) -> u64 {
        macro_rules! update {
            ($atomic:ty, $ty:ty) => {{
                // SAFETY: the caller's promise.
                let cell = unsafe { <$atomic>::from_ptr(address as *mut $ty) };
                let mut old = cell.load(SeqCst);
                loop {
                    let new = self.apply(old.into()) as $ty;
                    if new != old && contended {
                        if let Err(found) = cell.compare_exchange(old, new, SeqCst, SeqCst) {
                            old = found;
                            continue;
                        }
                    } else if new != old {
                        cell.store(new, Release);
                    }
                    break old.into();
                }
            }};
        }
        if self.size() == 8 { update!(AtomicU64, u64) } else { update!(AtomicU32, u32) }
    }
}
