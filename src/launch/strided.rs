//! Rows of a buffer at equal distances, such as a column or a face of a grid, and their guards.

use std::fmt;
use std::ops::{Index, IndexMut, Range};
use std::ptr::slice_from_raw_parts_mut;

use bytemuck::Pod;

use super::buffer::Buffer;
use super::guard::Hold;
use crate::engine::{Error, Intent, Result};
use crate::plan::Extent;

/// Where the rows lie, in elements from the start of the first.
#[derive(Debug, Clone, Copy)]
struct Shape {
    width: usize,
    pitch: usize,
    count: usize,
}

impl Shape {
    /// From the first element to the last, unless that overflows.
    fn span(self) -> Option<usize> {
        match self.count.checked_sub(1) {
            Some(gaps) => gaps.checked_mul(self.pitch)?.checked_add(self.width),
            None => Some(0),
        }
    }

    fn extent<T>(self, start: u64) -> Extent {
        let bytes = |elements: usize| (elements * size_of::<T>()) as u64;
        if self.count <= 1 || self.width == 0 || self.width == self.pitch {
            return Extent::of(start..start + bytes(self.width * self.count));
        }
        Extent { start, width: bytes(self.width), pitch: bytes(self.pitch), count: self.count as u64 }
    }
}

/// Some rows of a [`Buffer`], from [`Buffer::strided`]. Their guards leave the elements between them alone.
#[derive(Debug)]
pub struct Strided<T> {
    hull: Buffer<T>,
    shape: Shape,
}

impl<T: Pod> Buffer<T> {
    /// `count` rows, of which the first is `first_row` and each starts `pitch` elements after the one before. Column `x`
    /// of an `n` by `n` grid is `strided(x..x + 1, n, n)`.
    pub fn strided(&self, first_row: Range<usize>, pitch: usize, count: usize) -> Result<Strided<T>> {
        let Range { start, end } = first_row;
        let width = end.checked_sub(start).ok_or(Error::OutOfRange { range: start..end, len: self.len() })?;
        if count > 1 && pitch < width {
            return Err(Error::Buffer(format!("rows of width {width} overlap at a pitch of {pitch}")));
        }
        let shape = Shape { width, pitch, count };
        let end = shape.span().and_then(|span| start.checked_add(span));
        let end = end.ok_or(Error::OutOfRange { range: start..usize::MAX, len: self.len() })?;
        Ok(Strided { hull: self.view(start..end)?, shape })
    }
}

impl<T: Pod> Strided<T> {
    pub(crate) fn hold(&self, intent: Intent) -> Result<Hold<T>> {
        self.hull.hold_part(self.shape.extent::<T>(self.hull.bytes().start), intent)
    }

    /// As [`Buffer::read`]. Stale rows come in one copy.
    pub fn read(&self) -> Result<StridedReadGuard<T>> {
        Ok(StridedReadGuard { hold: self.hold(Intent::Read)?, shape: self.shape })
    }

    /// As [`Buffer::write`].
    pub fn write(&self) -> Result<StridedWriteGuard<T>> {
        Ok(StridedWriteGuard { hold: self.hold(Intent::Write)?, shape: self.shape })
    }

    /// As [`Buffer::overwrite`].
    pub fn overwrite(&self) -> Result<StridedWriteGuard<T>> {
        Ok(StridedWriteGuard { hold: self.hold(Intent::Overwrite)?, shape: self.shape })
    }
}

/// Like a [`ReadGuard`](super::ReadGuard), on some rows: `guard[row][element]`.
pub struct StridedReadGuard<T> {
    hold: Hold<T>,
    shape: Shape,
}

/// Like a [`WriteGuard`](super::WriteGuard), on some rows: `guard[row][element]`.
pub struct StridedWriteGuard<T> {
    hold: Hold<T>,
    shape: Shape,
}

macro_rules! guards {
    ($($guard:ident),*) => {$(
        impl<T: Pod> $guard<T> {
            /// The rows, in order.
            pub fn rows(&self) -> impl ExactSizeIterator<Item = &[T]> {
                (0..self.shape.count).map(|row| &self[row])
            }

            /// As [`WriteGuard::close`](super::WriteGuard::close).
            pub fn close(mut self) -> Result<()> {
                self.hold.close()
            }

            fn row(&self, row: usize) -> *mut [T] {
                let Shape { width, pitch, count } = self.shape;
                assert!(row < count, "row {row} is not among {count}");
                slice_from_raw_parts_mut(self.hold.start().wrapping_add(row * pitch), width)
            }
        }

        impl<T: Pod> Index<usize> for $guard<T> {
            type Output = [T];

            fn index(&self, row: usize) -> &[T] {
                // SAFETY: the row is aligned and initialised, and nothing else writes it while the hold is open.
                unsafe { &*self.row(row) }
            }
        }

        impl<T: Pod + fmt::Debug> fmt::Debug for $guard<T> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.debug_list().entries(self.rows()).finish()
            }
        }
    )*};
}

guards!(StridedReadGuard, StridedWriteGuard);

impl<T: Pod> StridedWriteGuard<T> {
    /// The rows, in order, to change.
    pub fn rows_mut(&mut self) -> impl ExactSizeIterator<Item = &mut [T]> {
        // SAFETY: as for one row, and no two overlap.
        (0..self.shape.count).map(|row| unsafe { &mut *self.row(row) })
    }
}

impl<T: Pod> IndexMut<usize> for StridedWriteGuard<T> {
    fn index_mut(&mut self, row: usize) -> &mut [T] {
        // SAFETY: as for reading, and nothing else reads it either.
        unsafe { &mut *self.row(row) }
    }
}
