//! An engine's state, and its lock.

use std::collections::VecDeque;
use std::ops::{Deref, DerefMut, Range};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, RwLock};

use rustc_hash::{FxHashMap, FxHashSet};
use slotmap::SecondaryMap;

use super::error::{Error, Result, Stop};
use super::gpu::Gpu;
use super::ledger::{Ledger, Purpose};
use super::mirror::Mirror;
use super::options::Options;
use super::pager::Paging;
use super::pinned::{PinnedBlock, PinnedPool};
use super::queue::StreamName;
use super::streams::{NewStream, StreamKind, Streams};
use super::watchers::Watchers;
use crate::analysis::Footprint;
use crate::backend::{self, Device};
use crate::code::CodeObject;
use crate::hip;
use crate::plan::{
    Action, AddressSpace, Decision, DeviceId, Provenance, RangeSet, Reason, RegionId, Repeats, Stamp, Step,
    StreamClass, StreamId, length,
};

/// Keeps the host's and the devices' copies of memory in step.
#[derive(Debug)]
pub struct Engine {
    state: Mutex<State>,
    /// While memory is paged, it is shared by the calls that are being queued with `state` unlocked. It comes first.
    pub(super) calls: RwLock<()>,
    pub(super) options: Options,
}

/// Something that a device has to be given back.
#[derive(Debug)]
pub enum Resource {
    /// Device memory.
    Memory(u64),
    /// A region's memory on the host.
    Mirror(Box<Mirror>),
    /// Pinned memory.
    Pinned(PinnedBlock),
    /// A stream.
    Stream(hip::Stream),
    /// Loaded code, with the bytes that the runtime may still read.
    Module(hip::Module, CodeObject),
}

/// One of the streams that the engine makes on a device for its own use.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Helper {
    /// For copies that wait for nothing. All threads share it, so it must never stand behind a kernel.
    Transfers,
    /// For what has to follow other work and cannot go on the stream that needs it.
    Relay,
    /// The same for one stream, whose work may stand behind a gate.
    RelayOf(StreamId),
}

#[derive(Debug)]
pub(super) struct DeviceState {
    pub gpu: Arc<Gpu>,
    pub ledger: Ledger,
    pub pinned: PinnedPool,
    /// The blocks that uploads are reading, oldest first.
    pub staging: VecDeque<(Stamp, PinnedBlock)>,
    pub helpers: FxHashMap<Helper, StreamId>,
    /// Whether work may have been queued on it.
    pub is_used: bool,
}

impl DeviceState {
    pub fn new(gpu: Gpu) -> Self {
        Self {
            gpu: Arc::new(gpu),
            ledger: Ledger::default(),
            pinned: PinnedPool::default(),
            staging: VecDeque::new(),
            helpers: FxHashMap::default(),
            is_used: false,
        }
    }
}

#[derive(Debug)]
pub(super) struct State {
    pub options: Options,
    pub space: AddressSpace,
    pub streams: Streams,
    pub devices: Vec<DeviceState>,
    /// A mirrored region gets its mirror when the host first looks.
    pub mirrors: SecondaryMap<RegionId, Box<Mirror>>,
    /// The addresses of the program's arrays that are mirrors.
    pub host_arrays: RangeSet,
    pub watchers: SecondaryMap<RegionId, Watchers>,
    pub reach_watchers: Watchers,
    /// The regions with an open guard.
    pub guarded: FxHashSet<RegionId>,
    /// Those with one on bytes that work may have written without naming them.
    pub reached_guards: FxHashSet<RegionId>,
    /// The addresses that calls which have yet to return may write without naming them.
    pub reach_of_calls: Vec<Range<u64>>,
    /// Whether a gate has kept work under a guard from being waited for, so that the next one probably would too.
    pub has_lasting_gates: bool,
    pub paging: Paging,
    pub repeats: Repeats,
    pub provenance: Provenance,
    /// The stream that stands for any.
    pub unknown_stream: Option<StreamId>,
    /// Why work may be running that the engine is not told of.
    pub unseen: Option<String>,
    pub has_managed_variables: bool,
    pub assume_read_write: bool,
    /// The first failure of an operation that had no way to return it.
    pub deferred: Option<Error>,
    /// What could not be released because the wait for its work failed.
    pub stranded: Vec<(Arc<Gpu>, Resource)>,
    /// What a reset has left of buffers. It is kept, since a guard may still be open on a mirror.
    pub remains: Vec<Resource>,
    /// The address space's epoch plus one, for the fast path.
    pub epoch: Arc<AtomicU64>,
    // Kept for their memory.
    pub steps: Vec<Step>,
    pub footprint: Footprint,
}

impl Engine {
    /// An engine for these devices, each of which is open or says why not.
    pub fn new(backends: impl IntoIterator<Item = backend::Result<Arc<dyn Device>>>, options: Options) -> Self {
        let epoch = Arc::new(AtomicU64::new(1));
        let gpus = (0..).zip(backends).map(|(id, backend)| Gpu::new(id, backend, epoch.clone(), options.states_costs));
        let state = State {
            options,
            space: AddressSpace::default(),
            streams: Streams::default(),
            devices: gpus.map(DeviceState::new).collect(),
            mirrors: SecondaryMap::new(),
            host_arrays: RangeSet::new(),
            watchers: SecondaryMap::new(),
            reach_watchers: Watchers::default(),
            guarded: FxHashSet::default(),
            reached_guards: FxHashSet::default(),
            reach_of_calls: Vec::new(),
            has_lasting_gates: false,
            paging: Paging::default(),
            repeats: Repeats::default(),
            provenance: Provenance::default(),
            unknown_stream: None,
            unseen: None,
            has_managed_variables: false,
            assume_read_write: false,
            deferred: None,
            stranded: Vec::new(),
            remains: Vec::new(),
            epoch,
            steps: Vec::new(),
            footprint: Footprint::default(),
        };
        Self { state: Mutex::new(state), calls: RwLock::default(), options }
    }

    pub(super) fn lock(&self) -> Locked<'_> {
        Locked { mutex: &self.state, guard: Some(lock(&self.state)), is_held: false }
    }

    /// Keeps all other threads out, as over a `fork`.
    pub fn freeze(&self) -> Frozen<'_> {
        Frozen { _state: self.lock() }
    }

    /// The device with this index, as it is since its last reset.
    pub fn gpu(&self, device: DeviceId) -> Option<Arc<Gpu>> {
        self.lock().devices.get(device as usize).map(|device| device.gpu.clone())
    }

    /// Keeps the error of a destructor for [`Self::take_deferred`].
    pub fn defer(&self, result: Result<()>) {
        if result.is_err() {
            self.lock().defer(result);
        }
    }

    /// Fails with the first error that had no way to be returned, once.
    pub fn take_deferred(&self) -> Result<()> {
        self.lock().deferred.take().map_or(Ok(()), Err)
    }
}

/// After a panic nothing is skipped, so whatever state it left is good enough.
fn lock(state: &Mutex<State>) -> MutexGuard<'_, State> {
    state.lock().unwrap_or_else(PoisonError::into_inner)
}

/// An engine that no other thread can use.
#[derive(Debug)]
pub struct Frozen<'a> {
    _state: Locked<'a>,
}

/// The state, locked.
#[derive(Debug)]
pub(super) struct Locked<'a> {
    mutex: &'a Mutex<State>,
    guard: Option<MutexGuard<'a, State>>,
    is_held: bool,
}

impl Locked<'_> {
    /// The same lock, which waits do not release.
    pub fn held(mut self) -> Self {
        self.is_held = true;
        self
    }

    /// Lets other threads in while `action` runs, unless the lock is [held](Self::held).
    pub fn unlocked<T>(&mut self, action: impl FnOnce() -> T) -> T {
        if self.is_held {
            return action();
        }
        self.publish_epoch();
        self.guard = None;
        let result = action();
        self.guard = Some(lock(self.mutex));
        result
    }

    /// Waits on the host, with the lock released meanwhile. Says whether there was anything to wait for.
    pub fn wait(&mut self, awaited: impl IntoIterator<Item = Stamp>) -> Result<bool> {
        let mut waited = false;
        for work in awaited {
            if self.streams.order.is_finished(work) {
                continue;
            }
            waited = true;
            let Some(marker) = self.streams.cover(work)? else {
                self.wait_for_devices()?;
                continue;
            };
            let owned = marker.event;
            // SAFETY: the event is this device's.
            self.unlocked(|| owned.gpu.call(|device| unsafe { device.wait(owned.event) }))?;
            self.streams.order.finish(Stamp { position: marker.position, ..work });
        }
        Ok(waited)
    }

    /// Waits for all that the devices are doing, seen or not.
    pub fn wait_for_devices(&mut self) -> Result<()> {
        let ends = self.streams.ends(self.streams.live());
        let busy = self.devices.iter().filter(|device| device.is_used || self.unseen.is_some());
        let gpus: Vec<_> = busy.map(|device| device.gpu.clone()).collect();
        self.unlocked(|| gpus.iter().try_for_each(|gpu| gpu.call(|device| device.wait_all())))?;
        for end in ends {
            self.streams.order.finish(end);
        }
        Ok(())
    }

    /// Runs `attempt`, and again after each wait that it asks for.
    pub fn retry<T>(&mut self, mut attempt: impl FnMut(&mut State) -> Result<T, Stop>) -> Result<T> {
        loop {
            match attempt(self) {
                Ok(value) => return Ok(value),
                Err(Stop::Failed(error)) => return Err(error),
                Err(Stop::Wait(awaited)) => {
                    let device = awaited.first().map_or(0, |work| self.streams.order.device(work.stream));
                    self.wait(awaited)?;
                    self.note_wait(Reason::AwaitUnseen, device);
                }
                Err(Stop::Poll { awaited, refusal }) => {
                    if !self.will_end(&awaited)? {
                        return Err(refusal);
                    }
                }
            }
        }
    }
}

impl Deref for Locked<'_> {
    type Target = State;

    fn deref(&self) -> &State {
        self.guard.as_ref().expect("the lock is taken again before `unlocked` returns")
    }
}

impl DerefMut for Locked<'_> {
    fn deref_mut(&mut self) -> &mut State {
        self.guard.as_mut().expect("the lock is taken again before `unlocked` returns")
    }
}

impl Drop for Locked<'_> {
    fn drop(&mut self) {
        if let Some(state) = &self.guard {
            state.publish_epoch();
        }
    }
}

impl State {
    /// The epoch that a launch is resolved in. It is never 0, which stands for none.
    pub fn current_epoch(&self) -> u64 {
        self.space.epoch() + 1
    }

    /// Lets the fast path know which launches have become outdated.
    pub fn publish_epoch(&self) {
        // A store would take the cache line from every thread that launches.
        if self.epoch.load(Ordering::Relaxed) < self.current_epoch() {
            self.epoch.fetch_max(self.current_epoch(), Ordering::Release);
        }
    }

    pub fn defer(&mut self, result: Result<()>) {
        if let Err(error) = result {
            self.deferred.get_or_insert(error);
        }
    }

    pub fn device(&mut self, device: DeviceId) -> &mut DeviceState {
        &mut self.devices[device as usize]
    }

    /// The device that holds a region.
    pub fn gpu_of(&self, id: RegionId) -> &Arc<Gpu> {
        &self.devices[self.space[id].device as usize].gpu
    }

    pub fn add_stream(&mut self, new: NewStream, name: Option<StreamName>) -> StreamId {
        let device = self.device(new.device);
        device.is_used = true;
        let gpu = device.gpu.clone();
        self.streams.add(new, name, gpu, &self.epoch)
    }

    pub fn create_stream(&mut self, device: DeviceId) -> Result<StreamId> {
        let handle = self.device(device).gpu.call(|device| device.create_stream())?;
        Ok(self.add_own_stream(device, handle))
    }

    fn add_own_stream(&mut self, device: DeviceId, handle: hip::Stream) -> StreamId {
        self.add_stream(NewStream { handle, kind: StreamKind::Own, class: StreamClass::NonBlocking, device }, None)
    }

    pub fn helper(&mut self, device: DeviceId, helper: Helper) -> Result<StreamId> {
        if let Some(&stream) = self.device(device).helpers.get(&helper) {
            return Ok(stream);
        }
        let handle = self.device(device).gpu.call(|device| match helper {
            Helper::Transfers | Helper::Relay => device.create_urgent_stream(),
            // There may be many, and they would share a hardware queue with the others.
            Helper::RelayOf(_) => device.create_stream(),
        })?;
        let stream = self.add_own_stream(device, handle);
        self.device(device).helpers.insert(helper, stream);
        Ok(stream)
    }

    /// Lists a decision about a buffer that is counted elsewhere.
    pub fn list(&mut self, reason: Reason, id: RegionId, bytes: Range<u64>, purpose: Purpose<'_>) {
        let buffer = Some(self.space.mirrored(id).name.clone());
        let decision = Decision { reason, buffer, bytes, work: purpose.work.cloned(), argument: purpose.argument };
        let is_transfer = matches!(reason.action(), Action::Upload | Action::Download)
            || matches!(reason, Reason::UploadConfirmed | Reason::DownloadConfirmed);
        if let Some(journal) = self.options.journal.filter(|_| is_transfer) {
            journal.transfer(&decision);
        }
        self.device(self.space[id].device).ledger.list(decision);
    }

    /// Counts and lists a decision about a buffer.
    pub fn note(&mut self, reason: Reason, id: RegionId, bytes: Range<u64>, purpose: Purpose<'_>) {
        self.device(self.space[id].device).ledger.stats.add(reason, length(&bytes), 1);
        self.list(reason, id, bytes, purpose);
    }

    /// Counts and lists a wait that concerns no one buffer.
    pub fn note_wait(&mut self, reason: Reason, device: DeviceId) {
        let ledger = &mut self.device(device).ledger;
        ledger.stats.add(reason, 0, 1);
        ledger.list(Decision { reason, buffer: None, bytes: 0..0, work: None, argument: None });
    }
}
