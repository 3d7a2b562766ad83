//! What a loop's test at the end of an iteration says about the values that the next iteration starts with.

use smallvec::{SmallVec, smallvec};

use super::{Lowering, View};
use crate::analysis::graph::{Atom, Node, Op, Pred, Test, Value};
use crate::analysis::program::TermId;

/// A value that is `yes` where `cond` holds, and `no` elsewhere.
#[derive(Clone, Copy)]
struct Choice {
    cond: Pred,
    yes: Value,
    no: Value,
}

impl Lowering<'_> {
    /// The condition `repeats`, with each test of a value that may have been set to the test's own bound made on the
    /// choice and its arms instead. To avoid overflow, code steps by `i = i < end - step ? i + step : end`, or by
    /// `i = min(i + step, end)`. Then `i < end` says that the step was taken.
    pub(super) fn continuation(&mut self, mut repeats: Pred) -> Pred {
        for (atom, holds) in self.necessary(repeats) {
            let Atom::Compare(test, a, b) = self.graph.atom_of(atom) else { continue };
            let Some(by_arms) = self.compare_arms(test, a, b) else { continue };
            let literal = self.graph.logic.atom(atom).signed(holds);
            let rest = self.graph.logic.restrict(repeats, literal);
            repeats = self.graph.and(rest, by_arms.signed(holds));
        }
        repeats
    }

    /// A value that equals `next` whenever the loop goes round again, which it does if `repeats` holds.
    pub(super) fn carried(&mut self, next: Value, repeats: Pred) -> Value {
        for Choice { cond, yes, no } in self.choices(next) {
            let repeats = self.continuation(repeats);
            match self.graph.logic.restrict(cond, repeats) {
                Pred::TRUE => return yes,
                Pred::FALSE => return no,
                _ => {}
            }
        }
        next
    }

    /// The comparisons that `next`, a dword, has passed against values older than `first` if `repeats` holds. Each comes
    /// as a minimum or maximum that leaves such a dword as it is.
    pub(super) fn clamps(&mut self, next: Value, repeats: Pred, first: u32) -> Vec<(Op, TermId)> {
        let repeats = self.continuation(repeats);
        let mut clamps = Vec::new();
        for (atom, holds) in self.necessary(repeats) {
            let Atom::Compare(test, a, b) = self.graph.atom_of(atom) else { continue };
            let bound = if a == next { b } else { a };
            if (a != next && b != next) || self.graph.born(bound) >= first {
                continue;
            }
            let is_below = (a == next) == holds;
            let op = match (test, is_below) {
                (Test::Equal, _) => continue,
                (Test::LessSigned, true) => Op::MinSigned,
                (Test::LessSigned, false) => Op::MaxSigned,
                (Test::LessUnsigned, true) => Op::MinUnsigned,
                (Test::LessUnsigned, false) => Op::MaxUnsigned,
            };
            // A strict test leaves the bound out. Where that wraps, nothing passes the test.
            let inwards = if is_below { Op::Sub } else { Op::Add };
            let furthest = self.graph.with_const(inwards, bound, holds.into());
            clamps.push((op, self.term(furthest, View::Any)));
        }
        clamps
    }

    /// A comparison as a choice between comparisons, if one side is a choice that has the other side for an arm.
    fn compare_arms(&mut self, test: Test, a: Value, b: Value) -> Option<Pred> {
        let has_arm = |choice: &Choice, arm| choice.yes == arm || choice.no == arm;
        let (cond, sides) = match self.choices(a).into_iter().find(|choice| has_arm(choice, b)) {
            Some(Choice { cond, yes, no }) => (cond, [(yes, b), (no, b)]),
            None => {
                let Choice { cond, yes, no } = self.choices(b).into_iter().find(|choice| has_arm(choice, a))?;
                (cond, [(a, yes), (a, no)])
            }
        };
        let [yes, no] = sides.map(|(a, b)| self.graph.compare(test, a, b));
        Some(self.graph.choose(cond, yes, no))
    }

    /// The ways in which `value` is a choice. A minimum or maximum is one by either order of its operands.
    fn choices(&mut self, value: Value) -> SmallVec<[Choice; 2]> {
        let (op, a, b) = match self.graph.node(value) {
            Node::Select(cond, yes, no) => return smallvec![Choice { cond, yes, no }],
            Node::Binary(op @ (Op::MinSigned | Op::MaxSigned | Op::MinUnsigned | Op::MaxUnsigned), a, b) => (op, a, b),
            _ => return SmallVec::new(),
        };
        let test = if matches!(op, Op::MinSigned | Op::MaxSigned) { Test::LessSigned } else { Test::LessUnsigned };
        let is_minimum = matches!(op, Op::MinSigned | Op::MinUnsigned);
        let by_order = |(less, more)| {
            let cond = self.graph.compare(test, less, more);
            if is_minimum { Choice { cond, yes: less, no: more } } else { Choice { cond, yes: more, no: less } }
        };
        [(a, b), (b, a)].map(by_order).into()
    }
}
