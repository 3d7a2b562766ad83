//! Advice on managed memory. It is kept page by page for the program to read back; only granularity changes anything.

use std::collections::BTreeSet;
use std::ffi::c_void;
use std::ops::Range;

use rangemap::RangeMap;
use rustc_hash::FxHashMap;

use super::boundary::{Ptr, ensure, export};
use super::process::books;
use super::virtual_memory::LOCATION_DEVICE;
use super::{Result, Simulator};
use crate::hip::flags::*;
use crate::hip::{MemLocation, Status, Stream};
use crate::sim::machine::{MemoryKind, PAGE_SIZE};
use crate::sim::runtime::{Allocation, AllocationKind, Work};

const MEM_ATTACH_SINGLE: u32 = 4;

/// The hints for each allocation, by its id and then by page.
#[derive(Default)]
pub struct Advice(FxHashMap<u64, RangeMap<u64, Hints>>);

#[derive(Clone, Default, PartialEq, Eq)]
struct Hints {
    read_mostly: bool,
    preferred: Option<i32>,
    prefetched: Option<i32>,
    accessed_by: BTreeSet<i32>,
}

/// Some pages of an allocation, counted from its start.
struct Pages {
    allocation: Allocation,
    numbers: Range<u64>,
}

impl Pages {
    /// The pages that a range touches. It must not be empty, and must lie within one allocation.
    fn of(sim: &Simulator, pointer: Ptr<c_void>, size: usize) -> Result<Self> {
        let allocation = sim.runtime.find(pointer.address()).ok_or(Status::INVALID_VALUE)?;
        let offset = pointer.address() - allocation.start;
        ensure(size > 0 && size as u64 <= allocation.size - offset)?;
        Ok(Self { allocation, numbers: offset / PAGE_SIZE..(offset + size as u64).div_ceil(PAGE_SIZE) })
    }

    /// Each run of these pages that have the same hints.
    fn runs(&self, advice: &Advice) -> Vec<(Range<u64>, Hints)> {
        let Some(hints) = advice.0.get(&self.allocation.id) else {
            return vec![(self.numbers.clone(), Hints::default())];
        };
        let within = |run: &Range<u64>| run.start.max(self.numbers.start)..run.end.min(self.numbers.end);
        let advised = hints.overlapping(&self.numbers).map(|(run, hints)| (within(run), hints.clone()));
        advised.chain(hints.gaps(&self.numbers).map(|gap| (gap, Hints::default()))).collect()
    }

    fn change(&self, change: impl Fn(&mut Hints)) {
        let advice = &mut books().advice;
        for (run, mut hints) in self.runs(advice) {
            change(&mut hints);
            advice.0.entry(self.allocation.id).or_default().insert(run, hints);
        }
    }

    /// The hints that hold for every one of these pages.
    fn common_hints(&self) -> Hints {
        let runs = self.runs(&books().advice).into_iter().map(|(_, hints)| hints);
        let common = runs.reduce(|first, second| Hints {
            read_mostly: first.read_mostly && second.read_mostly,
            preferred: first.preferred.filter(|_| first.preferred == second.preferred),
            prefetched: first.prefetched.filter(|_| first.prefetched == second.prefetched),
            accessed_by: &first.accessed_by & &second.accessed_by,
        });
        common.unwrap_or_default()
    }
}

fn check_location(sim: &Simulator, device: i32) -> Result {
    if device == CPU_DEVICE_ID { Ok(()) } else { sim.device(device).map(drop) }
}

fn number_of(location: MemLocation) -> i32 {
    if location.kind == LOCATION_DEVICE { location.id } else { CPU_DEVICE_ID }
}

fn advise(sim: &Simulator, pointer: Ptr<c_void>, size: usize, advice: u32, device: i32) -> Result {
    if (MEM_ADVISE_SET_PREFERRED_LOCATION..=MEM_ADVISE_UNSET_ACCESSED_BY).contains(&advice) {
        check_location(sim, device)?;
    }
    let pages = Pages::of(sim, pointer, size)?;
    ensure(pages.allocation.is_on_host())?;
    match advice {
        MEM_ADVISE_SET_READ_MOSTLY => pages.change(|hints| hints.read_mostly = true),
        MEM_ADVISE_UNSET_READ_MOSTLY => pages.change(|hints| hints.read_mostly = false),
        MEM_ADVISE_SET_PREFERRED_LOCATION => pages.change(|hints| hints.preferred = Some(device)),
        MEM_ADVISE_UNSET_PREFERRED_LOCATION => pages.change(|hints| hints.preferred = None),
        MEM_ADVISE_SET_ACCESSED_BY => pages.change(|hints| _ = hints.accessed_by.insert(device)),
        MEM_ADVISE_UNSET_ACCESSED_BY => pages.change(|hints| _ = hints.accessed_by.remove(&device)),
        MEM_ADVISE_SET_COARSE_GRAIN => sim.runtime.set_coarse(pages.allocation.start, true)?,
        MEM_ADVISE_UNSET_COARSE_GRAIN => sim.runtime.set_coarse(pages.allocation.start, false)?,
        _ => return Err(Status::INVALID_VALUE),
    }
    Ok(())
}

/// Managed memory stays on the host, so only the call's place in the stream is left.
fn prefetch(sim: &Simulator, pointer: Ptr<c_void>, size: usize, device: i32, stream: Stream) -> Result {
    let pages = Pages::of(sim, pointer, size)?;
    check_location(sim, device)?;
    sim.runtime.submit(sim.stream(stream)?, Work::Marker(None))?;
    pages.change(|hints| hints.prefetched = Some(device));
    Ok(())
}

fn attach(sim: &Simulator, stream: Stream, pointer: Ptr<c_void>, size: usize, flags: u32) -> Result {
    pointer.required()?;
    sim.runtime.stream_info(sim.stream(stream)?)?;
    ensure(
        matches!(flags, MEM_ATTACH_GLOBAL | MEM_ATTACH_HOST) || (flags == MEM_ATTACH_SINGLE && stream != Stream::NULL),
    )?;
    let found = sim.runtime.find(pointer.address()).ok_or(Status::INVALID_VALUE)?;
    ensure(!found.is_on_host() || size == 0 || size as u64 == found.size)
}

fn range_attribute(sim: &Simulator, out: Ptr<c_void>, room: usize, which: u32, pages: &Pages) -> Result {
    let found = pages.allocation;
    ensure(room > 0 && room.is_multiple_of(4) && (room == 4 || which == MEM_RANGE_ACCESSED_BY))?;
    ensure(
        matches!(found.kind, AllocationKind::Managed | AllocationKind::Registered) || which == MEM_RANGE_COHERENCY_MODE,
    )?;
    let hints = pages.common_hints();
    let values = match which {
        MEM_RANGE_READ_MOSTLY => vec![hints.read_mostly.into()],
        MEM_RANGE_PREFERRED_LOCATION => Vec::from_iter(hints.preferred),
        MEM_RANGE_ACCESSED_BY => {
            // The host comes after the devices.
            let mut accessors = Vec::from_iter(hints.accessed_by);
            accessors.sort_by_key(|device| device.cast_unsigned());
            accessors
        }
        MEM_RANGE_LAST_PREFETCH_LOCATION => Vec::from_iter(hints.prefetched),
        MEM_RANGE_COHERENCY_MODE => {
            let kind = sim.runtime.memory().find(found.start).map(|region| region.kind);
            let fine = matches!(kind, Some(MemoryKind::FineHost | MemoryKind::FineDevice(_)));
            vec![if fine { COHERENCY_FINE_GRAIN } else { COHERENCY_COARSE_GRAIN } as i32]
        }
        _ => return Err(Status::INVALID_VALUE),
    };
    (0..room / 4).try_for_each(|index| out.cast().at(index).write(*values.get(index).unwrap_or(&INVALID_DEVICE_ID)))
}

pub fn install() {
    export!(hipMemAdvise, advise);
    export!(hipMemAdvise_v2, |sim, pointer, size, advice, to| advise(sim, pointer, size, advice, number_of(to)));
    export!(hipMemPrefetchAsync, prefetch);
    export!(hipMemPrefetchAsync_v2, |sim, pointer, size, to, flags, stream| {
        ensure(flags == 0).and_then(|()| prefetch(sim, pointer, size, number_of(to), stream))
    });
    export!(hipStreamAttachMemAsync, attach);
    export!(hipMemRangeGetAttribute, |sim, out, room, which, pointer, size| {
        range_attribute(sim, out, room, which, &Pages::of(sim, pointer, size)?)
    });
    export!(hipMemRangeGetAttributes, |sim, out, rooms, which, count, pointer, size| {
        let pages = Pages::of(sim, pointer, size)?;
        ensure(count > 0 && pages.allocation.is_on_host())?;
        (0..count).try_for_each(|index| {
            range_attribute(sim, out.element(index)?, rooms.at(index).read()?, which.at(index).read()?, &pages)
        })
    });
}
