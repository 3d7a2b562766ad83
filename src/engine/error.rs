//! What can go wrong.

use std::ops::Range;

use crate::plan::{BufferName, Conflict, Stamps};
use crate::{analysis, backend, code};

/// The result of a call.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong. Unless it is [`backend::Error::Lost`], every buffer keeps its newest bytes, and the call may be
/// made again.
#[derive(Debug, Clone, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The device could not be opened, or a call on it failed.
    #[error(transparent)]
    Device(#[from] backend::Error),
    /// A file holds no code that this device can run.
    #[error(transparent)]
    Code(#[from] code::Error),
    /// Code was read, and cannot be loaded or lacks what was asked for.
    #[error("{file}: {problem}")]
    Module {
        /// The file or image.
        file: String,
        /// What is wrong.
        problem: String,
    },
    /// A launch has too few or too many arguments.
    #[error("kernel {kernel} takes {expected} arguments, and was given {given}")]
    ArgumentCount {
        /// The kernel.
        kernel: String,
        /// How many it takes.
        expected: usize,
        /// How many it was given.
        given: usize,
    },
    /// An argument does not suit the kernel.
    #[error("kernel {kernel}, argument {index}: {problem}")]
    Argument {
        /// The kernel.
        kernel: String,
        /// The argument's index, from 0.
        index: usize,
        /// What is wrong.
        problem: String,
    },
    /// A launch's grid or stream does not suit the kernel.
    #[error("kernel {kernel}: {problem}")]
    Launch {
        /// The kernel.
        kernel: String,
        /// What is wrong.
        problem: String,
    },
    /// The hardware would silently drop an atomic on this memory. The text names kernel, argument and remedy.
    #[error(transparent)]
    DroppedAtomic(Box<analysis::DroppedAtomic>),
    /// Bytes are in use through a guard or a loan that is still open.
    #[error(transparent)]
    Conflict(Box<Conflict>),
    /// Work wrote under a guard, which may have gone on showing the old values. The buffer has the new ones.
    #[error(
        "a kernel wrote within bytes {}..{} of {buffer} while a guard on them was open, and could not be waited for, as \
         behind a callback that waits for the host; the guard may have shown old values, so close it before that launch",
        bytes.start,
        bytes.end
    )]
    WrittenUnderGuard {
        /// The buffer.
        buffer: BufferName,
        /// The guarded bytes, as offsets in the whole buffer.
        bytes: Range<u64>,
    },
    /// A range does not lie within its buffer.
    #[error("elements {}..{} are not within a buffer of {len}", range.start, range.end)]
    OutOfRange {
        /// The elements asked for.
        range: Range<usize>,
        /// The number of elements there are.
        len: usize,
    },
    /// A stream callback tried to change a buffer, or needed the device, where HIP allows no call.
    #[error(
        "a stream callback can only read bytes that the host already has, since HIP allows no copy or wait there; read \
         them before queuing the callback, or have the callback wake another thread"
    )]
    InCallback,
    /// Source could not be compiled. The text holds the compiler's messages.
    #[error("compiling failed: {0}")]
    Compile(String),
    /// An event was used with a stream or an event of another context.
    #[error("the event belongs to another context")]
    ForeignEvent,
    /// A buffer cannot be made or used as asked.
    #[error("{0}")]
    Buffer(String),
}

/// Why an operation that holds the engine's lock did not get to its end. What it did so far does no harm.
#[derive(Debug)]
pub(super) enum Stop {
    Failed(Error),
    /// The host has to wait for this work, with the lock released, and try again.
    Wait(Stamps),
    /// The same for work that may stand behind a gate. If it does not end soon, the operation is refused.
    Poll {
        awaited: Stamps,
        refusal: Error,
    },
}

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}
