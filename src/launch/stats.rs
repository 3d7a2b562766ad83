//! What was copied and waited for, what was not, and why.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use crate::code::Plain;
use crate::plan::{Action, Reason};

/// A number of decisions, and the bytes that they concern.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Tally {
    /// How many times.
    pub count: u64,
    /// How many bytes in all; 0 for waits.
    pub bytes: u64,
}

/// Every decision of a context so far, by reason. `Display` gives a table.
///
/// A copy counts as skipped if a program that copies each buffer whole, before and after each launch that touches it
/// and whenever the host looks, would have made it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Stats {
    /// Launches, and other work on the buffers.
    pub launches: u64,
    pub(super) tallies: [Tally; Reason::ALL.len()],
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
        self.iter().filter(|(reason, _)| reason.action() == action).fold(Tally::default(), |sum, (_, tally)| Tally {
            count: sum.count.saturating_add(tally.count),
            bytes: sum.bytes.saturating_add(tally.bytes),
        })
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
}

impl fmt::Display for Stats {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:<11} {:>9} {:>15}  why ({} launches)", "", "times", "bytes", self.launches)?;
        self.iter().try_for_each(|(reason, Tally { count, bytes })| {
            let bytes = if bytes == 0 { String::new() } else { bytes.to_string() };
            write!(f, "\n{:<11} {count:>9} {bytes:>15}  {reason}", reason.action())
        })
    }
}

/// How messages refer to a buffer.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct BufferName {
    /// Buffers are numbered from 1 in the order of their creation.
    pub number: u64,
    /// What [`Buffer::named`](super::Buffer::named) gave it.
    pub label: Option<Arc<str>>,
}

impl fmt::Display for BufferName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.label {
            Some(label) => write!(f, "buffer `{}`", Plain(label)),
            None => write!(f, "buffer {}", self.number),
        }
    }
}

/// One copy or wait, made or skipped. `Display` gives a line.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Decision {
    /// Why; [`Reason::action`] says what.
    pub reason: Reason,
    /// The buffer, if it concerns one.
    pub buffer: Option<BufferName>,
    /// The bytes, as offsets in the whole buffer; empty for a wait.
    pub bytes: Range<u64>,
    /// The kernel or call that it was made for, unless that is the host.
    pub work: Option<Arc<str>>,
    /// The argument that leads to the buffer, from 0.
    pub argument: Option<usize>,
}

impl fmt::Display for Decision {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.reason.action())?;
        if !self.bytes.is_empty() {
            write!(f, " of bytes {}..{}", self.bytes.start, self.bytes.end)?;
        }
        let joint = if self.bytes.is_empty() { "on" } else { "of" };
        self.buffer.iter().try_for_each(|buffer| write!(f, " {joint} {buffer}"))?;
        self.work.iter().try_for_each(|work| write!(f, " for {work}"))?;
        self.argument.iter().try_for_each(|index| write!(f, ", argument {index}"))?;
        write!(f, ": {}", self.reason)
    }
}
