//! Floating-point operations as the GPU defines them. Those on hot paths have no branches or calls, so they vectorise.

pub(super) mod elementary;
pub(super) mod environment;
pub(super) mod narrow;

/// Whichever `condition` chooses. Both are computed, which is what lets a lane loop vectorise.
#[inline(always)]
pub(super) fn pick<T>(condition: bool, yes: T, no: T) -> T {
    std::hint::select_unpredictable(condition, yes, no)
}

/// The operations that differ between `f32` and `f64` only in their constants.
macro_rules! precision {
    ($module:ident, $float:ident, $bits:ident, $signed:ident, scale: $scale:literal, gap: $gap:literal) => {
        pub(super) mod $module {
            use super::pick;

            pub type Float = $float;
            const FRACTION: u32 = Float::MANTISSA_DIGITS - 1;
            const BIAS: $signed = Float::MAX_EXP as $signed - 1;
            const TOP: $signed = 2 * BIAS + 1;
            const QUIET: $bits = 1 << (FRACTION - 1);

            #[inline(always)]
            const fn power(exponent: $signed) -> Float {
                Float::from_bits((exponent.wrapping_add(BIAS) as $bits) << FRACTION)
            }

            #[inline(always)]
            fn field(a: Float) -> $signed {
                (a.to_bits() >> FRACTION) as $signed & TOP
            }

            #[inline(always)]
            pub fn flush(a: Float) -> Float {
                pick(field(a) == 0, Float::copysign(0.0, a), a)
            }

            #[inline(always)]
            pub fn min(a: Float, b: Float) -> Float {
                let tie = pick(a == b, Float::from_bits(a.to_bits() | b.to_bits()), a);
                pick(a.is_nan(), quiet_if_nan(b), pick(b < a, b, tie))
            }

            #[inline(always)]
            pub fn max(a: Float, b: Float) -> Float {
                let tie = pick(a == b, Float::from_bits(a.to_bits() & b.to_bits()), a);
                pick(a.is_nan(), quiet_if_nan(b), pick(b > a, b, tie))
            }

            #[inline(always)]
            fn quiet_if_nan(a: Float) -> Float {
                Float::from_bits(a.to_bits() | pick(a.is_nan(), QUIET, 0))
            }

            #[inline(always)]
            pub fn median(a: Float, b: Float, c: Float) -> Float {
                let any_nan = a.is_nan() | b.is_nan() | c.is_nan();
                pick(any_nan, min(min(a, b), c), max(min(a, b), min(max(a, b), c)))
            }

            #[inline(always)]
            pub fn saturate(a: Float) -> Float {
                pick(a > 0.0, pick(a < 1.0, a, 1.0), 0.0)
            }

            #[inline(always)]
            pub fn fract(a: Float) -> Float {
                let (fraction, most) = (a - a.floor(), const { Float::next_down(1.0) });
                pick(fraction > most, most, fraction)
            }

            #[inline(always)]
            pub fn is_in_class(a: Float, classes: u32) -> bool {
                let by_sign = |positive: u32, negative: u32| pick(a.is_sign_negative(), negative, positive);
                let size = a.abs();
                let small = pick(size == 0.0, by_sign(1 << 6, 1 << 5), by_sign(1 << 7, 1 << 4));
                let large = pick(size == Float::INFINITY, by_sign(1 << 9, 1 << 2), by_sign(1 << 8, 1 << 3));
                let nan = pick(a.to_bits() & QUIET == 0, 1, 2);
                pick(a.is_nan(), nan, pick(size < Float::MIN_POSITIVE, small, large)) & classes != 0
            }

            #[inline(always)]
            pub fn frexp(a: Float) -> (Float, i32) {
                let denormal = field(a) == 0;
                let normal = a * pick(denormal, power(64), 1.0);
                let exponent = field(normal).wrapping_sub(pick(denormal, BIAS + 63, BIAS - 1));
                let fraction = normal.to_bits() & !((TOP as $bits) << FRACTION) | power(-1).to_bits();
                let special = (a == 0.0) | (field(a) == TOP);
                (pick(special, a, Float::from_bits(fraction)), pick(special, 0, exponent as i32))
            }

            /// Scales in three steps. Those going down stop short of the denormals, so that only the last one rounds.
            #[inline(always)]
            pub fn ldexp(a: Float, exponent: i32) -> Float {
                const DOWN: $signed = FRACTION as $signed + 2 - BIAS;
                #[inline(always)]
                fn stride(left: $signed) -> $signed {
                    pick(left > BIAS, BIAS, pick(left < 1 - BIAS, DOWN, 0))
                }
                let left = exponent as $signed;
                let first = stride(left);
                let second = stride(left.wrapping_sub(first));
                let last = left.wrapping_sub(first).wrapping_sub(second);
                a * power(first) * power(second) * power(pick(last > BIAS, BIAS, pick(last < 1 - BIAS, 1 - BIAS, last)))
            }

            /// Whether all three are so near 1 in size that a division needs no scaling and meets no special case.
            #[inline(always)]
            pub fn are_moderate(a: Float, b: Float, c: Float) -> bool {
                const LEAST: $bits = power(-$scale / 2).to_bits();
                const BEYOND: $bits = (TOP as $bits & !($scale - 1)) << FRACTION;
                let above_least = |value: Float| value.to_bits().wrapping_sub(LEAST);
                (above_least(a) | above_least(b) | above_least(c)) & BEYOND == 0
            }

            /// Scales `a`, which is the numerator or the denominator, so that refining the quotient meets no denormal.
            /// The flag says that the quotient is scaled too.
            #[inline(always)]
            pub fn div_scale(a: Float, denominator: Float, numerator: Float) -> (Float, bool) {
                let (up, down) = (power($scale), power(-$scale));
                let huge_quotient = field(numerator).wrapping_sub(field(denominator)) >= $gap;
                let tiny_quotient = numerator.abs() * power(BIAS - 2) < denominator.abs();
                let tiny_inverse = field(denominator) >= TOP - 2;
                let tiny_operand = (field(denominator) == 0) | (field(numerator) <= FRACTION as $signed + 1);
                let (of_denominator, of_numerator) = (a == denominator, a == numerator);
                let if_tiny = pick(tiny_inverse, pick(of_denominator, down, 1.0), pick(of_numerator, up, 1.0));
                let of_both = pick(tiny_inverse, down, pick(tiny_operand, up, 1.0));
                let factor = pick(huge_quotient, pick(of_denominator, up, 1.0), pick(tiny_quotient, if_tiny, of_both));
                let zero = (numerator == 0.0) | (denominator == 0.0);
                (pick(zero, Float::NAN, a * factor), !zero & (huge_quotient | tiny_quotient))
            }

            #[inline(always)]
            pub fn div_fmas(a: Float, b: Float, c: Float, scaled: bool) -> Float {
                let sum = a.mul_add(b, c);
                let factor = pick(scaled, pick(field(c) > BIAS, power($scale), power(-$scale)), 1.0);
                // A sum that lands half-way between two denormals is rounded the way of what its own rounding lost.
                let lost = a.mul_add(b, c - sum);
                let beyond = sum - sum * factor * power($scale);
                let half_way = power($scale - BIAS - FRACTION as $signed);
                let nudge =
                    (factor < 1.0) & (beyond.abs() == half_way) & (lost != 0.0) & ((lost < 0.0) == (beyond < 0.0));
                pick(nudge, sum + beyond, sum) * factor
            }

            #[inline(always)]
            pub fn div_fixup(quotient: Float, denominator: Float, numerator: Float) -> Float {
                let (top, bottom) = (numerator.abs(), denominator.abs());
                let underflows = field(top).wrapping_sub(field(bottom)) < -BIAS - FRACTION as $signed - 1;
                let zero = (top == 0.0) | (bottom == Float::INFINITY) | underflows;
                let infinite = (bottom == 0.0) | (top == Float::INFINITY);
                let size = pick(infinite | (!zero & quotient.is_nan()), Float::INFINITY, pick(zero, 0.0, quotient));
                let signed = size.copysign(Float::from_bits(numerator.to_bits() ^ denominator.to_bits()));
                let defined = pick(infinite & (top == bottom), -Float::NAN, signed);
                quiet_if_nan(pick(top.is_nan(), numerator, pick(bottom.is_nan(), denominator, defined)))
            }
        }
    };
}

precision!(single, f32, u32, i32, scale: 64, gap: 96);
precision!(double, f64, u64, i64, scale: 128, gap: 768);

/// `a`, rounded towards zero and limited to `least..=most`, as the low dword of an integer. NaN gives 0.
#[inline(always)]
pub(super) fn to_integer(a: impl Into<f64>, least: f64, most: f64) -> u32 {
    let a = a.into();
    let limited = pick(a.is_nan(), 0.0, pick(a < least, least, pick(a > most, most, a)));
    (limited.trunc() + elementary::INTEGER_IN_LOW_BITS).to_bits() as u32
}

#[cfg(test)]
mod tests {
    /// The shortcuts of the division steps rest on this.
    macro_rules! check_moderate {
        ($of:ident) => {
            let sizes = (-1100..1100).map(|exponent| super::$of::ldexp(1.0, exponent));
            let values = sizes.flat_map(|size| [size, -size, size.next_down(), size * 0.0]);
            let moderate: Vec<_> = values.filter(|&value| super::$of::are_moderate(1.0, value, 1.0)).collect();
            assert!(moderate.contains(&1.0) && moderate.iter().all(|value| value.is_normal()));
            for &a in &moderate {
                for &b in &moderate {
                    assert_eq!(super::$of::div_scale(a, a, b), (a, false));
                    assert_eq!(super::$of::div_scale(b, a, b), (b, false));
                    assert_eq!(super::$of::div_fixup(3.0, a, b), 3.0 * a.signum() * b.signum());
                }
            }
        };
    }

    #[test]
    fn a_division_of_moderate_numbers_has_no_special_case() {
        check_moderate!(single);
        check_moderate!(double);
    }
}
