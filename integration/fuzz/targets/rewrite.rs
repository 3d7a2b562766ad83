//! Any code object through the rewriter. What comes out is a code object with the same kernels.
#![no_main]

use hipskip::code::CodeObject;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Ok(object) = CodeObject::parse(bytes.to_vec(), "input") else { return };
    let Some(image) = hipskip::patch::rewrite(&object).image else { return };
    let rewritten = CodeObject::parse(image, "output").unwrap();
    let signatures =
        |object: &CodeObject| object.kernels().iter().map(|k| (k.name.clone(), k.args.clone())).collect::<Vec<_>>();
    assert_eq!(signatures(&rewritten), signatures(&object));
});
