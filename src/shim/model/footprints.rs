//! A launch's footprint in this process's memory, and what follows from it.

use std::cell::RefCell;
use std::ops::Range;
use std::sync::atomic::Ordering;
use std::sync::{Arc, PoisonError};

use super::Model;
use super::kernels::{Kernel, Variant, target_of};
use super::timeline::{Horizon, Mark};
use super::waiting::Waiting;
use super::why::{Culprit, Why};
use crate::analysis::{self, AtomicSite, DeviceMemory, Footprint, Launch, StridedRange, Touch, Via};
use crate::code::Usage;
use crate::isa::{Backing, drops_atomic};
use crate::plan::Stamp;
use crate::report::Reason;
use crate::sim::machine::Prediction;

/// Beyond this many runs, a strided write counts as its hull.
const MOST_RUNS: u64 = 1024;
/// Gaps between runs that are shorter than this would be copied anyway.
const SHORTEST_GAP: u64 = 256;
/// The same limit for the simulator's check.
const MOST_PREDICTED_RUNS: u64 = 1 << 16;

type Visit<'a> = &'a mut dyn FnMut(&mut Model, &Variant, &Footprint, Vec<Range<u64>>);

/// Memory as one launch finds it.
struct View<'a> {
    model: &'a Model,
    kernel: &'a Kernel,
    variant: &'a Variant,
    epoch: u64,
    /// The launch, if the facts are those of the moment when it was queued.
    work: Option<Stamp>,
    tables: RefCell<Vec<Range<u64>>>,
}

impl DeviceMemory for View<'_> {
    fn allocations(&self, range: Range<u64>, visit: &mut dyn FnMut(Range<u64>)) {
        self.model.allocations.overlapping(range, self.epoch).for_each(|allocation| visit(allocation.range.clone()));
    }

    fn variable(&self, name: &str) -> Option<Range<u64>> {
        let base = self.model.registry.bases.get(&(self.kernel.binary.id, self.kernel.device))?;
        let range = self.variant.object.image()?.symbol(name)?.range();
        Some(base + range.start..base + range.end)
    }

    fn read_table(&self, address: u64, bytes: &mut [u8]) -> bool {
        let Model { allocations, facts, shadows, timeline, .. } = self.model;
        let range = address..address + bytes.len() as u64;
        let allocation = allocations.at(address).filter(|allocation| range.end <= allocation.range.end);
        let (Some(work), Some(shadow)) = (self.work, allocation.and_then(|found| shadows.get(found.range.start)))
        else {
            return false;
        };
        // Work that has finished by now may not have when the kernel was queued, so only its own stream's is harmless.
        let known = facts.stale(range.clone()).is_empty()
            && facts.writers.last(range.clone(), |writer| writer.stream == work.stream).next().is_none()
            && !facts.is_claimed(&range, None)
            && !facts.is_shadow_filling(&range, &Horizon::default(), timeline);
        if known {
            // SAFETY: the range lies in the shadow, which holds its bytes, and no call or queued work is using it.
            unsafe { bytes.as_mut_ptr().copy_from_nonoverlapping(shadow.host(address) as *const u8, bytes.len()) };
            self.tables.borrow_mut().push(range);
        }
        known
    }
}

fn runs(region: StridedRange, most: u64) -> impl Iterator<Item = Range<u64>> {
    if region.run_count() <= most { region.runs() } else { StridedRange::contiguous(region.hull()).runs() }
}

fn argument(variant: &Variant, touch: &Touch) -> Option<usize> {
    match touch.via {
        Via::Argument(offset) | Via::Table(offset) => variant.kernel().arg_at(offset),
        Via::Variable | Via::Address => None,
    }
}

impl Model {
    /// Calls `visit` with the footprint of the launch in each variant of its kernel, and the tables that went into it.
    fn footprints(
        &mut self,
        kernel: &Kernel,
        launch: &Launch<'_>,
        (work, epoch): (Option<Stamp>, u64),
        visit: Visit<'_>,
    ) {
        for variant in kernel.code().iter().flat_map(|code| &code.variants) {
            let view = View { model: self, kernel, variant, epoch, work, tables: RefCell::default() };
            let mut cache = variant.footprints.lock().unwrap_or_else(PoisonError::into_inner);
            // Allocations made since the launch are hidden from it, and those freed since are gone.
            let footprint =
                cache.get(variant.effects(), launch, epoch.rotate_left(32) ^ self.allocations.epoch(), &view);
            let tables = view.tables.into_inner();
            visit(self, variant, footprint, tables);
        }
    }

    pub(super) fn apply_launch(&mut self, work: Stamp, kernel: &Kernel, launch: &Launch<'_>, epoch: u64, tables: bool) {
        self.footprints(kernel, launch, (tables.then_some(work), epoch), &mut |model, variant, footprint, tables| {
            model.apply(work, kernel, variant, footprint, tables);
        });
    }

    fn apply(
        &mut self,
        work: Stamp,
        kernel: &Kernel,
        variant: &Variant,
        footprint: &Footprint,
        tables: Vec<Range<u64>>,
    ) {
        let blame = |reason, touch: &Touch| Why {
            reason,
            culprit: Culprit::Kernel(kernel.name.clone(), argument(variant, touch)),
        };
        if !self.timeline.clocks().is_finished(work) {
            match variant.waiting() {
                Waiting::Polls => self.timeline.mark(work, Mark::Gate),
                Waiting::Unlikely if self.reaches_host(&footprint.reads) => self.timeline.mark(work, Mark::Gate),
                Waiting::Never if self.keeps_to_device(footprint) => {}
                _ => self.timeline.mark(work, Mark::Loose),
            }
        }
        for touch in &footprint.volatile {
            self.bar(touch.region.hull().start, blame(Reason::Volatile, touch));
        }
        if !self.untouched.is_empty() {
            self.find_overwritten(kernel, variant, footprint);
        }
        if let Some(cause) = &footprint.unknown_writes {
            let culprit = Culprit::Instruction(kernel.name.clone(), Arc::new(cause.clone()));
            return self.write_anything(work, &Why { reason: Reason::UnknownWrite, culprit });
        }
        if let Some(reachable) = footprint.reachable_writes.first() {
            let touch =
                Touch { region: StridedRange::contiguous(reachable.range.clone()), via: reachable.via, bounded: false };
            return self.write_anything(work, &blame(Reason::KernelMayWrite, &touch));
        }
        for touch in &footprint.writes {
            let sure = touch.bounded && footprint.sure_writes.iter().any(|sure| sure.via == touch.via);
            let why = blame(if sure { Reason::KernelWrote } else { Reason::KernelMayWrite }, touch);
            let (region, hull) = (touch.region, touch.region.hull());
            let sparse = (hull.end - hull.start) / region.run_count() >= region.run_bytes() + SHORTEST_GAP;
            runs(region, if sparse { MOST_RUNS } else { 1 }).for_each(|range| self.write(work, range, &why));
        }
        for table in tables {
            match self.tables.iter_mut().find(|known| known.0 == table && known.1.stream == work.stream) {
                Some(known) => known.1 = work,
                None => self.tables.push((table, work)),
            }
        }
    }

    /// Counts the uploads that the launch surely writes over from end to end, and cannot read.
    fn find_overwritten(&mut self, kernel: &Kernel, variant: &Variant, footprint: &Footprint) {
        if footprint.unknown_reads.is_some() || !footprint.reachable_reads.is_empty() {
            return self.untouched.clear();
        }
        footprint.reads.iter().for_each(|touch| self.untouched.remove(touch.region.hull()));
        for touch in footprint.sure_writes.iter().filter(|touch| touch.region.run_count() == 1) {
            for (range, upload) in self.untouched.within(touch.region.hull()) {
                if range == upload.range {
                    let bytes = range.end - range.start;
                    self.ledger.count_overwritten(upload.account, &kernel.name, argument(variant, touch), bytes);
                }
            }
            self.untouched.remove(touch.region.hull());
        }
    }

    /// What the simulator is to check a launch against, which is about to be queued as `work`.
    pub fn predict(&mut self, work: Stamp, kernel: &Kernel, launch: &Launch<'_>) -> Prediction {
        self.settle();
        let mut prediction = Prediction::default();
        let alone = kernel.code().is_some_and(|code| code.variants.len() == 1);
        let located = self.registry.bases.contains_key(&(kernel.binary.id, kernel.device));
        // A later call may yet change its tables, and a prediction cannot be taken back.
        let tables = Some(work).filter(|_| !self.timeline.may_be_overtaken(work.stream));
        self.footprints(kernel, launch, (tables, self.allocations.epoch()), &mut |_, variant, footprint, _| {
            let regions = |touches: &[Touch]| touches.iter().map(|touch| touch.region).collect::<Vec<_>>();
            let all_runs = |region| runs(region, MOST_PREDICTED_RUNS);
            prediction.may_read.extend(footprint.reads.iter().map(|touch| touch.region.hull()));
            prediction.may_write.extend(regions(&footprint.writes).into_iter().flat_map(all_runs));
            let sure = regions(&footprint.sure_writes).into_iter();
            let sure = sure.filter(|region| alone && region.run_count() <= MOST_PREDICTED_RUNS);
            prediction.surely_written.extend(sure.flat_map(all_runs));
            prediction.may_read.extend(footprint.reachable_reads.iter().map(|it| it.range.clone()));
            prediction.may_write.extend(footprint.reachable_writes.iter().map(|it| it.range.clone()));
            // Variables whose place is not known are left out of a footprint.
            let unplaced = variant.effects().variables.iter().filter(|_| !located || variant.object.image().is_none());
            let unplaced = unplaced.fold(Usage::empty(), |all, variable| all | variable.usage);
            prediction.unknown_reads |= footprint.unknown_reads.is_some() || !unplaced.is_empty();
            prediction.unknown_writes |= footprint.unknown_writes.is_some() || !(unplaced - Usage::READ).is_empty();
        });
        prediction
    }

    /// The warning for a launch whose atomic the hardware would drop. There is at most one for each kernel.
    pub fn dropped_atomic(&mut self, kernel: &Kernel, launch: &Launch<'_>) -> Option<String> {
        let processor = target_of(kernel.device)?.processor;
        let at_risk = |site: &AtomicSite| drops_atomic(processor, site.operation, site.ty, Backing::FineRemote);
        let mut variants = kernel.code().into_iter().flat_map(|code| &code.variants);
        let (risky, mut warning) = (variants.any(|variant| variant.effects().atomics.iter().any(at_risk)), None);
        if risky {
            self.footprints(kernel, launch, (None, self.allocations.epoch()), &mut |model, variant, footprint, _| {
                let backing = |address| match model.allocations.at(address) {
                    Some(found) if found.backing == Backing::FineDevice && found.device != kernel.device => {
                        Backing::FineRemote
                    }
                    found => found.map_or(Backing::Coarse, |found| found.backing),
                };
                let sites = &variant.effects().atomics;
                let dropped =
                    analysis::dropped_atomic(variant.kernel(), processor, sites, launch.args, footprint, &backing);
                warning = warning.take().or(dropped.map(|dropped| dropped.to_string()));
            });
        }
        kernel.atomics_settled.store(!risky || warning.is_some(), Ordering::Relaxed);
        warning
    }
}
