//! The program's own copies between host and device. Nothing is known of either side, so every skip is confirmed at
//! that moment, and it does not matter who has written them.

use std::ops::Range;
use std::sync::Arc;
use std::time::Instant;

use smallvec::SmallVec;

use super::digest::{BLOCK, Comparison, Differences};
use super::gpu::Gpu;
use super::order::Scope;
use super::queue::Queue;
use super::state::{Engine, State};
use crate::hip::Status;
use crate::plan::{
    Costs, Decision, Direction, Expectation, Memory, Outcome, RangeKey, RangeSet, Reason, RegionId, Repeat, Route,
    Sample, SiteId, Tier, Unhashed, length, skip,
};

/// Up to this size, ROCm may return from an asynchronous upload of pageable memory before it has crossed the link.
const LONGEST_STAGED: u64 = 1 << 20;

/// What kind of memory the host's side of a copy is.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum HostMemory {
    /// Pinned or registered.
    Pinned,
    /// Memory that the runtime knows nothing of.
    Pageable,
}

/// A linear copy between the host and the program's device memory.
#[derive(Debug, Clone)]
pub struct PlainCopy {
    /// Which way it goes.
    pub direction: Direction,
    /// Where the host's side starts.
    pub host: u64,
    /// The device's side.
    pub device: Range<u64>,
    /// Whether the call returns only once the copy is over, whatever the host's memory is.
    pub is_blocking: bool,
    /// Where the program makes it.
    pub site: SiteId,
}

/// Makes the HIP calls for one copy of the program's.
pub trait Carrier {
    /// Makes the program's own call.
    fn forward(&mut self) -> Status;

    /// Asks the runtime what the host's side is. `None` if the host might be unable to read it.
    fn host_memory(&mut self) -> Option<HostMemory>;

    /// Takes the copy's place in stream order, and sees the work before it end. `Ok(false)` if the runtime does not bear
    /// out what is known of the copy, or cannot be called now without the program noticing. Unless the copy `waits`, it is
    /// also that if the stream turns out to be busy.
    fn begin(&mut self, waits: bool) -> Result<bool, Status>;

    /// Copies part of the bytes, by offset, with a call that `waits` or does not.
    fn copy_part(&mut self, part: Range<u64>, waits: bool) -> Status;

    /// Whether the stream is idle, or becomes so within moments.
    fn falls_idle(&mut self) -> bool;

    /// Follows a [`begin`](Self::begin) that gave `true`, and leaves the last error as the program's own call would.
    fn end(&mut self, status: Status);
}

/// What came of a copy.
#[derive(Debug, Clone)]
pub struct CopyOutcome {
    /// What the program is told.
    pub status: Status,
    /// What became of each part of it.
    pub decisions: SmallVec<[Decision; 2]>,
    /// The seconds that confirming saved, or lost if they are negative.
    pub saved_seconds: f64,
}

/// A copy that is large enough to be thought about.
struct Candidate {
    gpu: Arc<Gpu>,
    region: RegionId,
    key: RangeKey,
    repeat: Repeat,
    /// It counts as pageable until the runtime has been asked.
    route: Route,
    /// Whether the program's own call waits for the copy.
    waits: bool,
    /// Whether the engine knows of no unfinished work before it. There may be some all the same.
    is_idle: bool,
    /// Whether this copy seems to carry the same bytes as an earlier one.
    repeats: bool,
}

impl Candidate {
    /// Whether a call that copies `bytes` takes the host as long as the link. Staging is quicker.
    fn shows_link_time(&self, bytes: u64) -> bool {
        self.waits || self.is_idle && bytes > LONGEST_STAGED
    }
}

impl PlainCopy {
    fn bytes(&self) -> u64 {
        length(&self.device)
    }

    /// # Safety
    /// The host can read its side.
    unsafe fn host_bytes(&self) -> &[u8] {
        // SAFETY: the caller's promise.
        unsafe { std::slice::from_raw_parts(self.host as *const u8, self.bytes() as usize) }
    }
}

impl State {
    fn candidate_copy(&self, queue: &Queue, copy: &PlainCopy) -> Result<Candidate, Reason> {
        let id = self.space.at(copy.device.start).ok_or(Reason::NotTracked)?;
        let region = &self.space[id];
        if region.memory != Memory::Plain || copy.device.end > region.addresses.end {
            return Err(Reason::NotTracked);
        }
        let gpu = self.gpu_of(id);
        if region.device != self.streams.order.device(queue.id) || gpu.backend().is_err() {
            return Err(Reason::NotTracked);
        }
        let route = Route { direction: copy.direction, is_pageable: true };
        let pinned = Route { is_pageable: false, ..route };
        let costs = gpu.costs.lock();
        let could_pay = |route| costs.could_pay(route, copy.bytes(), copy.bytes());
        if !could_pay(route) && !could_pay(pinned) {
            return Err(Reason::NotWorthComparing);
        }
        drop(costs);
        let owner = region.life.map_or(region.addresses.start, |life| life.identity);
        let key = RangeKey { owner, offset: copy.device.start - region.addresses.start, bytes: copy.bytes() };
        let is_idle = self.unseen.is_none()
            && self.unfinished(Scope::Before(queue.id)).is_empty()
            && self.unknown_stream.is_none_or(|stream| self.unfinished(Scope::Stream(stream)).is_empty());
        Ok(Candidate {
            gpu: gpu.clone(),
            region: id,
            key,
            repeat: self.repeats.get(key),
            route,
            waits: copy.is_blocking,
            is_idle,
            repeats: false,
        })
    }

    /// Tells the pool of a copy, and whether that makes its allocation worth keeping.
    fn note_copy_in_life(&mut self, region: RegionId, copy: &PlainCopy, is_worth_keeping: bool) {
        if self.space.get(region).is_some()
            && let Some(life) = &mut self.space[region].life
        {
            life.first_host.get_or_insert(copy.host);
            life.is_worth_keeping |= is_worth_keeping;
        }
    }

    /// The decisions for a copy of which these parts moved. `reason` is why, unless the work that wrote them says more.
    fn decide(&mut self, copy: &PlainCopy, moved: &RangeSet, reason: Reason) -> SmallVec<[Decision; 2]> {
        let decision = |bytes, reason| Decision { reason, buffer: None, bytes, work: None, argument: None };
        let start = copy.device.start;
        let is_explained = self.options.explain
            && matches!(
                reason,
                Reason::NoRepeatSeen | Reason::HostChanged | Reason::DeviceChanged | Reason::NotWorthComparing
            );
        let mut decisions = SmallVec::new();
        for (part, is_moved) in moved.pieces(0..copy.bytes()) {
            if is_moved.is_none() {
                decisions.push(decision(part, Reason::Confirmed));
            } else if !is_explained {
                decisions.push(decision(part, reason));
            } else {
                for (addresses, writer) in self.provenance.writers(start + part.start..start + part.end) {
                    let bytes = addresses.start - start..addresses.end - start;
                    decisions.push(match writer {
                        Some(writer) => Decision {
                            work: Some(writer.work.clone()),
                            argument: writer.argument,
                            ..decision(bytes, writer.reason)
                        },
                        None => decision(bytes, reason),
                    });
                }
            }
        }
        if self.options.explain {
            self.provenance.note_copy(copy.device.clone(), (copy.direction == Direction::Upload).then_some(copy.site));
        }
        decisions
    }
}

/// What moved, and why.
struct Carried {
    status: Status,
    moved: RangeSet,
    reason: Reason,
    saved_seconds: f64,
    /// Whether the copy, and all before it, is known to be over.
    is_over: bool,
}

impl Carried {
    fn whole(status: Status, copy: &PlainCopy, reason: Reason, is_over: bool) -> Self {
        Self {
            status,
            moved: RangeSet::from_iter(std::iter::once(0..copy.bytes())),
            reason,
            saved_seconds: 0.0,
            is_over,
        }
    }
}

impl Engine {
    /// Makes a copy of the program's, leaving out what digests show to be on both sides already if that is quicker.
    /// Neither side may be a buffer. With an `obstacle`, it is only forwarded and accounted for.
    pub fn copy_plain(
        &self,
        queue: &Queue,
        copy: &PlainCopy,
        obstacle: Option<Reason>,
        carrier: &mut dyn Carrier,
    ) -> CopyOutcome {
        let state = self.lock();
        let candidate = obstacle.map_or_else(|| state.candidate_copy(queue, copy), Err);
        let before =
            if copy.is_blocking || candidate.is_ok() { state.unfinished(Scope::Before(queue.id)) } else { Vec::new() };
        drop(state);
        let (carried, candidate) = match candidate {
            Ok(mut candidate) => (self.carry(copy, &mut candidate, carrier), Some(candidate)),
            Err(reason) => {
                // A blocking copy that stays on a device returns at once, whatever direction it was said to have.
                let is_doubtful = reason == Reason::NotTracked || !before.is_empty() && carrier.host_memory().is_none();
                (Carried::whole(carrier.forward(), copy, reason, copy.is_blocking && !is_doubtful), None)
            }
        };
        let mut outcome =
            CopyOutcome { status: carried.status, decisions: SmallVec::new(), saved_seconds: carried.saved_seconds };
        if carried.status != Status::SUCCESS {
            return outcome;
        }
        let mut state = self.lock();
        if let Some(Candidate { key, repeat, region, repeats, .. }) = candidate {
            state.repeats.set(key, repeat);
            state.note_copy_in_life(region, copy, repeats);
        } else if carried.reason == Reason::NotWorthComparing
            && copy.bytes() >= Costs::SMALLEST_CONFIRMED
            && let Some(region) = state.space.at(copy.device.start)
        {
            // Nothing will be skipped, but sparing a wrapper its allocations more than pays for watching them.
            state.note_copy_in_life(region, copy, true);
        }
        outcome.decisions = state.decide(copy, &carried.moved, carried.reason);
        if carried.is_over {
            before.into_iter().for_each(|work| state.streams.order.finish(work));
            state.refresh_guards();
        } else {
            queue.advance();
        }
        outcome
    }

    fn carry(&self, copy: &PlainCopy, candidate: &mut Candidate, carrier: &mut dyn Carrier) -> Carried {
        let direction = copy.direction;
        let Some(host_memory) = carrier.host_memory() else {
            return Carried::whole(carrier.forward(), copy, Reason::NotTracked, false);
        };
        // The runtime waits for a download into pageable memory, and has read the source of an upload when it returns.
        let is_pageable = host_memory == HostMemory::Pageable;
        candidate.route.is_pageable = is_pageable;
        candidate.waits |= is_pageable && direction == Direction::Download;
        if !candidate.waits && !is_pageable {
            return self.carry_asynchronous(copy, candidate, carrier);
        }
        // SAFETY: the runtime takes it for host memory, which the program has to make readable.
        let before = Sample::of(unsafe { copy.host_bytes() });
        let expectation = candidate.repeat.expectation(direction, &before);
        let tier = choose_tier(copy, candidate, expectation);
        let carried = match tier {
            Ok(()) => self.confirm_copy(copy, candidate, carrier),
            Err(reason) => forward_timed(copy, candidate, carrier, reason),
        };
        if carried.status == Status::SUCCESS {
            // SAFETY: as above.
            let after = if direction == Direction::Upload { before } else { Sample::of(unsafe { copy.host_bytes() }) };
            candidate.repeat.learn(direction, &before, after);
            candidate.repeat.region = Some(candidate.region);
        }
        carried
    }

    /// A copy from or to pinned memory that must not wait is always forwarded. A report still shows if it seems needless.
    fn carry_asynchronous(&self, copy: &PlainCopy, candidate: &mut Candidate, carrier: &mut dyn Carrier) -> Carried {
        let mut reason = Reason::Asynchronous;
        if self.options.explain {
            // It has a record of its own, so that looking changes no decision about other copies.
            candidate.key.owner = !candidate.key.owner;
            let state = self.lock();
            candidate.repeat = state.repeats.get(candidate.key);
            let is_unwritten = state.provenance.is_unwritten(copy.device.clone());
            drop(state);
            // SAFETY: it is pinned memory. A copy may be writing it, and a sample is a guess.
            let sample = Sample::of(unsafe { copy.host_bytes() });
            if is_unwritten && candidate.repeat.expectation(Direction::Upload, &sample) == Some(Expectation::Unchanged)
            {
                reason = Reason::AsynchronousRepeat;
            }
            candidate.repeat.learn(Direction::Upload, &sample, sample);
        }
        Carried::whole(carrier.forward(), copy, reason, false)
    }

    fn confirm_copy(&self, copy: &PlainCopy, candidate: &mut Candidate, carrier: &mut dyn Carrier) -> Carried {
        let direction = copy.direction;
        match carrier.begin(candidate.waits) {
            Ok(true) => {}
            Ok(false) if candidate.waits => return Carried::whole(carrier.forward(), copy, Reason::NotTracked, false),
            Ok(false) => return Carried::whole(carrier.forward(), copy, Reason::Asynchronous, false),
            Err(status) => return Carried::whole(status, copy, Reason::NotTracked, false),
        }
        let mut found = self.differences(copy, &candidate.gpu);
        let costs = candidate.gpu.costs.lock();
        if let Some(found) = &mut found {
            found.bridge_gaps(costs.largest_gap());
            // The wait that came first is one call more than the copy would have made.
            found.elapsed += costs.copy_time(candidate.route, 0);
        }
        let outcome = found.as_ref().map_or(Outcome::Unanswered, Differences::outcome);
        let saved_seconds = candidate.repeat.history(direction).record(&costs, candidate.route, copy.bytes(), outcome);
        drop(costs);
        let Some(found) = found else {
            carrier.end(Status::SUCCESS);
            return Carried {
                saved_seconds,
                ..Carried::whole(carrier.forward(), copy, Reason::NotWorthComparing, false)
            };
        };
        let moved: RangeSet = found.ranges.into_iter().collect();
        let mut is_over = false;
        let status = if self.options.observe {
            carrier.end(Status::SUCCESS);
            carrier.forward()
        } else {
            let status = copy_parts(&moved, candidate, carrier);
            is_over = candidate.waits || moved.is_empty() || carrier.falls_idle();
            carrier.end(status);
            status
        };
        Carried { status, moved, reason: changed(direction), saved_seconds, is_over }
    }

    /// The parts of a copy that differ, once all before it has finished. `None` if there is no telling.
    fn differences(&self, copy: &PlainCopy, gpu: &Gpu) -> Option<Differences> {
        if self.options.observe {
            // Reading back keeps the digests' own bytes out of what the program is seen to move.
            let elapsed = gpu.costs.lock().confirm_time(copy.bytes(), copy.bytes());
            return self
                .read_differences(copy, gpu)
                .map(|ranges| Differences { ranges: ranges.ranges().collect(), elapsed });
        }
        let comparison = Comparison {
            host: copy.host as *const u8,
            needs_dirtying: copy.direction == Direction::Download,
            device: copy.device.start,
            len: copy.bytes(),
            kept: None,
        };
        // SAFETY: the runtime has vouched for both sides, and the work before the copy is over. Freeing the device's side
        // waits for the whole device.
        let found = gpu.call_even_if_lost(|device| unsafe { Ok(gpu.comparer.compare(device, &gpu.costs, comparison)) });
        let found = found.ok()?.ok()??;
        if self.options.verify {
            let equal = skip::confirmed(&(0..copy.bytes()), &found.ranges);
            if let Some(missed) = self.read_differences(copy, gpu)?.ranges().find(|range| equal.overlaps(range.clone()))
            {
                let address = copy.device.start + missed.start;
                self.lock()
                    .violation(&format!("digests missed a difference near {address:#x}, or a data race changed it"));
                return None;
            }
        }
        Some(found)
    }

    /// The blocks of a copy that differ, by reading the device's side.
    fn read_differences(&self, copy: &PlainCopy, gpu: &Gpu) -> Option<RangeSet> {
        let on_device = self.lock().read_back(gpu.id, &copy.device).ok()?;
        // SAFETY: the runtime has vouched for it.
        let blocks = unsafe { copy.host_bytes() }.chunks(BLOCK as usize).zip(on_device.chunks(BLOCK as usize));
        let differing = (0..).step_by(BLOCK as usize).zip(blocks).filter(|(_, (host, device))| host != device);
        Some(differing.map(|(start, (host, _))| start..start + host.len() as u64).collect())
    }
}

/// Gives the reason for copying, unless confirming is the better tier.
fn choose_tier(copy: &PlainCopy, candidate: &mut Candidate, expectation: Option<Expectation>) -> Result<(), Reason> {
    let direction = copy.direction;
    let expectation = expectation.ok_or(Reason::NoRepeatSeen)?;
    if expectation == Expectation::Changed {
        return Err(changed(direction));
    }
    candidate.repeats = true;
    if candidate.repeat.region != Some(candidate.region) {
        return Err(Reason::Freed);
    }
    if !candidate.waits && !candidate.is_idle {
        return Err(Reason::Asynchronous);
    }
    let costs = candidate.gpu.costs.lock();
    let unhashed = Unhashed::each_time(copy.bytes());
    match candidate.repeat.history(direction).choose(&costs, candidate.route, copy.bytes(), expectation, unhashed) {
        Tier::Confirm => Ok(()),
        Tier::Copy => Err(Reason::NotWorthComparing),
    }
}

fn changed(direction: Direction) -> Reason {
    if direction == Direction::Upload { Reason::HostChanged } else { Reason::DeviceChanged }
}

/// Makes a copy that waits for nothing else, and times the link by it.
fn timed(candidate: &Candidate, bytes: u64, copy: impl FnOnce() -> Status) -> Status {
    let start = Instant::now();
    let status = copy();
    if status == Status::SUCCESS {
        candidate.gpu.costs.lock().record_copy(candidate.route, bytes, start.elapsed());
    }
    status
}

/// Copies parts until one fails.
fn copy_parts(parts: &RangeSet, candidate: &Candidate, carrier: &mut dyn Carrier) -> Status {
    for part in parts.ranges() {
        let bytes = length(&part);
        let mut copy = || carrier.copy_part(part.clone(), candidate.waits);
        let status = if candidate.shows_link_time(bytes) { timed(candidate, bytes, copy) } else { copy() };
        if status != Status::SUCCESS {
            return status;
        }
    }
    Status::SUCCESS
}

/// Forwards a copy, and now and then times the link by it.
fn forward_timed(copy: &PlainCopy, candidate: &Candidate, carrier: &mut dyn Carrier, reason: Reason) -> Carried {
    let can_be_timed = candidate.shows_link_time(copy.bytes());
    let mut is_timed = can_be_timed && candidate.gpu.costs.lock().wants_timing(candidate.route, copy.bytes());
    if is_timed && !candidate.is_idle {
        // The time of the work before it must not count as the link's.
        match carrier.begin(true) {
            Ok(true) => carrier.end(Status::SUCCESS),
            Ok(false) => is_timed = false,
            Err(status) => return Carried::whole(status, copy, reason, false),
        }
    }
    let status = if is_timed { timed(candidate, copy.bytes(), || carrier.forward()) } else { carrier.forward() };
    Carried::whole(status, copy, reason, candidate.waits)
}
