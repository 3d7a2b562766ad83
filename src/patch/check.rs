//! The code that stands in for one atomic.

use super::Obstacle;
use super::registers::{Borrowing, Temporaries};
use crate::isa::{Access, Assembler, Atomic, Inst, Kind, Memory, Operand, Reg, Source, Type};

/// A 64-bit flat atomic, by the first register of each of its pairs.
pub(super) struct Check<'a> {
    code: &'a [u8],
    operation: Atomic,
    ty: Type,
    memory: Memory,
    address: Reg,
    data: Reg,
    expected: Option<Reg>,
    dst: Option<Reg>,
}

fn is_accumulator(reg: Reg) -> bool {
    reg >= Reg::A0
}

impl<'a> Check<'a> {
    /// For `inst`, whose bytes are `code`.
    pub fn new(inst: &Inst, code: &'a [u8]) -> Result<Self, Obstacle> {
        use Atomic::*;
        let Kind::Memory(memory) = inst.kind else { return Err(Obstacle::Operation) };
        let first = |operand: Operand| operand.regs().map(|regs| regs.first);
        match (memory.access, first(memory.base), first(memory.data)) {
            (Access::Atomic(ReverseSub | SubClamp | SubIfEnough | MaskOr), ..) => Err(Obstacle::Operation),
            (Access::Atomic(operation), Some(address), Some(data)) => {
                let expected = first(memory.data2);
                Ok(Check { code, operation, ty: memory.ty, memory, address, data, expected, dst: first(memory.dst) })
            }
            _ => Err(Obstacle::Operation),
        }
    }

    /// The vector registers that it needs for itself: the old value, the new one if the old is returned, and copies of
    /// operands in accumulation registers, which arithmetic cannot read.
    pub fn vector_temporaries(&self) -> u16 {
        let copies = if is_accumulator(self.data) { 1 + u16::from(self.expected.is_some()) } else { 0 };
        2 * (1 + u16::from(self.dst.is_some()) + copies)
    }

    /// Whether `reg` is one of the atomic's operands.
    pub fn names(&self, reg: Reg) -> bool {
        let pairs = [Some(self.address), Some(self.data), self.expected, self.dst];
        let is_offset = self.memory.lane_offset.regs().is_some_and(|offset| offset.contains(reg));
        is_offset || pairs.into_iter().flatten().any(|first| reg == first || reg == first.plus(1))
    }

    /// Writes the check, which changes no register but the atomic's destination and `temporaries`.
    ///
    /// The real atomic comes last, and all that is added has finished by then, so the program's own waits still count
    /// what they counted before.
    pub fn write(&self, code: &mut Assembler, temporaries: &Temporaries) {
        let Temporaries { saved_exec, jump, .. } = *temporaries;
        let mask = jump.pair;
        let exec = Reg::EXEC;
        code.save_scc(jump.spare);
        self.write_private_test(code, mask, saved_exec);
        code.scalar("s_and_saveexec_b*", saved_exec, &[mask.into()]);
        let no_private_lane = code.branch_forward("s_cbranch_execz");
        match temporaries.borrowing {
            None => self.write_plain(code, temporaries.vectors, mask),
            Some(borrowing) => self.write_lane_by_lane(code, temporaries.vectors, mask, borrowing),
        }
        code.land(no_private_lane);
        code.scalar("s_xor_b*", exec, &[saved_exec.into(), exec.into()]);
        code.atomic(self.code);
        code.scalar("s_mov_b*", exec, &[saved_exec.into()]);
        code.restore_scc(jump.spare);
    }

    /// Leaves the lanes whose address is private in `mask`, which is a pair. It changes `spare`.
    fn write_private_test(&self, code: &mut Assembler, mask: Reg, spare: Reg) {
        let aperture = mask.plus(1);
        let high = Source::from(self.address.plus(1));
        if !code.processor().has_shared_scratch() {
            code.scalar("s_mov_b64", mask, &[Source::PRIVATE_BASE]);
            return code.vector("v_cmp_eq_u32", mask, None, &[aperture.into(), high]);
        }
        // Only the top six bits count, so the high dword must lie between two limits. A mask is one register here.
        code.scalar("s_bfm_b32", spare, &[Source::number(26), Source::number(0)]);
        code.scalar("s_or_b32", aperture, &[Source::SCRATCH_BASE_HIGH, spare.into()]);
        code.vector("v_cmp_ge_u32", mask, None, &[aperture.into(), high]);
        code.scalar("s_xor_b32", aperture, &[aperture.into(), spare.into()]);
        code.vector("v_cmp_le_u32", spare, None, &[aperture.into(), high]);
        code.scalar("s_and_b32", mask, &[mask.into(), spare.into()]);
    }

    /// With no vector register to spare, each private lane in turn lends some of its own to scalar registers.
    fn write_lane_by_lane(&self, code: &mut Assembler, vectors: Reg, mask: Reg, borrowing: Borrowing) {
        let Borrowing { private_lanes, lane, saved, last_lane } = borrowing;
        let (exec, one) = (Reg::EXEC, Source::number(1));
        let lent = || (0..self.vector_temporaries()).map(|index| (vectors.plus(index), saved[usize::from(index)]));
        code.wait_for_registers();
        code.scalar("s_mov_b*", private_lanes, &[exec.into()]);
        code.scalar("s_mov_b32", lane, &[Source::number(last_lane.into())]);
        let again = code.address();
        code.scalar("s_lshl_b*", mask, &[one, lane.into()]);
        code.scalar("s_and_b*", exec, &[mask.into(), private_lanes.into()]);
        let not_private = code.branch_forward("s_cbranch_execz");
        lent().for_each(|(vector, scalar)| code.vector("v_readlane_b32", scalar, None, &[vector.into(), lane.into()]));
        self.write_plain(code, vectors, mask);
        // gfx9 lets an instruction read one scalar register, so the value goes back by a move under the lane's mask.
        lent().for_each(|(vector, scalar)| code.vector("v_mov_b32", vector, None, &[scalar.into()]));
        code.land(not_private);
        code.scalar("s_sub_u32 s_sub_co_u32", lane, &[lane.into(), one]);
        code.branch("s_cbranch_scc0", again);
        code.scalar("s_mov_b*", exec, &[private_lanes.into()]);
    }

    /// The load, operation and store. No other lane can reach this memory, so they need not be one step.
    fn write_plain(&self, code: &mut Assembler, vectors: Reg, mask: Reg) {
        let old = vectors;
        let new = if self.dst.is_some() { old.plus(2) } else { old };
        let mut readable = |reg: Reg, copy: Reg| {
            if !is_accumulator(reg) {
                return reg;
            }
            move_pair(code, "v_accvgpr_read_b32", copy, reg);
            copy
        };
        let data = readable(self.data, new.plus(2));
        let expected = self.expected.map_or(data, |expected| readable(expected, new.plus(4)));
        code.flat_pair(Access::Load, old, &self.memory);
        self.write_operation(code, [new, old, data, expected], mask);
        code.flat_pair(Access::Store, new, &self.memory);
        if let Some(dst) = self.dst {
            move_pair(code, if is_accumulator(dst) { "v_accvgpr_write_b32" } else { "v_mov_b32" }, dst, old);
        }
    }

    /// Computes `new`, which may be the same registers as `old`.
    fn write_operation(&self, code: &mut Assembler, [new, old, data, expected]: [Reg; 4], mask: Reg) {
        const ADD: [&str; 2] = ["v_add_co_u32", "v_addc_co_u32 v_add_co_ci_u32"];
        const SUB: [&str; 2] = ["v_sub_co_u32", "v_subb_co_u32 v_sub_co_ci_u32"];
        let halves = |reg: Reg| [reg, reg.plus(1)].map(Source::from);
        let one = [1, 0].map(Source::number);
        let ty = match self.ty {
            Type::F64 => "f64",
            Type::I64 => "i64",
            _ => "u64",
        };
        let carrying = |code: &mut Assembler, [low, high]: [&str; 2], a: Reg, b: [Source; 2]| {
            code.vector(low, new, Some(mask), &[a.into(), b[0]]);
            code.vector(high, new.plus(1), Some(mask), &[a.plus(1).into(), b[1], mask.into()]);
        };
        // `new` is `then` if `a` stands in that relation to `b`, and else `a`.
        let choose = |code: &mut Assembler, a: Reg, relation: &str, b: Reg, then: [Source; 2]| {
            code.vector(&format!("v_cmp_{relation}_{ty}"), mask, None, &[a.into(), b.into()]);
            for (half, then) in (0..).zip(then) {
                code.vector("v_cndmask_b32", new.plus(half), None, &[a.plus(half).into(), then, mask.into()]);
            }
        };
        let bitwise = |code: &mut Assembler, name: &str| {
            (0..2).for_each(|half| {
                code.vector(name, new.plus(half), None, &[old, data].map(|reg| reg.plus(half).into()))
            });
        };
        match (self.operation, self.ty.is_float()) {
            (Atomic::Add, true) => code.vector("v_add_f64", new, None, &[old.into(), data.into()]),
            (Atomic::Min, true) => code.vector("v_min_f64 v_min_num_f64", new, None, &[old.into(), data.into()]),
            (Atomic::Max, true) => code.vector("v_max_f64 v_max_num_f64", new, None, &[old.into(), data.into()]),
            (Atomic::Add, _) => carrying(code, ADD, old, halves(data)),
            (Atomic::Sub, _) => carrying(code, SUB, old, halves(data)),
            (Atomic::Min, _) => choose(code, old, "gt", data, halves(data)),
            (Atomic::Max, _) => choose(code, old, "lt", data, halves(data)),
            (Atomic::CompareSwap, _) => choose(code, old, "eq", expected, halves(data)),
            (Atomic::And, _) => bitwise(code, "v_and_b32"),
            (Atomic::Or, _) => bitwise(code, "v_or_b32"),
            (Atomic::Xor, _) => bitwise(code, "v_xor_b32"),
            (Atomic::Increment, _) => {
                choose(code, old, "ge", data, [Source::number(-1); 2]);
                carrying(code, ADD, new, one);
            }
            // `old - 1` is at least `data` just when `old` is 0 or above `data`.
            (Atomic::Decrement, _) => {
                carrying(code, SUB, old, one);
                choose(code, new, "ge", data, halves(data));
            }
            _ => move_pair(code, "v_mov_b32", new, data),
        }
    }
}

fn move_pair(code: &mut Assembler, name: &str, to: Reg, from: Reg) {
    (0..2).for_each(|half| code.vector(name, to.plus(half), None, &[from.plus(half).into()]));
}
