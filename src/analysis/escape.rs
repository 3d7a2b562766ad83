//! Which arguments some values are computed from, and so which pointers a kernel can pass on.
//!
//! A buffer whose address has never escaped is known to a kernel only by an argument. That argument is named if the
//! kernel accesses memory through it. If its value goes anywhere else, the buffer escapes.

use std::ops::Range;

use rustc_hash::FxHashSet;
use smallvec::{SmallVec, smallvec};

use super::aperture::stays_in_aperture;
use super::graph::{Atom, Base, Flags, Graph, Node, Op, Test, Value};
use super::origin::{Origins, Root, Stack};
use super::walk::{Leaks, Sink, Trace};
use crate::code::{Arg, ArgKind, Kernel, Spaces};

/// The bits of a pointer that a test of its alignment looks at. They do not tell where it points.
const ALIGNMENT_BITS: u64 = 0xff;

/// What some values depend on, other than through the address of a load or the outcome of a comparison.
#[derive(Default)]
pub struct Dependencies {
    /// Byte offsets of dwords in the argument segment, sorted.
    dwords: Vec<u32>,
    /// Whether any word that an index can reach in the arguments may be among them.
    any_member: bool,
    /// Addresses in the code object.
    pub image: Vec<u64>,
}

impl Dependencies {
    /// The bytes of the arguments that may hold a pointer among the dependencies. Half of a declared pointer counts,
    /// but a by-value word only as a whole.
    pub fn pointer_bytes(&self, kernel: &Kernel, indexable: &[Range<u32>]) -> Vec<Range<u32>> {
        let mut ranges = Vec::new();
        for arg in kernel.args.iter().filter(|arg| may_hold_pointer(arg)) {
            let whole = bytes_of(arg);
            let first = self.dwords.partition_point(|&dword| dword < whole.start & !3);
            let last = self.dwords.partition_point(|&dword| dword < whole.end);
            if (arg.is_memory() && first < last) || (self.any_member && indexable.contains(&whole)) {
                ranges.push(whole);
                continue;
            }
            let runs = self.dwords[first..last].chunk_by(|a, b| a + 4 == *b);
            let runs = runs.map(|run| run[0].max(whole.start)..whole.end.min(run[run.len() - 1] + 4));
            ranges.extend(runs.filter(|run| run.len() >= 8));
        }
        ranges
    }
}

pub fn bytes_of(arg: &Arg) -> Range<u32> {
    arg.offset..arg.offset + arg.size
}

pub fn may_hold_pointer(arg: &Arg) -> bool {
    arg.size >= 8 && (arg.is_memory() || arg.kind == ArgKind::ByValue)
}

/// The arguments in which an index can reach a pointer: the by-value structs, or with `all`, every one.
pub fn indexable(kernel: &Kernel, all: bool) -> Vec<Range<u32>> {
    kernel.args.iter().filter(|arg| may_hold_pointer(arg) && (all || arg.size > 8)).map(bytes_of).collect()
}

/// What the kernel may store where it outlives the lane or reaches another.
pub fn stored(graph: &mut Graph, trace: &Trace, origins: &Origins<'_>) -> Dependencies {
    let mut stays_private = |sink| match sink {
        _ if trace.leaks.contains(Leaks::MEMORY) => false,
        Sink::Slot => true,
        Sink::Site(site, _) => {
            let site = &trace.sites[site];
            let is_private = origins.usable(site.address, site.address).all(|sum| sum.is_within(Root::Private));
            site.spaces == Spaces::PRIVATE || is_private && stays_in_aperture(graph, site.address)
        }
        Sink::Shared(_) | Sink::Elsewhere => false,
    };
    let values = trace.stored.iter().filter(|&&(_, sink)| !stays_private(sink)).map(|&(value, _)| value).collect();
    dependencies(graph, trace, origins, values)
}

/// What goes into comparisons and float arithmetic. Their results are not followed, and can spell out a pointer.
pub fn observed(graph: &mut Graph, trace: &Trace, origins: &Origins<'_>) -> Dependencies {
    let mut values = trace.float_inputs.clone();
    let mut tested = Vec::new();
    let is_fixed =
        |value| graph.as_const(value).is_some() || [Value::PRIVATE_APERTURE, Value::SHARED_APERTURE].contains(&value);
    for &atom in graph.atoms() {
        match atom {
            Atom::Compare(Test::Equal, a, b) if is_fixed(a) || is_fixed(b) => tested.extend([a, b]),
            Atom::Compare(_, a, b) | Atom::Float(_, a, b) => values.extend([a, b]),
            Atom::LaneBit(mask, _) => values.push(mask),
            // Every 64-bit sum has a carry, which the formula of its high dword accounts for.
            Atom::Carry(..) | Atom::Borrow(..) => {}
            Atom::Live | Atom::OtherLane(_) | Atom::Free => {}
        }
    }
    values.extend(without_pointer_tests(graph, tested));
    dependencies(graph, trace, origins, values)
}

/// The parts of values that are compared with a constant, but for whole arguments and their lowest bits. Whether a
/// pointer is null, aligned or in an aperture does not tell where it points.
fn without_pointer_tests(graph: &mut Graph, mut open: Vec<Value>) -> Vec<Value> {
    let mut rest = Vec::new();
    let mut seen = FxHashSet::default();
    while let Some(value) = open.pop() {
        if !graph.has(value, Flags::TAINTED) || !seen.insert(value) {
            continue;
        }
        let keeps_whole = match graph.node(value) {
            Node::Binary(Op::And, _, mask) => graph.as_const(mask).is_some_and(|mask| mask <= ALIGNMENT_BITS),
            Node::Binary(op, ..) => matches!(op, Op::Add | Op::Or),
            Node::Arg(_) | Node::Pair(..) | Node::Low(_) | Node::High(_) => true,
            Node::Select(..) | Node::Merge(..) | Node::Phi(_) => true,
            _ => false,
        };
        if keeps_whole { open.extend(graph.operands(value)) } else { rest.push(value) }
    }
    rest
}

pub fn dependencies(graph: &mut Graph, trace: &Trace, origins: &Origins<'_>, mut open: Vec<Value>) -> Dependencies {
    let mut found = Dependencies::default();
    let mut seen = FxHashSet::default();
    let mut stacks_seen = SmallVec::<[Stack; 2]>::new();
    while let Some(value) = open.pop() {
        if !graph.has(value, Flags::TAINTED) || !seen.insert(value) {
            continue;
        }
        open.extend(graph.operands(value));
        let mut stack = None;
        match graph.node(value) {
            Node::Arg(offset) => found.dwords.push(offset),
            Node::Base(base) => found.any_member |= base == Base::Kernarg,
            Node::Image(address) => found.image.push(address),
            Node::Clobbered(_) => stack = Some(Stack::Indexed),
            Node::Loaded(site, _) => {
                // A comparison may be left over from a pass over a loop whose sites were dropped.
                let Some(site) = trace.sites.get(site as usize) else { continue };
                found.any_member |= origins.of(site.address).iter().any(|sum| sum.plus.contains(&Root::Kernarg));
                stack = site.may_be_private(graph).then_some(Stack::All);
            }
            // All that is stored in LDS escapes.
            Node::Shared(_) => {}
            // These are made of their operands alone, or of nothing that an argument holds.
            Node::Binary(..) | Node::Pair(..) | Node::Low(_) | Node::High(_) | Node::Reciprocal(..) => {}
            Node::Select(..) | Node::Merge(..) | Node::Phi(_) | Node::Either(..) | Node::Mix(..) => {}
            Node::Elsewhere(_) | Node::Shuffled(_) | Node::Mask(..) | Node::NonZero(..) | Node::Spills(_) => {}
            Node::Const(_) | Node::WideConst(_) | Node::Packet(_) | Node::Id(_) | Node::ImageLow(_) => {}
            Node::PrivateAperture | Node::SharedAperture | Node::ScratchDescriptor | Node::Opaque | Node::Undefined => {
            }
        }
        if let Some(stack) = stack.filter(|stack| !stacks_seen.contains(stack)) {
            stacks_seen.push(stack);
            open.extend(origins.stored_in(stack));
        }
    }
    found.dwords.sort_unstable();
    found
}

impl Graph {
    /// The values that `value` is computed from, other than through memory or a condition.
    pub fn operands(&mut self, value: Value) -> SmallVec<[Value; 2]> {
        match self.node(value) {
            Node::Binary(_, a, b) | Node::Pair(a, b) | Node::NonZero(a, b) | Node::Mix(a, b) => smallvec![a, b],
            Node::Select(_, a, b) | Node::Merge(_, a, b) | Node::Either(a, b) => smallvec![a, b],
            Node::Low(inner) | Node::High(inner) | Node::Reciprocal(_, inner) => smallvec![inner],
            Node::Elsewhere(inner) | Node::Shuffled(inner) | Node::Clobbered(inner) => smallvec![inner],
            Node::Phi(phi) => self.phi_inputs(phi).into_iter().flatten().collect(),
            Node::Const(_) | Node::WideConst(_) | Node::Arg(_) | Node::Packet(_) | Node::Id(_) => smallvec![],
            Node::Base(_) | Node::Image(_) | Node::ImageLow(_) => smallvec![],
            Node::PrivateAperture | Node::SharedAperture | Node::ScratchDescriptor => smallvec![],
            Node::Mask(..) | Node::Loaded(..) | Node::Shared(_) => smallvec![],
            Node::Opaque | Node::Undefined | Node::Spills(_) => smallvec![],
        }
    }
}
