//! Whether comparing is cheaper than copying, from the rates that this process has measured.

use std::time::Duration;

use crate::report::Direction;

/// What any transfer costs before its first byte, in nanoseconds. These four are estimates for ROCm, not measured.
const TRANSFER: f64 = 8_000.0;
/// What waiting on an idle stream, or recording an event, costs.
const SKIP: f64 = 2_000.0;
/// What a stream callback costs.
const CALLBACK: f64 = 30_000.0;
/// What keeping track of one more row costs.
const ROW: f64 = 100.0;
/// Nanoseconds a byte until the link has been measured: 25 GB/s.
const ASSUMED_LINK: f64 = 0.04;
/// Shorter copies say more about latency than about rate.
pub const SMALLEST_MEASURED: u64 = 256 << 10;
/// A copy is never cut into more pieces than about this.
const MOST_PIECES: u64 = 1 << 14;

/// What a copy that saves everything earns. One that saves nothing costs at least 1.
pub const WHOLE_GAIN: i16 = 16;

/// What the cost of a copy depends on.
#[derive(Clone, Copy, Debug)]
pub struct Route {
    pub direction: Direction,
    pub pinned: bool,
    /// The bytes have to be delivered by a stream callback.
    pub deferred: bool,
    /// How many rows follow a gap.
    pub gaps: u32,
}

/// What became of a copy that went through its shadow.
#[derive(Clone, Copy, Debug, Default)]
pub struct Outcome {
    pub requested: u64,
    pub compared: u64,
    pub moved: u64,
    pub pieces: u64,
}

#[derive(Debug, Default)]
pub struct Costs {
    /// Only bytes count, so that results do not depend on timing.
    pub timeless: bool,
    /// Nanoseconds a byte, by direction and by whether the host's memory is pinned.
    link: [[Option<f64>; 2]; 2],
    compare: Option<f64>,
    chances: u64,
}

/// Noise only ever adds time, so a faster sample counts at once and a slower one little.
fn learn(rate: &mut Option<f64>, bytes: u64, time: Duration) {
    if bytes >= SMALLEST_MEASURED {
        let sample = time.as_nanos() as f64 / bytes as f64;
        *rate = Some(rate.map_or(sample, |old| sample.min(old + (sample - old) / 8.0)));
    }
}

impl Costs {
    /// Whether to time a copy that has the link to itself: the first few, and then a few of the rest.
    pub fn wants_timing(&mut self, bytes: u64) -> bool {
        self.chances += u64::from(bytes >= SMALLEST_MEASURED);
        !self.timeless && bytes >= SMALLEST_MEASURED && (self.chances <= 16 || self.chances.is_multiple_of(17))
    }

    pub fn measured_copy(&mut self, route: Route, bytes: u64, time: Duration) {
        learn(&mut self.link[route.direction as usize][usize::from(route.pinned)], bytes, time);
    }

    pub fn measured_compare(&mut self, bytes: u64, time: Duration) {
        learn(&mut self.compare, bytes, time);
    }

    fn link(&self, route: Route) -> f64 {
        self.link[route.direction as usize][usize::from(route.pinned)].unwrap_or(ASSUMED_LINK)
    }

    /// The first rest of a range that did not pay, as a power of 4. A fresh shadow costs page faults, which only real time
    /// shows.
    pub fn first_rest(&self) -> u8 {
        if self.timeless { 1 } else { 3 }
    }

    /// How many equal bytes between two changed pieces are cheaper to send than to leave out.
    pub fn gap(&self, route: Route, length: u64) -> u64 {
        let cheaper = if self.timeless { 0 } else { (TRANSFER / self.link(route)) as u64 };
        cheaper.max(length / MOST_PIECES).max(256)
    }

    /// Whether skipping all of such a copy would save time.
    pub fn is_worth_trying(&self, route: Route, length: u64) -> bool {
        self.gain(route, Outcome { requested: length, compared: length, ..Outcome::default() }) > 0
    }

    /// The time saved, in sixteenths of the plain copy's.
    pub fn gain(&self, route: Route, outcome: Outcome) -> i16 {
        let Outcome { requested, compared, moved, pieces } = outcome;
        let share = if self.timeless {
            1.0 - moved as f64 / requested as f64
        } else {
            let (link, memory) = (self.link(route), self.compare.unwrap_or(0.0));
            let fixed = f64::from(route.gaps) * ROW + if route.deferred { CALLBACK } else { SKIP };
            let spent = fixed + (compared + moved) as f64 * memory + pieces as f64 * TRANSFER + moved as f64 * link;
            1.0 - spent / (TRANSFER + requested as f64 * link)
        };
        (share.max(-1.0) * f64::from(WHOLE_GAIN)).round() as i16 - 1
    }
}
