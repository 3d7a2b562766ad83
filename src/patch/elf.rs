//! A copy of a code object, with changed instructions and one more segment of code.

use std::ops::Range;

use memchr::memmem;
use object::elf::{self, FileHeader64, ProgramHeader64, SectionHeader64};
use object::read::elf::{FileHeader, SectionHeader};
use object::{LittleEndian as Le, U32, U64, pod};
use rustc_hash::FxHashMap;

use super::Obstacle;
use super::registers::{Demand, vector_count};
use crate::analysis::CHECKS_MARK;
use crate::code::{CodeObject, Descriptor, Image, Kernel};
use crate::isa::{Assembler, Decoder};

const PAGE: u64 = 4096;
/// The instruction cache reads this far past the last instruction, on gfx90a.
const PREFETCH: u64 = 1088;
const SECTION_NAME: &[u8] = b".text.hipskip\0";
/// gfx9 keeps `vcc`, `flat_scratch` and `xnack_mask` at the top of a wave's scalar registers.
const GFX9_EXTRA_SCALARS: u16 = 6;

pub(super) struct Editor<'a> {
    image: &'a Image,
    decoder: Decoder,
    file: Vec<u8>,
    header: FileHeader64<Le>,
    /// The program headers, less one that nothing needs, whose place the new segment takes.
    segments: Vec<ProgramHeader64<Le>>,
    sections: Vec<SectionHeader64<Le>>,
    section_names: Vec<u8>,
    /// The address and contents of the new segment.
    start: u64,
    added: Vec<u8>,
    /// The original file.
    bytes: &'a [u8],
}

impl<'a> Editor<'a> {
    pub fn new(object: &'a CodeObject, image: &'a Image, decoder: Decoder) -> Result<Self, Obstacle> {
        Self::parse(object.bytes(), image, decoder).ok_or(Obstacle::Layout)
    }

    fn parse(bytes: &'a [u8], image: &'a Image, decoder: Decoder) -> Option<Self> {
        let header = *FileHeader64::<Le>::parse(bytes).ok()?;
        let mut segments = header.program_headers(Le, bytes).ok()?.to_vec();
        let sections = header.section_headers(Le, bytes).ok()?.to_vec();
        let section_names = sections.get(usize::from(header.e_shstrndx.get(Le).0))?.data(Le, bytes).ok()?.to_vec();
        let position = |kind| segments.iter().position(|segment| segment.p_type.get(Le) == kind);
        segments.remove(position(elf::PT_GNU_STACK).or(position(elf::PT_PHDR))?);
        // A long jump reaches 2 GiB, and the header's count of sections must have room for one more.
        let fits = image.size() < 1 << 31 && sections.len() < 0xfe00;
        let start = image.size().checked_next_multiple_of(PAGE)?;
        let added = CHECKS_MARK.to_vec();
        let file = bytes.to_vec();
        fits.then_some(Self { image, decoder, file, header, segments, sections, section_names, start, added, bytes })
    }

    /// The address at which the next code is appended.
    pub fn end(&self) -> u64 {
        self.start + self.added.len() as u64
    }

    pub fn append(&mut self, decoder: Decoder, write: impl FnOnce(&mut Assembler)) {
        let mut code = Assembler::new(decoder, self.end());
        write(&mut code);
        self.added.extend(code.finish());
    }

    /// Replaces instructions of the original, from `address` on.
    pub fn overwrite(&mut self, decoder: Decoder, address: u64, write: impl FnOnce(&mut Assembler)) {
        let mut code = Assembler::new(decoder, address);
        write(&mut code);
        let range = address..code.address();
        self.code(&range).copy_from_slice(&code.finish());
    }

    /// The present contents of some addresses that the file backs.
    pub fn code(&mut self, range: &Range<u64>) -> &mut [u8] {
        let segment = self.image.segment_at(range.start).expect("only what was read from the image is changed");
        let start = (segment.file_offset + (range.start - segment.address)) as usize;
        &mut self.file[start..start + (range.end - range.start) as usize]
    }

    /// Gives a kernel's descriptor at least these registers, and returns the counts that its metadata should state.
    fn grant(&mut self, descriptor: &Descriptor, demand: Demand) -> Demand {
        let mut rsrc1 = descriptor.rsrc1;
        let mut rsrc3 = descriptor.rsrc3;
        let granule = descriptor.vgpr_count / ((rsrc1 & 63) as u16 + 1);
        let growth = demand.vectors.saturating_sub(vector_count(descriptor)).next_multiple_of(granule);
        rsrc1 += u32::from(growth / granule);
        if descriptor.accum_offset.is_some() {
            rsrc3 += u32::from(growth / 4);
        }
        let mut scalars = demand.scalars;
        if self.decoder.processor().major == 9 {
            scalars += GFX9_EXTRA_SCALARS;
            rsrc1 = rsrc1 & !(15 << 6) | (rsrc1 >> 6 & 15).max(u32::from(scalars.div_ceil(8) - 1)) << 6;
        }
        let registers = descriptor.address + 44..descriptor.address + 52;
        self.code(&registers).copy_from_slice([rsrc3, rsrc1].map(u32::to_le_bytes).as_flattened());
        Demand { scalars, vectors: if growth == 0 { demand.vectors } else { descriptor.vgpr_count + growth } }
    }

    /// The runtime works out occupancy from the counts in the metadata. LLVM sorts a kernel's keys, which puts these two
    /// on either side of its symbol at `middle`, and a count below 128 is one byte.
    fn raise_counts(&mut self, middle: usize, Demand { scalars, vectors }: Demand) {
        let before = memmem::rfind(&self.file[..middle], b"\xab.sgpr_count");
        let after = memmem::find(&self.file[middle..], b"\xab.vgpr_count").map(|offset| middle + offset);
        for (key, wanted) in [(before, scalars), (after, vectors)] {
            if let Some(count) = key.and_then(|key| self.file.get_mut(key + 12)).filter(|count| **count < 128) {
                *count = (*count).max(wanted.min(127) as u8);
            }
        }
    }

    /// The file, with the new segment, the section names and the section headers after its old contents. The runtime
    /// takes an image in memory to end where the last of these does.
    pub fn finish(mut self, demands: impl Iterator<Item = (&'a Kernel, Demand)>) -> Vec<u8> {
        let symbols = symbol_keys(self.bytes);
        for (kernel, demand) in demands {
            let Some(descriptor) = kernel.descriptor() else { continue };
            let counts = self.grant(descriptor, demand);
            if let Some(&position) = symbols.get(kernel.name.as_bytes()) {
                self.raise_counts(position, counts);
            }
        }
        self.append(self.decoder, |code| code.pad_to(code.address() + PREFETCH));
        let Self { mut file, mut header, mut segments, mut sections, mut section_names, start, added, .. } = self;
        let mut place = |bytes: &[u8], alignment: u64| {
            file.resize(file.len().next_multiple_of(alignment as usize), 0);
            file.extend(bytes);
            (U64::new(Le, (file.len() - bytes.len()) as u64), U64::new(Le, bytes.len() as u64))
        };

        let ((offset, size), address) = (place(&added, PAGE), U64::new(Le, start));
        let last_load = segments.iter().rposition(|segment| segment.p_type.get(Le) == elf::PT_LOAD);
        let segment = ProgramHeader64 {
            p_type: U32::new(Le, elf::PT_LOAD),
            p_flags: U32::new(Le, elf::PF_R | elf::PF_X),
            p_offset: offset,
            p_vaddr: address,
            p_paddr: address,
            p_filesz: size,
            p_memsz: size,
            p_align: U64::new(Le, PAGE),
        };
        segments.insert(last_load.map_or(0, |index| index + 1), segment);
        sections.push(SectionHeader64 {
            sh_name: U32::new(Le, section_names.len() as u32),
            sh_type: U32::new(Le, elf::SHT_PROGBITS),
            sh_flags: U64::new(Le, elf::SHF_ALLOC | elf::SHF_EXECINSTR),
            sh_addr: address,
            sh_offset: offset,
            sh_size: size,
            sh_link: U32::new(Le, 0),
            sh_info: U32::new(Le, 0),
            sh_addralign: U64::new(Le, 256),
            sh_entsize: U64::new(Le, 0),
        });
        section_names.extend(SECTION_NAME);
        let names = &mut sections[usize::from(header.e_shstrndx.get(Le).0)];
        (names.sh_offset, names.sh_size) = place(&section_names, 1);
        header.e_shoff = place(pod::bytes_of_slice(&sections), 8).0;
        header.e_shnum.set(Le, sections.len() as u16);

        for (offset, bytes) in [(0, pod::bytes_of(&header)), (header.e_phoff.get(Le), pod::bytes_of_slice(&segments))] {
            file[offset as usize..][..bytes.len()].copy_from_slice(bytes);
        }
        file
    }
}

/// Where in the file each kernel's `.symbol` key lies, by the kernel's name.
fn symbol_keys(file: &[u8]) -> FxHashMap<&[u8], usize> {
    const KEY: &[u8] = b"\xa7.symbol";
    let named = |position: usize| {
        let symbol: &[u8] = rmp_serde::from_slice(&file[position + KEY.len()..]).ok()?;
        Some((symbol.strip_suffix(b".kd")?, position))
    };
    memmem::find_iter(file, KEY).filter_map(named).collect()
}
