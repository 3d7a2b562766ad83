//! The address space that kernels see: which ranges exist, and what kind of memory each is.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Arc, Mutex, RwLock};

use super::arena::{Arena, Filler};
use super::pages::{AddressRange, PAGE_SIZE, PageFile, Pages};
use super::system::held;

mod reserved;

pub use self::reserved::Permission;

/// Every allocation starts on a multiple of this, as `hipMalloc` promises, and the next one follows with no other gap.
pub const ALIGNMENT: u64 = 256;
/// ROCm carves blocks up to this size from memory that it keeps. A larger one has pages and addresses of its own.
const LARGEST_SHARED_BLOCK: u64 = 2 << 20;
/// Where those addresses are asked for first, so that device pointers are the same from run to run.
const OWN_ADDRESSES: Range<u64> = 0x6b00_0000_0000..0x7000_0000_0000;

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

impl MemoryKind {
    /// The device that holds the memory, unless the host does.
    pub fn device(self) -> Option<u32> {
        match self {
            Self::Device(device) | Self::FineDevice(device) => Some(device),
            Self::CoarseHost | Self::FineHost => None,
        }
    }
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
///
/// A block of device memory over 2 MiB starts on a page and is apart from the processor's mapping of it: whatever the
/// program maps there, kernels and copies still mean the device's bytes. Freeing it unmaps its addresses.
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
    /// Pages that the program has put behind addresses that it reserved.
    Reserved,
    /// A loaded code object.
    Module,
    /// The device heap, and the buffers behind `printf` and grid synchronisation.
    Service,
}

/// A region, and where its bytes are.
#[derive(Clone, Debug)]
pub(super) struct Entry {
    pub region: Region,
    pub origin: Origin,
    /// What to add to an address, wrapping, to get the one at which the machine finds the byte.
    pub displacement: u64,
    /// Its pages, if they are apart from the program's mapping.
    pages: Option<Arc<Pages>>,
    /// What each device may do, if that is set for this region and does not follow from peer access.
    pub permissions: Option<BTreeMap<u32, Permission>>,
}

impl Entry {
    fn new(region: Region, origin: Origin) -> Self {
        Self { region, origin, displacement: 0, pages: None, permissions: None }
    }

    /// Sees that the addresses `range` hold junk or data. Returns the widest range around them that does.
    pub fn fill_untouched(&self, range: Range<u64>) -> Range<u64> {
        let Some(pages) = &self.pages else { return self.region.range() };
        let Region { start, size, .. } = self.region;
        let filled = pages.fill_untouched(range.start - start..range.end - start);
        start + filled.start..start + filled.end.min(size)
    }
}

#[derive(Debug)]
struct State {
    regions: BTreeMap<u64, Entry>,
    arena: Arena,
    /// For the machine's own regions, so that they never come between a program's allocations.
    own_arena: Arena,
    /// The addresses of large blocks, and those that the program has reserved, by their start.
    address_ranges: BTreeMap<u64, AddressRange>,
    page_file: Option<Arc<PageFile>>,
}

impl Default for State {
    fn default() -> Self {
        Self {
            regions: BTreeMap::new(),
            arena: Arena::new(Filler::Junk),
            own_arena: Arena::new(Filler::Zeros),
            address_ranges: BTreeMap::new(),
            page_file: None,
        }
    }
}

/// What a copy or a fill is about to do with some bytes.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Use {
    Read,
    Overwrite,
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
    fn entry(&self, address: u64) -> Option<&Entry> {
        let (_, entry) = self.regions.range(..=address).next_back()?;
        entry.region.range().contains(&address).then_some(entry)
    }

    fn overlaps_a_region(&self, range: &Range<u64>) -> bool {
        let last = self.regions.range(..range.end).next_back();
        last.is_some_and(|(_, entry)| entry.region.range().end > range.start)
    }

    /// The regions that hold `size` bytes at `address`. There are several only where reserved addresses run on.
    fn span(&self, address: u64, size: u64) -> Option<impl Iterator<Item = &Entry>> {
        let first = self.entry(address)?;
        let end = address.checked_add(size.max(1))?;
        let mut reached = first.region.range().end;
        while reached < end {
            let continues = |next: &&Entry| next.origin == Origin::Reserved && next.displacement == first.displacement;
            reached = self.regions.get(&reached).filter(continues)?.region.range().end;
        }
        Some(self.regions.range(first.region.start..end).map(|(_, entry)| entry))
    }

    fn arena(&mut self, origin: Origin) -> (&mut Arena, u64) {
        if origin == Origin::Allocated { (&mut self.arena, ALIGNMENT) } else { (&mut self.own_arena, Lease::ALIGNMENT) }
    }

    fn insert(&mut self, size: u64, kind: MemoryKind, origin: Origin) -> Result<u64, MemoryError> {
        let size = size.max(1);
        let entry = if origin == Origin::Allocated && kind.device().is_some() && size > LARGEST_SHARED_BLOCK {
            self.new_large_block(size, kind)
        } else {
            self.carve(size, kind, origin)
        };
        let entry = entry.ok_or(MemoryError::OutOfMemory { size })?;
        let start = entry.region.start;
        self.regions.insert(start, entry);
        Ok(start)
    }

    fn carve(&mut self, size: u64, kind: MemoryKind, origin: Origin) -> Option<Entry> {
        let (arena, alignment) = self.arena(origin);
        let start = arena.take(size.checked_next_multiple_of(alignment)?)?;
        Some(Entry::new(Region { start, size, kind, mapped: false }, origin))
    }

    fn new_large_block(&mut self, size: u64, kind: MemoryKind) -> Option<Entry> {
        let addresses = AddressRange::new(size, PAGE_SIZE, self.first_gap(size))?;
        let pages = self.new_pages(size)?;
        addresses.map_for_both(&pages).ok()?;
        let region = Region { start: addresses.range().start, size, kind, mapped: false };
        let displacement = addresses.displacement();
        self.address_ranges.insert(region.start, addresses);
        Some(Entry { displacement, pages: Some(pages), ..Entry::new(region, Origin::Allocated) })
    }

    fn new_pages(&mut self, size: u64) -> Option<Arc<Pages>> {
        if self.page_file.as_ref().is_none_or(|file| file.is_inherited()) {
            self.page_file = Some(Arc::new(PageFile::new()?));
        }
        Pages::new(self.page_file.as_ref()?, size).map(Arc::new)
    }

    /// The lowest of [`OWN_ADDRESSES`] from which no address range is in the way of `size` bytes.
    fn first_gap(&self, size: u64) -> u64 {
        let mut gap = OWN_ADDRESSES.start;
        for (start, taken) in self.address_ranges.range(OWN_ADDRESSES) {
            if start - gap >= size {
                break;
            }
            gap = taken.range().end;
        }
        gap
    }

    fn remove(&mut self, start: u64) -> Option<Region> {
        let Entry { region, origin, pages, .. } = self.regions.remove(&start)?;
        match origin {
            Origin::Mapped => {}
            Origin::Reserved => self.clear_reserved(region.range()),
            _ if pages.is_some() => _ = self.address_ranges.remove(&start),
            _ => {
                let (arena, alignment) = self.arena(origin);
                arena.give_back(start..start + region.size.next_multiple_of(alignment));
            }
        }
        Some(region)
    }

    /// Where the machine finds `size` bytes at `address`.
    fn locate(&self, address: u64, size: u64, purpose: Use) -> Result<*mut u8, MemoryError> {
        if size == 0 {
            return Ok(std::ptr::dangling_mut());
        }
        let mut displacement = 0;
        for entry in self.span(address, size).ok_or(MemoryError::OutOfBounds { address, size })? {
            let start = address.max(entry.region.start);
            let end = (address + size).min(entry.region.range().end);
            if purpose == Use::Read {
                entry.fill_untouched(start..end);
            } else {
                entry.fill_untouched(start..start + 1);
                entry.fill_untouched(end - 1..end);
            }
            displacement = entry.displacement;
        }
        Ok(address.wrapping_add(displacement) as *mut u8)
    }

    fn remove_from(&mut self, start: u64, origin: Origin) -> Result<Region, MemoryError> {
        let matches = self.regions.get(&start).is_some_and(|found| found.origin == origin);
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
        if state.overlaps_a_region(&(start..end)) {
            return Err(MemoryError::AlreadyMapped(start));
        }
        state.regions.insert(start, Entry::new(Region { start, size, kind, mapped: true }, Origin::Mapped));
        Ok(())
    }

    /// Undoes the [`Memory::map_host`] that began at `start`.
    pub fn unmap_host(&self, start: u64) -> Result<Region, MemoryError> {
        held(self.state.write()).remove_from(start, Origin::Mapped)
    }

    /// Changes the kind of the whole region that holds `address`, as advice on granularity does.
    pub fn set_kind(&self, address: u64, kind: MemoryKind) -> Result<(), MemoryError> {
        let mut state = held(self.state.write());
        let start = state.entry(address).ok_or(MemoryError::NotAllocated(address))?.region.start;
        state.regions.entry(start).and_modify(|entry| entry.region.kind = kind);
        Ok(())
    }

    /// The region that holds `address`.
    pub fn find(&self, address: u64) -> Option<Region> {
        held(self.state.read()).entry(address).map(|entry| entry.region)
    }

    /// Whether one copy can take `size` bytes at `address`: they lie in one region, or in adjacent reserved ones.
    pub fn holds(&self, address: u64, size: u64) -> bool {
        held(self.state.read()).span(address, size).is_some()
    }

    pub(super) fn entry(&self, address: u64) -> Option<Entry> {
        held(self.state.read()).entry(address).cloned()
    }

    /// Copies out of one region.
    pub fn read(&self, address: u64, into: &mut [u8]) -> Result<(), MemoryError> {
        let state = held(self.state.read());
        let from = state.locate(address, into.len() as u64, Use::Read)?;
        // SAFETY: the source lies in a region, which stays mapped while the lock is held.
        unsafe { std::ptr::copy(from, into.as_mut_ptr(), into.len()) };
        Ok(())
    }

    /// Copies out of one region to the end of `bytes`.
    pub(super) fn append(&self, range: Range<u64>, bytes: &mut Vec<u8>) -> Result<(), MemoryError> {
        let state = held(self.state.read());
        let size = range.end - range.start;
        let from = state.locate(range.start, size, Use::Read)?;
        // SAFETY: the range lies in a region, which stays mapped while the lock is held.
        bytes.extend(unsafe { std::slice::from_raw_parts(from, size as usize) });
        Ok(())
    }

    /// Copies into one region.
    pub fn write(&self, address: u64, bytes: &[u8]) -> Result<(), MemoryError> {
        let state = held(self.state.read());
        let to = state.locate(address, bytes.len() as u64, Use::Overwrite)?;
        // SAFETY: the destination lies in a region, which stays mapped while the lock is held.
        unsafe { std::ptr::copy(bytes.as_ptr(), to, bytes.len()) };
        Ok(())
    }

    /// Copies from one region to another, or within one. The ranges may overlap.
    pub fn copy(&self, to: u64, from: u64, size: u64) -> Result<(), MemoryError> {
        let state = held(self.state.read());
        let from = state.locate(from, size, Use::Read)?;
        let to = state.locate(to, size, Use::Overwrite)?;
        // SAFETY: both ranges lie in regions, which stay mapped while the lock is held.
        unsafe { std::ptr::copy(from, to, size as usize) };
        Ok(())
    }

    /// Fills `size` bytes of one region by repeating `pattern`. An empty pattern stands for zero.
    pub fn fill(&self, address: u64, size: u64, pattern: &[u8]) -> Result<(), MemoryError> {
        let state = held(self.state.read());
        let to = state.locate(address, size, Use::Overwrite)?;
        // SAFETY: the range lies in a region, which stays mapped while the lock is held.
        let bytes = unsafe { std::slice::from_raw_parts_mut(to, size as usize) };
        if pattern.iter().all(|byte| *byte == pattern[0]) {
            bytes.fill(pattern.first().copied().unwrap_or(0));
        } else {
            let block = pattern.repeat(256);
            bytes.chunks_mut(block.len()).for_each(|chunk| chunk.copy_from_slice(&block[..chunk.len()]));
        }
        Ok(())
    }
}
