//! Segments, symbols and relocations. An object that has not been linked is laid out as a linker would.

use std::sync::OnceLock;

use object::elf::{self as raw, Rela64, Sym64};
use object::read::elf::{FileHeader, ProgramHeader, SectionHeader, Sym, SymbolTable};
use object::{LittleEndian, SymbolIndex};

use crate::code::elf::{Elf, Header, LE, Section, bad};
use crate::code::error::{Result, malformed, unsupported, within_limit};
use crate::code::{Image, Relocation, RelocationKind, Segment, Symbol, SymbolKind, Target, limits};

const R_NONE: u32 = 0;
const R_ABS32_LO: u32 = 1;
const R_ABS32_HI: u32 = 2;
const R_ABS64: u32 = 3;
const R_REL32: u32 = 4;
const R_REL64: u32 = 5;
const R_ABS32: u32 = 6;
const R_GOTPCREL32_LO: u32 = 8;
const R_GOTPCREL32_HI: u32 = 9;
const R_REL32_LO: u32 = 10;
const R_REL32_HI: u32 = 11;
const R_RELATIVE64: u32 = 13;

struct Layout<'a> {
    elf: &'a Elf<'a>,
    image: Image,
    /// What to add to a symbol's value, for each section that is loaded.
    bases: Vec<Option<u64>>,
    /// Bytes of names and relocations still allowed. Entries that share their bytes would make a small file cost much.
    allowance: u64,
}

pub(super) fn read(elf: &Elf<'_>, target: Target, version: u8, linked: bool) -> Result<Image> {
    let (segments, symbols, relocations) = Default::default();
    let image =
        Image { target, version, linked, segments, relro: 0..0, symbols, relocations, by_name: OnceLock::new() };
    let mut layout = Layout { elf, image, bases: Vec::new(), allowance: 64 * elf.bytes.len() as u64 };
    if linked {
        layout.read_segments()?;
    } else {
        layout.place_sections()?;
    }
    layout.read_symbols()?;
    layout.read_relocations()?;
    Ok(layout.image)
}

fn is_loaded(section: &Section) -> bool {
    section.sh_flags(LE).contains(raw::SHF_ALLOC)
}

impl<'a> Layout<'a> {
    fn spend(&mut self, bytes: usize) -> Result<()> {
        let left = self.allowance.checked_sub(bytes as u64);
        self.allowance = left.ok_or_else(|| malformed("code object: its sections or names overlap"))?;
        Ok(())
    }

    fn add_segment(&mut self, segment: Segment) -> Result<()> {
        within_limit("the loaded size", segment.address.saturating_add(segment.size), limits::LOADED_BYTES)?;
        if segment.address < self.image.size() || segment.bytes.len() as u64 > segment.size {
            return Err(malformed(format_args!("code object: the segment at {:#x} overlaps", segment.address)));
        }
        self.image.segments.push(segment);
        Ok(())
    }

    fn read_segments(&mut self) -> Result<()> {
        let elf = self.elf;
        let mut headers: Vec<_> = elf.header.program_headers(LE, &**elf.bytes).map_err(bad)?.iter().collect();
        headers.sort_by_key(|header| header.p_vaddr(LE));
        for header in headers {
            let (address, size) = (header.p_vaddr(LE), header.p_memsz(LE));
            match header.p_type(LE) {
                raw::PT_LOAD if size != 0 => self.add_segment(Segment {
                    address,
                    size,
                    bytes: elf.bytes.slice(header.p_offset(LE), header.p_filesz(LE), "a loadable segment")?,
                    file_offset: header.p_offset(LE),
                    writable: header.p_flags(LE).contains(raw::PF_W),
                    executable: header.p_flags(LE).contains(raw::PF_X),
                })?,
                raw::PT_GNU_RELRO => self.image.relro = address..address.saturating_add(size),
                _ => {}
            }
        }
        self.bases = elf.sections.iter().map(|section| is_loaded(section).then_some(0)).collect();
        Ok(())
    }

    fn next_address(&self) -> u64 {
        (self.image.size() + 1).next_multiple_of(4096)
    }

    fn place_sections(&mut self) -> Result<()> {
        for section in self.elf.sections.iter() {
            let address = is_loaded(section).then(|| self.next_address());
            self.bases.push(address);
            if let Some(address) = address {
                self.add_segment(Segment {
                    address,
                    size: section.sh_size(LE),
                    bytes: self.elf.data(section)?,
                    file_offset: section.sh_offset(LE),
                    writable: section.sh_flags(LE).contains(raw::SHF_WRITE),
                    executable: section.sh_flags(LE).contains(raw::SHF_EXECINSTR),
                })?;
            }
        }
        Ok(())
    }

    fn address_of(&self, symbol: &Sym64<LittleEndian>) -> Option<u64> {
        let base = (*self.bases.get(usize::from(symbol.st_shndx(LE).0))?)?;
        Some(base.wrapping_add(symbol.st_value(LE)))
    }

    fn read_symbols(&mut self) -> Result<()> {
        let elf = self.elf;
        let table = |kind| elf.sections.symbols(LE, &**elf.bytes, kind).map_err(bad);
        let (dynamic, full) = (table(raw::SHT_DYNSYM)?, table(raw::SHT_SYMTAB)?);
        // The full table repeats the dynamic one, and adds the local symbols.
        for (table, only_local) in [(&dynamic, false), (&full, !dynamic.is_empty())] {
            if table.is_empty() {
                continue;
            }
            let names = elf.data(elf.sections.section(table.string_section()).map_err(bad)?)?;
            for symbol in table.iter().filter(|symbol| symbol.is_local() || !only_local) {
                let (Some(address), raw::STT_FUNC | raw::STT_OBJECT) = (self.address_of(symbol), symbol.st_type())
                else {
                    continue;
                };
                let name = table.symbol_name(LE, symbol).map_err(bad)?;
                self.spend(name.len())?;
                self.image.symbols.push(Symbol {
                    name: names.slice(symbol.st_name(LE).into(), name.len() as u64, "a symbol's name")?,
                    address,
                    size: symbol.st_size(LE),
                    kind: match symbol.st_type() {
                        raw::STT_FUNC => SymbolKind::Function,
                        _ if name.ends_with(b".kd") => SymbolKind::Descriptor,
                        _ => SymbolKind::Variable,
                    },
                    exported: !symbol.is_local(),
                });
            }
        }
        self.image.symbols.sort_by_key(|symbol| (symbol.address, symbol.size, symbol.exported));
        Ok(())
    }

    /// The address that a relocation names, before its addend, or the name of an undefined symbol.
    fn resolve(&mut self, table: &SymbolTable<'a, Header>, index: u32) -> Result<Result<u64, String>> {
        let symbol = table.symbol(SymbolIndex(index as usize)).map_err(bad)?;
        if let Some(address) = self.address_of(symbol) {
            return Ok(Ok(address));
        }
        let name = table.symbol_name(LE, symbol).map_err(bad)?;
        self.spend(name.len())?;
        Ok(Err(String::from_utf8_lossy(name).into_owned()))
    }

    fn read_relocations(&mut self) -> Result<()> {
        let elf = self.elf;
        let got = self.next_address();
        if !self.image.linked {
            self.image.relro = got..got;
        }
        for section in elf.sections.iter() {
            // What the places count from: in a linked object only the loaded relocations matter.
            let base = match self.image.linked {
                true => is_loaded(section).then_some(0),
                false => self.bases.get(section.sh_info(LE) as usize).copied().flatten(),
            };
            let Some(base) = base else { continue };
            if let raw::SHT_REL | raw::SHT_RELR | raw::SHT_CREL = section.sh_type(LE) {
                return Err(unsupported("a relocation section without addends"));
            }
            let Some((entries, link)) = section.rela(LE, &**elf.bytes).map_err(bad)? else { continue };
            self.spend(32 * size_of_val(entries))?;
            let table = match link.0 {
                0 => SymbolTable::default(),
                _ => elf.sections.symbol_table_by_index(LE, &**elf.bytes, link).map_err(bad)?,
            };
            self.relocate(entries, &table, base)?;
        }
        if !self.image.linked && !self.image.relro.is_empty() {
            let size = self.image.relro.end - got;
            let bytes = vec![0; size as usize].into();
            self.add_segment(Segment { address: got, size, bytes, file_offset: 0, writable: true, executable: false })?;
        }

        self.image.relocations.sort_by_key(|relocation| relocation.address);
        let image = &self.image;
        let inside = |relocation: &&Relocation| {
            image.segment_at(relocation.address).is_some_and(|at| relocation.range().end <= at.address + at.size)
        };
        match image.relocations.iter().find(|relocation| !inside(relocation)) {
            Some(stray) => Err(malformed(format_args!("relocation: {:#x} is in no segment", stray.address))),
            None => Ok(()),
        }
    }

    /// Records the relocations that depend on where the image is loaded, and applies the others.
    fn relocate(&mut self, entries: &[Rela64<LittleEndian>], table: &SymbolTable<'a, Header>, base: u64) -> Result<()> {
        let mut patched: Option<Vec<u8>> = None;
        for entry in entries {
            let (number, addend) = (entry.r_type(LE, false).0, entry.r_addend.get(LE) as u64);
            let address = base.wrapping_add(entry.r_offset.get(LE));
            let mut target = match number {
                R_NONE => continue,
                R_RELATIVE64 => Ok(0),
                _ => self.resolve(table, entry.r_sym(LE, false))?,
            };
            let kind = match number {
                R_ABS64 | R_RELATIVE64 | R_REL64 => RelocationKind::Full,
                R_ABS32_HI | R_REL32_HI | R_GOTPCREL32_HI => RelocationKind::High,
                _ => RelocationKind::Low,
            };
            match number {
                R_ABS64 | R_RELATIVE64 | R_ABS32 | R_ABS32_LO | R_ABS32_HI => {
                    let target = target.map(|target| target.wrapping_add(addend));
                    self.image.relocations.push(Relocation { address, kind, target });
                    continue;
                }
                R_GOTPCREL32_LO | R_GOTPCREL32_HI if !self.image.linked => target = Ok(self.got_slot(target)),
                R_REL32 | R_REL64 | R_REL32_LO | R_REL32_HI if !self.image.linked => {}
                _ => return Err(unsupported(format_args!("relocation type {number}"))),
            }
            // What is not defined here is put outside the image, where analysis knows nothing of it.
            let distance = target.unwrap_or(2 * limits::LOADED_BYTES).wrapping_add(addend).wrapping_sub(address);
            let distance = distance.to_le_bytes();
            let part = kind.part(&distance);
            if patched.is_none() {
                let bytes = self.image.bytes_at(base).unwrap_or_default().to_vec();
                self.spend(bytes.len())?;
                patched = Some(bytes);
            }
            let place = patched.as_mut().and_then(|bytes| bytes.get_mut(address.wrapping_sub(base) as usize..));
            let place = place.and_then(|place| place.get_mut(..part.len()));
            place.ok_or_else(|| malformed("relocation: it lies outside its section"))?.copy_from_slice(part);
        }
        if let Some(bytes) = patched
            && let Some(segment) = self.image.segments.iter_mut().find(|segment| segment.address == base)
        {
            segment.bytes = bytes.into();
        }
        Ok(())
    }

    /// A slot that holds `target`, in the table that follows the sections. The two halves of one reference come one
    /// after the other, and must agree.
    fn got_slot(&mut self, target: Result<u64, String>) -> u64 {
        let image = &mut self.image;
        if let Some(last) = image.relocations.last().filter(|last| last.target == target)
            && image.relro.contains(&last.address)
        {
            return last.address;
        }
        let address = image.relro.end;
        image.relro.end += 8;
        image.relocations.push(Relocation { address, kind: RelocationKind::Full, target });
        address
    }
}
