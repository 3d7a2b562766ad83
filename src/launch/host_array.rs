//! Buffers whose host side is an array that the program already has.

use std::ptr::NonNull;
use std::sync::Arc;

use bytemuck::Pod;

use super::buffer::Buffer;
use super::context::Context;
use crate::engine::{HostArray, Result};
use crate::plan::ByteState;

impl Context {
    /// A buffer whose host side is `values`, which stay where they are. [`Buffer::into_vec`] gives them back.
    pub fn mirror<T: Pod + Send + Sync>(&self, mut values: Vec<T>) -> Result<Buffer<T>> {
        let len = values.len();
        let start = NonNull::new(values.as_mut_ptr()).expect("a vector's pointer is never null").cast();
        let array = HostArray { start, owner: Some(Arc::new(values)) };
        // SAFETY: the vector holds the elements, and is only kept from now on.
        unsafe { self.create(len, ByteState::UNDEFINED, Some(array)) }
    }

    /// A buffer whose host side is the `len` elements at `start`. When its last view and guard have gone, they hold its
    /// newest values, unless the next [`synchronize`](Self::synchronize) fails.
    ///
    /// # Safety
    /// The elements are aligned and initialised. Until then they stay allocated, and are used only while a guard on them
    /// allows it.
    pub unsafe fn mirror_raw<T: Pod>(&self, start: NonNull<T>, len: usize) -> Result<Buffer<T>> {
        // SAFETY: the caller's promise.
        unsafe { self.create(len, ByteState::UNDEFINED, Some(HostArray { start: start.cast(), owner: None })) }
    }
}

impl<T> Buffer<T> {
    /// Whether its host side goes back to the program.
    pub(crate) fn borrows_host(&self) -> bool {
        self.allocation.borrows_host()
    }
}

impl<T: Pod + Send + Sync> Buffer<T> {
    /// Its elements. If it is all that is left of a [`Context::mirror`], they come in that vector, with no copy on the
    /// host.
    pub fn into_vec(self) -> Result<Vec<T>> {
        let owner = self.allocation.host.as_ref().and_then(|array| array.owner.clone());
        let vector = owner.and_then(|owner| owner.downcast::<Vec<T>>().ok());
        let Some(vector) = vector.filter(|_| self.is_sole_view()) else { return self.to_vec() };
        self.read()?.close()?;
        drop(self);
        // The engine still has it only if a copy from it could not be waited for.
        Ok(Arc::unwrap_or_clone(vector))
    }
}
