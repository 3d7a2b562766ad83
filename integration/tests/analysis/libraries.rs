//! The ways of generated and hand-written library kernels, and of debug builds.

use hipskip::analysis::{Metadata, Obstacle};

use crate::rig::{Build, Rig, bytes, committed, hull};

const GRID: [u32; 3] = [3, 1, 1];
const BLOCK: [u32; 3] = [64, 1, 1];

fn is_gfx9(build: &Build) -> bool {
    build.object.target().unwrap().processor.major == 9
}

#[test]
fn buffers_and_cut_addresses_have_the_footprint_of_global_accesses() {
    for build in committed(&["libraries"]) {
        let rig = Rig::new(&build, 0);
        let [a, b, ..] = rig.addresses();
        for name in ["global_copy", "masked_copy", "clipped_copy", "tiled_copy", "cut_copy"] {
            let run = rig.run(name, GRID, BLOCK, &[a, b, 150]);
            let context = format!("{name} of {}", build.name);
            assert_eq!(hull(&run.accesses.written, &rig.buffers[1]), 0..600, "{context}");
            assert_eq!(bytes(&run.footprint.reads), run.accesses.read, "{context}");
            assert_eq!(bytes(&run.footprint.writes), run.accesses.written, "{context}");
            assert_eq!(bytes(&run.footprint.sure_writes), run.accesses.written, "{context}");
            assert_eq!(run.footprint.reachable_writes, [], "{context}");
        }
    }
}

#[test]
fn a_store_is_sure_only_if_it_is_in_range_with_its_scalar_offset() {
    for build in committed(&["libraries"]) {
        let rig = Rig::new(&build, 0);
        let [a, ..] = rig.addresses();
        let footprint = rig.run("shifted_fill", GRID, BLOCK, &[a, 100, 10]).footprint;
        // gfx9's manuals leave the scalar offset out of the check.
        let end = if is_gfx9(&build) { 440 } else { 400 };
        assert_eq!(hull(&bytes(&footprint.writes), &rig.buffers[0]), 40..end, "{}", build.name);
        assert_eq!(hull(&bytes(&footprint.sure_writes), &rig.buffers[0]), 40..400, "{}", build.name);
        assert_eq!(rig.run("unbound_fill", GRID, BLOCK, &[a, 100]).footprint.sure_writes, []);
    }
}

#[test]
fn a_pointer_that_may_be_chosen_as_null_keeps_its_origin() {
    for build in committed(&["libraries"]) {
        let rig = Rig::new(&build, 0);
        let [a, b, ..] = rig.addresses();
        let run = rig.run("optional_input", GRID, BLOCK, &[a, b, 64]);
        assert_eq!(run.effects.unknown_reads, None, "{}", build.name);
        assert_eq!(bytes(&run.footprint.reads), run.accesses.read, "{}", build.name);
    }
}

#[test]
fn loads_into_lds_have_bounds() {
    for build in committed(&["libraries"]).into_iter().filter(is_gfx9) {
        let rig = Rig::new(&build, 0);
        let [a, b, c, _] = rig.addresses();
        let footprint = rig.run("through_lds", GRID, BLOCK, &[a, b, c, 150]).footprint;
        assert_eq!(footprint.unknown_reads, None);
        assert_eq!(bytes(&footprint.reads), [a..a + 600, b..b + 768]);
    }
}

#[test]
fn skipped_vector_instructions_do_nothing() {
    for build in committed(&["libraries"]).into_iter().filter(is_gfx9) {
        let rig = Rig::new(&build, 0);
        let [a, b, ..] = rig.addresses();
        for skip in [8, 7] {
            let run = rig.run("skipping", GRID, BLOCK, &[a, b, skip]);
            assert_eq!(run.accesses.written.len(), if skip == 8 { 1 } else { 2 });
            assert_eq!(bytes(&run.footprint.writes), run.accesses.written);
            assert_eq!(bytes(&run.footprint.sure_writes), run.accesses.written);
        }
        let cause = rig.effects("sets_mode", Metadata::Ignore).unknown_writes.unwrap();
        assert_eq!(cause.obstacle, Obstacle::UnknownInstruction);
    }
}

#[test]
fn assertions_and_printing_leave_a_kernel_known() {
    for build in committed(&["debugging", "debugging-O0", "debugging-19-O0"]) {
        let rig = Rig::new(&build, 0);
        let [a, b, ..] = rig.addresses();
        for name in ["asserts", "prints"] {
            let run = rig.run(name, GRID, BLOCK, &[a, b, 150]);
            let context = format!("{name} of {}", build.name);
            assert_eq!(run.effects.unknown_reads, None, "{context}");
            assert_eq!(run.effects.unknown_writes, None, "{context}");
            assert_eq!(hull(&bytes(&run.footprint.writes), &rig.buffers[0]), 0..0, "{context}");
        }
    }
}
