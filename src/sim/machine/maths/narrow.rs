//! Floats narrower than a dword. Arithmetic on them is done in `f32` and rounded back.

use super::environment::Direction;
use super::{double, pick};
use crate::isa::Type;

#[inline(always)]
pub fn from_f16(bits: u32) -> f32 {
    let size = (bits & 0x7fff) << 13;
    let normal = size.wrapping_add(pick(size >= 0x7c00 << 13, 224 << 23, 112 << 23));
    let denormal = ((bits & 0x3ff) as i32 as f32 / (1 << 24) as f32).to_bits();
    f32::from_bits(pick(bits & 0x7c00 == 0, denormal, normal) | (bits & 0x8000) << 16)
}

/// Rounds to nearest even.
#[inline(always)]
pub fn to_f16(a: f32) -> u32 {
    let size = a.abs().to_bits();
    let normal = size.wrapping_sub(112 << 23).wrapping_add(0xfff).wrapping_add(size >> 13 & 1) >> 13;
    // Beside 0.5, the last bit of an `f32` is worth the smallest `f16`.
    let denormal = (a.abs() + 0.5).to_bits().wrapping_sub(0.5f32.to_bits());
    let finite = pick(size < 113 << 23, denormal, pick(normal > 0x7c00, 0x7c00, normal));
    pick(a.is_nan(), 0x7e00 | size >> 13 & 0x3ff, finite) | a.to_bits() >> 16 & 0x8000
}

/// `a * b + c` of narrow floats, rounded to odd, so that rounding it again gives what one rounding would.
#[inline(always)]
pub fn fma(a: f32, b: f32, c: f32) -> f32 {
    const DROPPED: u64 = (1 << 29) - 1;
    let bits = (f64::from(a) * f64::from(b) + f64::from(c)).to_bits();
    f64::from_bits((bits | (bits & DROPPED).wrapping_add(DROPPED)) & !DROPPED) as f32
}

/// The layout of a narrow float.
#[derive(Clone, Copy)]
pub struct Format {
    bits: u32,
    fraction: u32,
    bias: i32,
    /// The largest finite value, as bits.
    largest: u32,
    infinity: bool,
    nan: u32,
}

impl Format {
    pub fn of(ty: Type) -> Option<Format> {
        let (fraction, bias, largest, infinity, nan) = match ty {
            Type::F16 => (10, 15, 0x7bff, true, 0x7e00),
            Type::Bf16 => (7, 127, 0x7f7f, true, 0x7fc0),
            Type::Fp8 => (3, 7, 0x7e, false, 0x7f),
            Type::Bf8 => (2, 15, 0x7b, true, 0x7e),
            Type::Fp8Fnuz => (3, 8, 0x7f, false, 0x80),
            Type::Bf8Fnuz => (2, 16, 0x7f, false, 0x80),
            _ => return None,
        };
        Some(Format { bits: ty.bits(), fraction, bias, largest, infinity, nan })
    }

    fn sign(self) -> u32 {
        1 << (self.bits - 1)
    }

    pub fn decode(self, bits: u32) -> f32 {
        let size = bits & (self.sign() - 1);
        let (field, fraction) = ((size >> self.fraction) as i32, size & ((1 << self.fraction) - 1));
        let value = if self.infinity && size == self.largest + 1 {
            f32::INFINITY
        } else if size > self.largest || bits == self.nan {
            f32::NAN
        } else {
            let digits = fraction | u32::from(field != 0) << self.fraction;
            double::ldexp(digits.into(), field.max(1) - self.bias - self.fraction as i32) as f32
        };
        if bits & self.sign() == 0 { value } else { -value }
    }

    pub fn encode(self, a: f32, direction: Direction) -> u32 {
        let away = direction == if a < 0.0 { Direction::Down } else { Direction::Up };
        match direction {
            Direction::Nearest => self.encode_with(a, f64::round_ties_even, true),
            _ if away => self.encode_with(a, f64::ceil, true),
            _ => self.encode_with(a, f64::floor, false),
        }
    }

    /// Adds the top bits of `random` to the bits that are dropped, then truncates.
    pub fn encode_stochastic(self, a: f32, random: u32) -> u32 {
        let dropped = 23 - self.fraction;
        let noise = double::ldexp((random >> (32 - dropped)).into(), -(dropped as i32));
        self.encode_with(a, |digits| (digits + noise).floor(), true)
    }

    fn encode_with(self, a: f32, round: impl Fn(f64) -> f64, overflows: bool) -> u32 {
        let sign = if a.is_sign_negative() { self.sign() } else { 0 };
        let too_large = sign | if self.infinity { self.largest + 1 } else { self.nan };
        if !a.is_finite() {
            return if a.is_nan() { sign | self.nan } else { too_large };
        }
        let field = if a == 0.0 { 1 } else { (double::frexp(a.into()).1 - 1 + self.bias).max(1) };
        let digits = round(double::ldexp(a.abs().into(), self.fraction as i32 + self.bias - field));
        match (((field - 1) as u32) << self.fraction) + digits as u32 {
            0 if self.nan == self.sign() => 0,
            size if size > self.largest && overflows => too_large,
            size => sign | size.min(self.largest),
        }
    }
}
