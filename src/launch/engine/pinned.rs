//! Pinned host memory for mirrors. Small ones share slabs: pinning costs a system call and a mapping, of which a
//! process gets about 65,000, and unpinning waits for the whole device.

use std::ptr::NonNull;

use super::{Link, Resource};
use crate::launch::Result;

const SMALLEST: u64 = 256;
const LARGEST_SHARED: u64 = 64 << 10;
const SLAB: u64 = 1 << 20;
const CLASSES: usize = (LARGEST_SHARED / SMALLEST).ilog2() as usize + 1;

/// Pinned memory, aligned to 256 bytes.
#[derive(Debug, Clone, Copy)]
pub(in crate::launch) struct Pinning {
    start: NonNull<u8>,
    size: u64,
}

// SAFETY: it is only an address; guards and the state's lock order all access to the bytes.
unsafe impl Send for Pinning {}

impl Pinning {
    pub fn start(self) -> NonNull<u8> {
        self.start
    }

    /// Whether it is part of a slab.
    pub fn is_shared(self) -> bool {
        self.size <= LARGEST_SHARED
    }

    pub fn at(self, offset: u64) -> *mut u8 {
        debug_assert!(offset <= self.size);
        self.start.as_ptr().wrapping_add(offset as usize)
    }
}

#[derive(Debug, Default)]
pub(super) struct Pinned {
    slabs: Vec<Pinning>,
    /// Bytes given out of the last slab.
    used: u64,
    free: [Vec<Pinning>; CLASSES],
}

fn class(size: u64) -> usize {
    (size.max(SMALLEST).next_power_of_two() / SMALLEST).ilog2() as usize
}

impl Pinned {
    pub fn allocate(&mut self, link: &Link, size: u64) -> Result<Pinning> {
        let pin = |size| link.call(|device| device.allocate_host(size)).map(|start| Pinning { start, size });
        if size > LARGEST_SHARED {
            return pin(size);
        }
        if let Some(block) = self.free[class(size)].pop() {
            return Ok(block);
        }
        let size = SMALLEST << class(size);
        if self.slabs.is_empty() || self.used + size > SLAB {
            self.slabs.push(pin(SLAB)?);
            self.used = 0;
        }
        // SAFETY: the offset lies in the slab.
        let start = unsafe { self.slabs[self.slabs.len() - 1].start.add(self.used as usize) };
        self.used += size;
        Ok(Pinning { start, size })
    }

    /// Takes back a block that no copy uses. Gives what is left to release on the device.
    pub fn recycle(&mut self, block: Pinning) -> Option<Resource> {
        if !block.is_shared() {
            return Some(Resource::Pinned(block));
        }
        self.free[class(block.size)].push(block);
        None
    }

    pub fn into_resources(self) -> impl Iterator<Item = Resource> {
        self.slabs.into_iter().map(Resource::Pinned)
    }
}
