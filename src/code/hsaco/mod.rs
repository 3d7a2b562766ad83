//! Code objects with machine code.

mod layout;
mod note;

use object::elf::{ET_REL, SHT_NOTE};
use object::read::elf::{FileHeader, SectionHeader};
use rustc_hash::FxHashMap;

use super::elf::{self, Elf, Header, LE};
use super::error::{Result, foreign, malformed, unsupported};
use super::object::Contents;
use super::portable::bitcode;
use super::{Access, Bytes, Descriptor, Image, Kernel, SymbolKind, Target, Usage};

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
    // A processor newer than our table still spells its name in the note. With `-fembed-bitcode`, clang's driver forgets
    // the processor: the header has none and the note a wrong one, and only the bitcode is right.
    let elf = Elf::parse(bytes)?;
    let embedded = embedded_bitcode(&elf)?.and_then(|bytes| bitcode::target(&bytes).ok()?);
    let named = embedded.or(notes(&elf)?.into_iter().find_map(note::target));
    named.ok_or_else(|| unsupported(format_args!("processor number {:#x}", flags & 0xff)))
}

fn embedded_bitcode(elf: &Elf<'_>) -> Result<Option<Bytes>> {
    elf.sections.section_by_name(LE, b".llvmbc").map(|(_, section)| elf.data(section)).transpose()
}

fn notes<'a>(elf: &Elf<'a>) -> Result<Vec<&'a [u8]>> {
    let mut found = Vec::new();
    let mut unread = elf.bytes.len();
    for section in elf.sections.iter().filter(|section| section.sh_type(LE) == SHT_NOTE) {
        // Sections that share their bytes would make a small file cost much.
        unread = unread.checked_sub(elf.data(section)?.len()).ok_or_else(|| malformed("ELF file: notes overlap"))?;
        for note in section.notes(LE, &**elf.bytes).map_err(elf::bad)?.into_iter().flatten() {
            let note = note.map_err(elf::bad)?;
            if note.name() == b"AMDGPU" && note.n_type(LE).0 == NT_AMDGPU_METADATA {
                found.push(note.desc());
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
        note::read(note, &find, &mut kernels, &mut printf_formats)?;
    }
    if kernels.is_empty() && !descriptors.is_empty() {
        return Err(malformed("code object: it has kernel descriptors but no metadata note for them"));
    }
    if let Some(bytes) = embedded_bitcode(&elf)? {
        add_bitcode_facts(&mut kernels, &bytes);
    }
    Ok(Contents { target: Some(target), kernels, printf_formats, image: Some(image) })
}

/// Fills in what the note lacks from the bitcode that `-fembed-bitcode` keeps. The machine code does not need it, so
/// bitcode that cannot be read only goes unused.
fn add_bitcode_facts(kernels: &mut [Kernel], bytes: &[u8]) {
    let Ok(module) = bitcode::read(bytes) else { return };
    let twins: FxHashMap<&str, &Kernel> = module.kernels.iter().map(|kernel| (&*kernel.name, kernel)).collect();
    let layout = |kernel: &Kernel| kernel.args.iter().map(|arg| (arg.offset, arg.size, arg.kind)).collect::<Vec<_>>();
    for kernel in kernels {
        let Some(twin) = twins.get(&*kernel.name).filter(|twin| layout(twin) == layout(kernel)) else { continue };
        let pointers = twin.summary().map_or(&[][..], |summary| &summary.pointers);
        for (arg, known) in kernel.args.iter_mut().zip(&twin.args) {
            let at = pointers.binary_search_by_key(&arg.offset, |pointer| pointer.offset);
            if !at.is_ok_and(|at| pointers[at].usage.contains(Usage::ESCAPES)) {
                arg.proved = arg.proved.or(known.proved.filter(|fact| fact.access != Access::ReadWrite));
            }
            arg.qualifiers |= known.qualifiers;
        }
    }
}

fn descriptor_at(image: &Image, address: u64) -> Option<Descriptor> {
    Some(Descriptor::decode(image.bytes_at(address)?.first_chunk()?, address, image.target.processor))
}
