//! What keeps private addresses away from an atomic, also in code whose callers or callees are not known.

use rustc_hash::FxHashSet;

use super::{Leaks, Site, Walker};
use crate::analysis::graph::{Atom, Flags, Node, Pred, Test, Value};
use crate::code::{Descriptor, Image, Kernel};
use crate::isa::{Memory, Operand, Reg, Space};

/// The calling convention passes values in these scalar registers, and in the first 32 vector registers.
const SCALAR_ARGUMENTS: std::ops::Range<u16> = 4..30;
const VECTOR_ARGUMENTS: u16 = 32;
const STACK_POINTER: Reg = Reg(32);
/// Where a function's frame is taken to start. Only offsets from it matter.
const FRAME: u32 = 1 << 24;

/// An atomic of a function that was walked alone.
pub struct LoneAtomic {
    pub at: u64,
    pub guarded: bool,
    pub may_be_private: bool,
}

/// Walks one function, or the kernel's own body, knowing nothing of who calls it or of what it calls.
pub fn walk_alone(kernel: &Kernel, descriptor: &Descriptor, image: &Image, entry: u64) -> Option<Vec<LoneAtomic>> {
    let mut walker = Walker::new(kernel, descriptor, image).ok()?;
    walker.alone = true;
    walker.trace.leaks = Leaks::all();
    let start = walker.entry_state();
    walker.resume(start);
    if entry != descriptor.start() {
        walker.forget_registers(SCALAR_ARGUMENTS.start..Reg::VCC.0 + 2, 256);
        let frame = walker.graph.constant(FRAME);
        walker.set(STACK_POINTER.index(), frame);
    }
    let start = std::mem::take(&mut walker.state);
    walker.run_function(entry, 0, None, start).ok()?;
    let atomics = walker.trace.sites.iter().filter(|site| site.reads && site.writes);
    let may_be_private = |address| walker.graph.has(address, Flags::PRIVATE);
    let describe =
        |site: &Site| LoneAtomic { at: site.at, guarded: site.guarded, may_be_private: may_be_private(site.address) };
    Some(atomics.map(describe).collect())
}

impl Walker<'_> {
    /// Stands for a call of any function. Compiled code relies on no other register that a callee may change.
    pub(super) fn call_anything(&mut self, link: Operand) {
        self.forget_registers(SCALAR_ARGUMENTS, VECTOR_ARGUMENTS);
        if let Some(link) = link.regs() {
            self.forget_registers(link.first.0..link.first.0 + 2, 0);
        }
        self.clobber_scratch();
    }

    fn forget_registers(&mut self, scalars: std::ops::Range<u16>, vectors: u16) {
        for reg in scalars.map(Reg).chain((0..vectors).map(|number| Reg::V0.plus(number))) {
            let varying = if reg.is_vector() { Flags::VARYING } else { Flags::empty() };
            let cell = self.cell(reg);
            let value = self.graph.fresh(Node::Opaque, varying | Flags::PRIVATE | Flags::DATA, u32::MAX);
            self.set(cell, value);
        }
    }

    /// Whether the lanes that get here have all found the high dword of this flat address not to be the private
    /// aperture's. That dword alone decides where the hardware sends an access.
    pub(super) fn is_guarded(&mut self, memory: &Memory, known: Pred) -> bool {
        if memory.space != Space::Flat {
            return false;
        }
        let high = self.dword(memory.base, 1, known);
        let mut open = vec![known];
        let mut seen = FxHashSet::default();
        while let Some(pred) = open.pop() {
            if pred.is_constant() || !seen.insert(pred) {
                continue;
            }
            let (atom, yes, no) = self.graph.logic.split(pred);
            open.extend([yes, no]);
            let test = match self.graph.atom_of(atom) {
                Atom::Compare(Test::Equal, Value::PRIVATE_APERTURE, tested)
                | Atom::Compare(Test::Equal, tested, Value::PRIVATE_APERTURE) => {
                    Some((tested, self.graph.logic.atom(atom)))
                }
                other => self.scratch_test(other),
            };
            if let Some((tested, is_private)) = test
                && self.graph.under(tested, known) == high
                && self.graph.implies(known, !is_private)
            {
                return true;
            }
        }
        self.work += seen.len() as u64;
        false
    }
}
