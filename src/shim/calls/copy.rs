//! Copies: which may go through a shadow, and forwarding the rest.

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use super::other::{Queued, queue_write, span};
use super::routed::{Done, Routed, Stop};
use super::{Invocation, binaries, pooling, trace_start};
use crate::hip::{Call, MemcpyKind, Status, Stream};
use crate::plan::{StreamId, Use};
use crate::report::{Direction, Reason};
use crate::shim::model::allocations::Memory;
use crate::shim::model::cost::Route;
use crate::shim::model::ledger::Reasons;
use crate::shim::model::timeline::Kind;
use crate::shim::model::transfer::{MOST_ROWS, Transfer};
use crate::shim::model::why::Why;
use crate::shim::observer::{self, Does};
use crate::shim::process::{self, Locked};
use crate::shim::system::runtime::{self, Rows};

/// What devices give as their `memPitch`.
const LARGEST_PITCH: u64 = i32::MAX as u64;

/// A copy as the program asked for it. A side is empty if it is a symbol whose address is not known.
struct Request {
    to: Range<u64>,
    from: Range<u64>,
    bytes: u64,
    kind: MemcpyKind,
    /// Both sides are whole ranges, and within the variable if one is a symbol.
    linear: bool,
    /// The width, number and two pitches of a 2D copy's rows, if there are gaps between them.
    pitched: Option<[u64; 4]>,
    blocking: bool,
    start: Option<Duration>,
}

impl Request {
    fn of(invocation: &Invocation) -> Self {
        let (args, call) = (&invocation.args, invocation.call());
        let range = |start, bytes| span(start, 0, bytes, 1);
        let (bytes, kind) = (args.word(2), |index| MemcpyKind(args.int(index)));
        let mut request = Self {
            to: range(args.word(0), bytes),
            from: range(args.word(1), bytes),
            bytes,
            kind: MemcpyKind::DEVICE_TO_DEVICE,
            linear: true,
            pitched: None,
            blocking: !invocation.has_stream() || call == Call::hipMemcpyWithStream,
            start: trace_start(),
        };
        let mut in_variable = |symbol| {
            let variable = binaries::locate(symbol).unwrap_or(0..0);
            let range = range(variable.start.saturating_add(args.word(3)), bytes);
            request.linear = range.end <= variable.end;
            if variable.is_empty() { variable } else { range }
        };
        match call {
            Call::hipMemcpyHtoD | Call::hipMemcpyHtoDAsync => request.kind = MemcpyKind::HOST_TO_DEVICE,
            Call::hipMemcpyDtoH | Call::hipMemcpyDtoHAsync => request.kind = MemcpyKind::DEVICE_TO_HOST,
            Call::hipMemcpyDtoD | Call::hipMemcpyDtoDAsync => {}
            Call::hipMemcpyToSymbol | Call::hipMemcpyToSymbolAsync => {
                (request.to, request.kind) = (in_variable(args.word(0)), kind(4));
            }
            Call::hipMemcpyFromSymbol | Call::hipMemcpyFromSymbolAsync => {
                (request.from, request.kind) = (in_variable(args.word(1)), kind(4));
            }
            Call::hipMemcpy2D | Call::hipMemcpy2DAsync => {
                let (width, rows) = (args.word(4), args.word(5));
                request.to = span(args.word(0), args.word(1), width, rows);
                request.from = span(args.word(2), args.word(3), width, rows);
                (request.bytes, request.kind) = (width.saturating_mul(rows), kind(6));
                request.linear = args.word(1) == width && args.word(3) == width;
                request.pitched = (!request.linear).then(|| [width, rows, args.word(1), args.word(3)]);
            }
            _ => request.kind = kind(3),
        }
        request
    }

    /// Its shape, unless the runtime may refuse it or it has too many rows.
    fn rows(&self, direction: Direction) -> Option<Rows> {
        let Some([width, count, to, from]) = self.pitched else { return self.linear.then(|| Rows::one(self.bytes)) };
        let [device_pitch, host_pitch] = if direction == Direction::Upload { [to, from] } else { [from, to] };
        let usual = count <= MOST_ROWS && [to, from].iter().all(|pitch| (width..LARGEST_PITCH).contains(pitch));
        usual.then_some(Rows { width, count, host_pitch, device_pitch })
    }

    /// Whether `kind` agrees with the pointers. A 2D copy that is said to stay on the device does not wait.
    fn is_declared(&self, direction: Direction) -> bool {
        let named = match direction {
            Direction::Upload => MemcpyKind::HOST_TO_DEVICE,
            Direction::Download => MemcpyKind::DEVICE_TO_HOST,
        };
        self.kind == named || self.kind == MemcpyKind::DEFAULT
    }

    /// Which way it crosses the link, if it does. The runtime goes by the pointers, so `kind` only fills in for those
    /// that the shim does not know.
    fn direction(&self, to: Option<Memory>, from: Option<Memory>) -> Option<Direction> {
        let between = self.kind == MemcpyKind::DEVICE_TO_DEVICE;
        let on_device = |memory: Option<Memory>, range: &Range<u64>, kind| {
            memory.map_or(range.is_empty() || between || self.kind == kind, Memory::is_on_device)
        };
        match (
            on_device(to, &self.to, MemcpyKind::HOST_TO_DEVICE),
            on_device(from, &self.from, MemcpyKind::DEVICE_TO_HOST),
        ) {
            (true, false) => Some(Direction::Upload),
            (false, true) => Some(Direction::Download),
            _ => None,
        }
    }
}

pub fn copy(invocation: &Invocation) -> Status {
    let request = Request::of(invocation);
    if request.bytes == 0 {
        return invocation.forward();
    }
    if observer::get().is_none() {
        return submit(invocation, &request);
    }
    let written = if request.linear { Use::OVERWRITE } else { Use::WRITE };
    let ranges = [(request.to.clone(), written), (request.from.clone(), Use::READ)];
    invocation.observed(Some(invocation.stream()), Does::Ranges(&ranges), &mut || submit(invocation, &request))
}

/// Pages that the runtime has lately said it knows nothing of. That is enough to read a sample from, not to skip on.
static PAGEABLE: [AtomicU64; 256] = [const { AtomicU64::new(0) }; 256];

fn pageable_slot(address: u64) -> (&'static AtomicU64, u64) {
    let page = address >> 12;
    (&PAGEABLE[(page.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 56) as usize], page)
}

/// Comes before the runtime maps memory that the shim does not track, perhaps where a freed host buffer was.
pub fn forget_pageable() {
    PAGEABLE.iter().for_each(|slot| slot.store(0, Ordering::Relaxed));
}

fn probe(address: u64) -> bool {
    let pageable = runtime::known_platform().is_some_and(|platform| runtime::is_pageable(address, platform.major));
    let (slot, page) = pageable_slot(address);
    slot.store(if pageable { page } else { 0 }, Ordering::Relaxed);
    pageable
}

/// What stands between a copy and its shadow.
enum Obstacle {
    /// It is forwarded, for this reason.
    Kept(Why),
    /// The same, but its host side is known to be ordinary memory, so a download may be sampled once it is done.
    Unwatched(Why),
    /// The runtime has to say what the host's pointer is.
    Unprobed,
}

fn submit(invocation: &Invocation, request: &Request) -> Status {
    let device = runtime::current_device();
    let mut probed = None;
    loop {
        let mut state = process::lock();
        if !state.pool.is_empty() {
            drop(state);
            pooling::release_named(&[request.to.start, request.from.start]);
            state = process::lock();
        }
        let side = |range: &Range<u64>| {
            let found = state.allocations.at(range.start)?;
            Some(Side { memory: found.memory, device: found.device, fits: range.end <= found.range.end })
        };
        let (to, from) = (side(&request.to), side(&request.from));
        let direction = request.direction(to.map(|side| side.memory), from.map(|side| side.memory));
        let (near, far) = if direction == Some(Direction::Download) { (to, from) } else { (from, to) };
        let context = Context {
            invocation,
            request,
            direction,
            near,
            far,
            device,
            lane: state.stream(invocation.stream(), device),
        };
        let transfer = match context.transfer(&mut state) {
            Ok(transfer) => transfer,
            Err(why) => return context.forward(state, &why, None),
        };
        match admit(&mut state, &transfer, probed) {
            Ok(routed) => {
                drop(state);
                return context.route(routed);
            }
            Err(Obstacle::Kept(why)) => return context.forward(state, &why, None),
            Err(Obstacle::Unwatched(why)) => return context.forward(state, &why, Some(&transfer)),
            Err(Obstacle::Unprobed) => {
                drop(state);
                probed = Some(probe(transfer.host));
            }
        }
    }
}

/// Claims the copy's shadow, if its range is watched or has just been seen to repeat.
fn admit(state: &mut Locked, transfer: &Transfer, probed: Option<bool>) -> Result<Routed, Obstacle> {
    let watched = state.shadows.is_watched(&transfer.device);
    let (slot, page) = pageable_slot(transfer.host);
    match probed {
        _ if transfer.route.pinned => {}
        Some(false) => return Err(Obstacle::Kept(Reason::NotTracked.into())),
        None if watched || slot.load(Ordering::Relaxed) != page => return Err(Obstacle::Unprobed),
        _ => {}
    }
    if !watched {
        if transfer.route.direction == Direction::Download {
            return Err(Obstacle::Unwatched(Reason::NoRepeatSeen.into()));
        }
        state.notice(transfer).map_err(Obstacle::Unwatched)?;
        if !transfer.route.pinned && probed.is_none() {
            return Err(Obstacle::Unprobed);
        }
    }
    Routed::claim(state, transfer.clone()).map_err(Obstacle::Kept)
}

/// The allocation in which one side of a copy starts.
#[derive(Clone, Copy)]
struct Side {
    memory: Memory,
    device: u32,
    fits: bool,
}

struct Context<'a> {
    invocation: &'a Invocation,
    request: &'a Request,
    direction: Option<Direction>,
    /// The host's side and the device's; with no direction, the source and the target.
    near: Option<Side>,
    far: Option<Side>,
    /// The current device.
    device: u32,
    lane: StreamId,
}

impl Context<'_> {
    /// The copy as a [`Transfer`], if it is one. Its host side may still turn out to be memory of the runtime's.
    fn transfer(&self, state: &mut Locked) -> Result<Transfer, Why> {
        if state.off.is_some() {
            return Err(Reason::Off.into());
        }
        if state.timeline.has_captures() {
            return Err(Reason::Capture.into());
        }
        let (Request { to, from, .. }, direction) = (self.request, self.direction.ok_or(Reason::NotTracked)?);
        let (device, host) = if direction == Direction::Upload { (to, from) } else { (from, to) };
        let pinned = match self.near {
            None if host.start >= 4096 => false,
            Some(Side { memory: Memory::Pinned, fits: true, .. }) => true,
            _ => return Err(Reason::NotTracked.into()),
        };
        let here = state.timeline.kind(self.lane) != Kind::Unknown && state.timeline.device(self.lane) == self.device;
        let allocation = state.allocations.at_mut(device.start).ok_or(Reason::NotTracked)?;
        if let Some(why) = &allocation.barred {
            return Err(Why::clone(why));
        }
        let inside =
            matches!(self.far, Some(Side { memory: Memory::Device, device, fits: true }) if device == self.device);
        if !(here && inside && self.request.is_declared(direction)) {
            return Err(Reason::NotTracked.into());
        }
        let rows = self.request.rows(direction).ok_or(Reason::NotTracked)?;
        if let Some(life) = &mut allocation.life {
            life.first_host.get_or_insert(host.start);
        }
        let (queued, stream) = (pinned && !self.request.blocking, self.invocation.stream());
        let (deferred, gaps) = (queued && direction == Direction::Download, rows.count as u32 - 1);
        Ok(Transfer {
            route: Route { direction, pinned, deferred, gaps },
            device: device.clone(),
            host: host.start,
            rows,
            allocation: allocation.range.clone(),
            place: allocation.place(device.start),
            stream: if stream.is_null() { Stream::NULL } else { stream },
            lane: self.lane,
            queued,
        })
    }

    fn route(&self, routed: Routed) -> Status {
        let (direction, device) = (routed.transfer.route.direction, routed.transfer.device.clone());
        match routed.run() {
            Ok(Done { state, moved, kept }) => {
                self.count(state, direction, &device, moved, &kept);
                Status::SUCCESS
            }
            Err(Stop::Failed(status)) => status,
            Err(Stop::Forward(why)) => {
                let mut state = process::lock();
                let lane = state.stream(self.invocation.stream(), self.device);
                Self { lane, ..*self }.forward(state, &why, None)
            }
        }
    }

    /// Makes the program's own call, and records what it writes and waits for.
    fn forward(&self, mut state: Locked, why: &Why, transfer: Option<&Transfer>) -> Status {
        let (invocation, request) = (self.invocation, self.request);
        let on_device = if self.direction == Some(Direction::Download) { &request.from } else { &request.to };
        let mut kept = Reasons::new();
        state.read(request.from.clone());
        if state.explains && request.linear && why.reason == Reason::NoRepeatSeen {
            state.facts.explain(on_device.clone(), why.reason, &mut kept);
        } else {
            kept.push((why.clone(), request.bytes));
        }

        // Between the host and a device's own memory, a blocking copy is over when it returns. Others may not be.
        let host = if self.direction == Some(Direction::Download) { &request.to } else { &request.from };
        let (slot, page) = pageable_slot(host.start);
        let pageable = || transfer.is_some() || slot.load(Ordering::Relaxed) == page;
        let plain_host = self.near.map_or_else(pageable, |side| side.memory == Memory::Pinned);
        let own = self.far.is_some_and(|side| side.memory.is_on_device() && side.device == self.device);
        let declared = self.direction.is_some_and(|direction| request.is_declared(direction));
        let waits = request.blocking && declared && own && plain_host;
        let to_host = self.direction == Some(Direction::Download) && plain_host;

        let before = state.timeline.before(self.lane);
        let idle = before.stamps().next().is_none();
        let (mut claim, mut work) = (None, Queued::new());
        if waits && !to_host {
            let cause = Why::call(Reason::CallWrote, invocation.function.name);
            state.invalidate(request.to.clone(), Some(&cause), &|work| before.covers(work));
            claim = Some(state.facts.claim(request.to.clone()));
        } else if !to_host {
            work = queue_write(invocation, &mut state, &request.to, request.from.start);
        } else if !waits {
            work.push(state.queue_download(self.lane, request.to.clone()));
        }
        let timed = transfer.filter(|_| waits && idle && request.linear && state.costs.wants_timing(request.bytes));
        drop(state);

        let began = timed.map(|transfer| (transfer.route, Instant::now()));
        let status = invocation.forward();
        let took = began.map(|(route, began)| (route, began.elapsed()));
        let mut state = process::lock();
        claim.into_iter().for_each(|claim| state.facts.release(claim, None));
        if status != Status::SUCCESS {
            work.into_iter().for_each(|work| state.timeline.withdraw(work));
            return status;
        }
        if waits {
            state.finish(&before);
        } else if !request.blocking && !state.timeline.has_captures() {
            state.timeline.follow(self.lane, &before);
        }
        if let Some((transfer, work)) = transfer.filter(|transfer| transfer.route.deferred).zip(work.first()) {
            state.expect_arrival(transfer, work.stamp);
        }
        let captured = state.timeline.is_captured(self.lane);
        took.into_iter().for_each(|(route, time)| state.costs.measured_copy(route, request.bytes, time));
        if let Some(transfer) =
            transfer.filter(|transfer| transfer.route.direction == Direction::Download && !transfer.queued)
            && state.off.is_none()
            && let Err(why) = state.notice(transfer)
            && why.reason != Reason::NoRepeatSeen
        {
            kept = [(why, request.bytes)].into();
        }
        if let Some(direction) = self.direction.filter(|_| !captured) {
            if state.explains {
                state.settle();
                state.facts.seen(on_device.clone());
            }
            self.count(state, direction, on_device, request.bytes, &kept);
        }
        status
    }

    fn count(&self, mut state: Locked, direction: Direction, device: &Range<u64>, moved: u64, kept: &Reasons) {
        let (invocation, requested) = (self.invocation, self.request.bytes);
        let account = state.ledger.account(invocation.caller(), direction);
        state.ledger.count(account, requested, moved, kept);
        if direction == Direction::Upload && self.request.linear {
            state.uploaded(account, device.clone());
        }
        if let Some(start) = self.request.start {
            let why: Vec<_> = kept.iter().map(|(why, bytes)| why.explain(*bytes).why).collect();
            let skipped = requested - kept.iter().map(|(_, bytes)| bytes).sum::<u64>();
            let args = serde_json::json!({
                "direction": direction, "requested_bytes": requested, "moved_bytes": moved, "skipped_bytes": skipped,
                "kept": why, "stream": invocation.stream().0,
            });
            let suffix = if kept.is_empty() {
                " (skipped)"
            } else if skipped > 0 {
                " (in part)"
            } else {
                ""
            };
            state.trace(&format!("{}{suffix}", invocation.function.name), start, args);
        }
    }
}
