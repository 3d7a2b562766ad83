//! The planner's containers against arrays with one entry for each byte.

use hipskip::plan::{Clocks, Spans, Stamp, Unfinished};

const SIZE: u64 = 300;

fn range(random: &mut fastrand::Rng, longest: u64) -> std::ops::Range<u64> {
    let start = random.u64(0..SIZE);
    start..(start + random.u64(0..=longest)).min(SIZE)
}

#[test]
fn spans_equal_an_array_and_stay_merged() {
    for seed in 0..40 {
        let mut random = fastrand::Rng::with_seed(seed);
        let (mut spans, mut array) = (Spans::<u8>::new(), [None; SIZE as usize]);
        for _ in 0..400 {
            // Short ranges grow it into a tree, and the odd long one shrinks it back.
            let longest = if random.u8(..) < 4 { 10 * SIZE } else { 6 };
            let (changed, value) = (range(&mut random, longest), random.u8(0..3));
            let slice = &mut array[changed.start as usize..changed.end as usize];
            let next = |old: Option<&u8>| old.map_or(Some(value), |old| old.checked_sub(1));
            match random.u8(0..4) {
                0 => (spans.remove(changed), slice.fill(None)),
                1 => (spans.update(changed, next), slice.iter_mut().for_each(|byte| *byte = next(byte.as_ref()))),
                _ => (spans.insert(changed, value), slice.fill(Some(value))),
            };
            let asked = range(&mut random, SIZE);
            let pieces: Vec<_> =
                spans.pieces(asked.clone()).map(|(piece, value)| (piece.count(), value.copied())).collect();
            let runs = array[asked.start as usize..asked.end as usize].chunk_by(|a, b| a == b);
            assert_eq!(pieces, runs.map(|run| (run.len(), run[0])).collect::<Vec<_>>(), "seed {seed}");
            assert_eq!(spans.bytes(), array.iter().flatten().count() as u64);
        }
    }
}

#[test]
fn unfinished_work_keeps_the_last_position_whatever_the_order_of_records() {
    let mut random = fastrand::Rng::with_seed(1);
    let (mut unfinished, mut array) = (Unfinished::default(), [[0; SIZE as usize]; 2]);
    for step in 1..500 {
        let (added, stream, position) = (range(&mut random, 20), random.u32(0..2), random.u64(1..=step));
        unfinished.add(added.clone(), Stamp { stream, position });
        added.for_each(|byte| {
            array[stream as usize][byte as usize] = position.max(array[stream as usize][byte as usize])
        });
        let (asked, mut clocks) = (range(&mut random, 20), Clocks::default());
        clocks.finish(Stamp { stream, position: step / 2 });
        let mut found: Vec<_> = unfinished.last(asked.clone(), |work| clocks.is_finished(work)).collect();
        found.sort_by_key(|work| work.stream);
        let last = |stream| {
            Some(Stamp { stream, position: asked.clone().map(|byte| array[stream as usize][byte as usize]).max()? })
        };
        assert_eq!(found, (0..2).filter_map(last).filter(|work| !clocks.is_finished(*work)).collect::<Vec<_>>());
    }
}
