//! The GPU itself: memory, loaded code objects, and the execution of one dispatch.

mod arena;
mod dispatch;
mod memory;

use std::ops::Range;
use std::sync::Arc;

pub use dispatch::{Accesses, Dispatch, Fault, FaultKind, Outcome, Prediction, Site, Violation, ViolationKind};
pub use memory::{ALIGNMENT, Memory, MemoryError, MemoryKind, Region};

/// The processors that can be simulated.
pub const ARCHITECTURES: [&str; 5] = ["gfx90a", "gfx942", "gfx1030", "gfx1100", "gfx1201"];
/// The most work-items in a workgroup.
pub const MAX_BLOCK_SIZE: u32 = 1024;
/// The most bytes of LDS for a workgroup.
pub const MAX_LDS_SIZE: u32 = 64 << 10;
/// The ticks in a second of the clocks that kernels read. They advance with the instructions executed.
pub const CLOCK_RATE: u64 = 100_000_000;

/// Settings of a [`Machine`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Options {
    /// The most threads that run the workgroups of one dispatch. Results do not depend on it.
    pub threads: usize,
    /// A dispatch fails when this many instructions run without any workgroup finishing.
    pub instruction_limit: u64,
}

impl Default for Options {
    fn default() -> Self {
        Self { threads: std::thread::available_parallelism().map_or(1, usize::from), instruction_limit: 1 << 31 }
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
#[derive(Debug)]
pub struct Machine {
    memory: Arc<Memory>,
}

impl Machine {
    /// The device with index `device` and processor `architecture`. Devices that share `memory` can be peers.
    pub fn new(architecture: &str, device: u32, memory: Arc<Memory>, options: Options) -> Result<Self, LoadError> {
        let _ = (device, options);
        if !ARCHITECTURES.contains(&architecture) {
            return Err(LoadError::Architecture(architecture.into()));
        }
        Ok(Self { memory })
    }

    /// The address space.
    pub fn memory(&self) -> &Arc<Memory> {
        &self.memory
    }

    /// Loads one ELF code object, not a bundle, with its own copy of its variables. Code is decoded on first use.
    pub fn load(&self, _elf: &[u8]) -> Result<Module, LoadError> {
        Err(LoadError::Invalid("loading is not implemented yet".into()))
    }

    /// Runs a dispatch to its end.
    pub fn run(&self, kernel: &Kernel, _dispatch: &Dispatch<'_>) -> Outcome {
        let fault = Fault { kernel: kernel.name().into(), kind: FaultKind::Instruction, place: None };
        Outcome { fault: Some(fault), ..Outcome::default() }
    }
}

/// A loaded code object. Clones share it; its memory is freed when it and all its kernels are dropped.
#[derive(Clone, Debug)]
pub struct Module {}

impl Module {
    /// The kernel with this mangled name.
    pub fn kernel(&self, _name: &str) -> Option<Kernel> {
        None
    }

    /// The addresses of the variable with this symbol name.
    pub fn variable(&self, _name: &str) -> Option<Range<u64>> {
        None
    }

    /// The one region of [`Memory`] that holds the module. Its start corresponds to address 0 of the ELF file.
    pub fn range(&self) -> Range<u64> {
        0..0
    }
}

/// A kernel of a loaded module. It is cheap to clone, and keeps the module loaded.
#[derive(Clone, Debug)]
pub struct Kernel {}

impl Kernel {
    /// The mangled name.
    pub fn name(&self) -> &str {
        ""
    }

    /// Says why [`Machine::run`] would refuse to start the dispatch, so that a queue can refuse it at once.
    pub fn validate(&self, _dispatch: &Dispatch<'_>) -> Result<(), Fault> {
        Ok(())
    }
}
