//! Which kernels can hold their stream up until the host or another stream lets them go.

use std::ops::Range;

use crate::analysis::code_pieces;
use crate::code::{CodeObject, Kernel};
use crate::isa::{Access, Decoder, Kind, Space};

/// Whether the kernel has both a loop and a way to see what others write while it runs: a volatile or atomic load, or
/// an atomic that returns a value. Code that cannot be read may have both.
pub fn may_wait(object: &CodeObject, kernel: &Kernel) -> bool {
    look(object, kernel).unwrap_or(true)
}

#[derive(Default)]
struct Seen {
    loops: bool,
    polls: bool,
    calls: bool,
}

fn look(object: &CodeObject, kernel: &Kernel) -> Option<bool> {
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
    Some(seen.loops && seen.polls)
}
