//! Where the newest value of each byte of a mirrored allocation is.

use std::ops::Range;

use super::{Action, Demand, Reason, Spans, skip};

/// Who holds the newest value of a byte, once the work queued so far has run.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Newest {
    /// Only the host.
    Host,
    /// Only the device.
    Device,
    /// Both sides, equally.
    Both,
    /// Nobody: the byte was discarded or never written, and the two sides may differ.
    Nobody,
    /// The byte is zero. A side that does not hold it yet fills it, with no copy.
    Zero {
        /// The host holds the zero.
        host: bool,
        /// The device holds the zero.
        device: bool,
    },
}

/// What is done for one range, and why.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Step {
    /// Offsets in the allocation.
    pub range: Range<u64>,
    /// The decision; [`Reason::action`] says what to do.
    pub reason: Reason,
}

/// The state of every byte of one mirrored allocation.
#[derive(Debug, Clone)]
pub struct Coherence(Spans<Newest>);

impl Coherence {
    /// `size` bytes in one state.
    pub fn new(size: u64, newest: Newest) -> Self {
        let mut spans = Spans::new();
        spans.insert(0..size, newest);
        Self(spans)
    }

    /// The states within `range`, in order.
    pub fn within(&self, range: Range<u64>) -> impl Iterator<Item = (Range<u64>, Newest)> {
        self.0.within(range).map(|(range, newest)| (range, *newest))
    }

    /// Records that `range` got a new value, or lost it.
    pub fn set(&mut self, range: Range<u64>, newest: Newest) {
        self.0.insert(range, newest);
    }

    /// Appends what the device needs before work with this demand, one step for each run of equal decisions.
    pub fn plan_for_device(&self, demand: &Demand, steps: &mut Vec<Step>) {
        for (range, usage) in demand.iter() {
            for (range, newest) in self.within(range) {
                let needed = if newest == Newest::Host { skip::why_uploaded(usage) } else { Reason::ZeroedOnDevice };
                let reason = skip::resident(newest)
                    .or_else(|| skip::undefined_upload(newest))
                    .or_else(|| skip::overwritten(usage))
                    .unwrap_or(needed);
                push_merged(steps, Step { range, reason });
            }
        }
    }

    /// Appends what the host needs before it looks at `range`.
    pub fn plan_for_host(&self, range: Range<u64>, steps: &mut Vec<Step>) {
        for (range, newest) in self.within(range) {
            let needed = if newest == Newest::Device { Reason::HostLooks } else { Reason::ZeroedOnHost };
            let reason = skip::host_current(newest).or_else(|| skip::undefined_download(newest)).unwrap_or(needed);
            push_merged(steps, Step { range, reason });
        }
    }

    /// Records that the copy or fill `action` was queued for `range`.
    pub fn apply(&mut self, range: Range<u64>, action: Action) {
        self.0.update(range, |old| {
            old.map(|old| match (action, *old) {
                (Action::Upload | Action::Download, _) => Newest::Both,
                (Action::FillDevice, Newest::Zero { host, .. }) => Newest::Zero { host, device: true },
                (Action::FillHost, Newest::Zero { device, .. }) => Newest::Zero { host: true, device },
                (_, old) => old,
            })
        });
    }

    /// Records that work with this demand was queued, after the steps that [`Self::plan_for_device`] asked for.
    pub fn commit(&mut self, demand: &Demand) {
        for range in demand.written() {
            self.set(range, Newest::Device);
        }
    }
}

fn push_merged(steps: &mut Vec<Step>, step: Step) {
    match steps.last_mut() {
        Some(last) if last.range.end == step.range.start && last.reason == step.reason => {
            last.range.end = step.range.end;
        }
        _ => steps.push(step),
    }
}
