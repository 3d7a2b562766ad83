//! When a copy is sampled, and when its range begins to be watched.

use std::ops::Range;

use super::Model;
use super::allocations::Memory;
use super::cost::Route;
use super::repeats::Place;
use super::why::Why;
use crate::hip::Stream;
use crate::plan::{Stamp, StreamId};
use crate::report::{Direction, Reason};

/// Uploads up to this size are shadowed at once if they look like a table of device pointers, which a kernel's
/// footprint may depend on.
const LARGEST_TABLE: u64 = 64 << 10;
const TABLE_WORDS_TRIED: u64 = 4;
/// An upload up to this size may be a structure of parameters, with its pointers anywhere.
const LARGEST_STRUCTURE: u64 = 512;
/// How many queued downloads can wait for their sample.
const MOST_ARRIVALS: usize = 64;

/// A copy between host memory and shadowable device memory that the runtime is sure to accept.
#[derive(Clone, Debug)]
pub struct Transfer {
    pub route: Route,
    pub device: Range<u64>,
    pub host: u64,
    pub allocation: Range<u64>,
    pub place: Place,
    pub stream: Stream,
    pub lane: StreamId,
    /// The host's bytes are touched when the stream gets there, not before the call returns.
    pub queued: bool,
}

impl Transfer {
    pub fn length(&self) -> u64 {
        self.device.end - self.device.start
    }
}

impl Model {
    /// Samples the host's bytes, and watches their range if they repeat and a shadow can pay.
    pub fn notice(&mut self, transfer: &Transfer) -> Result<(), Why> {
        let length = transfer.length();
        let closely = self.costs.timeless;
        // SAFETY: the host's side is pinned, or is ordinary memory that the runtime would read or write too.
        if !unsafe { self.repeats.sample(transfer.place, transfer.host, length, closely) }
            && !self.looks_like_table(transfer)
        {
            return Err(Reason::NoRepeatSeen.into());
        }
        if let Some(why) = self.repeats.resting(transfer.place) {
            return Err(why);
        }
        if !self.costs.is_worth_trying(transfer.route, length) {
            return Err(Reason::NotWorthComparing.into());
        }
        // Another thread may have freed or shared it during a download.
        let allocation = self.allocations.at(transfer.device.start);
        if !allocation.is_some_and(|found| found.range == transfer.allocation && found.barred.is_none()) {
            return Err(Reason::NotTracked.into());
        }
        self.watch(&transfer.allocation, &transfer.device).map(drop).ok_or_else(|| Reason::ShadowCap.into())
    }

    fn looks_like_table(&self, transfer: &Transfer) -> bool {
        let length = transfer.length();
        let tried = if length <= LARGEST_STRUCTURE { length / 8 } else { TABLE_WORDS_TRIED };
        // SAFETY: the word lies within the host's side.
        let word = |index| unsafe { ((transfer.host + 8 * index) as *const u64).read_unaligned() };
        transfer.route.direction == Direction::Upload
            && length <= LARGEST_TABLE
            && (0..tried).any(|index| self.allocations.at(word(index)).is_some())
    }

    /// Has a download that was queued as `work` sampled once it has finished, since the program may have put anything in its
    /// target before. Where the program does not wait between two, what the target holds from the last time has to do.
    pub fn expect_arrival(&mut self, transfer: &Transfer, work: Stamp) {
        if self.arrivals.len() < MOST_ARRIVALS && self.arrivals.iter().all(|(other, _)| other.place != transfer.place) {
            self.arrivals.push((transfer.clone(), work));
        } else {
            self.notice_download(transfer);
        }
    }

    /// Samples the queued downloads that have finished.
    pub fn notice_arrivals(&mut self) {
        if self.arrivals.is_empty() {
            return;
        }
        let mut arrivals = std::mem::take(&mut self.arrivals);
        arrivals.retain(|(transfer, work)| {
            let arrived = self.timeline.clocks().is_finished(*work);
            if arrived {
                self.notice_download(transfer);
            }
            !arrived
        });
        self.arrivals = arrivals;
    }

    /// The call has returned, so its target may have been freed.
    fn notice_download(&mut self, transfer: &Transfer) {
        let target = self.allocations.at(transfer.host).filter(|found| found.memory == Memory::Pinned);
        if self.off.is_none() && target.is_some_and(|found| transfer.host + transfer.length() <= found.range.end) {
            // Why it is not watched, if it is not, comes too late for the report.
            let _ = self.notice(transfer);
        }
    }
}
