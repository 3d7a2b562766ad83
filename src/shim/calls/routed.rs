//! A copy of a watched range, which goes through the range's shadow.
//!
//! The shadow is only ever filled by the very bytes that go to the device or come from it, so a program that changes
//! its buffer too early gets what it would have got anyway, and cannot make the shadow wrong.
//!
//! | Copy | Steps |
//! |---|---|
//! | Blocking, or with pageable memory | wait as the copy would; compare; move what differs |
//! | Queued upload | only if nothing before it can change or hold it up: compare now; queue what differs |
//! | Queued download | queue what is stale into the shadow; a stream callback hands the bytes over |
//!
//! While queued work has yet to read a shadow, only a copy that leaves it unchanged can go through it.

use std::ffi::c_void;
use std::ops::Range;
use std::sync::Arc;
use std::time::Instant;

use crate::hip::{Event, Status};
use crate::report::{Direction, Mode, Reason, Size};
use crate::shim::config::CONFIG;
use crate::shim::model::compare::{self, Pair, push_joined};
use crate::shim::model::cost::{Outcome, SMALLEST_MEASURED, WHOLE_GAIN};
use crate::shim::model::facts::ClaimId;
use crate::shim::model::ledger::{Reasons, add_reason};
use crate::shim::model::shadows::{Shadow, Standing};
use crate::shim::model::timeline::{Entered, Horizon, Nature};
use crate::shim::model::transfer::{Run, Transfer};
use crate::shim::model::why::Why;
use crate::shim::process::{self, Locked};
use crate::shim::system::runtime::{self, Rows, real};
use crate::sim::standin;

/// A smaller queued upload is sent at once from an unpinned shadow, which costs less than pinning it.
const SMALLEST_PINNED: u64 = 128 << 10;
/// What verification reads back at a time.
const READ_BACK: u64 = 16 << 20;

/// Sorted ranges of a [`Transfer`]'s offsets.
type Pieces = Vec<Range<u64>>;

/// A copy that holds the claim on its range.
pub struct Routed {
    pub transfer: Transfer,
    shadow: Arc<Shadow>,
    claim: ClaimId,
    /// What the copy runs after.
    before: Horizon,
    event: Option<Event>,
    pinned: bool,
}

pub struct Done {
    pub state: Locked,
    pub moved: u64,
    pub kept: Reasons,
}

pub enum Stop {
    /// Nothing has been copied, and the program's own call is to be made.
    Forward(Why),
    Failed(Status),
}

impl From<Status> for Stop {
    fn from(status: Status) -> Self {
        Self::Failed(status)
    }
}

impl From<Reason> for Stop {
    fn from(reason: Reason) -> Self {
        Self::Forward(reason.into())
    }
}

/// What is known once the copy's turn has come.
struct Plan {
    stale: Pieces,
    /// The rest, where the shadow equals the device.
    equal: Pieces,
    gap: u64,
    kept: Reasons,
    /// Queued work reads the shadow, which must stay as it is.
    lent: bool,
    /// Blocking would keep the host waiting for kernels or downloads.
    behind_work: bool,
    work: Option<Entered>,
}

/// What was done.
#[derive(Default)]
struct Progress {
    moved: Pieces,
    /// Queued work reads or fills the shadow.
    queued: bool,
    /// How long comparing took, if that is all that was done.
    compared: Option<std::time::Duration>,
}

fn total(pieces: &[Range<u64>]) -> u64 {
    pieces.iter().map(|piece| piece.end - piece.start).sum()
}

fn joined(mut pieces: Pieces, gap: u64) -> Pieces {
    pieces.sort_unstable_by_key(|piece| piece.start);
    let mut joined = Pieces::new();
    pieces.into_iter().for_each(|piece| push_joined(&mut joined, piece, gap));
    joined
}

impl Routed {
    pub fn claim(state: &mut Locked, transfer: Transfer) -> Result<Self, Why> {
        let shadow = state.watch(&transfer.allocation, &transfer.device).ok_or(Reason::ShadowCap)?;
        if state.facts.is_claimed(&transfer.device, None) {
            return Err(Reason::UnfinishedWork.into());
        }
        state.renew_patience();
        state.routing += 1;
        let device = state.timeline.device(transfer.lane);
        Ok(Self {
            claim: state.facts.claim(transfer.device.clone()),
            before: state.timeline.before(transfer.lane),
            event: state.events.iter().find(|(owner, _)| *owner == device).map(|(_, event)| *event),
            pinned: state.shadows.is_pinned(&shadow),
            shadow,
            transfer,
        })
    }

    pub fn run(mut self) -> Result<Done, Stop> {
        let mut progress = Progress::default();
        let mut plan = None;
        let result = self.prepare().and_then(|planned| self.execute(plan.insert(planned), &mut progress));
        let mut state = process::lock();
        state.routing = state.routing.saturating_sub(1);
        // Work that other threads queued meanwhile spoils what it writes.
        state.settle();
        let range = &self.transfer.device;
        if let Some(work) = plan.as_ref().and_then(|plan| plan.work.as_ref()) {
            if progress.queued {
                state.facts.shadow_users.add(range.clone(), work.stamp);
            }
            if self.transfer.route.direction == Direction::Upload {
                progress.moved.iter().for_each(|piece| state.facts.writers.add(self.transfer.hull(piece), work.stamp));
            } else if !progress.moved.is_empty() || CONFIG.mode == Mode::Observe {
                state.facts.shadow_fillers.add(range.clone(), work.stamp);
            }
        }
        let equal = 0..if result.is_ok() { self.transfer.length() } else { 0 };
        state.facts.release(self.claim, self.transfer.runs(&equal).map(|run| run.on_device()));
        match (result, plan) {
            (Ok(()), Some(plan)) => Ok(self.settle_up(state, plan, &progress)),
            (Err(Stop::Failed(status)), _) => {
                state.forget(&Reason::UnmodelledCall.into());
                Err(Stop::Failed(status))
            }
            (Err(Stop::Forward(why)), _) => {
                self.pay(&mut state, -1, &why);
                Err(Stop::Forward(why))
            }
            (Ok(()), None) => unreachable!("a copy is executed only with a plan"),
        }
    }

    /// The event that takes a skipped copy's place in stream order.
    fn event(&mut self) -> Result<Event, Stop> {
        if self.event.is_none() {
            self.event = runtime::create_event();
            let device = runtime::current_device();
            process::lock().events.extend(self.event.map(|event| (device, event)));
        }
        self.event.ok_or_else(|| Reason::NotTracked.into())
    }

    /// Waits, unless the copy is queued, and then finds out which bytes the shadow can be trusted for.
    fn prepare(&mut self) -> Result<Plan, Stop> {
        let Transfer { stream, queued, route, .. } = self.transfer;
        if !queued {
            let event = if stream == crate::hip::Stream::NULL { Event::NULL } else { self.event()? };
            runtime::wait_as_copy(event, stream)?;
        }
        process::check_routes();
        let (device, queued_upload) = (runtime::current_device(), queued && !route.deferred);
        let mut state = process::lock();
        // An idle per-thread stream may have lost its lane to another thread's while the lock was free.
        let lane = state.stream(stream, device);
        self.transfer.lane = lane;
        state.guards_sources |= queued_upload;
        if queued {
            self.before = state.timeline.before(lane);
        } else {
            state.finish(&self.before);
            self.before = Horizon::default();
        }
        state.settle();
        let range = self.transfer.device.clone();
        let same_shadow =
            state.shadows.get(self.transfer.allocation.start).is_some_and(|now| Arc::ptr_eq(now, &self.shadow));
        if !same_shadow || !state.shadows.covers(range.clone()) {
            let barred = state.allocations.at(range.start).and_then(|found| found.barred.as_deref().cloned());
            let otherwise = if state.off.is_some() { Reason::Off } else { Reason::ShadowCap };
            return Err(Stop::Forward(barred.unwrap_or(otherwise.into())));
        }
        match route.direction {
            Direction::Upload => state.overwrite(range.clone(), &|work| self.before.covers(work)),
            Direction::Download => state.read(range.clone()),
        }
        // Only a queued download leaves the shadow alone until the stream gets there.
        let shadow_free_after = if route.deferred { &self.before } else { &Horizon::default() };
        if state.facts.is_claimed(&range, Some(self.claim))
            || state.facts.may_change(&range, &self.before, &state.timeline)
            || state.facts.is_shadow_filling(&range, shadow_free_after, &state.timeline)
            || (queued_upload && !state.is_source_final(&self.transfer))
        {
            return Err(Reason::UnfinishedWork.into());
        }

        // It is to deliver what the device holds when the stream gets there, and a later call may yet change that.
        if route.deferred && state.timeline.may_be_overtaken(lane) {
            state.facts.invalidate(range.clone(), Some(&Reason::UnfinishedWork.into()));
        }

        let (length, mut stale, mut kept) = (self.transfer.length(), Pieces::new(), Reasons::new());
        for row in self.transfer.runs(&(0..length)) {
            for piece in state.facts.stale(row.on_device()) {
                state.facts.explain(piece.clone(), Reason::FillsShadow, &mut kept);
                push_joined(&mut stale, piece.start - row.device..piece.end - row.device, 0);
            }
        }
        let lent = state.facts.is_shadow_busy(&range, shadow_free_after, &state.timeline);
        if lent && !stale.is_empty() {
            return Err(Reason::UnfinishedWork.into());
        }
        state.facts.renew(self.claim);
        let starts = std::iter::once(0).chain(stale.iter().map(|piece| piece.end));
        let ends = stale.iter().map(|piece| piece.start).chain([length]);
        let equal = starts.zip(ends).map(|(start, end)| start..end).filter(|piece| !piece.is_empty()).collect();
        let behind_work = queued_upload && !state.timeline.is_settled(lane);
        let work = queued.then(|| match route.direction {
            Direction::Upload => state.timeline.enter(lane, Nature::Plain),
            Direction::Download => state.queue_download(lane, self.transfer.on_host()),
        });
        Ok(Plan { stale, equal, gap: state.costs.gap(route, length), kept, lent, behind_work, work })
    }

    fn execute(&mut self, plan: &mut Plan, progress: &mut Progress) -> Result<(), Stop> {
        let Transfer { route, queued, stream, .. } = self.transfer;
        if route.deferred {
            return self.queue_download(plan, progress);
        }
        let event = if queued { Some(self.event()?) } else { None };
        if CONFIG.verify {
            event.map(|event| runtime::wait_as_copy(event, stream)).transpose()?;
            self.verify(&plan.equal)?;
        }
        let began = (plan.stale.is_empty() && self.transfer.length() >= SMALLEST_MEASURED).then(Instant::now);
        if route.direction == Direction::Download {
            progress.moved = joined(plan.stale.clone(), plan.gap);
            self.send(&progress.moved, true)?;
            // SAFETY: the program lends its buffer for the call, and the claim gives the shadow's range.
            let changed = unsafe { equalise(&self.transfer, &self.shadow, plan) };
            progress.compared = began.filter(|_| changed.is_empty()).map(|began| began.elapsed());
            return Ok(());
        }
        // SAFETY: as above, and queued work at most reads a shadow that is lent.
        let changed = unsafe {
            match plan.lent {
                false => equalise(&self.transfer, &self.shadow, plan),
                true if is_equal(&self.transfer, &self.shadow) => Pieces::new(),
                true => return Err(Reason::HostChanged.into()),
            }
        };
        progress.compared = began.filter(|_| changed.is_empty()).map(|began| began.elapsed());
        add_reason(&mut plan.kept, &Reason::HostChanged.into(), total(&changed));
        progress.moved = joined([changed, plan.stale.clone()].concat(), plan.gap);
        match event {
            Some(event) if progress.moved.is_empty() && CONFIG.mode != Mode::Observe => runtime::link(event, stream)?,
            _ => {
                // Nothing before it can hold it up for good, so it may block.
                let worth_pinning = plan.behind_work || self.transfer.length() >= SMALLEST_PINNED;
                progress.queued = queued && (self.pinned || (worth_pinning && self.pin()));
                self.send(&progress.moved, !progress.queued)?;
            }
        }
        Ok(())
    }

    /// Moves pieces between shadow and device. When only observing, it moves everything.
    fn send(&self, pieces: &[Range<u64>], blocking: bool) -> Result<(), Status> {
        let (Transfer { route, stream, .. }, whole) = (&self.transfer, 0..self.transfer.length());
        let pieces = if CONFIG.mode == Mode::Observe { std::slice::from_ref(&whole) } else { pieces };
        let pitch = self.transfer.rows.device_pitch;
        pieces.iter().flat_map(|piece| self.transfer.rectangles(piece)).try_for_each(|(device, width, count)| {
            let rows = Rows { width, count, host_pitch: pitch, device_pitch: pitch };
            // SAFETY: a shadow that queued work uses is pinned, and is then kept until the device has been waited for.
            unsafe { runtime::copy(route.direction, [device, self.shadow.host(device)], rows, *stream, blocking) }
        })
    }

    /// Makes copies to and from the shadow truly asynchronous, if there is room for all of it.
    fn pin(&mut self) -> bool {
        let whole = self.shadow.device();
        let (host, size) = (self.shadow.host(whole.start) as *mut c_void, (whole.end - whole.start) as usize);
        let room = process::lock().shadows.reserve_whole(&self.shadow);
        // SAFETY: the shadow has that size, and is unregistered before it is dropped.
        self.pinned = room && runtime::optional(|| unsafe { real!(hipHostRegister(host, size, 0)) });
        if self.pinned {
            let device = runtime::current_device();
            process::lock().shadows.set_pinned(&self.shadow, device);
        }
        self.pinned
    }

    fn queue_download(&mut self, plan: &Plan, progress: &mut Progress) -> Result<(), Stop> {
        if (!plan.stale.is_empty() || CONFIG.mode == Mode::Observe) && !self.pinned && !self.pin() {
            return Err(Reason::ShadowCap.into());
        }
        let Transfer { host, rows, stream, .. } = self.transfer;
        let simulated = standin::is_active();
        progress.queued = true;
        progress.moved = joined(plan.stale.clone(), plan.gap);
        self.send(&progress.moved, false)?;
        if CONFIG.verify && !simulated {
            // SAFETY: this is the program's own copy.
            unsafe { runtime::copy(Direction::Download, [self.transfer.device.start, host], rows, stream, false) }?;
        }
        let (shadow, transfer) = (self.shadow.clone(), self.transfer.clone());
        let plan =
            Plan { stale: plan.stale.clone(), equal: plan.equal.clone(), kept: Reasons::new(), work: None, ..*plan };
        let deliver = move || {
            // SAFETY: the program lends its buffer until the stream has got here, and until then the shadow's range is
            // used by nothing that is not ordered with this.
            unsafe {
                for run in plan.equal.iter().filter(|_| CONFIG.verify).flat_map(|piece| transfer.runs(piece)) {
                    let (device, actual) = (run.on_device(), run.host + run.offsets.start);
                    if simulated {
                        read_uncounted(&device, actual);
                    }
                    check(&shadow, &device, actual);
                }
                equalise(&transfer, &shadow, &plan);
            }
            drop(shadow);
        };
        runtime::when_reached(stream, move |succeeded| {
            if !succeeded || std::panic::catch_unwind(std::panic::AssertUnwindSafe(deliver)).is_err() {
                process::turn_off("a queued download failed");
            }
        })?;
        Ok(())
    }

    /// Reads back what is about to be taken on trust.
    fn verify(&self, equal: &[Range<u64>]) -> Result<(), Status> {
        let mut actual = vec![0u8; total(equal).min(READ_BACK) as usize];
        let buffer = actual.as_mut_ptr() as u64;
        let runs = equal.iter().flat_map(|piece| self.transfer.runs(piece));
        for device in runs.flat_map(|run| compare::cut(run.on_device(), READ_BACK)) {
            // SAFETY: the buffer holds the piece, and the claim gives the shadow's range.
            unsafe {
                if !(standin::is_active() && read_uncounted(&device, buffer)) {
                    let row = Rows::one(device.end - device.start);
                    runtime::copy(Direction::Download, [device.start, buffer], row, self.transfer.stream, true)?;
                }
                check(&self.shadow, &device, buffer);
            }
        }
        Ok(())
    }

    /// Books what the copy saved.
    fn settle_up(&self, mut state: Locked, plan: Plan, progress: &Progress) -> Done {
        let (requested, moved, mut kept) = (self.transfer.length(), total(&progress.moved), plan.kept);
        if plan.work.is_some() {
            state.timeline.follow(self.transfer.lane, &self.before);
        }
        progress.compared.into_iter().for_each(|time| state.costs.measured_compare(requested, time));
        let chief = kept.iter().max_by_key(|(_, bytes)| *bytes).map(|(why, _)| why.clone());
        if let Some(chief) = &chief {
            // Equal bytes that were sent to join two pieces.
            let joining = moved - kept.iter().map(|(_, bytes)| bytes).sum::<u64>();
            add_reason(&mut kept, chief, joining);
        }
        let outcome = Outcome { requested, compared: total(&plan.equal), moved, pieces: progress.moved.len() as u64 };
        // Filling the shadow is the price of trying, and no one copy ends a watch.
        let filling = chief.as_ref().is_some_and(|why| why.reason == Reason::FillsShadow);
        let gain = state.costs.gain(self.transfer.route, outcome).max(if filling { -1 } else { -WHOLE_GAIN / 4 });
        let why = chief.filter(|_| 2 * moved > requested).unwrap_or(Reason::NotWorthComparing.into());
        self.pay(&mut state, gain, &why);
        Done { state, moved: if CONFIG.mode == Mode::Observe { requested } else { moved }, kept }
    }

    fn pay(&self, state: &mut Locked, gain: i16, why: &Why) {
        let Transfer { device, allocation, place, .. } = &self.transfer;
        match state.shadows.pay(device.clone(), gain) {
            Standing::Open => {}
            Standing::Proven => state.repeats.forgive(*place),
            Standing::Exhausted => {
                let level = state.costs.first_rest();
                state.repeats.back_off(*place, level, why.clone());
                state.facts.invalidate(device.clone(), None);
                if !state.shadows.has_watch(allocation.clone()) && !self.pinned {
                    state.drop_shadow(allocation.start);
                }
                state.unwatched();
            }
        }
    }
}

/// Makes the copy between the host's bytes and the shadow, and gives the pieces of `plan.equal` where they differed.
///
/// # Safety
/// Both are valid for the whole copy, and nothing else uses them meanwhile.
unsafe fn equalise(transfer: &Transfer, shadow: &Shadow, plan: &Plan) -> Pieces {
    let pair = |run: &Run| match transfer.route.direction {
        Direction::Upload => Pair { to: shadow.host(run.device), from: run.host },
        Direction::Download => Pair { to: run.host, from: shadow.host(run.device) },
    };
    let mut changed = Pieces::new();
    for piece in &plan.equal {
        // Changes are not joined across a stale piece, whose bytes would then count twice.
        let mut within = Pieces::new();
        // SAFETY: the caller's promise.
        transfer.runs(piece).for_each(|run| unsafe { compare::update(pair(&run), run.offsets, plan.gap, &mut within) });
        changed.append(&mut within);
    }
    for run in plan.stale.iter().flat_map(|piece| transfer.runs(piece)) {
        // SAFETY: the caller's promise.
        unsafe { compare::copy(pair(&run), run.offsets) };
    }
    changed
}

/// # Safety
/// Both are valid for the whole copy, and nothing writes them meanwhile.
unsafe fn is_equal(transfer: &Transfer, shadow: &Shadow) -> bool {
    transfer.runs(&(0..transfer.length())).all(|run| {
        // SAFETY: the caller's promise.
        unsafe { compare::equal(Pair { to: shadow.host(run.device), from: run.host }, run.offsets) }
    })
}

/// # Safety
/// As many bytes as `device` has are writable at `host`, and nothing else uses them meanwhile.
unsafe fn read_uncounted(device: &Range<u64>, host: u64) -> bool {
    // SAFETY: the caller's promise.
    let bytes = unsafe { std::slice::from_raw_parts_mut(host as *mut u8, (device.end - device.start) as usize) };
    standin::read_uncounted(device.start, bytes)
}

/// Reports, and mends, a shadow that differs from what `device` really holds, which is at `actual`.
///
/// # Safety
/// As for [`equalise`].
unsafe fn check(shadow: &Shadow, device: &Range<u64>, actual: u64) {
    let (pair, mut wrong) = (Pair { to: shadow.host(device.start), from: actual }, Pieces::new());
    // SAFETY: the caller's promise.
    unsafe { compare::update(pair, 0..device.end - device.start, 0, &mut wrong) };
    if let Some(first) = wrong.first() {
        let (size, address) = (Size(total(&wrong)), device.start + first.start);
        process::violation(&format!(
            "violation: device memory changed unseen, so a skip would have been wrong: about {size}, from {address:#x}"
        ));
    }
}
