//! Bringing a mirror up to date for the host.

use std::ops::Range;
use std::time::Instant;

use super::error::{Result, Stop};
use super::ledger::Purpose;
use super::state::{Helper, Locked, State};
use crate::plan::{
    Action, Demand, Direction, Places, Reason, RegionId, Stamp, Stamps, Step, StreamId, Use, intersection,
    last_of_each, length,
};

/// What the host had to wait for.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Waited {
    pub for_result: bool,
    pub for_copy: bool,
}

fn has_action(steps: &[Step], action: Action) -> bool {
    steps.iter().any(|step| step.reason.action() == action)
}

impl State {
    fn plan_for_host(&self, id: RegionId, ranges: impl Iterator<Item = Range<u64>>) -> Vec<Step> {
        let mut steps = Vec::new();
        for range in ranges {
            self.space.mirrored(id).validity.plan_for_host(range, &mut steps);
        }
        steps
    }

    fn fill_host(&mut self, id: RegionId, steps: &[Step]) {
        for Step { range, reason, .. } in steps.iter().filter(|step| step.reason.action() == Action::FillHost) {
            let mirror = &mut self.mirrors[id];
            // SAFETY: the bytes lie in the mirror. No copy of them is unfinished, and no guard has been given them.
            unsafe { mirror.at(range.start).write_bytes(0, length(range) as usize) };
            mirror.digests.forget(range.clone());
            self.space.arrive(id, range.clone(), Places::HOST);
            self.note(*reason, id, range.clone(), Purpose::HOST);
        }
    }

    /// The last of each stream's work that may write the bytes which `steps` download.
    fn writers_of(&self, id: RegionId, steps: &[Step]) -> Stamps {
        let mut writers = Stamps::new();
        let (Some(first), Some(last)) = (steps.first(), steps.last()) else { return writers };
        // The rows of a grid mostly have one writer, so the first row ends the search.
        let latest = last_of_each(self.writers(id, first.range.start..last.range.end).into_iter());
        for step in steps.iter().filter(|step| step.reason.action() == Action::Download) {
            if writers == latest {
                break;
            }
            writers = last_of_each(writers.into_iter().chain(self.writers(id, step.range.clone())));
        }
        writers
    }

    /// Downloads the stale bytes of `range`, which no unfinished work writes, without releasing the lock.
    pub(super) fn fetch_locked(&mut self, id: RegionId, range: Range<u64>) -> Result<()> {
        let mut steps = self.plan_for_host(id, [range].into_iter());
        steps.retain(|step| step.reason.action() == Action::Download);
        if steps.is_empty() {
            return Ok(());
        }
        let lessons = self.confirm(id, Direction::Download, &mut steps, Purpose::HOST)?;
        let stream = self.helper(self.space[id].device, Helper::Transfers)?;
        self.queue_downloads(stream, id, &steps)?;
        self.wait_locked(self.streams[stream].queue.end())?;
        self.learn_from_downloads(id, lessons);
        Ok(())
    }

    fn queue_downloads(&mut self, stream: StreamId, id: RegionId, steps: &[Step]) -> Result<()> {
        self.copy(stream, id, Direction::Download, steps, Purpose::HOST).map_err(|stop| match stop {
            Stop::Failed(error) => error,
            Stop::Wait(_) | Stop::Poll { .. } => unreachable!("downloads are not ordered after anything"),
        })
    }

    /// The stream on which downloads can simply follow their one writer.
    fn carrier(&self, id: RegionId, writers: &[Stamp], steps: &[Step]) -> Option<StreamId> {
        let [writer] = *writers else { return None };
        let can_follow = self.streams.can_carry_copy(writer)
            && self.streams.order.device(writer.stream) == self.space[id].device
            && self.mirrors[id].registration == super::mirror::Registration::Made;
        (can_follow && !self.may_confirm(id, steps)).then_some(writer.stream)
    }
}

impl Locked<'_> {
    /// Waits until no copy writes the mirror's bytes of `demand`, and none reads them either if they are to change.
    pub(super) fn await_copies(
        &mut self,
        id: RegionId,
        demand: &Demand,
        will_change: bool,
        waited: &mut Waited,
    ) -> Result<()> {
        loop {
            let mirrored = self.space.mirrored(id);
            let order = &self.streams.order;
            let ranges = || demand.iter().map(|(range, _)| range);
            let arriving = mirrored.downloads.last_in(ranges(), |work| order.is_finished(work));
            let leaving = mirrored.uploads.last_in(ranges(), |work| !will_change || order.is_finished(work));
            if arriving.is_empty() && leaving.is_empty() {
                return Ok(());
            }
            waited.for_result |= self.wait(arriving)?;
            waited.for_copy |= self.wait(leaving)?;
            self.check_alive(id)?;
        }
    }

    /// Makes the mirror hold the bytes of `demand`, as the work queued before this call leaves them. The caller holds
    /// them, and has disturbed what may write them. Those outside `wanted` are read ahead.
    pub(super) fn fetch(
        &mut self,
        id: RegionId,
        demand: &Demand,
        wanted: &Range<u64>,
        waited: &mut Waited,
    ) -> Result<()> {
        let ranges = || demand.iter().map(|(range, _)| range);
        let mut steps = self.plan_for_host(id, ranges());
        if has_action(&steps, Action::FillHost) {
            self.await_copies(id, demand, true, waited)?;
            steps = self.plan_for_host(id, ranges());
            self.fill_host(id, &steps);
        }
        for step in steps.iter().filter(|step| step.reason.action() == Action::SkipDownload) {
            let looked_at = intersection(&step.range, wanted);
            if !looked_at.is_empty() {
                self.note(step.reason, id, looked_at, Purpose::HOST);
            }
        }
        steps.retain(|step| step.reason.action() == Action::Download);
        if steps.is_empty() {
            return self.await_copies(id, demand, false, waited);
        }
        let writers = self.writers_of(id, &steps);
        let reach_writes = self.space.reach_writes();
        let carrier = self.carrier(id, &writers, &steps);
        if carrier.is_none() && self.wait(writers)? {
            waited.for_result = true;
            self.check_alive(id)?;
            // Another reader may have fetched some meanwhile. Bytes that only reach has made stale since are left alone:
            // their upload may be unfinished.
            steps = self.plan_for_host(id, steps.iter().map(|step| step.range.clone()));
            steps.retain(|step| step.reason.action() == Action::Download);
        }
        let lessons = self.confirm(id, Direction::Download, &mut steps, Purpose::HOST)?;
        label_read_ahead(&mut steps, wanted);
        let device = self.space[id].device;
        let start = Instant::now();
        let stream = carrier.map_or_else(|| self.helper(device, Helper::Transfers), Ok);
        let queued = stream.and_then(|stream| self.queue_downloads(stream, id, &steps));
        if self.space.reach_writes() != reach_writes {
            // Work that another thread queued during the wait is newer than what was fetched.
            ranges().for_each(|range| self.space.doubt(id, range));
        }
        queued?;
        self.await_copies(id, &Demand::of(demand.hull(), Use::READ), false, waited)?;
        // Behind a writer, the time would be that of its work too.
        if let (None, [only]) = (carrier, steps.as_slice()) {
            self.gpu_of(id).costs.lock().record_copy(Direction::Download, length(&only.range), start.elapsed());
        }
        self.learn_from_downloads(id, lessons);
        Ok(())
    }
}

fn label_read_ahead(steps: &mut Vec<Step>, wanted: &Range<u64>) {
    if steps.iter().all(|step| wanted.start <= step.range.start && step.range.end <= wanted.end) {
        return;
    }
    let zones = [
        (0..wanted.start, Reason::ReadAhead),
        (wanted.clone(), Reason::HostLooks),
        (wanted.end..u64::MAX, Reason::ReadAhead),
    ];
    for step in std::mem::take(steps) {
        let pieces =
            zones.iter().map(|(zone, reason)| Step { range: intersection(&step.range, zone), reason: *reason, ..step });
        steps.extend(pieces.filter(|piece| !piece.range.is_empty()));
    }
}
