//! One copy or wait, made or skipped.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use super::reason::Reason;
use crate::code::Plain;

/// How messages refer to a buffer.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct BufferName {
    /// Buffers are numbered from 1 in the order of their creation.
    pub number: u64,
    /// The name that the program gave it.
    pub label: Option<Arc<str>>,
}

impl fmt::Display for BufferName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.label {
            Some(label) => write!(f, "buffer `{}`", Plain(label)),
            None => write!(f, "buffer {}", self.number),
        }
    }
}

/// One copy or wait, made or skipped. `Display` gives a line.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Decision {
    /// Why; [`Reason::action`] says what.
    pub reason: Reason,
    /// The buffer, if it concerns one.
    pub buffer: Option<BufferName>,
    /// The bytes, as offsets in the whole buffer or in the program's copy; empty for a wait.
    pub bytes: Range<u64>,
    /// The kernel or call that it was made for or because of, unless that is the host.
    pub work: Option<Arc<str>>,
    /// The argument that leads to the bytes, from 0.
    pub argument: Option<usize>,
}

impl fmt::Display for Decision {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.reason.action())?;
        if !self.bytes.is_empty() {
            write!(f, " of bytes {}..{}", self.bytes.start, self.bytes.end)?;
        }
        if let Some(buffer) = &self.buffer {
            let joint = if self.bytes.is_empty() { "on" } else { "of" };
            write!(f, " {joint} {buffer}")?;
        }
        if let Some(work) = &self.work {
            write!(f, " for {work}")?;
        }
        if let Some(index) = self.argument {
            write!(f, ", argument {index}")?;
        }
        write!(f, ": {}", self.reason)
    }
}
