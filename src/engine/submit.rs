//! Work other than a launch: a HIP call, a graph, a loan or a hand-over.

use std::ops::Range;
use std::sync::Arc;

use super::cache::Part;
use super::error::Result;
use super::guard_watch::StartOfReach;
use super::prepare::Submission;
use super::queue::Queue;
use super::state::{Engine, Locked, State};
use crate::plan::{ByteState, Demand, Loan, RegionId, StreamId, Use, Work, overlap, skip};

/// What some work is called.
#[derive(Debug, Clone, Copy)]
pub struct Description<'a> {
    /// The HIP function.
    pub name: &'a Arc<str>,
    /// Whether it runs kernels, as a graph does.
    pub is_kernel: bool,
}

/// Bytes that work was to overwrite and the device lacked, with the state that they had.
type Displaced = Vec<(RegionId, Range<u64>, ByteState)>;

impl Locked<'_> {
    fn prepare_work(&mut self, submission: Submission<'_>, work: &Work) -> Result<(Vec<Part>, Option<StartOfReach>)> {
        self.retry(|state| {
            let parts = state.parts_of(work, state.streams.order.device(submission.stream));
            if state.options.verify {
                state.verify_mirrors(parts.iter().filter_map(|part| part.region));
            }
            let start = if parts.is_empty() { None } else { state.prepare(submission, parts.iter())? };
            if work.may_wait {
                state.mark_before_gate(submission.stream)?;
            }
            Ok((parts, start))
        })
    }
}

impl State {
    /// Applies parts ahead of a call that runs unlocked, so that no other thread uploads old values over its new ones, and
    /// keeps the host from the bytes that it writes.
    fn begin_call(&mut self, parts: &[Part]) -> Displaced {
        let mut displaced = Displaced::new();
        for part in parts {
            if let Some(id) = part.region {
                let mirrored = self.space.mirrored_mut(id);
                for range in part.demand.written() {
                    let lacking =
                        mirrored.validity.within(range.clone()).filter(|(_, state)| skip::resident(*state).is_none());
                    displaced.extend(lacking.map(|(range, state)| (id, range, state)));
                    mirrored.holds.claim(range);
                }
            } else {
                self.reach_of_calls.extend(part.demand.written());
            }
            self.apply(part);
        }
        displaced
    }

    /// Drops the parts whose regions have gone meanwhile.
    fn end_call(&mut self, stream: StreamId, parts: &mut Vec<Part>) {
        parts.retain(|part| part.region.is_none_or(|id| self.space.get(id).is_some()));
        for part in parts {
            // A launch that settled meanwhile knows nothing of this work, and its repeats would never wait for it.
            self.disturb(part.region, &part.demand, Some(stream));
            match part.region {
                Some(id) => part.demand.written().for_each(|range| self.space.mirrored_mut(id).holds.unclaim(&range)),
                None => {
                    part.demand.written().for_each(|addresses| self.end_reach_of_call(&addresses));
                    // The host may have looked meanwhile, at bytes that the work had yet to reach.
                    self.apply(part);
                }
            }
        }
    }

    fn end_reach_of_call(&mut self, addresses: &Range<u64>) {
        if let Some(index) = self.reach_of_calls.iter().position(|reach| reach == addresses) {
            self.reach_of_calls.swap_remove(index);
        }
    }

    /// Whether a call that has yet to return may write these bytes without naming them. Its work has no stamp until then.
    pub(super) fn is_reached_by_a_call(&self, id: RegionId, range: &Range<u64>) -> bool {
        let addresses = self.space[id].addresses_of(range);
        self.reach_of_calls.iter().any(|reach| overlap(reach, &addresses))
            && !skip::out_of_reach(self.space.mirrored(id).exposed)
    }

    fn restore(&mut self, displaced: Displaced) {
        for (id, range, state) in displaced {
            if self.space.get(id).is_some() {
                self.disturb(Some(id), &Demand::of(range.clone(), Use::WRITE), None);
                self.space.reset(id, range, state);
            }
        }
    }
}

impl Engine {
    /// Queues the copies and waits that `work` needs, and has `submit` queue it and say whether it could. `submit` may
    /// block: other threads go on meanwhile.
    ///
    /// # Errors
    /// `submit` was not called. If it was and failed, the result is success, and no buffer has changed.
    pub fn submit(
        &self,
        queue: &Queue,
        description: Description<'_>,
        work: &Work,
        submit: &mut dyn FnMut() -> bool,
    ) -> Result<()> {
        let submission = Submission { stream: queue.id, name: description.name, is_kernel: description.is_kernel };
        let mut state = self.lock_for(description.name, queue, |_| work.may_wait);
        let call = self.share_with_call(&mut state);
        let (mut parts, start) = state.prepare_work(submission, work)?;
        // A call that uses no buffer may store its result in paged memory, and so needs faults to be served.
        let _call = call.filter(|_| !parts.is_empty());
        if parts.is_empty() && !work.may_wait && !self.options.explain {
            drop(state);
            if submit() {
                queue.advance();
            }
            return Ok(());
        }
        let displaced = state.begin_call(&parts);
        let submitted = state.unlocked(submit);
        state.end_call(queue.id, &mut parts);
        if !submitted {
            state.restore(displaced);
            return Ok(());
        }
        state.enter_start_of_reach(start);
        let stamp = if parts.is_empty() { queue.advance() } else { state.close_work(queue.id) };
        for part in &parts {
            state.count_savings(submission, part);
            state.record_part(part, stamp);
        }
        if work.may_wait {
            state.streams.order.add_gate(stamp);
        }
        if self.options.explain {
            state.explain(submission, work);
        }
        Ok(())
    }

    /// Readies bytes for work that the caller will queue, and keeps them from other use until [`Self::take_back`].
    pub fn lend(&self, queue: &Queue, id: RegionId, range: Range<u64>, usage: Use) -> Result<()> {
        let mut state = self.lock();
        state.give_to_device(queue.id, "a loan", id, &range, usage)?;
        state.expose(id);
        state.space.mirrored_mut(id).holds.lend(Loan { range, usage, stream: queue.id });
        Ok(())
    }

    /// Ends a loan, whose work has been queued.
    pub fn take_back(&self, queue: &Queue, id: RegionId, range: Range<u64>, usage: Use) {
        let mut state = self.lock();
        let work = state.close_work(queue.id);
        // Reach that has settled on another stream during the loan has yet to hear of its work.
        state.disturb(Some(id), &Demand::of(range.clone(), usage), Some(queue.id));
        let State { space, streams, .. } = &mut *state;
        space.record(Some(id), range.clone(), usage, work, &streams.order);
        space.mirrored_mut(id).holds.take_back(&Loan { range, usage, stream: queue.id });
    }

    /// Readies bytes for a use that passes through no stream, and is over before any other begins.
    pub fn hand_over(&self, id: RegionId, range: Range<u64>, usage: Use) -> Result<()> {
        let mut state = self.lock();
        state.check_alive(id)?;
        let stream = state.unknown_stream(0);
        state.give_to_device(stream, "a hand-over", id, &range, usage)
    }
}

impl Locked<'_> {
    fn give_to_device(
        &mut self,
        stream: StreamId,
        name: &str,
        id: RegionId,
        range: &Range<u64>,
        usage: Use,
    ) -> Result<()> {
        let name = name.into();
        let submission = Submission { stream, name: &name, is_kernel: false };
        let work = self.work_on(id, range, usage);
        let (parts, _) = self.prepare_work(submission, &work)?;
        for part in parts {
            self.apply(&part);
            self.count_savings(submission, &part);
        }
        Ok(())
    }
}
