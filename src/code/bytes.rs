//! Shared ownership of the bytes being read.

use std::fmt;
use std::fs::File;
use std::io::Read;
use std::ops::Deref;
use std::path::Path;
use std::sync::Arc;

use super::error::{Result, truncated, within_limit};
use super::limits;

/// Files up to this size are read, so that rebuilding one cannot change it under a running program.
const MAP_ABOVE: u64 = 4 << 20;

/// Immutable bytes that are cheap to clone and to slice: a mapped file, a vector, or memory that outlives them.
#[derive(Clone)]
pub struct Bytes {
    owner: Arc<dyn AsRef<[u8]> + Send + Sync>,
    start: usize,
    end: usize,
}

impl Bytes {
    fn new(owner: impl AsRef<[u8]> + Send + Sync + 'static) -> Self {
        Self { start: 0, end: owner.as_ref().len(), owner: Arc::new(owner) }
    }

    /// Maps a large file, and reads a small one or a pipe.
    ///
    /// A stream may be endless, so only its start is read unless that `looks_right`.
    pub(super) fn open(path: &Path, looks_right: fn(&[u8]) -> bool) -> Result<Self> {
        let file = File::open(path)?;
        let size = file.metadata()?.len();
        within_limit("the file size", size, limits::FILE_BYTES)?;
        if size > MAP_ABOVE {
            // SAFETY: the mapping is read-only. Like the dynamic loader, we rely on nobody rewriting a library in place.
            return Ok(Self::new(unsafe { memmap2::Mmap::map(&file) }?));
        }
        let mut bytes = Vec::with_capacity(size as usize + 1);
        (&file).take(512).read_to_end(&mut bytes)?;
        if looks_right(&bytes) {
            file.take(limits::STREAM_BYTES).read_to_end(&mut bytes)?;
        }
        within_limit("the size of the stream", bytes.len() as u64, limits::STREAM_BYTES)?;
        Ok(bytes.into())
    }

    /// All but the first `count` bytes.
    pub(super) fn skip(&self, count: usize) -> Self {
        Self { start: self.start.saturating_add(count).min(self.end), ..self.clone() }
    }

    /// The `size` bytes at `offset`, or an error saying that the data ends inside `what`.
    pub(super) fn slice(&self, offset: u64, size: u64, what: impl fmt::Display) -> Result<Self> {
        match offset.checked_add(size) {
            Some(end) if end <= (self.end - self.start) as u64 => Ok(Self {
                owner: self.owner.clone(),
                start: self.start + offset as usize,
                end: self.start + end as usize,
            }),
            _ => Err(truncated(what)),
        }
    }
}

impl From<Vec<u8>> for Bytes {
    fn from(bytes: Vec<u8>) -> Self {
        Self::new(bytes)
    }
}

impl From<&'static [u8]> for Bytes {
    fn from(bytes: &'static [u8]) -> Self {
        Self::new(bytes)
    }
}

impl<const N: usize> From<&'static [u8; N]> for Bytes {
    fn from(bytes: &'static [u8; N]) -> Self {
        bytes.as_slice().into()
    }
}

impl Deref for Bytes {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &(*self.owner).as_ref()[self.start..self.end]
    }
}

impl AsRef<[u8]> for Bytes {
    fn as_ref(&self) -> &[u8] {
        self
    }
}

impl fmt::Debug for Bytes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Bytes({})", self.len())
    }
}
