//! Code objects with machine code.

mod layout;
mod note;

use object::elf::{ET_REL, SHT_NOTE};
use object::read::elf::{FileHeader, SectionHeader};
use rustc_hash::FxHashMap;

use self::note::Note;
use super::elf::{self, Elf, Header, LE};
use super::error::{Result, foreign, malformed, unsupported};
use super::object::Contents;
use super::{Bytes, Descriptor, Image, SymbolKind, Target};

const ELFOSABI_AMDGPU_HSA: u8 = 64;
const NT_AMDGPU_METADATA: u32 = 32;

/// The code object version in the header.
fn version(header: &Header) -> Result<u8> {
    if !elf::is_amdgpu(header) {
        return Err(foreign("this ELF file is for another processor"));
    }
    match (header.e_ident.os_abi.0, header.e_ident.abi_version) {
        (ELFOSABI_AMDGPU_HSA, abi @ 1..=4) => Ok(abi + 2),
        (ELFOSABI_AMDGPU_HSA, abi) => Err(unsupported(format_args!("code object version {}", u32::from(abi) + 2))),
        _ => Err(foreign("this code object is not for the amdhsa runtime")),
    }
}

/// The target of a code object, read from its header alone where that is enough.
pub(super) fn target(bytes: &Bytes) -> Result<Target> {
    let header = elf::header(bytes)?;
    let flags = header.e_flags(LE).0;
    if let Some(target) = Target::from_elf_flags(flags, version(header)?) {
        return Ok(target);
    }
    // A processor newer than our table still spells its name in the note.
    let named = notes(&Elf::parse(bytes)?)?.iter().find_map(|note| note.target.string()?.parse().ok());
    named.ok_or_else(|| unsupported(format_args!("processor number {:#x}", flags & 0xff)))
}

fn notes<'a>(elf: &Elf<'a>) -> Result<Vec<Note<'a>>> {
    let mut found = Vec::new();
    let mut unread = elf.bytes.len();
    for section in elf.sections.iter().filter(|section| section.sh_type(LE) == SHT_NOTE) {
        // Sections that share their bytes would make a small file cost much.
        unread = unread.checked_sub(elf.data(section)?.len()).ok_or_else(|| malformed("ELF file: notes overlap"))?;
        for note in section.notes(LE, &**elf.bytes).map_err(elf::bad)?.into_iter().flatten() {
            let note = note.map_err(elf::bad)?;
            if note.name() == b"AMDGPU" && note.n_type(LE).0 == NT_AMDGPU_METADATA {
                found.push(Note::parse(note.desc())?);
            }
        }
    }
    Ok(found)
}

pub(super) fn read(bytes: &Bytes) -> Result<Contents> {
    let target = target(bytes)?;
    let elf = Elf::parse(bytes)?;
    if elf.sections.is_empty() {
        return Err(malformed("code object: it has no section table, which ROCm needs too"));
    }
    let image = layout::read(&elf, target, version(elf.header)?, elf.header.e_type(LE) != ET_REL)?;

    let descriptors = image.symbols.iter().filter(|symbol| symbol.kind == SymbolKind::Descriptor);
    let descriptors: FxHashMap<&[u8], u64> = descriptors.map(|symbol| (&*symbol.name, symbol.address)).collect();
    let find = |symbol: &[u8]| {
        let address = descriptors.get(symbol).and_then(|&address| descriptor_at(&image, address));
        address.ok_or_else(|| malformed(format_args!("code object: no descriptor at `{}`", symbol.escape_ascii())))
    };

    let (mut kernels, mut printf_formats) = (Vec::new(), Vec::new());
    for note in notes(&elf)? {
        printf_formats.extend(note.printf.iter().filter_map(|format| format.string()));
        kernels.reserve(note.kernels.len());
        for kernel in note.kernels {
            kernels.push(kernel.into_kernel(&find)?);
        }
    }
    if kernels.is_empty() && !descriptors.is_empty() {
        return Err(malformed("code object: it has kernel descriptors but no metadata note for them"));
    }
    Ok(Contents { target: Some(target), kernels, printf_formats, image: Some(image) })
}

fn descriptor_at(image: &Image, address: u64) -> Option<Descriptor> {
    Some(Descriptor::decode(image.bytes_at(address)?.first_chunk()?, address, image.target.processor))
}
