//! Queuing the copies and fills of a plan, and the waits before them.

use std::ops::Range;

use super::ledger::Purpose;
use super::{Slot, State};
use crate::backend::Rows;
use crate::launch::Result;
use crate::plan::{Action, Reason, Stamp, Step, StreamId, Use};

/// Fewer runs than this are copied one by one, as a two-dimensional copy has more to set up.
const FEWEST_ROWS: u64 = 4;
/// ROCm copies a rectangle in one go only if it is aligned like this.
const ROW_ALIGNMENT: u64 = 4;

/// The ranges that get this action, with neighbours joined.
fn runs(steps: &[Step], action: Action) -> impl Iterator<Item = Range<u64>> + Clone {
    let mut steps = steps.iter().filter(move |step| step.reason.action() == action).peekable();
    std::iter::from_fn(move || {
        let mut run = steps.next()?.range.clone();
        while let Some(step) = steps.next_if(|step| step.range.start == run.end) {
            run.end = step.range.end;
        }
        Some(run)
    })
}

/// The rows that `first` starts, given the runs after it.
fn rows(first: &Range<u64>, rest: impl Iterator<Item = Range<u64>>) -> Rows {
    let (width, mut rest) = (first.end - first.start, rest.peekable());
    let pitch = rest.peek().map_or(0, |second| second.start - first.start);
    if !(first.start | width | pitch).is_multiple_of(ROW_ALIGNMENT) || pitch > i32::MAX as u64 {
        return Rows::one(width);
    }
    let row = |index: u64| first.start + index * pitch..first.end + index * pitch;
    let count = 1 + rest.zip(1..).take_while(|(run, index)| *run == row(*index)).count() as u64;
    if count < FEWEST_ROWS { Rows::one(width) } else { Rows { width, pitch, count } }
}

impl State {
    /// Makes `stream` wait for the work of other streams that conflicts with this use.
    pub fn order(
        &mut self,
        stream: StreamId,
        slot: Slot,
        range: Range<u64>,
        usage: Use,
        purpose: Purpose<'_>,
    ) -> Result<()> {
        let record = &self.buffers[slot];
        let after_write = if usage.contains(Use::READ) { Reason::ReadAfterWrite } else { Reason::WriteAfterWrite };
        let earlier = [(&record.writes, after_write), (&record.reads, Reason::WriteAfterRead)];
        for (unfinished, reason) in &earlier[..if usage.writes() { 2 } else { 1 }] {
            while let Some(work) = {
                let is_before = |work: Stamp| self.streams.clocks.is_before(work, stream);
                unfinished.last(range.clone(), is_before).next()
            } {
                self.streams.follow(stream, work)?;
                self.ledger.note(*reason, Some(&record.name), 0..0, purpose);
            }
        }
        Ok(())
    }

    /// Queues the steps that have this action, which is an upload, a download or a fill of the device. The state
    /// follows each call that succeeds. Says whether there were any.
    pub fn transfer(
        &mut self,
        stream: StreamId,
        slot: Slot,
        steps: &[Step],
        action: Action,
        purpose: Purpose<'_>,
    ) -> Result<bool> {
        let (mut runs, mut unlisted) = (runs(steps, action), steps.iter().peekable());
        let usage = if action == Action::Download { Use::READ } else { Use::OVERWRITE };
        let mut any = false;
        while let Some(first) = runs.next() {
            let rows = if action == Action::FillDevice {
                Rows::one(first.end - first.start)
            } else {
                rows(&first, runs.clone())
            };
            let ranges = (0..rows.count).map(|row| first.start + row * rows.pitch..first.end + row * rows.pitch);
            runs.by_ref().take(rows.count as usize - 1).for_each(drop);
            for range in ranges.clone() {
                self.order(stream, slot, range, usage, purpose)?;
            }
            let (record, queue) = (&mut self.buffers[slot], self.streams.queue(stream));
            let address = record.addresses.start + first.start;
            let mirror = || record.mirror.expect("bytes are copied only once the host has looked").at(first.start);
            // SAFETY: the rows lie in the buffer on both sides. No guard that conflicts with the copy can be returned,
            // and the buffer cannot be released, before the stamp below has been waited for.
            self.link.call(|device| unsafe {
                match action {
                    Action::Upload => device.upload(queue.handle, address, mirror(), rows),
                    Action::Download => device.download(queue.handle, mirror(), address, rows),
                    _ => device.fill_zero(queue.handle, address, rows.width),
                }
            })?;
            let work = queue.advance();
            for range in ranges {
                record.coherence.apply(range.clone(), action);
                if usage.writes() { &mut record.writes } else { &mut record.reads }.add(range.clone(), work);
                match action {
                    Action::Upload => record.uploads.add(range.clone(), work),
                    Action::Download => record.downloads.add(range.clone(), work),
                    _ => {}
                }
                while let Some(step) = unlisted.next_if(|step| step.range.end <= range.end) {
                    if step.reason.action() == action {
                        self.ledger.note(step.reason, Some(&record.name), step.range.clone(), purpose);
                    }
                }
            }
            any = true;
        }
        Ok(any)
    }
}
