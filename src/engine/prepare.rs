//! The steps around any work on the device: admit it, give it its bytes and its order, and record what it does.

use std::ops::Range;
use std::sync::Arc;

use super::cache::Part;
use super::error::{Error, Result, Stop};
use super::guard_watch::StartOfReach;
use super::ledger::Purpose;
use super::state::{Helper, State};
use super::streams::StreamKind;
use crate::plan::{
    Action, Conflict, Demand, Direction, Holder, Reason, RegionId, Stamp, Step, StreamClass, StreamId, Use, Work,
    length, skip,
};

/// A piece of work on its way to a stream.
#[derive(Debug, Clone, Copy)]
pub(super) struct Submission<'a> {
    pub stream: StreamId,
    pub name: &'a Arc<str>,
    pub is_kernel: bool,
}

impl<'a> Submission<'a> {
    fn purpose(self, part: &Part) -> Purpose<'a> {
        Purpose { work: Some(self.name), argument: part.argument }
    }
}

impl State {
    pub(super) fn conflict(&self, id: RegionId, (bytes, holder): (Range<u64>, Holder), purpose: Purpose<'_>) -> Error {
        let buffer = self.space.mirrored(id).name.clone();
        let work = purpose.work.map(|work| work.to_string());
        Error::Conflict(Box::new(Conflict { buffer, bytes, holder, work, argument: purpose.argument }))
    }

    /// Fails if the work cannot go ahead, before anything has changed. Reach refuses nothing.
    fn admit(&self, submission: Submission<'_>, part: &Part) -> Result<()> {
        let Some(id) = part.region else { return Ok(()) };
        self.gpu_of(id).health()?;
        let holds = &self.space.mirrored(id).holds;
        if holds.is_empty() {
            return Ok(());
        }
        let mut found =
            part.demand.iter().filter_map(|(range, usage)| holds.against_work(&range, usage, submission.stream));
        found.next().map_or(Ok(()), |found| Err(self.conflict(id, found, submission.purpose(part))))
    }

    /// Queues the copies and waits that these parts need. A failure leaves the newest bytes where they were, or on both
    /// sides. The result is to be entered once the work has been queued.
    pub(super) fn prepare<'a>(
        &mut self,
        submission: Submission<'_>,
        parts: impl Iterator<Item = &'a Part> + Clone,
    ) -> Result<Option<StartOfReach>, Stop> {
        let stream = submission.stream;
        parts.clone().try_for_each(|part| self.admit(submission, part))?;
        let written_reach = parts.clone().filter(|part| part.region.is_none() && part.usage.writes());
        if written_reach.clone().next().is_some() {
            self.note_all_writes()?;
        }
        self.streams.note_buffer_use(stream);
        let device = self.streams.order.device(stream);
        let waits_before = self.device(device).ledger.stats.stream_waits();
        for part in parts.clone() {
            self.disturb(part.region, &part.demand, Some(stream));
            self.close_pages(part);
        }
        let mut supplied: Result<bool, Stop> = Ok(false);
        for part in parts.clone() {
            supplied = supplied.and_then(|any| Ok(self.supply_part(submission, part)? | any));
        }
        // With a marker here, a write guard waits for the copies alone, and another stream does not wait for the kernel.
        if !matches!(supplied, Ok(false)) && self.streams[stream].kind != StreamKind::Unknown {
            let marked = self.streams.mark(stream);
            supplied?;
            marked?;
        } else {
            supplied?;
        }
        for part in parts {
            for (range, usage) in part.demand.iter() {
                self.order(stream, part.region, range, usage, submission.purpose(part))?;
            }
        }
        let start = self.mark_start_of_reach(stream, written_reach)?;
        let stats = &mut self.device(device).ledger.stats;
        if stats.stream_waits() == waits_before {
            stats.add(Reason::NoHazard, 0, 1);
        }
        Ok(start)
    }

    /// Says whether it queued anything.
    fn supply_part(&mut self, submission: Submission<'_>, part: &Part) -> Result<bool, Stop> {
        let purpose = submission.purpose(part);
        if let Some(id) = part.region {
            let cause = (!submission.is_kernel).then_some(Reason::OtherWork);
            return self.supply(submission.stream, id, &part.demand, cause, purpose);
        }
        let mut queued = false;
        for (addresses, usage) in part.demand.iter() {
            for id in self.space.stale_in_reach(addresses.clone()) {
                let demand = Demand::of(self.space[id].offsets_of(&addresses), usage);
                queued |= self.supply(submission.stream, id, &demand, Some(Reason::UnknownAccess), purpose)?;
                self.space.supplied(id, &addresses);
            }
        }
        Ok(queued)
    }

    /// Queues what brings to the device the bytes that work on `stream` needs, and says whether there was any. `cause`
    /// is the reason for its uploads, unless a kernel names them.
    pub(super) fn supply(
        &mut self,
        stream: StreamId,
        id: RegionId,
        demand: &Demand,
        cause: Option<Reason>,
        purpose: Purpose<'_>,
    ) -> Result<bool, Stop> {
        let mut steps = std::mem::take(&mut self.steps);
        steps.clear();
        let mirrored = self.space.mirrored(id);
        let is_guarded = mirrored.holds.is_changing(demand.hull());
        for (range, usage) in demand.iter() {
            for range in mirrored.holds.at_rest(range) {
                mirrored.validity.plan_for_device(range, usage, &mut steps);
            }
        }
        let is_named = matches!(cause, None | Some(Reason::OtherWork));
        if is_named {
            self.note_skipped_uploads(id, &steps, purpose);
        }
        steps.retain(|step| step.reason.action() != Action::SkipUpload);
        for step in steps.iter_mut().filter(|step| step.reason.action() == Action::Upload) {
            step.reason = cause.unwrap_or(step.reason);
        }
        let is_needed = is_guarded || !steps.is_empty();
        let carried = if is_needed { self.carry(stream, id, demand, &mut steps, purpose) } else { Ok(false) };
        self.steps = steps;
        carried
    }

    fn note_skipped_uploads(&mut self, id: RegionId, steps: &[Step], purpose: Purpose<'_>) {
        let mut resident = 0;
        for Step { range, reason, .. } in steps.iter().filter(|step| step.reason.action() == Action::SkipUpload) {
            if *reason == Reason::Resident {
                resident += length(range);
                self.list(*reason, id, range.clone(), purpose);
            } else {
                self.note(*reason, id, range.clone(), purpose);
            }
        }
        if resident != 0 {
            self.device(self.space[id].device).ledger.stats.add(Reason::Resident, resident, 1);
        }
    }

    /// Says whether it queued anything.
    fn carry(
        &mut self,
        stream: StreamId,
        id: RegionId,
        demand: &Demand,
        steps: &mut Vec<Step>,
        purpose: Purpose<'_>,
    ) -> Result<bool, Stop> {
        let home = self.space[id].device;
        let is_at_home = self.streams[stream].kind != StreamKind::Unknown && self.streams.order.device(stream) == home;
        let carrier = if is_at_home { stream } else { self.helper(home, Helper::Relay)? };
        self.confirm(id, Direction::Upload, steps, purpose)?;
        // Behind a gate, the bytes would hold up every other stream that needs them, and the host's next write.
        let has_gates = self.streams.order.has_gates();
        let bypass = match steps.first().zip(steps.last()) {
            Some((first, last)) if has_gates => self.idle_carrier(id, first.range.start..last.range.end)?,
            _ => None,
        };
        self.copy(bypass.unwrap_or(carrier), id, Direction::Upload, steps, purpose)?;
        self.fill_device(bypass.unwrap_or(carrier), id, steps, purpose)?;
        if has_gates && bypass.is_none() && !steps.is_empty() {
            // It tells that the bytes have arrived, while the work that needs them may still be running.
            self.streams.mark(carrier)?;
        }
        let mut queued = !steps.is_empty();
        for (range, usage) in demand.iter() {
            queued |= self.show_guards(carrier, id, range, usage, purpose)?;
        }
        Ok(queued)
    }

    /// The stream of transfers, if no other's unfinished work uses these bytes.
    pub(super) fn idle_carrier(&mut self, id: RegionId, range: Range<u64>) -> Result<Option<StreamId>> {
        let transfers = self.helper(self.space[id].device, Helper::Transfers)?;
        let users =
            self.space.hazards(Some(id), range, Use::OVERWRITE, |work| self.streams.order.is_before(work, transfers));
        Ok(users.is_empty().then_some(transfers))
    }

    /// Whether a marker recorded later might not do for a stream's work. Only its own thread can mark a per-thread stream,
    /// and work on the null stream can put a blocking one behind another's gate.
    pub(super) fn marks_each_work(&mut self, stream: StreamId) -> bool {
        self.streams[stream].kind == StreamKind::PerThread
            || self.streams.order.class(stream) != StreamClass::NonBlocking && self.streams.order.has_gates()
    }

    /// Whether a repeat of a part would have anything to do, were nothing to disturb it.
    pub(super) fn can_settle(&self, part: &Part) -> bool {
        let is_guarded = |id, range| self.space.mirrored(id).holds.shared_with_work(range, true).next().is_some();
        match part.region {
            Some(id) => {
                self.space.mirrored(id).holds.is_empty() || part.demand.iter().all(|(range, _)| !is_guarded(id, range))
            }
            None => part.demand.iter().all(|(addresses, _)| {
                let mut stale = self.space.stale_in_reach(addresses.clone()).into_iter();
                stale.all(|id| !is_guarded(id, self.space[id].offsets_of(&addresses)))
            }),
        }
    }

    /// Records where a prepared part leaves its bytes valid.
    pub(super) fn apply(&mut self, part: &Part) {
        if let Some(id) = part.region {
            return self.space.device_wrote(id, &part.demand);
        }
        for addresses in part.demand.written() {
            let reached = self.space.doubt_reach(addresses).into_iter();
            self.reached_guards.extend(reached.filter(|id| !self.space.mirrored(*id).holds.is_empty()));
        }
    }

    /// Counts what a part that has been queued saves, beside the uploads.
    pub(super) fn count_savings(&mut self, submission: Submission<'_>, part: &Part) {
        if let Some(id) = part.region {
            part.savings.count(&mut self.device(part.device).ledger.stats, 1);
            self.list(skip::download_after_work(part.usage), id, part.demand.hull(), submission.purpose(part));
        }
    }

    /// Enters a part as unfinished work.
    pub(super) fn record_part(&mut self, part: &Part, work: Stamp) {
        for (range, usage) in part.demand.iter() {
            self.space.record(part.region, range, usage, work, &self.streams.order);
        }
    }

    /// Stamps work on buffers that has just been queued.
    pub(super) fn close_work(&mut self, stream: StreamId) -> Stamp {
        let work = self.streams[stream].queue.advance();
        self.device(self.streams.order.device(stream)).ledger.stats.launches += 1;
        if self.marks_each_work(stream) {
            let marked = self.streams.mark(stream);
            self.defer(marked);
        }
        work
    }

    /// Comes before work that may hold `stream` up until the host does something. It marks the work on buffers that a
    /// marker recorded later would wait behind it with.
    pub(super) fn mark_before_gate(&mut self, stream: StreamId) -> Result<()> {
        let order = &self.streams.order;
        let is_linked =
            |other| order.class(other) != StreamClass::NonBlocking && order.device(other) == order.device(stream);
        let held_up: Vec<_> = match order.class(stream) {
            _ if self.space.mirrored_count() == 0 => Vec::new(),
            StreamClass::NonBlocking => vec![stream],
            _ => self.streams.live().filter(|other| is_linked(*other)).collect(),
        };
        for other in held_up.into_iter().filter(|other| self.streams[*other].uses_buffers).collect::<Vec<_>>() {
            let queue = self.streams[other].queue.clone();
            if other != stream {
                // Its launches are marked from now on, which the fast path does not do.
                self.unsettle_cache(other, &mut queue.lock().launches.0);
            }
            if !self.streams.order.is_finished(queue.end()) {
                self.streams.cover(queue.end())?;
            }
        }
        Ok(())
    }

    /// Notes what queued work does to plain memory.
    pub(super) fn explain(&mut self, submission: Submission<'_>, work: &Work) {
        let dead_uploads = self.provenance.note_work(submission.name, submission.is_kernel, work);
        for upload in dead_uploads {
            if let Some(journal) = self.options.journal {
                journal.dead_upload(&upload);
            }
        }
    }

    /// The most that a loan or a hand-over can do to the bytes that it is given.
    pub(super) fn work_on(&self, id: RegionId, range: &Range<u64>, usage: Use) -> Work {
        Work::of([(self.space[id].addresses_of(range), usage)])
    }
}
