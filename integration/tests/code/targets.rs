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

#[test]
fn recent_processors_are_known_by_number_with_their_generic_target() {
    let cases = [
        (0x49, "gfx1250", 0x5b, "gfx12-5-generic"),
        (0x50, "gfx1310", 0x63, "gfx13-generic"),
        (0x57, "gfx1154", 0x54, "gfx11-generic"),
        (0x5c, "gfx1172", 0x62, "gfx11-7-generic"),
        (0x5d, "gfx1170", 0x62, "gfx11-7-generic"),
        (0x5e, "gfx1171", 0x62, "gfx11-7-generic"),
    ];
    let numbered = |number| {
        let mut object = fixture("shapes.hsaco");
        object[48] = number;
        object
    };
    for (number, name, generic_number, generic_name) in cases {
        assert_eq!(chosen(&numbered(number), name), [name]);
        assert_eq!(chosen(&numbered(generic_number), name), [generic_name]);
    }
}

#[test]
fn a_bundle_id_may_have_the_processor_in_its_triple() {
    let native = fixture("shapes.hsaco");
    for id in ["hipv4-amdgpu9.42-amd-amdhsa--gfx942", "hipv4-amdgpu9.42-amd-amdhsa-unknown-gfx942"] {
        assert_eq!(chosen(&craft::bundle(&[(id, &native)]), "gfx942"), ["gfx942"]);
    }
}
