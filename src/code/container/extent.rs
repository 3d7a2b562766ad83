//! Reading headers from data whose end may not be known, to find that end.

use std::io::{self, BufRead, Read};

use object::read::elf::{FileHeader, SectionHeader};

use super::{bundle, compressed};
use crate::code::elf::{self, LE};
use crate::code::error::{Error, Result, foreign, truncated, unsupported, within_limit};
use crate::code::{Format, limits};

const WRAPPER_MAGIC: u32 = 0x4849_5046;
const KPACK_MAGIC: u32 = 0x4b50_4948;

/// Reads little-endian fields, and says which part the data ended in.
pub(super) struct Fields<'a> {
    pub reader: &'a mut dyn Read,
    pub part: &'static str,
}

impl Fields<'_> {
    pub fn fill(&mut self, bytes: &mut [u8]) -> Result<()> {
        self.reader.read_exact(bytes).map_err(|error| self.explain(error))
    }

    pub fn explain(&self, error: io::Error) -> Error {
        match error.kind() {
            io::ErrorKind::UnexpectedEof => truncated(self.part),
            io::ErrorKind::OutOfMemory => error.into(),
            // Only a decompressor fails in other ways.
            _ => crate::code::error::malformed(format_args!("compressed bundle: {error}")),
        }
    }

    /// An unsigned field of `size` bytes.
    pub fn number(&mut self, size: usize) -> Result<u64> {
        let mut bytes = [0; 8];
        self.fill(&mut bytes[..size])?;
        Ok(u64::from_le_bytes(bytes))
    }
}

/// Memory of unknown length. It touches no byte that its reader has not asked for.
struct Endless(*const u8);

impl Read for Endless {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        // SAFETY: readers ask only for what the headers so far say is there, and `find` was promised a whole image.
        unsafe { self.0.copy_to_nonoverlapping(bytes.as_mut_ptr(), bytes.len()) };
        self.consume(bytes.len());
        Ok(bytes.len())
    }
}

impl BufRead for Endless {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        // SAFETY: a decompressor asks for more only before the end of its stream.
        Ok(unsafe { std::slice::from_raw_parts(self.0, 1) })
    }

    fn consume(&mut self, count: usize) {
        self.0 = self.0.wrapping_add(count);
    }
}

/// The bytes of the image at `start`, or of the one that the fat binary wrapper there points at.
///
/// # Safety
/// `start` is null or points at a whole image, which outlives `'a`.
pub(super) unsafe fn find<'a>(mut start: *const u8) -> Result<&'a [u8]> {
    let read = |at: *const u8, size| match at.is_null() {
        true => Err(foreign("the image is a null pointer")),
        false => Fields { reader: &mut Endless(at), part: "the image" }.number(size),
    };
    if read(start, 4)? as u32 == WRAPPER_MAGIC {
        // SAFETY: a wrapper has the bundle's address after its magic and its version.
        start = unsafe { start.add(8).cast::<*const u8>().read_unaligned() };
    }
    let magic = (read(start, 4)? as u32).to_le_bytes();
    let size = match &magic[..] {
        elf::MAGIC => elf_size(start)?,
        compressed::MAGIC => compressed::Header::read(&mut Endless(start))?.total_size,
        magic if bundle::MAGIC.starts_with(magic) => bundle::Index::read(&mut Endless(start))?.end,
        _ if u32::from_le_bytes(magic) == KPACK_MAGIC => return Err(unsupported("code kept in a kpack archive")),
        magic if Format::of(magic).is_some() => return Err(unsupported("SPIR-V or bitcode of no stated size")),
        _ => return Err(foreign("the image is neither a code object nor an offload bundle")),
    };
    within_limit("the size of the image", size, limits::FILE_BYTES)?;
    // SAFETY: the caller's promise, for the size that the image's own headers give.
    Ok(unsafe { std::slice::from_raw_parts(start, size as usize) })
}

/// The end of the section table or of the last section, whichever is later.
fn elf_size(start: *const u8) -> Result<u64> {
    let mut header = [0; size_of::<elf::Header>()];
    Endless(start).read_exact(&mut header)?;
    let header = elf::header(&header)?;
    within_limit("the offset of the section table", header.e_shoff(LE), limits::FILE_BYTES)?;
    let mut table = vec![0; usize::from(header.e_shnum(LE)) * size_of::<elf::Section>()];
    Endless(start.wrapping_add(header.e_shoff(LE) as usize)).read_exact(&mut table)?;
    let sections: &[elf::Section] = object::pod::slice_from_all_bytes(&table).unwrap_or_default();
    let ends = sections.iter().filter_map(|section| section.file_range(LE)).map(|(at, size)| at.saturating_add(size));
    Ok(ends.fold(header.e_shoff(LE) + table.len() as u64, u64::max).max(size_of::<elf::Header>() as u64))
}
