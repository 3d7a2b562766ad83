//! What a checking device compares a launch with.

use super::work::Part;
use super::{NOWHERE, State};
use crate::analysis::{Footprint, Touch};
use crate::plan::{RangeSet, Use};
use crate::sim::machine::Prediction;

impl State {
    /// What the plan relies on: in a buffer, its part and nothing else; outside all buffers, the footprint.
    pub fn predict(&self, footprint: &Footprint, unknown: Use, parts: &[Part]) -> Prediction {
        let elsewhere = |touches: &[Touch], anywhere: bool| {
            let mut ranges: RangeSet = touches.iter().map(|touch| touch.region.hull()).collect();
            ranges.add(0..if anywhere { u64::MAX } else { 0 });
            for range in ranges.ranges().collect::<Vec<_>>() {
                self.buffers.overlapping(range).for_each(|slot| ranges.remove(self.buffers[slot].addresses.clone()));
            }
            ranges.ranges().collect()
        };
        let mut prediction = Prediction {
            may_read: elsewhere(&footprint.reads, unknown.contains(Use::READ)),
            may_write: elsewhere(&footprint.writes, unknown.writes()),
            ..Prediction::default()
        };
        for part in parts.iter().filter(|part| self.buffers[part.slot].addresses.start < NOWHERE) {
            let base = self.buffers[part.slot].addresses.start;
            for (range, usage) in part.demand.iter() {
                let Prediction { may_read, may_write, surely_written, .. } = &mut prediction;
                for (list, kind) in [(may_read, Use::READ), (may_write, Use::WRITE), (surely_written, Use::OVERWRITE)] {
                    list.extend(usage.contains(kind).then(|| base + range.start..base + range.end));
                }
            }
        }
        prediction
    }
}
