//! The operations of the arithmetic units, and exactly what each means.

use super::Type;

/// What an [`Alu`](super::Alu) instruction computes. Below, `a` to `d` are its sources in order, `ty` is the type it
/// computes in, and `N` is the width of `ty`.
///
/// Each source is first converted from its own type to `ty`: an integer is extended by its own signedness, or
/// truncated, and a narrower float is widened exactly. Sources described as a *count*, *condition* or *selector* are
/// instead read as integers of their own type. Integer results wrap. Float results round to nearest even, and follow
/// the wave's denormal mode.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    /// `a`, bit for bit.
    Mov,
    /// `b` if condition `c` is not zero, else `a`, bit for bit.
    Select,
    /// `a` as a value of the given type. Float to integer saturates, and NaN gives 0. Integer to integer wraps, or
    /// saturates under `clamp`. A float too large for an 8-bit float gives NaN (infinity, if the type has one).
    Convert(Type, Rounding),
    /// `f(a)`.
    Unary(Unary),
    /// `f(a, b)`. `Add` and `Sub` may have a condition `c`, a carry that is also added or subtracted.
    Binary(Binary),
    /// `second(first(a, b), c)`, where the first result wraps or rounds to `ty`. `Chain(Mul, Add)` is the integer
    /// multiply-add, and the unfused float one.
    Chain(Binary, Binary),
    /// `a * b + c` with one rounding.
    Fma,
    /// As `Fma`, but a zero factor makes the product +0 whatever the other is.
    FmaLegacy,
    /// The middle one of `a`, `b` and `c`. If any is NaN, the `Min` of all three.
    Median,
    /// 1 if `a` stands to `b` in one of the given ways, else 0.
    Compare(Relation),
    /// Bit number `k` of selector `b`, where `k` is the class of float `a`: 0 signalling NaN, 1 quiet NaN, 2 -infinity,
    /// 3 -normal, 4 -denormal, 5 -0, 6 +0, 7 +denormal, 8 +normal, 9 +infinity.
    Class,
    /// 1 if bit `b mod N` of `a` has the given value, else 0. `b` is a count.
    TestBit(bool),
    /// The `c` bits of `a >> (b mod N)`, extended by the signedness of `ty`; 0 if there are none. `b` and `c` are
    /// counts. `c` is taken mod 32 in a vector instruction; in a scalar one mod 128, then limited to `N`.
    Extract,
    /// `(a & b) | (!a & c)`.
    Insert,
    /// Bit `i` of the result is bit `4 * a[i] + 2 * b[i] + c[i]` of this truth table.
    Truth(u8),
    /// The low dword of `(a << 32 | b) >> (c mod 32)`.
    AlignBit,
    /// The low dword of `(a << 32 | b) >> 8 * (c mod 4)`.
    AlignByte,
    /// Each byte `s` of selector `c` picks the result's byte from `a << 32 | b`: 0 to 7 that byte; 8 to 11 the sign of
    /// 16-bit word `s - 8`, repeated; 12 gives 0; and more gives `0xff`.
    PermuteBytes,
    /// Selector `c` with byte `b mod 4` replaced by float `a`, rounded to nearest even and saturated to 0..=255. `b` is
    /// a count.
    InsertFloatByte,
    /// `c` plus the products of matching elements of `a` and `b`. These two are whole dwords that pack elements of
    /// their operand's type, low element first; `neg` and `abs` apply to each element. `clamp` does nothing to an `F32`
    /// sum of `F16` products.
    Dot(Shuffle),
    /// `c` plus the absolute differences of matching elements of `a` and `b`, packed as for `Dot`. If `true`, elements
    /// that are zero in `b` are left out.
    SumDifferences(bool),
    /// Each byte is `(a + b + (c & 1)) >> 1` of the sources' matching bytes.
    AverageBytes,
    /// `v_div_scale`: `a`, scaled if need be so that dividing `c` by `b` meets no denormal. Sets [`Flag::Scaled`].
    DivScale,
    /// `v_div_fmas`: `a * b + c`, which if condition `d` is set is scaled back before its one rounding.
    DivFmas,
    /// `v_div_fixup`: the quotient `a` of `c / b`, with the right sign and special cases.
    DivFixup,
    /// `v_trig_preop_f64`: segment number `b mod 32` of 2 / π, chosen and scaled for argument `a`. `b` is a count.
    TrigPreop,
    /// The address of the next instruction.
    NextAddress,
    /// A clock that never goes back.
    Clock,
    /// `Mov`, but count `b` is added to the number of the source register, the destination register, or both.
    MovIndexed(Indexed),
    /// `b` plus the number of set bits of `a` that stand for lanes below this one. `a` stands for lanes 0 to 31 or, if
    /// `true`, 32 to 63.
    CountLanesBelow(bool),
    /// Moves values between lanes.
    Lanes(Lanes),
}

/// An operation on one value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Unary {
    /// Inverts each bit.
    Not,
    /// The wrapping absolute value of an integer.
    Abs,
    /// Reverses the `N` bits.
    ReverseBits,
    /// The number of clear bits.
    CountZeros,
    /// The number of clear bits above the highest set bit, or -1 if none is set.
    LeadingZeros,
    /// The number of clear bits below the lowest set bit, or -1 if none is set.
    TrailingZeros,
    /// The number of set bits below the lowest clear bit, or -1 if none is clear.
    TrailingOnes,
    /// The number of leading bits that equal the sign bit, itself included, or -1 if all do.
    LeadingSigns,
    /// Sets all of each group of four bits in which any is set.
    WholeQuads,
    /// Bit `i` is set if any bit of the `i`th group of four is.
    QuadMask,
    /// Bits `2i` and `2i + 1` are bit `i`.
    DoubleBits,
    /// Rounds down.
    Floor,
    /// Rounds up.
    Ceil,
    /// Rounds towards zero.
    Trunc,
    /// Rounds to the nearest integer, and ties to even.
    RoundEven,
    /// `a - floor(a)`, but below 1.
    Fract,
    /// `1 / a`. For `F32`, this and the next four treat a denormal source or result as zero.
    Rcp,
    /// `1 / sqrt(a)`.
    Rsq,
    /// The square root.
    Sqrt,
    /// 2 to the power `a`.
    Exp2,
    /// The logarithm to base 2.
    Log2,
    /// `sin(2π * a)`.
    Sin,
    /// `cos(2π * a)`.
    Cos,
    /// The fraction that C's `frexp` gives; infinity and NaN are unchanged.
    FrexpMantissa,
    /// The integer exponent that C's `frexp` gives; 0 for infinity and NaN.
    FrexpExponent,
}

/// An operation on two values, `a` and `b`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Binary {
    /// `a + b`.
    Add,
    /// `a - b`.
    Sub,
    /// `a * b`.
    Mul,
    /// The high `N` bits of the full product.
    MulHigh,
    /// `a * b`, but +0 if either is zero.
    MulLegacy,
    /// The smaller, with -0 below +0. If one is NaN, the other.
    Min,
    /// The larger, with -0 below +0. If one is NaN, the other.
    Max,
    /// As `Min`, but NaN if either is.
    Minimum,
    /// As `Max`, but NaN if either is.
    Maximum,
    /// For an unsigned type the larger less the smaller; for a signed one, the absolute value of the wrapped `a - b`.
    AbsDiff,
    /// `a & b`.
    And,
    /// `a | b`.
    Or,
    /// `a ^ b`.
    Xor,
    /// `a & !b`.
    AndNot,
    /// `a | !b`.
    OrNot,
    /// `!(a & b)`.
    Nand,
    /// `!(a | b)`.
    Nor,
    /// `!(a ^ b)`.
    Xnor,
    /// `a << (b mod N)`. `b` is a count.
    Shl,
    /// `a >> (b mod N)`, arithmetic if the type is signed. `b` is a count.
    Shr,
    /// `a` with bit `b mod N` set. `b` is a count.
    SetBit,
    /// `a` with bit `b mod N` cleared. `b` is a count.
    ClearBit,
    /// `((1 << (a mod N)) - 1) << (b mod N)`.
    BitMask,
    /// The number of set bits of `a`, plus `b`.
    CountOnes,
    /// Float `a` times 2 to the power `b`, a signed count.
    Ldexp,
}

/// How [`Op::Convert`] rounds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Rounding {
    /// To nearest, and ties to even.
    NearestEven,
    /// Towards zero.
    TowardZero,
    /// Towards negative infinity.
    Down,
    /// `floor(a + 0.5)`.
    HalfUp,
    /// Limits float `a` to 0..=1 (-1..=1 for a signed result), multiplies it by the result type's largest value, and
    /// rounds to nearest even.
    Normalised,
    /// Adds the top bits of selector `b` to the mantissa bits that the result drops, then truncates.
    Stochastic,
}

bitflags::bitflags! {
    /// The outcomes for which a comparison holds. Exactly one outcome describes any two values.
    #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
    pub struct Relation: u8 {
        /// `a < b`.
        const LESS = 1;
        /// `a == b`.
        const EQUAL = 2;
        /// `a > b`.
        const GREATER = 4;
        /// Either is NaN. Integer comparisons never have this.
        const UNORDERED = 8;
    }
}

/// Which register of [`Op::MovIndexed`] is indexed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Indexed {
    /// The source.
    Source,
    /// The destination.
    Destination,
    /// Both.
    Both,
}

/// A movement of dwords between lanes. `W` is the number of lanes in the wave.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Lanes {
    /// The scalar destination gets `a` of the lowest active lane, or of lane 0 if none is active.
    ReadFirst,
    /// The scalar destination gets `a` of lane `b mod W`, active or not.
    Read,
    /// Lane `b mod W` of the destination, active or not, gets scalar `a`. The other lanes stay.
    Write,
    /// Each active lane gets `a` of lane `((b + c) / 4) mod S`, or 0 if that lane is inactive. `S` is the number
    /// given: if it is less than `W`, each group of `S` lanes works on its own.
    Gather(u8),
    /// Each active lane sends `a` to lane `((b + c) / 4) mod S`, with `S` as for `Gather`. Each active lane gets what
    /// the highest sender sent it, or 0.
    Scatter(u8),
    /// Each active lane gets `a` of lane [`swizzle_source`](super::swizzle_source)`(b, lane)`, or 0 if that lane is
    /// inactive. `b` is a constant.
    Swizzle,
    /// Each active lane gets `a` of one lane in a row of 16. If `c` is present, nibble `lane mod 16` of `c << 32 | b`
    /// says which; otherwise the lane's own `b mod 16` does. Constant `d` says what an inactive source lane gives: with
    /// bit 0 set its value; else with bit 1 set 0; else the destination stays. The row is the lane's own or, if `true`,
    /// the other one in its group of 32.
    Row(bool),
    /// Each active lane gets `a` of lane `lane ^ 32`, active or not.
    OtherHalf,
}

/// How [`Op::Dot`] rearranges sources that have two elements. Bit 0 stands for the low element of `a`, bit 1 for that
/// of `b`, and bits 2 and 3 for their high elements.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Shuffle {
    /// The elements that come from the other half of their source.
    pub swapped: u8,
    /// The float elements whose sign is inverted, after their operand's `neg` and `abs`.
    pub negated: u8,
}

/// What an [`Alu`](super::Alu) instruction writes to its second destination.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Flag {
    /// There is no second destination.
    None,
    /// 1 if the result is not zero. After a comparison this repeats the result.
    NonZero,
    /// 1 if the exact result, with unsigned sources, does not fit `ty`: a carry or a borrow. For a signed `Chain`, bit
    /// `N` of the exact result.
    Carry,
    /// 1 if the exact result, with signed sources, does not fit `ty`.
    Overflow,
    /// 1 if `a` stands to `b` in one of the given ways.
    Compare(Relation),
    /// 1 if [`Op::DivFmas`] has to scale the quotient back.
    Scaled,
}
