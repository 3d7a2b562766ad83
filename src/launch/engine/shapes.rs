//! The launches that a stream has seen, so that one which comes again costs a look-up.
//!
//! A shape is a kernel, a grid and the argument bits that decide the footprint. It has one [`Part`] for each buffer
//! that it touches. After a launch each part is *settled*: its bytes are on the device, those that it writes are marked
//! as such, and it follows all conflicting work. A repeat therefore has nothing to do for it. The buffer lists the part
//! among its [`Watchers`], and whatever would change one of those three things first [`disturb`](State::disturb)s it.
//! Only then is the part's last launch entered in the buffer's record of unfinished work.

use std::ops::Range;

use smallvec::SmallVec;

use super::buffers::Buffers;
use super::facts::Facts;
use super::ledger::Ledger;
use super::resolve::Resolved;
use super::work::{Part, Savings};
use super::{Block, Queue, Slot, State};
use crate::launch::Grid;
use crate::plan::{Demand, Stamp, StreamId, overlap, skip};

const NONE: u32 = u32::MAX;
/// A stream forgets its shapes when they hold more ranges than this, plus the next for each live buffer.
const RANGES_KEPT: usize = 1 << 15;
const RANGES_KEPT_PER_BUFFER: usize = 4;
/// A longer list of watchers is emptied by any disturbance, since searching it each time would take quadratic time.
const LONGEST_SEARCH: usize = 256;

/// A launch, by which its shape is found.
#[derive(Debug, Clone, Copy)]
pub(in crate::launch) struct Key<'a> {
    pub facts: &'a Facts,
    pub grid: &'a Grid,
    /// The arguments, in at least as many blocks as the kernel has.
    pub blocks: &'a [Block],
}

impl<'a> Key<'a> {
    /// The explicit arguments.
    #[inline(always)]
    pub fn arguments(self) -> &'a [u8] {
        &bytemuck::cast_slice(self.blocks)[..self.facts.size]
    }

    #[inline(always)]
    fn bits(self) -> impl Iterator<Item = Block> {
        self.blocks.iter().zip(&self.facts.deciding).map(|(block, mask)| block.masked(mask))
    }

    #[inline(always)]
    fn hash(self) -> u64 {
        const MULTIPLIER: u64 = 0xf135_7aea_2e62_a9c5;
        let Grid { blocks: [x, y, z], block: [i, ..], shared_bytes } = *self.grid;
        let pair = |low: u32, high: u32| u64::from(low) | u64::from(high) << 32;
        let grid = pair(x, y).wrapping_add(pair(z, i).rotate_left(16)).wrapping_add(shared_bytes.into());
        let first = grid.wrapping_mul(MULTIPLIER).wrapping_add(self.facts.id);
        self.bits().fold(first, |hash, bits| bits.mix_into(hash)).wrapping_mul(MULTIPLIER)
    }
}

#[derive(Debug)]
pub(super) struct Shape {
    /// The next shape of the same bucket.
    next: u32,
    hash: u64,
    /// The shape that was launched after it last time.
    successor: u32,
    /// The kernel's id, or 0 once the shape is withdrawn.
    kernel: u64,
    grid: Grid,
    bits: Box<[Block]>,
    /// The parts that are not settled.
    pub unsettled: SmallVec<[u32; 4]>,
    /// The last epoch in which a repeat needs only the stream's lock; 0 while it needs more.
    pub last_quick_epoch: u64,
    /// The position of its last launch.
    pub position: u64,
    /// Launches that the ledger has yet to hear of.
    pub uncounted: u64,
    savings: Savings,
    pub resolved: Resolved,
}

impl Shape {
    #[inline(always)]
    fn matches(&self, key: Key<'_>) -> bool {
        self.kernel == key.facts.id
            && bytemuck::bytes_of(&self.grid) == bytemuck::bytes_of(key.grid)
            && Block::agree(key.blocks, &self.bits, &key.facts.deciding)
    }
}

/// The shapes of one stream.
#[derive(Debug)]
pub(super) struct Shapes {
    /// A power of two of them, picked by the top bits of the hash.
    buckets: Vec<u32>,
    shift: u32,
    /// The shape found last, and its successor. They are only hints.
    last: u32,
    expected: u32,
    pub shapes: Vec<Shape>,
    pub parts: Vec<Part>,
    ranges: usize,
}

impl Default for Shapes {
    fn default() -> Self {
        Self {
            buckets: Vec::new(),
            shift: u64::BITS - 1,
            last: NONE,
            expected: NONE,
            shapes: Vec::new(),
            parts: Vec::new(),
            ranges: 0,
        }
    }
}

impl Shapes {
    /// Programs go round in loops, so the shape that came after the last one last time is tried first.
    #[inline(always)]
    pub fn find_expected(&mut self, key: Key<'_>) -> Option<usize> {
        let index = self.expected as usize;
        let shape = self.shapes.get(index)?;
        if !shape.matches(key) {
            return None;
        }
        (self.last, self.expected) = (self.expected, shape.successor);
        Some(index)
    }

    /// Finds a shape that was not expected, and expects it next time.
    #[inline(never)]
    pub fn find_unexpected(&mut self, facts: &Facts, grid: &Grid, blocks: &[Block]) -> Option<usize> {
        let index = self.find(Key { facts, grid, blocks })?;
        if let Some(last) = self.shapes.get_mut(self.last as usize) {
            last.successor = index as u32;
        }
        (self.last, self.expected) = (index as u32, self.shapes[index].successor);
        Some(index)
    }

    #[inline]
    pub fn find(&self, key: Key<'_>) -> Option<usize> {
        let hash = key.hash();
        let mut index = *self.buckets.get((hash >> self.shift) as usize)? as usize;
        loop {
            let shape = self.shapes.get(index)?;
            if shape.hash == hash && shape.matches(key) {
                return Some(index);
            }
            index = shape.next as usize;
        }
    }

    /// Adds a shape whose parts are those from `first_part` on.
    pub fn insert(&mut self, key: Key<'_>, first_part: usize, resolved: Resolved) -> usize {
        let (index, parts) = (self.shapes.len(), first_part..self.parts.len());
        self.ranges += key.facts.deciding.len().max(1)
            + self.parts[parts.clone()].iter().map(|part| part.demand.len()).sum::<usize>();
        self.shapes.push(Shape {
            next: NONE,
            hash: key.hash(),
            successor: NONE,
            kernel: key.facts.id,
            grid: *key.grid,
            bits: key.bits().collect(),
            unsettled: parts.clone().map(|part| part as u32).collect(),
            savings: Savings::of(&self.parts[parts]),
            last_quick_epoch: 0,
            position: 0,
            uncounted: 0,
            resolved,
        });
        if 2 * self.shapes.len() > self.buckets.len() {
            self.buckets = vec![NONE; (8 * self.shapes.len()).next_power_of_two()];
            self.shift = u64::BITS - self.buckets.len().ilog2();
            (0..index).for_each(|index| self.link(index));
        }
        self.link(index);
        index
    }

    fn bucket(&mut self, index: usize) -> &mut u32 {
        &mut self.buckets[(self.shapes[index].hash >> self.shift) as usize]
    }

    fn link(&mut self, index: usize) {
        if self.shapes[index].kernel != 0 {
            self.shapes[index].next = std::mem::replace(self.bucket(index), index as u32);
        }
    }

    /// Makes a shape that is out of date impossible to find. Its parts go on watching, as its last launch may still run.
    pub fn withdraw(&mut self, index: usize) {
        self.shapes[index].kernel = 0;
        let (next, mut before) = (self.shapes[index].next, *self.bucket(index) as usize);
        if before == index {
            return *self.bucket(index) = next;
        }
        while self.shapes[before].next as usize != index {
            before = self.shapes[before].next as usize;
        }
        self.shapes[before].next = next;
    }

    pub fn is_full(&self, buffers: &Buffers) -> bool {
        self.ranges > RANGES_KEPT + RANGES_KEPT_PER_BUFFER * buffers.len()
    }

    /// Tells the ledger of the launches since it last asked.
    pub fn account(&mut self, ledger: &mut Ledger) {
        for shape in self.shapes.iter_mut().filter(|shape| shape.uncounted != 0) {
            shape.savings.count(ledger, std::mem::take(&mut shape.uncounted));
        }
    }

    /// Forgets every shape, once the buffers and the ledger know all that they did.
    pub fn forget(&mut self, stream: StreamId, buffers: &mut Buffers, ledger: &mut Ledger) {
        self.account(ledger);
        for part in &self.parts {
            let Some(record) = buffers.get(part.slot, part.number) else { continue };
            while let Some(index) = record.watchers.0.iter().position(|group| group.stream == stream) {
                for Watcher { shape, part, .. } in record.watchers.0.swap_remove(index).list {
                    let position = self.shapes[shape as usize].position;
                    record.stamp(&self.parts[part as usize].demand, Stamp { stream, position });
                }
            }
        }
        self.buckets.fill(NONE);
        self.shapes.clear();
        self.parts.clear();
        self.ranges = 0;
    }

    /// Settles the parts of a shape that has just been launched.
    pub fn settle(&mut self, index: usize, stream: StreamId, buffers: &mut Buffers) {
        for part in self.shapes[index].unsettled.drain(..) {
            let Part { slot, demand, .. } = &self.parts[part as usize];
            let (groups, writes) = (&mut buffers[*slot].watchers.0, demand.writes());
            let group = groups.iter().position(|group| (group.stream, group.writes) == (stream, writes));
            let group = group.unwrap_or_else(|| {
                groups.push(Group { stream, writes, list: SmallVec::new() });
                groups.len() - 1
            });
            groups[group].list.push(Watcher { shape: index as u32, part, hull: demand.hull() });
        }
    }
}

/// The settled parts on one buffer.
#[derive(Debug, Default)]
pub(super) struct Watchers(SmallVec<[Group; 2]>);

#[derive(Debug)]
struct Group {
    stream: StreamId,
    writes: bool,
    list: SmallVec<[Watcher; 1]>,
}

#[derive(Debug)]
struct Watcher {
    shape: u32,
    part: u32,
    hull: Range<u64>,
}

impl State {
    /// Unsettles the parts that conflict with `demand`, and enters their work as unfinished. Those on `own`, the stream
    /// that makes the demand, stay: work there runs in order, and can only bring more bytes to the device.
    pub fn disturb(&mut self, slot: Slot, demand: &Demand, own: Option<&Queue>) {
        let record = &mut self.buffers[slot];
        let (hull, writes) = (demand.hull(), demand.writes());
        for index in 0..record.watchers.0.len() {
            let group = &mut record.watchers.0[index];
            let (stream, searched) = (group.stream, group.list.len() <= LONGEST_SEARCH);
            let is_near = |watcher: &Watcher| !searched || overlap(&watcher.hull, &hull);
            if own.is_some_and(|own| own.id == stream) || !(writes || group.writes) || !group.list.iter().any(is_near) {
                continue;
            }
            let mut list = std::mem::take(&mut group.list);
            let shapes = &mut *self.streams.queue(stream).shapes.lock();
            list.retain(|watcher| {
                let (shape, part) = (&mut shapes.shapes[watcher.shape as usize], &shapes.parts[watcher.part as usize]);
                let is_harmless = |(range, usage)| skip::independent(part.demand.use_of(range), usage);
                let stays = !is_near(watcher) || searched && demand.iter().all(is_harmless);
                if !stays {
                    record.stamp(&part.demand, Stamp { stream, position: shape.position });
                    shape.unsettled.push(watcher.part);
                    shape.last_quick_epoch = 0;
                }
                stays
            });
            record.watchers.0[index].list = list;
        }
        if record.watchers.0.spilled() {
            record.watchers.0.retain(|group| !group.list.is_empty());
        }
    }

    pub fn forget_all_shapes(&mut self) {
        for queue in self.streams.queues() {
            queue.shapes.lock().forget(queue.id, &mut self.buffers, &mut self.ledger);
        }
    }
}
