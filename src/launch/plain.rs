//! Device memory that the program copies by hand.

use std::marker::PhantomData;

use bytemuck::Pod;

use super::buffer::{bytes_in, elements};
use super::context::Context;
use super::pointer::DevicePtr;
use crate::backend::Rows;
use crate::engine::{Resource, Result};

/// An array on the device alone, as from `hipMalloc`. A launch copies nothing for it and orders no streams by it.
#[derive(Debug)]
pub struct Plain<T> {
    pub(super) address: u64,
    pub(super) context_id: usize,
    len: usize,
    context: Context,
    element: PhantomData<T>,
}

impl Context {
    /// Allocates device memory that is not mirrored. Its values are unspecified.
    pub fn plain<T: Pod>(&self, len: usize) -> Result<Plain<T>> {
        let size = bytes_in::<T>(len)?.max(1);
        let address = self.gpu().call(|device| device.allocate(size))?;
        self.engine().memory_changed();
        Ok(Plain { address, context_id: self.id(), len, context: self.clone(), element: PhantomData })
    }
}

impl<T: Pod> Plain<T> {
    /// The number of elements.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there are no elements.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The context that it belongs to.
    pub fn context(&self) -> &Context {
        &self.context
    }

    /// Its address.
    pub fn device_ptr(&self) -> DevicePtr {
        DevicePtr::from_address(self.address)
    }

    /// The address and size of `len` elements from `offset` on, unless there are no bytes.
    fn locate(&self, offset: usize, len: usize) -> Result<Option<(u64, u64)>> {
        let range = elements(offset..offset.saturating_add(len), self.len)?;
        let start = bytes_in::<T>(range.start)?;
        let size = bytes_in::<T>(len)?;
        Ok((size != 0).then_some((self.address + start, size)))
    }

    /// Sets it to zero on the device. It waits for earlier work and for the fill.
    pub fn zero(&self) -> Result<()> {
        let Some((address, size)) = self.locate(0, self.len)? else { return Ok(()) };
        let stream = self.context.stream();
        // SAFETY: these are the allocation's bytes.
        let fill = &mut |_| self.context.gpu().call(|device| unsafe { device.fill_zero(stream.raw(), address, size) });
        self.context.engine().staged(stream.queue(), 0, fill, &mut |_| ())
    }

    /// Copies `values` to the elements from `offset` on. Like `hipMemcpy`, it waits for earlier work and for the copy.
    pub fn upload(&self, offset: usize, values: &[T]) -> Result<()> {
        let Some((address, size)) = self.locate(offset, values.len())? else { return Ok(()) };
        let stream = self.context.stream();
        // SAFETY: the staging memory has `size` bytes, and is this call's until the copy is over.
        let copy = &mut |staging: *mut u8| unsafe {
            staging.copy_from_nonoverlapping(values.as_ptr().cast(), size as usize);
            self.context.gpu().call(|device| device.upload(stream.raw(), address, staging, Rows::one(size)))
        };
        self.context.engine().staged(stream.queue(), size, copy, &mut |_| ())
    }

    /// Copies the elements from `offset` on to `values`. Like `hipMemcpy`, it waits for earlier work and for the copy.
    pub fn download(&self, offset: usize, values: &mut [T]) -> Result<()> {
        let Some((address, size)) = self.locate(offset, values.len())? else { return Ok(()) };
        let stream = self.context.stream();
        let copy = &mut |to| {
            // SAFETY: the staging memory has `size` bytes, and is this call's until the copy is over.
            self.context.gpu().call(|device| unsafe { device.download(stream.raw(), to, address, Rows::one(size)) })
        };
        // SAFETY: both sides have `size` bytes, and any bits are a `T`.
        let finish =
            &mut |from: *const u8| unsafe { from.copy_to_nonoverlapping(values.as_mut_ptr().cast(), size as usize) };
        self.context.engine().staged(stream.queue(), size, copy, finish)
    }
}

impl<T> Drop for Plain<T> {
    fn drop(&mut self) {
        self.context.engine().release_when_idle(self.context.gpu(), Resource::Memory(self.address));
    }
}
