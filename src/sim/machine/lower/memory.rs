//! Memory instructions. Their steps have the sources that [`access`](super::super::access) describes.

use std::sync::Arc;

use super::{Lowering, Value, places, set_sources};
use crate::isa::{Access, Memory, Operand, Space};
use crate::sim::machine::access::{self, Transfer};
use crate::sim::machine::context::WINDOWS;
use crate::sim::machine::registers::Word;
use crate::sim::machine::routine::Width;
use crate::sim::machine::step::{self, Detail, Part};

impl Lowering {
    pub(super) fn memory(&mut self, memory: &Memory) -> Option<()> {
        self.vector = !memory.scalar;
        let (base, mut lane_offset) = (self.fetch(memory.base), self.fetch(memory.lane_offset));
        let Some(second_offset) = memory.second_offset else {
            if memory.coherent && memory.access == Access::Load {
                self.action(|_, context, _, _| {
                    context.polling.polled();
                    Ok(())
                });
            }
            return self.access(memory, base, lane_offset);
        };
        let dwords = memory.dst.dwords() / 2;
        let [first, second] = [0, dwords].map(|skipped| match memory.dst.regs() {
            Some(regs) => Operand::registers(regs.first.plus(skipped.into()), dwords, memory.dst.ty()),
            None => Operand::NONE,
        });
        if first.regs().zip(memory.lane_offset.regs()).is_some_and(|(to, address)| to.contains(address.first)) {
            lane_offset = self.hold(lane_offset);
        }
        self.access(&Memory { dst: first, ..*memory }, base, lane_offset)?;
        self.access(&Memory { dst: second, data: memory.data2, offset: second_offset, ..*memory }, base, lane_offset)
    }

    fn access(&mut self, memory: &Memory, base: Value, lane_offset: Value) -> Option<()> {
        let (by_lane, uniform) = match memory.space {
            Space::Buffer => (Value::new(lane_offset.words[0], self.fetch(memory.index).words[0]), base),
            _ if base.is_uniform() => (lane_offset, base),
            _ if memory.lane_offset.is_none() => (base, Value::ZERO),
            _ => return None,
        };
        let offsets = Value::new(self.read(memory.scalar_offset).words[0], Word::constant(memory.offset as u32));
        let mut data = Value::new(self.fetch(memory.data).words[0], self.fetch(memory.data2).words[0]);
        if memory.data.shift() != 0 {
            data.words[0] = self.read(memory.data).words[0];
        }
        let to_register = memory.access == Access::Load && !memory.to_lds;
        let narrow = to_register && memory.bytes < 4;
        let to = if narrow { self.temporary(Width::Word, memory.scalar) } else { self.fetch(memory.dst) };
        if to_register && memory.dst.is_none() {
            return Some(());
        }

        let transfer = Transfer::new(memory)?;
        let handler = access::fast::handler(memory, self.vectors);
        self.windows = self.windows.wrapping_add(1);
        let window = self.windows % WINDOWS as u8;
        let step = self.push(handler.unwrap_or(step::act));
        step.part = if handler.is_some() && !memory.scalar { Part::FirstRow } else { Part::Wave };
        set_sources(step, &[by_lane, uniform, offsets, data]);
        (step.result, step.window, step.space) = (places(to), window, memory.space);
        step.detail = Detail::Action(Arc::new(move |registers, context, step, lanes| {
            transfer.perform(registers, context, step, lanes)
        }));

        if !narrow {
            return Some(());
        }
        if memory.ty.is_signed() {
            let extended = self.field(to, 0, memory.ty);
            return self.write(memory.dst, extended);
        }
        self.fresh = Some(super::Outputs { result: to, flag: Value::ZERO });
        self.write(memory.dst, to)
    }
}
