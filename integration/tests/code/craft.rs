//! Files that no compiler at hand writes.
#![allow(dead_code, reason = "each test uses its own part")]

use std::io::Write;

use object::LittleEndian as LE;
use object::elf::{FileHeader64, SHT_NOTE};
use object::read::elf::{FileHeader, SectionHeader};
use serde_json::{Value, json};

/// A plain bundle, with an empty host entry first.
pub fn bundle(entries: &[(&str, &[u8])]) -> Vec<u8> {
    let entries = [&[("host-x86_64-unknown-linux-gnu-", &[][..])], entries].concat();
    let mut bytes = [&b"__CLANG_OFFLOAD_BUNDLE__"[..], &entries.len().to_le_bytes()].concat();
    let mut offset = bytes.len() + entries.iter().map(|(id, _)| 24 + id.len()).sum::<usize>();
    for (id, code) in &entries {
        bytes.extend([offset, code.len(), id.len()].iter().flat_map(|field| field.to_le_bytes()));
        bytes.extend(id.bytes());
        offset += code.len();
    }
    entries.iter().for_each(|(_, code)| bytes.extend(*code));
    bytes
}

/// A compressed bundle of `version`. Method 0 is zlib, and 1 zstd.
pub fn compress(plain: &[u8], version: u16, method: u16) -> Vec<u8> {
    let packed = if method == 0 {
        let mut encoder = flate2::write::ZlibEncoder::new(Vec::new(), flate2::Compression::fast());
        encoder.write_all(plain).unwrap();
        encoder.finish().unwrap()
    } else {
        zstd::encode_all(plain, 1).unwrap()
    };
    let sizes = match version {
        1 => (plain.len() as u32).to_le_bytes().to_vec(),
        2 => [24 + packed.len() as u32, plain.len() as u32].map(u32::to_le_bytes).concat(),
        _ => [32 + packed.len(), plain.len()].map(usize::to_le_bytes).concat(),
    };
    [&b"CCOB"[..], &version.to_le_bytes(), &method.to_le_bytes(), &sizes, &[0; 8], &packed].concat()
}

pub fn archive(members: &[(&str, &[u8])]) -> Vec<u8> {
    let mut bytes = b"!<arch>\n".to_vec();
    for (name, data) in members {
        writeln!(bytes, "{:16}{:<12}{:<6}{:<6}{:<8}{:<10}`", format!("{name}/"), 0, 0, 0, 644, data.len()).unwrap();
        bytes.extend(*data);
        bytes.resize(bytes.len().next_multiple_of(2), b'\n');
    }
    bytes
}

/// `object` with other metadata notes.
pub fn with_raw_notes(object: &[u8], notes: &[Vec<u8>]) -> Vec<u8> {
    let header = FileHeader64::<LE>::parse(object).unwrap();
    let sections = header.section_headers(LE, object).unwrap();
    let index = sections.iter().position(|section| section.sh_type(LE) == SHT_NOTE).unwrap();
    let mut bytes = object.to_vec();
    for note in notes {
        bytes.extend([7, note.len() as u32, 32].map(u32::to_le_bytes).concat());
        bytes.extend(b"AMDGPU\0\0".iter().chain(note));
        bytes.resize(bytes.len().next_multiple_of(4), 0);
    }
    let place = [object.len(), bytes.len() - object.len()].map(usize::to_le_bytes).concat();
    bytes[header.e_shoff(LE) as usize + 64 * index + 24..][..16].copy_from_slice(&place);
    bytes
}

/// `shapes.hsaco` with one note for each of `kernels`.
pub fn with_kernels(shapes: &[u8], kernels: &[Value]) -> Vec<u8> {
    let note = |kernel| rmp_serde::to_vec(&json!({"amdhsa.kernels": [kernel], "amdhsa.version": [1, 2]})).unwrap();
    with_raw_notes(shapes, &kernels.iter().map(note).collect::<Vec<_>>())
}

/// A kernel that runs the code of `plain` in `shapes.hsaco`.
pub fn kernel(name: &str, args: Value) -> Value {
    json!({".args": args, ".name": name, ".symbol": "plain.kd", ".kernarg_segment_size": 24})
}
