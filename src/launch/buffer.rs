//! Arrays that live on both the host and the device.

use std::fmt;
use std::marker::PhantomData;
use std::ops::{Bound, Range, RangeBounds};
use std::sync::Arc;

use bytemuck::Pod;

use super::allocation::{Allocation, Owner};
use super::context::Context;
use super::guard::{Hold, Loan, ReadGuard, WriteGuard};
use super::pointer::DevicePtr;
use super::stream::Stream;
use crate::engine::{Error, Guard, HostArray, Intent, Result};
use crate::plan::{ByteState, Extent, Use};

/// The alignment of every buffer, on the device and in host memory that is not the program's.
const ALIGNMENT: usize = 256;

/// An array on both the host and the device, or a [`view`](Self::view) of part of one.
///
/// Which side has the newest value is tracked byte by byte. Guards and launches borrow bytes, not the buffer, and are
/// checked when they are made: one that surely conflicts with an open guard is an [`Error::Conflict`]. The memory is released,
/// after a wait for the work on it, when the last view, guard and loan have gone.
pub struct Buffer<T> {
    pub(super) address: u64,
    /// Kept here, where a launch finds it soonest.
    pub(super) context_id: usize,
    len: usize,
    is_disjoint: bool,
    pub(super) allocation: Arc<Allocation>,
    element: PhantomData<T>,
}

/// The bytes in `len` elements.
pub(super) fn bytes_in<T>(len: usize) -> Result<u64> {
    const { assert!(align_of::<T>() <= ALIGNMENT, "buffers are aligned to 256 bytes") };
    let too_large = || Error::Buffer(format!("{len} elements of {} bytes are more than any memory", size_of::<T>()));
    size_of::<T>()
        .checked_mul(len)
        .filter(|&size| size <= isize::MAX as usize)
        .map(|size| size as u64)
        .ok_or_else(too_large)
}

/// The elements that `range` means, of `len`.
pub(super) fn elements(range: impl RangeBounds<usize>, len: usize) -> Result<Range<usize>> {
    let start = match range.start_bound() {
        Bound::Included(&start) => Some(start),
        Bound::Excluded(start) => start.checked_add(1),
        Bound::Unbounded => Some(0),
    };
    let end = match range.end_bound() {
        Bound::Included(end) => end.checked_add(1),
        Bound::Excluded(&end) => Some(end),
        Bound::Unbounded => Some(len),
    };
    match start.zip(end) {
        Some((start, end)) if start <= end && end <= len => Ok(start..end),
        _ => Err(Error::OutOfRange { range: start.unwrap_or(usize::MAX)..end.unwrap_or(usize::MAX), len }),
    }
}

impl Context {
    /// A buffer with a copy of `values`. Nothing is uploaded until a kernel needs it.
    pub fn buffer_from<T: Pod>(&self, values: &[T]) -> Result<Buffer<T>> {
        let buffer = self.buffer(values.len())?;
        buffer.copy_from(values)?;
        Ok(buffer)
    }

    /// A buffer of zeros. Each side fills in the zeros that it needs, so they never cross the link.
    pub fn zeroed<T: Pod>(&self, len: usize) -> Result<Buffer<T>> {
        // SAFETY: no array is given.
        unsafe { self.create(len, ByteState::ZERO, None) }
    }

    /// A buffer whose values are unspecified until they are written, as after [`Buffer::discard`].
    pub fn buffer<T: Pod>(&self, len: usize) -> Result<Buffer<T>> {
        // SAFETY: no array is given.
        unsafe { self.create(len, ByteState::UNDEFINED, None) }
    }

    /// Its values are those of `host` if that is given, and otherwise as `initial` says.
    ///
    /// # Safety
    /// `host` has `len` elements, which only guards use until the buffer goes.
    pub(super) unsafe fn create<T: Pod>(
        &self,
        len: usize,
        initial: ByteState,
        host: Option<HostArray>,
    ) -> Result<Buffer<T>> {
        let size = bytes_in::<T>(len)?;
        // No region is empty, so an array with no bytes cannot be the mirror of one.
        let mirror = host.clone().filter(|_| size != 0);
        // SAFETY: the caller's promise.
        let (region, base) = unsafe { self.engine().create(self.gpu(), size.max(1), initial, mirror) }?;
        Ok(Buffer::whole(Allocation { context: self.clone(), region, base, size, owner: Owner::Context, host }, len))
    }

    /// Mirrors `len` elements of memory that the program has allocated, and which holds their newest values. When the
    /// buffer goes, the memory is brought up to date and is not freed.
    ///
    /// # Safety
    /// No work that uses the memory is unfinished. Until the buffer goes, the memory stays allocated, and is used only
    /// through this context.
    pub unsafe fn adopt<T: Pod>(&self, pointer: DevicePtr, len: usize) -> Result<Buffer<T>> {
        let base = pointer.address();
        let size = bytes_in::<T>(len)?;
        let whole = self.device().locate(base).filter(|whole| size > 0 && size <= whole.range.end - base);
        let whole = whole.ok_or_else(|| {
            Error::Buffer(format!("{size} bytes at {base:#x} cannot be adopted: they are not part of one allocation"))
        })?;
        let region = self.engine().adopt(self.gpu().id, base..base + size, whole)?;
        Ok(Buffer::whole(
            Allocation { context: self.clone(), region, base, size, owner: Owner::Program, host: None },
            len,
        ))
    }
}

impl<T: Pod> Buffer<T> {
    pub(super) fn whole(allocation: Allocation, len: usize) -> Self {
        Self {
            address: allocation.base,
            context_id: allocation.context.id(),
            len,
            is_disjoint: false,
            allocation: Arc::new(allocation),
            element: PhantomData,
        }
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there are no elements.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The context that it belongs to.
    #[inline]
    pub fn context(&self) -> &Context {
        &self.allocation.context
    }

    /// Gives the whole buffer a name for errors and [`Context::decisions`].
    #[must_use]
    pub fn named(self, name: &str) -> Self {
        self.context().engine().label(self.allocation.region, name);
        self
    }

    /// Some of its elements, which stay shared with it. A kernel that is given a view gets the address of its first
    /// element, and may use the rest of the buffer too.
    pub fn view(&self, range: impl RangeBounds<usize>) -> Result<Self> {
        let range = elements(range, self.len)?;
        let address = self.address + (range.start * size_of::<T>()) as u64;
        Ok(self.part(address, range.len()))
    }

    /// A view of the same bytes as elements of another type, as for carving up an arena.
    pub fn cast<U: Pod>(&self) -> Result<Buffer<U>> {
        let Range { start, end } = self.bytes();
        let size = bytes_in::<U>(1)?;
        let alignment = align_of::<U>() as u64;
        let host_start = self.allocation.host.as_ref().map_or(0, |array| array.start.as_ptr() as u64) + start;
        let is_aligned = start.is_multiple_of(alignment) && host_start.is_multiple_of(alignment);
        if size == 0 || !is_aligned || !(end - start).is_multiple_of(size) {
            let name = std::any::type_name::<U>();
            return Err(Error::Buffer(format!("bytes {start}..{end} are not a whole number of aligned {name}")));
        }
        Ok(self.part(self.address, ((end - start) / size) as usize))
    }

    fn part<U>(&self, address: u64, len: usize) -> Buffer<U> {
        Buffer {
            address,
            context_id: self.context_id,
            len,
            is_disjoint: self.is_disjoint,
            allocation: self.allocation.clone(),
            element: PhantomData,
        }
    }

    /// Its bytes, as offsets in the whole buffer.
    pub(super) fn bytes(&self) -> Range<u64> {
        let start = self.address - self.allocation.base;
        start..start + (self.len * size_of::<T>()) as u64
    }

    /// Whether it is the whole buffer, and there is no other view, guard or loan.
    pub(super) fn is_sole_view(&self) -> bool {
        Arc::strong_count(&self.allocation) == 1 && self.bytes() == (0..self.allocation.size)
    }

    /// A view whose guards say that no kernel uses their elements while they are open, whatever it seems able to. A kernel
    /// that may write them, for want of a bound on an index, then runs, and they are neither sent nor checked for it.
    #[must_use]
    pub fn disjoint(&self) -> Self {
        Self { is_disjoint: true, ..self.part(self.address, self.len) }
    }

    /// Opens `extent`, which starts at its first element and ends within it.
    pub(super) fn hold_part(&self, extent: Extent, intent: Intent) -> Result<Hold<T>> {
        let guard = Guard { region: self.allocation.region, extent, intent, disjoint: self.is_disjoint };
        Hold::open(&self.allocation, guard, self.len)
    }

    fn hold(&self, intent: Intent) -> Result<Hold<T>> {
        self.hold_part(Extent::of(self.bytes()), intent)
    }

    /// Reads it on the host. This fetches the bytes that a kernel may have written, and waits for nothing else.
    pub fn read(&self) -> Result<ReadGuard<T>> {
        self.hold(Intent::Read).map(ReadGuard)
    }

    /// Reads and writes it on the host. All of it counts as changed, so take a [`view`](Self::view) to change a part.
    pub fn write(&self) -> Result<WriteGuard<T>> {
        self.hold(Intent::Write).map(WriteGuard)
    }

    /// Like [`write`](Self::write), but fetches nothing: elements that are not written have unspecified values.
    pub fn overwrite(&self) -> Result<WriteGuard<T>> {
        self.hold(Intent::Overwrite).map(WriteGuard)
    }

    /// Replaces its elements with as many `values`.
    pub fn copy_from(&self, values: &[T]) -> Result<()> {
        if values.len() != self.len {
            return Err(Error::Buffer(format!("{} values do not fill a buffer of {}", values.len(), self.len)));
        }
        let mut guard = self.overwrite()?;
        guard.copy_from_slice(values);
        guard.close()
    }

    /// A copy of its elements.
    pub fn to_vec(&self) -> Result<Vec<T>> {
        Ok(self.read()?.to_vec())
    }

    /// Sets it to zero, with no copy.
    pub fn zero(&self) -> Result<()> {
        self.context().engine().reset(self.allocation.region, self.bytes(), ByteState::ZERO)
    }

    /// Says that its values no longer matter, so that they are never copied. Until an element is written again, its
    /// value is unspecified, and the host and a kernel may see different ones.
    pub fn discard(&self) -> Result<()> {
        self.context().engine().reset(self.allocation.region, self.bytes(), ByteState::UNDEFINED)
    }

    /// Its address on the device, for a struct argument or a table of pointers. This moves nothing. From now on, a
    /// kernel with an access that has no proved bound is taken to be able to reach the buffer.
    pub fn device_ptr(&self) -> DevicePtr {
        self.context().engine().expose(self.allocation.region);
        DevicePtr::from_address(self.address)
    }

    /// Lends it to plain HIP or a library, for work that the caller queues on `stream` before dropping the loan.
    /// `usage` is what that work does: [`Use::READ`], [`Use::WRITE`] or both, or [`Use::OVERWRITE`] if it writes every
    /// element and reads none.
    pub fn lend(&self, stream: &Stream, usage: Use) -> Result<Loan> {
        Loan::open(&self.allocation, self.bytes(), stream, usage)
    }

    /// Readies it for a use that passes through no stream, and that is over before any other begins.
    pub(crate) fn hand_over(&self, usage: Use) -> Result<()> {
        self.context().engine().hand_over(self.allocation.region, self.bytes(), usage)
    }
}

impl<T> fmt::Debug for Buffer<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Buffer<{}>({} at {:#x})", std::any::type_name::<T>(), self.len, self.address)
    }
}
