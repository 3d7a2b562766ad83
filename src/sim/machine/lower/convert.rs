//! Conversions, also those of sources to the type of an operation and of results to the type of a destination.

use super::float::{binary_routine, floats, unary_routine};
use super::integer::{limits, number};
use super::{Lowering, Value};
use crate::isa::{Alu, Binary, Rounding, Type, Unary};
use crate::sim::machine::maths::environment::Direction;
use crate::sim::machine::maths::narrow::{self, Format};
use crate::sim::machine::maths::{double, pick, single, to_integer};
use crate::sim::machine::routine::{Routine, routine};

static TO_DOUBLE: &Routine = routine!(vector |a: f32| -> f64 { a.into() });

impl Lowering {
    fn flush(&mut self, bits: Value, ty: Type) -> Value {
        match ty {
            Type::F32 | Type::F64 => self.apply(floats!(ty, vector F of, |a: F| -> F { of::flush(a) }), &[bits]),
            Type::F16 => self.apply(routine!(scalar |a: u32| -> u32 { pick(a & 0x7c00 == 0, a & 0x8000, a) }), &[bits]),
            _ => bits,
        }
    }

    /// The bits of a float of type `from`, ready for arithmetic in type `to`.
    pub(super) fn widen(&mut self, bits: Value, from: Type, to: Type) -> Value {
        let bits = if self.variant.keeps_denormal_sources(from) { bits } else { self.flush(bits, from) };
        let value = match (from, Format::of(from)) {
            (Type::F16, _) => self.apply(routine!(vector |a: u32| -> f32 { narrow::from_f16(a) }), &[bits]),
            (_, Some(format)) => self.rare(&[bits], move |[a, ..]| format.decode(a as u32).to_bits().into()),
            _ => bits,
        };
        if to == Type::F64 && from != Type::F64 { self.apply(TO_DOUBLE, &[value]) } else { value }
    }

    /// The bits, in type `to`, of a float that was computed in type `from`.
    pub(super) fn narrow(&mut self, value: Value, from: Type, to: Type, direction: Direction) -> Option<Value> {
        let bits = match (Format::of(to), direction) {
            (None, _) => value,
            _ if from == Type::F64 => return None,
            (_, Direction::Nearest) if to == Type::F16 => {
                self.apply(routine!(vector |a: f32| -> u32 { narrow::to_f16(a) }), &[value])
            }
            (Some(format), _) => {
                self.rare(&[value], move |[a, ..]| format.encode(f32::from_bits(a as u32), direction).into())
            }
        };
        Some(if self.variant.keeps_denormal_results(to) { bits } else { self.flush(bits, to) })
    }

    /// Scales, clamps and rounds a float result of type `ty` for its destination.
    pub(super) fn finish(&mut self, alu: &Alu, mut value: Value, ty: Type, direction: Direction) -> Option<Value> {
        if alu.scale != 0 {
            value = self.apply(binary_routine(Binary::Ldexp, ty)?, &[value, Value::word(alu.scale as u32)]);
        }
        if alu.clamp {
            value = self.apply(floats!(ty, vector F of, |a: F| -> F { of::saturate(a) }), &[value]);
        }
        let stored = alu.dst.ty();
        self.narrow(value, ty, if stored.is_float() && stored.bits() < ty.bits() { stored } else { ty }, direction)
    }

    pub(super) fn convert(&mut self, alu: &Alu, to: Type, rounding: Rounding, a: Value, b: Value) -> Option<Value> {
        let from = alu.ty;
        if !to.is_float() {
            return if from.is_float() {
                self.float_to_integer(from, to, rounding, a)
            } else {
                Some(self.limit(alu, to, a))
            };
        }
        let direction = match rounding {
            Rounding::Stochastic => {
                let format = Format::of(to)?;
                return Some(self.rare(&[a, b], move |[a, b, ..]| {
                    format.encode_stochastic(f32::from_bits(a as u32), b as u32).into()
                }));
            }
            Rounding::TowardZero => Direction::TowardZero,
            Rounding::Down => Direction::Down,
            _ => self.variant.direction(to),
        };
        let routine = match (from, to == Type::F64) {
            (Type::U64 | Type::I64, _) => return None,
            (Type::F64, false) => routine!(vector |a: f64| -> f32 { a as f32 }),
            (Type::F64, true) => return self.finish(alu, a, to, direction),
            (_, false) if from.is_float() => return self.finish(alu, a, to, direction),
            (_, true) if from.is_float() => TO_DOUBLE,
            _ if from.is_signed() => floats!(to, vector F of, |a: i32| -> F { a as F }),
            _ => floats!(to, vector F of, |a: u32| -> F { a as F }),
        };
        let value = self.rounded(routine, to, &[a]).result;
        self.finish(alu, value, to, direction)
    }

    /// An integer as another, which saturates under `clamp`.
    fn limit(&mut self, alu: &Alu, to: Type, a: Value) -> Value {
        let (from, (least, greatest)) = (alu.ty, limits(to));
        if !alu.clamp {
            return self.resize(a, from, to);
        }
        self.rare(&[a], move |[a, ..]| number(a, from.bits(), from.is_signed()).clamp(least, greatest) as u64)
    }

    fn float_to_integer(&mut self, from: Type, to: Type, rounding: Rounding, a: Value) -> Option<Value> {
        let (least, greatest) = limits(to);
        let whole = match rounding {
            Rounding::TowardZero => a,
            Rounding::NearestEven => self.apply(unary_routine(Unary::RoundEven, from)?, &[a]),
            Rounding::Down => self.apply(unary_routine(Unary::Floor, from)?, &[a]),
            Rounding::HalfUp => self.apply(
                floats!(from, scalar F of, |a: F| -> F { pick(a - a.floor() < 0.5, a.floor(), a.ceil()) }),
                &[a],
            ),
            Rounding::Normalised => {
                return Some(self.rare(&[a], move |[a, ..]| {
                    let unit = f64::from(f32::from_bits(a as u32)).clamp(least.signum() as f64, 1.0);
                    (unit * greatest as f64).round_ties_even() as i64 as u64
                }));
            }
            Rounding::Stochastic => return None,
        };
        let routine = match to {
            Type::I32 => floats!(from, vector F of, |a: F| -> u32 { to_integer(a, i32::MIN.into(), i32::MAX.into()) }),
            Type::U32 => floats!(from, vector F of, |a: F| -> u32 { to_integer(a, 0.0, u32::MAX.into()) }),
            _ if from == Type::F64 || to.bits() > 32 => return None,
            _ => {
                return Some(self.rare(&[whole], move |[a, ..]| {
                    to_integer(f32::from_bits(a as u32), least as f64, greatest as f64).into()
                }));
            }
        };
        Some(self.apply(routine, &[whole]))
    }
}
