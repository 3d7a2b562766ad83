//! Copies and fills in up to three dimensions, and when the host waits for them.

use std::sync::Arc;

use super::{AllocationKind, Counters, Result, Runtime, Work};
use crate::hip::{Status, Stream};
use crate::sim::machine::{Memory, MemoryError};

/// The size of a box of bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shape {
    /// Bytes in a row.
    pub width: u64,
    /// Rows in a slice.
    pub height: u64,
    /// Slices.
    pub depth: u64,
}

impl Shape {
    /// One row.
    pub fn linear(width: u64) -> Self {
        Self { width, height: 1, depth: 1 }
    }

    /// The bytes in the box.
    pub fn bytes(self) -> u64 {
        self.width.saturating_mul(self.height).saturating_mul(self.depth)
    }
}

/// Where a box of bytes lies.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Place {
    /// Its first byte.
    pub address: u64,
    /// Bytes from one row to the next.
    pub pitch: u64,
    /// Bytes from one slice to the next.
    pub slice_pitch: u64,
}

impl Place {
    /// The place of one row.
    pub fn linear(address: u64) -> Self {
        Self { address, pitch: 0, slice_pitch: 0 }
    }

    fn rows(self, shape: Shape) -> impl Iterator<Item = u64> {
        let slices = (0..shape.depth).map(move |z| self.address + z * self.slice_pitch);
        slices.flat_map(move |slice| (0..shape.height).map(move |y| slice + y * self.pitch))
    }

    /// Which side of the link a box that is not empty is on. The memory must hold it all, or not its start.
    fn side(self, shape: Shape, memory: &Memory) -> Result<Side> {
        let [slices, rows] = [(shape.depth, self.slice_pitch), (shape.height, self.pitch)]
            .map(|(count, pitch)| u128::from(count - 1) * u128::from(pitch));
        let end = slices.saturating_add(rows).saturating_add(u128::from(self.address) + u128::from(shape.width));
        match memory.find(self.address) {
            _ if end > isize::MAX as u128 => Err(Status::INVALID_VALUE),
            Some(region) if memory.holds(self.address, end as u64 - self.address) => {
                Ok(region.kind.device().map_or(Side::Host, Side::Device))
            }
            None if self.address != 0 => Ok(Side::Pageable),
            _ => Err(Status::INVALID_VALUE),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Side {
    Pageable,
    Host,
    Device(u32),
}

/// A copy. Its direction follows from its addresses.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Transfer {
    to: Place,
    from: Place,
    shape: Shape,
    /// Whether the destination and the source may be memory that the runtime does not know.
    pageable: [bool; 2],
}

impl Transfer {
    /// A copy of `size` bytes between allocations.
    pub fn linear(to: u64, from: u64, size: u64) -> Self {
        Self::new(Place::linear(to), Place::linear(from), Shape::linear(size))
    }

    /// A copy of a box between allocations.
    pub fn new(to: Place, from: Place, shape: Shape) -> Self {
        Self { to, from, shape, pageable: [false; 2] }
    }

    /// Lets each end that is in no allocation now be ordinary memory of the process.
    ///
    /// # Safety
    /// Such an end must be valid, and free of other use, whenever the copy runs.
    pub unsafe fn with_pageable(self, memory: &Memory) -> Self {
        Self { pageable: [self.to, self.from].map(|place| memory.find(place.address).is_none()), ..self }
    }

    /// The destination, the source and the size.
    pub fn parts(&self) -> (Place, Place, Shape) {
        (self.to, self.from, self.shape)
    }

    /// Whether the destination and the source were in no allocation at [`Transfer::with_pageable`].
    pub fn pageable(&self) -> [bool; 2] {
        self.pageable
    }

    fn sides(&self, memory: &Memory) -> Result<[Side; 2]> {
        let sides = [self.to.side(self.shape, memory)?, self.from.side(self.shape, memory)?];
        let unknown = sides.iter().zip(self.pageable).any(|(side, allowed)| *side == Side::Pageable && !allowed);
        if unknown { Err(Status::INVALID_VALUE) } else { Ok(sides) }
    }

    pub(super) fn check(&self, memory: &Memory) -> Result {
        if self.shape.bytes() == 0 { Ok(()) } else { self.sides(memory).map(drop) }
    }

    /// The same upload from a copy of the source's bytes, which must be one row of pageable memory.
    fn staged(&self) -> Work {
        // SAFETY: the caller of `with_pageable` vouches for the source.
        let source = unsafe { std::slice::from_raw_parts(self.from.address as *const u8, self.shape.width as usize) };
        let bytes: Arc<[u8]> = source.into();
        Work::Staged(Self { from: Place::linear(bytes.as_ptr() as u64), ..*self }, bytes)
    }

    fn copy_row(&self, memory: &Memory, to: u64, from: u64, sides: [Side; 2]) -> std::result::Result<(), MemoryError> {
        let width = self.shape.width as usize;
        // SAFETY: the caller of `with_pageable` vouches for a pageable end.
        unsafe {
            match sides {
                [Side::Pageable, Side::Pageable] => {
                    std::ptr::copy(from as *const u8, to as *mut u8, width);
                    Ok(())
                }
                [Side::Pageable, _] => memory.read(from, std::slice::from_raw_parts_mut(to as *mut u8, width)),
                [_, Side::Pageable] => memory.write(to, std::slice::from_raw_parts(from as *const u8, width)),
                _ => memory.copy(to, from, self.shape.width),
            }
        }
    }

    pub(super) fn run(&self, memory: &Memory) -> Result<Counters> {
        let bytes = self.shape.bytes();
        if bytes == 0 {
            return Ok(Counters::default());
        }
        let sides = self.sides(memory)?;
        for (to, from) in self.to.rows(self.shape).zip(self.from.rows(self.shape)) {
            self.copy_row(memory, to, from, sides).or(Err(Status::INVALID_VALUE))?;
        }
        Ok(match sides {
            [Side::Device(_), Side::Device(_)] => Counters { d2d_bytes: bytes, ..Counters::default() },
            [Side::Device(_), _] => Counters { h2d_bytes: bytes, h2d_copies: 1, ..Counters::default() },
            [_, Side::Device(_)] => Counters { d2h_bytes: bytes, d2h_copies: 1, ..Counters::default() },
            _ => Counters::default(),
        })
    }
}

/// A fill of part of an allocation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Fill {
    /// Where.
    pub to: Place,
    /// How much.
    pub shape: Shape,
    /// The value of each element.
    pub value: u64,
    /// The bytes in an element: 1, 2, 4 or 8.
    pub element: usize,
}

impl Fill {
    /// Sets `size` bytes to `value`.
    pub fn bytes(address: u64, size: u64, value: u8) -> Self {
        Self { to: Place::linear(address), shape: Shape::linear(size), value: value.into(), element: 1 }
    }

    pub(super) fn check(&self, memory: &Memory) -> Result {
        let valid = matches!(self.element, 1 | 2 | 4 | 8)
            && (self.shape.bytes() == 0 || self.to.side(self.shape, memory)? != Side::Pageable);
        if valid { Ok(()) } else { Err(Status::INVALID_VALUE) }
    }

    pub(super) fn run(&self, memory: &Memory) -> Result<Counters> {
        let pattern = &self.value.to_le_bytes()[..self.element];
        if self.shape.bytes() > 0 {
            let fill = |row| memory.fill(row, self.shape.width, pattern);
            self.to.rows(self.shape).try_for_each(fill).map_err(|_| Status::INVALID_VALUE)?;
        }
        Ok(Counters { fill_bytes: self.shape.bytes(), ..Counters::default() })
    }
}

impl Runtime {
    /// A copy that waits when HIP's would: `hipMemcpy` if `blocking`, else `hipMemcpyAsync`.
    ///
    /// A blocking copy within one device does not wait. An asynchronous one does if it touches pageable memory or stays
    /// on the host, but for a small upload, which is staged.
    pub fn copy(&self, stream: Stream, transfer: Transfer, blocking: bool) -> Result {
        if transfer.shape.bytes() == 0 {
            return self.stream_info(stream).map(drop);
        }
        let sides = transfer.sides(self.memory())?;
        let is_small = transfer.shape == Shape::linear(transfer.shape.width.min(self.options().staging_size));
        let is_upload = matches!(sides, [Side::Device(_), Side::Pageable]);
        // A graph reads the source each time that it runs.
        if !blocking && is_small && is_upload && !self.lock().is_capturing(stream)? {
            return self.submit(stream, transfer.staged());
        }
        let waits = match sides {
            [Side::Pageable, _] | [_, Side::Pageable] | [Side::Host, Side::Host] => true,
            [to, from] => blocking && to != from,
        };
        self.submit_and_wait(stream, Work::Copy(transfer), waits)
    }

    /// A fill that waits when HIP's would: `hipMemset` if `blocking`, else `hipMemsetAsync`.
    ///
    /// A blocking fill does not wait if it begins at the start of plain device memory.
    pub fn fill(&self, stream: Stream, fill: Fill, blocking: bool) -> Result {
        if fill.shape.bytes() == 0 {
            return self.stream_info(stream).map(drop);
        }
        let is_plain = |found: super::Allocation| {
            found.start == fill.to.address && !found.is_on_host() && found.kind != AllocationKind::FineDevice
        };
        self.submit_and_wait(stream, Work::Fill(fill), blocking && !self.find(fill.to.address).is_some_and(is_plain))
    }

    fn submit_and_wait(&self, stream: Stream, work: Work, waits: bool) -> Result {
        self.check(&work)?;
        let mut state = self.lock();
        if state.is_capturing(stream)? {
            return state.capture(stream, super::Action::Work(work)).map(drop);
        }
        let (device, point) = (state.stream(stream)?.info.device, state.enqueue(stream, work, &[])?);
        if waits {
            return self.wait(state, &[point]).health(device);
        }
        self.relieve(state, stream);
        Ok(())
    }

    /// Copies `bytes` into an allocation in stream order, and waits.
    pub fn upload(&self, stream: Stream, to: u64, bytes: &[u8]) -> Result {
        let transfer = Transfer::linear(to, bytes.as_ptr() as u64, bytes.len() as u64);
        self.copy_borrowed(stream, Transfer { pageable: [false, true], ..transfer })
    }

    /// Copies out of an allocation in stream order, and waits.
    pub fn download(&self, stream: Stream, from: u64, into: &mut [u8]) -> Result {
        let transfer = Transfer::linear(into.as_mut_ptr() as u64, from, into.len() as u64);
        self.copy_borrowed(stream, Transfer { pageable: [true, false], ..transfer })
    }

    /// Runs a copy before it returns, and never lets a graph keep it, since one end is only borrowed.
    fn copy_borrowed(&self, stream: Stream, transfer: Transfer) -> Result {
        transfer.check(self.memory())?;
        let mut state = self.lock();
        state.refuse_capturing(stream)?;
        let (device, point) = (state.stream(stream)?.info.device, state.enqueue(stream, Work::Copy(transfer), &[])?);
        self.wait(state, &[point]).health(device)
    }
}
