//! Turns the extents of a launch into its footprint: what is named, what is reachable, and what stays unknown.
//!
//! An extent alone says where an access can land, and all of it ends up named or reachable. Provenance only decides
//! which part is named.

mod merge;
mod pointees;
mod tables;

use std::cell::Cell;
use std::ops::Range;

use self::pointees::{Pointee, Pointees};
use self::tables::{TABLE_BYTES, Trust};
use super::bounds::{ANYWHERE, Extent, Workspace, evaluate};
use super::program::{Group, Program, Provenance, Scope, Start, Table};
use super::{
    AtomicSite, AtomicTarget, DeviceMemory, Effects, Footprint, Launch, Reachable, StridedRange, SureRead, Touch, Via,
};
use crate::code::Spaces;

/// With more pointers in a table than this, each names its whole allocation, which keeps the footprint short.
const MOST_SLICES: usize = 256;

thread_local! {
    static WORKSPACE: Cell<Option<Box<Workspace>>> = const { Cell::new(None) };
}

impl Effects {
    /// Replaces `footprint` with that of one launch, reusing its memory.
    pub fn footprint(&self, launch: &Launch<'_>, memory: &dyn DeviceMemory, footprint: &mut Footprint) {
        let mut workspace = WORKSPACE.try_with(Cell::take).ok().flatten().unwrap_or_default();
        evaluate(&self.program, &self.program.accesses, launch, &mut workspace);
        workspace.extents.sort_unstable_by_key(|extent| extent.group);
        footprint.depends_on_tables = false;
        let mut resolver = Resolver {
            program: &self.program,
            launch,
            memory,
            workspace: &workspace,
            footprint,
            tables_read: Vec::new(),
            table_bytes_left: TABLE_BYTES,
            trust: Trust::Exact,
        };
        resolver.resolve();
        let trust = resolver.trust_in_tables();
        if trust != Trust::Exact {
            resolver.trust = trust;
            resolver.table_bytes_left = TABLE_BYTES;
            resolver.resolve();
        }
        if resolver.runs_unknown_code() {
            footprint.sure_writes.clear();
            let sites = self.atomics.iter().filter(|site| site.spaces.contains(Spaces::GLOBAL));
            let anywhere =
                |site: &AtomicSite| AtomicTarget { instruction: site.address, range: None, via: Via::Address };
            footprint.atomics.extend(sites.map(anywhere));
        }
        merge::merge(footprint, &mut workspace.regions);
        // A thread that is ending just frees it.
        let _ = WORKSPACE.try_with(|kept| kept.set(Some(workspace)));
    }

    /// What a launch surely reads through its pointer arguments, but for loads whose range the hardware checks. No skip
    /// depends on it, so it is no part of the footprint, and [`relevant_bytes`](Self::relevant_bytes) does not cover it.
    pub fn sure_reads(&self, launch: &Launch<'_>) -> Vec<SureRead> {
        let mut workspace = Workspace::default();
        evaluate(&self.program, &self.program.sure_loads, launch, &mut workspace);
        let mut reads = Vec::new();
        for extent in workspace.extents.iter().filter(|extent| !extent.in_image) {
            let group = &self.program.groups[extent.group];
            for &region in &workspace.regions[extent.sure.clone()] {
                let pointer = group.nearest_word(launch, region.hull().start);
                reads.extend(pointer.map(|pointer| SureRead { region, pointer, load_bytes: extent.bytes }));
            }
        }
        reads
    }
}

fn overlap(a: &Range<u64>, b: &Range<u64>) -> Option<Range<u64>> {
    Some(a.start.max(b.start)..a.end.min(b.end)).filter(|common| !common.is_empty())
}

fn contains(outer: &Range<u64>, inner: &Range<u64>) -> bool {
    outer.start <= inner.start && inner.end <= outer.end
}

struct Resolver<'a> {
    program: &'a Program,
    launch: &'a Launch<'a>,
    memory: &'a dyn DeviceMemory,
    workspace: &'a Workspace,
    footprint: &'a mut Footprint,
    tables_read: Vec<Range<u64>>,
    table_bytes_left: u64,
    trust: Trust,
}

impl<'a> Resolver<'a> {
    fn resolve(&mut self) {
        self.footprint.clear();
        let program = self.program;
        for extents in self.workspace.extents.chunk_by(|a, b| a.group == b.group) {
            self.place_group(&program.groups[extents[0].group], extents);
        }
        self.let_escape(&program.escaping, &[]);
        for &offset in &program.volatile {
            let mut pointees = Pointees::new();
            self.find_argument(offset, &mut pointees);
            for touch in pointees.iter().map(Pointee::whole) {
                self.footprint.volatile.push(touch);
                self.footprint.reads.push(touch);
                self.footprint.writes.push(touch);
            }
        }
    }

    fn runs_unknown_code(&self) -> bool {
        self.workspace.extents.iter().any(|extent| self.program.groups[extent.group].cause.obstacle.hides_code())
    }

    fn place_group(&mut self, group: &'a Group, extents: &[Extent]) {
        if group.provenances.is_empty() {
            // It only loads pointers for other groups, from memory that the host does not share.
            return;
        }
        if let Start::Entry(table) = group.from
            && !self.has_pointer_word(&group.provenances[0])
        {
            return self.place_through_table(group, table, extents);
        }
        let unbounded = [Extent::unbounded(extents[0].group)];
        // Where an argument is the pointer, the table holds offsets, and is not worth reading.
        let extents = if group.from == Start::Zero { extents } else { &unbounded };
        let is_unbounded = extents.iter().any(|extent| extent.may && extent.offsets.is_none());
        let mut pointees = Pointees::new();
        for provenance in &group.provenances {
            let found = self.follow(provenance, is_unbounded, &mut pointees);
            if is_unbounded && !found && group.scope != Scope::Allocation {
                self.give_up(group, provenance);
            }
        }
        pointees.sort_unstable_by_key(|pointee| (pointee.range.start, pointee.via));
        pointees.dedup();
        if group.scope == Scope::Allocation {
            for pointee in &pointees {
                self.name(group, pointee.whole());
            }
            return;
        }
        self.place_extents(group, extents, 0, &pointees);
        self.let_escape(&group.inputs, &pointees);
    }

    /// Places accesses whose addresses count from any pointer in a table.
    fn place_through_table(&mut self, group: &'a Group, table: Table, extents: &[Extent]) {
        let provenance = &group.provenances[0];
        self.let_escape(&group.inputs, &[]);
        let Some(entries) = self.entries(table) else {
            return self.give_up(group, provenance);
        };
        let is_unbounded = extents.iter().any(|extent| extent.offsets.is_none());
        for entry in &entries {
            if is_unbounded && !entry.is_resolved() {
                self.give_up(group, provenance);
            }
            if entries.len() <= MOST_SLICES {
                self.place_extents(group, extents, entry.pointer, &entry.pointees);
                continue;
            }
            for pointee in &entry.pointees {
                self.name(group, pointee.whole());
            }
            for extent in extents {
                self.reach_beyond(group, extent.addresses(entry.pointer), &entry.pointees);
            }
        }
        if is_unbounded || self.trust != Trust::Exact {
            let via = entries.first().map_or(Via::Address, |entry| entry.via);
            self.reach(group, ANYWHERE, via);
        }
    }

    /// Places accesses whose addresses count from `base`, and whose pointers land in `pointees`.
    fn place_extents(&mut self, group: &Group, extents: &[Extent], base: u64, pointees: &[Pointee]) {
        let meets_pointee = |extent: &Extent| {
            let addresses = extent.addresses(base);
            pointees.iter().any(|pointee| overlap(&pointee.range, &addresses).is_some())
        };
        // As in `(p - first)[first + i]`. If some of the accesses do meet it, the others are a large grid's excess.
        let is_displaced = !extents.iter().any(meets_pointee);
        for extent in extents {
            let addresses = extent.addresses(base);
            if extent.in_image {
                self.place_in_image(group, extent, pointees);
                continue;
            }
            if addresses.is_empty() {
                continue;
            }
            if group.reads && extent.exact {
                self.footprint.reads_outside |= !pointees.iter().any(|pointee| contains(&pointee.range, &addresses));
            }
            let regions = &self.workspace.regions;
            let whole = [StridedRange::contiguous(addresses)];
            let may = match &regions[extent.writes.clone()] {
                _ if !extent.may => &[],
                written if written.is_empty() || group.reads => &whole[..],
                written => written,
            };
            for &region in may {
                if is_displaced && extent.exact {
                    let via = self.nearest_via(group, region.hull().start, pointees);
                    self.name(group, Touch { region, via, bounded: true });
                } else {
                    self.place_region(group, region, extent.exact, pointees);
                }
            }
            for &region in &regions[extent.sure.clone()] {
                let via = self.nearest_via(group, region.hull().start, pointees);
                let touch = Touch { region, via, bounded: true };
                self.footprint.sure_writes.push(touch);
                let is_named = pointees.iter().any(|pointee| contains(&pointee.range, &region.hull()));
                if !(is_named && extent.may) {
                    self.footprint.writes.push(touch);
                }
            }
        }
    }

    /// Names the part of `region` that lies in `pointees`. The rest is reachable.
    fn place_region(&mut self, group: &Group, region: StridedRange, exact: bool, pointees: &[Pointee]) {
        let hull = region.hull();
        if let Some(pointee) = pointees.iter().find(|pointee| contains(&pointee.range, &hull)) {
            return self.name(group, Touch { region, via: pointee.via, bounded: true });
        }
        for pointee in pointees {
            if let Some(part) = overlap(&pointee.range, &hull) {
                self.name(group, Touch { region: StridedRange::contiguous(part), via: pointee.via, bounded: exact });
            }
        }
        self.reach_beyond(group, hull, pointees);
    }

    /// Places accesses whose addresses count from the start of the code object.
    fn place_in_image(&mut self, group: &Group, extent: &Extent, pointees: &[Pointee]) {
        let range = extent.addresses(0);
        let is_inside = extent.is_within(self.program.image_size);
        if extent.may && !is_inside {
            // Where the code object lies is not always known, so an offset beyond it may lead anywhere.
            self.reach(group, ANYWHERE, Via::Variable);
            for pointee in pointees.iter().filter(|pointee| pointee.via != Via::Variable) {
                self.name(group, pointee.whole());
            }
        }
        for (part, distance) in self.variables_in(&range) {
            let touch =
                |region: StridedRange| Touch { region: region.moved(distance), via: Via::Variable, bounded: is_inside };
            if extent.may {
                self.name(group, touch(StridedRange::contiguous(part.clone())));
            }
            let sure = self.workspace.regions[extent.sure.clone()].iter();
            let inside = sure.filter(|region| contains(&part, &region.hull()));
            self.footprint.sure_writes.extend(inside.copied().map(touch));
        }
    }

    fn name(&mut self, group: &Group, touch: Touch) {
        if group.reads {
            self.footprint.reads.push(touch);
        }
        if group.writes {
            self.footprint.writes.push(touch);
        }
        if let Some(instruction) = group.atomic {
            self.footprint.atomics.push(AtomicTarget { instruction, range: Some(touch.region.hull()), via: touch.via });
        }
    }

    /// Makes `range` reachable, unless one of `pointees` holds all of it.
    fn reach_beyond(&mut self, group: &Group, range: Range<u64>, pointees: &[Pointee]) {
        if !range.is_empty() && !pointees.iter().any(|pointee| contains(&pointee.range, &range)) {
            let via = self.nearest_via(group, range.start.midpoint(range.end), pointees);
            self.reach(group, range, via);
        }
    }

    fn reach(&mut self, group: &Group, range: Range<u64>, via: Via) {
        let reachable = Reachable { range, via };
        if group.reads {
            self.footprint.reachable_reads.push(reachable.clone());
        }
        if group.writes {
            self.footprint.reachable_writes.push(reachable.clone());
        }
        if let Some(instruction) = group.atomic {
            self.footprint.reachable_atomics.push((instruction, reachable));
        }
    }

    /// Makes a group's accesses unknown, because the pointer of `provenance` was not found.
    fn give_up(&mut self, group: &Group, provenance: &Provenance) {
        if group.reads {
            self.footprint.unknown_reads.get_or_insert_with(|| group.blame(provenance));
        }
        if group.writes {
            self.footprint.unknown_writes.get_or_insert_with(|| group.blame(provenance));
        }
        if let Some(instruction) = group.atomic {
            let via = match provenance.words.first() {
                Some(&offset) if !provenance.has_loaded_term() => Via::Argument(offset),
                _ => Via::Address,
            };
            self.footprint.atomics.push(AtomicTarget { instruction, range: None, via });
        }
    }

    /// Lets the allocations escape that some bytes of the arguments point into, but for those in `named`.
    fn let_escape(&mut self, bytes: &[Range<u32>], named: &[Pointee]) {
        let is_named = |offset| named.iter().any(|pointee| pointee.via == Via::Argument(offset));
        let mut pointees = Pointees::new();
        for offset in pointees::word_offsets(bytes).filter(|&offset| !is_named(offset)) {
            self.find_argument(offset, &mut pointees);
        }
        pointees.retain(|pointee| named.iter().all(|other| other.range != pointee.range));
        self.footprint.escapes.extend(pointees.iter().map(Pointee::whole));
    }
}
