//! Settling the parts of a launch, and unsettling them before anything changes what they rely on.
//!
//! The fast path records nothing in the address space. A part's last launch is entered there as unfinished work only when
//! the part is unsettled, which all that could conflict with it brings about first.

use std::mem;

use super::cache::{CachedPart, Entry, LaunchCache, Settled};
use super::state::State;
use super::watchers::{Groups, Watcher, Watchers};
use crate::plan::{Demand, Reason, RegionId, Stamp, StreamId, overlap, skip};

/// More watchers or streams than this are all unsettled by any disturbance, since searching them each time would take
/// quadratic time.
const LONGEST_SEARCH: usize = 256;

impl State {
    fn watchers_of(&mut self, region: Option<RegionId>) -> &mut Watchers {
        match region {
            Some(id) => &mut self.watchers[id],
            None => &mut self.reach_watchers,
        }
    }

    /// Settles a part of an entry that has just been launched.
    pub(super) fn settle(&mut self, stream: StreamId, cache: &mut LaunchCache, entry: usize, part: u32) {
        let ticket = cache.new_ticket();
        let Entry { parts, launches, position, .. } = &mut cache.entries[entry];
        let cached = &mut parts[part as usize];
        cached.settled = Some(Settled { ticket, counted: *launches });
        let region = cached.part.region;
        let usage = cached.part.usage;
        let watcher = Watcher { entry: entry as u32, part, ticket, hull: cached.part.demand.hull() };
        if let Some(id) = region {
            self.space.note_use(id, usage, Stamp { stream, position: *position });
        }
        self.watchers_of(region).add(stream, usage, watcher, cache);
    }

    fn unsettle(&mut self, stream: StreamId, entry: &mut Entry, index: u32) {
        let cached = &mut entry.parts[index as usize];
        self.count_part(cached, entry.launches);
        if cached.settled.take().is_none() {
            return;
        }
        let work = Stamp { stream, position: entry.position };
        if !self.streams.order.is_finished(work) {
            for (range, usage) in cached.part.demand.iter() {
                self.space.record(cached.part.region, range, usage, work, &self.streams.order);
            }
        }
        entry.unsettled.push(index);
        entry.last_quick_epoch = 0;
    }

    fn count_part(&mut self, cached: &mut CachedPart, launches: u64) {
        if let Some(settled) = &mut cached.settled {
            let repeats = launches - mem::replace(&mut settled.counted, launches);
            cached.part.savings.count_resident(&mut self.device(cached.part.device).ledger.stats, repeats);
        }
    }

    /// Counts the launches of an entry that took the fast path.
    pub(super) fn count_repeats(&mut self, stream: StreamId, entry: &mut Entry) {
        let repeats = entry.launches - mem::replace(&mut entry.counted, entry.launches);
        if entry.resolved.uses_buffers && repeats != 0 {
            let stats = &mut self.device(self.streams.order.device(stream)).ledger.stats;
            stats.launches += repeats;
            stats.add(Reason::NoHazard, 0, repeats);
        }
    }

    /// Brings the statistics up to date with all that a stream has launched.
    pub(super) fn count_stream(&mut self, stream: StreamId) {
        let queue = self.streams[stream].queue.clone();
        let cache = &mut queue.lock().launches.0;
        for &index in &cache.in_use {
            let entry = &mut cache.entries[index as usize];
            self.count_repeats(stream, entry);
            for cached in &mut entry.parts {
                self.count_part(cached, entry.launches);
            }
        }
    }

    /// Unsettles every part of an entry.
    pub(super) fn unsettle_entry(&mut self, stream: StreamId, entry: &mut Entry) {
        self.count_repeats(stream, entry);
        entry.last_quick_epoch = 0;
        for index in 0..entry.parts.len() as u32 {
            self.unsettle(stream, entry, index);
        }
    }

    /// Unsettles every part of a cache.
    pub(super) fn unsettle_cache(&mut self, stream: StreamId, cache: &mut LaunchCache) {
        for index in mem::take(&mut cache.in_use) {
            let entry = &mut cache.entries[index as usize];
            entry.is_in_use = false;
            self.unsettle_entry(stream, entry);
        }
    }

    /// Makes a stream forget all that it has launched, once the address space and the statistics know of it.
    pub(super) fn forget_launches(&mut self, stream: StreamId) {
        let queue = self.streams[stream].queue.clone();
        let mut locked = queue.lock();
        self.unsettle_cache(stream, &mut locked.launches.0);
        locked.launches.0.clear();
        locked.kernels = Default::default();
    }

    /// The same for every stream.
    pub(super) fn forget_all_launches(&mut self) {
        for stream in self.streams.live().collect::<Vec<_>>() {
            self.forget_launches(stream);
        }
    }

    /// Unsettles the parts that conflict with `demand` on a region, or with no region with that reach. Those of `own`,
    /// the stream that makes the demand, stay: work there runs in order, and can only bring more bytes to the device.
    pub(super) fn disturb(&mut self, region: Option<RegionId>, demand: &Demand, own: Option<StreamId>) {
        self.disturb_watchers(region, demand, own);
        match region {
            Some(id) if skip::out_of_reach(self.space.mirrored(id).exposed) => {}
            Some(_) if self.reach_watchers.readers.is_empty() && self.reach_watchers.writers.is_empty() => {}
            Some(id) => {
                let addresses = self.space[id].addresses_of(&demand.hull());
                self.disturb_watchers(None, &Demand::of(addresses, demand.usage()), own);
            }
            None => self.disturb_streams_in_reach(demand, own),
        }
    }

    fn disturb_streams_in_reach(&mut self, reach: &Demand, own: Option<StreamId>) {
        for (addresses, usage) in reach.iter() {
            let others = self.space.streams_in_reach(&addresses, usage).filter(|stream| Some(*stream) != own);
            for stream in others.collect::<Vec<_>>() {
                let queue = self.streams[stream].queue.clone();
                self.unsettle_cache(stream, &mut queue.lock().launches.0);
                self.space.prune_stream(stream, &self.streams.order);
            }
        }
    }

    fn disturb_watchers(&mut self, region: Option<RegionId>, demand: &Demand, own: Option<StreamId>) {
        let mut watchers = mem::take(self.watchers_of(region));
        self.disturb_groups(&mut watchers.writers, demand, own);
        if demand.usage().writes() {
            self.disturb_groups(&mut watchers.readers, demand, own);
        }
        *self.watchers_of(region) = watchers;
    }

    fn disturb_groups(&mut self, groups: &mut Groups, demand: &Demand, own: Option<StreamId>) {
        let hull = demand.hull();
        let has_few_streams = groups.len() <= LONGEST_SEARCH;
        groups.retain(|&stream, group| {
            let is_searched = has_few_streams && group.list.len() <= LONGEST_SEARCH;
            let is_near = |watcher: &Watcher| !is_searched || overlap(&watcher.hull, &hull);
            if own == Some(stream) || !group.list.iter().any(is_near) {
                return true;
            }
            let queue = self.streams[stream].queue.clone();
            let cache = &mut queue.lock().launches.0;
            group.list.retain(|watcher| {
                if !cache.holds_ticket(watcher.entry, watcher.part, watcher.ticket) {
                    return false;
                }
                let entry = &mut cache.entries[watcher.entry as usize];
                let settled = &entry.parts[watcher.part as usize].part.demand;
                let is_harmless = |(range, usage)| skip::independent(settled.use_of(range), usage);
                let stays = !is_near(watcher) || is_searched && demand.iter().all(is_harmless);
                if !stays {
                    self.unsettle(stream, entry, watcher.part);
                }
                stays
            });
            !group.list.is_empty()
        });
        if !has_few_streams {
            groups.shrink_to_fit();
        }
    }
}
