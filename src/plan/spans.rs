//! Byte ranges with a value each.

use std::ops::Range;

use rangemap::RangeMap;
use smallvec::SmallVec;

use super::extent::Extent;

/// Once a change has to shift more spans than this, a tree beats a vector. Changes that come in order shift few.
const MOST_SHIFTED: usize = 32;

/// Changing one row by itself costs about as much as passing over this many spans.
const SPANS_PER_ROW: u64 = 8;

type Vector<V> = SmallVec<[(Range<u64>, V); 2]>;

/// The bytes that two ranges share; empty if there are none.
pub fn intersection(a: &Range<u64>, b: &Range<u64>) -> Range<u64> {
    a.start.max(b.start)..a.end.min(b.end)
}

/// The number of bytes in a range.
pub fn length(range: &Range<u64>) -> u64 {
    range.end - range.start
}

/// Whether two ranges share a byte.
pub fn overlap(a: &Range<u64>, b: &Range<u64>) -> bool {
    !intersection(a, b).is_empty()
}

/// A map from disjoint ranges to values. Neighbours with equal values are one span. Two spans need no allocation, and
/// any number costs logarithmic time.
#[derive(Debug, Clone)]
pub struct Spans<V>(Storage<V>);

/// A set of bytes.
pub type RangeSet = Spans<()>;

#[derive(Debug, Clone)]
enum Storage<V> {
    /// Sorted, and none is empty.
    Few(Vector<V>),
    Many(RangeMap<u64, V>),
}

impl<V> Default for Spans<V> {
    fn default() -> Self {
        Self(Storage::Few(Vector::new()))
    }
}

impl<V: Clone + Eq> Spans<V> {
    /// No spans.
    pub fn new() -> Self {
        Self::default()
    }

    /// Whether there are no spans.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The number of spans.
    pub fn len(&self) -> usize {
        match &self.0 {
            Storage::Few(spans) => spans.len(),
            Storage::Many(spans) => spans.len(),
        }
    }

    /// Removes every span.
    pub fn clear(&mut self) {
        *self = Self::default();
    }

    /// Gives every byte of `range` this value.
    pub fn insert(&mut self, range: Range<u64>, value: V) {
        self.assign(range, Some(value));
    }

    /// Leaves the bytes of `range` without a value.
    pub fn remove(&mut self, range: Range<u64>) {
        self.assign(range, None);
    }

    /// Replaces the value of each byte of `range`, or its lack of one, with what `change` makes of it.
    pub fn update(&mut self, mut range: Range<u64>, mut change: impl FnMut(Option<&V>) -> Option<V>) {
        // Neighbours that get one value are assigned together, so that they merge at once.
        let mut pending: Option<(u64, Option<V>)> = None;
        while !range.is_empty() {
            let (end, value) = match self.within(range.clone()).next() {
                Some((span, value)) if span.start == range.start => (span.end, change(Some(value))),
                next => (next.map_or(range.end, |(span, _)| span.start), change(None)),
            };
            if let Some((start, earlier)) = pending.take_if(|(_, earlier)| *earlier != value) {
                self.assign(start..range.start, earlier);
            }
            pending.get_or_insert((range.start, value));
            range.start = end;
        }
        if let Some((start, value)) = pending {
            self.assign(start..range.end, value);
        }
    }

    /// The same for the bytes of `rows`, in one pass over all spans if there are enough rows.
    pub fn update_rows(&mut self, rows: Extent, mut change: impl FnMut(Option<&V>) -> Option<V>) {
        if rows.count < SPANS_PER_ROW || rows.count < self.len() as u64 / SPANS_PER_ROW {
            for run in rows.runs() {
                self.update(run, &mut change);
            }
            return;
        }
        let mut rebuilt = Vector::with_capacity(self.len() + 2 * rows.count as usize);
        let mut runs = rows.runs();
        let mut next_run = runs.next();
        let mut rebuild = |mut piece: Range<u64>, old: Option<&V>| {
            while !piece.is_empty() {
                let (end, value) = match &next_run {
                    Some(run) if run.end <= piece.start => {
                        next_run = runs.next();
                        continue;
                    }
                    Some(run) if run.start <= piece.start => (run.end.min(piece.end), change(old)),
                    Some(run) => (run.start.min(piece.end), old.cloned()),
                    None => (piece.end, old.cloned()),
                };
                if let Some(value) = value {
                    push_merged(&mut rebuilt, piece.start..end, value);
                }
                piece.start = end;
            }
        };
        let mut at = 0;
        for (span, old) in self.iter() {
            rebuild(at..span.start, None);
            at = span.end;
            rebuild(span, Some(old));
        }
        rebuild(at..u64::MAX, None);
        // Rows that merge leave most of it empty.
        if rebuilt.len() < rebuilt.capacity() / 4 {
            rebuilt.shrink_to_fit();
        }
        self.0 = Storage::Few(rebuilt);
    }

    fn assign(&mut self, range: Range<u64>, value: Option<V>) {
        if range.is_empty() {
            return;
        }
        match &mut self.0 {
            Storage::Few(spans) => {
                if assign_in_vector(spans, range, value) > MOST_SHIFTED {
                    self.0 = Storage::Many(spans.drain(..).collect());
                }
            }
            Storage::Many(spans) => {
                match value {
                    Some(value) => spans.insert(range, value),
                    None => spans.remove(range),
                }
                if spans.len() <= 2 {
                    self.0 = Storage::Few(spans.iter().map(|(range, value)| (range.clone(), value.clone())).collect());
                }
            }
        }
    }

    /// Every span, in order.
    pub fn iter(&self) -> impl Iterator<Item = (Range<u64>, &V)> {
        self.within(0..u64::MAX)
    }

    /// The spans that overlap `range`, in order and cut to it.
    pub fn within(&self, range: Range<u64>) -> impl Iterator<Item = (Range<u64>, &V)> {
        let (mut few, mut many) = match &self.0 {
            _ if range.is_empty() => ([].iter(), None),
            Storage::Few(spans) => (spans[spans.partition_point(|(span, _)| span.end <= range.start)..].iter(), None),
            Storage::Many(spans) => ([].iter(), Some(spans.overlapping(range.clone()))),
        };
        std::iter::from_fn(move || {
            let (span, value) = match &mut many {
                Some(many) => many.next()?,
                None => few.next().map(|(span, value)| (span, value))?,
            };
            (span.start < range.end).then(|| (intersection(span, &range), value))
        })
    }

    /// All of `range` in order, as its spans and the gaps between them.
    pub fn pieces(&self, range: Range<u64>) -> impl Iterator<Item = (Range<u64>, Option<&V>)> {
        let mut spans = self.within(range.clone()).peekable();
        let mut at = range.start;
        std::iter::from_fn(move || {
            let piece = match spans.next_if(|(span, _)| span.start == at) {
                Some((span, value)) => (span, Some(value)),
                None => (at..spans.peek().map_or(range.end, |(span, _)| span.start), None),
            };
            at = piece.0.end;
            (!piece.0.is_empty()).then_some(piece)
        })
    }

    /// The parts of `range` that have no value.
    pub fn gaps(&self, range: Range<u64>) -> impl Iterator<Item = Range<u64>> {
        self.pieces(range).filter_map(|(piece, value)| value.is_none().then_some(piece))
    }

    /// Whether some byte of `range` has a value.
    pub fn overlaps(&self, range: Range<u64>) -> bool {
        self.within(range).next().is_some()
    }

    /// Whether every byte of `range` has a value.
    pub fn covers(&self, range: Range<u64>) -> bool {
        self.gaps(range).next().is_none()
    }

    /// From the first byte that has a value to the last.
    pub fn hull(&self) -> Range<u64> {
        let ends = match &self.0 {
            Storage::Few(spans) => spans.first().zip(spans.last()).map(|(first, last)| (&first.0, &last.0)),
            Storage::Many(spans) => spans.first_range_value().zip(spans.last_range_value()).map(|(a, b)| (a.0, b.0)),
        };
        ends.map_or(0..0, |(first, last)| first.start..last.end)
    }

    /// The number of bytes that have a value.
    pub fn bytes(&self) -> u64 {
        self.iter().map(|(span, _)| length(&span)).sum()
    }
}

impl RangeSet {
    /// Adds the bytes of `range`.
    pub fn add(&mut self, range: Range<u64>) {
        self.insert(range, ());
    }

    /// The ranges of the set, in order.
    pub fn ranges(&self) -> impl Iterator<Item = Range<u64>> {
        self.iter().map(|(range, ())| range)
    }
}

impl FromIterator<Range<u64>> for RangeSet {
    fn from_iter<I: IntoIterator<Item = Range<u64>>>(ranges: I) -> Self {
        let mut set = Self::new();
        for range in ranges {
            set.add(range);
        }
        set
    }
}

fn push_merged<V: Eq>(spans: &mut Vector<V>, range: Range<u64>, value: V) {
    match spans.last_mut() {
        Some((last, old)) if last.end == range.start && *old == value => last.end = range.end,
        _ => spans.push((range, value)),
    }
}

/// Gives the number of later spans that it had to shift.
fn assign_in_vector<V: Clone + Eq>(spans: &mut Vector<V>, mut range: Range<u64>, value: Option<V>) -> usize {
    let old_len = spans.len();
    // Spans that only touch the range are taken too, since they may merge with it.
    let first = spans.partition_point(|(span, _)| span.end < range.start);
    let end = first + spans[first..].partition_point(|(span, _)| span.start <= range.end);
    let mut before = None;
    let mut after = None;
    if let Some((span, old)) = spans[first..end].first().filter(|(span, _)| span.start < range.start) {
        if value.as_ref() == Some(old) {
            range.start = span.start;
        } else {
            before = Some((span.start..range.start, old.clone()));
        }
    }
    if let Some((span, old)) = spans[first..end].last().filter(|(span, _)| span.end > range.end) {
        if value.as_ref() == Some(old) {
            range.end = span.end;
        } else {
            after = Some((range.end..span.end, old.clone()));
        }
    }
    let mut at = first;
    let mut end = end;
    for span in [before, value.map(|value| (range, value)), after].into_iter().flatten() {
        if at < end {
            spans[at] = span;
        } else {
            spans.insert(at, span);
            end += 1;
        }
        at += 1;
    }
    if at < end {
        spans.drain(at..end);
    }
    if spans.len() == old_len { 0 } else { spans.len() - at }
}

#[cfg(test)]
pub(super) mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    pub const SIZE: u64 = 300;

    pub fn seeded() -> ProptestConfig {
        ProptestConfig { cases: 200, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() }
    }

    /// Mostly short ranges, which grow a map into a tree, and the odd long one, which shrinks it back.
    pub fn range() -> impl Strategy<Value = Range<u64>> {
        let len = prop_oneof![12 => 0..7u64, 3 => 0..40u64, 1 => 0..SIZE];
        (0..SIZE, len).prop_map(|(start, len)| start..SIZE.min(start + len))
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn spans_equal_an_array_and_stay_merged(
            changes in prop::collection::vec((0..5, range(), 0..3u8, range()), 1..200),
        ) {
            let mut spans = Spans::<u8>::new();
            let mut array = [None; SIZE as usize];
            for (kind, changed, value, asked) in changes {
                let slice = &mut array[changed.start as usize..changed.end as usize];
                let next = |old: Option<&u8>| old.map_or(Some(value), |old| old.checked_sub(1));
                match kind {
                    0 => {
                        spans.remove(changed);
                        slice.fill(None);
                    }
                    1 => {
                        spans.update(changed, next);
                        for byte in slice {
                            *byte = next(byte.as_ref());
                        }
                    }
                    2 => {
                        let pitch = 3 + u64::from(value);
                        let rows = Extent { start: changed.start, width: 3, pitch, count: length(&changed) / pitch };
                        spans.update_rows(rows, next);
                        for at in rows.runs().flatten() {
                            array[at as usize] = next(array[at as usize].as_ref());
                        }
                    }
                    _ => {
                        spans.insert(changed, value);
                        slice.fill(Some(value));
                    }
                }
                let pieces = spans.pieces(asked.clone()).map(|(piece, value)| (piece.count(), value.copied()));
                let runs = array[asked.start as usize..asked.end as usize].chunk_by(|a, b| a == b);
                prop_assert!(pieces.eq(runs.map(|run| (run.len(), run[0]))));
                prop_assert_eq!(spans.bytes(), array.iter().flatten().count() as u64);
            }
        }
    }
}
