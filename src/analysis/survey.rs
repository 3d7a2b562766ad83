//! Sorts the accesses of a kernel's machine code into groups by their provenance, and lowers them to a program.

use std::collections::BTreeMap;
use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::{SmallVec, smallvec};

use super::aperture::stays_in_aperture;
use super::atomics::{Coverage, Found};
use super::escape::{self, dependencies, indexable};
use super::graph::{Base, Flags, Graph, Node, Op, Pred, Value};
use super::lower::{Access, lower};
use super::origin::{Origins, Root, Sum};
use super::program::{Group, Named, Program, Provenance, Scope, Start, Table};
use super::walk::{Site, Trace, walk};
use super::{Cause, Obstacle, WORK_LIMIT};
use crate::code::{Descriptor, Image, Kernel, Spaces};

/// How many addresses one access is split into, by the choices in its formula.
const MOST_CASES: usize = 8;
/// How deeply a sum is searched for such a choice.
const CHOICE_DEPTH: u32 = 6;

/// What the machine code of a kernel shows.
pub struct Survey {
    pub program: Program,
    /// Addresses in the code object that may escape.
    pub escaping_image: Vec<u64>,
    /// The pointer arguments that go into comparisons or float arithmetic.
    pub observed: Vec<Range<u32>>,
    pub atomics: Vec<Found>,
    pub coverage: Coverage,
}

type Provenances = SmallVec<[Provenance; 1]>;

/// One of the addresses that a site chooses between, and when it does.
#[derive(Clone, Copy)]
struct Case {
    site: usize,
    address: Value,
    guard: Pred,
}

pub fn survey(kernel: &Kernel, descriptor: &Descriptor, image: &Image) -> Result<Survey, Cause> {
    let (mut graph, trace) = walk(kernel, descriptor, image)?;
    let too_much = || Cause::whole(Obstacle::WorkLimit);
    let mut origins = Origins::new(kernel, &graph, &trace);
    origins.solve(&mut graph, trace.sites.iter().map(|site| site.address), WORK_LIMIT).ok_or_else(too_much)?;
    let tables = table_sites(&trace, &origins);
    let mut cases = Vec::new();
    for (index, site) in trace.sites.iter().enumerate() {
        let keep_whole = origins.of(site.address).len() == 1 || tables.contains(&(index as u32));
        let whole = Case { site: index, address: site.address, guard: site.guard };
        split(&mut graph, whole, if keep_whole { 1 } else { MOST_CASES }, &mut cases);
    }
    origins.solve(&mut graph, cases.iter().map(|case| case.address), WORK_LIMIT).ok_or_else(too_much)?;

    let mut sorter = Sorter::new(&mut graph, &trace, &origins, &tables);
    for case in cases {
        sorter.add_case(case);
    }
    sorter.add_gaps();
    let Sorter { groups, mut accesses, loads, atomics, .. } = sorter;

    let aggregates = indexable(kernel, origins.picks_any_argument(&mut graph));
    let mut program = Program { groups, aggregates, image_size: image.size(), ..Program::default() };
    accesses.sort_unstable();
    for same_group in accesses.chunk_by(|a, b| a.group == b.group) {
        let addresses = same_group.iter().map(|access| access.base).collect();
        let found = dependencies(&mut graph, &trace, &origins, addresses);
        program.groups[same_group[0].group].inputs = found.pointer_bytes(kernel, &program.aggregates);
    }
    let stored = escape::stored(&mut graph, &trace, &origins);
    program.escaping = stored.pointer_bytes(kernel, &program.aggregates);
    // To put a pointer into a by-value argument, the program must have had its address already.
    let mut observed = escape::observed(&mut graph, &trace, &origins).pointer_bytes(kernel, &program.aggregates);
    observed.retain(|bytes| kernel.arg_at(bytes.start).is_some_and(|arg| kernel.args[arg].is_memory()));
    lower(&mut graph, &trace, kernel, accesses, loads, &mut program);
    Ok(Survey {
        program,
        escaping_image: stored.image,
        observed,
        atomics: atomics.into_values().collect(),
        coverage: coverage(&graph, &trace),
    })
}

fn coverage(graph: &Graph, trace: &Trace) -> Coverage {
    if trace.hides_code() {
        return Coverage::Abandoned;
    }
    let uses_flat_scratch = trace.sites.iter().any(|site| site.spaces == Spaces::all() && site.may_be_private(graph));
    Coverage::Complete { makes_private_address: !trace.leaks.is_empty() || trace.private_cast && uses_flat_scratch }
}

/// The sites that load a pointer which an access goes through, sorted. Their groups come first, in this order.
fn table_sites(trace: &Trace, origins: &Origins<'_>) -> Vec<u32> {
    let roots = trace.sites.iter().flat_map(|site| origins.of(site.address).iter()).flat_map(|sum| &sum.plus);
    let mut sites: Vec<u32> = roots
        .filter_map(|root| if let Root::Loaded(site, _) | Root::Picked(site, _) = *root { Some(site) } else { None })
        .collect();
    sites.sort_unstable();
    sites.dedup();
    sites
}

/// Adds at most `most` cases that together are `whole`.
fn split(graph: &mut Graph, whole: Case, mut most: usize, cases: &mut Vec<Case>) {
    let mut open: SmallVec<[Case; 2]> = smallvec![whole];
    while let Some(case) = open.pop() {
        let choice = if most > 1 { graph.split_choice(case.address, CHOICE_DEPTH) } else { None };
        let Some((condition, yes, no)) = choice else {
            cases.push(case);
            continue;
        };
        most -= 1;
        for (address, condition) in [(yes, condition), (no, !condition)] {
            let guard = graph.and(case.guard, condition);
            if guard != Pred::FALSE {
                open.push(Case { address, guard, ..case });
            }
        }
    }
}

/// Whether `value` is made of the arguments and the shape alone.
fn is_same_throughout_launch(graph: &mut Graph, value: Value) -> bool {
    let mut open = vec![value];
    let mut seen = FxHashSet::default();
    while let Some(value) = open.pop() {
        if graph.has(value, Flags::VARYING | Flags::DATA) || matches!(graph.node(value), Node::Id(_) | Node::Phi(_)) {
            return false;
        }
        if seen.insert(value) {
            open.extend(graph.operands(value));
        }
    }
    true
}

/// What the accesses of one group have in common.
#[derive(PartialEq, Eq, Hash)]
struct GroupKey {
    provenances: Provenances,
    reads: bool,
    writes: bool,
    rounded: bool,
    atomic: Option<u64>,
}

struct Sorter<'a> {
    graph: &'a mut Graph,
    trace: &'a Trace,
    origins: &'a Origins<'a>,
    tables: &'a [u32],
    groups: Vec<Group>,
    known: FxHashMap<GroupKey, usize>,
    accesses: Vec<Access>,
    /// Those that read, under the conditions in which a lane has asked for that.
    loads: Vec<Access>,
    /// By the address of the instruction.
    atomics: BTreeMap<u64, Found>,
}

impl<'a> Sorter<'a> {
    fn new(graph: &'a mut Graph, trace: &'a Trace, origins: &'a Origins<'a>, tables: &'a [u32]) -> Self {
        let mut sorter = Self {
            graph,
            trace,
            origins,
            tables,
            groups: Vec::new(),
            known: FxHashMap::default(),
            accesses: Vec::new(),
            loads: Vec::new(),
            atomics: BTreeMap::new(),
        };
        for &table in tables {
            let site = &trace.sites[table as usize];
            let (provenances, _) = sorter.provenances(site, site.address);
            sorter.add_group(site, provenances);
        }
        sorter
    }

    fn add_case(&mut self, Case { site: index, address, guard }: Case) {
        let site = &self.trace.sites[index];
        let (provenances, spaces) = self.provenances(site, address);
        if site.is_atomic() {
            self.note_atomic(site, address, &provenances, spaces);
        }
        let group = match self.tables.binary_search(&(index as u32)) {
            Ok(table) => table,
            Err(_) if provenances.is_empty() => return,
            Err(_) => self.group(site, provenances),
        };
        let from = self.groups[group].from;
        let (base, offset) = self.graph.split_offset(address);
        let base = self.counted_from(from, base);
        let is_direct = spaces == Spaces::GLOBAL && from == Start::Zero;
        let provable = is_direct && !site.reads && !site.rounded;
        let offset = offset.cast_signed();
        let access = Access { group, within: site.within, base, offset, bytes: site.bytes, guard, provable };
        self.accesses.push(access);
        if is_direct && site.reads && !site.range_checked {
            let guard = self.graph.and(guard, site.active);
            self.loads.push(Access { guard, provable: true, ..access });
        }
    }

    /// Adds an access to any address for each gap in the trace, under the gap's own guard.
    fn add_gaps(&mut self) {
        let first = self.groups.len();
        let [low, high] = [(); 2].map(|()| self.graph.opaque(true, u32::MAX));
        let base = self.graph.pair(low, high);
        for gap in &self.trace.gaps {
            let new =
                Group { scope: Scope::Uses, ..Group::always(Provenance::default(), gap.access, gap.cause.clone()) };
            let is_alike = |old: &Group| {
                (old.reads, old.writes, &old.cause.obstacle) == (new.reads, new.writes, &new.cause.obstacle)
            };
            let group =
                (first..self.groups.len()).find(|&index| is_alike(&self.groups[index])).unwrap_or(self.groups.len());
            if group == self.groups.len() {
                self.groups.push(new);
            }
            let access =
                Access { group, within: gap.within, base, offset: 0, bytes: 1, guard: gap.guard, provable: false };
            self.accesses.push(access);
        }
    }

    fn counted_from(&mut self, start: Start, address: Value) -> Value {
        let base = match start {
            Start::Zero => return address,
            Start::Arguments => self.graph.base(Base::Kernarg),
            Start::Entry((table, offset)) => {
                let low = self.trace.sites[self.tables[table] as usize].loaded.0 + offset as u32 / 4;
                self.graph.pair(Value(low), Value(low + 1))
            }
        };
        self.graph.binary(Op::Sub, address, base)
    }

    fn note_atomic(&mut self, site: &Site, address: Value, provenances: &Provenances, mut spaces: Spaces) {
        // The flag is a proof, while origins take a scaled distance to a local variable for an index.
        spaces.set(Spaces::PRIVATE, site.spaces.contains(Spaces::PRIVATE) && self.graph.has(address, Flags::PRIVATE));
        let unseen =
            Found { address: site.at, inst: site.inst, spaces: Spaces::empty(), guarded: true, known_target: true };
        let found = self.atomics.entry(site.at).or_insert(unseen);
        found.spaces |= spaces;
        found.guarded &= site.guarded;
        found.known_target &= provenances.iter().all(Provenance::has_known_origin);
    }

    fn group(&mut self, site: &Site, provenances: Provenances) -> usize {
        let Site { reads, writes, rounded, .. } = *site;
        let key = GroupKey { provenances, reads, writes, rounded, atomic: site.is_atomic().then_some(site.at) };
        if let Some(&known) = self.known.get(&key) {
            return known;
        }
        self.add_group(site, key.provenances.clone());
        self.known.insert(key, self.groups.len() - 1);
        self.groups.len() - 1
    }

    fn add_group(&mut self, site: &Site, provenances: Provenances) {
        let from = match &*provenances {
            [] if self.origins.of(site.address).iter().all(|sum| sum.is_within(Root::Kernarg)) => Start::Arguments,
            [only] => self.table_of(only).filter(|&(_, offset)| offset >= 0).map_or(Start::Zero, Start::Entry),
            _ => Start::Zero,
        };
        self.groups.push(Group {
            provenances,
            from,
            reads: site.reads,
            writes: site.writes,
            atomic: site.is_atomic().then_some(site.at),
            rounded: site.rounded,
            is_table: self.groups.len() < self.tables.len(),
            scope: Scope::Uses,
            cause: Cause::at(site.at, &site.inst, Obstacle::NoOrigin),
            inputs: Vec::new(),
        });
    }

    /// The table whose entries the addresses of a provenance count from.
    fn table_of(&mut self, provenance: &Provenance) -> Option<Table> {
        let Some(picked) = provenance.only_pick() else { return provenance.only_table() };
        // A word that is picked once for the whole launch has a formula, which can prove stores.
        let address = self.trace.sites[self.tables[picked.0] as usize].address;
        (!is_same_throughout_launch(self.graph, address)).then_some(picked)
    }

    /// The ways in which `address`, which `site` may use, leads to the program's global memory, and all memories that
    /// it leads to. There is no way only if it surely stays in scratch, in LDS or in the runtime's own memory.
    fn provenances(&mut self, site: &Site, address: Value) -> (Provenances, Spaces) {
        const ELSEWHERE: [(Root, Spaces); 4] = [
            (Root::Private, Spaces::PRIVATE),
            (Root::Shared, Spaces::LOCAL),
            (Root::Kernarg, Spaces::GLOBAL),
            (Root::Runtime, Spaces::GLOBAL),
        ];
        let mut provenances = Provenances::new();
        if !site.spaces.contains(Spaces::GLOBAL) {
            return (provenances, site.spaces);
        }
        let mut spaces = Spaces::empty();
        for sum in self.origins.usable(site.address, address) {
            if let Some((_, space)) = ELSEWHERE.into_iter().find(|&(root, _)| sum.is_within(root)) {
                spaces |= space;
                continue;
            }
            let provenance = self.provenance(sum);
            spaces |= if provenance.has_known_origin() { Spaces::GLOBAL } else { Spaces::all() };
            if !provenances.contains(&provenance) {
                provenances.push(provenance);
            }
        }
        if provenances.is_empty() && !self.stays_elsewhere(address, spaces) {
            provenances.push(Provenance { unnamed: true, ..Provenance::default() });
        }
        (provenances, spaces & site.spaces)
    }

    /// Whether an address that starts in `spaces`, and at no pointer of the program, cannot come to the program's memory.
    fn stays_elsewhere(&mut self, address: Value, spaces: Spaces) -> bool {
        if spaces == Spaces::GLOBAL {
            self.origins.of(address).iter().all(Sum::has_candidate)
        } else {
            !spaces.is_empty() && stays_in_aperture(self.graph, address)
        }
    }

    /// The word whose high dword a site loads as its dword with this number.
    fn table(&self, site: u32, dword: u8) -> Option<Table> {
        Some((self.tables.binary_search(&site).ok()?, 4 * i32::from(dword) - 4))
    }

    fn provenance(&self, sum: &Sum) -> Provenance {
        let mut provenance = Provenance::default();
        let pointers = sum.plus.iter().filter(|root| matches!(root, Root::Pointer(_))).count();
        let taken_away = sum.minus.iter().filter(|root| root.is_certain() || **root == Root::Member).count();
        let subtracts_loaded = sum.minus.contains(&Root::Data) && sum.plus.iter().any(|root| root.is_loaded());
        // Adding the distance between two pointers to a third leads to the third, whichever that is.
        if (taken_away > 0 && taken_away >= pointers) || subtracts_loaded {
            return provenance;
        }
        let has_pointer = sum.plus.first().is_some_and(|root| root.is_certain());
        for &root in &sum.plus {
            match root {
                Root::Pointer(offset) => provenance.words.push(offset),
                Root::Image(address) => provenance.image = Some(Named::Address(address)),
                Root::Word(offset) if !has_pointer || taken_away > 0 => provenance.words.push(offset),
                Root::Loaded(site, dword) => match self.table(site, dword) {
                    Some(table) => provenance.tables.push(table),
                    None => provenance.untraced = true,
                },
                // Beside a pointer they are offsets.
                Root::Word(_) => {}
                Root::Member | Root::Picked(..) | Root::Data if has_pointer => {}
                Root::Member => provenance.members = true,
                Root::Picked(site, dword) => {
                    provenance.picked = self.table(site, dword).filter(|_| !provenance.members);
                    provenance.members = true;
                }
                Root::Data => provenance.untraced = true,
                // They name no memory of the program.
                Root::Kernarg | Root::Runtime | Root::Private | Root::Shared | Root::Null | Root::Index => {}
            }
        }
        for &root in &sum.minus {
            if let Root::Word(offset) = root {
                provenance.subtracted.push(offset);
            }
        }
        provenance
    }
}
