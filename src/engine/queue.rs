//! The part of a stream that a launch uses without the engine's lock.

use std::ffi::c_void;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use rustc_hash::FxHashMap;
use rustix_futex_sync::{Mutex, MutexGuard};

use super::cache::{Entry, KernelKey, Launch, LaunchCache, Resolved};
use super::kernel::Kernel;
use crate::backend::Grid;
use crate::hip;
use crate::plan::{DeviceId, Stamp, StreamId};

/// What a stream of the program's is found by: its handle, and what gives HIP's special handles their meaning.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct StreamName {
    /// The handle.
    pub handle: hip::Stream,
    /// For the null stream and a per-thread stream, the current device; otherwise 0.
    pub device: DeviceId,
    /// For a per-thread stream, the thread's number; otherwise 0.
    pub thread: u32,
}

/// One stream's position and launches. It lives as long as its engine, and passes to a new stream once the work of the
/// old one has finished. It shares no cache line with another.
#[derive(Debug)]
#[repr(align(64))]
pub struct Queue {
    /// The stream's index.
    pub id: StreamId,
    position: AtomicU64,
    epoch: Arc<AtomicU64>,
    state: Mutex<QueueState>,
}

/// What a queue's lock guards.
#[derive(Debug, Default)]
pub struct QueueState {
    /// The name under which the program's launches may take the fast path. There is none while the stream may be
    /// capturing, or once it has gone.
    pub name: Option<StreamName>,
    /// The program's kernels that may take the fast path, by host stub or `hipFunction_t`. One that nothing needs to be
    /// known of has no analysis.
    pub kernels: FxHashMap<u64, Option<Arc<Kernel>>>,
    /// The launches that it has seen.
    pub launches: Launches,
}

/// The launches that a stream has seen.
#[derive(Debug, Default)]
pub struct Launches(pub(super) LaunchCache);

impl Queue {
    pub(super) fn new(id: StreamId, epoch: Arc<AtomicU64>) -> Self {
        Self { id, position: AtomicU64::new(0), epoch, state: Mutex::default() }
    }

    /// Takes its lock.
    #[inline(always)]
    pub fn lock(&self) -> MutexGuard<'_, QueueState> {
        self.state.lock()
    }

    /// Stamps work that has been queued already, so that a wait which begins after [`Self::end`] covers it.
    #[inline(always)]
    pub fn advance(&self) -> Stamp {
        Stamp { stream: self.id, position: self.position.fetch_add(1, Ordering::AcqRel) + 1 }
    }

    /// Its last work.
    pub fn end(&self) -> Stamp {
        Stamp { stream: self.id, position: self.position.load(Ordering::Acquire) }
    }

    /// The fast path: finds a launch whose parts are all settled, which needs nothing but to be queued. `launches` are this
    /// queue's.
    #[inline(always)]
    pub fn find_repeat<'a>(&'a self, launches: &'a mut Launches, launch: Launch<'_>) -> Option<Repeat<'a>> {
        self.if_quick(launches.0.find_next(launch)?)
    }

    /// A shortcut for arguments in the form of HIP's `kernelParams`. It finds only the launch that came next last time, once
    /// that has been [noted](Launches::expect_again).
    ///
    /// # Safety
    /// `params` has a pointer for each of the kernel's arguments, which is null or leads to a value of its size.
    #[inline(always)]
    pub unsafe fn find_expected<'a>(
        &'a self,
        launches: &'a mut Launches,
        kernel: KernelKey<'_>,
        grid: &Grid,
        params: *const *const c_void,
    ) -> Option<Repeat<'a>> {
        // SAFETY: the caller's promise.
        self.if_quick(unsafe { launches.0.find_expected(kernel, grid, params) }?)
    }

    #[inline(always)]
    fn if_quick<'a>(&'a self, entry: &'a mut Entry) -> Option<Repeat<'a>> {
        (entry.last_quick_epoch >= self.epoch.load(Ordering::Acquire)).then_some(Repeat { queue: self, entry })
    }
}

impl Launches {
    /// Notes the launch that [`Queue::find_repeat`] has just found, of whole workgroups of `kernel`. `handle` is the
    /// program's, if the kernel is.
    pub fn expect_again(&mut self, kernel: &Kernel, handle: Option<u64>) {
        self.0.expect_again(kernel, handle);
    }
}

/// A launch that may be handed straight to the runtime.
#[derive(Debug)]
pub struct Repeat<'a> {
    queue: &'a Queue,
    entry: &'a mut Entry,
}

impl Repeat<'_> {
    /// What it comes to.
    #[inline(always)]
    pub fn resolved(&self) -> &Resolved {
        &self.entry.resolved
    }

    /// Makes the HIP call that queues it.
    #[inline(always)]
    pub fn submit(self, call: impl FnOnce() -> hip::Status) -> hip::Status {
        let status = call();
        if status == hip::Status::SUCCESS {
            self.queued();
        }
        status
    }

    /// Records that it has been queued.
    #[inline(always)]
    pub fn queued(self) {
        self.entry.position = self.queue.advance().position;
        self.entry.launches += 1;
    }
}
