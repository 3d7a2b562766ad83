//! The host's access to a buffer.

use std::ops::Range;

use super::ledger::Purpose;
use super::streams::{Awaited, TRANSFERS, wait};
use super::{Engine, Locked, Slot, State};
use crate::launch::Result;
use crate::plan::{Action, Demand, Newest, Reason, Unfinished, Use};

/// What the host is about to do with some bytes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(in crate::launch) enum Intent {
    Read,
    Write,
    /// Write without wanting the old values.
    Overwrite,
}

impl Engine {
    /// Makes `range` of the mirror fit for `intent`, keeps it so until [`Self::close`], and gives its address.
    pub fn open(&self, slot: Slot, range: Range<u64>, intent: Intent) -> Result<*mut u8> {
        let mut state = self.state.lock();
        let usage = if intent == Intent::Read { Use::READ } else { Use::WRITE };
        state.buffers[slot].check(&range, usage, None, Purpose::HOST)?;
        let mirror = match state.buffers[slot].mirror {
            Some(mirror) => mirror,
            None => {
                let State { pinned, link, buffers, .. } = &mut *state;
                let mirror = pinned.allocate(link, buffers[slot].size())?;
                *buffers[slot].mirror.insert(mirror)
            }
        };
        state.disturb(slot, &Demand::of(range.clone(), usage), None);
        if state.eager.is_some() {
            state.distrust(slot, range.clone());
        }
        // From here on no conflicting work can start, also while the state is unlocked.
        state.buffers[slot].holds.open(range.clone(), usage.writes());
        if let Err(error) = fetch(&mut state, slot, &range, intent) {
            state.buffers[slot].holds.close(range);
            return Err(error);
        }
        Ok(mirror.at(range.start))
    }

    pub fn close(&self, slot: Slot, range: Range<u64>, intent: Intent) -> Result<()> {
        let mut state = self.state.lock();
        state.buffers[slot].holds.close(range.clone());
        if intent == Intent::Read {
            return Ok(());
        }
        state.set_from_host(slot, &range, Newest::Host);
        super::eager::publish_if_eager(&mut state, slot, range)
    }

    /// Gives bytes a value that needs no copy, or none.
    pub fn reset(&self, slot: Slot, range: Range<u64>, newest: Newest) -> Result<()> {
        let mut state = self.state.lock();
        state.buffers[slot].check(&range, Use::WRITE, None, Purpose::HOST)?;
        state.disturb(slot, &Demand::of(range.clone(), Use::WRITE), None);
        state.set_from_host(slot, &range, newest);
        super::eager::await_unseen(&mut state)?;
        super::eager::publish_if_eager(&mut state, slot, range)
    }
}

impl State {
    pub fn set_from_host(&mut self, slot: Slot, range: &Range<u64>, newest: Newest) {
        let record = &mut self.buffers[slot];
        record.coherence.set(range.clone(), newest);
        record.touch_tables(&self.link, |tables| tables.overlaps(range.clone()));
    }

    fn unfinished(&self, awaited: &mut Awaited, work: &Unfinished, range: Range<u64>) {
        awaited.extend(work.last(range, |work| self.streams.clocks.is_finished(work)));
    }

    fn plan_for_host(&mut self, slot: Slot, range: &Range<u64>) {
        self.steps.clear();
        self.buffers[slot].coherence.plan_for_host(range.clone(), &mut self.steps);
    }

    fn note_for_host(&mut self, reason: Reason, slot: Slot, bytes: Range<u64>) {
        self.ledger.note(reason, Some(&self.buffers[slot].name), bytes, Purpose::HOST);
    }
}

fn fetch(state: &mut Locked<'_>, slot: Slot, range: &Range<u64>, intent: Intent) -> Result<()> {
    super::eager::await_unseen(state)?;
    let mut fills = false;
    let mut waited = false;
    if intent == Intent::Overwrite {
        state.note_for_host(Reason::HostOverwrites, slot, range.clone());
    } else {
        waited = queue_downloads(state, slot, range)?;
        for index in 0..state.steps.len() {
            let step = state.steps[index].clone();
            fills |= step.reason.action() == Action::FillHost;
            if step.reason.action() == Action::SkipDownload {
                state.note_for_host(step.reason, slot, step.range);
            }
        }
    }

    // The download of another reader counts too. Kernels do not: they never touch the mirror.
    let (mut arriving, mut leaving) = (Awaited::default(), Awaited::default());
    state.unfinished(&mut arriving, &state.buffers[slot].downloads, range.clone());
    if fills || intent != Intent::Read {
        state.unfinished(&mut leaving, &state.buffers[slot].uploads, range.clone());
    }
    let arrived = wait(state, arriving)? | waited;
    let left = wait(state, leaving)?;
    for (reason, applies) in
        [(Reason::AwaitResult, arrived), (Reason::AwaitCopy, left), (Reason::MirrorIdle, !arrived && !left)]
    {
        if applies {
            state.note_for_host(reason, slot, 0..0);
        }
    }
    if fills {
        fill_zeros(state, slot, range);
    }
    if arrived || left {
        let State { buffers, streams, .. } = &mut **state;
        let record = &mut buffers[slot];
        for work in [&mut record.reads, &mut record.writes, &mut record.uploads, &mut record.downloads] {
            work.prune(&streams.clocks);
        }
    }
    Ok(())
}

/// Queues the downloads that `range` needs, and leaves its plan in `steps`. Says whether the host had to wait first.
fn queue_downloads(state: &mut Locked<'_>, slot: Slot, range: &Range<u64>) -> Result<bool> {
    state.plan_for_host(slot, range);
    let mut writers = Awaited::default();
    for step in state.steps.iter().filter(|step| step.reason.action() == Action::Download) {
        state.unfinished(&mut writers, &state.buffers[slot].writes, step.range.clone());
    }
    // A lone writer's stream carries the copy. Otherwise the host waits for the writers itself, so that the stream for
    // transfers, which all threads share, never stands behind a kernel.
    let (stream, waited) = match writers.0[..] {
        [writer] if state.streams.can_carry_copy(writer) => (writer.stream, false),
        _ => (TRANSFERS, wait(state, writers)?),
    };
    if waited {
        state.plan_for_host(slot, range);
    }
    let steps = std::mem::take(&mut state.steps);
    let queued = state.transfer(stream, slot, &steps, Action::Download, Purpose::HOST);
    state.steps = steps;
    queued.map(|_| waited)
}

fn fill_zeros(state: &mut State, slot: Slot, range: &Range<u64>) {
    state.plan_for_host(slot, range);
    let record = &mut state.buffers[slot];
    let mirror = record.mirror.expect("a guard has a mirror");
    for step in state.steps.iter().filter(|step| step.reason.action() == Action::FillHost) {
        // SAFETY: the bytes lie in the mirror. No copy of them is unfinished, and no guard has been given them.
        unsafe { mirror.at(step.range.start).write_bytes(0, (step.range.end - step.range.start) as usize) };
        record.coherence.apply(step.range.clone(), Action::FillHost);
        state.ledger.note(step.reason, Some(&record.name), step.range.clone(), Purpose::HOST);
    }
}
