//! Whether the source of a queued upload already holds the bytes that its stream will find there.
//!
//! It does if the work before the upload finishes without the host's help and does not write the source: the copy may
//! then run at any moment, so a correct program leaves the source alone. Such work is a kernel that keeps to device
//! memory, or a download to other host memory. All else that is not [`Nature::Plain`] is marked in the timeline.

use std::ops::Range;

use super::Model;
use super::allocations::{Allocation, Memory};
use super::timeline::{Entered, Horizon, Mark, Nature};
use super::transfer::Transfer;
use crate::analysis::{Footprint, Touch};
use crate::plan::StreamId;

impl Model {
    pub fn is_source_final(&self, upload: &Transfer) -> bool {
        let Self { timeline, facts, .. } = self;
        timeline.is_settled(upload.lane)
            || (timeline.is_foreseeable(upload.lane)
                && !facts.may_change(&upload.on_host(), &Horizon::default(), timeline))
    }

    /// Whether the launch is known to use nothing that the host can reach, by which it could also be told to wait.
    pub(super) fn keeps_to_device(&self, footprint: &Footprint) -> bool {
        self.guards_sources
            && footprint.unknown_reads.is_none()
            && !footprint.depends_on_tables
            && !self.reaches_host(&footprint.reads)
            && !self.reaches_host(&footprint.writes)
    }

    /// A mirrored buffer counts, since work on one is made to wait for other streams unseen.
    pub(super) fn reaches_host(&self, touches: &[Touch]) -> bool {
        let mut reached = touches.iter().flat_map(|touch| self.allocations.overlapping(touch.region.hull(), u64::MAX));
        reached.any(|found| found.memory != Memory::Device)
    }

    /// Begins a call that queues a copy to host memory.
    pub fn queue_download(&mut self, stream: StreamId, target: Range<u64>) -> Entered {
        let work = self.timeline.enter(stream, Nature::Open);
        // The program may have mapped the pages that it registered at another address too.
        let has_one_address = |found: &Allocation| found.memory == Memory::Pinned && !found.registered;
        if self.guards_sources && self.is_tracking() && self.allocations.at(target.start).is_some_and(has_one_address) {
            self.facts.writers.add(target, work.stamp);
        } else {
            self.timeline.mark(work.stamp, Mark::Loose);
        }
        work
    }
}
