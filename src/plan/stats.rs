//! Decisions, counted by reason.

use std::fmt;

use super::demand::{Demand, Use};
use super::reason::{Action, Reason};
use super::skip;

/// A number of decisions, and the bytes that they concern.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Tally {
    /// How many times.
    pub count: u64,
    /// How many bytes in all; 0 for waits.
    pub bytes: u64,
}

/// Every decision about the buffers of a device so far, by reason. `Display` gives a table.
///
/// A copy counts as skipped if a program that copies each buffer whole, before and after each launch that touches it
/// and whenever the host looks, would have made it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Stats {
    /// Launches, and other work on the buffers.
    pub launches: u64,
    tallies: [Tally; Reason::ALL.len()],
}

impl Default for Stats {
    fn default() -> Self {
        Self { launches: 0, tallies: [Tally::default(); Reason::ALL.len()] }
    }
}

impl Stats {
    /// The decisions made for this reason.
    pub fn reason(&self, reason: Reason) -> Tally {
        self.tallies[reason as usize]
    }

    /// The decisions that came to this action, for whatever reason.
    pub fn total(&self, action: Action) -> Tally {
        let mut sum = Tally::default();
        for (_, tally) in self.iter().filter(|(reason, _)| reason.action() == action) {
            sum.count = sum.count.saturating_add(tally.count);
            sum.bytes = sum.bytes.saturating_add(tally.bytes);
        }
        sum
    }

    /// Bytes sent to the device.
    pub fn uploaded_bytes(&self) -> u64 {
        self.total(Action::Upload).bytes
    }

    /// Bytes fetched from the device.
    pub fn downloaded_bytes(&self) -> u64 {
        self.total(Action::Download).bytes
    }

    /// The reasons that have come up.
    pub fn iter(&self) -> impl Iterator<Item = (Reason, Tally)> {
        Reason::ALL.iter().copied().zip(self.tallies).filter(|(_, tally)| tally.count != 0)
    }

    /// Counts the same decision about `bytes`, made this many times.
    pub(crate) fn add(&mut self, reason: Reason, bytes: u64, times: u64) {
        let sum = &mut self.tallies[reason as usize];
        sum.count = sum.count.saturating_add(times);
        sum.bytes = sum.bytes.saturating_add(bytes.saturating_mul(times));
    }

    /// How many times a stream has waited for another.
    pub(crate) fn stream_waits(&self) -> u64 {
        let hazards = [Reason::ReadAfterWrite, Reason::WriteAfterRead, Reason::WriteAfterWrite];
        hazards.iter().map(|&reason| self.reason(reason).count).sum()
    }

    fn add_bytes(&mut self, reason: Reason, bytes: u64, times: u64) {
        if bytes != 0 {
            self.add(reason, bytes, times);
        }
    }
}

impl fmt::Display for Stats {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:<11} {:>9} {:>15}  why ({} launches)", "", "times", "bytes", self.launches)?;
        for (reason, Tally { count, bytes }) in self.iter() {
            let bytes = if bytes == 0 { String::new() } else { bytes.to_string() };
            write!(f, "\n{:<11} {count:>9} {bytes:>15}  {reason}", reason.action())?;
        }
        Ok(())
    }
}

/// What work saves on one buffer, beside copying it whole in both directions.
#[derive(Debug, Clone, Copy, Default)]
pub struct Savings {
    size: u64,
    touched: u64,
    written: u64,
}

impl Savings {
    /// Those of work with this demand on a buffer of `size` bytes.
    pub fn of(demand: &Demand, size: u64) -> Self {
        Self { size, touched: demand.bytes(Use::all()), written: demand.bytes(Use::WRITE) }
    }

    /// Counts what is saved wherever the bytes were: those that it leaves alone, and the download.
    pub fn count(&self, stats: &mut Stats, launches: u64) {
        stats.add_bytes(Reason::Untouched, self.size - self.touched, launches);
        stats.add_bytes(skip::download_after_work(Use::WRITE), self.written, launches);
        stats.add_bytes(skip::download_after_work(Use::READ), self.size - self.written, launches);
    }

    /// Counts launches that found all their bytes on the device.
    pub fn count_resident(&self, stats: &mut Stats, launches: u64) {
        stats.add_bytes(Reason::Resident, self.touched, launches);
        self.count(stats, launches);
    }
}
