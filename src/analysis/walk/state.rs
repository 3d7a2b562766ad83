//! What the registers and the scratch slots hold at one point of the code.

use rustc_hash::FxHashMap;

use super::{Leaks, Walker};
use crate::analysis::graph::{Flags, Graph, Node, Pred, Value};
use crate::isa::Reg;

#[derive(Clone)]
pub struct State {
    /// That the wave is here. It holds in all lanes or in none.
    pub path: Pred,
    /// Cells past the end hold their initial value.
    pub cells: Vec<Value>,
}

impl Default for State {
    fn default() -> Self {
        Self { path: Pred::FALSE, cells: Vec::new() }
    }
}

/// Numbers the scalar registers, and then vector registers and dwords of scratch as they are met.
pub struct Cells {
    /// 0 for a register that has no cell yet.
    vectors: [u32; Reg::COUNT - Reg::V0.index()],
    slots: FxHashMap<u32, usize>,
    /// The cells of all scratch slots.
    pub scratch: Vec<usize>,
    pub initial: Vec<Value>,
    /// For each vector cell, the length of the graph when it was last written in lanes that [`Walker::writers`] does
    /// not list.
    pub written_throughout: Vec<u32>,
}

fn undefined(graph: &mut Graph, varying: Flags) -> Value {
    graph.fresh(Node::Undefined, varying | Flags::DATA, u32::MAX)
}

impl Cells {
    pub fn new(graph: &mut Graph) -> Self {
        let initial = (0..Reg::SCALARS).map(|_| undefined(graph, Flags::empty())).collect();
        Self {
            vectors: [0; _],
            slots: FxHashMap::default(),
            scratch: Vec::new(),
            initial,
            written_throughout: Vec::new(),
        }
    }
}

/// A vector register, or its copy in scratch, in whose lanes the compiler keeps scalars. It only ever stands in a cell
/// as a whole, never inside a formula.
#[derive(Clone, Copy)]
pub struct Spills {
    /// The register as a vector instruction sees it.
    pub vector: Value,
    pub lanes: [Option<Value>; 64],
}

impl Walker<'_> {
    #[inline]
    pub(super) fn cell(&mut self, reg: Reg) -> usize {
        let Some(vector) = reg.index().checked_sub(Reg::V0.index()) else { return reg.index() };
        if self.cells.vectors[vector] == 0 {
            self.cells.vectors[vector] = self.cells.initial.len() as u32;
            self.cells.initial.push(undefined(&mut self.graph, Flags::VARYING));
        }
        self.cells.vectors[vector] as usize
    }

    /// The cell for dword number `index` of the lane's scratch.
    pub(super) fn slot(&mut self, index: u32) -> usize {
        let private = self.leaked(Leaks::INDEXED);
        let Cells { slots, scratch, initial, .. } = &mut self.cells;
        *slots.entry(index).or_insert_with(|| {
            // A store at an unknown offset may already have reached it.
            let nothing = undefined(&mut self.graph, Flags::VARYING);
            initial.push(clobbered(&mut self.graph, nothing, private));
            scratch.push(initial.len() - 1);
            initial.len() - 1
        })
    }

    #[inline]
    pub(super) fn get(&self, cell: usize) -> Value {
        self.state.cells.get(cell).copied().unwrap_or_else(|| self.cells.initial[cell])
    }

    #[inline]
    pub(super) fn set(&mut self, cell: usize, value: Value) {
        if cell >= Reg::SCALARS {
            let written = &mut self.cells.written_throughout;
            written.resize(written.len().max(cell + 1), 0);
            written[cell] = self.graph.len();
        }
        self.put(cell, value);
    }

    /// Writes a cell of which each lane has its own copy, in the active lanes.
    #[inline]
    pub(super) fn write_lanes(&mut self, cell: usize, value: Value) {
        let exec = self.exec();
        let known = self.known(true);
        if exec == Pred::FALSE {
            return;
        }
        let merged = self.graph.merge(exec, value, self.vector_view(self.get(cell)));
        if self.writers.last() != Some(&known) {
            if !self.graph.implies(known, self.graph.live) {
                return self.set(cell, merged);
            }
            self.writers.push(known);
        }
        self.put(cell, merged);
    }

    #[inline]
    fn put(&mut self, cell: usize, value: Value) {
        if cell >= self.state.cells.len() {
            self.state.cells.extend_from_slice(&self.cells.initial[self.state.cells.len()..]);
        }
        self.state.cells[cell] = value;
        if cell & !1 == Reg::EXEC.index() {
            self.exec = None;
        }
    }

    /// Resets the scalar registers that have a bit in `dead`.
    pub(super) fn forget(&self, state: &mut State, dead: u128) {
        // In groups of 32, which the compiler turns into vector instructions.
        let groups = state.cells.chunks_mut(32).zip(self.cells.initial.chunks(32));
        let dead = [0, 32, 64, 96].map(|shift| (dead >> shift) as u32);
        for ((cells, initial), bits) in groups.zip(dead) {
            for (index, (cell, &initial)) in cells.iter_mut().zip(initial).enumerate() {
                *cell = if bits & 1 << index == 0 { *cell } else { initial };
            }
        }
    }

    /// Gives `state` every cell that has been met.
    pub(super) fn complete(&self, state: &mut State) {
        state.cells.extend_from_slice(&self.cells.initial[state.cells.len()..]);
    }

    #[inline]
    pub(super) fn spills_in(&self, value: Value) -> Option<&Spills> {
        if let Node::Spills(index) = self.graph.node(value) { Some(&self.spills[index as usize]) } else { None }
    }

    /// What a cell holds, as a vector instruction sees it.
    #[inline]
    pub(super) fn vector_view(&self, value: Value) -> Value {
        self.spills_in(value).map_or(value, |spills| spills.vector)
    }

    /// What a cell holds, lane by lane.
    pub(super) fn lane_view(&self, value: Value) -> Spills {
        self.spills_in(value).copied().unwrap_or(Spills { vector: value, lanes: [None; 64] })
    }

    pub(super) fn keep_spills(&mut self, spills: &Spills) -> Value {
        self.work += 8;
        self.spills.push(*spills);
        self.graph.fresh(Node::Spills(self.spills.len() as u32 - 1), Flags::VARYING, u32::MAX)
    }

    /// Lets every scratch slot hold what a store at an unknown offset wrote. Spilled scalars stay, since no array
    /// holds them.
    pub(super) fn clobber_scratch(&mut self) {
        self.work += self.cells.scratch.len() as u64 / 16;
        let private = self.leaked(Leaks::INDEXED);
        for index in 0..self.cells.scratch.len() {
            self.clobber(self.cells.scratch[index], private);
        }
    }

    /// The same for just the slots that a store at a known offset overlaps: one that is unaligned, or an atomic.
    pub(super) fn clobber_bytes(&mut self, offset: u32, bytes: u8) {
        let private = self.leaked(Leaks::INDEXED);
        for index in 0..(offset % 4 + u32::from(bytes)).div_ceil(4) {
            let cell = self.slot(offset / 4 + index);
            self.clobber(cell, private);
        }
    }

    fn clobber(&mut self, cell: usize, private: Flags) {
        let held = self.get(cell);
        let view = self.vector_view(held);
        if !matches!(self.graph.node(view), Node::Clobbered(_)) {
            let vector = clobbered(&mut self.graph, view, private);
            let value =
                if held == view { vector } else { self.keep_spills(&Spills { vector, ..self.lane_view(held) }) };
            self.set(cell, value);
        }
    }

    /// Renews what the scratch slots hold at first, after a walk has found new leaks.
    pub(super) fn reset_scratch(&mut self) {
        let private = self.leaked(Leaks::INDEXED);
        for &cell in &self.cells.scratch {
            let nothing = undefined(&mut self.graph, Flags::VARYING);
            self.cells.initial[cell] = clobbered(&mut self.graph, nothing, private);
        }
    }

    /// The state where two paths meet.
    pub(super) fn join(&mut self, mut first: State, mut second: State) -> State {
        self.complete(&mut first);
        self.complete(&mut second);
        self.work += first.cells.len() as u64 / 64;
        let path = self.graph.or(first.path, second.path);
        let cond = self.graph.logic.restrict(first.path, path);
        for (a, &b) in first.cells.iter_mut().zip(&second.cells).filter(|(a, b)| **a != **b) {
            if self.spills_in(*a).or(self.spills_in(b)).is_none() {
                *a = self.graph.join(cond, *a, b);
                continue;
            }
            let mut joined = self.lane_view(*a);
            let other = self.lane_view(b);
            let views = [joined.vector, other.vector];
            for (lane, theirs) in joined.lanes.iter_mut().zip(other.lanes).filter(|(lane, theirs)| **lane != *theirs) {
                let [a, b] = [(*lane, views[0]), (theirs, views[1])]
                    .map(|(held, view)| held.unwrap_or_else(|| self.graph.either(view, view, false)));
                *lane = Some(self.graph.join(cond, a, b));
            }
            joined.vector = self.graph.join(cond, views[0], views[1]);
            *a = self.keep_spills(&joined);
        }
        State { path, cells: first.cells }
    }
}

/// `value`, or what a store at an unknown offset wrote. `private` says whether that may be a private address: the flag
/// is set here because a choice or a loop that takes the value does not look inside it.
fn clobbered(graph: &mut Graph, value: Value, private: Flags) -> Value {
    let flags = graph.flags(value) & Flags::PRIVATE | private | Flags::VARYING | Flags::DATA | Flags::TAINTED;
    graph.fresh(Node::Clobbered(value), flags, u32::MAX)
}
