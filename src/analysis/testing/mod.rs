//! What the tests of the analysis share: seeded property tests, edge values, and arithmetic on plain integers.
//!
//! The arithmetic is exact first and cut to its width last. It uses nothing of the code that it judges.

pub mod interpreter;

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

use super::graph::{Op, Test};
use crate::code::{CodeObject, Container};

pub const OPS: [Op; 13] = [
    Op::Add,
    Op::Sub,
    Op::Mul,
    Op::And,
    Op::Or,
    Op::Xor,
    Op::Shl,
    Op::Shr,
    Op::Sar,
    Op::MinSigned,
    Op::MinUnsigned,
    Op::MaxSigned,
    Op::MaxUnsigned,
];
pub const TESTS: [Test; 3] = [Test::Equal, Test::LessSigned, Test::LessUnsigned];

/// Dwords at which some rule changes: shift counts, masks, and the ends of the signed and unsigned ranges.
pub const EDGES: [u32; 20] = [
    0,
    1,
    2,
    3,
    4,
    8,
    16,
    31,
    32,
    33,
    63,
    0xff,
    0xffff,
    0x1_0000,
    0x4000_0000,
    0x7fff_ffff,
    0x8000_0000,
    0xffff_0000,
    0xffff_fffc,
    0xffff_ffff,
];

/// The same cases in every run. `PROPTEST_CASES` and `PROPTEST_RNG_SEED` ask for more, or for others.
pub fn seeded(cases: u32) -> ProptestConfig {
    ProptestConfig { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() }
}

/// Mostly edge values.
pub fn dword() -> BoxedStrategy<u32> {
    prop_oneof![6 => select(&EDGES[..]), 1 => 0..12u32, 1 => any::<u32>()].boxed()
}

/// The code object for each target in a bundle of `integration/kernels/analysis`.
pub fn compiled(name: &str) -> Vec<CodeObject> {
    let path = format!("{}/integration/kernels/analysis/{name}.hipfb", env!("CARGO_MANIFEST_DIR"));
    let container = Container::open(path).unwrap();
    let entries = container.bundles().iter().flat_map(|bundle| bundle.entries().unwrap());
    entries.map(|entry| entry.load().unwrap()).collect()
}

pub fn is_shift(op: Op) -> bool {
    matches!(op, Op::Shl | Op::Shr | Op::Sar)
}

fn modulus(wide: bool) -> i128 {
    if wide { 1 << 64 } else { 1 << 32 }
}

/// The bits that stand for an integer.
pub fn wrap(integer: i128, wide: bool) -> u64 {
    (integer & (modulus(wide) - 1)) as u64
}

/// The integer that some bits stand for.
pub fn integer(bits: u64, wide: bool, signed: bool) -> i128 {
    let is_negative = signed && i128::from(bits) >= modulus(wide) / 2;
    i128::from(bits) - if is_negative { modulus(wide) } else { 0 }
}

pub fn operate(op: Op, a: u64, b: u64, wide: bool) -> u64 {
    let signed = matches!(op, Op::Sar | Op::MinSigned | Op::MaxSigned | Op::Mul);
    let count = b % if wide { 64 } else { 32 };
    let a = integer(a, wide, signed);
    let b = integer(b, wide, signed);
    let exact = match op {
        Op::Add => a + b,
        Op::Sub => a - b,
        Op::Mul => a * b,
        Op::And => a & b,
        Op::Or => a | b,
        Op::Xor => a ^ b,
        Op::Shl => a << count,
        Op::Shr | Op::Sar => a >> count,
        Op::MinSigned | Op::MinUnsigned => a.min(b),
        Op::MaxSigned | Op::MaxUnsigned => a.max(b),
    };
    wrap(exact, wide)
}

pub fn compare(test: Test, a: u64, b: u64, wide: bool) -> bool {
    match test {
        Test::Equal => a == b,
        Test::LessSigned => integer(a, wide, true) < integer(b, wide, true),
        Test::LessUnsigned => a < b,
    }
}
