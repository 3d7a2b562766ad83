//! Handlers for loads and stores whose lanes all fall in one window. Anything else goes to the step's action.

use super::super::context::{Context, PRIVATE_APERTURE, SHARED_APERTURE};
use super::super::registers::{ROW, Registers, Row, each_lane};
use super::super::routine::spread;
use super::super::simd::{Handlers, Simd, Vectors, Work, all_if, for_lanes, handlers, row};
use super::super::step::{Handler, Step, proceed};
use super::super::window::Window;
use super::{ADDS_LANE, descriptor, scratch_buffer_offset, uniform_address};
use crate::isa::{Access, Memory, Space};

/// Lanes whose addresses are tested for a pattern together. Blocks 16 wide are common.
const GROUP: usize = 16;

pub(in crate::sim::machine) fn handler(memory: &Memory, vectors: Vectors) -> Option<Handler> {
    macro_rules! by_size {
        ($make:ident, $($bytes:literal)*) => { match memory.bytes { $($bytes => $make!($bytes),)* _ => return None } };
    }
    macro_rules! scalar {
        ($bytes:literal) => {
            scalar_load::<{ $bytes / 4 }>
        };
    }
    macro_rules! vector {
        ($bytes:literal) => {
            const { [handlers::<Transfer<$bytes, false>>(), handlers::<Transfer<$bytes, true>>()] }
        };
    }
    if memory.scalar {
        let load: Handler = by_size!(scalar, 4 8 12 16 32 64);
        return (memory.access == Access::Load && memory.space == Space::Global).then_some(load);
    }
    let handlers: [Handlers; 2] = by_size!(vector, 1 2 4 8 12 16);
    match memory.access {
        Access::Load => Some(handlers[0][vectors as usize]),
        Access::Store => Some(handlers[1][vectors as usize]),
        Access::Atomic(_) => None,
    }
}

fn scalar_load<const DWORDS: usize>(registers: &mut Registers, context: &mut Context<'_>, steps: &[Step]) -> usize {
    proceed!(registers, context, steps, |step| {
        let (address, window) = (uniform_address(registers, step) & !3, context.last_window(step, false));
        if window.holds(address, 4 * DWORDS as u64) && !window.watched {
            let to = &mut registers.scalars[usize::from(step.result[0] as u8)..][..DWORDS];
            // SAFETY: the window holds the bytes.
            to.copy_from_slice(&unsafe { (address as *const [u32; DWORDS]).read() });
            true
        } else {
            step.act(registers, context, 1)
        }
    })
}

/// A load or a store of `BYTES` for each lane.
struct Transfer<const BYTES: usize, const STORE: bool>;

impl<const BYTES: usize, const STORE: bool> Work for Transfer<BYTES, STORE> {
    #[inline(always)]
    fn perform<S: Simd>(registers: &mut Registers, context: &mut Context<'_>, step: &Step) -> bool {
        let mut half = 0;
        loop {
            let exec = registers.half_mask(step.exec, half);
            if exec != 0
                && !Self::half::<S>(registers, context, step, half, exec)
                && !Self::slowly(registers, context, step, half, exec)
            {
                return false;
            }
            half = half.wrapping_add(1);
            if half >= step.halves.into() {
                return true;
            }
        }
    }
}

impl<const BYTES: usize, const STORE: bool> Transfer<BYTES, STORE> {
    const DWORDS: usize = BYTES.div_ceil(4);

    #[cold]
    fn slowly(registers: &mut Registers, context: &mut Context<'_>, step: &Step, half: usize, exec: u32) -> bool {
        step.act(registers, context, u64::from(exec) << (half * ROW))
    }

    /// The first row of dword number `dword` of the data.
    #[inline(always)]
    fn data(step: &Step, dword: usize) -> u16 {
        let first = if STORE { step.sources[3][0].row } else { step.result[0] };
        first.wrapping_add((dword as u16).wrapping_mul(step.halves.into()))
    }

    /// Does the lanes of one row, or nothing.
    #[inline(always)]
    fn half<S: Simd>(
        registers: &mut Registers,
        context: &mut Context<'_>,
        step: &Step,
        half: usize,
        exec: u32,
    ) -> bool {
        let [low, high] = &step.sources[0];
        let first = exec.trailing_zeros() as usize % ROW;
        let mut top = 0;
        if !high.uniform {
            let tops = registers.row(high.row, half);
            top = u64::from(tops[first]) << 32;
            if S::signs(&row!(lane => all_if(tops[lane] != tops[first]))) & exec != 0 {
                return false;
            }
        }
        spread(registers, low, half);
        let mut base = uniform_address(registers, step).wrapping_add(top);
        let space = match step.space {
            Space::Flat if top == SHARED_APERTURE => Space::Local,
            Space::Flat if top == PRIVATE_APERTURE => Space::Private,
            Space::Buffer if descriptor(registers, step, 3) & ADDS_LANE != 0 && high.uniform => {
                base = scratch_buffer_offset(registers, step).into();
                Space::Private
            }
            space => space,
        };
        let (start, size, bias, watched) = match space {
            Space::Local => (context.lds.as_mut_ptr() as u64, context.lds.len() as u64, base as u32, None),
            Space::Private => return Self::private::<S>(registers, context, step, half, exec, base as u32),
            Space::Buffer => return false,
            Space::Global | Space::Flat => {
                let address = base.wrapping_add(registers.row(low.row, half)[first].into());
                let Ok(Some(window)) = context.window(step, address, STORE) else { return false };
                // Offsets are counted from the lowest address of the window that they can reach.
                let start = window.start.max(base);
                if start > address {
                    return false;
                }
                let reach = window.end().min(base.wrapping_add(1 << 32));
                (start, reach.wrapping_sub(start), base.wrapping_sub(start) as u32, window.watched.then_some(window))
            }
        };
        // The margin keeps a group's offsets from wrapping.
        let Some(most) = size.min(u64::from(u32::MAX) - 1024).checked_sub(BYTES as u64) else { return false };
        let own = registers.row(low.row, half);
        let offsets = row!(lane => own[lane].wrapping_add(bias));
        if S::signs(&row!(lane => all_if(offsets[lane] > most as u32))) & exec != 0 {
            return false;
        }
        if STORE && space != Space::Local {
            context.polling.wrote();
        }

        let leaders = [offsets[0], offsets[GROUP]];
        let spacing = row!(lane => offsets[lane].wrapping_sub(if lane < GROUP { leaders[0] } else { leaders[1] }));
        let contiguous =
            exec == u32::MAX && S::signs(&row!(lane => all_if(spacing[lane] != (lane % GROUP * BYTES) as u32))) == 0;
        let groups = leaders.map(|offset| start.wrapping_add(offset.into()) as *mut u8);
        if let Some(window) = watched {
            Self::observe(context, step, &window, start, offsets, exec, contiguous);
        }
        // SAFETY: for each active lane, `BYTES` at its offset from `start` lie in the window or in LDS.
        unsafe {
            if contiguous {
                Self::contiguous::<S>(registers, step, half, groups);
            } else if !STORE && exec == u32::MAX && S::signs(&row!(lane => all_if(spacing[lane] != 0))) == 0 {
                for dword in 0..Self::DWORDS {
                    let values = groups.map(|group| Self::read(group, dword));
                    *registers.row_mut(Self::data(step, dword), half) =
                        row!(lane => if lane < GROUP { values[0] } else { values[1] });
                }
            } else {
                Self::scattered(registers, step, half, exec, start, &offsets);
            }
        }
        true
    }

    #[inline(never)]
    fn observe(
        context: &mut Context<'_>,
        step: &Step,
        window: &Window,
        start: u64,
        offsets: Row,
        exec: u32,
        contiguous: bool,
    ) {
        let (lanes, size) = if contiguous { (1 | 1 << GROUP, GROUP * BYTES) } else { (exec, BYTES) };
        for lane in each_lane(lanes.into()) {
            let address = start + u64::from(offsets[lane % ROW]);
            context.watch.observe(window, step, address..address + size as u64, STORE);
        }
    }

    /// # Safety
    /// `BYTES` at `at` must be valid.
    #[inline(always)]
    unsafe fn read(at: *const u8, dword: usize) -> u32 {
        // SAFETY: the caller's promise.
        unsafe {
            match BYTES {
                1 => at.read().into(),
                2 => at.cast::<u16>().read_unaligned().into(),
                _ => at.cast::<u32>().add(dword).read_unaligned(),
            }
        }
    }

    /// # Safety
    /// `BYTES` at `at` must be valid.
    #[inline(always)]
    unsafe fn write(at: *mut u8, dword: usize, value: u32) {
        // SAFETY: the caller's promise.
        unsafe {
            match BYTES {
                1 => at.write(value as u8),
                2 => at.cast::<u16>().write_unaligned(value as u16),
                _ => at.cast::<u32>().add(dword).write_unaligned(value),
            }
        }
    }

    /// # Safety
    /// `BYTES` for each lane of a group must be valid at each of `groups`.
    #[inline(always)]
    unsafe fn contiguous<S: Simd>(registers: &mut Registers, step: &Step, half: usize, groups: [*mut u8; 2]) {
        // The bytes of all lanes, side by side. The compiler turns the loops over it into shuffles.
        let mut packed = [[[0u8; BYTES]; GROUP]; 2];
        let groups = groups.map(<*mut u8>::cast::<[[u8; BYTES]; GROUP]>);
        // SAFETY: the caller's promise, and `packed` has `BYTES` for each lane.
        unsafe {
            if !STORE {
                packed = [groups[0].read(), groups[1].read()];
            }
            let lanes = packed.as_mut_ptr().cast::<u8>();
            if BYTES == 8 && STORE {
                let [low, high] = [0, 1].map(|dword| registers.row(Self::data(step, dword), half));
                lanes.cast::<[u64; ROW]>().write_unaligned(S::join(low, high));
            } else if BYTES == 8 {
                let [low, high] = S::split(&lanes.cast::<[u64; ROW]>().read_unaligned());
                *registers.row_mut(Self::data(step, 0), half) = low;
                *registers.row_mut(Self::data(step, 1), half) = high;
            } else {
                let mut rows = [[0; ROW]; 4];
                for (dword, row) in rows[..Self::DWORDS].iter_mut().enumerate().filter(|_| STORE) {
                    *row = *registers.row(Self::data(step, dword), half);
                }
                for_lanes!(lane => for (dword, row) in rows[..Self::DWORDS].iter_mut().enumerate() {
                    if STORE {
                        Self::write(lanes.add(lane * BYTES), dword, row[lane]);
                    } else {
                        row[lane] = Self::read(lanes.add(lane * BYTES), dword);
                    }
                });
                for (dword, row) in rows[..Self::DWORDS].iter().enumerate().filter(|_| !STORE) {
                    *registers.row_mut(Self::data(step, dword), half) = *row;
                }
            }
            if STORE {
                groups[0].write(packed[0]);
                groups[1].write(packed[1]);
            }
        }
    }

    /// # Safety
    /// For each lane of `exec`, `BYTES` at its offset from `start` must be valid.
    #[inline(never)]
    unsafe fn scattered(registers: &mut Registers, step: &Step, half: usize, exec: u32, start: u64, offsets: &Row) {
        let rows: [u16; 4] = std::array::from_fn(|dword| Self::data(step, dword));
        let mut transfer = |lane: usize| {
            let at = start.wrapping_add(offsets[lane].into()) as *mut u8;
            for (dword, row) in rows[..Self::DWORDS].iter().enumerate() {
                let value = &mut registers.row_mut(*row, half)[lane];
                // SAFETY: the caller's promise.
                unsafe { if STORE { Self::write(at, dword, *value) } else { *value = Self::read(at, dword) } };
            }
        };
        if exec == u32::MAX {
            for_lanes!(lane => transfer(lane));
        } else {
            each_lane(exec.into()).for_each(|lane| transfer(lane % ROW));
        }
    }

    /// Scratch is laid out like registers, so lanes that use one address move whole rows.
    #[inline(always)]
    fn private<S: Simd>(
        registers: &mut Registers,
        context: &mut Context<'_>,
        step: &Step,
        half: usize,
        exec: u32,
        bias: u32,
    ) -> bool {
        let own = registers.row(step.sources[0][0].row, half);
        let offsets = row!(lane => own[lane].wrapping_add(bias));
        let halves = usize::from(step.halves);
        let size = (context.scratch.len() >> (halves / 2)) * 4;
        let Some(most) = size.checked_sub(BYTES) else { return false };
        let misplaced =
            row!(lane => all_if((offsets[lane] > most as u32) | (offsets[lane] & (BYTES.min(4) as u32 - 1) != 0)));
        if S::signs(&misplaced) & exec != 0 {
            return false;
        }
        let first = offsets[exec.trailing_zeros() as usize % ROW];
        if BYTES < 4 || S::signs(&row!(lane => all_if(offsets[lane] != first))) & exec != 0 {
            Self::private_scattered(registers, &mut context.scratch, step, half, exec, &offsets);
            return true;
        }
        for dword in 0..Self::DWORDS {
            let Some(memory) = context.scratch.get_mut((first as usize / 4 + dword) * halves + half) else { break };
            let register = registers.row_mut(Self::data(step, dword), half);
            if STORE { S::store(memory, register, exec) } else { S::store(register, memory, exec) }
        }
        true
    }

    #[inline(never)]
    fn private_scattered(
        registers: &mut Registers,
        scratch: &mut [Row],
        step: &Step,
        half: usize,
        exec: u32,
        offsets: &Row,
    ) {
        let field = u32::MAX >> (32 - 8 * BYTES.min(4));
        for lane in each_lane(exec.into()).map(|lane| lane % ROW) {
            let (first, shift) = (offsets[lane] as usize / 4, offsets[lane] % 4 * 8);
            for dword in 0..Self::DWORDS {
                let memory = &mut scratch[(first + dword) * usize::from(step.halves) + half][lane];
                let register = &mut registers.row_mut(Self::data(step, dword), half)[lane];
                if STORE {
                    *memory = *memory & !(field << shift) | (*register & field) << shift;
                } else {
                    *register = *memory >> shift & field;
                }
            }
        }
    }
}
