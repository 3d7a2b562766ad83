//! Keeping buffers right while work runs that the engine is not told of.
//!
//! They turn *eager*: the device gets the host's bytes as soon as a guard closes, and a guard that opens waits for all
//! devices and trusts nothing that they may have written.

use super::error::Result;
use super::ledger::Purpose;
use super::state::{Engine, Helper, Locked, State};
use crate::plan::{Demand, Reason, RegionId, Use};

impl Engine {
    /// Makes buffers eager for good. The first reason is the one that is kept.
    pub fn lose_sight(&self, reason: &str) -> Result<()> {
        self.stop_paging(reason);
        let mut state = self.lock();
        if state.unseen.is_some() {
            return Ok(());
        }
        state.unseen = Some(reason.to_owned());
        state.forget_all_launches();
        let buffers: Vec<_> = state.space.mirrored_in(0..u64::MAX).collect();
        let published: Vec<_> = buffers.into_iter().map(|id| state.publish(id, Reason::EagerUpload)).collect();
        published.into_iter().collect()
    }

    /// Why buffers are eager, if they are.
    pub fn unseen(&self) -> Option<String> {
        self.lock().unseen.clone()
    }

    /// Brings all of a buffer up to date on the device, for the owner of its memory.
    pub fn write_back(&self, id: RegionId) -> Result<()> {
        self.lock().publish(id, Reason::GivenBack)
    }
}

impl State {
    /// Takes the device to have changed the bytes of `demand`, except where the host is looking.
    pub(super) fn doubt_if_unseen(&mut self, id: RegionId, demand: &Demand) {
        if self.unseen.is_some() {
            let holds = &self.space.mirrored(id).holds;
            for range in demand.iter().flat_map(|(range, _)| holds.unguarded(range)).collect::<Vec<_>>() {
                self.space.doubt(id, range);
            }
        }
    }
}

impl Locked<'_> {
    pub(super) fn await_unseen(&mut self) -> Result<()> {
        if self.unseen.is_some() {
            self.wait_for_devices()?;
            self.note_wait(Reason::AwaitUnseen, 0);
        }
        Ok(())
    }

    pub(super) fn publish_if_unseen(&mut self, id: RegionId, demand: &Demand) -> Result<()> {
        if self.unseen.is_none() {
            return Ok(());
        }
        let mut read = Demand::default();
        demand.iter().for_each(|(range, _)| read.add(range, Use::READ));
        self.publish_part(id, &read, Reason::EagerUpload)
    }

    fn publish(&mut self, id: RegionId, reason: Reason) -> Result<()> {
        let Some(region) = self.space.get(id) else { return Ok(()) };
        self.publish_part(id, &Demand::of(0..region.size(), Use::READ), reason)
    }

    /// Brings these bytes to the device, and waits for that.
    fn publish_part(&mut self, id: RegionId, demand: &Demand, reason: Reason) -> Result<()> {
        let device = self.space[id].device;
        let end = self.retry(|state| {
            state.check_alive(id)?;
            let relay = state.helper(device, Helper::Relay)?;
            let queued = state.supply(relay, id, demand, Some(reason), Purpose::HOST)?;
            Ok(queued.then(|| state.streams[relay].queue.end()))
        })?;
        if self.wait(end)? {
            self.note_wait(Reason::AwaitCopy, device);
        }
        Ok(())
    }
}
