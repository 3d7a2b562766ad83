//! Collects the registers of an instruction that has no modelled meaning.

use crate::code::Spaces;
use crate::isa::{Alu, Kind, Opaque, Operand, Reg, Regs, Type};

/// An [`Opaque`] instruction being put together.
pub(super) struct Registers(Opaque);

impl Registers {
    pub fn new() -> Self {
        let regs = [Regs { first: Reg(0), count: 0 }; Opaque::CAPACITY];
        Self(Opaque { regs, written: 0, len: 0, loads: Spaces::empty(), stores: Spaces::empty() })
    }

    /// Computations whose modifiers the instruction form cannot express.
    #[cold]
    pub fn of(computations: &[Alu]) -> Kind {
        let mut registers = Self::new();
        for alu in computations {
            registers.write(alu.dst).write(alu.flag_dst);
            alu.src.iter().for_each(|&source| _ = registers.read(source));
        }
        registers.kind()
    }

    /// Notes a source, if it is in registers.
    pub fn read(&mut self, operand: Operand) -> &mut Self {
        if let Some(regs) = operand.regs().filter(|regs| regs.count != 0) {
            self.0.regs[usize::from(self.0.len)] = regs;
            self.0.len += 1;
        }
        self
    }

    pub fn read_m0(&mut self, reads: bool) -> &mut Self {
        self.read(Operand::registers(Reg::M0, reads.into(), Type::U32))
    }

    /// Notes a destination, if it is in registers.
    pub fn write(&mut self, operand: Operand) -> &mut Self {
        let before = self.0.len;
        if self.read(operand).0.len != before {
            self.0.regs[usize::from(self.0.written)..usize::from(self.0.len)].rotate_right(1);
            self.0.written += 1;
        }
        self
    }

    /// Notes that `spaces` may be read, written, or both.
    pub fn touch(&mut self, spaces: Spaces, loads: bool, stores: bool) -> &mut Self {
        self.0.loads |= if loads { spaces } else { Spaces::empty() };
        self.0.stores |= if stores { spaces } else { Spaces::empty() };
        self
    }

    pub fn kind(&self) -> Kind {
        Kind::Opaque(self.0)
    }
}
