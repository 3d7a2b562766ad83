//! Whether a launch can hold its stream up until the host, or work that the host has yet to queue, lets it go.
//!
//! To wait, a kernel has to look at memory again and again in a way that sees others' writes, and to go round again or
//! not by what it finds. A kernel that only signals, or only counts with atomics, ends whatever the host does. So
//! does a launch whose arguments and shape keep it from every read in the loops that poll.

use std::iter;

use rustc_hash::FxHashSet;

use super::bounds::{Workspace, evaluate};
use super::graph::{Atom, AtomId, Graph, Node, Pred, Test, Value};
use super::lower::{self, lower};
use super::origin::{Origins, Root};
use super::program::{Group, Program, Provenance, Scope};
use super::walk::{Site, Trace, walk};
use super::{Cause, Launch, Obstacle, WORK_LIMIT, code_pieces};
use crate::code::{self, CodeObject, Descriptor, Image, Kernel};
use crate::isa::{Access, Atomic, Decoder, Inst, Kind, Space};

/// Which launches of a kernel may wait for something outside it.
#[derive(Debug)]
pub enum Waiting {
    /// None, since no loop polls.
    Never,
    /// Those that can get into a loop that polls.
    IfReached(Box<Polls>),
    /// All of them, as far as can be told.
    Always,
}

/// The reads in a kernel's polling loops, under their conditions.
#[derive(Debug)]
pub struct Polls(Program);

impl Waiting {
    /// Analyses `kernel`, which is one of `object`'s. Code that cannot be followed may always wait.
    ///
    /// Two launches get the same answer if they agree in shape and in the bytes of the arguments that the mask
    /// `relevant` has. Polls are accesses, so those of [`Effects::relevant_bytes`](super::Effects::relevant_bytes) are
    /// nearly always enough.
    pub fn of(object: &CodeObject, kernel: &Kernel, relevant: &[u8]) -> Self {
        let Some((image, descriptor)) = object.image().zip(kernel.descriptor()) else { return Self::Always };
        if has_the_means(image, kernel, descriptor) == Some(false) {
            return Self::Never;
        }
        let Ok((mut graph, trace)) = walk(kernel, descriptor, image) else { return Self::Always };
        let Some(reads) = reads_in_polling_loops(&mut graph, &trace, kernel) else { return Self::Always };
        if reads.is_empty() {
            return Self::Never;
        }
        let group = Group::always(Provenance::default(), code::Access::ReadOnly, Cause::whole(Obstacle::NoOrigin));
        let mut program = Program {
            groups: vec![Group { scope: Scope::Uses, ..group }],
            narrow_ids: descriptor.sgprs.workgroup_ids_in_ttmp,
            ..Program::default()
        };
        lower(&mut graph, &trace, kernel, reads, Vec::new(), &mut program);
        let is_relevant = |offset: u32| relevant.iter().skip(offset as usize).take(4).all(|&mask| mask == 0xff);
        if program.arguments_in_bounds().all(is_relevant) {
            Self::IfReached(Box::new(Polls(program)))
        } else {
            Self::Always
        }
    }

    /// Whether `launch` may wait.
    pub fn may_wait(&self, launch: &Launch<'_>) -> bool {
        match self {
            Self::Never => false,
            Self::IfReached(polls) => polls.can_be_reached(launch),
            Self::Always => true,
        }
    }
}

impl Polls {
    fn can_be_reached(&self, launch: &Launch<'_>) -> bool {
        let Self(program) = self;
        let mut workspace = Workspace::default();
        evaluate(program, &program.accesses, launch, &mut workspace);
        !workspace.extents.is_empty()
    }
}

/// Whether an instruction can see what others write while the kernel runs.
fn sees_others(inst: &Inst) -> bool {
    let Kind::Memory(memory) = inst.kind else { return false };
    let shared_with_others = !matches!(memory.space, Space::Local | Space::Private);
    shared_with_others
        && match memory.access {
            Access::Load => memory.coherent,
            Access::Atomic(_) => memory.dst.is_some(),
            Access::Store => false,
        }
}

/// What one pass over some instructions finds.
#[derive(Default)]
struct Means {
    loops: bool,
    looks: bool,
    calls: bool,
}

/// A quick look that clears most kernels, those too large to walk included.
fn has_the_means(image: &Image, kernel: &Kernel, descriptor: &Descriptor) -> Option<bool> {
    let decoder = Decoder::new(image.target().processor, descriptor.wave_size)?;
    let sweep = |range: std::ops::Range<u64>, means: &mut Means| {
        let code = image.code_at(range.start)?.get(..(range.end - range.start) as usize)?;
        decoder.visit(code, range.start, |address, inst| match inst.kind {
            Kind::Branch { target, .. } => means.loops |= target <= address,
            Kind::Call { .. } | Kind::Jump(_) => means.calls = true,
            Kind::Fence | Kind::Sleep | Kind::Unknown => means.looks = true,
            _ => means.looks |= sees_others(inst),
        });
        Some(())
    };
    let mut means = Means::default();
    sweep(image.symbol(&kernel.name).filter(|body| body.size != 0)?.range(), &mut means)?;
    if means.calls {
        for (range, _) in code_pieces(image).into_iter().filter(|(_, is_kernel)| !is_kernel) {
            sweep(range, &mut means)?;
        }
    }
    Some(means.looks && (means.loops || means.calls))
}

/// All that may read the program's memory in a loop that polls. It gives `None` if the code cannot be followed.
fn reads_in_polling_loops(graph: &mut Graph, trace: &Trace, kernel: &Kernel) -> Option<Vec<lower::Access>> {
    if trace.hides_code() {
        return None;
    }
    let mut origins = Origins::new(kernel, graph, trace);
    origins.solve(graph, trace.sites.iter().map(|site| site.address), WORK_LIMIT)?;
    // `printf` and `assert` wait for a thread of the runtime, which needs nothing from the program.
    let out_of_reach = [Root::Runtime, Root::Kernarg, Root::Private, Root::Shared];
    let host_can_write = |site: &Site| {
        let mut sums = origins.usable(site.address, site.address);
        sums.any(|sum| !out_of_reach.iter().any(|&root| sum.is_within(root)))
    };
    let around = |innermost| iter::successors(innermost, |&index: &usize| trace.loops[index].parent);
    // After a fence or a sleep, even a plain load may find something new.
    let fences = trace.loops.iter().enumerate().filter(|(_, record)| record.fences);
    let fenced: FxHashSet<usize> = fences.flat_map(|(index, _)| around(Some(index))).collect();
    let reads: Vec<&Site> = trace.sites.iter().filter(|site| site.reads && host_can_write(site)).collect();
    let mut polling = FxHashSet::default();
    for site in &reads {
        polling.extend(around(site.within).filter(|index| sees_others(&site.inst) || fenced.contains(index)));
    }
    polling.retain(|&index| !is_counted(graph, trace, index) && !is_retry(graph, trace, index));

    let modelled = reads.iter().map(|site| (site.within, site.guard));
    let unmodelled = trace.gaps.iter().map(|gap| (gap.within, gap.guard));
    let polls = modelled.chain(unmodelled).filter(|&(within, _)| around(within).any(|index| polling.contains(&index)));
    // It only matters whether they happen, so all get the same address.
    let base = graph.pair(Value::ZERO, Value::ZERO);
    let access =
        |(within, guard)| lower::Access { group: 0, within, base, offset: 0, bytes: 1, guard, provable: false };
    Some(polls.map(access).collect())
}

/// Whether the loop goes round by formulas alone, over its counters and what was known before it.
fn is_counted(graph: &mut Graph, trace: &Trace, index: usize) -> bool {
    let record = &trace.loops[index];
    let mut conditions = vec![record.lane_repeats];
    let mut values = Vec::new();
    let mut seen_atoms = atoms(graph, record.remains);
    let mut seen_values = FxHashSet::default();
    loop {
        while let Some(condition) = conditions.pop() {
            let changing =
                atoms(graph, condition).into_iter().filter(|&id| graph.logic.atom_traits(id).born >= record.first);
            for id in changing.filter(|&id| seen_atoms.insert(id)) {
                match graph.atom_of(id) {
                    Atom::Compare(_, a, b) | Atom::Carry(a, b) | Atom::Borrow(a, b) | Atom::Float(_, a, b) => {
                        values.extend([a, b]);
                    }
                    Atom::LaneBit(value, _) => values.push(value),
                    Atom::OtherLane(inner) => conditions.push(inner),
                    Atom::Live | Atom::Free => return false,
                }
            }
        }
        let Some(value) = values.pop() else { return true };
        if graph.born(value) < record.first || !seen_values.insert(value) {
            continue;
        }
        match graph.node(value) {
            Node::Binary(_, a, b) | Node::Pair(a, b) | Node::NonZero(a, b) => values.extend([a, b]),
            Node::Low(a) | Node::High(a) | Node::Reciprocal(_, a) => values.push(a),
            Node::Select(condition, a, b) | Node::Merge(condition, a, b) => {
                conditions.push(condition);
                values.extend([a, b]);
            }
            Node::Mask(condition, _) => conditions.push(condition),
            // What an inner loop leaves behind also depends on how often that went round.
            Node::Phi(phi) if graph.phis[phi as usize].owner == index => {
                values.extend(graph.phi_inputs(phi).into_iter().flatten());
            }
            _ => return false,
        }
    }
}

/// Whether a lane goes round again only if a word has changed since it last looked, as in the compare-and-swap loop
/// that stands for an atomic operation. That ends as soon as others leave the word alone.
fn is_retry(graph: &mut Graph, trace: &Trace, index: usize) -> bool {
    let repeats = trace.loops[index].lane_repeats;
    let mut unchanged = Pred::TRUE;
    for id in atoms(graph, repeats) {
        if let Atom::Compare(Test::Equal, a, b) = graph.atom_of(id)
            && (is_last_look(graph, trace, index, a, b) || is_last_look(graph, trace, index, b, a))
        {
            let equal = graph.logic.atom(id);
            unchanged = graph.and(unchanged, equal);
        }
    }
    graph.implies(unchanged, !repeats)
}

/// Whether `now` is what a compare-and-swap finds, and `before` what the loop found there the time before.
fn is_last_look(graph: &mut Graph, trace: &Trace, index: usize, now: Value, before: Value) -> bool {
    let swap = |site: u32| {
        let site = &trace.sites[site as usize];
        let swaps =
            matches!(site.inst.kind, Kind::Memory(memory) if memory.access == Access::Atomic(Atomic::CompareSwap));
        (swaps && site.within == Some(index)).then_some(site.address)
    };
    match (graph.node(now), graph.node(before)) {
        (Node::Pair(now_low, now_high), Node::Pair(low, high)) => {
            is_last_look(graph, trace, index, now_low, low) && is_last_look(graph, trace, index, now_high, high)
        }
        (Node::Loaded(site, _), Node::Phi(phi)) => {
            swap(site).is_some() && graph.phis[phi as usize].owner == index && graph.phi_inputs(phi)[1] == Some(now)
        }
        (Node::Loaded(site, dword), Node::Loaded(earlier, same_dword)) => {
            let earlier = &trace.sites[earlier as usize];
            swap(site) == Some(earlier.address) && earlier.within == Some(index) && dword == same_dword
        }
        _ => false,
    }
}

/// The atoms that `condition` tests.
fn atoms(graph: &Graph, condition: Pred) -> FxHashSet<AtomId> {
    let mut atoms = FxHashSet::default();
    let mut seen = FxHashSet::default();
    let mut open = vec![condition];
    while let Some(condition) = open.pop() {
        if !condition.is_constant() && seen.insert(condition) {
            let (atom, yes, no) = graph.logic.split(condition);
            atoms.insert(atom);
            open.extend([yes, no]);
        }
    }
    atoms
}
