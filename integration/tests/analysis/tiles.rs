//! Work that is divided among lanes, waves and tiles, as generated kernels do it.

use hipskip::analysis::{Launch, Metadata};

use crate::rig::{Rig, Run, bytes, committed, hull};

/// That the footprint is what the launch did, and that all it wrote was sure.
fn assert_exact(run: &Run, context: &str) {
    assert_eq!(bytes(&run.footprint.reads), run.accesses.read, "{context}");
    assert_eq!(bytes(&run.footprint.writes), run.accesses.written, "{context}");
    assert_eq!(bytes(&run.footprint.sure_writes), run.accesses.written, "{context}");
    assert_eq!(run.footprint.reachable_reads, [], "{context}");
    assert_eq!(run.footprint.reachable_writes, [], "{context}");
}

#[test]
fn buffer_and_global_forms_of_a_tiled_copy_are_both_exact() {
    let blocks = [(1, 1), (2500, 3), (4096, 4)].map(|(n, groups)| ("blocks", n, groups, 4 * n));
    let columns = [(17, 1), (64, 2), (70, 3)].map(|(n, groups)| ("columns", n, groups, 4 * n * n));
    for build in committed(&["tiles"]) {
        let rig = Rig::new(&build, 0);
        let [a, b, ..] = rig.addresses();
        for (tiling, n, groups, size) in blocks.into_iter().chain(columns) {
            for form in ["global", "buffer"] {
                let name = format!("{form}_{tiling}");
                let context = format!("{name} of {} for {n}", build.name);
                let run = rig.run(&name, [groups, 1, 1], [128, 1, 1], &[a, b, n]);
                assert_eq!(hull(&run.accesses.written, &rig.buffers[1]), 0..size, "{context}");
                assert_exact(&run, &context);
            }
        }
    }
}

#[test]
fn the_number_of_a_wave_is_known_only_where_rows_are_whole_waves() {
    for build in committed(&["tiles"]) {
        let rig = Rig::new(&build, 0);
        let [a, ..] = rig.addresses();
        assert_exact(&rig.run("by_wave", [1; 3], [128, 3, 1], &[a]), &build.name);

        let args = rig.pack("by_wave", &[a]);
        let ragged = Launch::new(&args, [1; 3], [80, 3, 1]);
        let partial = Launch { partial: [80, 0, 0], ..Launch::new(&args, [1; 3], [128, 3, 1]) };
        for launch in [ragged, partial] {
            assert_eq!(rig.run_launch("by_wave", &launch).footprint.sure_writes, [], "{}", build.name);
        }
    }
}

#[test]
fn the_first_active_lane_may_be_any_of_its_wave() {
    for build in committed(&["tiles"]) {
        let rig = Rig::new(&build, 0);
        let [a, ..] = rig.addresses();
        let run = rig.run("by_first_active", [1; 3], [128, 1, 1], &[a, 37]);
        assert_eq!(hull(&run.accesses.written, &rig.buffers[0]).start, 4 * 37, "{}", build.name);
        assert_eq!(run.footprint.sure_writes, [], "{}", build.name);
    }
}

#[test]
fn turning_on_all_lanes_loses_bounds_only_if_some_are_idle() {
    for build in committed(&["tiles"]) {
        let rig = Rig::new(&build, 0);
        let [a, ..] = rig.addresses();
        assert_exact(&rig.run("all_lanes", [1; 3], [128, 1, 1], &[a]), &build.name);

        let args = rig.pack("all_lanes", &[a]);
        let effects = rig.effects("all_lanes", Metadata::Ignore);
        let footprint = rig.predict(&effects, &Launch::new(&args, [1; 3], [100, 1, 1]));
        assert_ne!(footprint.reachable_writes, [], "{}", build.name);
    }
}

#[test]
fn tiles_that_are_numbered_in_bands_stay_in_their_matrix() {
    const COLUMNS: u32 = 5;
    for build in committed(&["tiles"]) {
        let rig = Rig::new(&build, 0);
        let [a, ..] = rig.addresses();
        for rows in [3, 7, 10] {
            let last_rows = rows % 4;
            let [columns, whole_bands, last_rows] = [COLUMNS, rows / 4, last_rows].map(u64::from);
            let args = [a, columns, whole_bands, last_rows, (1 << 31) / last_rows + 1];
            let run = rig.run("banded", [COLUMNS, rows, 1], [64, 1, 1], &args);
            assert_exact(&run, &format!("{rows} rows on {}", build.name));
        }
    }
}
