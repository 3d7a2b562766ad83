//! Comparisons. Swapping the sources and inverting the outcome leave few that need a routine.

use super::{Lowering, Value};
use crate::isa::{Relation, Type};
use crate::sim::machine::maths::{double, pick, single};
use crate::sim::machine::routine::{Routine, routine};

const LESS: u8 = Relation::LESS.bits();
const EQUAL: u8 = Relation::EQUAL.bits();
const GREATER: u8 = Relation::GREATER.bits();
const LESS_OR_EQUAL: u8 = LESS | EQUAL;
const UNEQUAL: u8 = LESS | GREATER;
const ORDERED: u8 = LESS | EQUAL | GREATER;

fn routine_for(outcomes: u8, ty: Type) -> Option<&'static Routine> {
    macro_rules! of_floats {
        ($float:ty) => {
            match outcomes {
                LESS => routine!(vector |a: $float, b: $float| -> bool { a < b }),
                EQUAL => routine!(vector |a: $float, b: $float| -> bool { a == b }),
                LESS_OR_EQUAL => routine!(vector |a: $float, b: $float| -> bool { a <= b }),
                UNEQUAL => routine!(vector |a: $float, b: $float| -> bool { (a != b) & !a.is_nan() & !b.is_nan() }),
                ORDERED => routine!(vector |a: $float, b: $float| -> bool { !a.is_nan() & !b.is_nan() }),
                _ => return None,
            }
        };
    }
    Some(match (outcomes, ty.bits() == 64, ty.is_signed()) {
        (0, ..) => routine!(scalar |_a: u32| -> bool { false }),
        _ if ty == Type::F64 => of_floats!(f64),
        _ if ty.is_float() => of_floats!(f32),
        (EQUAL, false, _) => routine!(vector |a: u32, b: u32| -> bool { a == b }),
        (EQUAL, true, _) => routine!(vector |a: u64, b: u64| -> bool { a == b }),
        (LESS, false, false) => routine!(vector |a: u32, b: u32| -> bool { a < b }),
        (LESS, false, true) => routine!(vector |a: i32, b: i32| -> bool { a < b }),
        (LESS, true, false) => routine!(vector |a: u64, b: u64| -> bool { a < b }),
        (LESS, true, true) => routine!(vector |a: i64, b: i64| -> bool { a < b }),
        _ => return None,
    })
}

impl Lowering {
    pub(super) fn compare(&mut self, relation: Relation, ty: Type, a: Value, b: Value) -> Option<Value> {
        let all = if ty.is_float() { Relation::all().bits() } else { ORDERED };
        let ways = [(false, false), (true, false), (false, true), (true, true)];
        let (routine, swap, invert) = ways.into_iter().find_map(|(swap, invert)| {
            let outcomes = if invert { !relation.bits() } else { relation.bits() } & all;
            let lopsided = (outcomes & LESS == 0) != (outcomes & GREATER == 0);
            Some((routine_for(if swap && lopsided { outcomes ^ UNEQUAL } else { outcomes }, ty)?, swap, invert))
        })?;
        let outcome = self.apply(routine, &if swap { [b, a] } else { [a, b] });
        self.steps.last_mut()?.invert = invert;
        Some(outcome)
    }

    pub(super) fn class(&mut self, ty: Type, a: Value, classes: Value) -> Option<Value> {
        let routine = match ty {
            Type::F64 => routine!(vector |a: f64, classes: u32| -> bool { double::is_in_class(a, classes) }),
            Type::F32 => routine!(vector |a: f32, classes: u32| -> bool { single::is_in_class(a, classes) }
                usually { classes & pick(a.is_sign_negative(), 1 << 3, 1 << 8) != 0 } if { single::are_moderate(a, a, a) }),
            Type::F16 => routine!(scalar |a: u32, classes: u32| -> bool {
                // Not the same value, but one of the same class.
                let top = if a & 0x7c00 == 0x7c00 { 0x7f80_0000 } else { 0 };
                single::is_in_class(f32::from_bits((a & 0x8000) << 16 | (a & 0x7fff) << 13 | top), classes)
            }),
            _ => return None,
        };
        Some(self.apply(routine, &[a, classes]))
    }
}
