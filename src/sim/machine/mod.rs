//! The GPU itself: memory, loaded code objects, and the execution of one dispatch.
//!
//! Code is decoded once, into *traces* of *steps*: handlers whose operands are resolved, each of which jumps to the
//! next. A vector register is rows of 32 lanes, and a handler is a loop over a row, compiled for each level of the
//! host's vector instructions. Guest addresses are the process's own, and a step reaches one only through a *window*:
//! a range that was found to be allocated.
//!
//! | Files | Job |
//! |---|---|
//! | `memory`, `arena`, `pages`, `module` | the address space, and code objects in it |
//! | `trace`, `lower` | instructions to steps |
//! | `step`, `registers`, `routine`, `simd`, `maths` | steps that compute |
//! | `access`, `context`, `window`, `watch`, `ranges` | steps that touch memory, and predictions |
//! | `launch`, `start`, `schedule`, `workgroup`, `wave`, `threads`, `system` | a dispatch, from start to end |
//! | `services`, `printf` | what kernels ask of the host |

mod access;
mod arena;
mod context;
mod dispatch;
mod launch;
mod lower;
mod maths;
mod memory;
mod module;
mod pages;
mod printf;
mod ranges;
mod registers;
mod routine;
mod schedule;
mod services;
mod simd;
mod start;
mod step;
mod system;
mod threads;
mod trace;
mod watch;
mod wave;
mod window;
mod workgroup;

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use std::sync::Mutex;

use self::context::Interrupt;
pub use self::dispatch::{Accesses, Dispatch, Fault, FaultKind, Outcome, Prediction, Site, Violation, ViolationKind};
use self::launch::Launch;
use self::maths::environment::Environment;
pub use self::memory::{ALIGNMENT, Memory, MemoryError, MemoryKind, Permission, Region};
pub use self::module::{Kernel, Module};
pub use self::pages::{PAGE_SIZE, Pages};
use self::services::{Heap, Services};
pub use self::simd::Vectors;
internal_use!(self::trace::can_execute);
use self::watch::Watch;
use self::workgroup::Worker;
use crate::code::{CodeObject, Processor, Target};

/// The processors that can be simulated.
pub const ARCHITECTURES: [&str; 8] =
    ["gfx90a", "gfx942", "gfx950", "gfx1030", "gfx1100", "gfx1151", "gfx1200", "gfx1201"];
/// The most work-items in a workgroup.
pub const MAX_BLOCK_SIZE: u32 = 1024;
/// The ticks in a second of the clocks that kernels read. They advance with the instructions executed.
pub const CLOCK_RATE: u64 = 100_000_000;

/// Settings of a [`Machine`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Options {
    /// The most threads that run the workgroups of one dispatch. Results do not depend on it.
    pub threads: usize,
    /// A dispatch fails when this many instructions run without any workgroup finishing.
    pub instruction_limit: u64,
    /// The widest vector instructions to use, if the processor has them.
    pub vectors: Vectors,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            threads: std::thread::available_parallelism().map_or(1, usize::from),
            instruction_limit: 1 << 30,
            vectors: Vectors::Avx512,
        }
    }
}

/// Why a machine could not be made, or a code object could not be loaded.
#[derive(Debug, thiserror::Error)]
pub enum LoadError {
    /// The processor is not one of [`ARCHITECTURES`].
    #[error("cannot simulate {0}: the choices are {choices}", choices = ARCHITECTURES.join(", "))]
    Architecture(String),
    /// The code object is for another processor.
    #[error("the code object is for {found}, but the device is {expected}")]
    WrongTarget {
        /// The code object's target.
        found: String,
        /// The device's processor.
        expected: String,
    },
    /// The code object is damaged, or needs something that a loader cannot supply.
    #[error("invalid code object: {0}")]
    Invalid(String),
    /// There is no room for it.
    #[error(transparent)]
    Memory(#[from] MemoryError),
}

/// One simulated GPU. Several threads may load modules and run dispatches on it at once.
pub struct Machine {
    memory: Arc<Memory>,
    processor: Processor,
    device: u32,
    options: Options,
    ticks: AtomicU64,
    heap: Heap,
    spare_waves: Mutex<wave::Spares>,
    /// Room for the pages that a round on threads may have to restore.
    spare_buffers: Mutex<Vec<Vec<u8>>>,
    spare_hostcall_buffers: Mutex<Vec<memory::Lease>>,
}

impl Machine {
    /// The device with index `device` and processor `architecture`. Devices that share `memory` can be peers.
    pub fn new(architecture: &str, device: u32, memory: Arc<Memory>, options: Options) -> Result<Self, LoadError> {
        let target = architecture.parse::<Target>().ok().filter(|_| ARCHITECTURES.contains(&architecture));
        Ok(Self {
            memory,
            processor: target.ok_or_else(|| LoadError::Architecture(architecture.into()))?.processor,
            device,
            options: Options { vectors: options.vectors.min(Vectors::detect()), ..options },
            ticks: AtomicU64::new(0),
            heap: Heap::default(),
            spare_waves: Mutex::default(),
            spare_buffers: Mutex::default(),
            spare_hostcall_buffers: Mutex::default(),
        })
    }

    /// The address space.
    pub fn memory(&self) -> &Arc<Memory> {
        &self.memory
    }

    /// What kernels would read from their clock now, in ticks of [`CLOCK_RATE`].
    pub fn clock(&self) -> u64 {
        self.ticks.load(Relaxed)
    }

    /// Loads a code object, with its own copy of its variables. Code is decoded on first use.
    pub fn load(&self, object: &CodeObject) -> Result<Module, LoadError> {
        Module::load(self, object)
    }

    /// Runs a dispatch to its end. The kernel must have been loaded by this machine.
    pub fn run(&self, kernel: &Kernel, dispatch: &Dispatch<'_>) -> Outcome {
        let mut services = Services::default();
        let launch = match Launch::new(self, kernel, dispatch, &mut services) {
            Ok(launch) => launch,
            Err(fault) => return Outcome { fault: Some(fault), ..Outcome::default() },
        };
        let mut worker = Worker::new(&launch, Watch::default(), Some(services));
        let environment = Environment::enter();
        let stop = schedule::run(&mut worker, dispatch.while_waiting).err();
        drop(environment);
        let fault = stop.map(|stop| Fault {
            kernel: kernel.name().into(),
            kind: if let Interrupt::Fault(kind) = stop.interrupt { kind } else { FaultKind::Instruction },
            place: Some((launch.site(stop.address), stop.workgroup)),
        });

        let mut services = worker.services.take().unwrap_or_default();
        services.finish(self, &launch.module.object, fault.is_none());
        let ([stdout, stderr], context) = (services.output, &mut worker.context);
        let (instructions, dropped_atomics) = (context.instructions, context.dropped_atomics);
        self.ticks.fetch_add(instructions + context.idle_ticks, Relaxed);
        let mut outcome = Outcome { fault, stdout, stderr, instructions, dropped_atomics, ..Outcome::default() };
        std::mem::take(&mut context.watch).report(&launch, &mut outcome);
        outcome
    }
}

impl fmt::Debug for Machine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("Machine");
        fields.field("processor", &self.processor).field("device", &self.device).finish_non_exhaustive()
    }
}
