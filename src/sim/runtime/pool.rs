//! Stream-ordered allocation, and the pools that it draws on.

use std::collections::{BTreeMap, BTreeSet};

use super::stream::{Point, REUSE_WINDOW};
use super::{Action, Allocation, AllocationKind, Result, Runtime, State, Work};
use crate::hip::{MemPool, Status, Stream};
use crate::sim::machine::{Memory, Permission};

/// A number of bytes, and the most that it has been.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Gauge {
    /// What it is now.
    pub current: u64,
    /// The most since it was last reset.
    pub highest: u64,
}

impl Gauge {
    pub(super) fn add(&mut self, bytes: u64) {
        self.current += bytes;
        self.highest = self.highest.max(self.current);
    }
}

/// The memory of a pool, or of a device's graphs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Usage {
    /// What the program has allocated and not freed.
    pub used: Gauge,
    /// That, and what is kept for reuse.
    pub reserved: Gauge,
}

/// A pool.
#[derive(Clone, Debug)]
pub struct Pool {
    /// The device whose memory it gives out.
    pub device: u32,
    /// The most that it may reserve.
    pub limit: u64,
    /// The bytes of freed blocks that it keeps.
    pub release_threshold: u64,
    /// HIP's three switches for reuse across streams. Only the first, which follows events, has an effect.
    pub switches: [i32; 3],
    /// Its memory.
    pub usage: Usage,
    /// What other devices may do with its memory.
    permissions: BTreeMap<u32, Permission>,
    /// The size and start of each block whose free is queued on a stream, and where.
    queued: BTreeMap<(u64, u64), Point>,
    /// The size and start of each block whose free has run.
    spare: BTreeSet<(u64, u64)>,
}

impl Pool {
    /// What a device may do with the pool's memory.
    pub fn permission(&self, device: u32) -> Permission {
        let granted = self.permissions.get(&device).copied().unwrap_or_default();
        if device == self.device { Permission::ReadWrite } else { granted }
    }

    /// Stops offering a block for reuse.
    fn withdraw(&mut self, size: u64, start: u64) {
        self.queued.remove(&(size, start));
        self.spare.remove(&(size, start));
    }

    fn apply_permissions(&self, memory: &Memory, start: u64) {
        for &device in self.permissions.keys() {
            for device in [self.device, device] {
                memory.permit(start, device, self.permission(device)).expect("every allocation has its region");
            }
        }
    }
}

impl State {
    fn pool(&mut self, pool: MemPool) -> Result<&mut Pool> {
        self.pools.get_mut(&pool).ok_or(Status::INVALID_VALUE)
    }

    /// The pool of an allocation, if it has one that has not been destroyed.
    pub(super) fn pool_of(&mut self, allocation: &Allocation) -> Option<&mut Pool> {
        let AllocationKind::Pool(pool) = allocation.kind else { return None };
        self.pools.get_mut(&pool)
    }

    /// Takes an allocation that is going back to the device off its pool's books.
    pub(super) fn leave_pool(&mut self, allocation: &Allocation) {
        let Some(pool) = self.pool_of(allocation) else { return };
        pool.withdraw(allocation.size, allocation.start);
        pool.usage.reserved.current -= allocation.size;
        if !allocation.is_freed {
            pool.usage.used.current -= allocation.size;
        }
    }

    /// Runs a queued free. A pool keeps the block, as far as its threshold allows.
    pub(super) fn run_free(&mut self, memory: &Memory, start: u64, id: u64) {
        let Some(allocation) = self.allocations.get(&start).copied().filter(|found| found.id == id) else { return };
        match (allocation.kind, self.pool_of(&allocation)) {
            (AllocationKind::Pool(handle), Some(pool)) => {
                pool.withdraw(allocation.size, start);
                pool.spare.insert((allocation.size, start));
                let threshold = pool.release_threshold;
                self.trim(memory, handle, threshold);
            }
            _ => self.release(memory, start, id),
        }
    }

    /// Gives spare blocks back to the device, smallest first, until the pool keeps at most `kept` bytes of freed ones.
    pub(super) fn trim(&mut self, memory: &Memory, handle: MemPool, kept: u64) {
        while let Some(pool) = self.pools.get(&handle)
            && pool.usage.reserved.current - pool.usage.used.current > kept
            && let Some(&(_, start)) = pool.spare.first()
        {
            self.release(memory, start, self.allocations[&start].id);
        }
    }

    /// A freed block of exactly `size` bytes that new work on the stream may use. A larger one would hide overruns.
    fn reusable(&self, stream: Stream, size: u64, handle: MemPool) -> Option<u64> {
        let pool = &self.pools[&handle];
        let [follows_events, ..] = pool.switches;
        let is_ordered =
            |free: Point| free.stream == stream || (follows_events != 0 && self.streams[&stream].follows(free));
        let of_size = (size, 0)..(size + 1, 0);
        let queued = pool.queued.range(of_size.clone()).take(REUSE_WINDOW).find(|(_, free)| is_ordered(**free));
        queued.map(|(block, _)| block).or_else(|| pool.spare.range(of_size).next()).map(|(_, start)| *start)
    }
}

impl Runtime {
    /// A pool that may reserve `limit` bytes of a device's memory.
    pub fn create_pool(&self, device: u32, limit: u64) -> Result<MemPool> {
        let mut state = self.lock();
        state.device(device)?;
        let handle = MemPool(state.new_handle());
        let pool = Pool {
            device,
            limit,
            release_threshold: 0,
            switches: [1; 3],
            usage: Usage::default(),
            permissions: BTreeMap::new(),
            queued: BTreeMap::new(),
            spare: BTreeSet::new(),
        };
        state.pools.insert(handle, pool);
        Ok(handle)
    }

    /// Makes the handle invalid. The pool's allocations stay until they are freed.
    pub fn destroy_pool(&self, pool: MemPool) -> Result {
        let mut state = self.lock();
        state.trim(self.memory(), pool, 0);
        state.pools.remove(&pool).map(drop).ok_or(Status::INVALID_VALUE)
    }

    /// Reads or changes a pool's settings. `body` must not call the runtime.
    pub fn with_pool<T>(&self, pool: MemPool, body: impl FnOnce(&mut Pool) -> T) -> Result<T> {
        Ok(body(self.lock().pool(pool)?))
    }

    /// Has a pool keep at most `kept` bytes of freed blocks. Those whose free is still queued stay.
    pub fn trim_pool(&self, pool: MemPool, kept: u64) -> Result {
        let mut state = self.lock();
        state.pool(pool)?;
        state.trim(self.memory(), pool, kept);
        Ok(())
    }

    /// Sets what another device's kernels may do with a pool's memory, now and later.
    pub fn share_pool(&self, handle: MemPool, device: u32, permission: Permission) -> Result {
        let mut state = self.lock();
        state.pool(handle)?.permissions.insert(device, permission);
        for allocation in state.allocations.values().filter(|found| found.kind == AllocationKind::Pool(handle)) {
            state.pools[&handle].apply_permissions(self.memory(), allocation.start);
        }
        Ok(())
    }

    /// Allocates in stream order. Like a real pool, it reuses a block whose free has run, or comes first.
    pub fn allocate_async(&self, stream: Stream, size: u64, handle: MemPool) -> Result<u64> {
        let mut state = self.lock();
        let Pool { device, limit, usage, .. } = *state.pool(handle)?;
        if state.is_capturing(stream)? {
            drop(state);
            let start = self.allocate_for_graph(device, size)?;
            self.lock().capture(stream, Action::Allocate { start, size })?;
            return Ok(start);
        }
        if size > limit.min(self.options().capacity) {
            return Err(Status::OUT_OF_MEMORY);
        }
        if let Some(start) = state.reusable(stream, size, handle) {
            let id = state.new_handle() as u64;
            let reused = state.allocations.get_mut(&start).expect("it was just found");
            reused.id = id;
            reused.is_freed = false;
            let pool = state.pool(handle)?;
            pool.withdraw(size, start);
            pool.usage.used.add(size);
            return Ok(start);
        }
        if usage.used.current + size > limit {
            return Err(Status::OUT_OF_MEMORY);
        }
        drop(state);
        let start = self.allocate(device, size, AllocationKind::Pool(handle), 0)?;
        self.with_pool(handle, |pool| pool.apply_permissions(self.memory(), start))?;
        Ok(start)
    }

    /// Frees in stream order.
    pub fn free_async(&self, stream: Stream, start: u64) -> Result {
        let mut state = self.lock();
        let allocation = *state.live_allocation(start)?;
        match (state.is_capturing(stream)?, allocation.kind) {
            (true, AllocationKind::Graph) => state.capture(stream, Action::Free { start }).map(drop),
            (true, _) | (_, AllocationKind::Registered) => Err(Status::INVALID_VALUE),
            (false, AllocationKind::Graph) => {
                state.end_graph_allocation(start);
                Ok(())
            }
            (false, _) => {
                let free = state.enqueue(stream, Work::Free { start, id: allocation.id }, &[])?;
                if let Some(pool) = state.pool_of(&allocation) {
                    pool.queued.insert((allocation.size, start), free);
                }
                state.mark_freed(start);
                self.relieve(state, stream);
                Ok(())
            }
        }
    }
}
