//! Which addresses are paged. Looking takes no lock and allocates nothing, since the C library's hooks look from
//! anywhere: a signal handler, an allocator, or a child between `fork` and `exec`.

use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering};

use parking_lot::Mutex;

/// The unit of protection, in bytes.
pub const PAGE: u64 = 4096;

const PAGES_IN_LEAF: u64 = 1 << 20;
/// Enough for the 47 bits that Linux gives a program that does not ask for more.
const LEAVES: usize = ((1 << 47) / PAGE / PAGES_IN_LEAF) as usize;

/// A bit for each page. A leaf is never freed.
static BITS: [OnceLock<Box<[AtomicU64]>>; LEAVES] = [const { OnceLock::new() }; LEAVES];
static RANGES: AtomicUsize = AtomicUsize::new(0);

/// Whether any memory is paged.
#[inline]
pub fn any() -> bool {
    RANGES.load(Ordering::Relaxed) != 0
}

/// Whether `address` is in paged memory.
#[inline]
pub fn contains(address: u64) -> bool {
    if !any() {
        return false;
    }
    let page = address / PAGE;
    let leaf = BITS.get((page / PAGES_IN_LEAF) as usize).and_then(OnceLock::get);
    leaf.is_some_and(|leaf| leaf[word_of(page)].load(Ordering::Acquire) & bit_of(page) != 0)
}

/// For the child of a `fork`, which inherits no paged memory.
pub fn forget_all() {
    RANGES.store(0, Ordering::Relaxed);
}

pub(super) fn insert(range: Range<u64>) {
    for page in range.start / PAGE..range.end / PAGE {
        word(page).fetch_or(bit_of(page), Ordering::Release);
    }
    RANGES.fetch_add(1, Ordering::Release);
}

pub(super) fn remove(range: Range<u64>) {
    for page in range.start / PAGE..range.end / PAGE {
        word(page).fetch_and(!bit_of(page), Ordering::Release);
    }
    RANGES.fetch_sub(1, Ordering::Release);
}

fn word(page: u64) -> &'static AtomicU64 {
    let empty = || (0..PAGES_IN_LEAF / 64).map(|_| AtomicU64::new(0)).collect();
    &BITS[(page / PAGES_IN_LEAF) as usize].get_or_init(empty)[word_of(page)]
}

fn word_of(page: u64) -> usize {
    (page % PAGES_IN_LEAF / 64) as usize
}

fn bit_of(page: u64) -> u64 {
    1 << (page % 64)
}

static KEPT_START: AtomicU64 = AtomicU64::new(0);
static KEPT_END: AtomicU64 = AtomicU64::new(0);
static SPARED: AtomicBool = AtomicBool::new(false);

/// Runs `free`, which would unmap `range`, and keeps the range mapped. Returns whether [`spare`] was asked about it.
pub(super) fn keeping(range: Range<u64>, free: impl FnOnce()) -> bool {
    static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());
    let _turn = ONE_AT_A_TIME.lock();
    KEPT_START.store(range.start, Ordering::SeqCst);
    KEPT_END.store(range.end, Ordering::SeqCst);
    free();
    KEPT_END.store(0, Ordering::SeqCst);
    SPARED.swap(false, Ordering::SeqCst)
}

/// The part of `unmapped` that `munmap` must leave alone, because it is on its way back to the host.
#[inline]
pub fn spare(unmapped: Range<u64>) -> Option<Range<u64>> {
    let end = KEPT_END.load(Ordering::SeqCst);
    let start = KEPT_START.load(Ordering::SeqCst);
    // The second look makes sure that both ends are of one range.
    let covered = start < end && unmapped.start <= start && end <= unmapped.end;
    if !covered || KEPT_END.load(Ordering::SeqCst) != end {
        return None;
    }
    SPARED.store(true, Ordering::SeqCst);
    Some(start..end)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_range_is_known_to_the_byte_also_across_leaves() {
        let edge = 3 * PAGES_IN_LEAF * PAGE;
        let range = edge - 70 * PAGE..edge + PAGE;
        insert(range.clone());
        let probes = [range.start - 1, range.start, edge - 1, edge, range.end - 1, range.end, u64::MAX];
        assert_eq!(probes.map(contains), [false, true, true, true, true, false, false]);
        remove(range);
        assert_eq!(probes.map(contains), [false; 7]);
    }
}
