//! Every region, by identity and by address, and what reach does to them.
//!
//! Reach is a range of addresses, which may hold any number of regions. Two indexes keep the few that it can affect:
//! those with bytes that the device lacks, and those with bytes that the host trusts. Only the host's own actions add a
//! region to either, and marking reach takes it out, so that costs no more with many regions than with few.

use std::collections::BTreeMap;
use std::ops::{Index, IndexMut, Range};

use rustc_hash::FxHashMap;
use slotmap::{SecondaryMap, SlotMap};
use smallvec::SmallVec;

use super::decision::BufferName;
use super::demand::{Demand, Use};
use super::extent::Extent;
use super::hazards::{Hazard, Hazards, Unfinished};
use super::holds::Holds;
use super::order::{Order, Stamp, StreamId};
use super::region::{Memory, Mirrored, Region, RegionId};
use super::skip;
use super::spans::{RangeSet, overlap};
use super::state::{ByteState, Places};
use super::validity::Validity;
use crate::isa::Backing;

type Regions = SmallVec<[RegionId; 4]>;

/// Some regions, by the address at which each ends.
#[derive(Debug, Clone, Default)]
struct ByAddress(BTreeMap<u64, (u64, RegionId)>);

impl ByAddress {
    fn insert(&mut self, addresses: &Range<u64>, id: RegionId) {
        self.0.insert(addresses.end, (addresses.start, id));
    }

    fn remove(&mut self, addresses: &Range<u64>) {
        self.0.remove(&addresses.end);
    }

    fn overlapping(&self, range: Range<u64>) -> impl Iterator<Item = RegionId> {
        let ending_later = self.0.range(range.start.saturating_add(1)..).map(|(_, found)| found);
        ending_later.take_while(move |(start, _)| !range.is_empty() && *start < range.end).map(|(_, id)| *id)
    }
}

/// The exposed regions that one stream's unfinished work may name, each taken whole.
#[derive(Debug, Clone, Default)]
struct StreamUse {
    regions: Demand,
    /// All that it does to any of them.
    usage: Use,
    last: u64,
}

impl StreamUse {
    /// Reach that covers all of them costs no look at each.
    fn use_of(&self, addresses: &Range<u64>) -> Use {
        let hull = self.regions.hull();
        if addresses.start <= hull.start && hull.end <= addresses.end {
            self.usage
        } else {
            self.regions.use_of(addresses.clone())
        }
    }
}

/// The memory of all the devices of an engine, which share one range of addresses.
#[derive(Debug, Clone, Default)]
pub struct AddressSpace {
    regions: SlotMap<RegionId, Region>,
    mirrored: SecondaryMap<RegionId, Box<Mirrored>>,
    by_address: ByAddress,
    mirrored_by_address: ByAddress,
    /// The exposed regions that may have bytes which the device lacks.
    stale_on_device: ByAddress,
    /// The exposed regions that may have bytes which the host would use without asking the device.
    trusted_on_host: ByAddress,
    exposed: ByAddress,
    fine_grained: ByAddress,
    /// The work that may reach exposed memory without naming it, by address.
    reach: Hazards,
    reach_writes: u64,
    stream_uses: FxHashMap<StreamId, StreamUse>,
    buffers_made: u64,
    epoch: u64,
}

impl AddressSpace {
    /// Grows whenever an address may have changed its meaning for a footprint: memory has come or gone, an address has
    /// got out, or a table of pointers may have changed.
    pub fn epoch(&self) -> u64 {
        self.epoch
    }

    /// Records that memory has come of which there is no region.
    pub fn next_epoch(&mut self) {
        self.epoch += 1;
    }

    /// How many pieces of work have been able to write bytes that they do not name.
    pub fn reach_writes(&self) -> u64 {
        self.reach_writes
    }

    /// Adds a region that overlaps no other.
    pub fn insert(&mut self, region: Region) -> RegionId {
        let addresses = region.addresses.clone();
        let backing = region.backing;
        let id = self.regions.insert(region);
        self.by_address.insert(&addresses, id);
        self.set_backing(id, backing);
        id
    }

    /// Adds a mirrored region that overlaps no other, and whose address has not got out.
    pub fn insert_mirrored(&mut self, region: Region, state: ByteState) -> RegionId {
        debug_assert_eq!(region.memory, Memory::Mirrored);
        self.buffers_made += 1;
        let mirrored = Mirrored {
            name: BufferName { number: self.buffers_made, label: None },
            validity: Validity::new(region.size(), state),
            holds: Holds::default(),
            hazards: Hazards::default(),
            uploads: Unfinished::default(),
            downloads: Unfinished::default(),
            exposed: false,
            tables: RangeSet::new(),
        };
        let id = self.insert(region);
        self.mirrored.insert(id, Box::new(mirrored));
        self.mirrored_by_address.insert(&self.regions[id].addresses, id);
        id
    }

    /// Removes a region.
    pub fn remove(&mut self, id: RegionId) -> Option<Region> {
        let region = self.regions.remove(id)?;
        self.mirrored.remove(id);
        self.by_address.remove(&region.addresses);
        self.mirrored_by_address.remove(&region.addresses);
        self.stale_on_device.remove(&region.addresses);
        self.trusted_on_host.remove(&region.addresses);
        self.exposed.remove(&region.addresses);
        self.fine_grained.remove(&region.addresses);
        self.epoch += 1;
        Some(region)
    }

    /// Changes the granularity of a region.
    pub fn set_backing(&mut self, id: RegionId, backing: Backing) {
        let region = &mut self.regions[id];
        region.backing = backing;
        match backing {
            Backing::Coarse | Backing::Private => self.fine_grained.remove(&region.addresses),
            Backing::FineDevice | Backing::FineRemote => self.fine_grained.insert(&region.addresses, id),
        }
        self.epoch += 1;
    }

    /// The region, unless it has gone.
    pub fn get(&self, id: RegionId) -> Option<&Region> {
        self.regions.get(id)
    }

    /// Every region.
    pub fn iter(&self) -> impl Iterator<Item = (RegionId, &Region)> {
        self.regions.iter()
    }

    /// The state of a mirrored region.
    pub fn mirrored(&self, id: RegionId) -> &Mirrored {
        &self.mirrored[id]
    }

    /// The same, to change its holds, its name or its copies.
    pub fn mirrored_mut(&mut self, id: RegionId) -> &mut Mirrored {
        &mut self.mirrored[id]
    }

    /// The number of mirrored regions.
    pub fn mirrored_count(&self) -> usize {
        self.mirrored.len()
    }

    /// The region that holds `address`.
    pub fn at(&self, address: u64) -> Option<RegionId> {
        self.overlapping(address..address.saturating_add(1)).next()
    }

    /// The region whose bytes or padding hold all of `range`.
    pub fn around(&self, range: &Range<u64>) -> Option<RegionId> {
        let just_before = || self.by_address.0.range(..=range.start).next_back().map(|(_, (_, id))| *id);
        let id = self.at(range.start).or_else(just_before)?;
        let region = &self.regions[id];
        (range.end <= region.addresses.end + region.padding).then_some(id)
    }

    /// The regions that overlap `range`, by rising address.
    pub fn overlapping(&self, range: Range<u64>) -> impl Iterator<Item = RegionId> {
        self.by_address.overlapping(range)
    }

    /// The mirrored ones among them.
    pub fn mirrored_in(&self, range: Range<u64>) -> impl Iterator<Item = RegionId> {
        self.mirrored_by_address.overlapping(range)
    }

    /// Whether reach into `range` finds any mirrored region.
    pub fn has_exposed_in(&self, range: Range<u64>) -> bool {
        self.exposed.overlapping(range).next().is_some()
    }

    /// The regions in `range` on which some atomics may be dropped.
    pub fn fine_grained_in(&self, range: Range<u64>) -> impl Iterator<Item = RegionId> {
        self.fine_grained.overlapping(range)
    }

    /// Lets reach into a mirrored region from now on. Work that names it must all be [recorded](Self::record) first.
    pub fn expose(&mut self, id: RegionId, order: &Order) {
        self.mirrored[id].exposed = true;
        self.exposed.insert(&self.regions[id].addresses, id);
        self.index(id);
        let mut unfinished = Vec::new();
        self.mirrored[id].hazards.conflicts(0..u64::MAX, Use::WRITE, |work| order.is_finished(work), &mut unfinished);
        for Hazard { work, .. } in unfinished {
            self.note_use(id, Use::WRITE, work);
        }
        self.epoch += 1;
    }

    /// Makes the next reach look at a region whose state the host is changing.
    pub fn index(&mut self, id: RegionId) {
        if !skip::out_of_reach(self.mirrored[id].exposed) {
            self.stale_on_device.insert(&self.regions[id].addresses, id);
            self.trusted_on_host.insert(&self.regions[id].addresses, id);
        }
    }

    /// Gives bytes a new state.
    pub fn reset(&mut self, id: RegionId, range: Range<u64>, state: ByteState) {
        self.mirrored[id].validity.set(range.clone(), state);
        self.outdate_tables(id, range);
        self.index(id);
    }

    /// Records that the host may have changed `bytes`.
    pub fn host_wrote(&mut self, id: RegionId, bytes: impl Into<Extent>) {
        let rows = bytes.into();
        self.mirrored[id].validity.host_wrote(rows);
        self.outdate_tables(id, rows.hull());
        self.index(id);
    }

    /// Records that a copy or a fill of `bytes` into `place` was queued, or was confirmed to be needless.
    pub fn arrive(&mut self, id: RegionId, bytes: impl Into<Extent>, place: Places) {
        let mirrored = &mut self.mirrored[id];
        mirrored.validity.arrive(bytes, place);
        if !skip::out_of_reach(mirrored.exposed) {
            self.trusted_on_host.insert(&self.regions[id].addresses, id);
        }
    }

    /// Records that work which names these bytes was queued, after all that it needed.
    pub fn device_wrote(&mut self, id: RegionId, demand: &Demand) {
        self.mirrored[id].validity.device_wrote(demand);
        for range in demand.written() {
            self.outdate_tables(id, range);
        }
    }

    /// Records that work which does not name `range` could have written it.
    pub fn doubt(&mut self, id: RegionId, range: Range<u64>) {
        self.mirrored[id].validity.doubt(range.clone());
        self.outdate_tables(id, range);
    }

    /// Outdates the footprints that may depend on `range` as a table of pointers.
    pub fn outdate_tables(&mut self, id: RegionId, range: Range<u64>) {
        let tables = &mut self.mirrored[id].tables;
        if tables.overlaps(range) {
            tables.clear();
            self.epoch += 1;
        }
    }

    /// The regions within reach of `addresses` that may have bytes which the device lacks.
    pub fn stale_in_reach(&self, addresses: Range<u64>) -> Regions {
        self.stale_on_device.overlapping(addresses).collect()
    }

    /// The regions within reach of `addresses` that may have bytes which the host would use without asking the device.
    pub fn trusted_in_reach(&self, addresses: Range<u64>) -> Regions {
        self.trusted_on_host.overlapping(addresses).collect()
    }

    /// Records that the device was given all that it lacked of a region within `addresses`.
    pub fn supplied(&mut self, id: RegionId, addresses: &Range<u64>) {
        let region = &self.regions[id];
        if region.offsets_of(addresses) == (0..region.size()) && !self.mirrored[id].holds.is_changing(0..u64::MAX) {
            self.stale_on_device.remove(&region.addresses);
        }
    }

    /// Records that queued work may write anything exposed within `addresses`. Gives the regions that this affects.
    pub fn doubt_reach(&mut self, addresses: Range<u64>) -> Regions {
        let reached: Regions = self.trusted_on_host.overlapping(addresses.clone()).collect();
        for &id in &reached {
            let offsets = self.regions[id].offsets_of(&addresses);
            if offsets == (0..self.regions[id].size()) {
                self.trusted_on_host.remove(&self.regions[id].addresses);
            }
            self.doubt(id, offsets);
        }
        self.reach_writes += 1;
        reached
    }

    /// Records that `work` names these bytes of a region, or with no region that it reaches these addresses.
    pub fn record(
        &mut self,
        region: Option<RegionId>,
        bytes: impl Into<Extent>,
        usage: Use,
        work: Stamp,
        order: &Order,
    ) {
        let Some(id) = region else { return self.reach.add(bytes, usage, work, order) };
        self.mirrored[id].hazards.add(bytes, usage, work, order);
        self.note_use(id, usage, work);
    }

    /// Drops the records that work with this demand has been ordered after, and stands in for from now on.
    pub fn supersede(&mut self, region: Option<RegionId>, demand: &Demand) {
        match region {
            Some(id) => self.mirrored[id].hazards.supersede(demand),
            None => self.reach.supersede(demand),
        }
    }

    /// Tells later reach that `work` does this to some bytes of a region.
    pub fn note_use(&mut self, id: RegionId, usage: Use, work: Stamp) {
        if !skip::out_of_reach(self.mirrored[id].exposed) {
            let stream_use = self.stream_uses.entry(work.stream).or_default();
            stream_use.regions.add(self.regions[id].addresses.clone(), usage);
            stream_use.usage |= usage;
            stream_use.last = stream_use.last.max(work.position);
        }
    }

    /// The streams whose work may name exposed bytes in a way that conflicts with this reach.
    pub fn streams_in_reach(&self, addresses: &Range<u64>, usage: Use) -> impl Iterator<Item = StreamId> {
        let conflicts = move |used: &StreamUse| !skip::independent(used.use_of(addresses), usage);
        self.stream_uses.iter().filter(move |(_, used)| conflicts(used)).map(|(stream, _)| *stream)
    }

    /// Forgets what a stream names if all of that has finished. Its work must all be [recorded](Self::record).
    pub fn prune_stream(&mut self, stream: StreamId, order: &Order) {
        if self.stream_uses.get(&stream).is_some_and(|used| order.is_finished(Stamp { stream, position: used.last })) {
            self.stream_uses.remove(&stream);
        }
    }

    /// The recorded work that conflicts with this use of a region's bytes, or with no region with this reach, unless
    /// `ignore` holds for it.
    pub fn hazards(
        &self,
        region: Option<RegionId>,
        range: Range<u64>,
        usage: Use,
        ignore: impl Fn(Stamp) -> bool,
    ) -> SmallVec<[Hazard; 2]> {
        let mut found = SmallVec::new();
        let Some(id) = region else {
            self.reach.conflicts(range.clone(), usage, &ignore, &mut found);
            for (&stream, used) in &self.stream_uses {
                let work = Stamp { stream, position: used.last };
                if ignore(work) || !overlap(&used.regions.hull(), &range) {
                    continue;
                }
                let earlier = used.use_of(&range);
                found.extend((!skip::independent(earlier, usage)).then(|| Hazard::between(work, earlier, usage)));
            }
            return found;
        };
        let mirrored = &self.mirrored[id];
        mirrored.hazards.conflicts(range.clone(), usage, &ignore, &mut found);
        if !skip::out_of_reach(mirrored.exposed) {
            self.reach.conflicts(self.regions[id].addresses_of(&range), usage, &ignore, &mut found);
        }
        found
    }
}

impl Index<RegionId> for AddressSpace {
    type Output = Region;

    fn index(&self, id: RegionId) -> &Region {
        &self.regions[id]
    }
}

impl IndexMut<RegionId> for AddressSpace {
    fn index_mut(&mut self, id: RegionId) -> &mut Region {
        &mut self.regions[id]
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plan::order::tests::four_streams;

    fn add_buffer(space: &mut AddressSpace, start: u64, exposed: bool) -> RegionId {
        let region = Region::new(start..start + 100, Memory::Mirrored, 0, Backing::Coarse);
        let id = space.insert_mirrored(region, ByteState::UNDEFINED);
        if exposed {
            space.expose(id, &four_streams());
        }
        space.host_wrote(id, 0..100);
        id
    }

    fn reach_everything(space: &mut AddressSpace) -> usize {
        let stale = space.stale_in_reach(0..u64::MAX);
        for &id in &stale {
            space.arrive(id, 0..100, Places::DEVICE);
            space.supplied(id, &(0..u64::MAX));
        }
        stale.len() + space.doubt_reach(0..u64::MAX).len()
    }

    #[test]
    fn reach_visits_only_the_regions_that_the_host_has_used_since_the_last() {
        let mut space = AddressSpace::default();
        let buffers: Vec<_> = (1..=1000).map(|index| add_buffer(&mut space, 256 * index, true)).collect();
        assert_eq!(reach_everything(&mut space), 2000);
        assert_eq!(reach_everything(&mut space), 0);
        space.host_wrote(buffers[7], 0..4);
        assert_eq!(reach_everything(&mut space), 2);
        space.arrive(buffers[9], 0..4, Places::HOST);
        assert_eq!(reach_everything(&mut space), 1);
    }

    #[test]
    fn a_region_whose_address_never_got_out_is_out_of_reach() {
        let mut space = AddressSpace::default();
        let hidden = add_buffer(&mut space, 256, false);
        assert_eq!(reach_everything(&mut space), 0);
        assert!(space.mirrored(hidden).validity.all(0..100, |state| state.valid == Places::HOST));
    }

    #[test]
    fn a_region_that_is_reached_in_part_is_looked_at_again() {
        let mut space = AddressSpace::default();
        let id = add_buffer(&mut space, 256, true);
        space.arrive(id, 0..100, Places::DEVICE);
        space.doubt_reach(0..300);
        let valid: Vec<_> = space.mirrored(id).validity.within(0..100).map(|(run, state)| (run, state.valid)).collect();
        assert_eq!(valid, [(0..44, Places::DEVICE), (44..100, Places::all())]);
        assert_eq!(*space.doubt_reach(0..400), [id]);
    }

    #[test]
    fn work_from_before_an_address_got_out_is_a_hazard_for_reach() {
        let order = four_streams();
        let mut space = AddressSpace::default();
        let id = add_buffer(&mut space, 256, false);
        let work = Stamp { stream: 1, position: 3 };
        space.record(Some(id), 0..4, Use::WRITE, work, &order);
        assert!(space.hazards(None, 0..u64::MAX, Use::READ, |_| false).is_empty());
        space.expose(id, &order);
        assert_eq!(space.hazards(None, 0..u64::MAX, Use::READ, |_| false)[0].work, work);
    }
}
