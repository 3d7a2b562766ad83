//! Reading the parameters of nodes, and the attributes of kernel nodes.

use std::ffi::c_void;
use std::sync::Arc;

use super::boundary::{Ptr, ensure, export};
use super::copy::Form;
use super::node::{Content, Given, type_of};
use super::process::books;
use super::virtual_memory::{ALLOCATION_PINNED, LOCATION_DEVICE};
use super::{Result, Simulator, major, module, thread};
use crate::hip::flags::{LAUNCH_PARAM_BUFFER_POINTER, LAUNCH_PARAM_BUFFER_SIZE, LAUNCH_PARAM_END};
use crate::hip::*;
use crate::sim::runtime::{Action, Launch, Work};

// `hipKernelNodeAttrID`.
const ACCESS_POLICY_WINDOW: u32 = 1;
const COOPERATIVE: u32 = 2;
const PRIORITY: u32 = 8;

const ACCESS_PERSISTING: u32 = 2;
/// Stands for a byte that ROCm has not initialised.
const JUNK: u8 = 0x5a;

/// What `hipGraphKernelNodeGetParams` last pointed to for a node.
#[derive(Default)]
pub struct Arguments {
    bytes: Vec<u8>,
    size: Box<usize>,
    /// The address of each argument, or the launch's `extra`.
    pointers: Vec<usize>,
}

/// `hipAccessPolicyWindow`.
#[repr(C)]
struct AccessPolicyWindow {
    base: usize,
    hit_property: u32,
    hit_ratio: f32,
    miss_property: u32,
    bytes: usize,
}

fn content(sim: &Simulator, node: GraphNode) -> Result<Content> {
    Ok(Content::of(&sim.runtime.node(node)?))
}

fn kernel_parameters(sim: &Simulator, node: GraphNode, launch: &Launch) -> Result<KernelNodeParams> {
    let kernel = module::kernel(sim, launch.tag, thread::device())?;
    let mut books = books();
    let Arguments { bytes, size, pointers } = books.arguments.entry(node).or_default();
    bytes.clone_from(&launch.arguments);
    **size = bytes.len();
    let start = bytes.as_ptr() as usize;
    pointers.clear();
    if launch.packed {
        let size = &raw const **size as usize;
        pointers.extend([LAUNCH_PARAM_BUFFER_POINTER, start, LAUNCH_PARAM_BUFFER_SIZE, size, LAUNCH_PARAM_END]);
    } else {
        pointers.extend(kernel.metadata().args.iter().map(|arg| start + arg.offset as usize));
    }
    let pointers = pointers.as_mut_ptr().cast();
    Ok(KernelNodeParams {
        func: launch.tag as *const c_void,
        grid_dim: [0, 1, 2].map(|axis| (launch.work_items[axis] / u64::from(launch.block[axis])) as u32).into(),
        block_dim: launch.block.into(),
        shared_mem_bytes: launch.dynamic_lds,
        kernel_params: if launch.packed { std::ptr::null_mut() } else { pointers },
        extra: if launch.packed { pointers } else { std::ptr::null_mut() },
    })
}

/// ROCm describes only a copy that was given as a box. For the others it succeeds too: HIP 7 gives zeros, but for the
/// ends, size and kind of a plain copy, and earlier versions give whatever was in memory.
fn copy_parameters(content: Content, out: Ptr<Memcpy3DParms>) -> Result {
    let (Action::Work(Work::Copy(transfer)), Some(Given::Copy(kind, form))) = (content.action, content.given) else {
        return Err(Status::INVALID_VALUE);
    };
    if let Form::Box(parameters) = form {
        return out.write(parameters);
    }
    out.cast().write([if major() < 7 { JUNK } else { 0 }; size_of::<Memcpy3DParms>()])?;
    if major() < 7 || !matches!(form, Form::Linear) {
        return Ok(());
    }
    let (to, from, shape) = transfer.parts();
    let mut parameters = out.read()?;
    parameters.dst_ptr.ptr = to.address as *mut c_void;
    parameters.src_ptr.ptr = from.address as *mut c_void;
    out.write(Memcpy3DParms { extent: Extent { width: shape.width as usize, height: 1, depth: 1 }, kind, ..parameters })
}

fn allocation_parameters(sim: &Simulator, content: Content) -> Result<MemAllocNodeParams> {
    if let Some(Given::Allocation(given)) = content.given {
        return Ok(given);
    }
    let Action::Allocate { start, size } = content.action else { return Err(Status::INVALID_VALUE) };
    let device = sim.runtime.find(start).ok_or(Status::INVALID_VALUE)?.device;
    let pool_props = MemPoolProps {
        alloc_type: ALLOCATION_PINNED,
        handle_types: 0,
        location: MemLocation { kind: LOCATION_DEVICE, id: device as i32 },
        win32_security_attributes: std::ptr::null_mut(),
        max_size: 0,
        reserved: [0; 56],
    };
    let dptr = start as *mut c_void;
    Ok(MemAllocNodeParams {
        pool_props,
        access_descs: std::ptr::null(),
        access_desc_count: 0,
        bytesize: size as usize,
        dptr,
    })
}

/// The attribute that has been set on a kernel node, and its value.
fn kernel_attribute(sim: &Simulator, node: GraphNode) -> Result<Option<(u32, [u64; 4])>> {
    let content = content(sim, node)?;
    ensure(matches!(content.action, Action::Work(Work::Launch(_))))?;
    Ok(if let Some(Given::KernelAttribute(which, value)) = content.given { Some((which, value)) } else { None })
}

fn get_kernel_attribute(sim: &Simulator, node: GraphNode, which: u32, out: Ptr<c_void>) -> Result {
    let (known, value) = kernel_attribute(sim, node)?.unwrap_or((which, [0; 4]));
    match which {
        _ if known != which => Err(Status::INVALID_VALUE),
        ACCESS_POLICY_WINDOW => out.cast().write(value),
        COOPERATIVE | PRIORITY => out.cast().write(value[0] as u32),
        _ => Err(Status::INVALID_VALUE),
    }
}

fn set_kernel_attribute(sim: &Simulator, node: GraphNode, which: u32, value: Ptr<c_void>) -> Result {
    kernel_attribute(sim, node)?;
    let value = match which {
        ACCESS_POLICY_WINDOW => {
            let window: AccessPolicyWindow = value.cast().read()?;
            // The devices offer no room for a window.
            let fits = window.bytes == 0 && window.miss_property != ACCESS_PERSISTING;
            ensure(fits && (0.0..=1.0).contains(&window.hit_ratio))?;
            value.cast().read()?
        }
        COOPERATIVE | PRIORITY => [value.cast::<u32>().read()?.into(), 0, 0, 0],
        _ => return Err(Status::INVALID_VALUE),
    };
    sim.runtime.set_note(node, Arc::new(Given::KernelAttribute(which, value)))
}

fn copy_kernel_attribute(sim: &Simulator, from: GraphNode, to: GraphNode) -> Result {
    match (kernel_attribute(sim, from)?, kernel_attribute(sim, to)?) {
        (None, None) => Ok(()),
        (Some((which, value)), old) if old.is_none_or(|(known, _)| known == which) => {
            sim.runtime.set_note(to, Arc::new(Given::KernelAttribute(which, value)))
        }
        _ => Err(Status::INVALID_CONTEXT),
    }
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

pub fn install() {
    export!(hipGraphNodeGetType, |sim, node, out| out.write(type_of(&sim.runtime.node(node)?.action)));
    export_getter!(hipGraphKernelNodeGetParams, |sim, node, Action::Work(Work::Launch(launch))| kernel_parameters(
        sim, node, &launch
    )?);
    export!(hipGraphMemcpyNodeGetParams, |sim, node, out| copy_parameters(content(sim, node)?, out));
    export!(hipDrvGraphMemcpyNodeGetParams, |sim, node, out| match content(sim, node)?.given {
        Some(Given::Copy(_, Form::Driver(parameters))) => out.write(parameters),
        _ => Err(Status::INVALID_VALUE),
    });
    // As in ROCm, the depth of a captured 3D fill does not show.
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
    export!(hipGraphMemAllocNodeGetParams, |sim, node, out| out
        .write(allocation_parameters(sim, content(sim, node)?)?));

    export!(hipGraphKernelNodeGetAttribute, get_kernel_attribute);
    export!(hipGraphKernelNodeSetAttribute, set_kernel_attribute);
    export!(hipGraphKernelNodeCopyAttributes, copy_kernel_attribute);
}
