//! Launches that are sure to go wrong.

use std::cell::Cell;

use super::resolve::{argument, byte_at};
use super::{Request, State};
use crate::analysis::{AtomicTarget, Footprint, Touch, Via, dropped_atomic};
use crate::isa::Backing;
use crate::launch::{Error, Result};

impl State {
    /// The padding would hide a write just past the end, which is the commonest fault of a launch.
    pub fn refuse_overruns(&self, request: &Request<'_>, footprint: &Footprint) -> Result<()> {
        for Touch { region, via, .. } in footprint.sure_writes.iter().filter(|touch| touch.region.run_count() == 1) {
            let (written, Some(index)) = (region.hull(), argument(request.key.facts.kernel(), *via)) else { continue };
            let Some(record) = self.buffers.around(&byte_at(written.start)) else { continue };
            if record.adopted.is_none() && written.end > record.addresses.end {
                let (end, name, size) = (written.end - record.addresses.start, &record.name, record.size());
                let problem = format!("the launch would write up to byte {end} of {name}, which has {size}");
                return Err(Error::Argument { kernel: request.key.facts.name.to_string(), index, problem });
            }
        }
        Ok(())
    }

    /// Says whether the answer will hold next time. It may not for the memory of others, which can be freed and come
    /// back as another kind unseen.
    pub fn refuse_dropped_atomics(&self, request: &Request<'_>, footprint: &Footprint) -> Result<bool> {
        if footprint.atomics.is_empty() {
            return Ok(true);
        }
        let (facts, device, lasting) = (request.key.facts, &self.link.device, Cell::new(true));
        let backing = |address| match self.buffers.around(&byte_at(address)) {
            Some(record) => record.backing(),
            None => {
                lasting.set(false);
                device.locate(address).map_or(Backing::Coarse, |found| found.backing)
            }
        };
        let (processor, sites) = (device.target().processor, &facts.effects.atomics);
        let check =
            |footprint| dropped_atomic(facts.kernel(), processor, sites, request.key.arguments(), footprint, &backing);
        let unknown = self.unknown_atomics(footprint);
        match check(footprint).or_else(|| check(&unknown)) {
            Some(dropped) => Err(Error::DroppedAtomic(Box::new(dropped))),
            None => Ok(lasting.get()),
        }
    }

    /// The atomics of unknown target, aimed at each fine-grained buffer that they may reach.
    fn unknown_atomics(&self, footprint: &Footprint) -> Footprint {
        let mut atomics = Vec::new();
        for &AtomicTarget { instruction, .. } in footprint.atomics.iter().filter(|target| target.range.is_none()) {
            let records = self.buffers.exposed.iter().map(|&slot| &self.buffers[slot]);
            let ranges = records.filter(|record| record.backing() != Backing::Coarse).map(|record| &record.addresses);
            atomics.extend(ranges.map(|range| AtomicTarget {
                instruction,
                range: Some(range.clone()),
                via: Via::Address,
            }));
        }
        Footprint { atomics, ..Footprint::default() }
    }
}
