//! Calls that write, and perhaps read, the ranges that their arguments give.

use std::ffi::c_void;
use std::ops::Range;

use super::invocation::Invocation;
use super::{pooling, work};
use crate::engine::Queue;
use crate::hip::request::Request;
use crate::hip::{Extent, Handle, Memcpy3DParms, PitchedPtr, Pos, Status};
use crate::plan::{self, Use, Work};
use crate::shim::system::arguments::pointee;
use crate::shim::{process, streams};

/// `bytes` from `start`, as far as addresses go.
pub fn linear(start: *const c_void, bytes: usize) -> Range<u64> {
    start as u64..(start as u64).saturating_add(bytes as u64)
}

pub fn rows(start: *const c_void, pitch: usize, width: usize, count: usize) -> plan::Extent {
    plan::Extent { start: start as u64, width: width as u64, pitch: pitch as u64, count: count as u64 }
}

/// The queue of a call that uses these addresses. One that names no stream may run on the null stream of the memory's
/// device instead of the current one's.
pub fn queue_for(invocation: &Invocation<'_>, addresses: [u64; 2]) -> Option<&'static Queue> {
    let queue = streams::queue(invocation.stream())?;
    if invocation.has_stream() || !process::has_had_buffers() {
        return Some(queue);
    }
    let engine = process::start();
    let device = engine.device_of(queue);
    let mut regions = engine.regions_at(addresses).into_iter().flatten();
    match regions.find(|region| region.memory.is_on_device() && region.device != device) {
        Some(elsewhere) => Some(engine.unknown_stream(elsewhere.device)),
        None => Some(queue),
    }
}

/// A fill, a copy between devices or of a volume, or the writing of a value.
pub fn write(invocation: &Invocation<'_>) -> Status {
    let Some((work, addresses)) = invocation.request.as_ref().and_then(describe) else {
        pooling::empty_if_idle();
        return work::submit(invocation, &Work::unknown());
    };
    pooling::release_named(&addresses);
    let status = work::submit_on(invocation, queue_for(invocation, addresses), &work, &mut || invocation.forward());
    work::finish_blocking(invocation, addresses, status)
}

/// A call's work, with the address that it writes and the one that it reads, if any.
fn describe(request: &Request) -> Option<(Work, [u64; 2])> {
    let fill = |extent: plan::Extent| {
        let mut work = Work::default();
        work.name_rows(extent, Use::OVERWRITE);
        (work, [extent.start, 0])
    };
    let elements = |start: *mut c_void, count: usize, size: usize| {
        fill(plan::Extent::of(linear(start, count.saturating_mul(size))))
    };
    let grid = |start: *mut c_void, pitch, width: usize, height, size| {
        fill(rows(start, pitch, width.saturating_mul(size), height))
    };
    // Later versions can add to the value.
    let value = |at: *mut c_void, size| (Work::of([(linear(at, size), Use::READ | Use::WRITE)]), [at as u64, 0]);
    Some(match *request {
        Request::hipMemset { dst, size_bytes, .. } | Request::hipMemsetAsync { dst, size_bytes, .. } => {
            elements(dst, size_bytes, 1)
        }
        Request::hipMemsetD8 { dest, count, .. } | Request::hipMemsetD8Async { dest, count, .. } => {
            elements(dest, count, 1)
        }
        Request::hipMemsetD16 { dest, count, .. } | Request::hipMemsetD16Async { dest, count, .. } => {
            elements(dest, count, 2)
        }
        Request::hipMemsetD32 { dest, count, .. } | Request::hipMemsetD32Async { dst: dest, count, .. } => {
            elements(dest, count, 4)
        }
        Request::hipMemset2D { dst, pitch, width, height, .. }
        | Request::hipMemset2DAsync { dst, pitch, width, height, .. } => grid(dst, pitch, width, height, 1),
        // Versions differ in whether the width of these counts bytes or elements.
        Request::hipMemsetD2D8 { dst, dst_pitch, width, height, .. }
        | Request::hipMemsetD2D8Async { dst, dst_pitch, width, height, .. }
        | Request::hipMemsetD2D16 { dst, dst_pitch, width, height, .. }
        | Request::hipMemsetD2D16Async { dst, dst_pitch, width, height, .. }
        | Request::hipMemsetD2D32 { dst, dst_pitch, width, height, .. }
        | Request::hipMemsetD2D32Async { dst, dst_pitch, width, height, .. } => {
            let hull = linear(dst, dst_pitch.saturating_mul(height).saturating_add(width.saturating_mul(4)));
            (Work::reaching([(hull, Use::WRITE)]), [dst as u64, 0])
        }
        Request::hipMemset3D { pitched_dev_ptr: to, extent, .. }
        | Request::hipMemset3DAsync { pitched_dev_ptr: to, extent, .. } => {
            (Work::reaching([(volume(to, Pos { x: 0, y: 0, z: 0 }, extent), Use::WRITE)]), [to.ptr as u64, 0])
        }
        Request::hipMemcpy3D { p } | Request::hipMemcpy3DAsync { p, .. } => {
            // SAFETY: it takes this structure.
            let copy: Memcpy3DParms = unsafe { pointee(p) }?;
            (copy.src_array == Handle::NULL && copy.dst_array == Handle::NULL).then_some(())?;
            let read = (volume(copy.src_ptr, copy.src_pos, copy.extent), Use::READ);
            let written = (volume(copy.dst_ptr, copy.dst_pos, copy.extent), Use::WRITE);
            (Work::reaching([read, written]), [copy.dst_ptr.ptr as u64, copy.src_ptr.ptr as u64])
        }
        Request::hipMemcpyPeer { dst, src, size_bytes, .. }
        | Request::hipMemcpyPeerAsync { dst, src, size_bytes, .. } => {
            let work = Work::of([(linear(dst, size_bytes), Use::OVERWRITE), (linear(src, size_bytes), Use::READ)]);
            (work, [dst as u64, src as u64])
        }
        Request::hipStreamWriteValue32 { ptr, .. } => value(ptr, 4),
        Request::hipStreamWriteValue64 { ptr, .. } => value(ptr, 8),
        _ => return None,
    })
}

/// Addresses that hold a block of a pitched volume. Where rows have no gaps, some runtimes leave none between slices
/// either, so the block itself is not known exactly.
fn volume(memory: PitchedPtr, corner: Pos, extent: Extent) -> Range<u64> {
    let slice = memory.ysize.max(corner.y.saturating_add(extent.height));
    let last_slice = corner.z.saturating_add(extent.depth).saturating_sub(1);
    let last_row =
        last_slice.saturating_mul(slice).saturating_add(corner.y).saturating_add(extent.height).saturating_sub(1);
    let end =
        last_row.saturating_mul(memory.pitch.max(extent.width)).saturating_add(corner.x).saturating_add(extent.width);
    linear(memory.ptr, end)
}
