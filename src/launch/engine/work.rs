//! The steps around any work on the device: a launch, a HIP call or a loan.

use std::ops::Range;
use std::sync::Arc;

use parking_lot::MutexGuard;

use super::holds::Lent;
use super::ledger::{Ledger, Purpose};
use super::streams::TRANSFERS;
use super::{Engine, Locked, Queue, Slot, State, StreamKind};
use crate::launch::{Error, Result, Tally};
use crate::plan::{Action, Demand, Newest, Reason, Stamp, Use, skip};

/// What one piece of work does to one buffer.
#[derive(Debug)]
pub(super) struct Part {
    pub slot: Slot,
    /// Tells the buffer from a later one in the same slot.
    pub number: u64,
    pub size: u64,
    pub demand: Demand,
    /// The first argument that leads to it.
    pub argument: Option<usize>,
    /// Whether an access of unknown origin may reach it.
    pub unknown: bool,
}

/// What work on resident buffers saves, beside copying each of them whole in both directions.
#[derive(Debug, Default)]
pub(super) struct Savings {
    touched: Tally,
    untouched: Tally,
    written: Tally,
    unwritten: Tally,
}

impl Savings {
    pub fn of(parts: &[Part]) -> Self {
        let mut savings = Self::default();
        for part in parts {
            let (touched, written) = (part.demand.bytes(Use::all()), part.demand.bytes(Use::WRITE));
            let Self { touched: a, untouched: b, written: c, unwritten: d } = &mut savings;
            for (tally, bytes) in [(a, touched), (b, part.size - touched), (c, written), (d, part.size - written)] {
                tally.count += u64::from(bytes != 0);
                tally.bytes += bytes;
            }
        }
        savings
    }

    pub fn count(&self, ledger: &mut Ledger, launches: u64) {
        ledger.stats.launches += launches;
        ledger.count(Reason::Resident, self.touched, launches);
        ledger.count(skip::untouched(), self.untouched, launches);
        ledger.count(skip::download_after_work(Use::WRITE), self.written, launches);
        ledger.count(skip::download_after_work(Use::READ), self.unwritten, launches);
        ledger.count(Reason::NoHazard, Tally { count: 1, bytes: 0 }, launches);
    }
}

/// A piece of work between [`State::prepare`] and [`State::commit`].
#[derive(Debug)]
pub(super) struct Work<'a> {
    pub queue: &'a Queue,
    pub name: &'a Arc<str>,
    pub is_kernel: bool,
    /// What [`Savings`] counts for the work and did not come true.
    not_resident: Tally,
    waited: bool,
}

impl<'a> Work<'a> {
    pub fn new(queue: &'a Queue, name: &'a Arc<str>, is_kernel: bool) -> Self {
        Self { queue, name, is_kernel, not_resident: Tally::default(), waited: false }
    }

    fn purpose(&self, part: &Part) -> Purpose<'a> {
        Purpose { work: Some(self.name), argument: part.argument }
    }
}

type Parts<'a, 'b> = &'b mut dyn Iterator<Item = &'a Part>;

impl State {
    /// Fails if the work cannot go ahead, before anything has changed.
    pub fn admit(&self, work: &Work<'_>, parts: Parts<'_, '_>) -> Result<()> {
        self.link.health()?;
        for part in parts.filter(|part| !self.buffers[part.slot].holds.is_empty()) {
            let check =
                |(range, usage)| self.buffers[part.slot].check(&range, usage, Some(work.queue.id), work.purpose(part));
            let mut result = part.demand.iter().try_for_each(check);
            if let Err(Error::Conflict(conflict)) = &mut result {
                conflict.unknown_access = part.unknown;
            }
            result?;
        }
        Ok(())
    }

    /// Queues the copies and waits that the work needs. A failure leaves the newest bytes where they were, or on both
    /// sides.
    pub fn prepare(&mut self, work: &mut Work<'_>, parts: Parts<'_, '_>) -> Result<()> {
        let stream = if work.queue.kind == StreamKind::Unknown { TRANSFERS } else { work.queue.id };
        let waits_before = self.ledger.stream_waits();
        let mut queued = false;
        let mut steps = std::mem::take(&mut self.steps);
        for part in parts {
            let purpose = work.purpose(part);
            self.disturb(part.slot, &part.demand, Some(work.queue));
            let record = &self.buffers[part.slot];
            steps.clear();
            record.coherence.plan_for_device(&part.demand, &mut steps);
            let mut any_resident = false;
            for step in &mut steps {
                if step.reason == Reason::Resident {
                    any_resident = true;
                    self.ledger.list(step.reason, Some(&record.name), step.range.clone(), purpose);
                    continue;
                }
                work.not_resident.bytes += step.range.end - step.range.start;
                match step.reason.action() {
                    Action::Upload if part.unknown && part.argument.is_none() => step.reason = Reason::UnknownAccess,
                    Action::Upload if !work.is_kernel => step.reason = Reason::OtherWork,
                    Action::SkipUpload => {
                        self.ledger.note(step.reason, Some(&record.name), step.range.clone(), purpose)
                    }
                    _ => {}
                }
            }
            work.not_resident.count += u64::from(!any_resident);
            if steps.iter().any(|step| step.reason.action() != Action::SkipUpload) {
                queued |= self.transfer(stream, part.slot, &steps, Action::Upload, purpose)?;
                queued |= self.transfer(stream, part.slot, &steps, Action::FillDevice, purpose)?;
            }
            for (range, usage) in part.demand.iter() {
                self.order(stream, part.slot, range, usage, purpose)?;
            }
        }
        self.steps = steps;
        work.waited = self.ledger.stream_waits() != waits_before;
        if stream != work.queue.id {
            let end = self.streams.queue(stream).advance();
            self.ledger.note(Reason::AwaitUnseen, None, 0..0, Purpose { work: Some(work.name), argument: None });
            return self.streams.block_on(end);
        }
        // With an event here, a write guard waits for the copies alone, and another stream does not wait for the kernel.
        if queued {
            self.streams.mark(stream)?;
        }
        Ok(())
    }

    /// Records what queued work does to its buffers, and corrects what its [`Savings`] will count.
    pub fn commit(&mut self, work: &Work<'_>, parts: Parts<'_, '_>) {
        self.ledger.retract(Reason::Resident, work.not_resident);
        self.ledger.retract(Reason::NoHazard, Tally { count: work.waited.into(), bytes: 0 });
        for part in parts {
            let Some(record) = self.buffers.get(part.slot, part.number) else { continue };
            record.coherence.commit(&part.demand);
            let is_written = |range| part.demand.use_of(range).writes();
            record.touch_tables(&self.link, |tables| tables.ranges().any(is_written));
            // Other work may have been submitted with the state unlocked, and so not after all that is on record.
            if work.is_kernel {
                record.supersede(&part.demand, work.queue.id);
            }
            let reason = skip::download_after_work(part.demand.use_of(0..part.size));
            self.ledger.list(reason, Some(&record.name), part.demand.hull(), work.purpose(part));
        }
    }

    /// [`Self::commit`] for work that has no shape to remember it.
    pub fn commit_once(&mut self, work: &Work<'_>, parts: &[Part]) {
        self.commit(work, &mut parts.iter());
        Savings::of(parts).count(&mut self.ledger, 1);
        let stamp = self.close_work(work.queue);
        for part in parts {
            if let Some(record) = self.buffers.get(part.slot, part.number) {
                record.stamp(&part.demand, stamp);
            }
        }
    }

    /// Takes the value from the bytes that prepared work will overwrite and the device lacks. Gives what they had.
    fn set_aside<'a>(&mut self, parts: &'a [Part]) -> Vec<(&'a Part, Range<u64>, Newest)> {
        let mut old = Vec::new();
        for part in parts {
            let pieces = part.demand.iter().flat_map(|(range, _)| self.buffers[part.slot].coherence.within(range));
            let lacking = pieces.filter(|(_, newest)| skip::resident(*newest).is_none());
            old.extend(lacking.map(|(range, newest)| (part, range, newest)));
        }
        for (part, range, _) in &old {
            self.set_from_host(part.slot, range, Newest::Nobody);
        }
        old
    }

    /// Whether an event can be recorded on this stream later. A handle may mean something else on another thread, and
    /// in eager mode a stream of the program's may start to capture.
    pub fn can_mark_later(&self, queue: &Queue) -> bool {
        queue.kind == StreamKind::Own || queue.kind == StreamKind::Foreign && self.eager.is_none()
    }

    /// Stamps work that has just been queued.
    pub fn close_work(&mut self, queue: &Queue) -> Stamp {
        let stamp = queue.advance();
        if !self.can_mark_later(queue)
            && queue.kind != StreamKind::Unknown
            && let Err(error) = self.streams.mark(queue.id)
        {
            self.deferred.get_or_insert(error);
        }
        stamp
    }
}

/// Runs `submit` while other threads go on. A guard that opened meanwhile would see its bytes change, so none may.
fn submit_unlocked(state: &mut Locked<'_>, queue: &Queue, parts: &[Part], submit: &mut dyn FnMut() -> bool) -> bool {
    for part in parts {
        part.demand.written().for_each(|range| state.buffers[part.slot].holds.claim(range));
    }
    let submitted = MutexGuard::unlocked(state, submit);
    for part in parts {
        let Some(record) = state.buffers.get(part.slot, part.number) else { continue };
        part.demand.written().for_each(|range| record.holds.unclaim(&range));
        // A launch that settled meanwhile knows nothing of this work, and its repeats would never wait for it.
        state.disturb(part.slot, &part.demand, Some(queue));
    }
    submitted
}

impl Engine {
    /// Runs `submit`, which queues work that makes these accesses and says whether it did. `unknown` is what the work
    /// may do to any buffer whose address has got out. Without that, other threads go on while `submit` runs.
    pub fn work(
        &self,
        queue: &Queue,
        name: &Arc<str>,
        accesses: &[(Range<u64>, Use)],
        unknown: Use,
        submit: &mut dyn FnMut() -> bool,
    ) -> Result<()> {
        let mut state = self.state.lock();
        let (parts, mut work) = (state.resolve_accesses(accesses, unknown), Work::new(queue, name, false));
        if parts.is_empty() {
            drop(state);
            submit();
            return Ok(());
        }
        state.admit(&work, &mut parts.iter())?;
        state.prepare(&mut work, &mut parts.iter())?;
        // Another thread that uses these very bytes meanwhile races with the work, with or without hipskip. But one whose
        // kernel only may reach them must not upload the old values over the new, so those are set aside.
        let set_aside = state.set_aside(&parts);
        if if unknown.is_empty() { submit_unlocked(&mut state, queue, &parts, submit) } else { submit() } {
            state.commit_once(&work, &parts);
            return Ok(());
        }
        for (part, range, newest) in set_aside {
            if state.buffers.get(part.slot, part.number).is_some() {
                state.set_from_host(part.slot, &range, newest);
                state.disturb(part.slot, &Demand::of(range, Use::WRITE), None);
            }
        }
        Ok(())
    }

    /// Readies bytes for work that the caller will queue, and keeps them from other use until [`Self::take_back`].
    pub fn lend(&self, queue: &Queue, slot: Slot, range: Range<u64>, usage: Use) -> Result<()> {
        let mut state = self.state.lock();
        let (base, name) = (state.buffers[slot].addresses.start, "a loan".into());
        let parts = state.resolve_accesses(&[(base + range.start..base + range.end, usage)], Use::empty());
        let mut work = Work::new(queue, &name, false);
        state.admit(&work, &mut parts.iter())?;
        state.prepare(&mut work, &mut parts.iter())?;
        state.commit_once(&work, &parts);
        state.expose(slot);
        state.buffers[slot].holds.lend(Lent { range, usage, stream: queue.id });
        Ok(())
    }

    pub fn take_back(&self, queue: &Queue, slot: Slot, range: Range<u64>, usage: Use) {
        let mut state = self.state.lock();
        let stamp = state.close_work(queue);
        let record = &mut state.buffers[slot];
        record.stamp(&Demand::of(range.clone(), usage), stamp);
        record.holds.take_back(&Lent { range, usage, stream: queue.id });
    }
}
