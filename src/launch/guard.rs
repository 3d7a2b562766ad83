//! Borrowed bytes of a buffer: on the host through guards, and on the device through loans.

use std::fmt;
use std::ops::{Deref, DerefMut, Range};
use std::ptr::slice_from_raw_parts_mut;
use std::sync::Arc;

use bytemuck::Pod;

use super::buffer::Allocation;
use super::engine::Intent;
use super::{DevicePtr, Error, Result, Stream};
use crate::plan::Use;

/// Bytes of a mirror that the engine keeps from conflicting use until this is closed.
struct Hold<T> {
    elements: *mut [T],
    allocation: Arc<Allocation>,
    bytes: Range<u64>,
    /// `None` once closed.
    intent: Option<Intent>,
}

// SAFETY: it stands for a `&[T]` or a `&mut [T]` of plain data, and the engine may be called from any thread.
unsafe impl<T: Send + Sync> Send for Hold<T> {}
// SAFETY: a shared reference to it only reads.
unsafe impl<T: Sync> Sync for Hold<T> {}

impl<T> Hold<T> {
    fn open(allocation: &Arc<Allocation>, bytes: Range<u64>, len: usize, intent: Intent) -> Result<Self> {
        let start = allocation.context.engine().open(allocation.slot, bytes.clone(), intent)?;
        let elements = slice_from_raw_parts_mut(start.cast(), len);
        Ok(Self { elements, allocation: allocation.clone(), bytes, intent: Some(intent) })
    }

    fn close(&mut self) -> Result<()> {
        let Allocation { context, slot, .. } = &*self.allocation;
        self.intent.take().map_or(Ok(()), |intent| context.engine().close(*slot, self.bytes.clone(), intent))
    }
}

impl<T> Drop for Hold<T> {
    fn drop(&mut self) {
        let closed = self.close();
        self.allocation.context.engine().defer(closed);
    }
}

/// The elements of a [`Buffer`](super::Buffer), to read. While it lives, nothing may write them.
pub struct ReadGuard<T>(Hold<T>);

/// The elements of a [`Buffer`](super::Buffer), to read and write. While it lives, nothing else may use them.
pub struct WriteGuard<T>(Hold<T>);

impl<T> ReadGuard<T> {
    pub(super) fn open(allocation: &Arc<Allocation>, bytes: Range<u64>, len: usize) -> Result<Self> {
        Hold::open(allocation, bytes, len, Intent::Read).map(Self)
    }
}

impl<T> WriteGuard<T> {
    pub(super) fn open(allocation: &Arc<Allocation>, bytes: Range<u64>, len: usize, intent: Intent) -> Result<Self> {
        Hold::open(allocation, bytes, len, intent).map(Self)
    }
}

macro_rules! guards {
    ($($guard:ident),*) => {$(
        impl<T> $guard<T> {
            /// Drops the guard. That can fail only for a write guard in [eager](super::Eager) mode, which uploads.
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
        let Allocation { context, slot, .. } = &**allocation;
        let queue = stream.queue_in(context);
        let queue = queue.ok_or_else(|| Error::Buffer("a buffer cannot be lent to another context's stream".into()))?;
        context.engine().lend(queue, *slot, bytes.clone(), usage)?;
        Ok(Self { allocation: allocation.clone(), bytes, stream: stream.clone(), usage })
    }

    /// The address of the first element.
    pub fn device_ptr(&self) -> DevicePtr {
        DevicePtr::from_address(self.allocation.base + self.bytes.start)
    }
}

impl Drop for Loan {
    fn drop(&mut self) {
        let Allocation { context, slot, .. } = &*self.allocation;
        context.engine().take_back(self.stream.queue(), *slot, self.bytes.clone(), self.usage);
    }
}

impl fmt::Debug for Loan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Loan").field("bytes", &self.bytes).field("usage", &self.usage).finish_non_exhaustive()
    }
}
