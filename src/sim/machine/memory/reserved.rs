//! Addresses that a program reserves, and the pages that it puts behind them. The processor cannot use these addresses.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use super::{Entry, Memory, MemoryError, MemoryKind, Origin, Region, State};
use crate::sim::machine::pages::{AddressRange, PAGE_SIZE, Pages};
use crate::sim::machine::system::held;

/// What a device's kernels may do with a region.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Permission {
    /// Nothing.
    #[default]
    None,
    /// Only read.
    Read,
    /// Read and write.
    ReadWrite,
}

impl State {
    /// The addresses, reserved by the program, that hold all of `range`.
    fn reservation(&self, range: &Range<u64>) -> Option<&AddressRange> {
        let (start, addresses) = self.address_ranges.range(..=range.start).next_back()?;
        let is_block = self.regions.get(start).is_some_and(|entry| entry.origin == Origin::Allocated);
        (range.end <= addresses.range().end && !is_block).then_some(addresses)
    }

    pub(super) fn clear_reserved(&self, range: Range<u64>) {
        if let Some(addresses) = self.reservation(&range) {
            // If the old mapping stays, no region leads to it.
            let _ = addresses.map_for_machine(range, None);
        }
    }
}

impl Memory {
    /// Reserves addresses at a multiple of `alignment`, which is 0 or a power of two, at `hint` if that is free.
    pub fn reserve(&self, size: u64, alignment: u64, hint: Option<u64>) -> Result<u64, MemoryError> {
        let mut state = held(self.state.write());
        let hint = hint.unwrap_or_else(|| state.first_gap(size.saturating_add(alignment)));
        let addresses = AddressRange::new(size, alignment, hint).ok_or(MemoryError::OutOfMemory { size })?;
        let start = addresses.range().start;
        state.address_ranges.insert(start, addresses);
        Ok(start)
    }

    /// The addresses that [`Memory::reserve`] gave at `start`.
    fn reserved(&self, start: u64) -> Option<Range<u64>> {
        let state = held(self.state.read());
        state.reservation(&(start..start)).map(AddressRange::range).filter(|range| range.start == start)
    }

    /// Undoes a [`Memory::reserve`]. No region may be left in the addresses.
    pub fn release_addresses(&self, start: u64) -> Result<(), MemoryError> {
        let range = self.reserved(start).ok_or(MemoryError::NotAllocated(start))?;
        let mut state = held(self.state.write());
        if state.overlaps_a_region(&range) {
            return Err(MemoryError::AlreadyMapped(start));
        }
        state.address_ranges.remove(&start);
        Ok(())
    }

    /// Device memory that has no address yet.
    pub fn new_pages(&self, size: u64) -> Result<Arc<Pages>, MemoryError> {
        held(self.state.write()).new_pages(size).ok_or(MemoryError::OutOfMemory { size })
    }

    /// Makes a region of whole pages of reserved addresses, and the first of `pages`. No kernel may use it yet.
    pub fn map_pages(&self, range: Range<u64>, pages: &Arc<Pages>, kind: MemoryKind) -> Result<(), MemoryError> {
        let mut state = held(self.state.write());
        let start = range.start;
        let size = range.end - start;
        if size == 0 || state.overlaps_a_region(&range) {
            return Err(MemoryError::AlreadyMapped(start));
        }
        let fits = start.is_multiple_of(PAGE_SIZE) && size.is_multiple_of(PAGE_SIZE) && size <= pages.size();
        let addresses = state.reservation(&range).filter(|_| fits);
        let addresses = addresses.ok_or(MemoryError::OutOfBounds { address: start, size })?;
        addresses.map_for_machine(range, Some(pages)).or(Err(MemoryError::OutOfMemory { size }))?;
        let entry = Entry {
            region: Region { start, size, kind, mapped: false },
            origin: Origin::Reserved,
            displacement: addresses.displacement(),
            pages: Some(pages.clone()),
            permissions: Some(BTreeMap::new()),
        };
        state.regions.insert(start, entry);
        Ok(())
    }

    /// Undoes the [`Memory::map_pages`] that began at `start`.
    pub fn unmap_pages(&self, start: u64) -> Result<Region, MemoryError> {
        held(self.state.write()).remove_from(start, Origin::Reserved)
    }

    /// Sets what a device may do with the region at `start`. From then on, peer access has no say in that region.
    pub fn permit(&self, start: u64, device: u32, permission: Permission) -> Result<(), MemoryError> {
        let mut state = held(self.state.write());
        let entry = state.regions.get_mut(&start).ok_or(MemoryError::NotAllocated(start))?;
        entry.permissions.get_or_insert_default().insert(device, permission);
        Ok(())
    }

    /// What [`Memory::permit`] has set for the region that holds `address`.
    pub fn permission(&self, address: u64, device: u32) -> Option<Permission> {
        let state = held(self.state.read());
        Some(state.entry(address)?.permissions.as_ref()?.get(&device).copied().unwrap_or_default())
    }
}
