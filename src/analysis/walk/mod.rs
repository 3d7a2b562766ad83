//! Follows one arbitrary lane through a kernel and all that it calls, and records its accesses as formulas.

mod alu;
mod buffer;
mod entry;
mod gfx1250;
mod guards;
mod integer;
mod lanes;
mod loops;
mod memory;
mod operands;
mod skipping;
mod state;
#[cfg(test)]
mod tests;

use std::ops::Range;
use std::rc::Rc;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use self::gfx1250::WaveConstants;
pub use self::guards::walk_alone;
use self::lanes::Indexing;
use self::loops::Invariant;
use self::skipping::can_be_skipped;
use self::state::{Cells, Spills, State};
use super::flow::Function;
use super::graph::{Flags, Graph, Node, Pred, Value};
use super::{Cause, Obstacle, WORK_LIMIT};
use crate::code::{Access, Descriptor, Image, Kernel, Spaces};
use crate::isa::{Callee, Condition, Decoder, Inst, Kind, Operand};

/// How deeply calls may nest.
const CALL_DEPTH: usize = 48;
/// How many functions one call may choose between.
const CALLEES: usize = 16;
/// Where a return leads, in place of a block.
const RETURN: usize = usize::MAX;

/// All that a kernel does to memory.
#[derive(Default)]
pub struct Trace {
    pub sites: Vec<Site>,
    /// Dwords that are stored and may be part of an address.
    pub stored: Vec<(Value, Sink)>,
    /// Where each dword that is loaded from LDS lies.
    pub shared_loads: Vec<SharedAddress>,
    /// Values that go into float arithmetic and may be part of an address.
    pub float_inputs: Vec<Value>,
    pub gaps: Vec<Gap>,
    pub loops: Vec<Loop>,
    /// Conditions under which the wave ends the launch with a fault.
    pub faults: Vec<Pred>,
    /// Whether a wave may end inside a call, so that what follows is not sure to run.
    pub may_stop_early: bool,
    /// Whether the code obtains the private aperture.
    pub private_cast: bool,
    /// Where flat addresses in scratch may get to.
    pub leaks: Leaks,
}

impl Trace {
    /// Whether the walk had to stop on some path.
    pub fn hides_code(&self) -> bool {
        self.gaps.iter().any(|gap| gap.cause.obstacle.hides_code())
    }
}

/// A place where the code may access any global memory: an access that is not modelled, or code that cannot be followed.
pub struct Gap {
    pub cause: Cause,
    pub access: Access,
    /// When the wave gets there.
    pub guard: Pred,
    /// The innermost loop around it.
    pub within: Option<usize>,
}

/// One access, in one chain of calls.
#[derive(Clone, Copy)]
pub struct Site {
    pub at: u64,
    pub inst: Inst,
    /// A flat address.
    pub address: Value,
    pub bytes: u32,
    /// The first dword that it loads. The others follow in order.
    pub loaded: Value,
    /// When the lane makes it.
    pub guard: Pred,
    /// When the lane is active there. A scalar load is made for the other lanes too.
    pub active: Pred,
    /// The innermost loop around it.
    pub within: Option<usize>,
    pub reads: bool,
    pub writes: bool,
    /// The memories that the instruction can reach at all.
    pub spaces: Spaces,
    /// Whether the hardware rounds the address down to a dword.
    pub rounded: bool,
    /// Whether it goes through a buffer descriptor, so that a load may give zero in place of what memory holds.
    pub range_checked: bool,
    /// Whether it is a flat atomic from which a test keeps private addresses away.
    pub guarded: bool,
}

impl Site {
    pub fn is_atomic(&self) -> bool {
        self.reads && self.writes
    }

    pub fn may_be_private(&self, graph: &Graph) -> bool {
        self.spaces.contains(Spaces::PRIVATE) && graph.has(self.address, Flags::PRIVATE)
    }
}

/// Where a dword is stored.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Sink {
    /// Where the site with this index leads, in the dword with this number.
    Site(usize, u8),
    /// In scratch, at a known offset.
    Slot,
    /// In LDS.
    Shared(SharedAddress),
    /// At an address that is not modelled, or in part of a dword of LDS.
    Elsewhere,
}

/// An offset from what a register holds in some lanes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct SharedAddress {
    pub held: Value,
    pub lanes: Pred,
    pub offset: i32,
}

/// A loop, in one chain of calls.
#[derive(Clone, Copy)]
pub struct Loop {
    pub parent: Option<usize>,
    /// Values born from here on may differ between iterations.
    pub first: u32,
    /// The lanes that entered it.
    pub entered: Pred,
    /// That a lane which entered has not left.
    pub remains: Pred,
    /// That the wave goes round again.
    pub wave_repeats: Pred,
    /// That a lane which has not left goes round again.
    pub lane_repeats: Pred,
    /// Whether its body fences or sleeps, outside inner loops.
    pub fences: bool,
}

bitflags::bitflags! {
    /// Places that may hold a flat address in scratch.
    #[derive(Clone, Copy, Default, PartialEq, Eq)]
    pub struct Leaks: u8 {
        /// Global memory or LDS.
        const MEMORY = 1;
        /// Scratch.
        const STACK = 2;
        /// Scratch, at an unknown offset.
        const INDEXED = 4;
    }
}

/// States on their way to blocks.
type Edges = Vec<(usize, State)>;
type Outcome<T> = Result<T, Cause>;

/// One call of a function.
struct Frame<'f> {
    function: &'f Function,
    /// Identifies the chain of calls.
    chain: u32,
    /// The address that it returns to.
    link: Option<u64>,
    /// The states that have arrived at each block.
    waiting: Vec<Option<State>>,
}

struct Walker<'a> {
    graph: Graph,
    trace: Trace,
    kernel: &'a Kernel,
    descriptor: &'a Descriptor,
    image: &'a Image,
    decoder: Decoder,
    functions: FxHashMap<u64, Rc<Function>>,
    /// The entries of the functions being run.
    calls: Vec<u64>,
    /// The number of each chain of calls, by its caller's chain, the call's address and the callee.
    chains: FxHashMap<(u32, u64, u64), u32>,
    /// What last held at the head of each loop, by chain and block. A new run of the loop starts from it.
    invariants: FxHashMap<(u32, usize), Invariant>,
    /// The innermost loop that is being run.
    within: Option<usize>,
    cells: Cells,
    spills: Vec<Spills>,
    state: State,
    /// The lane's bit in the execution mask, and the same together with the path, while neither changes.
    exec: Option<(Pred, Pred)>,
    /// The sets of lanes that have written vector cells, in order.
    writers: Vec<Pred>,
    /// The leaks that the walk so far has taken not to happen. If one then does, the walk starts again.
    assumed_absent: Leaks,
    /// Set while gfx9's indexing mode is on.
    indexing: Option<Indexing>,
    wave_constants: Option<WaveConstants>,
    /// That vector instructions are being skipped.
    skipping: Pred,
    work: u64,
    /// Whether one function is being walked, without its callers and callees.
    alone: bool,
}

/// Walks a kernel. It fails if the kernel cannot be decoded, or takes too long.
pub fn walk(kernel: &Kernel, descriptor: &Descriptor, image: &Image) -> Outcome<(Graph, Trace)> {
    let mut walker = Walker::new(kernel, descriptor, image)?;
    loop {
        let start = walker.entry_state();
        walker.run_function(descriptor.start(), 0, None, start)?;
        if !walker.trace.leaks.intersects(walker.assumed_absent) {
            return Ok((walker.graph, walker.trace));
        }
        walker.assumed_absent = Leaks::empty();
        walker.trace = Trace { leaks: walker.trace.leaks, loops: walker.trace.loops, ..Trace::default() };
        walker.reset_scratch();
    }
}

impl<'a> Walker<'a> {
    fn new(kernel: &'a Kernel, descriptor: &'a Descriptor, image: &'a Image) -> Outcome<Self> {
        let decoder = Decoder::new(image.target(), descriptor.wave_size);
        let mut graph = Graph::new(descriptor.wave_size == 64);
        Ok(Walker {
            cells: Cells::new(&mut graph),
            graph,
            trace: Trace::default(),
            kernel,
            descriptor,
            image,
            decoder: decoder.ok_or(Cause::whole(Obstacle::NoDecoder(image.target().processor)))?,
            functions: FxHashMap::default(),
            calls: Vec::new(),
            chains: FxHashMap::default(),
            invariants: FxHashMap::default(),
            within: None,
            spills: Vec::new(),
            state: State::default(),
            exec: None,
            writers: Vec::new(),
            assumed_absent: Leaks::empty(),
            indexing: None,
            wave_constants: None,
            skipping: Pred::FALSE,
            work: 0,
            alone: false,
        })
    }

    /// The state in which the function returns, if it does.
    fn run_function(&mut self, entry: u64, chain: u32, link: Option<u64>, state: State) -> Outcome<Option<State>> {
        let function = match self.functions.get(&entry) {
            Some(function) => Rc::clone(function),
            None => {
                let function = Rc::new(Function::read(self.image, &self.decoder, entry).map_err(Cause::whole)?);
                self.work += function.code.len() as u64;
                self.functions.insert(entry, Rc::clone(&function));
                function
            }
        };
        let mut frame = Frame { function: &function, chain, link, waiting: vec![None; function.blocks.len()] };
        frame.waiting[0] = Some(state);
        self.calls.push(entry);
        let returns = self.run_span(&mut frame, 0..function.blocks.len(), false)?;
        self.calls.pop();
        Ok(returns.into_iter().map(|(_, state)| state).reduce(|a, b| self.join(a, b)))
    }

    /// Runs some blocks once each, and their loops to the end. With `is_body`, the first block heads the loop that is
    /// being run. Returns the edges that lead back to it or out of the span.
    fn run_span(&mut self, frame: &mut Frame<'_>, span: Range<usize>, is_body: bool) -> Outcome<Edges> {
        let mut leaving = Edges::new();
        let mut edges = Edges::new();
        let mut block = span.start;
        self.work += span.len() as u64 / 4;
        while block < span.end {
            let loop_end = frame.function.blocks[block].loop_end.filter(|_| !is_body || block != span.start);
            if let Some(end) = loop_end {
                self.run_loop(frame, block..end, &mut edges)?;
            } else if let Some(state) = frame.waiting[block].take() {
                let path = state.path;
                if let Err(cause) = self.run_block(frame, block, state, &mut edges) {
                    self.abandon_path(path, cause)?;
                }
                for (to, state) in edges.iter_mut().filter(|edge| edge.0 != RETURN) {
                    self.forget(state, !frame.function.blocks[*to].live);
                }
            }
            block = loop_end.unwrap_or(block + 1);
            for (to, state) in edges.drain(..) {
                if (block..span.end).contains(&to) {
                    self.arrive(&mut frame.waiting[to], state);
                } else {
                    leaving.push((to, state));
                }
            }
        }
        Ok(leaving)
    }

    /// Ends a path in a gap, so that only the launches which can take it are unknown.
    fn abandon_path(&mut self, path: Pred, cause: Cause) -> Outcome<()> {
        if self.alone || cause.obstacle == Obstacle::WorkLimit {
            return Err(cause);
        }
        self.indexing = None;
        self.skipping = Pred::FALSE;
        self.trace.gaps.push(Gap { cause, access: Access::ReadWrite, guard: path, within: self.within });
        Ok(())
    }

    fn arrive(&mut self, place: &mut Option<State>, state: State) {
        *place = Some(match place.take() {
            Some(earlier) => self.join(earlier, state),
            None => state,
        });
    }

    fn run_block(&mut self, frame: &Frame<'_>, index: usize, state: State, edges: &mut Edges) -> Outcome<()> {
        let block = &frame.function.blocks[index];
        self.resume(state);
        for (at, inst) in &frame.function.code[block.code.clone()] {
            let fail = |obstacle| Cause::at(*at, inst, obstacle);
            let next = at + u64::from(inst.len);
            self.work += 1;
            if self.work + (self.graph.logic.work + u64::from(self.graph.len())) / 2 > WORK_LIMIT {
                return Err(fail(Obstacle::WorkLimit));
            }
            match &inst.kind {
                _ if self.skipping != Pred::FALSE && !can_be_skipped(inst) => {
                    return Err(fail(Obstacle::UnknownInstruction));
                }
                Kind::Alu(alu) => self.compute(alu, next).ok_or_else(|| fail(Obstacle::UnknownInstruction))?,
                Kind::Pair(pair) => self.compute_pair(pair, next).ok_or_else(|| fail(Obstacle::UnknownInstruction))?,
                Kind::SkipVectors { bits, index } => self.set_skipping(*bits, *index),
                Kind::SetRegister { field, src } if self.may_change_execution(*field, *src) => {
                    return Err(fail(Obstacle::UnknownInstruction));
                }
                Kind::Matrix(matrix) => self.unmodelled(*at, inst, &matrix.opaque()),
                Kind::Memory(memory) => self.access(*at, inst, memory),
                Kind::Opaque(opaque) => self.unmodelled(*at, inst, opaque),
                Kind::GetRegister { field, dst } => self.get_register(*field, *dst),
                Kind::IndexOn { index, source, destination } => self.start_indexing(*index, *source, *destination),
                Kind::IndexOff => self.indexing = None,
                Kind::Branch { condition, .. } => {
                    let taken = match *condition {
                        Condition::Always => Pred::TRUE,
                        Condition::Zero(operand) => !self.is_nonzero(operand),
                        Condition::NonZero(operand) => self.is_nonzero(operand),
                    };
                    let path = self.graph.and(self.state.path, taken);
                    self.state.path = self.graph.and(self.state.path, !taken);
                    if let Some(to) = block.target.filter(|_| path != Pred::FALSE) {
                        self.work += self.state.cells.len() as u64 / 32;
                        edges.push((to, State { path, cells: self.state.cells.clone() }));
                    }
                }
                Kind::Jump(_) if self.alone && block.target.is_none() => self.leave(Some(RETURN), edges),
                Kind::Call { link, .. } if self.alone => self.call_anything(*link),
                Kind::Jump(operand) => {
                    let targets = self.targets(*operand).ok_or_else(|| fail(Obstacle::UnknownCallee))?;
                    let to = match (&*targets, block.target) {
                        (&[only], _) if Some(only) == frame.link => RETURN,
                        (&[only], Some(to)) if only == frame.function.address(to) => to,
                        _ => self.call(frame, (*at, inst), &targets, frame.link).map(|()| RETURN)?,
                    };
                    self.leave(Some(to), edges);
                }
                Kind::Call { target, link } => {
                    let targets = match *target {
                        Callee::Address(address) => SmallVec::from_elem(address, 1),
                        Callee::Register(operand) => {
                            self.targets(operand).ok_or_else(|| fail(Obstacle::UnknownCallee))?
                        }
                    };
                    let address = self.graph.image(next);
                    self.write(*link, address);
                    self.call(frame, (*at, inst), &targets, Some(next))?;
                }
                Kind::End => self.trace.may_stop_early |= frame.link.is_some(),
                Kind::Trap(2) | Kind::Halt if self.within.is_none() => self.trace.faults.push(self.state.path),
                Kind::Unknown => return Err(fail(Obstacle::UnknownInstruction)),
                Kind::Trap(_)
                | Kind::Halt
                | Kind::Barrier { .. }
                | Kind::GridBarrier { .. }
                | Kind::Message(_)
                | Kind::SetRegister { .. }
                | Kind::Nop => {}
                Kind::Sleep | Kind::Fence => {
                    if let Some(index) = self.within {
                        self.trace.loops[index].fences = true;
                    }
                }
            }
            if self.state.path == Pred::FALSE {
                break;
            }
        }
        // These modes are not part of the state, so they must end in the block in which they began.
        if self.indexing.is_some() || self.skipping != Pred::FALSE {
            return Err(Cause::whole(Obstacle::UnknownInstruction));
        }
        self.leave(block.next, edges);
        Ok(())
    }

    fn resume(&mut self, state: State) {
        self.state = state;
        self.exec = None;
    }

    fn leave(&mut self, to: Option<usize>, edges: &mut Edges) {
        let state = std::mem::take(&mut self.state);
        edges.extend(to.filter(|_| state.path != Pred::FALSE).map(|to| (to, state)));
    }

    /// The addresses in the code object that a register pair may hold, if it holds nothing else.
    fn targets(&mut self, operand: Operand) -> Option<SmallVec<[u64; 2]>> {
        let mut open = vec![self.fetch(operand, self.state.path)];
        let mut targets = SmallVec::new();
        for _ in 0..4 * CALLEES {
            let Some(value) = open.pop() else { return Some(targets) };
            let low = self.graph.low(value);
            match self.graph.node(low) {
                Node::ImageLow(address) if targets.contains(&address.into()) => {}
                Node::ImageLow(address) => targets.push(address.into()),
                Node::Select(_, a, b) | Node::Merge(_, a, b) => open.extend([a, b]),
                Node::Elsewhere(value) => open.push(value),
                _ => return None,
            }
        }
        None
    }

    /// Runs one of `targets`, and goes on in the state in which it returns.
    fn call(&mut self, frame: &Frame<'_>, (at, inst): (u64, &Inst), targets: &[u64], link: Option<u64>) -> Outcome<()> {
        let mut before = std::mem::take(&mut self.state);
        let mut after = None;
        for (index, &entry) in targets.iter().enumerate() {
            if self.calls.contains(&entry) {
                return Err(Cause::at(at, inst, Obstacle::Recursion));
            }
            if self.calls.len() == CALL_DEPTH {
                return Err(Cause::at(at, inst, Obstacle::WorkLimit));
            }
            let chosen = if index + 1 == targets.len() { Pred::TRUE } else { self.graph.free_atom() };
            let state = State { path: self.graph.and(before.path, chosen), cells: before.cells.clone() };
            before.path = self.graph.and(before.path, !chosen);
            let unused = self.chains.len() as u32 + 1;
            let chain = *self.chains.entry((frame.chain, at, entry)).or_insert(unused);
            if let Some(returned) = self.run_function(entry, chain, link, state)? {
                self.arrive(&mut after, returned);
            }
        }
        self.resume(after.unwrap_or_default());
        Ok(())
    }

    /// `PRIVATE` if a flat address in scratch may have got to one of `places`.
    fn leaked(&mut self, places: Leaks) -> Flags {
        if self.trace.leaks.intersects(places) {
            return Flags::PRIVATE;
        }
        self.assumed_absent |= places;
        Flags::empty()
    }
}
