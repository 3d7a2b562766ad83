//! Floating-point operations. Narrow types are computed as `f32`.

use super::{Lowering, Outputs, Value};
use crate::isa::{Alu, Binary, Op, Type, Unary};
use crate::sim::machine::maths::{double, elementary, narrow, pick, single};
use crate::sim::machine::routine::{Routine, routine};

/// The routine for `$ty`, from one body in which `F` is the float type and `of` is its module.
macro_rules! floats {
    ($ty:expr, $kind:ident $float:ident $of:ident, $($closure:tt)*) => {{
        #[allow(unused_imports, reason = "not every body needs the module")]
        let routine: &'static Routine = if $ty == Type::F64 {
            use double::{self as $of, Float as $float};
            routine!($kind $($closure)*)
        } else {
            use single::{self as $of, Float as $float};
            routine!($kind $($closure)*)
        };
        routine
    }};
}
pub(super) use floats;

pub(super) fn binary_routine(op: Binary, ty: Type) -> Option<&'static Routine> {
    Some(match op {
        Binary::Add => floats!(ty, vector F of, |a: F, b: F| -> F { a + b }),
        Binary::Sub => floats!(ty, vector F of, |a: F, b: F| -> F { a - b }),
        Binary::Mul => floats!(ty, vector F of, |a: F, b: F| -> F { a * b }),
        Binary::MulLegacy => floats!(ty, scalar F of, |a: F, b: F| -> F { pick(a == 0.0 || b == 0.0, 0.0, a * b) }),
        Binary::Min => floats!(ty, vector F of, |a: F, b: F| -> F { of::min(a, b) }),
        Binary::Max => floats!(ty, vector F of, |a: F, b: F| -> F { of::max(a, b) }),
        Binary::Minimum => {
            floats!(ty, scalar F of, |a: F, b: F| -> F { pick(a.is_nan() || b.is_nan(), a + b, of::min(a, b)) })
        }
        Binary::Maximum => {
            floats!(ty, scalar F of, |a: F, b: F| -> F { pick(a.is_nan() || b.is_nan(), a + b, of::max(a, b)) })
        }
        Binary::Ldexp => floats!(ty, vector F of, |a: F, b: i32| -> F { of::ldexp(a, b) }),
        _ => return None,
    })
}

pub(super) fn unary_routine(op: Unary, ty: Type) -> Option<&'static Routine> {
    use single::flush;
    Some(match (op, ty == Type::F64) {
        (Unary::Floor, _) => floats!(ty, vector F of, |a: F| -> F { a.floor() }),
        (Unary::Ceil, _) => floats!(ty, vector F of, |a: F| -> F { a.ceil() }),
        (Unary::Trunc, _) => floats!(ty, vector F of, |a: F| -> F { a.trunc() }),
        (Unary::RoundEven, _) => floats!(ty, vector F of, |a: F| -> F { a.round_ties_even() }),
        (Unary::Fract, _) if ty == Type::F16 => routine!(scalar |a: f32| -> f32 {
            pick(single::fract(a) > narrow::from_f16(0x3bff), narrow::from_f16(0x3bff), single::fract(a))
        }),
        (Unary::Fract, _) => floats!(ty, vector F of, |a: F| -> F { of::fract(a) }),
        (Unary::FrexpMantissa, _) => floats!(ty, vector F of, |a: F| -> F { of::frexp(a).0 }),
        (Unary::Rcp, true) => routine!(vector |a: f64| -> f64 { 1.0 / a }),
        (Unary::Rsq, true) => routine!(vector |a: f64| -> f64 { 1.0 / a.sqrt() }),
        (Unary::Sqrt, true) => routine!(vector |a: f64| -> f64 { a.sqrt() }),
        (Unary::Rcp, false) => routine!(vector |a: f32| -> f32 { flush(1.0 / flush(a)) }),
        (Unary::Rsq, false) => routine!(vector |a: f32| -> f32 { (1.0 / f64::from(flush(a)).sqrt()) as f32 }),
        (Unary::Sqrt, false) => routine!(vector |a: f32| -> f32 { flush(a).sqrt() }),
        (Unary::Exp2, false) => routine!(vector |a: f32| -> f32 { elementary::exp2(a) }),
        (Unary::Log2, false) => routine!(vector |a: f32| -> f32 { elementary::log2(a) }),
        (Unary::Sin, false) => routine!(vector |a: f32| -> f32 { elementary::sin(a) }),
        (Unary::Cos, false) => routine!(vector |a: f32| -> f32 { elementary::cos(a) }),
        _ => return None,
    })
}

impl Lowering {
    pub(super) fn float(&mut self, alu: &Alu, mut sources: [Value; 4]) -> Option<Outputs> {
        let ty = alu.ty;
        let routine = match alu.op {
            Op::Unary(op) => unary_routine(op, ty)?,
            Op::Binary(op) => binary_routine(op, ty)?,
            Op::Chain(first, second) => {
                let partial = self.rounded(binary_routine(first, ty)?, ty, &sources).result;
                let bits = self.narrow(partial, ty, ty, self.variant.direction(ty))?;
                sources = [self.widen(bits, ty, ty), sources[2], Value::ZERO, Value::ZERO];
                binary_routine(second, ty)?
            }
            Op::Fma if ty.bits() < 32 => routine!(vector |a: f32, b: f32, c: f32| -> f32 { narrow::fma(a, b, c) }),
            Op::Fma => floats!(ty, vector F of, |a: F, b: F, c: F| -> F { a.mul_add(b, c) }),
            Op::FmaLegacy => {
                floats!(ty, scalar F of, |a: F, b: F, c: F| -> F {
                    pick(a == 0.0 || b == 0.0, 0.0 + c, a.mul_add(b, c))
                })
            }
            Op::Median => floats!(ty, vector F of, |a: F, b: F, c: F| -> F { of::median(a, b, c) }),
            Op::DivScale => floats!(ty, vector F of, |a: F, b: F, c: F| -> (F, bool) { of::div_scale(a, b, c) }
                usually { (a, false) } if { of::are_moderate(a, b, c) }),
            Op::DivFmas => floats!(ty, vector F of, |a: F, b: F, c: F, d: bool| -> F { of::div_fmas(a, b, c, d) }
                usually { a.mul_add(b, c) } if { !d }),
            Op::DivFixup => floats!(ty, vector F of, |a: F, b: F, c: F| -> F { of::div_fixup(a, b, c) }
                usually { a.copysign(F::from_bits(b.to_bits() ^ c.to_bits())) } if { of::are_moderate(a, b, c) }),
            Op::TrigPreop => routine!(scalar |a: f64, b: u32| -> f64 { elementary::trig_preop(a, b) }),
            _ => return None,
        };
        let outputs = self.rounded(routine, ty, &sources);
        Some(Outputs { result: self.finish(alu, outputs.result, ty, self.variant.direction(ty))?, ..outputs })
    }

    /// Applies `routine` with the wave's rounding.
    pub(super) fn rounded(&mut self, routine: &'static Routine, ty: Type, sources: &[Value]) -> Outputs {
        self.rounding(self.variant.direction(ty), |this| this.apply_flagged(routine, &sources[..routine.sources.len()]))
    }

    pub(super) fn frexp_exponent(&mut self, ty: Type, a: Value) -> Value {
        self.apply(floats!(ty, vector F of, |a: F| -> i32 { of::frexp(a).1 }), &[a])
    }
}
