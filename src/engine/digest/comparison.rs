//! What is asked of a comparison, and what it answers.

use std::ops::Range;
use std::time::Duration;

use super::kept::KeptDigests;
use crate::plan::{Outcome, length};

/// Two ranges of equal length, at any alignment. Blocks count from their start, and the last may be short.
#[derive(Debug)]
pub struct Comparison<'a> {
    /// The host's side.
    pub host: *const u8,
    /// Whether it stands in for a download into the program's memory, each page of which then has to be written.
    pub needs_dirtying: bool,
    /// The device's side.
    pub device: u64,
    /// The bytes on each side.
    pub len: u64,
    /// The digests of the region that the host's side lies in, and its offset there, which is a multiple of [`BLOCK`](super::BLOCK).
    pub kept: Option<(&'a mut KeptDigests, u64)>,
}

/// What a comparison found.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Differences {
    /// The offsets that may differ, sorted and not touching. All other bytes are equal.
    pub ranges: Vec<Range<u64>>,
    /// How long finding them took. Under stated costs it is modelled.
    pub elapsed: Duration,
}

impl Differences {
    /// Joins ranges that are at most `largest_gap` apart. Both sides of a gap are equal, so copying it changes nothing.
    pub fn bridge_gaps(&mut self, largest_gap: u64) {
        self.ranges.dedup_by(|next, last| {
            let is_bridged = next.start - last.end <= largest_gap;
            if is_bridged {
                last.end = next.end;
            }
            is_bridged
        });
    }

    /// What confirming comes to once these ranges have moved.
    pub fn outcome(&self) -> Outcome {
        let moved = self.ranges.iter().map(length).sum();
        Outcome::Compared { elapsed: self.elapsed, moved, copies: self.ranges.len() as u64 }
    }
}
