//! Where an address comes from, found by following its high dword.
//!
//! An index reaches the high dword only scaled, extended or as a carry, while a pointer's own high dword is added in
//! as it is. So the terms of that sum name the candidates, whatever is done to the low dword.
//!
//! That is how programs are usually written, and no proof. It decides which bytes a footprint names, while bounds,
//! [`escape`](super::escape) and [`aperture`](super::aperture) see to it that none is missed.

mod picks;
mod shared;
mod sum;

use std::rc::Rc;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use self::shared::{Places, Store};
pub use self::sum::{Root, Sum};
use super::aperture::high_terms;
use super::graph::{Base, Flags, Graph, Node, Op, Pred, Value};
use super::walk::{Sink, Trace};
use crate::code::{ArgKind, Hidden, Kernel, Spaces};

/// Alternatives that one value may have before it counts as having no origin.
const ALTERNATIVES: usize = 256;

/// The ways in which a value may be made, sorted. There are none for a value that is never defined.
pub type Sums = Rc<[Sum]>;

/// The origins of a value that is one of `pointers`, or a number that is stored among them. Null stands for the number,
/// so that a pointer to which the value is added stays a candidate.
fn or_offset(mut pointers: Vec<Sum>) -> Vec<Sum> {
    if !pointers.is_empty() {
        pointers.push(Sum::of(Root::Null));
    }
    pointers
}

/// A part of what is stored in scratch.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stack {
    /// All of it, which a load at an unknown offset may find.
    All,
    /// What is stored at unknown offsets, which any slot may hold.
    Indexed,
}

/// The origins of the values that a trace uses as addresses.
pub struct Origins<'a> {
    kernel: &'a Kernel,
    trace: &'a Trace,
    found: FxHashMap<Value, Sums>,
    /// What is stored in each [`Stack`].
    stack: [Vec<Value>; 2],
    /// What may be stored in LDS, once something that is loaded from there matters.
    shared: Option<Vec<Store>>,
    /// Whether the fields of the runtime's structures hold only its own pointers. Those of the heap do not.
    runtime_is_closed: bool,
    nothing: Sums,
}

/// What it takes to find the origins of some values.
#[derive(Default)]
struct Needs {
    order: Vec<Value>,
    stacks: SmallVec<[Stack; 2]>,
    /// Whether a value may depend on a later one, so that one pass is not enough.
    cyclic: bool,
}

impl<'a> Origins<'a> {
    pub fn new(kernel: &'a Kernel, graph: &Graph, trace: &'a Trace) -> Self {
        let mut stack = [Vec::new(), Vec::new()];
        for &(value, sink) in &trace.stored {
            let indexed = matches!(sink, Sink::Site(site, _) if trace.sites[site].may_be_private(graph));
            if indexed {
                stack[Stack::Indexed as usize].push(value);
            }
            if indexed || sink == Sink::Slot {
                stack[Stack::All as usize].push(value);
            }
        }
        for values in &mut stack {
            values.sort_unstable();
            values.dedup();
        }
        let heap = kernel.hidden_arg(Hidden::HeapV1).is_some_and(|heap| graph.knows(Node::Arg(heap.offset + 4)));
        Self {
            kernel,
            trace,
            found: FxHashMap::default(),
            stack,
            shared: None,
            runtime_is_closed: !heap,
            nothing: Rc::new([Sum::default()]),
        }
    }

    pub fn stored_in(&self, stack: Stack) -> &[Value] {
        &self.stack[stack as usize]
    }

    /// The origins of a value that [`solve`](Self::solve) has been given. There is at least one.
    pub fn of(&self, value: Value) -> &Sums {
        self.found.get(&value).filter(|sums| !sums.is_empty()).unwrap_or(&self.nothing)
    }

    /// The origins of `address`, which is `whole` or one case of it. A pointer that was chosen to be null would fault.
    pub fn usable(&self, whole: Value, address: Value) -> impl Iterator<Item = &Sum> {
        let has_pointer = self.of(whole).iter().any(Sum::has_candidate);
        // One case of an address has lost its null pointer, since adding zero is folded away.
        let pointer_or_null = self.of(whole).iter().all(Sum::has_origin);
        let is_null = move |sum: &Sum| sum.is_within(Root::Null) || pointer_or_null && !sum.has_candidate();
        self.of(address).iter().filter(move |sum| !(has_pointer && is_null(sum)))
    }

    /// Finds the origins of `values`, unless that takes more than `budget` steps.
    pub fn solve(&mut self, graph: &mut Graph, values: impl Iterator<Item = Value>, mut budget: u64) -> Option<()> {
        let Needs { mut order, stacks, cyclic } = self.explore(graph, values.collect());
        order.sort_unstable();
        loop {
            let in_stack = [Stack::All, Stack::Indexed].map(|stack| {
                self.candidates_in_stack(if stacks.contains(&stack) { self.stored_in(stack) } else { &[] })
            });
            let mut changed = false;
            for &value in &order {
                let new = self.derive(graph, value, &in_stack);
                budget = budget.checked_sub(1 + new.len() as u64)?;
                if self.found[&value] != new {
                    changed = true;
                    self.found.insert(value, new);
                }
            }
            if !changed || !cyclic {
                return Some(());
            }
        }
    }

    /// Enters the values that the origins of `open` depend on, with no origins so far.
    fn explore(&mut self, graph: &mut Graph, mut open: Vec<Value>) -> Needs {
        let undefined: Sums = Rc::new([]);
        let mut needs = Needs::default();
        while let Some(value) = open.pop() {
            if self.found.contains_key(&value) {
                continue;
            }
            self.found.insert(value, Rc::clone(&undefined));
            needs.order.push(value);
            let mut stack = None;
            let mut reads_shared = false;
            match graph.node(value) {
                Node::Binary(Op::Mul | Op::Shl | Op::Shr | Op::Sar, ..) => {}
                Node::Binary(_, a, b) | Node::Select(_, a, b) | Node::Merge(_, a, b) | Node::Either(a, b) => {
                    open.extend([a, b])
                }
                Node::Pair(_, inner) | Node::High(inner) | Node::Elsewhere(inner) | Node::Shuffled(inner) => {
                    open.push(inner)
                }
                Node::Clobbered(inner) => {
                    open.push(inner);
                    stack = Some(Stack::Indexed);
                }
                Node::Loaded(site, _) => {
                    let site = &self.trace.sites[site as usize];
                    open.push(site.address);
                    reads_shared = site.spaces.contains(Spaces::LOCAL);
                    stack = site.may_be_private(graph).then_some(Stack::All);
                }
                Node::Shared(_) => reads_shared = true,
                Node::Phi(phi) => {
                    open.extend(graph.phi_inputs(phi).into_iter().flatten());
                    needs.cyclic = true;
                }
                // The rest are roots themselves, or have no origin, which makes an access through them unknown.
                _ => continue,
            }
            if reads_shared && self.shared.is_none() {
                let stores = self.shared.insert(shared::stores(graph, self.trace));
                open.extend(stores.iter().flat_map(|store| [store.value].into_iter().chain(store.flat)));
                needs.cyclic |= !stores.is_empty();
            }
            if let Some(stack) = stack.filter(|stack| !needs.stacks.contains(stack)) {
                open.extend(self.stored_in(stack));
                needs.stacks.push(stack);
                needs.cyclic = true;
            }
        }
        needs
    }

    /// The origins of those of `values` that may be pointers.
    fn candidates(&self, values: &[Value]) -> Vec<Sum> {
        values.iter().flat_map(|value| self.found[value].iter()).filter(|sum| sum.has_candidate()).cloned().collect()
    }

    /// The same for values in scratch, of which an index picks one.
    fn candidates_in_stack(&self, values: &[Value]) -> Vec<Sum> {
        let mut sums = self.candidates(values);
        // Any dword of a struct could be taken for the end of a word, and most are not.
        for root in sums.iter_mut().flat_map(|sum| &mut sum.plus) {
            if matches!(*root, Root::Picked(..))
                || matches!(*root, Root::Word(offset) if self.kernel.arg_at(offset).is_some_and(|arg| self.kernel.args[arg].size > 8))
            {
                *root = Root::Member;
            }
        }
        for sum in &mut sums {
            sum.plus.sort_unstable();
        }
        sums.sort_unstable();
        sums.dedup();
        sums
    }

    fn normalize(&self, mut sums: Vec<Sum>) -> Sums {
        sums.sort_unstable();
        sums.dedup();
        if sums.len() > ALTERNATIVES { Rc::clone(&self.nothing) } else { sums.into() }
    }

    fn union(&self, a: &Sums, b: &[Sum]) -> Sums {
        if b.iter().all(|sum| a.contains(sum)) { Rc::clone(a) } else { self.normalize([a, b].concat()) }
    }

    fn derive(&self, graph: &mut Graph, value: Value, stack: &[Vec<Sum>; 2]) -> Sums {
        let root = match graph.node(value) {
            Node::Const(0) | Node::WideConst(0) => Some(Root::Null),
            Node::Const(u32::MAX) | Node::Pair(_, Value::ZERO) | Node::Binary(Op::Mul | Op::Shl | Op::Sar, ..) => {
                Some(Root::Index)
            }
            Node::WideConst(bits) if (bits as i64).unsigned_abs() >> 32 == 0 => Some(Root::Index),
            Node::Arg(offset) => offset.checked_sub(4).and_then(|offset| self.word(offset)),
            Node::Base(Base::Kernarg) => Some(Root::Kernarg),
            Node::Base(_) => Some(Root::Runtime),
            Node::Image(address) => Some(Root::Image(address)),
            Node::PrivateAperture => Some(Root::Private),
            Node::SharedAperture => Some(Root::Shared),
            Node::Shared(load) => {
                let places = Places::at(graph, self.trace.shared_loads[load as usize]);
                return self.union(&self.found[&value], &self.found_in_shared(places));
            }
            Node::Undefined => return Rc::clone(&self.found[&value]),
            Node::Binary(Op::Shr, ..) => None,
            Node::Binary(Op::Xor, a, Value::ONES) => return self.sum(&self.nothing, self.of(a), true),
            Node::Binary(Op::Or, a, b) if self.packed_word(graph, [a, b]).is_some() => self.packed_word(graph, [a, b]),
            Node::Binary(Op::Or | Op::Xor, a, b) => return self.blend(self.of(a), self.of(b)),
            Node::Binary(op @ (Op::Add | Op::Sub | Op::And), a, b) => {
                return self.sum(self.of(a), self.of(b), op == Op::Sub);
            }
            Node::Binary(_, a, b) | Node::Select(_, a, b) | Node::Merge(_, a, b) => {
                return self.union(&self.found[&a], &self.found[&b]);
            }
            Node::Pair(_, inner) | Node::High(inner) | Node::Elsewhere(inner) => return Rc::clone(&self.found[&inner]),
            Node::Shuffled(inner) => {
                // What has lost its origin may still be a pointer, and must not pass for a number among others.
                let lost = Sum::of(if graph.has(inner, Flags::TAINTED) { Root::Data } else { Root::Null });
                let sums = self.found[&inner].iter().map(|sum| if sum.has_origin() { sum } else { &lost });
                return self.normalize(sums.cloned().collect());
            }
            Node::Either(a, b) => {
                let mixed = [a, b].iter().any(|either| !self.found[either].iter().all(Sum::has_candidate));
                let sums = self.candidates(&[a, b]);
                return self.union(&self.found[&value], &if mixed { or_offset(sums) } else { sums });
            }
            Node::Clobbered(inner) if self.found[&inner].is_empty() => {
                return self.normalize(or_offset(stack[Stack::Indexed as usize].clone()));
            }
            Node::Clobbered(inner) => return self.union(&self.found[&inner], &stack[Stack::Indexed as usize]),
            Node::Phi(phi) => {
                let inputs = graph.phi_inputs(phi).into_iter().flatten();
                return inputs
                    .fold(Rc::clone(&self.found[&value]), |sums, input| self.union(&sums, &self.found[&input]));
            }
            Node::Loaded(site, dword) => return self.loaded(graph, site, dword, &stack[Stack::All as usize]),
            _ => None,
        };
        match root {
            Some(_) if !self.found[&value].is_empty() => Rc::clone(&self.found[&value]),
            Some(root) => Rc::new([Sum::of(root)]),
            None => Rc::clone(&self.nothing),
        }
    }

    fn sum(&self, a: &Sums, b: &Sums, subtract: bool) -> Sums {
        let is_offset = |sums: &Sums| sums.iter().all(|sum| !sum.has_candidate() && sum.minus.is_empty());
        let is_pointer = |sums: &Sums| sums.iter().all(Sum::has_candidate);
        if is_offset(b) && is_pointer(a) {
            return Rc::clone(a);
        }
        if is_offset(a) && is_pointer(b) && !subtract {
            return Rc::clone(b);
        }
        if a.len() * b.len() > 4 * ALTERNATIVES {
            return Rc::clone(&self.nothing);
        }
        self.normalize(a.iter().flat_map(|a| b.iter().map(|b| a.combine(b, subtract))).collect())
    }

    /// `a | b` or `a ^ b`. Unlike a sum, it may trade an argument for a loaded pointer.
    fn blend(&self, a: &Sums, b: &Sums) -> Sums {
        let has = |sums: &Sums, loaded: bool| {
            sums.iter().flat_map(|sum| &sum.plus).any(|root| root.is_candidate() && root.is_loaded() == loaded)
        };
        let sums = self.sum(a, b, false);
        let trades = has(a, true) && has(b, false) || has(a, false) && has(b, true);
        if trades { self.union(&sums, &[Sum::of(Root::Data)]) } else { sums }
    }

    fn loaded(&self, graph: &mut Graph, index: u32, dword: u8, stack: &[Sum]) -> Sums {
        let site = &self.trace.sites[index as usize];
        let mut sums = Vec::new();
        for from in self.usable(site.address, site.address) {
            if from.is_within(Root::Private) {
                sums.extend(or_offset(stack.to_vec()));
                continue;
            }
            if from.is_within(Root::Shared) && !site.writes {
                sums.extend(self.found_in_shared(Places::in_site(graph, site, dword)));
                continue;
            }
            let root = if from.is_within(Root::Kernarg) {
                Root::Picked(index, dword)
            } else if from.is_within(Root::Runtime) {
                if self.runtime_is_closed && is_field(graph, site.address) { Root::Runtime } else { Root::Data }
            } else if site.writes || site.spaces == Spaces::LOCAL || from.is_within(Root::Shared) {
                Root::Data
            } else {
                Root::Loaded(index, dword)
            };
            sums.push(Sum::of(root));
        }
        self.normalize(sums)
    }

    /// The word of a packed struct whose high dword is put together from these parts of two aligned ones.
    fn packed_word(&self, graph: &Graph, parts: [Value; 2]) -> Option<Root> {
        let part = |wanted| {
            parts.into_iter().find_map(|part| {
                let Node::Binary(op, dword, by) = graph.node(part) else { return None };
                let Node::Arg(offset) = graph.node(dword) else { return None };
                Some((offset, graph.as_const(by).filter(|_| op == wanted)?))
            })
        };
        let (offset, shift) = part(Op::Shr).filter(|(_, shift)| matches!(shift, 8 | 16 | 24))?;
        if part(Op::Mul)? != (offset + 4, 1 << (32 - shift)) {
            return None;
        }
        self.word((offset + shift as u32 / 8).checked_sub(4)?)
    }

    /// What the eight bytes at `offset` of the argument segment may be.
    fn word(&self, offset: u32) -> Option<Root> {
        let Some(index) = self.kernel.arg_at(offset) else {
            let hidden = self.kernel.hidden.iter().find(|hidden| hidden.offset == offset && hidden.size == 8)?;
            let owned = !matches!(
                hidden.kind,
                Hidden::GlobalOffsetX | Hidden::GlobalOffsetY | Hidden::GlobalOffsetZ | Hidden::None | Hidden::Unknown
            );
            return owned.then_some(Root::Runtime);
        };
        let arg = &self.kernel.args[index];
        match arg.kind {
            _ if offset + 8 > arg.offset + arg.size => None,
            ArgKind::ByValue => Some(Root::Word(offset)),
            ArgKind::Sampler => Some(Root::Runtime),
            _ => Some(Root::Pointer(offset)),
        }
    }
}

/// Whether an address in the runtime's memory is a field of one of its structures. The host's answers to a kernel, which
/// may be any pointers, lie at an index instead.
fn is_field(graph: &mut Graph, address: Value) -> bool {
    let terms = high_terms(graph, address);
    terms.into_iter().all(|term| !matches!(graph.node(term), Node::Binary(..) | Node::Mix(..) | Node::Opaque))
}

impl Graph {
    /// What a value at the head of a loop is on entry and after an iteration, where that can happen.
    pub fn phi_inputs(&mut self, phi: u32) -> [Option<Value>; 2] {
        let phi = self.phis[phi as usize];
        [phi.initial, phi.next].map(|(value, known)| (known != Pred::FALSE).then(|| self.under(value, known)))
    }
}
