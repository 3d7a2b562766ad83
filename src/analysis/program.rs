//! What is kept of a kernel for its launches: its accesses as formulas over the arguments and the shape, arranged in a
//! tree by the conditions and loops that they stand under.

use std::ops::Range;

use smallvec::SmallVec;

use super::graph::{Op, Test};
use super::{Cause, Launch, Obstacle};
use crate::code::Access;

/// An index into [`Program::terms`].
pub type TermId = u32;

/// Work-item x, y and z, then workgroup x, y and z.
pub const IDS: usize = 6;

#[derive(Clone, Debug, Default)]
pub struct Program {
    pub terms: Vec<Term>,
    pub loops: Vec<Trips>,
    /// All that may be accessed, and the stores that surely happen.
    pub accesses: Tree,
    /// The loads that surely happen. Few launches ask for them.
    pub sure_loads: Tree,
    pub groups: Vec<Group>,
    /// Bytes of the arguments in which any pointer may escape.
    pub escaping: Vec<Range<u32>>,
    /// The variables of the code object with their places in it, if an access leads there.
    pub variables: Vec<(Range<u64>, String)>,
    /// How many bytes the code object spans in memory.
    pub image_size: u64,
    /// The arguments in which an index can reach a pointer. Usually they are the by-value structs.
    pub aggregates: Vec<Range<u32>>,
    /// The offsets of pointers to volatile memory.
    pub volatile: Vec<u32>,
    /// Whether the workgroup's y and z have only 16 bits, so that a larger grid does not get the IDs that it counts.
    pub narrow_ids: bool,
}

/// Accesses under their conditions and loops.
#[derive(Clone, Debug, Default)]
pub struct Tree {
    /// The root comes first, if there is one.
    pub steps: Vec<Step>,
    /// A choice between two fixed factors that each workgroup makes. Their products are linear only on one side of it.
    pub fork: Option<TermId>,
    /// The terms that they need and that are the same in every lane and iteration, each after its operands.
    pub fixed: Vec<TermId>,
}

#[derive(Clone, Copy, Debug)]
pub struct Term {
    pub expr: Expr,
    pub wide: bool,
    pub fixed: bool,
}

#[derive(Clone, Copy, Debug)]
pub enum Expr {
    Const(u64),
    /// The dword at this offset of the explicit arguments.
    Arg(u32),
    /// The dword at the offset that a fixed term gives, if that lies in one of the aggregates.
    Picked(TermId),
    /// A measure of the launch in one dimension.
    Shape(Measure, u8),
    Id(u8),
    /// That ID in any lane of the launch.
    AnyId(u8),
    /// Iterations so far of the loop with this index: the current one, or the last once it has ended.
    Counter(u32),
    /// The same at any time.
    AnyCounter(u32),
    /// A dword that is at most this.
    Unknown(u32),
    /// The address of the code object.
    Image,
    Binary(Op, TermId, TermId),
    /// The unsigned quotient of two dwords, as [`divide`] gives it.
    Divide(TermId, TermId),
    /// A dword extended, with its sign if `true`.
    Extend(TermId, bool),
    Pair(TermId, TermId),
    Low(TermId),
    Select(Check, TermId, TermId),
    /// The first term in a loop's first iteration and the third in the others. The second is what the third would have
    /// been in the first.
    Trailing(TermId, TermId, TermId),
    /// Something in the range of either term.
    Hull(TermId, TermId),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Measure {
    Block,
    WholeBlocks,
    Remainder,
    WorkItems,
}

/// A comparison, or its opposite.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Check {
    pub test: Test,
    pub a: TermId,
    pub b: TermId,
    pub holds: bool,
}

/// What must hold for a loop to go round again.
#[derive(Clone, Debug, Default)]
pub struct Trips {
    /// Identifies the loop, whatever the pace.
    pub owner: usize,
    /// Conditions on fixed terms.
    pub checks: Vec<Check>,
    pub limits: Vec<Limit>,
    /// Whether nothing else has to.
    pub complete: bool,
}

/// A condition on a value that moves by the same step in each iteration.
#[derive(Clone, Copy, Debug)]
pub struct Limit {
    /// The value that the first iteration tests.
    pub start: TermId,
    pub step: TermId,
    pub goal: Goal,
}

#[derive(Clone, Copy, Debug)]
pub enum Goal {
    /// The loop goes on until the value is zero.
    Zero,
    /// It goes on while the value is on one side of a bound.
    Bound {
        bound: TermId,
        below: bool,
        strict: bool,
        /// Whether the comparison is signed.
        signed: bool,
        /// Whether the value is signed. That differs only if it is extended to be compared.
        value_signed: bool,
    },
}

/// What is accessed under a condition, or in a loop.
#[derive(Clone, Debug)]
pub struct Step {
    pub gate: Gate,
    pub uses: Vec<Use>,
    /// Indexes into the steps.
    pub children: Vec<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Gate {
    Open,
    Check(Check),
    /// An index into the loops.
    Loop(u32),
}

/// Bytes at an offset from an address.
#[derive(Clone, Copy, Debug)]
pub struct Use {
    pub address: TermId,
    pub offset: i64,
    pub bytes: u32,
    /// An index into the groups.
    pub group: usize,
    /// The gates on the way are among those that can let the access happen.
    pub may: bool,
    /// They are enough to make it happen, and it is of the kind that its tree proves.
    pub sure: bool,
}

/// Accesses of one kind with the same origins.
#[derive(Clone, Debug)]
pub struct Group {
    pub provenances: SmallVec<[Provenance; 1]>,
    pub reads: bool,
    pub writes: bool,
    /// The address of the instruction, if it is an atomic.
    pub atomic: Option<u64>,
    /// Whether the hardware rounds its addresses down to a dword.
    pub rounded: bool,
    /// Whether it loads pointers that other groups go through.
    pub is_table: bool,
    /// What the addresses of its uses count from.
    pub from: Start,
    pub scope: Scope,
    /// Its first instruction. Unless the obstacle is `NoOrigin`, it is the one to give if the group is unknown.
    pub cause: Cause,
    /// Bytes of the arguments that its addresses may be computed from. A pointer there is named, or it escapes.
    pub inputs: Vec<Range<u32>>,
}

/// What says when and where a group's accesses happen.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    /// The uses in the tree of steps.
    Uses,
    /// Nothing: they happen in every launch, without bounds.
    Anywhere,
    /// A declaration, beside the code: they happen in every launch, in the pointer's allocation.
    Allocation,
}

/// What addresses count from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Start {
    Zero,
    /// The argument segment.
    Arguments,
    /// A word that is loaded from a table.
    Entry(Table),
}

/// A group that loads a word, with the word's offset from the address that it loads from.
pub type Table = (usize, i32);

/// One way in which an address is made, as candidates for the pointer in it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Provenance {
    /// Offsets of words in the arguments.
    pub words: SmallVec<[u32; 2]>,
    /// Words that are subtracted. If one is a pointer, the address may belong to any other term.
    pub subtracted: SmallVec<[u32; 1]>,
    /// Whether any word of the aggregates is a candidate.
    pub members: bool,
    /// What picks that word from the arguments, if only one load does.
    pub picked: Option<Table>,
    /// The variable that is named, if the address is in the code object.
    pub image: Option<Named>,
    /// The candidates that are loaded.
    pub tables: SmallVec<[Table; 1]>,
    /// Whether there is a loaded candidate that `tables` does not account for.
    pub untraced: bool,
    /// Whether the address starts at nothing that the host can name, such as null or a local variable, and may leave it.
    pub unnamed: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Named {
    /// Machine code names an address. An offset that was folded into it may have led to another variable.
    Address(u64),
    Name(String),
}

impl Group {
    /// Unbounded accesses in every launch.
    pub fn always(provenance: Provenance, access: Access, cause: Cause) -> Self {
        let reads = access.reads();
        let writes = access.writes();
        let provenances = SmallVec::from_buf([provenance]);
        Self {
            provenances,
            reads,
            writes,
            atomic: None,
            rounded: false,
            is_table: false,
            from: Start::Zero,
            scope: Scope::Anywhere,
            cause,
            inputs: Vec::new(),
        }
    }

    /// The offset of the argument word, of those that may be its pointer, that is nearest to `address`.
    pub fn nearest_word(&self, launch: &Launch<'_>, address: u64) -> Option<u32> {
        let words = self.provenances.iter().flat_map(|provenance| provenance.words.iter().copied());
        words.min_by_key(|&offset| launch.word(offset).abs_diff(address))
    }

    /// Why the group is unknown, if that is the fault of `provenance`.
    pub fn blame(&self, provenance: &Provenance) -> Cause {
        let obstacle = match &self.cause.obstacle {
            Obstacle::NoOrigin => provenance.failure(),
            other => other.clone(),
        };
        Cause { instruction: self.cause.instruction.clone(), obstacle }
    }
}

impl Provenance {
    pub fn word(offset: u32) -> Self {
        Self { words: SmallVec::from_elem(offset, 1), ..Self::default() }
    }

    /// Whether it leads to an argument or a variable, as far as can be told before a launch.
    pub fn has_known_origin(&self) -> bool {
        !self.has_loaded_term() && (!self.words.is_empty() || self.members || self.image.is_some() || self.unnamed)
    }

    /// The table that its pointer comes from, unless that is one of its words.
    pub fn only_table(&self) -> Option<Table> {
        let &[table] = &*self.tables else { return None };
        (!self.untraced && self.subtracted.is_empty() && !self.members && self.image.is_none()).then_some(table)
    }

    /// What picks its pointer from the arguments, if there is no other candidate.
    pub fn only_pick(&self) -> Option<Table> {
        self.picked.filter(|_| *self == Self { members: true, picked: self.picked, ..Self::default() })
    }

    pub fn has_loaded_term(&self) -> bool {
        self.untraced || !self.tables.is_empty()
    }

    /// Why the access is unknown if no candidate proves to be a pointer.
    fn failure(&self) -> Obstacle {
        match self.words.first() {
            _ if self.has_loaded_term() => Obstacle::LoadedPointer,
            Some(&offset) if self.subtracted.is_empty() => Obstacle::NotAPointer(offset),
            _ => Obstacle::NoOrigin,
        }
    }
}

/// What compiled code makes of `dividend / divisor`. For a divisor of 0 its estimate is one less than the dividend, and
/// both rounds of correction add to that.
pub fn divide(dividend: u32, divisor: u32) -> u32 {
    dividend.checked_div(divisor).unwrap_or(dividend.saturating_sub(1).wrapping_add(2))
}

impl Expr {
    pub fn operands(self) -> impl Iterator<Item = TermId> {
        let (all, count) = match self {
            Self::Select(check, a, b) => ([a, b, check.a, check.b], 4),
            Self::Binary(_, a, b) | Self::Divide(a, b) | Self::Pair(a, b) | Self::Hull(a, b) => ([a, b, 0, 0], 2),
            Self::Trailing(a, b, c) => ([a, b, c, 0], 3),
            Self::Extend(a, _) | Self::Low(a) | Self::Picked(a) => ([a; 4], 1),
            _ => ([0; 4], 0),
        };
        all.into_iter().take(count)
    }
}

impl Program {
    /// The tree of `steps`, whose terms and loops are this program's.
    pub fn tree(&self, steps: Vec<Step>, fork: Option<TermId>) -> Tree {
        let mut needed = vec![false; self.terms.len()];
        let mut open = Vec::from_iter(fork);
        for step in &steps {
            open.extend(step.uses.iter().map(|access| access.address));
            match step.gate {
                Gate::Open => {}
                Gate::Check(check) => open.extend([check.a, check.b]),
                Gate::Loop(index) => self.loops[index as usize].operands(&mut open),
            }
        }
        while let Some(id) = open.pop() {
            if !std::mem::replace(&mut needed[id as usize], true) {
                match self.terms[id as usize].expr {
                    Expr::Counter(index) | Expr::AnyCounter(index) => self.loops[index as usize].operands(&mut open),
                    expr => open.extend(expr.operands()),
                }
            }
        }
        let fixed = (0..).zip(&self.terms).filter(|&(id, term)| term.fixed && needed[id as usize]);
        Tree { steps, fork, fixed: fixed.map(|(id, _)| id).collect() }
    }

    /// The offsets of the argument dwords that the bounds of the accesses depend on.
    pub fn arguments_in_bounds(&self) -> impl Iterator<Item = u32> {
        let exprs = self.accesses.fixed.iter().map(|&id| self.terms[id as usize].expr);
        exprs.filter_map(|expr| if let Expr::Arg(offset) = expr { Some(offset) } else { None })
    }
}

impl Trips {
    pub fn operands(&self, all: &mut Vec<TermId>) {
        all.extend(self.checks.iter().flat_map(|check| [check.a, check.b]));
        for limit in &self.limits {
            all.extend([limit.start, limit.step]);
            if let Goal::Bound { bound, .. } = limit.goal {
                all.push(bound);
            }
        }
    }
}
