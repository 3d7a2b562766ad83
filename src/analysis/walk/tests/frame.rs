//! Runs one instruction on the simulator, between the loads and stores of `frame.hip`.

use std::sync::Arc;

use crate::analysis::graph::evaluate::LANES;
use crate::code::{CodeObject, Processor};
use crate::isa::{Decoder, Inst, Reg};
use crate::sim::machine::{Dispatch, FaultKind, Machine, Memory, MemoryKind, Options};

/// The code that is there to be overwritten.
const STRETCH: [u32; 4] = [0xbf80_0007; 4];
/// The dwords that the frame loads and stores for each lane.
const RECORD: usize = 260;

/// The registers of a wave, laid out as the frame wants them.
#[derive(Clone)]
pub struct Registers(Vec<u32>);

impl Default for Registers {
    fn default() -> Self {
        Self(vec![0; LANES * RECORD])
    }
}

impl Registers {
    fn place(reg: Reg, lane: usize) -> usize {
        let (lane, dword) = match reg {
            _ if reg.is_vector() => (lane, reg.index() - Reg::V0.index()),
            Reg::SCC => (2, 255),
            _ if reg >= Reg::EXEC => (reg.index() - Reg::EXEC.index(), 255),
            _ => (reg.index() % 32, 256 + reg.index() / 32),
        };
        lane * RECORD + dword
    }

    pub fn get(&self, reg: Reg, lane: usize) -> u32 {
        self.0[Self::place(reg, lane)]
    }

    pub fn set(&mut self, reg: Reg, lane: usize, value: u32) {
        self.0[Self::place(reg, lane)] = value;
    }
}

pub struct Frame {
    pub object: CodeObject,
    machine: Machine,
    /// Where the stretch lies in the file.
    stretch: usize,
    /// The address of the registers on the device.
    records: u64,
}

impl Frame {
    pub fn new(object: CodeObject) -> Self {
        let memory = Arc::new(Memory::new());
        let records = memory.allocate((4 * LANES * RECORD) as u64, MemoryKind::Device(0)).unwrap();
        let target = object.target().unwrap().processor.to_string();
        let machine = Machine::new(&target, 0, memory, Options { threads: 1, ..Options::default() }).unwrap();
        let stretch = memchr::memmem::find(object.bytes(), bytemuck::cast_slice(&STRETCH)).unwrap();
        Self { object, machine, stretch, records }
    }

    fn holds(reg: Reg) -> bool {
        let special = [Reg::VCC, Reg::VCC.plus(1), Reg::M0, Reg::EXEC, Reg::EXEC.plus(1), Reg::SCC];
        reg < Reg(100) || special.contains(&reg) || (Reg::V0..Reg::V0.plus(252)).contains(&reg)
    }

    /// The registers that the frame loads and stores.
    pub fn registers() -> impl Iterator<Item = Reg> {
        (0..Reg::A0.0).map(Reg).filter(|&reg| Self::holds(reg))
    }

    pub fn holds_registers_of(inst: &Inst) -> bool {
        let mut holds = true;
        inst.visit_registers(|_, regs| holds &= regs.iter().all(Self::holds));
        holds
    }

    pub fn target(&self) -> Processor {
        self.object.target().unwrap().processor
    }

    pub fn lanes(&self) -> usize {
        self.object.kernels()[0].descriptor().unwrap().wave_size.into()
    }

    pub fn all_lanes(&self) -> u64 {
        u64::MAX >> (LANES - self.lanes())
    }

    pub fn decoder(&self) -> Decoder {
        Decoder::new(self.target(), self.lanes() as u8).unwrap()
    }

    /// The registers after the instruction in `code`.
    pub fn run(&self, code: &[u8], before: &Registers) -> Result<Registers, FaultKind> {
        let mut bytes = self.object.bytes().to_vec();
        bytes[self.stretch..][..code.len()].copy_from_slice(code);
        let object = CodeObject::parse(bytes, "frame").unwrap();
        let kernel = self.machine.load(&object).unwrap().kernel("frame").unwrap();
        let memory = self.machine.memory();
        memory.write(self.records, bytemuck::cast_slice(&before.0)).unwrap();
        let arguments = self.records.to_le_bytes();
        let dispatch = Dispatch::new([1; 3], [self.lanes() as u32, 1, 1], &arguments);
        if let Some(fault) = self.machine.run(&kernel, &dispatch).fault {
            return Err(fault.kind);
        }
        let mut after = Registers::default();
        memory.read(self.records, bytemuck::cast_slice_mut(&mut after.0)).unwrap();
        Ok(after)
    }
}
