//! Loops, by guessing what holds at their head, running the body, and weakening the guess until it is borne out.
//!
//! A guess tells three kinds of lane apart: those that did not enter the loop, those that are still in it, and those
//! that have left while their wave goes on. That is what keeps a mask that collects the lanes as they leave, and a
//! register that a lane may reuse once it has left, exact.

use std::collections::BTreeMap;
use std::ops::Range;

use super::state::State;
use super::{Edges, Frame, Loop, Outcome, Walker};
use crate::analysis::flow::NESTING_LIMIT;
use crate::analysis::graph::{Flags, Node, Pace, Phi, Pred, Value};
use crate::analysis::{Cause, Obstacle};
use crate::isa::Reg;

const OUTSIDE: usize = 0;
const INSIDE: usize = 1;
const LEFT: usize = 2;

/// The size of a mask's condition beyond which it is taken for the leavings of earlier loops, and not kept for lanes
/// that are outside.
const STALE_WEIGHT: u16 = 2000;

/// A condition for each kind of lane.
type Kinds = [Pred; 3];

/// A cell, or one spilled scalar in it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Place {
    cell: usize,
    lane: Option<usize>,
}

impl Place {
    fn is_scalar(self) -> bool {
        self.lane.is_some() || self.cell < Reg::SCALARS
    }
}

/// What the execution mask does from one iteration to the next.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
enum Lanes {
    #[default]
    Stay,
    Leave,
    ComeAndGo,
}

bitflags::bitflags! {
    /// The guesses for a lane's bit in a mask that have not been refuted.
    #[derive(Clone, Copy, PartialEq, Eq)]
    struct Bit: u8 {
        const SET = 1;
        const CLEAR = 2;
        const INITIAL = 4;
    }
}

/// How a place differs from what it held on entry.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Change {
    /// It holds half of a mask.
    Mask { upper: bool, bits: [Bit; 3] },
    /// It holds some value: a scalar in all lanes, or a vector in the kinds of lane that are set.
    Value { kinds: [bool; 3], private: bool },
}

/// What holds at the head of a loop. A place that is not listed never changes.
#[derive(Default)]
pub(super) struct Guess {
    lanes: Lanes,
    changes: BTreeMap<Place, Change>,
}

/// One run of a loop's body under a guess.
struct Pass {
    index: usize,
    head: State,
    kinds: Kinds,
    /// Where its entries in the list of writers start.
    writers: usize,
    /// Each new value at the head, with its place and the kind of lane that has it.
    phis: Vec<(usize, Place, Option<usize>)>,
}

impl Walker<'_> {
    /// Runs the loop that is `span` to its end, and adds the edges that leave it.
    pub(super) fn run_loop(&mut self, frame: &mut Frame<'_>, span: Range<usize>, edges: &mut Edges) -> Outcome<()> {
        let (head, body) = (span.start, span.start + 1..span.end);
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
        let mut guess = self.guesses.remove(&(frame.chain, head)).unwrap_or_default();
        let (parent, sites, stored, writers) =
            (self.within, self.trace.sites.len(), self.trace.stored.len(), self.writers.len());
        let gaps = self.trace.gaps.len();
        let entered = self.exec_in(&entry);
        let exits = loop {
            self.complete(&mut entry);
            let pass = self.start_pass(&entry, entered, &guess);
            frame.waiting[head] = Some(pass.head.clone());
            self.within = Some(pass.index);
            let (back, exits): (Edges, Edges) =
                self.run_span(frame, span.clone(), true)?.into_iter().partition(|edge| edge.0 == head);
            self.within = parent;
            let back = back.into_iter().map(|(_, state)| state).reduce(|a, b| self.join(a, b));
            if back.is_none_or(|back| self.confirm(&mut guess, &entry, pass, back)) {
                break exits;
            }
            self.trace.sites.truncate(sites);
            self.trace.stored.truncate(stored);
            self.trace.gaps.truncate(gaps);
            self.writers.truncate(writers);
        };
        self.guesses.insert((frame.chain, head), guess);
        // The loop ends, so a wave that takes none of the other exits takes the last.
        let (mut rest, count) = (entry.path, exits.len());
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

    fn held(&self, state: &State, place: Place) -> Option<Value> {
        let value = state.cells[place.cell];
        match place.lane {
            Some(lane) => self.spills_in(value)?.lanes[lane],
            None => Some(self.vector_view(value)),
        }
    }

    fn hold(&mut self, state: &mut State, place: Place, value: Value) {
        let cell = &mut state.cells[place.cell];
        if self.spills_in(*cell).is_none() {
            return *cell = value;
        }
        let mut spills = self.lane_view(*cell);
        match place.lane {
            Some(lane) => spills.lanes[lane] = Some(value),
            None => spills.vector = value,
        }
        *cell = self.keep_spills(&spills);
    }

    fn start_pass(&mut self, entry: &State, entered: Pred, guess: &Guess) -> Pass {
        let (index, first) = (self.trace.loops.len(), self.graph.len());
        let remains = if guess.lanes == Lanes::Leave { self.graph.free_atom() } else { Pred::TRUE };
        let entered = if guess.lanes == Lanes::ComeAndGo { Pred::TRUE } else { entered };
        let kinds = [!entered, self.graph.and(entered, remains), self.graph.and(entered, !remains)];
        let (parent, wave_repeats, lane_repeats) = (self.within, Pred::FALSE, Pred::FALSE);
        self.trace.loops.push(Loop { parent, first, entered, remains, wave_repeats, lane_repeats, fences: false });
        // The body's first write gets an entry of its own.
        self.writers.push(Pred::FALSE);
        let mut pass = Pass { index, head: entry.clone(), kinds, writers: self.writers.len(), phis: Vec::new() };
        self.work += (entry.cells.len() / 16 + guess.changes.len()) as u64;
        // The halves of a mask concern different lanes, so one atom can stand for a lane's bit in either.
        let mut spare = [None; 3];
        for (&place, &change) in &guess.changes {
            let Some(initial) = self.held(entry, place) else { continue };
            let value = match change {
                Change::Mask { upper, bits } => {
                    let initial = self.bit_of(initial, upper, entry.path);
                    let stale = self.graph.logic.weight(initial) > STALE_WEIGHT;
                    let [outside, inside, left] = [OUTSIDE, INSIDE, LEFT].map(|kind| {
                        bits[kind].best(initial).filter(|_| !(stale && kind == OUTSIDE)).unwrap_or_else(|| {
                            let atom = spare[kind].filter(|_| upper).unwrap_or_else(|| self.graph.free_atom());
                            spare[kind] = (!upper).then_some(atom);
                            atom
                        })
                    });
                    let within = self.graph.choose(remains, inside, left);
                    let pred = self.graph.choose(entered, within, outside);
                    self.graph.mask(pred, upper)
                }
                Change::Value { private, .. } if place.is_scalar() => {
                    self.new_phi(&mut pass, place, None, initial, private)
                }
                Change::Value { kinds: changed, private } => {
                    [OUTSIDE, LEFT, INSIDE].into_iter().fold(initial, |rest, kind| {
                        if !changed[kind] || kinds[kind] == Pred::FALSE {
                            return rest;
                        }
                        let phi = self.new_phi(&mut pass, place, Some(kind), initial, private);
                        self.graph.join(kinds[kind], phi, rest)
                    })
                }
            };
            self.hold(&mut pass.head, place, value);
        }
        if guess.lanes == Lanes::Leave {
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

    fn new_phi(&mut self, pass: &mut Pass, place: Place, kind: Option<usize>, initial: Value, private: bool) -> Value {
        let (follows, known) = match kind {
            None => (Some(Pace::Wave), pass.head.path),
            Some(LEFT) => (None, Pred::FALSE),
            Some(kind) => ((kind == INSIDE).then_some(Pace::Lane), self.graph.and(pass.head.path, pass.kinds[kind])),
        };
        let mut flags = Flags::TAINTED | self.graph.flags(initial) & Flags::POINTER;
        flags.set(Flags::VARYING, kind.is_some());
        flags.set(Flags::PRIVATE, private || self.is_private(initial, known));
        let index = self.graph.phis.len();
        pass.phis.push((index, place, kind));
        self.graph.phis.push(Phi {
            owner: pass.index,
            follows,
            initial: (initial, known),
            next: (initial, Pred::FALSE),
        });
        self.graph.fresh(Node::Phi(index as u32), flags, u32::MAX)
    }

    fn is_private(&mut self, value: Value, known: Pred) -> bool {
        known != Pred::FALSE && self.graph.has(value, Flags::PRIVATE) && {
            let value = self.graph.under(value, known);
            self.graph.has(value, Flags::PRIVATE)
        }
    }

    /// Whether the state at the end of the body bears the guess out. If not, the guess is weakened.
    fn confirm(&mut self, guess: &mut Guess, entry: &State, mut pass: Pass, mut back: State) -> bool {
        let mut entry = entry.clone();
        for state in [&mut entry, &mut pass.head, &mut back] {
            self.complete(state);
        }
        let (exec, inside) = (self.exec_in(&back), pass.kinds[INSIDE]);
        let (joining, leaving) = (self.graph.and(exec, !inside), self.graph.and(inside, !exec));
        let lanes = match [joining, leaving].map(|lanes| self.graph.implies(back.path, !lanes)) {
            [false, _] => Lanes::ComeAndGo,
            [true, false] => Lanes::Leave,
            [true, true] => Lanes::Stay,
        };
        let mut holds = lanes <= guess.lanes;
        if !holds && lanes == Lanes::ComeAndGo {
            guess.lanes = lanes;
            guess.changes.clear();
            return false;
        }
        guess.lanes = guess.lanes.max(lanes);
        let wild = guess.lanes == Lanes::ComeAndGo;
        let staying = if wild { Pred::TRUE } else { exec };
        let next = [pass.kinds[OUTSIDE], staying, self.graph.and(!pass.kinds[OUTSIDE], !staying)];
        let next = next.map(|kind| self.graph.and(back.path, kind));
        let contained =
            self.writers[pass.writers..].iter().all(|&lanes| self.graph.implies(lanes, !pass.kinds[OUTSIDE]));
        let first = self.trace.loops[pass.index].first;
        for cell in (0..back.cells.len()).filter(|cell| wild || cell & !1 != Reg::EXEC.index()) {
            if back.cells[cell] == entry.cells[cell] && pass.head.cells[cell] == entry.cells[cell] {
                continue;
            }
            let mut next = next;
            if contained
                && cell >= Reg::SCALARS
                && self.cells.written_throughout.get(cell).is_none_or(|&when| when < first)
            {
                // Nothing wrote it in the lanes outside.
                next[OUTSIDE] = Pred::FALSE;
            }
            let lanes = if self.spills_in(entry.cells[cell]).is_some() { 0..64 } else { 0..0 };
            for place in lanes.map(Some).chain([None]).map(|lane| Place { cell, lane }) {
                let Some(initial) = self.held(&entry, place) else { continue };
                let (before, after) = (guess.changes.get(&place).copied(), self.held_or_any(&back, place));
                let change = self.weaken(before, place, [initial, after], &pass, &next, back.path);
                if let Some(change) = change.filter(|_| change != before) {
                    guess.changes.insert(place, change);
                    holds = false;
                }
            }
        }
        if holds {
            for &(phi, place, kind) in &pass.phis {
                self.graph.phis[phi].next = (self.held_or_any(&back, place), kind.map_or(back.path, |kind| next[kind]));
            }
            let still_in = self.graph.and(entry.path, inside);
            let record = &mut self.trace.loops[pass.index];
            record.wave_repeats = self.graph.logic.restrict(back.path, entry.path);
            record.lane_repeats = self.graph.logic.restrict(next[INSIDE], still_in);
        }
        holds
    }

    fn held_or_any(&mut self, state: &State, place: Place) -> Value {
        self.held(state, place).unwrap_or_else(|| {
            let view = self.vector_view(state.cells[place.cell]);
            self.graph.either(view, view, false)
        })
    }

    /// The strongest change, no stronger than `before`, that describes a place at the end of the body.
    fn weaken(
        &mut self,
        before: Option<Change>,
        place: Place,
        [initial, after]: [Value; 2],
        pass: &Pass,
        next: &Kinds,
        path: Pred,
    ) -> Option<Change> {
        self.work += 1;
        let (mut kinds, was_private) = match before {
            Some(Change::Value { kinds, private }) => (kinds, private),
            _ => ([false; 3], false),
        };
        if place.is_scalar() {
            if before.is_none() && self.graph.same_under(after, initial, path) {
                return None;
            }
            let after = if self.graph.has(after, Flags::MASK) { self.graph.under(after, path) } else { after };
            let half = self.graph.flags(after) & Flags::MASK;
            let (upper, mut bits) = match before {
                Some(Change::Mask { upper, bits }) => (upper, bits),
                _ => (half == Flags::UPPER_MASK, [Bit::INITIAL, Bit::INITIAL, Bit::all()]),
            };
            if kinds[INSIDE] || (half.is_empty() && !(before.is_some() && self.graph.is_boolean(after))) {
                return Some(Change::Value { kinds: [true; 3], private: was_private || self.is_private(after, path) });
            }
            if bits.iter().all(Bit::is_empty) {
                return before;
            }
            let (initial, after) = (self.bit_of(initial, upper, pass.head.path), self.graph.half_bit(after, upper));
            let [left, leaving] = [LEFT, INSIDE].map(|kind| self.graph.and(next[LEFT], pass.kinds[kind]));
            // Lanes that had left before were assumed to have the best guess, so they say nothing of the others.
            let assumed = if before.is_some() { bits[LEFT].best(initial) } else { Some(initial) };
            if assumed.is_some_and(|assumed| !self.agree(after, assumed, left)) {
                bits[LEFT] = Bit::empty();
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

    fn agree(&mut self, a: Pred, b: Pred, known: Pred) -> bool {
        a == b
            || known == Pred::FALSE
            || match [a, b].map(|pred| self.graph.logic.restrict(pred, known)) {
                [a, b] if a == b => true,
                [a, b] if a.is_constant() || b.is_constant() => false,
                [a, b] => {
                    let differ = self.graph.xor(a, b);
                    self.graph.implies(known, !differ)
                }
            }
    }
}

impl Bit {
    fn best(self, initial: Pred) -> Option<Pred> {
        let guesses = [(Self::SET, Pred::TRUE), (Self::CLEAR, Pred::FALSE), (Self::INITIAL, initial)];
        guesses.into_iter().find(|&(bit, _)| self.contains(bit)).map(|(_, pred)| pred)
    }
}
