//! What goes into one dispatch, and what comes out.

use std::fmt;
use std::ops::Range;

pub use crate::analysis::Prediction;

/// One launch of a kernel. Build it with [`Dispatch::new`], then set what differs.
#[derive(Clone, Copy)]
pub struct Dispatch<'a> {
    /// The size of the grid in work-items, not blocks. The last workgroup of a dimension may be partial.
    pub work_items: [u64; 3],
    /// The size of a workgroup.
    pub block: [u32; 3],
    /// Bytes of LDS beyond the kernel's own.
    pub dynamic_lds: u32,
    /// The explicit arguments, laid out as the metadata says. The machine adds the hidden ones.
    pub arguments: &'a [u8],
    /// Whether the whole grid is resident at once and may synchronise.
    pub cooperative: bool,
    /// Bytes of stack for each work-item of a kernel whose stack size is not known at compile time.
    pub stack_size: u32,
    /// A bit for each other device whose memory faults, because peer access is off.
    pub unreachable_devices: u64,
    /// The accesses to check the dispatch against.
    pub prediction: Option<&'a Prediction>,
    /// Whether to fill [`Outcome::accesses`].
    pub record: bool,
    /// Called now and then while all waves seem to poll memory. It may run other dispatches and copies.
    pub while_waiting: Option<&'a dyn Fn()>,
}

impl<'a> Dispatch<'a> {
    /// A plain launch of `grid` workgroups.
    pub fn new(grid: [u32; 3], block: [u32; 3], arguments: &'a [u8]) -> Self {
        Self {
            work_items: [0, 1, 2].map(|axis| u64::from(grid[axis]) * u64::from(block[axis])),
            block,
            dynamic_lds: 0,
            arguments,
            cooperative: false,
            stack_size: 1024,
            unreachable_devices: 0,
            prediction: None,
            record: false,
            while_waiting: None,
        }
    }
}

impl fmt::Debug for Dispatch<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("Dispatch");
        fields.field("work_items", &self.work_items).field("block", &self.block).finish_non_exhaustive()
    }
}

/// The bytes that a dispatch touched, of those that a [`Prediction`] covers: sorted, with neighbours merged.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Accesses {
    /// Bytes read.
    pub read: Vec<Range<u64>>,
    /// Bytes written.
    pub written: Vec<Range<u64>>,
}

/// An instruction of a loaded module.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Site {
    /// Its address in the code object, as a disassembler shows it.
    pub address: u64,
    /// Its text.
    pub instruction: String,
}

impl fmt::Display for Site {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "`{}` at {:#x}", self.instruction, self.address)
    }
}

/// How a dispatch departed from its [`Prediction`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ViolationKind {
    /// It read bytes that it was not expected to read.
    Read,
    /// It wrote bytes that it was not expected to write.
    Write,
    /// It did not write bytes that it was sure to write.
    Unwritten,
}

/// A departure from the [`Prediction`]. There is one for each instruction and kind.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Violation {
    /// The kernel's mangled name.
    pub kernel: String,
    /// What went wrong.
    pub kind: ViolationKind,
    /// The bytes concerned: sorted, and never empty.
    pub ranges: Vec<Range<u64>>,
    /// The instruction, unless the violation is a missing write.
    pub site: Option<Site>,
}

impl fmt::Display for Violation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let bytes: u64 = self.ranges.iter().map(|range| range.end - range.start).sum();
        let first = self.ranges.first().map_or(0, |range| range.start);
        let (verb, verdict) = match self.kind {
            ViolationKind::Read => ("read", "outside the prediction"),
            ViolationKind::Write => ("wrote", "outside the prediction"),
            ViolationKind::Unwritten => ("did not write", "that were predicted as surely written"),
        };
        write!(f, "kernel {} {verb} {bytes} bytes {verdict}, the first at {first:#x}", self.kernel)?;
        self.site.iter().try_for_each(|site| write!(f, ", in {site}"))
    }
}

/// Why a dispatch failed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum FaultKind {
    /// The launch cannot start: its shape, its arguments or the resources that it needs.
    #[error("invalid launch: {0}")]
    InvalidLaunch(String),
    /// An access outside any allocation, or a write to read-only memory.
    #[error("invalid {} of {size} bytes at address {address:#x}", if *.write { "write" } else { "read" })]
    Access {
        /// The first address.
        address: u64,
        /// The length in bytes.
        size: u32,
        /// Whether it was a store or an atomic.
        write: bool,
    },
    /// An access beyond the work-item's private memory.
    #[error("private address {address:#x} is beyond the work-item's {size} bytes of stack")]
    Stack {
        /// The offset in private memory.
        address: u64,
        /// The size of private memory.
        size: u32,
    },
    /// A jump to an address that holds no code.
    #[error("jump to address {0:#x}, which holds no code")]
    Jump(u64),
    /// An instruction that does not decode, or that the simulator cannot execute.
    #[error("unknown or unsupported instruction")]
    Instruction,
    /// A trap, which is how `assert` and `abort` end a kernel.
    #[error("trap")]
    Trap,
    /// A request to the host for a service other than `printf` and `malloc`.
    #[error("request for host service {0}, which is not simulated")]
    Hostcall(u32),
    /// Waves wait at a barrier that others can never reach.
    #[error("barrier deadlock")]
    Deadlock,
    /// This many instructions ran without any workgroup finishing.
    #[error("no workgroup finished within the limit of {0} instructions")]
    InstructionLimit(u64),
}

/// A failed dispatch.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fault {
    /// The kernel's mangled name.
    pub kernel: String,
    /// What went wrong.
    pub kind: FaultKind,
    /// The instruction and the workgroup that ran it, unless the launch never started.
    pub place: Option<(Site, [u32; 3])>,
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "kernel {}: {}", self.kernel, self.kind)?;
        self.place.iter().try_for_each(|(site, [x, y, z])| write!(f, ", in {site}, workgroup ({x}, {y}, {z})"))
    }
}

impl std::error::Error for Fault {}

/// All that a dispatch produced, apart from its changes to memory.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Outcome {
    /// Why the dispatch stopped early, if it did.
    pub fault: Option<Fault>,
    /// Text from `printf`, also when there is a fault. The caller prints it.
    pub stdout: Vec<u8>,
    /// Text from failed assertions. The caller prints it.
    pub stderr: Vec<u8>,
    /// Departures from the prediction.
    pub violations: Vec<Violation>,
    /// The bytes touched, if they were to be recorded.
    pub accesses: Accesses,
    /// Instructions executed, counted once for each wave.
    pub instructions: u64,
    /// Atomics that had no effect, as on the real target, counted once for each lane.
    pub dropped_atomics: u64,
    /// Bytes read and written in host memory. Neighbouring lanes of one instruction that share a byte count it once.
    pub remote_bytes: u64,
}
