//! Host copies of the ranges that repeat, the memory that they take, and whether each still pays.

use std::ops::Range;
use std::sync::Arc;

use memmap2::{Advice, MmapOptions, MmapRaw};
use rustc_hash::FxHashMap;

use super::cost::WHOLE_GAIN;
use crate::plan::{RangeSet, Spans};

const PAGE: u64 = 4096;
/// Smaller allocations are shadowed on the heap, since a process may have only so many mappings.
const SMALLEST_MAPPED: u64 = 128 << 10;
const HUGE_PAGE: u64 = 2 << 20;
/// A new watch survives this many copies that save nothing, and a proven one that many.
const FIRST_CREDIT: i16 = WHOLE_GAIN / 2;
const MOST_CREDIT: i16 = 2 * WHOLE_GAIN;

#[derive(Debug)]
enum Storage {
    /// Takes memory only where it is used.
    Mapped(MmapRaw),
    /// Kept only to own the bytes.
    Heap(#[expect(dead_code, reason = "it is reached through its address")] Vec<u8>),
}

/// Room for a copy of one allocation. Its bytes are reached by address, by whoever holds the claim on a range.
#[derive(Debug)]
pub struct Shadow {
    storage: Storage,
    host: u64,
    device: Range<u64>,
}

impl Shadow {
    fn new(device: Range<u64>) -> Option<Self> {
        let size = (device.end - device.start) as usize;
        let (host, storage) = if size as u64 >= SMALLEST_MAPPED {
            let map = MmapRaw::from(MmapOptions::new().len(size).no_reserve_swap().map_anon().ok()?);
            (map.as_mut_ptr() as u64, Storage::Mapped(map))
        } else {
            let mut bytes = Vec::new();
            bytes.try_reserve_exact(size).ok()?;
            (bytes.as_mut_ptr() as u64, Storage::Heap(bytes))
        };
        Some(Self { storage, host, device })
    }

    /// Where the copy of a device address is.
    pub fn host(&self, device: u64) -> u64 {
        self.host + (device - self.device.start)
    }

    /// The allocation that it shadows.
    pub fn device(&self) -> Range<u64> {
        self.device.clone()
    }
}

#[derive(Debug)]
struct Entry {
    shadow: Arc<Shadow>,
    /// The parts that count against the cap.
    charged: RangeSet,
    pinned: bool,
    last_used: u64,
}

/// A shadow that the runtime has pinned. Unpinning waits for the device, so it is put off until the program does.
#[derive(Debug)]
pub struct Retired {
    pub shadow: Arc<Shadow>,
    pub device: u32,
}

#[derive(Debug, Default)]
pub struct Shadows {
    /// By the start of the allocation.
    entries: FxHashMap<u64, Entry>,
    /// The ranges whose copies go through their shadow, each with what it has earned.
    credit: Spans<i16>,
    retired: Vec<Retired>,
    used: u64,
    /// Counts the copies that used, or wanted, a shadow.
    now: u64,
    last_sweep: u64,
    evictions: u32,
    pub limit: u64,
    pub peak: u64,
}

fn length(range: &Range<u64>) -> u64 {
    range.end - range.start
}

impl Shadows {
    pub fn is_empty(&self) -> bool {
        self.credit.is_empty()
    }

    pub fn used(&self) -> u64 {
        self.used
    }

    pub fn has_watch(&self, range: Range<u64>) -> bool {
        self.credit.overlaps(range)
    }

    /// Whether `range` is watched, and no part of it has gained more than it lost.
    pub fn has_not_paid(&self, range: Range<u64>) -> bool {
        self.has_watch(range.clone()) && self.credit_of(range) <= FIRST_CREDIT
    }

    pub fn covers(&self, range: Range<u64>) -> bool {
        self.credit.covers(range)
    }

    /// Whether most of `range` is watched.
    #[inline]
    pub fn is_watched(&self, range: &Range<u64>) -> bool {
        !self.is_empty()
            && self.credit.within(range.clone()).map(|(part, _)| length(&part)).sum::<u64>() * 2 > length(range)
    }

    pub fn get(&self, allocation: u64) -> Option<&Arc<Shadow>> {
        self.entries.get(&allocation).map(|entry| &entry.shadow)
    }

    /// Watches all of `range`, unless that would pass the cap.
    pub fn watch(&mut self, allocation: &Range<u64>, range: Range<u64>) -> Option<Arc<Shadow>> {
        self.now += 1;
        let pages = if length(allocation) < SMALLEST_MAPPED {
            allocation.clone()
        } else {
            let offset = |address| address - allocation.start;
            allocation.start + offset(range.start) / PAGE * PAGE
                ..(allocation.start + offset(range.end).next_multiple_of(PAGE)).min(allocation.end)
        };
        let shadow = self.charge(allocation, pages)?;
        if !self.credit.covers(range.clone()) {
            let credit = self.credit_of(range.clone());
            self.credit.insert(range, credit);
        }
        Some(shadow)
    }

    fn charge(&mut self, allocation: &Range<u64>, pages: Range<u64>) -> Option<Arc<Shadow>> {
        let entry = self.entries.get(&allocation.start);
        let more =
            entry.map_or(length(&pages), |entry| entry.charged.gaps(pages.clone()).map(|gap| length(&gap)).sum());
        if self.used + more > self.limit {
            return None;
        }
        if entry.is_none() {
            let shadow = Arc::new(Shadow::new(allocation.clone())?);
            self.entries
                .insert(allocation.start, Entry { shadow, charged: RangeSet::new(), pinned: false, last_used: 0 });
        }
        let entry = self.entries.get_mut(&allocation.start)?;
        entry.last_used = self.now;
        if more > 0 {
            if let Storage::Mapped(map) = &entry.shadow.storage
                && more >= 2 * HUGE_PAGE
            {
                // Only advice: it spares page faults and TLB misses where the kernel takes it.
                let _ = map.advise_range(
                    Advice::HugePage,
                    (pages.start - allocation.start) as usize,
                    length(&pages) as usize,
                );
            }
            entry.charged.add(pages);
            self.used += more;
            self.peak = self.peak.max(self.used);
        }
        Some(entry.shadow.clone())
    }

    pub fn is_pinned(&self, shadow: &Shadow) -> bool {
        self.entries.get(&shadow.device.start).is_some_and(|entry| entry.pinned)
    }

    /// Makes room for pinning all of a shadow.
    pub fn reserve_whole(&mut self, shadow: &Shadow) -> bool {
        self.get(shadow.device.start).is_some() && self.charge(&shadow.device, shadow.device()).is_some()
    }

    /// Records that the runtime has pinned a shadow, which may have been dropped meanwhile.
    pub fn set_pinned(&mut self, shadow: &Arc<Shadow>, device: u32) {
        match self.entries.get_mut(&shadow.device.start).filter(|entry| Arc::ptr_eq(&entry.shadow, shadow)) {
            Some(entry) => entry.pinned = true,
            None => self.retire(shadow.clone(), device),
        }
    }

    fn retire(&mut self, shadow: Arc<Shadow>, device: u32) {
        self.used += length(&shadow.device);
        self.retired.push(Retired { shadow, device });
    }

    fn credit_of(&self, range: Range<u64>) -> i16 {
        self.credit.within(range).map(|(_, credit)| *credit).max().unwrap_or(FIRST_CREDIT)
    }

    /// Adds what a copy gained or lost to the credit of its range. The watch ends when there is none left.
    pub fn pay(&mut self, range: Range<u64>, gain: i16) -> Standing {
        if !self.credit.overlaps(range.clone()) {
            return Standing::Open;
        }
        let credit = (self.credit_of(range.clone()) + gain).min(MOST_CREDIT);
        if credit <= 0 {
            self.credit.remove(range);
            return Standing::Exhausted;
        }
        self.credit.insert(range, credit);
        if credit == MOST_CREDIT { Standing::Proven } else { Standing::Open }
    }

    /// Drops the shadow of an allocation on `device`, and says whether it had one.
    pub fn remove(&mut self, allocation: u64, device: u32) -> bool {
        let Some(entry) = self.entries.remove(&allocation) else { return false };
        self.credit.remove(entry.shadow.device());
        self.used -= entry.charged.bytes();
        if entry.pinned {
            self.retire(entry.shadow, device);
        }
        true
    }

    /// The pinned shadows of `device` that are no longer in use.
    pub fn take_retired(&mut self, device: u32) -> Vec<Retired> {
        let retired: Vec<_> = self.retired.extract_if(.., |retired| retired.device == device).collect();
        self.used -= retired.iter().map(|retired| length(&retired.shadow.device)).sum::<u64>();
        retired
    }

    /// Stops watching everything, and names the allocations whose shadows can go. Pinned ones stay to be used again.
    pub fn unwatch_all(&mut self) -> Vec<u64> {
        self.credit.clear();
        self.entries.iter().filter(|(_, entry)| !entry.pinned).map(|(start, _)| *start).collect()
    }

    /// The allocations whose shadows have long stood idle while others were wanted. Each time that it names any it
    /// grows more patient, so that ranges which take turns do not keep pushing each other out.
    pub fn idle(&mut self) -> Vec<u64> {
        let patience = (2 + 2 * self.entries.len() as u64) << self.evictions;
        if self.now - self.last_sweep < patience {
            return Vec::new();
        }
        self.last_sweep = self.now;
        let idle = self.entries.iter().filter(|(_, entry)| self.now - entry.last_used >= patience && !entry.pinned);
        let idle: Vec<_> = idle.map(|(start, _)| *start).collect();
        self.evictions = (self.evictions + u32::from(!idle.is_empty())).min(16);
        idle
    }
}

/// How a watch is doing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standing {
    Exhausted,
    Open,
    Proven,
}
