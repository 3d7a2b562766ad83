//! Keeping buffers right while work runs that the context does not see: the device always has the newest bytes.

use std::ops::Range;

use super::ledger::Purpose;
use super::streams::{Awaited, TRANSFERS, wait, wait_for_device};
use super::{Engine, Locked, Slot, State};
use crate::launch::Result;
use crate::plan::{Action, Demand, Newest, Reason, Use, skip};

/// What a guard waits for in eager mode.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Eager {
    /// The whole device, since any work may go unseen.
    Unseen,
    /// Only work that the context was told of. It then uses no stream but its own, which suits graph capture.
    Recorded,
}

impl Engine {
    pub fn set_eager(&self, eager: Option<Eager>) -> Result<()> {
        let mut state = self.state.lock();
        if state.eager.is_some() && state.eager != eager {
            await_unseen(&mut state)?;
            for slot in state.buffers.slots().collect::<Vec<_>>() {
                state.distrust(slot, 0..u64::MAX);
            }
        }
        state.eager = eager;
        state.forget_all_shapes();
        if eager.is_some() {
            for slot in state.buffers.slots().collect::<Vec<_>>() {
                state.publish(slot, 0..u64::MAX, Reason::EagerUpload)?;
            }
            let ends = state.streams.ends();
            if wait(&mut state, ends)? {
                state.ledger.note(Reason::AwaitUnseen, None, 0..0, Purpose::HOST);
            }
        }
        Ok(())
    }
}

impl State {
    /// Takes the device to have changed `range`, except where the host is looking or has newer bytes.
    pub fn distrust(&mut self, slot: Slot, range: Range<u64>) {
        let record = &mut self.buffers[slot];
        let pieces = record.holds.unguarded(range).flat_map(|range| record.coherence.within(range));
        let changed =
            pieces.filter(|(_, newest)| skip::resident(*newest).or(skip::undefined_upload(*newest)).is_some());
        for (range, _) in changed.collect::<Vec<_>>() {
            record.coherence.set(range, Newest::Device);
        }
    }

    /// Queues what brings `range` up to date on the device, except where the host is still writing. Gives the work to
    /// wait for.
    pub fn publish(&mut self, slot: Slot, range: Range<u64>, reason: Reason) -> Result<Awaited> {
        let (record, mut demand, mut steps) = (&self.buffers[slot], Demand::default(), Vec::new());
        record.holds.at_rest(range).for_each(|range| demand.add(range, Use::READ));
        record.coherence.plan_for_device(&demand, &mut steps);
        steps.iter_mut().filter(|step| step.reason.action() == Action::Upload).for_each(|step| step.reason = reason);
        let mut awaited = Awaited::default();
        for action in [Action::Upload, Action::FillDevice] {
            if self.transfer(TRANSFERS, slot, &steps, action, Purpose::HOST)? {
                awaited.extend([self.streams.queue(TRANSFERS).end()]);
            }
        }
        Ok(awaited)
    }
}

pub(super) fn publish_if_eager(state: &mut Locked<'_>, slot: Slot, range: Range<u64>) -> Result<()> {
    if state.eager.is_some() {
        let copies = state.publish(slot, range, Reason::EagerUpload)?;
        if wait(state, copies)? {
            state.ledger.note(Reason::AwaitCopy, None, 0..0, Purpose::HOST);
        }
    }
    Ok(())
}

pub(super) fn await_unseen(state: &mut Locked<'_>) -> Result<()> {
    if state.eager == Some(Eager::Unseen) {
        wait_for_device(state)?;
        state.ledger.note(Reason::AwaitUnseen, None, 0..0, Purpose::HOST);
    }
    Ok(())
}
