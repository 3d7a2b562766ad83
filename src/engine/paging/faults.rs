//! Linux's `userfaultfd`, for shared memory.
//!
//! A page that is closed has no entry in the page table, so any access faults. One that is open for reading
//! is write-protected. Neither splits a mapping, so `vm.max_map_count` does not limit how finely memory is protected.
//! The system calls here are made directly, since the C library's are hooked.

use std::ffi::c_void;
use std::io;
use std::mem::MaybeUninit;
use std::ops::Range;
use std::os::fd::OwnedFd;

use linux_raw_sys::general as linux;
use linux_raw_sys::ioctl::{UFFDIO_API, UFFDIO_CONTINUE, UFFDIO_REGISTER, UFFDIO_WAKE, UFFDIO_WRITEPROTECT};
use rustix::io::Errno;
use rustix::ioctl::{Updater, ioctl};
use rustix::mm::{self, Advice, UserfaultfdFlags};

use super::addresses::PAGE;
use super::error::Error;

const CONTINUE_MODE_DONTWAKE: u64 = 1;
const CONTINUE_MODE_WP: u64 = 2;
const WRITEPROTECT_MODE_WP: u64 = 1;
const WRITEPROTECT_MODE_DONTWAKE: u64 = 2;

/// What the host can do with a page without a fault.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Protection {
    /// Nothing.
    None,
    /// Read it.
    Read,
    /// Read and write it.
    Write,
}

/// An access that is being held up.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Fault {
    /// The start of its page.
    pub address: u64,
    /// What would let it go on.
    pub needs: Protection,
}

/// The source of this process's faults.
#[derive(Debug)]
pub struct Faults(OwnedFd);

impl Faults {
    /// Catches the accesses of system calls too, if this user may.
    pub fn open() -> Result<Self, Error> {
        Self::with_flags(UserfaultfdFlags::empty()).or_else(|_| Self::open_unprivileged())
    }

    /// Catches only the program's own instructions. A system call that meets a closed page fails with `EFAULT`.
    pub fn open_unprivileged() -> Result<Self, Error> {
        Self::with_flags(UserfaultfdFlags::from_bits_retain(linux::UFFD_USER_MODE_ONLY))
    }

    fn with_flags(flags: UserfaultfdFlags) -> Result<Self, Error> {
        let unavailable = |error: Errno| Error::NoFaults(error.into());
        // SAFETY: the descriptor affects no memory until some is registered.
        let faults = Self(unsafe { mm::userfaultfd(flags | UserfaultfdFlags::CLOEXEC) }.map_err(unavailable)?);
        let features = linux::UFFD_FEATURE_MINOR_SHMEM | linux::UFFD_FEATURE_WP_HUGETLBFS_SHMEM;
        let mut api = linux::uffdio_api { api: linux::UFFD_API.into(), features: features.into(), ioctls: 0 };
        // SAFETY: the request takes this structure.
        unsafe { ioctl(&faults.0, Updater::<UFFDIO_API, _>::new(&mut api)) }.map_err(unavailable)?;
        Ok(faults)
    }

    /// Waits for the next fault.
    pub(super) fn next(&self) -> io::Result<Fault> {
        let mut message = [MaybeUninit::<u8>::zeroed(); size_of::<linux::uffd_msg>()];
        rustix::io::retry_on_intr(|| rustix::io::read(&self.0, &mut message).map(drop))?;
        // SAFETY: any bytes are a message, and page faults are the only events that were asked for.
        let fault = unsafe { message.as_ptr().cast::<linux::uffd_msg>().read_unaligned().arg.pagefault };
        let writes = fault.flags & u64::from(linux::UFFD_PAGEFAULT_FLAG_WRITE) != 0;
        Ok(Fault { address: fault.address, needs: if writes { Protection::Write } else { Protection::Read } })
    }

    /// Lets the threads that wait for the page at `address` try again.
    pub(super) fn wake(&self, address: u64) -> io::Result<()> {
        let mut page = span(address..address + PAGE);
        // SAFETY: the request takes this structure.
        Ok(unsafe { ioctl(&self.0, Updater::<UFFDIO_WAKE, _>::new(&mut page)) }?)
    }

    /// Starts to catch the accesses to a new mapping, whose pages are all closed.
    pub(super) fn register(&self, range: Range<u64>) -> io::Result<()> {
        let mode =
            linux::UFFDIO_REGISTER_MODE_MISSING | linux::UFFDIO_REGISTER_MODE_MINOR | linux::UFFDIO_REGISTER_MODE_WP;
        let mut request = linux::uffdio_register { range: span(range), mode: mode.into(), ioctls: 0 };
        // SAFETY: the request takes this structure.
        Ok(unsafe { ioctl(&self.0, Updater::<UFFDIO_REGISTER, _>::new(&mut request)) }?)
    }

    /// Changes the protection of registered pages. Those that open must exist. Nobody is woken.
    ///
    /// # Safety
    /// `range` is in a registered mapping, which is shared, so that dropping its pages loses nothing.
    pub(super) unsafe fn change(&self, range: Range<u64>, from: Protection, to: Protection) -> io::Result<()> {
        match (from, to) {
            (_, Protection::None) => {
                let length = (range.end - range.start) as usize;
                // SAFETY: the caller's promise.
                Ok(unsafe { mm::madvise(range.start as *mut c_void, length, Advice::LinuxDontneedLocked) }?)
            }
            (Protection::None, _) => self.map(range, to),
            _ => {
                let mode = if to == Protection::Read { WRITEPROTECT_MODE_WP } else { WRITEPROTECT_MODE_DONTWAKE };
                let mut request = linux::uffdio_writeprotect { range: span(range), mode };
                // SAFETY: the request takes this structure.
                Ok(unsafe { ioctl(&self.0, Updater::<UFFDIO_WRITEPROTECT, _>::new(&mut request)) }?)
            }
        }
    }

    /// Enters pages in the page table, and passes over those that are there.
    fn map(&self, mut range: Range<u64>, protection: Protection) -> io::Result<()> {
        let mode = CONTINUE_MODE_DONTWAKE | if protection == Protection::Read { CONTINUE_MODE_WP } else { 0 };
        while !range.is_empty() {
            let mut request = linux::uffdio_continue { range: span(range.clone()), mode, mapped: 0 };
            // SAFETY: the request takes this structure.
            match unsafe { ioctl(&self.0, Updater::<UFFDIO_CONTINUE, _>::new(&mut request)) } {
                Ok(()) => break,
                Err(Errno::AGAIN) => range.start += request.mapped.max(0).cast_unsigned(),
                Err(Errno::EXIST) => range.start += PAGE,
                Err(error) => return Err(error.into()),
            }
        }
        Ok(())
    }
}

fn span(range: Range<u64>) -> linux::uffdio_range {
    linux::uffdio_range { start: range.start, len: range.end - range.start }
}
