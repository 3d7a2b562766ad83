//! Telling files apart by their content, and finding the bundles in them.

use std::sync::Arc;

use object::read::archive::ArchiveFile;

use super::bundle::{self, Index};
use super::extent::Fields;
use super::{Bundle, Entry, Form, compressed};
use crate::code::elf::{self, Elf};
use crate::code::error::{Cause, Result, foreign, malformed, truncated, unsupported, within_limit};
use crate::code::{Bytes, Format, limits};

const ARCHIVE_MAGIC: &[u8] = b"!<arch>\n";
const THIN_ARCHIVE_MAGIC: &[u8] = b"!<thin>\n";
/// The format of clang's new offload driver.
const OFFLOAD_BINARY_MAGIC: &[u8] = b"\x10\xff\x10\xad";

fn magics() -> impl Iterator<Item = &'static [u8]> {
    let containers = [bundle::MAGIC, compressed::MAGIC, ARCHIVE_MAGIC, OFFLOAD_BINARY_MAGIC];
    containers.into_iter().chain(Format::MAGICS.map(|(magic, _)| magic))
}

pub(super) fn has_magic(bytes: &[u8]) -> bool {
    magics().any(|magic| bytes.starts_with(magic))
}

pub(super) fn bundles(bytes: &Bytes, name: &Arc<str>) -> Result<Vec<Bundle>> {
    let mut scan = Scan { name: name.clone(), bundles: Vec::new() };
    if let Some((kind, command)) = packed_form(bytes) {
        return Err(Cause::Packed { kind, command }.into());
    }
    match scan.file(bytes, 0)? {
        _ if !scan.bundles.is_empty() => Ok(scan.bundles),
        Some(kind) => Err(foreign(format_args!("this {kind} holds none"))),
        None if bytes.is_empty() => Err(foreign("the file is empty")),
        None if magics().any(|magic| magic.starts_with(bytes)) => Err(truncated("the magic number")),
        None => Err(foreign("this is not a code object, an offload bundle, a HIP program, SPIR-V or bitcode")),
    }
}

/// What a file is that packs other files, and the command that unpacks it.
fn packed_form(bytes: &[u8]) -> Option<(&'static str, &'static str)> {
    const TAR_MAGIC_OFFSET: usize = 257;
    const FORMS: [(&[u8], &str, &str); 7] = [
        (b"PK\x03\x04", "a zip archive, such as a wheel", "unzip"),
        (b"!<arch>\ndebian-binary", "a Debian package", "dpkg-deb -x"),
        (b"\xed\xab\xee\xdb", "an RPM package", "rpm2cpio"),
        (b"\x1f\x8b", "compressed with gzip", "gunzip or tar -xf"),
        (b"\xfd7zXZ\0", "compressed with xz", "unxz or tar -xf"),
        (b"\x28\xb5\x2f\xfd", "compressed with zstd", "unzstd or tar -xf"),
        (b"BZh", "compressed with bzip2", "bunzip2 or tar -xf"),
    ];
    if let Some((_, kind, command)) = FORMS.iter().find(|(magic, ..)| bytes.starts_with(magic)) {
        return Some((kind, command));
    }
    let is_tar = !has_magic(bytes) && bytes.get(TAR_MAGIC_OFFSET..)?.starts_with(b"ustar");
    is_tar.then_some(("a tar archive", "tar -xf"))
}

struct Scan {
    name: Arc<str>,
    bundles: Vec<Bundle>,
}

impl Scan {
    fn add(&mut self, form: Form) {
        self.bundles.push(Bundle { file: self.name.clone(), form });
    }

    fn add_loose(&mut self, entries: Vec<Entry>) {
        if !entries.is_empty() {
            self.add(Form::Loose(entries));
        }
    }

    /// Adds the bundles of one file, and says what kind of file it is if we know.
    fn file(&mut self, bytes: &Bytes, depth: u64) -> Result<Option<&'static str>> {
        within_limit("the nesting of archives", depth, limits::CONTAINER_DEPTH)?;
        Ok(Some(if bytes.starts_with(elf::MAGIC) && !elf::is_amdgpu(elf::header(bytes)?) {
            self.host_file(&Elf::parse(bytes)?)?;
            "ELF file"
        } else if Format::of(bytes).is_some() {
            self.add_loose(vec![Entry::new(bytes.clone(), None, &self.name)?]);
            "module"
        } else if is_bundle(bytes) {
            self.concatenated(bytes)?;
            "offload bundle"
        } else if bytes.starts_with(OFFLOAD_BINARY_MAGIC) {
            self.offload_binaries(bytes)?;
            "offload binary"
        } else if bytes.starts_with(ARCHIVE_MAGIC) {
            self.archive(bytes, depth)?;
            "archive"
        } else if bytes.starts_with(THIN_ARCHIVE_MAGIC) {
            return Err(unsupported("a thin archive, which only names its members,"));
        } else {
            return Ok(None);
        }))
    }

    fn host_file(&mut self, elf: &Elf<'_>) -> Result<()> {
        if elf.sections.is_empty() {
            return self.without_sections(elf.bytes);
        }
        let mut loose = Vec::new();
        let mut unread = elf.bytes.len();
        for section in elf.sections.iter() {
            let name = elf.name(section);
            let listed = name.strip_prefix(bundle::MAGIC).and_then(bundle::listed_target);
            if listed.is_none() && !matches!(name, b".hip_fatbin" | b".llvm.offloading") {
                continue;
            }
            let data = elf.data(section)?;
            unread = unread.checked_sub(data.len()).ok_or_else(|| malformed("ELF file: sections overlap"))?;
            match listed {
                _ if data.is_empty() => {}
                Some(target) => loose.push(Entry::new(data, target, &self.name)?),
                None if name == b".hip_fatbin" => self.concatenated(&data)?,
                None => self.offload_binaries(&data)?,
            }
        }
        self.add_loose(loose);
        Ok(())
    }

    /// A program still runs with its section table stripped. Its bundles each start a page.
    fn without_sections(&mut self, bytes: &Bytes) -> Result<()> {
        let mut offset = 0;
        while offset < bytes.len() {
            let size = if is_bundle(&bytes[offset..]) { self.bundle(&bytes.skip(offset))? } else { 1 };
            offset = (offset + size).next_multiple_of(4096);
        }
        Ok(())
    }

    fn concatenated(&mut self, bytes: &Bytes) -> Result<()> {
        let mut rest = bytes.clone();
        while let Some(padding) = rest.iter().position(|byte| *byte != 0 && !byte.is_ascii_whitespace()) {
            rest = rest.skip(padding);
            if bundle::MAGIC.starts_with(&rest) || compressed::MAGIC.starts_with(&rest) {
                return Err(truncated("the header of an offload bundle"));
            } else if !is_bundle(&rest) {
                return Err(malformed(format_args!("bundles: none starts at byte {}", bytes.len() - rest.len())));
            }
            rest = rest.skip(self.bundle(&rest)?);
        }
        Ok(())
    }

    /// Adds the bundle at the start of `bytes`, and returns its size.
    fn bundle(&mut self, bytes: &Bytes) -> Result<usize> {
        if bytes.starts_with(compressed::MAGIC) {
            let header = compressed::Header::read(&mut &**bytes)?;
            let size = header.total_size;
            self.add(Form::Compressed(bytes.slice(0, size, "a compressed bundle")?, header));
            return Ok(size as usize);
        }
        let Index { slots, end, .. } = Index::read(&mut &**bytes)?;
        self.add(Form::Plain(bytes.slice(0, end, "an entry of an offload bundle")?, slots));
        Ok(end as usize)
    }

    fn archive(&mut self, bytes: &Bytes, depth: u64) -> Result<()> {
        let bad = |error| malformed(format_args!("archive: {error}"));
        let outer = self.name.clone();
        for member in ArchiveFile::parse(&**bytes).map_err(bad)?.members() {
            let member = member.map_err(bad)?;
            let (offset, size) = member.file_range();
            self.name = format!("{outer}({})", String::from_utf8_lossy(member.name())).into();
            let found = bytes.slice(offset, size, "an archive member").and_then(|data| self.file(&data, depth + 1));
            found.map_err(|error| error.in_file(&self.name))?;
        }
        self.name = outer;
        Ok(())
    }

    /// One binary for each target. A target that comes again starts the next translation unit.
    fn offload_binaries(&mut self, bytes: &Bytes) -> Result<()> {
        let mut unit: Vec<Entry> = Vec::new();
        let mut rest = bytes.clone();
        while let Some(padding) = rest.iter().position(|&byte| byte != 0) {
            rest = rest.skip(padding);
            let (size, entry) = offload_binary(&rest, &self.name)?;
            rest = rest.skip(size);
            let Some(entry) = entry else { continue };
            if unit.iter().any(|other| other.target == entry.target) {
                self.add_loose(std::mem::take(&mut unit));
            }
            unit.push(entry);
        }
        self.add_loose(unit);
        Ok(())
    }
}

fn is_bundle(bytes: &[u8]) -> bool {
    bytes.starts_with(bundle::MAGIC) || bytes.starts_with(compressed::MAGIC)
}

/// The size of the offload binary at the start of `bytes`, and its code if that is for an AMD GPU.
fn offload_binary(bytes: &Bytes, file: &Arc<str>) -> Result<(usize, Option<Entry>)> {
    const PART: &str = "an offload binary";
    let number = |offset: u64, size: u64| {
        Fields { reader: &mut &*bytes.slice(offset, size, PART)?, part: PART }.number(size as usize)
    };
    let text = |offset: u64| {
        let rest = bytes.get(offset as usize..).unwrap_or_default();
        let text = std::ffi::CStr::from_bytes_until_nul(&rest[..rest.len().min(1024)]);
        text.ok().and_then(|text| text.to_str().ok()).unwrap_or_default()
    };
    let (version, size, entry) = (number(4, 4)?, number(8, 8)?, number(16, 8)?);
    if !bytes.starts_with(OFFLOAD_BINARY_MAGIC) || size < 32 || entry > size {
        return Err(malformed("offload binary: bad header"));
    } else if version != 1 {
        return Err(unsupported(format_args!("version {version} of offload binaries")));
    }
    let whole = bytes.slice(0, size, PART)?;
    let (strings, count) = (number(entry + 8, 8)?, number(entry + 16, 8)?);
    whole.slice(strings, count.saturating_mul(16), PART)?;
    let (mut triple, mut arch) = ("", "");
    for pair in (0..count).map(|index| strings + 16 * index) {
        match text(number(pair, 8)?) {
            "triple" => triple = text(number(pair + 8, 8)?),
            "arch" => arch = text(number(pair + 8, 8)?),
            _ => {}
        }
    }
    let image = whole.slice(number(entry + 24, 8)?, number(entry + 32, 8)?, PART)?;
    let listed = bundle::listed_target(format!("hip-{triple}--{arch}").as_bytes());
    Ok((size as usize, listed.map(|target| Entry::new(image, target, file)).transpose()?))
}
