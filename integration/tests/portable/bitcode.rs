//! Attributes and metadata in bitcode.

use hipskip::code::{Access, ArgKind, CodeObject, Fact, Qualifiers, Source};

use crate::{digest, load, try_load};

#[test]
fn attributes_bound_what_an_unseen_callee_does() {
    let object = load("attributes.bc");
    let kernel = object.kernel("proved").unwrap();
    assert_eq!(digest(kernel), "0:R 8:WE 24:RWE ?:RW");
    let proved =
        [Access::ReadOnly, Access::WriteOnly, Access::None].map(|access| Fact { access, source: Source::Bitcode });
    assert_eq!(
        kernel.args.iter().map(|arg| arg.access()).collect::<Vec<_>>(),
        [&proved[..], &[Fact::ASSUMED]].concat()
    );
    assert_eq!(kernel.args[0].qualifiers, Qualifiers::RESTRICT);
    assert!(kernel.summary().unwrap().unknown_writes.as_ref().unwrap().contains("`elsewhere`"));
    assert_eq!(digest(object.kernel("only_arguments").unwrap()), "0:RWE");
    assert_eq!(digest(object.kernel("contradicted").unwrap()), "0:W");
}

#[test]
fn what_the_source_declares_is_kept_apart_from_proofs() {
    let object = load("attributes.bc");
    let arg = &object.kernel("declared").unwrap().args[0];
    assert_eq!(arg.declared, Some(Fact { access: Access::ReadOnly, source: Source::Bitcode }));
    assert_eq!((arg.qualifiers, arg.proved, arg.access()), (Qualifiers::CONST, None, Fact::ASSUMED));
}

#[test]
fn a_sampler_is_recognised_from_function_and_from_module_metadata() {
    let object = load("attributes.bc");
    assert_eq!(object.kernel("on_function").unwrap().args[0].kind, ArgKind::Sampler);
    let kernel = object.kernel("on_module").unwrap();
    let kinds: Vec<_> = kernel.args.iter().map(|arg| arg.kind).collect();
    assert_eq!(kinds, [ArgKind::Sampler, ArgKind::Image, ArgKind::GlobalBuffer]);
    assert_eq!(digest(kernel), "8:R 16:RWV");
}

#[test]
fn the_metadata_of_the_function_wins() {
    let object = load("attributes.bc");
    let [number, image] = &object.kernel("on_both").unwrap().args[..] else { panic!("it has two arguments") };
    assert_eq!((number.kind, number.name.as_deref()), (ArgKind::ByValue, Some("first")));
    assert_eq!((image.kind, image.access().access), (ArgKind::Image, Access::WriteOnly));
}

#[test]
fn ranges_and_the_scratch_attribute_rule_out_spaces() {
    let object = load("attributes.bc");
    let spaces = |name| {
        let atomics = &object.kernel(name).unwrap().summary().unwrap().atomics;
        atomics.iter().map(|atomic| atomic.spaces.names().collect::<Vec<_>>().join(" ")).collect::<Vec<_>>()
    };
    assert_eq!(spaces("atomics"), ["global local private", "global local", "global", "local"]);
    assert_eq!(spaces("no_flat_scratch"), ["global local"]);
}

#[test]
fn a_malformed_range_is_named() {
    let cases = [
        ("none", "it has no range"),
        ("unfinished", "its last range is unfinished"),
        ("empty", "the range from 5 to 5 is empty"),
        ("type", "a range's bound is not an i32"),
        ("overlap", "its ranges overlap"),
        ("order", "its ranges are out of order"),
        ("contiguous", "its ranges are contiguous"),
    ];
    for (name, cause) in cases {
        let message = try_load(&format!("range-{name}.bc")).unwrap_err().to_string();
        let expected = format!("range-{name}.bc: kernel count: malformed noalias.addrspace: {cause}");
        assert!(message.contains(&expected), "{message}");
    }
}

#[test]
fn wrapped_and_joined_modules_are_read() {
    let (first, second) = (load("attributes.bc"), load("opencl.bc"));
    let header = [0x0b17_c0de, 0, 20, first.bytes().len() as u32, 0].map(u32::to_le_bytes).concat();
    assert_eq!(CodeObject::parse([&header, &**first.bytes()].concat(), "wrapped").unwrap().kernels(), first.kernels());
    let joined = CodeObject::parse([first.bytes(), &[0; 3][..], second.bytes()].concat(), "joined").unwrap();
    assert_eq!(joined.kernels(), [first.kernels(), second.kernels()].concat());
}
