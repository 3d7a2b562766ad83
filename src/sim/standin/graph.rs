//! Capturing, inspecting, instantiating and launching graphs.

use std::ffi::c_void;
use std::fmt::Write;
use std::os::unix::ffi::OsStrExt;

use rustc_hash::FxHashMap;

use super::boundary::{Ptr, ensure, export};
use super::process::books;
use super::{Result, Simulator, node, thread};
use crate::hip::flags::CAPTURE_MODE_RELAXED;
use crate::hip::{CaptureStatus, Graph, GraphExec, GraphNode, Status, Stream};
use crate::sim::runtime::{Action, CaptureInfo};

// `hipGraphExecUpdateResult`.
const UPDATED: u32 = 0;
const TOPOLOGY_CHANGED: u32 = 2;
const NODE_TYPE_CHANGED: u32 = 3;

#[derive(Default)]
pub struct Instances {
    /// The flags of each executable graph, which is a copy of its original under the same kind of handle.
    flags: FxHashMap<GraphExec, u64>,
    /// What `hipGraphKernelNodeGetParams` last pointed to for a node: the arguments, and the address of each.
    pub arguments: FxHashMap<GraphNode, (Vec<u8>, Vec<usize>)>,
}

/// The graph behind an executable one.
pub fn instance(executable: GraphExec) -> Result<Graph> {
    ensure(books().graphs.flags.contains_key(&executable)).map(|()| Graph(executable.0))
}

fn instantiate(sim: &Simulator, out: Ptr<GraphExec>, graph: Graph, flags: u64) -> Result {
    out.required()?;
    sim.runtime.view_graph(graph, |graph| graph.order())??;
    let executable = GraphExec(sim.runtime.clone_graph(graph)?.0);
    books().graphs.flags.insert(executable, flags);
    out.write(executable)
}

fn nodes(sim: &Simulator, graph: Graph) -> Result<Vec<GraphNode>> {
    sim.runtime.view_graph(graph, |graph| graph.nodes.keys().copied().collect())
}

fn edges(sim: &Simulator, graph: Graph) -> Result<Vec<(GraphNode, GraphNode)>> {
    sim.runtime.view_graph(graph, |graph| graph.edges().collect())
}

fn destroy(sim: &Simulator, graph: Graph) -> Result {
    let nodes = nodes(sim, graph)?;
    let mut books = books();
    nodes.iter().for_each(|node| _ = books.graphs.arguments.remove(node));
    sim.runtime.destroy_graph(graph)
}

/// Gives an executable graph the parameters of another of the same shape. Nodes are paired by age.
fn update(sim: &Simulator, executable: GraphExec, graph: Graph, culprit: Ptr<GraphNode>, verdict: Ptr<u32>) -> Result {
    let fail = |node, why| {
        culprit.offer(node);
        verdict.write(why).and(Err(Status::GRAPH_EXEC_UPDATE_FAILURE))
    };
    let (old, new) = (nodes(sim, instance(executable)?)?, nodes(sim, graph)?);
    if old.len() != new.len() {
        return fail(GraphNode::NULL, TOPOLOGY_CHANGED);
    }
    let ranks = |all: &[GraphNode], after: &[GraphNode]| {
        after.iter().map(|node| all.binary_search(node)).collect::<std::collections::BTreeSet<_>>()
    };
    let mut actions = Vec::new();
    for (&target, &source) in old.iter().zip(&new) {
        let (before, after) = (sim.runtime.node(target)?, sim.runtime.node(source)?);
        if ranks(&old, &before.after) != ranks(&new, &after.after) {
            return fail(source, TOPOLOGY_CHANGED);
        }
        if node::type_of(&before.action) != node::type_of(&after.action) {
            return fail(source, NODE_TYPE_CHANGED);
        }
        actions.push((target, after.action));
    }
    verdict.write(UPDATED)?;
    actions.into_iter().try_for_each(|(node, action)| sim.runtime.set_action(node, action))
}

/// HIP's way to return a list: the count alone if there is no array; else what fits, with nulls after it.
fn list(out: Ptr<GraphNode>, count: Ptr<usize>, nodes: &[GraphNode]) -> Result {
    if out.is_null() {
        return count.write(nodes.len());
    }
    let room = count.read()?;
    (0..room).try_for_each(|index| out.at(index).write(nodes.get(index).copied().unwrap_or_default()))?;
    count.write(room.min(nodes.len()))
}

fn set_edges(sim: &Simulator, graph: Graph, ends: [Ptr<GraphNode>; 2], count: usize, present: bool) -> Result {
    let [from, to] = ends.map(|nodes| nodes.read_all(count));
    from?.into_iter().zip(to?).try_for_each(|(from, to)| sim.runtime.set_edge(graph, from, to, present))
}

fn capture_info(sim: &Simulator, stream: Stream, status: Ptr<CaptureStatus>, id: Ptr<u64>) -> Result<CaptureInfo> {
    let info = sim.runtime.capture_info(sim.stream(stream)?)?;
    status.write(info.status)?;
    if info.status == CaptureStatus::ACTIVE {
        id.offer(info.graph.0 as u64);
    }
    Ok(info)
}

fn offer_capture(info: CaptureInfo, graph: Ptr<Graph>, after: Ptr<*const GraphNode>, count: Ptr<usize>) {
    graph.offer(info.graph);
    count.offer(info.after.len());
    thread::with(|thread| {
        thread.capture_nodes = info.after;
        after.offer(thread.capture_nodes.as_ptr());
    });
}

fn end_capture(sim: &Simulator, stream: Stream, out: Ptr<Graph>) -> Result {
    out.write(Graph::NULL)?;
    out.write(sim.runtime.end_capture(sim.stream(stream)?)?)
}

fn dot(sim: &Simulator, graph: Graph) -> Result<String> {
    let mut text = String::from("digraph dot {\n");
    for handle in nodes(sim, graph)? {
        let kind = node::TYPE_NAMES[node::type_of(&sim.runtime.node(handle)?.action) as usize];
        writeln!(text, "  node{} [label=\"{kind}\"];", handle.0).expect("strings grow");
    }
    for (from, to) in edges(sim, graph)? {
        writeln!(text, "  node{} -> node{};", from.0, to.0).expect("strings grow");
    }
    Ok(text + "}\n")
}

fn graph_memory(sim: &Simulator, device: i32, out: Ptr<c_void>) -> Result {
    let (device, all) = (sim.device(device)?, sim.runtime.allocations());
    let own = all.iter().filter(|a| a.device == device && a.kind == crate::sim::runtime::AllocationKind::Graph);
    out.cast().write(own.map(|allocation| allocation.size).sum::<u64>())
}

pub fn install() {
    export!(hipStreamBeginCapture, |sim, stream, mode| {
        sim.runtime.begin_capture(sim.stream(stream)?, mode, None, Vec::new())
    });
    export!(hipStreamBeginCapture_spt, |sim, stream, mode| {
        sim.runtime.begin_capture(sim.stream(stream.or_per_thread())?, mode, None, Vec::new())
    });
    export!(hipStreamBeginCaptureToGraph, |sim, stream, graph, after, _, count, mode| {
        sim.runtime.begin_capture(sim.stream(stream)?, mode, Some(graph), after.read_all(count)?)
    });
    export!(hipStreamEndCapture, end_capture);
    export!(hipStreamEndCapture_spt, |sim, stream, out| end_capture(sim, stream.or_per_thread(), out));
    export!(hipStreamIsCapturing, |sim, stream, status| capture_info(sim, stream, status, Ptr::NULL).map(drop));
    export!(hipStreamIsCapturing_spt, |sim, stream, status| {
        capture_info(sim, stream.or_per_thread(), status, Ptr::NULL).map(drop)
    });
    export!(hipStreamGetCaptureInfo, |sim, stream, status, id| capture_info(sim, stream, status, id).map(drop));
    export!(hipStreamGetCaptureInfo_spt, |sim, stream, status, id| {
        capture_info(sim, stream.or_per_thread(), status, id).map(drop)
    });
    export!(hipStreamGetCaptureInfo_v2, |sim, stream, status, id, graph, after, count| {
        capture_info(sim, stream, status, id).map(|info| offer_capture(info, graph, after, count))
    });
    export!(hipStreamGetCaptureInfo_v2_spt, |sim, stream, status, id, graph, after, count| {
        capture_info(sim, stream.or_per_thread(), status, id).map(|info| offer_capture(info, graph, after, count))
    });
    export!(hipStreamUpdateCaptureDependencies, |sim, stream, nodes, count, replace| {
        ensure(replace <= 1)?;
        sim.runtime.update_capture(sim.stream(stream)?, &nodes.read_all(count)?, replace == 1)
    });
    export!(hipThreadExchangeStreamCaptureMode, |_, mode| {
        let new = mode.read()?;
        ensure(new <= CAPTURE_MODE_RELAXED)?;
        mode.write(thread::with(|thread| std::mem::replace(&mut thread.capture_mode, new)))
    });

    export!(hipGraphCreate, |sim, out, flags| {
        ensure(flags == 0 && !out.is_null()).and_then(|()| out.write(sim.runtime.create_graph()))
    });
    export!(hipGraphClone, |sim, out, graph| out.required()?.write(sim.runtime.clone_graph(graph)?));
    export!(hipGraphDestroy, destroy);
    export!(hipGraphDestroyNode, |sim, node| sim.runtime.remove_node(node));
    export!(hipGraphNodeFindInClone, |sim, out, node, clone| out.write(sim.runtime.node_in_copy(clone, node)?));
    export!(hipGraphAddDependencies, |sim, graph, from, to, count| set_edges(sim, graph, [from, to], count, true));
    export!(hipGraphRemoveDependencies, |sim, graph, from, to, count| set_edges(sim, graph, [from, to], count, false));

    export!(hipGraphGetNodes, |sim, graph, out, count| list(out, count, &nodes(sim, graph)?));
    export!(hipGraphGetRootNodes, |sim, graph, out, count| {
        let roots = sim.runtime.view_graph(graph, |graph| {
            graph.nodes.iter().filter(|(_, node)| node.after.is_empty()).map(|(handle, _)| *handle).collect::<Vec<_>>()
        });
        list(out, count, &roots?)
    });
    export!(hipGraphGetEdges, |sim, graph, from, to, count| {
        ensure(from.is_null() == to.is_null())?;
        let (earlier, later): (Vec<_>, Vec<_>) = edges(sim, graph)?.into_iter().unzip();
        list(from, count, &earlier).and_then(|()| list(to, count, &later))
    });
    export!(hipGraphNodeGetDependencies, |sim, node, out, count| list(out, count, &sim.runtime.node(node)?.after));
    export!(hipGraphNodeGetDependentNodes, |sim, node, out, count| {
        let edges = edges(sim, sim.runtime.graph_of(node)?)?;
        list(out, count, &edges.iter().filter(|(from, _)| *from == node).map(|(_, to)| *to).collect::<Vec<_>>())
    });
    export!(hipGraphChildGraphNodeGetGraph, |sim, node, out| match sim.runtime.node(node)?.action {
        Action::Child(graph) => out.write(graph),
        _ => Err(Status::INVALID_VALUE),
    });
    export!(hipGraphDebugDotPrint, |sim, graph, path, _| {
        let path = std::ffi::OsStr::from_bytes(path.c_text()?.to_bytes());
        std::fs::write(path, dot(sim, graph)?).or(Err(Status::OPERATING_SYSTEM))
    });

    export!(hipGraphInstantiate, |sim, out, graph, _, _, _| instantiate(sim, out, graph, 0));
    export!(hipGraphInstantiateWithFlags, instantiate);
    export!(hipGraphInstantiateWithParams, |sim, out, graph, parameters| {
        let mut given = parameters.read()?;
        let result = instantiate(sim, out, graph, given.flags);
        (given.err_node_out, given.result_out) = (GraphNode::NULL, result.is_err().into());
        parameters.write(given).and(result)
    });
    export!(hipGraphExecGetFlags, |_, executable, out| {
        out.write(*books().graphs.flags.get(&executable).ok_or(Status::INVALID_VALUE)?)
    });
    export!(hipGraphExecUpdate, update);
    export!(hipGraphExecDestroy, |sim, executable| {
        destroy(sim, instance(executable)?)?;
        books().graphs.flags.remove(&executable);
        Ok(())
    });
    export!(hipGraphUpload, |sim, executable, stream| instance(executable).and(sim.stream(stream)).map(drop));
    export!(hipGraphLaunch, |sim, executable, stream| sim
        .runtime
        .launch_graph(instance(executable)?, sim.stream(stream)?));
    export!(hipGraphLaunch_spt, |sim, executable, stream| {
        sim.runtime.launch_graph(instance(executable)?, sim.stream(stream.or_per_thread())?)
    });
    export!(hipDeviceGetGraphMemAttribute, |sim, device, _, out| graph_memory(sim, device, out));
    export!(hipDeviceGraphMemTrim, |sim, device| sim.device(device).map(drop));
}
