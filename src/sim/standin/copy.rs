//! Every form of copy between linear memory.

use std::ffi::c_void;

use super::boundary::{Ptr, ensure, export};
use super::node::Content;
use super::{Result, Simulator, major, module, output, thread};
use crate::hip::*;
use crate::sim::runtime::{Place, Shape, Transfer, Work};

/// How a copy or a fill was asked for.
#[derive(Clone, Copy)]
pub enum Manner {
    /// A synchronous form, which no capture tolerates.
    Blocking(Stream),
    Async(Stream),
}

pub const BLOCKING: Manner = Manner::Blocking(Stream::NULL);
pub const BLOCKING_PER_THREAD: Manner = Manner::Blocking(Stream::PER_THREAD);

impl Manner {
    pub fn async_per_thread(stream: Stream) -> Self {
        Self::Async(stream.or_per_thread())
    }

    /// The runtime's stream, and whether the call is of the blocking kind.
    pub fn resolve(self, sim: &Simulator) -> Result<(Stream, bool)> {
        match self {
            Self::Blocking(stream) => {
                sim.runtime.forbid_captures(Status::STREAM_CAPTURE_IMPLICIT)?;
                Ok((sim.stream(stream)?, true))
            }
            Self::Async(stream) => Ok((sim.stream(stream)?, false)),
        }
    }
}

/// A copy as a program asks for it.
pub struct CopyRequest {
    pub transfer: Transfer,
    pub kind: MemcpyKind,
    pub form: Form,
}

/// The parameters in which a copy came. A graph node gives them back.
#[derive(Clone, Copy)]
pub enum Form {
    Linear,
    Symbol,
    Box(Memcpy3DParms),
    Driver(Memcpy3D),
}

/// A copy between places that the program named. The direction comes from the addresses; `kind` only has to fit them.
fn between(sim: &Simulator, to: Place, from: Place, shape: Shape, kind: MemcpyKind) -> Result<Transfer> {
    // SAFETY: HIP's contract is that the program's own memory is valid whenever the copy runs.
    let transfer = unsafe { Transfer::new(to, from, shape).with_pageable(sim.runtime.memory()) };
    if shape.bytes() == 0 {
        return Ok(transfer);
    }
    ensure(to.address != 0 && from.address != 0)?;
    if !kind.is_valid() {
        return Err(Status::INVALID_MEMCPY_DIRECTION);
    }
    ensure(match (transfer.pageable(), kind) {
        (_, MemcpyKind::HOST_TO_HOST | MemcpyKind::DEFAULT) => true,
        ([true, true], _) => false,
        ([true, _], MemcpyKind::HOST_TO_DEVICE) | ([_, true], MemcpyKind::DEVICE_TO_HOST) => major() < 7,
        _ => true,
    })?;
    Ok(transfer)
}

pub fn linear(
    sim: &Simulator,
    to: Ptr<c_void>,
    from: Ptr<c_void>,
    size: usize,
    kind: MemcpyKind,
) -> Result<CopyRequest> {
    let to = Place::linear(to.address());
    let from = Place::linear(from.address());
    let mut transfer = between(sim, to, from, Shape::linear(size as u64), kind)?;
    // A copy onto itself does nothing, not even wait, but before HIP 7 it must still be in bounds.
    if to == from && kind == MemcpyKind::DEFAULT {
        if major() < 7 {
            sim.runtime.check(&Work::Copy(transfer))?;
        }
        transfer = Transfer::new(to, from, Shape::linear(0));
    }
    Ok(CopyRequest { transfer, kind, form: Form::Linear })
}

/// The place of `size` bytes at `offset` in a variable.
fn in_symbol(sim: &Simulator, symbol: Ptr<c_void>, size: usize, offset: usize) -> Result<Place> {
    let variable = module::variable(sim, symbol)?;
    ensure(offset.checked_add(size).is_some_and(|end| end as u64 <= variable.end - variable.start))?;
    Ok(Place::linear(variable.start + offset as u64))
}

/// A range of a variable: its host shadow, the size and the offset.
pub type SymbolRange = (Ptr<c_void>, usize, usize);

fn check_symbol_kind(kind: MemcpyKind, wrong: MemcpyKind) -> Result {
    if kind == wrong || kind == MemcpyKind::HOST_TO_HOST { Err(Status::INVALID_MEMCPY_DIRECTION) } else { Ok(()) }
}

pub fn to_symbol(
    sim: &Simulator,
    (to, size, offset): SymbolRange,
    from: Ptr<c_void>,
    kind: MemcpyKind,
) -> Result<CopyRequest> {
    check_symbol_kind(kind, MemcpyKind::DEVICE_TO_HOST)?;
    let to = in_symbol(sim, to, size, offset)?;
    let transfer = between(sim, to, Place::linear(from.address()), Shape::linear(size as u64), kind)?;
    Ok(CopyRequest { transfer, kind, form: Form::Symbol })
}

pub fn from_symbol(
    sim: &Simulator,
    to: Ptr<c_void>,
    (from, size, offset): SymbolRange,
    kind: MemcpyKind,
) -> Result<CopyRequest> {
    check_symbol_kind(kind, MemcpyKind::HOST_TO_DEVICE)?;
    let from = in_symbol(sim, from, size, offset)?;
    let transfer = between(sim, Place::linear(to.address()), from, Shape::linear(size as u64), kind)?;
    Ok(CopyRequest { transfer, kind, form: Form::Symbol })
}

pub fn shape_of(Extent { width, height, depth }: Extent) -> Shape {
    Shape { width: width as u64, height: height as u64, depth: depth as u64 }
}

/// The box of size `extent` at `position` in pitched memory.
pub fn place_of(memory: PitchedPtr, position: Pos, extent: Extent) -> Result<Place> {
    let rows = if memory.ysize == 0 { extent.height } else { memory.ysize };
    let place = || {
        let slice_pitch = memory.pitch.checked_mul(rows)?;
        let offset = position.z.checked_mul(slice_pitch)?.checked_add(position.y.checked_mul(memory.pitch)?)?;
        let address = (memory.ptr as usize).checked_add(offset)?.checked_add(position.x)?;
        Some(Place { address: address as u64, pitch: memory.pitch as u64, slice_pitch: slice_pitch as u64 })
    };
    place().filter(|_| !memory.ptr.is_null() || shape_of(extent).bytes() == 0).ok_or(Status::INVALID_VALUE)
}

const MOST_PITCH: usize = i32::MAX as usize;

pub const ORIGIN: Pos = Pos { x: 0, y: 0, z: 0 };

fn boxes(sim: &Simulator, ends: [(PitchedPtr, Pos); 2], extent: Extent, kind: MemcpyKind) -> Result<CopyRequest> {
    let shape = shape_of(extent);
    if shape.bytes() > 0 && ends.iter().any(|(memory, _)| memory.pitch < extent.width) {
        return Err(Status::INVALID_PITCH_VALUE);
    }
    for (memory, position) in ends.into_iter().filter(|_| shape.bytes() > 0) {
        ensure(memory.pitch < MOST_PITCH && position.x <= memory.pitch - extent.width)?;
    }
    let [to, from] = ends.map(|(memory, position)| place_of(memory, position, extent));
    let places = [to?, from?];
    for ((memory, _), place) in ends.iter().zip(places).filter(|_| shape.bytes() > 0) {
        // A position must not lead out of the allocation, where the address would pass for pageable memory.
        let allocation = sim.runtime.find(memory.ptr as u64);
        ensure(allocation.is_none_or(|found| found.range().contains(&place.address)))?;
    }
    let transfer = between(sim, places[0], places[1], shape, kind)?;
    let [(dst_ptr, dst_pos), (src_ptr, src_pos)] = ends;
    let parameters = Memcpy3DParms {
        src_array: Handle::NULL,
        src_pos,
        src_ptr,
        dst_array: Handle::NULL,
        dst_pos,
        dst_ptr,
        extent,
        kind,
    };
    Ok(CopyRequest { transfer, kind, form: Form::Box(parameters) })
}

fn rectangle(
    sim: &Simulator,
    ends: [(Ptr<c_void>, usize); 2],
    [width, height]: [usize; 2],
    kind: MemcpyKind,
) -> Result<CopyRequest> {
    let ends = ends.map(|(start, pitch)| (PitchedPtr { ptr: start.raw(), pitch, xsize: 0, ysize: 0 }, ORIGIN));
    boxes(sim, ends, Extent { width, height, depth: 1 }, kind)
}

pub fn from_3d_parameters(sim: &Simulator, copy: Ptr<Memcpy3DParms>) -> Result<CopyRequest> {
    let copy = copy.read()?;
    refuse_arrays(copy.src_array != Handle::NULL || copy.dst_array != Handle::NULL)?;
    ensure(!copy.src_ptr.ptr.is_null() && !copy.dst_ptr.ptr.is_null())?;
    if copy.src_ptr.pitch < copy.src_ptr.xsize || copy.dst_ptr.pitch < copy.dst_ptr.xsize {
        return Err(Status::INVALID_PITCH_VALUE);
    }
    ensure(copy.extent.width <= copy.src_ptr.pitch.min(copy.dst_ptr.pitch))?;
    if !copy.kind.is_valid() {
        return Err(Status::INVALID_MEMCPY_DIRECTION);
    }
    boxes(sim, [(copy.dst_ptr, copy.dst_pos), (copy.src_ptr, copy.src_pos)], copy.extent, copy.kind)
}

fn refuse_arrays(has_array: bool) -> Result {
    if has_array { Err(output::unsupported("a copy to or from an array")) } else { Ok(()) }
}

fn from_peer_parameters(sim: &Simulator, copy: Memcpy3DPeerParms) -> Result<CopyRequest> {
    sim.device(copy.src_device).and(sim.device(copy.dst_device))?;
    refuse_arrays(copy.src_array != Handle::NULL || copy.dst_array != Handle::NULL)?;
    boxes(sim, [(copy.dst_ptr, copy.dst_pos), (copy.src_ptr, copy.src_pos)], copy.extent, MemcpyKind::DEVICE_TO_DEVICE)
}

fn from_batch_entry(sim: &Simulator, Memcpy3DBatchOp { src, dst, extent, .. }: Memcpy3DBatchOp) -> Result<CopyRequest> {
    const POINTER: u32 = 1;
    refuse_arrays(src.kind != POINTER || dst.kind != POINTER)?;
    let ends = [dst, src].map(|end| (pitched(end.ptr, [end.row_length, end.layer_height], extent), ORIGIN));
    boxes(sim, ends, extent, MemcpyKind::DEFAULT)
}

/// Memory with rows of `pitch` bytes and slices of `ysize` rows. Where either is 0, it is as tight as `extent`.
fn pitched(ptr: *mut c_void, [pitch, ysize]: [usize; 2], extent: Extent) -> PitchedPtr {
    PitchedPtr { ptr, pitch: if pitch == 0 { extent.width } else { pitch }, xsize: extent.width, ysize }
}

fn driver_box(sim: &Simulator, copy: Memcpy3D) -> Result<CopyRequest> {
    let extent = Extent { width: copy.width_in_bytes, height: copy.height, depth: copy.depth };
    let end = |side: Memcpy3DSide| {
        let memory_type = MemoryType::decode(side.memory_type, major()).ok_or(Status::INVALID_VALUE)?;
        ensure(memory_type != MemoryType::Array || side.array != Handle::NULL)?;
        refuse_arrays(memory_type == MemoryType::Array)?;
        let start = if memory_type == MemoryType::Host { side.host } else { side.device };
        Ok((pitched(start, [side.pitch, side.height], extent), Pos { x: side.x_in_bytes, y: side.y, z: side.z }))
    };
    let ends = [end(copy.dst)?, end(copy.src)?];
    // These forms have no code of their own for a pitch.
    let request = boxes(sim, ends, extent, MemcpyKind::DEFAULT).or(Err(Status::INVALID_VALUE))?;
    Ok(CopyRequest { form: Form::Driver(copy), ..request })
}

pub fn from_driver_3d(sim: &Simulator, copy: Ptr<Memcpy3D>) -> Result<CopyRequest> {
    if major() < 6 {
        return Err(output::unsupported("HIP 5's HIP_MEMCPY3D"));
    }
    driver_box(sim, copy.read()?)
}

fn from_driver_2d(sim: &Simulator, copy: Ptr<Memcpy2D>) -> Result<CopyRequest> {
    let Memcpy2D { src, dst, width_in_bytes, height } = copy.read()?;
    let [src, dst] = [src, dst].map(|Memcpy2DSide { x_in_bytes, y, memory_type, host, device, array, pitch }| {
        Memcpy3DSide { x_in_bytes, y, z: 0, lod: 0, memory_type, host, device, array, pitch, height: 0 }
    });
    driver_box(sim, Memcpy3D { src, dst, width_in_bytes, height, depth: 1 })
}

fn run(sim: &Simulator, manner: Manner, request: Result<CopyRequest>) -> Result {
    let (stream, blocking) = manner.resolve(sim)?;
    let request = request?;
    if sim.runtime.capture_info(stream)?.status == CaptureStatus::ACTIVE {
        return Content::from(request).store(sim, |action| sim.runtime.capture(stream, action)).map(drop);
    }
    sim.runtime.copy(stream, request.transfer, blocking)
}

/// Queues `count` copies, and tells the program the index of the one that fails, or that none did.
fn run_batch(
    sim: &Simulator,
    stream: Stream,
    count: usize,
    failed: Ptr<usize>,
    copy: &dyn Fn(usize) -> Result<CopyRequest>,
) -> Result {
    ensure(count > 0)?;
    failed.offer(usize::MAX);
    (0..count).try_for_each(|index| run(sim, Manner::Async(stream), copy(index)).inspect_err(|_| failed.offer(index)))
}

/// Makes the null stream of device `later` follow that of `earlier`.
fn order_null_streams(sim: &Simulator, earlier: u32, later: u32) -> Result {
    if earlier == later {
        return Ok(());
    }
    let (runtime, event) = (&sim.runtime, sim.runtime.create_event(earlier, false)?);
    let ordered = runtime.record_event(event, runtime.null_stream(earlier)?);
    ordered.and_then(|()| runtime.wait_event(runtime.null_stream(later)?, event)).and(runtime.destroy_event(event))
}

/// `hipMemcpyPeer`, which keeps its place on the null streams of all devices involved, but does not wait.
fn copy_between_peers(sim: &Simulator, peers: [i32; 2], request: Result<CopyRequest>) -> Result {
    let (stream, _) = BLOCKING.resolve(sim)?;
    let (peers, own) = ([sim.device(peers[0])?, sim.device(peers[1])?], thread::device());
    peers.into_iter().try_for_each(|peer| order_null_streams(sim, peer, own))?;
    sim.runtime.copy(stream, request?.transfer, false)?;
    peers.into_iter().try_for_each(|peer| order_null_streams(sim, own, peer))
}

/// Exports the four forms of a copy: blocking or asynchronous, each with the null or the per-thread stream as default.
macro_rules! export_forms {
    ([$blocking:ident, $spt:ident, $async:ident, $async_spt:ident], $run:path, |$sim:ident, $($arg:ident),*| $work:expr) => {
        export!($blocking, |$sim, $($arg),*| $run($sim, super::copy::BLOCKING, $work));
        export!($spt, |$sim, $($arg),*| $run($sim, super::copy::BLOCKING_PER_THREAD, $work));
        export!($async, |$sim, $($arg,)* stream| $run($sim, Manner::Async(stream), $work));
        export!($async_spt, |$sim, $($arg,)* stream| $run($sim, Manner::async_per_thread(stream), $work));
    };
}

/// Exports the blocking and the asynchronous form of a function that has no others.
macro_rules! export_pair {
    ([$blocking:ident, $async:ident], $run:path, |$sim:ident, $($arg:ident),*| $work:expr) => {
        export!($blocking, |$sim, $($arg),*| $run($sim, super::copy::BLOCKING, $work));
        export!($async, |$sim, $($arg,)* stream| $run($sim, Manner::Async(stream), $work));
    };
}

pub(super) use {export_forms, export_pair};

pub fn install() {
    export_forms!([hipMemcpy, hipMemcpy_spt, hipMemcpyAsync, hipMemcpyAsync_spt], run, |sim, to, from, size, kind| {
        linear(sim, to, from, size, kind)
    });
    export_forms!(
        [hipMemcpyToSymbol, hipMemcpyToSymbol_spt, hipMemcpyToSymbolAsync, hipMemcpyToSymbolAsync_spt],
        run,
        |sim, symbol, from, size, offset, kind| to_symbol(sim, (symbol, size, offset), from, kind)
    );
    export_forms!(
        [hipMemcpyFromSymbol, hipMemcpyFromSymbol_spt, hipMemcpyFromSymbolAsync, hipMemcpyFromSymbolAsync_spt],
        run,
        |sim, to, symbol, size, offset, kind| from_symbol(sim, to, (symbol, size, offset), kind)
    );
    export_forms!(
        [hipMemcpy2D, hipMemcpy2D_spt, hipMemcpy2DAsync, hipMemcpy2DAsync_spt],
        run,
        |sim, to, to_pitch, from, from_pitch, width, height, kind| {
            rectangle(sim, [(to, to_pitch), (from, from_pitch)], [width, height], kind)
        }
    );
    export_forms!([hipMemcpy3D, hipMemcpy3D_spt, hipMemcpy3DAsync, hipMemcpy3DAsync_spt], run, |sim, copy| {
        from_3d_parameters(sim, copy)
    });

    export_pair!([hipMemcpyHtoD, hipMemcpyHtoDAsync], run, |sim, to, from, size| {
        linear(sim, to, from, size, MemcpyKind::HOST_TO_DEVICE)
    });
    export_pair!([hipMemcpyDtoH, hipMemcpyDtoHAsync], run, |sim, to, from, size| {
        linear(sim, to, from, size, MemcpyKind::DEVICE_TO_HOST)
    });
    export_pair!([hipMemcpyDtoD, hipMemcpyDtoDAsync], run, |sim, to, from, size| {
        linear(sim, to, from, size, MemcpyKind::DEVICE_TO_DEVICE)
    });
    export_pair!([hipMemcpyParam2D, hipMemcpyParam2DAsync], run, |sim, copy| from_driver_2d(sim, copy));
    export_pair!([hipDrvMemcpy3D, hipDrvMemcpy3DAsync], run, |sim, copy| from_driver_3d(sim, copy));
    export!(hipDrvMemcpy2DUnaligned, |sim, copy| run(sim, BLOCKING, from_driver_2d(sim, copy)));

    export!(hipMemcpyWithStream, |sim, to, from, size, kind, stream| {
        let stream = sim.stream(stream)?;
        sim.runtime.refuse_capturing(stream)?;
        sim.runtime.copy(stream, linear(sim, to, from, size, kind)?.transfer, true)
    });
    export!(hipMemcpyPeer, |sim, to, to_device, from, from_device, size| {
        copy_between_peers(sim, [to_device, from_device], linear(sim, to, from, size, MemcpyKind::DEVICE_TO_DEVICE))
    });
    export!(hipMemcpyPeerAsync, |sim, to, to_device, from, from_device, size, stream| {
        sim.device(to_device).and(sim.device(from_device))?;
        run(sim, Manner::Async(stream), linear(sim, to, from, size, MemcpyKind::DEVICE_TO_DEVICE))
    });
    export!(hipMemcpy3DPeer, |sim, copy| {
        let copy: Memcpy3DPeerParms = copy.cast().read()?;
        copy_between_peers(sim, [copy.dst_device, copy.src_device], from_peer_parameters(sim, copy))
    });
    export!(hipMemcpy3DPeerAsync, |sim, copy, stream| {
        run(sim, Manner::Async(stream), from_peer_parameters(sim, copy.cast().read()?))
    });

    export!(hipMemcpyBatchAsync, |sim, to, from, sizes, count, _, _, _, failed, stream| {
        run_batch(sim, stream, count, failed, &|index| {
            linear(sim, to.element(index)?, from.element(index)?, sizes.at(index).read()?, MemcpyKind::DEFAULT)
        })
    });
    export!(hipMemcpy3DBatchAsync, |sim, count, copies, failed, flags, stream| {
        ensure(flags == 0)?;
        run_batch(sim, stream, count, failed, &|index| from_batch_entry(sim, copies.cast().at(index).read()?))
    });
}
