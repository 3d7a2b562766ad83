//! Handlers for loads and stores whose lanes all fall in one window. Anything else goes to the step's action.

use super::buffer::Buffer;
use super::{ADDS_LANE, descriptor, scratch_buffer_offset, second_row, uniform_address};
use crate::isa::{Access, Memory, Space};
use crate::sim::machine::context::{Context, PRIVATE_APERTURE, SHARED_APERTURE};
use crate::sim::machine::registers::{ROW, Registers, Row, each_lane, stride};
use crate::sim::machine::simd::{Flow, Handlers, Simd, Vectors, Work, for_lanes, handlers, prefetch, row};
use crate::sim::machine::step::{Handler, Step, proceed};
use crate::sim::machine::window::Window;

/// Lanes whose addresses are tested for a pattern together. Blocks 16 wide are common.
const GROUP: usize = ROW / 2;
/// Offsets up to this do not wrap within a group.
const MOST_OFFSET: u32 = u32::MAX - 1024;
/// A wave takes too long for the processor to look ahead to the next, which is likely to go on where it stopped.
const PREFETCH_DISTANCE: usize = 2048;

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
            const { [Transfer::<$bytes, false>::HANDLERS, Transfer::<$bytes, true>::HANDLERS] }
        };
    }
    if memory.scalar {
        let load: Handler = by_size!(scalar, 4 8 12 16 32 64);
        return (memory.access == Access::Load && memory.space == Space::Global).then_some(load);
    }
    let [loads, stores] = by_size!(vector, 1 2 4 8 12 16);
    let [global, local, any] = match memory.access {
        Access::Load if memory.to_lds => return None,
        Access::Load => loads,
        Access::Store => stores,
        Access::Atomic(_) => return None,
    };
    let handlers = match memory.space {
        Space::Global | Space::Flat => global,
        Space::Local => local,
        Space::Private | Space::Buffer => any,
    };
    Some(handlers[vectors as usize])
}

fn scalar_load<const DWORDS: usize>(registers: &mut Registers, context: &mut Context<'_>, steps: &[Step]) -> usize {
    proceed!(registers, context, steps, |step| {
        let (address, window) = (uniform_address(registers, step) & !3, context.last_window(step, false));
        if !window.holds(address, 4 * DWORDS as u64) || window.watched {
            return crate::sim::machine::step::act(registers, context, steps);
        }
        let to = &mut registers.scalars[usize::from(step.result[0] as u8)..][..DWORDS];
        // SAFETY: the window holds the bytes.
        to.copy_from_slice(&unsafe { (window.locate(address) as *const [u32; DWORDS]).read() });
        true
    })
}

/// Where the active lanes of a row access memory, when that is all in one place.
pub(super) enum Reach {
    /// At these offsets from `start`. They lie in this window or, without one, in LDS.
    Memory {
        start: u64,
        offsets: Row,
        window: Option<Window>,
    },
    /// At these private addresses, which have not been checked.
    Private(Row),
    Mixed,
}

#[inline(always)]
pub(super) fn reach<S: Simd>(
    registers: &Registers,
    context: &mut Context<'_>,
    step: &Step,
    [low, high]: [u16; 2],
    exec: u32,
    bytes: usize,
    write: bool,
) -> Reach {
    let first = exec.trailing_zeros() as usize % ROW;
    let (own, tops) = (registers.row(low), registers.row(high));
    if S::differ(tops, &S::spread([tops[first]; 2])) & exec != 0 {
        return Reach::Mixed;
    }
    let top = u64::from(tops[first]) << 32;
    let base = uniform_address(registers, step).wrapping_add(top);
    let (start, size, bias, window) = match (step.space, top) {
        (Space::Local, _) | (Space::Flat, SHARED_APERTURE) => {
            (context.lds.as_mut_ptr() as u64, context.lds.len() as u64, base as u32, None)
        }
        (Space::Private, _) | (Space::Flat, PRIVATE_APERTURE) => {
            return Reach::Private(S::add(own, &S::spread([base as u32; 2])));
        }
        (Space::Buffer, 0) if descriptor(registers, step, 3) & ADDS_LANE != 0 => {
            return Reach::Private(S::add(own, &S::spread([scratch_buffer_offset(registers, step); 2])));
        }
        (Space::Buffer, _) => {
            let index = tops[first];
            let immediate = step.sources[2][1].constant;
            let Some(buffer) = Buffer::for_lanes(registers, step, context.launch.machine.processor) else {
                return Reach::Mixed;
            };
            let base = buffer.address(index, 0);
            let offset = own[first].wrapping_add(immediate);
            let length = buffer.end(index).min(1 << 32);
            if u64::from(offset) >= length {
                return Reach::Mixed;
            }
            let Some(window) = context.window(step, base + u64::from(offset), write).ok().flatten() else {
                return Reach::Mixed;
            };
            let start = window.start.max(base);
            let end = window.end().min(base + length);
            (start, end.wrapping_sub(start), (base.wrapping_sub(start) as u32).wrapping_add(immediate), Some(window))
        }
        (Space::Global | Space::Flat, _) => {
            let address = base.wrapping_add(own[first].into());
            let Some(window) = context.window(step, address, write).ok().flatten().filter(|_| base <= address) else {
                return Reach::Mixed;
            };
            // Offsets are counted from the lowest address of the window that they can reach.
            let start = window.start.max(base);
            let end = window.end().min(base.saturating_add(1 << 32));
            (start, end.wrapping_sub(start), base.wrapping_sub(start) as u32, Some(window))
        }
    };
    let offsets = S::add(own, &S::spread([bias; 2]));
    match size.min(MOST_OFFSET.into()).checked_sub(bytes as u64) {
        Some(most) if S::exceed(&offsets, most as u32) & exec == 0 => Reach::Memory { start, offsets, window },
        _ => Reach::Mixed,
    }
}

/// A load or a store of `BYTES` for each lane.
struct Transfer<const BYTES: usize, const STORE: bool>;

/// The same, when all lanes are active and each group is contiguous or, in a load, has one address.
struct Regular<const BYTES: usize, const STORE: bool, const LOCAL: bool>;

impl<const BYTES: usize, const STORE: bool, const LOCAL: bool> Work for Regular<BYTES, STORE, LOCAL> {
    const FALLBACK: Option<Handlers> = Some(handlers::<Transfer<BYTES, STORE>>());

    #[inline(always)]
    fn perform<S: Simd>(registers: &mut Registers, context: &mut Context<'_>, step: &Step) -> Flow {
        if !Self::row::<S>(registers, context, step) {
            return Flow::Defer;
        }
        if STORE && !LOCAL {
            context.polling.wrote();
        }
        Flow::Next
    }
}

impl<const BYTES: usize, const STORE: bool, const LOCAL: bool> Regular<BYTES, STORE, LOCAL> {
    #[inline(always)]
    fn row<S: Simd>(registers: &mut Registers, context: &mut Context<'_>, step: &Step) -> bool {
        let [low, high] = step.sources[0];
        let (own, tops) = (registers.row(low.row), registers.row(high.row));
        let leaders = [own[0], own[GROUP]];
        let contiguous = Transfer::<BYTES, STORE>::is_contiguous::<S>(own, leaders);
        if registers.scalar(step.exec) != u32::MAX
            || (!contiguous && (STORE || S::differ(own, &S::spread(leaders)) != 0))
        {
            return false;
        }
        let (base, window) = if LOCAL {
            let start = context.lds.as_mut_ptr() as u64;
            (
                start.wrapping_add(step.sources[2][1].constant.into()),
                &Window { start, size: context.lds.len() as u64, ..Window::CLOSED },
            )
        } else if S::differ(tops, &S::spread([tops[0]; 2])) == 0 && leaders[0].max(leaders[1]) <= MOST_OFFSET {
            (uniform_address(registers, step).wrapping_add(u64::from(tops[0]) << 32), context.last_window(step, STORE))
        } else {
            return false;
        };
        let groups = [base.wrapping_add(leaders[0].into()), base.wrapping_add(leaders[1].into())];
        let size = if contiguous { GROUP * BYTES } else { BYTES } as u64;
        if window.watched || !window.holds(groups[0], size) || !window.holds(groups[1], size) {
            return false;
        }
        let groups = [window.locate(groups[0]), window.locate(groups[1])];
        if !LOCAL && contiguous {
            (0..(ROW * BYTES).div_ceil(64))
                .for_each(|line| prefetch(groups[0].wrapping_add((PREFETCH_DISTANCE + 64 * line) as u64)));
        }
        // SAFETY: the window, or LDS, holds what each group accesses.
        unsafe {
            if contiguous {
                Transfer::<BYTES, STORE>::contiguous::<S>(registers, step, groups);
            } else {
                Transfer::<BYTES, STORE>::broadcast::<S>(registers, step, groups);
            }
        }
        true
    }
}

impl<const BYTES: usize, const STORE: bool> Work for Transfer<BYTES, STORE> {
    #[inline(always)]
    fn perform<S: Simd>(registers: &mut Registers, context: &mut Context<'_>, step: &Step) -> Flow {
        let exec = registers.scalar(step.exec);
        let done =
            exec == 0 || Self::row::<S>(registers, context, step, exec) || step.act(registers, context, exec.into());
        if done { Flow::Next } else { Flow::Stop }
    }
}

impl<const BYTES: usize, const STORE: bool> Transfer<BYTES, STORE> {
    const DWORDS: usize = BYTES.div_ceil(4);
    /// For global memory, for LDS, and for anything.
    const HANDLERS: [Handlers; 3] =
        [handlers::<Regular<BYTES, STORE, false>>(), handlers::<Regular<BYTES, STORE, true>>(), handlers::<Self>()];

    /// The first row of dword number `dword` of the data.
    #[inline(always)]
    fn data(step: &Step, dword: usize) -> u16 {
        let first = if STORE { step.sources[3][0].row } else { step.result[0] };
        first.wrapping_add((dword as u16).wrapping_mul(stride(step.halves)))
    }

    #[inline(always)]
    fn is_contiguous<S: Simd>(offsets: &Row, leaders: [u32; 2]) -> bool {
        S::differ(offsets, &S::add(&S::spread(leaders), &const { row!(lane => (lane % GROUP * BYTES) as u32) })) == 0
    }

    /// Does the lanes of one row, or nothing.
    #[inline(always)]
    fn row<S: Simd>(registers: &mut Registers, context: &mut Context<'_>, step: &Step, exec: u32) -> bool {
        let (start, offsets, window) =
            match reach::<S>(registers, context, step, step.sources[0].map(|word| word.row), exec, BYTES, STORE) {
                Reach::Memory { start, offsets, window } => (start, offsets, window),
                Reach::Private(addresses) => {
                    return Self::private::<S>(registers, &mut context.scratch, step, exec, &addresses);
                }
                Reach::Mixed => return false,
            };
        let leaders = [offsets[0], offsets[GROUP]];
        let contiguous = exec == u32::MAX && Self::is_contiguous::<S>(&offsets, leaders);
        if let Some(window) = window {
            if STORE {
                context.polling.wrote();
            }
            if window.watched {
                let (lanes, size) = if contiguous { (1 | 1 << GROUP, GROUP * BYTES) } else { (exec, BYTES) };
                context.watch.observe_lanes(&window, step, (start, &offsets, lanes), size, STORE);
            }
        }
        let start = window.map_or(start, |window| window.locate(start));
        // SAFETY: for each active lane, `BYTES` at its offset from `start` lie in the window or in LDS.
        unsafe {
            if contiguous {
                Self::contiguous::<S>(registers, step, [start + u64::from(leaders[0]), start + u64::from(leaders[1])]);
            } else {
                Self::scattered(registers, step, exec, start, &offsets);
            }
        }
        true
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
    /// `BYTES` must be valid at each of `groups`.
    #[inline(always)]
    unsafe fn broadcast<S: Simd>(registers: &mut Registers, step: &Step, groups: [u64; 2]) {
        for dword in 0..Self::DWORDS {
            // SAFETY: the caller's promise.
            let values = unsafe { [Self::read(groups[0] as _, dword), Self::read(groups[1] as _, dword)] };
            S::store(registers.row_mut(Self::data(step, dword)), &S::spread(values), u32::MAX);
        }
    }

    /// # Safety
    /// `BYTES` for each lane of a group must be valid at each of `groups`.
    #[inline(always)]
    unsafe fn contiguous<S: Simd>(registers: &mut Registers, step: &Step, groups: [u64; 2]) {
        let (first, second) = (groups[0] as *mut u8, groups[1] as *mut u8);
        if const { matches!(BYTES, 4 | 8 | 16) } {
            // Rows as they lie in memory. Each round of splitting or joining halves the stride between a lane's dwords.
            let mut rows = [[0; ROW]; 4];
            let pieces = || {
                (0..2 * Self::DWORDS).map(|at| {
                    (at, if at < Self::DWORDS { first } else { second }.wrapping_add(at % Self::DWORDS * 4 * GROUP))
                })
            };
            for dword in (0..Self::DWORDS).filter(|_| STORE) {
                rows[dword] = *registers.row(Self::data(step, dword));
            }
            for (at, memory) in pieces().filter(|_| !STORE) {
                // SAFETY: the caller's promise.
                rows[at / 2].as_chunks_mut::<GROUP>().0[at % 2] =
                    unsafe { memory.cast::<[u32; GROUP]>().read_unaligned() };
            }
            let [a, b, c, d] = rows;
            rows = match (BYTES, STORE) {
                (8, false) => bytemuck::cast([S::split(&bytemuck::cast([a, b])); 2]),
                (8, true) => bytemuck::cast([S::join(&a, &b); 2]),
                (16, false) => {
                    let ([a, b], [c, d]) = (S::split(&bytemuck::cast([a, b])), S::split(&bytemuck::cast([c, d])));
                    let ([x, z], [y, w]) = (S::split(&bytemuck::cast([a, c])), S::split(&bytemuck::cast([b, d])));
                    [x, y, z, w]
                }
                (16, true) => {
                    let [a, c, b, d]: [Row; 4] = bytemuck::cast([S::join(&a, &c), S::join(&b, &d)]);
                    bytemuck::cast([S::join(&a, &b), S::join(&c, &d)])
                }
                _ => rows,
            };
            for (at, memory) in pieces().filter(|_| STORE) {
                // SAFETY: the caller's promise.
                unsafe { memory.cast::<[u32; GROUP]>().write_unaligned(rows[at / 2].as_chunks().0[at % 2]) };
            }
            for dword in (0..Self::DWORDS).filter(|_| !STORE) {
                *registers.row_mut(Self::data(step, dword)) = rows[dword];
            }
            return;
        }
        for dword in 0..Self::DWORDS {
            let register = registers.row_mut(Self::data(step, dword));
            let mut row = *register;
            for_lanes!(lane => {
                let at = if lane < GROUP { first } else { second }.wrapping_add(lane % GROUP * BYTES);
                // SAFETY: the caller's promise.
                unsafe { if STORE { Self::write(at, dword, row[lane]) } else { row[lane] = Self::read(at, dword) } }
            });
            if !STORE {
                *register = row;
            }
        }
    }

    /// # Safety
    /// For each lane of `exec`, `BYTES` at its offset from `start` must be valid.
    #[inline(never)]
    unsafe fn scattered(registers: &mut Registers, step: &Step, exec: u32, start: u64, offsets: &Row) {
        let rows = [0, 1, 2, 3].map(|dword| Self::data(step, dword));
        macro_rules! transfer {
            ($lane:expr) => {
                for (dword, row) in rows[..Self::DWORDS].iter().enumerate() {
                    let at = start.wrapping_add(offsets[$lane].into()) as *mut u8;
                    let value = &mut registers.row_mut(*row)[$lane];
                    // SAFETY: the caller's promise.
                    unsafe { if STORE { Self::write(at, dword, *value) } else { *value = Self::read(at, dword) } };
                }
            };
        }
        if exec == u32::MAX {
            for_lanes!(lane => transfer!(lane));
        } else {
            each_lane(exec.into()).for_each(|lane| transfer!(lane % ROW));
        }
    }

    /// Scratch is laid out like registers, so lanes that use one address move whole rows.
    #[inline(always)]
    fn private<S: Simd>(
        registers: &mut Registers,
        scratch: &mut [Row],
        step: &Step,
        exec: u32,
        addresses: &Row,
    ) -> bool {
        let (halves, first) = (usize::from(step.halves), addresses[exec.trailing_zeros() as usize % ROW]);
        let Some(most) = ((scratch.len() >> (halves / 2)) * 4).checked_sub(BYTES) else { return false };
        if S::exceed(addresses, most as u32) & exec != 0 {
            return false;
        }
        if BYTES < 4 || !first.is_multiple_of(4) || S::differ(addresses, &S::spread([first; 2])) & exec != 0 {
            return Self::private_scattered(registers, scratch, step, exec, addresses);
        }
        for dword in 0..Self::DWORDS {
            let memory = &mut scratch[(first as usize / 4 + dword) * halves + second_row(step)];
            let register = registers.row_mut(Self::data(step, dword));
            if STORE { S::store(memory, register, exec) } else { S::store(register, memory, exec) }
        }
        true
    }

    #[inline(never)]
    fn private_scattered(
        registers: &mut Registers,
        scratch: &mut [Row],
        step: &Step,
        exec: u32,
        addresses: &Row,
    ) -> bool {
        let lanes = || each_lane(exec.into()).map(|lane| lane % ROW);
        if lanes().any(|lane| !addresses[lane].is_multiple_of(BYTES.min(4) as u32)) {
            return false;
        }
        let field = u32::MAX >> (32 - 8 * BYTES.min(4));
        for lane in lanes() {
            let (first, shift) = (addresses[lane] as usize / 4, addresses[lane] % 4 * 8);
            for dword in 0..Self::DWORDS {
                let memory = &mut scratch[(first + dword) * usize::from(step.halves) + second_row(step)][lane];
                let register = &mut registers.row_mut(Self::data(step, dword))[lane];
                if STORE {
                    *memory = *memory & !(field << shift) | (*register & field) << shift;
                } else {
                    *register = *memory >> shift & field;
                }
            }
        }
        true
    }
}
