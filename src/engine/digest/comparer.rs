//! The way in: one device's comparisons, one at a time.

use std::mem;
use std::ops::Range;
use std::time::Instant;

use parking_lot::Mutex;

use super::comparison::{Comparison, Differences};
use super::hash::{BLOCK, Key};
use super::run;
use super::workspace::Workspace;
use crate::backend::{Device, Error, Result};
use crate::hip::Event;
use crate::plan::{Costs, overlap};

/// Compares ranges on one device, on a stream of its own. It takes nothing from the device until the first comparison.
#[derive(Debug, Default)]
pub struct Comparer {
    pub(super) workspace: Mutex<Workspace>,
    /// It has a lock of its own, so that calls which must not block can ask during a comparison.
    traces: Mutex<Traces>,
}

/// What the comparisons so far have left on the device.
#[derive(Debug, Default)]
struct Traces {
    /// The sizes of the workspace's allocations.
    allocations: Vec<u64>,
    /// The addresses that abandoned kernels may still read.
    abandoned: Range<u64>,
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
    /// `device` is the same in every call, and the caller does not hold `costs`. Both sides can be read, and the host's
    /// also written if it needs dirtying. Nothing changes the host's; if work is changing the device's, the answer is for
    /// some moment of that. After `None` or an error, the device's side stays mapped until any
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
        let patience = run::patience(&costs.lock(), request.len);
        // Whoever holds it may be a thread that did not survive a `fork`.
        let Some(mut workspace) = self.workspace.try_lock_for(patience) else { return Ok(None) };
        // SAFETY: the caller's promise.
        let found = unsafe { self.try_to_compare(&mut workspace, device, costs, request) };
        let allocations = &mut self.traces.lock().allocations;
        allocations.clear();
        allocations.extend(workspace.allocations());
        match found {
            Err(error) if !matches!(error, Error::Lost { .. }) => Ok(None),
            found => found,
        }
    }

    unsafe fn try_to_compare(
        &self,
        workspace: &mut Workspace,
        device: &dyn Device,
        costs: &Mutex<Costs>,
        request: Comparison<'_>,
    ) -> Result<Option<Differences>> {
        let Some(key) = Key::of_process() else { return Ok(None) };
        if !workspace.is_set_up() {
            let start = Instant::now();
            costs.lock().recount_cores();
            let patience = run::patience(&costs.lock(), 0);
            let result = workspace.set_up(device, key, patience);
            costs.lock().record_setup(start.elapsed());
            result?;
        }
        let Some(claim) = workspace.claim(device)? else { return Ok(None) };
        let addresses = request.device..request.device + request.len;
        // SAFETY: the caller's promise.
        let found = unsafe { run::compare(claim, key, costs, request) };
        self.traces.lock().abandoned = if matches!(found, Ok(Some(_))) { 0..0 } else { addresses };
        found
    }

    /// An event for kernels that a comparison gave up on, if they may still read `addresses`. Whatever unmaps device memory
    /// without waiting for the whole device has to follow it.
    ///
    /// # Errors
    /// The device's, if the event cannot be recorded or queried.
    pub fn abandoned_work(&self, device: &dyn Device, addresses: &Range<u64>) -> Result<Option<Event>> {
        if !overlap(&self.traces.lock().abandoned, addresses) {
            return Ok(None);
        }
        self.workspace.lock().abandoned_work(device)
    }

    /// The device memory that [`release`](Self::release) would give back, with each allocation rounded up to `granule`.
    pub fn device_bytes(&self, granule: u64) -> u64 {
        self.traces.lock().allocations.iter().map(|size| size.next_multiple_of(granule)).sum()
    }

    fn take_workspace(&self) -> Workspace {
        let mut workspace = self.workspace.lock();
        *self.traces.lock() = Traces::default();
        mem::take(&mut *workspace)
    }

    /// Gives everything back to the device, which may wait for all its work. All kept digests are lost. Says
    /// whether there was anything.
    pub fn release(&self, device: &dyn Device) -> bool {
        let workspace = self.take_workspace();
        let was_set_up = workspace.is_set_up();
        workspace.release(device);
        was_set_up
    }

    /// Drops all handles without using them, after a reset of the device. All kept digests are lost.
    pub fn forget(&self) {
        self.take_workspace();
    }
}
