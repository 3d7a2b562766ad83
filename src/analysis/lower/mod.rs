//! Turns the accesses of a trace into a [`Program`].

mod continuation;
mod division;
mod guards;
mod loops;
mod terms;
mod waves;

use rustc_hash::FxHashMap;

use super::graph::{AtomId, Graph, Pace, Pred, Value};
use super::program::{Check, Gate, Program, Step, TermId, Tree, Use};
use super::walk::Trace;
use crate::code::Kernel;

/// An access to global memory with one origin, or as few as its address allows.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Access {
    pub group: usize,
    pub within: Option<usize>,
    pub base: Value,
    pub offset: i64,
    pub bytes: u32,
    pub guard: Pred,
    /// Whether to prove that it happens. It surely goes to global memory, and to all of its bytes.
    pub provable: bool,
}

/// What a tree is for.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Purpose {
    BoundAndProve,
    Prove,
}

/// Whose value a term stands for.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum View {
    /// The lane's, now.
    Own,
    /// Any lane's, in any iteration. Only its range means anything.
    Any,
}

#[derive(Clone, Copy, Default)]
struct Traits {
    /// A Bloom filter of the unknowns that the term depends on.
    unknowns: u32,
    /// Whether it depends on one in every launch, and not only in one arm of a choice.
    always_unknown: bool,
    height: u32,
}

struct Lowering<'a> {
    graph: &'a mut Graph,
    trace: &'a Trace,
    kernel: &'a Kernel,
    program: &'a mut Program,
    traits: Vec<Traits>,
    terms: FxHashMap<(Value, View), TermId>,
    /// No value that is older has a division in it.
    first_reciprocal: Option<Value>,
    /// The true quotient for each estimate of one.
    quotients: FxHashMap<(Value, View), TermId>,
    /// How deeply [`term`](Self::term) is nested.
    depth: u32,
    /// The values at loop heads whose range is being found.
    open_phis: Vec<Value>,
    loops: FxHashMap<(usize, Pace, View), u32>,
    checks: FxHashMap<AtomId, Option<Check>>,
    refined: FxHashMap<Pred, Pred>,
    /// The tree that is being built.
    steps: Vec<Step>,
    fork: Option<TermId>,
    routes: FxHashMap<guards::RouteKey, Vec<usize>>,
    children: FxHashMap<(usize, Gate), usize>,
}

/// Adds terms, loops and trees to a program that has its groups. `loads` are those of the `accesses` that may be sure.
pub fn lower(
    graph: &mut Graph,
    trace: &Trace,
    kernel: &Kernel,
    mut accesses: Vec<Access>,
    mut loads: Vec<Access>,
    program: &mut Program,
) {
    join_guards(graph, &mut accesses);
    join_neighbours(program, &mut accesses);
    join_guards(graph, &mut loads);
    let mut lowering = Lowering {
        first_reciprocal: division::first_reciprocal(graph),
        quotients: FxHashMap::default(),
        graph,
        trace,
        kernel,
        program,
        traits: Vec::new(),
        terms: FxHashMap::default(),
        depth: 0,
        open_phis: Vec::new(),
        loops: FxHashMap::default(),
        checks: FxHashMap::default(),
        refined: FxHashMap::default(),
        steps: Vec::new(),
        fork: None,
        routes: FxHashMap::default(),
        children: FxHashMap::default(),
    };
    lowering.program.accesses = lowering.tree(accesses, Purpose::BoundAndProve);
    // Code that cannot be followed may never come back.
    if !trace.hides_code() {
        lowering.program.sure_loads = lowering.tree(loads, Purpose::Prove);
    }
}

impl Lowering<'_> {
    fn tree(&mut self, accesses: Vec<Access>, purpose: Purpose) -> Tree {
        self.routes.clear();
        self.children.clear();
        self.steps.push(Step { gate: Gate::Open, uses: Vec::new(), children: Vec::new() });
        for access in accesses {
            let Access { group, offset, bytes, .. } = access;
            let address = self.term(access.base, View::Own);
            let is_known = !self.traits[address as usize].always_unknown;
            let can_be_sure = access.provable && is_known && !self.trace.may_stop_early;
            let may = if purpose == Purpose::Prove { Vec::new() } else { self.route(&access, address, false) };
            let sure = if can_be_sure { self.route(&access, address, true) } else { Vec::new() };
            for &step in may.iter().chain(sure.iter().filter(|step| !may.contains(step))) {
                let may = may.contains(&step);
                let sure = sure.contains(&step);
                self.steps[step].uses.push(Use { address, offset, bytes, group, may, sure });
            }
        }
        self.program.tree(std::mem::take(&mut self.steps), self.fork)
    }
}

/// What accesses have in common if they can be made one.
fn place(access: &Access) -> (usize, Option<usize>, Value, bool) {
    (access.group, access.within, access.base, access.provable)
}

/// Makes one access of those to the same bytes under different guards.
fn join_guards(graph: &mut Graph, accesses: &mut Vec<Access>) {
    accesses.sort_unstable();
    accesses.dedup_by(|next, kept| {
        let same = place(next) == place(kept) && (next.offset, next.bytes) == (kept.offset, kept.bytes);
        if same {
            kept.guard = graph.or(kept.guard, next.guard);
        }
        same
    });
}

/// Makes one access of neighbours under the same guard.
fn join_neighbours(program: &Program, accesses: &mut Vec<Access>) {
    accesses.sort_unstable_by_key(|access| (place(access), access.guard, access.offset));
    accesses.dedup_by(|next, kept| {
        // Reads are reported as ranges anyway, but the entries of a table must stay where they are.
        let gap = if program.groups[kept.group].writes { 0 } else { 1 << 16 };
        let distance = next.offset.saturating_sub(kept.offset);
        let joins = place(next) == place(kept) && next.guard == kept.guard && distance <= i64::from(kept.bytes) + gap;
        let joins = joins && distance < 1 << 30 && !program.groups[kept.group].is_table;
        if joins {
            kept.bytes = kept.bytes.max(distance as u32 + next.bytes);
        }
        joins
    });
}
