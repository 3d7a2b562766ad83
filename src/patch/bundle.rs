//! Rewrites the code objects of a bundle, and packs them again.

use super::{Rewrite, rewrite};
use crate::code::{self, Bundle, Entry, Format, Target};

const MAGIC: &[u8] = b"__CLANG_OFFLOAD_BUNDLE__";
const SPIRV_ID: &str = "hip-spirv64-amd-amdhsa--amdgcnspirv";
/// The runtime expects each entry on a page of its own.
const ALIGNMENT: usize = 4096;

/// Rewrites the entries of a bundle that any of `devices` could run, or all of them if `devices` is empty. The image is
/// a plain offload bundle that also holds the other entries.
///
/// # Errors
/// The bundle, or one of those entries, cannot be read.
pub fn rewrite_bundle(bundle: &Bundle, devices: &[Target]) -> code::Result<Rewrite> {
    let mut wanted = if devices.is_empty() { bundle.entries()? } else { Vec::new() };
    for device in devices {
        match bundle.candidates(device) {
            Err(error) if matches!(error.cause(), code::Cause::WrongTarget { .. }) => {}
            candidates => wanted.extend(candidates?),
        }
    }
    wanted.retain(|entry| entry.format == Format::Hsaco);
    wanted.sort_by_key(|entry| entry.target);
    wanted.dedup_by_key(|entry| entry.target);

    let mut total = Rewrite::default();
    let mut images = Vec::new();
    for entry in wanted {
        let Rewrite { image, checked, refused, unchecked } = rewrite(&entry.load()?);
        total.checked += checked;
        total.refused.extend(refused);
        total.unchecked.extend(unchecked);
        images.extend(image.map(|image| (entry.target, image)));
    }
    if !images.is_empty() {
        let mut entries = bundle.entries()?;
        for (target, image) in images {
            let entry = entries.iter_mut().find(|entry| entry.target == target && entry.format == Format::Hsaco);
            if let Some(entry) = entry {
                entry.bytes = image.into();
            }
        }
        total.image = Some(pack(entries.iter().map(|entry| (id(entry), &entry.bytes[..])).collect()));
    }
    Ok(total)
}

/// A bundle with one SPIR-V module in it, which is the only form in which the runtime takes one.
pub fn spirv_bundle(spirv: &[u8]) -> Vec<u8> {
    pack(vec![(SPIRV_ID.to_owned(), spirv)])
}

fn id(entry: &Entry) -> String {
    match (entry.format, entry.target) {
        (Format::Hsaco, Some(target)) => format!("hipv4-amdgcn-amd-amdhsa--{target}"),
        (Format::Bitcode, Some(target)) => format!("hip-amdgcn-amd-amdhsa--{target}"),
        _ => SPIRV_ID.to_owned(),
    }
}

fn pack(mut listed: Vec<(String, &[u8])>) -> Vec<u8> {
    listed.insert(0, ("host-x86_64-unknown-linux-gnu-".to_owned(), &[]));
    let mut header = [MAGIC, &(listed.len() as u64).to_le_bytes()].concat();
    let mut image = vec![0; header.len() + listed.iter().map(|(id, _)| 24 + id.len()).sum::<usize>()];
    for (id, bytes) in listed {
        image.resize(image.len().next_multiple_of(ALIGNMENT), 0);
        header.extend([image.len(), bytes.len(), id.len()].into_iter().flat_map(|field| (field as u64).to_le_bytes()));
        header.extend(id.bytes());
        image.extend(bytes);
    }
    image[..header.len()].copy_from_slice(&header);
    image
}
