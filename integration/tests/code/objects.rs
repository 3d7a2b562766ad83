//! Metadata, descriptors and images.

use hipskip::code::{Access, Arg, ArgKind, Feature, Hidden, Preload, RelocationKind, Source, SymbolKind};
use serde_json::{Value, json};

use crate::{assert_refused, craft, fixture, load, load_all};

const SCALE: &str = "_Z5scalePKfPfi";

fn object_with(keys: Value) -> Vec<u8> {
    let mut arg = json!({".offset": 0, ".size": 8, ".value_kind": "global_buffer"});
    arg.as_object_mut().unwrap().extend(keys.as_object().unwrap().clone());
    craft::with_kernels(&fixture("shapes.hsaco"), &[craft::kernel("probe", json!([arg]))])
}

fn arg_with(keys: Value) -> Arg {
    load_all(&object_with(keys)).unwrap()[0].kernels()[0].args[0].clone()
}

#[test]
fn every_version_gives_the_same_arguments() {
    let mut version_3 = fixture("scale-v4.hsaco");
    (version_3[8], version_3[49]) = (1, 2);
    let objects = [version_3, fixture("scale-v4.hsaco"), fixture("scale-v5.hsaco"), fixture("scale-preload.hsaco")];
    for (version, bytes) in (3..).zip(objects) {
        let object = load_all(&bytes).unwrap().remove(0);
        assert_eq!(object.image().unwrap().version(), version);
        let kernel = object.kernel(SCALE).unwrap();
        let args: Vec<_> = kernel.args.iter().map(|arg| (arg.offset, arg.size, arg.access().access)).collect();
        assert_eq!(args, [(0, 8, Access::ReadOnly), (8, 8, Access::WriteOnly), (16, 4, Access::ReadWrite)]);
        assert_eq!(kernel.display_name(), "scale(float const*, float*, int)");
        assert_eq!(kernel.hidden_arg(Hidden::GroupSizeX).map(|arg| arg.offset), (version >= 5).then_some(36));
        assert_eq!(object.target().unwrap().xnack, if version <= 4 { Feature::Off } else { Feature::Any });
    }
}

#[test]
fn only_a_proof_narrows_an_access() {
    use Access::*;
    let cases = [
        (json!({}), ReadWrite, Source::Assumed),
        (json!({".is_const": true}), ReadWrite, Source::Assumed),
        (json!({".actual_access": "write_only"}), WriteOnly, Source::Metadata),
        (json!({".access": "read_only"}), ReadOnly, Source::Metadata),
        (json!({".access": "write_only"}), ReadWrite, Source::Assumed),
        (json!({".access": "read_only", ".actual_access": "write_only"}), WriteOnly, Source::Metadata),
        (json!({".access": "read_only", ".actual_access": "sometimes"}), ReadWrite, Source::Assumed),
        (json!({".actual_access": "read_only", ".is_volatile": true}), ReadWrite, Source::Metadata),
        (json!({".value_kind": "by_value", ".actual_access": "read_only"}), ReadWrite, Source::Assumed),
        (
            json!({".value_kind": "image", ".access": "write_only", ".actual_access": "read_only"}),
            WriteOnly,
            Source::Metadata,
        ),
        (json!({".value_kind": "pipe", ".access": "read_only"}), ReadWrite, Source::Assumed),
    ];
    for (keys, access, source) in cases {
        let fact = arg_with(keys.clone()).access();
        assert_eq!((fact.access, fact.source), (access, source), "{keys}");
    }
}

#[test]
fn unknown_keys_of_any_shape_are_skipped() {
    let arg = arg_with(json!({".aaa": [{"x": [1.5, -70000, null]}, "y".repeat(70000)], ".name": "in"}));
    assert_eq!((arg.kind, arg.name.as_deref()), (ArgKind::GlobalBuffer, Some("in")));
}

#[test]
fn the_kernels_of_all_notes_are_joined() {
    let kernels = ["first", "second"].map(|name| craft::kernel(name, json!([])));
    let object = load_all(&craft::with_kernels(&fixture("shapes.hsaco"), &kernels)).unwrap().remove(0);
    assert_eq!(["first", "second", "third"].map(|name| object.kernel_index(name)), [Some(0), Some(1), None]);
}

#[test]
fn a_bad_field_is_named_with_its_kernel() {
    let cases = [
        (json!({".offset": "zero"}), "malformed metadata: .offset: "),
        (json!({".offset": -8}), "malformed metadata: .offset: invalid value: integer `-8`, expected u32"),
        (json!({".value_kind": 3}), "malformed metadata: .value_kind: invalid type: integer `3`"),
        (json!({".size": null}), "malformed metadata: .size is missing"),
        (json!({".size": 4}), "malformed metadata: .size of the pointer at offset 0 is 4"),
        (json!({".value_kind": "mystery"}), "malformed metadata: .value_kind is `mystery`"),
        (json!({".offset": u32::MAX}), "the size of the arguments is 4294967303, over the limit"),
    ];
    for (keys, cause) in cases {
        assert_refused(&object_with(keys), &format!("sample: kernel probe: {cause}"));
    }
    let second_is_bad = [craft::kernel("good", json!([])), craft::kernel("bad", json!(7))];
    let note = rmp_serde::to_vec(&json!({"amdhsa.kernels": second_is_bad})).unwrap();
    assert_refused(
        &craft::with_raw_notes(&fixture("shapes.hsaco"), &[note]),
        "kernel bad: malformed metadata: .args: ",
    );
    let lost = json!({".name": "probe", ".symbol": "lost.kd"});
    assert_refused(&craft::with_kernels(&fixture("shapes.hsaco"), &[lost]), "no descriptor at `lost.kd`");
    assert_refused(&craft::with_kernels(&fixture("shapes.hsaco"), &[]), "no metadata note");
}

#[test]
fn descriptors_give_the_registers_on_entry() {
    let descriptor = |name, device| load(name, device).kernel(SCALE).unwrap().descriptor().unwrap().clone();

    let gfx90a = descriptor("scale-v4.hsaco", "gfx90a");
    let sgprs = &gfx90a.sgprs;
    assert_eq!((sgprs.private_segment_buffer, sgprs.dispatch_ptr, sgprs.kernarg_ptr), (Some(0), Some(4), Some(6)));
    assert_eq!(sgprs.workgroup_id, [Some(8), Some(9), None]);
    assert_eq!((gfx90a.wave_size, gfx90a.start(), gfx90a.float_mode.denorm_32), (64, gfx90a.entry, 3));

    let preload = descriptor("scale-preload.hsaco", "gfx942");
    assert!(matches!(preload.sgprs.preload, Some(Preload { first_sgpr: 2, dwords: 5.., offset: 0 })));
    assert_eq!(preload.start(), preload.entry + 256);

    let gfx1201 = descriptor("scale-targets.hipfb", "gfx1201");
    assert_eq!((gfx1201.wave_size, gfx1201.sgprs.workgroup_ids_in_ttmp), (32, true));
    assert_eq!(gfx1201.sgprs.workgroup_id, [None; 3]);
}

#[test]
fn loading_places_data_and_relocates_pointers() {
    let object = load("scale-preload.hsaco", "gfx942");
    let image = object.image().unwrap();
    let address = |name| image.symbol(name).unwrap().address;
    let (base, mut memory) = (0x7000_0000_0000, vec![0; image.size() as usize]);
    image.load(base, &mut |at, bytes| memory[at as usize..][..bytes.len()].copy_from_slice(bytes)).unwrap();
    assert_eq!(memory[address("bias") as usize..][..4], 2f32.to_le_bytes());
    assert_eq!(memory[address("where") as usize..][..8], (base + address("bias")).to_le_bytes());
    let relocation = image.relocation_at(address("where")).unwrap();
    assert_eq!((relocation.kind, relocation.target.clone()), (RelocationKind::Full, Ok(address("bias"))));

    let descriptor = object.kernel(SCALE).unwrap().descriptor().unwrap();
    let function = image.symbol_at(descriptor.start()).unwrap();
    assert_eq!((function.name(), function.kind), (SCALE, SymbolKind::Function));
    assert!(image.code_at(descriptor.start()).is_some() && image.code_at(address("bias")).is_none());
    assert!(!image.is_read_only(address("bias")) && image.is_read_only(descriptor.entry));
    assert_eq!(image.constant_at(address("factor"), 4), None, "the host can change a __constant__ variable");
    assert!(image.constant_at(descriptor.entry, 4).is_some());
}

#[test]
fn an_unlinked_object_is_laid_out_but_not_loaded() {
    let object = load("opencl.hsaco", "gfx942");
    let image = object.image().unwrap();
    for kernel in object.kernels() {
        assert_eq!(kernel.descriptor().unwrap().entry, image.symbol(&kernel.name).unwrap().address);
    }
    assert!(image.load(0, &mut |_, _| {}).unwrap_err().to_string().contains("not been linked"));
}
