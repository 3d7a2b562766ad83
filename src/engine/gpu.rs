//! One device, and whether it can still be used.

use std::cell::Cell;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;

use super::digest::Comparer;
use super::error::{Error, Result};
use crate::backend::{self, Device};
use crate::hip::{Event, Status, Stream};
use crate::plan::{Costs, DeviceId, Stamp};

/// The callback that a thread is in, as the work that its stream had been given before it, if that is known.
type Callback = Option<Stamp>;

thread_local!(static IN_CALLBACK: Cell<Option<Callback>> = const { Cell::new(None) });

/// While it lives, its thread is inside a stream callback. A HIP call there may wait for the callback itself, so every
/// use of a device fails instead.
#[derive(Debug)]
pub struct InCallback {
    outer: Option<Callback>,
}

impl InCallback {
    /// Marks the calling thread, whose callback runs after `work_before`. It takes no lock, whose holder may be waiting
    /// for room in the stream.
    pub fn enter(work_before: Option<Stamp>) -> Self {
        Self { outer: IN_CALLBACK.replace(Some(work_before)) }
    }

    /// The work that has finished, since the calling thread's callback is running.
    pub(super) fn work_before() -> Option<Stamp> {
        IN_CALLBACK.get().flatten()
    }

    /// Whether the calling thread is marked.
    pub fn is_current() -> bool {
        IN_CALLBACK.get().is_some()
    }
}

impl Drop for InCallback {
    fn drop(&mut self) {
        IN_CALLBACK.set(self.outer);
    }
}

/// A device from when it is opened until it is reset.
#[derive(Debug)]
pub struct Gpu {
    /// Its index in the engine.
    pub id: DeviceId,
    backend: backend::Result<Arc<dyn Device>>,
    lost: OnceLock<backend::Error>,
    is_reset: AtomicBool,
    /// The engine's epoch, which a lost device raises beyond any that a launch is valid in.
    epoch: Arc<AtomicU64>,
    spare_events: Mutex<Vec<Event>>,
    pub(super) costs: Mutex<Costs>,
    pub(super) comparer: Comparer,
}

impl Gpu {
    pub(super) fn new(
        id: DeviceId,
        backend: backend::Result<Arc<dyn Device>>,
        epoch: Arc<AtomicU64>,
        states_costs: bool,
    ) -> Self {
        let states_costs = states_costs || backend.as_ref().is_ok_and(|device| device.states_costs());
        Self {
            id,
            backend,
            lost: OnceLock::new(),
            is_reset: AtomicBool::new(false),
            epoch,
            spare_events: Mutex::default(),
            costs: Mutex::new(if states_costs { Costs::stated() } else { Costs::measured() }),
            comparer: Comparer::default(),
        }
    }

    /// Its back end, or why it could not be opened.
    pub fn backend(&self) -> Result<&Arc<dyn Device>> {
        self.backend.as_ref().map_err(|error| error.clone().into())
    }

    /// Fails once the device is lost. Whatever it answers from then on, work that was queued may never have run.
    pub fn health(&self) -> Result<()> {
        self.lost.get().map_or(Ok(()), |error| Err(error.clone().into()))
    }

    /// Makes a call on a device that is not lost.
    pub fn call<T>(&self, call: impl FnOnce(&dyn Device) -> backend::Result<T>) -> Result<T> {
        self.health()?;
        self.call_even_if_lost(call)
    }

    /// Makes a call that gives something back.
    pub fn call_even_if_lost<T>(&self, call: impl FnOnce(&dyn Device) -> backend::Result<T>) -> Result<T> {
        if InCallback::is_current() {
            return Err(Error::InCallback);
        }
        call(&**self.backend()?).map_err(|error| self.failed(error))
    }

    /// Takes note of a call's failure.
    #[cold]
    pub fn failed(&self, error: backend::Error) -> Error {
        if matches!(error, backend::Error::Lost { .. }) {
            self.lost.get_or_init(|| error.clone());
            self.epoch.store(u64::MAX, Ordering::Release);
        }
        error.into()
    }

    /// Whether a reset has destroyed all that was made on it.
    pub fn is_reset(&self) -> bool {
        self.is_reset.load(Ordering::Acquire)
    }

    /// The same device after a reset, which ends this one.
    pub(super) fn after_reset(&self) -> Self {
        let detail = "the device was reset, which destroyed its buffers and modules; make new ones".to_owned();
        self.lost.get_or_init(|| backend::Error::Lost { status: Status::ILLEGAL_STATE, detail });
        self.is_reset.store(true, Ordering::Release);
        self.comparer.forget();
        Self::new(self.id, self.backend.clone(), self.epoch.clone(), self.costs.lock().is_modelled())
    }

    /// What getting ready to compare has cost, in seconds, and whether the device's times are modelled.
    pub fn setup_cost(&self) -> (f64, bool) {
        let costs = self.costs.lock();
        (costs.setup_spent().as_secs_f64(), costs.is_modelled())
    }

    /// The device memory that digests take, with each allocation rounded up to `granule`.
    pub fn digest_bytes(&self, granule: u64) -> u64 {
        self.comparer.device_bytes(granule)
    }

    /// Gives back the device memory that digests take, and says whether there was any. It waits for the whole device.
    pub fn release_digests(&self) -> bool {
        self.backend().is_ok_and(|device| self.comparer.release(&**device))
    }

    /// Makes `stream` wait for the digest kernels that were given up on, if they may read the `addresses` that it is to free.
    ///
    /// # Safety
    /// The stream is live.
    pub unsafe fn follow_digests(&self, stream: Stream, addresses: &Range<u64>) -> Result<()> {
        self.call(|device| {
            let Some(event) = self.comparer.abandoned_work(device, addresses)? else { return Ok(()) };
            // SAFETY: the caller's promise, and the event is the comparer's.
            unsafe { device.follow(stream, event) }
        })
    }

    /// Destroys the events that nothing uses.
    pub(super) fn release_events(&self) {
        let events = std::mem::take(&mut *self.spare_events.lock());
        for event in events {
            // SAFETY: the event is this device's, and nothing refers to it. There is nobody to tell of a failure.
            let _ = self.call_even_if_lost(|device| unsafe { device.destroy_event(event) });
        }
    }
}

/// An event that is not recorded again until it is dropped.
#[derive(Debug)]
pub(super) struct OwnedEvent {
    pub event: Event,
    pub gpu: Arc<Gpu>,
}

impl OwnedEvent {
    pub fn new(gpu: &Arc<Gpu>) -> Result<Self> {
        let spare = gpu.spare_events.lock().pop();
        let event = spare.map_or_else(|| gpu.call(|device| device.create_event()), Ok)?;
        Ok(Self { event, gpu: gpu.clone() })
    }
}

impl Drop for OwnedEvent {
    fn drop(&mut self) {
        self.gpu.spare_events.lock().push(self.event);
    }
}
