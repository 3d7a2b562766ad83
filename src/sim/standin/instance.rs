//! Executable graphs. Each is a copy of its original, under the same kind of handle.

use rustc_hash::{FxHashMap, FxHashSet};

use super::boundary::{Ptr, ensure, export};
use super::node::{self, Content};
use super::process::books;
use super::{Result, Simulator, graph, user_object};
use crate::hip::{Graph, GraphExec, GraphInstantiateParams, GraphNode, Status, Stream};
use crate::sim::runtime::{self, Action, Callback, Node, Work};

// `hipGraphInstantiateFlags`.
const AUTO_FREE: u64 = 1;
const UPLOAD: u64 = 2;
const DEVICE_LAUNCH: u64 = 4;
const NODE_PRIORITY: u64 = 8;

// `hipGraphExecUpdateResult`.
const UPDATED: u32 = 0;
const TOPOLOGY_CHANGED: u32 = 2;
const NODE_TYPE_CHANGED: u32 = 3;
const PARAMETERS_CHANGED: u32 = 5;

#[derive(Clone, Copy)]
struct Instance {
    flags: u64,
    /// The stream of its latest launch.
    launched_on: Option<Stream>,
}

#[derive(Default)]
pub struct Instances {
    by_handle: FxHashMap<GraphExec, Instance>,
    /// The graphs with memory nodes that have had the one instance that they may have.
    used_originals: FxHashSet<Graph>,
}

impl Instances {
    pub fn forget_original(&mut self, graph: Graph) {
        self.used_originals.remove(&graph);
    }

    fn get(&mut self, executable: GraphExec) -> Result<&mut Instance> {
        self.by_handle.get_mut(&executable).ok_or(Status::INVALID_VALUE)
    }
}

fn graph_of(executable: GraphExec) -> Result<Graph> {
    books().instances.get(executable)?;
    Ok(Graph(executable.0))
}

/// The node of an executable graph that was made from `original`.
fn node_of(sim: &Simulator, executable: GraphExec, original: GraphNode) -> Result<GraphNode> {
    sim.runtime.node(original)?;
    sim.runtime.node_in_copy(graph_of(executable)?, original)
}

fn instantiate(sim: &Simulator, out: Ptr<GraphExec>, original: Graph, flags: u64) -> Result {
    out.required()?;
    graph::nodes(sim, original)?;
    let has_memory_nodes = sim.runtime.view_graph(original, runtime::Graph::has_memory_nodes)?;
    if has_memory_nodes && !books().instances.used_originals.insert(original) {
        return Err(Status::NOT_SUPPORTED);
    }
    let executable = GraphExec(graph::copy(sim, original)?.0);
    books().instances.by_handle.insert(executable, Instance { flags, launched_on: None });
    out.write(executable)
}

fn instantiate_as_told(
    sim: &Simulator,
    out: Ptr<GraphExec>,
    graph: Graph,
    told: Ptr<GraphInstantiateParams>,
) -> Result {
    let mut given = told.read()?;
    let known = matches!(given.flags, 0 | AUTO_FREE | UPLOAD | DEVICE_LAUNCH | NODE_PRIORITY);
    let result = ensure(known).and_then(|()| instantiate(sim, out, graph, given.flags));
    given.err_node_out = GraphNode::NULL;
    given.result_out = result.is_err().into();
    told.write(given).and(result)
}

fn launch(sim: &Simulator, executable: GraphExec, stream: Stream) -> Result {
    let Instance { flags, launched_on } = *books().instances.get(executable)?;
    let stream = sim.stream(stream)?;
    let graph = Graph(executable.0);
    let may_allocate = flags & AUTO_FREE != 0 || launched_on.is_none() || !sim.runtime.holds_memory(graph)?;
    ensure(may_allocate)?;
    sim.runtime.launch_graph(graph, stream)?;
    books().instances.get(executable)?.launched_on = Some(stream);
    Ok(())
}

/// A launch that is still queued runs, and keeps the user objects until it has.
fn destroy(sim: &Simulator, executable: GraphExec) -> Result {
    let instance = books().instances.by_handle.remove(&executable).ok_or(Status::INVALID_VALUE)?;
    let graph = Graph(executable.0);
    graph::discard(sim, graph)?;
    let has_objects = books().user_objects.are_held_by(graph);
    let is_busy = |stream: &Stream| sim.runtime.pending(*stream).is_ok_and(|count| count > 0);
    if let Some(stream) = instance.launched_on.filter(|stream| has_objects && is_busy(stream)) {
        return sim.runtime.submit(stream, Work::Callback(Callback::new(move |_| user_object::release_all(graph))));
    }
    user_object::release_all(graph);
    Ok(())
}

fn nodes(sim: &Simulator, graph: Graph) -> Result<Vec<(GraphNode, Node)>> {
    graph::nodes(sim, graph)?.into_iter().map(|handle| Ok((handle, sim.runtime.node(handle)?))).collect()
}

/// Why one node cannot take the place of another. ROCm compares only how many nodes each follows.
fn objection(old: &Node, new: &Node) -> Option<u32> {
    if node::type_of(&old.action) != node::type_of(&new.action) {
        Some(NODE_TYPE_CHANGED)
    } else if Content::of(old).copy_kind() != Content::of(new).copy_kind() {
        Some(PARAMETERS_CHANGED)
    } else {
        (old.after.len() != new.after.len()).then_some(TOPOLOGY_CHANGED)
    }
}

/// Gives an executable graph the parameters of another of the same shape.
fn update(sim: &Simulator, executable: GraphExec, graph: Graph, culprit: Ptr<GraphNode>, verdict: Ptr<u32>) -> Result {
    ensure(!culprit.is_null() && !verdict.is_null())?;
    let fail = |node, why| culprit.write(node).and(verdict.write(why)).and(Err(Status::GRAPH_EXEC_UPDATE_FAILURE));
    let targets = nodes(sim, graph_of(executable)?)?;
    let sources = nodes(sim, graph)?;
    if targets.len() != sources.len() {
        return fail(GraphNode::NULL, TOPOLOGY_CHANGED);
    }
    for ((_, old), (source, new)) in targets.iter().zip(&sources) {
        if let Some(why) = objection(old, new) {
            return fail(*source, why);
        }
    }
    for ((target, _), (_, new)) in targets.iter().zip(&sources) {
        node::set(sim, *target, Content::of(new))?;
    }
    verdict.write(UPDATED)
}

/// Changes a node of an executable graph, as far as ROCm allows that.
pub fn set_node(sim: &Simulator, executable: GraphExec, original: GraphNode, new: Content) -> Result {
    let target = node_of(sim, executable, original)?;
    let old = Content::of(&sim.runtime.node(target)?);
    ensure(old.copy_kind() == new.copy_kind())?;
    match (&old.action, &new.action) {
        (Action::Work(Work::Fill(old)), Action::Work(Work::Fill(new))) => {
            let device = |address| sim.runtime.find(address).map(|found| found.device);
            let stays = device(old.to.address).is_none_or(|before| device(new.to.address) == Some(before));
            ensure(stays && (new.shape.height == 1 || new.shape == old.shape))?;
        }
        (Action::Child(old), Action::Child(new)) => {
            let types = |graph| -> Result<Vec<u32>> {
                Ok(nodes(sim, graph)?.iter().map(|(_, node)| node::type_of(&node.action)).collect())
            };
            if *new == sim.runtime.graph_of(original)? || types(*old)? != types(*new)? {
                return Err(Status::UNKNOWN);
            }
        }
        _ => {}
    }
    node::set(sim, target, new)
}

/// The node of an executable graph, if it is of a kind that can be turned off.
fn switchable(sim: &Simulator, executable: GraphExec, original: GraphNode) -> Result<GraphNode> {
    let action = sim.runtime.node(original)?.action;
    ensure(matches!(action, Action::Work(Work::Launch(_) | Work::Copy(_) | Work::Fill(_))))?;
    node_of(sim, executable, original)
}

pub fn install() {
    export!(hipGraphInstantiate, |sim, out, graph, _, _, _| instantiate(sim, out, graph, 0));
    export!(hipGraphInstantiateWithFlags, |sim, out, graph, flags| {
        ensure(matches!(flags, 0 | AUTO_FREE | NODE_PRIORITY))?;
        instantiate(sim, out, graph, flags)
    });
    export!(hipGraphInstantiateWithParams, instantiate_as_told);
    export!(hipGraphExecGetFlags, |_, executable, out| out.write(books().instances.get(executable)?.flags));
    export!(hipGraphExecUpdate, update);
    export!(hipGraphExecDestroy, destroy);
    export!(hipGraphUpload, |sim, executable, stream| {
        graph_of(executable)?;
        sim.runtime.stream_info(sim.stream(stream)?).map(drop)
    });
    export!(hipGraphLaunch, launch);
    export!(hipGraphLaunch_spt, |sim, executable, stream| launch(sim, executable, stream.or_per_thread()));

    export!(hipGraphNodeSetEnabled, |sim, executable, node, enabled| {
        sim.runtime.set_enabled(switchable(sim, executable, node)?, enabled != 0)
    });
    export!(hipGraphNodeGetEnabled, |sim, executable, node, out| {
        out.write(sim.runtime.node(switchable(sim, executable, node)?)?.enabled.into())
    });
}
