//! Copies of a range or a rectangle: those on buffers are work like any other, and the rest may be confirmed.

use std::ffi::c_void;
use std::ops::Range;
use std::time::Duration;

use super::invocation::Invocation;
use super::ranges::{linear, queue_for, rows};
use super::{modules, pooling, work};
use crate::engine::{Carrier, CopyOutcome, HostMemory, PlainCopy, Queue, Scope};
use crate::hip::request::Request;
use crate::hip::{MemcpyKind, MemoryType, Status, Stream};
use crate::plan::{Decision, DeviceId, Direction, Extent, Memory, Reason, Region, Use, Work, length};
use crate::shim::refusals::{self, Refusals};
use crate::shim::streams::{self, Relaxed};
use crate::shim::system::runtime::{self, real};
use crate::shim::{journal, process};

/// What devices give as their `memPitch`.
const LARGEST_PITCH: u64 = i32::MAX as u64;
/// Nothing is mapped below this address.
const FIRST_PAGE: u64 = 4096;

/// A copy as the program asked for it. A side starts at 0 if it is a symbol whose address is not known, or too short.
struct Copy {
    to: Extent,
    from: Extent,
    kind: MemcpyKind,
    is_blocking: bool,
}

impl Copy {
    fn of(invocation: &Invocation<'_>) -> Option<Self> {
        let request = invocation.request?;
        let is_blocking = !invocation.has_stream() || matches!(request, Request::hipMemcpyWithStream { .. });
        let whole = |to: *const c_void, from: *const c_void, bytes, kind| {
            Some(Self { to: Extent::of(linear(to, bytes)), from: Extent::of(linear(from, bytes)), kind, is_blocking })
        };
        let in_variable = |symbol: *const c_void, offset: usize, bytes: usize| {
            let variable = modules::locate(symbol as u64).unwrap_or(0..0);
            let fits = offset.checked_add(bytes).is_some_and(|end| end as u64 <= length(&variable));
            (if fits { variable.start + offset as u64 } else { 0 }) as *const c_void
        };
        match request {
            Request::hipMemcpy { dst, src, size_bytes, kind }
            | Request::hipMemcpyAsync { dst, src, size_bytes, kind, .. }
            | Request::hipMemcpyWithStream { dst, src, size_bytes, kind, .. } => whole(dst, src, size_bytes, kind),
            Request::hipMemcpyHtoD { dst, src, size_bytes }
            | Request::hipMemcpyHtoDAsync { dst, src, size_bytes, .. } => {
                whole(dst, src, size_bytes, MemcpyKind::HOST_TO_DEVICE)
            }
            Request::hipMemcpyDtoH { dst, src, size_bytes }
            | Request::hipMemcpyDtoHAsync { dst, src, size_bytes, .. } => {
                whole(dst, src, size_bytes, MemcpyKind::DEVICE_TO_HOST)
            }
            Request::hipMemcpyDtoD { dst, src, size_bytes }
            | Request::hipMemcpyDtoDAsync { dst, src, size_bytes, .. } => {
                whole(dst, src, size_bytes, MemcpyKind::DEVICE_TO_DEVICE)
            }
            Request::hipMemcpyToSymbol { symbol, src, size_bytes, offset, kind }
            | Request::hipMemcpyToSymbolAsync { symbol, src, size_bytes, offset, kind, .. } => {
                whole(in_variable(symbol, offset, size_bytes), src, size_bytes, kind)
            }
            Request::hipMemcpyFromSymbol { dst, symbol, size_bytes, offset, kind }
            | Request::hipMemcpyFromSymbolAsync { dst, symbol, size_bytes, offset, kind, .. } => {
                whole(dst, in_variable(symbol, offset, size_bytes), size_bytes, kind)
            }
            Request::hipMemcpy2D { dst, dpitch, src, spitch, width, height, kind }
            | Request::hipMemcpy2DAsync { dst, dpitch, src, spitch, width, height, kind, .. } => {
                if dpitch == width && spitch == width && (width as u64) < LARGEST_PITCH {
                    return whole(dst, src, width.saturating_mul(height), kind);
                }
                Some(Self {
                    to: rows(dst, dpitch, width, height),
                    from: rows(src, spitch, width, height),
                    kind,
                    is_blocking,
                })
            }
            _ => None,
        }
    }

    fn bytes(&self) -> u64 {
        self.to.width.saturating_mul(self.to.count)
    }

    fn is_linear(&self) -> bool {
        [self.to, self.from].iter().all(|side| side.count == 1 && side.pitch == side.width)
    }

    /// Which way it crosses the link, if it does. The runtime goes by the pointers, so `kind` only fills in for those
    /// that the engine does not know.
    fn direction(&self, to: Option<&Region>, from: Option<&Region>) -> Option<Direction> {
        let is_on_device = |region: Option<&Region>, side: Extent, kind| match region {
            Some(region) => region.memory.is_on_device(),
            None => side.start == 0 || self.kind == MemcpyKind::DEVICE_TO_DEVICE || self.kind == kind,
        };
        match (
            is_on_device(to, self.to, MemcpyKind::HOST_TO_DEVICE),
            is_on_device(from, self.from, MemcpyKind::DEVICE_TO_HOST),
        ) {
            (true, false) => Some(Direction::Upload),
            (false, true) => Some(Direction::Download),
            _ => None,
        }
    }

    /// Whether `kind` agrees with the pointers. A 2D copy that is said to stay on the device does not wait.
    fn is_declared(&self, direction: Direction) -> bool {
        self.kind == kind_of(direction) || self.kind == MemcpyKind::DEFAULT
    }

    /// The host's side and the device's.
    fn sides(&self, direction: Direction) -> (Extent, Extent) {
        if direction == Direction::Upload { (self.from, self.to) } else { (self.to, self.from) }
    }

    fn work(&self) -> Work {
        let mut work = Work::default();
        work.name_rows(self.to, Use::OVERWRITE);
        work.name_rows(self.from, Use::READ);
        work
    }
}

fn kind_of(direction: Direction) -> MemcpyKind {
    if direction == Direction::Upload { MemcpyKind::HOST_TO_DEVICE } else { MemcpyKind::DEVICE_TO_HOST }
}

/// Why copies to and from a device are never confirmed, if they are not.
fn device_obstacle(device: DeviceId) -> Option<String> {
    let is_integrated = runtime::device(device).is_some_and(|device| device.is_integrated);
    is_integrated.then(|| format!("device {device} is an APU, whose copies cross no link"))
}

pub fn copy(invocation: &Invocation<'_>) -> Status {
    let engine = process::start();
    let start = journal::trace_start();
    let Some(copy) = Copy::of(invocation).filter(|copy| copy.bytes() != 0) else { return invocation.forward() };
    let addresses = [copy.to.start, copy.from.start];
    pooling::release_named(&addresses);
    let Some(queue) = queue_for(invocation, addresses) else { return invocation.forward() };
    let [to, from] = engine.regions_at(addresses);
    let Some(direction) = copy.direction(to.as_ref(), from.as_ref()) else {
        let status = work::submit_on(invocation, Some(queue), &copy.work(), &mut || invocation.forward());
        return work::finish_blocking(invocation, addresses, status);
    };
    if let Some(news) = (direction == Direction::Download).then(Refusals::take_news).flatten() {
        return refusals::refuse_with(
            &invocation.function.name,
            &format!("it may give old values, since {news}"),
            Status::ILLEGAL_STATE,
        );
    }
    let (host_region, device_region) = if direction == Direction::Upload { (from, to) } else { (to, from) };
    let (host, device) = copy.sides(direction);
    let mut crossing =
        Crossing { invocation, copy: &copy, direction, host, device, host_region, relaxed: Relaxed::NOT_NEEDED };
    let site = journal::is_wanted().then(|| {
        journal::lock().site(invocation.caller, &invocation.function.name, direction, device.start, copy.bytes())
    });
    let is_buffer = device_region.as_ref().is_some_and(|region| region.memory == Memory::Mirrored);
    let outcome = if is_buffer || !copy.is_linear() {
        crossing.as_work(queue, device_region.is_some())
    } else {
        let plain = PlainCopy {
            direction,
            host: host.start,
            device: device.hull(),
            is_blocking: copy.is_blocking,
            site: site.unwrap_or(0),
        };
        engine.copy_plain(queue, &plain, crossing.obstacle(device_region.as_ref()), &mut crossing)
    };
    count(invocation, site, direction, &outcome, start);
    outcome.status
}

fn count(
    invocation: &Invocation<'_>,
    site: Option<u32>,
    direction: Direction,
    outcome: &CopyOutcome,
    start: Option<Duration>,
) {
    if let Some(site) = site.filter(|_| outcome.status == Status::SUCCESS) {
        journal::lock().count_copy(site, &invocation.function.name, direction, outcome, start);
    }
}

/// A copy between the host and a device.
struct Crossing<'a> {
    invocation: &'a Invocation<'a>,
    copy: &'a Copy,
    direction: Direction,
    host: Extent,
    device: Extent,
    host_region: Option<Region>,
    relaxed: Relaxed,
}

impl Crossing<'_> {
    /// Why it cannot be confirmed, whatever its bytes are.
    fn obstacle(&self, device_region: Option<&Region>) -> Option<Reason> {
        let device = runtime::current_device();
        let is_ordinary =
            device_region.is_some_and(|region| region.device == device) && self.copy.is_declared(self.direction);
        if !is_ordinary {
            return Some(Reason::NotTracked);
        }
        if process::is_off() {
            return Some(Reason::Off);
        }
        if let Some(obstacle) = device_obstacle(device) {
            journal::lock().note_off(&obstacle);
            return Some(Reason::Off);
        }
        streams::has_captures().then_some(Reason::Capture)
    }

    /// Forwards it as work that may use buffers, and hears its wait.
    fn as_work(&mut self, queue: &Queue, is_device_known: bool) -> CopyOutcome {
        let engine = process::start();
        let invocation = self.invocation;
        let may_wait = self.copy.is_blocking && is_device_known && self.copy.is_declared(self.direction);
        let waits = may_wait && !engine.is_unknown(queue) && self.host_memory().is_some();
        let mut before = Vec::new();
        let status = work::submit_on(invocation, Some(queue), &self.copy.work(), &mut || {
            before.extend(waits.then(|| engine.unfinished(Scope::Before(queue.id))).into_iter().flatten());
            invocation.forward()
        });
        if waits && status == Status::SUCCESS {
            engine.finish(before);
        }
        let decision = Decision {
            reason: Reason::NotTracked,
            buffer: None,
            bytes: 0..self.copy.bytes(),
            work: None,
            argument: None,
        };
        CopyOutcome { status, decisions: [decision].into_iter().collect(), saved_seconds: 0.0 }
    }

    /// Whether the runtime itself takes all of the device's side for memory of the current device.
    fn is_device_memory(&self) -> bool {
        let mut base = std::ptr::null_mut();
        let mut size = 0;
        let side = self.device.hull();
        runtime::memory_type(side.start) == Some(MemoryType::Device)
            // SAFETY: it writes a pointer and a size.
            && unsafe { real!(hipMemGetAddressRange(&mut base, &mut size, side.start as *mut c_void)) } == Status::SUCCESS
            && base as u64 <= side.start
            && side.end <= base as u64 + size as u64
    }

    /// The copy's stream, under a name that every version of HIP takes.
    fn stream(&self) -> Stream {
        let stream = self.invocation.stream();
        if stream.is_null() { Stream::NULL } else { stream }
    }

    /// Waits for what a blocking copy would. Only on the null stream does `hipStreamSynchronize` do that alone: on a
    /// blocking one, a copy waits for the null stream too, and so does an event.
    fn wait_as_copy(&self) -> Result<bool, Status> {
        let stream = self.stream();
        if !stream.is_null() && !process::start().record_link(runtime::current_device(), stream) {
            return Ok(false);
        }
        // SAFETY: the program is about to use the handle itself.
        unsafe { real!(hipStreamSynchronize(stream)) }.result().map(|()| true)
    }
}

impl Carrier for Crossing<'_> {
    fn forward(&mut self) -> Status {
        self.invocation.forward()
    }

    fn host_memory(&mut self) -> Option<HostMemory> {
        let side = self.host.hull();
        match &self.host_region {
            Some(region) => {
                (region.memory == Memory::Pinned && side.end <= region.addresses.end).then_some(HostMemory::Pinned)
            }
            None if side.start < FIRST_PAGE => None,
            None => (runtime::memory_type(side.start)? == MemoryType::Unregistered).then_some(HostMemory::Pageable),
        }
    }

    fn begin(&mut self, waits: bool) -> Result<bool, Status> {
        if !runtime::may_fail_quietly() {
            return Ok(false);
        }
        let believed = runtime::current_device();
        self.relaxed = Relaxed::enter_always();
        let is_borne_out = runtime::query_current_device() == Ok(believed) && self.is_device_memory();
        let begun = if is_borne_out && waits { self.wait_as_copy() } else { Ok(is_borne_out && self.falls_idle()) };
        match begun {
            Ok(true) => {}
            Ok(false) => self.end(Status::SUCCESS),
            Err(status) => self.end(status),
        }
        begun
    }

    fn copy_part(&mut self, part: Range<u64>, waits: bool) -> Status {
        let at = |side: Extent| (side.start + part.start) as *mut c_void;
        let bytes = length(&part) as usize;
        let kind = kind_of(self.direction);
        let to = at(self.copy.to);
        let from = at(self.copy.from);
        // SAFETY: the part lies within the program's own copy.
        unsafe {
            if waits {
                // `hipMemcpy` would spoil a capture that another thread has begun during the wait.
                real!(hipMemcpyWithStream(to, from, bytes, kind, self.stream()))
            } else {
                real!(hipMemcpyAsync(to, from, bytes, kind, self.stream()))
            }
        }
    }

    fn falls_idle(&mut self) -> bool {
        process::start().falls_idle(runtime::current_device(), self.stream())
    }

    fn end(&mut self, status: Status) {
        self.relaxed.leave();
        if status == Status::SUCCESS {
            runtime::clear_error();
        } else {
            // Leaving relaxed mode has overwritten the last error of HIP 5 and 6.
            let _ = refusals::fail(status);
        }
    }
}
