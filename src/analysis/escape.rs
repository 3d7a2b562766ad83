//! Which dwords of the arguments, and which addresses in the code object, some values are computed from.

use std::ops::Range;

use rustc_hash::FxHashSet;

use super::graph::{Base, Flags, Graph, Node, Value};
use super::origin::{Origins, Root};
use super::walk::{Leaks, Sink, Trace};
use crate::code::{Arg, ArgKind, Kernel};

/// What some values depend on, other than through the address of a load or the outcome of a comparison.
#[derive(Default)]
pub struct Dependencies {
    /// Byte offsets of dwords in the argument segment, sorted.
    dwords: Vec<u32>,
    /// Whether any word that an index can reach in the arguments may be among them.
    any_member: bool,
    pub image: Vec<u64>,
}

impl Dependencies {
    /// The bytes of the arguments that may hold a pointer among the dependencies. Half of a declared pointer counts, but
    /// a by-value word only as a whole.
    pub fn pointer_bytes(&self, kernel: &Kernel, indexable: &[Range<u32>]) -> Vec<Range<u32>> {
        let mut ranges: Vec<Range<u32>> = Vec::new();
        for arg in kernel.args.iter().filter(|arg| may_hold_pointer(arg)) {
            let whole = arg.offset..arg.offset + arg.size;
            let [first, last] =
                [whole.start & !3, whole.end].map(|end| self.dwords.partition_point(|&dword| dword < end));
            if (arg.is_memory() && first < last) || (self.any_member && indexable.contains(&whole)) {
                ranges.push(whole);
                continue;
            }
            let runs = self.dwords[first..last].chunk_by(|a, b| a + 4 == *b);
            ranges.extend(
                runs.map(|run| run[0].max(whole.start)..whole.end.min(run[run.len() - 1] + 4))
                    .filter(|run| run.len() >= 8),
            );
        }
        ranges
    }
}

pub fn may_hold_pointer(arg: &Arg) -> bool {
    arg.size >= 8 && (arg.is_memory() || arg.kind == ArgKind::ByValue)
}

/// The arguments in which an index can reach a pointer: the by-value structs, or with `all`, every one.
pub fn indexable(kernel: &Kernel, all: bool) -> Vec<Range<u32>> {
    let args = kernel.args.iter().filter(|arg| may_hold_pointer(arg) && (all || arg.size > 8));
    args.map(|arg| arg.offset..arg.offset + arg.size).collect()
}

/// What the kernel may store where it outlives the lane or reaches another.
pub fn escaping(graph: &mut Graph, trace: &Trace, origins: &Origins<'_>) -> Dependencies {
    let stays_private = |sink| match sink {
        _ if trace.leaks.contains(Leaks::MEMORY) => false,
        Sink::Slot => true,
        Sink::Site(site, _) => {
            let address = trace.sites[site].address;
            origins.usable(address, address).all(|sum| sum.is_within(Root::Private))
        }
        Sink::Shared(_) | Sink::Elsewhere => false,
    };
    let stored = trace.stored.iter().filter(|&&(_, sink)| !stays_private(sink)).map(|&(value, _)| value);
    dependencies(graph, trace, origins, stored.collect())
}

pub fn dependencies(graph: &mut Graph, trace: &Trace, origins: &Origins<'_>, mut open: Vec<Value>) -> Dependencies {
    let mut found = Dependencies::default();
    let (mut seen, mut stack_seen) = (FxHashSet::default(), [false; 2]);
    while let Some(value) = open.pop() {
        if !graph.has(value, Flags::TAINTED) || !seen.insert(value) {
            continue;
        }
        let mut indexed = None;
        match graph.node(value) {
            Node::Arg(offset) => found.dwords.push(offset),
            Node::Base(Base::Kernarg) => found.any_member = true,
            Node::Image(address) => found.image.push(address),
            Node::Binary(_, a, b)
            | Node::Pair(a, b)
            | Node::Select(_, a, b)
            | Node::Merge(_, a, b)
            | Node::Either(a, b)
            | Node::Mix(a, b) => {
                open.extend([a, b]);
            }
            Node::Low(inner)
            | Node::High(inner)
            | Node::Elsewhere(inner)
            | Node::Shuffled(inner)
            | Node::Reciprocal(_, inner) => open.push(inner),
            Node::Phi(phi) => open.extend(graph.phi_inputs(phi).into_iter().flatten()),
            Node::Clobbered(inner) => {
                open.push(inner);
                indexed = Some(true);
            }
            Node::Loaded(site, _) => {
                let site = &trace.sites[site as usize];
                found.any_member |= origins.of(site.address).iter().any(|sum| sum.plus.contains(&Root::Kernarg));
                indexed = graph.has(site.address, Flags::PRIVATE).then_some(false);
            }
            _ => {}
        }
        if let Some(indexed) =
            indexed.filter(|&indexed| !std::mem::replace(&mut stack_seen[usize::from(indexed)], true))
        {
            open.extend(origins.stack(indexed));
        }
    }
    found.dwords.sort_unstable();
    found
}
