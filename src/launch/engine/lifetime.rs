//! Making and releasing buffers, streams and the context itself. Nothing is released while work may still use it.

use std::ops::Range;
use std::sync::Arc;

use super::buffers::{LEAD, PADDING};
use super::eager::publish_if_eager;
use super::ledger::Purpose;
use super::pinned::Pinning;
use super::streams::{Awaited, wait};
use super::{Engine, Link, Locked, Queue, Slot, StreamKind};
use crate::backend::{self, Located};
use crate::code::CodeObject;
use crate::hip;
use crate::launch::{Error, Result};
use crate::plan::{Demand, Newest, Reason, Use};

/// Something that the device has to be given back.
#[derive(Debug)]
pub(in crate::launch) enum Resource {
    Memory(u64),
    Pinned(Pinning),
    Stream(hip::Stream),
    Event(hip::Event),
    Module(hip::Module, CodeObject),
}

impl Resource {
    /// It is tried once: a runtime that reports an earlier fault here may have released it all the same.
    fn release(self, link: &Link) -> Result<()> {
        let device = &link.device;
        // SAFETY: a resource is made once, by the owner of its handle, and gets here after a wait for its work.
        let released: backend::Result<()> = unsafe {
            match self {
                Self::Memory(address) => device.free(address),
                Self::Pinned(block) => device.free_host(block.start()),
                Self::Stream(stream) => device.destroy_stream(stream),
                Self::Event(event) => device.destroy_event(event),
                Self::Module(module, _code) => device.unload(module),
            }
        };
        released.map_err(|error| link.failed(error))
    }
}

impl Engine {
    /// Makes a buffer of at least one byte. Gives its slot and address.
    pub fn create(&self, size: u64, newest: Newest) -> Result<(Slot, u64)> {
        let address = self.link.call(|device| device.allocate(LEAD + size + PADDING))? + LEAD;
        let mut state = self.state.lock();
        let slot = state.buffers.insert(address..address + size, None, newest);
        self.link.next_epoch();
        let published = publish_if_eager(&mut state, slot, 0..size);
        drop(state);
        published.inspect_err(|_| self.destroy(slot)).map(|()| (slot, address))
    }

    /// Mirrors memory that is part of `whole`, and that nothing is using.
    pub fn adopt(&self, addresses: Range<u64>, whole: Located) -> Result<Slot> {
        let mut state = self.state.lock();
        if let Some(slot) = state.buffers.overlapping(addresses.clone()).next() {
            let (start, name) = (addresses.start, &state.buffers[slot].name);
            return Err(Error::Buffer(format!(
                "the memory at {start:#x} overlaps {name}; take a view of that instead"
            )));
        }
        let slot = state.buffers.insert(addresses, Some(whole), Newest::Device);
        state.expose(slot);
        Ok(slot)
    }

    pub fn expose(&self, slot: Slot) {
        self.state.lock().expose(slot);
    }

    pub fn label(&self, slot: Slot, label: &str) {
        self.state.lock().buffers[slot].name.label = Some(label.into());
    }

    /// Brings adopted memory up to date for its owner.
    pub fn write_back(&self, slot: Slot) -> Result<()> {
        self.state.lock().publish(slot, 0..u64::MAX, Reason::GivenBack).map(drop)
    }

    /// Waits for the work on a buffer, and releases it.
    pub fn destroy(&self, slot: Slot) {
        let mut state = self.state.lock();
        state.disturb(slot, &Demand::of(0..u64::MAX, Use::WRITE), None);
        let record = state.buffers.remove(slot);
        let mut awaited = Awaited::default();
        for work in [&record.reads, &record.writes] {
            awaited.extend(work.last(0..u64::MAX, |work| state.streams.clocks.is_finished(work)));
        }
        let waited = wait_to_release(&mut state, awaited);
        let memory = record.adopted.is_none().then(|| Resource::Memory(record.addresses.start - LEAD));
        // A small mirror that a copy may still use stays out of the pool, and goes with its slab.
        let mirror = record.mirror.filter(|mirror| waited.is_ok() || !mirror.is_shared());
        let mirror = mirror.and_then(|mirror| state.pinned.recycle(mirror));
        self.release(state, waited, memory.into_iter().chain(mirror));
    }

    /// Waits for all the context's work, and releases something that any of it may use.
    pub fn release_when_idle(&self, resource: Resource) {
        let mut state = self.state.lock();
        let ends = state.streams.ends();
        let waited = wait_to_release(&mut state, ends);
        self.release(state, waited, [resource].into_iter());
    }

    fn release(&self, mut state: Locked<'_>, waited: Result<()>, resources: impl Iterator<Item = Resource>) {
        if let Err(error) = waited {
            state.deferred.get_or_insert(error);
            return state.stranded.extend(resources);
        }
        drop(state);
        resources.for_each(|resource| self.defer(resource.release(&self.link)));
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
        let mut state = self.state.lock();
        let ends = state.streams.ends();
        wait(&mut state, ends)?;
        let staging = state.pinned.allocate(&self.link, size)?;
        drop(state);
        let queued = copy(staging.at(0));
        let mut state = self.state.lock();
        let waited = wait(&mut state, Awaited([queue.advance()].into_iter().collect())).map(drop);
        if queued.is_ok() && waited.is_ok() {
            finish(staging.at(0));
        }
        let staging = (waited.is_ok() || !staging.is_shared()).then(|| state.pinned.recycle(staging)).flatten();
        match waited {
            Ok(()) => self.release(state, Ok(()), staging.into_iter()),
            Err(_) => state.stranded.extend(staging),
        }
        queued.and(waited)
    }

    pub fn add_stream(&self, handle: hip::Stream, kind: StreamKind) -> Arc<Queue> {
        self.state.lock().streams.add(handle, kind)
    }

    /// Waits for the work that the context has queued on a stream, and stops using it.
    pub fn retire_stream(&self, queue: &Queue) {
        let mut state = self.state.lock();
        let super::State { buffers, ledger, .. } = &mut *state;
        queue.shapes.lock().forget(queue.id, buffers, ledger);
        let waited = wait_to_release(&mut state, Awaited([queue.end()].into_iter().collect()));
        let handle = state.streams.retire(queue.id);
        self.release(state, waited, handle.into_iter());
    }

    /// Waits for one stream, with whatever else was queued on its handle, or for all the context's work.
    pub fn synchronize(&self, queue: Option<&Queue>) -> Result<()> {
        let mut state = self.state.lock();
        let awaited =
            queue.map_or_else(|| state.streams.ends(), |queue| Awaited([queue.advance()].into_iter().collect()));
        state.ledger.note(Reason::Requested, None, 0..0, Purpose::HOST);
        wait(&mut state, awaited)?;
        self.link.health()?;
        state.deferred.take().map_or(Ok(()), Err)
    }
}

fn wait_to_release(state: &mut Locked<'_>, awaited: Awaited) -> Result<()> {
    if wait(state, awaited)? {
        state.ledger.note(Reason::AwaitRelease, None, 0..0, Purpose::HOST);
    }
    Ok(())
}

impl Drop for Engine {
    fn drop(&mut self) {
        let mut state = self.state.lock();
        let ends = state.streams.ends();
        if wait(&mut state, ends).is_err() {
            // Freeing memory waits too, so whatever this says, nothing is freed under running work.
            let _ = self.link.device.wait_all();
        }
        let (stranded, slabs) =
            (std::mem::take(&mut state.stranded), std::mem::take(&mut state.pinned).into_resources());
        for resource in stranded.into_iter().chain(slabs).chain(state.streams.take_resources()) {
            // There is nobody left to tell.
            let _ = resource.release(&self.link);
        }
    }
}
