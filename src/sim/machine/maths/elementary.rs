//! The transcendental instructions. Hardware is within an ulp; these are nearly always correctly rounded, and the same
//! on every host.

use std::f64::consts::{FRAC_1_SQRT_2, LN_2, LOG2_E, TAU};

use super::{double, pick, single};

/// Adding this rounds a small number to an integer, and leaves that in the low bits of the sum.
pub(super) const INTEGER_IN_LOW_BITS: f64 = (3u64 << 51) as f64;

/// Horner's rule, with the lowest coefficient first.
macro_rules! polynomial {
    ($x:ident; $last:expr) => { $last };
    ($x:ident; $first:expr, $($rest:expr),*) => { $first + $x * polynomial!($x; $($rest),*) };
}

#[inline(always)]
pub fn exp2(a: f32) -> f32 {
    let a = f64::from(pick(a < -200.0, -200.0, pick(a > 200.0, 200.0, a)));
    let shifted = a + INTEGER_IN_LOW_BITS;
    let x = (a - (shifted - INTEGER_IN_LOW_BITS)) * LN_2;
    let series = polynomial!(x; 1.0, 1.0, 1.0 / 2.0, 1.0 / 6.0, 1.0 / 24.0, 1.0 / 120.0, 1.0 / 720.0, 1.0 / 5040.0,
        1.0 / 40320.0);
    single::flush((series * f64::from_bits(shifted.to_bits().wrapping_add(1023) << 52)) as f32)
}

#[inline(always)]
pub fn log2(a: f32) -> f32 {
    const LEAST_FRACTION: u32 = (FRAC_1_SQRT_2 as f32).to_bits();
    let exponent = a.to_bits().wrapping_sub(LEAST_FRACTION) as i32 >> 23;
    let fraction = f64::from(f32::from_bits(a.to_bits().wrapping_sub((exponent << 23) as u32)));
    let ratio = (fraction - 1.0) / (fraction + 1.0);
    let x = ratio * ratio;
    let series = ratio * polynomial!(x; 1.0, 1.0 / 3.0, 1.0 / 5.0, 1.0 / 7.0, 1.0 / 9.0, 1.0 / 11.0);
    let finite = (f64::from(exponent) + series * (2.0 * LOG2_E)) as f32;
    pick(a.abs() < f32::MIN_POSITIVE, f32::NEG_INFINITY, pick(a < 0.0, -f32::NAN, pick(a < f32::INFINITY, finite, a)))
}

/// The sine of at most a quarter turn.
#[inline(always)]
fn sine(turns: f64) -> f32 {
    let angle = turns * TAU;
    let x = -angle * angle;
    let series = polynomial!(x; 1.0, 1.0 / 6.0, 1.0 / 120.0, 1.0 / 5040.0, 1.0 / 362_880.0, 1.0 / 39_916_800.0,
        1.0 / 6_227_020_800.0);
    (angle * series) as f32
}

#[inline(always)]
pub fn sin(a: f32) -> f32 {
    let turns = f64::from(a - a.round_ties_even());
    pick(a == 0.0, a, sine(pick(turns.abs() > 0.25, 0.5f64.copysign(turns) - turns, turns)))
}

#[inline(always)]
pub fn cos(a: f32) -> f32 {
    sine(0.25 - f64::from(a - a.round_ties_even()).abs())
}

/// The first 1201 bits of 2 / π.
#[rustfmt::skip]
const TWO_OVER_PI: [u64; 19] = [
    0xa2f9_836e_4e44_1529, 0xfc27_57d1_f534_ddc0, 0xdb62_9599_3c43_9041, 0xfe51_63ab_debb_c561, 0xb724_6e3a_424d_d2e0,
    0x0649_2eea_09d1_921c, 0xfe1d_eb1c_b129_a73e, 0xe882_35f5_2ebb_4484, 0xe99c_7026_b45f_7e41, 0x3991_d639_8353_39f4,
    0x9c84_5f8b_bdf9_283b, 0x1ff8_97ff_de05_980f, 0xef2f_118b_5a0a_6d1f, 0x6d36_7ecf_27cb_09b7, 0x4f46_3f66_9e5f_ea2d,
    0x7527_bac7_ebe5_f17b, 0x3d07_39f7_8a52_92ea, 0x6bfb_5fb1_1f8d_5d08, 0x5603_3046_fc7b_0000,
];

/// 53 bits of 2 / π, skipping those whose product with `a` is a whole number of turns.
pub fn trig_preop(a: f64, segment: u32) -> f64 {
    let exponent = (a.to_bits() >> 52 & 0x7ff) as usize;
    let skipped = segment as usize % 32 * 53 + exponent.saturating_sub(1077);
    let word = |at: usize| u128::from(TWO_OVER_PI.get(at).copied().unwrap_or(0));
    let bits = (word(skipped / 64) << 64 | word(skipped / 64 + 1)) << (skipped % 64) >> (128 - 53);
    double::ldexp(bits as f64, -53 - skipped as i32 + if exponent >= 1968 { 128 } else { 0 })
}
