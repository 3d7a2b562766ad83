//! What a stream can be given to do, and doing it.

use std::fmt;
use std::panic::{self, AssertUnwindSafe};
use std::sync::{Arc, MutexGuard, OnceLock};
use std::time::Duration;

use super::{Counters, Device, Fill, Result, Runtime, State, Transfer, VIOLATIONS_KEPT};
use crate::hip::Status;
use crate::sim::machine::{Dispatch, FaultKind, Kernel, Outcome, Prediction};

// The model behind event times. It keeps them positive and in proportion, and predicts no real device.
const NANOSECONDS_PER_OPERATION: u64 = 1000;
const LINK_BYTES_PER_NANOSECOND: u64 = 25;
const DEVICE_BYTES_PER_NANOSECOND: u64 = 1000;
const INSTRUCTIONS_PER_NANOSECOND: u64 = 4;

const CONDITION_INTERVAL: Duration = Duration::from_micros(200);

/// The stack of a program that sets no limit. HIP promises 1 KiB, but a GPU does not check that, and at `-O0` clang 19
/// can leave the frames of callees out of a kernel's own figure. This is what LLVM assumes for an unknown callee.
const UNASKED_STACK: u32 = 16 << 10;

/// A piece of work.
#[derive(Clone, Debug)]
pub enum Work {
    /// Runs a kernel.
    Launch(Box<Launch>),
    /// Copies.
    Copy(Transfer),
    /// Uploads bytes that were taken from pageable memory at submission. The transfer's source is in them.
    #[non_exhaustive]
    Staged(Transfer, Arc<[u8]>),
    /// Fills.
    Fill(Fill),
    /// Calls the host.
    Callback(Callback),
    /// Holds the stream until a word of memory satisfies a condition.
    Await(Condition),
    /// Does nothing but keep its place in the order, and note the modelled time in the cell.
    Marker(Option<Arc<OnceLock<u64>>>),
    /// Frees the allocation with this start and `id`.
    #[non_exhaustive]
    Free {
        /// The allocation's first address.
        start: u64,
        /// Its [`Allocation::id`](super::Allocation::id).
        id: u64,
    },
}

/// A launch. Build it with [`Launch::new`], then set what differs.
#[derive(Clone, Debug)]
pub struct Launch {
    /// The kernel, loaded by the machine of the stream's device.
    pub kernel: Kernel,
    /// The size of the grid in work-items, not blocks.
    pub work_items: [u64; 3],
    /// The size of a workgroup.
    pub block: [u32; 3],
    /// Bytes of LDS beyond the kernel's own.
    pub dynamic_lds: u32,
    /// The explicit arguments, laid out as the metadata says.
    pub arguments: Vec<u8>,
    /// Whether the whole grid is resident at once and may synchronise.
    pub cooperative: bool,
    /// The accesses to check the launch against. Departures are counted, and do not stop it.
    pub prediction: Option<Prediction>,
    /// The caller's own name for the kernel, which is only kept.
    pub tag: usize,
    /// Whether the caller was given the arguments in one buffer, which is only kept.
    pub packed: bool,
    stack_size: u32,
    peers: u64,
}

impl Launch {
    /// A plain launch of `grid` workgroups.
    pub fn new(kernel: Kernel, grid: [u32; 3], block: [u32; 3], arguments: Vec<u8>) -> Self {
        let Dispatch { work_items, dynamic_lds, cooperative, stack_size, .. } = Dispatch::new(grid, block, &[]);
        Self {
            kernel,
            work_items,
            block,
            dynamic_lds,
            arguments,
            cooperative,
            prediction: None,
            tag: 0,
            packed: false,
            stack_size,
            peers: u64::MAX,
        }
    }

    /// Takes the device's settings as they are at submission.
    pub(super) fn bind(&mut self, device: &Device) {
        (self.stack_size, self.peers) = (device.stack_size.unwrap_or(UNASKED_STACK), device.peers);
    }

    /// The launch as the machine takes it.
    pub fn dispatch(&self) -> Dispatch<'_> {
        Dispatch {
            work_items: self.work_items,
            dynamic_lds: self.dynamic_lds,
            cooperative: self.cooperative,
            stack_size: self.stack_size,
            unreachable_devices: !self.peers,
            prediction: self.prediction.as_ref(),
            ..Dispatch::new([1; 3], self.block, &self.arguments)
        }
    }
}

impl From<Launch> for Work {
    fn from(launch: Launch) -> Self {
        Self::Launch(Box::new(launch))
    }
}

/// A host function. It receives the device's state, and runs even after a fault.
#[derive(Clone)]
pub struct Callback {
    /// The function.
    pub function: Arc<dyn Fn(Status) + Send + Sync>,
    /// The caller's own description of it, which is only kept.
    pub tag: [usize; 2],
}

impl Callback {
    /// A callback with no tag.
    pub fn new(function: impl Fn(Status) + Send + Sync + 'static) -> Self {
        Self { function: Arc::new(function), tag: [0; 2] }
    }
}

impl fmt::Debug for Callback {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Callback").finish_non_exhaustive()
    }
}

/// A condition on a word of memory.
#[derive(Clone, Copy, Debug)]
pub struct Condition {
    /// The word's address.
    pub address: u64,
    /// Its size: 4 or 8 bytes.
    pub size: usize,
    /// The bits of it that count.
    pub mask: u64,
    /// What it is compared with.
    pub value: u64,
    /// The comparison, given the masked word and `value`.
    pub holds: fn(u64, u64) -> bool,
}

impl Condition {
    fn is_met(&self, runtime: &Runtime) -> Result<bool> {
        let mut word = [0; 8];
        let bytes = word.get_mut(..self.size).ok_or(Status::INVALID_VALUE)?;
        runtime.memory().read(self.address, bytes).map_err(|_| Status::INVALID_VALUE)?;
        Ok((self.holds)(u64::from_le_bytes(word) & self.mask, self.value))
    }
}

fn status_of(fault: &FaultKind) -> Status {
    match fault {
        FaultKind::Access { .. } | FaultKind::Stack { .. } | FaultKind::Jump(_) => Status::ILLEGAL_ADDRESS,
        FaultKind::InstructionLimit(_) => Status::LAUNCH_TIME_OUT,
        _ => Status::LAUNCH_FAILURE,
    }
}

impl Counters {
    fn add(&mut self, other: &Self) {
        self.h2d_bytes += other.h2d_bytes;
        self.d2h_bytes += other.d2h_bytes;
        self.d2d_bytes += other.d2d_bytes;
        self.h2d_copies += other.h2d_copies;
        self.d2h_copies += other.d2h_copies;
        self.remote_bytes += other.remote_bytes;
        self.fill_bytes += other.fill_bytes;
        self.launches += other.launches;
        self.checked_launches += other.checked_launches;
        self.violations += other.violations;
        self.faults += other.faults;
        self.instructions += other.instructions;
        self.dropped_atomics += other.dropped_atomics;
    }

    fn modelled_nanoseconds(&self) -> u64 {
        NANOSECONDS_PER_OPERATION
            + (self.h2d_bytes + self.d2h_bytes + self.remote_bytes) / LINK_BYTES_PER_NANOSECOND
            + (self.d2d_bytes + self.fill_bytes) / DEVICE_BYTES_PER_NANOSECOND
            + self.instructions / INSTRUCTIONS_PER_NANOSECOND
    }
}

impl Runtime {
    /// Refuses work that could not run.
    pub fn check(&self, work: &Work) -> Result {
        match work {
            Work::Launch(launch) => launch.kernel.validate(&launch.dispatch()).or(Err(Status::INVALID_CONFIGURATION)),
            Work::Copy(transfer) | Work::Staged(transfer, _) => transfer.check(self.memory()),
            Work::Fill(fill) => fill.check(self.memory()),
            Work::Await(condition) => condition.is_met(self).map(drop),
            Work::Callback(_) | Work::Marker(_) | Work::Free { .. } => Ok(()),
        }
    }

    /// Does the work, with the lock released, at modelled time `now`. Also returns the modelled time that it took.
    pub(super) fn execute<'a>(
        &'a self,
        mut state: MutexGuard<'a, State>,
        work: Work,
        device: u32,
        now: u64,
    ) -> (MutexGuard<'a, State>, u64) {
        let health = state.health(device);
        match &work {
            Work::Marker(time) => time.iter().for_each(|time| _ = time.set(now)),
            Work::Free { start, id } => state.run_free(self.memory(), *start, *id),
            _ if health.is_ok() || matches!(work, Work::Callback(_)) => {
                drop(state);
                // Other threads wait for this work, so it has to end even if the simulator has a bug.
                let done = panic::catch_unwind(AssertUnwindSafe(move || self.perform(work, device, health)));
                state = self.lock();
                let nanoseconds = self.account(&mut state, device, done.unwrap_or(Err(Status::UNKNOWN)));
                return (state, nanoseconds);
            }
            _ => {}
        }
        (state, NANOSECONDS_PER_OPERATION)
    }

    fn perform(&self, work: Work, device: u32, health: Result) -> Result<(Counters, Option<Outcome>)> {
        let while_waiting = || self.help_all(&mut self.lock());
        match work {
            Work::Launch(launch) => {
                let dispatch = Dispatch { while_waiting: Some(&while_waiting), ..launch.dispatch() };
                let outcome = self.machine(device)?.run(&launch.kernel, &dispatch);
                self.options().observer.dispatched(&outcome);
                let counters = Counters {
                    launches: 1,
                    checked_launches: launch.prediction.is_some().into(),
                    violations: outcome.violations.len() as u64,
                    faults: outcome.fault.is_some().into(),
                    remote_bytes: outcome.remote_bytes,
                    instructions: outcome.instructions,
                    dropped_atomics: outcome.dropped_atomics,
                    ..Counters::default()
                };
                return Ok((counters, Some(outcome)));
            }
            // Both were in bounds at submission, so failing now means that their memory was freed too early.
            Work::Copy(ref transfer) | Work::Staged(ref transfer, _) => {
                return Ok((transfer.run(self.memory()).or(Err(Status::ILLEGAL_ADDRESS))?, None));
            }
            Work::Fill(fill) => return Ok((fill.run(self.memory()).or(Err(Status::ILLEGAL_ADDRESS))?, None)),
            Work::Callback(callback) => self.call_back(callback, health.err().unwrap_or(Status::SUCCESS))?,
            Work::Await(condition) => {
                while !condition.is_met(self)? {
                    self.lock().health(device)?;
                    while_waiting();
                    std::thread::sleep(CONDITION_INTERVAL);
                }
            }
            Work::Marker(_) | Work::Free { .. } => {}
        }
        Ok((Counters::default(), None))
    }

    fn account(&self, state: &mut State, device: u32, done: Result<(Counters, Option<Outcome>)>) -> u64 {
        let device = &mut state.devices[device as usize];
        let (counters, outcome) = done.unwrap_or_else(|status| {
            if device.failure.is_none() {
                device.failure = Some(status);
                self.options().observer.failed(status);
            }
            Default::default()
        });
        if let Some(Outcome { fault, violations, stderr, .. }) = outcome {
            if let Some(fault) = fault.filter(|_| device.failure.is_none()) {
                let asserted = fault.kind == FaultKind::Trap && !stderr.is_empty();
                device.failure = Some(if asserted { Status::ASSERT } else { status_of(&fault.kind) });
                device.fault = Some(fault);
            }
            let room = VIOLATIONS_KEPT - state.violations.len();
            state.violations.extend(violations.into_iter().take(room));
        }
        state.counters.add(&counters);
        self.options().observer.counted(&state.counters);
        counters.modelled_nanoseconds()
    }
}
