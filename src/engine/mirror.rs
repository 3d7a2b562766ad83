//! The host's side of a mirrored region.

use std::any::Any;
use std::ops::Range;
use std::ptr::NonNull;
use std::sync::Arc;

use memmap2::{MmapMut, MmapOptions};

use super::digest::KeptDigests;
use super::error::{Error, Result};
use super::gpu::Gpu;
use super::paging::View;
use super::pinned::{LARGEST_SHARED, PinnedBlock, PinnedPool};
use crate::backend;
use crate::hip::Status;
use crate::plan::{RangeSet, Spans, Stamp, Walk, length};

/// A mirror is pinned once this share of it has been asked for. Until then, little of it costs memory.
const SHARE_TO_PIN: u64 = 4;

/// An array of the program's that serves as a mirror.
#[derive(Debug, Clone)]
pub struct HostArray {
    /// Its first byte.
    pub start: NonNull<u8>,
    /// What keeps it allocated, unless the program does.
    pub owner: Option<Arc<dyn Any + Send + Sync>>,
}

// SAFETY: it is only an address; guards and the engine's lock order all access to the bytes.
unsafe impl Send for HostArray {}
// SAFETY: the same.
unsafe impl Sync for HostArray {}

impl HostArray {
    pub(super) fn addresses(&self, size: u64) -> Range<u64> {
        let start = self.start.as_ptr() as u64;
        start..start.saturating_add(size)
    }
}

#[derive(Debug)]
pub(super) enum Storage {
    Pinned(PinnedBlock),
    /// Pageable memory of the engine's.
    Mapped(#[expect(dead_code, reason = "it is only kept alive")] MmapMut),
    Borrowed(HostArray),
    /// The alias of paged memory.
    Paged(View),
}

/// Whether the runtime has been asked to pin pageable memory.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Registration {
    /// Not yet. This many bytes have been copied.
    Deferred(u64),
    Made,
    /// It has refused, or the program has pinned the memory itself.
    Refused,
}

/// The bytes that work has been given while a write guard on them was open, as they were then.
#[derive(Debug)]
pub(super) struct Twin {
    pub bytes: MmapMut,
    /// For each byte that was given, whether work may have written it since.
    pub reached: Spans<bool>,
}

/// The guarded bytes that work may have written without being waited for.
#[derive(Debug)]
pub(super) struct Watch {
    /// Those whose guards have not been refreshed since.
    pub pending: RangeSet,
    /// What read guards showed of them before.
    pub shown: MmapMut,
    /// Those that a refresh has found to be written.
    pub written: RangeSet,
}

#[derive(Debug)]
pub struct Mirror {
    start: NonNull<u8>,
    size: u64,
    pub(super) storage: Storage,
    pub(super) registration: Registration,
    pub(super) digests: KeptDigests,
    pub(super) walk: Walk,
    pub(super) twin: Option<Twin>,
    /// For guarded bytes, the marked point by which the device has what the host sees, and before which no work writes it.
    pub(super) arrivals: Spans<Stamp>,
    pub(super) watch: Option<Box<Watch>>,
    /// For verification: what the bytes were when the host last had a right to change them.
    pub(super) witness: Option<MmapMut>,
}

// SAFETY: guards and the engine's lock order all access to the bytes.
unsafe impl Send for Mirror {}

/// Offsets in a mirror, as indexes of a slice of its size.
pub(super) fn indexes(range: &Range<u64>) -> Range<usize> {
    range.start as usize..range.end as usize
}

/// Zeroed memory, of which only the pages that are touched cost anything.
pub(super) fn map(size: u64) -> Result<MmapMut> {
    let mapped = MmapOptions::new().len(size as usize).no_reserve_swap().map_anon();
    let failed =
        |error: std::io::Error| backend::Error::of_call("mapping a mirror", Status::OUT_OF_MEMORY, error.to_string());
    mapped.map_err(|error| Error::from(failed(error)))
}

impl Mirror {
    /// A mirror of `size` bytes, of which `wanted` are about to be used.
    pub(super) fn allocate(gpu: &Gpu, pinned: &mut PinnedPool, size: u64, wanted: u64) -> Result<Self> {
        let mut registration = Registration::Deferred(0);
        if size <= LARGEST_SHARED || wanted >= size / SHARE_TO_PIN {
            match pinned.allocate(gpu, size) {
                Ok(block) => return Ok(Self::new(block.start, size, Storage::Pinned(block), Registration::Made)),
                Err(Error::Device(backend::Error::Call { .. })) => registration = Registration::Refused,
                Err(Error::InCallback) => {}
                Err(error) => return Err(error),
            }
        }
        let mut mapped = map(size)?;
        let start = NonNull::from(&mut mapped[..]).cast();
        Ok(Self::new(start, size, Storage::Mapped(mapped), registration))
    }

    /// A mirror in memory that the program owns.
    pub(super) fn borrow(array: HostArray, size: u64, is_pinned: bool) -> Self {
        let registration = if is_pinned { Registration::Refused } else { Registration::Deferred(0) };
        Self::new(array.start, size, Storage::Borrowed(array), registration)
    }

    /// The mirror of paged memory.
    pub(super) fn paged(view: View) -> Self {
        let start = NonNull::new(view.alias() as *mut u8).expect("the alias is mapped");
        Self::new(start, length(&view.range()), Storage::Paged(view), Registration::Deferred(0))
    }

    pub(super) fn is_paged(&self) -> bool {
        matches!(self.storage, Storage::Paged(_))
    }

    pub(super) fn view(&mut self) -> Option<&mut View> {
        if let Storage::Paged(view) = &mut self.storage { Some(view) } else { None }
    }

    fn new(start: NonNull<u8>, size: u64, storage: Storage, registration: Registration) -> Self {
        let digests = KeptDigests::new(size);
        let walk = Walk::default();
        Self {
            start,
            size,
            storage,
            registration,
            digests,
            walk,
            twin: None,
            arrivals: Spans::new(),
            watch: None,
            witness: None,
        }
    }

    pub(super) fn start(&self) -> NonNull<u8> {
        self.start
    }

    pub(super) fn at(&self, offset: u64) -> *mut u8 {
        debug_assert!(offset <= self.size);
        self.start.as_ptr().wrapping_add(offset as usize)
    }

    /// # Safety
    /// `range` lies in the mirror. If something changes it meanwhile, the caller makes nothing of the values but a guess
    /// or a copy.
    pub(super) unsafe fn bytes<'a>(&self, range: &Range<u64>) -> &'a [u8] {
        // SAFETY: the caller's promise.
        unsafe { std::slice::from_raw_parts(self.at(range.start), length(range) as usize) }
    }

    /// Comes before a copy of `bytes`, and pins the mirror if that has become worth it. Small ones are never pinned,
    /// since they may share a page with other memory that the program registers.
    pub(super) fn prepare_copy(&mut self, gpu: &Gpu, bytes: u64) -> Result<()> {
        let Registration::Deferred(copied) = self.registration else { return Ok(()) };
        self.registration = Registration::Deferred(copied + bytes);
        if self.size > LARGEST_SHARED && copied + bytes >= self.size / SHARE_TO_PIN {
            // SAFETY: the memory stays mapped until the mirror is released, which unpins it first.
            self.registration = match gpu.call(|device| unsafe { device.pin(self.start, self.size) }) {
                Ok(()) => Registration::Made,
                Err(Error::Device(backend::Error::Call { .. })) => Registration::Refused,
                Err(error) => return Err(error),
            };
        }
        Ok(())
    }
}
