//! The program's own allocations, as far as a front tells of them.

use std::ops::Range;

use super::state::{Engine, State};
use crate::isa::Backing;
use crate::plan::{Life, Memory, Region};

impl State {
    /// Forgets the program's allocations in `addresses`, which the runtime has given out again.
    pub(super) fn drop_regions_in(&mut self, addresses: Range<u64>) {
        let gone = self.space.overlapping(addresses.clone()).filter(|id| self.space[*id].memory != Memory::Mirrored);
        for id in gone.collect::<Vec<_>>() {
            self.space.remove(id);
        }
        self.provenance.forget(addresses);
    }
}

impl Engine {
    /// Adds an allocation of the program's, unless it lies in a buffer.
    pub fn add_region(&self, region: Region) {
        let mut state = self.lock();
        if region.addresses.is_empty() || state.space.mirrored_in(region.addresses.clone()).next().is_some() {
            return;
        }
        state.drop_regions_in(region.addresses.clone());
        state.before_backing(region.backing);
        state.space.insert(region);
    }

    /// Removes the allocation of the program's that holds `address`.
    pub fn remove_region(&self, address: u64) -> Option<Region> {
        let mut state = self.lock();
        let id = state.space.at(address).filter(|id| state.space[*id].memory != Memory::Mirrored)?;
        let region = state.space.remove(id)?;
        state.provenance.forget(region.addresses.clone());
        Some(region)
    }

    /// The regions that hold these addresses.
    pub fn regions_at<const COUNT: usize>(&self, addresses: [u64; COUNT]) -> [Option<Region>; COUNT] {
        let state = self.lock();
        addresses.map(|address| state.space.at(address).map(|id| state.space[id].clone()))
    }

    /// Changes the granularity of the allocation that holds `address`.
    pub fn set_backing(&self, address: u64, backing: Backing) {
        let mut state = self.lock();
        if let Some(id) = state.space.at(address) {
            state.before_backing(backing);
            state.space.set_backing(id, backing);
        }
    }

    /// Gives the allocation that holds `address` another life, or none while the pool has it. Gives the one that it had.
    pub fn replace_life(&self, address: u64, life: Option<Life>) -> Option<Life> {
        let mut state = self.lock();
        let id = state.space.at(address)?;
        std::mem::replace(&mut state.space[id].life, life)
    }

    /// Whether there is any buffer in `addresses`.
    pub fn has_buffers_in(&self, addresses: Range<u64>) -> bool {
        self.lock().space.mirrored_in(addresses).next().is_some()
    }

    /// Tells of a `__managed__` variable, which is fine-grained memory whose address the engine does not know.
    pub fn add_managed_variable(&self) {
        let mut state = self.lock();
        state.before_backing(Backing::FineRemote);
        state.has_managed_variables = true;
    }

    /// Changes whenever a footprint that was found earlier may no longer hold.
    pub fn epoch(&self) -> u64 {
        self.lock().current_epoch()
    }

    /// Tells of memory that has come, and of which there is no region.
    pub fn memory_changed(&self) {
        self.lock().space.next_epoch();
    }
}

impl State {
    /// Whether there is memory on which some atomics may be dropped.
    pub(super) fn has_fine_grained(&self) -> bool {
        self.has_managed_variables || self.space.fine_grained_in(0..u64::MAX).next().is_some()
    }

    fn before_backing(&mut self, backing: Backing) {
        if backing != Backing::Coarse && !self.has_fine_grained() {
            // Kernels that nothing had to be known of can lose an atomic from now on.
            self.forget_all_launches();
        }
    }
}
