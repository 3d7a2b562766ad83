//! Dot products and sums of differences, over the elements packed in two dwords.

use super::integer::{limits, number};
use super::{Lowering, Value};
use crate::isa::{Alu, Op, Shuffle, Type};
use crate::sim::machine::maths::narrow::Format;
use crate::sim::machine::maths::pick;

/// For each term of the sum, the element of each source and whether the shuffle negates it.
fn terms(sources: [u64; 2], bits: u32, shuffle: Shuffle) -> impl Iterator<Item = [(u32, bool); 2]> {
    (0..32 / bits).map(move |index| {
        [0, 1].map(|source| {
            let has = |set: u8| u32::from(set) >> (2 * index + source) & 1;
            let element = sources[source as usize] as u32 >> ((index ^ has(shuffle.swapped)) * bits);
            (element & u32::MAX >> (32 - bits), has(shuffle.negated) != 0)
        })
    })
}

impl Lowering {
    pub(super) fn sum_elements(&mut self, alu: &Alu, [a, b, c, _]: [Value; 4]) -> Option<Value> {
        let Alu { op, ty, clamp, src: [of_a, of_b, ..], .. } = *alu;
        let (operands, bits, c) = ([of_a, of_b], of_a.ty().bits(), self.source(alu, 2, c));
        let shuffle = if let Op::Dot(shuffle) = op { shuffle } else { Shuffle::default() };
        if !ty.is_float() {
            return Some(self.rare(&[a, b, c], move |[a, b, c, _]| {
                let terms = terms([a, b], bits, shuffle).map(|term| {
                    match (op, [0, 1].map(|at| number(term[at].0.into(), bits, operands[at].ty().is_signed()))) {
                        (Op::Dot(_), [a, b]) => a * b,
                        (Op::SumDifferences(true), [_, 0]) => 0,
                        (_, [a, b]) => (a - b).abs(),
                    }
                });
                let (sum, (least, greatest)) = (terms.sum::<i128>() + number(c, 32, ty.is_signed()), limits(ty));
                (if clamp { sum.clamp(least, greatest) } else { sum }) as u64
            }));
        }
        let formats = [Format::of(of_a.ty())?, Format::of(of_b.ty())?];
        let sum = self.rare(&[a, b, c], move |[a, b, c, _]| {
            let factor = |at: usize, (element, negated): (u32, bool)| {
                let value = f64::from(formats[at].decode(element));
                pick(operands[at].abs(), value.abs(), value) * pick(operands[at].neg() != negated, -1.0, 1.0)
            };
            let products = terms([a, b], bits, shuffle).map(|[a, b]| factor(0, a) * factor(1, b));
            ((products.sum::<f64>() + f64::from(f32::from_bits(c as u32))) as f32).to_bits().into()
        });
        // The device library sets the bit on every `amd_mixed_dot` of halves, and hardware ignores it.
        let clamp = clamp && (of_a.ty(), alu.dst.ty()) != (Type::F16, Type::F32);
        self.finish(&Alu { clamp, ..*alu }, sum, ty, self.variant.direction(ty))
    }
}
