//! Making paged memory, freeing it, and giving it back to the host.
//!
//! A paged region is a mirrored one whose mirror is a [`View`]. One rule keeps its faults from hanging: **while any
//! memory is paged, all queued work ends by itself.** So all of it goes back to the host before work is queued that may
//! wait for the host, and a fault may wait for any work, even with the engine's lock held.

use std::ops::Range;
use std::sync::{PoisonError, RwLockReadGuard, RwLockWriteGuard};

use super::error::Result;
use super::fetch::Waited;
use super::mirror::Mirror;
use super::options::PagingEvent;
use super::order::Scope;
use super::pager::Pager;
use super::paging::{self, Block, LARGEST_BLOCK, PAGE, Protection, SLAB, View, addresses, fatal, persist};
use super::queue::Queue;
use super::state::{Engine, Locked, Resource, State};
use crate::isa::Backing;
use crate::plan::{ByteState, Demand, DeviceId, Memory, Places, Region, RegionId, Use, length};

/// Paging leaves this share of the device's memory to what the runtime allocates unseen, such as kernels' stacks.
const SPARE_SHARE: u64 = 16;
/// New memory, which on the host is fresh pages.
const FRESH: ByteState = ByteState { valid: Places::HOST, ..ByteState::ZERO };

/// An engine in which nothing else happens: no call is between being prepared and being recorded, and waits keep the
/// lock.
pub(super) struct Alone<'a> {
    pub state: Locked<'a>,
    _calls: RwLockWriteGuard<'a, ()>,
}

impl Engine {
    pub(super) fn alone(&self) -> Alone<'_> {
        let calls = self.calls.write().unwrap_or_else(PoisonError::into_inner);
        Alone { state: self.lock().held(), _calls: calls }
    }

    /// Takes the lock for the work called `name`, once no paged memory is in its way.
    pub(super) fn lock_for(&self, name: &str, queue: &Queue, may_wait: impl FnOnce(&State) -> bool) -> Locked<'_> {
        let mut state = self.lock();
        if let Some(reason) = state.paging.obstacle(name, state.streams.order.device(queue.id), || may_wait(&state)) {
            state.unlocked(|| self.stop_paging(&reason));
        }
        state
    }

    /// Keeps faults and giving back away from a call that is queued with the lock released, until it has been recorded.
    pub(super) fn share_with_call(&self, state: &mut Locked<'_>) -> Option<RwLockReadGuard<'_, ()>> {
        addresses::any().then(|| state.unlocked(|| self.calls.read().unwrap_or_else(PoisonError::into_inner)))
    }

    /// Checks all work from now on for whether it may wait. That fails, for now, while unchecked work is unfinished.
    pub fn watch_for_paging(&self) -> Result<(), String> {
        self.lock().watch_for_paging()
    }

    /// Runs the self-test, unless paging has started, and starts it with the result of `start`.
    pub fn start_paging(&self, start: impl FnOnce() -> Result<Pager, paging::Error>) -> Result<(), String> {
        // The self-test waits for the device, so no work that may wait must be queued meanwhile.
        let mut state = self.lock();
        state.watch_for_paging()?;
        if state.paging.pager.is_none() {
            // Those on other devices have to be noticed.
            state.forget_all_launches();
            let tested = start().and_then(|pager| paging::self_test(pager.runtime, pager.faults).map(|()| pager));
            match tested {
                Ok(pager) => state.paging.pager = Some(pager),
                Err(error) => return Err(state.paging.stopped.insert(error.to_string()).clone()),
            }
        }
        Ok(())
    }

    /// Allocates at least one byte of paged memory, which holds zeros, on the calling thread's `device`.
    ///
    /// # Errors
    /// The text says why the memory has to be ordinary managed memory.
    pub fn allocate_paged(&self, device: DeviceId, size: u64) -> Result<u64, String> {
        let mut state = self.lock();
        state.paging.stopped.clone().map_or(Ok(()), Err)?;
        let pager = state.paging.pager.filter(|pager| pager.device == device).ok_or("it is on a second device")?;
        let start = if size > LARGEST_BLOCK {
            let start = state.add_paged_region(pager, size)?;
            state.paging.large.insert(start, size);
            start
        } else {
            state.take_block(pager, size)?
        };
        state.tell(PagingEvent::Allocated(size));
        Ok(start)
    }

    /// The allocation of [`Self::allocate_paged`] that holds `address`, also if it has gone back to the host.
    pub fn paged_allocation(&self, address: u64) -> Option<Range<u64>> {
        self.lock().paging.allocation(address)
    }

    /// Waits for the devices, as `hipFree` does, and frees the allocation that starts at `start`.
    pub fn free_paged(&self, start: u64) -> Result<()> {
        let mut state = self.lock();
        state.wait_for_devices()?;
        drop(state);
        let mut alone = self.alone();
        let paging = &mut alone.state.paging;
        let slab = paging.slabs.used(start).map(|used| used.start).filter(|_| paging.slabs.free(start));
        let emptied = match slab {
            Some(slab) => (!paging.slabs.is_last(slab) && paging.slabs.remove_if_empty(slab)).then_some(slab),
            None => paging.large.remove(&start).map(|_| start),
        };
        let Some((start, pager)) = emptied.zip(paging.pager) else { return Ok(()) };
        let Some(pinned) = paging.returned.remove(&start) else { return alone.state.free_region(start) };
        alone.state.drop_regions_in(start..start + 1);
        // It may wait for work that waits for another thread.
        drop(alone);
        // SAFETY: the program has freed the memory.
        Ok(unsafe { pinned.free(pager.runtime) }?)
    }

    /// Gives the region at `address` back to the host, if it is paged.
    pub fn give_back(&self, address: u64, reason: &str) {
        let mut alone = self.alone();
        if let Some(id) = alone.state.paged_at(address) {
            alone.state.give_back(id, reason);
        }
    }

    /// Gives back all that is paged now.
    pub fn give_back_all(&self, reason: &str) {
        if addresses::any() {
            self.alone().state.give_back_all(reason);
        }
    }

    /// Gives back all that is paged, and pages nothing from now on. The first reason is the one that is kept.
    pub fn stop_paging(&self, reason: &str) {
        let mut state = self.lock();
        if !addresses::any() {
            state.paging.stopped.get_or_insert_with(|| reason.to_owned());
            return;
        }
        drop(state);
        // In one step, since other threads queue work that may wait as soon as paging has stopped.
        let state = &mut self.alone().state;
        state.paging.stopped.get_or_insert_with(|| reason.to_owned());
        state.give_back_all(reason);
    }

    /// Gives back the largest paged region of `device`, and says whether there was one.
    pub fn make_room_by_paging(&self, device: DeviceId) -> bool {
        if !addresses::any() {
            return false;
        }
        let state = &mut self.alone().state;
        let on_device = state.paged_regions().into_iter().filter(|id| state.space[*id].device == device);
        let Some(largest) = on_device.max_by_key(|id| state.space[*id].size()) else { return false };
        state.give_back(largest, "the device ran out of memory");
        true
    }

    /// The memory of `device` that [`Self::make_room_by_paging`] could free.
    pub fn paged_bytes(&self, device: DeviceId) -> u64 {
        let state = self.lock();
        let regions = state.paged_regions().into_iter().map(|id| &state.space[id]);
        regions.filter(|region| region.device == device).map(Region::size).sum()
    }
}

impl State {
    pub(super) fn tell(&self, event: PagingEvent<'_>) {
        if let Some(journal) = self.options.journal {
            journal.paging(event);
        }
    }

    pub(super) fn view(&mut self, id: RegionId) -> Option<&mut View> {
        self.mirrors.get_mut(id)?.view()
    }

    pub(super) fn is_paged(&self, id: RegionId) -> bool {
        self.mirrors.get(id).is_some_and(|mirror| mirror.is_paged())
    }

    pub(super) fn paged_at(&self, address: u64) -> Option<RegionId> {
        self.space.at(address).filter(|id| self.is_paged(*id))
    }

    fn paged_regions(&self) -> Vec<RegionId> {
        self.space.mirrored_in(0..u64::MAX).filter(|id| self.is_paged(*id)).collect()
    }

    fn watch_for_paging(&mut self) -> Result<(), String> {
        self.paging.stopped.clone().or_else(|| self.unseen.clone()).map_or(Ok(()), Err)?;
        if !self.paging.is_watching {
            self.forget_all_launches();
            if !self.unfinished(Scope::Everything).is_empty() {
                return Err("work was running that may wait for the host; allocate before launching, or wait".into());
            }
            self.paging.is_watching = true;
        }
        Ok(())
    }

    fn add_paged_region(&mut self, pager: Pager, size: u64) -> Result<u64, String> {
        let (free, total) = pager.runtime.memory().map_err(|error| error.to_string())?;
        if size > free.saturating_sub(total / SPARE_SHARE) {
            return Err("it does not fit on the device".into());
        }
        let view = View::allocate(pager.runtime, pager.faults, size.next_multiple_of(PAGE));
        let view = view.map_err(|error| error.to_string())?;
        let addresses = view.range();
        self.drop_regions_in(addresses.clone());
        let id =
            self.insert_buffer(Region::new(addresses.clone(), Memory::Mirrored, pager.device, Backing::Coarse), FRESH);
        self.space.mirrored_mut(id).name.label = Some("managed memory".into());
        self.mirrors.insert(id, Box::new(Mirror::paged(view)));
        self.expose(id);
        Ok(addresses.start)
    }

    fn take_block(&mut self, pager: Pager, size: u64) -> Result<u64, String> {
        let Block { start, reused } = loop {
            match self.paging.slabs.allocate(size) {
                Some(block) => break block,
                None => {
                    let slab = self.add_paged_region(pager, SLAB)?;
                    self.paging.slabs.add(slab);
                }
            }
        };
        if let Some(id) = self.paged_at(start).filter(|_| reused != 0) {
            let range = self.space[id].offsets_of(&(start..start + reused));
            self.disturb(Some(id), &Demand::of(range.clone(), Use::WRITE), None);
            self.restrict(id, range.clone(), Protection::None);
            self.space.reset(id, range, ByteState::ZERO);
        }
        Ok(start)
    }
}

impl Locked<'_> {
    fn free_region(&mut self, start: u64) -> Result<()> {
        let Some(id) = self.paged_at(start) else { return Ok(()) };
        let gpu = self.gpu_of(id).clone();
        let (mirror, users) = self.remove_buffer(id);
        let mut mirror = mirror.expect("a paged region has a mirror");
        mirror.view().expect("it is paged").retire();
        self.release_after(&gpu, users, vec![Resource::Memory(start), Resource::Mirror(mirror)]);
        gpu.health()
    }

    fn give_back_all(&mut self, reason: &str) {
        for id in self.paged_regions() {
            self.give_back(id, reason);
        }
    }

    /// The program goes on using the memory, so it cannot be told of a failure.
    fn give_back(&mut self, id: RegionId, reason: &str) {
        let Region { addresses, device, .. } = self.space[id].clone();
        let whole = 0..length(&addresses);
        let demand = Demand::of(whole.clone(), Use::WRITE);
        self.disturb(Some(id), &demand, None);
        let fetched = persist(|| {
            self.wait_for_devices()?;
            self.fetch(id, &demand, &whole, &mut Waited::default())
        });
        fetched.unwrap_or_else(|error| fatal(error));

        let gpu = self.gpu_of(id).clone();
        let runtime = self.paging.pager.expect("paging has started").runtime;
        let mut mirror = self.remove_buffer(id).0.expect("a paged region has a mirror");
        // SAFETY: the alias is up to date, and the lock keeps out all work that could use the region.
        let pinned = unsafe { mirror.view().expect("it is paged").give_back(runtime) };
        self.paging.returned.insert(addresses.start, pinned.unwrap_or_else(|error| fatal(error)));
        self.release_after(&gpu, Vec::new(), vec![Resource::Mirror(mirror)]);
        self.paging.slabs.retire(addresses.start);

        let bytes = length(&self.paging.slabs.used(addresses.start).unwrap_or(addresses.clone()));
        self.tell(PagingEvent::GivenBack { bytes, reason });
        // Cached launches were checked against coarse-grained memory, on which no atomic is dropped.
        self.forget_all_launches();
        self.space.insert(Region::new(addresses, Memory::Shared, device, Backing::FineRemote));
    }
}
