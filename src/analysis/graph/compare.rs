//! Comparisons of formulas, in a normal form in which a test and its opposite share one atom.

use super::{Atom, Flags, Graph, Node, Pred, Test, Value, cut};

/// How many nested choices a comparison with a constant looks through.
const CHOICE_DEPTH: u32 = 6;

impl Graph {
    pub fn compare(&mut self, test: Test, a: Value, b: Value) -> Pred {
        self.compare_within(test, a, b, CHOICE_DEPTH)
    }

    /// The condition that `value` is not zero.
    pub fn truth(&mut self, value: Value) -> Pred {
        let zero = self.number(0, self.is_wide(value));
        !self.compare(Test::Equal, value, zero)
    }

    /// The carry out of `a + b`, or the borrow out of `a - b`.
    pub fn carry(&mut self, a: Value, b: Value, subtract: bool) -> Pred {
        match (self.as_const(a), self.as_const(b)) {
            (Some(a), Some(b)) => Pred::of(if subtract { a < b } else { (a + b) >> 32 != 0 }),
            _ => self.atom_on(if subtract { Atom::Borrow(a, b) } else { Atom::Carry(a, b) }, a, b),
        }
    }

    fn compare_within(&mut self, test: Test, a: Value, b: Value, depth: u32) -> Pred {
        let wide = self.is_wide(a);
        if a == b {
            return Pred::of(test == Test::Equal);
        }
        match (self.as_const(a), self.as_const(b)) {
            (Some(a), Some(b)) => return Pred::of(test.apply(a, b, wide)),
            (Some(_), None) if test == Test::Equal => return self.compare_within(test, b, a, depth),
            (Some(limit), None) => {
                let next = cut(limit.wrapping_add(1), wide);
                if !test.apply(limit, next, wide) {
                    return Pred::FALSE;
                }
                let next = self.number(next, wide);
                return !self.compare_within(test, b, next, depth);
            }
            (None, Some(constant)) => {
                if let Some(pred) = self.against_constant(test, a, constant, depth) {
                    return pred;
                }
            }
            (None, None) => {}
        }
        if test != Test::Equal {
            return self.atom_on(Atom::Compare(test, a, b), a, b);
        }
        let both_private = self.has(a, Flags::PRIVATE) && self.has(b, Flags::PRIVATE);
        if (a == Value::PRIVATE_APERTURE || b == Value::PRIVATE_APERTURE) && !both_private {
            return Pred::FALSE;
        }
        self.atom_on(Atom::Compare(test, a.min(b), a.max(b)), a, b)
    }

    fn against_constant(&mut self, test: Test, a: Value, constant: u64, depth: u32) -> Option<Pred> {
        let wide = self.is_wide(a);
        let zero_test = test == Test::Equal && constant == 0;
        let bits = u64::from(self.bits(a));
        Some(match self.node(a) {
            _ if test == Test::LessUnsigned && constant <= 1 => {
                let zero = self.number(0, wide);
                if constant == 0 { Pred::FALSE } else { self.compare_within(Test::Equal, a, zero, depth) }
            }
            Node::Select(cond, yes, no) | Node::Merge(cond, yes, no)
                if depth > 0 && (self.is_foldable(yes) || self.is_foldable(no)) =>
            {
                let constant = self.number(constant, wide);
                let [yes, no] = [yes, no].map(|arm| self.compare_within(test, arm, constant, depth - 1));
                self.choose(cond, yes, no)
            }
            Node::NonZero(low, high) if zero_test && depth > 0 => {
                let whole = if high == Value::ZERO { low } else { self.pair(low, high) };
                let zero = self.number(0, self.is_wide(whole));
                self.compare_within(test, whole, zero, depth - 1)
            }
            Node::Mask(pred, false) if zero_test && !self.wave64 => !self.any_lane(pred),
            Node::Pair(low, high) if zero_test && self.wave64 && self.is_mask(low, high) => {
                let pred = self.lane_bit(low, high);
                !self.any_lane(pred)
            }
            Node::Image(_) | Node::Base(_) | Node::Pair(_, Value::PRIVATE_APERTURE | Value::SHARED_APERTURE)
                if zero_test =>
            {
                Pred::FALSE
            }
            _ if wide => return None,
            _ if test == Test::Equal && constant & !bits != 0 => Pred::FALSE,
            _ if test == Test::LessUnsigned && bits < constant => Pred::TRUE,
            _ => return None,
        })
    }

    /// Whether two dwords are best read as the halves of a mask. Dwords that differ between lanes are none.
    fn is_mask(&self, low: Value, high: Value) -> bool {
        self.has(low, Flags::MASK) && !self.has(low, Flags::VARYING) && !self.has(high, Flags::VARYING)
    }

    /// Whether comparing `value` with a constant needs no new atom of its own.
    fn is_foldable(&self, value: Value) -> bool {
        self.has(value, Flags::MASK)
            || matches!(self.node(value), Node::Const(_) | Node::WideConst(_) | Node::NonZero(..))
    }
}
