//! The scalar registers whose values will never be read.

use rustc_hash::FxHashMap;

use super::program::{Scalars, hides_scalars};
use crate::code::Image;
use crate::isa::{Condition, Decoder, Kind, Use};

/// How many instructions to follow before all that is undecided counts as live.
const BUDGET: usize = 50_000;

/// The registers that on every path from `address` are written before they are read, or never read at all.
pub(super) fn dead_scalars(image: &Image, decoder: Decoder, address: u64) -> Scalars {
    let mut live: Scalars = 0;
    let mut followed = FxHashMap::<u64, Scalars>::default();
    let mut paths = vec![(address, Scalars::MAX)];
    let mut steps = 0;
    while let Some((address, undecided)) = paths.pop() {
        let followed = followed.entry(address).or_default();
        let mut undecided = undecided & !live & !*followed;
        *followed |= undecided;
        if undecided == 0 {
            continue;
        }
        steps += 1;
        let inst = decoder.decode(image.code_at(address).unwrap_or_default(), address);
        let leaves = matches!(inst.kind, Kind::Call { .. } | Kind::Jump(_) | Kind::Trap(_));
        if leaves || hides_scalars(&inst) || steps > BUDGET {
            live |= undecided;
            continue;
        }
        inst.visit_registers(|usage, regs| {
            let named = ((1 << regs.count) - 1 as Scalars).checked_shl(regs.first.0.into()).unwrap_or(0);
            match usage {
                Use::Read => live |= undecided & named,
                Use::Write if matches!(inst.kind, Kind::Opaque(_)) => {}
                Use::Write => undecided &= !named,
            }
        });
        if let Kind::Branch { target, .. } = inst.kind {
            paths.push((target, undecided));
        }
        if !matches!(inst.kind, Kind::End | Kind::Branch { condition: Condition::Always, .. }) {
            paths.push((address + u64::from(inst.len), undecided));
        }
    }
    !live
}
