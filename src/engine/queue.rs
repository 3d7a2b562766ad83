//! The part of a stream that a launch uses without the engine's lock.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use rustc_hash::FxHashMap;

use super::cache::{Launch, LaunchCache, Resolved};
use super::kernel::Kernel;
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

    /// Takes its lock. After a panic nothing is skipped, so whatever that left is good enough.
    #[inline(always)]
    pub fn lock(&self) -> MutexGuard<'_, QueueState> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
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

    /// The fast path, for a launch whose parts are all settled: has `submit` queue it, and does nothing else. Gives
    /// `None` if the launch needs more. `launches` are this queue's.
    #[inline(always)]
    pub fn repeat<E>(
        &self,
        launches: &mut Launches,
        launch: Launch<'_>,
        submit: impl FnOnce(&Resolved) -> Result<(), E>,
    ) -> Option<Result<(), E>> {
        let entry = launches.0.find_next(launch)?;
        if entry.last_quick_epoch < self.epoch.load(Ordering::Acquire) {
            return None;
        }
        let submitted = submit(&entry.resolved);
        if submitted.is_ok() {
            entry.position = self.advance().position;
            entry.launches += 1;
        }
        Some(submitted)
    }
}
