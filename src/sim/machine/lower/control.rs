//! Each kind of instruction, and those that steer the wave.

use super::operand::DEPOSIT;
use super::{Lowering, Value, set_sources};
use crate::isa::{Callee, Condition, HardwareField, HardwareRegister, Inst, Kind, Operand, Reg, Type};
use crate::sim::machine::context::{PRIVATE_APERTURE, SHARED_APERTURE};
use crate::sim::machine::registers::{Word, slot};
use crate::sim::machine::routine::{Width, routine};
use crate::sim::machine::step::{self, Detail, Event, Exit};
use crate::sim::machine::trace::Variant;

const BREAKPOINT: u8 = 3;
const INTERRUPT_HOST: u8 = 1;

fn scalar(slot: u8) -> Value {
    Value::new(Word::scalar(slot), Word::ZERO)
}

fn field_mask(field: HardwareField) -> u32 {
    u32::MAX.unbounded_shr(32 - u32::from(field.width))
}

impl Lowering {
    pub(super) fn instruction(&mut self, inst: &Inst) -> Option<()> {
        let next = self.next_address;
        match inst.kind {
            _ if self.variant.skips_vectors() && inst.is_vector() => {}
            Kind::Matrix(matrix) => self.matrix(matrix),
            Kind::Alu(alu) => self.alu(&alu)?,
            Kind::Pair(pair) => self.pair(&pair)?,
            Kind::Memory(memory) => self.memory(&memory)?,
            Kind::Branch { condition: Condition::Always, target } => _ = self.exit(Exit::Goto(target)),
            Kind::Branch { condition: condition @ (Condition::Zero(source) | Condition::NonZero(source)), target } => {
                let source = self.fetch(source);
                let step = self.push(step::branch);
                set_sources(step, &[source]);
                step.invert = matches!(condition, Condition::NonZero(_));
                step.detail = Detail::Exit(Exit::Goto(target));
            }
            Kind::Jump(target) => {
                let target = self.fetch(target);
                set_sources(self.exit(Exit::Jump), &[target]);
            }
            Kind::Call { target, link } => {
                let target = match target {
                    Callee::Address(address) => Value::constant(self.base.wrapping_add(address)),
                    Callee::Register(operand) => self.fetch(operand),
                };
                let target = self.hold(target);
                self.write(link, Value::constant(self.base + next))?;
                set_sources(self.exit(Exit::Jump), &[target]);
            }
            Kind::End => _ = self.exit(Exit::End),
            Kind::Trap(BREAKPOINT) | Kind::Fence | Kind::Nop => {}
            Kind::Trap(_) | Kind::Halt => _ = self.exit(Exit::Trap),
            Kind::Barrier { signal, wait } => _ = self.exit(Exit::Event(Event::Barrier { signal, wait }, next)),
            Kind::GridBarrier { others } => {
                let others = self.fetch(others);
                set_sources(self.exit(Exit::Event(Event::GridBarrier, next)), &[others]);
            }
            Kind::Message(INTERRUPT_HOST) => _ = self.exit(Exit::Event(Event::Hostcall, next)),
            Kind::Message(_) => {}
            Kind::Sleep => {
                self.action(|_, context, _, _| {
                    context.polling.slept();
                    Ok(())
                });
            }
            Kind::GetRegister { field, dst } => self.get_register(field, dst)?,
            Kind::SetRegister { field: field @ HardwareField { register: HardwareRegister::Mode, .. }, src } => {
                let value = self.read(src);
                self.set_mode(value, field.offset.into(), field_mask(field))?;
            }
            Kind::SkipVectors { bits, index } => {
                let sources = [self.read(bits), self.read(index)];
                let bit =
                    self.apply(routine!(scalar |bits: u32, index: u32| -> u32 { bits.wrapping_shr(index) }), &sources);
                self.set_mode(bit, Variant::SKIPS_VECTORS.ilog2(), 1)?;
            }
            Kind::SetRegister { .. } => {}
            Kind::IndexOn { index, source, destination } => {
                let index = self.read(index);
                let index = self.field(index, 0, Type::U8);
                self.write(Operand::registers(Reg::M0, 1, Type::U32), index)?;
                self.set_variant(self.variant.with_indexing(source, destination))?;
            }
            Kind::IndexOff => self.set_variant(self.variant.with_indexing(false, false))?,
            Kind::Opaque(_) | Kind::Unknown => return None,
        }
        Some(())
    }

    /// Writes the bits of `value` that `mask` has to the mode register, from bit `offset` on.
    fn set_mode(&mut self, value: Value, offset: u32, mask: u32) -> Option<()> {
        let changed = Value::word(mask.wrapping_shl(offset));
        let mode = self.apply(DEPOSIT, &[value, scalar(slot::MODE), Value::word(offset), changed]);
        self.assign(scalar(slot::MODE), mode)?;
        // The steps that follow depend on the mode, so they belong to another trace.
        self.exit(Exit::Goto(self.next_address));
        Some(())
    }

    fn set_variant(&mut self, variant: Variant) -> Option<()> {
        self.variant = variant;
        self.assign(scalar(slot::VARIANT), Value::word(variant.beside_mode()))
    }

    fn get_register(&mut self, field: HardwareField, to: Operand) -> Option<()> {
        let register = match field.register {
            HardwareRegister::Mode => scalar(slot::MODE),
            HardwareRegister::MemoryBases => Value::constant(PRIVATE_APERTURE >> 48 | SHARED_APERTURE >> 48 << 16),
            HardwareRegister::Cycles => self.clock(),
            HardwareRegister::CyclesHigh => Value::new(self.clock().words[1], Word::ZERO),
            HardwareRegister::Cluster | HardwareRegister::Other(_) => Value::ZERO,
        };
        let routine = routine!(scalar |a: u32, shift: u32, mask: u32| -> u32 { a.wrapping_shr(shift) & mask });
        let value = self.apply(routine, &[register, Value::word(field.offset.into()), Value::word(field_mask(field))]);
        self.write(to, value)
    }

    pub(super) fn clock(&mut self) -> Value {
        self.action(|registers, context, step, _| {
            registers.set_pair(step.result.map(|slot| slot as u8), context.read_clock()?);
            Ok(())
        });
        self.connect(&[], Width::Double, false, true).result
    }
}
