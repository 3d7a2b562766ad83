//! The integer operations and comparisons that formulas are made of.

/// An operation on two 32-bit or two 64-bit values. A shift count is 32 bits wide, and is taken modulo the width.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    Add,
    Sub,
    Mul,
    And,
    Or,
    Xor,
    Shl,
    Shr,
    /// The arithmetic right shift.
    Sar,
    MinSigned,
    MinUnsigned,
    MaxSigned,
    MaxUnsigned,
}

/// A comparison of two values.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Test {
    Equal,
    LessSigned,
    LessUnsigned,
}

/// `value` cut to its width.
#[inline]
pub fn cut(value: u64, wide: bool) -> u64 {
    if wide { value } else { value & 0xffff_ffff }
}

/// `value` as a signed number of its width.
#[inline]
pub fn signed(value: u64, wide: bool) -> i64 {
    if wide { value as i64 } else { i64::from(value as i32) }
}

impl Op {
    pub fn commutes(self) -> bool {
        !matches!(self, Self::Sub | Self::Shl | Self::Shr | Self::Sar)
    }

    /// The result for two known values.
    #[inline]
    pub fn apply(self, a: u64, b: u64, wide: bool) -> u64 {
        let count = b & if wide { 63 } else { 31 };
        let result = match self {
            Self::Add => a.wrapping_add(b),
            Self::Sub => a.wrapping_sub(b),
            Self::Mul => a.wrapping_mul(b),
            Self::And => a & b,
            Self::Or => a | b,
            Self::Xor => a ^ b,
            Self::Shl => a << count,
            Self::Shr => a >> count,
            Self::Sar => (signed(a, wide) >> count) as u64,
            Self::MinSigned => signed(a, wide).min(signed(b, wide)) as u64,
            Self::MaxSigned => signed(a, wide).max(signed(b, wide)) as u64,
            Self::MinUnsigned => a.min(b),
            Self::MaxUnsigned => a.max(b),
        };
        cut(result, wide)
    }
}

impl Test {
    pub fn less(signed: bool) -> Self {
        if signed { Self::LessSigned } else { Self::LessUnsigned }
    }

    /// The result for two known values.
    #[inline]
    pub fn apply(self, a: u64, b: u64, wide: bool) -> bool {
        match self {
            Self::Equal => a == b,
            Self::LessSigned => signed(a, wide) < signed(b, wide),
            Self::LessUnsigned => a < b,
        }
    }
}

pub fn gcd(mut a: u64, mut b: u64) -> u64 {
    while b > 1 {
        a %= b;
        std::mem::swap(&mut a, &mut b);
    }
    if b == 1 { 1 } else { a }
}
