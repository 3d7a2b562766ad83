//! The host's side of a comparison.

use std::ops::Range;
use std::slice;

use crate::engine::paging::PAGE;
use crate::plan::length;

/// Host memory that a team shares. Ranges are offsets from its start.
#[derive(Clone, Copy)]
pub struct Host {
    start: *const u8,
    len: u64,
    needs_dirtying: bool,
}

// SAFETY: its bytes never change, and each thread dirties ranges of its own.
unsafe impl Sync for Host {}

impl Host {
    /// # Safety
    /// While it or its slices are in use the bytes can be read, and nothing changes them. If they need dirtying, they can
    /// be written too.
    pub unsafe fn new(start: *const u8, len: u64, needs_dirtying: bool) -> Self {
        Self { start, len, needs_dirtying }
    }

    pub fn bytes<'a>(&self, range: Range<u64>) -> &'a [u8] {
        assert!(range.end <= self.len);
        // SAFETY: the promise made to `new`.
        unsafe { slice::from_raw_parts(self.start.add(range.start as usize), length(&range) as usize) }
    }

    /// Writes each page of `range`, as the download would have that the comparison may replace. Until a page is written,
    /// Linux may still drop it after `MADV_FREE`, or let it follow the file of a private mapping. So this comes before
    /// the range is hashed.
    pub fn dirty_if_needed(&self, range: &Range<u64>) {
        assert!(range.end <= self.len);
        let mut offset = range.start;
        while self.needs_dirtying && offset < range.end {
            let byte = self.start.wrapping_add(offset as usize).cast_mut();
            // SAFETY: the promise made to `new`.
            unsafe { byte.write_volatile(byte.read_volatile()) };
            offset += PAGE - byte.addr() as u64 % PAGE;
        }
    }
}
