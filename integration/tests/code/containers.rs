//! The same code in every wrapping.

use hipskip::code::{Container, Format, Kernel, Processor};

use crate::{assert_refused, container, craft, fixture, load_all};

const ID: &str = "hipv4-amdgcn-amd-amdhsa--gfx942";

fn kernels(bytes: &[u8]) -> Vec<Kernel> {
    load_all(bytes).unwrap().iter().flat_map(|object| object.kernels().to_vec()).collect()
}

/// A code object, then bundles of it: plain, and compressed in each version and method.
pub fn forms() -> Vec<Vec<u8>> {
    let object = fixture("scale-preload.hsaco");
    let plain = craft::bundle(&[(ID, &object), ("hip-nvptx64-nvidia-cuda--sm_80", b"other maker")]);
    let compressed = (1..=3).flat_map(|version| [0, 1].map(|method| craft::compress(&plain, version, method)));
    [object.clone(), plain.clone()].into_iter().chain(compressed).collect()
}

#[test]
fn every_form_of_bundle_gives_the_same_kernels() {
    let forms = forms();
    assert_eq!(kernels(&forms[0]).len(), 1);
    forms.iter().for_each(|form| assert_eq!(kernels(form), kernels(&forms[0])));
}

#[test]
fn bundles_may_follow_one_another_with_or_without_padding() {
    let bundles = &forms()[1..];
    let padded = bundles.iter().map(|bundle| [bundle.clone(), vec![0; 4096 - bundle.len() % 4096]].concat());
    for file in [bundles.concat(), padded.collect::<Vec<_>>().concat(), [bundles.concat(), b"\n".to_vec()].concat()] {
        assert_eq!(container(&file).select(&Processor::GFX942.into()).unwrap().len(), bundles.len());
    }
    assert_refused(&[&bundles[0][..], b"stray text after the bundle"].concat(), "none starts at byte");
}

#[test]
fn host_objects_and_archives_are_searched() {
    let members =
        [("scale-host.o", Format::Hsaco), ("scale-rdc.o", Format::Bitcode), ("scale-new-driver.o", Format::Bitcode)];
    for (name, format) in members {
        let archive = craft::archive(&[("notes.txt", b"odd"), ("scale.o", &fixture(name))]);
        for (file, shown) in [(fixture(name), "sample"), (archive, "sample(scale.o)")] {
            let entries = container(&file).select(&Processor::GFX1100.into()).unwrap();
            let object = entries[0].load().unwrap();
            assert_eq!((entries.len(), object.format(), object.file()), (1, format, shown));
            assert_eq!(
                (object.target(), &*object.kernels()[0].name),
                (Some(Processor::GFX1100.into()), "_Z5scalePKfPfi")
            );
        }
    }
}

#[test]
fn a_file_is_known_by_its_content() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("not what it seems.spv");
    // Large enough to be mapped.
    std::fs::write(&path, [fixture("shapes.hipfb"), vec![0; 5 << 20]].concat()).unwrap();
    assert_eq!(Container::open(&path).unwrap().select(&Processor::GFX942.into()).unwrap()[0].format, Format::Hsaco);

    for (path, cause) in [(folder.path().join("absent"), "No such file"), (folder.path().into(), "Is a directory")] {
        let message = Container::open(&path).unwrap_err().to_string();
        assert!(message.starts_with(path.to_str().unwrap()) && message.contains(cause), "{message}");
    }
}

#[test]
fn an_entry_that_is_not_asked_for_is_not_read() {
    let plain = craft::bundle(&[("hipv4-amdgcn-amd-amdhsa--gfx1100", b"junk"), (ID, &fixture("scale-preload.hsaco"))]);
    for file in [craft::compress(&plain, 3, 1), plain] {
        assert!(container(&file).select(&Processor::GFX942.into()).unwrap()[0].load().is_ok());
        assert_refused(&file, "an entry is not a code object");
    }
}

#[test]
fn an_image_of_no_stated_size_is_read_to_its_end_and_no_further() {
    for form in forms() {
        let size = form.len().next_multiple_of(4096);
        let mut pages = memmap2::MmapMut::map_anon(size + 4096).unwrap();
        pages[size - form.len()..size].copy_from_slice(&form);
        let image = pages[size - form.len()..].as_ptr();
        let wrapper = [0x1_4849_5046, image as usize, 0];
        // SAFETY: the last page is ours and is never read, and the pages outlive the containers.
        unsafe {
            assert_eq!(libc::mprotect(pages[size..].as_mut_ptr().cast(), 4096, libc::PROT_NONE), 0);
            let borrowed = Container::borrow_image(wrapper.as_ptr().cast(), "image").unwrap();
            assert_eq!(borrowed.bytes().as_ptr_range(), image..image.add(form.len()));
            assert_eq!(**Container::copy_image(image.cast(), "image").unwrap().bytes(), *form);
        }
    }
}

#[test]
fn an_image_that_cannot_be_measured_is_refused() {
    // SAFETY: each image is refused on its first four bytes.
    let refusal = |image: *const u8| unsafe { Container::borrow_image(image.cast(), "image") }.unwrap_err().to_string();
    assert!(refusal(std::ptr::null()).contains("null pointer"));
    assert!(refusal(b"HIPK".as_ptr()).contains("kpack"));
    assert!(refusal(b"BC\xc0\xde".as_ptr()).contains("no stated size"));
    assert!(refusal(b"text".as_ptr()).contains("neither a code object nor an offload bundle"));
}
