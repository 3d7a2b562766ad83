//! From the addresses that work touches to its parts, one for each buffer.

use std::ops::Range;

use smallvec::SmallVec;

use super::buffers::{Buffers, Record};
use super::link::FOREVER;
use super::work::Part;
use super::{Request, Slot, State, Variables};
use crate::analysis::{DeviceMemory, Footprint, Launch, Touch, Via};
use crate::backend::Located;
use crate::code::Kernel;
use crate::launch::Result;
use crate::plan::{Demand, Use, overlap, skip};
use crate::sim::machine::Prediction;

/// A write with more separate runs than this is taken to be a possible write of everything between them.
const MOST_RUNS: u64 = 1 << 16;
/// ROCm's allocations lie here. The runtime is not asked about other numbers, unless they are declared as pointers.
const LIKELY_ADDRESSES: Range<u64> = 1 << 32..1 << 57;

/// What a launch does beyond its parts.
#[derive(Debug, Default)]
pub(in crate::launch) struct Resolved {
    /// The last epoch in which it holds.
    pub last_epoch: u64,
    /// Whether the same arguments mean the same next time.
    pub repeatable: bool,
    /// Whether it may touch memory other than the buffers and the variables of its own module.
    pub goes_beyond: bool,
    pub prediction: Option<Box<Prediction>>,
}

/// The device's memory, as the analysis asks about it.
struct Map<'a> {
    state: &'a State,
    /// The allocations of others that the arguments point into.
    foreign: SmallVec<[Located; 4]>,
    variables: &'a Variables,
}

impl DeviceMemory for Map<'_> {
    fn allocations(&self, range: Range<u64>, visit: &mut dyn FnMut(Range<u64>)) {
        let buffers = &self.state.buffers;
        buffers.overlapping(range.clone()).for_each(|slot| visit(buffers[slot].allocation()));
        self.foreign.iter().filter(|found| overlap(&found.range, &range)).for_each(|found| visit(found.range.clone()));
    }

    fn variable(&self, name: &str) -> Option<Range<u64>> {
        self.variables.get(name).cloned()
    }

    /// The kernel will find what the mirror holds if no work that may write those bytes was queued since the host had
    /// them: work queued later waits for the kernel, which reads the table.
    fn read_table(&self, address: u64, bytes: &mut [u8]) -> bool {
        let addresses = address..address + bytes.len() as u64;
        let record = self.state.buffers.around(&addresses).filter(|record| addresses.end <= record.addresses.end);
        let Some(record) = record else { return false };
        let range = address - record.addresses.start..addresses.end - record.addresses.start;
        record.tables.borrow_mut().add(range.clone());
        let Some(mirror) = record.mirror else { return false };
        let is_finished = |work| self.state.streams.clocks.is_finished(work);
        let is_known = self.state.eager.is_none()
            && record.coherence.within(range.clone()).all(|(_, newest)| skip::host_current(newest).is_some())
            && record.holds.conflict(&range, Use::READ, None).is_none()
            && record.downloads.last(range.clone(), is_finished).next().is_none();
        if is_known {
            // SAFETY: the range lies in the mirror, and neither a guard nor a copy is writing it.
            unsafe { std::ptr::copy_nonoverlapping(mirror.at(range.start), bytes.as_mut_ptr(), bytes.len()) };
        }
        is_known
    }
}

/// Gathers the parts of one piece of work at the end of `parts`.
struct Gather<'a> {
    buffers: &'a mut Buffers,
    parts: &'a mut Vec<Part>,
    first: usize,
}

impl Gather<'_> {
    fn part(&mut self, slot: Slot) -> &mut Part {
        let record = &mut self.buffers[slot];
        if record.part_hint < self.first || self.parts.get(record.part_hint).is_none_or(|part| part.slot != slot) {
            record.part_hint = self.parts.len();
            let (number, size) = (record.name.number, record.size());
            self.parts.push(Part { slot, number, size, demand: Demand::default(), argument: None, unknown: false });
        }
        &mut self.parts[record.part_hint]
    }

    /// An access applies, by address, to whatever it overlaps.
    fn add(&mut self, addresses: Range<u64>, usage: Use, argument: Option<usize>) {
        let slots: SmallVec<[Slot; 4]> = self.buffers.overlapping(addresses.clone()).collect();
        for slot in slots.into_iter().filter(|_| !usage.is_empty()) {
            let allocation = self.buffers[slot].addresses.clone();
            let part = self.part(slot);
            part.demand.add_within(&allocation, &addresses, usage);
            part.argument = part.argument.or(argument);
        }
    }

    fn add_touches(&mut self, kernel: &Kernel, touches: &[Touch], usage: Use) {
        for Touch { region, via, .. } in touches {
            let argument = argument(kernel, *via);
            if region.run_count() <= MOST_RUNS {
                region.runs().for_each(|run| self.add(run, usage, argument));
            } else if usage != Use::OVERWRITE {
                self.add(region.hull(), usage, argument);
            }
        }
    }

    fn add_unknown(&mut self, usage: Use) {
        if usage.is_empty() {
            return;
        }
        for slot in self.buffers.exposed.iter().copied().collect::<Vec<_>>() {
            let part = self.part(slot);
            part.demand.add(0..part.size, usage);
            part.unknown = true;
        }
    }
}

pub(super) fn argument(kernel: &Kernel, via: Via) -> Option<usize> {
    match via {
        Via::Argument(offset) | Via::Table(offset) => kernel.arg_at(offset),
        Via::Variable | Via::Address => None,
    }
}

/// The words of the arguments that may be pointers: the argument's index, whether it is declared as one, and its value.
fn pointers<'a>(request: &Request<'a>) -> impl Iterator<Item = (usize, bool, u64)> + 'a {
    let (facts, bytes) = (request.key.facts, request.key.arguments());
    facts.kernel().args.iter().zip(&facts.effects.args).enumerate().flat_map(move |(index, (arg, effect))| {
        let declared = arg.is_memory();
        let members = effect.pointers.iter().map(|pointer| pointer.offset).filter(move |_| !declared);
        declared.then_some(arg.offset).into_iter().chain(members).filter_map(move |offset| {
            Some((index, declared, u64::from_le_bytes(*bytes.get(offset as usize..)?.first_chunk()?)))
        })
    })
}

pub(super) fn byte_at(address: u64) -> Range<u64> {
    address..address.saturating_add(1)
}

impl State {
    /// Lets accesses of unknown origin reach a buffer from now on.
    pub fn expose(&mut self, slot: Slot) {
        if self.buffers.exposed.insert(slot) {
            self.link.next_epoch();
        }
    }

    pub fn resolve_accesses(&mut self, accesses: &[(Range<u64>, Use)], unknown: Use) -> Vec<Part> {
        let mut parts = Vec::new();
        let mut gather = Gather { buffers: &mut self.buffers, parts: &mut parts, first: 0 };
        accesses.iter().for_each(|(addresses, usage)| gather.add(addresses.clone(), *usage, None));
        gather.add_unknown(unknown & (Use::READ | Use::WRITE));
        parts
    }

    /// Appends the parts of a launch to `parts`.
    pub fn resolve_launch(&mut self, request: &Request<'_>, parts: &mut Vec<Part>) -> Result<Resolved> {
        let mut footprint = std::mem::take(&mut self.footprint);
        let resolved = self.resolve_with(request, &mut footprint, parts);
        self.footprint = footprint;
        resolved
    }

    fn resolve_with(
        &mut self,
        request: &Request<'_>,
        footprint: &mut Footprint,
        parts: &mut Vec<Part>,
    ) -> Result<Resolved> {
        let (facts, kernel) = (request.key.facts, request.key.facts.kernel());
        let mut map = Map { state: self, foreign: SmallVec::new(), variables: &facts.variables };
        let mut points_elsewhere = false;
        for (_, declared, address) in pointers(request) {
            if (declared && address != 0 || LIKELY_ADDRESSES.contains(&address))
                && self.buffers.around(&byte_at(address)).is_none()
            {
                points_elsewhere = true;
                if !map.foreign.iter().any(|found| found.range.contains(&address)) {
                    map.foreign.extend(self.link.device.locate(address));
                }
            }
        }
        facts.effects.footprint(
            &Launch::new(request.key.arguments(), request.key.grid.blocks, request.key.grid.block),
            &map,
            footprint,
        );
        let mut repeatable = true;
        if request.strict {
            self.refuse_overruns(request, footprint)?;
            repeatable = self.refuse_dropped_atomics(request, footprint)?;
        }

        for touch in &footprint.escapes {
            for slot in self.buffers.overlapping(touch.region.hull()).collect::<SmallVec<[Slot; 4]>>() {
                self.expose(slot);
            }
        }
        let mut unknown = Use::empty();
        unknown.set(Use::READ, footprint.unknown_reads.is_some() || !footprint.reachable_reads.is_empty());
        unknown.set(Use::WRITE, footprint.unknown_writes.is_some() || !footprint.reachable_writes.is_empty());
        let first = parts.len();
        let mut gather = Gather { buffers: &mut self.buffers, parts, first };
        gather.add_touches(kernel, &footprint.reads, Use::READ);
        gather.add_touches(kernel, &footprint.writes, Use::WRITE);
        gather.add_touches(kernel, &footprint.sure_writes, Use::OVERWRITE);
        gather.add_unknown(unknown);
        if self.assume_read_write {
            for (index, _, address) in pointers(request) {
                let whole = gather.buffers.around(&byte_at(address)).map(|record| record.addresses.clone());
                whole.into_iter().for_each(|whole| gather.add(whole, Use::READ | Use::WRITE, Some(index)));
            }
            parts[first..].iter_mut().for_each(|part| part.demand.add(0..part.size, Use::READ | Use::WRITE));
        }

        let is_inside = |touch: &Touch| {
            let hull = touch.region.hull();
            self.buffers.around(&hull).is_some_and(|record| hull.start < record.addresses.end)
        };
        let mut touches = footprint.reads.iter().chain(&footprint.writes).chain(&footprint.escapes);
        let is_contained = unknown.is_empty() && touches.all(is_inside);
        let prediction =
            self.link.device.checks_predictions().then(|| self.predict(footprint, unknown, &parts[first..]));
        // Only a buffer that has a part outdates the launch by going. One that just escapes has none, and its
        // successor at the same address would have to escape too. Nor has one that ends before an unbounded access
        // begins, and its successor may be longer.
        let has_part = |record: &Record| parts[first..].iter().any(|part| part.number == record.name.number);
        let mut given = pointers(request).filter_map(|(.., address)| self.buffers.around(&byte_at(address)));
        let is_closed = is_contained
            && !points_elsewhere
            && !footprint.depends_on_tables
            && footprint.escapes.is_empty()
            && given.all(has_part);
        Ok(Resolved {
            last_epoch: if is_closed { FOREVER } else { self.link.epoch().min(FOREVER) },
            repeatable,
            goes_beyond: !is_contained,
            prediction: prediction.map(Box::new),
        })
    }
}
