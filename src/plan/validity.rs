//! Where each byte of a mirrored region is valid, and what has to move before it is used.

use std::ops::Range;

use super::demand::{Demand, Use};
use super::extent::Extent;
use super::history::Expectation;
use super::reason::Reason;
use super::skip;
use super::spans::Spans;
use super::state::{ByteState, Places};

/// What is done for one range, and why.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Step {
    /// Offsets in the region.
    pub range: Range<u64>,
    /// The decision; [`Reason::action`] says what to do.
    pub reason: Reason,
    /// For a copy, a guess at how much it would change.
    pub expectation: Expectation,
}

/// The state of every byte of one region.
#[derive(Debug, Clone)]
pub struct Validity(Spans<ByteState>);

impl Validity {
    /// `size` bytes in one state.
    pub fn new(size: u64, state: ByteState) -> Self {
        let mut spans = Spans::new();
        spans.insert(0..size, state);
        Self(spans)
    }

    /// The states within `range`, in order.
    pub fn within(&self, range: Range<u64>) -> impl Iterator<Item = (Range<u64>, ByteState)> {
        self.0.within(range).map(|(range, state)| (range, *state))
    }

    /// Whether every byte of `range` passes `test`.
    pub fn all(&self, range: Range<u64>, test: impl Fn(ByteState) -> bool) -> bool {
        self.within(range).all(|(_, state)| test(state))
    }

    /// Appends what the device needs before work does this to `range`.
    pub fn plan_for_device(&self, range: Range<u64>, usage: Use, steps: &mut Vec<Step>) {
        for (range, state) in self.within(range) {
            let needed = if state.zero {
                Reason::ZeroedOnDevice
            } else if usage.contains(Use::READ) {
                Reason::MayBeRead
            } else {
                Reason::MayBePartlyWritten
            };
            let skipped = skip::resident(state).or(skip::undefined_upload(state)).or(skip::overwritten(usage));
            push_step(steps, range, skipped, needed, state);
        }
    }

    /// Appends what the host needs before it looks at `range`.
    pub fn plan_for_host(&self, range: Range<u64>, steps: &mut Vec<Step>) {
        for (range, state) in self.within(range) {
            let needed = if state.zero { Reason::ZeroedOnHost } else { Reason::HostLooks };
            let skipped = skip::host_current(state).or(skip::undefined_download(state));
            push_step(steps, range, skipped, needed, state);
        }
    }

    pub(super) fn set(&mut self, range: Range<u64>, state: ByteState) {
        self.0.insert(range, state);
    }

    /// Records that `place` holds the values of `bytes` too, once the work queued so far has run.
    pub(super) fn arrive(&mut self, bytes: impl Into<Extent>, place: Places) {
        self.change(bytes, |state| if state.is_undefined() { state } else { state.also_in(place) });
    }

    /// Records that the host may have changed `bytes`.
    pub(super) fn host_wrote(&mut self, bytes: impl Into<Extent>) {
        self.change(bytes, |state| {
            // The device never had a zero that it did not fill in.
            let change = if state.valid.contains(Places::DEVICE) || !state.zero {
                Expectation::Unknown
            } else {
                Expectation::Changed
            };
            state.written_in(Places::HOST, change)
        });
    }

    /// Records that work with this demand was queued, after the steps that [`Self::plan_for_device`] asked for.
    pub(super) fn device_wrote(&mut self, demand: &Demand) {
        for (range, usage) in demand.iter().filter(|(_, usage)| usage.writes()) {
            let change = if usage.contains(Use::OVERWRITE) { Expectation::Changed } else { Expectation::Unknown };
            self.change(range, |state| state.written_in(Places::DEVICE, change));
        }
    }

    /// Records that work which names none of `range` could have written it. Values that the device does not hold yet
    /// are newer than that work, and stay.
    pub(super) fn doubt(&mut self, range: Range<u64>) {
        self.change(range, |state| {
            let device_decides = state.valid.contains(Places::DEVICE) || state.is_undefined();
            if device_decides { state.written_in(Places::DEVICE, Expectation::Unchanged) } else { state }
        });
    }

    fn change(&mut self, bytes: impl Into<Extent>, change: impl Fn(ByteState) -> ByteState) {
        self.0.update_rows(bytes.into(), |old| old.map(|old| change(*old)));
    }
}

fn push_step(steps: &mut Vec<Step>, range: Range<u64>, skipped: Option<Reason>, needed: Reason, state: ByteState) {
    let reason = skipped.unwrap_or(needed);
    let expectation = if skipped.is_some() { Expectation::Unchanged } else { state.stale_copy };
    match steps.last_mut() {
        Some(last) if last.range.end == range.start && last.reason == reason && last.expectation == expectation => {
            last.range.end = range.end;
        }
        _ => steps.push(Step { range, reason, expectation }),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::plan::Action;
    use crate::plan::spans::tests::{SIZE, range, seeded};

    #[derive(Debug, Clone)]
    enum Event {
        HostReads(Range<u64>),
        HostWrites(Range<u64>),
        Zero(Range<u64>),
        Discard(Range<u64>),
        /// Work, and whether a store that may happen does.
        Work(Range<u64>, Use, bool),
        Reach(Range<u64>, bool),
    }

    fn event() -> impl Strategy<Value = Event> {
        let usage = prop::sample::select(vec![Use::READ, Use::WRITE, Use::OVERWRITE, Use::all()]);
        prop_oneof![
            range().prop_map(Event::HostReads),
            range().prop_map(Event::HostWrites),
            range().prop_map(Event::Zero),
            range().prop_map(Event::Discard),
            (range(), usage, any::<bool>()).prop_map(|(range, usage, stores)| Event::Work(range, usage, stores)),
            (range(), any::<bool>()).prop_map(|(range, stores)| Event::Reach(range, stores)),
        ]
    }

    /// Two real arrays that follow the plan, beside the one array that the program believes in.
    struct Sides {
        validity: Validity,
        host: Vec<u32>,
        device: Vec<u32>,
        truth: Vec<Option<u32>>,
    }

    impl Sides {
        fn carry_out(&mut self, steps: Vec<Step>) {
            for Step { range, reason, .. } in steps {
                let bytes = range.start as usize..range.end as usize;
                match reason.action() {
                    Action::Upload => self.device[bytes.clone()].copy_from_slice(&self.host[bytes]),
                    Action::Download => self.host[bytes.clone()].copy_from_slice(&self.device[bytes]),
                    Action::FillDevice => self.device[bytes].fill(0),
                    Action::FillHost => self.host[bytes].fill(0),
                    _ => continue,
                }
                let to_device = matches!(reason.action(), Action::Upload | Action::FillDevice);
                self.validity.arrive(range, if to_device { Places::DEVICE } else { Places::HOST });
            }
        }

        fn supply_host(&mut self, range: &Range<u64>) {
            let mut steps = Vec::new();
            self.validity.plan_for_host(range.clone(), &mut steps);
            self.carry_out(steps);
            assert_right(&self.host, &self.truth, range);
        }

        fn run_on_device(&mut self, range: &Range<u64>, usage: Use, stored: Option<u32>) {
            let mut steps = Vec::new();
            self.validity.plan_for_device(range.clone(), usage, &mut steps);
            self.carry_out(steps);
            if usage.contains(Use::READ) {
                assert_right(&self.device, &self.truth, range);
            }
            if let Some(value) = stored {
                store(&mut self.device, &mut self.truth, range, value);
            }
        }

        fn reset(&mut self, range: Range<u64>, state: ByteState, value: Option<u32>) {
            self.truth[range.start as usize..range.end as usize].fill(value);
            self.validity.set(range, state);
        }
    }

    fn store(side: &mut [u32], truth: &mut [Option<u32>], range: &Range<u64>, value: u32) {
        side[range.start as usize..range.end as usize].fill(value);
        truth[range.start as usize..range.end as usize].fill(Some(value));
    }

    fn assert_right(side: &[u32], truth: &[Option<u32>], range: &Range<u64>) {
        for at in range.start as usize..range.end as usize {
            assert!(truth[at].is_none_or(|value| value == side[at]), "byte {at}");
        }
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn whoever_looks_sees_the_last_value_written(events in prop::collection::vec(event(), 1..60)) {
            let size = SIZE as usize;
            let validity = Validity::new(SIZE, ByteState::ZERO);
            let mut sides = Sides { validity, host: vec![!0; size], device: vec![!1; size], truth: vec![Some(0); size] };
            for (value, event) in (1..).zip(events) {
                match event {
                    Event::HostReads(range) => sides.supply_host(&range),
                    Event::HostWrites(range) => {
                        store(&mut sides.host, &mut sides.truth, &range, value);
                        sides.validity.host_wrote(range);
                    }
                    Event::Zero(range) => sides.reset(range, ByteState::ZERO, Some(0)),
                    Event::Discard(range) => sides.reset(range, ByteState::UNDEFINED, None),
                    Event::Work(range, usage, stores) => {
                        let stores = usage.contains(Use::OVERWRITE) || usage.writes() && stores;
                        sides.run_on_device(&range, usage, stores.then_some(value));
                        sides.validity.device_wrote(&Demand::of(range, usage));
                    }
                    Event::Reach(range, stores) => {
                        sides.run_on_device(&range, Use::READ | Use::WRITE, stores.then_some(value));
                        sides.validity.doubt(range);
                    }
                }
            }
            sides.supply_host(&(0..SIZE));
        }
    }

    #[test]
    fn a_reached_byte_is_expected_unchanged_until_something_names_it() {
        let mut validity = Validity::new(8, ByteState::only(Places::all(), Expectation::Changed));
        validity.doubt(0..8);
        validity.device_wrote(&Demand::of(2..4, Use::WRITE));
        validity.device_wrote(&Demand::of(4..8, Use::OVERWRITE));
        validity.doubt(0..8);
        let expected: Vec<_> = validity.within(0..8).map(|(_, state)| state.stale_copy).collect();
        assert_eq!(expected, [Expectation::Unchanged, Expectation::Unknown, Expectation::Changed]);
    }
}
