//! Pointers that a kernel fetches: from tables, from arrays among its arguments, and from LDS.

use hipskip::analysis::{Launch, Metadata};

use crate::origins::{WAVE, put_words, reached};
use crate::rig::{Rig, bytes, committed};

const BUILDS: [&str; 2] = ["indirect", "indirect-19"];

#[test]
fn fetched_pointers_are_told_apart() {
    let mut misses = Vec::new();
    for build in committed(&BUILDS) {
        let rig = Rig::new(&build, 512);
        let [a, b, c, d] = rig.addresses();
        let packed = [b << 8, b >> 56];
        // The kernel, its arguments, the first words of the last buffer, and what is found at the launch.
        let cases: &[(&str, &[u64], &[u64], &str)] = &[
            ("in_table", &[d], &[a, 5, b], "rw-r"),
            ("two_tables", &[d], &[0, d + 16, a, 5, b], "rw-r"),
            ("shifted_entry", &[d, 256], &[b - 1024], "-w-r"),
            ("moved_entry", &[d, c - a], &[a + 40], "--wr"),
            ("table_of_offsets", &[d, a, 5, b], &[40], "-w-r ~w"),
            ("picked_by_block", &[a, b, c, d], &[], "r*-*w*-*"),
            ("picked_by_argument", &[a, b, c, d, 1], &[], "r*-*-*w*"),
            ("picked_by_data", &[d, a, 5, b, a, 5, c], &[1], "r*w*w*r"),
            ("shared_struct", &[a, 5, b], &[], "r*w*-- ~w"),
            ("shared_moved", &[a, c - a], &[], "w*--- ~w"),
            ("shared_then_moved", &[a, c - a], &[], "w*--- ~w"),
            ("shared_with_distance", &[a, (c - b) / 4, b], &[], "-*w*-- ~w"),
            ("shared_entry_moved", &[d, c - a], &[a], "w--r ~w"),
            ("shared_redirected", &[a, b, d, 1], &[], "w*-*-- ?w"),
            ("shared_exchanged", &[a, b], &[], "w*-*-- ?w"),
            ("shared_bytewise", &[a, d], &[b], "w*--r ?w"),
            ("packed_in_array", &[a, packed[0], packed[1]], &[], "ww-- ?w"),
            ("rounded_across_lanes", &[a, b], &[], "w-*-- ?w"),
        ];
        for &(name, values, table, expected) in cases {
            rig.refill();
            put_words(&rig, d, table);
            let found = reached(&rig, &rig.run(name, [1; 3], WAVE, values).footprint);
            misses.extend((found != expected).then(|| format!("{} {name}: {found}, not {expected}", build.name)));
        }
        // Whether these are known depends on whether the compiler chooses between the pointers or their addresses.
        for name in ["packed_or_plain", "packed_across_lanes"] {
            let found = reached(&rig, &rig.run(name, [1; 3], WAVE, &[a, packed[0], packed[1]]).footprint);
            misses.extend(
                (!found.replace('*', "").starts_with("ww--")).then(|| format!("{} {name}: {found}", build.name)),
            );
        }
        // Only clang 19 leaves enough of the index to show that it is aligned.
        let found = reached(&rig, &rig.run("shared_at_distance", [1; 3], WAVE, &[a, b, d, d + 24]).footprint);
        let expected = if build.name.contains("-19") { "w*w*-- ~w" } else { "w*-*-- ?w" };
        misses.extend((found != expected).then(|| format!("{} shared_at_distance: {found}", build.name)));
        // The pointers escape where the compiler keeps the struct in LDS.
        let found = reached(&rig, &rig.run("by_reference", [1; 3], WAVE, &[a, 5, b]).footprint);
        let is_expected = found == "rw--" || found == "r*w*-- ~w";
        misses.extend((!is_expected).then(|| format!("{} by_reference: {found}", build.name)));
    }
    assert!(misses.is_empty(), "{}", misses.join("\n"));
}

#[test]
fn a_picked_table_may_lie_in_memory_that_is_not_known() {
    for build in committed(&BUILDS) {
        let mut rig = Rig::new(&build, 512);
        let [a, b, c, d] = rig.addresses();
        put_words(&rig, c, &[a]);
        put_words(&rig, d, &[b]);
        rig.buffers.splice(2.., std::iter::once(c..c + 8));
        let (effects, args) = (rig.effects("picked_table", Metadata::Use), rig.pack("picked_table", &[c, d]));
        let footprint = rig.predict(&effects, &Launch::new(&args, [2, 1, 1], WAVE));
        assert!(footprint.unknown_writes.is_some(), "{}", build.name);
    }
}

#[test]
fn slices_of_an_arena_stay_apart_in_a_table() {
    for build in committed(&BUILDS) {
        let rig = Rig::new(&build, 0);
        let [a, _, _, d] = rig.addresses();
        put_words(&rig, d, &[a, 5, a + 4000]);
        let run = rig.run("in_table", [2, 1, 1], WAVE, &[d]);
        assert_eq!(bytes(&run.footprint.writes), run.accesses.written, "{}", build.name);
    }
}

#[test]
fn a_pointer_that_an_argument_picks_proves_its_stores() {
    for build in committed(&BUILDS) {
        let rig = Rig::new(&build, 0);
        let [a, b, c, d] = rig.addresses();
        let run = rig.run("picked_by_argument", [2, 1, 1], WAVE, &[a, b, c, d, 0]);
        assert_eq!(bytes(&run.footprint.sure_writes), run.accesses.written, "{}", build.name);
        assert_eq!(rig.effects("picked_by_argument", Metadata::Use).relevant_bytes(), [0xff; 36]);
    }
}
