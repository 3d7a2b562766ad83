//! What can go wrong in the launcher.

use std::fmt;
use std::ops::Range;

use super::BufferName;
use crate::{analysis, backend, code};

/// The result of a call to the launcher.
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
    /// A range does not lie within its buffer.
    #[error("elements {}..{} are not within a buffer of {len}", range.start, range.end)]
    OutOfRange {
        /// The elements asked for.
        range: Range<usize>,
        /// The number of elements there are.
        len: usize,
    },
    /// A buffer cannot be made or used as asked.
    #[error("{0}")]
    Buffer(String),
}

/// What keeps bytes from other use.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Holder {
    /// A [`ReadGuard`](super::ReadGuard).
    ReadGuard,
    /// A [`WriteGuard`](super::WriteGuard).
    WriteGuard,
    /// A [`Loan`](super::Loan).
    Loan,
    /// A HIP call that writes them, and has yet to return on another thread.
    Call,
}

/// A use of bytes that an open guard or loan rules out.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Conflict {
    /// The buffer.
    pub buffer: BufferName,
    /// The first bytes concerned, as offsets in the whole buffer.
    pub bytes: Range<u64>,
    /// What holds them.
    pub holder: Holder,
    /// The kernel or call that wants them, unless it is the host.
    pub work: Option<String>,
    /// The argument that leads to them.
    pub argument: Option<usize>,
    /// Whether the work may reach them through an access of unknown origin.
    pub unknown_access: bool,
}

impl fmt::Display for Conflict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { buffer, bytes: Range { start, end }, .. } = self;
        write!(f, "{} needs bytes {start}..{end} of {buffer}", self.work.as_deref().unwrap_or("the host"))?;
        match self.argument {
            _ if self.unknown_access => f.write_str(", which an access of unknown origin may reach")?,
            Some(index) => write!(f, " through argument {index}")?,
            None => {}
        }
        let holder = match self.holder {
            Holder::ReadGuard => "read guard",
            Holder::WriteGuard => "write guard",
            Holder::Loan => "loan",
            Holder::Call => return f.write_str(", but a HIP call that writes them has yet to return"),
        };
        write!(f, ", but a {holder} on them is still open; drop it first")
    }
}

impl std::error::Error for Conflict {}
