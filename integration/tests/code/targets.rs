//! Naming targets, and choosing the entry that a device runs.

use hipskip::code::{Cause, Feature, Format, Processor, Target};

use crate::{container, craft, fixture};

fn chosen(file: &[u8], device: &str) -> Vec<String> {
    let candidates = container(file).bundles()[0].candidates(&device.parse().unwrap()).unwrap();
    candidates.iter().map(|entry| entry.target.map_or(format!("{:?}", entry.format), |t| t.to_string())).collect()
}

#[test]
fn names_survive_parsing() {
    for name in ["gfx803", "gfx90a:xnack-", "gfx942:sramecc+:xnack-", "gfx1201", "gfx11-generic", "gfx10-3-generic"] {
        assert_eq!(name.parse::<Target>().unwrap().to_string(), name);
    }
    let target: Target = "amdgcn-amd-amdhsa--gfx90a:xnack+:sramecc-".parse().unwrap();
    assert_eq!(target, Target { processor: Processor::GFX90A, sramecc: Feature::Off, xnack: Feature::On });
    for bad in ["", "gfx", "gfx9", "sm_80", "gfx942:xnack", "gfx94é", "gfx942:"] {
        assert!(matches!(bad.parse::<Target>().unwrap_err().cause(), Cause::BadTarget(_)), "{bad}");
    }
}

#[test]
fn a_stated_feature_must_match_and_an_open_one_always_does() {
    let file = fixture("scale-targets.hipfb");
    assert_eq!(chosen(&file, "gfx90a:sramecc+:xnack-"), ["gfx90a:xnack-"]);
    assert_eq!(chosen(&file, "gfx90a:sramecc-:xnack+"), ["gfx90a:xnack+"]);
    assert_eq!(chosen(&file, "gfx90a").len(), 2);
}

#[test]
fn native_code_comes_before_generic_code() {
    let file = fixture("scale-targets.hipfb");
    assert_eq!(chosen(&file, "gfx942:sramecc+:xnack-"), ["gfx942:sramecc+", "gfx9-4-generic"]);
    assert_eq!(chosen(&file, "gfx942:sramecc-:xnack-"), ["gfx9-4-generic"]);
    assert_eq!(chosen(&file, "gfx1100"), ["gfx1100", "gfx11-generic"]);
    assert_eq!(chosen(&file, "gfx1151"), ["gfx11-generic"]);
}

#[test]
fn spirv_comes_last_and_suits_any_device() {
    let (spirv, native) = (fixture("opencl.spv"), fixture("shapes.hsaco"));
    let file =
        craft::bundle(&[("hip-spirv64-amd-amdhsa--amdgcnspirv", &spirv), ("hip-amdgcn-amd-amdhsa--gfx942", &native)]);
    assert_eq!(chosen(&file, "gfx942"), ["gfx942", "Spirv"]);
    assert_eq!(container(&file).select(&Processor::GFX1030.into()).unwrap()[0].format, Format::Spirv);
}

#[test]
fn the_wrong_target_is_named_with_those_that_are_there() {
    let refusal = |name| container(&fixture(name)).select(&"gfx908:xnack-".parse().unwrap()).unwrap_err().to_string();
    assert_eq!(
        refusal("shapes.hipfb"),
        "sample: no code for gfx908:xnack-, only for gfx942, gfx1100; build it with --offload-arch=gfx908"
    );
    assert!(refusal("shapes.hsaco").contains("only for gfx942;"));
    assert!(refusal("shapes.bc").contains("only for gfx942;"));
}

#[test]
fn a_processor_newer_than_the_table_is_taken_from_the_note() {
    let mut object = fixture("shapes.hsaco");
    object[48] = 0xf0;
    assert_eq!(container(&object).bundles()[0].entries().unwrap()[0].target, Some(Processor::GFX942.into()));
}
