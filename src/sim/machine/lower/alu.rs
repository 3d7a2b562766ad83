//! Computations: from sources, through the operation, to destinations.

use super::operand::width_of;
use super::{Lowering, Outputs, Value};
use crate::isa::{Alu, Binary, Flag, Op, Operand, Pair, Place, Reg, Relation, Type, Unary};
use crate::sim::machine::registers::Word;
use crate::sim::machine::routine::{Routine, routine};

pub(super) static SELECT: &Routine = &Routine::select();
static SELECT_DOUBLE: &Routine = routine!(scalar |a: u64, b: u64, c: bool| -> u64 { if c { b } else { a } });

/// A computation whose results have yet to reach their destinations.
struct Pending {
    outputs: Outputs,
    /// The lanes that write.
    exec: u8,
}

/// Whether source number `at` is a count, a condition or a selector, and so keeps its own type.
fn keeps_its_type(op: Op, at: usize) -> bool {
    let takes_count = |op| matches!(op, Binary::Shl | Binary::Shr | Binary::SetBit | Binary::ClearBit | Binary::Ldexp);
    match op {
        Op::Binary(op) => at == 2 || (at == 1 && takes_count(op)),
        Op::Chain(first, second) => (at == 1 && takes_count(first)) || (at == 2 && takes_count(second)),
        Op::Class | Op::InsertFloatByte | Op::Convert(..) | Op::TestBit(_) | Op::Extract | Op::TrigPreop => at > 0,
        Op::Select | Op::PermuteBytes => at == 2,
        _ => at == 3,
    }
}

fn overlap(a: Operand, b: Operand) -> bool {
    a.regs().zip(b.regs()).is_some_and(|(a, b)| a.contains(b.first) || b.contains(a.first))
}

impl Lowering {
    pub(super) fn alu(&mut self, alu: &Alu) -> Option<()> {
        self.vector = alu.vector;
        match (alu.op, self.variant.indexing()) {
            (Op::MovIndexed(indexed), _) => {
                let index = self.read(alu.src[1]);
                self.indexed_move(alu, indexed, index)
            }
            (Op::Mov, Some((indexed, index))) if alu.vector => {
                self.indexed_move(alu, indexed, Value::new(index, Word::ZERO))
            }
            (_, Some(_)) if alu.vector => None,
            (Op::Lanes(lanes), _) => self.lanes(alu, lanes),
            _ => {
                let pending = self.compute(alu)?;
                self.commit(alu, &pending)
            }
        }
    }

    pub(super) fn pair(&mut self, pair: &Pair) -> Option<()> {
        let [first, second] = pair.halves();
        let writes_exec = first.vector && first.dst.regs().is_some_and(|regs| regs.contains(Reg::EXEC));
        if !writes_exec && !second.src.iter().any(|source| overlap(first.dst, *source)) {
            self.alu(&first)?;
            self.exec = super::slot::EXEC;
            return self.alu(&second);
        }
        self.vector = first.vector;
        let mut held = self.compute(&first)?;
        held.outputs.result = self.hold(held.outputs.result);
        self.exec = super::slot::EXEC;
        let mut last = self.compute(&second)?;
        if overlap(first.dst, second.dst) {
            last.outputs.result = self.hold(last.outputs.result);
            self.commit(&first, &held)?;
            self.commit(&second, &last)
        } else {
            self.commit(&second, &last)?;
            self.commit(&first, &held)
        }
    }

    fn compute(&mut self, alu: &Alu) -> Option<Pending> {
        let mut sources = alu.src.map(|source| self.fetch(source));
        if let (Some(dpp), Some(at)) = (alu.dpp, alu.src.iter().position(|source| source.is_permuted())) {
            sources[at] = self.permute(sources[at], dpp);
        }
        let outputs = match alu.op {
            Op::Dot(_) | Op::SumDifferences(_) => {
                Outputs { result: self.sum_elements(alu, sources)?, flag: Value::ZERO }
            }
            _ => {
                let sources = [0, 1, 2, 3].map(|at| self.source(alu, at, sources[at]));
                self.operate(alu, sources)?
            }
        };
        Some(Pending { outputs, exec: self.exec })
    }

    /// Source number `at`, in the type that the operation wants it in.
    pub(super) fn source(&mut self, alu: &Alu, at: usize, fetched: Value) -> Value {
        let (operand, bitwise) = (alu.src[at], matches!(alu.op, Op::Mov | Op::Select | Op::Class));
        if operand.is_none() {
            return Value::ZERO;
        }
        let value = self.modified(fetched, operand);
        if keeps_its_type(alu.op, at) || value.mask || (bitwise && alu.ty.is_float()) {
            value
        } else if alu.ty.is_float() {
            self.widen(value, operand.ty(), alu.ty)
        } else {
            self.resize(value, operand.ty(), alu.ty)
        }
    }

    /// Gives the bits for the destination, and the flag unless that only says whether they are zero.
    fn operate(&mut self, alu: &Alu, sources: [Value; 4]) -> Option<Outputs> {
        let [a, b, c, _] = sources;
        let compared = match alu.flag {
            Flag::Compare(relation) => Some(self.compare(relation, alu.ty, a, b)?),
            _ => None,
        };
        let wide = alu.ty.bits() == 64;
        let result = match alu.op {
            Op::Mov => a,
            Op::Select => self.apply(if wide { SELECT_DOUBLE } else { SELECT }, &[a, b, c]),
            Op::Compare(relation) => self.compare(relation, alu.ty, a, b)?,
            Op::Class => self.class(alu.ty, a, b)?,
            Op::Convert(to, rounding) => self.convert(alu, to, rounding, a, b)?,
            Op::NextAddress => Value::constant(self.base + self.next_address),
            Op::Clock => self.clock(),
            Op::Unary(Unary::FrexpExponent) => self.frexp_exponent(alu.ty, a),
            Op::InsertFloatByte => self.rare(&[a, b, c], |[a, b, c, _]| {
                let (byte, shift) = (f32::from_bits(a as u32).round_ties_even() as u8, b % 4 * 8);
                c & !(0xff << shift) | u64::from(byte) << shift
            }),
            _ => {
                let outputs = if alu.ty.is_float() { self.float(alu, sources) } else { self.integer(alu, sources) }?;
                return Some(Outputs { flag: compared.unwrap_or(outputs.flag), ..outputs });
            }
        };
        Some(Outputs { result, flag: compared.unwrap_or(Value::ZERO) })
    }

    fn commit(&mut self, alu: &Alu, pending: &Pending) -> Option<()> {
        self.exec = pending.exec;
        let Outputs { result, mut flag } = pending.outputs;
        if alu.flag == Flag::NonZero && matches!(alu.flag_dst.place(), Place::Reg(_)) {
            if result.mask {
                self.write(alu.flag_dst, result)?;
                let copy = if alu.flag_dst.dwords() == alu.dst.dwords() { self.fetch(alu.flag_dst) } else { result };
                return self.write(alu.dst, copy);
            }
            flag = self.nonzero(result, alu.ty)?;
        }
        // The flag goes first if that costs no step, so that the result can still be redirected.
        let flag_first = self.fresh.is_some_and(|fresh| fresh.flag == flag) && flag != Value::ZERO;
        if flag_first {
            self.write(alu.flag_dst, flag)?;
        }
        self.write(alu.dst, result)?;
        if flag_first { Some(()) } else { self.write(alu.flag_dst, flag) }
    }

    /// Whether `value` is not zero. A scalar routine with no flag of its own says so for free.
    fn nonzero(&mut self, value: Value, ty: Type) -> Option<Value> {
        let just_made = self.fresh.is_some_and(|fresh| fresh.result == value && fresh.flag == Value::ZERO);
        if !self.vector && just_made && matches!(self.steps.last()?.detail, super::Detail::None) {
            let flag = Value::new(self.temporary_word(true), Word::ZERO);
            self.steps.last_mut()?.flags[0] = flag.words[0].slot;
            self.fresh = Some(Outputs { result: value, flag });
            return Some(flag);
        }
        let bits = if width_of(ty) == super::Width::Double { Type::U64 } else { Type::U32 };
        self.compare(Relation::LESS | Relation::GREATER, bits, value, Value::ZERO)
    }
}
