//! Making, copying and inspecting graphs.

use std::fmt::Write;
use std::os::unix::ffi::OsStrExt;

use super::boundary::{Ptr, ensure, export};
use super::process::books;
use super::{Result, Simulator, node, user_object};
use crate::hip::{Graph, GraphNode, Status};
use crate::sim::runtime::{self, Action};

/// The nodes in the order that ROCm lists and pairs them.
pub fn nodes(sim: &Simulator, graph: Graph) -> Result<Vec<GraphNode>> {
    sim.runtime.view_graph(graph, runtime::Graph::order)?
}

fn edges(sim: &Simulator, graph: Graph) -> Result<Vec<(GraphNode, GraphNode)>> {
    sim.runtime.view_graph(graph, runtime::Graph::edges)
}

/// A copy that shares the original's user objects.
pub fn copy(sim: &Simulator, original: Graph) -> Result<Graph> {
    let copy = sim.runtime.clone_graph(original)?;
    books().user_objects.share(original, copy);
    Ok(copy)
}

/// Destroys a graph, but leaves its user objects to the caller.
pub fn discard(sim: &Simulator, graph: Graph) -> Result {
    let nodes = sim.runtime.view_graph(graph, |graph| Vec::from_iter(graph.nodes.keys().copied()))?;
    let mut books = books();
    for node in nodes {
        books.arguments.remove(&node);
    }
    books.instances.forget_original(graph);
    sim.runtime.destroy_graph(graph)
}

fn destroy(sim: &Simulator, graph: Graph) -> Result {
    ensure(graph != Graph::NULL)?;
    discard(sim, graph).or(Err(Status::ILLEGAL_STATE))?;
    user_object::release_all(graph);
    Ok(())
}

fn find_in_copy(sim: &Simulator, original: GraphNode, copy: Graph) -> Result<GraphNode> {
    let ancestor = sim.runtime.node(original)?.ancestor;
    let found = sim.runtime.view_graph(copy, |graph| {
        let found = graph.nodes.iter().find(|(_, node)| graph.is_copy && node.ancestor == ancestor);
        found.map(|(handle, _)| *handle)
    });
    found?.ok_or(Status::INVALID_VALUE)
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
    ensure(graph != Graph::NULL)?;
    let [from, to] = ends.map(|nodes| nodes.read_all(count));
    from?.into_iter().zip(to?).try_for_each(|(from, to)| sim.runtime.set_edge(graph, from, to, present))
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

pub fn install() {
    export!(hipGraphCreate, |sim, out, flags| {
        ensure(flags == 0 && !out.is_null()).and_then(|()| out.write(sim.runtime.create_graph()))
    });
    export!(hipGraphClone, |sim, out, graph| {
        out.required()?;
        if sim.runtime.view_graph(graph, runtime::Graph::has_memory_nodes)? {
            return Err(Status::NOT_SUPPORTED);
        }
        out.write(copy(sim, graph)?)
    });
    export!(hipGraphDestroy, destroy);
    export!(hipGraphDestroyNode, |sim, node| {
        if sim.runtime.node(node)?.action.block().is_some() {
            return Err(Status::NOT_SUPPORTED);
        }
        books().arguments.remove(&node);
        sim.runtime.remove_node(node)
    });
    export!(hipGraphNodeFindInClone, |sim, out, node, clone| out.write(find_in_copy(sim, node, clone)?));
    export!(hipGraphAddDependencies, |sim, graph, from, to, count| set_edges(sim, graph, [from, to], count, true));
    export!(hipGraphRemoveDependencies, |sim, graph, from, to, count| set_edges(sim, graph, [from, to], count, false));

    export!(hipGraphGetNodes, |sim, graph, out, count| list(out, count, &nodes(sim, graph)?));
    export!(hipGraphGetRootNodes, |sim, graph, out, count| {
        list(out, count, &sim.runtime.view_graph(graph, runtime::Graph::roots)?)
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
}
