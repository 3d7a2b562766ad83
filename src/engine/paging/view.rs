//! The host's side of one paged allocation.

use std::ffi::c_void;
use std::fmt::Debug;
use std::ops::Range;
use std::{io, mem, ptr};

use rangemap::RangeMap;
use rustix::mm::{self, Advice, MapFlags, MremapFlags, ProtFlags};

use super::addresses::{self, PAGE};
use super::error::{Error, fatal, persist};
use super::faults::{Fault, Faults, Protection};
use super::runs::Runs;
use crate::backend;

/// What paging needs of a GPU's runtime.
///
/// # Safety
/// Each method does what the HIP function of its kind does, and has finished when it returns. A caller passes only
/// memory that is what the method takes it for, and that no queued work uses.
#[allow(clippy::missing_safety_doc, reason = "one contract, stated on the trait, covers every method")]
pub unsafe trait Runtime: Debug + Sync {
    /// Allocates device memory, and reserves its addresses on the host.
    fn allocate(&self, size: u64) -> backend::Result<u64>;

    /// The bytes of device memory that are free, and that there are.
    fn memory(&self) -> backend::Result<(u64, u64)>;

    /// Frees device memory, and unmaps its addresses on the host.
    unsafe fn free(&self, address: u64) -> backend::Result<()>;

    /// Pins host memory for all devices, and returns the address by which kernels reach it.
    unsafe fn register(&self, address: u64, size: u64) -> backend::Result<u64>;

    /// Undoes [`Self::register`].
    unsafe fn unregister(&self, address: u64) -> backend::Result<()>;

    /// Copies between any two kinds of memory.
    unsafe fn copy(&self, to: u64, from: u64, size: u64) -> backend::Result<()>;

    /// Zeroes device memory.
    unsafe fn zero(&self, address: u64, size: u64) -> backend::Result<()>;
}

/// A device allocation with a mirror laid over its addresses. Ranges count from its start.
///
/// It decides nothing and takes no lock. Its owner opens pages only while the alias holds their newest bytes.
#[derive(Debug)]
pub struct View {
    faults: &'static Faults,
    address: u64,
    alias: Mapping,
    pages: RangeMap<u64, Protection>,
    reads: Runs,
    writes: Runs,
}

impl View {
    /// Allocates whole pages, more than [`LARGEST_BLOCK`](super::LARGEST_BLOCK) bytes of them. The host's side holds
    /// zeros, and takes no memory until it is used. Every page is closed.
    pub fn allocate(runtime: &dyn Runtime, faults: &'static Faults, size: u64) -> Result<Self, Error> {
        let address = runtime.allocate(size)?;
        // SAFETY: the allocation is new, so nothing else uses its addresses.
        let alias = unsafe { Self::mirror(faults, address..address + size) }.inspect_err(|_| {
            // SAFETY: as above. The first error is the one to tell.
            let _ = unsafe { runtime.free(address) };
        })?;
        addresses::insert(address..address + size);
        let pages = RangeMap::from_iter([(0..size, Protection::None)]);
        Ok(Self { faults, address, alias, pages, reads: Runs::default(), writes: Runs::default() })
    }

    /// # Safety
    /// `range` is a device allocation that nothing uses.
    unsafe fn mirror(faults: &Faults, range: Range<u64>) -> Result<Mapping, Error> {
        if !range.start.is_multiple_of(PAGE) {
            return Err(Error::SelfTest("a device allocation does not start on a page"));
        }
        let size = range.end - range.start;
        let alias = Mapping::new(size, MapFlags::SHARED)?;
        // SAFETY: the caller's promise, and the alias is new.
        unsafe {
            // A child could not fault, and would share the pages. The second mapping inherits the advice.
            mm::madvise(alias.start(), size as usize, Advice::LinuxDontFork).map_err(io::Error::from)?;
            alias.map_again(range.start)?;
            faults.register(range.clone()).map_err(Error::NoFaults)?;
        }
        Ok(alias)
    }

    /// The addresses that the program and its kernels use.
    pub fn range(&self) -> Range<u64> {
        self.address..self.address + self.alias.size
    }

    /// The mapping of the host's bytes that is never protected, and that its owner may pin.
    pub fn alias(&self) -> u64 {
        self.alias.address
    }

    /// Leaves the host at most `limit` on the pages that `range` touches. Once it returns, no other thread can exceed
    /// that. It makes no system call if nothing changes.
    pub fn restrict(&mut self, range: Range<u64>, limit: Protection) {
        let range = range.start / PAGE * PAGE..range.end.next_multiple_of(PAGE);
        if self.change(range.clone(), limit, |now| now > limit).unwrap_or_else(|error| fatal(error)) {
            self.writes.forget(range.clone());
            if limit == Protection::None {
                self.reads.forget(range);
            }
        }
    }

    /// The pages to open for `fault`, no further than those that `within` touches. There are none if its page is open:
    /// another thread's fault came first, or Linux has taken the page out of the page table, and it is now put back.
    pub fn run(&mut self, fault: Fault, within: Range<u64>) -> Option<Range<u64>> {
        let page = fault.address - self.address;
        let (alike, &now) = self.pages.get_key_value(&page)?;
        if now >= fault.needs {
            self.change_pages(page..page + PAGE, Protection::None, now).unwrap_or_else(|error| fatal(error));
            return None;
        }
        let start = (within.start / PAGE * PAGE).clamp(alike.start, page);
        let end = within.end.next_multiple_of(PAGE).clamp(page + PAGE, alike.end);
        Some(self.runs(fault.needs).choose(page, start..end))
    }

    /// Gives the host at least `protection` on a run of whole pages.
    pub fn open(&mut self, run: Range<u64>, protection: Protection) -> io::Result<()> {
        self.change(run.clone(), protection, |now| now < protection)?;
        self.runs(protection).note(run);
        Ok(())
    }

    fn runs(&mut self, protection: Protection) -> &mut Runs {
        if protection == Protection::Write { &mut self.writes } else { &mut self.reads }
    }

    /// Sets the protection of the pages whose present one is `chosen`, and says whether there were any.
    fn change(&mut self, range: Range<u64>, to: Protection, chosen: impl Fn(Protection) -> bool) -> io::Result<bool> {
        let pieces = self.pages.overlapping(&range).filter(|(_, now)| chosen(**now));
        let pieces = pieces.map(|(piece, &now)| (piece.start.max(range.start)..piece.end.min(range.end), now));
        let pieces: Vec<_> = pieces.filter(|(piece, _)| !piece.is_empty()).collect();
        for (piece, now) in &pieces {
            self.change_pages(piece.clone(), *now, to)?;
            self.pages.insert(piece.clone(), to);
        }
        Ok(!pieces.is_empty())
    }

    fn change_pages(&self, range: Range<u64>, from: Protection, to: Protection) -> io::Result<()> {
        let length = (range.end - range.start) as usize;
        // SAFETY: the pages are this view's, and making them exist changes none of their bytes.
        unsafe {
            if from == Protection::None {
                mm::madvise(self.alias.start().byte_add(range.start as usize), length, Advice::LinuxPopulateRead)?;
            }
            self.faults.change(self.address + range.start..self.address + range.end, from, to)
        }
    }

    /// Stops catching accesses, before the device allocation is freed. That unmaps its addresses.
    pub fn retire(&self) {
        addresses::remove(self.range());
    }

    /// Turns the addresses into pinned host memory with the alias's bytes, and frees the device's side. Other threads
    /// may go on using the addresses: they are never unmapped, and a write meanwhile waits as a fault does.
    ///
    /// After an error the host can still use the memory, but kernels cannot.
    ///
    /// # Safety
    /// The alias holds the newest bytes, and no work uses the allocation or is queued until this returns. The
    /// view is then of no use but for its alias.
    pub unsafe fn give_back(&mut self, runtime: &dyn Runtime) -> Result<Pinned, Error> {
        let size = self.alias.size;
        self.restrict(0..size, Protection::Read);
        let private = Mapping::new(size, MapFlags::PRIVATE | MapFlags::POPULATE).unwrap_or_else(|error| fatal(error));
        // SAFETY: both mappings have this size, and nothing can write to either. Moving one is a single step for all
        // threads, and what it replaces holds the same bytes.
        let moved = unsafe {
            ptr::copy_nonoverlapping(self.alias.start().cast::<u8>(), private.start().cast(), size as usize);
            private.move_to(self.address)
        };
        let memory = moved.unwrap_or_else(|error| fatal(error));
        self.retire();

        let mut freed = Ok(());
        // SAFETY: the caller's promise.
        let kept = addresses::keeping(self.range(), || freed = persist(|| unsafe { runtime.free(self.address) }));
        // The addresses must stay for the program, or else are no longer this process's to unmap.
        let memory = mem::ManuallyDrop::new(memory);
        freed?;
        if !kept {
            return Err(Error::SelfTest("hipFree does not release a device allocation's addresses through munmap"));
        }
        // SAFETY: the addresses are mapped, and the runtime no longer knows them.
        if persist(|| unsafe { runtime.register(self.address, size) })? != self.address {
            return Err(Error::SelfTest("kernels reach registered host memory at another address than the host"));
        }
        Ok(Pinned(mem::ManuallyDrop::into_inner(memory)))
    }
}

/// Memory that has gone back to the host, where kernels reach it over the link.
#[derive(Debug)]
pub struct Pinned(Mapping);

impl Pinned {
    /// Frees it.
    ///
    /// # Safety
    /// Nothing uses the memory, or will again.
    pub unsafe fn free(self, runtime: &dyn Runtime) -> backend::Result<()> {
        // SAFETY: the caller's promise.
        unsafe { runtime.unregister(self.0.address) }
    }
}

/// Anonymous memory, which holds no file descriptor.
#[derive(Debug)]
struct Mapping {
    address: u64,
    size: u64,
}

impl Mapping {
    fn new(size: u64, flags: MapFlags) -> io::Result<Self> {
        let protection = ProtFlags::READ | ProtFlags::WRITE;
        // SAFETY: Linux chooses addresses that are free.
        let start = unsafe { mm::mmap_anonymous(ptr::null_mut(), size as usize, protection, flags) }?;
        Ok(Self { address: start as u64, size })
    }

    fn start(&self) -> *mut c_void {
        self.address as *mut c_void
    }

    /// Maps the same shared pages at `address` too, which an old size of 0 asks for.
    ///
    /// # Safety
    /// What is mapped there may be replaced.
    unsafe fn map_again(&self, address: u64) -> io::Result<()> {
        // SAFETY: the caller's promise.
        unsafe { mm::mremap_fixed(self.start(), 0, self.size as usize, MremapFlags::MAYMOVE, address as _) }?;
        Ok(())
    }

    /// # Safety
    /// As for [`Self::map_again`].
    unsafe fn move_to(mut self, address: u64) -> io::Result<Self> {
        let size = self.size as usize;
        // SAFETY: the caller's promise.
        unsafe { mm::mremap_fixed(self.start(), size, size, MremapFlags::MAYMOVE, address as _) }?;
        self.address = address;
        Ok(self)
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: the mapping is this value's alone.
        let _ = unsafe { mm::munmap(self.start(), self.size as usize) };
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicBool, Ordering};
    use std::thread;

    use super::super::testing::{Array, WORDS};
    use super::*;

    #[test]
    fn each_side_sees_what_the_other_wrote() {
        let array = Array::new();
        for round in 1..4 {
            array.words()[WORDS / 2].fetch_add(10, Ordering::Relaxed);
            array.add_on_device(1);
            assert_eq!(array.words()[WORDS - 1].load(Ordering::Relaxed), round);
            assert_eq!(array.words()[WORDS / 2].load(Ordering::Relaxed), 11 * round);
        }
    }

    #[test]
    fn a_write_after_a_read_is_caught_too() {
        let array = Array::new();
        array.add_on_device(1);
        assert_eq!(array.words()[0].load(Ordering::Relaxed), 1);
        array.words()[0].store(5, Ordering::Relaxed);
        assert_eq!(array.faults(), 2);
        array.add_on_device(1);
        assert_eq!(array.words()[0].load(Ordering::Relaxed), 6);
    }

    #[test]
    fn a_page_that_linux_took_out_of_the_page_table_comes_back() {
        let array = Array::new();
        array.words()[0].store(5, Ordering::Relaxed);
        // SAFETY: the page is shared memory, so it keeps its bytes.
        unsafe { mm::madvise(array.address() as _, PAGE as usize, Advice::LinuxDontNeed) }.unwrap();
        assert_eq!(array.words()[0].load(Ordering::Relaxed), 5);
    }

    #[test]
    fn no_write_is_lost_while_pages_close_and_memory_goes_back_to_the_host() {
        let array = Array::new();
        let stop = AtomicBool::new(false);
        let count = |first: usize| {
            let mut passes = 0;
            while !stop.load(Ordering::Relaxed) {
                for word in array.words()[first..].iter().step_by(4099) {
                    word.fetch_add(1, Ordering::Relaxed);
                }
                passes += 1;
            }
            passes
        };
        let passes = thread::scope(|scope| {
            let threads = [0, 1, 2, 3].map(|first| scope.spawn(move || count(first)));
            for _ in 0..20 {
                let seen = array.faults();
                array.add_on_device(1);
                while array.faults() == seen {
                    thread::yield_now();
                }
            }
            array.give_back();
            stop.store(true, Ordering::Relaxed);
            threads.map(|thread| thread.join().unwrap())
        });
        assert!(!addresses::contains(array.address()));
        for (index, word) in array.words().iter().enumerate() {
            assert_eq!(word.load(Ordering::Relaxed), 20 + passes.get(index % 4099).unwrap_or(&0));
        }
    }
}
