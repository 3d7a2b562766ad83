//! Launches that are sure to go wrong.

use std::cell::Cell;
use std::cmp::Reverse;
use std::ops::Range;

use super::cache::Launch;
use super::error::{Error, Result};
use super::state::State;
use crate::analysis::{Footprint, StridedRange, SureRead, Touch, dropped_atomic, possibly_dropped_atomic};
use crate::isa::Backing;
use crate::plan::{DeviceId, Memory, Work};

/// What becomes of a launch that is sure to go wrong.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Checks {
    /// It is an error.
    Refuse,
    /// It is the program's own, and HIP's to judge. A dropped atomic gives a warning.
    Warn,
}

impl State {
    /// Refuses a launch, or warns of it. Says whether the answer will hold next time. It may not for memory that the
    /// engine is not told of, which can be freed and come back as another kind.
    pub(super) fn check_launch(
        &self,
        launch: Launch<'_>,
        device: DeviceId,
        footprint: &Footprint,
        checks: Checks,
    ) -> Result<bool> {
        if checks == Checks::Refuse {
            self.refuse_overruns(launch, footprint)?;
        }
        let backend = self.devices[device as usize].gpu.backend();
        let Some(backend) = backend.ok().filter(|_| !footprint.atomics.is_empty()) else { return Ok(true) };
        let lasts = Cell::new(true);
        let backing = |address: u64| match self.space.around(&(address..address.saturating_add(1))) {
            Some(id) => self.space[id].backing,
            None if self.options.hears_allocations => Backing::Coarse,
            None => {
                lasts.set(false);
                backend.locate(address).map_or(Backing::Coarse, |found| found.backing)
            }
        };
        let kernel = launch.kernel;
        let processor = backend.target().processor;
        let sites = &kernel.effects.atomics;
        let has_memory = |backing, addresses| self.may_take_atomics(backing, addresses, checks);
        let dropped = dropped_atomic(kernel.metadata(), processor, sites, launch.arguments(), footprint, &backing)
            .or_else(|| possibly_dropped_atomic(kernel.metadata(), processor, sites, footprint, &has_memory));
        match (dropped, checks, self.options.journal) {
            (Some(dropped), Checks::Refuse, _) => return Err(Error::DroppedAtomic(Box::new(dropped))),
            (Some(dropped), Checks::Warn, Some(journal)) => journal.warning(&dropped.to_string()),
            _ => {}
        }
        Ok(lasts.get())
    }

    /// Whether an atomic that is not tied to one allocation could land on memory of this kind. A buffer counts once its
    /// address has got out, and is the only memory that such a launch is refused for.
    fn may_take_atomics(&self, backing: Backing, addresses: Range<u64>, checks: Checks) -> bool {
        let is_open = |id| match self.space[id].memory {
            Memory::Mirrored => self.space.mirrored(id).exposed,
            _ => checks == Checks::Warn,
        };
        let is_anywhere = addresses == (0..u64::MAX);
        let has_variable =
            self.has_managed_variables && backing == Backing::FineRemote && is_anywhere && checks == Checks::Warn;
        has_variable || self.space.fine_grained_in(addresses).any(|id| self.space[id].backing == backing && is_open(id))
    }

    /// The padding would hide an access just past the end, which is the commonest fault of a launch.
    fn refuse_overruns(&self, launch: Launch<'_>, footprint: &Footprint) -> Result<()> {
        let metadata = launch.kernel.metadata();
        let refusal = |index, problem| Error::Argument { kernel: launch.kernel.name.to_string(), index, problem };
        for Touch { region, via, .. } in &footprint.sure_writes {
            if let Some(overrun) = self.overrun(region.hull().start, region, 0)
                && let Some(index) = Work::argument(metadata, *via)
            {
                return Err(refusal(index, format!("the launch would write {overrun}")));
            }
        }
        if !footprint.reads_outside {
            return Ok(());
        }
        let described = launch.described();
        let mut reads = launch.kernel.effects.sure_reads(&described);
        reads.sort_by_key(|read| Reverse(read.region.hull().end));
        for SureRead { region, pointer, load_bytes } in reads {
            // A load that starts in the buffer may have been widened by the compiler.
            let excused = u64::from(load_bytes) - 1;
            if let Some(overrun) = self.overrun(described.word(pointer), &region, excused)
                && let Some(index) = metadata.arg_at(pointer)
            {
                return Err(refusal(index, format!("the launch would read {overrun}")));
            }
        }
        Ok(())
    }

    /// Says how far `region` goes, if it meets the padding of the buffer at `address` beyond the first `excused` bytes.
    /// Bytes further out may be another allocation's, which a kernel can reach by the distance between two pointers.
    fn overrun(&self, address: u64, region: &StridedRange, excused: u64) -> Option<String> {
        let id = self.buffer_at(address)?;
        let buffer = &self.space[id];
        let padding = buffer.addresses.end + excused..buffer.addresses.end + buffer.padding;
        region.meets(&padding).then(|| {
            let end = region.hull().end - buffer.addresses.start;
            format!("up to byte {end} of {}, which has {}", self.space.mirrored(id).name, buffer.size())
        })
    }
}
