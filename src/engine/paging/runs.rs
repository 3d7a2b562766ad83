//! How many pages a fault opens: one where the host only peeks, and ever more while it walks on.

use std::collections::BTreeMap;
use std::ops::Range;

use super::addresses::PAGE;

/// A longer run would save little time, and may fetch that much for nothing.
const LONGEST: u64 = 4 << 20;
/// A walk may skip this much and still be a walk, as one down a column does.
const STRIDE: u64 = 64 << 10;

/// The runs that faults have opened. Each is kept, so any number of threads can walk at once.
#[derive(Debug, Default)]
pub struct Runs {
    ends_by_start: BTreeMap<u64, u64>,
}

impl Runs {
    /// The run to open for a fault at `page`, which lies in the pages `closed`.
    pub fn choose(&self, page: u64, closed: Range<u64>) -> Range<u64> {
        let below = self.ends_by_start.range(..page).next_back();
        let above = self.ends_by_start.range(page + PAGE..).next();
        let forwards = below.map_or(0, |(&start, &end)| grown(end - start, page.saturating_sub(end)));
        let backwards = above.map_or(0, |(&start, &end)| grown(end - start, start - page - PAGE));
        if backwards > forwards {
            (page + PAGE).saturating_sub(backwards).max(closed.start)..page + PAGE
        } else {
            page..(page + forwards.max(PAGE)).min(closed.end)
        }
    }

    /// Notes that `run` was opened.
    pub fn note(&mut self, run: Range<u64>) {
        self.ends_by_start.insert(run.start, run.end);
    }

    /// Forgets the walks through pages that are being closed, so that the next look there starts small.
    pub fn forget(&mut self, range: Range<u64>) {
        while let Some((&start, &end)) = self.ends_by_start.range(..range.end).next_back()
            && end > range.start
        {
            self.ends_by_start.remove(&start);
        }
    }
}

/// The length of the run that follows one of `length` bytes after a `gap`, or 0 if it is too far off to follow it.
fn grown(length: u64, gap: u64) -> u64 {
    if gap <= STRIDE { (2 * length).min(LONGEST) } else { 0 }
}

#[cfg(test)]
mod tests {
    use rangemap::RangeSet;

    use super::*;

    const SIZE: u64 = 1 << 30;

    /// The runs that these accesses open.
    fn opened(runs: &mut Runs, pages: impl IntoIterator<Item = u64>) -> Vec<Range<u64>> {
        let mut closed = RangeSet::from_iter(std::iter::once(0..SIZE));
        let mut opened = Vec::new();
        for page in pages.into_iter().map(|number| number * PAGE) {
            let Some(around) = closed.get(&page).cloned() else { continue };
            let run = runs.choose(page, around.clone());
            assert!(run.contains(&page) && around.start <= run.start && run.end <= around.end);
            runs.note(run.clone());
            closed.remove(run.clone());
            opened.push(run);
        }
        opened
    }

    fn faults(pages: impl IntoIterator<Item = u64>) -> usize {
        opened(&mut Runs::default(), pages).len()
    }

    #[test]
    fn a_pass_over_a_gibibyte_takes_few_faults_in_either_direction_and_with_a_stride() {
        let pages = 0..SIZE / PAGE;
        assert_eq!(faults(pages.clone()), 266);
        assert_eq!(faults(pages.clone().rev()), 266);
        assert!(faults(pages.step_by(16)) < 300);
    }

    #[test]
    fn each_of_many_threads_has_its_own_walk() {
        let share = SIZE / PAGE / 32;
        let interleaved = (0..share).flat_map(|step| (0..32).map(move |thread| thread * share + step));
        assert!(faults(interleaved) < 1000);
    }

    #[test]
    fn peeks_open_one_page_each() {
        let runs = opened(&mut Runs::default(), [5000, 0, 100, 4900, SIZE / PAGE - 1]);
        assert_eq!(runs.iter().map(|run| run.end - run.start).collect::<Vec<_>>(), [PAGE; 5]);
    }

    #[test]
    fn a_short_walk_opens_at_most_twice_what_it_touches() {
        for length in 1..200 {
            let runs = opened(&mut Runs::default(), 1000..1000 + length);
            assert!(runs.iter().map(|run| run.end - run.start).sum::<u64>() < 2 * length * PAGE);
        }
    }

    #[test]
    fn a_look_at_pages_that_were_closed_again_starts_small() {
        let mut runs = Runs::default();
        opened(&mut runs, 0..10_000);
        runs.forget(0..SIZE);
        assert_eq!(runs.choose(5000 * PAGE, 0..SIZE), 5000 * PAGE..5001 * PAGE);
    }
}
