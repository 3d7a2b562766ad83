//! Any code object through the rewriter. What comes out needs no second rewrite, unless a site was refused.
#![no_main]

use hipskip::code::CodeObject;
use hipskip::patch::rewrite;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Ok(object) = CodeObject::parse(bytes.to_vec(), "input") else { return };
    let first = rewrite(&object);
    assert_eq!(first.image.is_some(), first.checked > 0);
    let Some(image) = first.image else { return };
    let second = rewrite(&CodeObject::parse(image, "output").unwrap());
    assert!(!first.refused.is_empty() || second.checked == 0);
});
