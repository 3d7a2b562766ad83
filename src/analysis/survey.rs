//! Sorts the accesses of a kernel's machine code into groups by their origins.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

use super::atomics::{Coverage, Found};
use super::escape::{dependencies, escaping, indexable};
use super::graph::{Base, Flags, Graph, Op, Pred, Value};
use super::lower::{Access, lower};
use super::origin::{Origins, Root, Sum};
use super::program::{Group, Named, Program, Provenance, Scope, Start, Table};
use super::walk::{Site, Trace, walk};
use super::{Cause, Obstacle, WORK_LIMIT};
use crate::code::{self, Descriptor, Image, Kernel, Spaces};

/// How many addresses one access is split into, by the choices in its formula.
const PIECES: usize = 8;

/// What the machine code of a kernel shows.
pub struct Survey {
    pub program: Program,
    /// Addresses in the code object that may escape.
    pub escaping_image: Vec<u64>,
    pub atomics: Vec<Found>,
    pub coverage: Coverage,
}

type Provenances = SmallVec<[Provenance; 1]>;

/// An address with the guard under which a site uses it.
type Piece = (Value, Pred);

pub fn survey(kernel: &Kernel, descriptor: &Descriptor, image: &Image) -> Result<Survey, Cause> {
    let (mut graph, trace) = walk(kernel, descriptor, image)?;
    let too_much = || Cause::whole(Obstacle::WorkLimit);
    let mut origins = Origins::new(kernel, &graph, &trace);
    origins.solve(&mut graph, trace.sites.iter().map(|site| site.address), WORK_LIMIT).ok_or_else(too_much)?;
    let tables = table_sites(&trace, &origins);
    let is_whole = |index: usize, site: &Site| origins.of(site.address).len() == 1 || tables.contains(&(index as u32));
    let pieces: Vec<SmallVec<[Piece; 1]>> = (trace.sites.iter().enumerate())
        .map(
            |(index, site)| {
                if is_whole(index, site) { smallvec![(site.address, site.guard)] } else { split(&mut graph, site) }
            },
        )
        .collect();
    origins.solve(&mut graph, pieces.iter().flatten().map(|piece| piece.0), WORK_LIMIT).ok_or_else(too_much)?;

    let mut sorter = Sorter { origins: &origins, tables: &tables, groups: Vec::new(), known: FxHashMap::default() };
    for &table in &tables {
        let site = &trace.sites[table as usize];
        sorter.add_group(site, sorter.provenances(site, site.address).0);
    }
    let (mut accesses, mut atomics) = (Vec::new(), BTreeMap::new());
    for (index, (site, pieces)) in trace.sites.iter().zip(&pieces).enumerate() {
        for &(address, guard) in pieces {
            let (provenances, spaces) = sorter.provenances(site, address);
            if site.reads && site.writes {
                note_atomic(&graph, site, address, (&provenances, spaces), &mut atomics);
            }
            let group = match tables.binary_search(&(index as u32)) {
                Ok(table) => table,
                Err(_) if provenances.is_empty() => continue,
                Err(_) => sorter.group(site, provenances),
            };
            let (base, offset) = graph.split_offset(address);
            let from = sorter.groups[group].from;
            let base = match from {
                Start::Zero => base,
                Start::Arguments => {
                    let arguments = graph.base(Base::Kernarg);
                    graph.binary(Op::Sub, base, arguments)
                }
                Start::Entry((table, offset)) => {
                    let low = trace.sites[tables[table] as usize].loaded.0 + offset as u32 / 4;
                    let pointer = graph.pair(Value(low), Value(low + 1));
                    graph.binary(Op::Sub, base, pointer)
                }
            };
            let stores = !site.reads && spaces == Spaces::GLOBAL && from == Start::Zero;
            accesses.push(Access {
                group,
                within: site.within,
                base,
                offset: offset as i64,
                bytes: site.bytes,
                guard,
                stores,
            });
        }
    }

    let aggregates = indexable(kernel, origins.picks_any_argument(&mut graph));
    let mut program = Program { groups: sorter.groups, aggregates, image_size: image.size(), ..Program::default() };
    accesses.sort_unstable();
    for same in accesses.chunk_by(|a, b| a.group == b.group) {
        let addresses = same.iter().map(|access| access.base).collect();
        let found = dependencies(&mut graph, &trace, &origins, addresses);
        program.groups[same[0].group].inputs = found.pointer_bytes(kernel, &program.aggregates);
    }
    for (first, access) in trace.unmodelled.iter().zip([code::Access::ReadOnly, code::Access::WriteOnly]) {
        let cause = first.map(|(at, inst)| Cause::at(at, &inst, Obstacle::UnmodelledAccess));
        program.groups.extend(cause.map(|cause| Group::always(Provenance::default(), access, cause)));
    }
    let escapes = escaping(&mut graph, &trace, &origins);
    program.escaping = escapes.pointer_bytes(kernel, &program.aggregates);
    lower(&mut graph, &trace, kernel, accesses, &mut program);
    let coverage = Coverage::Complete {
        makes_private_address: !trace.leaks.is_empty() || trace.private_cast && uses_flat_scratch(&graph, &trace),
    };
    Ok(Survey { program, escaping_image: escapes.image, atomics: atomics.into_values().collect(), coverage })
}

fn uses_flat_scratch(graph: &Graph, trace: &Trace) -> bool {
    trace.sites.iter().any(|site| site.spaces == Spaces::all() && graph.has(site.address, Flags::PRIVATE))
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

fn split(graph: &mut Graph, site: &Site) -> SmallVec<[Piece; 1]> {
    let (mut open, mut pieces) = (vec![(site.address, site.guard)], SmallVec::new());
    let mut room = PIECES;
    while let Some((address, guard)) = open.pop() {
        let Some((cond, yes, no)) = graph.split_choice(address, 6).filter(|_| room > 1) else {
            pieces.push((address, guard));
            continue;
        };
        room -= 1;
        let cases = [(yes, graph.and(guard, cond)), (no, graph.and(guard, !cond))];
        open.extend(cases.into_iter().filter(|case| case.1 != Pred::FALSE));
    }
    pieces
}

fn note_atomic(
    graph: &Graph,
    site: &Site,
    address: Value,
    (provenances, spaces): (&Provenances, Spaces),
    all: &mut BTreeMap<u64, Found>,
) {
    let guarded = site.guarded;
    // Even a loaded pointer is private only if a private address can have been stored.
    let spaces = if graph.has(address, Flags::PRIVATE) { spaces } else { spaces - Spaces::PRIVATE };
    // Origins take a scaled or masked distance to a local variable for an index.
    let spaces = if graph.has(address, Flags::APERTURE) { spaces | (site.spaces & Spaces::PRIVATE) } else { spaces };
    let known_target = provenances.iter().all(Provenance::has_known_origin);
    let found = all.entry(site.at).or_insert(Found {
        address: site.at,
        inst: site.inst,
        spaces: Spaces::empty(),
        guarded,
        known_target,
    });
    found.spaces |= spaces;
    found.guarded &= guarded;
    found.known_target &= known_target;
}

struct Sorter<'a> {
    origins: &'a Origins<'a>,
    tables: &'a [u32],
    groups: Vec<Group>,
    known: FxHashMap<(Provenances, [bool; 3], Option<u64>), usize>,
}

impl Sorter<'_> {
    fn group(&mut self, site: &Site, provenances: Provenances) -> usize {
        let key =
            (provenances, [site.reads, site.writes, site.rounded], (site.reads && site.writes).then_some(site.at));
        self.known.get(&key).copied().unwrap_or_else(|| {
            self.add_group(site, key.0.clone());
            *self.known.entry(key).or_insert(self.groups.len() - 1)
        })
    }

    fn add_group(&mut self, site: &Site, provenances: Provenances) {
        let Site { at, reads, writes, rounded, .. } = *site;
        let cause = Cause::at(at, &site.inst, Obstacle::NoOrigin);
        let from = match &*provenances {
            [] if self.origins.of(site.address).iter().all(|sum| sum.is_within(Root::Kernarg)) => Start::Arguments,
            [provenance] => {
                provenance.only_table().filter(|&(_, offset)| offset >= 0).map_or(Start::Zero, Start::Entry)
            }
            _ => Start::Zero,
        };
        self.groups.push(Group {
            provenances,
            from,
            reads,
            writes,
            atomic: (reads && writes).then_some(at),
            rounded,
            is_table: self.groups.len() < self.tables.len(),
            scope: Scope::Uses,
            cause,
            inputs: Vec::new(),
        });
    }

    /// The ways in which `address`, which `site` may use, leads to global memory, and all memories that it leads to.
    fn provenances(&self, site: &Site, address: Value) -> (Provenances, Spaces) {
        if !site.spaces.contains(Spaces::GLOBAL) {
            return (Provenances::new(), site.spaces);
        }
        let (mut provenances, mut spaces) = (Provenances::new(), Spaces::empty());
        for sum in self.origins.usable(site.address, address) {
            let elsewhere = [
                (Root::Private, Spaces::PRIVATE),
                (Root::Shared, Spaces::LOCAL),
                (Root::Kernarg, Spaces::GLOBAL),
                (Root::Runtime, Spaces::GLOBAL),
            ];
            if let Some((_, space)) = elsewhere.into_iter().find(|&(root, _)| sum.is_within(root)) {
                spaces |= space;
                continue;
            }
            let provenance = self.provenance(sum);
            spaces |= if provenance.has_known_origin() { Spaces::GLOBAL } else { Spaces::all() };
            if !provenances.contains(&provenance) {
                provenances.push(provenance);
            }
        }
        if provenances.is_empty() && spaces.is_empty() {
            provenances.push(Provenance { null: true, ..Provenance::default() });
        }
        (provenances, spaces & site.spaces)
    }

    /// The word whose high dword a site loads as its dword with this number.
    fn table(&self, site: u32, dword: u8) -> Option<Table> {
        Some((self.tables.binary_search(&site).ok()?, 4 * i32::from(dword) - 4))
    }

    fn provenance(&self, sum: &Sum) -> Provenance {
        let mut provenance = Provenance::default();
        let pointers = sum.plus.iter().filter(|root| matches!(root, Root::Pointer(_))).count();
        let taken_away = sum.minus.iter().filter(|root| root.is_certain() || **root == Root::Member).count();
        // Adding the distance between two pointers to a third leads to the third, whichever that is.
        if (taken_away > 0 && taken_away >= pointers)
            || (sum.minus.contains(&Root::Data) && sum.plus.iter().any(|root| root.is_loaded()))
        {
            return provenance;
        }
        let certain = sum.plus.first().is_some_and(|root| root.is_certain());
        for &root in &sum.plus {
            match root {
                Root::Pointer(offset) => provenance.words.push(offset),
                Root::Image(address) => provenance.image = Some(Named::Address(address)),
                Root::Word(offset) if !certain || taken_away > 0 => provenance.words.push(offset),
                Root::Member if !certain => provenance.members = true,
                Root::Picked(site, dword) if !certain => {
                    provenance.picked = self.table(site, dword).filter(|_| !provenance.members);
                    provenance.members = true;
                }
                Root::Loaded(site, dword) => match self.table(site, dword) {
                    Some(table) => provenance.tables.push(table),
                    None => provenance.untraced = true,
                },
                Root::Data if !certain => provenance.untraced = true,
                _ => {}
            }
        }
        provenance.subtracted.extend(
            sum.minus.iter().filter_map(|root| if let Root::Word(offset) = *root { Some(offset) } else { None }),
        );
        provenance
    }
}
