//! Loops, by guessing an invariant for their head, running the body, and weakening the invariant until it holds.
//!
//! An invariant tells three kinds of lane apart: those that did not enter the loop, those that are still in it, and
//! those that have left while their wave goes on. Two common things need that to stay exact: the mask in which a loop
//! collects the lanes that have left, and a register that a lane reuses once it has left.

use std::collections::BTreeMap;
use std::ops::Range;

use super::state::State;
use super::{Edges, Frame, Loop, Outcome, Walker};
use crate::analysis::flow::NESTING_LIMIT;
use crate::analysis::graph::{Flags, Node, Pace, Phi, Pred, Value};
use crate::analysis::{Cause, Obstacle};
use crate::isa::Reg;

// The kinds of lane, as indexes.
const OUTSIDE: usize = 0;
const INSIDE: usize = 1;
const LEFT: usize = 2;

/// The size of the largest condition that a mask keeps for the lanes outside a loop. A larger one is nearly always a
/// dead value that earlier loops left in the register.
const MASK_WEIGHT_LIMIT: u16 = 2000;

/// A condition for each kind of lane.
type ByKind = [Pred; 3];

/// A cell, or one spilled scalar in it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Location {
    cell: usize,
    lane: Option<usize>,
}

impl Location {
    fn is_scalar(self) -> bool {
        self.lane.is_some() || self.cell < Reg::SCALARS
    }
}

/// What the execution mask does from one iteration to the next.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
enum ExecChange {
    #[default]
    None,
    /// Lanes only leave.
    Shrinks,
    /// Lanes may also join, so all count as inside.
    Arbitrary,
}

bitflags::bitflags! {
    /// The guesses for a lane's bit in a mask that have not been refuted.
    #[derive(Clone, Copy, PartialEq, Eq)]
    struct BitGuesses: u8 {
        const SET = 1;
        const CLEAR = 2;
        const INITIAL = 4;
    }
}

/// How a location differs from what it held on entry.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Change {
    /// It holds half of a mask.
    Mask { upper: bool, bits: [BitGuesses; 3] },
    /// It holds some value: a scalar in all lanes, or a vector in the kinds of lane that are set.
    Value { kinds: [bool; 3], private: bool },
}

/// What holds at the head of a loop. A location that is not listed never changes.
#[derive(Default)]
pub(super) struct Invariant {
    exec: ExecChange,
    changes: BTreeMap<Location, Change>,
}

/// One run of a loop's body under a guessed invariant.
struct Pass {
    index: usize,
    head: State,
    kinds: ByKind,
    /// Where its entries in the list of writers start.
    writers: usize,
    /// Each new value at the head, with its location and the kind of lane that has it.
    phis: Vec<(usize, Location, Option<usize>)>,
}

impl Walker<'_> {
    /// Runs the loop that is `span` to its end, and adds the edges that leave it.
    pub(super) fn run_loop(&mut self, frame: &mut Frame<'_>, span: Range<usize>, edges: &mut Edges) -> Outcome<()> {
        let head = span.start;
        let body = span.start + 1..span.end;
        if frame.waiting[body.clone()].iter().any(Option::is_some) {
            // An entry past the head runs the rest of the body once before the loop starts.
            for (to, state) in self.run_span(frame, body, false)? {
                if to == head { self.arrive(&mut frame.waiting[head], state) } else { edges.push((to, state)) }
            }
        }
        let Some(mut entry) = frame.waiting[head].take() else { return Ok(()) };
        if std::iter::successors(self.within, |&inner| self.trace.loops[inner].parent).count() == NESTING_LIMIT {
            return Err(Cause::whole(Obstacle::WorkLimit));
        }
        let mut invariant = self.invariants.remove(&(frame.chain, head)).unwrap_or_default();
        let parent = self.within;
        let sites = self.trace.sites.len();
        let stored = self.trace.stored.len();
        let gaps = self.trace.gaps.len();
        let writers = self.writers.len();
        let entered = self.exec_in(&entry);
        let exits = loop {
            self.complete(&mut entry);
            let pass = self.start_pass(&entry, entered, &invariant);
            frame.waiting[head] = Some(pass.head.clone());
            self.within = Some(pass.index);
            let (back, exits): (Edges, Edges) =
                self.run_span(frame, span.clone(), true)?.into_iter().partition(|edge| edge.0 == head);
            self.within = parent;
            let back = back.into_iter().map(|(_, state)| state).reduce(|a, b| self.join(a, b));
            if back.is_none_or(|back| self.check_invariant(&mut invariant, &entry, pass, back)) {
                break exits;
            }
            self.trace.sites.truncate(sites);
            self.trace.stored.truncate(stored);
            self.trace.gaps.truncate(gaps);
            self.writers.truncate(writers);
        };
        self.invariants.insert((frame.chain, head), invariant);
        // The loop ends, so a wave that takes none of the other exits takes the last.
        let mut rest = entry.path;
        let count = exits.len();
        for (index, (to, mut state)) in exits.into_iter().enumerate() {
            if index + 1 == count {
                state.path = rest;
            }
            rest = self.graph.and(rest, !state.path);
            edges.push((to, state));
        }
        Ok(())
    }

    fn exec_in(&mut self, state: &State) -> Pred {
        let [low, high] = [0, 1].map(|half| self.graph.under(state.cells[Reg::EXEC.index() + half], state.path));
        self.graph.lane_bit(low, high)
    }

    fn value_at(&self, state: &State, location: Location) -> Option<Value> {
        let value = state.cells[location.cell];
        match location.lane {
            Some(lane) => self.spills_in(value)?.lanes[lane],
            None => Some(self.vector_view(value)),
        }
    }

    fn set_value_at(&mut self, state: &mut State, location: Location, value: Value) {
        let cell = &mut state.cells[location.cell];
        if self.spills_in(*cell).is_none() {
            *cell = value;
            return;
        }
        let mut spills = self.lane_view(*cell);
        match location.lane {
            Some(lane) => spills.lanes[lane] = Some(value),
            None => spills.vector = value,
        }
        *cell = self.keep_spills(&spills);
    }

    fn start_pass(&mut self, entry: &State, entered: Pred, invariant: &Invariant) -> Pass {
        let index = self.trace.loops.len();
        let first = self.graph.len();
        let remains = if invariant.exec == ExecChange::Shrinks { self.graph.free_atom() } else { Pred::TRUE };
        let entered = if invariant.exec == ExecChange::Arbitrary { Pred::TRUE } else { entered };
        let kinds = [!entered, self.graph.and(entered, remains), self.graph.and(entered, !remains)];
        let parent = self.within;
        let wave_repeats = Pred::FALSE;
        let lane_repeats = Pred::FALSE;
        self.trace.loops.push(Loop { parent, first, entered, remains, wave_repeats, lane_repeats, fences: false });
        // Equal neighbours in this list are merged, so keep the body's first writer apart from the last before it.
        self.writers.push(Pred::FALSE);
        let mut pass = Pass { index, head: entry.clone(), kinds, writers: self.writers.len(), phis: Vec::new() };
        self.work += (entry.cells.len() / 16 + invariant.changes.len()) as u64;
        // The two halves of a mask concern different lanes, so the upper half reuses the lower half's new atoms.
        let mut lower_atoms = [None; 3];
        for (&location, &change) in &invariant.changes {
            let Some(initial) = self.value_at(entry, location) else { continue };
            let value = match change {
                Change::Mask { upper, mut bits } => {
                    let initial = self.bit_of(initial, upper, entry.path);
                    if self.graph.logic.weight(initial) > MASK_WEIGHT_LIMIT {
                        bits[OUTSIDE] = BitGuesses::empty();
                    }
                    let [outside, inside, left] = [OUTSIDE, INSIDE, LEFT].map(|kind| {
                        if let Some(guess) = bits[kind].best(initial) {
                            return guess;
                        }
                        let reused = lower_atoms[kind].filter(|_| upper);
                        let atom = reused.unwrap_or_else(|| self.graph.free_atom());
                        lower_atoms[kind] = (!upper).then_some(atom);
                        atom
                    });
                    let within = self.graph.choose(remains, inside, left);
                    let pred = self.graph.choose(entered, within, outside);
                    self.graph.mask(pred, upper)
                }
                Change::Value { private, .. } if location.is_scalar() => {
                    self.new_phi(&mut pass, location, None, initial, private)
                }
                Change::Value { kinds: changed, private } => {
                    let mut value = initial;
                    for kind in [OUTSIDE, LEFT, INSIDE] {
                        if changed[kind] && kinds[kind] != Pred::FALSE {
                            let phi = self.new_phi(&mut pass, location, Some(kind), initial, private);
                            value = self.graph.join(kinds[kind], phi, value);
                        }
                    }
                    value
                }
            };
            self.set_value_at(&mut pass.head, location, value);
        }
        if invariant.exec == ExecChange::Shrinks {
            for half in 0..=usize::from(self.graph.wave64) {
                pass.head.cells[Reg::EXEC.index() + half] = self.graph.mask(kinds[INSIDE], half == 1);
            }
        }
        pass
    }

    fn bit_of(&mut self, value: Value, upper: bool, known: Pred) -> Pred {
        let value = self.graph.under(value, known);
        self.graph.half_bit(value, upper)
    }

    fn new_phi(
        &mut self,
        pass: &mut Pass,
        location: Location,
        kind: Option<usize>,
        initial: Value,
        private: bool,
    ) -> Value {
        let (follows, known) = match kind {
            None => (Some(Pace::Wave), pass.head.path),
            Some(LEFT) => (None, Pred::FALSE),
            Some(kind) => ((kind == INSIDE).then_some(Pace::Lane), self.graph.and(pass.head.path, pass.kinds[kind])),
        };
        let mut flags = Flags::TAINTED | self.graph.flags(initial) & Flags::POINTER;
        flags.set(Flags::VARYING, kind.is_some());
        flags.set(Flags::PRIVATE, private || self.is_private(initial, known));
        let index = self.graph.phis.len();
        pass.phis.push((index, location, kind));
        self.graph.phis.push(Phi {
            owner: pass.index,
            follows,
            initial: (initial, known),
            next: (initial, Pred::FALSE),
        });
        self.graph.fresh(Node::Phi(index as u32), flags, u32::MAX)
    }

    fn is_private(&mut self, value: Value, known: Pred) -> bool {
        if known == Pred::FALSE || !self.graph.has(value, Flags::PRIVATE) {
            return false;
        }
        let value = self.graph.under(value, known);
        self.graph.has(value, Flags::PRIVATE)
    }

    /// Whether the state at the end of the body satisfies the invariant. If not, the invariant is weakened.
    fn check_invariant(&mut self, invariant: &mut Invariant, entry: &State, mut pass: Pass, mut back: State) -> bool {
        let mut entry = entry.clone();
        for state in [&mut entry, &mut pass.head, &mut back] {
            self.complete(state);
        }
        let exec = self.exec_in(&back);
        let inside = pass.kinds[INSIDE];
        let joining = self.graph.and(exec, !inside);
        let leaving = self.graph.and(inside, !exec);
        let [may_join, may_leave] = [joining, leaving].map(|lanes| !self.graph.implies(back.path, !lanes));
        let exec_change = match (may_join, may_leave) {
            (true, _) => ExecChange::Arbitrary,
            (false, true) => ExecChange::Shrinks,
            (false, false) => ExecChange::None,
        };
        let mut holds = exec_change <= invariant.exec;
        if !holds && exec_change == ExecChange::Arbitrary {
            invariant.exec = exec_change;
            invariant.changes.clear();
            return false;
        }
        invariant.exec = invariant.exec.max(exec_change);
        let is_arbitrary = invariant.exec == ExecChange::Arbitrary;
        let staying = if is_arbitrary { Pred::TRUE } else { exec };
        // The kinds of lane at the start of the next iteration.
        let next = [pass.kinds[OUTSIDE], staying, self.graph.and(!pass.kinds[OUTSIDE], !staying)];
        let next = next.map(|kind| self.graph.and(back.path, kind));
        let only_entered_lanes_wrote =
            self.writers[pass.writers..].iter().all(|&lanes| self.graph.implies(lanes, !pass.kinds[OUTSIDE]));
        let first = self.trace.loops[pass.index].first;
        for cell in (0..back.cells.len()).filter(|cell| is_arbitrary || cell & !1 != Reg::EXEC.index()) {
            if back.cells[cell] == entry.cells[cell] && pass.head.cells[cell] == entry.cells[cell] {
                continue;
            }
            let mut next = next;
            if only_entered_lanes_wrote
                && cell >= Reg::SCALARS
                && self.cells.written_throughout.get(cell).is_none_or(|&when| when < first)
            {
                // Nothing wrote it in the lanes outside.
                next[OUTSIDE] = Pred::FALSE;
            }
            let lanes = if self.spills_in(entry.cells[cell]).is_some() { 0..64 } else { 0..0 };
            for location in lanes.map(Some).chain([None]).map(|lane| Location { cell, lane }) {
                let Some(initial) = self.value_at(&entry, location) else { continue };
                let before = invariant.changes.get(&location).copied();
                let after = self.value_or_any_lane(&back, location);
                let change = self.weaken(before, location, [initial, after], &pass, &next, back.path);
                if let Some(change) = change.filter(|_| change != before) {
                    invariant.changes.insert(location, change);
                    holds = false;
                }
            }
        }
        if holds {
            for &(phi, location, kind) in &pass.phis {
                self.graph.phis[phi].next =
                    (self.value_or_any_lane(&back, location), kind.map_or(back.path, |kind| next[kind]));
            }
            let still_in = self.graph.and(entry.path, inside);
            let record = &mut self.trace.loops[pass.index];
            record.wave_repeats = self.graph.logic.restrict(back.path, entry.path);
            record.lane_repeats = self.graph.logic.restrict(next[INSIDE], still_in);
        }
        holds
    }

    fn value_or_any_lane(&mut self, state: &State, location: Location) -> Value {
        self.value_at(state, location).unwrap_or_else(|| {
            let view = self.vector_view(state.cells[location.cell]);
            self.graph.either(view, view, false)
        })
    }

    /// The strongest change, no stronger than `before`, that describes a location at the end of the body.
    fn weaken(
        &mut self,
        before: Option<Change>,
        location: Location,
        [initial, after]: [Value; 2],
        pass: &Pass,
        next: &ByKind,
        path: Pred,
    ) -> Option<Change> {
        self.work += 1;
        let (mut kinds, was_private) = match before {
            Some(Change::Value { kinds, private }) => (kinds, private),
            _ => ([false; 3], false),
        };
        if location.is_scalar() {
            if before.is_none() && self.graph.same_under(after, initial, path) {
                return None;
            }
            let after = if self.graph.has(after, Flags::MASK) { self.graph.under(after, path) } else { after };
            let half = self.graph.flags(after) & Flags::MASK;
            let (upper, mut bits) = match before {
                Some(Change::Mask { upper, bits }) => (upper, bits),
                _ => (half == Flags::UPPER_MASK, [BitGuesses::INITIAL, BitGuesses::INITIAL, BitGuesses::all()]),
            };
            if kinds[INSIDE] || (half.is_empty() && !(before.is_some() && self.graph.is_boolean(after))) {
                return Some(Change::Value { kinds: [true; 3], private: was_private || self.is_private(after, path) });
            }
            if bits.iter().all(BitGuesses::is_empty) {
                return before;
            }
            let initial = self.bit_of(initial, upper, pass.head.path);
            let after = self.graph.half_bit(after, upper);
            let [left, leaving] = [LEFT, INSIDE].map(|kind| self.graph.and(next[LEFT], pass.kinds[kind]));
            // Lanes that left in earlier iterations started this one with the best guess, so they can refute only that.
            // The other guesses are tested on the lanes that leave now.
            let assumed = if before.is_some() { bits[LEFT].best(initial) } else { Some(initial) };
            if assumed.is_some_and(|assumed| !self.agree(after, assumed, left)) {
                bits[LEFT] = BitGuesses::empty();
            }
            for (bit, lanes) in bits.iter_mut().zip([next[OUTSIDE], next[INSIDE], leaving]) {
                *bit =
                    bit.iter().filter(|one| one.best(initial).is_some_and(|it| self.agree(after, it, lanes))).collect();
            }
            return Some(Change::Mask { upper, bits });
        }
        let mut private = was_private;
        for kind in [OUTSIDE, INSIDE, LEFT].into_iter().filter(|&kind| next[kind] != Pred::FALSE) {
            kinds[kind] =
                kinds[kind] || (kind == LEFT && kinds[INSIDE]) || !self.graph.same_under(after, initial, next[kind]);
            private = private || (kinds[kind] && self.is_private(after, next[kind]));
        }
        kinds.contains(&true).then_some(Change::Value { kinds, private })
    }

    /// Whether two conditions are surely the same wherever `known` holds.
    fn agree(&mut self, a: Pred, b: Pred, known: Pred) -> bool {
        if a == b || known == Pred::FALSE {
            return true;
        }
        let [a, b] = [a, b].map(|pred| self.graph.logic.restrict(pred, known));
        if a == b || a.is_constant() || b.is_constant() {
            return a == b;
        }
        let differ = self.graph.xor(a, b);
        self.graph.implies(known, !differ)
    }
}

impl BitGuesses {
    /// The simplest guess that is left, as a condition.
    fn best(self, initial: Pred) -> Option<Pred> {
        let guesses = [(Self::SET, Pred::TRUE), (Self::CLEAR, Pred::FALSE), (Self::INITIAL, initial)];
        guesses.into_iter().find(|&(bit, _)| self.contains(bit)).map(|(_, pred)| pred)
    }
}
