//! Every allocation that the shim has seen, of all devices and of pinned host memory, by address.

use std::collections::BTreeMap;
use std::ops::Range;

use super::pool::Life;
use super::repeats::{Place, identity};
use super::why::Why;
use crate::isa::Backing;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Memory {
    /// Device memory that only HIP calls and kernels change. Only this kind is shadowed.
    Device,
    /// Device memory that is fine-grained, mapped by hand, or otherwise out of the ordinary.
    Special,
    /// A mirrored buffer of the C API.
    Mirrored,
    /// Pinned or registered host memory.
    Pinned,
    /// Managed memory, or another address of pinned memory.
    Shared,
}

impl Memory {
    pub fn is_on_device(self) -> bool {
        matches!(self, Self::Device | Self::Special | Self::Mirrored)
    }
}

#[derive(Debug)]
pub struct Allocation {
    pub range: Range<u64>,
    pub memory: Memory,
    pub device: u32,
    pub backing: Backing,
    /// Set for what `hipMalloc` or `hipMallocPitch` made and the program has not freed.
    pub life: Option<Life>,
    /// Why it is never shadowed or pooled again.
    pub barred: Option<Box<Why>>,
    /// The address at which devices see registered memory, if that is another.
    pub alias: Option<u64>,
    /// It is host memory that the program mapped itself.
    pub registered: bool,
    /// The epoch that began with it.
    born: u64,
}

impl Allocation {
    pub fn new(range: Range<u64>, memory: Memory, device: u32, backing: Backing) -> Self {
        Self { range, memory, device, backing, life: None, barred: None, alias: None, registered: false, born: 0 }
    }

    pub fn place(&self, address: u64) -> Place {
        let identity = self.life.map_or_else(|| identity(self.range.start), |life| life.identity);
        Place { identity, offset: address - self.range.start }
    }
}

#[derive(Debug, Default)]
pub struct Allocations {
    by_start: BTreeMap<u64, Allocation>,
    epoch: u64,
    fine_grained: usize,
    devices: u128,
    /// No allocation has ever reached beyond it, which settles most look-ups of host pointers.
    hull: Range<u64>,
}

impl Allocations {
    /// Changes whenever an allocation comes or goes.
    pub fn epoch(&self) -> u64 {
        self.epoch
    }

    /// A bit for each device that has ever had an allocation.
    pub fn devices(&self) -> u128 {
        self.devices
    }

    /// Whether there is memory on which some target drops atomics.
    pub fn any_fine_grained(&self) -> bool {
        self.fine_grained > 0
    }

    #[inline]
    pub fn at(&self, address: u64) -> Option<&Allocation> {
        if !self.hull.contains(&address) {
            return None;
        }
        self.by_start.range(..=address).next_back().map(|(_, found)| found).filter(|found| address < found.range.end)
    }

    pub fn at_mut(&mut self, address: u64) -> Option<&mut Allocation> {
        let found = self.by_start.range_mut(..=address).next_back().map(|(_, found)| found);
        found.filter(|found| address < found.range.end)
    }

    pub fn iter(&self) -> impl Iterator<Item = &Allocation> {
        self.by_start.values()
    }

    /// The allocations that overlap `range` and existed in `epoch`, by rising address.
    pub fn overlapping(&self, range: Range<u64>, epoch: u64) -> impl Iterator<Item = &Allocation> {
        let first = self.at(range.start).map_or(range.start, |first| first.range.start);
        self.by_start
            .range(first..range.end.max(first))
            .map(|(_, found)| found)
            .filter(move |found| found.born <= epoch)
    }

    /// Adds an allocation that overlaps no other.
    pub fn insert(&mut self, mut allocation: Allocation) {
        self.epoch += 1;
        allocation.born = self.epoch;
        let Range { start, end } = allocation.range;
        self.hull = if self.hull.is_empty() { start..end } else { self.hull.start.min(start)..self.hull.end.max(end) };
        self.devices |= 1u128.checked_shl(allocation.device).unwrap_or(0);
        self.fine_grained += usize::from(allocation.backing != Backing::Coarse);
        self.by_start.insert(allocation.range.start, allocation);
    }

    pub fn remove(&mut self, start: u64) -> Option<Allocation> {
        let allocation = self.by_start.remove(&start)?;
        self.epoch += 1;
        self.fine_grained -= usize::from(allocation.backing != Backing::Coarse);
        Some(allocation)
    }

    pub fn set_backing(&mut self, address: u64, backing: Backing) {
        if let Some(old) = self.at_mut(address).map(|allocation| std::mem::replace(&mut allocation.backing, backing)) {
            self.fine_grained += usize::from(backing != Backing::Coarse);
            self.fine_grained -= usize::from(old != Backing::Coarse);
        }
    }
}
