//! gfx9's mode in which a wave skips its vector instructions. Hand-written kernels use it in place of short branches.

use super::Walker;
use crate::analysis::graph::Op;
use crate::isa::{self, Alu, HardwareField, HardwareRegister, Inst, Kind, Operand};

/// The bits of gfx9's mode register that turn indexing and skipping on.
const EXECUTION_MODES: u64 = 3 << 27;

/// Whether an instruction is followed while skipping may be on. A vector one must do nothing when no lane is active,
/// since the walk treats skipping as an empty execution mask.
pub(super) fn can_be_skipped(inst: &Inst) -> bool {
    let stays_in_lanes = |alu: &Alu| {
        let is_scalar = |dst: Operand| dst.regs().is_some_and(|regs| !regs.first.is_vector());
        !matches!(alu.op, isa::Op::Lanes(_)) && !is_scalar(alu.dst) && !is_scalar(alu.flag_dst)
    };
    match &inst.kind {
        Kind::Alu(alu) => !alu.vector || stays_in_lanes(alu),
        Kind::Pair(pair) => !inst.is_vector() || pair.halves().iter().all(stays_in_lanes),
        Kind::Memory(_) | Kind::SkipVectors { .. } | Kind::Barrier { .. } | Kind::Nop => true,
        _ => false,
    }
}

impl Walker<'_> {
    pub(super) fn set_skipping(&mut self, bits: Operand, index: Operand) {
        let [bits, index] = [bits, index].map(|operand| self.dword(operand, 0, self.state.path));
        let shifted = self.graph.binary(Op::Shr, bits, index);
        let bit = self.graph.with_const(Op::And, shifted, 1);
        self.skipping = self.graph.truth(bit);
        self.exec = None;
    }

    /// Whether a write to a hardware register may turn indexing or skipping on.
    pub(super) fn may_change_execution(&mut self, field: HardwareField, source: Operand) -> bool {
        if field.register != HardwareRegister::Mode || self.image.target().processor.major != 9 {
            return false;
        }
        let value = self.dword(source, 0, self.state.path);
        let written = u64::from(self.graph.bits(value)) & ((1 << field.width) - 1);
        written << field.offset & EXECUTION_MODES != 0
    }
}
