//! What an engine knows of paged memory, beside its regions.

use std::collections::BTreeMap;
use std::ops::Range;

use super::paging::{Faults, Pinned, Runtime, Slabs};
use crate::plan::DeviceId;

/// What paging works with, once its self-test has passed.
#[derive(Clone, Copy, Debug)]
pub struct Pager {
    /// The runtime, which allocates on the calling thread's device.
    pub runtime: &'static dyn Runtime,
    /// Where the faults come from. Its owner has [`Engine::serve`](super::Engine::serve) called for each.
    pub faults: &'static Faults,
    /// The one device that holds paged memory.
    pub device: DeviceId,
}

#[derive(Debug, Default)]
pub(super) struct Paging {
    /// Whether all unfinished work has been checked for waiting, and all new work will be.
    pub is_watching: bool,
    pub pager: Option<Pager>,
    /// Why no memory is paged any more.
    pub stopped: Option<String>,
    pub slabs: Slabs,
    /// The sizes that were asked for, of the allocations that have a region each.
    pub large: BTreeMap<u64, u64>,
    /// The regions that have gone back to the host.
    pub returned: BTreeMap<u64, Pinned>,
}

impl Paging {
    /// Whether it matters what work may wait.
    pub fn is_wanted(&self) -> bool {
        self.is_watching && self.stopped.is_none()
    }

    /// Why paging has to stop before the work called `name` is queued on `device`, if it has.
    pub fn obstacle(&self, name: &str, device: DeviceId, may_wait: impl FnOnce() -> bool) -> Option<String> {
        if !self.is_wanted() {
            return None;
        }
        if self.pager.is_some_and(|pager| pager.device != device) {
            return Some(format!("{name} ran on a second device"));
        }
        may_wait().then(|| format!("{name} may wait for the host, as far as hipskip can tell"))
    }

    pub fn allocation(&self, address: u64) -> Option<Range<u64>> {
        let large = self.large.range(..=address).next_back().map(|(&start, &size)| start..start + size);
        large.filter(|range| range.contains(&address)).or_else(|| self.slabs.block(address))
    }
}
