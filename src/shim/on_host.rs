//! How much ordinary managed memory there is while kernels run, for the summary's suggestion to page it.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::config::CONFIG;
use super::{journal, paging, process};
use crate::plan::Region;

/// The sizes by address, and their sum.
struct OnHost {
    sizes: BTreeMap<u64, u64>,
    bytes: u64,
}

static ON_HOST: Mutex<OnHost> = Mutex::new(OnHost { sizes: BTreeMap::new(), bytes: 0 });
/// There is more of it than at the last launch.
static HAS_GROWN: AtomicBool = AtomicBool::new(false);

fn on_host() -> MutexGuard<'static, OnHost> {
    ON_HOST.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Follows a call of `hipMallocManaged` that the runtime has served.
pub fn note_allocated(region: &Region) {
    if CONFIG.managed || !journal::is_wanted() || paging::needless(region.device).is_some() {
        return;
    }
    let mut on_host = on_host();
    on_host.sizes.insert(region.addresses.start, region.size());
    on_host.bytes += region.size();
    drop(on_host);
    if !HAS_GROWN.swap(true, Ordering::Relaxed) {
        // The fast path would not come to `note_launch`.
        process::start().forget_launches();
    }
}

/// Comes before any memory is freed.
pub fn note_freed(start: u64) {
    if !journal::is_wanted() {
        return;
    }
    let mut on_host = on_host();
    on_host.bytes -= on_host.sizes.remove(&start).unwrap_or(0);
}

/// Comes before a launch that does not take the fast path.
pub fn note_launch() {
    if HAS_GROWN.load(Ordering::Relaxed) && HAS_GROWN.swap(false, Ordering::Relaxed) {
        let bytes = on_host().bytes;
        journal::lock().note_managed_on_host(bytes);
    }
}
