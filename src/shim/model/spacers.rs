//! Small allocations of the shim's own that keep the program's apart.
//!
//! A store with no bound covers every allocation near its pointer, so an output that starts where an input ends would
//! cost the input its facts. Padding the input would show in its size and in the errors of copies that overrun it; a
//! block between the two does not. Nothing relies on a spacer landing where it is meant to.

use std::ops::Range;

use crate::sim::machine;

pub const SIZE: usize = 512;
const MOST: usize = 256;

/// How a runtime lays out successive allocations.
#[derive(Clone, Copy, Debug, Default)]
pub struct Packing {
    /// What sizes are rounded up to.
    pub granule: u64,
    /// Larger ones are not kept apart.
    largest: u64,
}

impl Packing {
    /// ROCm cuts small allocations out of blocks of 2 MiB, where a spacer must not push out a second one of 1 MiB.
    pub const ROCM: Self = Self { granule: 4096, largest: (1 << 20) - 4096 };
    pub const SIMULATOR: Self = Self { granule: machine::ALIGNMENT, largest: u64::MAX };
}

#[derive(Debug)]
struct Spacer {
    start: u64,
    device: u32,
    /// The start of the allocation that it was made for, while that lives.
    owner: Option<u64>,
}

#[derive(Debug, Default)]
pub struct Spacers {
    pub packing: Packing,
    spacers: Vec<Spacer>,
    /// The newest allocation and its device, while it lives.
    newest: Option<(Range<u64>, u32)>,
}

impl Spacers {
    /// Whether an allocation that is about to be made would start too near the end of the one before.
    pub fn is_wanted(&self, size: u64, device: u32) -> bool {
        let Packing { granule, largest } = self.packing;
        let touches = |before: &Range<u64>| {
            size.max(before.end - before.start) <= largest && before.end.next_multiple_of(granule) - before.end < 256
        };
        self.spacers.len() < MOST
            && self.newest.as_ref().is_some_and(|(before, owner)| *owner == device && touches(before))
    }

    pub fn is_empty(&self) -> bool {
        self.spacers.is_empty()
    }

    pub fn add(&mut self, start: u64, device: u32) {
        self.spacers.push(Spacer { start, device, owner: None });
    }

    /// Records an allocation of the program's, and the spacer that was made for it.
    pub fn allocated(&mut self, range: Range<u64>, device: u32, spacer: Option<u64>) {
        if let Some(made) = spacer.and_then(|start| self.spacers.iter_mut().rfind(|made| made.start == start)) {
            made.owner = Some(range.start);
        }
        self.newest = Some((range, device));
    }

    pub fn freed(&mut self, start: u64) {
        self.newest.take_if(|(range, _)| range.start == start);
        self.spacers.iter_mut().filter(|spacer| spacer.owner == Some(start)).for_each(|spacer| spacer.owner = None);
    }

    /// Those of `device` whose allocation has gone.
    pub fn take_unused(&mut self, device: u32) -> Vec<u64> {
        let unused = self.spacers.extract_if(.., |spacer| spacer.device == device && spacer.owner.is_none());
        unused.map(|spacer| spacer.start).collect()
    }

    pub fn take_all(&mut self) -> Vec<u64> {
        self.spacers.drain(..).map(|spacer| spacer.start).collect()
    }
}
