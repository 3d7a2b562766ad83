//! Formulas for the values that one lane computes.
//!
//! A [`Value`] stands for one number in one run of the code: in a loop, that of the current iteration, and after the
//! loop, that of the last. Equal formulas are the same `Value`. What has no formula gets a new `Value` each time.

mod arith;
mod choice;
mod compare;
#[cfg(test)]
pub mod evaluate;
mod logic;
mod op;
#[cfg(test)]
mod tests;
mod wide;

use rustc_hash::FxHashMap;

pub use self::logic::{AtomId, Logic, Pred, Traits};
pub use self::op::{Op, Test, cut, gcd, signed};
use crate::isa::{Relation, Type};

/// A formula. Its operands have lower numbers than it has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Value(pub u32);

impl Value {
    pub const ZERO: Self = Self(0);
    pub const ONE: Self = Self(1);
    pub const ONES: Self = Self(2);
    pub const PRIVATE_APERTURE: Self = Self(3);
    pub const SHARED_APERTURE: Self = Self(4);
}

/// An address that the runtime chooses.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Base {
    Kernarg,
    Packet,
    Queue,
}

/// How far the estimate of a reciprocal has come, in the sequence by which compilers divide integers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Stage {
    Float,
    Inverse,
    Scaled,
    Integer,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Node {
    Const(u32),
    WideConst(u64),
    /// The dword at this offset of the argument segment.
    Arg(u32),
    /// The dword at this offset of the dispatch packet.
    Packet(u32),
    /// The work-item's x, y or z (0 to 2), or the workgroup's (3 to 5).
    Id(u8),
    Base(Base),
    /// An address in the code object.
    Image(u64),
    /// The low dword of such an address.
    ImageLow(u32),
    /// The high dword of flat addresses in scratch.
    PrivateAperture,
    /// The high dword of flat addresses in LDS.
    SharedAperture,
    /// Any dword of the buffer descriptor for scratch.
    ScratchDescriptor,
    Binary(Op, Value, Value),
    /// A low and a high dword.
    Pair(Value, Value),
    Low(Value),
    High(Value),
    Reciprocal(Stage, Value),
    /// The first value if the condition holds, else the second.
    Select(Pred, Value, Value),
    /// The same, as a register holds it. Reading the register makes it a `Select`, less the cases that cannot apply.
    Merge(Pred, Value, Value),
    /// The lower or, if `true`, the upper 32 lanes of the mask in which each lane's bit is the condition.
    Mask(Pred, bool),
    /// 1 if either dword is not zero, else 0.
    NonZero(Value, Value),
    /// What a register holds at the head of a loop: an index into [`Graph::phis`].
    Phi(u32),
    /// A dword that an access loaded: the index of its site, and of the dword.
    Loaded(u32, u8),
    /// A dword from LDS, by its index in the walk's list of such loads.
    Shared(u32),
    /// The value as another active lane has it.
    Elsewhere(Value),
    /// The value as any lane has it, or zero.
    Shuffled(Value),
    /// Either value, from any lane.
    Either(Value, Value),
    /// The value in a scratch slot, or anything that was stored in scratch at an unknown offset.
    Clobbered(Value),
    /// Something computed from both values.
    Mix(Value, Value),
    /// Something that holds no address.
    Opaque,
    /// What a register holds before it is written.
    Undefined,
    /// A vector register with scalars in some lanes: an index into the walk's table of them.
    Spills(u32),
}

bitflags::bitflags! {
    /// What is known of a value without walking it.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Flags: u16 {
        /// It has 64 bits.
        const WIDE = 1;
        /// It may differ between the lanes of a wave.
        const VARYING = 2;
        /// It may depend on an argument or on an address.
        const TAINTED = 4;
        /// It may be computed from a flat address in scratch, and so may be one.
        const PRIVATE = 8;
        /// It may be the lower half of a mask.
        const LOWER_MASK = 16;
        /// It may be the upper half of a mask.
        const UPPER_MASK = 32;
        /// It depends on memory or on something else without a formula, other than through a loop.
        const DATA = 64;
        /// It looks like part of a pointer. This only guides effort.
        const POINTER = 128;
    }
}

impl Flags {
    pub const MASK: Self = Self::LOWER_MASK.union(Self::UPPER_MASK);
    /// What a result inherits from its operands.
    const INHERITED: Self =
        Self::VARYING.union(Self::TAINTED).union(Self::PRIVATE).union(Self::DATA).union(Self::POINTER);
}

/// A condition that decision diagrams treat as indivisible.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Atom {
    /// The lane holds a work-item.
    Live,
    Compare(Test, Value, Value),
    /// The sum of two dwords overflows.
    Carry(Value, Value),
    /// The difference of two dwords is negative.
    Borrow(Value, Value),
    /// A test of the floats in two values.
    Float(FloatTest, Value, Value),
    /// The lane's bit in a dword, if that is the lower or upper half of a mask.
    LaneBit(Value, bool),
    /// Another lane of the wave meets the condition.
    OtherLane(Pred),
    /// Something without a formula.
    Free,
}

/// What tells one test of floats from another, so that equal tests share an atom.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct FloatTest {
    /// `None` for a test of a float's class.
    pub relation: Option<Relation>,
    pub operands: [FloatOperand; 2],
}

/// How a float is read from its value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct FloatOperand {
    pub ty: Type,
    pub shift: u8,
    pub abs: bool,
    pub neg: bool,
}

/// A value at the head of a loop. Each input comes with the condition under which it is taken.
#[derive(Clone, Copy, Debug)]
pub struct Phi {
    /// The index of its loop.
    pub owner: usize,
    /// Whose iterations it follows, if it is updated in each.
    pub follows: Option<Pace>,
    pub initial: (Value, Pred),
    pub next: (Value, Pred),
}

/// Whose iterations of a loop are counted. A lane may leave a loop long before its wave does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Pace {
    Wave,
    Lane,
}

#[derive(Clone, Copy)]
struct Entry {
    node: Node,
    flags: Flags,
    /// The bits that may be set in a dword.
    bits: u32,
    /// The newest value without a formula that it depends on.
    born: u32,
    /// The low dword of a wide value.
    low: Value,
}

pub struct Graph {
    entries: Vec<Entry>,
    known: FxHashMap<Node, Value>,
    atoms: Vec<Atom>,
    known_atoms: FxHashMap<Atom, Pred>,
    /// The results of [`Graph::under`].
    resolved: FxHashMap<(Value, Pred), Value>,
    /// For a value that [`Graph::under`] made, the value that it equals and the condition under which it does.
    sources: FxHashMap<Value, (Value, Pred)>,
    /// The results of [`Graph::half_bit`].
    masks: FxHashMap<(Value, bool), Pred>,
    pub logic: Logic,
    pub phis: Vec<Phi>,
    /// The lane holds a work-item.
    pub live: Pred,
    /// The lane is one of the upper 32.
    upper: Pred,
    pub wave64: bool,
}

impl Graph {
    pub fn new(wave64: bool) -> Self {
        let mut graph = Self {
            entries: Vec::with_capacity(1024),
            known: FxHashMap::with_capacity_and_hasher(400, Default::default()),
            atoms: vec![Atom::Free],
            known_atoms: FxHashMap::default(),
            resolved: FxHashMap::default(),
            sources: FxHashMap::default(),
            masks: FxHashMap::default(),
            logic: Logic::new(),
            phis: Vec::new(),
            live: Pred::TRUE,
            upper: Pred::FALSE,
            wave64,
        };
        // These come first, to get the numbers of `Value`'s constants.
        for value in [0, 1, u32::MAX] {
            graph.constant(value);
        }
        graph.leaf(Node::PrivateAperture, Flags::PRIVATE, 0xffff_0000);
        graph.leaf(Node::SharedAperture, Flags::empty(), 0xffff_0000);
        graph.live = graph.atom(Atom::Live, Traits { varying: true, born: 0 });
        graph.atoms.push(Atom::Free);
        graph.upper = graph.logic.new_foremost_atom(Traits { varying: true, born: 0 });
        graph
    }

    /// How many values there are, which is also the number of the next.
    pub fn len(&self) -> u32 {
        self.entries.len() as u32
    }

    #[inline]
    pub fn node(&self, value: Value) -> Node {
        self.entry(value).node
    }

    #[inline]
    pub fn flags(&self, value: Value) -> Flags {
        self.entry(value).flags
    }

    /// Whether `value` has any of `flags`.
    #[inline]
    pub fn has(&self, value: Value, flags: Flags) -> bool {
        self.flags(value).intersects(flags)
    }

    #[inline]
    pub fn is_wide(&self, value: Value) -> bool {
        self.has(value, Flags::WIDE)
    }

    /// The bits that may be set in a dword.
    #[inline]
    pub fn bits(&self, value: Value) -> u32 {
        self.entry(value).bits
    }

    /// The newest value without a formula that `value` depends on.
    #[inline]
    pub fn born(&self, value: Value) -> u32 {
        self.entry(value).born
    }

    #[inline]
    pub fn as_const(&self, value: Value) -> Option<u64> {
        match self.node(value) {
            Node::Const(bits) => Some(bits.into()),
            Node::WideConst(bits) => Some(bits),
            _ => None,
        }
    }

    /// Whether the code has used this value without operands.
    pub fn knows(&self, leaf: Node) -> bool {
        self.known.contains_key(&leaf)
    }

    pub fn constant(&mut self, bits: u32) -> Value {
        self.leaf(Node::Const(bits), Flags::empty(), bits)
    }

    /// A constant of either width.
    pub fn number(&mut self, bits: u64, wide: bool) -> Value {
        if wide { self.leaf(Node::WideConst(bits), Flags::WIDE, u32::MAX) } else { self.constant(bits as u32) }
    }

    /// A value without operands that is the same wherever it appears.
    pub fn leaf(&mut self, node: Node, flags: Flags, bits: u32) -> Value {
        self.intern(node, flags, bits, 0)
    }

    /// A value that equals no other.
    #[inline]
    pub fn fresh(&mut self, node: Node, flags: Flags, bits: u32) -> Value {
        self.push(node, flags, bits, self.len())
    }

    /// A dword about which nothing is known, but that it holds no address and sets no other `bits`.
    #[inline]
    pub fn opaque(&mut self, varying: bool, bits: u32) -> Value {
        self.fresh(Node::Opaque, if varying { Flags::DATA | Flags::VARYING } else { Flags::DATA }, bits)
    }

    /// A dword that is computed from `inputs` in some way.
    pub fn mix(&mut self, inputs: &[Value], varying: bool, bits: u32) -> Value {
        let mut result = self.opaque(varying, bits);
        for &input in inputs {
            let flags = self.flags(input) & (Flags::TAINTED | Flags::PRIVATE);
            if !flags.is_empty() {
                result = self.fresh(Node::Mix(result, input), self.flags(result) | flags, bits);
            }
        }
        result
    }

    /// One of two dwords, from any lane.
    pub fn either(&mut self, a: Value, b: Value, varying: bool) -> Value {
        let mut flags = (self.flags(a) | self.flags(b)) & Flags::INHERITED | Flags::DATA;
        flags.set(Flags::VARYING, varying);
        self.fresh(Node::Either(a, b), flags, u32::MAX)
    }

    /// A dword as some lane has it.
    pub fn shuffled(&mut self, value: Value, varying: bool) -> Value {
        let mut flags = self.flags(value) & Flags::INHERITED | Flags::DATA;
        flags.set(Flags::VARYING, varying);
        self.fresh(Node::Shuffled(value), flags, u32::MAX)
    }

    /// A node that is a function of `from` alone, and inherits its flags.
    pub fn derived(&mut self, node: Node, from: Value) -> Value {
        self.intern(node, self.flags(from) & Flags::INHERITED, u32::MAX, self.born(from))
    }

    pub fn atom_of(&self, atom: AtomId) -> Atom {
        self.atoms[logic::index(atom)]
    }

    pub fn atoms(&self) -> &[Atom] {
        &self.atoms
    }

    /// The atom that `pred` consists of, if it is just one and not negated.
    pub fn as_atom(&self, pred: Pred) -> Option<Atom> {
        let (atom, yes, no) = self.logic.split(pred);
        (yes == Pred::TRUE && no == Pred::FALSE).then(|| self.atom_of(atom))
    }

    /// A condition that equals no other.
    pub fn free_atom(&mut self) -> Pred {
        let born = self.opaque(true, 1).0;
        self.atoms.push(Atom::Free);
        self.logic.new_atom(Traits { varying: true, born })
    }

    /// An atom that is a function of `a` and `b`.
    pub fn atom_on(&mut self, atom: Atom, a: Value, b: Value) -> Pred {
        let varying = self.has(a, Flags::VARYING) || self.has(b, Flags::VARYING);
        self.atom(atom, Traits { varying, born: self.born(a).max(self.born(b)) })
    }

    fn atom(&mut self, atom: Atom, traits: Traits) -> Pred {
        *self.known_atoms.entry(atom).or_insert_with(|| {
            self.atoms.push(atom);
            self.logic.new_atom(traits)
        })
    }

    #[inline]
    fn entry(&self, value: Value) -> &Entry {
        &self.entries[value.0 as usize]
    }

    #[inline]
    fn push(&mut self, node: Node, flags: Flags, bits: u32, born: u32) -> Value {
        let value = Value(self.len());
        self.entries.push(Entry { node, flags, bits, born, low: value });
        value
    }

    fn intern(&mut self, node: Node, flags: Flags, bits: u32, born: u32) -> Value {
        let next = Value(self.len());
        let value = *self.known.entry(node).or_insert(next);
        if value == next {
            self.push(node, flags, bits, born);
        }
        value
    }
}
