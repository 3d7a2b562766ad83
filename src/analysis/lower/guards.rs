//! Guards as paths of checks and loops in the tree of steps.
//!
//! A condition that a launch cannot evaluate is dropped from a guard in one of two ways: so that the rest is necessary
//! for the access, which bounds what may be touched, or so that it is enough, which proves what is surely touched.

use rustc_hash::FxHashMap;

use super::{Access, Lowering, View};
use crate::analysis::graph::{Atom, AtomId, Flags, Op, Pace, Pred, Test, Value};
use crate::analysis::program::{Check, Gate, Step, TermId};

/// How many cases one guard is split into.
const CASES: usize = 16;
/// How many checks one case may have. It bounds recursion at launch.
const CHECKS: usize = 40;
/// How deeply a comparison is taken apart.
const REFINE_DEPTH: u32 = 3;

type Literal = (AtomId, bool);

/// All that decides where in the tree an access goes.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct RouteKey {
    guard: Pred,
    within: Option<usize>,
    /// How many of the loops around it, from the outermost on, its address may depend on.
    moving: usize,
    unknowns: u32,
    sure: bool,
}

impl Lowering<'_> {
    /// The steps at which an access may happen, or surely does.
    pub(super) fn route(&mut self, access: &Access, address: TermId, sure: bool) -> Vec<usize> {
        let mut around: Vec<usize> =
            std::iter::successors(access.within, |&inner| self.trace.loops[inner].parent).collect();
        around.reverse();
        let moving = around.partition_point(|&index| self.trace.loops[index].first <= self.graph.born(access.base));
        let unknowns = self.traits[address as usize].unknowns;
        let key = RouteKey { guard: access.guard, within: access.within, moving, unknowns, sure };
        if let Some(known) = self.routes.get(&key) {
            return known.clone();
        }
        let mut loops = Vec::new();
        let mut present = self.graph.live;
        for &index in &around {
            let record = self.trace.loops[index];
            let inside = self.graph.and(record.entered, record.remains);
            let pace = if self.graph.implies(access.guard, inside) { Pace::Lane } else { Pace::Wave };
            loops.push((index, pace));
            if pace == Pace::Lane {
                present = self.graph.and(present, record.remains);
            }
        }
        let mut guard = access.guard;
        if sure {
            // An access is sure only in a launch without a fault, so a lane whose assertion fails counts as making it.
            let faults = self.trace.faults.iter().filter(|_| around.is_empty());
            guard = faults.fold(guard, |guard, &fault| self.graph.or(guard, fault));
            guard = self.graph.logic.restrict(guard, present);
        }
        let guard = self.refine(guard);
        let guard = self.project(guard, &key, &mut FxHashMap::default());
        let mut cases = Vec::new();
        if !self.enumerate(guard, &mut Vec::new(), &mut cases) && !sure {
            cases = vec![self.necessary(guard)];
        }
        let mut steps: Vec<usize> = cases.into_iter().map(|case| self.place(case, &loops, moving)).collect();
        steps.dedup();
        self.routes.insert(key, steps.clone());
        steps
    }

    /// The comparison that an atom is, if a launch could make use of it.
    pub(super) fn check(&mut self, atom: AtomId) -> Option<Check> {
        if let Some(&known) = self.checks.get(&atom) {
            return known;
        }
        let (test, a, b) = match self.graph.atom_of(atom) {
            Atom::Compare(test, a, b) => (test, a, b),
            Atom::Borrow(a, b) => (Test::LessUnsigned, a, b),
            Atom::Carry(a, b) => (Test::LessUnsigned, self.graph.add(a, b), a),
            _ => return None,
        };
        let useful = !(self.graph.has(a, Flags::DATA) && self.graph.has(b, Flags::DATA));
        let check = useful.then(|| Check { test, a: self.term(a, View::Own), b: self.term(b, View::Own), holds: true });
        self.checks.insert(atom, check);
        check
    }

    /// The same condition, with comparisons that compilers fuse taken apart again.
    pub(super) fn refine(&mut self, pred: Pred) -> Pred {
        if pred.is_constant() {
            return pred;
        }
        if let Some(&known) = self.refined.get(&pred) {
            return known;
        }
        let (atom, yes, no) = self.graph.logic.split(pred);
        let parts = match self.graph.atom_of(atom) {
            Atom::Compare(test, a, b) => self.take_apart(test, a, b, REFINE_DEPTH),
            _ => None,
        };
        let new_yes = self.refine(yes);
        let new_no = self.refine(no);
        let result = if parts.is_none() && (new_yes, new_no) == (yes, no) {
            pred
        } else {
            let cond = parts.unwrap_or_else(|| self.graph.logic.atom(atom));
            self.graph.choose(cond, new_yes, new_no)
        };
        self.refined.insert(pred, result);
        result
    }

    fn take_apart(&mut self, test: Test, a: Value, b: Value, depth: u32) -> Option<Pred> {
        let depth = depth.checked_sub(1)?;
        for (side, first) in [(a, true), (b, false)] {
            let Some((op, x, y)) = self.graph.as_operation(side) else { continue };
            let against_zero = self.graph.as_const(if first { b } else { a }) == Some(0);
            let both = match (test, op) {
                (Test::LessSigned, Op::MinSigned) | (Test::LessUnsigned, Op::MinUnsigned) => !first,
                (Test::LessSigned, Op::MaxSigned) | (Test::LessUnsigned, Op::MaxUnsigned) => first,
                (Test::LessSigned, Op::Or) if first && against_zero => false,
                (Test::Equal, Op::Or) if against_zero => true,
                _ => continue,
            };
            let whole = self.term(side, View::Own);
            if self.is_fixed(whole) {
                continue;
            }
            let [x, y] = [x, y].map(|part| {
                let (a, b) = if first { (part, b) } else { (a, part) };
                self.take_apart(test, a, b, depth).unwrap_or_else(|| self.graph.compare(test, a, b))
            });
            return Some(if both { self.graph.and(x, y) } else { self.graph.or(x, y) });
        }
        None
    }

    /// Drops the atoms that are of no use to an access.
    fn project(&mut self, pred: Pred, key: &RouteKey, done: &mut FxHashMap<Pred, Pred>) -> Pred {
        if pred.is_constant() {
            return pred;
        }
        if let Some(&known) = done.get(&pred) {
            return known;
        }
        let (atom, yes, no) = self.graph.logic.split(pred);
        let yes = self.project(yes, key, done);
        let no = self.project(no, key, done);
        let keep = yes != no
            && self.check(atom).is_some_and(|check| {
                let [a, b] = [check.a, check.b].map(|side| self.traits[side as usize]);
                !(a.always_unknown || b.always_unknown) || (a.unknowns | b.unknowns) & key.unknowns != 0
            });
        let logic = &mut self.graph.logic;
        let result = match (keep, key.sure) {
            (true, _) => logic.decide(atom, yes, no),
            (false, true) => logic.and(yes, no),
            (false, false) => logic.and(!yes, !no).map(|neither| !neither),
        };
        let result = result.unwrap_or(Pred::of(!key.sure));
        done.insert(pred, result);
        result
    }

    /// Lists the cases in which `pred` holds, and says whether that was all of them.
    fn enumerate(&self, pred: Pred, path: &mut Vec<Literal>, cases: &mut Vec<Vec<Literal>>) -> bool {
        if pred == Pred::FALSE {
            return true;
        }
        if cases.len() == CASES || path.len() == CHECKS {
            return false;
        }
        if pred == Pred::TRUE {
            cases.push(path.clone());
            return true;
        }
        let (atom, yes, no) = self.graph.logic.split(pred);
        [(true, yes), (false, no)].into_iter().all(|(holds, rest)| {
            path.push((atom, holds));
            let complete = self.enumerate(rest, path, cases);
            path.pop();
            complete
        })
    }

    /// The literals that hold whenever `pred` does. Each lies on every path of the diagram that ends in
    /// true, so it is enough to look at one.
    pub(super) fn necessary(&mut self, pred: Pred) -> Vec<Literal> {
        let mut literals = Vec::new();
        let mut rest = pred;
        while !rest.is_constant() && literals.len() < CHECKS {
            let (atom, yes, no) = self.graph.logic.split(rest);
            let holds = yes != Pred::FALSE;
            let literal = self.graph.logic.atom(atom).signed(holds);
            if self.graph.implies(pred, literal) {
                literals.push((atom, holds));
            }
            rest = if holds { yes } else { no };
        }
        literals
    }

    /// The step for one case, with each loop entered just before the first thing that depends on it. A loop that
    /// nothing depends on is left out: its first iteration does what the others do.
    fn place(&mut self, mut case: Vec<Literal>, loops: &[(usize, Pace)], moving: usize) -> usize {
        case.sort_unstable_by_key(|&(atom, _)| (self.graph.logic.atom_traits(atom).born, atom));
        let mut step = 0;
        let mut entered = 0;
        for literal in case.into_iter().map(Some).chain([None]) {
            let born = literal.map(|(atom, _)| self.graph.logic.atom_traits(atom).born);
            let needed =
                born.map_or(moving, |born| loops.partition_point(|&(index, _)| self.trace.loops[index].first <= born));
            for &(index, pace) in loops.get(entered..needed).unwrap_or_default() {
                let gate = Gate::Loop(self.trips(index, pace, View::Own));
                step = self.child(step, gate);
            }
            entered = entered.max(needed);
            if let Some(check) = literal.and_then(|(atom, holds)| Some(Check { holds, ..self.check(atom)? })) {
                step = self.child(step, Gate::Check(check));
            }
        }
        step
    }

    fn child(&mut self, parent: usize, gate: Gate) -> usize {
        let steps = &mut self.steps;
        *self.children.entry((parent, gate)).or_insert_with(|| {
            let index = steps.len();
            steps.push(Step { gate, uses: Vec::new(), children: Vec::new() });
            steps[parent].children.push(index);
            index
        })
    }
}
