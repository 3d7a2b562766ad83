//! Making one range of host memory equal to another, and saying where it was not, at the speed of memory.

use std::ops::Range;
use std::ptr;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Mutex, PoisonError};

use crate::shim::system::helpers;

/// What one `memcmp` takes: enough to hide the call, and little enough to stay in cache if it has to be looked into.
const BLOCK: u64 = 32 << 10;
/// The smallest piece that is told apart.
const LINE: u64 = 64;
/// What a thread takes at a time.
const SHARE: u64 = 512 << 10;
/// Below this, waking a thread takes longer than it saves.
const SMALLEST_SHARED: u64 = 2 << 20;

/// Two ranges of host memory of the same length, which do not overlap. Offsets count from their starts.
#[derive(Clone, Copy, Debug)]
pub struct Pair {
    pub to: u64,
    pub from: u64,
}

/// Adds `piece` to sorted `pieces`, as part of the last one if at most `gap` bytes lie between.
pub fn push_joined(pieces: &mut Vec<Range<u64>>, piece: Range<u64>, gap: u64) {
    match pieces.last_mut() {
        Some(last) if piece.start <= last.end + gap => last.end = last.end.max(piece.end),
        _ => pieces.push(piece),
    }
}

impl Pair {
    /// # Safety
    /// Both sides are readable at `range`. They may hold padding that was never written, so no slice is made of them.
    unsafe fn differs(self, range: Range<u64>) -> bool {
        let (to, from) = ((self.to + range.start) as *const _, (self.from + range.start) as *const _);
        // SAFETY: the caller's promise.
        unsafe { libc::memcmp(to, from, (range.end - range.start) as usize) != 0 }
    }

    /// # Safety
    /// Both sides are valid at `range`.
    unsafe fn copy(self, range: Range<u64>) {
        let (to, from) = ((self.to + range.start) as *mut u8, (self.from + range.start) as *const u8);
        // SAFETY: the caller's promise.
        unsafe { ptr::copy_nonoverlapping(from, to, (range.end - range.start) as usize) }
    }

    /// # Safety
    /// Both sides are valid at `range`.
    unsafe fn update(self, range: Range<u64>, gap: u64, changed: &mut Vec<Range<u64>>) {
        for block in cut(range, BLOCK) {
            // SAFETY: the caller's promise.
            unsafe {
                if !self.differs(block.clone()) {
                    continue;
                }
                let mut at = block.start;
                while let Some(line) = cut(at..block.end, LINE).find(|line| self.differs(line.clone())) {
                    // Lines within the gap would be sent anyway, so only the furthest need be looked at.
                    let stride = gap.clamp(LINE, BLOCK / 8);
                    let probe = |end: u64| (end + stride - LINE).min(block.end)..(end + stride).min(block.end);
                    at = line.end;
                    while !probe(at).is_empty() && self.differs(probe(at)) {
                        at = probe(at).end;
                    }
                    self.copy(line.start..at);
                    push_joined(changed, line.start..at, gap);
                }
            }
        }
    }
}

/// `range` in parts of at most `size`.
pub fn cut(range: Range<u64>, size: u64) -> impl Iterator<Item = Range<u64>> {
    range.clone().step_by(size as usize).map(move |start| start..(start + size).min(range.end))
}

/// Copies `range`.
///
/// # Safety
/// Both sides are valid at `range`, and nothing else uses it meanwhile.
pub unsafe fn copy(pair: Pair, range: Range<u64>) {
    // SAFETY: the caller's promise.
    share(range, &|part| unsafe { pair.copy(part) });
}

/// Whether the two sides are equal at `range`.
///
/// # Safety
/// Both sides are readable at `range`, and nothing writes it meanwhile.
pub unsafe fn equal(pair: Pair, range: Range<u64>) -> bool {
    let equal = AtomicBool::new(true);
    share(range, &|part| {
        // SAFETY: the caller's promise.
        if equal.load(Ordering::Relaxed) && unsafe { pair.differs(part) } {
            equal.store(false, Ordering::Relaxed);
        }
    });
    equal.into_inner()
}

/// Copies what differs within `range`, and adds sorted pieces that hold all of that to `changed`.
///
/// # Safety
/// As for [`copy`].
pub unsafe fn update(pair: Pair, range: Range<u64>, gap: u64, changed: &mut Vec<Range<u64>>) {
    if range.end - range.start < SMALLEST_SHARED {
        // SAFETY: the caller's promise.
        return unsafe { pair.update(range, gap, changed) };
    }
    let found = Mutex::new(Vec::new());
    share(range, &|part| {
        let mut pieces = Vec::new();
        // SAFETY: the caller's promise.
        unsafe { pair.update(part, gap, &mut pieces) };
        if !pieces.is_empty() {
            found.lock().unwrap_or_else(PoisonError::into_inner).append(&mut pieces);
        }
    });
    let mut found = found.into_inner().unwrap_or_else(PoisonError::into_inner);
    found.sort_unstable_by_key(|piece| piece.start);
    found.into_iter().for_each(|piece| push_joined(changed, piece, gap));
}

/// Runs `work` on each part of `range` once. The calling thread takes parts too.
fn share(range: Range<u64>, work: &(dyn Fn(Range<u64>) + Sync)) {
    let length = range.end - range.start;
    if length < SMALLEST_SHARED {
        return work(range);
    }
    let next = AtomicU64::new(range.start);
    helpers::together((length / (2 * SHARE)) as usize - 1, &|| {
        let starts = std::iter::repeat_with(|| next.fetch_add(SHARE, Ordering::Relaxed));
        starts.take_while(|&start| start < range.end).for_each(|start| work(start..(start + SHARE).min(range.end)));
    });
}
