//! Adding nodes to graphs, and changing what they do.

use std::ffi::c_void;
use std::sync::Arc;

use super::boundary::{Ptr, ensure, export};
use super::copy::{self, CopyRequest, Form, SymbolRange};
use super::{Result, Simulator, fill, instance, launch, module, output, pool, stream};
use crate::hip::*;
use crate::sim::runtime::{Action, Node, Work};

// `hipGraphNodeType`.
const KERNEL: u32 = 0;
const COPY: u32 = 1;
const FILL: u32 = 2;
const HOST: u32 = 3;
const CHILD: u32 = 4;
const EMPTY: u32 = 5;
const WAIT: u32 = 6;
const RECORD: u32 = 7;
const SIGNAL_SEMAPHORE: u32 = 8;
const AWAIT_SEMAPHORE: u32 = 9;
const ALLOCATE: u32 = 10;
const FREE: u32 = 11;
const BATCH: u32 = 14;

pub const TYPE_NAMES: [&str; 12] =
    ["kernel", "copy", "fill", "host", "graph", "empty", "wait", "record", "", "", "allocate", "free"];

pub fn type_of(action: &Action) -> u32 {
    match action {
        Action::Work(Work::Launch(_)) => KERNEL,
        Action::Work(Work::Copy(_)) => COPY,
        Action::Work(Work::Fill(_)) => FILL,
        Action::Work(Work::Callback(_)) => HOST,
        Action::Child(_) => CHILD,
        Action::Empty | Action::Work(_) => EMPTY,
        Action::Wait(_) => WAIT,
        Action::Record(_) => RECORD,
        Action::Allocate { .. } => ALLOCATE,
        Action::Free { .. } => FREE,
    }
}

/// The parameters that the program gave for a node, where its action does not keep them all.
#[derive(Clone, Copy)]
pub enum Given {
    Copy(MemcpyKind, Form),
    Allocation(MemAllocNodeParams),
    /// The one attribute that ROCm keeps for a kernel, and its value.
    KernelAttribute(u32, [u64; 4]),
}

// SAFETY: the pointers in it are only handed back to the program.
unsafe impl Send for Given {}
// SAFETY: as above.
unsafe impl Sync for Given {}

/// What a node does, and how the program asked for that.
pub struct Content {
    pub action: Action,
    pub given: Option<Given>,
}

impl Content {
    pub fn of(node: &Node) -> Self {
        Self { action: node.action.clone(), given: node.note.as_ref().and_then(|note| note.downcast_ref().copied()) }
    }

    pub fn copy_kind(&self) -> Option<MemcpyKind> {
        if let Some(Given::Copy(kind, _)) = self.given { Some(kind) } else { None }
    }

    /// Has `place` put the action in a node, and attaches the rest to that.
    pub fn store(self, sim: &Simulator, place: impl FnOnce(Action) -> Result<GraphNode>) -> Result<GraphNode> {
        let node = place(self.action)?;
        if let Some(given) = self.given {
            sim.runtime.set_note(node, Arc::new(given))?;
        }
        Ok(node)
    }
}

impl From<Action> for Content {
    fn from(action: Action) -> Self {
        Self { action, given: None }
    }
}

impl From<CopyRequest> for Content {
    fn from(CopyRequest { transfer, kind, form }: CopyRequest) -> Self {
        Self { action: Action::Work(Work::Copy(transfer)), given: Some(Given::Copy(kind, form)) }
    }
}

/// Where a new node goes: the place for its handle, its graph, and the array of the nodes that it follows.
type Position = (Ptr<GraphNode>, Graph, Ptr<GraphNode>, usize);

/// The position is checked first, since making the content may allocate.
fn add(sim: &Simulator, (out, graph, after, count): Position, content: impl FnOnce() -> Result<Content>) -> Result {
    out.required()?;
    let nodes = sim.runtime.view_graph(graph, |graph| graph.nodes.len())?;
    ensure(count <= nodes)?;
    let after = after.read_all(count)?;
    out.write(content()?.store(sim, |action| sim.runtime.add_node(graph, after, action))?)
}

pub fn set(sim: &Simulator, node: GraphNode, content: Content) -> Result {
    ensure(type_of(&sim.runtime.node(node)?.action) == type_of(&content.action))?;
    content.store(sim, |action| sim.runtime.set_action(node, action).map(|()| node)).map(drop)
}

fn launching(sim: &Simulator, parameters: Ptr<KernelNodeParams>) -> Result<Content> {
    ensure(!parameters.read()?.func.is_null())?;
    Ok(Action::Work(launch::from_parameters(sim, parameters)?.into()).into())
}

/// Unlike a stream, a node refuses an empty copy, and a kind that does not fit an end in pageable memory.
fn copying_bytes(
    sim: &Simulator,
    to: Ptr<c_void>,
    from: Ptr<c_void>,
    size: usize,
    kind: MemcpyKind,
) -> Result<Content> {
    ensure(size > 0)?;
    let request = copy::linear(sim, to, from, size, kind)?;
    ensure(match request.transfer.pageable() {
        [false, true] => matches!(kind, MemcpyKind::HOST_TO_DEVICE | MemcpyKind::DEFAULT),
        [true, false] => matches!(kind, MemcpyKind::DEVICE_TO_HOST | MemcpyKind::DEFAULT),
        _ => true,
    })?;
    Ok(request.into())
}

/// Checks the other end of a node's copy to or from a variable. Says whether `kind` fits it, if `over_link` is the kind
/// that fits host memory.
fn fits_symbol(
    sim: &Simulator,
    range: SymbolRange,
    other: Ptr<c_void>,
    kind: MemcpyKind,
    over_link: MemcpyKind,
) -> Result<bool> {
    let (symbol, size, _) = range;
    ensure(!other.is_null() && size > 0)?;
    symbol.required().or(Err(Status::INVALID_SYMBOL))?;
    ensure(module::variable(sim, other).is_err())?;
    let on_device = matches!(kind, MemcpyKind::DEVICE_TO_DEVICE | MemcpyKind::DEVICE_TO_DEVICE_NO_CU);
    Ok(match sim.runtime.find(other.address()) {
        _ if kind == MemcpyKind::DEFAULT => true,
        None => kind == over_link,
        Some(found) => on_device || (found.is_on_host() && kind == over_link),
    })
}

fn copying_to_symbol(sim: &Simulator, to: SymbolRange, from: Ptr<c_void>, kind: MemcpyKind) -> Result<Content> {
    ensure(fits_symbol(sim, to, from, kind, MemcpyKind::HOST_TO_DEVICE)?)?;
    Ok(copy::to_symbol(sim, to, from, kind)?.into())
}

fn copying_from_symbol(sim: &Simulator, to: Ptr<c_void>, from: SymbolRange, kind: MemcpyKind) -> Result<Content> {
    if !fits_symbol(sim, from, to, kind, MemcpyKind::DEVICE_TO_HOST)? {
        return Err(Status::INVALID_MEMCPY_DIRECTION);
    }
    Ok(copy::from_symbol(sim, to, from, kind)?.into())
}

fn filling(sim: &Simulator, parameters: MemsetParams) -> Result<Content> {
    let fill = fill::from_parameters(parameters)?;
    let size = sim.runtime.find(fill.to.address).ok_or(Status::INVALID_VALUE)?.size;
    ensure(fill.to.pitch.saturating_mul(fill.shape.height) <= size)?;
    Ok(Action::Work(Work::Fill(fill)).into())
}

fn calling(parameters: Ptr<HostNodeParams>) -> Result<Content> {
    let HostNodeParams { function, user_data } = parameters.read()?;
    Ok(Action::Work(stream::host_function(function, user_data)?).into())
}

fn allocating(sim: &Simulator, parameters: Ptr<MemAllocNodeParams>) -> Result<Content> {
    let mut given = MemAllocNodeParams { dptr: std::ptr::null_mut(), ..parameters.read()? };
    parameters.write(given)?;
    let size = given.bytesize as u64;
    ensure(size > 0)?;
    let start = sim.runtime.allocate_for_graph(pool::device_of(sim, &given.pool_props)?, size)?;
    given.dptr = start as *mut c_void;
    parameters.write(given)?;
    Ok(Content { action: Action::Allocate { start, size }, given: Some(Given::Allocation(given)) })
}

fn freeing(sim: &Simulator, start: u64) -> Result<Content> {
    sim.runtime.claim_graph_free(start)?;
    Ok(Action::Free { start }.into())
}

/// The content that a `hipGraphNodeParams` describes.
fn of_any_type(sim: &Simulator, parameters: Ptr<GraphNodeParams>) -> Result<Content> {
    /// A copy's parameters come after flags and reserved words.
    const COPY_OFFSET: usize = 16;
    let union = parameters.cast::<u8>().at(std::mem::offset_of!(GraphNodeParams, params));
    match parameters.cast::<u32>().read()? {
        KERNEL => launching(sim, union.cast()),
        COPY => Ok(copy::from_3d_parameters(sim, union.at(COPY_OFFSET).cast())?.into()),
        FILL => filling(sim, union.cast().read()?),
        HOST => calling(union.cast()),
        CHILD => Ok(Action::Child(union.cast().read()?).into()),
        WAIT => Ok(Action::Wait(union.cast().read()?).into()),
        RECORD => Ok(Action::Record(union.cast().read()?).into()),
        EMPTY => Ok(Action::Empty.into()),
        ALLOCATE => allocating(sim, union.cast()),
        FREE => freeing(sim, union.cast().read()?),
        SIGNAL_SEMAPHORE | AWAIT_SEMAPHORE => Err(Status::NOT_SUPPORTED),
        BATCH => Err(output::unsupported("a graph node of batched memory operations")),
        _ => Err(Status::INVALID_VALUE),
    }
}

/// The same, for a node that exists. Nodes that allocate or free cannot be changed.
fn changed_to_any_type(sim: &Simulator, parameters: Ptr<GraphNodeParams>) -> Result<Content> {
    if matches!(parameters.cast::<u32>().read()?, ALLOCATE | FREE) {
        return Err(Status::NOT_SUPPORTED);
    }
    of_any_type(sim, parameters)
}

/// Exports the functions that add a node of one kind, change it, and change it in an executable graph.
macro_rules! export_node {
    ([$add:ident, $set:ident, $set_in_instance:ident], |$sim:ident, $($arg:ident),*| $content:expr) => {
        export!($add, |$sim, out, graph, after, count, $($arg),*| add($sim, (out, graph, after, count), || $content));
        export!($set, |$sim, node, $($arg),*| set($sim, node, $content?));
        export!($set_in_instance, |$sim, executable, node, $($arg),*| {
            instance::set_node($sim, executable, node, $content?)
        });
    };
}

fn of_event(action: fn(Event) -> Action, event: Event) -> Result<Content> {
    ensure(event != Event::NULL)?;
    Ok(action(event).into())
}

fn install_copies() {
    export_node!(
        [hipGraphAddMemcpyNode, hipGraphMemcpyNodeSetParams, hipGraphExecMemcpyNodeSetParams],
        |sim, given| copy::from_3d_parameters(sim, given).map(Content::from)
    );
    export_node!(
        [hipGraphAddMemcpyNodeToSymbol, hipGraphMemcpyNodeSetParamsToSymbol, hipGraphExecMemcpyNodeSetParamsToSymbol],
        |sim, symbol, from, size, offset, kind| copying_to_symbol(sim, (symbol, size, offset), from, kind)
    );
    export_node!(
        [
            hipGraphAddMemcpyNodeFromSymbol,
            hipGraphMemcpyNodeSetParamsFromSymbol,
            hipGraphExecMemcpyNodeSetParamsFromSymbol
        ],
        |sim, to, symbol, size, offset, kind| copying_from_symbol(sim, to, (symbol, size, offset), kind)
    );

    export!(hipGraphAddMemcpyNode1D, |sim, out, graph, after, count, to, from, size, kind| {
        add(sim, (out, graph, after, count), || copying_bytes(sim, to, from, size, kind))
    });
    export!(hipGraphMemcpyNodeSetParams1D, |sim, node, to, from, size, kind| {
        ensure(to.address() != from.address())?;
        set(sim, node, copying_bytes(sim, to, from, size, kind)?)
    });
    export!(hipGraphExecMemcpyNodeSetParams1D, |sim, executable, node, to, from, size, kind| {
        ensure(to.address() != from.address() && kind.is_valid())?;
        instance::set_node(sim, executable, node, copying_bytes(sim, to, from, size, kind)?)
    });

    export!(hipDrvGraphAddMemcpyNode, |sim, out, graph, after, count, given, context| {
        ensure(context != Ctx::NULL)?;
        add(sim, (out, graph, after, count), || Ok(copy::from_driver_3d(sim, given)?.into()))
    });
    export!(hipDrvGraphMemcpyNodeSetParams, |sim, node, given| set(
        sim,
        node,
        copy::from_driver_3d(sim, given)?.into()
    ));
    export!(hipDrvGraphExecMemcpyNodeSetParams, |sim, executable, node, given, _| {
        instance::set_node(sim, executable, node, copy::from_driver_3d(sim, given)?.into())
    });
}

pub fn install() {
    install_copies();
    export_node!(
        [hipGraphAddKernelNode, hipGraphKernelNodeSetParams, hipGraphExecKernelNodeSetParams],
        |sim, given| launching(sim, given)
    );
    export_node!(
        [hipGraphAddMemsetNode, hipGraphMemsetNodeSetParams, hipGraphExecMemsetNodeSetParams],
        |sim, given| filling(sim, given.read()?)
    );
    export_node!([hipGraphAddHostNode, hipGraphHostNodeSetParams, hipGraphExecHostNodeSetParams], |sim, given| {
        calling(given)
    });
    export_node!(
        [hipGraphAddEventRecordNode, hipGraphEventRecordNodeSetEvent, hipGraphExecEventRecordNodeSetEvent],
        |sim, event| of_event(Action::Record, event)
    );
    export_node!(
        [hipGraphAddEventWaitNode, hipGraphEventWaitNodeSetEvent, hipGraphExecEventWaitNodeSetEvent],
        |sim, event| of_event(Action::Wait, event)
    );

    export!(hipGraphAddNode, |sim, out, graph, after, count, given| {
        add(sim, (out, graph, after, count), || of_any_type(sim, given))
    });
    export!(hipGraphNodeSetParams, |sim, node, given| set(sim, node, changed_to_any_type(sim, given)?));
    export!(hipGraphExecNodeSetParams, |sim, executable, node, given| {
        instance::set_node(sim, executable, node, changed_to_any_type(sim, given)?)
    });
    export!(hipGraphAddEmptyNode, |sim, out, graph, after, count| {
        add(sim, (out, graph, after, count), || Ok(Action::Empty.into()))
    });
    export!(hipGraphAddChildGraphNode, |sim, out, graph, after, count, child| {
        add(sim, (out, graph, after, count), || Ok(Action::Child(child).into()))
    });
    export!(hipGraphExecChildGraphNodeSetParams, |sim, executable, node, child| {
        instance::set_node(sim, executable, node, Action::Child(child).into())
    });
    export!(hipGraphAddMemAllocNode, |sim, out, graph, after, count, given| {
        add(sim, (out, graph, after, count), || allocating(sim, given))
    });
    export!(hipGraphAddMemFreeNode | hipDrvGraphAddMemFreeNode, |sim, out, graph, after, count, pointer| {
        ensure(after.is_null() == (count == 0))?;
        add(sim, (out, graph, after, count), || freeing(sim, pointer.address()))
    });
    export!(hipDrvGraphAddMemsetNode, |sim, out, graph, after, count, given, _| {
        add(sim, (out, graph, after, count), || filling(sim, fill::read_driver_parameters(given)?))
    });
    export!(hipDrvGraphExecMemsetNodeSetParams, |sim, executable, node, given, _| {
        instance::set_node(sim, executable, node, filling(sim, fill::read_driver_parameters(given)?)?)
    });
}
