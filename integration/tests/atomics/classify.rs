//! The spaces, path and reason of each site.

use hipskip::analysis::{AtomicPath, AtomicReason, AtomicSite, Effects, Metadata};
use hipskip::code::Spaces;

use crate::object;
use crate::support::TARGETS;

fn sites(file: &str, kernel: &str, target: &str) -> Vec<AtomicSite> {
    let object = object(file, target);
    let sites = Effects::of(&object, object.kernel(kernel).unwrap(), Metadata::Use).atomics;
    assert!(!sites.is_empty(), "{kernel} on {target} has no site");
    sites
}

#[track_caller]
fn assert_all(file: &str, kernel: &str, spaces: Spaces, path: AtomicPath, reasons: &[AtomicReason]) {
    for target in TARGETS {
        for site in sites(file, kernel, target) {
            assert!((site.spaces, site.path) == (spaces, path) && reasons.contains(&site.reason), "{target}: {site:?}");
        }
    }
}

const NOT_PRIVATE: Spaces = Spaces::GLOBAL.union(Spaces::LOCAL);
const KNOWN: [AtomicReason; 2] = [AtomicReason::Instruction, AtomicReason::Origin];

#[test]
fn a_site_with_a_known_space_is_fast() {
    assert_all("sites", "through_argument", Spaces::GLOBAL, AtomicPath::Fast, &KNOWN);
    assert_all("sites", "through_variable", Spaces::GLOBAL, AtomicPath::Fast, &KNOWN);
    assert_all("sites", "in_lds", Spaces::LOCAL, AtomicPath::Fast, &KNOWN);
}

#[test]
fn a_pointer_from_the_arguments_is_global_beside_private_addresses_and_in_a_flat_instruction() {
    assert_all("sites", "beside_private", Spaces::GLOBAL, AtomicPath::Fast, &KNOWN);
    assert_all("sites", "flat_argument", Spaces::GLOBAL, AtomicPath::Fast, &[AtomicReason::Origin]);
}

#[test]
fn a_loaded_pointer_is_not_private_without_scratch() {
    assert_all("sites", "through_table", NOT_PRIVATE, AtomicPath::Host, &[AtomicReason::NoScratch]);
}

#[test]
fn a_stack_is_not_enough_to_include_private() {
    let reasons = [AtomicReason::NoPrivateAddress, AtomicReason::NoScratch];
    assert_all("sites", "with_stack", NOT_PRIVATE, AtomicPath::Host, &reasons);
}

#[test]
fn an_unknown_callee_is_enough_to_include_private() {
    assert_all(
        "unknown_callee",
        "after_unknown_call",
        Spaces::all(),
        AtomicPath::Checked,
        &[AtomicReason::UnknownCode],
    );
}

#[test]
fn only_64_bit_sites_that_may_be_private_are_checked() {
    assert_all("operations-19", "add_u64", Spaces::all(), AtomicPath::Checked, &[AtomicReason::PrivateAddress]);
    for site in TARGETS.into_iter().flat_map(|target| sites("sites", "narrow", target)) {
        assert!(site.spaces == Spaces::all() && !site.checked(), "{site:?}");
    }
}

#[test]
fn the_compilers_guard_is_recognised() {
    for (file, kernel) in [
        ("operations-22", "add_u64"),
        ("operations-22-O0", "add_u64"),
        ("calls-22", "direct"),
        ("calls-22", "indirect"),
    ] {
        assert_all(file, kernel, NOT_PRIVATE, AtomicPath::Guarded, &[AtomicReason::Guard]);
    }
    assert_all("guards", "uniform_address", NOT_PRIVATE, AtomicPath::Guarded, &[AtomicReason::Guard]);
}

#[test]
fn a_test_that_does_not_keep_private_addresses_away_is_no_guard() {
    for kernel in ["tests_another_address", "tests_for_lds", "inverted", "test_has_ended", "address_changes"] {
        for site in TARGETS.into_iter().flat_map(|target| sites("guards", kernel, target)) {
            assert!(site.checked(), "{kernel}: {site:?}");
        }
    }
}
