//! The instructions of the scalar unit, other than its memory accesses.

use super::arithmetic::{self, binary, relation};
use super::{Compute, Control, Meaning, Name, Simple, Slot};
use crate::isa::table::Family;
use crate::isa::{Binary, Flag, Indexed, Op, Relation, Type, Unary};

pub(super) fn meaning(text: &str, family: Family) -> Option<Meaning> {
    if let Some(meaning) = simple(text).map(Meaning::Simple).or_else(|| control(text).map(Meaning::Control)) {
        return Some(meaning);
    }
    let name = Name::new(text, family);
    special(&name).map(Meaning::Alu).or_else(|| pair(&name).map(Meaning::Pair)).or_else(|| {
        match arithmetic::meaning(&name, false)? {
            Meaning::Alu(compute) => Some(Meaning::Alu(compute.flag(usual_flag(&compute, family)))),
            other => Some(other),
        }
    })
}

fn simple(text: &str) -> Option<Simple> {
    Some(match text {
        "endpgm" | "endpgm_saved" | "endpgm_ordered_ps_done" => Simple::End,
        "code_end" | "setkill" | "sendmsghalt" => Simple::Halt,
        "barrier" => Simple::Barrier,
        "set_gpr_idx_off" => Simple::IndexOff,
        "sleep" | "sleep_var" | "monitor_sleep" => Simple::Sleep,
        "dcache_inv" | "dcache_inv_vol" | "dcache_wb" | "dcache_wb_vol" | "gl1_inv" => Simple::Fence,
        "nop" | "clause" | "delay_alu" | "setprio" | "wakeup" | "version" | "icache_inv" => Simple::Nop,
        "setprio_inc_wg" | "incperflevel" | "decperflevel" | "ttracedata" | "ttracedata_imm" => Simple::Nop,
        _ if text.starts_with("wait") || text.starts_with("atc_probe") || text.contains("prefetch") => Simple::Nop,
        // Only a debugger makes these branch.
        _ if text.starts_with("cbranch_cdbg") => Simple::Nop,
        _ => return None,
    })
}

fn control(text: &str) -> Option<Control> {
    Some(match text {
        "branch" => Control::Branch,
        "cbranch_scc0" => Control::BranchIf(Slot::Scc, false),
        "cbranch_scc1" => Control::BranchIf(Slot::Scc, true),
        "cbranch_vccz" => Control::BranchIf(Slot::Vcc, false),
        "cbranch_vccnz" => Control::BranchIf(Slot::Vcc, true),
        "cbranch_execz" => Control::BranchIf(Slot::Exec, false),
        "cbranch_execnz" => Control::BranchIf(Slot::Exec, true),
        "add_pc_i64" => Control::BranchBy,
        "set_vgpr_msb" => Control::SetVectorBanks,
        "setpc_b64" | "set_pc_i64" => Control::Jump,
        "swappc_b64" | "swap_pc_i64" => Control::Call,
        "call_b64" | "call_i64" => Control::CallRelative,
        "trap" => Control::Trap,
        "sethalt" => Control::SetHalt,
        "sendmsg" => Control::Message,
        "sendmsg_rtn_b32" | "sendmsg_rtn_b64" => {
            Control::MessageWithReply(if text.ends_with("64") { Type::U64 } else { Type::U32 })
        }
        "memtime" | "memrealtime" | "get_shader_cycles_u64" => Control::Clock,
        "barrier_signal" => Control::BarrierSignal,
        "barrier_wait" => Control::BarrierWait,
        "getreg_b32" => Control::GetRegister,
        "setreg_b32" => Control::SetRegister,
        "setreg_imm32_b32" => Control::SetRegisterToLiteral,
        "round_mode" => Control::SetMode(0),
        "denorm_mode" => Control::SetMode(4),
        "setvskip" => Control::SkipVectors,
        "set_gpr_idx_on" => Control::IndexOn,
        _ => return None,
    })
}

/// What an operation that the vector unit also has leaves in `scc`.
fn usual_flag(compute: &Compute, family: Family) -> Flag {
    use Binary::*;
    match compute.op {
        _ if compute.ty.is_float() => Flag::None,
        Op::Binary(Add | Sub) if compute.ty == Type::U32 => Flag::Carry,
        Op::Binary(Add | Sub) if compute.ty == Type::I32 => Flag::Overflow,
        Op::Binary(Min) => Flag::Compare(Relation::LESS),
        Op::Binary(Max) if family >= Family::Gfx11 => Flag::Compare(Relation::GREATER | Relation::EQUAL),
        Op::Binary(Max) => Flag::Compare(Relation::GREATER),
        Op::Binary(AbsDiff | And | Or | Xor | AndNot | OrNot | Nand | Nor | Xnor) => Flag::NonZero,
        Op::Unary(Unary::Not | Unary::Abs | Unary::CountZeros | Unary::WholeQuads | Unary::QuadMask) => Flag::NonZero,
        _ => Flag::None,
    }
}

/// The computations that only the scalar unit has. The decoder gives a 16-bit immediate as the first source.
fn special(name: &Name) -> Option<Compute> {
    let (stem, ty, from) = (name.stem.as_str(), name.first()?, name.last()?);
    let new = |op, inputs: &[_]| Compute::new(op, ty, false, inputs);
    let (a, b, count) = (Slot::Source0.of(ty), Slot::Source1.of(ty), Slot::Source1.of(Type::U32));
    let (old, scc) = (Slot::ScalarDst.of(ty), Slot::Scc.of(Type::U32));
    let add_or_sub = Op::Binary(if stem.starts_with("add") { Binary::Add } else { Binary::Sub });
    Some(match stem {
        "add_co" | "sub_co" => new(add_or_sub, &[a, b]).flag(if ty.is_signed() { Flag::Overflow } else { Flag::Carry }),
        "addc" | "subb" | "add_co_ci" | "sub_co_ci" => new(add_or_sub, &[a, b, scc]).flag(Flag::Carry),
        "addk" | "addk_co" => new(add_or_sub, &[old, a]).flag(Flag::Overflow),
        "mulk" => new(Op::Binary(Binary::Mul), &[old, a]),
        "movk" => new(Op::Mov, &[a]),
        "cmov" | "cmovk" => new(Op::Select, &[old, a, scc]),
        "cselect" => new(Op::Select, &[b, a, scc]),
        "lshl" => new(Op::Binary(Binary::Shl), &[a, count]).flag(Flag::NonZero),
        "lshr" | "ashr" => new(Op::Binary(Binary::Shr), &[a, count]).flag(Flag::NonZero),
        "lshl1_add" | "lshl2_add" | "lshl3_add" | "lshl4_add" => {
            let shift = Slot::Const(stem.as_bytes()[4] - b'0').of(ty);
            new(Op::Chain(Binary::Shl, Binary::Add), &[a, shift, b]).flag(Flag::Carry)
        }
        "bfe" => new(Op::Extract, &[a, count.part(0, Type::U8), count.part(2, Type::U8)]).flag(Flag::NonZero),
        "bcnt1" => {
            let inputs = [Slot::Source0.of(from), Slot::Const(0).of(Type::U32)];
            Compute::new(Op::Binary(Binary::CountOnes), from, false, &inputs).giving(ty).flag(Flag::NonZero)
        }
        "bitset0" => new(Op::Binary(Binary::ClearBit), &[old, Slot::Source0.of(Type::U32)]),
        "bitset1" => new(Op::Binary(Binary::SetBit), &[old, Slot::Source0.of(Type::U32)]),
        "bitcmp0" | "bitcmp1" => new(Op::TestBit(stem == "bitcmp1"), &[a, count]).to(scc),
        "bitreplicate" => new(Op::Unary(Unary::DoubleBits), &[Slot::Source0.of(from)]),
        "getpc" | "get_pc" => Compute::new(Op::NextAddress, Type::U64, false, &[]),
        "movrels" => new(Op::MovIndexed(Indexed::Source), &[a, Slot::M0.of(Type::U32)]),
        "movreld" => new(Op::MovIndexed(Indexed::Destination), &[a, Slot::M0.of(Type::U32)]),
        "cvt_hi" => Compute::new(arithmetic::convert(ty), from, false, &[Slot::Source0.of(Type::F16x2).part(2, from)])
            .giving(ty),
        _ => match stem.split_once('_')? {
            ("cmp", word) => new(Op::Compare(relation(word, ty)?), &[a, b]).to(scc),
            ("cmpk", word) => new(Op::Compare(relation(word, ty)?), &[old, a]).to(scc),
            _ => return None,
        },
    })
}

fn pair(name: &Name) -> Option<[Compute; 2]> {
    let ty = name.first()?;
    if let Some(halves) = name.stem.strip_prefix("pack_") {
        let half = |index: usize, slot: Slot| {
            let source = slot.part(if halves.as_bytes()[index] == b'h' { 2 } else { 0 }, Type::U16);
            Compute::new(Op::Mov, Type::U16, false, &[source]).to(Slot::ScalarDst.part(index as u8 * 2, Type::U16))
        };
        return Some([half(0, Slot::Source0), half(1, Slot::Source1)]);
    }
    let (operation, form) = name.stem.rsplit_once('_').filter(|(_, form)| matches!(*form, "saveexec" | "wrexec"))?;
    let (source, exec) = (Slot::Source0.of(ty), Slot::Exec.of(ty));
    let (binary, inputs) = match operation {
        "andn1" | "and_not0" => (Binary::AndNot, [exec, source]),
        "orn1" | "or_not0" => (Binary::OrNot, [exec, source]),
        _ => (binary(operation)?, [source, exec]),
    };
    let compute = Compute::new(Op::Binary(binary), ty, false, &inputs);
    let saved = if form == "wrexec" { compute } else { Compute::new(Op::Mov, ty, false, &[exec]) };
    Some([saved, compute.to(exec).flag(Flag::NonZero)])
}
