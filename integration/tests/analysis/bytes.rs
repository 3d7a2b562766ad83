//! Which bytes: footprints beside what the simulator sees.

use std::ops::Range;

use hipskip::analysis::{Launch, Metadata};

use crate::rig::{Build, Rig, SIZE, bytes, committed, hull};

/// How close a footprint has to come. A buffer that is not named has exact bounds for its reads, and its writes are
/// predicted and proved byte for byte.
#[derive(Clone)]
pub enum Slack {
    /// The buffer's reads are predicted as this range.
    Reads(usize, Range<u64>),
    /// Its writes are predicted as this range, and none is sure.
    Writes(usize, Range<u64>),
}

type Case = (&'static str, [u32; 3], [u32; 3], Vec<u64>, Vec<Slack>);

pub fn cases([a, b, c, d]: [u64; 4], build: &Build) -> Vec<Case> {
    use Slack::{Reads, Writes};
    // A loop that tests at its top counts once more than it chooses.
    let choices = if build.name.contains("O0") { 0..24 } else { 0..20 };
    let line = |name, blocks, values: &[u64], slack: &[Slack]| {
        (name, [blocks, 1, 1], [64, 1, 1], values.to_vec(), slack.to_vec())
    };
    let plane = |name, values: &[u64]| (name, [3, 3, 1], [16, 8, 1], values.to_vec(), Vec::new());
    vec![
        line("guarded", 3, &[a, b, 150, 7], &[]),
        line("guarded", 2, &[a, b, 150, 7], &[]),
        line("guarded", 2, &[a, b, 0, 7], &[]),
        line("guarded", 2, &[a, b, -5i64 as u64, 7], &[]),
        line("early_return", 3, &[a, b, 130], &[]),
        line("unguarded", 2, &[a, b], &[]),
        line("grid_stride", 2, &[a, b, 700], &[]),
        line("grid_stride", 2, &[a, b, 70], &[]),
        line("grid_stride_wide", 2, &[a, b, 500], &[]),
        line("grid_stride_mixed", 2, &[a, b, 500], &[]),
        plane("grid_stride_2d", &[a, b, 70, 30]),
        plane("interior", &[a, b, 41, 21]),
        ("volume", [2, 2, 2], [8, 4, 2], vec![a, b, 13, 9, 5], vec![]),
        plane("with_border", &[a, b, 41, 21]),
        line("flat_interior", 4, &[a, b, 21, 11], &[]),
        line("by_constant", 2, &[a, b, 112], &[]),
        plane("transpose", &[a, b, 41, 21]),
        line("clamped", 2, &[a + 64, b, 100], &[]),
        line("reversed", 2, &[a, b, 100], &[]),
        line("vectors", 2, &[a, b, 100], &[]),
        line("bytes", 2, &[a + 1, b + 3, 101], &[]),
        line("four_each", 2, &[a, b, 403], &[]),
        line("four_apart", 3, &[a, b, 611], &[]),
        line("chunks", 3, &[a, b, 611], &[]),
        line("rows", 1, &[a, b, 50, 7], &[]),
        line("rows", 1, &[a, b, 50, 0], &[]),
        line("row_per_block", 3, &[a, b, 150], &[]),
        line("downwards", 1, &[a, b, 50, 5], &[]),
        line("unrolled", 1, &[a, b, 50, 11], &[]),
        plane("product", &[a, b, c, 19, 37, 5]),
        line("nearest", 1, &[a, b, c, d, 50, 5, 3], &[Reads(3, choices.clone()), Writes(3, choices)]),
        line("sparse", 1, &[a, b, c, d, 9], &[Reads(1, 0..SIZE), Reads(2, 0..SIZE)]),
        line("group_per_row", 3, &[a, b, 5], &[]),
        line("reduce", 3, &[a, b, 500], &[]),
        line("histogram", 2, &[a, b, 300], &[Reads(1, 0..1024), Writes(1, 0..1024)]),
        line("masked", 1, &[a, b + 16, 50], &[Writes(1, 16..272)]),
        line("limited", 1, &[a, b + 16, 50, 30], &[Writes(1, 16..136)]),
        line("tested", 1, &[a, b + 16, 50, 30], &[Writes(1, 16..136)]),
        line("either_way", 2, &[a, b, 100], &[]),
        line("sometimes", 2, &[a, b, 100], &[Writes(1, 0..400)]),
        line("every_third", 2, &[a, 100], &[]),
        line("until_found", 1, &[a, b, 300], &[Reads(0, 0..1200), Writes(1, 0..1200)]),
        line("slices", 2, &[a, 1000, 3000, 100], &[]),
        line("swapped", 2, &[a, b, 100, 2], &[]),
        line("swapped", 2, &[a, b, 100, 3], &[]),
        line("wrapping", 2, &[a, 0xffff_fff0, 50], &[]),
        line("captured", 2, &[100, a, b], &[]),
    ]
}

/// Fails with a line for each footprint that is not as close as it has to be.
pub fn check(builds: &[Build]) {
    let mut misses = Vec::new();
    for build in builds {
        let rig = Rig::new(build, 0);
        let padded = Rig::new(build, 512);
        for (plain, wide) in cases(rig.addresses(), build).into_iter().zip(cases(padded.addresses(), build)) {
            // Neighbours that touch are told apart only by bounds.
            let (rig, (name, grid, block, values, slack)) =
                if plain.0 == "sparse" { (&padded, wide) } else { (&rig, plain) };
            rig.refill();
            let run = rig.run(name, grid, block, &values);
            let [reads, writes, sure] =
                [&run.footprint.reads, &run.footprint.writes, &run.footprint.sure_writes].map(|it| bytes(it));
            let mut miss = |text: String| misses.push(format!("{} {name}: {text}", build.name));
            run.footprint
                .unknown_reads
                .iter()
                .chain(&run.footprint.unknown_writes)
                .for_each(|cause| miss(cause.to_string()));
            for (index, buffer) in rig.buffers.iter().enumerate() {
                let within = |ranges: &[Range<u64>]| -> Vec<_> {
                    ranges
                        .iter()
                        .map(|range| hull(std::slice::from_ref(range), buffer))
                        .filter(|range| !range.is_empty())
                        .collect()
                };
                let (mut read, mut written) = (hull(&run.accesses.read, buffer), within(&run.accesses.written));
                let mut proved = written.clone();
                for slack in &slack {
                    match slack {
                        Slack::Reads(of, range) if *of == index => read = range.clone(),
                        Slack::Writes(of, range) if *of == index => {
                            (written, proved) = (vec![range.clone()], Vec::new())
                        }
                        _ => {}
                    }
                }
                let found = [vec![hull(&reads, buffer)], within(&writes), within(&sure)];
                for (what, (found, expected)) in
                    ["reads", "writes", "sure writes"].iter().zip(found.iter().zip([vec![read], written, proved]))
                {
                    if *found != expected {
                        miss(format!(
                            "{what} of buffer {index} are {:?}, not {:?}",
                            &found[..found.len().min(3)],
                            &expected[..expected.len().min(3)]
                        ));
                    }
                }
            }
        }
    }
    assert!(misses.is_empty(), "{}", misses.join("\n"));
}

#[test]
fn footprints_are_exact_with_clang_22() {
    check(&committed(&["bytes"]));
}

#[test]
fn footprints_are_exact_with_clang_19() {
    check(&committed(&["bytes-19"]));
}

#[test]
fn footprints_are_exact_without_optimisation() {
    check(&committed(&["bytes-O0"]));
}

#[test]
fn stores_are_proved_through_divisions() {
    for build in committed(&["divisions", "divisions-19"]) {
        let rig = Rig::new(&build, 0);
        let [a, b, ..] = rig.addresses();
        let cases: [(_, _, &[u64]); 7] = [
            ("wide_rows", 8, &[a, b, 21, 23, 32]),
            ("wide_rows_in_loop", 2, &[a, b, 21, 23, 32]),
            ("wide_chunks", 3, &[a, b, 500, 170]),
            ("wide_transpose", 2, &[a, b, 480, 20]),
            ("inner_volume", 9, &[a, b, 12, 9, 10]),
            ("sevenths", 7, &[a, b, 420]),
            ("many_remainders", 2, &[a, b, 100]),
        ];
        for (name, blocks, values) in cases {
            let run = rig.run(name, [blocks, 1, 1], [64, 1, 1], values);
            assert_eq!(bytes(&run.footprint.sure_writes), run.accesses.written, "{} {name}", build.name);
        }
    }
}

#[test]
fn a_dividend_may_have_either_sign() {
    for build in committed(&["divisions", "divisions-19"]) {
        let rig = Rig::new(&build, 0);
        let [a, ..] = rig.addresses();
        for (shift, width) in [(-3i64, 21), (-20, 16), (-20, 2), (5, 8)] {
            rig.run("shifted_rows", [3, 1, 1], [48, 1, 1], &[a + 1024, shift as u64, width]);
        }
    }
}

#[test]
fn a_partial_last_workgroup_writes_only_what_its_work_items_do() {
    for build in committed(&["bytes"]) {
        let rig = Rig::new(&build, 0);
        let [a, b, ..] = rig.addresses();
        let args = rig.pack("row_per_block", &[a, b, 40]);
        let run = rig
            .run_launch("row_per_block", &Launch { partial: [20, 0, 0], ..Launch::new(&args, [3, 1, 1], [64, 1, 1]) });
        assert_eq!(bytes(&run.footprint.sure_writes), run.accesses.written, "{}", build.name);
    }
}

#[test]
fn a_bounded_access_reaches_into_the_neighbour() {
    let rig = Rig::new(&committed(&["bytes"])[0], 0);
    let [a, b, c, _] = rig.addresses();
    let run = rig.run("masked", [1; 3], [64, 1, 1], &[a, c - 128, 64]);
    assert_eq!(hull(&bytes(&run.footprint.writes), &(b..c + SIZE)), SIZE - 128..SIZE);
    assert_eq!(run.footprint.reachable_writes[0].range, c - 128..c + 128);
}

#[test]
fn a_grid_whose_index_overflows_proves_nothing_false() {
    let rig = Rig::new(&committed(&["bytes"])[0], 512);
    let [a, b, ..] = rig.addresses();
    let args = rig.pack("guarded", &[a, b + 1024, 100, 0]);
    let footprint =
        rig.predict(&rig.effects("guarded", Metadata::Use), &Launch::new(&args, [1 << 23, 1, 1], [512, 1, 1]));
    // Negative indexes pass the guard.
    assert_eq!(hull(&bytes(&footprint.writes), &rig.buffers[1]), 0..1424);
    assert_eq!(bytes(&footprint.sure_writes).iter().map(|range| range.end).max(), Some(b + 1424));
}

#[test]
fn a_value_that_reaches_no_address_or_guard_is_not_relevant() {
    let rig = Rig::new(&committed(&["bytes"])[0], 0);
    let effects = rig.effects("guarded", Metadata::Use);
    assert_eq!(effects.relevant_bytes(), [[0xff; 20].as_slice(), &[0; 4]].concat());
}

#[test]
fn a_row_number_holds_no_z_and_may_be_cut_short() {
    for build in committed(&["grids"]) {
        let rig = Rig::new(&build, 0);
        let [a, ..] = rig.addresses();
        let sure =
            |grid| hull(&bytes(&rig.run("by_row", grid, [1; 3], &[a]).footprint.sure_writes), &(a..a + 2 * SIZE));
        assert_eq!(sure([1, 3, 2]), 0..3, "{}", build.name);
        assert_eq!(sure([1, 1 << 16, 1]), 0..1 << 16, "{}", build.name);
        assert_eq!(sure([1, 70_000, 1]).is_empty(), build.name.contains("gfx12"), "{}", build.name);
    }
}
