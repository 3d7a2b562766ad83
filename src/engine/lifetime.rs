//! Making and releasing buffers, and the engine itself. Nothing is released while work may still use it.

use std::ops::Range;
use std::sync::Arc;

use super::error::{Error, Result};
use super::gpu::Gpu;
use super::mirror::{HostArray, Mirror, Registration, Storage};
use super::queue::Queue;
use super::state::{DeviceState, Engine, Locked, Resource, State};
use super::streams::StreamKind;
use super::watchers::Watchers;
use crate::backend::{self, Located};
use crate::hip::Status;
use crate::isa::Backing;
use crate::plan::{
    ByteState, Decision, Demand, DeviceId, Expectation, Memory, Places, Reason, Region, RegionId, Stamp, Stats, Use,
};

/// Unused bytes after each buffer, so that a pointer just past its end lands in no other allocation.
const PADDING: u64 = 256;

/// It is tried once: a runtime that reports an earlier fault here may have released it all the same.
fn release(gpu: &Gpu, resource: Resource) -> Result<()> {
    if gpu.is_reset() {
        return Ok(());
    }
    // SAFETY: a resource is made once, by the owner of its handle, and gets here after a wait for its work.
    gpu.call_even_if_lost(|device| unsafe {
        match resource {
            Resource::Memory(address) => device.free(address),
            Resource::Pinned(block) => device.free_host(block.start),
            Resource::Stream(stream) => device.destroy_stream(stream),
            Resource::Module(module, _code) => device.unload(module),
            Resource::Mirror(mirror) => match mirror.storage {
                Storage::Pinned(block) => device.free_host(block.start),
                _ if mirror.registration != Registration::Made => Ok(()),
                // If that fails, the runtime still has the pages.
                _ => device.unpin(mirror.start()).inspect_err(|_| std::mem::forget(mirror)),
            },
        }
    })
}

impl State {
    /// Fails if a reset has destroyed the buffer.
    pub(super) fn check_alive(&self, id: RegionId) -> Result<()> {
        if self.space.get(id).is_some() {
            return Ok(());
        }
        let detail = "the device was reset, which destroyed its buffers and modules; make new ones".to_owned();
        Err(backend::Error::Lost { status: Status::ILLEGAL_STATE, detail }.into())
    }

    /// Makes the program's `array` the mirror of a new buffer.
    fn borrow_mirror(&mut self, id: RegionId, array: HostArray) -> Result<()> {
        let size = self.space[id].size();
        let addresses = array.addresses(size);
        let refuse = |problem| Err(Error::Buffer(format!("the {size} bytes at {:#x} {problem}", addresses.start)));
        if self.host_arrays.overlaps(addresses.clone()) {
            return refuse("are already mirrored, in whole or in part");
        }
        if self.space.overlapping(addresses.clone()).any(|other| self.space[other].memory != Memory::Pinned) {
            return refuse("cannot be mirrored: they are managed or device memory");
        }
        let is_pinned = self.space.overlapping(addresses.clone()).next().is_some();
        self.host_arrays.add(addresses);
        self.mirrors.insert(id, Box::new(Mirror::borrow(array, size, is_pinned)));
        Ok(())
    }

    pub(super) fn insert_buffer(&mut self, region: Region, initial: ByteState) -> RegionId {
        if self.space.mirrored_count() == 0 {
            // Kernels that nothing had to be known of can reach a buffer from now on.
            self.forget_all_launches();
        }
        let id = self.space.insert_mirrored(region, initial);
        self.watchers.insert(id, Watchers::default());
        id
    }

    /// Removes a buffer. Gives its mirror, and the work that may still use either side.
    pub(super) fn remove_buffer(&mut self, id: RegionId) -> (Option<Box<Mirror>>, Vec<Stamp>) {
        if self.options.verify {
            self.verify_mirrors([id].into_iter());
        }
        let whole = 0..self.space[id].size();
        self.disturb(Some(id), &Demand::of(whole.clone(), Use::WRITE), None);
        let users = self.space.hazards(Some(id), whole, Use::WRITE, |work| self.streams.order.is_finished(work));
        if let Some(Storage::Borrowed(array)) = self.mirrors.get(id).map(|mirror| &mirror.storage) {
            self.host_arrays.remove(array.addresses(self.space[id].size()));
        }
        self.space.remove(id);
        self.watchers.remove(id);
        self.guarded.remove(&id);
        (self.mirrors.remove(id), users.into_iter().map(|hazard| hazard.work).collect())
    }
}

impl Locked<'_> {
    /// Waits for `users`, and releases these things. If the wait fails, they are kept until the engine goes.
    pub(super) fn release_after(&mut self, gpu: &Arc<Gpu>, users: Vec<Stamp>, resources: Vec<Resource>) {
        match self.wait(users) {
            Ok(true) => self.note_wait(Reason::AwaitRelease, gpu.id),
            Ok(false) => {}
            Err(error) => {
                self.defer(Err(error));
                return self.stranded.extend(resources.into_iter().map(|resource| (gpu.clone(), resource)));
            }
        }
        for resource in resources {
            match resource {
                Resource::Pinned(block) if block.is_shared() => self.device(gpu.id).pinned.recycle(block),
                resource => {
                    let released = self.unlocked(|| release(gpu, resource));
                    self.defer(released);
                }
            }
        }
    }
}

impl Engine {
    /// Makes a buffer of at least one byte, and gives its address. Its mirror is `host` if that is given, which then holds
    /// its values; otherwise they are as `initial` says.
    ///
    /// # Safety
    /// `host` has `size` bytes, which only guards use until the buffer is destroyed.
    pub unsafe fn create(
        &self,
        gpu: &Gpu,
        size: u64,
        initial: ByteState,
        host: Option<HostArray>,
    ) -> Result<(RegionId, u64)> {
        let address = gpu.call(|device| device.allocate(size + PADDING))?;
        let addresses = address..address + size;
        let mut state = self.lock();
        state.drop_regions_in(address..address + size + PADDING);
        let region = Region { padding: PADDING, ..Region::new(addresses, Memory::Mirrored, gpu.id, Backing::Coarse) };
        let initial = if host.is_some() { ByteState::only(Places::HOST, Expectation::Changed) } else { initial };
        let id = state.insert_buffer(region, initial);
        let borrowed = host.map_or(Ok(()), |array| state.borrow_mirror(id, array));
        let published = borrowed.and_then(|()| state.publish_if_unseen(id, &Demand::of(0..size, Use::READ)));
        drop(state);
        published.inspect_err(|_| self.destroy(id)).map(|()| (id, address))
    }

    /// Mirrors device memory that is part of `whole`, and that nothing is using.
    pub fn adopt(&self, device: DeviceId, addresses: Range<u64>, whole: Located) -> Result<RegionId> {
        let mut state = self.lock();
        if let Some(other) = state.space.mirrored_in(addresses.clone()).next() {
            let name = &state.space.mirrored(other).name;
            let start = addresses.start;
            return Err(Error::Buffer(format!(
                "the memory at {start:#x} overlaps {name}; take a view of that instead"
            )));
        }
        state.drop_regions_in(addresses.clone());
        let region =
            Region { allocation: whole.range, ..Region::new(addresses, Memory::Mirrored, device, whole.backing) };
        let id = state.insert_buffer(region, ByteState::only(Places::DEVICE, Expectation::Changed));
        state.expose(id);
        Ok(id)
    }

    /// Lets reach into a buffer from now on, since its address has got out.
    pub fn expose(&self, id: RegionId) {
        let mut state = self.lock();
        if state.space.get(id).is_some() {
            state.expose(id);
        }
    }

    /// Names a buffer.
    pub fn label(&self, id: RegionId, label: &str) {
        let mut state = self.lock();
        if state.space.get(id).is_some() {
            state.space.mirrored_mut(id).name.label = Some(label.into());
        }
    }

    /// Waits for the work on a buffer, and releases it.
    pub fn destroy(&self, id: RegionId) {
        let mut state = self.lock();
        let Some(region) = state.space.get(id) else { return };
        let memory = (region.padding != 0).then_some(Resource::Memory(region.addresses.start));
        let gpu = state.gpu_of(id).clone();
        let (mirror, users) = state.remove_buffer(id);
        let mirror = mirror.map(|mirror| match mirror.storage {
            Storage::Pinned(block) => Resource::Pinned(block),
            _ => Resource::Mirror(mirror),
        });
        state.release_after(&gpu, users, memory.into_iter().chain(mirror).collect());
    }

    /// Waits for all the work of a device, and releases something that any of it may use.
    pub fn release_when_idle(&self, gpu: &Arc<Gpu>, resource: Resource) {
        let mut state = self.lock();
        let on_device = state.streams.live().filter(|stream| Arc::ptr_eq(&state.streams[*stream].gpu, gpu));
        let users = state.streams.ends(on_device);
        state.release_after(gpu, users, vec![resource]);
    }

    /// Runs `copy`, which queues a copy on `queue` through `size` bytes of pinned memory, after all earlier work. Once
    /// that is over, it gives the memory to `finish`.
    pub fn staged(
        &self,
        queue: &Queue,
        size: u64,
        copy: &mut dyn FnMut(*mut u8) -> Result<()>,
        finish: &mut dyn FnMut(*const u8),
    ) -> Result<()> {
        let mut state = self.lock();
        let ends = state.streams.ends(state.streams.live());
        state.wait(ends)?;
        let gpu = state.streams[queue.id].gpu.clone();
        let block = state.device(gpu.id).pinned.allocate(&gpu, size)?;
        let queued = state.unlocked(|| copy(block.start.as_ptr()));
        if let Err(error) = state.wait([queue.advance()]) {
            state.stranded.push((gpu, Resource::Pinned(block)));
            return queued.and(Err(error));
        }
        if queued.is_ok() {
            state.unlocked(|| finish(block.start.as_ptr()));
        }
        state.release_after(&gpu, Vec::new(), vec![Resource::Pinned(block)]);
        queued
    }

    /// Every decision about a device's buffers so far, counted by reason.
    pub fn stats(&self, device: DeviceId) -> Stats {
        let mut state = self.lock();
        for stream in state.streams.live().collect::<Vec<_>>() {
            state.count_stream(stream);
        }
        state.device(device).ledger.stats.clone()
    }

    /// The latest of them, oldest first.
    pub fn decisions(&self, device: DeviceId) -> Vec<Decision> {
        self.lock().device(device).ledger.recent()
    }

    /// Comes before a reset of a device, which destroys all that was made on it. Versions of HIP differ in what that
    /// frees, so nothing that was there is used or released again.
    pub fn reset_device(&self, device: DeviceId) {
        let mut state = self.lock();
        state.forget_all_launches();
        let regions = state.space.iter().filter(|(_, region)| region.device == device);
        for (id, memory) in regions.map(|(id, region)| (id, region.memory)).collect::<Vec<_>>() {
            if memory == Memory::Mirrored {
                let (mirror, _) = state.remove_buffer(id);
                state.remains.extend(mirror.map(Resource::Mirror));
            } else {
                state.space.remove(id);
            }
        }
        let streams = state.streams.live().filter(|stream| state.streams.order.device(*stream) == device);
        for stream in streams.collect::<Vec<_>>() {
            state.streams[stream].queue.lock().name = None;
            state.streams.abandon(stream);
            state.unknown_stream.take_if(|unknown| *unknown == stream);
        }
        state.streams.sweep();
        state.streams.order.forget_records();
        let fresh = state.device(device).gpu.after_reset();
        *state.device(device) = DeviceState::new(fresh);
        if state.devices.iter().all(|device| device.gpu.health().is_ok()) {
            state.epoch.store(state.current_epoch(), std::sync::atomic::Ordering::Release);
        }
    }
}

impl Drop for Engine {
    fn drop(&mut self) {
        let mut state = self.lock();
        let ends = state.streams.ends(state.streams.live());
        if state.wait(ends).is_err() {
            for device in &state.devices {
                // Freeing memory waits too, so whatever this says, nothing is freed under running work.
                let _ = device.gpu.call_even_if_lost(|device| device.wait_all());
            }
        }
        let mut resources = std::mem::take(&mut state.stranded);
        // A block of a slab goes with its slab.
        resources.retain(|(_, resource)| !matches!(resource, Resource::Pinned(block) if block.is_shared()));
        let streams = std::mem::take(&mut state.streams);
        for device in &state.devices {
            let helpers = device.helpers.values().map(|stream| &streams[*stream]);
            let helpers =
                helpers.filter(|stream| stream.kind == StreamKind::Own).map(|stream| Resource::Stream(stream.handle));
            let slabs = device.pinned.slabs.iter().map(|slab| Resource::Pinned(*slab));
            resources.extend(helpers.chain(slabs).map(|resource| (device.gpu.clone(), resource)));
        }
        drop(streams);
        for (gpu, resource) in resources {
            // There is nobody left to tell.
            let _ = release(&gpu, resource);
        }
        for device in &state.devices {
            device.gpu.release_digests();
            device.gpu.release_events();
        }
    }
}
