//! Conditions on one lane, as binary decision diagrams over numbered atoms.
//!
//! Equal conditions are the same [`Pred`], so a restored execution mask is recognised however it was put together.
//! Newer atoms are tested first, which makes narrowing a mask by a new comparison one step.

use std::ops::Not;

use rustc_hash::FxHashMap;

use crate::analysis::WORK_LIMIT;

/// Steps that one operation may take.
const OPERATION_LIMIT: u32 = 3000;
/// Steps that an operation may take if its result is only a simplification.
const CHEAP_LIMIT: u32 = 60;
/// Steps that all operations may take. After that, only trivial and cached ones succeed.
const TOTAL_LIMIT: u64 = 2 * WORK_LIMIT;
/// Atoms that one path of a diagram may test. It bounds recursion.
const HEIGHT_LIMIT: u16 = 400;
/// Entries in the cache of results at first. It grows with the diagrams, and is always a power of two.
const CACHE_SIZE: usize = 1 << 9;

/// A condition. The lowest bit negates it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Pred(u32);

impl Pred {
    pub const TRUE: Self = Self(0);
    pub const FALSE: Self = Self(1);

    pub fn of(truth: bool) -> Self {
        Self(u32::from(!truth))
    }

    pub fn is_constant(self) -> bool {
        self.0 < 2
    }

    /// The condition itself if `keep`, else its negation.
    pub fn signed(self, keep: bool) -> Self {
        Self(self.0 ^ u32::from(!keep))
    }
}

impl Not for Pred {
    type Output = Self;

    fn not(self) -> Self {
        Self(self.0 ^ 1)
    }
}

/// The number of an atom. Zero stands for the constants.
pub type AtomId = u32;

/// Added to the number of an atom that is tested before all others.
const FOREMOST: AtomId = 1 << 31;

/// Where an atom comes in the order in which they were made.
pub fn index(atom: AtomId) -> usize {
    (atom & !FOREMOST) as usize
}

/// What is known of a condition without walking it.
#[derive(Clone, Copy, Debug, Default)]
pub struct Traits {
    /// Whether it may differ between the lanes of a wave.
    pub varying: bool,
    /// The newest value without a formula that it depends on.
    pub born: u32,
}

#[derive(Clone, Copy)]
struct Decision {
    atom: AtomId,
    /// Never negated: a negation moves to the [`Pred`] that points here, which makes the form canonical.
    yes: Pred,
    no: Pred,
    traits: Traits,
    height: u16,
    /// The size of the diagram as a tree.
    weight: u16,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Operation {
    None,
    And,
    Restrict,
    SomeLane,
}

pub struct Logic {
    decisions: Vec<Decision>,
    unique: FxHashMap<(AtomId, Pred, Pred), Pred>,
    cache: Vec<(Operation, Pred, Pred, Pred)>,
    atoms: Vec<Traits>,
    fuel: u32,
    /// Steps taken so far.
    pub work: u64,
}

impl Logic {
    pub fn new() -> Self {
        let traits = Traits::default();
        Self {
            decisions: vec![Decision { atom: 0, yes: Pred::TRUE, no: Pred::TRUE, traits, height: 0, weight: 0 }],
            unique: FxHashMap::with_capacity_and_hasher(256, Default::default()),
            cache: vec![(Operation::None, Pred::TRUE, Pred::TRUE, Pred::TRUE); CACHE_SIZE],
            atoms: vec![traits],
            fuel: 0,
            work: 0,
        }
    }

    /// The condition that a new atom holds.
    pub fn new_atom(&mut self, traits: Traits) -> Pred {
        self.atoms.push(traits);
        self.atom(self.atoms.len() as AtomId - 1)
    }

    /// Like [`new_atom`](Self::new_atom), but the atom is tested before all others. That keeps a choice between two
    /// whole diagrams small.
    pub fn new_foremost_atom(&mut self, traits: Traits) -> Pred {
        self.atoms.push(traits);
        self.atom(FOREMOST + self.atoms.len() as AtomId - 1)
    }

    /// The condition that an atom holds.
    pub fn atom(&mut self, atom: AtomId) -> Pred {
        self.decide(atom, Pred::TRUE, Pred::FALSE).expect("one atom is within the height limit")
    }

    pub fn atom_traits(&self, atom: AtomId) -> Traits {
        self.atoms[index(atom)]
    }

    pub fn traits(&self, pred: Pred) -> Traits {
        self.decision(pred).traits
    }

    pub fn weight(&self, pred: Pred) -> u16 {
        self.decision(pred).weight
    }

    /// The first atom that `pred` tests, and what remains if it holds and if it does not.
    #[inline]
    pub fn split(&self, pred: Pred) -> (AtomId, Pred, Pred) {
        let Decision { atom, yes, no, .. } = *self.decision(pred);
        (atom, Pred(yes.0 ^ pred.0 & 1), Pred(no.0 ^ pred.0 & 1))
    }

    /// `a && b`, unless that is too tangled.
    #[inline]
    pub fn and(&mut self, a: Pred, b: Pred) -> Option<Pred> {
        self.fuel = OPERATION_LIMIT;
        self.conjoin(a, b)
    }

    /// `a && b`, if that takes little work.
    #[inline]
    pub fn cheap_and(&mut self, a: Pred, b: Pred) -> Option<Pred> {
        self.fuel = CHEAP_LIMIT;
        self.conjoin(a, b)
    }

    /// A condition, usually a simpler one, that equals `pred` wherever `known` holds. It is a constant if `known`
    /// decides `pred`.
    #[inline]
    pub fn restrict(&mut self, pred: Pred, known: Pred) -> Pred {
        self.restrict_until(pred, known, u64::MAX)
    }

    /// The same, but it gives up soon after the count of steps has reached `deadline`.
    #[inline]
    pub fn restrict_until(&mut self, pred: Pred, known: Pred, deadline: u64) -> Pred {
        self.fuel = deadline.saturating_sub(self.work).clamp(CHEAP_LIMIT.into(), OPERATION_LIMIT.into()) as u32;
        self.simplify(pred, known).unwrap_or(pred)
    }

    /// A condition that is the same in every lane, and holds if `pred` does in any.
    pub fn some_lane(&mut self, pred: Pred) -> Pred {
        self.fuel = OPERATION_LIMIT;
        self.forget_varying(pred).unwrap_or(Pred::TRUE)
    }

    #[inline]
    fn decision(&self, pred: Pred) -> &Decision {
        &self.decisions[(pred.0 >> 1) as usize]
    }

    /// `yes` where `atom` holds, else `no`, unless that is too tall. Both test only older atoms.
    pub fn decide(&mut self, atom: AtomId, yes: Pred, no: Pred) -> Option<Pred> {
        if yes == no {
            return Some(yes);
        }
        let negated = yes.0 & 1;
        let yes = Pred(yes.0 ^ negated);
        let no = Pred(no.0 ^ negated);
        let own = self.atom_traits(atom);
        let a = *self.decision(yes);
        let b = *self.decision(no);
        let height = 1 + a.height.max(b.height);
        if height > HEIGHT_LIMIT {
            return None;
        }
        let found = *self.unique.entry((atom, yes, no)).or_insert_with(|| {
            let traits = Traits {
                varying: own.varying | a.traits.varying | b.traits.varying,
                born: own.born.max(a.traits.born).max(b.traits.born),
            };
            let weight = a.weight.saturating_add(b.weight).saturating_add(1);
            self.decisions.push(Decision { atom, yes, no, traits, height, weight });
            Pred((self.decisions.len() as u32 - 1) << 1)
        });
        Some(Pred(found.0 ^ negated))
    }

    #[inline]
    fn cached(
        &mut self,
        operation: Operation,
        a: Pred,
        b: Pred,
        compute: impl FnOnce(&mut Self) -> Option<Pred>,
    ) -> Option<Pred> {
        let hash = (u64::from(a.0) << 32 | u64::from(b.0) << 2 | operation as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        let slot = |logic: &Self| (hash >> 36) as usize & (logic.cache.len() - 1);
        let entry = self.cache[slot(self)];
        if (entry.0, entry.1, entry.2) == (operation, a, b) {
            return Some(entry.3);
        }
        self.fuel = self.fuel.checked_sub(1).filter(|_| self.work < TOTAL_LIMIT)?;
        self.work += 1;
        let result = compute(self)?;
        if self.decisions.len() > self.cache.len() / 2 {
            // The slot gains one bit of the hash, so two copies of the cache hold each entry in its new slot.
            self.cache.extend_from_within(..);
        }
        let slot = slot(self);
        self.cache[slot] = (operation, a, b, result);
        Some(result)
    }

    /// What remains of `pred` if `atom`, which is not older than its first, holds and if it does not.
    #[inline]
    fn cases(&self, pred: Pred, atom: AtomId) -> (Pred, Pred) {
        let (first, yes, no) = self.split(pred);
        if first == atom { (yes, no) } else { (pred, pred) }
    }

    fn conjoin(&mut self, mut a: Pred, mut b: Pred) -> Option<Pred> {
        if a > b {
            std::mem::swap(&mut a, &mut b);
        }
        if a == Pred::TRUE || a == b {
            return Some(b);
        }
        if a == Pred::FALSE || a == !b {
            return Some(Pred::FALSE);
        }
        self.cached(Operation::And, a, b, |logic| {
            let atom = logic.decision(a).atom.max(logic.decision(b).atom);
            let (a_yes, a_no) = logic.cases(a, atom);
            let (b_yes, b_no) = logic.cases(b, atom);
            let yes = logic.conjoin(a_yes, b_yes)?;
            let no = logic.conjoin(a_no, b_no)?;
            logic.decide(atom, yes, no)
        })
    }

    fn simplify(&mut self, pred: Pred, known: Pred) -> Option<Pred> {
        if pred.is_constant() || known.is_constant() {
            return Some(pred);
        }
        if pred.0 >> 1 == known.0 >> 1 {
            return Some(Pred::of(pred == known));
        }
        self.cached(Operation::Restrict, pred, known, |logic| {
            let (atom, yes, no) = logic.split(pred);
            let (known_atom, known_yes, known_no) = logic.split(known);
            if known_atom > atom {
                let either = !logic.conjoin(!known_yes, !known_no)?;
                return logic.simplify(pred, either);
            }
            match logic.cases(known, atom) {
                (Pred::FALSE, known) => logic.simplify(no, known),
                (known, Pred::FALSE) => logic.simplify(yes, known),
                (known_yes, known_no) => {
                    let yes = logic.simplify(yes, known_yes)?;
                    let no = logic.simplify(no, known_no)?;
                    logic.decide(atom, yes, no)
                }
            }
        })
    }

    fn forget_varying(&mut self, pred: Pred) -> Option<Pred> {
        if !self.traits(pred).varying {
            return Some(pred);
        }
        self.cached(Operation::SomeLane, pred, pred, |logic| {
            let (atom, yes, no) = logic.split(pred);
            let yes = logic.forget_varying(yes)?;
            let no = logic.forget_varying(no)?;
            if logic.atom_traits(atom).varying { Some(!logic.conjoin(!yes, !no)?) } else { logic.decide(atom, yes, no) }
        })
    }
}
