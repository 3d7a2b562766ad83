//! Captures and graphs. An executable graph's work is planned from the nodes that it was made of.

use std::mem::MaybeUninit;
use std::ops::Range;
use std::ptr;
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError};

use bytemuck::Zeroable;
use rustc_hash::{FxHashMap, FxHashSet};

use super::invocation::Invocation;
use super::launch::Launch;
use super::{pooling, room, unknown, work};
use crate::backend::Grid;
use crate::engine::{self, Block, Kernel};
use crate::hip::request::Request;
use crate::hip::{Graph, GraphExec, GraphNode, KernelNodeParams, MemsetParams, Status, Stream};
use crate::plan::{DeviceId, Use, Work};
use crate::shim::system::runtime::{self, real};
use crate::shim::{process, refusals, registry, streams};

/// `hipGraphNodeType`, as HIP 6 and 7 number it.
const KERNEL_NODE: u32 = 0;
const COPY_NODE: u32 = 1;
const FILL_NODE: u32 = 2;
const HOST_NODE: u32 = 3;
const CHILD_NODE: u32 = 4;
const EMPTY_NODE: u32 = 5;
/// Graphs that are nested deeper than this are not followed.
const DEEPEST: u32 = 8;

enum Node {
    Launch { kernel: Arc<Kernel>, grid: Grid, arguments: Vec<Block> },
    Fixed(Work),
    Child(Nodes),
}

struct Nodes {
    nodes: Vec<Node>,
    /// Whether each runs after the one before.
    is_chain: bool,
}

struct Plan {
    nodes: Nodes,
    device: DeviceId,
    /// Its work, and the engine's epoch in which that was found.
    work: Mutex<Option<(u64, Arc<Work>)>>,
}

/// The executable graphs whose nodes are known. Any other may do anything.
fn plans() -> MutexGuard<'static, FxHashMap<GraphExec, Arc<Plan>>> {
    static PLANS: LazyLock<Mutex<FxHashMap<GraphExec, Arc<Plan>>>> = LazyLock::new(Mutex::default);
    PLANS.lock().unwrap_or_else(PoisonError::into_inner)
}

pub fn forget_all() {
    plans().clear();
}

pub fn capture(invocation: &Invocation<'_>) -> Status {
    let stream = invocation.stream();
    if let Some(Request::hipStreamEndCapture { .. }) = invocation.request {
        let status = invocation.forward();
        if matches!(status, Status::SUCCESS | Status::STREAM_CAPTURE_INVALIDATED | Status::STREAM_CAPTURE_UNJOINED) {
            streams::remove_capture(stream);
        }
        return status;
    }
    pooling::empty_if_idle();
    if let Some(queue) = streams::queue(stream).filter(|_| !stream.is_null()) {
        let _relaxed = work::enter();
        let engine = process::start();
        let drained = if streams::has_captures() { Ok(()) } else { engine.before_captures() };
        if let Err(error) = drained.and_then(|()| engine.before_capture(queue)) {
            return refusals::refuse(&invocation.function.name, &error);
        }
    }
    streams::add_capture(stream);
    let status = invocation.forward();
    if status != Status::SUCCESS {
        streams::remove_capture(stream);
    }
    status
}

pub fn graph(invocation: &Invocation<'_>) -> Status {
    match invocation.request {
        Some(Request::hipGraphLaunch { graph_exec, .. }) => launch(invocation, graph_exec),
        Some(
            Request::hipGraphInstantiate { graph_exec, graph, .. }
            | Request::hipGraphInstantiateWithFlags { graph_exec, graph, .. }
            | Request::hipGraphInstantiateWithParams { graph_exec, graph, .. },
        ) => {
            let status = room::with_room(room::Amount::unknown(), || invocation.forward());
            // SAFETY: it writes a handle there.
            if let Some(made) = unsafe { invocation.written(graph_exec) } {
                plan(made, graph);
            }
            status
        }
        Some(Request::hipGraphExecDestroy { graph_exec }) => {
            plans().remove(&graph_exec);
            invocation.forward()
        }
        _ => unknown::unknown(invocation),
    }
}

/// A call that changes the executable graph which is its first parameter.
pub fn update(invocation: &Invocation<'_>) -> Status {
    unknown::prepare(invocation);
    if let Some(&changed) = invocation.words().first() {
        plans().remove(&GraphExec(changed as usize));
    }
    let status = invocation.forward();
    // A node that was disabled stays so, and may then not write what it surely would have.
    if let Some(Request::hipGraphNodeSetEnabled { .. }) = invocation.request {
        registry::lock().has_inexact_nodes = true;
    }
    if let Some(Request::hipGraphExecUpdate { graph_exec, graph, .. }) =
        invocation.request.filter(|_| status == Status::SUCCESS)
    {
        plan(graph_exec, graph);
    }
    status
}

fn plan(executable: GraphExec, graph: Graph) {
    let device = runtime::current_device();
    let is_readable = process::has_had_buffers()
        && runtime::known_platform().is_some_and(|platform| platform.major >= 6)
        && !registry::lock().has_inexact_nodes
        && runtime::may_fail_quietly();
    let nodes = is_readable.then(|| read_nodes(graph, device, DEEPEST)).flatten();
    if is_readable {
        runtime::clear_error();
    }
    match nodes {
        Some(nodes) => plans().insert(executable, Arc::new(Plan { nodes, device, work: Mutex::new(None) })),
        None => plans().remove(&executable),
    };
}

/// A graph's nodes, if all are of kinds that are understood.
fn read_nodes(graph: Graph, device: DeviceId, depth: u32) -> Option<Nodes> {
    let mut count = 0;
    // SAFETY: it writes one number.
    unsafe { real!(hipGraphGetNodes(graph, ptr::null_mut(), &mut count)) }.result().ok()?;
    let mut handles = vec![GraphNode::NULL; count];
    // SAFETY: there is room for that many.
    unsafe { real!(hipGraphGetNodes(graph, handles.as_mut_ptr(), &mut count)) }.result().ok()?;
    let chain = as_chain(graph, &handles);
    let nodes = chain.as_ref().unwrap_or(&handles).iter().map(|node| read_node(*node, device, depth));
    Some(Nodes { nodes: nodes.collect::<Option<_>>()?, is_chain: chain.is_some() })
}

/// The nodes in order, if each has to follow the one before.
fn as_chain(graph: Graph, nodes: &[GraphNode]) -> Option<Vec<GraphNode>> {
    let mut count = 0;
    // SAFETY: it writes one number.
    unsafe { real!(hipGraphGetEdges(graph, ptr::null_mut(), ptr::null_mut(), &mut count)) }.result().ok()?;
    (count != 0 && count + 1 == nodes.len()).then_some(())?;
    let mut from = vec![GraphNode::NULL; count];
    let mut to = vec![GraphNode::NULL; count];
    // SAFETY: there is room for that many.
    unsafe { real!(hipGraphGetEdges(graph, from.as_mut_ptr(), to.as_mut_ptr(), &mut count)) }.result().ok()?;
    let followers: FxHashSet<_> = to.iter().copied().collect();
    let next: FxHashMap<_, _> = from.into_iter().zip(to).collect();
    let first = nodes.iter().copied().find(|node| !followers.contains(node));
    let chain: Vec<_> = std::iter::successors(first, |node| next.get(node).copied()).take(nodes.len()).collect();
    (chain.len() == nodes.len()).then_some(chain)
}

fn read_node(node: GraphNode, device: DeviceId, depth: u32) -> Option<Node> {
    let mut kind = u32::MAX;
    // SAFETY: it writes one integer.
    unsafe { real!(hipGraphNodeGetType(node, &mut kind)) }.result().ok()?;
    match kind {
        KERNEL_NODE => read_launch(node, device),
        // What HIP says of these does not always give all their bytes: it leaves out a linear copy, and a fill's depth.
        COPY_NODE => Some(Node::Fixed(Work::reaching([(0..u64::MAX, Use::READ | Use::WRITE)]))),
        FILL_NODE => Some(Node::Fixed(Work::reaching([(fill_bounds(node).unwrap_or(0..u64::MAX), Use::WRITE)]))),
        HOST_NODE => Some(Node::Fixed(Work { may_wait: true, ..Work::default() })),
        EMPTY_NODE => Some(Node::Fixed(Work::default())),
        CHILD_NODE => {
            let mut child = Graph::NULL;
            // SAFETY: it writes one handle.
            unsafe { real!(hipGraphChildGraphNodeGetGraph(node, &mut child)) }.result().ok()?;
            read_nodes(child, device, depth.checked_sub(1)?).map(Node::Child)
        }
        _ => None,
    }
}

/// From where a fill starts to the end of that allocation.
fn fill_bounds(node: GraphNode) -> Option<Range<u64>> {
    let mut params = MaybeUninit::<MemsetParams>::zeroed();
    // SAFETY: it fills the structure, of which zeros are a value.
    let start = unsafe {
        real!(hipGraphMemsetNodeGetParams(node, params.as_mut_ptr())).result().ok()?;
        params.assume_init().dst as u64
    };
    let [region] = process::start().regions_at([start]);
    Some(start..region?.allocation.end)
}

fn read_launch(node: GraphNode, device: DeviceId) -> Option<Node> {
    let mut params = MaybeUninit::<KernelNodeParams>::zeroed();
    // SAFETY: it fills the structure, of which zeros are a value.
    let params = unsafe {
        real!(hipGraphKernelNodeGetParams(node, params.as_mut_ptr())).result().ok()?;
        params.assume_init()
    };
    let launch = Launch::new(
        params.func as u64,
        params.grid_dim,
        params.block_dim,
        Stream::NULL,
        params.kernel_params,
        params.extra,
    );
    let kernel = registry::kernel(launch.handle, device)?;
    let mut arguments = vec![Block::zeroed(); kernel.layout.blocks()];
    // SAFETY: there is room, and the pointers lead to the node's own copy of its arguments.
    unsafe { launch.pack(&kernel, &mut arguments) }.then(|| Node::Launch {
        kernel: kernel.clone(),
        grid: launch.grid,
        arguments,
    })
}

impl Nodes {
    fn work(&self, device: DeviceId) -> Work {
        let pieces = self.nodes.iter().map(|node| match node {
            Node::Launch { kernel, grid, arguments } => {
                process::start().work_of(engine::Launch::new(kernel, grid, arguments), device)
            }
            Node::Fixed(work) => work.clone(),
            Node::Child(nodes) => nodes.work(device),
        });
        if self.is_chain { Work::sequence(pieces) } else { pieces.fold(Work::default(), Work::join) }
    }
}

impl Plan {
    fn work(&self) -> Arc<Work> {
        let epoch = process::start().epoch();
        let mut known = self.work.lock().unwrap_or_else(PoisonError::into_inner);
        known.take_if(|(found_in, _)| *found_in != epoch);
        known.get_or_insert_with(|| (epoch, Arc::new(self.nodes.work(self.device)))).1.clone()
    }
}

fn launch(invocation: &Invocation<'_>, executable: GraphExec) -> Status {
    let engine = process::start();
    let queue = streams::queue(invocation.stream());
    let plan = plans().get(&executable).cloned();
    let work = match plan.filter(|plan| queue.is_some_and(|queue| engine.device_of(queue) == plan.device)) {
        Some(plan) => plan.work(),
        None => {
            // It may record any event.
            engine.with_events(|order| order.forget_records());
            Arc::new(Work::unknown())
        }
    };
    work::submit_on(invocation, queue, &work, &mut || invocation.forward())
}
