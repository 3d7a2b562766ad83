//! Rewritten code gives what guarded code gives.

use std::collections::BTreeSet;

use hipskip::Context;
use hipskip::analysis::{Effects, Metadata};
use hipskip::code::{CodeObject, Container};
use hipskip::isa::{Access, Decoder, Kind};
use hipskip::patch::{Obstacle, rewrite, rewrite_bundle};

use crate::lanes::{Spaces, expected, input, run_as_it_is, run_through_hipskip};
use crate::support::TARGETS;
use crate::{module, object, path};

/// Each kernel of `unguarded` is wrong as it is, and right through hipskip, as it is in `guarded` without help.
fn assert_repaired(unguarded: &str, guarded: Option<&str>, operation_of: fn(&str) -> &str) {
    for target in TARGETS {
        let context = Context::checked_simulator(target).unwrap();
        let (original, module) = (object(unguarded, target), module(&context, unguarded).unwrap());
        let guarded = guarded.map(|name| object(name, target));
        for name in original.kernels().iter().map(|kernel| &*kernel.name) {
            for spaces in [Spaces::Mixed, Spaces::Private, Spaces::NotPrivate] {
                let (input, case) = (input(operation_of(name), spaces), format!("{name} on {target}, {spaces:?}"));
                let expected = expected(operation_of(name), &input);
                let is_right = run_as_it_is(&original, name, &input) == expected;
                assert_eq!(is_right, matches!(spaces, Spaces::NotPrivate), "unchecked {case}");
                assert_eq!(run_through_hipskip(&context, &module, name, &input), expected, "checked {case}");
                guarded
                    .iter()
                    .for_each(|guarded| assert_eq!(run_as_it_is(guarded, name, &input), expected, "guarded {case}"));
            }
        }
    }
}

#[test]
fn every_operation_is_repaired() {
    assert_repaired("operations-19", Some("operations-22"), |name| name);
}

#[test]
fn unoptimised_code_is_repaired() {
    assert_repaired("operations-19-O0", Some("operations-22-O0"), |name| name);
}

#[test]
fn sites_in_called_functions_are_repaired() {
    assert_repaired("calls-19", Some("calls-22"), |_| "add_u64");
    assert_repaired("calls-19-stripped", None, |_| "add_u64");
}

#[test]
fn sites_with_no_register_to_spare_are_repaired() {
    assert_repaired("awkward", None, |_| "add_u64");
}

#[test]
fn sites_beyond_the_reach_of_a_branch_are_repaired() {
    assert_repaired("awkward-far", None, |_| "add_u64");
}

#[test]
fn guarded_code_is_left_alone() {
    for (name, target) in ["operations-22", "operations-22-O0", "calls-22", "sites"]
        .into_iter()
        .flat_map(|name| TARGETS.map(|target| (name, target)))
    {
        let outcome = rewrite(&object(name, target));
        assert!(outcome.image.is_none() && outcome.refused.is_empty(), "{name} on {target}: {} sites", outcome.checked);
    }
}

#[test]
fn a_rewritten_object_needs_no_more_rewriting() {
    for (name, target) in
        ["operations-19", "calls-19", "awkward-far"].into_iter().flat_map(|name| TARGETS.map(|target| (name, target)))
    {
        let again = rewrite(&CodeObject::parse(rewrite(&object(name, target)).image.unwrap(), name).unwrap());
        assert!(again.image.is_none() && again.refused.is_empty(), "{name} on {target}");
    }
}

#[test]
fn a_kernel_gains_registers_only_while_that_costs_no_occupancy() {
    for (name, target) in ["operations-19", "awkward"].into_iter().flat_map(|name| TARGETS.map(|target| (name, target)))
    {
        let before = object(name, target);
        let after = CodeObject::parse(rewrite(&before).image.unwrap(), name).unwrap();
        for (old, new) in before.kernels().iter().zip(after.kernels()) {
            assert_eq!((&old.name, &old.args), (&new.name, &new.args));
            let (old, new) = (old.descriptor().unwrap(), new.descriptor().unwrap());
            assert_eq!((old.entry, old.private_size, old.rsrc2), (new.entry, new.private_size, new.rsrc2));
            assert!((old.vgpr_count..=old.vgpr_count.max(64)).contains(&new.vgpr_count));
        }
    }
}

#[test]
fn a_site_that_cannot_be_rewritten_is_an_error_that_names_it() {
    for target in TARGETS {
        let outcome = rewrite(&object("awkward-hopeless", target));
        let [refusal] = &outcome.refused[..] else { panic!("{target}: {:?}", outcome.refused) };
        assert!(refusal.why == Obstacle::NoRegisters && outcome.image.is_none());
        let error = module(&Context::simulator(target).unwrap(), "awkward-hopeless").unwrap_err().to_string();
        let parts = ["kernel hopeless", "flat_atomic_add", &format!("{:#x}", refusal.address), "LLVM 20"];
        assert!(parts.iter().all(|part| error.contains(part)), "{error}");
    }
}

#[test]
fn a_file_that_rewriting_would_spoil_is_refused() {
    const SECTION_NAMES: usize = 62;
    let mut bytes = object("calls-19", "gfx942").bytes().to_vec();
    // The linker puts the symbols just before the section names, which grow.
    bytes[SECTION_NAMES] -= 1;
    let outcome = rewrite(&CodeObject::parse(bytes, "overlapping").unwrap());
    assert!(outcome.image.is_none() && outcome.checked == 0 && !outcome.refused.is_empty());
    assert!(outcome.refused.iter().all(|refusal| refusal.why == Obstacle::Layout));
}

#[test]
fn a_bundle_is_rewritten_for_the_devices_present_and_keeps_its_other_entries() {
    let container = Container::open(path("calls-19")).unwrap();
    let (bundle, device) = (&container.bundles()[0], "gfx942:sramecc+:xnack-".parse().unwrap());
    assert!(rewrite_bundle(bundle, &["gfx908".parse().unwrap()]).unwrap().image.is_none());
    let outcome = rewrite_bundle(bundle, &[device, device]).unwrap();
    assert_eq!(rewrite_bundle(bundle, &[]).unwrap().checked, TARGETS.len() * outcome.checked);
    let rewritten = Container::new(outcome.image.unwrap(), "rewritten").unwrap();
    for target in TARGETS {
        let (original, entry) = (object("calls-19", target), &rewritten.select(&target.parse().unwrap()).unwrap()[0]);
        let wanted = if target == "gfx942" { rewrite(&original).image.unwrap() } else { original.bytes().to_vec() };
        assert!(entry.bytes[..] == wanted[..], "{target}");
    }
}

#[test]
fn damaged_objects_are_rewritten_or_refused_without_a_panic() {
    let mut random = fastrand::Rng::with_seed(9);
    for target in TARGETS {
        let original = object("calls-19", target);
        for _ in 0..200 {
            let mut bytes = original.bytes().to_vec();
            for _ in 0..4 {
                let index = random.usize(..bytes.len());
                bytes[index] = random.u8(..);
            }
            let Ok(damaged) = CodeObject::parse(bytes, "damaged") else { continue };
            let outcome = rewrite(&damaged);
            assert_eq!(outcome.image.is_some(), outcome.checked != 0);
        }
    }
}

/// In its expert scheduling mode, gfx12 lets an access overtake the arithmetic that makes its operands.
#[test]
fn on_gfx12_each_added_load_and_store_first_waits_for_all_arithmetic() {
    const WAIT_FOR_ALL_ARITHMETIC: u32 = 0xbf88_0000;
    let rewritten = CodeObject::parse(rewrite(&object("operations-19", "gfx1201")).image.unwrap(), "checked").unwrap();
    let checks = rewritten.image().unwrap().segments().last().unwrap();
    let decoder = Decoder::new(rewritten.target().unwrap().processor, 32).unwrap();
    let mut accesses = 0;
    for (offset, inst) in decoder.instructions(&checks.bytes, 0) {
        if matches!(inst.kind, Kind::Memory(memory) if matches!(memory.access, Access::Load | Access::Store)) {
            let before = &checks.bytes[offset as usize - 4..offset as usize];
            assert_eq!(before, WAIT_FOR_ALL_ARITHMETIC.to_le_bytes(), "{} at {offset:#x}", inst.mnemonic);
            accesses += 1;
        }
    }
    assert!(accesses >= 32, "{accesses}");
}

#[test]
fn code_with_no_decoder_is_reported_by_its_target() {
    let mut bytes = object("calls-19", "gfx1201").bytes().to_vec();
    bytes[48] = 0x50;
    let outcome = rewrite(&CodeObject::parse(bytes, "future").unwrap());
    let warnings: Vec<String> = outcome.unchecked.iter().map(ToString::to_string).collect();
    assert_eq!(warnings, ["there is no decoder for gfx1310, so the atomics in its code are not checked"]);
    assert!(rewrite(&object("calls-19", "gfx1201")).unchecked.is_empty());
}

#[test]
fn the_sites_that_are_checked_are_those_that_some_kernel_asks_for() {
    for name in ["many-100", "calls-19", "calls-19-stripped", "unknown_callee", "operations-19-O0", "guards"] {
        let object = object(name, "gfx942");
        // The kernels of the first are alike, and one that cannot be followed asks for the sites of all.
        let kernels = object.kernels().iter().take(8);
        let sites = kernels.flat_map(|kernel| Effects::of(&object, kernel, Metadata::Use).atomics);
        let wanted: BTreeSet<u64> = sites.filter(|site| site.checked()).map(|site| site.address).collect();
        assert_eq!(rewrite(&object).checked, wanted.len(), "{name}");
    }
}

#[test]
fn on_gfx1250_each_site_but_the_guarded_one_is_checked() {
    let original = object("gfx1250", "gfx1250");
    for kernel in original.kernels() {
        let sites = Effects::of(&original, kernel, Metadata::Use).atomics;
        let checked: Vec<bool> = sites.iter().map(|site| site.checked()).collect();
        assert_eq!(checked, [kernel.name != "guarded"], "{}", kernel.name);
    }
    let outcome = rewrite(&original);
    assert_eq!((outcome.checked, outcome.refused.len()), (5, 0));
    assert!(rewrite(&CodeObject::parse(outcome.image.unwrap(), "checked").unwrap()).image.is_none());
}

#[test]
fn on_gfx1250_no_check_is_put_where_registers_may_have_other_numbers() {
    let outcome = rewrite(&object("gfx1250-banks", "gfx1250"));
    let [refusal] = &outcome.refused[..] else { panic!("{:?}", outcome.refused) };
    assert_eq!(refusal.why, Obstacle::RegisterBanks);
}
