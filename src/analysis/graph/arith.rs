//! Arithmetic on formulas, in a normal form: constants are folded, stand on the right, and are added last.

use super::{Flags, Graph, Node, Op, Value, cut};

/// All bits up to the highest one of `limit`, less the lowest `zeros`.
fn bits_up_to(limit: u64, zeros: u32) -> u32 {
    let all = u32::try_from(limit).map_or(u32::MAX, |limit| u32::MAX.checked_shr(limit.leading_zeros()).unwrap_or(0));
    all & u32::MAX.checked_shl(zeros).unwrap_or(0)
}

impl Graph {
    pub fn add(&mut self, a: Value, b: Value) -> Value {
        self.binary(Op::Add, a, b)
    }

    /// `a op bits`.
    pub fn with_const(&mut self, op: Op, a: Value, bits: u64) -> Value {
        let b = self.number(bits, self.is_wide(a) && !matches!(op, Op::Shl | Op::Shr | Op::Sar));
        self.binary(op, a, b)
    }

    /// `value` as something plus a constant.
    #[inline]
    pub fn split_offset(&self, value: Value) -> (Value, u64) {
        match self.node(value) {
            Node::Binary(Op::Add, a, b) => self.as_const(b).map_or((value, 0), |offset| (a, offset)),
            _ => (value, 0),
        }
    }

    /// The `width` bits of a dword from bit `shift` on, extended.
    pub fn extract(&mut self, value: Value, shift: u32, width: u32, signed: bool) -> Value {
        if width == 0 {
            return Value::ZERO;
        }
        if shift + width >= 32 {
            return self.with_const(if signed { Op::Sar } else { Op::Shr }, value, shift.into());
        }
        let shifted = self.with_const(Op::Shr, value, shift.into());
        let field = self.with_const(Op::And, shifted, (1 << width) - 1);
        let sign = 1u64 << (width - 1);
        if !signed || u64::from(self.bits(field)) < sign {
            return field;
        }
        let raised = self.with_const(Op::Shl, field, (32 - width).into());
        self.with_const(Op::Sar, raised, (32 - width).into())
    }

    /// `old` with the `width` bits from `shift` on replaced by the low bits of `field`.
    pub fn insert(&mut self, old: Value, field: Value, shift: u32, width: u32) -> Value {
        let mask = (1u64 << width) - 1;
        let kept = self.with_const(Op::And, old, !(mask << shift));
        let field = self.with_const(Op::And, field, mask);
        let placed = self.with_const(Op::Shl, field, shift.into());
        self.binary(Op::Or, kept, placed)
    }

    pub fn binary(&mut self, op: Op, a: Value, b: Value) -> Value {
        let wide = self.is_wide(a);
        match (self.as_const(a), self.as_const(b)) {
            (Some(a), Some(b)) => return self.number(op.apply(a, b, wide), wide),
            (Some(_), None) if op.commutes() => return self.binary(op, b, a),
            _ => {}
        }
        if wide && let Some(result) = self.by_halves(op, a, b) {
            return result;
        }
        if let Some(constant) = self.as_const(b) {
            return self.fold(op, a, constant).unwrap_or_else(|| self.unfolded(op, a, b));
        }
        match op {
            Op::Sub | Op::Xor if a == b => return self.number(0, wide),
            Op::And | Op::Or if a == b => return a,
            Op::Add | Op::Sub => {
                let (x, first) = self.split_offset(a);
                let (y, second) = self.split_offset(b);
                if first != 0 || second != 0 {
                    let sum = self.binary(op, x, y);
                    return self.with_const(Op::Add, sum, op.apply(first, second, wide));
                }
            }
            _ => {}
        }
        if op.commutes() { self.unfolded(op, a.min(b), a.max(b)) } else { self.unfolded(op, a, b) }
    }

    /// A simpler form of `a op constant`.
    fn fold(&mut self, op: Op, a: Value, constant: u64) -> Option<Value> {
        let wide = self.is_wide(a);
        let count = constant & if wide { 63 } else { 31 };
        let inner = match self.node(a) {
            Node::Binary(op, x, y) => self.as_const(y).map(|y| (op, x, y)),
            Node::Select(cond, x, y) if self.as_const(x).is_some() && self.as_const(y).is_some() => {
                let x = self.with_const(op, x, constant);
                let y = self.with_const(op, y, constant);
                return Some(self.select(cond, x, y));
            }
            _ => None,
        };
        Some(match (op, inner) {
            (Op::Add | Op::Or | Op::Xor, _) if constant == 0 => a,
            (Op::Shl | Op::Shr | Op::Sar, _) if count == 0 => a,
            (Op::Mul, _) if constant == 1 => a,
            (Op::Mul, _) if constant == 0 => self.number(0, wide),
            (Op::Or, _) if constant == cut(u64::MAX, wide) => self.number(constant, wide),
            (Op::Sub, _) => self.with_const(Op::Add, a, constant.wrapping_neg()),
            (Op::Shl, _) => self.with_const(Op::Mul, a, 1 << count),
            (Op::Add | Op::Mul | Op::And, Some((same, x, y))) if same == op => {
                self.with_const(op, x, op.apply(y, constant, wide))
            }
            (Op::Add, _) => return self.move_address(a, constant),
            _ if wide => return None,
            (Op::Mul, Some((Op::Shr, x, y))) if constant == 1 << (y & 31) => {
                self.with_const(Op::And, x, constant.wrapping_neg())
            }
            (Op::And, _) => return self.fold_and(a, constant as u32),
            (Op::Sar, _) if self.bits(a) >> 31 == 0 => self.with_const(Op::Shr, a, count),
            (Op::Shr, _) if self.bits(a) >> count == 0 => Value::ZERO,
            (Op::Shr, Some((Op::Mul, x, y)))
                if y.trailing_zeros() >= count as u32 && (u64::from(self.bits(x)) * y) >> 32 == 0 =>
            {
                self.with_const(Op::Mul, x, y >> count)
            }
            (Op::Shr, _) => match self.node(a) {
                Node::Binary(Op::Or, x, y) if self.bits(x) & self.bits(y) == 0 => {
                    let x = self.with_const(op, x, count);
                    let y = self.with_const(op, y, count);
                    self.binary(Op::Or, x, y)
                }
                _ => return None,
            },
            _ => return None,
        })
    }

    /// Simplifies `a & mask` by the known bits. In a dword of packed fields, each field is masked alone.
    fn fold_and(&mut self, a: Value, mask: u32) -> Option<Value> {
        match self.node(a) {
            _ if self.bits(a) & mask == 0 => Some(Value::ZERO),
            _ if self.bits(a) & !mask == 0 => Some(a),
            Node::Binary(Op::Or, x, y) if self.bits(x) & self.bits(y) == 0 => {
                let x = self.with_const(Op::And, x, mask.into());
                let y = self.with_const(Op::And, y, mask.into());
                Some(self.binary(Op::Or, x, y))
            }
            _ => None,
        }
    }

    /// Folds an offset into a known address in the code object, in scratch or in LDS.
    fn move_address(&mut self, address: Value, offset: u64) -> Option<Value> {
        match self.node(address) {
            Node::Image(at) => Some(self.image(at.wrapping_add(offset))),
            Node::ImageLow(at) => {
                Some(self.leaf(Node::ImageLow(at.wrapping_add(offset as u32)), Flags::TAINTED, u32::MAX))
            }
            Node::Pair(low, high @ (Value::PRIVATE_APERTURE | Value::SHARED_APERTURE)) => {
                let low = u32::try_from(self.as_const(low)?.wrapping_add(offset)).ok()?;
                let low = self.constant(low);
                Some(self.pair(low, high))
            }
            _ => None,
        }
    }

    /// The node for `a op b` as it stands, with its flags and known bits.
    fn unfolded(&mut self, op: Op, a: Value, b: Value) -> Value {
        let mut flags = (self.flags(a) | self.flags(b)) & Flags::INHERITED | self.flags(a) & Flags::WIDE;
        if matches!(op, Op::Mul | Op::Sar) {
            // A scaled or sign-extended value is an index.
            flags -= Flags::POINTER;
        }
        let x = self.bits(a);
        let y = self.bits(b);
        let bits = match op {
            _ if flags.contains(Flags::WIDE) => u32::MAX,
            Op::Add => bits_up_to(u64::from(x) + u64::from(y), (x | y).trailing_zeros()),
            Op::Mul if y.is_power_of_two() => x << y.trailing_zeros(),
            Op::Mul => bits_up_to(u64::from(x) * u64::from(y), x.trailing_zeros() + y.trailing_zeros()),
            Op::And => x & y,
            Op::Or | Op::Xor | Op::MinSigned | Op::MaxSigned | Op::MaxUnsigned => x | y,
            Op::MinUnsigned => bits_up_to(x.min(y).into(), 0),
            Op::Shr if self.as_const(b).is_some() => x >> (y & 31),
            Op::Shr => bits_up_to(x.into(), 0),
            Op::Sub | Op::Shl | Op::Sar => u32::MAX,
        };
        if bits == 0 {
            return Value::ZERO;
        }
        let before = self.len();
        let value = self.intern(Node::Binary(op, a, b), flags, bits, self.born(a).max(self.born(b)));
        if value.0 == before && flags.contains(Flags::WIDE) && matches!(op, Op::Add | Op::Sub | Op::Mul) {
            // The low dword of these depends only on the operands' low dwords.
            let a = self.low(a);
            let b = self.low(b);
            self.entries[value.0 as usize].low = self.binary(op, a, b);
        }
        value
    }
}
