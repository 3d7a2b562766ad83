//! The middle tier for mirrored memory: finding out by digests which stale bytes really differ.

use std::ops::Range;

use super::digest::{BLOCK, Comparison};
use super::error::Result;
use super::ledger::Purpose;
use super::mirror::Storage;
use super::state::State;
use crate::plan::{
    Action, Costs, Direction, Expectation, Outcome, Places, RangeKey, Reason, RegionId, Sample, Step, Tier, Unhashed,
    length, skip,
};

/// A sample of the host's bytes from before a download, to be learned from once that has finished.
#[derive(Debug)]
pub(super) struct Lesson {
    range: Range<u64>,
    before: Sample,
}

fn is_copy(step: &Step, direction: Direction) -> bool {
    step.reason.action() == if direction == Direction::Upload { Action::Upload } else { Action::Download }
}

impl State {
    /// The whole blocks of a step, if it is a copy and confirming that many could ever pay.
    fn candidate(&self, id: RegionId, direction: Direction, step: &Step) -> Option<Range<u64>> {
        if length(&step.range) < Costs::SMALLEST_CONFIRMED || !is_copy(step, direction) {
            return None;
        }
        let start = step.range.start.next_multiple_of(BLOCK);
        let end = if step.range.end == self.space[id].size() { step.range.end } else { step.range.end / BLOCK * BLOCK };
        self.gpu_of(id).costs.lock().could_pay(direction, end - start, 0).then_some(start..end)
    }

    fn key(&self, id: RegionId, range: &Range<u64>) -> RangeKey {
        RangeKey { owner: self.space.mirrored(id).name.number, offset: range.start, bytes: length(range) }
    }

    /// Whether [`Self::confirm`] might compare any of these downloads.
    pub(super) fn may_confirm(&self, id: RegionId, steps: &[Step]) -> bool {
        let mut doubtful = steps.iter().filter(|step| step.expectation != Expectation::Changed);
        doubtful.any(|step| self.candidate(id, Direction::Download, step).is_some())
    }

    /// Takes out of the copies in `steps` the blocks that are equal on both sides already, where finding them is likely
    /// to be quicker than copying. It never waits for other work.
    pub(super) fn confirm(
        &mut self,
        id: RegionId,
        direction: Direction,
        steps: &mut Vec<Step>,
        purpose: Purpose<'_>,
    ) -> Result<Vec<Lesson>> {
        let mut lessons = Vec::new();
        if steps.iter().all(|step| length(&step.range) < Costs::SMALLEST_CONFIRMED) {
            return Ok(lessons);
        }
        for step in std::mem::take(steps) {
            let Some(blocks) = self.candidate(id, direction, &step) else {
                steps.push(step);
                continue;
            };
            // SAFETY: the blocks lie in the mirror, and a sample is a guess.
            let before = Sample::of(unsafe { self.mirrors[id].bytes(&blocks) });
            let differing = self.compare_if_quicker(id, direction, &blocks, step.expectation, &before)?;
            let equal = differing.map(|differing| skip::confirmed(&blocks, &differing)).unwrap_or_default();
            for range in equal.ranges() {
                let (place, reason) = match direction {
                    Direction::Upload => (Places::DEVICE, Reason::UploadConfirmed),
                    Direction::Download => (Places::HOST, Reason::DownloadConfirmed),
                };
                self.space.arrive(id, range.clone(), place);
                self.note(reason, id, range, purpose);
            }
            steps.extend(equal.gaps(step.range.clone()).map(|range| Step { range, ..step.clone() }));
            match direction {
                Direction::Upload => self.learn(id, direction, &blocks, &before, before),
                Direction::Download => lessons.push(Lesson { range: blocks, before }),
            }
        }
        Ok(lessons)
    }

    /// The parts of `blocks` that differ, counted from its start, unless copying is the better tier.
    fn compare_if_quicker(
        &mut self,
        id: RegionId,
        direction: Direction,
        blocks: &Range<u64>,
        hint: Expectation,
        before: &Sample,
    ) -> Result<Option<Vec<Range<u64>>>> {
        let key = self.key(id, blocks);
        let mut repeat = self.repeats.get(key);
        let expectation = match hint {
            Expectation::Unknown => repeat.expectation(direction, before).unwrap_or(Expectation::Changed),
            hint => hint,
        };
        let is_still = self.writers(id, blocks.clone()).is_empty()
            && self.space.mirrored(id).downloads.pending(blocks.clone(), &self.streams.order).is_empty();
        if !is_still {
            return Ok(None);
        }
        let gpu = self.gpu_of(id).clone();
        let bytes = length(blocks);
        let mirror = &mut self.mirrors[id];
        let now = mirror.digests.unhashed_bytes(blocks.clone());
        // Digests last until the host writes, or a download does.
        let will_last = direction == Direction::Download && repeat.is_at_rest(before);
        let unhashed = Unhashed { now, later: if will_last { 0 } else { now } };
        let tier = repeat.history(direction).choose(&gpu.costs.lock(), direction, bytes, expectation, unhashed);
        let mut differing = None;
        if tier == Tier::Confirm {
            let comparison = Comparison {
                host: mirror.at(blocks.start),
                needs_dirtying: direction == Direction::Download && matches!(mirror.storage, Storage::Borrowed(_)),
                device: self.space[id].addresses.start + blocks.start,
                len: bytes,
                kept: Some((&mut mirror.digests, blocks.start)),
            };
            // SAFETY: both sides lie in the region, and nothing is writing them. Freeing it waits for the whole device.
            let found = gpu.call(|device| unsafe { gpu.comparer.compare(device, &gpu.costs, comparison) })?;
            let outcome = found.as_ref().map_or(Outcome::Unanswered, |found| found.outcome());
            repeat.history(direction).record(&gpu.costs.lock(), direction, bytes, outcome);
            differing = found.map(|found| found.ranges);
        }
        self.repeats.set(key, repeat);
        Ok(differing)
    }

    /// Learns how much the downloads that have now finished changed.
    pub(super) fn learn_from_downloads(&mut self, id: RegionId, lessons: Vec<Lesson>) {
        for Lesson { range, before } in lessons {
            // SAFETY: the range lies in the mirror, and a sample is a guess.
            let after = Sample::of(unsafe { self.mirrors[id].bytes(&range) });
            self.learn(id, Direction::Download, &range, &before, after);
        }
    }

    fn learn(&mut self, id: RegionId, direction: Direction, range: &Range<u64>, before: &Sample, after: Sample) {
        let key = self.key(id, range);
        let mut repeat = self.repeats.get(key);
        repeat.learn(direction, before, after);
        self.repeats.set(key, repeat);
    }
}
