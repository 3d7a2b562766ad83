//! Streams, events and the order of queued work.
//!
//! A [`Runtime`] keeps HIP's rules and nothing more. Submitting work only queues it. Work runs when the host waits,
//! on the thread that waits (but for callbacks), and only as much of it as that wait needs; among streams that are not ordered, the newest
//! work runs first. So a missing wait, on the host or between streams, gives a wrong answer.
//!
//! Addresses are those of one [`Memory`] for all devices. A stream is always a real handle: HIP's null stream is
//! [`Runtime::null_stream`]. After a kernel fault, a device drops its queued work, and every wait and submission
//! returns the fault's code until [`Runtime::reset`].

mod allocation;
mod callbacks;
mod capture;
mod event;
mod graph;
mod graph_memory;
mod pool;
mod progress;
mod stream;
mod transfer;
mod virtual_memory;
mod work;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::io::Write;
// Unlike those of `parking_lot`, these locks can be released in the child of a `fork`.
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use rustc_hash::FxHashMap;

pub use allocation::{Allocation, AllocationKind};
pub use capture::CaptureInfo;
pub use graph::{Action, Graph, Node, Note};
pub use pool::{Gauge, Pool, Usage};
pub use progress::Paused;
pub use stream::StreamInfo;
pub use transfer::{Fill, Place, Shape, Transfer};
pub use work::{Callback, Condition, Launch, Work};

use super::machine::{self, Fault, LoadError, Machine, Memory, Outcome, Violation};
use crate::hip::{self, Event, Status, Stream};

/// Errors are the codes that HIP would return.
pub type Result<T = ()> = std::result::Result<T, Status>;

/// The most violations that are kept. All are counted.
const VIOLATIONS_KEPT: usize = 100;

/// Settings of a [`Runtime`].
#[derive(Clone, Debug)]
pub struct Options {
    /// The processor of every device: one of [`machine::ARCHITECTURES`].
    pub architecture: String,
    /// How many devices there are, from 1 to 64.
    pub devices: u32,
    /// The bytes of memory on each device.
    pub capacity: u64,
    /// An asynchronous upload of up to this many pageable bytes takes them at once, and does not wait.
    pub staging_size: u64,
    /// How kernels are executed.
    pub machine: machine::Options,
    /// Queued work also starts once the host has been silent this long, in case it waits by spinning on memory or for
    /// a callback. With `None`, time plays no part.
    pub patience: Option<Duration>,
    /// Who hears of finished work.
    pub observer: Arc<dyn Observer>,
}

impl Options {
    /// Two devices of 64 GiB, whose kernels print to the standard output and error.
    pub fn new(architecture: &str) -> Self {
        Self {
            architecture: architecture.into(),
            devices: 2,
            capacity: 64 << 30,
            staging_size: 0,
            machine: machine::Options::default(),
            patience: None,
            observer: Arc::new(Printer),
        }
    }
}

/// Hears of work as it finishes, on the thread that ran it. It must not call the runtime.
pub trait Observer: fmt::Debug + Send + Sync {
    /// A kernel has ended.
    fn dispatched(&self, outcome: &Outcome);
    /// Work other than a kernel has stopped a device.
    fn failed(&self, _status: Status) {}
    /// The counters have changed.
    fn counted(&self, _counters: &Counters) {}
}

#[derive(Debug)]
struct Printer;

impl Observer for Printer {
    fn dispatched(&self, outcome: &Outcome) {
        // A closed pipe is no reason to fail a kernel.
        let _ = std::io::stdout().write_all(&outcome.stdout);
        let _ = std::io::stderr().write_all(&outcome.stderr);
    }
}

/// What the devices have done so far. Work that is only queued is not counted yet.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize)]
pub struct Counters {
    /// Bytes copied from host memory (pageable, pinned, registered or managed) to device memory.
    pub h2d_bytes: u64,
    /// Bytes copied the other way.
    pub d2h_bytes: u64,
    /// Bytes copied within or between devices.
    pub d2d_bytes: u64,
    /// The copies behind `h2d_bytes`.
    pub h2d_copies: u64,
    /// The copies behind `d2h_bytes`.
    pub d2h_copies: u64,
    /// Bytes that kernels read and wrote in host memory (pinned, registered or managed).
    pub remote_bytes: u64,
    /// Bytes filled.
    pub fill_bytes: u64,
    /// Kernels run.
    pub launches: u64,
    /// Those of them that were checked against a prediction.
    pub checked_launches: u64,
    /// Departures from predictions.
    pub violations: u64,
    /// Kernels that failed.
    pub faults: u64,
    /// Instructions executed, counted once for each wave.
    pub instructions: u64,
    /// Atomics that had no effect, as on the real target, counted once for each lane.
    pub dropped_atomics: u64,
}

/// A set of simulated devices. Clones share it, and any number of threads may use it at once.
#[derive(Clone)]
pub struct Runtime(Arc<Shared>);

struct Shared {
    options: Options,
    memory: Arc<Memory>,
    machines: Vec<Machine>,
    state: Mutex<State>,
    /// Signalled when a piece of work ends.
    progressed: Condvar,
}

#[derive(Default)]
struct State {
    devices: Vec<Device>,
    allocations: BTreeMap<u64, Allocation>,
    physical: FxHashMap<hip::Handle, virtual_memory::Physical>,
    pools: FxHashMap<hip::MemPool, Pool>,
    graph_blocks: FxHashMap<u64, graph_memory::Block>,
    streams: FxHashMap<Stream, stream::Queue>,
    events: FxHashMap<Event, event::Record>,
    graphs: graph::Graphs,
    captures: BTreeMap<hip::Graph, capture::Capture>,
    /// Handles given out. Those of all kinds differ, and none is used twice.
    handles: usize,
    /// Pieces of work submitted.
    submitted: u64,
    /// The host's modelled time in nanoseconds: that of the latest work it has waited for.
    clock: u64,
    progress: progress::Progress,
    callback_thread: Option<Arc<callbacks::CallbackThread>>,
    counters: Counters,
    violations: Vec<Violation>,
}

struct Device {
    null_stream: Stream,
    /// Takes frees that must follow all other streams and delay none.
    janitor: Stream,
    /// The streams that have unfinished work.
    busy: BTreeSet<Stream>,
    /// The blocking ones among them whose newest work the null stream does not follow yet.
    unfollowed: BTreeSet<Stream>,
    used: u64,
    graph_memory: Usage,
    /// A bit for each device whose memory this one's kernels may touch.
    peers: u64,
    /// What the program has asked for.
    stack_size: Option<u32>,
    failure: Option<Status>,
    fault: Option<Fault>,
}

impl State {
    fn new_handle(&mut self) -> usize {
        self.handles += 1;
        // Shaped like pointers, and clear of the small numbers that have a meaning of their own.
        0x5100_0000_0000 + 16 * self.handles
    }

    fn device(&mut self, device: u32) -> Result<&mut Device> {
        self.devices.get_mut(device as usize).ok_or(Status::INVALID_DEVICE)
    }

    fn health(&self, device: u32) -> Result {
        self.devices[device as usize].failure.map_or(Ok(()), Err)
    }
}

impl Runtime {
    /// Devices with nothing allocated and nothing queued.
    pub fn new(options: Options) -> std::result::Result<Self, LoadError> {
        let memory = Arc::new(Memory::new());
        let machines = (0..options.devices.clamp(1, u64::BITS))
            .map(|device| Machine::new(&options.architecture, device, memory.clone(), options.machine))
            .collect::<std::result::Result<Vec<_>, _>>()?;
        let mut state = State::default();
        for device in 0..machines.len() as u32 {
            let null_stream = state.add_stream(StreamInfo { device, blocking: true, priority: 0 });
            let janitor = state.add_stream(StreamInfo { device, blocking: false, priority: 0 });
            state.devices.push(Device {
                null_stream,
                janitor,
                busy: BTreeSet::new(),
                unfollowed: BTreeSet::new(),
                used: 0,
                graph_memory: Usage::default(),
                peers: 1 << device,
                stack_size: None,
                failure: None,
                fault: None,
            });
        }
        Ok(Self(Arc::new(Shared { options, memory, machines, state: Mutex::new(state), progressed: Condvar::new() })))
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.0.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The settings.
    pub fn options(&self) -> &Options {
        &self.0.options
    }

    /// The address space. Reading and writing it directly waits for nothing and is not counted.
    pub fn memory(&self) -> &Arc<Memory> {
        &self.0.memory
    }

    /// How many devices there are.
    pub fn devices(&self) -> u32 {
        self.0.machines.len() as u32
    }

    /// A device's machine, which loads its modules.
    pub fn machine(&self, device: u32) -> Result<&Machine> {
        self.0.machines.get(device as usize).ok_or(Status::INVALID_DEVICE)
    }

    /// A number that no other handle of this runtime has.
    pub fn new_handle(&self) -> usize {
        self.lock().new_handle()
    }

    /// What all devices have done so far.
    pub fn counters(&self) -> Counters {
        self.lock().counters
    }

    /// The first hundred departures from predictions.
    pub fn violations(&self) -> Vec<Violation> {
        self.lock().violations.clone()
    }

    /// The kernel fault that has stopped a device.
    pub fn fault(&self, device: u32) -> Option<Fault> {
        self.lock().device(device).ok()?.fault.clone()
    }

    /// The code with which a stopped device fails, if there is one.
    pub fn failure(&self) -> Option<Status> {
        self.lock().devices.iter().find_map(|device| device.failure)
    }

    /// Allows or forbids kernels on `device` to touch the memory of `peer`. Returns whether that changed anything.
    pub fn set_peer_access(&self, device: u32, peer: u32, allowed: bool) -> Result<bool> {
        let mut state = self.lock();
        if device == peer || peer >= self.devices() {
            return Err(Status::INVALID_DEVICE);
        }
        let peers = &mut state.device(device)?.peers;
        let before = *peers;
        *peers = before & !(1 << peer) | u64::from(allowed) << peer;
        Ok(*peers != before)
    }

    /// The bytes of stack for each work-item of a kernel whose need is not known at compile time. Until it is
    /// set, kernels get more than this.
    pub fn stack_size(&self, device: u32) -> Result<u32> {
        Ok(self.lock().device(device)?.stack_size.unwrap_or(1024))
    }

    /// Sets [`Runtime::stack_size`] for later launches.
    pub fn set_stack_size(&self, device: u32, bytes: u32) -> Result {
        self.lock().device(device)?.stack_size = Some(bytes);
        Ok(())
    }

    /// Finishes a device's work, then destroys its streams, frees its allocations and forgets its fault.
    pub fn reset(&self, device: u32) -> Result {
        self.machine(device)?;
        // Other devices may be using its host memory. A fault found here is forgotten, or stays with its device.
        let _ = self.synchronize_all();
        let mut state = self.lock();
        state.destroy_streams(device);
        state.release_all(self.memory(), device);
        let own = state.device(device)?;
        own.peers = 1 << device;
        own.graph_memory = Usage::default();
        own.failure = None;
        own.fault = None;
        Ok(())
    }
}

impl fmt::Debug for Runtime {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Runtime").field("options", self.options()).finish_non_exhaustive()
    }
}
