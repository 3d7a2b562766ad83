//! Putting 64-bit values back together from the dwords that registers hold.

use super::{Base, Flags, Graph, Node, Op, Value};

/// How many nested choices are matched up between two halves.
const CHOICE_DEPTH: u32 = 6;
/// The bits that may be set in the high dword of an address that the runtime chooses, which lies below 2⁴⁷. So masking
/// or sign-extending it to 48 bits changes nothing.
const RUNTIME_HIGH_BITS: u32 = 0x7fff;

impl Graph {
    pub fn base(&mut self, base: Base) -> Value {
        self.leaf(Node::Base(base), Flags::WIDE | Flags::TAINTED, u32::MAX)
    }

    pub fn image(&mut self, address: u64) -> Value {
        self.leaf(Node::Image(address), Flags::WIDE | Flags::TAINTED | Flags::POINTER, u32::MAX)
    }

    pub fn low(&mut self, value: Value) -> Value {
        let known = self.entry(value).low;
        if known != value {
            return known;
        }
        let low = match self.node(value) {
            _ if !self.is_wide(value) => value,
            Node::WideConst(bits) => self.constant(bits as u32),
            Node::Pair(low, _) => low,
            Node::Image(address) => self.leaf(Node::ImageLow(address as u32), Flags::TAINTED, u32::MAX),
            _ => self.derived(Node::Low(value), value),
        };
        self.entries[value.0 as usize].low = low;
        low
    }

    pub fn high(&mut self, value: Value) -> Value {
        match self.node(value) {
            Node::WideConst(bits) => self.constant((bits >> 32) as u32),
            Node::Pair(_, high) => high,
            Node::Select(cond, a, b) if self.as_const(a).is_some() && self.as_const(b).is_some() => {
                let a = self.high(a);
                let b = self.high(b);
                self.select(cond, a, b)
            }
            Node::Base(_) | Node::Image(_) => {
                self.leaf(Node::High(value), self.flags(value) & Flags::INHERITED, RUNTIME_HIGH_BITS)
            }
            _ => self.derived(Node::High(value), value),
        }
    }

    pub fn extend(&mut self, value: Value, signed: bool) -> Value {
        let high = if signed { self.with_const(Op::Sar, value, 31) } else { Value::ZERO };
        self.pair(value, high)
    }

    pub fn pair(&mut self, low: Value, high: Value) -> Value {
        self.pair_within(low, high, CHOICE_DEPTH)
    }

    fn pair_within(&mut self, low: Value, high: Value, depth: u32) -> Value {
        if let Some(whole) = self.rejoin(low, high, 3) {
            return whole;
        }
        let choice = match (self.node(low), self.node(high)) {
            (Node::Const(low), Node::Const(high)) => return self.number(u64::from(high) << 32 | u64::from(low), true),
            (Node::Select(cond, a, b), Node::Select(same, c, d)) if cond == same => Some((cond, [a, c], [b, d])),
            (Node::Select(cond, a, b), Node::Const(_)) if self.as_const(a).and(self.as_const(b)).is_some() => {
                Some((cond, [a, high], [b, high]))
            }
            _ => None,
        };
        if let Some((cond, yes, no)) = choice.filter(|_| depth > 0) {
            let yes = self.pair_within(yes[0], yes[1], depth - 1);
            let no = self.pair_within(no[0], no[1], depth - 1);
            return self.select(cond, yes, no);
        }
        let flags = (self.flags(low) | self.flags(high)) & Flags::INHERITED | Flags::WIDE;
        self.intern(Node::Pair(low, high), flags, u32::MAX, self.born(low).max(self.born(high)))
    }

    /// The wide value that `low` and `high` were split from. A long multiplication then adds its cross products to the
    /// high half, so up to `depth` such terms are carried over.
    fn rejoin(&mut self, low: Value, high: Value, depth: u32) -> Option<Value> {
        match self.node(high) {
            Node::High(whole) if self.low(whole) == low => Some(whole),
            Node::Binary(Op::Add, a, b) if depth > 0 => [(a, b), (b, a)].into_iter().find_map(|(half, added)| {
                let whole = self.rejoin(low, half, depth - 1)?;
                let added = self.pair(Value::ZERO, added);
                Some(self.add(whole, added))
            }),
            Node::Binary(Op::And, half, mask) if self.as_const(mask) == Some(0xffff) => {
                let is_carried = matches!((self.node(low), self.node(half)), (Node::Phi(_), Node::Phi(_)));
                let whole = if is_carried { self.pair(low, half) } else { self.rejoin(low, half, depth)? };
                Some(self.low_48_bits(whole, half))
            }
            _ => None,
        }
    }

    /// A wide value cut to the 48 bits of an address, given its high dword. As a difference it stays linear in `whole`.
    fn low_48_bits(&mut self, whole: Value, high: Value) -> Value {
        let top = self.with_const(Op::Shr, high, 16);
        let top = self.extend(top, false);
        let excess = self.with_const(Op::Mul, top, 1 << 48);
        self.binary(Op::Sub, whole, excess)
    }

    /// The high dword of a sum, given the low dwords whose carry goes into it and the high ones in either order.
    pub fn carried_sum(&mut self, [a, b]: [Value; 2], [c, d]: [Value; 2]) -> Value {
        let crossed = self.affinity(a, d) + self.affinity(b, c) > self.affinity(a, c) + self.affinity(b, d);
        let first = self.pair(a, if crossed { d } else { c });
        let second = self.pair(b, if crossed { c } else { d });
        let sum = self.add(first, second);
        self.high(sum)
    }

    /// How likely two dwords are to be halves of one value. A wrong guess costs only precision.
    fn affinity(&mut self, low: Value, high: Value) -> u32 {
        match (self.node(low), self.node(high)) {
            (_, Node::High(whole)) if self.low(whole) == low => 8,
            (_, Node::Binary(Op::Sar, of, _)) if of == low => 8,
            (_, Node::Binary(Op::And | Op::Or, half, bits)) if self.as_const(bits).is_some() => {
                self.affinity(low, half)
            }
            (Node::Arg(a), Node::Arg(b)) if a + 4 == b => 8,
            (Node::Loaded(a, _), Node::Loaded(b, _)) if a == b => 8,
            (Node::Select(a, ..), Node::Select(b, ..)) if a == b => 4,
            (Node::Phi(a), Node::Phi(b)) if a + 1 == b => 6,
            (Node::Phi(a), Node::Phi(b)) if self.phis[a as usize].owner == self.phis[b as usize].owner => 4,
            (Node::Const(_), Node::Const(_)) => 2,
            _ => u32::from(self.born(low) == self.born(high)),
        }
    }

    /// A wide operation that is simpler on the halves.
    pub(super) fn by_halves(&mut self, op: Op, a: Value, b: Value) -> Option<Value> {
        if matches!(op, Op::And | Op::Or | Op::Xor) {
            let lows = [a, b].map(|operand| self.low(operand));
            let highs = [a, b].map(|operand| self.high(operand));
            let low = self.binary(op, lows[0], lows[1]);
            let high = self.binary(op, highs[0], highs[1]);
            return Some(self.pair(low, high));
        }
        let count = self.as_const(b)? & 63;
        match (op, self.node(a)) {
            (Op::Shl, _) if count >= 32 => {
                let low = self.low(a);
                let high = self.with_const(op, low, count - 32);
                Some(self.pair(Value::ZERO, high))
            }
            (Op::Shr | Op::Sar, _) if count >= 32 => {
                let high = self.high(a);
                let low = self.with_const(op, high, count - 32);
                Some(self.extend(low, op == Op::Sar))
            }
            (Op::Shr | Op::Sar, Node::Pair(Value::ZERO, high)) if count > 0 => {
                let extended = self.extend(high, op == Op::Sar);
                Some(self.with_const(Op::Mul, extended, 1 << (32 - count)))
            }
            (Op::Shr | Op::Sar, Node::Pair(low, Value::ZERO)) => {
                let low = self.with_const(Op::Shr, low, count);
                Some(self.extend(low, false))
            }
            _ => None,
        }
    }

    /// The first choice among the terms of a wide sum: its condition, and the sum in either case.
    pub fn split_choice(&mut self, value: Value, depth: u32) -> Option<(super::Pred, Value, Value)> {
        match self.node(value) {
            Node::Select(cond, a, b) => Some((cond, a, b)),
            Node::Pair(low, high) => {
                let Node::Select(cond, a, b) = self.node(high) else { return None };
                let yes = self.under(low, cond);
                let no = self.under(low, !cond);
                Some((cond, self.pair(yes, a), self.pair(no, b)))
            }
            Node::Binary(Op::Add, a, b) if depth > 0 => [(a, b), (b, a)].into_iter().find_map(|(term, rest)| {
                let (cond, yes, no) = self.split_choice(term, depth - 1)?;
                Some((cond, self.add(yes, rest), self.add(no, rest)))
            }),
            _ => None,
        }
    }
}
