//! The parts of ELF that code objects and host files share.

use object::elf::{EM_AMDGPU, FileHeader64, SectionHeader64};
use object::read::elf::{FileHeader, SectionHeader, SectionTable};
use object::{LittleEndian, pod};

use super::Bytes;
use super::error::{Error, Result, foreign, malformed, truncated};

pub(super) const MAGIC: &[u8] = b"\x7fELF";
pub(super) const LE: LittleEndian = LittleEndian;

pub(super) type Header = FileHeader64<LittleEndian>;
pub(super) type Section = SectionHeader64<LittleEndian>;

/// A 64-bit little-endian ELF file with its section table.
pub(super) struct Elf<'a> {
    pub bytes: &'a Bytes,
    pub header: &'a Header,
    pub sections: SectionTable<'a, Header>,
}

impl<'a> Elf<'a> {
    pub fn parse(bytes: &'a Bytes) -> Result<Self> {
        let header = header(bytes)?;
        let table_size = u64::from(header.e_shnum(LE)) * size_of::<Section>() as u64;
        bytes.slice(header.e_shoff(LE), table_size, "the ELF sections")?;
        Ok(Self { bytes, header, sections: header.sections(LE, &**bytes).map_err(bad)? })
    }

    pub fn name(&self, section: &Section) -> &'a [u8] {
        self.sections.section_name(LE, section).unwrap_or_default()
    }

    /// The contents of a section; empty if it takes no room in the file.
    pub fn data(&self, section: &Section) -> Result<Bytes> {
        let (offset, size) = section.file_range(LE).unwrap_or_default();
        self.bytes.slice(offset, size, format_args!("section {}", self.name(section).escape_ascii()))
    }
}

pub(super) fn header(bytes: &[u8]) -> Result<&Header> {
    let (header, _) = pod::from_bytes::<Header>(bytes).map_err(|()| truncated("the ELF header"))?;
    if header.is_supported() && header.is_little_endian() {
        Ok(header)
    } else {
        Err(foreign("this ELF file is not 64-bit and little-endian"))
    }
}

pub(super) fn is_amdgpu(header: &Header) -> bool {
    header.e_machine(LE) == EM_AMDGPU
}

pub(super) fn bad(error: object::Error) -> Error {
    malformed(format_args!("ELF file: {error}"))
}
