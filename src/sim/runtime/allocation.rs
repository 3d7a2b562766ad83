//! Allocations of every kind, and what HIP knows about each.

use std::ops::Range;

use super::stream::Point;
use super::{Result, Runtime, State, Work};
use crate::hip::{Handle, MemPool, Status, Stream};
use crate::sim::machine::{ALIGNMENT, Memory, MemoryKind};

/// How an allocation was made.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AllocationKind {
    /// `hipMalloc`.
    Device,
    /// Fine-grained device memory.
    FineDevice,
    /// `hipHostMalloc`.
    Pinned,
    /// `hipHostRegister`.
    Registered,
    /// `hipMallocManaged`. It lives on the host, as it does on a GPU without XNACK.
    Managed,
    /// `hipMallocAsync`.
    Pool(MemPool),
    /// An allocation node.
    Graph,
    /// `hipMemMap`, of the physical memory with this handle.
    Virtual(Handle),
    /// The variables of a module, which belong to the machine.
    Module,
}

/// One allocation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Allocation {
    /// The first address.
    pub start: u64,
    /// The size that was asked for, in bytes.
    pub size: u64,
    /// How it was made.
    pub kind: AllocationKind,
    /// The device that holds it, or that was current when host memory was allocated.
    pub device: u32,
    /// The flags that the program passed.
    pub flags: u32,
    /// A number that no other allocation has, even at the same address.
    pub id: u64,
    /// Whether the program has freed it. The free is still queued, or a pool keeps the block.
    pub(super) is_freed: bool,
}

impl Allocation {
    /// The addresses of the allocation.
    pub fn range(&self) -> Range<u64> {
        self.start..self.start + self.size
    }

    /// Whether the bytes are on the host's side of the link.
    pub fn is_on_host(&self) -> bool {
        matches!(self.kind, AllocationKind::Pinned | AllocationKind::Registered | AllocationKind::Managed)
    }

    fn device_bytes(&self) -> u64 {
        let is_counted = !self.is_on_host() && !matches!(self.kind, AllocationKind::Virtual(_));
        if is_counted { self.size.next_multiple_of(ALIGNMENT) } else { 0 }
    }
}

impl State {
    pub(super) fn add_allocation(&mut self, range: Range<u64>, kind: AllocationKind, device: u32, flags: u32) {
        let (start, size, id) = (range.start, range.end - range.start, self.new_handle() as u64);
        let allocation = Allocation { start, size, kind, device, flags, id, is_freed: false };
        self.devices[device as usize].used += allocation.device_bytes();
        self.progress.host_can_watch |= allocation.is_on_host() || kind == AllocationKind::FineDevice;
        if let Some(pool) = self.pool_of(&allocation) {
            pool.usage.used.add(size);
            pool.usage.reserved.add(size);
        }
        self.allocations.insert(start, allocation);
    }

    /// Does nothing if the address has gone to another allocation since.
    pub(super) fn release(&mut self, memory: &Memory, start: u64, id: u64) {
        let Some(allocation) = self.allocations.get(&start).copied().filter(|found| found.id == id) else { return };
        self.allocations.remove(&start);
        self.graph_blocks.remove(&start);
        self.leave_pool(&allocation);
        self.devices[allocation.device as usize].used -= allocation.device_bytes();
        let mapped = memory.find(start).is_some_and(|region| region.mapped);
        let released = match allocation.kind {
            AllocationKind::Virtual(handle) => {
                self.drop_reference(handle);
                memory.unmap_pages(start)
            }
            _ if mapped => memory.unmap_host(start),
            _ => memory.free(start),
        };
        debug_assert!(released.is_ok(), "every allocation has its region");
    }

    pub(super) fn release_all(&mut self, memory: &Memory, device: u32) {
        // Managed variables are the only managed memory that is mapped in, and they outlive a reset.
        let is_variable =
            |a: &Allocation| a.kind == AllocationKind::Managed && memory.find(a.start).is_some_and(|r| r.mapped);
        let doomed: Vec<_> = self.allocations.values().filter(|a| a.device == device && !is_variable(a)).collect();
        for (start, id) in doomed.into_iter().map(|a| (a.start, a.id)).collect::<Vec<_>>() {
            self.release(memory, start, id);
        }
    }

    pub(super) fn mark_freed(&mut self, start: u64) {
        let Some(allocation) = self.allocations.get_mut(&start) else { return };
        allocation.is_freed = true;
        let allocation = *allocation;
        if let Some(pool) = self.pool_of(&allocation) {
            pool.usage.used.current -= allocation.size;
        }
    }

    /// Queues a free behind all work of the allocation's device, and returns the stream that it is on.
    pub(super) fn free_later(&mut self, start: u64) -> Result<Stream> {
        let Allocation { device, id, .. } = *self.live_allocation(start)?;
        let janitor = self.devices[device as usize].janitor;
        let after: Vec<Point> = self.tails(device).collect();
        self.enqueue(janitor, Work::Free { start, id }, &after)?;
        self.mark_freed(start);
        Ok(janitor)
    }

    pub(super) fn live_allocation(&mut self, start: u64) -> Result<&mut Allocation> {
        let is_freeable =
            |found: &&mut Allocation| !found.is_freed && !matches!(found.kind, AllocationKind::Virtual(_));
        self.allocations.get_mut(&start).filter(is_freeable).ok_or(Status::INVALID_VALUE)
    }
}

impl Runtime {
    /// Allocates `size` bytes of junk, at least one. The processor can use the address too. `flags` are only kept.
    pub fn allocate(&self, device: u32, size: u64, kind: AllocationKind, flags: u32) -> Result<u64> {
        let memory_kind = match kind {
            AllocationKind::Device | AllocationKind::Pool(_) | AllocationKind::Graph => MemoryKind::Device(device),
            AllocationKind::FineDevice => MemoryKind::FineDevice(device),
            AllocationKind::Pinned | AllocationKind::Managed => MemoryKind::FineHost,
            AllocationKind::Registered | AllocationKind::Virtual(_) | AllocationKind::Module => {
                return Err(Status::INVALID_VALUE);
            }
        };
        let (size, capacity) = (size.max(1), self.options().capacity);
        let fits = |state: &mut State| -> Result<bool> {
            let used = state.device(device)?.used;
            Ok(size <= if memory_kind == MemoryKind::FineHost { 4 * capacity } else { capacity.saturating_sub(used) })
        };
        let mut state = self.lock();
        if !fits(&mut state)? && state.allocations.values().any(|a| a.is_freed) {
            // Queued frees, and pools' spare blocks, may make room. A fault is for the next wait to report.
            drop(state);
            let _ = self.synchronize_device(device);
            state = self.lock();
            for pool in Vec::from_iter(state.pools.keys().copied()) {
                state.trim(self.memory(), pool, 0);
            }
        }
        if !fits(&mut state)? {
            return Err(Status::OUT_OF_MEMORY);
        }
        let start = self.memory().allocate(size, memory_kind).map_err(|_| Status::OUT_OF_MEMORY)?;
        state.add_allocation(start..start + size, kind, device, flags);
        Ok(start)
    }

    /// Makes a range of the program's own memory a `Registered` or `Managed` allocation.
    ///
    /// # Safety
    /// The range must be readable, and writable if anything writes it, until it is freed or the device is reset.
    pub unsafe fn map_host(&self, device: u32, range: Range<u64>, kind: AllocationKind, flags: u32) -> Result {
        let mut state = self.lock();
        state.device(device)?;
        // SAFETY: the caller's promise; `free` waits for all devices before it unmaps.
        unsafe { self.memory().map_host(range.start, range.end - range.start, MemoryKind::FineHost) }
            .map_err(|_| Status::HOST_MEMORY_ALREADY_REGISTERED)?;
        state.add_allocation(range, kind, device, flags);
        Ok(())
    }

    /// Waits for all streams of the allocation's device, then frees it. It is freed even if the wait finds a fault.
    pub fn free(&self, start: u64) -> Result {
        let allocation = *self.lock().live_allocation(start)?;
        let mapped = self.memory().find(start).is_some_and(|region| region.mapped);
        let waited = if mapped { self.synchronize_all() } else { self.synchronize_device(allocation.device) };
        let mut state = self.lock();
        if allocation.kind == AllocationKind::Graph {
            state.end_graph_allocation(start);
        } else {
            state.release(self.memory(), start, allocation.id);
        }
        waited
    }

    /// Frees an allocation once all work now queued on its device has run, without waiting for that.
    pub fn free_later(&self, start: u64) -> Result {
        let mut state = self.lock();
        let janitor = state.free_later(start)?;
        self.relieve(state, janitor);
        Ok(())
    }

    /// The allocation that holds `address`.
    pub fn find(&self, address: u64) -> Option<Allocation> {
        let state = self.lock();
        let region = self.memory().find(address)?;
        state.allocations.get(&region.start).copied().or_else(|| {
            let device = region.kind.device()?;
            let (start, size, kind) = (region.start, region.size, AllocationKind::Module);
            Some(Allocation { start, size, kind, device, flags: 0, id: start, is_freed: false })
        })
    }

    /// Every allocation that the program has not freed, by address.
    pub fn allocations(&self) -> Vec<Allocation> {
        self.lock().allocations.values().filter(|allocation| !allocation.is_freed).copied().collect()
    }

    /// The bytes of a device's memory that are not allocated.
    pub fn available(&self, device: u32) -> Result<u64> {
        Ok(self.options().capacity.saturating_sub(self.lock().device(device)?.used))
    }

    /// Makes the whole host allocation that holds `address` coarse-grained or fine-grained.
    pub fn set_coarse(&self, address: u64, coarse: bool) -> Result {
        self.find(address).filter(Allocation::is_on_host).ok_or(Status::INVALID_VALUE)?;
        let kind = if coarse { MemoryKind::CoarseHost } else { MemoryKind::FineHost };
        self.memory().set_kind(address, kind).map_err(|_| Status::INVALID_VALUE)
    }
}
