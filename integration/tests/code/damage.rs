//! Truncated, foreign, corrupt and oversized input.

use hipskip::code::{Cause, Container, Plain, demangle, limits};

use crate::containers::forms;
use crate::{assert_refused, craft, fixture, load_all};

fn samples() -> Vec<Vec<u8>> {
    let names = ["scale-host.o", "scale-rdc.o", "scale-new-driver.o", "opencl.hsaco", "opencl.spv", "attributes.bc"];
    forms().into_iter().chain(names.map(fixture)).collect()
}

#[test]
fn a_file_that_is_cut_anywhere_is_called_truncated() {
    for sample in samples() {
        for length in 1..sample.len() {
            let error = load_all(&sample[..length]).expect_err("a part is not the whole");
            assert!(matches!(error.cause(), Cause::Truncated(_)), "{length} of {}: {error}", sample.len());
            assert_eq!(error.file(), Some("sample"));
        }
    }
}

#[test]
fn changed_bytes_never_cause_a_panic() {
    let mut random = fastrand::Rng::with_seed(1);
    let spirv = load_all(&fixture("shapes-spirv.hipfb")).unwrap()[0].bytes().to_vec();
    let (mut read, mut refused) = (0, 0);
    for sample in samples().into_iter().chain([fixture("shapes-O0.bc"), spirv]) {
        for _ in 0..400 {
            let mut bytes = sample.clone();
            for _ in 0..random.usize(1..4) {
                let at = random.usize(..bytes.len());
                bytes[at] = [0, 0xff, random.u8(..), bytes[at] ^ 1 << random.u8(..8)][random.usize(..4)];
            }
            match load_all(&bytes) {
                Ok(_) => read += 1,
                Err(error) => refused += usize::from(error.file().is_some()),
            }
        }
    }
    assert!(read > 1000 && refused > 1000, "{read} read and {refused} refused");
}

#[test]
fn foreign_files_are_named_for_what_they_are() {
    assert_refused(b"", "the file is empty");
    assert_refused(b"__global__ void kernel() {}", "not a code object");
    assert_refused(&craft::archive(&[("notes.txt", b"text")]), "this archive holds none");
    let own = Container::open(std::env::current_exe().unwrap()).unwrap_err();
    assert!(own.to_string().ends_with("no AMD GPU code: this ELF file holds none"), "{own}");

    let changed = |at: usize, byte| {
        let mut object = fixture("shapes.hsaco");
        object[at] = byte;
        object
    };
    assert_refused(&changed(4, 1), "not 64-bit");
    assert_refused(&changed(7, 65), "not for the amdhsa runtime");
    assert_refused(&changed(8, 0), "code object version 2 is not supported");
    assert_refused(&changed(8, 5), "code object version 7 is not supported");
    let mislabelled = craft::bundle(&[("hipv4-amdgcn-amd-amdhsa--gfx1100", &fixture("shapes.hsaco"))]);
    assert_refused(&mislabelled, "its gfx1100 entry holds code for gfx942");
}

#[test]
fn a_compressed_bundle_must_be_what_its_header_says() {
    let plain = &forms()[1];
    assert_refused(&craft::compress(plain, 4, 1), "version 4 of compressed bundles");
    assert_refused(&craft::compress(plain, 3, 2), "compression method 2");
    assert_refused(&craft::compress(&[0; 1 << 20], 3, 1), "not an offload bundle");
    let claiming = |size: u64| {
        let mut file = craft::compress(&craft::bundle(&[("hip-amdgcn-amd-amdhsa--gfx942", &forms()[0])]), 3, 1);
        file[16..24].copy_from_slice(&size.to_le_bytes());
        file
    };
    assert_refused(&claiming(100), "truncated");
    assert_refused(&claiming(limits::UNPACKED_BYTES), "does not unpack to");
    assert_refused(
        &claiming(limits::UNPACKED_BYTES + 1),
        "the unpacked size of a bundle is 4294967297, over the limit",
    );
}

#[test]
fn counts_and_nesting_beyond_the_limits_are_refused() {
    assert_refused(&[&b"__CLANG_OFFLOAD_BUNDLE__"[..], &[0xff; 8]].concat(), "the number of entries in a bundle");
    let nested = (0..=limits::CONTAINER_DEPTH).fold(forms()[0].clone(), |inner, _| craft::archive(&[("a", &inner)]));
    assert_refused(&nested, "the nesting of archives is 9");

    let deep = [&b"\x81\xa1x"[..], &[0x91; 1 << 20]].concat();
    assert_refused(&craft::with_raw_notes(&forms()[0], &[deep]), "metadata: x: depth limit exceeded");
    let many = b"\x81\xaeamdhsa.kernels\xdd\xff\xff\xff\xff".to_vec();
    assert_refused(&craft::with_raw_notes(&forms()[0], &[many]), "the data ends inside the metadata note");

    let sparse = tempfile::NamedTempFile::new().unwrap();
    sparse.as_file().set_len(limits::FILE_BYTES + 1).unwrap();
    assert!(matches!(Container::open(sparse.path()).unwrap_err().cause(), Cause::Limit { what: "the file size", .. }));
}

#[test]
fn names_stay_plain_and_bounded() {
    assert_eq!(Plain("a\x1b[2J\n\u{202e}é").to_string(), "a\\u{1b}[2J\\n\\u{202e}é");
    assert_eq!(demangle("f"), "f");
    let deep = format!("_Z1f{}i", "P".repeat(100_000));
    assert_eq!(demangle(&deep), deep);
    // Each substitution doubles the text.
    let doubling: String = (0..34)
        .map(|level| char::from_digit(level, 36).unwrap().to_ascii_uppercase())
        .map(|id| format!("S_IS{id}_S{id}_E"))
        .collect();
    let huge = format!("_Z1f1aIiiE{doubling}");
    assert_eq!(demangle(&huge), huge);
}
