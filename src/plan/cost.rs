//! The one cost model: how long a copy takes, and how long confirming does.
//!
//! Each step takes a fixed time and a time for each byte. Both start from a guess and then follow the timings that the
//! engine takes as the program runs. Costs only choose between confirming and copying: no skip rests on them.

use std::thread;
use std::time::Duration;

use serde::{Deserialize, Serialize};

/// More threads than this add no memory bandwidth on a socket.
const MOST_CORES: usize = 8;
/// A thread is worth waking for this many bytes of hashing.
const BYTES_FOR_A_CORE: u64 = 1 << 20;
/// What loading the kernel, allocating its scratch and starting threads is taken to cost.
const SETUP: Duration = Duration::from_micros(1500);
/// Confirming that takes more copies' time than this at best is not tried even now and then.
const HOPELESS: f64 = 1.5;
/// An estimate is the median of this many timings.
const TIMINGS: usize = 5;
/// After the first two copies of a kind, one in this many is timed.
const COPIES_FOR_A_TIMING: u64 = 64;
/// Rates depend on size, through caches and staging, so each power of four from 64 KiB up has its own.
const SIZE_CLASSES: usize = 8;

/// Which way a copy goes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Direction {
    /// From host to device.
    #[default]
    #[serde(rename = "h2d")]
    Upload,
    /// From device to host.
    #[serde(rename = "d2h")]
    Download,
}

/// What the speed of a copy depends on, besides its size. A bare [`Direction`] stands for pinned memory, as mirrors are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Route {
    /// Which way it goes.
    pub direction: Direction,
    /// Whether the runtime has to stage or pin the host's side first.
    pub is_pageable: bool,
}

impl From<Direction> for Route {
    fn from(direction: Direction) -> Self {
        Self { direction, is_pageable: false }
    }
}

impl Route {
    fn index(self) -> usize {
        2 * usize::from(self.is_pageable) + self.direction as usize
    }

    fn reversed(self) -> Self {
        let direction = if self.direction == Direction::Upload { Direction::Download } else { Direction::Upload };
        Self { direction, ..self }
    }
}

/// The latest timings of one thing.
#[derive(Clone, Copy, Debug, Default)]
struct Recent {
    values: [f64; TIMINGS],
    count: usize,
    median: Option<f64>,
}

impl Recent {
    fn record(&mut self, value: f64) {
        self.values[self.count % TIMINGS] = value;
        self.count += 1;
        let mut values = self.values;
        let sorted = &mut values[..self.count.min(TIMINGS)];
        sorted.sort_unstable_by(f64::total_cmp);
        // Noise only adds time, so of two middle values the lower one counts.
        self.median = Some(sorted[(sorted.len() - 1) / 2]);
    }
}

/// The time of one step, in nanoseconds.
#[derive(Clone, Debug)]
struct Step {
    guessed_fixed: f64,
    guessed_per_byte: f64,
    fixed: Recent,
    per_byte: [Recent; SIZE_CLASSES],
    has_timed_rate: bool,
}

fn size_class(bytes: u64) -> usize {
    let class = (bytes >> 16).max(1).ilog2() / 2;
    (class as usize).min(SIZE_CLASSES - 1)
}

impl Step {
    fn new(fixed_nanoseconds: f64, gigabytes_a_second: f64) -> Self {
        Self {
            guessed_fixed: fixed_nanoseconds,
            guessed_per_byte: 1.0 / gigabytes_a_second,
            fixed: Recent::default(),
            per_byte: Default::default(),
            has_timed_rate: false,
        }
    }

    fn fixed(&self) -> f64 {
        self.fixed.median.unwrap_or(self.guessed_fixed)
    }

    /// The rate of the nearest size that has been timed.
    fn per_byte(&self, bytes: u64) -> f64 {
        if !self.has_timed_rate {
            return self.guessed_per_byte;
        }
        let class = size_class(bytes);
        let timed = |class: usize| self.per_byte.get(class)?.median;
        let nearest =
            (0..SIZE_CLASSES).find_map(|away| timed(class + away).or_else(|| timed(class.checked_sub(away)?)));
        nearest.unwrap_or(self.guessed_per_byte)
    }

    fn time(&self, bytes: u64) -> f64 {
        self.fixed() + bytes as f64 * self.per_byte(bytes)
    }

    fn best_time(&self, bytes: u64) -> f64 {
        self.time(bytes).min(self.guessed_fixed + bytes as f64 * self.guessed_per_byte)
    }

    fn is_timed_once(&self, bytes: u64) -> bool {
        self.per_byte[size_class(bytes)].count == 1
    }

    fn record(&mut self, bytes: u64, time: Duration) {
        let time = time.as_nanos() as f64;
        let guessed_for_bytes = bytes as f64 * self.guessed_per_byte;
        // The floors keep a wrong guess of one part from making the other vanish.
        if guessed_for_bytes <= self.guessed_fixed / 4.0 {
            self.fixed.record((time - guessed_for_bytes).max(time / 2.0));
        } else {
            let for_bytes = (time - self.fixed()).max(time / 8.0);
            self.per_byte[size_class(bytes)].record(for_bytes / bytes as f64);
            self.has_timed_rate = true;
        }
    }
}

fn duration(nanoseconds: f64) -> Duration {
    Duration::from_nanos(nanoseconds as u64)
}

/// The cores that affinity and control groups leave to this thread, and so to those that it starts.
fn usable_cores() -> usize {
    thread::available_parallelism().map_or(1, usize::from).min(MOST_CORES)
}

/// What copying and confirming cost on one device.
#[derive(Clone, Debug)]
pub struct Costs {
    modelled: bool,
    cores: usize,
    /// By route.
    link: [Step; 4],
    /// By route, how many copies could have been timed.
    chances: [u64; 4],
    /// Hashing on the host, as the time of one of the threads that share it.
    hashing: Step,
    /// The rest of a comparison: its calls, and the wait for the kernel.
    device_pass: Step,
    setup_spent: Option<Duration>,
}

impl Costs {
    /// Nothing shorter is confirmed, whatever the timings say.
    pub const SMALLEST_CONFIRMED: u64 = 16 << 10;

    /// Costs that follow the timings which they are given, on the cores that the calling thread may use.
    pub fn measured() -> Self {
        Self::measured_on(usable_cores())
    }

    /// Like [`measured`](Self::measured), on this many cores.
    pub fn measured_on(cores: usize) -> Self {
        Self {
            modelled: false,
            cores: cores.clamp(1, MOST_CORES),
            link: std::array::from_fn(|_| Step::new(8_000.0, 25.0)),
            chances: [0; 4],
            hashing: Step::new(0.0, 24.0),
            device_pass: Step::new(30_000.0, 1_000.0),
            setup_spent: None,
        }
    }

    /// The simulator's costs, which ignore timings so that runs repeat exactly. Calls are far cheaper than on any GPU,
    /// so that confirming pays from 16 KiB up and small tests exercise it.
    pub fn stated() -> Self {
        Self {
            modelled: true,
            cores: 1,
            link: std::array::from_fn(|_| Step::new(64.0, 16.0)),
            chances: [0; 4],
            hashing: Step::new(0.0, 64.0),
            device_pass: Step::new(815.0, 1_024.0),
            setup_spent: Some(Duration::ZERO),
        }
    }

    /// Whether the times are stated, not measured.
    pub fn is_modelled(&self) -> bool {
        self.modelled
    }

    /// The timings of a route or, until it has any, of the way back.
    fn link(&self, route: Route) -> &Step {
        let there = &self.link[route.index()];
        let back = &self.link[route.reversed().index()];
        if there.has_timed_rate || !back.has_timed_rate { there } else { back }
    }

    /// How long one copy takes.
    pub fn copy_time(&self, route: impl Into<Route>, bytes: u64) -> Duration {
        duration(self.link(route.into()).time(bytes))
    }

    /// How long it takes to move `bytes` in this many copies, out of a range of `whole` bytes.
    pub fn pieces_time(&self, route: impl Into<Route>, whole: u64, bytes: u64, copies: u64) -> Duration {
        let link = self.link(route.into());
        duration(copies as f64 * link.fixed() + bytes as f64 * link.per_byte(whole))
    }

    /// How long it takes to find the blocks of `bytes` that differ, without moving them, if the host has `hashed` of them
    /// to hash.
    pub fn confirm_time(&self, bytes: u64, hashed: u64) -> Duration {
        self.hashing_time(hashed) + duration(self.device_pass.time(bytes))
    }

    /// Whether confirming `bytes` comes close enough to paying for a try, and so for samples of them to be worth taking.
    /// Timings that are worse than the guesses do not count: they may date from a busy moment, and only a try renews them.
    pub fn could_pay(&self, route: impl Into<Route>, bytes: u64, hashed: u64) -> bool {
        if bytes < Self::SMALLEST_CONFIRMED {
            return false;
        }
        let hashing = self.hashing.best_time(hashed) / self.hashing_threads(hashed) as f64;
        hashing + self.device_pass.best_time(bytes) <= HOPELESS * self.link(route.into()).time(bytes)
    }

    /// How long the host takes to hash `bytes`. A first timing that is worse than the guess does not count, since it
    /// includes waiting for new threads and warming caches.
    pub fn hashing_time(&self, bytes: u64) -> Duration {
        let time =
            if self.hashing.is_timed_once(bytes) { self.hashing.best_time(bytes) } else { self.hashing.time(bytes) };
        duration(time / self.hashing_threads(bytes) as f64)
    }

    /// How many threads share the hashing of `bytes`.
    pub fn hashing_threads(&self, bytes: u64) -> usize {
        ((bytes / BYTES_FOR_A_CORE) as usize).clamp(1, self.cores)
    }

    /// The longest gap between two pieces that is cheaper to copy than to start another copy for.
    pub fn largest_gap(&self) -> u64 {
        let gap = |link: &Step| (link.fixed() / link.per_byte(u64::MAX)) as u64;
        let timed = self.link.iter().filter(|link| link.has_timed_rate);
        timed.map(gap).min().unwrap_or_else(|| gap(&self.link[0]))
    }

    /// What the next comparison is expected to cost on top, for being the first.
    pub fn setup_time(&self) -> Duration {
        if self.setup_spent.is_some() { Duration::ZERO } else { SETUP }
    }

    /// What getting ready to compare has cost. No comparison's own time includes it.
    pub fn setup_spent(&self) -> Duration {
        self.setup_spent.unwrap_or_default()
    }

    /// Whether the time of such a copy rests on one timing, which may be that of a slow first call.
    pub fn is_timed_once(&self, route: impl Into<Route>, bytes: u64) -> bool {
        self.link[route.into().index()].is_timed_once(bytes)
    }

    /// Whether to time this copy, which may take an extra call to wait for the work before it.
    pub fn wants_timing(&mut self, route: impl Into<Route>, bytes: u64) -> bool {
        let index = route.into().index();
        self.chances[index] += 1;
        let is_new = self.link[index].per_byte[size_class(bytes)].count < 2;
        !self.modelled && (is_new || self.chances[index].is_multiple_of(COPIES_FOR_A_TIMING))
    }

    /// Takes the timing of a copy that waited for nothing else.
    pub fn record_copy(&mut self, route: impl Into<Route>, bytes: u64, time: Duration) {
        if !self.modelled {
            self.link[route.into().index()].record(bytes, time);
        }
    }

    /// Takes the timing of the host's part of a comparison.
    pub fn record_hashing(&mut self, bytes: u64, time: Duration) {
        if !self.modelled && bytes >= Self::SMALLEST_CONFIRMED {
            let threads = self.hashing_threads(bytes) as u32;
            self.hashing.record(bytes, time * threads);
        }
    }

    /// Takes the timing of the rest of a comparison.
    pub fn record_device_pass(&mut self, bytes: u64, time: Duration) {
        if !self.modelled {
            self.device_pass.record(bytes, time);
        }
    }

    /// Counts the cores again, since a program may bind its threads after its first call.
    pub fn recount_cores(&mut self) {
        if !self.modelled {
            self.cores = usable_cores();
        }
    }

    /// Takes the timing of getting ready to compare.
    pub fn record_setup(&mut self, time: Duration) {
        if !self.modelled {
            self.setup_spent = Some(self.setup_spent() + time);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Direction::{Download, Upload};
    use super::*;

    const MIB: u64 = 1 << 20;

    fn micros(time: Duration) -> u64 {
        (time.as_secs_f64() * 1e6).round() as u64
    }

    #[test]
    fn stated_confirming_pays_from_16_kib_up() {
        let costs = Costs::stated();
        let pays = |bytes| costs.confirm_time(bytes, bytes) < costs.copy_time(Upload, bytes);
        assert!(!pays(4096) && !pays((16 << 10) - 64));
        assert!(pays(16 << 10) && pays(MIB) && pays(1 << 40));
        assert!(costs.confirm_time(MIB, 0) < costs.confirm_time(MIB, MIB));
        assert_eq!(costs.largest_gap(), 1024);
    }

    #[test]
    fn stated_costs_ignore_timings() {
        let mut costs = Costs::stated();
        let second = Duration::from_secs(1);
        costs.record_copy(Upload, MIB, second);
        costs.record_hashing(MIB, second);
        costs.record_device_pass(MIB, second);
        costs.record_setup(second);
        assert_eq!(format!("{costs:?}"), format!("{:?}", Costs::stated()));
    }

    #[test]
    fn a_slow_first_call_and_a_later_outlier_are_forgotten() {
        let mut costs = Costs::measured_on(2);
        costs.record_copy(Upload, 4 * MIB, Duration::from_millis(90));
        assert!(costs.is_timed_once(Upload, 4 * MIB));
        for time in [350, 350, 20_000, 350, 350, 350] {
            costs.record_copy(Upload, 4 * MIB, Duration::from_micros(time));
            assert_eq!(micros(costs.copy_time(Upload, 4 * MIB)), 350);
        }
    }

    #[test]
    fn an_untimed_route_goes_by_the_way_back_but_not_by_other_memory() {
        let mut costs = Costs::measured_on(2);
        let pageable = Route { direction: Upload, is_pageable: true };
        let guess = costs.copy_time(pageable, MIB);
        costs.record_copy(Download, MIB, Duration::from_micros(500));
        assert_eq!(micros(costs.copy_time(Upload, MIB)), 500);
        assert_eq!(costs.copy_time(pageable, MIB), guess);
        costs.record_copy(Upload, MIB, Duration::from_micros(700));
        assert_eq!(micros(costs.copy_time(Upload, MIB)), 700);
    }

    #[test]
    fn the_first_two_copies_are_timed_and_then_a_few() {
        let mut costs = Costs::measured_on(2);
        let mut timed = Vec::new();
        for copy in 1..=130 {
            if costs.wants_timing(Upload, MIB) {
                costs.record_copy(Upload, MIB, Duration::from_micros(50));
                timed.push(copy);
            }
        }
        assert_eq!(timed, [1, 2, 64, 128]);
        assert!(costs.wants_timing(Upload, 64 * MIB) && !Costs::stated().wants_timing(Upload, MIB));
    }

    #[test]
    fn a_cold_first_hash_gets_a_second_try() {
        let mut costs = Costs::measured_on(2);
        let guess = costs.hashing_time(4 * MIB);
        costs.record_hashing(4 * MIB, Duration::from_micros(400));
        assert_eq!(costs.hashing_time(4 * MIB), guess);
        costs.record_hashing(4 * MIB, Duration::from_micros(300));
        assert_eq!(micros(costs.hashing_time(4 * MIB)), 300);
    }

    #[test]
    fn a_lasting_change_is_followed() {
        let mut costs = Costs::measured_on(2);
        for time in [100, 100, 100, 100, 100, 400, 400, 400] {
            costs.record_hashing(4 * MIB, Duration::from_micros(time));
        }
        assert_eq!(micros(costs.hashing_time(4 * MIB)), 400);
    }

    #[test]
    fn short_copies_give_the_latency_and_long_ones_the_rate() {
        let mut costs = Costs::measured_on(1);
        for direction in [Upload, Download] {
            costs.record_copy(direction, 0, Duration::from_micros(20));
            costs.record_copy(direction, 10_000_000, Duration::from_micros(1_020));
        }
        assert_eq!(micros(costs.copy_time(Upload, 100_000_000)), 10_020);
        assert_eq!(micros(costs.pieces_time(Upload, 10_000_000, 1_000_000, 5)), 200);
        assert!(costs.largest_gap().abs_diff(200_000) <= 1);
    }

    #[test]
    fn cores_share_only_long_ranges() {
        let one = Costs::measured_on(1);
        let four = Costs::measured_on(4);
        assert_eq!(one.hashing_time(MIB), four.hashing_time(MIB));
        assert_eq!(micros(one.hashing_time(64 * MIB) / 4), micros(four.hashing_time(64 * MIB)));
    }
}
