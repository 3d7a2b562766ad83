//! The way in: one device's comparisons, one at a time.

use std::mem;
use std::time::Instant;

use parking_lot::Mutex;

use super::comparison::{Comparison, Differences};
use super::hash::{BLOCK, Key};
use super::run;
use super::workspace::Workspace;
use crate::backend::{Device, Error, Result};
use crate::hip::Event;
use crate::plan::Costs;

/// Compares ranges on one device, on a stream of its own. It takes nothing from the device until the first comparison.
#[derive(Debug, Default)]
pub struct Comparer {
    pub(super) workspace: Mutex<Workspace>,
}

impl Comparer {
    /// Finds the blocks that differ, and gives `costs` its timings. If a trial on a few blocks of a long range shows that
    /// comparing would lose time, the whole range is said to differ.
    ///
    /// `None` means that everything has to be copied: the device has no kernel or no memory, a call failed, or the kernel
    /// did not run in time. It never waits for other work of the device.
    ///
    /// # Errors
    /// [`Error::Lost`] alone.
    ///
    /// # Panics
    /// If the range does not start a block of the kept digests' region, or runs past its end.
    ///
    /// # Safety
    /// `device` is the same in every call, and the caller does not hold `costs`. Both sides can be read, and the work that
    /// writes them is over. After `None` or an error, the device's side stays mapped until any
    /// [abandoned work](Self::abandoned_work) is over; `hipFree` sees to that, since it waits for the whole device.
    pub unsafe fn compare(
        &self,
        device: &dyn Device,
        costs: &Mutex<Costs>,
        request: Comparison<'_>,
    ) -> Result<Option<Differences>> {
        if let Some((kept, offset)) = &request.kept {
            assert!(offset.is_multiple_of(BLOCK) && offset + request.len <= kept.region_size());
        }
        if request.len == 0 {
            return Ok(Some(Differences::default()));
        }
        // SAFETY: the caller's promise.
        match unsafe { self.try_to_compare(device, costs, request) } {
            Err(error) if !matches!(error, Error::Lost { .. }) => Ok(None),
            result => result,
        }
    }

    unsafe fn try_to_compare(
        &self,
        device: &dyn Device,
        costs: &Mutex<Costs>,
        request: Comparison<'_>,
    ) -> Result<Option<Differences>> {
        let patience = run::patience(&costs.lock(), request.len);
        // Whoever holds it may be a thread that did not survive a `fork`.
        let Some(mut workspace) = self.workspace.try_lock_for(patience) else { return Ok(None) };
        let Some(key) = Key::of_process() else { return Ok(None) };
        if !workspace.is_set_up() {
            let start = Instant::now();
            let result = workspace.set_up(device, key);
            costs.lock().record_setup(start.elapsed());
            result?;
        }
        match workspace.claim(device)? {
            // SAFETY: the caller's promise.
            Some(claim) => unsafe { run::compare(claim, key, costs, request) },
            None => Ok(None),
        }
    }

    /// An event for kernels that a comparison gave up on, if they may still read its range. Whatever unmaps device memory
    /// without waiting for the whole device has to follow it.
    ///
    /// # Errors
    /// The device's, if the event cannot be recorded or queried.
    pub fn abandoned_work(&self, device: &dyn Device) -> Result<Option<Event>> {
        self.workspace.lock().abandoned_work(device)
    }

    /// The device memory that [`release`](Self::release) would give back, with each allocation rounded up to `granule`.
    pub fn device_bytes(&self, granule: u64) -> u64 {
        self.workspace.lock().device_bytes(granule)
    }

    /// Gives everything back to the device, which may wait for all its work. All kept digests are lost. Says
    /// whether there was anything.
    pub fn release(&self, device: &dyn Device) -> bool {
        let workspace = mem::take(&mut *self.workspace.lock());
        let was_set_up = workspace.is_set_up();
        workspace.release(device);
        was_set_up
    }

    /// Drops all handles without using them, after a reset of the device. All kept digests are lost.
    pub fn forget(&self) {
        *self.workspace.lock() = Workspace::default();
    }
}
