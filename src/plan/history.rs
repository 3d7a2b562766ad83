//! The choice between confirming a range and copying it. Everything here is a guess, and no skip rests on it.

use std::hash::BuildHasher;
use std::hint::black_box;
use std::ops::RangeInclusive;
use std::time::Duration;

use rustc_hash::FxBuildHasher;

use super::cost::{Costs, Route};

/// The share of its copies' time that a range may lose on trying to confirm them.
const SHARE_FOR_TRIES: f64 = 0.01;
/// Measured times are noisy, so confirming has to promise to take at most this share of a copy's time.
const CLEAR_WIN: f64 = 0.85;
/// How many copies' time of past gains or losses is remembered.
const MEMORY: f64 = 3.0;

const CACHE_LINE: usize = 64;
const PLACES: usize = 16;
/// One changed word makes its whole block move, so a place is as near to a block as the range can afford.
const BYTES_AT_A_PLACE: RangeInclusive<usize> = 32..=1024;
/// A range affords one byte at each place for this many of its own.
const BYTES_FOR_A_SAMPLED_BYTE: usize = 8192;

/// How bytes that no proof covers get to the other side.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tier {
    /// Compare digests, and move the blocks that differ.
    Confirm,
    /// Move everything.
    Copy,
}

/// A guess at whether the two sides of a range differ.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Expectation {
    /// Little or nothing differs.
    Unchanged,
    /// Some of it may differ.
    Unknown,
    /// Most of it differs.
    Changed,
}

/// How many bytes of a range the host has to hash for a comparison.
#[derive(Clone, Copy, Debug)]
pub struct Unhashed {
    /// For this one.
    pub now: u64,
    /// For each that follows it, at a guess. That is less if the digests are kept.
    pub later: u64,
}

impl Unhashed {
    /// For a range whose digests are not kept.
    pub fn each_time(bytes: u64) -> Self {
        Self { now: bytes, later: bytes }
    }
}

/// What came of choosing [`Tier::Confirm`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// The sides were compared.
    Compared {
        /// How long that took.
        elapsed: Duration,
        /// The bytes that then had to move.
        moved: u64,
        /// The copies that moved them.
        copies: u64,
    },
    /// The device gave no answer, so everything was copied.
    Unanswered,
}

/// How confirming has fared on one range in one direction.
///
/// It is an account of time. Gains and losses are booked to it, and so is a hundredth of every copy that could have been
/// confirmed. A range in debt is copied, so one that always loses costs about 1%, and is still tried again.
#[derive(Clone, Copy, Debug, Default)]
pub struct History {
    /// In seconds.
    balance: f64,
    /// The seconds that confirming would have saved while it was not set up, since the range last looked changed.
    forgone: f64,
    copied_for_timing: bool,
}

impl History {
    /// Chooses the tier for one transfer. Only [`Tier::Confirm`] has an outcome to [`record`](Self::record).
    pub fn choose(
        &mut self,
        costs: &Costs,
        route: impl Into<Route>,
        bytes: u64,
        expectation: Expectation,
        unhashed: Unhashed,
    ) -> Tier {
        if bytes < Costs::SMALLEST_CONFIRMED || expectation == Expectation::Changed {
            return Tier::Copy;
        }
        let route = route.into();
        if !self.copied_for_timing && costs.is_timed_once(route, bytes) {
            self.copied_for_timing = true;
            return Tier::Copy;
        }
        let copy = costs.copy_time(route, bytes).as_secs_f64();
        let confirm = costs.confirm_time(bytes, unhashed.now).as_secs_f64();
        let confirm_later = costs.confirm_time(bytes, unhashed.later).as_secs_f64();
        let setup = costs.setup_time().as_secs_f64();
        let is_promising = |time: f64| costs.is_modelled() || time <= CLEAR_WIN * copy;
        let looks_unchanged = expectation == Expectation::Unchanged;
        if is_promising(confirm_later) {
            // An outlay that only later comparisons pay back waits until doing without it has cost as much.
            let outlay = if is_promising(confirm) { setup } else { setup + confirm };
            self.forgone += (copy - confirm_later).max(0.0);
            let kept = costs.hashing_time(bytes - unhashed.now).as_secs_f64();
            // It may owe one copy, counting what this try could lose.
            let overdraft = if looks_unchanged { (copy - confirm_later).max(0.0) + kept } else { 0.0 };
            if self.forgone >= outlay && self.balance + overdraft >= 0.0 {
                return Tier::Confirm;
            }
        }
        // What speaks against it may be a guess or date from a busy moment, and only a try renews that.
        let is_only_too_slow = looks_unchanged && !is_promising(confirm_later);
        let stake = if is_only_too_slow { confirm - CLEAR_WIN * copy } else { confirm };
        if self.balance >= stake + setup && costs.could_pay(route, bytes, unhashed.now) {
            return Tier::Confirm;
        }
        if !looks_unchanged {
            // Moving the changed blocks might have taken all of the gain.
            self.forgone = 0.0;
        }
        self.balance = (self.balance + SHARE_FOR_TRIES * copy).min(confirm.max(MEMORY * copy) + setup);
        Tier::Copy
    }

    /// Books what confirming `bytes` came to, and returns the seconds that it saved, which are negative for a loss.
    pub fn record(&mut self, costs: &Costs, route: impl Into<Route>, bytes: u64, outcome: Outcome) -> f64 {
        let route = route.into();
        let copy = costs.copy_time(route, bytes).as_secs_f64();
        let saved = match outcome {
            Outcome::Compared { elapsed, moved, copies } => {
                // Pieces are merged, so they never take longer than the whole.
                let pieces = costs.pieces_time(route, bytes, moved, copies).as_secs_f64().min(copy);
                copy - pieces - elapsed.as_secs_f64()
            }
            Outcome::Unanswered => -(costs.confirm_time(bytes, bytes).as_secs_f64() + copy),
        };
        self.balance = (self.balance + saved).clamp(-MEMORY * copy, MEMORY * copy);
        saved
    }
}

/// A fingerprint of a few places in a range.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sample {
    len: usize,
    places: [u32; PLACES],
}

impl Sample {
    /// Samples `bytes`.
    pub fn of(bytes: &[u8]) -> Self {
        let width = (bytes.len() / BYTES_FOR_A_SAMPLED_BYTE).clamp(*BYTES_AT_A_PLACE.start(), *BYTES_AT_A_PLACE.end());
        let places: [&[u8]; PLACES] = std::array::from_fn(|place| {
            let start = scattered(place as u64, PLACES as u64, bytes.len() as u64) as usize;
            &bytes[start..(start + width).min(bytes.len())]
        });
        // Hashing would take the cache misses one after another. These loads take them together.
        let lines = (0..width).step_by(CACHE_LINE).flat_map(|at| places.iter().filter_map(move |place| place.get(at)));
        black_box(lines.fold(0, |all, byte| all ^ byte));
        let places = places.map(|place| FxBuildHasher.hash_one(place) as u32);
        Self { len: bytes.len(), places }
    }

    /// What to expect of bytes that gave `earlier` when the two sides were last equal.
    pub fn expectation(&self, earlier: &Self) -> Expectation {
        if self.len != earlier.len {
            return Expectation::Unknown;
        }
        let changed = self.places.iter().zip(earlier.places).filter(|(now, before)| **now != *before).count();
        if changed == 0 {
            Expectation::Unchanged
        } else if changed < PLACES * 3 / 4 {
            Expectation::Unknown
        } else {
            Expectation::Changed
        }
    }
}

/// An offset in one of `parts` equal parts of `len` bytes. It differs from part to part, so that the places do not all
/// fall in one column of an array.
fn scattered(part: u64, parts: u64, len: u64) -> u64 {
    const GOLDEN_RATIO: u64 = 0x9e37_79b9_7f4a_7c15;
    let width = len / parts;
    let fraction = (part + 1).wrapping_mul(GOLDEN_RATIO);
    let within = (u128::from(fraction) * u128::from(width)) >> 64;
    part * width + within as u64
}

#[cfg(test)]
mod tests {
    use super::Expectation::{Changed, Unchanged, Unknown};
    use super::*;
    use crate::plan::Direction::Upload;

    const BYTES: u64 = 4 << 20;
    const ALL: Unhashed = Unhashed { now: BYTES, later: BYTES };

    /// Costs on two cores, with a link of this many GB/s.
    fn measured(link: u64) -> Costs {
        let mut costs = Costs::measured_on(2);
        for _ in 0..2 {
            costs.record_copy(Upload, BYTES, Duration::from_nanos(8_000 + BYTES / link));
        }
        costs
    }

    fn set_up(mut costs: Costs) -> Costs {
        costs.record_setup(Duration::ZERO);
        costs
    }

    /// Runs steps in which `moved` bytes differ. Returns how many were confirmed, and the share of time saved.
    fn run(history: &mut History, costs: &Costs, steps: u32, expectation: Expectation, moved: u64) -> (u32, f64) {
        let mut confirmed = 0;
        let mut saved = 0.0;
        for _ in 0..steps {
            if history.choose(costs, Upload, BYTES, expectation, ALL) == Tier::Confirm {
                let elapsed = costs.confirm_time(BYTES, BYTES);
                confirmed += 1;
                saved +=
                    history.record(costs, Upload, BYTES, Outcome::Compared { elapsed, moved, copies: moved.min(1) });
            }
        }
        (confirmed, saved / (costs.copy_time(Upload, BYTES) * steps).as_secs_f64())
    }

    #[test]
    fn short_and_changed_ranges_are_copied() {
        let choose = |bytes, expectation| {
            History::default().choose(&Costs::stated(), Upload, bytes, expectation, Unhashed::each_time(0))
        };
        assert_eq!(choose((16 << 10) - 1, Unchanged), Tier::Copy);
        assert_eq!(choose(BYTES, Changed), Tier::Copy);
        assert_eq!(choose(16 << 10, Unchanged), Tier::Confirm);
        assert_eq!(choose(16 << 10, Unknown), Tier::Confirm);
    }

    #[test]
    fn a_range_that_always_loses_costs_about_one_percent() {
        for expectation in [Unchanged, Unknown] {
            let (confirmed, saved) = run(&mut History::default(), &set_up(measured(12)), 1000, expectation, BYTES);
            assert!(confirmed > 10, "{confirmed}");
            assert!((-0.012..0.0).contains(&saved), "{saved}");
        }
    }

    #[test]
    fn a_range_comes_back_when_it_would_win() {
        let costs = Costs::stated();
        let mut history = History::default();
        run(&mut history, &costs, 500, Unchanged, BYTES);
        run(&mut history, &costs, 30, Unchanged, 0);
        assert_eq!(run(&mut history, &costs, 100, Unchanged, 0).0, 100);
    }

    #[test]
    fn one_wrong_guess_does_not_stop_a_range_that_looks_unchanged() {
        let costs = Costs::stated();
        let mut history = History::default();
        assert_eq!(run(&mut history, &costs, 2, Unknown, BYTES).0, 1);
        assert_eq!(run(&mut history, &costs, 10, Unchanged, 0).0, 10);
    }

    #[test]
    fn a_fast_link_is_tried_only_now_and_then() {
        let costs = set_up(measured(50));
        assert_eq!(run(&mut History::default(), &costs, 30, Unchanged, 0).0, 0);
        for steps in [100, 1000] {
            let (confirmed, saved) = run(&mut History::default(), &costs, steps, Unchanged, 0);
            assert!(confirmed > 0 && saved > -0.01, "{confirmed} {saved}");
        }
    }

    /// Looks at a range on one core beside a fast link, where hashing takes twice as long as a copy. Gives the share of time
    /// saved, when the digests do or do not outlast a step.
    fn look(steps: u32, digests_last: bool) -> f64 {
        let mut costs = set_up(Costs::measured_on(1));
        for _ in 0..2 {
            costs.record_copy(Upload, BYTES, Duration::from_nanos(8_000 + BYTES / 50));
        }
        let mut history = History::default();
        let mut now = BYTES;
        let mut saved = 0.0;
        for _ in 0..steps {
            let tier = history.choose(&costs, Upload, BYTES, Unchanged, Unhashed { now, later: 0 });
            if tier == Tier::Confirm {
                let elapsed = costs.confirm_time(BYTES, now);
                saved += history.record(&costs, Upload, BYTES, Outcome::Compared { elapsed, moved: 0, copies: 0 });
            }
            now = if tier == Tier::Confirm && digests_last { 0 } else { BYTES };
        }
        saved / (costs.copy_time(Upload, BYTES) * steps).as_secs_f64()
    }

    #[test]
    fn digests_that_will_be_kept_are_worth_a_slow_first_comparison() {
        assert_eq!(look(3, true), 0.0);
        assert!(look(100, true) > 0.55, "{}", look(100, true));
    }

    #[test]
    fn digests_that_keep_being_lost_cost_about_one_percent() {
        assert!((-0.013..0.0).contains(&look(1000, false)), "{}", look(1000, false));
    }

    #[test]
    fn a_busy_moment_does_not_end_confirming_for_good() {
        let mut costs = set_up(measured(12));
        for _ in 0..2 {
            costs.record_hashing(BYTES, Duration::from_millis(3));
        }
        let mut history = History::default();
        assert_eq!(run(&mut history, &costs, 100, Unchanged, 0).0, 0);
        assert_eq!(run(&mut history, &costs, 1000, Unchanged, 0).0, 1);
    }

    #[test]
    fn setting_up_waits_until_it_would_have_paid() {
        let costs = measured(12);
        let mut history = History::default();
        assert_eq!(run(&mut history, &costs, 3, Unchanged, 0).0, 0);
        assert!(run(&mut history, &costs, 20, Unchanged, 0).0 > 0);
    }

    #[test]
    fn small_gains_do_not_add_up_to_setting_up_while_changes_show() {
        let costs = measured(25);
        let mut history = History::default();
        for _ in 0..10 {
            assert_eq!(run(&mut history, &costs, 10, Unchanged, 0).0, 0);
            assert_eq!(run(&mut history, &costs, 1, Unknown, 0).0, 0);
        }
        assert!(run(&mut history, &costs, 40, Unchanged, 0).0 > 0);
    }

    #[test]
    fn a_single_timing_is_checked_by_one_more_copy() {
        let mut costs = set_up(Costs::measured_on(2));
        costs.record_copy(Upload, BYTES, Duration::from_secs(1));
        let mut history = History::default();
        assert_eq!(history.choose(&costs, Upload, BYTES, Unchanged, ALL), Tier::Copy);
        assert_eq!(history.choose(&costs, Upload, BYTES, Unchanged, ALL), Tier::Confirm);
    }

    #[test]
    fn a_device_that_does_not_answer_is_left_alone() {
        let costs = Costs::stated();
        let mut history = History::default();
        assert!(history.record(&costs, Upload, BYTES, Outcome::Unanswered) < 0.0);
        assert_eq!(run(&mut history, &costs, 20, Unchanged, 0).0, 0);
    }

    #[test]
    fn samples_tell_how_much_changed() {
        let before = vec![1_u8; 1 << 16];
        let after_changing = |count: usize| {
            let mut after = before.clone();
            after[..count].fill(2);
            Sample::of(&after).expectation(&Sample::of(&before))
        };
        assert_eq!(after_changing(0), Unchanged);
        assert_eq!(after_changing(1 << 10), Unchanged);
        assert_eq!(after_changing(1 << 12), Unknown);
        assert_eq!(after_changing(1 << 15), Unknown);
        assert_eq!(after_changing(1 << 16), Changed);
        assert_eq!(Sample::of(&before[1..]).expectation(&Sample::of(&before)), Unknown);
    }

    #[test]
    fn a_thin_change_to_every_block_counts_as_changed() {
        let before = vec![1_u8; BYTES as usize];
        let mut after = before.clone();
        for index in (0..after.len()).step_by(400) {
            after[index] = 2;
        }
        assert_eq!(Sample::of(&after).expectation(&Sample::of(&before)), Changed);
    }

    #[test]
    fn any_length_can_be_sampled() {
        for len in 0..100 {
            assert_eq!(Sample::of(&vec![7; len]).expectation(&Sample::of(&vec![7; len])), Unchanged);
        }
    }
}
