//! The address space that kernels see: which ranges exist, and what kind of memory each is.

use std::collections::BTreeMap;
use std::ops::Range;

use parking_lot::RwLock;

use super::arena::Arena;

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
}

#[derive(Debug, Default)]
struct State {
    regions: BTreeMap<u64, Region>,
    arena: Arena,
}

impl State {
    fn find(&self, address: u64) -> Option<Region> {
        let (_, region) = self.regions.range(..=address).next_back()?;
        region.range().contains(&address).then_some(*region)
    }

    fn check(&self, address: u64, size: u64) -> Result<*mut u8, MemoryError> {
        match self.find(address) {
            Some(region) if size <= region.range().end - address => Ok(address as *mut u8),
            _ if size == 0 => Ok(std::ptr::dangling_mut()),
            _ => Err(MemoryError::OutOfBounds { address, size }),
        }
    }

    fn remove(&mut self, address: u64, mapped: bool) -> Result<Region, MemoryError> {
        let region = self.find(address).filter(|region| region.start == address && region.mapped == mapped);
        region.and_then(|_| self.regions.remove(&address)).ok_or(MemoryError::NotAllocated(address))
    }
}

impl Memory {
    /// An empty address space. It reserves nothing until the first allocation.
    pub fn new() -> Self {
        Self::default()
    }

    /// Allocates `size` bytes of junk, at least one, of any kind. The caller enforces a device's capacity.
    pub fn allocate(&self, size: u64, kind: MemoryKind) -> Result<u64, MemoryError> {
        let size = size.max(1);
        let mut state = self.state.write();
        let padded = size.checked_next_multiple_of(ALIGNMENT);
        let start = padded.and_then(|padded| state.arena.take(padded)).ok_or(MemoryError::OutOfMemory { size })?;
        state.regions.insert(start, Region { start, size, kind, mapped: false });
        Ok(start)
    }

    /// Frees the allocation that starts at `address`. Its addresses are reused, and hold junk again.
    pub fn free(&self, address: u64) -> Result<Region, MemoryError> {
        let mut state = self.state.write();
        let region = state.remove(address, false)?;
        state.arena.give_back(address..address + region.size.next_multiple_of(ALIGNMENT));
        Ok(region)
    }

    /// Lets kernels reach a range of the program's own memory, at its own address.
    ///
    /// # Safety
    /// The range must be readable, and writable if anything writes it, until [`Memory::unmap_host`] has returned and
    /// every dispatch that began before then has ended.
    pub unsafe fn map_host(&self, start: u64, size: u64, kind: MemoryKind) -> Result<(), MemoryError> {
        let mut state = self.state.write();
        let end = start.checked_add(size).filter(|_| size > 0).ok_or(MemoryError::AlreadyMapped(start))?;
        if state.regions.range(..end).next_back().is_some_and(|(_, before)| before.range().end > start) {
            return Err(MemoryError::AlreadyMapped(start));
        }
        state.regions.insert(start, Region { start, size, kind, mapped: true });
        Ok(())
    }

    /// Undoes the [`Memory::map_host`] that began at `start`.
    pub fn unmap_host(&self, start: u64) -> Result<Region, MemoryError> {
        self.state.write().remove(start, true)
    }

    /// Changes the kind of the whole region that holds `address`, as advice on granularity does.
    pub fn set_kind(&self, address: u64, kind: MemoryKind) -> Result<(), MemoryError> {
        let mut state = self.state.write();
        let region = state.find(address).ok_or(MemoryError::NotAllocated(address))?;
        state.regions.insert(region.start, Region { kind, ..region });
        Ok(())
    }

    /// The region that holds `address`.
    pub fn find(&self, address: u64) -> Option<Region> {
        self.state.read().find(address)
    }

    /// Copies out of one region.
    pub fn read(&self, address: u64, into: &mut [u8]) -> Result<(), MemoryError> {
        let state = self.state.read();
        let from = state.check(address, into.len() as u64)?;
        // SAFETY: the source lies in a region, which stays mapped while the lock is held.
        unsafe { std::ptr::copy(from, into.as_mut_ptr(), into.len()) };
        Ok(())
    }

    /// Copies into one region.
    pub fn write(&self, address: u64, bytes: &[u8]) -> Result<(), MemoryError> {
        let state = self.state.read();
        let to = state.check(address, bytes.len() as u64)?;
        // SAFETY: the destination lies in a region, which stays mapped while the lock is held.
        unsafe { std::ptr::copy(bytes.as_ptr(), to, bytes.len()) };
        Ok(())
    }

    /// Copies from one region to another, or within one. The ranges may overlap.
    pub fn copy(&self, to: u64, from: u64, size: u64) -> Result<(), MemoryError> {
        let state = self.state.read();
        let (to, from) = (state.check(to, size)?, state.check(from, size)?);
        // SAFETY: both ranges lie in regions, which stay mapped while the lock is held.
        unsafe { std::ptr::copy(from, to, size as usize) };
        Ok(())
    }

    /// Fills `size` bytes of one region by repeating `pattern`. An empty pattern stands for zero.
    pub fn fill(&self, address: u64, size: u64, pattern: &[u8]) -> Result<(), MemoryError> {
        let state = self.state.read();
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
