//! Borrowed bytes of a buffer: on the host through guards, and on the device through loans.

use std::fmt;
use std::ops::{Deref, DerefMut, Range};
use std::ptr::slice_from_raw_parts_mut;
use std::sync::Arc;

use bytemuck::Pod;

use super::allocation::Allocation;
use super::pointer::DevicePtr;
use super::stream::Stream;
use crate::engine::{Error, Guard, Result};
use crate::plan::Use;

/// Bytes of a mirror that the engine keeps from conflicting use until this is closed.
pub(crate) struct Hold<T> {
    /// From the first that is held to the last.
    elements: *mut [T],
    allocation: Arc<Allocation>,
    /// `None` once closed.
    guard: Option<Guard>,
}

// SAFETY: it stands for a `&[T]` or a `&mut [T]` of plain data, and the engine may be called from any thread.
unsafe impl<T: Send + Sync> Send for Hold<T> {}
// SAFETY: a shared reference to it only reads.
unsafe impl<T: Sync> Sync for Hold<T> {}

impl<T> Hold<T> {
    pub(super) fn open(allocation: &Arc<Allocation>, guard: Guard, len: usize) -> Result<Self> {
        let elements = slice_from_raw_parts_mut(allocation.engine().open(guard)?.cast(), len);
        Ok(Self { elements, allocation: allocation.clone(), guard: Some(guard) })
    }

    pub(crate) fn start(&self) -> *mut T {
        self.elements.cast()
    }

    pub(crate) fn close(&mut self) -> Result<()> {
        self.guard.take().map_or(Ok(()), |guard| self.allocation.engine().close(guard))
    }
}

impl<T> fmt::Debug for Hold<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.guard.fmt(f)
    }
}

impl<T> Drop for Hold<T> {
    fn drop(&mut self) {
        let closed = self.close();
        self.allocation.engine().defer(closed);
    }
}

/// The elements of a [`Buffer`](super::Buffer), to read. While it lives, a kernel that names a write to them is refused.
pub struct ReadGuard<T>(pub(super) Hold<T>);

/// The elements of a [`Buffer`](super::Buffer), to read and write. While it lives, a kernel that names a write to them is refused, and one that
/// reads them gets them as they are when it is launched.
pub struct WriteGuard<T>(pub(super) Hold<T>);

macro_rules! guards {
    ($($guard:ident),*) => {$(
        impl<T> $guard<T> {
            /// Drops the guard. That can fail only if a kernel may have written under it meanwhile.
            pub fn close(mut self) -> Result<()> {
                self.0.close()
            }
        }

        impl<T: Pod> Deref for $guard<T> {
            type Target = [T];

            fn deref(&self) -> &[T] {
                // SAFETY: the elements are aligned and initialised, any bits are a `T`, and the engine lets no other
                // guard or copy write them while the hold is open.
                unsafe { &*self.0.elements }
            }
        }

        impl<T: Pod + fmt::Debug> fmt::Debug for $guard<T> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                (**self).fmt(f)
            }
        }
    )*};
}

guards!(ReadGuard, WriteGuard);

impl<T: Pod> DerefMut for WriteGuard<T> {
    fn deref_mut(&mut self) -> &mut [T] {
        // SAFETY: as for reading, and no other guard or copy reads them either.
        unsafe { &mut *self.0.elements }
    }
}

/// Device bytes that are ready for work of the caller's on one stream. Drop it once that work is queued; there is no
/// need to wait for it. Until then, a conflicting guard, or conflicting work on another stream, is an error.
pub struct Loan {
    allocation: Arc<Allocation>,
    bytes: Range<u64>,
    stream: Stream,
    usage: Use,
}

impl Loan {
    pub(super) fn open(allocation: &Arc<Allocation>, bytes: Range<u64>, stream: &Stream, usage: Use) -> Result<Self> {
        let queue = stream.queue_on(allocation.context.gpu());
        let queue = queue.ok_or_else(|| Error::Buffer("a buffer cannot be lent to another context's stream".into()))?;
        allocation.engine().lend(queue, allocation.region, bytes.clone(), usage)?;
        Ok(Self { allocation: allocation.clone(), bytes, stream: stream.clone(), usage })
    }

    /// The address of the first element.
    pub fn device_ptr(&self) -> DevicePtr {
        DevicePtr::from_address(self.allocation.base + self.bytes.start)
    }
}

impl Drop for Loan {
    fn drop(&mut self) {
        self.allocation.engine().take_back(self.stream.queue(), self.allocation.region, self.bytes.clone(), self.usage);
    }
}

impl fmt::Debug for Loan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Loan").field("bytes", &self.bytes).field("usage", &self.usage).finish_non_exhaustive()
    }
}
