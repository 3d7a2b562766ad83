//! Adding nodes to graphs, and reading and changing their parameters.

use std::ffi::c_void;

use super::boundary::{Ptr, ensure, export};
use super::process::books;
use super::{Result, Simulator, copy, fill, graph, launch, module, output, stream, thread};
use crate::hip::*;
use crate::sim::runtime::{Action, AllocationKind, Launch, Place, Shape, Transfer, Work};

// `hipGraphNodeType`.
const KERNEL: u32 = 0;
const COPY: u32 = 1;
const FILL: u32 = 2;
const HOST: u32 = 3;
const CHILD: u32 = 4;
const EMPTY: u32 = 5;
const WAIT: u32 = 6;
const RECORD: u32 = 7;
const ALLOCATE: u32 = 10;
const FREE: u32 = 11;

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

/// Where a new node goes: the place for its handle, its graph, and the array of the nodes that it follows.
type Position = (Ptr<GraphNode>, Graph, Ptr<GraphNode>, usize);

fn add(sim: &Simulator, (out, graph, after, count): Position, action: Action) -> Result {
    out.required()?.write(sim.runtime.add_node(graph, after.read_all(count)?, action)?)
}

fn set(sim: &Simulator, node: GraphNode, action: Action) -> Result {
    ensure(type_of(&sim.runtime.node(node)?.action) == type_of(&action))?;
    sim.runtime.set_action(node, action)
}

fn instance_of(sim: &Simulator, executable: GraphExec, node: GraphNode) -> Result<GraphNode> {
    sim.runtime.node_in_copy(graph::instance(executable)?, node)
}

fn launching(sim: &Simulator, parameters: Ptr<KernelNodeParams>) -> Result<Action> {
    Ok(Action::Work(launch::from_parameters(sim, parameters)?.into()))
}

fn copying(transfer: Result<Transfer>) -> Result<Action> {
    transfer.map(Work::Copy).map(Action::Work)
}

fn filling(parameters: Ptr<MemsetParams>) -> Result<Action> {
    fill::from_parameters(parameters).map(Work::Fill).map(Action::Work)
}

fn calling(parameters: Ptr<HostNodeParams>) -> Result<Action> {
    let HostNodeParams { function, user_data } = parameters.read()?;
    stream::host_function(function, user_data).map(Action::Work)
}

fn allocating(sim: &Simulator, parameters: Ptr<MemAllocNodeParams>) -> Result<Action> {
    let given = parameters.read()?;
    let (device, size) =
        (sim.device(given.pool_props.location.id).or(Err(Status::INVALID_VALUE))?, given.bytesize as u64);
    ensure(size > 0)?;
    let start = sim.runtime.allocate(device, size, AllocationKind::Graph, 0)?;
    parameters.write(MemAllocNodeParams { dptr: start as *mut c_void, ..given })?;
    Ok(Action::Allocate { start, size })
}

fn freeing(sim: &Simulator, start: u64) -> Result<Action> {
    ensure(sim.runtime.find(start).is_some_and(|found| found.start == start && found.kind == AllocationKind::Graph))?;
    Ok(Action::Free { start })
}

/// The action that a `hipGraphNodeParams` describes.
fn of_any_type(sim: &Simulator, parameters: Ptr<GraphNodeParams>) -> Result<Action> {
    /// A copy's parameters come after flags and reserved words.
    const COPY_OFFSET: usize = 16;
    let union = parameters.cast::<u8>().at(std::mem::offset_of!(GraphNodeParams, params));
    match parameters.cast::<u32>().read()? {
        KERNEL => launching(sim, union.cast()),
        COPY => copying(copy::from_3d_parameters(sim, union.at(COPY_OFFSET).cast())),
        FILL => filling(union.cast()),
        HOST => calling(union.cast()),
        CHILD => union.cast().read().map(Action::Child),
        EMPTY => Ok(Action::Empty),
        WAIT => union.cast().read().map(Action::Wait),
        RECORD => union.cast().read().map(Action::Record),
        ALLOCATE => allocating(sim, union.cast()),
        FREE => freeing(sim, union.cast().read()?),
        other => Err(output::unsupported(&format!("a graph node of type {other}"))),
    }
}

fn kernel_parameters(sim: &Simulator, node: GraphNode, launch: &Launch) -> Result<KernelNodeParams> {
    let kernel = module::kernel(sim, launch.tag, thread::device())?;
    let mut books = books();
    let (bytes, pointers) = books.graphs.arguments.entry(node).or_default();
    bytes.clone_from(&launch.arguments);
    pointers.clear();
    pointers.extend(kernel.metadata().args.iter().map(|arg| bytes.as_ptr() as usize + arg.offset as usize));
    Ok(KernelNodeParams {
        func: launch.tag as *const c_void,
        grid_dim: [0, 1, 2].map(|axis| launch.work_items[axis].div_ceil(launch.block[axis].into()) as u32).into(),
        block_dim: launch.block.into(),
        shared_mem_bytes: launch.dynamic_lds,
        kernel_params: pointers.as_mut_ptr().cast(),
        extra: std::ptr::null_mut(),
    })
}

/// Parameters that describe the same copy as those that the program gave.
fn copy_parameters(transfer: &Transfer) -> Memcpy3DParms {
    let (to, from, Shape { width, height, depth }) = transfer.parts();
    let pitched = |place: Place| {
        let ysize = place.slice_pitch.checked_div(place.pitch).unwrap_or(height) as usize;
        let pitch = place.pitch.max(width) as usize;
        PitchedPtr { ptr: place.address as *mut c_void, pitch, xsize: width as usize, ysize }
    };
    Memcpy3DParms {
        src_array: Handle::NULL,
        src_pos: copy::ORIGIN,
        src_ptr: pitched(from),
        dst_array: Handle::NULL,
        dst_pos: copy::ORIGIN,
        dst_ptr: pitched(to),
        extent: Extent { width: width as usize, height: height as usize, depth: depth as usize },
        kind: MemcpyKind::DEFAULT,
    }
}

/// Exports the functions that add a node of one kind, change it, and change it in an executable graph.
macro_rules! export_node {
    ([$add:ident, $set:ident, $set_in_instance:ident], |$sim:ident, $($arg:ident),*| $action:expr) => {
        export!($add, |$sim, out, graph, after, count, $($arg),*| add($sim, (out, graph, after, count), $action));
        export!($set, |$sim, node, $($arg),*| set($sim, node, $action));
        export!($set_in_instance, |$sim, executable, node, $($arg),*| {
            set($sim, instance_of($sim, executable, node)?, $action)
        });
    };
}

/// Exports the function that reads the parameters of one kind of node.
macro_rules! export_getter {
    ($name:ident, |$sim:ident, $node:ident, $pattern:pat_param| $parameters:expr) => {
        export!($name, |$sim, $node, out| match $sim.runtime.node($node)?.action {
            $pattern => out.cast().write($parameters),
            _ => Err(Status::INVALID_VALUE),
        });
    };
}

fn install_setters() {
    export_node!(
        [hipGraphAddKernelNode, hipGraphKernelNodeSetParams, hipGraphExecKernelNodeSetParams],
        |sim, given| launching(sim, given)?
    );
    export_node!(
        [hipGraphAddMemcpyNode, hipGraphMemcpyNodeSetParams, hipGraphExecMemcpyNodeSetParams],
        |sim, given| copying(copy::from_3d_parameters(sim, given))?
    );
    export_node!(
        [hipGraphAddMemcpyNode1D, hipGraphMemcpyNodeSetParams1D, hipGraphExecMemcpyNodeSetParams1D],
        |sim, to, from, size, kind| copying(copy::linear(sim, to, from, size, kind))?
    );
    export_node!(
        [hipGraphAddMemcpyNodeToSymbol, hipGraphMemcpyNodeSetParamsToSymbol, hipGraphExecMemcpyNodeSetParamsToSymbol],
        |sim, symbol, from, size, offset, kind| copying(copy::to_symbol(sim, (symbol, size, offset), from, kind))?
    );
    export_node!(
        [
            hipGraphAddMemcpyNodeFromSymbol,
            hipGraphMemcpyNodeSetParamsFromSymbol,
            hipGraphExecMemcpyNodeSetParamsFromSymbol
        ],
        |sim, to, symbol, size, offset, kind| copying(copy::from_symbol(sim, to, (symbol, size, offset), kind))?
    );
    export_node!(
        [hipGraphAddMemsetNode, hipGraphMemsetNodeSetParams, hipGraphExecMemsetNodeSetParams],
        |sim, given| filling(given)?
    );
    export_node!([hipGraphAddHostNode, hipGraphHostNodeSetParams, hipGraphExecHostNodeSetParams], |sim, given| {
        calling(given)?
    });
    export_node!(
        [hipGraphAddEventRecordNode, hipGraphEventRecordNodeSetEvent, hipGraphExecEventRecordNodeSetEvent],
        |sim, event| Action::Record(event)
    );
    export_node!(
        [hipGraphAddEventWaitNode, hipGraphEventWaitNodeSetEvent, hipGraphExecEventWaitNodeSetEvent],
        |sim, event| Action::Wait(event)
    );
    export_node!([hipGraphAddNode, hipGraphNodeSetParams, hipGraphExecNodeSetParams], |sim, given| of_any_type(
        sim, given
    )?);

    export!(hipGraphAddEmptyNode, |sim, out, graph, after, count| add(sim, (out, graph, after, count), Action::Empty));
    export!(hipGraphAddChildGraphNode, |sim, out, graph, after, count, child| {
        add(sim, (out, graph, after, count), Action::Child(child))
    });
    export!(hipGraphExecChildGraphNodeSetParams, |sim, executable, node, child| {
        set(sim, instance_of(sim, executable, node)?, Action::Child(child))
    });
    export!(hipGraphAddMemAllocNode, |sim, out, graph, after, count, given| {
        add(sim, (out, graph, after, count), allocating(sim, given)?)
    });
    export!(hipGraphAddMemFreeNode | hipDrvGraphAddMemFreeNode, |sim, out, graph, after, count, pointer| {
        add(sim, (out, graph, after, count), freeing(sim, pointer.address())?)
    });
    export!(hipDrvGraphAddMemcpyNode, |sim, out, graph, after, count, given, _| {
        add(sim, (out, graph, after, count), copying(copy::from_driver_3d(sim, given))?)
    });
    export!(hipDrvGraphAddMemsetNode, |sim, out, graph, after, count, given, _| {
        add(sim, (out, graph, after, count), filling(given)?)
    });
    export!(hipGraphNodeSetEnabled, |sim, executable, node, enabled| {
        sim.runtime.set_enabled(instance_of(sim, executable, node)?, enabled != 0)
    });
}

fn install_getters() {
    export!(hipGraphNodeGetType, |sim, node, out| out.write(type_of(&sim.runtime.node(node)?.action)));
    export!(hipGraphNodeGetEnabled, |sim, executable, node, out| {
        out.write(sim.runtime.node(instance_of(sim, executable, node)?)?.enabled.into())
    });
    export_getter!(hipGraphKernelNodeGetParams, |sim, node, Action::Work(Work::Launch(launch))| kernel_parameters(
        sim, node, &launch
    )?);
    export_getter!(hipGraphMemcpyNodeGetParams, |sim, node, Action::Work(Work::Copy(copy))| copy_parameters(&copy));
    export_getter!(hipGraphMemsetNodeGetParams, |sim, node, Action::Work(Work::Fill(fill))| MemsetParams {
        dst: fill.to.address as *mut c_void,
        element_size: fill.element as u32,
        height: fill.shape.height as usize,
        pitch: fill.to.pitch as usize,
        value: fill.value as u32,
        width: fill.shape.width as usize / fill.element,
    });
    export_getter!(hipGraphHostNodeGetParams, |sim, node, Action::Work(Work::Callback(callback))| callback.tag);
    export_getter!(hipGraphEventRecordNodeGetEvent, |sim, node, Action::Record(event)| event);
    export_getter!(hipGraphEventWaitNodeGetEvent, |sim, node, Action::Wait(event)| event);
    export_getter!(hipGraphMemFreeNodeGetParams, |sim, node, Action::Free { start }| start);
    export_getter!(hipGraphMemAllocNodeGetParams, |sim, node, Action::Allocate { start, size }| {
        let location = MemLocation { kind: 1, id: sim.runtime.find(start).ok_or(Status::INVALID_VALUE)?.device as i32 };
        let null = std::ptr::null_mut();
        MemAllocNodeParams {
            pool_props: MemPoolProps {
                alloc_type: 1,
                handle_types: 0,
                location,
                win32_security_attributes: null,
                max_size: 0,
                reserved: [0; 56],
            },
            access_descs: null,
            access_desc_count: 0,
            bytesize: size as usize,
            dptr: start as *mut c_void,
        }
    });
}

pub fn install() {
    install_setters();
    install_getters();
}
