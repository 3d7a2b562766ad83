//! Device memory that is apart from the program's view of it.
//!
//! [`Pages`] are a stretch of one sparse file. An [`AddressRange`] has two sides: the program's addresses, and others
//! that only the machine knows. Kernels and copies use the machine's side, so the program may map anything over its own.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::fd::AsRawFd;
use std::os::unix::fs::FileExt;
use std::sync::{Arc, LazyLock, Mutex};

use rangemap::RangeSet;

use super::arena::{junk, memory_file};
use super::system::held;

/// The size of a page, in which pages are mapped and addresses reserved.
pub const PAGE_SIZE: u64 = 4096;
/// Junk is written this many bytes at a time, when the device first uses them.
const JUNK_GRANULE: u64 = 2 << 20;

/// The file that holds the pages of one process. No offset is used twice.
#[derive(Debug)]
pub(super) struct PageFile {
    file: File,
    size: Mutex<u64>,
    process: u32,
}

impl PageFile {
    pub fn new() -> Option<Self> {
        Some(Self { file: memory_file(c"hipskip-device")?, size: Mutex::new(0), process: std::process::id() })
    }

    /// Whether this is the child of a `fork`, which must neither grow the file nor discard its pages.
    pub fn is_inherited(&self) -> bool {
        self.process != std::process::id()
    }

    /// The next hole or data at or after `offset`.
    fn seek(&self, offset: u64, kind: libc::c_int) -> Option<u64> {
        // SAFETY: seeking touches no memory.
        unsafe { libc::lseek(self.file.as_raw_fd(), offset.cast_signed(), kind) }.try_into().ok()
    }
}

/// Physical memory of a device. It costs nothing until it is touched.
#[derive(Debug)]
pub struct Pages {
    file: Arc<PageFile>,
    offset: u64,
    size: u64,
    /// The bytes that are known to hold junk or data.
    filled: Mutex<RangeSet<u64>>,
}

impl Pages {
    pub(super) fn new(file: &Arc<PageFile>, size: u64) -> Option<Self> {
        let mut file_size = held(file.size.lock());
        let offset = *file_size;
        // The hole after the last page ends every search for one.
        let end = size.checked_next_multiple_of(PAGE_SIZE)?.checked_add(offset + PAGE_SIZE)?;
        file.file.set_len(end).ok()?;
        *file_size = end;
        Some(Self { file: file.clone(), offset, size: end - PAGE_SIZE - offset, filled: Mutex::default() })
    }

    /// The size in bytes, a whole number of pages.
    pub fn size(&self) -> u64 {
        self.size
    }

    /// Puts junk in the untouched pages in and around `range`, which is not empty. Returns the widest range around it
    /// that has no untouched page.
    pub(super) fn fill_untouched(&self, range: Range<u64>) -> Range<u64> {
        let start = range.start / JUNK_GRANULE * JUNK_GRANULE;
        let end = range.end.next_multiple_of(JUNK_GRANULE).min(self.size);
        let mut filled = held(self.filled.lock());
        while let Some(gap) = filled.gaps(&(start..end)).next() {
            let done = self.fill_first_hole(gap.clone());
            filled.insert(gap.start..done);
        }
        filled.get(&range.start).cloned().unwrap_or(range)
    }

    /// Passes the data at the start of `gap` or, if there is none, fills the hole there. Returns how far that went.
    fn fill_first_hole(&self, gap: Range<u64>) -> u64 {
        static JUNK: LazyLock<Vec<u8>> = LazyLock::new(|| junk(JUNK_GRANULE));
        let start = self.offset + gap.start;
        let Some(hole) = self.file.seek(start, libc::SEEK_HOLE) else { return gap.end };
        if hole > start {
            return (hole - self.offset).min(self.size);
        }
        let data = self.file.seek(start, libc::SEEK_DATA).unwrap_or(u64::MAX);
        let junk = &JUNK[(gap.start % JUNK_GRANULE) as usize..];
        let size = (data - start).clamp(PAGE_SIZE, gap.end - gap.start).min(junk.len() as u64);
        // If there is no room for junk, the pages read as zeros, which a program cannot rely on either.
        let _ = self.file.file.write_all_at(&junk[..size as usize], start);
        gap.start + size
    }
}

impl Drop for Pages {
    fn drop(&mut self) {
        if !self.file.is_inherited() {
            let mode = libc::FALLOC_FL_PUNCH_HOLE | libc::FALLOC_FL_KEEP_SIZE;
            // SAFETY: the stretch of the file is this value's own.
            unsafe { libc::fallocate(self.file.file.as_raw_fd(), mode, self.offset as i64, self.size as i64) };
        }
    }
}

/// Addresses of the process. Dropping this unmaps them, whatever has been mapped there since.
#[derive(Debug)]
struct Reserved(Range<u64>);

impl Reserved {
    const FLAGS: libc::c_int = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;

    /// Reserves `size` bytes at a multiple of `alignment`, at `hint` if that is free.
    fn new(size: u64, alignment: u64, hint: u64) -> Option<Self> {
        let padded = size.checked_add(alignment - PAGE_SIZE)?;
        // SAFETY: without MAP_FIXED, a new mapping replaces nothing.
        let first = unsafe { libc::mmap(hint as _, padded as usize, libc::PROT_NONE, Self::FLAGS, -1, 0) };
        if first == libc::MAP_FAILED {
            return None;
        }
        let start = (first as u64).next_multiple_of(alignment);
        drop(Self(first as u64..start));
        drop(Self(start + size..first as u64 + padded));
        Some(Self(start..start + size))
    }

    /// Maps the first `size` bytes of `pages` at `offset`, or with `None` makes those addresses unusable again.
    fn replace(&self, offset: u64, size: u64, pages: Option<&Pages>) -> io::Result<()> {
        assert!(offset + size <= self.0.end - self.0.start, "the range is within the reservation");
        let address = (self.0.start + offset) as *mut libc::c_void;
        // SAFETY: the addresses are this value's own.
        let mapped = unsafe {
            match pages {
                Some(Pages { file, offset, .. }) => {
                    let access = libc::PROT_READ | libc::PROT_WRITE;
                    let flags = libc::MAP_SHARED | libc::MAP_FIXED;
                    libc::mmap(address, size as usize, access, flags, file.file.as_raw_fd(), *offset as i64)
                }
                None => libc::mmap(address, size as usize, libc::PROT_NONE, Self::FLAGS | libc::MAP_FIXED, -1, 0),
            }
        };
        if mapped == libc::MAP_FAILED { Err(io::Error::last_os_error()) } else { Ok(()) }
    }
}

impl Drop for Reserved {
    fn drop(&mut self) {
        if !self.0.is_empty() {
            // SAFETY: the addresses are this value's own, and no region lies in them any more.
            unsafe { libc::munmap(self.0.start as _, (self.0.end - self.0.start) as usize) };
        }
    }
}

/// Device addresses, and as many others at which the machine finds what is mapped there.
#[derive(Debug)]
pub(super) struct AddressRange {
    program: Reserved,
    machine: Reserved,
}

impl AddressRange {
    pub fn new(size: u64, alignment: u64, hint: u64) -> Option<Self> {
        let size = size.checked_next_multiple_of(PAGE_SIZE)?;
        let program = Reserved::new(size, alignment.max(PAGE_SIZE), hint)?;
        Some(Self { program, machine: Reserved::new(size, PAGE_SIZE, 0)? })
    }

    pub fn range(&self) -> Range<u64> {
        self.program.0.clone()
    }

    /// What to add to a device address, wrapping, to get the machine's.
    pub fn displacement(&self) -> u64 {
        self.machine.0.start.wrapping_sub(self.program.0.start)
    }

    /// Puts `pages`, or nothing, behind some of the addresses for the machine.
    pub fn map_for_machine(&self, range: Range<u64>, pages: Option<&Pages>) -> io::Result<()> {
        self.machine.replace(range.start - self.program.0.start, range.end - range.start, pages)
    }

    /// Puts `pages` behind all the addresses, for the processor too, as a large BAR does.
    pub fn map_for_both(&self, pages: &Pages) -> io::Result<()> {
        self.machine.replace(0, pages.size, Some(pages))?;
        self.program.replace(0, pages.size, Some(pages))
    }
}
