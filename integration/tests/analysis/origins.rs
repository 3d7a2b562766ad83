//! Which argument: pointers followed through everything that hides them.

use std::ops::Range;

use hipskip::analysis::{
    DeviceMemory, Disagreement, Effects, Footprint, Launch, Metadata, Obstacle, Reachable, Touch, Via,
};
use hipskip::code::{Access, CodeObject, Source, Usage};

use crate::rig::{Build, Rig, Run, SIZE, bytes, committed, hull};

const ALL: [&str; 4] = ["origins", "origins-19", "origins-O0", "origins-preload"];
pub const WAVE: [u32; 3] = [64, 1, 1];

/// One letter for each argument's access, a star if it escapes, and then what is unknown.
fn classes(effects: &Effects) -> String {
    let mut text = String::new();
    for arg in &effects.args {
        text.push(
            ['-', 'r', 'w', 'b'][usize::from(arg.fact.access.reads()) + 2 * usize::from(arg.fact.access.writes())],
        );
        text.extend(arg.pointers.iter().any(|pointer| pointer.usage.contains(Usage::ESCAPES)).then_some('*'));
    }
    text.extend(effects.unknown_reads.as_ref().map(|_| " ?r"));
    text.extend(effects.unknown_writes.as_ref().map(|_| " ?w"));
    text
}

/// The same for the named bytes of each buffer in a launch. A tilde says that writes can reach beyond them.
pub fn reached(rig: &Rig, footprint: &Footprint) -> String {
    let mut text = String::new();
    for buffer in &rig.buffers {
        let has = |touches: &[Touch]| !hull(&bytes(touches), buffer).is_empty();
        text.push(['-', 'r', 'w', 'b'][usize::from(has(&footprint.reads)) + 2 * usize::from(has(&footprint.writes))]);
        text.extend(has(&footprint.escapes).then_some('*'));
    }
    text.extend(footprint.unknown_reads.as_ref().map(|_| " ?r"));
    text.extend(footprint.unknown_writes.as_ref().map(|_| " ?w"));
    if footprint.unknown_writes.is_none() && !footprint.reachable_writes.is_empty() {
        text.push_str(" ~w");
    }
    text
}

pub fn put_words(rig: &Rig, address: u64, words: &[u64]) {
    rig.write(address, bytemuck::cast_slice(words));
}

pub fn check(builds: &[Build]) {
    let mut misses = Vec::new();
    for build in builds {
        let rig = Rig::new(build, 512);
        let [a, b, c, d] = rig.addresses();
        // The kernel, its arguments, the first words of the last buffer, and what is found before and at the launch.
        let cases: &[(_, &[u64], &[u64], _, _)] = &[
            ("gather", &[a, b, c, d], &[], "rrw-", "rrw- ~w"),
            ("byte_offsets", &[d, b], &[8; 64], "rw", "-w-r ~w"),
            ("chosen", &[a, b, c], &[], "rww", "rww- ~w"),
            ("optional", &[a, b, 100], &[], "rw-", "rw-- ~w"),
            ("rotating", &[a, b, c, 3], &[], "rww-", "rww- ~w"),
            ("integer", &[a, b], &[], "rw", "rw-- ~w"),
            ("aligned", &[a, b + 1], &[], "rw", "rw-- ~w"),
            ("calling", &[a, b, c], &[], "rrw", "rrw- ~w"),
            ("calling_either", &[a, b, 1], &[], "rw-", "rw-- ~w"),
            ("members", &[a, b, 5, c], &[], "rb", "rrw- ~w"),
            ("through_lds", &[a, b], &[], "rw*", "rw*-- ~w"),
            ("through_lanes", &[a, b], &[], "rw", "rw-- ~w"),
            ("publish", &[a, b], &[], "w-*", "w-*--"),
            ("through_table", &[d, a], &[b, c], "rr ?w", "rwwr ~w"),
            ("rewrites_table", &[d], &[b, c], "b ?w", "---b ?w"),
            ("table_plus_offset", &[d, 40], &[b, c], "rw ?w", "-wwr"),
            ("same_place_in_other", &[d, b + 8], &[b, c], "b*w* ?w", "--*-r* ?w"),
        ];
        for &(name, values, table, before, at_launch) in cases {
            rig.refill();
            put_words(&rig, d, table);
            let Run { effects, footprint, .. } = rig.run(name, [1; 3], WAVE, values);
            let found = [classes(&effects), reached(&rig, &footprint)];
            if found != [before, at_launch] {
                misses.push(format!(
                    "{} {name}: {found:?}, not {:?} {:?}",
                    build.name,
                    [before, at_launch],
                    effects.unknown_writes
                ));
            }
        }
        rig.refill();
        // The pointer escapes where the compiler ends the loop by comparing it.
        let Run { effects, footprint, .. } = rig.run("walking", [1; 3], WAVE, &[a, b, c]);
        assert_eq!([classes(&effects), reached(&rig, &footprint).replace('*', "")], ["rrw", "rrw-"], "{}", build.name);
        // What comes before the recursive call is named, and that depends on the compiler.
        let Run { effects, footprint, .. } = rig.run("recursive", [1; 3], WAVE, &[a, b, 3]);
        assert_eq!(classes(&effects), "b*b*- ?r ?w", "{}", build.name);
        assert_eq!(bytes(&footprint.escapes), rig.buffers[..2], "{}", build.name);
        assert_eq!(footprint.unknown_writes.unwrap().obstacle, Obstacle::Recursion, "{}", build.name);
        // How far a pointer that is divided and multiplied again can be bounded depends on the compiler.
        assert_eq!(classes(&rig.run("scrambled", [1; 3], WAVE, &[a, 4]).effects), "w*w* ?w", "{}", build.name);
        // Without optimisation the index lies in scratch too, where it cannot be told from the array's elements.
        for (name, values) in [("private_array", &[a, b, c][..]), ("indexed_member", &[a, b, c, c])] {
            let found = reached(&rig, &rig.run(name, [1; 3], WAVE, values).footprint).replace('*', "");
            let is_expected = found == "rww- ~w" || build.name.contains("O0") && found == "bww- ~w";
            misses.extend((!is_expected).then(|| format!("{} {name}: {found}", build.name)));
        }
    }
    assert!(misses.is_empty(), "{}", misses.join("\n"));
}

#[test]
fn pointers_are_followed_to_their_accesses() {
    check(&committed(&ALL));
}

#[test]
fn struct_members_have_their_own_access() {
    for build in committed(&ALL) {
        let effects = Rig::new(&build, 0).effects("members", Metadata::Ignore);
        let members: Vec<_> = effects.args[1].pointers.iter().map(|pointer| (pointer.offset, pointer.usage)).collect();
        assert_eq!(members, [(8, Usage::READ), (24, Usage::WRITE)], "{}", build.name);
    }
}

#[test]
fn variables_are_named_and_placed() {
    for build in committed(&ALL) {
        let rig = Rig::new(&build, 512);
        let run = rig.run("variables", [1; 3], WAVE, &rig.addresses()[..1]);
        let used: Vec<_> = run.effects.variables.iter().map(|variable| (&*variable.name, variable.usage)).collect();
        assert_eq!(used, [("counts", Usage::WRITE), ("weights", Usage::READ)], "{}", build.name);
        assert_eq!(bytes(&run.footprint.sure_writes), run.accesses.written, "{}", build.name);

        put_words(&rig, rig.module.variable("stashed").unwrap().start, &rig.addresses()[2..3]);
        let footprint = rig.run("through_variable", [1; 3], WAVE, &[]).footprint;
        assert_eq!((&*reached(&rig, &footprint), footprint.writes[0].via), ("--w-", Via::Variable), "{}", build.name);
    }
}

#[test]
fn a_table_that_is_not_known_leaves_the_access_unknown() {
    let mut rig = Rig::new(&committed(&["origins"])[0], 512);
    let [a, b, c, d] = rig.addresses();
    put_words(&rig, d, &[b, c]);
    let known = rig.run("through_table", [1; 3], WAVE, &[d, a]).footprint;
    assert!(known.depends_on_tables && known.writes.iter().all(|touch| touch.via == Via::Table(0)));

    rig.shows_tables = false;
    let cause = rig.run("through_table", [1; 3], WAVE, &[d, a]).footprint.unknown_writes.unwrap();
    assert_eq!(cause.obstacle, Obstacle::LoadedPointer);
    assert!(cause.instruction.unwrap().1.contains("store"));
}

#[test]
fn a_table_that_leads_to_itself_is_given_up() {
    let rig = Rig::new(&committed(&["strays"])[0], 512);
    let [a, _, _, d] = rig.addresses();
    put_words(&rig, d, &[d; SIZE as usize / 8]);
    let cause = rig.run("chase", [1; 3], WAVE, &[a, d, 3]).footprint.unknown_reads;
    assert_eq!(cause.unwrap().obstacle, Obstacle::LoadedPointer);
}

#[test]
fn an_argument_that_lands_nowhere_is_no_origin() {
    let mut rig = Rig::new(&committed(&["origins"])[0], 512);
    let [a, b, _, d] = rig.addresses();
    // The roles are swapped: the offset is loaded from the table, and is the pointer.
    put_words(&rig, d, &[b; 64]);
    assert!(rig.run("byte_offsets", [1; 3], WAVE, &[d, 0]).footprint.unknown_writes.is_some());

    rig.buffers.remove(1);
    put_words(&rig, a, &[8; 64]);
    let footprint = rig.run("byte_offsets", [1; 3], WAVE, &[a, b]).footprint;
    assert_eq!(footprint.unknown_writes.as_ref().unwrap().obstacle, Obstacle::NotAPointer(8));
}

#[test]
fn an_index_reaches_as_far_as_its_type_allows() {
    let mut rig = Rig::new(&committed(&["origins"])[0], 512);
    let [a, b, ..] = rig.addresses();
    for _ in ["the pointer lands in an allocation", "it lands nowhere"] {
        let footprint = rig.run("integer", [1; 3], WAVE, &[a, b]).footprint;
        let range = b - (4 << 31)..b + (4 << 31);
        assert_eq!(footprint.reachable_writes, [Reachable { range, via: Via::Argument(8) }]);
        assert_eq!(footprint.unknown_writes, None);
        rig.buffers.remove(1);
    }
}

#[test]
fn reach_is_not_listed_by_allocation() {
    /// Allocations of 4 KiB from end to end of memory, which count how many are visited.
    struct Packed(std::cell::Cell<u64>);
    impl DeviceMemory for Packed {
        fn allocations(&self, range: Range<u64>, visit: &mut dyn FnMut(Range<u64>)) {
            for start in (range.start & !0xfff..range.end).step_by(0x1000) {
                self.0.set(self.0.get() + 1);
                assert!(self.0.get() < 50, "too many allocations were visited");
                visit(start..start + 0x1000);
            }
        }
    }
    let rig = Rig::new(&committed(&["origins"])[0], 0);
    for (name, values) in [("gather", &rig.addresses()[..]), ("byte_offsets", &rig.addresses()[..2])] {
        let args = rig.pack(name, values);
        let mut footprint = Footprint::default();
        let effects = rig.effects(name, Metadata::Use);
        effects.footprint(&Launch::new(&args, [1; 3], WAVE), &Packed(0.into()), &mut footprint);
        assert_eq!(footprint.reachable_writes.len(), 1);
    }
}

#[test]
fn a_pointer_past_the_end_covers_both_neighbours() {
    let rig = Rig::new(&committed(&["origins"])[0], 0);
    let [a, _, c, _] = rig.addresses();
    let footprint = rig.run("poke", [1; 3], WAVE, &[a + 1024, c, -(SIZE as i64 / 4) as u64]).footprint;
    assert_eq!(reached(&rig, &footprint), "rww- ~w");
}

#[test]
fn an_address_may_leave_its_first_term() {
    let mut misses = Vec::new();
    for build in committed(&["strays", "strays-19"]) {
        let rig = Rig::new(&build, 512);
        let [a, b, c, d] = rig.addresses();
        let elements = |from: u64, to: u64| (to.wrapping_sub(from) as i64 / 4) as u64;
        // The kernel, its arguments, the first words of the last buffer, and what is found at the launch.
        let cases: &[(&str, &[u64], &[u64], &str)] = &[
            ("variable_at_distance", &[a, a + 20], &[], "-*---"),
            ("variable_from_afar", &[d, a], &[2001; 64], "w--r"),
            ("constant_table", &[d, a], &[], "w--r"),
            ("across_if", &[d, a, c], &[], "w--*r ~w"),
            ("at_length", &[d, a, a + 20, c], &[], "-*-wr ~w"),
            ("unless_missing", &[d, c], &[], "--wr ~w"),
            ("shifted", &[d, a, elements(a, c + 40)], &[], "w--r ~w"),
            ("shifted", &[d, c, elements(c, a)], &[], "--wr ~w"),
            ("shifted", &[d, c, elements(c, a + 40)], &[0x0000_8100_0000_8100; 32], "--wr ~w"),
            ("shifted_narrow", &[d, b - 1024, 256], &[], "w--r ~w"),
            ("batches", &[d, a, elements(a, c)], &[], "w--r ~w"),
            ("batches", &[d, c, elements(c, a)], &[], "--wr ~w"),
            ("batches_with_header", &[d, a, elements(a, c)], &[], "w--r ~w"),
            ("entry_batches", &[d, elements(a, c)], &[a + 400], "w--r ~w"),
            ("moved_beside_byte", &[d, a, elements(a, c)], &[], "w--r ~w"),
            ("moved_in_one_arm", &[d, a, elements(a, c)], &[1], "w--b ~w"),
            ("short_index", &[d, a], &[], "w--r ~w"),
            ("signed_short_index", &[d, b], &[], "-w-r ~w"),
            ("short_index", &[d, b - 1024], &[0x0100_0100_0100_0100; 16], "w--r ~w"),
            ("chosen_then_walked", &[a, c, 5], &[], "w-w- ~w"),
            ("products", &[c, elements(c, a + 40)], &[], "---- ~w"),
            ("linked", &[d, a], &[a ^ b], "w--r ?w"),
            ("halves", &[d, b >> 32, 0, b], &[0; 64], "-w-r"),
            ("offset_beside_pointer", &[d, a, b, 0], &[], "ww-r ~w"),
        ];
        for &(name, values, table, expected) in cases {
            rig.refill();
            put_words(&rig, d, table);
            let found = reached(&rig, &rig.run(name, [1; 3], WAVE, values).footprint);
            misses.extend((found != expected).then(|| format!("{} {name}: {found}, not {expected}", build.name)));
        }
    }
    assert!(misses.is_empty(), "{}", misses.join("\n"));
}

#[test]
fn an_unknown_instruction_makes_the_kernel_unknown() {
    for build in committed(&["origins"]) {
        let effects = Rig::new(&build, 0).effects("unknown_instruction", Metadata::Use);
        assert_eq!((&*classes(&effects), effects.args[0].fact.source), ("b* ?r ?w", Source::Assumed), "{}", build.name);
        assert_eq!(effects.unknown_writes.unwrap().obstacle, Obstacle::UnknownInstruction);
    }
}

#[test]
fn a_kernel_that_takes_too_long_becomes_unknown() {
    let effects = Rig::new(&committed(&["origins-preload"])[0], 0).effects("call_tree", Metadata::Use);
    assert_eq!(classes(&effects), "b* ?r ?w");
    assert_eq!(effects.unknown_writes.unwrap().obstacle, Obstacle::WorkLimit);
}

#[test]
fn metadata_is_kept_unless_the_code_is_tighter_or_contradicts_it() {
    let build = &committed(&["origins"])[0];
    let rig = Rig::new(build, 512);
    let facts =
        |effects: &Effects| effects.args.iter().map(|arg| (arg.fact.access, arg.fact.source)).collect::<Vec<_>>();
    let expected =
        [(Access::ReadOnly, Source::Metadata), (Access::WriteOnly, Source::Metadata), (Access::None, Source::Analysis)];
    assert_eq!(facts(&rig.effects("proved", Metadata::Use)), expected);

    let mut kernel = rig.kernel("proved").clone();
    (kernel.args[0].proved, kernel.args[1].proved) = (kernel.args[1].proved, kernel.args[0].proved);
    let effects = Effects::of(&build.object, &kernel, Metadata::Use);
    assert_eq!(classes(&effects), "bb-");
    assert_eq!(
        effects.args[1].disagreement,
        Some(Disagreement { metadata: Access::ReadOnly, analysis: Access::WriteOnly })
    );
    let args = rig.pack("proved", &rig.addresses()[..3]);
    assert_eq!(reached(&rig, &rig.predict(&effects, &Launch::new(&args, [1; 3], WAVE))), "bb--");
}

#[test]
fn damaged_code_never_panics() {
    let mut random = fastrand::Rng::with_seed(4);
    for build in committed(&["bytes", "origins"]) {
        let rig = Rig::new(&build, 512);
        let image = build.object.image().unwrap();
        let code = image.segments().iter().find(|segment| segment.executable).unwrap();
        for _ in 0..std::env::var("HIPSKIP_DAMAGE_ROUNDS").map_or(4, |rounds| rounds.parse().unwrap()) {
            let mut file = build.object.bytes().to_vec();
            for _ in 0..code.bytes.len() / 60 {
                file[code.file_offset as usize + random.usize(..code.bytes.len())] ^= 1 << random.u8(..8);
            }
            let object = CodeObject::parse(file, "damaged").unwrap();
            for kernel in object.kernels().iter().filter(|kernel| kernel.name != "call_tree") {
                let effects = Effects::of(&object, kernel, Metadata::Use);
                let words: Vec<u64> = (0..8)
                    .map(|_| [random.u64(..), random.u64(..300) * 0x1_0000_0001, rig.addresses()[1]][random.usize(..3)])
                    .collect();
                let grid = [random.u32(..) >> random.u32(..32), random.u32(1..4), 1];
                let footprint =
                    rig.predict(&effects, &Launch::new(bytemuck::cast_slice(&words), grid, [random.u32(1..100), 2, 1]));
                assert!(footprint.reads.iter().chain(&footprint.writes).all(|touch| !touch.region.hull().is_empty()));
            }
        }
    }
}
