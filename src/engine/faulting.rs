//! The host's access to paged memory: what guards are to a buffer.
//!
//! A page is open for reading only while the host holds all its bytes, and for writing only while the device is taken
//! to hold none. So pages close before work is queued, and a fault changes their state before it opens them.

use std::ops::Range;

use super::cache::Part;
use super::error::Result;
use super::fetch::Waited;
use super::ledger::Purpose;
use super::options::PagingEvent;
use super::paging::{Fault, PAGE, Protection, addresses, fatal, persist};
use super::state::{Engine, Locked, State};
use crate::plan::{Demand, Reason, RegionId, Use, length};

/// A run may go this share of a slab's used part beyond it, since a program often fills each block as it gets it.
const SHARE_AHEAD: u64 = 32;

fn usage(fault: Fault) -> Use {
    if fault.needs == Protection::Write { Use::WRITE } else { Use::READ }
}

impl Engine {
    /// Opens the page of `fault`, and more if the host is walking, unless that memory is no longer paged.
    pub fn serve(&self, fault: Fault) {
        let served = persist(|| {
            // Most of the waiting is done first, while other threads can go on.
            let waited = self.lock().await_page(fault)?;
            self.alone().state.open_run(fault, waited)
        });
        served.unwrap_or_else(|error| fatal(error));
    }
}

impl State {
    /// Leaves the host at most `limit` on the pages of `range`, if the region is paged.
    pub(super) fn restrict(&mut self, id: RegionId, range: Range<u64>, limit: Protection) {
        if let Some(view) = self.view(id) {
            view.restrict(range, limit);
        }
    }

    /// Comes before a part is supplied: keeps the host from changing what it reads, and from using what it may write.
    pub(super) fn close_pages(&mut self, part: &Part) {
        if !addresses::any() {
            return;
        }
        for (range, usage) in part.demand.iter() {
            let limit = if usage.writes() { Protection::None } else { Protection::Read };
            if let Some(id) = part.region {
                self.restrict(id, range, limit);
                continue;
            }
            let open = if usage.writes() {
                self.space.trusted_in_reach(range.clone())
            } else {
                self.space.stale_in_reach(range.clone())
            };
            for id in open {
                self.restrict(id, self.space[id].offsets_of(&range), limit);
            }
        }
    }

    /// The region and the offsets of the page of `fault`.
    fn page_of(&self, fault: Fault) -> Option<(RegionId, Range<u64>)> {
        let id = self.paged_at(fault.address)?;
        Some((id, self.space[id].offsets_of(&(fault.address..fault.address + PAGE))))
    }

    /// The addresses that a walk through `address` may open: its allocation, or for a small one its neighbours too.
    fn walk_limits(&self, address: u64) -> Range<u64> {
        let own = self.paging.allocation(address).filter(|allocation| length(allocation) >= PAGE);
        let shared = || self.paging.slabs.used(address).map(|used| used.start..used.end + length(&used) / SHARE_AHEAD);
        own.or_else(shared).unwrap_or(address..address + PAGE)
    }
}

impl Locked<'_> {
    /// Waits for the work that may write the page of `fault`, and for the uploads that a write would disturb.
    fn await_page(&mut self, fault: Fault) -> Result<Waited> {
        let Some((id, page)) = self.page_of(fault) else { return Ok(Waited::default()) };
        self.disturb(Some(id), &Demand::of(page.clone(), Use::READ), None);
        let writers = self.writers(id, page.clone());
        let uploads = self.space.mirrored(id).uploads.pending(page, &self.streams.order);
        let for_result = self.wait(writers)?;
        let for_copy = usage(fault).writes() && self.wait(uploads)?;
        Ok(Waited { for_result, for_copy })
    }

    fn open_run(&mut self, fault: Fault, mut waited: Waited) -> Result<()> {
        let Some((id, page)) = self.page_of(fault) else { return Ok(()) };
        let limits = self.space[id].offsets_of(&self.walk_limits(fault.address));
        let Some(mut run) = self.view(id).and_then(|view| view.run(fault, limits)) else { return Ok(()) };
        self.tell(PagingEvent::Fault);
        self.disturb(Some(id), &Demand::of(run.clone(), usage(fault)), None);
        if !self.writers(id, run.clone()).is_empty() {
            // The host waits for no work that writes only the pages ahead.
            run = page.clone();
        }
        let demand = Demand::of(run.clone(), usage(fault));
        if self.options.verify {
            self.verify_device(id, &demand)?;
        }
        self.fetch(id, &demand, &page, &mut waited)?;
        if usage(fault).writes() {
            self.await_copies(id, &demand, true, &mut waited)?;
            self.mirrors[id].digests.forget(run.clone());
            self.space.host_wrote(id, run.clone());
        }
        if waited.for_result {
            self.note(Reason::AwaitResult, id, 0..0, Purpose::HOST);
        }
        self.space.index(id);
        let view = self.view(id).expect("the lock was kept");
        view.open(run, fault.needs).unwrap_or_else(|error| fatal(error));
        Ok(())
    }
}
