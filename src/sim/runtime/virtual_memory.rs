//! Virtual memory management: physical memory that the program maps at addresses of its choice.

use std::ops::Range;
use std::sync::Arc;

use super::{Allocation, AllocationKind, Result, Runtime, State};
use crate::hip::{Handle, Status};
use crate::sim::machine::{MemoryKind, Pages, Permission};

pub(super) struct Physical {
    pages: Arc<Pages>,
    device: u32,
    flags: u32,
    /// One for each handle that the program holds, and one for each mapping.
    references: usize,
}

impl State {
    fn physical(&mut self, handle: Handle) -> Result<&mut Physical> {
        self.physical.get_mut(&handle).ok_or(Status::INVALID_VALUE)
    }

    pub(super) fn drop_reference(&mut self, handle: Handle) {
        let Some(physical) = self.physical.get_mut(&handle) else { return };
        physical.references -= 1;
        if physical.references == 0 {
            self.devices[physical.device as usize].used -= physical.pages.size();
            self.physical.remove(&handle);
        }
    }

    /// The mappings that make up exactly `range`.
    fn mappings(&self, range: Range<u64>) -> Result<Vec<Allocation>> {
        let mut mappings = Vec::new();
        let mut next = range.start;
        while next < range.end {
            let found = self.allocations.get(&next).filter(|found| matches!(found.kind, AllocationKind::Virtual(_)));
            let mapping = *found.ok_or(Status::INVALID_VALUE)?;
            next = mapping.range().end;
            mappings.push(mapping);
        }
        if next == range.end && !mappings.is_empty() { Ok(mappings) } else { Err(Status::INVALID_VALUE) }
    }
}

impl Runtime {
    /// Takes device memory that has no address yet. `flags` are only kept.
    pub fn create_physical(&self, device: u32, size: u64, flags: u32) -> Result<Handle> {
        let mut state = self.lock();
        if size > self.options().capacity.saturating_sub(state.device(device)?.used) {
            return Err(Status::OUT_OF_MEMORY);
        }
        let pages = self.memory().new_pages(size).or(Err(Status::OUT_OF_MEMORY))?;
        state.device(device)?.used += pages.size();
        let handle = Handle(state.new_handle());
        state.physical.insert(handle, Physical { pages, device, flags, references: 1 });
        Ok(handle)
    }

    /// The device and the flags that physical memory was created with.
    pub fn describe_physical(&self, handle: Handle) -> Result<(u32, u32)> {
        self.lock().physical(handle).map(|physical| (physical.device, physical.flags))
    }

    /// One more handle of the physical memory that is mapped at `address`.
    pub fn retain_physical(&self, address: u64) -> Result<Handle> {
        let Some(AllocationKind::Virtual(handle)) = self.find(address).map(|found| found.kind) else {
            return Err(Status::INVALID_VALUE);
        };
        self.lock().physical(handle)?.references += 1;
        Ok(handle)
    }

    /// Gives a handle up. The memory is freed once it has no handle and no mapping.
    pub fn release_physical(&self, handle: Handle) -> Result {
        let mut state = self.lock();
        state.physical(handle)?;
        state.drop_reference(handle);
        Ok(())
    }

    /// Maps the start of physical memory at reserved addresses. Kernels need [`Runtime::permit`] to use it.
    pub fn map_physical(&self, range: Range<u64>, handle: Handle) -> Result {
        let mut state = self.lock();
        let physical = state.physical(handle)?;
        let device = physical.device;
        let mapped = self.memory().map_pages(range.clone(), &physical.pages, MemoryKind::Device(device));
        mapped.or(Err(Status::INVALID_VALUE))?;
        physical.references += 1;
        state.add_allocation(range, AllocationKind::Virtual(handle), device, 0);
        Ok(())
    }

    /// Removes the whole mappings that make up `range`, after the work on their devices' null streams, as ROCm does.
    pub fn unmap_physical(&self, range: Range<u64>) -> Result {
        let mappings = self.lock().mappings(range)?;
        for mapping in mappings {
            self.join_blocking_streams(mapping.device)?;
            // A fault is for the next wait to report.
            let _ = self.synchronize(self.null_stream(mapping.device)?);
            self.lock().release(self.memory(), mapping.start, mapping.id);
        }
        Ok(())
    }

    /// Sets what a device's kernels may do with the whole mappings that make up `range`.
    pub fn permit(&self, range: Range<u64>, device: u32, permission: Permission) -> Result {
        let state = self.lock();
        for mapping in state.mappings(range)? {
            self.memory().permit(mapping.start, device, permission).or(Err(Status::INVALID_VALUE))?;
        }
        Ok(())
    }
}
