//! Beginning, ending and asking about stream captures.

use super::boundary::{Ptr, ensure, export};
use super::{Result, Simulator, thread};
use crate::hip::flags::CAPTURE_MODE_RELAXED;
use crate::hip::{CaptureStatus, Graph, GraphNode, Status, Stream};
use crate::sim::runtime::CaptureInfo;

fn capture_info(sim: &Simulator, stream: Stream, status: Ptr<CaptureStatus>, id: Ptr<u64>) -> Result<CaptureInfo> {
    status.required()?;
    if stream.is_null() && sim.runtime.is_null_stream_held() {
        return Err(Status::STREAM_CAPTURE_IMPLICIT);
    }
    let info = sim.runtime.capture_info(sim.stream(stream)?)?;
    status.write(info.status)?;
    if info.status == CaptureStatus::ACTIVE {
        id.offer(info.graph.0 as u64);
    }
    Ok(info)
}

fn offer_capture(info: CaptureInfo, graph: Ptr<Graph>, after: Ptr<*const GraphNode>, count: Ptr<usize>) {
    if info.status != CaptureStatus::ACTIVE {
        return;
    }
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

pub fn install() {
    export!(hipStreamBeginCapture, |sim, stream, mode| {
        sim.runtime.begin_capture(sim.stream(stream)?, mode, None, Vec::new())
    });
    export!(hipStreamBeginCapture_spt, |sim, stream, mode| {
        sim.runtime.begin_capture(sim.stream(stream.or_per_thread())?, mode, None, Vec::new())
    });
    export!(hipStreamBeginCaptureToGraph, |sim, stream, graph, after, edge_data, count, mode| {
        if !edge_data.is_null() {
            return Err(Status::NOT_SUPPORTED);
        }
        ensure(graph != Graph::NULL && after.is_null() == (count == 0))?;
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
        let stream = sim.stream(stream)?;
        if sim.runtime.capture_info(stream)?.status == CaptureStatus::NONE {
            return Err(Status::ILLEGAL_STATE);
        }
        ensure(replace <= 1)?;
        sim.runtime.update_capture(stream, &nodes.read_all(count)?, replace == 1)
    });
    export!(hipThreadExchangeStreamCaptureMode, |_, mode| {
        let new = mode.read()?;
        ensure(new <= CAPTURE_MODE_RELAXED)?;
        mode.write(thread::with(|thread| std::mem::replace(&mut thread.capture_mode, new)))
    });
}
