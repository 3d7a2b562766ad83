//! Stream capture: submissions become nodes of a graph instead of work.

use rustc_hash::FxHashSet;

use super::event::Mark;
use super::{Action, Result, Runtime, State};
use crate::hip::flags::{CAPTURE_MODE_GLOBAL, CAPTURE_MODE_RELAXED};
use crate::hip::{self, CaptureStatus, Event, GraphNode, Status, Stream};

pub(super) struct Capture {
    origin: Stream,
    /// The streams that have joined through events, and the origin.
    streams: Vec<Stream>,
    mode: u32,
    thread: usize,
    invalidated: bool,
    /// Whether the capture made its graph, which then goes if the capture fails.
    owns_graph: bool,
    /// Nodes that the program has taken out of a stream's dependencies. They need not be joined.
    abandoned: Vec<GraphNode>,
}

/// The state of a stream's capture.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct CaptureInfo {
    /// Whether there is one.
    pub status: CaptureStatus,
    /// The graph that it builds.
    pub graph: hip::Graph,
    /// The nodes that the stream's next one will follow.
    pub after: Vec<GraphNode>,
}

/// A number that no other living thread has. It is there even while a thread's other locals are being destroyed.
fn this_thread() -> usize {
    thread_local!(static ANCHOR: u8 = const { 0 });
    ANCHOR.with(|anchor| std::ptr::from_ref(anchor).addr())
}

fn merge(into: &mut Vec<GraphNode>, nodes: &[GraphNode]) {
    for node in nodes {
        if !into.contains(node) {
            into.push(*node);
        }
    }
}

impl State {
    /// Whether submissions to the stream are captured. They fail if its capture has been invalidated.
    pub(super) fn is_capturing(&mut self, stream: Stream) -> Result<bool> {
        let Some((graph, _)) = self.stream(stream)?.capture else { return Ok(false) };
        if self.captures[&graph].invalidated { Err(Status::STREAM_CAPTURE_INVALIDATED) } else { Ok(true) }
    }

    /// Waiting for a stream that is being captured is an error, and spoils the capture.
    pub(super) fn refuse_capturing(&mut self, stream: Stream) -> Result {
        let Some((graph, _)) = self.stream(stream)?.capture else { return Ok(()) };
        self.invalidate_capture(graph);
        Err(Status::STREAM_CAPTURE_UNSUPPORTED)
    }

    pub(super) fn invalidate_capture(&mut self, graph: hip::Graph) {
        self.captures.entry(graph).and_modify(|capture| capture.invalidated = true);
    }

    pub(super) fn capture(&mut self, stream: Stream, action: Action) -> Result<GraphNode> {
        let (graph, after) = self.stream(stream)?.capture.clone().ok_or(Status::ILLEGAL_STATE)?;
        let node = self.add_node(graph, after, action)?;
        self.stream(stream)?.capture = Some((graph, vec![node]));
        Ok(node)
    }

    pub(super) fn capture_record(&mut self, event: Event, stream: Stream) -> Result {
        let (graph, after) = self.stream(stream)?.capture.clone().ok_or(Status::ILLEGAL_STATE)?;
        self.event(event)?.mark = Mark::Captured(graph, after);
        Ok(())
    }

    /// Handles a wait for an event if a capture is involved, and says whether one was.
    pub(super) fn capture_wait(&mut self, stream: Stream, event: Event) -> Result<bool> {
        let capturing = self.is_capturing(stream)?;
        let (graph, nodes) = match self.event(event)?.mark.clone() {
            Mark::Captured(graph, nodes) if self.captures.contains_key(&graph) => (graph, nodes),
            _ => {
                // ROCm lets the stream itself wait for an event from outside, and leaves the graph alone.
                return if capturing { self.follow(stream, event).map(|()| true) } else { Ok(false) };
            }
        };
        if self.devices.iter().any(|device| device.null_stream == stream) {
            return Err(Status::STREAM_CAPTURE_IMPLICIT);
        }
        let (joined, after) = self.stream(stream)?.capture.get_or_insert((graph, Vec::new()));
        if *joined != graph {
            return Err(Status::STREAM_CAPTURE_MERGE);
        }
        merge(after, &nodes);
        self.captures.entry(graph).and_modify(|capture| capture.streams.extend((!capturing).then_some(stream)));
        Ok(true)
    }

    /// For a stream that is being destroyed. A capture ends with its origin.
    pub(super) fn leave_capture(&mut self, stream: Stream) {
        let Some((graph, _)) = self.streams.get_mut(&stream).and_then(|queue| queue.capture.take()) else { return };
        let Capture { origin, owns_graph, .. } = self.captures[&graph];
        if origin == stream {
            self.close_capture(graph);
            if owns_graph {
                // It fails only if the program has destroyed the graph under the capture.
                let _ = self.destroy_graph(graph);
            }
        }
    }

    /// Releases the streams of a capture. Returns the nodes with which they ended.
    fn close_capture(&mut self, graph: hip::Graph) -> Vec<GraphNode> {
        let streams = self.captures.remove(&graph).map(|capture| capture.streams).unwrap_or_default();
        let ends = streams.iter().filter_map(|stream| self.streams.get_mut(stream)?.capture.take());
        ends.flat_map(|(_, after)| after).collect()
    }

    fn check_nodes(&mut self, graph: hip::Graph, nodes: &[GraphNode]) -> Result {
        let graph = self.graph(graph)?;
        if nodes.iter().all(|node| graph.nodes.contains_key(node)) { Ok(()) } else { Err(Status::INVALID_VALUE) }
    }

    /// Whether each of `ends` is one of `last` or comes before one.
    fn are_joined(&mut self, graph: hip::Graph, ends: &[GraphNode], mut last: Vec<GraphNode>) -> Result<bool> {
        let nodes = &self.graph(graph)?.nodes;
        let mut joined = FxHashSet::default();
        while let Some(handle) = last.pop() {
            if joined.insert(handle) {
                last.extend(nodes.get(&handle).iter().flat_map(|node| &node.after));
            }
        }
        Ok(ends.iter().all(|end| joined.contains(end)))
    }
}

impl Runtime {
    /// Starts a capture in one of HIP's modes: into a new graph, or into `graph` behind the nodes `after`.
    pub fn begin_capture(&self, stream: Stream, mode: u32, graph: Option<hip::Graph>, after: Vec<GraphNode>) -> Result {
        let mut state = self.lock();
        if state.devices.iter().any(|device| device.null_stream == stream) {
            return Err(Status::STREAM_CAPTURE_UNSUPPORTED);
        }
        if mode > CAPTURE_MODE_RELAXED {
            return Err(Status::INVALID_VALUE);
        }
        if state.stream(stream)?.capture.is_some() || graph.is_some_and(|graph| state.captures.contains_key(&graph)) {
            return Err(Status::ILLEGAL_STATE);
        }
        let owns_graph = graph.is_none();
        let graph = graph.unwrap_or_else(|| state.create_graph());
        state.check_nodes(graph, &after)?;
        state.stream(stream)?.capture = Some((graph, after));
        let capture = Capture {
            origin: stream,
            streams: vec![stream],
            mode,
            thread: this_thread(),
            invalidated: false,
            owns_graph,
            abandoned: Vec::new(),
        };
        state.captures.insert(graph, capture);
        Ok(())
    }

    /// Ends the capture that began on this stream, and returns its graph.
    pub fn end_capture(&self, stream: Stream) -> Result<hip::Graph> {
        let mut state = self.lock();
        let (graph, mut last) = state.stream(stream)?.capture.clone().ok_or(Status::ILLEGAL_STATE)?;
        let Capture { origin, mode, thread, invalidated, owns_graph, .. } = state.captures[&graph];
        if origin != stream {
            return Err(Status::STREAM_CAPTURE_UNMATCHED);
        }
        if mode != CAPTURE_MODE_RELAXED && thread != this_thread() {
            return Err(Status::STREAM_CAPTURE_WRONG_THREAD);
        }
        last.extend(&state.captures[&graph].abandoned);
        let ends = state.close_capture(graph);
        let failure = match (invalidated, state.are_joined(graph, &ends, last)?) {
            (false, true) => return Ok(graph),
            (true, _) => Status::STREAM_CAPTURE_INVALIDATED,
            (false, false) => Status::STREAM_CAPTURE_UNJOINED,
        };
        if owns_graph {
            state.destroy_graph(graph)?;
        }
        Err(failure)
    }

    /// The state of a stream's capture.
    pub fn capture_info(&self, stream: Stream) -> Result<CaptureInfo> {
        let mut state = self.lock();
        let Some((graph, after)) = state.stream(stream)?.capture.clone() else { return Ok(CaptureInfo::default()) };
        let status =
            if state.captures[&graph].invalidated { CaptureStatus::INVALIDATED } else { CaptureStatus::ACTIVE };
        Ok(CaptureInfo { status, graph, after })
    }

    /// Adds to the nodes that a capturing stream's next one will follow, or replaces them.
    pub fn update_capture(&self, stream: Stream, nodes: &[GraphNode], replace: bool) -> Result {
        let mut state = self.lock();
        let (graph, mut after) = state.stream(stream)?.capture.clone().ok_or(Status::ILLEGAL_STATE)?;
        state.check_nodes(graph, nodes)?;
        if replace {
            state.captures.entry(graph).and_modify(|capture| capture.abandoned.append(&mut after));
        }
        merge(&mut after, nodes);
        state.stream(stream)?.capture = Some((graph, after));
        Ok(())
    }

    /// For a call that would wait for the stream: if that is being captured, spoils the capture and fails.
    pub fn refuse_capturing(&self, stream: Stream) -> Result {
        self.lock().refuse_capturing(stream)
    }

    /// Adds a node to a stream's capture.
    pub fn capture(&self, stream: Stream, action: Action) -> Result<GraphNode> {
        self.check_action(&action)?;
        self.lock().capture(stream, action)
    }

    /// Whether a blocking stream is being captured, so that the null stream would have to wait for a capture.
    pub fn is_null_stream_held(&self) -> bool {
        let state = self.lock();
        let active = state.captures.values().filter(|capture| !capture.invalidated);
        let mut streams = active.flat_map(|capture| &capture.streams).filter_map(|stream| state.streams.get(stream));
        streams.any(|queue| queue.info.blocking)
    }

    /// For a call that no capture in the process tolerates: if there are any, spoils them and fails with `status`.
    pub fn forbid_captures(&self, status: Status) -> Result {
        self.spoil_captures(status, |_| true)
    }

    /// For a call such as `hipMalloc`, which only some captures forbid, given the calling thread's capture mode.
    pub fn forbid_strict_captures(&self, thread_mode: u32) -> Result {
        self.spoil_captures(Status::STREAM_CAPTURE_UNSUPPORTED, |capture| {
            let own = capture.thread == this_thread() && capture.mode != CAPTURE_MODE_RELAXED;
            let global = capture.mode == CAPTURE_MODE_GLOBAL && thread_mode == CAPTURE_MODE_GLOBAL;
            thread_mode != CAPTURE_MODE_RELAXED && (own || global)
        })
    }

    fn spoil_captures(&self, status: Status, objects: impl Fn(&Capture) -> bool) -> Result {
        let mut result = Ok(());
        for capture in self.lock().captures.values_mut().filter(|capture| objects(capture)) {
            capture.invalidated = true;
            result = Err(status);
        }
        result
    }
}
