//! What the last transfers of each range suggest about the next. These are guesses, and no skip rests on them.

use rustc_hash::FxHashMap;

use super::cost::Direction;
use super::history::{Expectation, History, Sample};
use super::region::RegionId;

/// With more ranges than this, all are forgotten. Those that repeat are soon known again.
const MOST_RANGES: usize = 1 << 13;
/// The longest cycle of downloads that is recognised, as when kernels write several arrays in turn.
const LONGEST_PERIOD: usize = 4;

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
    /// How much each of the last downloads changed them, from the latest back.
    downloads: [Option<Expectation>; 2 * LONGEST_PERIOD],
    histories: [History; 2],
}

impl Repeat {
    /// How much a transfer is expected to change, given a sample of the host's bytes before it. `None` if the range has
    /// not gone this way before.
    pub fn expectation(&self, direction: Direction, before: &Sample) -> Option<Expectation> {
        match direction {
            Direction::Upload => self.sample.map(|earlier| before.expectation(&earlier)),
            Direction::Download => self.next_download(),
        }
    }

    /// Whether the host's bytes, of which `now` is a sample, seem to be changed neither by the host nor by downloads.
    pub fn is_at_rest(&self, now: &Sample) -> bool {
        let changes = [self.expectation(Direction::Upload, now), self.downloads[0], self.next_download()];
        changes == [Some(Expectation::Unchanged); 3]
    }

    /// What follows in a cycle that the downloads have just gone through twice. With none, the latest again.
    fn next_download(&self) -> Option<Expectation> {
        let has_repeated = |period: &usize| self.downloads[..*period] == self.downloads[*period..2 * period];
        let period = (2..=LONGEST_PERIOD).find(has_repeated).unwrap_or(1);
        self.downloads[period - 1]
    }

    /// Learns from samples of the host's bytes before and after a transfer.
    pub fn learn(&mut self, direction: Direction, before: &Sample, after: Sample) {
        if direction == Direction::Download {
            self.downloads.rotate_right(1);
            self.downloads[0] = Some(after.expectation(before));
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

    #[test]
    fn every_short_cycle_of_downloads_is_foreseen_from_its_third_turn() {
        let old = Sample::of(&[1; 4096]);
        let new = Sample::of(&[2; 4096]);
        for period in 1..=LONGEST_PERIOD {
            for changes in 0..1 << period {
                let mut repeat = Repeat::default();
                for step in 0..5 * period {
                    let after = if changes >> (step % period) & 1 == 1 { new } else { old };
                    let expected = repeat.expectation(Direction::Download, &old);
                    assert!(step < 2 * period || expected == Some(after.expectation(&old)), "{changes:b} at {step}");
                    repeat.learn(Direction::Download, &old, after);
                }
            }
        }
    }
}
