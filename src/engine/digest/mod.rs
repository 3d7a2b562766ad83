//! Finding the blocks in which a range of host memory and a range of device memory differ.
//!
//! The host hashes its side, and a built-in kernel hashes the device's and compares. Sixteen bytes cross the link for each
//! block, or none if the host's digests were [kept](KeptDigests), and one comes back for each block that differs. Two
//! different blocks have the same digest with a probability below 2^-121, which `hash.rs` shows.

mod hash;
mod helpers;
mod kept;
mod kernel;
mod run;
#[cfg(test)]
mod tests;
mod workspace;

use std::mem;
use std::ops::Range;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

#[doc(hidden)]
pub use self::hash::Key;
pub use self::kept::KeptDigests;
use self::workspace::Workspace;
use crate::backend::{Device, Error, Result};
use crate::hip::Event;
use crate::plan::{Costs, Outcome, length};

/// The bytes that one digest stands for.
pub const BLOCK: u64 = 4096;

/// Two ranges of equal length, at any alignment. Blocks count from their start, and the last may be short.
#[derive(Debug)]
pub struct Comparison<'a> {
    /// The host's side.
    pub host: *const u8,
    /// The device's side.
    pub device: u64,
    /// The bytes on each side.
    pub len: u64,
    /// The digests of the region that the host's side lies in, and its offset there, which is a multiple of [`BLOCK`].
    pub kept: Option<(&'a mut KeptDigests, u64)>,
}

/// What a comparison found.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Differences {
    /// The offsets that may differ, sorted and not touching. All other bytes are equal.
    pub ranges: Vec<Range<u64>>,
    /// How long finding them took. Under stated costs it is modelled.
    pub elapsed: Duration,
}

impl Differences {
    /// What confirming comes to once these ranges have moved.
    pub fn outcome(&self) -> Outcome {
        let moved = self.ranges.iter().map(length).sum();
        Outcome::Compared { elapsed: self.elapsed, moved, copies: self.ranges.len() as u64 }
    }
}

/// Compares ranges on one device, on a stream of its own. It takes nothing from the device until the first comparison.
#[derive(Debug, Default)]
pub struct Comparer {
    workspace: Mutex<Workspace>,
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

    /// Lets another region have the device memory of `kept`.
    pub fn recycle(&self, kept: KeptDigests) {
        // A table that no region refers to is free.
        drop(kept);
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
