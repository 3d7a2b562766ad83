//! From a launch to its work, and from work to its parts.

use std::cell::RefCell;
use std::ops::Range;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::cache::{FOREVER, Launch, Part, Resolved};
use super::kernel::{NOWHERE, Variables};
use super::state::State;
use crate::analysis::{self, DeviceMemory, Footprint, Prediction};
use crate::backend::Located;
use crate::plan::{Demand, DeviceId, Memory, RangeSet, RegionId, Savings, Use, Work, overlap, skip};

/// ROCm's allocations lie here. The runtime is not asked about other numbers, unless they are declared as pointers.
const LIKELY_ADDRESSES: Range<u64> = 1 << 32..1 << 57;

/// The device's memory, as the analysis asks about it.
struct MemoryMap<'a> {
    state: &'a State,
    /// The allocations that the arguments point into and that the engine has no region for.
    located: SmallVec<[Located; 4]>,
    variables: &'a Variables,
    reads_tables: bool,
    tables: RefCell<Vec<(RegionId, Range<u64>)>>,
}

impl DeviceMemory for MemoryMap<'_> {
    fn allocations(&self, range: Range<u64>, visit: &mut dyn FnMut(Range<u64>)) {
        for id in self.state.space.overlapping(range.clone()) {
            visit(self.state.space[id].allocation.clone());
        }
        for found in self.located.iter().filter(|found| overlap(&found.range, &range)) {
            visit(found.range.clone());
        }
    }

    fn variable(&self, name: &str) -> Option<Range<u64>> {
        self.variables.get(name).cloned()
    }

    /// The kernel will find what the mirror holds if no work that may write those bytes was queued since the host had
    /// them: work queued later waits for the kernel, which reads the table. Plain memory can change unseen.
    fn read_table(&self, address: u64, bytes: &mut [u8]) -> bool {
        let State { space, mirrors, streams, unseen, .. } = self.state;
        let addresses = address..address + bytes.len() as u64;
        let found = space.mirrored_in(addresses.clone()).next().filter(|_| self.reads_tables);
        let Some(id) = found.filter(|id| space[*id].addresses_of(&space[*id].offsets_of(&addresses)) == addresses)
        else {
            return false;
        };
        let range = space[id].offsets_of(&addresses);
        self.tables.borrow_mut().push((id, range.clone()));
        let Some(mirror) = mirrors.get(id) else { return false };
        let mirrored = space.mirrored(id);
        let is_known = unseen.is_none()
            && mirrored.validity.all(range.clone(), |state| skip::host_current(state).is_some())
            && mirrored.holds.against_host(&range, Use::READ).is_none()
            && mirrored.downloads.pending(range.clone(), &streams.order).is_empty();
        if is_known {
            // SAFETY: the range lies in the mirror, and neither a guard nor a copy is writing it.
            bytes.copy_from_slice(unsafe { mirror.bytes(&range) });
        }
        is_known
    }
}

impl<'a> Launch<'a> {
    /// The launch as the analysis takes it.
    pub(super) fn described(self) -> analysis::Launch<'a> {
        let whole = analysis::Launch::new(self.arguments(), self.grid.blocks, self.grid.block);
        analysis::Launch { partial: self.partial, ..whole }
    }

    /// Whether it may run until something else writes to memory.
    pub(super) fn may_wait(self) -> bool {
        self.kernel.waiting().may_wait(&self.described())
    }
}

/// A word of the arguments that may be a pointer.
struct Pointer {
    argument: usize,
    is_declared: bool,
    address: u64,
}

impl Pointer {
    fn is_likely(&self) -> bool {
        self.is_declared && self.address != 0 || LIKELY_ADDRESSES.contains(&self.address)
    }
}

fn pointers(launch: Launch<'_>) -> impl Iterator<Item = Pointer> {
    let args = launch.kernel.metadata().args.iter().zip(&launch.kernel.effects.args);
    args.enumerate().flat_map(move |(argument, (arg, effect))| {
        let is_declared = arg.is_memory();
        let members = effect.pointers.iter().map(|pointer| pointer.offset).filter(move |_| !is_declared);
        is_declared.then_some(arg.offset).into_iter().chain(members).filter_map(move |offset| {
            let address = u64::from_le_bytes(*launch.arguments().get(offset as usize..)?.first_chunk()?);
            Some(Pointer { argument, is_declared, address })
        })
    })
}

impl State {
    /// The mirrored region whose bytes or padding hold all of `range`.
    pub(super) fn buffer_around(&self, range: &Range<u64>) -> Option<RegionId> {
        self.space.around(range).filter(|id| self.space[*id].memory == Memory::Mirrored)
    }

    pub(super) fn buffer_at(&self, address: u64) -> Option<RegionId> {
        self.buffer_around(&(address..address.saturating_add(1)))
    }

    /// Replaces `footprint` with that of a launch on `device`. A table of pointers is followed only if `reads_tables`.
    pub(super) fn find_footprint(
        &mut self,
        launch: Launch<'_>,
        device: DeviceId,
        reads_tables: bool,
        footprint: &mut Footprint,
    ) {
        let mut located = SmallVec::<[Located; 4]>::new();
        if let Some(backend) =
            self.devices[device as usize].gpu.backend().ok().filter(|_| !self.options.hears_allocations)
        {
            for Pointer { address, .. } in pointers(launch).filter(Pointer::is_likely) {
                if self.buffer_at(address).is_none() && !located.iter().any(|found| found.range.contains(&address)) {
                    located.extend(backend.locate(address));
                }
            }
        }
        let variables = &launch.kernel.variables;
        let map = MemoryMap { state: self, located, variables, reads_tables, tables: RefCell::default() };
        launch.kernel.effects.footprint(&launch.described(), &map, footprint);
        for (id, range) in map.tables.into_inner() {
            self.space.mirrored_mut(id).tables.add(range);
        }
    }

    /// The work of a launch that has this footprint.
    pub(super) fn work_of(&self, launch: Launch<'_>, footprint: &Footprint) -> Work {
        let mut work = Work::of_launch(launch.kernel.metadata(), footprint);
        if self.assume_read_write {
            let given =
                pointers(launch).filter_map(|pointer| Some((self.buffer_at(pointer.address)?, Some(pointer.argument))));
            let named = work.named.iter().flat_map(|access| self.space.mirrored_in(access.addresses.clone()));
            for (id, argument) in given.chain(named.map(|id| (id, None))).collect::<Vec<_>>() {
                work.name(self.space[id].addresses.clone(), Use::READ | Use::WRITE, argument);
            }
        }
        // What it polls in a buffer cannot change while it runs, since all that writes there is ordered after it.
        let mut reads = work.named.iter().filter(|access| access.usage.contains(Use::READ));
        let reads_elsewhere = work.reach.usage().contains(Use::READ)
            || !launch.kernel.effects.variables.is_empty()
            || reads.any(|access| self.buffer_around(&access.addresses).is_none());
        let matters = reads_elsewhere && self.space.mirrored_count() != 0 || self.paging.is_wanted();
        work.may_wait = matters && launch.may_wait();
        work
    }

    /// Lets reach into a buffer from now on.
    pub(super) fn expose(&mut self, id: RegionId) {
        if !self.space.mirrored(id).exposed {
            let whole = Demand::of(0..self.space[id].size(), Use::WRITE);
            self.disturb(Some(id), &whole, None);
            self.space.expose(id, &self.streams.order);
        }
    }

    /// What `work` does to each buffer, and its reach if that finds any. No queue may be locked.
    pub(super) fn parts_of(&mut self, work: &Work, device: DeviceId) -> Vec<Part> {
        let mut parts = Vec::new();
        if self.space.mirrored_count() == 0 {
            return parts;
        }
        for escaping in &work.escapes {
            for id in self.space.mirrored_in(escaping.clone()).collect::<SmallVec<[_; 4]>>() {
                self.expose(id);
            }
        }
        let new_part = |region, device| Part {
            region,
            device,
            demand: Demand::default(),
            usage: Use::empty(),
            argument: None,
            savings: Savings::default(),
        };
        let mut indexes = FxHashMap::default();
        for access in &work.named {
            for id in self.space.mirrored_in(access.addresses.clone()) {
                let region = &self.space[id];
                let index = *indexes.entry(id).or_insert_with(|| {
                    parts.push(new_part(Some(id), region.device));
                    parts.len() - 1
                });
                let part = &mut parts[index];
                part.demand.add_within(&region.addresses, &access.addresses, access.usage);
                part.argument = part.argument.or(access.argument);
            }
        }
        let mut reach = new_part(None, device);
        for (addresses, usage) in
            work.reach.iter().filter(|(addresses, _)| self.space.has_exposed_in(addresses.clone()))
        {
            reach.demand.add(addresses, usage);
        }
        for part in &mut parts {
            self.finish_part(part, &reach.demand);
        }
        reach.usage = reach.demand.usage();
        parts.extend(Some(reach).filter(|reach| !reach.demand.is_empty()));
        parts
    }

    fn finish_part(&self, part: &mut Part, reach: &Demand) {
        let id = part.region.expect("only reach has no region");
        let region = &self.space[id];
        if !skip::out_of_reach(self.space.mirrored(id).exposed) {
            // Bytes that the work overwrites are needed all the same if it can reach them with a read first.
            let overwritten: Vec<_> = part.demand.iter().filter(|(_, usage)| *usage == Use::OVERWRITE).collect();
            for (range, _) in overwritten {
                for (addresses, usage) in reach.within(region.addresses_of(&range)) {
                    part.demand.add_within(&region.addresses, &addresses, usage & Use::READ);
                }
            }
        }
        part.usage = part.demand.usage();
        part.savings = Savings::of(&part.demand, region.size());
    }

    /// What a launch comes to, given its work and parts.
    pub(super) fn resolve(
        &self,
        launch: Launch<'_>,
        footprint: &Footprint,
        work: Work,
        parts: &[Part],
        predicts: bool,
    ) -> Resolved {
        // Only a buffer that has a part outdates the launch by going. One that just escapes has none, and its successor
        // at the same address would have to escape too. Nor has one that is too short for the bytes that the launch
        // names, and its successor may be longer.
        let with_parts: rustc_hash::FxHashSet<_> = parts.iter().filter_map(|part| part.region).collect();
        let has_part = |id: Option<RegionId>| id.is_some_and(|id| with_parts.contains(&id));
        let is_closed = work.reach.is_empty()
            && work.escapes.is_empty()
            && !footprint.depends_on_tables
            && work.named.iter().all(|access| has_part(self.buffer_around(&access.addresses)))
            && pointers(launch).filter(Pointer::is_likely).all(|pointer| has_part(self.buffer_at(pointer.address)));
        Resolved {
            last_epoch: if is_closed { FOREVER } else { self.current_epoch() },
            uses_buffers: !parts.is_empty(),
            may_wait: work.may_wait,
            prediction: predicts.then(|| Box::new(self.predict(&work))),
            work: self.options.explain.then(|| Box::new(work)),
        }
    }

    /// What the plan relies on: the bytes that the work names, and its reach outside the buffers that are out of reach.
    fn predict(&self, work: &Work) -> Prediction {
        let allowed = |wanted: Use| {
            let mut ranges = RangeSet::new();
            for (addresses, _) in work.reach.iter().filter(|(_, usage)| usage.contains(wanted)) {
                ranges.add(addresses.clone());
                let hidden =
                    self.space.mirrored_in(addresses).filter(|id| skip::out_of_reach(self.space.mirrored(*id).exposed));
                for id in hidden {
                    ranges.remove(self.space[id].addresses.clone());
                }
            }
            for access in
                work.named.iter().filter(|access| access.usage.contains(wanted) && access.addresses.start < NOWHERE)
            {
                ranges.add(access.addresses.clone());
            }
            ranges.ranges().collect()
        };
        Prediction {
            may_read: allowed(Use::READ),
            may_write: allowed(Use::WRITE),
            surely_written: allowed(Use::OVERWRITE),
            ..Prediction::default()
        }
    }
}
