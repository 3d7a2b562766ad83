//! Logs accesses, to check them against the prediction and to find conflicts between threads.

use std::collections::BTreeMap;
use std::ops::Range;

use rustc_hash::FxHashSet;

use super::context::Interrupt;
use super::dispatch::{Accesses, Outcome, Violation, ViolationKind};
use super::launch::Launch;
use super::ranges::{RangeLog, difference};
use super::registers::{ROW, Row, each_lane};
use super::step::Step;
use super::threads::Trial;
use super::window::{Verdict, Window};

#[derive(Default)]
pub(super) struct Watch<'a> {
    /// What was read and what was written, of the memory that predictions cover.
    pub covered: [RangeLog; 2],
    /// By the instruction's address, and whether it wrote.
    violations: BTreeMap<(u32, bool), RangeLog>,
    /// The starts of the regions that were written.
    pub written_regions: FxHashSet<u64>,
    /// Bytes read and written in host memory.
    pub remote_bytes: u64,
    /// Present on one of several threads.
    pub trial: Option<Trial<'a>>,
}

impl<'a> Watch<'a> {
    pub fn on_trial(trial: Trial<'a>) -> Self {
        Self { trial: Some(trial), ..Self::default() }
    }

    /// Decides whether accesses through a new window have to be observed.
    pub fn open(&mut self, window: &mut Window, write: bool) -> Result<(), Interrupt> {
        let violation = window.verdict == Verdict::Violation;
        window.watched = window.logged || window.remote || violation;
        match &self.trial {
            Some(_) if violation => return Err(Interrupt::NeedsOrder),
            Some(trial) => window.watched |= trial.tracks(window, write)?,
            None if write => _ = self.written_regions.insert(window.region),
            None => {}
        }
        Ok(())
    }

    /// Notes an access that is about to happen.
    #[inline]
    pub fn observe(&mut self, window: &Window, step: &Step, range: Range<u64>, write: bool) {
        if let Some(trial) = &mut self.trial {
            trial.observe(window, step, range.clone(), write);
        }
        self.cover(window, step, range, write);
    }

    /// Notes an access of `size` bytes by each of some lanes, at its offset from a start.
    #[inline(never)]
    pub fn observe_lanes(
        &mut self,
        window: &Window,
        step: &Step,
        (start, offsets, lanes): (u64, &Row, u32),
        size: usize,
        write: bool,
    ) {
        let mut run = 0..0;
        for lane in each_lane(lanes.into()) {
            let address = start + u64::from(offsets[lane % ROW]);
            if address > run.end || address < run.start {
                let done = std::mem::replace(&mut run, address..address);
                if !done.is_empty() {
                    self.observe(window, step, done, write);
                }
            }
            run.end = run.end.max(address + size as u64);
        }
        self.observe(window, step, run, write);
    }

    /// The part of [`observe`](Self::observe) that the prediction and the counters need.
    #[inline]
    pub fn cover(&mut self, window: &Window, step: &Step, range: Range<u64>, write: bool) {
        if window.remote {
            self.remote_bytes += range.end - range.start;
        }
        if window.verdict == Verdict::Violation {
            self.violations.entry((step.address, write)).or_default().add(0, range.clone());
        }
        if window.logged {
            self.covered[usize::from(write)].add(step.window, range);
        }
    }

    pub fn report(mut self, launch: &Launch<'_>, outcome: &mut Outcome) {
        outcome.remote_bytes = self.remote_bytes;
        let violation = |kind, ranges, site| Violation { kernel: launch.kernel.name.clone(), kind, ranges, site };
        for ((address, write), mut log) in self.violations {
            let kind = if write { ViolationKind::Write } else { ViolationKind::Read };
            outcome.violations.push(violation(kind, log.settle().into(), Some(launch.site(address.into()))));
        }
        let [read, written] = self.covered.each_mut().map(RangeLog::settle);
        let unwritten = difference(&launch.surely_written, written);
        if outcome.fault.is_none() && !unwritten.is_empty() {
            outcome.violations.push(violation(ViolationKind::Unwritten, unwritten, None));
        }
        if launch.record {
            outcome.accesses = Accesses { read: read.into(), written: written.into() };
        }
    }
}
