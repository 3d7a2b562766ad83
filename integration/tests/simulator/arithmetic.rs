//! Operations that take a sequence of instructions, against the host's own.

use bytemuck::Pod;
use half::f16;

use crate::gpu::{Gpu, line, random_words};

const COUNT: usize = 2048;

/// Runs a kernel on pairs of edge cases and of random bits.
fn check<T: Pod + std::fmt::Debug>(gpu: &Gpu, name: &str, edges: &[T], agree: impl Fn(T, T, T) -> bool) {
    let mut operands: Vec<T> = bytemuck::cast_slice::<u32, u8>(&random_words(4 * COUNT))
        .chunks(size_of::<T>())
        .take(2 * COUNT)
        .map(bytemuck::pod_read_unaligned)
        .collect();
    let pairs = edges.iter().flat_map(|a| edges.iter().flat_map(move |b| [*a, *b]));
    operands.iter_mut().zip(pairs).for_each(|(operand, edge)| *operand = edge);
    let out = gpu.upload(&operands[..COUNT]);
    gpu.run(name, &[gpu.upload(&operands), out], line(COUNT as u32 / 256, 256));
    for (pair, found) in operands.chunks(2).zip(gpu.download::<T>(out)) {
        assert!(agree(pair[0], pair[1], found), "{name} of {pair:?} gives {found:?}");
    }
}

macro_rules! float_test {
    ($test:ident, $float:ident) => {
        #[test]
        fn $test() {
            let (least, normal) = (<$float>::from_bits(1), $float::MIN_POSITIVE);
            let sizes =
                [0.0, least, 3.0 * least, normal, 0.25, 1.0, 2.0, 3.0, 1.0 / normal, $float::MAX, $float::INFINITY];
            let edges: Vec<$float> = sizes.iter().flat_map(|size| [*size, -size]).chain([$float::NAN]).collect();
            let within =
                |ulps, a: $float, b: $float| (a.is_nan() && b.is_nan()) || a.to_bits().abs_diff(b.to_bits()) <= ulps;
            let name = |operation| format!("{operation}_{}", stringify!($float));
            for gpu in Gpu::each_level("arithmetic") {
                check(&gpu, &name("divide"), &edges, |a, b, found| within(0, found, a / b));
                check(&gpu, &name("sqrt"), &edges, |a, _, found| within(0, found, a.sqrt()));
                check(&gpu, &name("sin"), &edges, |a, _, found| within(2, found, a.sin()));
                check(&gpu, &name("exp"), &edges, |a, _, found| within(2, found, a.exp()));
            }
        }
    };
}

float_test!(single_precision_is_exact_or_close, f32);
float_test!(double_precision_is_exact_or_close, f64);

#[test]
fn half_products_and_long_quotients_are_exact() {
    for gpu in Gpu::each_level("arithmetic") {
        check(&gpu, "multiply_f16", &[0u16, 1, 3, 0x3ff, 0x400, 0x3800, 0x7bff, 0xfc00], |a, b, found| {
            let expected = f16::from_bits(a) * f16::from_bits(b);
            found == expected.to_bits() || (expected.is_nan() && f16::from_bits(found).is_nan())
        });
        check(&gpu, "divide_i64", &[1, 7, -7, 1 << 32, i64::MIN, i64::MAX], |a, b, found| found == a / b);
    }
}
