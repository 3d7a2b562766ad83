//! Graphs: work with dependencies, kept to be launched many times.

use std::any::Any;
use std::collections::BTreeMap;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::{Result, Runtime, State, Work};
use crate::hip::{self, Event, GraphNode, Status, Stream};

/// What a node does.
#[derive(Clone, Debug)]
pub enum Action {
    /// Nothing.
    Empty,
    /// A launch, copy, fill or callback.
    Work(Work),
    /// Records an event.
    Record(Event),
    /// Waits for an event.
    Wait(Event),
    /// Runs another graph, which the node owns.
    Child(hip::Graph),
    /// Stands for an allocation that was made when the node was.
    Allocate {
        /// The first address.
        start: u64,
        /// The size in bytes.
        size: u64,
    },
    /// Stands for the end of such an allocation's use.
    Free {
        /// The first address.
        start: u64,
    },
}

/// The caller's own description of a node, which is only kept.
pub type Note = Arc<dyn Any + Send + Sync>;

/// A node.
#[derive(Clone, Debug)]
pub struct Node {
    /// What it does.
    pub action: Action,
    /// The nodes that it follows.
    pub after: Vec<GraphNode>,
    /// Whether it does anything when the graph is launched.
    pub enabled: bool,
    /// The node that it is a copy of.
    pub original: Option<GraphNode>,
    /// The first of the nodes that it descends from by copying, or itself.
    pub ancestor: GraphNode,
    /// See [`Runtime::set_note`].
    pub note: Option<Note>,
}

/// A graph, whether still being built or instantiated.
#[derive(Clone, Debug, Default)]
pub struct Graph {
    /// The nodes, oldest first.
    pub nodes: BTreeMap<GraphNode, Node>,
    /// Whether it was made by copying another.
    pub is_copy: bool,
}

impl Graph {
    /// The nodes in ROCm's order, which respects the edges and is breadth first. A cycle is an error.
    pub fn order(&self) -> Result<Vec<GraphNode>> {
        let mut missing: FxHashMap<GraphNode, usize> = FxHashMap::default();
        let mut followers: FxHashMap<GraphNode, Vec<GraphNode>> = FxHashMap::default();
        for (first, second) in self.edges() {
            *missing.entry(second).or_default() += 1;
            followers.entry(first).or_default().push(second);
        }
        let mut order = self.roots();
        let mut done = 0;
        while let Some(handle) = order.get(done) {
            for follower in followers.remove(handle).unwrap_or_default() {
                let missing = missing.entry(follower).and_modify(|count| *count -= 1).or_default();
                if *missing == 0 {
                    order.push(follower);
                }
            }
            done += 1;
        }
        if order.len() == self.nodes.len() { Ok(order) } else { Err(Status::INVALID_VALUE) }
    }

    /// The nodes that follow none.
    pub fn roots(&self) -> Vec<GraphNode> {
        self.nodes.iter().filter(|(_, node)| node.after.is_empty()).map(|(handle, _)| *handle).collect()
    }

    /// Every dependency, as the earlier node and the later, in the order of their ages.
    pub fn edges(&self) -> Vec<(GraphNode, GraphNode)> {
        let edges = self.nodes.iter().flat_map(|(handle, node)| node.after.iter().map(|first| (*first, *handle)));
        let mut edges = Vec::from_iter(edges);
        edges.sort_unstable();
        edges
    }

    /// Whether it has a node that allocates or frees.
    pub fn has_memory_nodes(&self) -> bool {
        self.nodes.values().any(|node| node.action.block().is_some())
    }
}

impl Action {
    /// The start of the block that it allocates or frees.
    pub fn block(&self) -> Option<u64> {
        match *self {
            Self::Allocate { start, .. } | Self::Free { start } => Some(start),
            _ => None,
        }
    }
}

#[derive(Default)]
pub(super) struct Graphs {
    by_handle: FxHashMap<hip::Graph, Graph>,
    owners: FxHashMap<GraphNode, hip::Graph>,
    /// For a copy and a node of its original, the node of the copy.
    copies: FxHashMap<(hip::Graph, GraphNode), GraphNode>,
}

impl State {
    pub(super) fn graph(&mut self, graph: hip::Graph) -> Result<&mut Graph> {
        self.graphs.by_handle.get_mut(&graph).ok_or(Status::INVALID_VALUE)
    }

    pub(super) fn create_graph(&mut self) -> hip::Graph {
        let graph = hip::Graph(self.new_handle());
        self.graphs.by_handle.insert(graph, Graph::default());
        graph
    }

    pub(super) fn destroy_graph(&mut self, graph: hip::Graph) -> Result {
        let nodes = self.graphs.by_handle.remove(&graph).ok_or(Status::INVALID_VALUE)?.nodes;
        nodes.into_iter().for_each(|(handle, node)| self.forget_node(graph, handle, &node));
        Ok(())
    }

    fn forget_node(&mut self, graph: hip::Graph, handle: GraphNode, node: &Node) {
        self.graphs.owners.remove(&handle);
        node.original.iter().for_each(|original| _ = self.graphs.copies.remove(&(graph, *original)));
        self.drop_action(&node.action);
    }

    fn drop_action(&mut self, action: &Action) {
        if let Action::Child(child) = action {
            // The program may have destroyed it already, through the handle that it can ask for.
            let _ = self.destroy_graph(*child);
        }
        if let Some(start) = action.block() {
            self.release_graph_block(start);
        }
    }

    /// The action as a node keeps it: with its own copy of a child graph, and with no prediction, which holds only once.
    fn adopt(&mut self, mut action: Action) -> Result<Action> {
        match &mut action {
            Action::Child(child) => *child = self.clone_graph(*child)?,
            Action::Record(event) | Action::Wait(event) => _ = self.event(*event).or(Err(Status::INVALID_VALUE))?,
            Action::Work(Work::Launch(launch)) => launch.prediction = None,
            Action::Allocate { start, .. } | Action::Free { start } => self.retain_graph_block(*start),
            _ => {}
        }
        Ok(action)
    }

    pub(super) fn add_node(&mut self, graph: hip::Graph, after: Vec<GraphNode>, action: Action) -> Result<GraphNode> {
        let nodes = &self.graph(graph)?.nodes;
        let mut distinct = after.clone();
        distinct.sort_unstable();
        distinct.dedup();
        if distinct.len() < after.len() || !after.iter().all(|first| nodes.contains_key(first)) {
            return Err(Status::INVALID_VALUE);
        }
        let action = self.adopt(action)?;
        let handle = GraphNode(self.new_handle());
        self.graph(graph)?
            .nodes
            .insert(handle, Node { action, after, enabled: true, original: None, ancestor: handle, note: None });
        self.graphs.owners.insert(handle, graph);
        Ok(handle)
    }

    fn clone_graph(&mut self, original: hip::Graph) -> Result<hip::Graph> {
        let nodes = self.graph(original)?.nodes.clone();
        let graph = self.create_graph();
        self.graph(graph)?.is_copy = true;
        let renamed: BTreeMap<_, _> = nodes.keys().map(|old| (*old, GraphNode(self.new_handle()))).collect();
        for (old, node) in nodes {
            let action = match node.action {
                // The event may have been destroyed since, which is no reason to refuse the copy.
                Action::Record(_) | Action::Wait(_) => node.action,
                action => self.adopt(action)?,
            };
            let after = node.after.iter().map(|first| renamed[first]).collect();
            self.graph(graph)?.nodes.insert(renamed[&old], Node { action, after, original: Some(old), ..node });
            self.graphs.owners.insert(renamed[&old], graph);
            self.graphs.copies.insert((graph, old), renamed[&old]);
        }
        Ok(graph)
    }

    fn node(&mut self, node: GraphNode) -> Result<&mut Node> {
        let graph = *self.graphs.owners.get(&node).ok_or(Status::INVALID_VALUE)?;
        self.graph(graph)?.nodes.get_mut(&node).ok_or(Status::INVALID_VALUE)
    }

    fn enqueue_graph(&mut self, graph: hip::Graph, stream: Stream) -> Result {
        for handle in self.graph(graph)?.order()? {
            let node = self.node(handle)?;
            match node.enabled.then(|| node.action.clone()) {
                Some(Action::Work(work)) => _ = self.enqueue(stream, work, &[])?,
                Some(Action::Record(event)) => self.record(event, stream)?,
                Some(Action::Wait(event)) => self.follow(stream, event)?,
                Some(Action::Child(child)) => self.enqueue_graph(child, stream)?,
                Some(Action::Allocate { start, .. }) => self.begin_graph_allocation(start),
                Some(Action::Free { start }) => self.end_graph_allocation(start),
                Some(Action::Empty) | None => {}
            }
        }
        Ok(())
    }
}

impl Runtime {
    /// A new, empty graph.
    pub fn create_graph(&self) -> hip::Graph {
        self.lock().create_graph()
    }

    /// A copy of a graph, which is also how one is instantiated.
    pub fn clone_graph(&self, graph: hip::Graph) -> Result<hip::Graph> {
        self.lock().clone_graph(graph)
    }

    /// Destroys a graph and its nodes. Launches of it that are queued still run.
    pub fn destroy_graph(&self, graph: hip::Graph) -> Result {
        self.lock().destroy_graph(graph)
    }

    /// Looks at a graph. `look` must not call the runtime.
    pub fn view_graph<T>(&self, graph: hip::Graph, look: impl FnOnce(&Graph) -> T) -> Result<T> {
        Ok(look(self.lock().graph(graph)?))
    }

    /// Adds a node that follows the nodes `after`.
    pub fn add_node(&self, graph: hip::Graph, after: Vec<GraphNode>, action: Action) -> Result<GraphNode> {
        self.check_action(&action)?;
        self.lock().add_node(graph, after, action)
    }

    /// Removes a node and its edges.
    pub fn remove_node(&self, node: GraphNode) -> Result {
        let graph = self.graph_of(node)?;
        let mut state = self.lock();
        let nodes = &mut state.graph(graph)?.nodes;
        let removed = nodes.remove(&node).ok_or(Status::INVALID_VALUE)?;
        nodes.values_mut().for_each(|other| other.after.retain(|first| *first != node));
        state.forget_node(graph, node, &removed);
        Ok(())
    }

    /// A copy of a node as it is now.
    pub fn node(&self, node: GraphNode) -> Result<Node> {
        self.lock().node(node).cloned()
    }

    /// The graph that holds a node.
    pub fn graph_of(&self, node: GraphNode) -> Result<hip::Graph> {
        self.lock().graphs.owners.get(&node).copied().ok_or(Status::INVALID_VALUE)
    }

    /// The node of `copy` that was made from `original`.
    pub fn node_in_copy(&self, copy: hip::Graph, original: GraphNode) -> Result<GraphNode> {
        self.lock().graphs.copies.get(&(copy, original)).copied().ok_or(Status::INVALID_VALUE)
    }

    /// Changes what a node does.
    pub fn set_action(&self, node: GraphNode, action: Action) -> Result {
        self.check_action(&action)?;
        let mut state = self.lock();
        state.node(node)?;
        let action = state.adopt(action)?;
        let old = std::mem::replace(&mut state.node(node)?.action, action);
        state.drop_action(&old);
        Ok(())
    }

    /// Attaches a description to a node. Copies of the node share it.
    pub fn set_note(&self, node: GraphNode, note: Note) -> Result {
        self.lock().node(node)?.note = Some(note);
        Ok(())
    }

    /// Whether a block that the graph allocates has not been freed since a launch.
    pub fn holds_memory(&self, graph: hip::Graph) -> Result<bool> {
        let state = self.lock();
        let mut nodes = state.graphs.by_handle.get(&graph).ok_or(Status::INVALID_VALUE)?.nodes.values();
        Ok(nodes
            .any(|node| matches!(node.action, Action::Allocate { start, .. } if state.is_graph_block_in_use(start))))
    }

    /// Turns a node on or off.
    pub fn set_enabled(&self, node: GraphNode, enabled: bool) -> Result {
        self.lock().node(node)?.enabled = enabled;
        Ok(())
    }

    /// Adds an edge that is not there, or removes one that is.
    pub fn set_edge(&self, graph: hip::Graph, from: GraphNode, to: GraphNode, present: bool) -> Result {
        let mut state = self.lock();
        let nodes = &mut state.graph(graph)?.nodes;
        let valid = from != to && nodes.contains_key(&from);
        let later = nodes.get_mut(&to).filter(|later| valid && later.after.contains(&from) != present);
        let after = &mut later.ok_or(Status::INVALID_VALUE)?.after;
        after.retain(|first| *first != from);
        after.extend(present.then_some(from));
        Ok(())
    }

    /// Queues the graph's work as it is now, one node after another. As in ROCm, a capture does not take it.
    pub fn launch_graph(&self, graph: hip::Graph, stream: Stream) -> Result {
        let mut state = self.lock();
        state.stream(stream)?;
        state.enqueue_graph(graph, stream)?;
        self.relieve(state, stream);
        Ok(())
    }

    pub(super) fn check_action(&self, action: &Action) -> Result {
        if let Action::Work(work) = action { self.check(work) } else { Ok(()) }
    }
}
