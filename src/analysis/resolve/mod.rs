//! Places what a launch reaches among the allocations, and decides what stays unknown.

mod tables;

use std::cell::Cell;
use std::ops::Range;

use smallvec::SmallVec;

use self::tables::{Entry, TABLE_BYTES, TABLE_DEPTH};
use super::bounds::{FIRM_WIDTH, Reach, Room, evaluate};
use super::program::{Group, Lead, Named, Program, Start, Table};
use super::region::combine;
use super::{AtomicTarget, DeviceMemory, Effects, Footprint, Launch, Region, STRAY_DISTANCE, Touch, Via};

/// How far a 32-bit index reaches from a null pointer. Nothing is allocated that close to it.
const NULL_REACH: u64 = 1 << 40;
/// How many evenly spaced allocations one stride is followed to.
const HOPS: u64 = 1 << 16;
/// With more pointers in a table than this, each stands for its whole allocation.
const SLICES: usize = 256;
/// No address in user space is this high.
const ADDRESS_LIMIT: u64 = 1 << 57;

thread_local! {
    static ROOM: Cell<Option<Box<Room>>> = const { Cell::new(None) };
}

/// Whole allocations or variables, and what leads to each.
type Homes = SmallVec<[(Range<u64>, Via); 4]>;

impl Effects {
    /// Replaces `footprint` with that of one launch, reusing its memory.
    pub fn footprint(&self, launch: &Launch<'_>, memory: &dyn DeviceMemory, footprint: &mut Footprint) {
        let mut room = ROOM.try_with(Cell::take).ok().flatten().unwrap_or_default();
        evaluate(&self.program, launch, &mut room);
        room.reaches.sort_unstable_by_key(|reach| reach.group);
        footprint.depends_on_tables = false;
        let program = &self.program;
        let mut resolver =
            Resolver { program, launch, memory, room: &room, footprint, tables: Vec::new(), table_bytes: TABLE_BYTES };
        resolver.resolve();
        if resolver.writes_a_table() {
            resolver.table_bytes = 0;
            resolver.resolve();
        }
        for touches in [&mut footprint.reads, &mut footprint.writes, &mut footprint.sure_writes, &mut footprint.escapes]
        {
            tidy(touches, &mut room.regions);
        }
        // A thread that is ending just frees it.
        let _ = ROOM.try_with(|kept| kept.set(Some(room)));
    }
}

/// Joins the regions that are reached in the same way.
fn tidy(touches: &mut Vec<Touch>, regions: &mut Vec<Region>) {
    let way = |touch: &Touch| (touch.via, touch.bounded);
    touches.sort_unstable_by_key(way);
    let mut start = 0;
    while let Some(&first) = touches.get(start) {
        let count = touches[start..].iter().take_while(|touch| way(touch) == way(&first)).count();
        if count == 1 {
            start += 1;
            continue;
        }
        regions.clear();
        regions.extend(touches[start..start + count].iter().map(|touch| touch.region));
        combine(regions);
        touches.splice(start..start + count, regions.iter().map(|&region| Touch { region, ..first }));
        start += regions.len();
    }
}

fn overlap(a: &Range<u64>, b: &Range<u64>) -> Option<Range<u64>> {
    Some(a.start.max(b.start)..a.end.min(b.end)).filter(|common| !common.is_empty())
}

struct Resolver<'a> {
    program: &'a Program,
    launch: &'a Launch<'a>,
    memory: &'a dyn DeviceMemory,
    room: &'a Room,
    footprint: &'a mut Footprint,
    /// The tables that have been relied on.
    tables: Vec<Range<u64>>,
    /// How many more bytes of tables may be read.
    table_bytes: u64,
}

impl<'a> Resolver<'a> {
    fn resolve(&mut self) {
        let Footprint { reads, writes, sure_writes, escapes, volatile, atomics, unknown_reads, unknown_writes, .. } =
            self.footprint;
        [reads, writes, sure_writes, escapes, volatile].into_iter().for_each(Vec::clear);
        atomics.clear();
        (*unknown_reads, *unknown_writes) = (None, None);
        let (program, room) = (self.program, self.room);
        for reaches in room.reaches.chunk_by(|a, b| a.group == b.group) {
            self.place_group(&program.groups[reaches[0].group], reaches);
        }
        self.let_escape(&program.escaping);
        for &offset in &program.volatile {
            let mut homes = Homes::new();
            self.find_homes(self.launch.word(offset), Via::Argument(offset), &mut homes);
            self.footprint.volatile.extend(homes.into_iter().map(unbounded));
        }
        let Footprint { reads, writes, escapes, volatile, unknown_reads, unknown_writes, .. } = self.footprint;
        for (touches, unknown) in [(reads, unknown_reads), (writes, unknown_writes)] {
            touches.extend(escapes.iter().filter(|_| unknown.is_some()).chain(volatile.iter()));
        }
    }

    fn writes_a_table(&self) -> bool {
        let Footprint { writes, unknown_writes, .. } = &*self.footprint;
        self.tables.iter().any(|table| {
            unknown_writes.is_some() || writes.iter().any(|write| overlap(&write.region.hull(), table).is_some())
        })
    }

    fn place_group(&mut self, group: &'a Group, reaches: &[Reach]) {
        match group.from {
            Start::Zero => self.place_reaches(group, reaches),
            Start::Arguments => {}
            Start::Entry(table) => self.place_through(group, table, reaches),
        }
    }

    fn place_reaches(&mut self, group: &'a Group, reaches: &[Reach]) {
        let mut homes = None;
        for reach in reaches {
            if reach.bounded && !self.is_bound_too_wide(group, reach) {
                self.place_bounded(group, reach);
            } else if reach.may {
                let (homes, failed) = homes.get_or_insert_with(|| self.homes(group, TABLE_DEPTH));
                for part in self.parts(reach, homes) {
                    self.touch(group, unbounded(part));
                }
                if let Some(lead) = failed.filter(|lead| !self.is_null(lead, reach)) {
                    self.give_up(group, lead);
                }
            }
        }
    }

    /// Places accesses whose addresses count from any pointer in a table.
    fn place_through(&mut self, group: &'a Group, table: Table, reaches: &[Reach]) {
        let lead = &group.leads[0];
        if self.has_pointer_word(lead) {
            // The table holds offsets.
            let anywhere = |reach: &Reach| Reach { anchor: reach.anchor, ..Reach::unbounded(reach.group) };
            return self.place_reaches(group, &reaches.iter().map(anywhere).collect::<SmallVec<[_; 2]>>());
        }
        let Some(entries) = self.entries(table, lead.words.is_empty(), TABLE_DEPTH) else {
            return self.give_up(group, lead);
        };
        let (too_many, mut parts) = (entries.len() > SLICES, Vec::new());
        for Entry { pointer, mut homes } in entries {
            self.add_far_ends(group, &mut homes);
            for (part, via) in reaches.iter().flat_map(|reach| self.parts(&reach.counted_from(pointer), &homes)) {
                let home = homes.iter().find(|(home, _)| too_many && home.contains(&part.start));
                parts.push((home.map_or(part, |(home, _)| home.clone()), via));
            }
        }
        parts.sort_unstable_by_key(|(part, via)| (part.start, part.end, *via));
        parts.dedup();
        parts.into_iter().for_each(|part| self.touch(group, unbounded(part)));
    }

    fn has_pointer_word(&self, lead: &Lead) -> bool {
        lead.words.iter().any(|&offset| self.find_homes(self.launch.word(offset), Via::Address, &mut Homes::new()))
    }

    /// Whether a narrow index into a whole allocation could count past it. Its type then says no more than `int` would.
    fn is_bound_too_wide(&self, group: &Group, reach: &Reach) -> bool {
        let mut too_wide = false;
        if let Some(unindexed) = &reach.unindexed
            && let [lead] = &*group.leads
            && let [offset] = *lead.words
            && *lead == Lead::word(offset)
            && let pointer @ ..ADDRESS_LIMIT = self.launch.word(offset)
        {
            self.memory.allocations(pointer..pointer + 1, &mut |home| {
                let holds = |range: &Range<u64>| home.contains(&range.start) && range.end <= home.end;
                too_wide |= home.start == pointer && holds(unindexed) && !holds(&reach.range);
            });
        }
        too_wide
    }

    /// Whether an access could only fault, because it is to a null pointer plus an index.
    fn is_null(&self, lead: &Lead, reach: &Reach) -> bool {
        let null = !lead.words.is_empty()
            && !lead.has_loaded_term()
            && lead.words.iter().all(|&offset| self.launch.word(offset) == 0);
        let mut reaches_memory = reach.range.end > NULL_REACH;
        if null && !reaches_memory {
            self.memory.allocations(reach.range.clone(), &mut |_| reaches_memory = true);
        }
        null && !reaches_memory
    }

    fn place_bounded(&mut self, group: &Group, reach: &Reach) {
        let regions = &self.room.regions;
        let whole = [Region::contiguous(reach.range.clone())];
        let may = if reach.writes.is_empty() || group.reads { &whole } else { &regions[reach.writes.clone()] };
        let may = if reach.may { may } else { &[] };
        if !reach.in_image {
            let via = self.nearest_word(group, reach.range.start);
            may.iter().for_each(|&region| self.touch(group, Touch { region, via, bounded: true }));
            let sure = regions[reach.sure.clone()].iter();
            return self.footprint.sure_writes.extend(sure.map(|&region| Touch { region, via, bounded: true }));
        }
        let touch = |region| Touch { region, via: Via::Variable, bounded: true };
        for (part, distance) in self.variables_in(&reach.range) {
            if reach.may {
                self.touch(group, touch(Region::contiguous(part.clone()).moved(distance)));
            }
            let inside = regions[reach.sure.clone()]
                .iter()
                .filter(|region| overlap(&region.hull(), &part) == Some(region.hull()));
            self.footprint.sure_writes.extend(inside.map(|region| touch(region.moved(distance))));
        }
    }

    /// The parts of a range in the code object that variables hold, with how far away each lies on the device.
    fn variables_in(&self, range: &Range<u64>) -> SmallVec<[(Range<u64>, u64); 4]> {
        let variables = self.program.variables.iter();
        variables
            .filter_map(|(place, name)| {
                Some((overlap(place, range)?, self.memory.variable(name)?.start.wrapping_sub(place.start)))
            })
            .collect()
    }

    fn nearest_word(&self, group: &Group, address: u64) -> Via {
        let members = self.program.aggregates.iter().filter(|_| group.leads.iter().any(|lead| lead.members));
        let words = group
            .leads
            .iter()
            .flat_map(|lead| lead.words.iter().copied())
            .chain(members.flat_map(|bytes| bytes.clone().step_by(8)));
        words.min_by_key(|&offset| self.launch.word(offset).abs_diff(address)).map_or(Via::Address, Via::Argument)
    }

    fn touch(&mut self, group: &Group, touch: Touch) {
        let footprint = &mut *self.footprint;
        footprint.reads.extend(group.reads.then_some(touch));
        footprint.writes.extend(group.writes.then_some(touch));
        let target = |instruction| AtomicTarget { instruction, range: Some(touch.region.hull()), via: touch.via };
        footprint.atomics.extend(group.atomic.map(target));
    }

    fn give_up(&mut self, group: &'a Group, lead: &Lead) {
        let footprint = &mut *self.footprint;
        for (unknown, applies) in
            [(&mut footprint.unknown_reads, group.reads), (&mut footprint.unknown_writes, group.writes)]
        {
            if applies && unknown.is_none() {
                *unknown = Some(group.blame(lead));
            }
        }
        let via = lead
            .words
            .first()
            .filter(|_| !lead.has_loaded_term())
            .map_or(Via::Address, |&offset| Via::Argument(offset));
        footprint.atomics.extend(group.atomic.map(|instruction| AtomicTarget { instruction, range: None, via }));
        if group.leads.iter().any(|lead| !lead.has_loaded_term() || !lead.subtracted.is_empty()) {
            self.let_escape(&group.suspects);
        }
    }

    fn let_escape(&mut self, bytes: &[Range<u32>]) {
        let mut homes = Homes::new();
        self.find_members(bytes, &mut homes);
        self.footprint.escapes.extend(homes.into_iter().map(unbounded));
    }

    /// Adds the homes of the pointers in some bytes of the arguments. A packed struct may have one at any offset.
    fn find_members(&self, bytes: &[Range<u32>], homes: &mut Homes) -> bool {
        let offsets = bytes.iter().flat_map(|bytes| bytes.start..bytes.end.saturating_sub(7));
        offsets.fold(false, |any, offset| self.find_homes(self.launch.word(offset), Via::Argument(offset), homes) | any)
    }

    /// Adds the allocations that a pointer may be meant for, and says whether there are any.
    fn find_homes(&self, pointer: u64, via: Via, homes: &mut Homes) -> bool {
        let before = homes.len();
        if (1..ADDRESS_LIMIT).contains(&pointer) {
            let near = pointer.saturating_sub(STRAY_DISTANCE)..pointer + STRAY_DISTANCE + 1;
            self.memory.allocations(near, &mut |allocation| homes.push((allocation, via)));
        }
        homes.len() > before
    }

    /// Where an unbounded reach can lie: in a group's homes, and wherever what is known of its address leads.
    fn parts(&self, reach: &Reach, homes: &Homes) -> Homes {
        if reach.in_image {
            let parts = self.variables_in(&reach.range).into_iter();
            return parts
                .map(|(part, distance)| (Region::contiguous(part).moved(distance).hull(), Via::Variable))
                .collect();
        }
        let mut parts: Homes =
            homes.iter().filter_map(|(home, via)| Some((overlap(home, &reach.range)?, *via))).collect();
        // A wide range beside the homes is only the half of an index's values that a test such as `!= -1` splits off.
        let narrow = i128::from(reach.range.end - reach.range.start) < FIRM_WIDTH;
        let left_home = parts.is_empty() && narrow;
        let mut add = |home| parts.extend(overlap(&home, &reach.range).map(|part| (part, Via::Address)));
        if left_home {
            self.memory.allocations(reach.range.clone(), &mut add);
        } else if (1..ADDRESS_LIMIT).contains(&reach.anchor)
            && !homes.iter().any(|(home, _)| home.contains(&reach.anchor))
        {
            // A known offset leads to another allocation. One that leads back into the middle of an earlier allocation
            // is taken for the first value of the index, as in `a[row - first_row]`.
            let ahead = homes.iter().all(|(home, _)| home.end <= reach.anchor);
            self.memory.allocations(reach.anchor..reach.anchor + 1, &mut |home| {
                if ahead || home.start == reach.anchor {
                    add(home);
                }
            });
        }
        // One of the pointers in a choice may be another, moved by a distance.
        for &at in self.room.choices.iter().filter(|&&at| narrow && at < ADDRESS_LIMIT) {
            if !homes.iter().any(|(home, _)| home.contains(&at)) {
                self.memory.allocations(at..at + 1, &mut add);
            }
        }
        // A batch's stride may be the distance from one allocation to the next, and each may be entered at an offset.
        let (step, count) = reach.hops;
        let first = homes.iter().find(|(home, _)| home.contains(&reach.anchor));
        let offset = first.map_or(0, |(home, _)| reach.anchor - home.start);
        for at in (1..=count.min(HOPS)).map(|hop| reach.anchor.wrapping_add(step.wrapping_mul(hop))) {
            let mut landed = false;
            if (1..ADDRESS_LIMIT).contains(&at) && !homes.iter().any(|(home, _)| home.contains(&at)) {
                self.memory.allocations(at..at + 1, &mut |home| {
                    if at - home.start <= offset {
                        landed = true;
                        add(home);
                    }
                });
            }
            if !landed {
                break;
            }
        }
        parts
    }

    /// Where a group's unbounded accesses may land, and the first lead that goes to no known place.
    fn homes(&mut self, group: &'a Group, depth: u32) -> (Homes, Option<&'a Lead>) {
        let mut homes = Homes::new();
        let failed = group.leads.iter().fold(None, |failed, lead| {
            let placed = self.follow(lead, depth, &mut homes);
            failed.or((!placed).then_some(lead))
        });
        self.add_far_ends(group, &mut homes);
        homes.sort_unstable_by_key(|(home, via)| (home.start, *via));
        homes.dedup();
        (homes, failed)
    }

    /// A multiple of the distance from a group's pointer to another may lead to the other.
    fn add_far_ends(&self, group: &Group, homes: &mut Homes) {
        let mut ends = Homes::new();
        self.find_members(&group.scaled, &mut ends);
        if ends.iter().any(|(end, _)| homes.iter().any(|(home, _)| home == end)) {
            homes.extend(ends);
        }
    }

    /// Adds the homes of a lead, and says whether its pointer was found.
    fn follow(&mut self, lead: &Lead, depth: u32, homes: &mut Homes) -> bool {
        let find = |words: &[u32], homes: &mut Homes| {
            words.iter().fold(false, |any, &offset| {
                self.find_homes(self.launch.word(offset), Via::Argument(offset), homes) | any
            })
        };
        let mut found = find(&lead.words, homes);
        if find(&lead.subtracted, &mut Homes::new()) {
            return false;
        }
        match &lead.image {
            Some(Named::Name(name)) => homes.extend(self.memory.variable(name).map(|range| (range, Via::Variable))),
            Some(Named::Address(_)) => {
                homes.extend(self.parts(&Reach { in_image: true, ..Reach::unbounded(0) }, &Homes::new()))
            }
            None => {}
        }
        found |= lead.image.is_some();
        if lead.members {
            let any = lead.picked.is_some_and(|table| self.find_picked(table, homes))
                || self.find_members(&self.program.aggregates, homes);
            found |= any && !lead.has_loaded_term();
        }
        // Of several loaded terms, one that is always a pointer is the pointer. Null plus another term may be one too.
        let alone = lead.only_table().is_some() && lead.words.is_empty();
        found || {
            let entries = lead.tables.iter().find_map(|&table| self.entries(table, alone, depth));
            entries.map(|entries| homes.extend(entries.into_iter().flat_map(|entry| entry.homes))).is_some()
        }
    }
}

fn unbounded((range, via): (Range<u64>, Via)) -> Touch {
    Touch { region: Region::contiguous(range), via, bounded: false }
}
