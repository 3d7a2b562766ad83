//! SOP1, SOP2, SOPC, SOPK and SOPP: the scalar ALU and program control.

use super::lower::Fields;
use super::opaque::Registers;
use super::operands::{LITERAL, ZERO};
use super::{Reader, bit, bits, emit};
use crate::isa::meaning::{Control, Meaning, Slot};
use crate::isa::table::{Encoding, Family};
use crate::isa::{Alu, Callee, Condition, HardwareField, HardwareRegister, Kind, Op, Operand, Place, Reg, Type};

/// The message that asks for the time.
const GET_REALTIME: u32 = 0x83;
/// The inline constant -1, by which gfx12 names the workgroup's barrier.
const WORKGROUP_BARRIER: u32 = 193;

impl Reader<'_> {
    #[inline(always)]
    pub(super) fn scalar(&mut self, out: &mut Kind) -> Option<()> {
        let word = self.words[0];
        let (dst, first, second) = (bits(word, 16, 7), bits(word, 0, 8), bits(word, 8, 8));
        let (encoding, opcode, sources) = match word >> 23 {
            0x17f => (Encoding::Sopp, dst, [ZERO; 3]),
            0x17e => (Encoding::Sopc, dst, [first, second, ZERO]),
            0x17d => (Encoding::Sop1, second, [first, ZERO, ZERO]),
            0x160.. => (Encoding::Sopk, bits(word, 23, 5), [ZERO; 3]),
            _ => (Encoding::Sop2, bits(word, 23, 7), [first, second, ZERO]),
        };
        let meaning = self.row(encoding, opcode)?.meaning();
        let mut fields = Fields::new(dst, sources);
        fields.literal = self.take_literal(meaning, [sources[0], sources[1]])?;
        match meaning {
            Meaning::Simple(simple) => return emit(out, Some(simple.kind())),
            Meaning::Control(control) => return emit(out, self.control(*control, &fields)),
            Meaning::Alu(compute) if matches!(encoding, Encoding::Sopk) => {
                fields.sources[0] = LITERAL;
                let immediate = if compute.ty.is_signed() { word as i16 as u32 } else { bits(word, 0, 16) };
                fields.literal = immediate.into();
            }
            _ => {}
        }
        self.computation(meaning, &fields, out)
    }

    fn control(&mut self, control: Control, fields: &Fields) -> Option<Kind> {
        let immediate = bits(self.words[0], 0, 16);
        let target = self.address.wrapping_add(4).wrapping_add_signed(i64::from(immediate as i16) * 4);
        let source = |ty| self.source(fields.sources[0], ty, fields.literal);
        let destination = |ty| self.scalar_destination(fields.dst, self.dwords(ty), ty);
        Some(match control {
            Control::Branch => Kind::Branch { condition: Condition::Always, target },
            Control::BranchIf(slot, non_zero) => {
                let ty = if slot != Slot::Scc && self.decoder.wave_size == 64 { Type::U64 } else { Type::U32 };
                let tested = self.input(&slot.of(ty), fields)?;
                let condition = if non_zero { Condition::NonZero(tested) } else { Condition::Zero(tested) };
                Kind::Branch { condition, target }
            }
            Control::BranchBy => {
                let Place::Const(distance) = source(Type::I64)?.place() else { return None };
                let target = self.address.wrapping_add(self.len.into()).wrapping_add(distance);
                Kind::Branch { condition: Condition::Always, target }
            }
            Control::SetVectorBanks if immediate & 0xff == 0 => Kind::Nop,
            Control::SetVectorBanks => return None,
            Control::Clock => scalar(Op::Clock, destination(Type::U64)?, None),
            Control::Jump => Kind::Jump(source(Type::U64)?),
            Control::Call => Kind::Call { target: Callee::Register(source(Type::U64)?), link: destination(Type::U64)? },
            Control::CallRelative => Kind::Call { target: Callee::Address(target), link: destination(Type::U64)? },
            Control::Trap => Kind::Trap(immediate as u8),
            Control::SetHalt if bit(immediate, 0) => Kind::Halt,
            Control::SetHalt => Kind::Nop,
            Control::Message => Kind::Message(immediate as u8 & if self.family >= Family::Gfx11 { 0xff } else { 0xf }),
            Control::MessageWithReply(ty) if fields.sources[0] == GET_REALTIME => {
                scalar(Op::Clock, destination(ty)?, None)
            }
            Control::MessageWithReply(ty) => Registers::new().write(destination(ty)?).kind(),
            Control::BarrierSignal if fields.sources[0] == WORKGROUP_BARRIER => {
                Kind::Barrier { signal: true, wait: false }
            }
            Control::BarrierWait if immediate == 0xffff => Kind::Barrier { signal: false, wait: true },
            Control::GetRegister => match self.scratch_base(immediate) {
                Some(base) => scalar(Op::Mov, destination(Type::U32)?, Some(base)),
                None => Kind::GetRegister { field: self.hardware_field(immediate), dst: destination(Type::U32)? },
            },
            Control::SetRegister => self.set_register(immediate, self.source(fields.dst, Type::U32, 0)?)?,
            Control::SetRegisterToLiteral => {
                let literal = self.take_dword();
                self.set_register(immediate, Operand::constant(literal.into(), 1, Type::U32))?
            }
            Control::SetMode(offset) => Kind::SetRegister {
                field: HardwareField { register: HardwareRegister::Mode, offset, width: 4 },
                src: Operand::constant((immediate & 15).into(), 1, Type::U32),
            },
            // The other two mode bits index sources that a move does not have.
            Control::IndexOn => {
                let mode = fields.sources[1];
                Kind::IndexOn { index: source(Type::U32)?, source: bit(mode, 0), destination: bit(mode, 3) }
            }
            Control::SkipVectors => {
                let index = self.source(fields.sources[1], Type::U32, fields.literal)?;
                Kind::SkipVectors { bits: source(Type::U32)?, index }
            }
            Control::BarrierSignal | Control::BarrierWait | Control::GridBarrier => return None,
        })
    }

    fn set_register(&self, immediate: u32, src: Operand) -> Option<Kind> {
        if let Some(base) = self.scratch_base(immediate) {
            return Some(scalar(Op::Mov, base, Some(src)));
        }
        let field = self.hardware_field(immediate);
        let switches_banks = self.family == Family::Gfx125 && may_set_vector_banks(field, src);
        (!switches_banks).then_some(Kind::SetRegister { field, src })
    }

    /// The half of the scratch base that a whole hardware register stands for, from gfx10 on.
    fn scratch_base(&self, immediate: u32) -> Option<Operand> {
        let half = immediate.checked_sub(31 << 11 | 20).filter(|&half| half < 2 && !self.family.is_gfx9())?;
        Some(Operand::registers(Reg::FLAT_SCRATCH.plus(half as u16), 1, Type::U32))
    }

    fn hardware_field(&self, immediate: u32) -> HardwareField {
        let register = match bits(immediate, 0, 6) {
            1 => HardwareRegister::Mode,
            15 if !self.family.is_gfx12() => HardwareRegister::MemoryBases,
            28 if self.family == Family::Gfx125 => HardwareRegister::Cluster,
            29 if self.family >= Family::Gfx103 => HardwareRegister::Cycles,
            30 if self.family.is_gfx12() => HardwareRegister::CyclesHigh,
            number => HardwareRegister::Other(number as u8),
        };
        HardwareField { register, offset: bits(immediate, 6, 5) as u8, width: bits(immediate, 11, 5) as u8 + 1 }
    }
}

/// Whether a write may make gfx1250's instructions name vector registers past the first 256. That is not modelled.
fn may_set_vector_banks(field: HardwareField, src: Operand) -> bool {
    const BANK_BITS: u64 = 0xff << 12;
    let whole_field = (1 << field.width) - 1;
    let may_be_set = match src.place() {
        // Hardware also takes those bits of a literal, whatever the field.
        Place::Const(literal) => (literal & whole_field) << field.offset | literal,
        _ => whole_field << field.offset,
    };
    field.register == HardwareRegister::Mode && may_be_set & BANK_BITS != 0
}

/// A scalar computation in the type of its destination.
pub(super) fn scalar(op: Op, dst: Operand, source: Option<Operand>) -> Kind {
    Kind::Alu(Alu::plain(op, false, dst, [source.unwrap_or(Operand::NONE), Operand::NONE, Operand::NONE]))
}
