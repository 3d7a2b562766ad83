//! Addresses reserved in the process, handed out back to back.
//!
//! An arena of junk is tiled with private mappings of one small file of junk. So an untouched page reads as junk
//! and costs no memory, and discarding a page turns it back into junk.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::CStr;
use std::fs::File;
use std::io::Write;
use std::ops::Range;
use std::os::fd::{AsRawFd, FromRawFd};

/// Addresses reserved at a time, unless one allocation needs more.
const RESERVATION: u64 = 32 << 30;
/// A multiple of every page size. The junk repeats after it.
const GRANULE: u64 = 64 << 10;
const LARGEST_TILE: u64 = 16 << 20;

/// What fresh memory holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Filler {
    Junk,
    Zeros,
}

impl Filler {
    /// The dword at `address`. Junk has no zero byte, and as a float it is finite.
    fn at(self, address: u64) -> u32 {
        let junk = ((address % GRANULE / 4 + 1) as u32).wrapping_mul(0x9e37_79b1) & 0xcb7f_ffff | 0x4901_4101;
        if self == Self::Junk { junk } else { 0 }
    }

    /// Asked for first, so that device pointers are the same from run to run.
    fn preferred_address(self) -> u64 {
        if self == Self::Junk { 0x6a00_0000_0000 } else { 0x6900_0000_0000 }
    }
}

#[derive(Debug)]
pub(super) struct Arena {
    filler: Filler,
    reservations: Vec<Range<u64>>,
    /// The end of the part of the newest reservation that is tiled.
    tiled: u64,
    /// Free ranges, none adjacent to another: start to end.
    free: BTreeMap<u64, u64>,
    /// The same ranges as size and start.
    by_size: BTreeSet<(u64, u64)>,
}

impl Arena {
    pub(super) fn new(filler: Filler) -> Self {
        Self { filler, reservations: Vec::new(), tiled: 0, free: BTreeMap::new(), by_size: BTreeSet::new() }
    }

    /// Takes the start of the smallest free range that fits.
    pub(super) fn take(&mut self, size: u64) -> Option<u64> {
        if self.by_size.range((size, 0)..).next().is_none() {
            self.reserve(size)?;
        }
        let &(room, start) = self.by_size.range((size, 0)..).next()?;
        if self.reservations.last()?.contains(&start) {
            self.tile_up_to(start + size)?;
        }
        self.unlist(start..start + room);
        self.list(start + size..start + room);
        Some(start)
    }

    pub(super) fn give_back(&mut self, range: Range<u64>) {
        let mut merged = range.clone();
        if let Some((&start, &end)) = self.free.range(..range.start).next_back().filter(|(_, end)| **end == range.start)
        {
            self.unlist(start..end);
            merged.start = start;
        }
        if let Some(&end) = self.free.get(&range.end) {
            self.unlist(range.end..end);
            merged.end = end;
        }
        self.list(merged);
        refill(range, self.filler);
    }

    fn list(&mut self, range: Range<u64>) {
        if !range.is_empty() {
            self.free.insert(range.start, range.end);
            self.by_size.insert((range.end - range.start, range.start));
        }
    }

    fn unlist(&mut self, range: Range<u64>) {
        self.free.remove(&range.start);
        self.by_size.remove(&(range.end - range.start, range.start));
    }

    fn reserve(&mut self, size: u64) -> Option<()> {
        let needed = size.checked_next_multiple_of(GRANULE)?.checked_add(2 * GRANULE)?;
        let hint = self.reservations.last().map_or(self.filler.preferred_address(), |last| last.end);
        // A cap on the address space, or valgrind, refuses the generous size.
        let reserved = [RESERVATION, RESERVATION >> 4, RESERVATION >> 8, 0].into_iter().find_map(|generous| {
            let size = needed.max(generous);
            let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
            // SAFETY: without MAP_FIXED, a new mapping replaces nothing.
            let start = unsafe { libc::mmap(hint as _, size as usize, libc::PROT_NONE, flags, -1, 0) };
            (start != libc::MAP_FAILED).then(|| start as u64..start as u64 + size)
        })?;
        // Only the newest reservation grows, so the untiled rest of the one before is given up.
        if let Some((&start, &end)) = self.free.range(..=self.tiled).next_back().filter(|(_, end)| **end > self.tiled) {
            self.unlist(start..end);
            self.list(start..self.tiled);
        }
        self.tiled = reserved.start.next_multiple_of(GRANULE);
        self.list(self.tiled..(reserved.end - 1) / GRANULE * GRANULE);
        self.reservations.push(reserved);
        Some(())
    }

    fn tile_up_to(&mut self, needed: u64) -> Option<()> {
        if needed <= self.tiled {
            return Some(());
        }
        let reservation = self.reservations.last()?;
        let doubled = self.tiled + (self.tiled - reservation.start).clamp(16 * GRANULE, 1 << 30);
        let end = needed.max(doubled).next_multiple_of(GRANULE).min((reservation.end - 1) / GRANULE * GRANULE);
        let access = libc::PROT_READ | libc::PROT_WRITE;
        if self.filler == Filler::Zeros {
            // SAFETY: the range is an unused part of this arena's own reservation.
            let done = unsafe { libc::mprotect(self.tiled as _, (end - self.tiled) as usize, access) } == 0;
            return done.then(|| self.tiled = end);
        }
        let tile = ((end - self.tiled) / 512).next_multiple_of(GRANULE).clamp(GRANULE, LARGEST_TILE);
        let file = junk_file(tile)?;
        while self.tiled < end {
            let size = tile.min(end - self.tiled);
            let flags = libc::MAP_PRIVATE | libc::MAP_FIXED | libc::MAP_NORESERVE;
            // SAFETY: the range is an unused part of this arena's own reservation.
            if unsafe { libc::mmap(self.tiled as _, size as usize, access, flags, file.as_raw_fd(), 0) }
                == libc::MAP_FAILED
            {
                return None;
            }
            self.tiled += size;
        }
        Some(())
    }
}

impl Drop for Arena {
    fn drop(&mut self) {
        for range in &self.reservations {
            // SAFETY: the arena owns the reservation, and nothing that borrows from it is left.
            unsafe { libc::munmap(range.start as _, (range.end - range.start) as usize) };
        }
    }
}

/// An empty file that lives in memory.
pub(super) fn memory_file(name: &CStr) -> Option<File> {
    // SAFETY: the name is a C string.
    let descriptor = unsafe { libc::memfd_create(name.as_ptr(), libc::MFD_CLOEXEC) };
    // SAFETY: a descriptor that was just created has no other owner.
    (descriptor >= 0).then(|| unsafe { File::from_raw_fd(descriptor) })
}

/// `size` bytes of junk, where that is a multiple of [`GRANULE`].
pub(super) fn junk(size: u64) -> Vec<u8> {
    let granule: Vec<u32> = (0..GRANULE).step_by(4).map(|address| Filler::Junk.at(address)).collect();
    bytemuck::cast_slice(&granule).repeat((size / GRANULE) as usize)
}

fn junk_file(size: u64) -> Option<File> {
    let mut file = memory_file(c"hipskip-junk")?;
    file.write_all(&junk(size)).ok()?;
    Some(file)
}

/// Gives whole granules back to the system, and overwrites the ends.
fn refill(range: Range<u64>, filler: Filler) {
    let start = range.start.next_multiple_of(GRANULE).min(range.end);
    let end = (range.end / GRANULE * GRANULE).max(start);
    for address in (range.start..start).step_by(4).chain((end..range.end).step_by(4)) {
        let (word, fresh) = (address as *mut u32, filler.at(address));
        // SAFETY: the range is aligned, tiled and no longer allocated. Writing only what differs keeps clean pages so.
        unsafe {
            if *word != fresh {
                *word = fresh;
            }
        }
    }
    if start < end {
        // SAFETY: the pages belong to the arena and hold no allocation.
        unsafe { libc::madvise(start as _, (end - start) as usize, libc::MADV_DONTNEED) };
    }
}
