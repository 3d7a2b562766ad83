//! Pinned host memory for mirrors and staging. Small blocks share slabs: pinning costs a system call and a mapping, of
//! which a process gets about 65,000, and unpinning waits for the whole device.

use std::ptr::NonNull;

use super::error::Result;
use super::gpu::Gpu;

const SMALLEST: u64 = 256;
/// Blocks up to this size are kept for reuse.
pub(super) const LARGEST_SHARED: u64 = 256 << 10;
const SLAB: u64 = 1 << 20;
const CLASSES: usize = (LARGEST_SHARED / SMALLEST).ilog2() as usize + 1;

/// Pinned memory, aligned to 256 bytes.
#[derive(Debug, Clone, Copy)]
pub struct PinnedBlock {
    pub(super) start: NonNull<u8>,
    size: u64,
}

// SAFETY: it is only an address; guards and the engine's lock order all access to the bytes.
unsafe impl Send for PinnedBlock {}

impl PinnedBlock {
    /// Whether it is part of a slab.
    pub(super) fn is_shared(self) -> bool {
        self.size <= LARGEST_SHARED
    }
}

#[derive(Debug, Default)]
pub(super) struct PinnedPool {
    pub slabs: Vec<PinnedBlock>,
    /// Bytes given out of the last slab.
    used: u64,
    free: [Vec<PinnedBlock>; CLASSES],
}

fn class(size: u64) -> usize {
    (size.max(SMALLEST).next_power_of_two() / SMALLEST).ilog2() as usize
}

impl PinnedPool {
    pub fn allocate(&mut self, gpu: &Gpu, size: u64) -> Result<PinnedBlock> {
        let pin = |size| gpu.call(|device| device.allocate_host(size)).map(|start| PinnedBlock { start, size });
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
        Ok(PinnedBlock { start, size })
    }

    /// Takes back a shared block that no copy uses.
    pub fn recycle(&mut self, block: PinnedBlock) {
        self.free[class(block.size)].push(block);
    }
}
