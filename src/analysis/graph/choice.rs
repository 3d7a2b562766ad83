//! Conditions, the values that they choose between, and lane masks.

use smallvec::SmallVec;

use super::{Atom, Flags, Graph, Node, Op, Pred, Test, Traits, Value};

/// How many undecided merges one read of a register looks through.
const MERGE_DEPTH: u32 = 24;
/// The steps that it may spend on them if the register was last given a pointer or a mask.
const POINTER_EFFORT: u64 = 4000;
/// The same for any other formula.
const FORMULA_EFFORT: u64 = 600;
/// The same for loaded data, which seldom reaches an address.
const DATA_EFFORT: u64 = 60;

impl Graph {
    /// `a && b`. If that is too tangled, a new atom stands for it.
    #[inline]
    pub fn and(&mut self, a: Pred, b: Pred) -> Pred {
        self.logic.and(a, b).unwrap_or_else(|| self.free_atom())
    }

    #[inline]
    pub fn or(&mut self, a: Pred, b: Pred) -> Pred {
        !self.and(!a, !b)
    }

    pub fn xor(&mut self, a: Pred, b: Pred) -> Pred {
        self.choose(a, !b, b)
    }

    /// `yes` where `cond` holds, else `no`.
    pub fn choose(&mut self, cond: Pred, yes: Pred, no: Pred) -> Pred {
        if yes == no {
            return yes;
        }
        let yes = self.and(cond, yes);
        let no = self.and(!cond, no);
        self.or(yes, no)
    }

    /// Whether `pred` surely holds wherever `known` does.
    pub fn implies(&mut self, known: Pred, pred: Pred) -> bool {
        known == Pred::FALSE || self.logic.restrict(pred, known) == Pred::TRUE
    }

    pub fn select(&mut self, mut cond: Pred, mut yes: Value, mut no: Value) -> Value {
        if cond == Pred::TRUE || yes == no {
            return yes;
        }
        if cond == Pred::FALSE {
            return no;
        }
        // Nested choices between the same two values are one choice.
        let nested = match (self.node(yes), self.node(no)) {
            (Node::Select(inner, a, b), _) if b == no => Some((cond, inner, a, no)),
            (Node::Select(inner, a, b), _) if a == no => Some((cond, !inner, b, no)),
            (_, Node::Select(inner, a, b)) if a == yes => Some((!cond, !inner, b, yes)),
            (_, Node::Select(inner, a, b)) if b == yes => Some((!cond, inner, a, yes)),
            _ => None,
        };
        if let Some((outer, inner, if_both, otherwise)) = nested
            && let Some(both) = self.logic.cheap_and(outer, inner)
        {
            cond = both;
            yes = if_both;
            no = otherwise;
        }
        if cond.is_constant() {
            return if cond == Pred::TRUE { yes } else { no };
        }
        // A condition and its negation give one node.
        if cond > !cond {
            cond = !cond;
            std::mem::swap(&mut yes, &mut no);
        }
        if let Some(extreme) = self.as_extreme(cond, yes, no) {
            return extreme;
        }
        let (flags, bits, born) = self.facts_of_choice(cond, yes, no);
        let before = self.len();
        let value = self.intern(Node::Select(cond, yes, no), flags, bits, born);
        if value.0 == before && flags.contains(Flags::WIDE) {
            let yes = self.low(yes);
            let no = self.low(no);
            self.entries[value.0 as usize].low = self.select(cond, yes, no);
        }
        value
    }

    /// A choice between two dwords by their own comparison, as their minimum or maximum.
    fn as_extreme(&mut self, cond: Pred, yes: Value, no: Value) -> Option<Value> {
        let extremes = self.extremes(cond).filter(|_| !self.is_wide(yes))?;
        let (op, a, b) = extremes.into_iter().find(|&(op, a, b)| {
            let is_extreme = |arm| [Node::Binary(op, a, b), Node::Binary(op, b, a)].contains(&self.node(arm));
            (yes == a || is_extreme(yes)) && (no == b || is_extreme(no))
        })?;
        Some(self.binary(op, a, b))
    }

    /// The operation that makes `value`, if a wide choice by its own comparison counts as a minimum or maximum.
    pub fn as_operation(&self, value: Value) -> Option<(Op, Value, Value)> {
        let (cond, yes, no) = match self.node(value) {
            Node::Binary(op, a, b) => return Some((op, a, b)),
            Node::Select(cond, yes, no) => (cond, yes, no),
            _ => return None,
        };
        [(cond, yes, no), (!cond, no, yes)]
            .into_iter()
            .find_map(|(cond, yes, no)| self.extremes(cond)?.into_iter().find(|&(_, a, b)| yes == a && no == b))
    }

    /// If `cond` is a test for less, the minimum and the maximum of its sides. Each is its first operand where `cond`
    /// holds, and its second elsewhere.
    fn extremes(&self, cond: Pred) -> Option<[(Op, Value, Value); 2]> {
        match self.as_atom(cond)? {
            Atom::Compare(Test::LessSigned, a, b) => Some([(Op::MinSigned, a, b), (Op::MaxSigned, b, a)]),
            Atom::Compare(Test::LessUnsigned, a, b) => Some([(Op::MinUnsigned, a, b), (Op::MaxUnsigned, b, a)]),
            _ => None,
        }
    }

    /// What a register holds after `new` is written to it where `cond` holds.
    #[inline]
    pub fn merge(&mut self, cond: Pred, new: Value, mut old: Value) -> Value {
        while let Node::Merge(earlier, _, older) = self.node(old)
            && self.implies(earlier, cond)
        {
            old = older;
        }
        self.join(cond, new, old)
    }

    /// What a register holds where two paths meet, the first of which was taken if `cond` holds.
    #[inline]
    pub fn join(&mut self, cond: Pred, first: Value, second: Value) -> Value {
        if cond == Pred::TRUE || first == second {
            return first;
        }
        if cond == Pred::FALSE {
            return second;
        }
        // A wave branches round code in which no lane is active. The merge by those lanes then covers both paths.
        for (taken, changed, unchanged) in [(cond, first, second), (!cond, second, first)] {
            if let Node::Merge(lanes, _, rest) = self.node(changed)
                && rest == unchanged
                && self.implies(lanes, taken)
            {
                return changed;
            }
        }
        let (flags, bits, born) = self.facts_of_choice(cond, first, second);
        self.push(Node::Merge(cond, first, second), flags, bits, born)
    }

    /// The flags, the known bits and the newest unknown of a choice between two values.
    #[inline]
    fn facts_of_choice(&self, cond: Pred, a: Value, b: Value) -> (Flags, u32, u32) {
        let traits = self.logic.traits(cond);
        let a = self.entry(a);
        let b = self.entry(b);
        let varying = if traits.varying { Flags::VARYING } else { Flags::empty() };
        (a.flags | b.flags | varying, a.bits | b.bits, traits.born.max(a.born).max(b.born))
    }

    /// A value that equals `value` wherever `known` holds, without the cases that `known` rules out.
    #[inline]
    pub fn under(&mut self, value: Value, known: Pred) -> Value {
        match self.node(value) {
            Node::Merge(cond, new, _) if cond == known && !matches!(self.node(new), Node::Merge(..)) => new,
            Node::Merge(..) | Node::Select(..) => self.resolve(value, known, MERGE_DEPTH, None),
            _ => value,
        }
    }

    /// Follows the choices at the top of `value` while `known` decides them, and not past `stop`. If it ends at an
    /// undecided choice, it also gives that choice's condition, simplified by `known`.
    fn follow_decided(
        &mut self,
        mut value: Value,
        known: Pred,
        stop: Value,
        deadline: Option<u64>,
    ) -> (Value, Option<Pred>) {
        while let Node::Merge(cond, yes, no) | Node::Select(cond, yes, no) = self.node(value)
            && value != stop
        {
            self.logic.work += 1;
            value = match self.logic.restrict_until(cond, known, deadline.unwrap_or(u64::MAX)) {
                Pred::TRUE => yes,
                Pred::FALSE => no,
                open => return (value, Some(open)),
            };
        }
        (value, None)
    }

    /// `known && case` if that is cheap, else just `known`.
    fn narrow(&mut self, known: Pred, case: Pred) -> Pred {
        self.logic.cheap_and(known, case).unwrap_or(known)
    }

    /// The count of steps at which to stop looking through the merges in `value`.
    fn deadline(&self, mut value: Value) -> u64 {
        // Find the value that was written last.
        for _ in 0..MERGE_DEPTH {
            let Node::Merge(_, a, b) = self.node(value) else { break };
            value = if matches!(self.node(b), Node::Merge(..)) { a } else { a.max(b) };
        }
        let effort = match value {
            _ if self.has(value, Flags::POINTER | Flags::MASK) => POINTER_EFFORT,
            _ if self.has(value, Flags::DATA) => DATA_EFFORT,
            _ => FORMULA_EFFORT,
        };
        self.logic.work + effort
    }

    /// The work of [`under`](Self::under), within a depth and a count of steps.
    fn resolve(&mut self, value: Value, known: Pred, depth: u32, deadline: Option<u64>) -> Value {
        if deadline.is_some_and(|deadline| self.logic.work > deadline) {
            return value;
        }
        let (value, open) = self.follow_decided(value, known, Value::ZERO, deadline);
        let node = self.node(value);
        let Some(open) = open else { return value };
        let (Node::Merge(cond, yes, no) | Node::Select(cond, yes, no)) = node else { return value };
        if depth == 0 || (open == cond && matches!(node, Node::Select(..))) {
            return value;
        }
        if let Some(&found) = self.resolved.get(&(value, known)) {
            return found;
        }
        let deadline = deadline.or_else(|| Some(self.deadline(value)));
        let [yes, no] = [(yes, cond), (no, !cond)].map(|(arm, case)| {
            if !matches!(self.node(arm), Node::Merge(..) | Node::Select(..)) {
                return arm;
            }
            let narrower = self.narrow(known, case);
            self.resolve(arm, narrower, depth - 1, deadline)
        });
        let result = self.select(open, yes, no);
        self.resolved.insert((value, known), result);
        if depth == MERGE_DEPTH && result > value {
            self.sources.insert(result, (value, known));
        }
        result
    }

    /// Whether a register that held `old` and now holds `new` is surely unchanged wherever `known` holds.
    pub fn same_under(&mut self, new: Value, old: Value, known: Pred) -> bool {
        let (mut open, deadline) = (SmallVec::<[_; 8]>::from_elem((new, known), 1), self.deadline(old));
        while let Some((new, known)) = open.pop() {
            let new = self.follow_decided(new, known, old, None).0;
            match self.node(new) {
                _ if new == old => {}
                _ if self.logic.work > deadline => return false,
                Node::Merge(cond, yes, no) if new > old => {
                    let cases = [(no, self.narrow(known, !cond)), (yes, self.narrow(known, cond))];
                    open.extend(cases.into_iter().filter(|case| case.1 != Pred::FALSE));
                }
                // The register may have been read and then given what was read, as a spill and its reload do.
                _ => match self.sources.get(&new).copied().filter(|&(_, when)| self.implies(known, when)) {
                    Some((source, _)) => open.push((source, known)),
                    None if new < old && self.follow_decided(old, known, new, None).0 == new => {}
                    None => return false,
                },
            }
        }
        true
    }

    /// One dword of the mask in which each lane's bit is `pred`.
    pub fn mask(&mut self, pred: Pred, upper: bool) -> Value {
        let traits = self.logic.traits(pred);
        if !traits.varying {
            return self.select(pred, Value::ONES, Value::ZERO);
        }
        let half = if upper { Flags::UPPER_MASK } else { Flags::LOWER_MASK };
        self.intern(Node::Mask(pred, upper), half | Flags::DATA, u32::MAX, traits.born)
    }

    /// Whether a dword is all ones or all zeros.
    pub fn is_boolean(&self, value: Value) -> bool {
        let plain = |value| value == Value::ZERO || value == Value::ONES;
        plain(value) || matches!(self.node(value), Node::Select(_, a, b) if plain(a) && plain(b))
    }

    /// The lane's bit in one dword of a mask, if the lane is in that half.
    #[inline]
    pub fn half_bit(&mut self, value: Value, upper: bool) -> Pred {
        self.half_bit_within(value, upper, MERGE_DEPTH)
    }

    fn half_bit_within(&mut self, value: Value, upper: bool, depth: u32) -> Pred {
        match self.node(value) {
            Node::Const(0) => Pred::FALSE,
            Node::Const(u32::MAX) => Pred::TRUE,
            Node::Mask(pred, half) if half == upper => pred,
            Node::Select(cond, yes, no) | Node::Merge(cond, yes, no) if depth > 0 => {
                if let Some(&found) = self.masks.get(&(value, upper)) {
                    return found;
                }
                let [yes, no] = [yes, no].map(|arm| self.half_bit_within(arm, upper, depth - 1));
                let pred = self.choose(cond, yes, no);
                self.masks.insert((value, upper), pred);
                pred
            }
            _ => self.atom(Atom::LaneBit(value, upper), Traits { varying: true, born: self.born(value) }),
        }
    }

    /// The lane's bit in a mask. A wave of 32 lanes ignores `high`.
    pub fn lane_bit(&mut self, low: Value, high: Value) -> Pred {
        let lower = self.half_bit(low, false);
        if !self.wave64 {
            return lower;
        }
        let upper = self.half_bit(high, true);
        self.choose(self.upper, upper, lower)
    }

    /// The condition that `pred` holds in some lane of the wave.
    pub fn any_lane(&mut self, pred: Pred) -> Pred {
        // Split it into what all lanes share and what is each lane's own. Every wave has a live lane.
        let shared = self.logic.some_lane(pred);
        let own = self.logic.restrict(pred, shared);
        if shared == Pred::FALSE || self.implies(self.live, own) {
            return shared;
        }
        let other = self.atom(Atom::OtherLane(own), Traits { varying: true, ..self.logic.traits(own) });
        let any = self.or(own, other);
        self.and(shared, any)
    }
}
