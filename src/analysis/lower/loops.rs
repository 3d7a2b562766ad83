//! Values that move by a fixed step in each iteration, and what ends a loop.

use super::{Lowering, View};
use crate::analysis::graph::{Atom, Node, Op, Pace, Phi, Pred, Test, Value};
use crate::analysis::program::{Expr, Goal, Limit, TermId, Trips};

/// How deeply a sum is searched for the value that it advances.
const SUM_DEPTH: u32 = 12;
/// How many values may flow into one at the head of a loop if its range is to be found.
const INPUTS: usize = 48;

/// A dword at the head of a loop, or a pair of them, that each iteration updates.
#[derive(Clone, Copy)]
struct Recurrence {
    owner: usize,
    pace: Pace,
    start: Value,
    /// What the next iteration has, if `repeats` holds.
    next: Value,
    repeats: Pred,
}

impl Lowering<'_> {
    /// The term of an induction variable, or of a value that holds the previous iteration's value of one.
    pub(super) fn induction(&mut self, value: Value, view: View) -> Option<TermId> {
        let recurrence = self.recurrence(value)?;
        let Recurrence { owner, pace, start, next, .. } = recurrence;
        let (from, step) = match self.step(value, recurrence) {
            Some(step) => (start, step),
            None => {
                let (second, step) = self
                    .motion(next, owner, SUM_DEPTH / 2)
                    .filter(|&(_, step)| self.graph.as_const(step) != Some(0))?;
                (self.graph.binary(Op::Sub, second, step), step)
            }
        };
        let first = self.term(from, view);
        let step = self.term(step, view);
        let trips = self.trips(owner, pace, view);
        let wide = self.graph.is_wide(value);
        let counter = self.push(if view == View::Own { Expr::Counter(trips) } else { Expr::AnyCounter(trips) }, wide);
        let distance = self.binary(Op::Mul, step, counter);
        let steady = self.binary(Op::Add, first, distance);
        let start = self.term(start, view);
        Some(if start == first { steady } else { self.push(Expr::Trailing(start, first, steady), wide) })
    }

    /// The 64-bit induction variable whose high dword is `high`. A 64-bit division tests that dword on its own.
    pub(super) fn wide_induction(&mut self, high: Value) -> Option<Value> {
        let Node::High(sum) = self.recurrence(high).map(|it| self.graph.node(it.next))? else { return None };
        let Node::Binary(Op::Add | Op::Sub, a, b) = self.graph.node(sum) else { return None };
        let whole =
            [a, b].into_iter().find(|&term| matches!(self.graph.node(term), Node::Pair(_, it) if it == high))?;
        let recurrence = self.recurrence(whole)?;
        self.step(whole, recurrence).map(|_| whole)
    }

    fn phi(&self, value: Value) -> Option<(u32, Phi)> {
        let Node::Phi(index) = self.graph.node(value) else { return None };
        Some((index, self.graph.phis[index as usize]))
    }

    fn recurrence(&mut self, value: Value) -> Option<Recurrence> {
        let (low, high) = match self.graph.node(value) {
            Node::Pair(low, high) => (low, Some(self.phi(high)?)),
            _ => (value, None),
        };
        let (index, Phi { owner, follows, next: (_, repeats), .. }) = self.phi(low)?;
        let [start, next] = self.graph.phi_inputs(index);
        let mut start = start?;
        let mut next = next?;
        if let Some((index, phi)) = high {
            let [high_start, high_next] = self.graph.phi_inputs(index);
            if phi.owner != owner || phi.follows != follows {
                return None;
            }
            start = self.graph.pair(start, high_start?);
            next = self.graph.pair(next, high_next?);
        }
        Some(Recurrence { owner, pace: follows?, start, next: self.carried(next, repeats), repeats })
    }

    /// What each iteration adds to `value`, if that is always the same.
    fn step(&mut self, value: Value, Recurrence { owner, next, .. }: Recurrence) -> Option<Value> {
        self.without(next, value, SUM_DEPTH).filter(|&step| self.graph.born(step) < self.trace.loops[owner].first)
    }

    /// `sum - term`, if `term` is one of the things that are added up.
    pub(super) fn without(&mut self, sum: Value, term: Value, depth: u32) -> Option<Value> {
        if sum == term {
            return Some(self.graph.number(0, self.graph.is_wide(sum)));
        }
        let Node::Binary(op @ (Op::Add | Op::Sub), a, b) = self.graph.node(sum) else { return None };
        let (inner, other) = if op == Op::Add && self.graph.born(b) > self.graph.born(a) { (b, a) } else { (a, b) };
        let (inner, other) = if op == Op::Add && other == term { (other, inner) } else { (inner, other) };
        let rest = self.without(inner, term, depth.checked_sub(1)?)?;
        Some(self.graph.binary(op, rest, other))
    }

    /// The range of a dword at the head of a loop that has no fixed step.
    pub(super) fn range_of_phi(&mut self, value: Value) -> Option<TermId> {
        if self.open_phis.contains(&value) {
            return None;
        }
        self.open_phis.push(value);
        let assigned = self.range_of_inputs(value).unwrap_or_else(|| self.unknown(value));
        let range = self.narrow_by_test(value, assigned).unwrap_or(assigned);
        self.open_phis.pop();
        Some(range)
    }

    /// Narrows the range of a dword at the head of a loop: but for the first, its values have passed the loop's test.
    fn narrow_by_test(&mut self, value: Value, range: TermId) -> Option<TermId> {
        let Recurrence { owner, start, next, repeats, .. } = self.recurrence(value)?;
        let clamps = self.clamps(next, repeats, self.trace.loops[owner].first);
        if clamps.is_empty() {
            return None;
        }
        let later = clamps.into_iter().fold(range, |range, (op, furthest)| self.binary(op, range, furthest));
        let first = self.term(start, View::Any);
        Some(self.push(Expr::Hull(first, later), false))
    }

    /// The range of all that is assigned to a dword at the head of a loop, as in a search.
    fn range_of_inputs(&mut self, value: Value) -> Option<TermId> {
        let mut seen = vec![value];
        let mut inputs = Vec::new();
        let mut next = 0;
        while let Some(&input) = seen.get(next) {
            let sources = match self.graph.node(input) {
                Node::Phi(phi)
                    if input == value || self.recurrence(input).and_then(|it| self.step(input, it)).is_none() =>
                {
                    self.graph.phi_inputs(phi)
                }
                Node::Select(_, a, b) | Node::Merge(_, a, b) => [Some(a), Some(b)],
                _ => {
                    inputs.push(input);
                    [None; 2]
                }
            };
            for source in sources.into_iter().flatten() {
                if !seen.contains(&source) {
                    seen.push(source);
                }
            }
            next += 1;
            if seen.len() > INPUTS {
                return None;
            }
        }
        let terms: Vec<_> = inputs.into_iter().map(|input| self.term(input, View::Any)).collect();
        let first = *terms.first()?;
        Some(terms.into_iter().fold(first, |hull, term| self.push(Expr::Hull(hull, term), false)))
    }

    /// The index of what ends a loop.
    pub(super) fn trips(&mut self, owner: usize, pace: Pace, view: View) -> u32 {
        if let Some(&known) = self.loops.get(&(owner, pace, view)) {
            return known;
        }
        let record = self.trace.loops[owner];
        let repeats = self.continuation(if pace == Pace::Wave { record.wave_repeats } else { record.lane_repeats });
        let repeats = self.refine(repeats);
        let mut trips = Trips { owner, ..Trips::default() };
        let mut understood = Pred::TRUE;
        for (atom, holds) in self.necessary(repeats) {
            let Atom::Compare(test, a, b) = self.graph.atom_of(atom) else { continue };
            if let Some(limit) = self.limit(owner, (test, holds), [a, b], view) {
                trips.limits.push(limit);
            } else if self.graph.logic.atom_traits(atom).born < record.first
                && let Some(mut check) =
                    self.check(atom).filter(|check| self.is_fixed(check.a) && self.is_fixed(check.b))
            {
                check.holds = holds;
                trips.checks.push(check);
            } else {
                continue;
            }
            let literal = self.graph.logic.atom(atom).signed(holds);
            understood = self.graph.and(understood, literal);
        }
        trips.complete = self.graph.implies(understood, repeats);
        self.program.loops.push(trips);
        let index = self.program.loops.len() as u32 - 1;
        self.loops.insert((owner, pace, view), index);
        index
    }

    fn limit(&mut self, owner: usize, (test, holds): (Test, bool), [a, b]: [Value; 2], view: View) -> Option<Limit> {
        let moves = [a, b].map(|side| self.graph.born(side) >= self.trace.loops[owner].first);
        let (moving, goal) = match (test, moves) {
            (_, [false, false]) => return None,
            (Test::Equal, _) if holds => return None,
            (Test::Equal, _) => (self.graph.binary(Op::Sub, a, b), Goal::Zero),
            (_, [true, true]) => return None,
            (_, [first, _]) => {
                let moving = if first { a } else { b };
                let bound = if first { b } else { a };
                let signed = test == Test::LessSigned;
                let (moving, value_signed) = self.extension(moving).unwrap_or((moving, signed));
                (
                    moving,
                    Goal::Bound {
                        bound: self.term(bound, view),
                        below: first == holds,
                        strict: holds,
                        signed,
                        value_signed,
                    },
                )
            }
        };
        let (start, step) = self.motion(moving, owner, SUM_DEPTH / 2)?;
        Some(Limit { start: self.term(start, view), step: self.term(step, view), goal })
    }

    /// What `value` is in the first iteration of a loop, and what each adds to it.
    fn motion(&mut self, value: Value, owner: usize, depth: u32) -> Option<(Value, Value)> {
        let zero = self.graph.number(0, self.graph.is_wide(value));
        if self.graph.born(value) < self.trace.loops[owner].first {
            return Some((value, zero));
        }
        let Node::Binary(op @ (Op::Add | Op::Sub | Op::Mul), a, b) = self.graph.node(value) else {
            let recurrence = self.recurrence(value).filter(|recurrence| recurrence.owner == owner)?;
            return Some((recurrence.start, self.step(value, recurrence)?));
        };
        let depth = depth.checked_sub(1)?;
        let (a, a_step) = self.motion(a, owner, depth)?;
        let (b, b_step) = self.motion(b, owner, depth)?;
        let step = match op {
            Op::Mul if b_step == zero => self.graph.binary(op, a_step, b),
            Op::Mul if a_step == zero => self.graph.binary(op, b_step, a),
            Op::Mul => return None,
            _ => self.graph.binary(op, a_step, b_step),
        };
        Some((self.graph.binary(op, a, b), step))
    }
}
