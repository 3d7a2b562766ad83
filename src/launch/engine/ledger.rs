//! The counting and listing of decisions.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use crate::launch::{BufferName, Decision, Stats, Tally};
use crate::plan::Reason;

/// How many of the latest decisions are listed.
const HISTORY: usize = 1024;

/// For whom a decision is made.
#[derive(Debug, Clone, Copy)]
pub(super) struct Purpose<'a> {
    pub work: Option<&'a Arc<str>>,
    pub argument: Option<usize>,
}

impl Purpose<'_> {
    pub const HOST: Self = Self { work: None, argument: None };
}

#[derive(Debug)]
pub(super) struct Ledger {
    /// A launch is first counted as if it found everything resident, and corrected where it did not. The correction
    /// may come first, so sums wrap; they are right once every stream's launches are accounted for.
    pub stats: Stats,
    recent: VecDeque<Decision>,
}

impl Ledger {
    pub fn new() -> Self {
        Self { stats: Stats::default(), recent: VecDeque::with_capacity(HISTORY) }
    }

    pub fn count(&mut self, reason: Reason, tally: Tally, times: u64) {
        let sum = &mut self.stats.tallies[reason as usize];
        sum.count = sum.count.wrapping_add(tally.count.wrapping_mul(times));
        sum.bytes = sum.bytes.wrapping_add(tally.bytes.wrapping_mul(times));
    }

    pub fn retract(&mut self, reason: Reason, tally: Tally) {
        self.count(reason, tally, 1u64.wrapping_neg());
    }

    /// Lists a decision that is counted elsewhere.
    pub fn list(&mut self, reason: Reason, buffer: Option<&BufferName>, bytes: Range<u64>, purpose: Purpose<'_>) {
        if self.recent.len() == HISTORY {
            self.recent.pop_front();
        }
        let Purpose { work, argument } = purpose;
        self.recent.push_back(Decision { reason, buffer: buffer.cloned(), bytes, work: work.cloned(), argument });
    }

    /// Counts and lists a decision.
    pub fn note(&mut self, reason: Reason, buffer: Option<&BufferName>, bytes: Range<u64>, purpose: Purpose<'_>) {
        self.count(reason, Tally { count: 1, bytes: bytes.end - bytes.start }, 1);
        self.list(reason, buffer, bytes, purpose);
    }

    /// How many times a stream has waited for another.
    pub fn stream_waits(&self) -> u64 {
        let hazards = [Reason::ReadAfterWrite, Reason::WriteAfterRead, Reason::WriteAfterWrite];
        hazards.iter().map(|&reason| self.stats.reason(reason).count).sum()
    }

    pub fn recent(&self) -> Vec<Decision> {
        self.recent.iter().cloned().collect()
    }
}
