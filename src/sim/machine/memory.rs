//! The address space that kernels see: which ranges exist, and what kind of memory each is.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use std::sync::{Mutex, RwLock};

use super::arena::{Arena, Filler};
use super::system::held;

/// Every allocation starts on a multiple of this, as `hipMalloc` promises, and the next one follows with no other gap.
pub const ALIGNMENT: u64 = 256;

/// Where memory lives and how coherent it is, which decides the atomics that work on it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum MemoryKind {
    /// Ordinary, coarse-grained memory of the device with this index.
    Device(u32),
    /// Fine-grained memory of the device with this index.
    FineDevice(u32),
    /// Host memory that is coherent only at synchronisation points.
    CoarseHost,
    /// Fine-grained host memory: pinned, registered or managed.
    FineHost,
}

/// One allocation, or one range of the program's own memory that was mapped in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Region {
    /// The first address.
    pub start: u64,
    /// The size that was asked for, in bytes.
    pub size: u64,
    /// The kind of memory.
    pub kind: MemoryKind,
    /// Whether it came from [`Memory::map_host`].
    pub mapped: bool,
}

impl Region {
    /// The addresses of the region.
    pub fn range(&self) -> Range<u64> {
        self.start..self.start + self.size
    }
}

/// Why a request to [`Memory`] was refused.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum MemoryError {
    /// The process cannot reserve that many addresses.
    #[error("cannot allocate {size} bytes of simulated device memory")]
    OutOfMemory {
        /// The size that was asked for.
        size: u64,
    },
    /// The range does not lie within one region.
    #[error("{size} bytes at {address:#x} are not within one allocation")]
    OutOfBounds {
        /// The first address.
        address: u64,
        /// The length in bytes.
        size: u64,
    },
    /// No region of the right sort starts at the address.
    #[error("no allocation starts at {0:#x}")]
    NotAllocated(u64),
    /// The range is empty or overlaps a region.
    #[error("the range at {0:#x} is empty or already mapped")]
    AlreadyMapped(u64),
}

/// The one address space of all simulated devices that share it.
///
/// Device addresses are reserved in the process, so they never equal a host pointer, and the processor can use them
/// directly, as it can over a large BAR. Fresh memory holds junk and becomes resident only when touched.
#[derive(Debug, Default)]
pub struct Memory {
    state: RwLock<State>,
    /// Held for one instruction's atomics on device memory, which is cheaper than a locked operation for each lane.
    pub(super) atomics: Mutex<()>,
}

/// Who made a region, and so who may remove it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Origin {
    Allocated,
    Mapped,
    /// A loaded code object.
    Module,
    /// The device heap, and the buffers behind `printf` and grid synchronisation.
    Service,
}

#[derive(Debug)]
struct State {
    regions: BTreeMap<u64, (Region, Origin)>,
    arena: Arena,
    /// For the machine's own regions, so that they never come between a program's allocations.
    own_arena: Arena,
}

impl Default for State {
    fn default() -> Self {
        Self { regions: BTreeMap::new(), arena: Arena::new(Filler::Junk), own_arena: Arena::new(Filler::Zeros) }
    }
}

/// A region of the machine's own, which starts as zeros and is freed when this is dropped.
#[derive(Debug)]
pub(super) struct Lease {
    memory: Arc<Memory>,
    pub range: Range<u64>,
}

impl Lease {
    /// Every lease starts on a multiple of this, which no variable's alignment exceeds.
    const ALIGNMENT: u64 = 4096;

    pub fn new(memory: &Arc<Memory>, size: u64, kind: MemoryKind, origin: Origin) -> Result<Self, MemoryError> {
        let start = held(memory.state.write()).insert(size, kind, origin)?;
        Ok(Self { memory: memory.clone(), range: start..start + size })
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        held(self.memory.state.write()).remove(self.range.start);
    }
}

impl State {
    fn find_with_origin(&self, address: u64) -> Option<(Region, Origin)> {
        self.regions
            .range(..=address)
            .next_back()
            .map(|(_, found)| *found)
            .filter(|found| found.0.range().contains(&address))
    }

    fn find(&self, address: u64) -> Option<Region> {
        self.find_with_origin(address).map(|(region, _)| region)
    }

    fn arena(&mut self, origin: Origin) -> (&mut Arena, u64) {
        if origin == Origin::Allocated { (&mut self.arena, ALIGNMENT) } else { (&mut self.own_arena, Lease::ALIGNMENT) }
    }

    fn insert(&mut self, size: u64, kind: MemoryKind, origin: Origin) -> Result<u64, MemoryError> {
        let (size, (arena, alignment)) = (size.max(1), self.arena(origin));
        let padded = size.checked_next_multiple_of(alignment);
        let start = padded.and_then(|padded| arena.take(padded)).ok_or(MemoryError::OutOfMemory { size })?;
        self.regions.insert(start, (Region { start, size, kind, mapped: false }, origin));
        Ok(start)
    }

    fn remove(&mut self, start: u64) -> Option<Region> {
        let (region, origin) = self.regions.remove(&start)?;
        if origin != Origin::Mapped {
            let (arena, alignment) = self.arena(origin);
            arena.give_back(start..start + region.size.next_multiple_of(alignment));
        }
        Some(region)
    }

    fn check(&self, address: u64, size: u64) -> Result<*mut u8, MemoryError> {
        match self.find(address) {
            Some(region) if size <= region.range().end - address => Ok(address as *mut u8),
            _ if size == 0 => Ok(std::ptr::dangling_mut()),
            _ => Err(MemoryError::OutOfBounds { address, size }),
        }
    }

    fn remove_from(&mut self, start: u64, origin: Origin) -> Result<Region, MemoryError> {
        let matches = self.regions.get(&start).is_some_and(|found| found.1 == origin);
        matches.then(|| self.remove(start)).flatten().ok_or(MemoryError::NotAllocated(start))
    }
}

impl Memory {
    /// An empty address space. It reserves nothing until the first allocation.
    pub fn new() -> Self {
        Self::default()
    }

    /// Allocates `size` bytes of junk, at least one, of any kind. The caller enforces a device's capacity.
    pub fn allocate(&self, size: u64, kind: MemoryKind) -> Result<u64, MemoryError> {
        held(self.state.write()).insert(size, kind, Origin::Allocated)
    }

    /// Frees the allocation that starts at `address`. Its addresses are reused, and hold junk again.
    pub fn free(&self, address: u64) -> Result<Region, MemoryError> {
        held(self.state.write()).remove_from(address, Origin::Allocated)
    }

    /// Lets kernels reach a range of the program's own memory, at its own address.
    ///
    /// # Safety
    /// The range must be readable, and writable if anything writes it, until [`Memory::unmap_host`] has returned and
    /// every dispatch that began before then has ended.
    pub unsafe fn map_host(&self, start: u64, size: u64, kind: MemoryKind) -> Result<(), MemoryError> {
        let mut state = held(self.state.write());
        let end = start.checked_add(size).filter(|_| size > 0).ok_or(MemoryError::AlreadyMapped(start))?;
        if state.regions.range(..end).next_back().is_some_and(|(_, (before, _))| before.range().end > start) {
            return Err(MemoryError::AlreadyMapped(start));
        }
        state.regions.insert(start, (Region { start, size, kind, mapped: true }, Origin::Mapped));
        Ok(())
    }

    /// Undoes the [`Memory::map_host`] that began at `start`.
    pub fn unmap_host(&self, start: u64) -> Result<Region, MemoryError> {
        held(self.state.write()).remove_from(start, Origin::Mapped)
    }

    /// Changes the kind of the whole region that holds `address`, as advice on granularity does.
    pub fn set_kind(&self, address: u64, kind: MemoryKind) -> Result<(), MemoryError> {
        let mut state = held(self.state.write());
        let (region, origin) = state.find_with_origin(address).ok_or(MemoryError::NotAllocated(address))?;
        state.regions.insert(region.start, (Region { kind, ..region }, origin));
        Ok(())
    }

    /// The region that holds `address`.
    pub fn find(&self, address: u64) -> Option<Region> {
        held(self.state.read()).find(address)
    }

    pub(super) fn find_with_origin(&self, address: u64) -> Option<(Region, Origin)> {
        held(self.state.read()).find_with_origin(address)
    }

    /// Copies out of one region.
    pub fn read(&self, address: u64, into: &mut [u8]) -> Result<(), MemoryError> {
        let state = held(self.state.read());
        let from = state.check(address, into.len() as u64)?;
        // SAFETY: the source lies in a region, which stays mapped while the lock is held.
        unsafe { std::ptr::copy(from, into.as_mut_ptr(), into.len()) };
        Ok(())
    }

    /// Copies out of one region to the end of `bytes`.
    pub(super) fn append(&self, range: Range<u64>, bytes: &mut Vec<u8>) -> Result<(), MemoryError> {
        let (state, size) = (held(self.state.read()), range.end - range.start);
        // SAFETY: the range lies in a region, which stays mapped while the lock is held.
        bytes.extend(unsafe { std::slice::from_raw_parts(state.check(range.start, size)?, size as usize) });
        Ok(())
    }

    /// Copies into one region.
    pub fn write(&self, address: u64, bytes: &[u8]) -> Result<(), MemoryError> {
        let state = held(self.state.read());
        let to = state.check(address, bytes.len() as u64)?;
        // SAFETY: the destination lies in a region, which stays mapped while the lock is held.
        unsafe { std::ptr::copy(bytes.as_ptr(), to, bytes.len()) };
        Ok(())
    }

    /// Copies from one region to another, or within one. The ranges may overlap.
    pub fn copy(&self, to: u64, from: u64, size: u64) -> Result<(), MemoryError> {
        let state = held(self.state.read());
        let (to, from) = (state.check(to, size)?, state.check(from, size)?);
        // SAFETY: both ranges lie in regions, which stay mapped while the lock is held.
        unsafe { std::ptr::copy(from, to, size as usize) };
        Ok(())
    }

    /// Fills `size` bytes of one region by repeating `pattern`. An empty pattern stands for zero.
    pub fn fill(&self, address: u64, size: u64, pattern: &[u8]) -> Result<(), MemoryError> {
        let state = held(self.state.read());
        // SAFETY: the range lies in a region, which stays mapped while the lock is held.
        let bytes = unsafe { std::slice::from_raw_parts_mut(state.check(address, size)?, size as usize) };
        if pattern.iter().all(|byte| *byte == pattern[0]) {
            bytes.fill(pattern.first().copied().unwrap_or(0));
        } else {
            let block = pattern.repeat(256);
            bytes.chunks_mut(block.len()).for_each(|chunk| chunk.copy_from_slice(&block[..chunk.len()]));
        }
        Ok(())
    }
}
