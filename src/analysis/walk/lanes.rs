//! Values that move between lanes, and registers that are chosen by an index.

use super::Walker;
use super::alu::Output;
use crate::analysis::graph::{Flags, Node, Op, Pred, Value};
use crate::isa::{self, Alu, Indexed, Lanes, Operand, Place, Reg};

/// The most registers that an indexed array spans.
const ARRAY_REGISTERS: u32 = 32;

/// A number that is added to those of a move's registers.
#[derive(Clone, Copy)]
pub(super) struct Indexing {
    index: Value,
    source: bool,
    destination: bool,
}

impl Walker<'_> {
    pub(super) fn across_lanes(&mut self, alu: &Alu, lanes: Lanes, known: Pred) -> Output {
        let source = alu.src[0];
        Output::Value(match lanes {
            Lanes::ReadFirst => {
                let active = self.known(true);
                let value = self.source(source, active);
                let flags = self.graph.flags(value);
                let copied = flags & (Flags::TAINTED | Flags::PRIVATE | Flags::DATA);
                if flags.contains(Flags::VARYING) {
                    self.graph.fresh(Node::Elsewhere(value), copied, self.graph.bits(value))
                } else {
                    value
                }
            }
            Lanes::Read => {
                let lane = self.lane_number(alu);
                let held = source.regs().map(|regs| self.cell(regs.first)).map(|cell| self.get(cell));
                let spilled = held.and_then(|held| self.spills_in(held)?.lanes[lane?]);
                spilled.unwrap_or_else(|| {
                    // The lane need not be active, but reading one that holds no work-item is undefined.
                    let live = self.graph.and(self.state.path, self.graph.live);
                    let value = self.source(source, live);
                    if held.is_some_and(|held| self.spills_in(held).is_some()) {
                        self.graph.either(value, value, false)
                    } else {
                        self.graph.shuffled(value, false)
                    }
                })
            }
            _ => {
                let value = self.source(source, known);
                let moved = self.graph.shuffled(value, true);
                if matches!(lanes, Lanes::Row(_)) {
                    let kept = self.dword(alu.dst, 0, known);
                    self.graph.either(moved, kept, true)
                } else {
                    moved
                }
            }
        })
    }

    fn lane_number(&mut self, alu: &Alu) -> Option<usize> {
        let lane = self.source(alu.src[1], self.state.path);
        Some(self.graph.as_const(lane)? as usize % usize::from(self.descriptor.wave_size))
    }

    pub(super) fn write_lane(&mut self, alu: &Alu) {
        let Place::Reg(reg) = alu.dst.place() else { return };
        let cell = self.cell(reg);
        let value = self.source(alu.src[0], self.state.path);
        let mut spills = self.lane_view(self.get(cell));
        match self.lane_number(alu) {
            Some(lane) => spills.lanes[lane] = Some(value),
            None => spills.lanes = [None; 64],
        }
        spills.vector = self.graph.either(spills.vector, value, true);
        let value = self.keep_spills(&spills);
        self.set(cell, value);
    }

    pub(super) fn start_indexing(&mut self, index: Operand, source: bool, destination: bool) {
        let index = self.source(index, self.state.path);
        let index = self.graph.with_const(Op::And, index, 0xff);
        self.indexing = Some(Indexing { index, source, destination });
        let m0 = self.graph.opaque(false, u32::MAX);
        self.write_dword(Reg::M0, m0);
    }

    pub(super) fn move_in_indexing_mode(&mut self, alu: &Alu) -> Option<()> {
        let mut indexing = self.indexing?;
        let plain = alu.op == isa::Op::Mov && alu.dpp.is_none() && alu.src[0].is_plain() && alu.dst.is_plain();
        indexing.source &= alu.src[0].regs().is_some_and(|regs| regs.first.is_vector());
        plain.then(|| self.move_with_index(alu, indexing))
    }

    pub(super) fn move_indexed(&mut self, alu: &Alu, which: Indexed) {
        let index = self.source(alu.src[1], self.state.path);
        let source = which != Indexed::Destination;
        let destination = which != Indexed::Source;
        self.move_with_index(alu, Indexing { index, source, destination });
    }

    fn move_with_index(&mut self, alu: &Alu, Indexing { index, source, destination }: Indexing) {
        let known = self.known(alu.vector);
        let Some(dst) = alu.dst.regs() else { return };
        for (dword, to) in (0..).zip(dst.iter()) {
            let value = match alu.src[0].place() {
                Place::Reg(from) if source => {
                    let held: Vec<_> = self
                        .indexed_registers(from.plus(dword.into()), index)
                        .map(|reg| self.read(reg, known))
                        .collect();
                    let any = held.into_iter().reduce(|a, b| self.graph.either(a, b, alu.vector));
                    any.unwrap_or_else(|| self.graph.opaque(alu.vector, u32::MAX))
                }
                _ => self.dword(alu.src[0], dword, known),
            };
            if !destination {
                self.write_dword(to, value);
                continue;
            }
            for reg in self.indexed_registers(to, index) {
                let old = self.read(reg, known);
                let sure = self.graph.as_const(index).is_some();
                let value = if sure { value } else { self.graph.either(old, value, alu.vector) };
                self.write_dword(reg, value);
            }
        }
    }

    /// The registers that `first` plus `index` may name.
    fn indexed_registers(&self, first: Reg, index: Value) -> impl Iterator<Item = Reg> + use<> {
        let steps = match self.graph.as_const(index) {
            Some(index) => index as u32..=index as u32,
            None => 0..=self.graph.bits(index).min(ARRAY_REGISTERS - 1),
        };
        let end = if first.is_vector() { Reg::COUNT } else { Reg::VCC.index() };
        let numbers = steps.map(move |step| first.index() + step as usize);
        numbers.filter(move |&number| number < end).map(|number| Reg(number as u16))
    }
}
