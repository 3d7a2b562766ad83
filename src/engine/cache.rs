//! The launches that a stream has seen, so that one which comes again costs a look-up.
//!
//! An entry is found by kernel, grid and the argument bits that decide the footprint. It has one [`Part`] for each
//! buffer that it names, and one for its reach. After a launch each part is *settled*: its bytes are on the device,
//! those that it writes are marked as such, and it follows all conflicting work. A repeat therefore has nothing to do
//! for it, until something that would change one of those three things unsettles it.

use std::ffi::c_void;
use std::hash::{Hash, Hasher};

use hashbrown::HashTable;
use rustc_hash::FxHasher;
use smallvec::SmallVec;

use super::arguments::{Block, Pattern};
use super::kernel::Kernel;
use super::probes::Probes;
use crate::analysis::Prediction;
use crate::backend::Grid;
use crate::plan::{Demand, DeviceId, RegionId, Savings, Use, Work};

/// A stream forgets its launches when they hold more ranges than this, plus the next for each live buffer.
const RANGES_KEPT: usize = 1 << 15;
const RANGES_KEPT_PER_BUFFER: usize = 4;
/// The last epoch of a launch that depends only on its own buffers. Only the loss of a device lies beyond it.
pub(super) const FOREVER: u64 = u64::MAX - 1;

/// A kernel with its shape and arguments.
#[derive(Debug, Clone, Copy)]
pub struct Launch<'a> {
    /// The kernel.
    pub kernel: &'a Kernel,
    /// Its workgroups, a partial last one included.
    pub grid: &'a Grid,
    /// The work-items in the last workgroup of each dimension if it is partial, else 0.
    pub partial: [u32; 3],
    /// The arguments, in at least as many blocks as the kernel has.
    pub blocks: &'a [Block],
}

impl<'a> Launch<'a> {
    /// A launch of whole workgroups.
    #[inline(always)]
    pub fn new(kernel: &'a Kernel, grid: &'a Grid, blocks: &'a [Block]) -> Self {
        Self { kernel, grid, partial: [0; 3], blocks }
    }

    /// The explicit arguments.
    #[inline(always)]
    pub fn arguments(self) -> &'a [u8] {
        &bytemuck::cast_slice(self.blocks)[..self.kernel.layout.size()]
    }

    fn deciding_bits(self) -> impl Iterator<Item = Block> {
        self.blocks.iter().zip(&self.kernel.deciding).map(|(block, mask)| block.masked(mask))
    }

    fn hash(self) -> u64 {
        let mut hasher = FxHasher::default();
        self.kernel.id.hash(&mut hasher);
        for number in self.grid.blocks {
            number.hash(&mut hasher);
        }
        for word in self.deciding_bits().flat_map(|bits| bits.words()) {
            word.hash(&mut hasher);
        }
        hasher.finish()
    }
}

/// What some work does to one buffer, or what it may reach.
#[derive(Debug)]
pub(super) struct Part {
    /// With none, `demand` is reach, by address.
    pub region: Option<RegionId>,
    pub device: DeviceId,
    pub demand: Demand,
    /// Everything in `demand`.
    pub usage: Use,
    /// The first argument that leads to it.
    pub argument: Option<usize>,
    pub savings: Savings,
}

/// What a launch comes to beyond its parts.
#[derive(Debug, Default)]
pub struct Resolved {
    /// The last epoch in which it holds.
    pub(super) last_epoch: u64,
    /// Whether it names or may reach any buffer.
    pub uses_buffers: bool,
    pub(super) may_wait: bool,
    /// What the plan relies on, if somebody checks that.
    pub prediction: Option<Box<Prediction>>,
    /// All that it does, if copies of plain memory are being explained.
    pub(super) work: Option<Box<Work>>,
}

#[derive(Debug, Clone, Copy)]
pub(super) struct Settled {
    /// No other part of the stream has had it.
    pub ticket: u64,
    /// The entry's launches that the statistics know of for this part.
    pub counted: u64,
}

#[derive(Debug)]
pub(super) struct CachedPart {
    pub part: Part,
    pub settled: Option<Settled>,
}

#[derive(Debug)]
pub(super) struct Entry {
    hash: u64,
    kernel: u64,
    grid: Grid,
    partial: [u32; 3],
    patterns: Box<[Pattern]>,
    /// Whether it has been repeated from a list of pointers, and so has its probes if there can be any.
    is_probed: bool,
    probes: Option<Box<Probes>>,
    /// What the program last called its kernel.
    handle: Option<u64>,
    /// The entry that was launched after it last time.
    successor: u32,
    pub parts: Box<[CachedPart]>,
    pub unsettled: SmallVec<[u32; 4]>,
    /// The last epoch in which a repeat needs only the queue's lock; 0 while it needs more.
    pub last_quick_epoch: u64,
    /// The position of its last launch.
    pub position: u64,
    pub launches: u64,
    /// Those of them that the statistics know of.
    pub counted: u64,
    /// Whether [`LaunchCache::in_use`] lists it.
    pub is_in_use: bool,
    pub resolved: Resolved,
}

impl Entry {
    #[inline(always)]
    fn matches(&self, launch: Launch<'_>) -> bool {
        self.kernel == launch.kernel.id
            && bytemuck::bytes_of(&self.grid) == bytemuck::bytes_of(launch.grid)
            && self.partial == launch.partial
            && Pattern::all_match(&self.patterns, launch.blocks)
    }

    fn ranges(&self) -> usize {
        self.patterns.len().max(1) + self.parts.iter().map(|cached| cached.part.demand.len()).sum::<usize>()
    }
}

/// What a front knows a kernel by.
#[derive(Debug, Clone, Copy)]
pub enum KernelKey<'a> {
    /// Its analysis.
    Analysed(&'a Kernel),
    /// The program's host stub or `hipFunction_t`, which keeps its meaning until the stream forgets its launches.
    Handle(u64),
}

/// The launches of one stream.
#[derive(Debug, Default)]
pub(super) struct LaunchCache {
    by_hash: HashTable<u32>,
    pub entries: Vec<Entry>,
    /// The entries that may have settled parts, or launches that the statistics do not know of.
    pub in_use: Vec<u32>,
    /// The entry found last, and its successor. They are only hints.
    last: u32,
    expected: u32,
    ranges: usize,
    tickets: u64,
}

impl LaunchCache {
    /// Programs go round in loops, so the entry that came after the last one last time is tried first.
    #[inline(always)]
    pub fn find_next(&mut self, launch: Launch<'_>) -> Option<&mut Entry> {
        let mut index = self.expected;
        if !self.entries.get(index as usize)?.matches(launch) {
            index = self.find_unexpected(launch.kernel, launch.grid, launch.partial, launch.blocks)?;
        }
        let entry = self.entries.get_mut(index as usize)?;
        self.last = index;
        self.expected = entry.successor;
        Some(entry)
    }

    /// The same for only that entry, and without laying out the arguments.
    ///
    /// # Safety
    /// As for [`Probes::agree`].
    #[inline(always)]
    pub unsafe fn find_expected(
        &mut self,
        kernel: KernelKey<'_>,
        grid: &Grid,
        params: *const *const c_void,
    ) -> Option<&mut Entry> {
        let entry = self.entries.get_mut(self.expected as usize)?;
        let is_same_kernel = match kernel {
            KernelKey::Analysed(kernel) => entry.kernel == kernel.id,
            KernelKey::Handle(handle) => entry.handle == Some(handle),
        };
        let is_same_grid = bytemuck::bytes_of(&entry.grid) == bytemuck::bytes_of(grid);
        // SAFETY: the caller's promise, and the probes are for this kernel.
        (is_same_kernel && is_same_grid && unsafe { entry.probes.as_ref()?.agree(params) }).then_some(())?;
        self.last = self.expected;
        self.expected = entry.successor;
        Some(entry)
    }

    /// Lets [`Self::find_expected`] find the entry that was found last, which is of whole workgroups of `kernel`.
    pub fn expect_again(&mut self, kernel: &Kernel, handle: Option<u64>) {
        let entry = &mut self.entries[self.last as usize];
        debug_assert!(entry.kernel == kernel.id && entry.partial == [0; 3]);
        entry.handle = handle;
        if !std::mem::replace(&mut entry.is_probed, true) {
            entry.probes = Probes::of(kernel.metadata(), &entry.patterns).map(Box::new);
        }
    }

    /// It takes the launch in pieces, so that the caller need not keep it in memory.
    #[inline(never)]
    fn find_unexpected(&mut self, kernel: &Kernel, grid: &Grid, partial: [u32; 3], blocks: &[Block]) -> Option<u32> {
        let index = self.find(Launch { kernel, grid, partial, blocks })? as u32;
        self.entries.get_mut(self.last as usize)?.successor = index;
        Some(index)
    }

    pub fn find(&self, launch: Launch<'_>) -> Option<usize> {
        let found = self.by_hash.find(launch.hash(), |&index| self.entries[index as usize].matches(launch));
        found.map(|&index| index as usize)
    }

    /// Adds an entry, in the place of an `outdated` one for the same launch that has no settled part.
    pub fn insert(
        &mut self,
        outdated: Option<usize>,
        launch: Launch<'_>,
        parts: Vec<Part>,
        resolved: Resolved,
    ) -> usize {
        let mut entry = Entry {
            hash: launch.hash(),
            kernel: launch.kernel.id,
            grid: *launch.grid,
            partial: launch.partial,
            patterns: launch
                .deciding_bits()
                .zip(&launch.kernel.deciding)
                .map(|(bits, &mask)| Pattern { mask, bits })
                .collect(),
            probes: None,
            is_probed: false,
            handle: None,
            successor: 0,
            unsettled: (0..parts.len() as u32).collect(),
            parts: parts.into_iter().map(|part| CachedPart { part, settled: None }).collect(),
            last_quick_epoch: 0,
            position: 0,
            launches: 0,
            counted: 0,
            is_in_use: false,
            resolved,
        };
        self.ranges += entry.ranges();
        if let Some(index) = outdated {
            let old = &mut self.entries[index];
            self.ranges -= old.ranges();
            entry.successor = old.successor;
            entry.is_in_use = old.is_in_use;
            *old = entry;
            return index;
        }
        let index = self.entries.len();
        let hash = entry.hash;
        self.entries.push(entry);
        self.by_hash.insert_unique(hash, index as u32, |&other| self.entries[other as usize].hash);
        index
    }

    pub fn is_full(&self, buffers: usize) -> bool {
        self.ranges > RANGES_KEPT + RANGES_KEPT_PER_BUFFER * buffers
    }

    /// Forgets every entry. None may have a settled part.
    pub fn clear(&mut self) {
        *self = Self { tickets: self.tickets, ..Self::default() };
    }

    pub fn new_ticket(&mut self) -> u64 {
        self.tickets += 1;
        self.tickets
    }

    /// Whether the part at these indexes has stayed settled since it was given `ticket`.
    pub fn holds_ticket(&self, entry: u32, part: u32, ticket: u64) -> bool {
        let part = self.entries.get(entry as usize).and_then(|entry| entry.parts.get(part as usize));
        part.and_then(|part| part.settled).is_some_and(|settled| settled.ticket == ticket)
    }
}
