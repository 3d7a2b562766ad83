//! VOP1, VOP2, VOPC and VOP3, with their SDWA and DPP forms.

use super::lower::{Fields, pair};
use super::opaque::Registers;
use super::operands::{LITERAL, VCC, VECTOR};
use super::{Reader, bit, bits, emit};
use crate::isa::meaning::{Compute, Exotic, Meaning, Quirk, Slot, View};
use crate::isa::table::{Encoding, Family, Row};
use crate::isa::{Alu, Dpp, Fill, Flag, Kind, Op, Operand, Type};

// Codes in the first source field which say that another dword follows.
const DPP8: u32 = 233;
const DPP8_READING_INACTIVE: u32 = 234;
const SDWA: u32 = 249;
const DPP16: u32 = 250;

/// VOP3's opcodes for gfx9 instructions that have no shorter encoding start here.
const GFX9_LONG_ONLY: u32 = 0x1c0;

impl Reader<'_> {
    #[inline(always)]
    pub(super) fn short_vector(&mut self, out: &mut Kind) -> Option<()> {
        let (word, gfx9) = (self.words[0], self.family.is_gfx9());
        let (opcode, dst) = match word >> 25 {
            0x3e => (bits(word, 17, 8), VCC),
            0x3f if bit(word, 16) => return None,
            0x3f => (bits(word, 9, 7) + if gfx9 { 0x140 } else { 0x180 }, bits(word, 17, 8)),
            opcode => (0x100 + opcode, bits(word, 17, 8)),
        };
        let row = self.row(Encoding::Vop3, opcode)?;
        let meaning = row.meaning();
        let mut fields = Fields::new(dst, [bits(word, 0, 9), VECTOR + bits(word, 9, 8), VCC]);
        fields.half_in_number = self.family >= Family::Gfx11;
        fields.fill = if gfx9 { Fill::Zero } else { Fill::Keep };
        fields.literal = self.take_literal(meaning, [fields.sources[0], VECTOR])?;
        match fields.sources[0] {
            _ if self.len > 4 => {}
            SDWA if self.family < Family::Gfx11 => return emit(out, self.sdwa(row, fields)),
            DPP16 => {
                let dword = self.permute(&mut fields)?;
                fields.neg = (bits(dword, 20, 1) | bits(dword, 22, 1) << 1) as u8;
                fields.abs = (bits(dword, 21, 1) | bits(dword, 23, 1) << 1) as u8;
            }
            DPP8 | DPP8_READING_INACTIVE if !gfx9 => _ = self.permute(&mut fields)?,
            _ => {}
        }
        self.vector(row, &fields, out)
    }

    #[inline]
    pub(super) fn long_vector(&mut self, out: &mut Kind) -> Option<()> {
        let word = self.words[0];
        let opcode = bits(word, 16, 10);
        let mut fields = self.long_fields()?;
        let row = self.row(Encoding::Vop3, opcode)?;
        fields.omod = bits(self.words[1], 27, 2) as u8;
        fields.fill = if self.family.is_gfx9() && opcode < GFX9_LONG_ONLY { Fill::Zero } else { Fill::Keep };
        match row.meaning() {
            Meaning::Alu(Compute { flag: Flag::Carry | Flag::Scaled, .. }) => fields.carry = bits(word, 8, 7),
            Meaning::Alu(Compute { has_literal: true, .. }) => return None,
            Meaning::Alu(Compute { vector: false, .. }) if fields.sources[0] >= VECTOR => return None,
            meaning => {
                (fields.abs, fields.high) = (bits(word, 8, 3) as u8, bits(word, 11, 4) as u8);
                if let Meaning::Alu(compute) = meaning
                    && compute.quirk != Quirk::None
                {
                    return emit(out, self.quirky(compute, fields).map(Kind::Alu));
                }
            }
        }
        self.vector(row, &fields, out)
    }

    /// The fields that VOP3 and VOP3P share, with the literal or DPP dword that may follow them.
    #[inline(always)]
    pub(super) fn long_fields(&mut self) -> Option<Fields> {
        let [word, second, ..] = self.words;
        self.len = 8;
        let mut fields = Fields::new(bits(word, 0, 8), [bits(second, 0, 9), bits(second, 9, 9), bits(second, 18, 9)]);
        fields.clamp = bit(word, 15);
        fields.neg = bits(second, 29, 3) as u8;
        if matches!(fields.sources[0], DPP16 | DPP8 | DPP8_READING_INACTIVE) && self.family >= Family::Gfx11 {
            self.permute(&mut fields)?;
        } else if fields.sources.contains(&LITERAL) {
            if self.family.is_gfx9() {
                return None;
            }
            fields.literal = self.take_dword().into();
        }
        Some(fields)
    }

    #[inline(always)]
    fn vector(&self, row: &Row, fields: &Fields, out: &mut Kind) -> Option<()> {
        match row.meaning() {
            Meaning::Exotic(exotic) => emit(out, self.exotic(row, *exotic, &{ *fields })),
            meaning => self.computation(meaning, fields, out),
        }
    }

    /// Takes the DPP dword, which holds the real first source.
    fn permute(&mut self, fields: &mut Fields) -> Option<u32> {
        let dword = self.take_dword();
        fields.dpp = Some(match fields.sources[0] {
            DPP16 => Dpp::sixteen(dword, bit(dword, 18) && !self.family.is_gfx9())?,
            code => Dpp::eight(dword, code == DPP8_READING_INACTIVE)?,
        });
        fields.sources[0] = VECTOR + bits(dword, 0, 8);
        Some(dword)
    }

    #[cold]
    fn quirky(&self, compute: &Compute, mut fields: Fields) -> Option<Alu> {
        let mut compute = *compute;
        let moved = |view, byte| if let View::Part(_, ty) = view { View::Part(byte, ty) } else { view };
        match compute.quirk {
            Quirk::SourceByte => {
                compute.inputs[0].view = moved(compute.inputs[0].view, (fields.high & 1) << 1 | (fields.high >> 1 & 1));
            }
            Quirk::DestinationByte => compute.output.view = moved(compute.output.view, fields.high >> 2),
            Quirk::CountHalf if fields.high & 4 != 0 => compute.inputs[2].view = View::Part(2, Type::U16),
            Quirk::Truth => {
                compute.op = Op::Truth(fields.omod << 6 | fields.abs << 3 | fields.neg);
                (fields.omod, fields.abs, fields.neg) = (0, 0, 0);
            }
            _ => {}
        }
        self.alu(&compute, &fields)
    }

    #[cold]
    pub(super) fn exotic(&self, row: &Row, exotic: Exotic, fields: &Fields) -> Option<Kind> {
        let [written, read @ ..] = row.shape(self.decoder.wave_size);
        let mut dst = VECTOR + fields.dst;
        let mut sources = fields.sources;
        if let Exotic::Narrow { dst: narrow_dst, source: narrow_source } = exotic {
            let register = |code, is_narrow| if is_narrow { fields.locate(code, 0, Type::U16).0 } else { code };
            dst = register(dst, narrow_dst);
            sources[0] = register(sources[0], narrow_source);
        }
        let dst = self.vectors(dst, written, Type::U32)?;
        let mut registers = Registers::new();
        registers.write(dst);
        for (code, dwords) in sources.into_iter().zip(read) {
            registers.read(self.block(code, dwords)?);
        }
        match exotic {
            Exotic::Accumulates => registers.read(dst),
            Exotic::Exchanges => registers.read(dst).write(self.block(fields.sources[0], 1)?),
            _ => &mut registers,
        };
        Some(registers.kind())
    }

    /// A source of any width. Apertures are refused, since an opaque instruction could not say that it reads one.
    pub(super) fn block(&self, code: u32, dwords: u8) -> Option<Operand> {
        match code {
            _ if dwords == 0 => Some(Operand::NONE),
            VECTOR.. => self.vectors(code, dwords, Type::U32),
            0..=127 => self.scalar_destination(code, dwords, Type::U32),
            230 | 231 | 235..=238 => None,
            _ => self.source(code, Type::U32, 0),
        }
    }

    /// Sub-dword addressing: each operand is a byte or a word of its register.
    fn sdwa(&mut self, row: &Row, mut fields: Fields) -> Option<Kind> {
        let dword = self.take_dword();
        let compares = self.words[0] >> 25 == 0x3e;
        fields.sources[0] = bits(dword, 0, 8) + if bit(dword, 23) { 0 } else { VECTOR };
        fields.sources[1] -= if bit(dword, 31) { VECTOR } else { 0 };
        fields.neg = (bits(dword, 20, 1) | bits(dword, 28, 1) << 1) as u8;
        fields.abs = (bits(dword, 21, 1) | bits(dword, 29, 1) << 1) as u8;
        let reserved = [16, 24].into_iter().any(|low| bits(dword, low, 3) == 7)
            || (!compares && (bits(dword, 8, 3) == 7 || bits(dword, 11, 2) == 3));
        if reserved || fields.sources.contains(&LITERAL) {
            return None;
        }
        if !compares {
            (fields.clamp, fields.omod) = (bit(dword, 13), bits(dword, 14, 2) as u8);
        } else if bit(dword, 15) {
            fields.dst = bits(dword, 8, 7);
        }
        let selected = |compute: &Compute| {
            let mut compute = *compute;
            let mut exact = true;
            for input in &mut compute.inputs {
                let low = match input.slot {
                    Slot::Source0 => 16,
                    Slot::Source1 => 24,
                    _ => continue,
                };
                let view = select(input.view, input.whole, bits(dword, low, 3), bit(dword, low + 3));
                let narrowed =
                    matches!(view, Some(View::Part(_, ty)) if ty.bits() < input.whole.bits() && !ty.is_float());
                exact &= view.is_some() && !(narrowed && bits(dword, low + 4, 2) != 0);
                input.view = view.unwrap_or(input.view);
            }
            Some((self.alu(&compute, &fields)?, exact))
        };
        match row.meaning() {
            Meaning::Alu(compute) => {
                let (mut alu, exact) = selected(compute)?;
                if !compares && alu.dst.dwords() == 1 {
                    alu.dst = place(alu.dst, bits(dword, 8, 3), bits(dword, 11, 2))?;
                }
                Some(if exact { Kind::Alu(alu) } else { Registers::of(&[alu]) })
            }
            Meaning::Pair([first, second]) => match (selected(first)?, selected(second)?) {
                ((first, true), (second, true)) if first.dst.ty().bits() == 32 => Some(pair(&first, &second)),
                ((first, _), (second, _)) => Some(Registers::of(&[first, second])),
            },
            Meaning::Exotic(exotic) => self.exotic(row, *exotic, &fields),
            _ => None,
        }
    }
}

/// The first byte and the width in bits of an SDWA selection.
fn selection(code: u32) -> Option<(u8, u32)> {
    [(0, 8), (1, 8), (2, 8), (3, 8), (0, 16), (2, 16), (0, 32)].get(code as usize).copied()
}

/// What is left of a source's view after an SDWA selection, if one view can say it.
fn select(view: View, whole: Type, code: u32, extends_sign: bool) -> Option<View> {
    let (byte, width) = selection(code)?;
    let (offset, ty) = match view {
        _ if width == 32 => return Some(view),
        View::Whole => (0, whole),
        View::Part(offset, ty) => (offset, ty),
        View::Elements(_) => return None,
    };
    if u32::from(offset) * 8 + ty.bits() <= width {
        return Some(View::Part(byte + offset, ty));
    }
    // Extending the sign to 32 bits and then keeping 24 of them is no single type.
    let fits = offset == 0 && !ty.is_float() && ty.bits() <= 32 && !(extends_sign && ty == Type::U24);
    let narrow = [[Type::U8, Type::I8], [Type::U16, Type::I16]][width as usize / 16][usize::from(extends_sign)];
    fits.then_some(View::Part(byte, narrow))
}

/// A destination under an SDWA selection.
fn place(dst: Operand, code: u32, unused: u32) -> Option<Operand> {
    let (byte, width) = selection(code)?;
    let fill = *[Fill::Zero, Fill::Sign, Fill::Keep].get(unused as usize)?;
    Some(match width {
        32 => dst.filled(Fill::Zero),
        _ if dst.ty().bits() == width => dst.part(byte.into(), dst.ty()).filled(fill),
        _ => dst.part(byte.into(), if width == 8 { Type::U8 } else { Type::U16 }).filled(fill),
    })
}
