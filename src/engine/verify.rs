//! Checking what the engine takes for granted about mirrored buffers. None of it changes a decision.

use std::ops::Range;

use super::error::Result;
use super::mirror::{indexes, map};
use super::state::State;
use crate::plan::{Demand, DeviceId, Places, RegionId, length};

fn first_difference(a: &[u8], b: &[u8]) -> Option<u64> {
    if a == b { None } else { a.iter().zip(b).position(|(a, b)| a != b).map(|index| index as u64) }
}

impl State {
    pub(super) fn violation(&self, text: &str) {
        if let Some(journal) = self.options.journal {
            journal.violation(text);
        }
    }

    /// What device memory holds now, by the checker if there is one.
    pub(super) fn read_back(&mut self, device: DeviceId, addresses: &Range<u64>) -> Result<Vec<u8>> {
        if let Some(checker) = self.options.checker {
            let mut bytes = vec![0; length(addresses) as usize];
            if checker.read(addresses.start, &mut bytes) {
                return Ok(bytes);
            }
        }
        self.read_device(device, addresses)
    }

    /// Notes the mirror's bytes of `range` as rightly being what they are.
    pub(super) fn witness(&mut self, id: RegionId, range: Range<u64>) {
        let mirror = &mut self.mirrors[id];
        // SAFETY: the range lies in the mirror, and is only copied.
        let bytes = unsafe { mirror.bytes(&range) };
        if let Some(witness) = &mut mirror.witness {
            witness[indexes(&range)].copy_from_slice(bytes);
        }
    }

    /// The same after a fetch, which may have carried gaps along.
    pub(super) fn witness_at_rest(&mut self, id: RegionId, range: Range<u64>) {
        if self.options.verify {
            for range in self.space.mirrored(id).holds.at_rest(range).collect::<Vec<_>>() {
                self.witness(id, range);
            }
        }
    }

    /// Looks for bytes of these mirrors that have changed with no write guard on them.
    pub(super) fn verify_mirrors(&mut self, regions: impl Iterator<Item = RegionId>) {
        for id in regions {
            let Some(mirror) = self.mirrors.get_mut(id).filter(|mirror| !mirror.is_paged()) else { continue };
            let whole = 0..self.space[id].size();
            if mirror.witness.is_none() {
                mirror.witness = map(whole.end).ok();
                self.witness(id, whole);
            } else if let Some(offset) = self.first_stray_write(id) {
                let name = &self.space.mirrored(id).name;
                self.violation(&format!(
                    "byte {offset} of {name} changed on the host with no write guard open; a pointer has outlived its guard"
                ));
                self.witness(id, whole);
            }
        }
    }

    fn first_stray_write(&self, id: RegionId) -> Option<u64> {
        let mirror = &self.mirrors[id];
        let witness = mirror.witness.as_ref()?;
        let mirrored = self.space.mirrored(id);
        let whole = 0..self.space[id].size();
        if !mirrored.holds.is_empty() && !mirrored.downloads.pending(whole.clone(), &self.streams.order).is_empty() {
            return None;
        }
        mirrored.holds.unguarded(whole).find_map(|range| {
            // SAFETY: the range lies in the mirror, and no guard is on it.
            let bytes = unsafe { mirror.bytes(&range) };
            Some(range.start + first_difference(bytes, &witness[indexes(&range)])?)
        })
    }

    /// Compares with the device the bytes of `demand` that both sides are taken to hold.
    pub(super) fn verify_device(&mut self, id: RegionId, demand: &Demand) -> Result<()> {
        let mirrored = self.space.mirrored(id);
        let states = demand.iter().flat_map(|(range, _)| mirrored.validity.within(range));
        let shared = states.filter(|(_, state)| state.valid == Places::all()).map(|(range, _)| range);
        let is_still = |range: &Range<u64>| {
            self.writers(id, range.clone()).is_empty()
                && mirrored.downloads.pending(range.clone(), &self.streams.order).is_empty()
        };
        for range in shared.filter(is_still).collect::<Vec<_>>() {
            let region = &self.space[id];
            let on_device = self.read_back(region.device, &region.addresses_of(&range))?;
            // SAFETY: the range lies in the mirror, and the caller holds it.
            if let Some(index) = first_difference(&on_device, unsafe { self.mirrors[id].bytes(&range) }) {
                let name = &self.space.mirrored(id).name;
                let offset = range.start + index;
                self.violation(&format!(
                    "byte {offset} of {name} differs between host and device, though no work was seen to write it"
                ));
            }
        }
        Ok(())
    }
}
