//! Addresses that are rebuilt, scaled or relative, paths that a launch rules out, and metadata that lies.

use hipskip::analysis::{Effects, Footprint, Launch, Metadata, Obstacle, dropped_atomic, possibly_dropped_atomic};
use hipskip::code::{Access, Source};
use hipskip::isa::Backing;

use crate::origins::{WAVE, put_words, reached};
use crate::rig::{Build, Rig, bytes, committed, hull};

fn builds() -> Vec<Build> {
    committed(&["disguises", "disguises-19"])
}

/// The footprint of a launch that is not run.
fn predict(rig: &Rig, effects: &Effects, name: &str, values: &[u64]) -> Footprint {
    rig.predict(effects, &Launch::new(&rig.pack(name, values), [1; 3], WAVE))
}

#[test]
fn a_pointer_escapes_when_its_value_can_be_rebuilt() {
    for build in builds() {
        let rig = Rig::new(&build, 512);
        let [a, b, c, _] = rig.addresses();
        let escapes = |name, values: &[u64]| {
            let footprint = rig.run(name, [1; 3], WAVE, values).footprint;
            !hull(&bytes(&footprint.escapes), &rig.buffers[1]).is_empty()
        };
        for name in ["distance_as_double", "stored_as_double", "stored_as_denormal", "bit_by_bit", "searched"] {
            assert!(escapes(name, &[a, b]), "{} {name}", build.name);
        }
        assert!(escapes("looked_up", &[a, c, b]), "{}", build.name);
        assert!(!escapes("only_tested", &[a, b]), "{}", build.name);
    }
}

#[test]
fn an_address_can_come_from_an_aperture_or_from_null_to_a_buffer() {
    for build in builds() {
        let rig = Rig::new(&build, 512);
        let [a, b, _, d] = rig.addresses();
        let cases: [(_, &[u64], &[u64]); 4] = [
            ("relative_to_local", &[b], &[]),
            ("relative_to_shared", &[b], &[]),
            ("scaled_beside_local", &[d, b << 4], &[1]),
            ("null_as_base", &[d, a], &[b / 4, 0]),
        ];
        for (name, values, table) in cases {
            put_words(&rig, d, table);
            let written = rig.run(name, [1; 3], WAVE, values).accesses.written;
            assert!(written.iter().any(|bytes| bytes.contains(&b)), "{} {name}", build.name);
        }
        let footprint = rig.run("indexed_shared", [1; 3], WAVE, &[a]).footprint;
        assert_eq!(reached(&rig, &footprint), "r---", "{}", build.name);
    }
}

#[test]
fn a_rebuilt_private_address_changes_the_local() {
    for build in builds() {
        let rig = Rig::new(&build, 512);
        let [a, ..] = rig.addresses();
        for (name, values) in [("scaled_in_loop", &[a, 2][..]), ("local_as_double", &[a])] {
            let written = rig.run(name, [1; 3], WAVE, values).accesses.written;
            assert!(written.iter().any(|bytes| bytes.contains(&(a + 400))), "{} {name}", build.name);
        }
    }
}

#[test]
fn only_a_complete_division_is_a_quotient() {
    for build in builds() {
        let rig = Rig::new(&build, 0);
        let [a, ..] = rig.addresses();
        let sure = |name, values: &[u64]| {
            hull(&bytes(&rig.run(name, [1; 3], WAVE, values).footprint.sure_writes), &rig.buffers[0])
        };
        assert_eq!(sure("divided", &[a, 7]), 1..11, "{}", build.name);
        assert_eq!(sure("uncorrected", &[a, 7]), 0..0, "{}", build.name);
        assert_eq!(sure("corrected_once", &[a, 7]), 0..0, "{}", build.name);
        assert_eq!(sure("wrong_step", &[a, 7, 3]), 0..0, "{}", build.name);
    }
}

#[test]
fn a_path_that_the_arguments_rule_out_costs_nothing() {
    for build in builds() {
        let mut rig = Rig::new(&build, 512);
        rig.shows_tables = false;
        let [a, b, ..] = rig.addresses();
        let cases = [
            ("optional_table", "w---", Obstacle::LoadedPointer),
            ("optional_call", "w---", Obstacle::UnknownCallee),
            ("optional_instruction", "wr--", Obstacle::UnknownInstruction),
        ];
        for (name, expected, obstacle) in cases {
            let run = rig.run(name, [1; 3], WAVE, &[a, b, 0]);
            assert_eq!(reached(&rig, &run.footprint), expected, "{} {name}", build.name);
            assert_eq!(bytes(&run.footprint.sure_writes), run.accesses.written, "{} {name}", build.name);

            let taken = predict(&rig, &run.effects, name, &[a, b, 1]);
            assert_eq!(taken.unknown_writes.unwrap().obstacle, obstacle, "{} {name}", build.name);
            assert_eq!(taken.sure_writes, [], "{} {name}", build.name);
        }
    }
}

#[test]
fn a_read_only_argument_is_within_reach_of_unknown_code() {
    for build in builds() {
        let rig = Rig::new(&build, 512);
        let [a, b, ..] = rig.addresses();
        let mut kernel = rig.kernel("optional_instruction").clone();
        kernel.args[1].proved = Some(hipskip::code::Fact { access: Access::ReadOnly, source: Source::Metadata });
        let effects = Effects::of(&build.object, &kernel, Metadata::Use);
        let footprint = predict(&rig, &effects, "optional_instruction", &[a, b, 1]);
        assert_eq!(reached(&rig, &footprint), "w*r*-- ?r ?w", "{}", build.name);
    }
}

#[test]
fn the_host_may_answer_with_any_pointer() {
    for build in builds() {
        let rig = Rig::new(&build, 0);
        let footprint = |name, values| predict(&rig, &rig.effects(name, Metadata::Use), name, values);
        assert_eq!(reached(&rig, &footprint("asks_the_host", &[])), "---- ?w", "{}", build.name);
        assert_eq!(reached(&rig, &footprint("prints", &[1])), "----", "{}", build.name);
    }
}

#[test]
fn an_atomic_is_held_to_the_memory_that_it_names_or_can_reach() {
    let build = builds().into_iter().find(|build| build.name.contains("gfx1100")).unwrap();
    let processor = build.object.target().unwrap().processor;
    let mut rig = Rig::new(&build, 512);
    let [a, b, _, d] = rig.addresses();
    let variable = rig.module.variable("flags").unwrap().start;
    put_words(&rig, d, &[b]);
    put_words(&rig, rig.module.variable("managed_flags").unwrap().start, &[b]);
    // Whether the atomic is surely and possibly dropped, if the memory at `fine` alone is fine-grained.
    let check = |rig: &Rig, name, values: &[u64], fine: u64| {
        let effects = rig.effects(name, Metadata::Use);
        let footprint = predict(rig, &effects, name, values);
        let backing = |address| if address == fine { Backing::FineRemote } else { Backing::Coarse };
        let sure = dropped_atomic(
            rig.kernel(name),
            processor,
            &effects.atomics,
            &rig.pack(name, values),
            &footprint,
            &backing,
        );
        let possible =
            possibly_dropped_atomic(rig.kernel(name), processor, &effects.atomics, &footprint, &|kind, range| {
                kind == Backing::FineRemote && range.contains(&fine)
            });
        assert!(possible.as_ref().is_none_or(|it| it.to_string().contains("may lead to fine-grained host")));
        (sure.is_some(), possible.is_some())
    };
    assert_eq!(check(&rig, "or_in_variable", &[], variable), (true, true));
    assert_eq!(check(&rig, "or_in_variable", &[], b), (false, false));
    assert_eq!(check(&rig, "or_through_variable", &[], b), (true, true));
    assert_eq!(check(&rig, "or_through_table", &[d], b), (true, true));
    assert_eq!(check(&rig, "or_through_table", &[d], a), (false, false));
    assert_eq!(check(&rig, "or_at_index", &[a, d], b), (false, true));
    assert_eq!(check(&rig, "or_at_index", &[a, d], a + (1 << 40)), (false, false));
    rig.shows_tables = false;
    assert_eq!(check(&rig, "or_through_table", &[d], a), (false, true));
}
