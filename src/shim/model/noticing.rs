//! When a copy is sampled, and when its range begins to be watched.

use super::Model;
use super::allocations::Memory;
use super::transfer::Transfer;
use super::why::Why;
use crate::plan::Stamp;
use crate::report::{Direction, Reason};

/// Uploads up to this size are shadowed at once if they look like a table of device pointers, which a kernel's
/// footprint may depend on.
const LARGEST_TABLE: u64 = 64 << 10;
const TABLE_WORDS_TRIED: u64 = 4;
/// An upload up to this size may be a structure of parameters, with its pointers anywhere.
const LARGEST_STRUCTURE: u64 = 512;
/// How many queued downloads can wait for their sample.
const MOST_ARRIVALS: usize = 64;
const ROWS_SAMPLED: u64 = 4;

impl Model {
    /// Samples the host's bytes, and watches their range if they repeat and a shadow can pay.
    pub fn notice(&mut self, transfer: &Transfer) -> Result<(), Why> {
        if !self.repeats(transfer) && !self.looks_like_table(transfer) {
            return Err(Reason::NoRepeatSeen.into());
        }
        if let Some(why) = self.repeats.resting(transfer.place) {
            return Err(why);
        }
        if !self.costs.is_worth_trying(transfer.route, transfer.length()) {
            return Err(Reason::NotWorthComparing.into());
        }
        // Another thread may have freed or shared it during a download.
        let allocation = self.allocations.at(transfer.device.start);
        if !allocation.is_some_and(|found| found.range == transfer.allocation && found.barred.is_none()) {
            return Err(Reason::NotTracked.into());
        }
        self.watch(&transfer.allocation, &transfer.device).map(drop).ok_or_else(|| Reason::ShadowCap.into())
    }

    fn repeats(&mut self, transfer: &Transfer) -> bool {
        let (Transfer { host, place, rows, .. }, closely) = (transfer, self.costs.timeless);
        let step = rows.count.div_ceil(ROWS_SAMPLED);
        (step / 2..rows.count).step_by(step as usize).fold(false, |any, row| {
            let place = place.moved(row * rows.device_pitch);
            // SAFETY: the host's side is pinned, or is ordinary memory that the runtime would read or write too.
            any | unsafe { self.repeats.sample(place, host + row * rows.host_pitch, rows.width, closely) }
        })
    }

    fn looks_like_table(&self, transfer: &Transfer) -> bool {
        let length = transfer.length();
        let tried = if length <= LARGEST_STRUCTURE { length / 8 } else { TABLE_WORDS_TRIED };
        // SAFETY: the word lies within the host's side.
        let word = |index| unsafe { ((transfer.host + 8 * index) as *const u64).read_unaligned() };
        transfer.route.direction == Direction::Upload
            && transfer.rows.count == 1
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
        if self.off.is_none() && target.is_some_and(|found| transfer.on_host().end <= found.range.end) {
            // Why it is not watched, if it is not, comes too late for the report.
            let _ = self.notice(transfer);
        }
    }
}
