//! Image and ray intersection instructions, of which only the registers are modelled.

use smallvec::{SmallVec, smallvec};

use super::opaque::Registers;
use super::operands::VECTOR;
use super::{Reader, bit, bits};
use crate::code::Spaces;
use crate::isa::meaning::{Image, Meaning};
use crate::isa::table::{Encoding, Family};
use crate::isa::{Access, Kind, Type};

/// The coordinates and the derivatives of each kind of image: 1D, 2D, 3D, cube, two arrays and two multisampled.
const DIMENSIONS: [(u8, u8); 8] = [(1, 2), (2, 4), (3, 6), (3, 4), (2, 2), (3, 4), (3, 4), (4, 4)];

/// The fields that the four layouts of image instructions share.
struct Layout {
    encoding: Encoding,
    opcode: u32,
    /// gfx9 leaves this to the descriptor.
    dimension: Option<u32>,
    channels: u32,
    data: u32,
    descriptor: u32,
    sampler: u32,
    /// The address registers that are named one by one. The last stands for all that remain.
    addresses: SmallVec<[u8; 13]>,
    short_addresses: bool,
    short_data: bool,
    /// One more register says whether the memory was resident.
    reports_failure: bool,
    returns: bool,
}

impl Reader<'_> {
    #[cold]
    pub(super) fn image(&mut self) -> Option<Kind> {
        let layout = if self.family.is_gfx12() { self.gfx12_layout() } else { self.older_layout() };
        let Meaning::Image(image) = self.row(layout.encoding, layout.opcode)?.meaning() else { return None };
        let mut registers = Registers::new();
        registers.touch(Spaces::GLOBAL, image.access != Access::Store, image.access != Access::Load);

        let gathers = image.gathers && (image.sampled || self.family >= Family::Gfx11);
        let channels = if gathers || image.node_dwords != 0 { 4 } else { layout.channels.count_ones().max(1) as u8 };
        let dwords = channels.div_ceil(1 + u8::from(layout.short_data)) + u8::from(layout.reports_failure);
        let data = self.vectors(layout.data, dwords, Type::U32)?;
        if image.access == Access::Load || (image.access != Access::Store && layout.returns) {
            registers.write(data);
        }
        if image.access != Access::Load {
            registers.read(data);
        }

        let mut groups = self.address_groups(image, &layout).into_iter();
        for (index, &first) in layout.addresses.iter().enumerate() {
            let is_last = index + 1 == layout.addresses.len();
            let dwords = if is_last { groups.by_ref().sum() } else { groups.next().unwrap_or(0) };
            // On gfx9 the count is an upper bound, which must not run out of the file.
            let room = if layout.dimension.is_some() { dwords } else { (255 - first).saturating_add(1) };
            registers.read(self.vectors(VECTOR + u32::from(first), dwords.min(room), Type::U32)?);
        }
        registers.read(self.scalars(layout.descriptor, if image.node_dwords != 0 { 4 } else { 8 }, Type::U32)?);
        if image.sampled {
            registers.read(self.scalars(layout.sampler, 4, Type::U32)?);
        }
        Some(registers.kind())
    }

    /// The dwords of each address operand.
    fn address_groups(&self, image: &Image, layout: &Layout) -> SmallVec<[u8; 13]> {
        let short = layout.short_addresses;
        if image.node_dwords != 0 {
            let groups = &[image.node_dwords, 1, 3, 3, 3][..5 - usize::from(short)];
            let total: u8 = groups.iter().sum();
            return if self.family >= Family::Gfx11 { groups.into() } else { smallvec![1; total.into()] };
        }
        let most = if image.sampled { (3, 6) } else { (4, 0) };
        let (coordinates, derivatives) = layout.dimension.map_or(most, |dimension| DIMENSIONS[dimension as usize]);
        let position = if image.has_coordinates { coordinates } else { 0 } + u8::from(image.has_level);
        let gradients = match image.gradient_bits {
            0 => 0,
            // The derivatives along each of the two screen axes are packed on their own.
            16 => (derivatives / 2).next_multiple_of(2),
            _ => derivatives,
        };
        smallvec![1; (image.extras + gradients + position.div_ceil(1 + u8::from(short))).into()]
    }

    fn older_layout(&mut self) -> Layout {
        let [word, second, ..] = self.words;
        let (gfx9, gfx11) = (self.family.is_gfx9(), self.family == Family::Gfx11);
        let more_dwords = if gfx9 {
            0
        } else if gfx11 {
            bits(word, 0, 1)
        } else {
            bits(word, 1, 2)
        } as usize;
        self.len = 8 + 4 * more_dwords as u8;
        let more = self.words[2..2 + more_dwords].iter().flat_map(|dword| dword.to_le_bytes());
        let failure_bit = bit(word, 16) && !self.family.has_accumulator_bit();
        Layout {
            encoding: Encoding::Image,
            opcode: if gfx11 { bits(word, 18, 8) } else { bits(word, 18, 7) | bits(word, 0, 1) << 7 },
            dimension: (!gfx9).then_some(bits(word, if gfx11 { 2 } else { 3 }, 3)),
            channels: bits(word, 8, 4),
            data: self.value_file(bit(word, 16)) + bits(second, 8, 8),
            descriptor: bits(second, 16, 5) * 4,
            sampler: bits(second, if gfx11 { 26 } else { 21 }, 5) * 4,
            addresses: std::iter::once(second as u8).chain(more).collect(),
            short_addresses: if gfx9 {
                bit(word, 15)
            } else if gfx11 {
                bit(word, 16)
            } else {
                bit(second, 30)
            },
            short_data: if gfx11 { bit(word, 17) } else { bit(second, 31) },
            reports_failure: if gfx11 { bits(second, 21, 2) != 0 } else { failure_bit || bit(word, 17) },
            returns: bit(word, if gfx11 { 14 } else { 13 }),
        }
    }

    fn gfx12_layout(&mut self) -> Layout {
        let [word, second, third, ..] = self.words;
        self.len = 12;
        let samples = word >> 26 == 0x39;
        Layout {
            encoding: if samples { Encoding::Sample } else { Encoding::Image },
            opcode: bits(word, 14, 8),
            dimension: Some(bits(word, 0, 3)),
            channels: bits(word, 22, 4),
            data: VECTOR + bits(second, 0, 8),
            descriptor: bits(second, 9, 9),
            sampler: bits(second, 23, 9),
            addresses: third.to_le_bytes().into_iter().chain((!samples).then_some((second >> 24) as u8)).collect(),
            short_addresses: bit(word, 6),
            short_data: bit(word, 5),
            reports_failure: if samples { bit(word, 3) || bit(second, 8) } else { bit(second, 23) },
            returns: bit(second, 20),
        }
    }
}
