//! What the last transfers of each range suggest about the next. These are guesses, and no skip rests on them.

use rustc_hash::FxHashMap;

use super::cost::Direction;
use super::history::{Expectation, History, Sample};
use super::region::RegionId;

/// With more ranges than this, all are forgotten. Those that repeat are soon known again.
const MOST_RANGES: usize = 1 << 13;

/// A range that may be transferred again.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct RangeKey {
    /// The same for allocations that are expected to hold the same bytes, one after another.
    pub owner: u64,
    /// Where it starts in its allocation.
    pub offset: u64,
    /// Its length.
    pub bytes: u64,
}

/// What has been seen of one range.
#[derive(Debug, Clone, Copy, Default)]
pub struct Repeat {
    /// The region that it last lay in.
    pub region: Option<RegionId>,
    /// The host's bytes after the last transfer, when both sides were equal.
    sample: Option<Sample>,
    /// How much the last download changed them.
    download: Option<Expectation>,
    histories: [History; 2],
}

impl Repeat {
    /// How much a transfer is expected to change, given a sample of the host's bytes before it. `None` if the range has
    /// not gone this way before.
    pub fn expectation(&self, direction: Direction, before: &Sample) -> Option<Expectation> {
        match direction {
            Direction::Upload => self.sample.map(|earlier| before.expectation(&earlier)),
            Direction::Download => self.download,
        }
    }

    /// Learns from samples of the host's bytes before and after a transfer.
    pub fn learn(&mut self, direction: Direction, before: &Sample, after: Sample) {
        if direction == Direction::Download {
            self.download = Some(after.expectation(before));
        }
        self.sample = Some(after);
    }

    /// How confirming has fared in this direction.
    pub fn history(&mut self, direction: Direction) -> &mut History {
        &mut self.histories[direction as usize]
    }
}

/// The ranges that were transferred lately.
#[derive(Debug, Clone, Default)]
pub struct Repeats(FxHashMap<RangeKey, Repeat>);

impl Repeats {
    /// What is known of a range.
    pub fn get(&self, key: RangeKey) -> Repeat {
        self.0.get(&key).copied().unwrap_or_default()
    }

    /// Replaces that.
    pub fn set(&mut self, key: RangeKey, repeat: Repeat) {
        if self.0.len() >= MOST_RANGES {
            self.0.clear();
        }
        self.0.insert(key, repeat);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_upload_is_judged_by_the_last_transfer_and_a_download_by_the_last_download() {
        let old = Sample::of(&[1; 4096]);
        let new = Sample::of(&[2; 4096]);
        let mut repeat = Repeat::default();
        assert_eq!(repeat.expectation(Direction::Upload, &old), None);
        repeat.learn(Direction::Download, &old, new);
        assert_eq!(repeat.expectation(Direction::Upload, &new), Some(Expectation::Unchanged));
        assert_eq!(repeat.expectation(Direction::Upload, &old), Some(Expectation::Changed));
        assert_eq!(repeat.expectation(Direction::Download, &new), Some(Expectation::Changed));
    }
}
