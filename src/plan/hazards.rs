//! The work that may still be using some bytes.

use std::ops::Range;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::demand::{Demand, Use};
use super::extent::Extent;
use super::order::{Order, Stamp, StreamId};
use super::reason::Reason;
use super::spans::Spans;

/// With more spans than this, all work is taken to use every byte between them. That can only add waits.
const MOST_SPANS: usize = 1 << 16;

/// With more streams than this, a summary of their work costs more than it saves.
const MOST_SUMMARISED: usize = 8;

/// The last work of each of some streams.
pub type Stamps = SmallVec<[Stamp; 1]>;

/// The last of each stream's work, in the order of the streams.
pub fn last_of_each(work: impl Iterator<Item = Stamp>) -> Stamps {
    let mut last = Stamps::new();
    for work in work {
        keep_last(&mut last, work);
    }
    last
}

fn keep_last(last: &mut Stamps, work: Stamp) {
    match last.binary_search_by_key(&work.stream, |last| last.stream) {
        Ok(index) => last[index].position = last[index].position.max(work.position),
        Err(index) => last.insert(index, work),
    }
}

/// For each byte, the last work of each stream that uses it in one way.
#[derive(Debug, Clone)]
pub struct Unfinished {
    spans: Spans<Stamps>,
    /// No unfinished work in `spans` is later than this. It is given up once it has too many streams.
    latest: Option<Stamps>,
}

impl Default for Unfinished {
    fn default() -> Self {
        Self { spans: Spans::new(), latest: Some(Stamps::new()) }
    }
}

impl Unfinished {
    /// Records that `work` uses `bytes`. Records may come in any order.
    pub fn add(&mut self, bytes: impl Into<Extent>, work: Stamp, order: &Order) {
        let with_work = |earlier: &[Stamp]| match earlier {
            [only] if only.stream == work.stream && only.position <= work.position => Stamps::from_buf([work]),
            _ => last_of_each(earlier.iter().copied().filter(|earlier| !order.is_finished(*earlier)).chain([work])),
        };
        self.latest = self.latest.as_deref().map(with_work).filter(|latest| latest.len() <= MOST_SUMMARISED);
        self.spans.update_rows(bytes.into(), |old| Some(with_work(old.map_or(&[], |old| old))));
        if self.spans.len() > MOST_SPANS {
            let hull = self.spans.hull();
            let all = self.pending(hull.clone(), order);
            self.spans.insert(hull, all);
        }
    }

    /// For each stream, its last work that uses some byte of `range`, unless `ignore` holds for it.
    pub fn last(&self, range: Range<u64>, ignore: impl Fn(Stamp) -> bool) -> Stamps {
        self.last_in([range].into_iter(), ignore)
    }

    /// The same for several ranges. `ignore` holds for finished work, and for all that is earlier than any it holds for.
    pub fn last_in(&self, ranges: impl Iterator<Item = Range<u64>>, ignore: impl Fn(Stamp) -> bool) -> Stamps {
        let is_wanted = |work: &&Stamp| !ignore(**work);
        let mut found = Stamps::new();
        let mut spans = ranges.flat_map(|range| self.spans.within(range));
        // The rows of a grid mostly have the same work, so the first row ends the search.
        while !self.latest.as_ref().is_some_and(|latest| latest.iter().filter(is_wanted).eq(&found))
            && let Some((_, stamps)) = spans.next()
        {
            for work in stamps.iter().filter(is_wanted) {
                keep_last(&mut found, *work);
            }
        }
        found
    }

    /// The same for work that the host has not seen finish.
    pub fn pending(&self, range: Range<u64>, order: &Order) -> Stamps {
        self.last(range, |work| order.is_finished(work))
    }

    /// Drops the records of `range`, whose work has finished or has been superseded.
    pub fn clear(&mut self, range: Range<u64>) {
        self.spans.remove(range);
    }
}

/// Earlier work that new work has to follow.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Hazard {
    /// The earlier work.
    pub work: Stamp,
    /// How the two conflict.
    pub reason: Reason,
}

impl Hazard {
    /// The hazard between two uses of one byte, of which at least one writes.
    pub fn between(work: Stamp, earlier: Use, later: Use) -> Self {
        let reason = if !earlier.writes() {
            Reason::WriteAfterRead
        } else if later.contains(Use::READ) {
            Reason::ReadAfterWrite
        } else {
            Reason::WriteAfterWrite
        };
        Self { work, reason }
    }
}

/// The work that reads and that writes some device memory.
#[derive(Debug, Clone, Default)]
pub struct Hazards {
    /// Whatever has to follow a read has to follow a write too, so work that does both is only here.
    writes: Unfinished,
    /// By stream, since any number may read one byte, and only a write needs to look at them.
    reads: FxHashMap<StreamId, Unfinished>,
}

impl Hazards {
    /// Records that `work`, which is queued, does this to `bytes`.
    pub fn add(&mut self, bytes: impl Into<Extent>, usage: Use, work: Stamp, order: &Order) {
        let unfinished = if usage.writes() { &mut self.writes } else { self.reads.entry(work.stream).or_default() };
        unfinished.add(bytes, work, order);
    }

    /// The work that conflicts with this use of `range`, unless `ignore` holds for it.
    pub fn conflicts(
        &self,
        range: Range<u64>,
        usage: Use,
        ignore: impl Fn(Stamp) -> bool,
        found: &mut impl Extend<Hazard>,
    ) {
        let writers = self.writes.last(range.clone(), &ignore);
        found.extend(writers.into_iter().map(|work| Hazard::between(work, Use::WRITE, usage)));
        if usage.writes() {
            let readers = self.reads.values().flat_map(|reads| reads.last(range.clone(), &ignore));
            found.extend(readers.map(|work| Hazard::between(work, Use::READ, usage)));
        }
    }

    /// Drops the records of the bytes that work with this demand writes, and was ordered after. Whatever would have to
    /// follow them has to follow that work.
    pub fn supersede(&mut self, demand: &Demand) {
        for range in demand.written() {
            self.writes.clear(range.clone());
            self.reads.retain(|_, reads| {
                reads.clear(range.clone());
                !reads.spans.is_empty()
            });
        }
        if self.reads.is_empty() && self.reads.capacity() > 16 {
            self.reads = FxHashMap::default();
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::plan::order::tests::four_streams;
    use crate::plan::spans::tests::{range, seeded};
    use crate::plan::{overlap, skip};

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn the_last_conflicting_work_of_each_stream_is_found_whatever_the_order_of_records(
            records in prop::collection::vec((range(), any::<bool>(), 0..2u32, 1..50u64), 0..40),
            asked in range(),
            writes in any::<bool>(),
        ) {
            let usage_of = |writes| if writes { Use::WRITE } else { Use::READ };
            let order = four_streams();
            let mut hazards = Hazards::default();
            for (range, writes, stream, position) in records.clone() {
                hazards.add(range, usage_of(writes), Stamp { stream, position }, &order);
            }
            let mut found = Vec::new();
            hazards.conflicts(asked.clone(), usage_of(writes), |_| false, &mut found);
            for stream in 0..2 {
                let conflicting = records.iter().filter(|record| {
                    record.2 == stream
                        && overlap(&record.0, &asked)
                        && !skip::independent(usage_of(record.1), usage_of(writes))
                });
                let last = found.iter().filter(|hazard| hazard.work.stream == stream).map(|hazard| hazard.work.position);
                prop_assert_eq!(last.max(), conflicting.map(|record| record.3).max());
            }
        }
    }

    #[test]
    fn too_many_records_become_one_that_covers_them() {
        let order = four_streams();
        let mut unfinished = Unfinished::default();
        let count = MOST_SPANS as u64 + 1;
        for position in 1..=count {
            unfinished.add(2 * position..2 * position + 1, Stamp { stream: 0, position }, &order);
        }
        assert_eq!(unfinished.spans.len(), 1);
        assert_eq!(*unfinished.pending(2..3, &order), [Stamp { stream: 0, position: count }]);
    }
}
