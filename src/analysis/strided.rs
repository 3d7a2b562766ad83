//! Sets of bytes that repeat: a range, the interior of a grid, or the interior of a volume.

#[cfg(test)]
mod tests;

use std::ops::Range;

/// One level of repetition.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Repeat {
    pub stride: u64,
    pub count: u64,
}

impl Repeat {
    pub const ONCE: Self = Self { stride: 0, count: 1 };
}

/// What to do about a set of bytes that no region is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Fit {
    Exact,
    /// Take a region that lies inside it.
    Inside,
    /// Take a region that holds it.
    Around,
}

/// The most regions with gaps that [`combine`] tries to interleave.
const INTERLEAVE_LIMIT: usize = 128;

/// A run of bytes, repeated along up to two strides. It is never empty, and its runs neither touch nor overlap.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct StridedRange {
    pub(super) start: u64,
    pub(super) run: u64,
    /// Inner, then outer. A stride exceeds the extent of what it repeats, and unused levels come last.
    pub(super) repeats: [Repeat; 2],
}

impl StridedRange {
    /// Every byte of `range`, which must not be empty.
    pub fn contiguous(range: Range<u64>) -> Self {
        Self { start: range.start, run: range.end - range.start, repeats: [Repeat::ONCE; 2] }
    }

    /// From the first byte to the last, gaps included.
    #[inline]
    pub fn hull(&self) -> Range<u64> {
        let [inner, outer] = self.repeats;
        self.start..self.start + self.run + inner.stride * (inner.count - 1) + outer.stride * (outer.count - 1)
    }

    /// How many separate runs there are. With one, the region is its [`hull`](Self::hull).
    #[inline]
    pub fn run_count(&self) -> u64 {
        self.repeats[0].count * self.repeats[1].count
    }

    /// The length of each run.
    pub fn run_bytes(&self) -> u64 {
        self.run
    }

    /// The runs, by rising address.
    pub fn runs(&self) -> impl Iterator<Item = Range<u64>> + use<> {
        let Self { start, run, repeats: [inner, outer] } = *self;
        (0..outer.count).flat_map(move |plane| {
            (0..inner.count)
                .map(move |row| start + plane * outer.stride + row * inner.stride)
                .map(move |at| at..at + run)
        })
    }

    /// Whether a run has a byte in `range`.
    pub fn meets(&self, range: &Range<u64>) -> bool {
        if range.is_empty() || range.end <= self.start {
            return false;
        }
        // Find the last run that starts before the range ends.
        let mut start = self.start;
        for repeat in self.repeats.iter().rev().filter(|repeat| repeat.count > 1) {
            start += ((range.end - 1 - start) / repeat.stride).min(repeat.count - 1) * repeat.stride;
        }
        range.start < start + self.run
    }

    /// `run` bytes at `start`, repeated in each of the given ways, which are sorted by stride.
    pub(super) fn repeated(start: u64, run: u64, repeats: &[Repeat], fit: Fit) -> Option<Self> {
        let mut region = Self { start, run, repeats: [Repeat::ONCE; 2] };
        let mut levels = 0;
        for &Repeat { stride, count } in repeats.iter().filter(|repeat| repeat.count > 1) {
            let extent = region.hull().end - start;
            let added = stride.checked_mul(count - 1)?;
            start.checked_add(extent)?.checked_add(added)?;
            let last = &mut region.repeats[levels.max(1) - 1];
            if levels == 0 && stride <= extent {
                region.run += added;
            } else if levels > 0 && stride % last.stride == 0 && stride / last.stride <= last.count {
                last.count += added / last.stride;
            } else if levels < 2 && stride > extent {
                region.repeats[levels] = Repeat { stride, count };
                levels += 1;
            } else if fit == Fit::Around {
                region = Self::repeated(start, extent, &[Repeat { stride, count }], fit)?;
                levels = usize::from(region.run_count() > 1);
            } else if fit == Fit::Exact {
                return None;
            }
        }
        Some(region)
    }

    pub(super) fn moved(self, distance: u64) -> Self {
        Self { start: self.start.wrapping_add(distance), ..self }
    }

    /// The inner and the outermost level of a region with gaps.
    fn levels(&self) -> [Repeat; 2] {
        if self.repeats[1].count > 1 { self.repeats } else { [Repeat::ONCE, self.repeats[0]] }
    }

    /// Some rounds of the outermost level, with runs of another length.
    fn rounds(&self, rounds: Range<u64>, run: u64) -> Option<Self> {
        let [inner, Repeat { stride, .. }] = self.levels();
        let outer = Repeat { stride, count: rounds.end - rounds.start };
        (outer.count > 0)
            .then(|| Self::repeated(self.start + rounds.start * stride, run, &[inner, outer], Fit::Exact))?
    }

    /// The union with a region whose runs start in or right after this one's: the part where they do, and the ends.
    fn interleave(&self, other: &Self) -> Option<[Option<Self>; 5]> {
        let [inner, outer] = self.levels();
        let [their_inner, their_outer] = other.levels();
        if inner != their_inner || outer.stride != their_outer.stride {
            return None;
        }
        let distance = other.start.wrapping_sub(self.start) as i64;
        let stride = outer.stride as i64;
        let ahead = distance.div_euclid(stride);
        let phase = distance.rem_euclid(stride) as u64;
        let mine = ahead.max(0) as u64;
        let theirs = (-ahead).max(0) as u64;
        let shared = outer.count.checked_sub(mine)?.min(their_outer.count.checked_sub(theirs)?);
        if phase > self.run {
            return None;
        }
        Some([
            Some(self.rounds(mine..mine + shared, self.run.max(phase + other.run))?),
            self.rounds(0..mine, self.run),
            self.rounds(mine + shared..outer.count, self.run),
            other.rounds(0..theirs, other.run),
            other.rounds(theirs + shared..their_outer.count, other.run),
        ])
    }
}

/// Rewrites `regions` as fewer and longer runs that hold the same bytes.
pub(super) fn combine(regions: &mut Vec<StridedRange>) {
    let has_gaps = |region: &StridedRange| region.run_count() > 1;
    let mut attempts = if regions.iter().filter(|region| has_gaps(region)).count() > INTERLEAVE_LIMIT {
        0
    } else {
        2 * INTERLEAVE_LIMIT
    };
    while attempts > 0 {
        let gapped = || regions.iter().enumerate().filter(|(_, region)| has_gaps(region));
        let mut pairs = gapped().flat_map(|a| gapped().filter(move |b| b.0 != a.0).map(move |b| (a, b)));
        let Some((a, b, parts)) = pairs.find_map(|(a, b)| Some((a.0, b.0, a.1.interleave(b.1)?))) else { break };
        regions.remove(a.max(b));
        regions.remove(a.min(b));
        regions.splice(0..0, parts.into_iter().flatten());
        attempts -= 1;
    }
    regions.sort_unstable_by_key(|region| (has_gaps(region), region.start));
    regions.dedup_by(|next, kept| {
        let end = kept.start + kept.run;
        let joins = !has_gaps(kept) && !has_gaps(next) && next.start <= end;
        if joins {
            kept.run = end.max(next.start + next.run) - kept.start;
        }
        joins
    });
    let solid = regions.partition_point(|region| !has_gaps(region));
    for index in (solid..regions.len()).rev() {
        let hull = regions[index].hull();
        if regions[..solid].iter().any(|range| range.start <= hull.start && hull.end <= range.start + range.run) {
            regions.remove(index);
        }
    }
}
