//! One allocation, or the mirrored part of one.

use std::ops::Range;

use super::decision::BufferName;
use super::hazards::{Hazards, Unfinished};
use super::holds::Holds;
use super::order::DeviceId;
use super::pool::Life;
use super::spans::{RangeSet, intersection, length};
use super::validity::Validity;
use crate::isa::Backing;

slotmap::new_key_type! {
    /// A region's identity. No later region has it, whatever its address.
    pub struct RegionId;
}

/// What kind of memory a region is.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Memory {
    /// Device memory with a mirror on the host, whose accesses are known.
    Mirrored,
    /// The program's own device memory. Its copies can be confirmed.
    Plain,
    /// Device memory that is fine-grained, mapped by hand, or otherwise out of the ordinary.
    Special,
    /// Pinned or registered host memory.
    Pinned,
    /// Managed memory, or another address of pinned memory.
    Shared,
}

impl Memory {
    /// Whether a copy between it and the host's memory crosses the link.
    pub fn is_on_device(self) -> bool {
        matches!(self, Self::Mirrored | Self::Plain | Self::Special)
    }
}

/// Some memory that a device can use.
#[derive(Debug, Clone)]
pub struct Region {
    /// Its addresses, as a kernel sees them; never empty.
    pub addresses: Range<u64>,
    /// The allocation that it is all or part of.
    pub allocation: Range<u64>,
    /// Unused bytes after it.
    pub padding: u64,
    /// Its kind.
    pub memory: Memory,
    /// Its device.
    pub device: DeviceId,
    /// Whether it is coarse-grained, which decides the atomics that work on it.
    pub backing: Backing,
    /// Its place among the allocations that the pool can serve.
    pub life: Option<Life>,
}

impl Region {
    /// A whole allocation.
    pub fn new(addresses: Range<u64>, memory: Memory, device: DeviceId, backing: Backing) -> Self {
        Self { allocation: addresses.clone(), addresses, padding: 0, memory, device, backing, life: None }
    }

    /// The number of its bytes.
    pub fn size(&self) -> u64 {
        length(&self.addresses)
    }

    /// The offsets of those of `addresses` that lie in it.
    pub fn offsets_of(&self, addresses: &Range<u64>) -> Range<u64> {
        let inside = intersection(&self.addresses, addresses);
        if inside.is_empty() { 0..0 } else { inside.start - self.addresses.start..inside.end - self.addresses.start }
    }

    /// The addresses of those of `offsets` that lie in it.
    pub fn addresses_of(&self, offsets: &Range<u64>) -> Range<u64> {
        let address = |offset: u64| self.addresses.start + offset.min(self.size());
        address(offsets.start)..address(offsets.end)
    }
}

/// What is known of the bytes of a mirrored region. Ranges are offsets in it.
#[derive(Debug, Clone)]
pub struct Mirrored {
    /// What messages call it.
    pub name: BufferName,
    /// Where each byte is valid.
    pub validity: Validity,
    /// Its guards and loans.
    pub holds: Holds,
    /// The work that names its bytes on the device, copies included.
    pub hazards: Hazards,
    /// The copies that read the mirror.
    pub uploads: Unfinished,
    /// The copies that write the mirror.
    pub downloads: Unfinished,
    /// Whether the program or a kernel can know its address.
    pub exposed: bool,
    /// The bytes that some remembered footprint may depend on, as a table of pointers.
    pub tables: RangeSet,
}
