//! Footprints of one kernel's recent launches, found again by the values that matter.

use super::{DeviceMemory, Effects, Footprint, Launch};

/// How many launches are remembered: enough for buffers that rotate, and few enough to search in order.
const CAPACITY: usize = 8;

/// The footprints of one kernel's recent launches. A hit allocates nothing.
#[derive(Debug, Default)]
pub struct FootprintCache {
    entries: Vec<Entry>,
    /// The entry to replace next.
    oldest: usize,
}

#[derive(Debug, Default)]
struct Entry {
    epoch: u64,
    shape: [[u32; 3]; 3],
    args: Vec<u8>,
    footprint: Footprint,
}

impl Entry {
    #[inline]
    fn answers(&self, relevant: &[u8], launch: &Launch<'_>, epoch: u64) -> bool {
        let differences = self.args.iter().zip(launch.args).zip(relevant).map(|((old, new), mask)| (old ^ new) & mask);
        self.epoch == epoch
            && self.args.len() == launch.args.len()
            && differences.fold(0, |any, bits| any | bits) == 0
            && self.shape == [launch.grid, launch.block, launch.partial]
            && !self.footprint.depends_on_tables
    }
}

impl FootprintCache {
    /// The footprint of `launch`. Always pass the same `effects`, and a new `epoch` whenever an allocation or a
    /// variable of `memory` has come or gone.
    #[inline]
    pub fn get(&mut self, effects: &Effects, launch: &Launch<'_>, epoch: u64, memory: &dyn DeviceMemory) -> &Footprint {
        match self.entries.iter().position(|entry| entry.answers(effects.relevant_bytes(), launch, epoch)) {
            Some(index) => &self.entries[index].footprint,
            None => self.insert(effects, launch, epoch, memory),
        }
    }

    fn insert(&mut self, effects: &Effects, launch: &Launch<'_>, epoch: u64, memory: &dyn DeviceMemory) -> &Footprint {
        let index = self.oldest;
        self.oldest = (index + 1) % CAPACITY;
        if index == self.entries.len() {
            self.entries.push(Entry::default());
        }
        let entry = &mut self.entries[index];
        entry.epoch = epoch;
        entry.shape = [launch.grid, launch.block, launch.partial];
        launch.args.clone_into(&mut entry.args);
        effects.footprint(launch, memory, &mut entry.footprint);
        &entry.footprint
    }
}
