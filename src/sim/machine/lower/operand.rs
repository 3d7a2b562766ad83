//! Reading sources and writing destinations.

use super::integer::{AND, SHIFT_RIGHT_SIGNED};
use super::{Lowering, Value, places, set_sources};
use crate::isa::{Fill, Operand, Place, Reg, Special, Type};
use crate::sim::machine::context::{PRIVATE_APERTURE, SHARED_APERTURE};
use crate::sim::machine::registers::{Word, row_of, slot};
use crate::sim::machine::routine::{Routine, Width, routine};
use crate::sim::machine::step::Part;

pub(super) static MOVE: &Routine = routine!(vector |a: u32| -> u32 { a });
static MOVE_DOUBLE: &Routine = routine!(scalar |a: u64| -> u64 { a });
static FIELD: &Routine =
    routine!(vector |a: u32, above: u32, unused: u32| -> u32 { a.wrapping_shl(above).wrapping_shr(unused) });
static SIGNED_FIELD: &Routine =
    routine!(vector |a: i32, above: u32, unused: u32| -> i32 { a.wrapping_shl(above).wrapping_shr(unused) });
pub(super) static DEPOSIT: &Routine =
    routine!(vector |a: u32, old: u32, shift: u32, field: u32| -> u32 { a.wrapping_shl(shift) & field | old & !field });

pub(super) fn width_of(ty: Type) -> Width {
    if ty.bits() == 64 { Width::Double } else { Width::Word }
}

impl Lowering {
    /// The first two dwords of an operand, as they are.
    pub(super) fn fetch(&mut self, operand: Operand) -> Value {
        let value = match operand.place() {
            Place::None => Value::ZERO,
            Place::Reg(first) => Value::new(Word::of(first, self.halves), Word::of(first.plus(1), self.halves)),
            Place::Const(bits) => Value::constant(bits),
            Place::Special(Special::SharedBase) => Value::constant(SHARED_APERTURE),
            Place::Special(Special::SharedLimit) => Value::constant(SHARED_APERTURE + u64::from(u32::MAX)),
            Place::Special(Special::ScratchBaseHigh) => Value::constant(PRIVATE_APERTURE >> 32),
            Place::Special(Special::PrivateBase | Special::ScratchBase) => Value::constant(PRIVATE_APERTURE),
            Place::Special(Special::PrivateLimit) => Value::constant(PRIVATE_APERTURE + u64::from(u32::MAX)),
            Place::Special(special @ (Special::VccZero | Special::ExecZero)) => {
                let first = if special == Special::VccZero { Reg::VCC } else { Reg::EXEC };
                let mask = self.fetch(Operand::registers(first, self.halves, Type::U64));
                self.on_scalar_unit(|this| {
                    this.apply(routine!(scalar |mask: u64| -> u32 { (mask == 0).into() }), &[mask])
                })
            }
        };
        Value { mask: operand.ty() == Type::Mask, ..if operand.dwords() > 1 { value } else { value.low() } }
    }

    /// The `ty` that starts at bit `shift` of a dword, extended by its signedness.
    pub(super) fn field(&mut self, value: Value, shift: u32, ty: Type) -> Value {
        let Some(above) = 32u32.checked_sub(shift + ty.bits()).filter(|_| ty.bits() < 32) else { return value };
        if shift == 0 && !ty.is_signed() {
            return self.apply(AND, &[value, Value::word(u32::MAX >> above)]);
        }
        self.apply(
            if ty.is_signed() { SIGNED_FIELD } else { FIELD },
            &[value, Value::word(above), Value::word(above + shift)],
        )
    }

    /// The value of a source that was fetched as `fetched`: its own part, with its modifiers.
    pub(super) fn modified(&mut self, fetched: Value, operand: Operand) -> Value {
        let ty = operand.ty();
        if fetched.mask {
            return fetched;
        }
        let mut value = self.field(fetched, operand.shift(), ty);
        let (top, sign) = (usize::from(ty.bits() == 64), 1 << ((ty.bits() - 1) % 32));
        if operand.abs() {
            value.words[top] =
                self.apply(AND, &[Value::new(value.words[top], Word::ZERO), Value::word(!sign)]).words[0];
        }
        if operand.neg() {
            value.words[top].constant ^= sign;
        }
        value
    }

    pub(super) fn read(&mut self, operand: Operand) -> Value {
        let fetched = self.fetch(operand);
        self.modified(fetched, operand)
    }

    /// An integer of type `from` as one of type `to`.
    pub(super) fn resize(&mut self, value: Value, from: Type, to: Type) -> Value {
        let fits = from.bits() < to.bits() && (to.is_signed() || !from.is_signed());
        match to.bits() {
            64 if from.bits() < 64 && from.is_signed() => {
                Value::new(value.words[0], self.apply(SHIFT_RIGHT_SIGNED[0], &[value, Value::word(31)]).words[0])
            }
            64 => value,
            _ if from == to || fits => value.low(),
            _ => self.field(value.low(), 0, to),
        }
    }

    /// A copy that later writes to the wave's registers leave alone.
    pub(super) fn hold(&mut self, value: Value) -> Value {
        let first_row = row_of(Reg::V0.0, self.halves);
        let words = value.words.map(|word| {
            if if word.is_uniform() { word.slot >= slot::ZERO } else { word.row < first_row } {
                return word;
            }
            self.apply(MOVE, &[Value::new(word, Word::ZERO)]).words[0]
        });
        Value { words, ..value }
    }

    /// Writes the bits of `value` to a destination.
    pub(super) fn write(&mut self, operand: Operand, mut value: Value) -> Option<()> {
        let Place::Reg(_) = operand.place() else { return Some(()) };
        let (to, bits) = (self.fetch(operand), operand.ty().bits());
        if !to.mask && bits < 32 {
            let (shift, fill) = (operand.shift(), operand.fill());
            let mut field = u32::MAX >> (32 - bits);
            if fill == Fill::Sign {
                (value, field) = (self.field(value, 0, if bits == 8 { Type::I8 } else { Type::I16 }), u32::MAX);
            }
            let old = if fill == Fill::Keep { to } else { Value::ZERO };
            value = self.apply(DEPOSIT, &[value, old, Value::word(shift), Value::word(field << shift)]);
        }
        self.assign(to, value)
    }

    /// Moves `value` to the registers `to`, by redirecting the last step if that made it.
    pub(super) fn assign(&mut self, to: Value, value: Value) -> Option<()> {
        let same_shape = [0, 1].map(|at| (to.words[at] == Word::ZERO, to.words[at].is_uniform()))
            == [0, 1].map(|at| (value.words[at] == Word::ZERO, value.words[at].is_uniform()));
        if let (Some(fresh), Some(step), true) = (&mut self.fresh, self.steps.last_mut(), same_shape)
            && value.as_constant().is_none()
        {
            if value == fresh.result {
                (step.result, fresh.result) = (places(to), Value::ZERO);
                return Some(());
            } else if value == fresh.flag {
                (step.flags, fresh.flag) = (places(to).map(|slot| slot as u8), Value::ZERO);
                return Some(());
            }
        }
        if to.is_uniform() {
            return value.is_uniform().then(|| {
                let step = self.push(if to.words[1] == Word::ZERO { MOVE.scalar } else { MOVE_DOUBLE.scalar });
                set_sources(step, &[value]);
                step.result = places(to);
            });
        }
        let handler = MOVE.vector?[self.vectors as usize];
        let value = if to.words[0] == value.words[1] { self.hold(value) } else { value };
        for (to, word) in to.words.into_iter().zip(value.words).filter(|(to, _)| *to != Word::ZERO) {
            let step = self.push(handler);
            set_sources(step, &[Value::new(word, Word::ZERO)]);
            (step.result[0], step.part) = (to.row, Part::FirstRow);
        }
        Some(())
    }
}
