//! The device, and whether it can still be trusted.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

use crate::backend::{self, Device};
use crate::launch::{Error, Result};

/// The last epoch of a launch that depends only on its own buffers. Only the loss of the device lies beyond it.
pub(super) const FOREVER: u64 = u64::MAX - 1;

#[derive(Debug)]
pub(in crate::launch) struct Link {
    pub device: Arc<dyn Device>,
    /// Grows whenever an address may have changed its meaning: memory has come, a buffer's address has got out, or
    /// a table of pointers has changed.
    epoch: AtomicU64,
    lost: OnceLock<backend::Error>,
}

impl Link {
    pub(super) fn new(device: Arc<dyn Device>) -> Self {
        Self { device, epoch: AtomicU64::new(1), lost: OnceLock::new() }
    }

    #[inline]
    pub(super) fn epoch(&self) -> u64 {
        self.epoch.load(Ordering::Acquire)
    }

    pub fn next_epoch(&self) {
        let _ = self.epoch.fetch_update(Ordering::Release, Ordering::Relaxed, |epoch| epoch.checked_add(1));
    }

    /// Fails once the device is lost. Whatever it answers from then on, work that was queued may never have run.
    pub(super) fn health(&self) -> Result<()> {
        self.lost.get().map_or(Ok(()), |error| Err(error.clone().into()))
    }

    /// Makes a call on a device that is not lost.
    pub fn call<T>(&self, call: impl FnOnce(&dyn Device) -> backend::Result<T>) -> Result<T> {
        self.health()?;
        call(&*self.device).map_err(|error| self.failed(error))
    }

    #[cold]
    pub fn failed(&self, error: backend::Error) -> Error {
        if matches!(error, backend::Error::Lost { .. }) {
            self.lost.get_or_init(|| error.clone());
            self.epoch.store(u64::MAX, Ordering::Release);
        }
        error.into()
    }
}
