//! Freed blocks that are kept for the wrapper that allocates, uploads, launches and frees on every call.
//!
//! An allocation is known again by its call site, size and device, and by how many of its kind were live before it.
//! That is its *lineage*. Where one lineage serves several host arrays in turn, the turn tells them apart. Where
//! threads call one wrapper at the same time, each has lineages of its own.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};
use std::hash::{BuildHasher, Hash};
use std::num::NonZeroU64;
use std::ops::Range;

use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use super::order::DeviceId;

const MOST_BLOCKS: usize = 256;
/// A block that is not asked for during this many frees is released.
const LONGEST_WAIT: u64 = 2048;
/// The longest cycle of host arrays that is recognised.
const LONGEST_CYCLE: usize = 16;
const TURNS: usize = 2 * LONGEST_CYCLE;
/// A cycle must have held for this many turns, or for its own length, since addresses also recur by chance.
const TURNS_CONFIRMED: usize = 6;
const MOST_LINEAGES: usize = 1 << 14;

/// The live allocations of one call site, size and device.
#[derive(Debug, Default)]
struct Family {
    /// Who made the last of them.
    thread: u64,
    numbered: u32,
    vacant: BinaryHeap<Reverse<u32>>,
}

/// What an allocation asks for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Wanted {
    /// Its device.
    pub device: DeviceId,
    /// Its size, or that of each row.
    pub width: u64,
    /// Set if the runtime is to choose a pitch.
    pub rows: Option<NonZeroU64>,
}

/// One allocation's place in its lineage.
#[derive(Clone, Copy, Debug)]
pub struct Life {
    wanted: Wanted,
    family: u64,
    number: u32,
    /// The same for the lives that are expected to hold the same bytes.
    pub identity: u64,
    /// Its lineage has been freed before.
    pub reborn: bool,
    /// The host address of its first copy.
    pub first_host: Option<u64>,
    /// One of its copies seemed to carry the same bytes as an earlier one, or was too quick to look into.
    pub is_worth_keeping: bool,
}

/// Device memory that the program has freed and the runtime has not.
#[derive(Clone, Debug)]
pub struct PooledBlock {
    /// Its addresses.
    pub range: Range<u64>,
    wanted: Wanted,
    identity: u64,
    freed: u64,
}

/// The lineages of the program's allocations, and the blocks that are kept for them.
#[derive(Debug, Default)]
pub struct Pool {
    families: FxHashMap<u64, Family>,
    /// The families that two threads have had members of at once.
    contended: FxHashSet<u64>,
    /// For each lineage, where the first copies of its last lives came from, newest first.
    turns: FxHashMap<(u64, u32), [u32; TURNS]>,
    /// Oldest first.
    blocks: VecDeque<PooledBlock>,
    frees: u64,
    /// How many allocations it has served.
    pub served: u64,
}

fn identity(value: impl Hash) -> u64 {
    FxBuildHasher.hash_one(value)
}

/// The turn that is due, or 0 if the turns do not cycle or never change. A turn of 0 has not happened.
fn next_turn(turns: &[u32; TURNS]) -> u32 {
    let holds = |&period: &usize| {
        let mut pairs = turns.iter().zip(&turns[period..]).take(period.max(TURNS_CONFIRMED));
        turns[period] != 0 && pairs.all(|(&later, &earlier)| earlier == 0 || later == earlier)
    };
    (1..=LONGEST_CYCLE).find(holds).filter(|&period| period > 1).map_or(0, |period| turns[period - 1])
}

impl Pool {
    /// Begins the life of an allocation that is about to be made.
    pub fn begin(&mut self, site: u64, wanted: Wanted, thread: u64) -> Life {
        let mut family = identity((site, wanted));
        if self.contended.len() < MOST_LINEAGES && self.families.get(&family).is_some_and(|live| live.thread != thread)
        {
            self.contended.insert(family);
        }
        if self.contended.contains(&family) {
            family = identity((family, thread));
        }
        let members = self.families.entry(family).or_default();
        members.thread = thread;
        let number = members.vacant.pop().map_or(members.numbered, |Reverse(number)| number);
        members.numbered = members.numbered.max(number + 1);
        let turns = self.turns.get(&(family, number));
        let identity = identity((family, number, turns.map_or(0, next_turn)));
        Life { wanted, family, number, identity, reborn: turns.is_some(), first_host: None, is_worth_keeping: false }
    }

    /// Ends a life, whether its block is kept or not.
    pub fn end(&mut self, life: &Life) {
        self.frees += 1;
        if let Some(members) = self.families.get_mut(&life.family) {
            members.vacant.push(Reverse(life.number));
            if members.vacant.len() == members.numbered as usize {
                self.families.remove(&life.family);
            }
        }
        if let Some(host) = life.first_host {
            if self.turns.len() >= MOST_LINEAGES {
                self.turns.clear();
            }
            let turns = self.turns.entry((life.family, life.number)).or_default();
            turns.rotate_right(1);
            turns[0] = identity(host) as u32 | 1;
        }
    }

    /// Whether it holds no block.
    pub fn is_empty(&self) -> bool {
        self.blocks.is_empty()
    }

    /// What it holds of a device, with each block rounded up to `granule`.
    pub fn bytes_on(&self, device: DeviceId, granule: u64) -> u64 {
        let blocks = self.blocks.iter().filter(|block| block.wanted.device == device);
        blocks.map(|block| (block.range.end - block.range.start).next_multiple_of(granule)).sum()
    }

    /// Takes the block of a life that has ended.
    pub fn keep(&mut self, life: &Life, range: Range<u64>) {
        self.blocks.push_back(PooledBlock { range, wanted: life.wanted, identity: life.identity, freed: self.frees });
    }

    /// The block that this allocation had before.
    pub fn take_for(&mut self, life: &Life) -> Option<PooledBlock> {
        let index =
            self.blocks.iter().rposition(|block| (block.identity, block.wanted) == (life.identity, life.wanted))?;
        self.served += 1;
        self.blocks.remove(index)
    }

    /// The block that holds `address`.
    pub fn take_at(&mut self, address: u64) -> Option<PooledBlock> {
        self.blocks.remove(self.blocks.iter().position(|block| block.range.contains(&address))?)
    }

    /// Every block.
    pub fn take_all(&mut self) -> Vec<PooledBlock> {
        self.blocks.drain(..).collect()
    }

    /// Every block of `device`.
    pub fn take_all_on(&mut self, device: DeviceId) -> Vec<PooledBlock> {
        let (taken, kept): (Vec<_>, _) = self.blocks.drain(..).partition(|block| block.wanted.device == device);
        self.blocks = kept.into();
        taken
    }

    /// The blocks of `device` that have waited too long, or make its pool larger than `limit`.
    pub fn take_surplus(&mut self, device: DeviceId, limit: u64) -> Vec<PooledBlock> {
        let mut surplus = Vec::new();
        while let Some(index) = self.blocks.iter().position(|block| block.wanted.device == device)
            && (self.blocks.len() > MOST_BLOCKS
                || self.frees - self.blocks[index].freed > LONGEST_WAIT
                || self.bytes_on(device, 1) > limit)
        {
            surplus.extend(self.blocks.remove(index));
        }
        surplus
    }
}
