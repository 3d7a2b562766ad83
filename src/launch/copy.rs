//! Copies between buffers, and changes of length.

use bytemuck::Pod;

use super::allocation::Owner;
use super::buffer::Buffer;
use crate::engine::{Bytes, Error, Result};

impl<T: Pod> Buffer<T> {
    fn located(&self) -> Bytes {
        Bytes { region: self.allocation.region, range: self.bytes() }
    }

    /// Replaces its elements with as many of `source`, which must not overlap them. Within one context each is copied on
    /// the sides that hold it, so nothing crosses the link and the host waits for no kernel.
    pub fn copy_from_buffer(&self, source: &Self) -> Result<()> {
        if source.len() != self.len() {
            return Err(Error::Buffer(format!("{} elements do not fill a buffer of {}", source.len(), self.len())));
        }
        let context = self.context();
        if !std::ptr::eq(context.engine(), source.context().engine()) {
            return self.copy_from(&source.read()?);
        }
        context.engine().duplicate(context.stream().queue(), &self.located(), &source.located())
    }

    /// Changes its length. The elements that remain stay on the sides that hold them, and new ones are zero. It moves to
    /// new memory, so earlier results of [`device_ptr`](Self::device_ptr) dangle.
    ///
    /// # Errors
    /// It has another view, a guard or a loan, or its memory is not its own. It is then unchanged.
    pub fn resize(&mut self, len: usize) -> Result<()> {
        if len == self.len() {
            return Ok(());
        }
        if !matches!(self.allocation.owner, Owner::Context) || self.allocation.borrows_host() {
            return Err(Error::Buffer("a buffer cannot be resized if its memory belongs to the program".into()));
        }
        if !self.is_sole_view() {
            let problem = "a buffer cannot be resized through a part of it, or while it has a view, guard or loan";
            return Err(Error::Buffer(problem.into()));
        }
        let resized = self.context().zeroed(len)?;
        self.context().engine().pass_name(resized.allocation.region, self.allocation.region);
        let kept = len.min(self.len());
        resized.view(..kept)?.copy_from_buffer(&self.view(..kept)?)?;
        *self = resized;
        Ok(())
    }
}
