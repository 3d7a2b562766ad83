//! One comparison: a trial on a few blocks, and then passes over all of them.

use std::iter;
use std::ops::Range;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::comparison::{Comparison, Differences};
use super::hash::{BLOCK, Digest, Key};
use super::host::Host;
use super::kernel;
use super::team::Team;
use super::workspace::{Claim, Expected, Pass, WINDOW_BLOCKS};
use crate::backend::Result;
use crate::plan::{Costs, Direction, RangeSet};

const WINDOW: u64 = WINDOW_BLOCKS as u64 * BLOCK;
/// The device works on one pass while the host hashes the next, and is taken to be this many times as fast.
const DEVICE_LEAD: u64 = 8;
/// The device's time for fewer bytes is not worth hiding at the price of another launch.
const SHORTEST_OVERLAPPED: u64 = 24 << 20;
/// Hashing this much again takes about as long as another launch.
const SHORTEST_KEPT_PASS: u64 = 64 * BLOCK;
const TRIAL_BLOCKS: u64 = 32;
/// A trial is made when hashing everything would take this many times as long.
const TRIAL_RATIO: u32 = 8;
/// How long the kernel may take to start.
const PATIENCE: Duration = Duration::from_millis(1);
/// Stated costs say nothing of real time, and results under them must not depend on it.
const MODELLED_PATIENCE: Duration = Duration::from_secs(10);

/// A comparison in progress. Ranges are offsets from its start.
pub struct Run<'a> {
    claim: Claim<'a>,
    key: &'a Key,
    team: Team,
    costs: &'a Mutex<Costs>,
    host: Host,
    device: u64,
    len: u64,
    /// The address of the first block's kept digest.
    table: Option<u64>,
    /// What the host has to hash.
    unhashed: RangeSet,
    /// The time that the cost model gives for the steps so far.
    modelled: Duration,
}

fn digests_size(bytes: u64) -> u64 {
    bytes / BLOCK * size_of::<Digest>() as u64
}

fn blocks_in(range: &Range<u64>) -> usize {
    (range.end - range.start).div_ceil(BLOCK) as usize
}

/// `range` in passes that get shorter, since nothing hides the device's time for the last one.
fn overlapped(range: Range<u64>) -> impl Iterator<Item = Range<u64>> {
    let pass_from = move |start: u64| {
        let rest = range.end - start;
        let size = if rest < SHORTEST_OVERLAPPED { rest } else { (rest - rest / DEVICE_LEAD).next_multiple_of(BLOCK) };
        (size > 0).then_some(start..start + size)
    };
    iter::successors(pass_from(range.start), move |pass| pass_from(pass.end))
}

/// How long to wait for passes over `bytes`, or for another thread's comparison.
pub fn patience(costs: &Costs, bytes: u64) -> Duration {
    if costs.is_modelled() { MODELLED_PATIENCE } else { PATIENCE + costs.copy_time(Direction::Upload, bytes) }
}

/// Compares the two sides of `request`, unless the device does not answer.
///
/// # Safety
/// As for [`Comparer::compare`](super::Comparer::compare).
pub unsafe fn compare(
    mut claim: Claim<'_>,
    key: &Key,
    costs: &Mutex<Costs>,
    request: Comparison<'_>,
) -> Result<Option<Differences>> {
    let start = Instant::now();
    let Comparison { host, needs_dirtying, device, len, mut kept } = request;
    // SAFETY: the caller's promise, and it is not kept beyond this call.
    let host = unsafe { Host::new(host, len, needs_dirtying) };
    let mut unhashed = RangeSet::from_iter(Some(0..len));
    let mut table = None;
    if let Some((kept, offset)) = &mut kept {
        let offset = *offset;
        table = Some(claim.table_for(kept)? + digests_size(offset));
        let missing = kept.missing(offset..offset + len, SHORTEST_KEPT_PASS);
        unhashed = missing.ranges().map(|range| range.start - offset..range.end - offset).collect();
        // Their places in the table are about to be written, by passes that may be abandoned.
        for range in missing.ranges() {
            kept.forget(range);
        }
    }

    let threads = costs.lock().hashing_threads(unhashed.bytes());
    let team = Team::of(threads);
    let mut run = Run { claim, key, team, costs, host, device, len, table, unhashed, modelled: Duration::ZERO };
    run.claim.acquire()?;
    let Some(is_promising) = run.trial()? else { return Ok(None) };
    let mut ranges = Vec::new();
    if is_promising {
        for range in run.unhashed.gaps(0..len) {
            host.dirty_if_needed(&range);
        }
        for start in (0..len).step_by(WINDOW as usize) {
            let window = start..len.min(start + WINDOW);
            if !run.compare_window(window, &mut ranges)? {
                return Ok(None);
            }
        }
        if let Some((kept, offset)) = kept {
            kept.remember(offset..offset + len);
        }
    } else {
        ranges.push(0..len);
    }
    let elapsed = if costs.lock().is_modelled() { run.modelled } else { start.elapsed() };
    Ok(Some(Differences { ranges, elapsed }))
}

impl Run<'_> {
    fn device_bytes(&self, range: &Range<u64>) -> Range<u64> {
        self.device + range.start..self.device + range.end
    }

    /// Whether comparing everything is likely to pay, going by a few blocks. `None` if the device does not answer.
    fn trial(&mut self) -> Result<Option<bool>> {
        let costs = self.costs.lock();
        let hashing = costs.hashing_time(self.unhashed.bytes());
        let trial_time = costs.confirm_time(TRIAL_BLOCKS * BLOCK, TRIAL_BLOCKS * BLOCK);
        let patience = patience(&costs, 0);
        drop(costs);
        if hashing < TRIAL_RATIO * trial_time || self.len < 4 * TRIAL_BLOCKS * BLOCK {
            return Ok(Some(true));
        }

        // An odd distance does not keep meeting the same part of rows whose length is a power of two.
        let distance = (self.len / BLOCK / TRIAL_BLOCKS - 1) | 1;
        let pitch = distance * BLOCK;
        let first = distance / 2 * BLOCK;
        let slots = 0..TRIAL_BLOCKS as usize;
        for slot in slots.clone() {
            let start = first + slot as u64 * pitch;
            let digest = self.key.digest(self.host.bytes(start..start + BLOCK));
            // SAFETY: no pass has been queued.
            unsafe { self.claim.digests(slots.clone())[slot] = digest };
        }
        let bytes = self.device_bytes(&(first..first + (TRIAL_BLOCKS - 1) * pitch + BLOCK));
        // SAFETY: the blocks lie in the range.
        unsafe { self.claim.launch(&Pass { bytes, pitch, slot: 0, expected: Expected::Sent { keep_at: None } }) }?;
        if !self.claim.finishes_within(patience)? {
            return Ok(None);
        }
        self.modelled += trial_time;

        // SAFETY: the pass is over.
        let verdicts = unsafe { self.claim.verdicts(slots) };
        let differing = verdicts.iter().filter(|verdict| **verdict == kernel::DIFFERENT).count() as u32;
        let costs = self.costs.lock();
        let copy = costs.copy_time(Direction::Upload, self.len).max(costs.copy_time(Direction::Download, self.len));
        let confirm = costs.confirm_time(self.len, self.unhashed.bytes());
        Ok(Some(differing == 0 || confirm + copy * differing / (TRIAL_BLOCKS as u32) < copy))
    }

    /// Adds the blocks of `window` that differ to `ranges`, and says whether the device answered.
    fn compare_window(&mut self, window: Range<u64>, ranges: &mut Vec<Range<u64>>) -> Result<bool> {
        let start = Instant::now();
        let was_warm = self.claim.has_answered();
        let size = window.end - window.start;
        let mut hashed = 0;
        let mut hashing_time = Duration::ZERO;
        let mut first_slots = Vec::new();
        for (range, is_kept) in self.passes(window.clone()) {
            let slot = blocks_in(&(window.start..range.start));
            let in_table = self.table.map(|table| table + digests_size(range.start));
            let expected = match in_table {
                Some(address) if is_kept => Expected::Kept(address),
                keep_at => {
                    hashed += range.end - range.start;
                    hashing_time += self.hash(range.clone(), slot);
                    Expected::Sent { keep_at }
                }
            };
            // SAFETY: the range lies in the comparison and its region, and each pass of a window has slots of its own.
            unsafe { self.claim.launch(&Pass { bytes: self.device_bytes(&range), pitch: BLOCK, slot, expected }) }?;
            first_slots.push(slot);
        }
        let patience = patience(&self.costs.lock(), size);
        if !self.claim.finishes_within(patience)? {
            return Ok(false);
        }

        // SAFETY: all passes are over.
        let verdicts = unsafe { self.claim.verdicts(0..blocks_in(&window)) };
        // Silence means equal only from a kernel that has run.
        if first_slots.iter().any(|&slot| verdicts[slot] == kernel::SILENT) {
            return Ok(false);
        }
        for slot in memchr::memchr_iter(kernel::DIFFERENT, verdicts) {
            let start = window.start + slot as u64 * BLOCK;
            let end = window.end.min(start + BLOCK);
            match ranges.last_mut() {
                Some(last) if last.end == start => last.end = end,
                _ => ranges.push(start..end),
            }
        }

        let mut costs = self.costs.lock();
        costs.record_hashing(hashed, hashing_time);
        let device_time = start.elapsed().saturating_sub(hashing_time);
        if was_warm {
            costs.record_device_pass(size, device_time);
        }
        self.modelled += costs.confirm_time(size, hashed);
        Ok(true)
    }

    /// The passes that make up `window`, each with whether its digests are kept.
    fn passes(&self, window: Range<u64>) -> Vec<(Range<u64>, bool)> {
        let mut passes = Vec::new();
        for (piece, unhashed) in self.unhashed.pieces(window) {
            match unhashed {
                Some(()) => passes.extend(overlapped(piece).map(|part| (part, false))),
                None => passes.push((piece, true)),
            }
        }
        passes
    }

    /// Puts the digests of `range` in the scratch from `slot` on, and returns how long that took.
    fn hash(&mut self, range: Range<u64>, slot: usize) -> Duration {
        let start = Instant::now();
        let slots = slot..slot + blocks_in(&range);
        let host = self.host;
        let bytes_of = |blocks: Range<usize>| {
            let at = |block: usize| range.end.min(range.start + block as u64 * BLOCK);
            let share = at(blocks.start)..at(blocks.end);
            // Here the walk of the page tables serves the hashing too.
            host.dirty_if_needed(&share);
            host.bytes(share)
        };
        // SAFETY: the pass that will use these slots has not been queued.
        self.key.digest_blocks(&bytes_of, unsafe { self.claim.digests(slots) }, &mut self.team);
        start.elapsed()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn passes_cover_their_range_in_whole_blocks_and_end_with_a_short_one() {
        for len in [1, BLOCK, SHORTEST_OVERLAPPED - 1, SHORTEST_OVERLAPPED, 100_000_001, WINDOW] {
            let range = 3 * BLOCK..3 * BLOCK + len;
            let passes: Vec<_> = overlapped(range.clone()).collect();
            let last = passes.last().unwrap();
            assert_eq!(passes[0].start..last.end, range);
            assert!(passes.windows(2).all(|pair| pair[0].end == pair[1].start && pair[0].end.is_multiple_of(BLOCK)));
            assert!(passes.len() <= 3 && last.end - last.start < SHORTEST_OVERLAPPED, "{passes:?}");
        }
    }
}
