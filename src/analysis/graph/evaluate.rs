//! What formulas mean: the numbers that they stand for in each lane of one wave. Only tests need that.

use rustc_hash::FxHashMap;

use super::{Atom, AtomId, Flags, Graph, Node, Pred, Value};
use crate::analysis::testing::{compare, operate};

pub const LANES: usize = 64;

/// A number for each lane.
pub type Lanes = [u64; LANES];

/// A wave in which some values and conditions without a formula are given.
pub struct Wave {
    /// The lanes that hold a work-item.
    live: u64,
    /// What was given, and what has been worked out from it.
    values: FxHashMap<(Value, usize), Option<u64>>,
    preds: FxHashMap<(Pred, usize), Option<bool>>,
    /// The lanes in which each given atom holds.
    atoms: FxHashMap<AtomId, u64>,
}

/// A mask with a bit for each lane that meets `condition`.
pub fn lanes_where(mut condition: impl FnMut(usize) -> bool) -> u64 {
    (0..LANES).map(|lane| u64::from(condition(lane)) << lane).sum()
}

pub fn has_lane(mask: u64, lane: usize) -> bool {
    mask >> lane & 1 == 1
}

impl Graph {
    pub fn wave_size(&self) -> usize {
        if self.wave64 { 64 } else { 32 }
    }
}

impl Wave {
    pub fn new(live: u64) -> Self {
        Self { live, values: FxHashMap::default(), preds: FxHashMap::default(), atoms: FxHashMap::default() }
    }

    /// A new dword that holds `numbers`. The graph learns which bits they set, and whether they differ.
    pub fn given(&mut self, graph: &mut Graph, numbers: &Lanes, bits: u32) -> Value {
        let varying = numbers.iter().any(|&number| number != numbers[0]);
        let flags = if varying { Flags::VARYING } else { Flags::empty() };
        let value = graph.fresh(Node::Opaque, flags, bits);
        self.values.extend((0..LANES).map(|lane| ((value, lane), Some(numbers[lane]))));
        value
    }

    /// A new condition that holds in the lanes of `mask`.
    pub fn given_condition(&mut self, graph: &mut Graph, mask: u64) -> Pred {
        let pred = graph.free_atom();
        self.atoms.insert(graph.logic.split(pred).0, mask);
        pred
    }

    /// The number that `value` is in a lane, unless it depends on something that was not given.
    pub fn number(&mut self, graph: &Graph, value: Value, lane: usize) -> Option<u64> {
        if let Some(&known) = self.values.get(&(value, lane)) {
            return known;
        }
        let number = self.compute(graph, value, lane);
        self.values.insert((value, lane), number);
        number
    }

    fn compute(&mut self, graph: &Graph, value: Value, lane: usize) -> Option<u64> {
        let mut of = |operand| self.number(graph, operand, lane);
        Some(match graph.node(value) {
            Node::Const(bits) => bits.into(),
            Node::WideConst(bits) => bits,
            Node::Binary(op, a, b) => operate(op, of(a)?, of(b)?, graph.is_wide(value)),
            Node::Pair(low, high) => of(low)? + (of(high)? << 32),
            Node::Low(whole) => of(whole)? % (1 << 32),
            Node::High(whole) => of(whole)? >> 32,
            Node::NonZero(low, high) => u64::from(of(low)? != 0 || of(high)? != 0),
            Node::Select(cond, yes, no) | Node::Merge(cond, yes, no) => {
                let chosen = if self.holds(graph, cond, lane)? { yes } else { no };
                self.number(graph, chosen, lane)?
            }
            Node::Mask(pred, upper) => {
                let first = if upper { 32 } else { 0 };
                let bits = (0..32).map(|bit| Some(u64::from(self.holds(graph, pred, first + bit)?) << bit));
                bits.sum::<Option<u64>>()?
            }
            _ => return None,
        })
    }

    /// Whether `pred` holds in a lane, unless it depends on something that was not given.
    pub fn holds(&mut self, graph: &Graph, pred: Pred, lane: usize) -> Option<bool> {
        if pred.is_constant() {
            return Some(pred == Pred::TRUE);
        }
        if let Some(&known) = self.preds.get(&(pred, lane)) {
            return known;
        }
        let (atom, yes, no) = graph.logic.split(pred);
        let holds = match self.atom_holds(graph, atom, lane) {
            Some(true) => self.holds(graph, yes, lane),
            Some(false) => self.holds(graph, no, lane),
            None => self.holds(graph, yes, lane).filter(|&holds| self.holds(graph, no, lane) == Some(holds)),
        };
        self.preds.insert((pred, lane), holds);
        holds
    }

    fn atom_holds(&mut self, graph: &Graph, atom: AtomId, lane: usize) -> Option<bool> {
        let mut of = |operand| self.number(graph, operand, lane);
        Some(match graph.atom_of(atom) {
            Atom::Live => has_lane(self.live, lane),
            Atom::Compare(test, a, b) => compare(test, of(a)?, of(b)?, graph.is_wide(a)),
            Atom::Carry(a, b) => of(a)? + of(b)? > u32::MAX.into(),
            Atom::Borrow(a, b) => of(a)? < of(b)?,
            Atom::LaneBit(dword, _) => has_lane(of(dword)?, lane % 32),
            Atom::OtherLane(pred) => {
                let others = (0..graph.wave_size()).filter(|&other| other != lane);
                let truths: Option<Vec<bool>> = others.map(|other| self.holds(graph, pred, other)).collect();
                truths?.contains(&true)
            }
            Atom::Free if atom == graph.logic.split(graph.upper).0 => lane >= 32,
            Atom::Free => has_lane(*self.atoms.get(&atom)?, lane),
            Atom::Float(..) => return None,
        })
    }

    /// Whether all that the graph says of a dword leaves room for it to be `actual` in a lane.
    pub fn admits(&mut self, graph: &Graph, value: Value, lane: usize, actual: u32) -> bool {
        if actual & !graph.bits(value) != 0 {
            return false;
        }
        if let Some(number) = self.number(graph, value, lane) {
            return number == u64::from(actual);
        }
        let mut in_some_lane = |value| (0..graph.wave_size()).any(|other| self.admits(graph, value, other, actual));
        match graph.node(value) {
            Node::Elsewhere(inner) => in_some_lane(inner),
            Node::Shuffled(inner) => actual == 0 || in_some_lane(inner),
            Node::Either(a, b) => in_some_lane(a) || in_some_lane(b),
            Node::Select(cond, yes, no) | Node::Merge(cond, yes, no) => {
                let holds = self.holds(graph, cond, lane);
                let as_yes = holds != Some(false) && self.admits(graph, yes, lane, actual);
                as_yes || holds != Some(true) && self.admits(graph, no, lane, actual)
            }
            Node::Mask(pred, upper) => {
                let first = if upper { 32 } else { 0 };
                (0..32).all(|bit| self.holds(graph, pred, first + bit) != Some(!has_lane(actual.into(), bit)))
            }
            _ => true,
        }
    }
}
