//! Which kernels can hold their stream up until the host or another stream lets them go.

use std::ops::Range;

use crate::analysis::code_pieces;
use crate::code::{CodeObject, Kernel};
use crate::isa::{Access, Decoder, Kind, Op, Space};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Waiting {
    Never,
    /// It loops, and reads a clock or has fences that may be no more than part of its barriers.
    Unlikely,
    /// It loops, and sleeps or can see what others write while it runs: by a volatile or atomic load, an atomic that
    /// returns a value, or a fence. So can code that cannot be read.
    Polls,
}

pub fn waiting(object: &CodeObject, kernel: &Kernel) -> Waiting {
    look(object, kernel).unwrap_or(Waiting::Polls)
}

#[derive(Default)]
struct Seen {
    loops: bool,
    polls: bool,
    fences: bool,
    barriers: bool,
    clocks: bool,
    calls: bool,
}

fn look(object: &CodeObject, kernel: &Kernel) -> Option<Waiting> {
    let image = object.image()?;
    let decoder = Decoder::new(image.target().processor, kernel.descriptor()?.wave_size)?;
    let sweep = |range: Range<u64>, seen: &mut Seen| {
        let code = image.code_at(range.start)?.get(..(range.end - range.start) as usize)?;
        decoder.visit(code, range.start, |address, inst| match inst.kind {
            Kind::Branch { target, .. } => seen.loops |= target <= address,
            Kind::Call { .. } | Kind::Jump(_) => (seen.calls, seen.loops) = (true, true),
            Kind::Memory(memory) if !matches!(memory.space, Space::Local | Space::Private) => {
                seen.polls |= match memory.access {
                    Access::Load => memory.coherent,
                    Access::Atomic(_) => memory.dst.is_some(),
                    Access::Store => false,
                }
            }
            Kind::Sleep => seen.polls = true,
            Kind::Fence => seen.fences = true,
            Kind::Barrier { .. } => seen.barriers = true,
            Kind::Alu(alu) => seen.clocks |= alu.op == Op::Clock,
            _ => {}
        });
        Some(())
    };
    let mut seen = Seen::default();
    sweep(image.symbol(&kernel.name).filter(|body| body.size != 0)?.range(), &mut seen)?;
    if seen.calls {
        let mut functions = code_pieces(image).into_iter().filter(|(_, is_kernel)| !is_kernel);
        functions.try_for_each(|(range, _)| sweep(range, &mut seen))?;
    }
    Some(match seen {
        Seen { loops: false, .. } => Waiting::Never,
        Seen { polls: true, .. } | Seen { fences: true, barriers: false, .. } => Waiting::Polls,
        Seen { fences: true, .. } | Seen { clocks: true, .. } => Waiting::Unlikely,
        _ => Waiting::Never,
    })
}
