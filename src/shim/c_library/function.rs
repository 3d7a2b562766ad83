//! What a hook does around its function.

use std::ffi::{CStr, c_void};
use std::mem;
use std::sync::OnceLock;

use super::bounce::{self, Flow};
use super::call::{Arguments, FAILED, Wanted};
use super::nested;
use crate::engine::paging::{addresses, peers};
use crate::shim::system::runtime::{self, Cached};
use crate::shim::system::{loaded, thread};

/// A thread may be cancelled in it, which unwinds.
pub type Target = unsafe extern "C-unwind" fn(u64, u64, u64, u64, u64, u64, u64) -> u64;

static GIVE_BACK: OnceLock<fn(Wanted, &'static str)> = OnceLock::new();

/// Names the function that gives memory back to the host. It is told the name of the call that needs that.
pub fn give_back_through(give_back: fn(Wanted, &'static str)) {
    GIVE_BACK.get_or_init(|| give_back);
}

/// What a function does with memory, besides using its plain pointers. Numbers are the places of arguments.
#[derive(Clone, Copy)]
pub enum Treatment {
    Nothing,
    /// It moves the bytes at `at`, as many as the next argument says, and returns how many it moved.
    Bytes {
        at: usize,
        flow: Flow,
    },
    /// It moves items at the first argument. Their size is at `size`, and their number follows it.
    Items {
        size: usize,
        flow: Flow,
    },
    /// It moves the bytes of the `iovec`s at the second argument, whose number follows.
    Vector(Flow),
    /// The same, to or from another process.
    Remote(Flow),
    /// It follows pointers that lie in structures.
    Nested(nested::Visit),
    /// It is `munmap`.
    Unmap,
    /// It is `syscall`.
    SystemCall,
}

pub struct Function {
    pub name: &'static str,
    pub symbol: &'static CStr,
    /// The places of its plain pointers.
    pub pointers: &'static [usize],
    pub treatment: Treatment,
    pub next: Cached,
}

impl Function {
    /// # Safety
    /// The arguments are the program's, for this function.
    #[inline(always)]
    pub unsafe fn call(&self, treatment: Treatment, arguments: Arguments) -> u64 {
        // Its memory may be all that was paged, or another process's.
        let always = match treatment {
            Treatment::Unmap | Treatment::Remote(_) => true,
            Treatment::SystemCall => arguments[0] == UNMAP,
            _ => false,
        };
        // SAFETY: the caller's promise.
        unsafe { if always || addresses::any() { self.treat(arguments) } else { self.forward(arguments) } }
    }

    /// # Safety
    /// The arguments are valid for this function.
    #[inline(always)]
    unsafe fn forward(&self, [a, b, c, d, e, f, g]: Arguments) -> u64 {
        let next = self.next.get(|| self.find()).unwrap_or(missing as *const c_void);
        // SAFETY: the caller's promise.
        unsafe { mem::transmute::<*const c_void, Target>(next)(a, b, c, d, e, f, g) }
    }

    #[cold]
    fn find(&self) -> Option<*const c_void> {
        loaded::up_to_c_library(self.symbol).or_else(|| runtime::next(self.symbol))
    }

    /// # Safety
    /// As for [`Self::call`].
    #[inline(never)]
    unsafe fn treat(&self, arguments: Arguments) -> u64 {
        for &place in self.pointers {
            self.give_back(Wanted::At(arguments[place]));
        }
        // SAFETY: the caller's promise, and a copy stands for the buffer that it replaces.
        unsafe {
            let forward = |arguments| self.forward(arguments);
            match self.treatment {
                Treatment::Nothing => forward(arguments),
                Treatment::Bytes { at, flow } => bounce::bytes(arguments, at, flow, forward),
                Treatment::Items { size, flow } => bounce::items(arguments, size, flow, forward),
                Treatment::Vector(flow) => bounce::vector(arguments, flow, forward),
                Treatment::Remote(flow) => self.remote(arguments, flow),
                Treatment::Nested(visit) => {
                    visit(&arguments, &|wanted| self.give_back(wanted));
                    forward(arguments)
                }
                Treatment::Unmap => self.unmap(arguments, 0),
                Treatment::SystemCall if arguments[0] == UNMAP => self.unmap(arguments, 1),
                Treatment::SystemCall => {
                    nested::system_call(&arguments, &|wanted| self.give_back(wanted));
                    forward(arguments)
                }
            }
        }
    }

    fn give_back(&self, wanted: Wanted) {
        if matches!(wanted, Wanted::At(address) if !addresses::contains(address)) {
            return;
        }
        // The runtime's own calls mean the device's side of an address.
        if let Some(give_back) = GIVE_BACK.get().filter(|_| !thread::with(|thread| thread.inside.get())) {
            give_back(wanted, self.name);
        }
    }

    /// `process_vm_readv` and `process_vm_writev`. Either can be made again with the same result.
    ///
    /// # Safety
    /// As for [`Self::call`].
    unsafe fn remote(&self, arguments: Arguments, flow: Flow) -> u64 {
        let [owner, _, _, remote, count, ..] = arguments;
        // SAFETY: the caller's promise.
        let attempt = || unsafe { bounce::vector(arguments, flow, |arguments| self.forward(arguments)) };
        // SAFETY: as above.
        let remote = unsafe { nested::vector(remote, count) };
        let ask = || peers::ask(owner as u32, remote.iter().map(|piece| piece.iov_base as u64)).is_ok();
        // Linux pins a page and writes it later, by when the owner may have uploaded it. So a writer asks first.
        if flow == Flow::FromMemory && addresses::any() {
            ask();
        }
        let moved = attempt();
        let error = errno::errno();
        let wanted = remote.iter().fold(0, |sum: u64, piece| sum.wrapping_add(piece.iov_len as u64));
        let met_closed_page = if moved == FAILED { error.0 == libc::EFAULT } else { moved < wanted };
        if met_closed_page && ask() {
            return attempt();
        }
        errno::set_errno(error);
        moved
    }

    /// Unmaps the range whose start and length are the arguments from `at` on, but for memory on its way to the host.
    ///
    /// # Safety
    /// As for [`Self::call`].
    unsafe fn unmap(&self, mut arguments: Arguments, at: usize) -> u64 {
        let unmapped = arguments[at]..arguments[at].saturating_add(arguments[at + 1]);
        let Some(kept) = addresses::spare(unmapped.clone()) else {
            // SAFETY: the caller's promise.
            return unsafe { self.forward(arguments) };
        };
        for rest in [unmapped.start..kept.start, kept.end..unmapped.end].into_iter().filter(|rest| !rest.is_empty()) {
            arguments[at] = rest.start;
            arguments[at + 1] = rest.end - rest.start;
            // SAFETY: it is a part of what the caller would unmap.
            unsafe { self.forward(arguments) };
        }
        0
    }
}

const UNMAP: u64 = libc::SYS_munmap.cast_unsigned();

/// Stands for a function that no loaded library has.
extern "C" fn missing() -> u64 {
    errno::set_errno(errno::Errno(libc::ENOSYS));
    FAILED
}
