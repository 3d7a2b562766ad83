//! Reading and writing operands under the execution mask.

use super::Walker;
use crate::analysis::graph::{Op, Pred, Value};
use crate::isa::{Fill, Operand, Place, Reg, Special, Type};

impl Walker<'_> {
    /// That the lane does vector instructions: its bit in the execution mask, unless they are being skipped.
    #[inline]
    pub(super) fn exec(&mut self) -> Pred {
        self.exec.unwrap_or_else(|| self.find_exec()).0
    }

    /// What is known of a lane that does a vector instruction here, or of any lane of a wave that does a scalar one.
    #[inline]
    pub(super) fn known(&mut self, vector: bool) -> Pred {
        if vector { self.exec.unwrap_or_else(|| self.find_exec()).1 } else { self.state.path }
    }

    fn find_exec(&mut self) -> (Pred, Pred) {
        let active = self.mask_in(Reg::EXEC, self.state.path);
        let exec = self.graph.and(active, !self.skipping);
        *self.exec.insert((exec, self.graph.and(self.state.path, exec)))
    }

    /// The lane's bit in the mask that starts at `reg`.
    fn mask_in(&mut self, reg: Reg, known: Pred) -> Pred {
        let low = self.read(reg, known);
        let high = if self.graph.wave64 { self.read(reg.plus(1), known) } else { Value::ZERO };
        self.graph.lane_bit(low, high)
    }

    #[inline]
    pub(super) fn read(&mut self, reg: Reg, known: Pred) -> Value {
        let cell = self.cell(reg);
        self.graph.under(self.vector_view(self.get(cell)), known)
    }

    /// Dword number `index` of an operand. An absent one is zero.
    #[inline]
    pub(super) fn dword(&mut self, operand: Operand, index: u8, known: Pred) -> Value {
        match operand.place() {
            Place::Reg(reg) => self.read(reg.plus(index.into()), known),
            Place::Const(bits) => self.graph.constant(bits.checked_shr(32 * u32::from(index)).unwrap_or(0) as u32),
            Place::None => Value::ZERO,
            Place::Special(special) => match (special, index) {
                (Special::SharedBase | Special::PrivateBase, 0) | (Special::VccZero | Special::ExecZero, 1..) => {
                    Value::ZERO
                }
                (Special::ScratchBase, 0) => self.scratch_base(0),
                (Special::ScratchBase | Special::ScratchBaseHigh, _) => self.scratch_base(1),
                (Special::SharedLimit | Special::PrivateLimit, 0) => Value::ONES,
                (Special::SharedBase | Special::SharedLimit, _) => Value::SHARED_APERTURE,
                (Special::PrivateBase | Special::PrivateLimit, _) => self.private_aperture(),
                (Special::VccZero | Special::ExecZero, 0) => {
                    let any = self.any_in(if special == Special::VccZero { Reg::VCC } else { Reg::EXEC });
                    self.graph.select(any, Value::ZERO, Value::ONE)
                }
            },
        }
    }

    /// The one or two dwords of an operand, as they are.
    #[inline]
    pub(super) fn fetch(&mut self, operand: Operand, known: Pred) -> Value {
        let low = self.dword(operand, 0, known);
        if operand.dwords() < 2 && operand.ty().bits() < 64 {
            return low;
        }
        let high = self.dword(operand, 1, known);
        self.graph.pair(low, high)
    }

    /// The value of a source of its own type, extended to a dword if it is narrower.
    #[inline]
    pub(super) fn source(&mut self, operand: Operand, known: Pred) -> Value {
        if operand.is_plain() {
            return self.fetch(operand, known);
        }
        let ty = operand.ty();
        if ty == Type::Mask {
            let set = self.condition(operand, known);
            return self.graph.select(set, Value::ONE, Value::ZERO);
        }
        if operand.is_permuted() || operand.abs() || operand.neg() {
            let halves = [0, u8::from(ty.bits() == 64)].map(|index| {
                let dword = self.dword(operand, index, known);
                if operand.abs() || operand.neg() {
                    self.graph.mix(&[dword], true, u32::MAX)
                } else {
                    self.graph.shuffled(dword, true)
                }
            });
            return if ty.bits() == 64 {
                self.graph.pair(halves[0], halves[1])
            } else {
                self.graph.extract(halves[0], 0, ty.bits(), ty.is_signed())
            };
        }
        let whole = self.fetch(operand, known);
        if ty.bits() >= 32 { whole } else { self.graph.extract(whole, operand.shift(), ty.bits(), ty.is_signed()) }
    }

    /// The value of a source as type `ty`, extended to a dword if that is narrower.
    #[inline]
    pub(super) fn source_as(&mut self, operand: Operand, ty: Type, known: Pred) -> Value {
        let value = self.source(operand, known);
        if operand.ty() == ty { value } else { self.convert(value, operand.ty().is_signed(), ty) }
    }

    /// Extends or truncates an integer.
    pub(super) fn convert(&mut self, value: Value, signed: bool, to: Type) -> Value {
        match (self.graph.is_wide(value), to.bits()) {
            (true, 64) => value,
            (false, 64) => self.graph.extend(value, signed),
            (_, bits) => {
                let low = self.graph.low(value);
                if bits == 32 { low } else { self.graph.extract(low, 0, bits, to.is_signed()) }
            }
        }
    }

    /// That a condition operand is set: the lane's bit of a mask, or a number that is not zero.
    pub(super) fn condition(&mut self, operand: Operand, known: Pred) -> Pred {
        let pred = if operand.ty() == Type::Mask {
            let low = self.dword(operand, 0, known);
            let high = if self.graph.wave64 { self.dword(operand, 1, known) } else { Value::ZERO };
            self.graph.lane_bit(low, high)
        } else {
            let value = self.source(operand, known);
            self.graph.truth(value)
        };
        self.graph.logic.restrict(pred, known)
    }

    /// That the operand of a branch is not zero.
    pub(super) fn is_nonzero(&mut self, operand: Operand) -> Pred {
        match operand.place() {
            Place::Reg(reg @ (Reg::VCC | Reg::EXEC)) => self.any_in(reg),
            _ => self.condition(operand, self.state.path),
        }
    }

    fn any_in(&mut self, reg: Reg) -> Pred {
        let set = self.mask_in(reg, self.state.path);
        self.graph.any_lane(set)
    }

    #[inline]
    pub(super) fn write_dword(&mut self, reg: Reg, value: Value) {
        let cell = self.cell(reg);
        if reg.is_vector() { self.write_lanes(cell, value) } else { self.set(cell, value) }
    }

    /// Writes a result of at most 64 bits.
    #[inline]
    pub(super) fn write(&mut self, dst: Operand, value: Value) {
        let Place::Reg(reg) = dst.place() else { return };
        let mut low = self.graph.low(value);
        let width = dst.ty().bits();
        if width < 32 {
            let known = self.known(reg.is_vector());
            low = match dst.fill() {
                Fill::Keep => {
                    let old = self.read(reg, known);
                    self.graph.insert(old, low, dst.shift(), width)
                }
                fill => {
                    let field = self.graph.extract(low, 0, width, fill == Fill::Sign);
                    self.graph.with_const(Op::Shl, field, dst.shift().into())
                }
            };
        }
        self.write_dword(reg, low);
        for index in 1..dst.dwords() {
            let high = if index == 1 && self.graph.is_wide(value) {
                self.graph.high(value)
            } else {
                self.graph.mix(&[value], true, u32::MAX)
            };
            self.write_dword(reg.plus(index.into()), high);
        }
    }

    /// Writes a condition to a mask, with 0 for the lanes outside `exec`, or to `scc`.
    pub(super) fn write_condition(&mut self, dst: Operand, pred: Pred, exec: Pred) {
        let Place::Reg(reg) = dst.place() else { return };
        if dst.ty() != Type::Mask {
            let bit = self.graph.select(pred, Value::ONE, Value::ZERO);
            return self.write(dst, bit);
        }
        let pred = self.graph.and(exec, pred);
        for half in 0..=u16::from(self.graph.wave64) {
            let value = self.graph.mask(pred, half == 1);
            self.write_dword(reg.plus(half), value);
        }
    }
}
