//! Which scalar registers are read before they are written. The others are forgotten between blocks, so that what is
//! left over in them is not merged, or taken for a mask that a loop carries.

use super::Block;
use crate::isa::{Inst, Kind, Op, Place, Reg, Use};

/// A bit for each of the first 128 scalar registers.
pub type Scalars = u128;

const EXEC: Scalars = 3 << Reg::EXEC.0;

/// Sets what is live at the start of each block.
pub fn mark(code: &[(u64, Inst)], blocks: &mut [Block]) {
    let mut kept = vec![Scalars::MAX; blocks.len()];
    for (block, kept) in blocks.iter_mut().zip(&mut kept) {
        block.live = EXEC;
        for (_, inst) in &code[block.code.clone()] {
            let (reads, writes) = uses(inst);
            block.live |= reads & *kept;
            *kept &= !writes;
        }
    }
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for index in (0..blocks.len()).rev() {
            let Block { next, target, live, .. } = blocks[index];
            let after = next.into_iter().chain(target).fold(0, |all, to| all | blocks[to].live);
            blocks[index].live |= after & kept[index];
            changed |= blocks[index].live != live;
        }
    }
}

/// What an instruction may read, and what it overwrites.
fn uses(inst: &Inst) -> (Scalars, Scalars) {
    let hidden_reads = match &inst.kind {
        Kind::Call { .. } | Kind::Jump(_) | Kind::Opaque(_) => true,
        Kind::Alu(alu) => {
            matches!(alu.op, Op::MovIndexed(_)) || alu.src.iter().any(|src| matches!(src.place(), Place::Special(_)))
        }
        _ => false,
    };
    if hidden_reads {
        return (Scalars::MAX, 0);
    }
    let mut reads = 0;
    let mut writes = 0;
    inst.visit_registers(|usage, regs| {
        if u32::from(regs.first.0) < Scalars::BITS {
            *if usage == Use::Read { &mut reads } else { &mut writes } |= ((1 << regs.count) - 1) << regs.first.0;
        }
    });
    match &inst.kind {
        Kind::Alu(alu) if alu.dst.ty().bits() == 16 => (reads | writes, 0),
        _ => (reads, writes),
    }
}
