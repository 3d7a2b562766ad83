//! The host's vector instructions, chosen at run time.
//!
//! Lane loops are plain Rust that the compiler vectorises. Each is compiled once for each level, and only the few
//! things that the compiler does badly are written with intrinsics.

use super::context::Context;
use super::registers::{ROW, Registers, Row, Word};
use super::step::{Handler, Step, proceed};

/// The vector instructions that lanes run on. Results depend on it only in which of two NaNs is passed on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Vectors {
    /// Whatever the crate was compiled for.
    Portable,
    /// AVX2 with FMA.
    Avx2,
    /// AVX-512.
    Avx512,
}

impl Vectors {
    /// The widest that this processor has.
    pub fn detect() -> Self {
        #[cfg(target_arch = "x86_64")]
        {
            macro_rules! has {
                ($($feature:tt),*) => { $(is_x86_feature_detected!($feature))&&* };
            }
            if has!("avx2", "fma", "bmi1", "bmi2", "lzcnt", "popcnt") {
                let wide = has!("avx512f", "avx512bw", "avx512cd", "avx512dq", "avx512vl");
                return if wide { Self::Avx512 } else { Self::Avx2 };
            }
        }
        Self::Portable
    }
}

/// A handler for each of [`Vectors`].
pub(super) type Handlers = [Handler; 3];

/// What comes after a handler's work.
#[derive(PartialEq, Eq)]
pub(super) enum Flow {
    Next,
    Stop,
    /// The work met something unusual, and leaves the step to its fallback.
    Defer,
}

/// The work of a handler that is compiled for each level.
pub(super) trait Work {
    /// A separate function, so that the usual case pays nothing for the registers and the stack that it needs.
    const FALLBACK: Option<Handlers> = None;
    fn perform<S: Simd>(registers: &mut Registers, context: &mut Context<'_>, step: &Step) -> Flow;
}

macro_rules! handle {
    ($work:ident, $level:ident, $registers:ident, $context:ident, $steps:ident) => {
        proceed!($registers, $context, $steps, |step| match (
            $work::perform::<$level>($registers, $context, step),
            $work::FALLBACK
        ) {
            (Flow::Defer, Some(fallback)) => {
                // SAFETY: the fallback is for the level that is running.
                return unsafe { fallback[Vectors::$level as usize]($registers, $context, $steps) };
            }
            (flow, _) => flow == Flow::Next,
        })
    };
}

pub(super) const fn handlers<W: Work>() -> Handlers {
    #[cfg(target_arch = "x86_64")]
    return [portable::<W>, x86::avx2::<W>, x86::avx512::<W>];
    #[cfg(not(target_arch = "x86_64"))]
    return [portable::<W>; 3];
}

#[inline(never)]
fn portable<W: Work>(registers: &mut Registers, context: &mut Context<'_>, steps: &[Step]) -> usize {
    handle!(W, Portable, registers, context, steps)
}

/// Each lane's bit of a mask.
pub(super) const LANE_BITS: Row = {
    let (mut bits, mut lane) = ([0; ROW], 0);
    while lane < ROW {
        bits[lane] = 1 << lane;
        lane += 1;
    }
    bits
};

/// A loop over the lanes of a row, in the form that is cheapest in unoptimised builds too.
macro_rules! for_lanes {
    ($lane:ident => $body:expr) => {{
        let mut $lane = 0;
        while $lane < $crate::sim::machine::registers::ROW {
            $body;
            $lane = $lane.wrapping_add(1);
        }
    }};
}
pub(super) use for_lanes;

/// A row with a value for each lane.
macro_rules! row {
    ($lane:ident => $value:expr) => {{
        let mut row = [0; $crate::sim::machine::registers::ROW];
        $crate::sim::machine::simd::for_lanes!($lane => row[$lane] = $value);
        row
    }};
}
pub(super) use row;

/// Asks for the cache line at `address`, which need not exist.
#[inline(always)]
pub(super) fn prefetch(address: u64) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch accesses nothing.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(address as _);
    }
    let _ = address;
}

/// All ones if `condition` holds, as [`Simd::signs`] wants it.
#[inline(always)]
pub(super) fn all_if(condition: bool) -> u32 {
    u32::from(condition).wrapping_neg()
}

pub(super) trait Simd {
    #[inline(always)]
    fn fetch(registers: &Registers, word: &Word) -> Row {
        let (row, uniform) = (registers.row(word.row), registers.uniform(*word));
        row!(lane => row[lane] ^ uniform)
    }

    /// Each value in one half of a row.
    #[inline(always)]
    fn spread(values: [u32; 2]) -> Row {
        row!(lane => values[lane / (ROW / 2)])
    }

    #[inline(always)]
    fn add(a: &Row, b: &Row) -> Row {
        row!(lane => a[lane].wrapping_add(b[lane]))
    }

    /// The mask of the lanes in which the rows differ.
    #[inline(always)]
    fn differ(a: &Row, b: &Row) -> u32 {
        Self::signs(&row!(lane => all_if(a[lane] != b[lane])))
    }

    /// The mask of the lanes that exceed `most`.
    #[inline(always)]
    fn exceed(a: &Row, most: u32) -> u32 {
        Self::signs(&row!(lane => all_if(a[lane] > most)))
    }

    /// The mask of the lanes whose top bit is set.
    #[inline(always)]
    fn signs(row: &Row) -> u32 {
        let mut mask = 0;
        for_lanes!(lane => mask |= ((row[lane] as i32) >> 31) as u32 & LANE_BITS[lane]);
        mask
    }

    /// Writes the lanes in `exec`.
    #[inline(always)]
    fn store(to: &mut Row, from: &Row, exec: u32) {
        if exec == u32::MAX {
            *to = *from;
        } else {
            *to = row!(lane => {
                let chosen = all_if(exec & LANE_BITS[lane] != 0);
                from[lane] & chosen | to[lane] & !chosen
            });
        }
    }

    #[inline(always)]
    fn join(low: &Row, high: &Row) -> [u64; ROW] {
        row!(lane => u64::from(low[lane]) | u64::from(high[lane]) << 32)
    }

    #[inline(always)]
    fn split(wide: &[u64; ROW]) -> [Row; 2] {
        [row!(lane => wide[lane] as u32), row!(lane => (wide[lane] >> 32) as u32)]
    }
}

pub(super) struct Portable;
impl Simd for Portable {}

#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::arch::x86_64::*;

    use super::*;

    /// The same bytes as another array of integers or vectors.
    macro_rules! cast {
        ($value:expr) => {{
            let value = $value;
            // SAFETY: every bit pattern is a valid integer or vector, and `transmute` checks the size.
            #[allow(clippy::missing_transmute_annotations, reason = "each use names its types")]
            let cast = unsafe { std::mem::transmute(value) };
            cast
        }};
    }

    #[target_feature(enable = "avx2,fma,bmi1,bmi2,lzcnt,popcnt")]
    #[inline(never)]
    pub(super) fn avx2<W: Work>(registers: &mut Registers, context: &mut Context<'_>, steps: &[Step]) -> usize {
        handle!(W, Avx2, registers, context, steps)
    }

    #[target_feature(enable = "avx2,fma,bmi1,bmi2,lzcnt,popcnt,avx512f,avx512bw,avx512cd,avx512dq,avx512vl")]
    #[inline(never)]
    pub(super) fn avx512<W: Work>(registers: &mut Registers, context: &mut Context<'_>, steps: &[Step]) -> usize {
        handle!(W, Avx512, registers, context, steps)
    }

    /// Applies an expression with intrinsics to each vector of some rows.
    macro_rules! by_vector {
        ($vector:ty, [$($at:literal)*], |$($row:ident),*| $each:expr) => {{
            $(let $row: [$vector; size_of::<Row>() / size_of::<$vector>()] = cast!(*$row);)*
            macro_rules! one {
                ($index:literal) => {{
                    $(let $row = $row[$index];)*
                    // SAFETY: only the handler for these instructions names the type that implements them.
                    unsafe { $each }
                }};
            }
            [$(one!($at)),*]
        }};
    }

    struct Avx2;

    impl Simd for Avx2 {
        #[inline(always)]
        fn fetch(registers: &Registers, word: &Word) -> Row {
            let (row, uniform) = (registers.row(word.row), registers.uniform(*word) as i32);
            cast!(by_vector!(__m256i, [0 1 2 3], |row| _mm256_xor_si256(row, _mm256_set1_epi32(uniform))))
        }

        #[inline(always)]
        fn spread([a, b]: [u32; 2]) -> Row {
            // SAFETY: only `avx2` names this type.
            let (a, b) = unsafe { (_mm256_set1_epi32(a as i32), _mm256_set1_epi32(b as i32)) };
            cast!([a, a, b, b])
        }

        #[inline(always)]
        fn add(a: &Row, b: &Row) -> Row {
            cast!(by_vector!(__m256i, [0 1 2 3], |a, b| _mm256_add_epi32(a, b)))
        }

        #[inline(always)]
        fn differ(a: &Row, b: &Row) -> u32 {
            !Self::signs(&cast!(by_vector!(__m256i, [0 1 2 3], |a, b| _mm256_cmpeq_epi32(a, b))))
        }

        #[inline(always)]
        fn exceed(a: &Row, most: u32) -> u32 {
            Self::differ(
                a,
                &cast!(by_vector!(__m256i, [0 1 2 3], |a| _mm256_min_epu32(a, _mm256_set1_epi32(most as i32)))),
            )
        }

        #[inline(always)]
        fn signs(row: &Row) -> u32 {
            let [a, b, c, d]: [__m256; 4] = cast!(*row);
            // SAFETY: only `avx2` names this type.
            let mask = unsafe {
                _mm256_movemask_ps(a)
                    | _mm256_movemask_ps(b) << 8
                    | _mm256_movemask_ps(c) << 16
                    | _mm256_movemask_ps(d) << 24
            };
            mask as u32
        }
    }

    struct Avx512;

    /// Indexes for a permutation of two vectors.
    const fn indexes(first: u32, interleave: bool) -> __m512i {
        let (mut indexes, mut at) = ([0u32; 16], 0);
        while at < 16 {
            indexes[at as usize] = first + if interleave { at / 2 + at % 2 * 16 } else { 2 * at };
            at += 1;
        }
        cast!(indexes)
    }

    impl Simd for Avx512 {
        #[inline(always)]
        fn fetch(registers: &Registers, word: &Word) -> Row {
            let (row, scalar) = (registers.row(word.row), registers.scalar(word.slot) as i32);
            let constant = word.constant as i32;
            cast!(by_vector!(__m512i, [0 1], |row| {
                _mm512_ternarylogic_epi32::<0x96>(_mm512_set1_epi32(scalar), _mm512_set1_epi32(constant), row)
            }))
        }

        #[inline(always)]
        fn spread([a, b]: [u32; 2]) -> Row {
            // SAFETY: only `avx512` names this type.
            cast!(unsafe { [_mm512_set1_epi32(a as i32), _mm512_set1_epi32(b as i32)] })
        }

        #[inline(always)]
        fn add(a: &Row, b: &Row) -> Row {
            cast!(by_vector!(__m512i, [0 1], |a, b| _mm512_add_epi32(a, b)))
        }

        #[inline(always)]
        fn differ(a: &Row, b: &Row) -> u32 {
            let [low, high] = by_vector!(__m512i, [0 1], |a, b| _mm512_cmpneq_epi32_mask(a, b));
            u32::from(low) | u32::from(high) << 16
        }

        #[inline(always)]
        fn exceed(a: &Row, most: u32) -> u32 {
            let [low, high] =
                by_vector!(__m512i, [0 1], |a| _mm512_cmpgt_epu32_mask(a, _mm512_set1_epi32(most as i32)));
            u32::from(low) | u32::from(high) << 16
        }

        #[inline(always)]
        fn signs(row: &Row) -> u32 {
            let [a, b]: [__m512i; 2] = cast!(*row);
            // SAFETY: only `avx512` names this type.
            unsafe { u32::from(_mm512_movepi32_mask(a)) | u32::from(_mm512_movepi32_mask(b)) << 16 }
        }

        #[inline(always)]
        fn store(to: &mut Row, from: &Row, exec: u32) {
            let [mut a, mut b]: [__m512i; 2] = cast!(*from);
            if exec != u32::MAX {
                let [old_a, old_b]: [__m512i; 2] = cast!(*to);
                // SAFETY: only `avx512` names this type.
                unsafe {
                    a = _mm512_mask_mov_epi32(old_a, exec as u16, a);
                    b = _mm512_mask_mov_epi32(old_b, (exec >> 16) as u16, b);
                }
            }
            *to = cast!([a, b]);
        }

        #[inline(always)]
        fn join(low: &Row, high: &Row) -> [u64; ROW] {
            let ([a, b], [c, d]): ([__m512i; 2], [__m512i; 2]) = (cast!(*low), cast!(*high));
            let (first, second) = const { (indexes(0, true), indexes(8, true)) };
            // SAFETY: only `avx512` names this type.
            cast!(unsafe {
                [
                    _mm512_permutex2var_epi32(a, first, c),
                    _mm512_permutex2var_epi32(a, second, c),
                    _mm512_permutex2var_epi32(b, first, d),
                    _mm512_permutex2var_epi32(b, second, d),
                ]
            })
        }

        #[inline(always)]
        fn split(wide: &[u64; ROW]) -> [Row; 2] {
            let [a, b, c, d]: [__m512i; 4] = cast!(*wide);
            let (even, odd) = const { (indexes(0, false), indexes(1, false)) };
            // SAFETY: only `avx512` names this type.
            cast!(unsafe {
                [
                    _mm512_permutex2var_epi32(a, even, b),
                    _mm512_permutex2var_epi32(c, even, d),
                    _mm512_permutex2var_epi32(a, odd, b),
                    _mm512_permutex2var_epi32(c, odd, d),
                ]
            })
        }
    }
}
