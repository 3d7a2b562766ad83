//! The formulas of integer and bitwise instructions.

use super::Walker;
use super::alu::Output;
use crate::analysis::graph::{Atom, Flags, Op, Pred, Value};
use crate::isa::{self, Alu, Binary, Operand, Type, Unary};

/// A bitwise operation as `And`, `Or` or `Xor`, with what is inverted.
#[derive(Clone, Copy)]
struct Bitwise {
    op: Op,
    inverts_second: bool,
    inverts_result: bool,
}

impl Bitwise {
    const AND_NOT: Self = Self { inverts_second: true, ..Self::plain(Op::And) };
    const NOR: Self = Self { inverts_result: true, ..Self::plain(Op::Or) };

    const fn plain(op: Op) -> Self {
        Self { op, inverts_second: false, inverts_result: false }
    }

    fn of(op: Binary) -> Option<Self> {
        Some(match op {
            Binary::And => Self::plain(Op::And),
            Binary::Or => Self::plain(Op::Or),
            Binary::Xor => Self::plain(Op::Xor),
            Binary::AndNot => Self::AND_NOT,
            Binary::OrNot => Self { inverts_second: true, ..Self::plain(Op::Or) },
            Binary::Nand => Self { inverts_result: true, ..Self::plain(Op::And) },
            Binary::Nor => Self::NOR,
            Binary::Xnor => Self { inverts_result: true, ..Self::plain(Op::Xor) },
            _ => return None,
        })
    }
}

impl Walker<'_> {
    /// A bitwise scalar operation on masks, as one on conditions.
    pub(super) fn mask_logic(&mut self, alu: &Alu, known: Pred) -> Option<Output> {
        let bitwise = match alu.op {
            // The absent second source is zero.
            isa::Op::Unary(Unary::Not) => Bitwise::NOR,
            isa::Op::Binary(binary) => Bitwise::of(binary)?,
            _ => return None,
        };
        if alu.vector || !alu.dst.is_plain() && alu.dst.is_some() {
            return None;
        }
        let count = 1 + u8::from(alu.ty.bits() == 64);
        let mut results = [Value::ZERO; 2];
        for (index, result) in (0..count).zip(&mut results) {
            let [a, b] = [alu.src[0], alu.src[1]].map(|src| self.dword(src, index, known));
            let halves = (self.graph.flags(a) | self.graph.flags(b)) & Flags::MASK;
            if halves.is_empty() && !(self.graph.is_boolean(a) && self.graph.is_boolean(b)) {
                *result = self.bitwise(bitwise, a, b);
                continue;
            }
            let upper = if count == 2 { index == 1 } else { halves == Flags::UPPER_MASK };
            let a = self.graph.half_bit(a, upper);
            let b = self.graph.half_bit(b, upper).signed(!bitwise.inverts_second);
            let pred = match bitwise.op {
                Op::And => self.graph.and(a, b),
                Op::Or => self.graph.or(a, b),
                _ => self.graph.xor(a, b),
            };
            *result = self.graph.mask(pred.signed(!bitwise.inverts_result), upper);
        }
        Some(Output::Dwords(results))
    }

    fn bitwise(&mut self, bitwise: Bitwise, a: Value, b: Value) -> Value {
        let b = if bitwise.inverts_second { self.graph.with_const(Op::Xor, b, u64::MAX) } else { b };
        let result = self.graph.binary(bitwise.op, a, b);
        if bitwise.inverts_result { self.graph.with_const(Op::Xor, result, u64::MAX) } else { result }
    }

    /// The result of an integer instruction, if it has a formula.
    pub(super) fn integer(&mut self, alu: &Alu, known: Pred) -> Option<Output> {
        let [a, b, c, _] = alu.src;
        let ty = alu.ty;
        let signed = alu.ty.is_signed();
        let first = self.source_as(a, ty, known);
        Some(Output::Value(match alu.op {
            isa::Op::Convert(to, _) => self.convert(first, signed, to),
            isa::Op::Unary(Unary::Not) => self.graph.with_const(Op::Xor, first, u64::MAX),
            // Compilers make constants such as 1 << 31 this way.
            isa::Op::Unary(Unary::ReverseBits) if ty.bits() == 32 => {
                let bits = self.graph.as_const(first)? as u32;
                self.graph.constant(bits.reverse_bits())
            }
            isa::Op::Unary(Unary::Abs) if ty.bits() == 32 => {
                let negated = self.graph.binary(Op::Sub, Value::ZERO, first);
                self.graph.binary(Op::MaxSigned, first, negated)
            }
            isa::Op::Binary(op @ (Binary::Add | Binary::Sub)) if c.is_some() && ty.bits() == 32 => {
                let second = self.source_as(b, ty, known);
                let carry = self.condition(c, known);
                self.with_carry(op == Binary::Sub, first, second, carry)
            }
            isa::Op::Binary(Binary::CountOnes) => {
                let count = self.graph.opaque(alu.vector, 2 * ty.bits() - 1);
                let second = self.source(b, known);
                let second = self.graph.low(second);
                self.graph.add(count, second)
            }
            isa::Op::Binary(op) if c.is_none() => self.operate(op, ty, first, b, known)?,
            isa::Op::Chain(inner, outer) => {
                let partial = self.operate(inner, ty, first, b, known)?;
                let partial = self.convert(partial, signed, ty);
                self.operate(outer, ty, partial, c, known)?
            }
            isa::Op::Median => {
                let [low, high] = [Binary::Min, Binary::Max].map(|op| self.operate(op, ty, first, b, known));
                let capped = self.operate(Binary::Min, ty, high?, c, known)?;
                self.graph.binary(if signed { Op::MaxSigned } else { Op::MaxUnsigned }, low?, capped)
            }
            isa::Op::TestBit(set) => {
                let shifted = self.operate(Binary::Shr, ty, first, b, known)?;
                let bit = self.convert(shifted, false, Type::U32);
                let bit = self.graph.with_const(Op::And, bit, 1);
                return Some(Output::Condition(self.graph.truth(bit).signed(set)));
            }
            isa::Op::Extract => {
                let [shift, width] = [b, c].map(|src| self.source(src, known));
                let shift = self.graph.as_const(shift)? as u32 % ty.bits();
                let width = self.graph.as_const(width)? as u32 % if alu.vector { 32 } else { 128 };
                if ty.bits() == 64 && shift + width > 32 {
                    return None;
                }
                let low = self.graph.low(first);
                let field = self.graph.extract(low, shift, width, signed);
                if ty.bits() == 64 { self.graph.extend(field, signed) } else { field }
            }
            isa::Op::Insert => {
                let [set, clear] = [b, c].map(|src| self.source_as(src, ty, known));
                let set = self.graph.binary(Op::And, first, set);
                let clear = self.bitwise(Bitwise::AND_NOT, clear, first);
                self.graph.binary(Op::Or, set, clear)
            }
            isa::Op::AlignBit => {
                let [low, count] = [b, c].map(|src| self.source_as(src, Type::U32, known));
                let whole = self.graph.pair(low, first);
                let count = self.graph.as_const(count)? % 32;
                let raised = self.graph.with_const(Op::Shl, whole, 32 - count);
                self.graph.high(raised)
            }
            isa::Op::CountLanesBelow(_) => {
                let count = self.graph.opaque(true, if self.graph.wave64 { 63 } else { 31 });
                let second = self.source_as(b, ty, known);
                self.graph.add(count, second)
            }
            _ => return None,
        }))
    }

    /// `a op b` in type `ty`, of which only the low bits count if it is narrower than a dword.
    fn operate(&mut self, op: Binary, ty: Type, a: Value, b: Operand, known: Pred) -> Option<Value> {
        let signed = ty.is_signed();
        if matches!(op, Binary::Shl | Binary::Shr | Binary::SetBit | Binary::ClearBit) {
            let count = self.source_as(b, Type::U32, known);
            let count =
                if ty.bits() < 32 { self.graph.with_const(Op::And, count, u64::from(ty.bits()) - 1) } else { count };
            return Some(match op {
                Binary::Shl => self.graph.binary(Op::Shl, a, count),
                Binary::Shr => self.graph.binary(if signed { Op::Sar } else { Op::Shr }, a, count),
                _ => {
                    let one = self.graph.number(1, ty.bits() == 64);
                    let bit = self.graph.binary(Op::Shl, one, count);
                    let bitwise = if op == Binary::SetBit { Bitwise::plain(Op::Or) } else { Bitwise::AND_NOT };
                    self.bitwise(bitwise, a, bit)
                }
            });
        }
        let plain = match op {
            Binary::Add => Op::Add,
            Binary::Sub => Op::Sub,
            Binary::Mul => Op::Mul,
            Binary::Min if signed => Op::MinSigned,
            Binary::Min => Op::MinUnsigned,
            Binary::Max if signed => Op::MaxSigned,
            Binary::Max => Op::MaxUnsigned,
            Binary::MulHigh if ty.bits() == 32 => {
                let b = self.source_as(b, ty, known);
                let [a, b] = [a, b].map(|factor| self.graph.extend(factor, signed));
                let product = self.graph.binary(Op::Mul, a, b);
                return Some(self.graph.high(product));
            }
            _ => {
                let bitwise = Bitwise::of(op)?;
                let b = self.source_as(b, ty, known);
                return Some(self.bitwise(bitwise, a, b));
            }
        };
        let b = self.source_as(b, ty, known);
        Some(self.graph.binary(plain, a, b))
    }

    /// A sum or difference with a carry, which usually is the high half of a wide one.
    fn with_carry(&mut self, subtract: bool, a: Value, b: Value, carry: Pred) -> Value {
        match (subtract, self.graph.as_atom(carry)) {
            (false, Some(Atom::Carry(x, y))) => self.graph.carried_sum([x, y], [a, b]),
            (true, Some(Atom::Borrow(x, y))) => {
                let first = self.graph.pair(x, a);
                let second = self.graph.pair(y, b);
                let difference = self.graph.binary(Op::Sub, first, second);
                self.graph.high(difference)
            }
            _ => {
                let op = if subtract { Op::Sub } else { Op::Add };
                let partial = self.graph.binary(op, a, b);
                let carry = self.graph.select(carry, Value::ONE, Value::ZERO);
                self.graph.binary(op, partial, carry)
            }
        }
    }
}
