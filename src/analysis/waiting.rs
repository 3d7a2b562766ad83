//! Whether a kernel can hold its stream up until the host, or work that the host has yet to queue, lets it go.
//!
//! To wait, a kernel has to look at memory again and again in a way that sees others' writes, and to go round again or
//! not by what it finds. A kernel that only signals, or only counts with atomics, ends whatever the host does.

use std::iter;

use rustc_hash::FxHashSet;

use super::graph::{Atom, AtomId, Graph, Node, Pred, Test, Value};
use super::origin::{Origins, Root};
use super::walk::{Site, Trace, walk};
use super::{WORK_LIMIT, code_pieces};
use crate::code::{CodeObject, Descriptor, Image, Kernel};
use crate::isa::{Access, Atomic, Decoder, Inst, Kind, Space};

/// Whether `kernel`, which is one of `object`'s, may wait for something outside it. Code that cannot be followed may.
pub fn may_wait(object: &CodeObject, kernel: &Kernel) -> bool {
    let Some((image, descriptor)) = object.image().zip(kernel.descriptor()) else { return true };
    has_the_means(image, kernel, descriptor).unwrap_or(true)
        && has_waiting_loop(image, kernel, descriptor).unwrap_or(true)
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

fn has_waiting_loop(image: &Image, kernel: &Kernel, descriptor: &Descriptor) -> Option<bool> {
    let (mut graph, trace) = walk(kernel, descriptor, image).ok()?;
    if trace.hides_code() {
        return None;
    }
    let mut origins = Origins::new(kernel, &graph, &trace);
    origins.solve(&mut graph, trace.sites.iter().map(|site| site.address), WORK_LIMIT)?;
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
    let mut looking = FxHashSet::default();
    for site in trace.sites.iter().filter(|site| site.reads && host_can_write(site)) {
        looking.extend(around(site.within).filter(|index| sees_others(&site.inst) || fenced.contains(index)));
    }
    Some(
        looking.into_iter().any(|index| !is_counted(&mut graph, &trace, index) && !is_retry(&mut graph, &trace, index)),
    )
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
