//! The walker against the simulator, one random instruction at a time. The two share the decoder and nothing else.
//!
//! Each register starts as a formula whose value is known in every lane. The simulator runs the instruction on those
//! values, and the walker's new formulas must admit what it finds. `HIPSKIP_TEST_ROUNDS` multiplies the effort.

mod frame;

use std::collections::BTreeSet;

use fastrand::Rng;
use rustc_hash::FxHashMap;

use self::frame::{Frame, Registers};
use super::Walker;
use crate::analysis::graph::evaluate::{LANES, Wave, has_lane};
use crate::analysis::graph::{Flags, Op, Pred, Value};
use crate::analysis::testing::{EDGES, compiled};
use crate::isa::{self, Decoder, Inst, Kind, Mnemonic, Reg, Space};
use crate::sim::machine::FaultKind;

/// Random instructions with their bytes, and no more of one mnemonic than `quota` allows.
///
/// The top half of the first word holds most opcodes, so each of its values is tried, and again while it yields.
fn instructions(decoder: Decoder, rng: &mut Rng, quota: impl Fn(&Inst) -> usize) -> Vec<(Inst, Vec<u8>)> {
    let mut counts = FxHashMap::<Mnemonic, usize>::default();
    let mut found = Vec::new();
    let mut tops: Vec<u32> = (0..1 << 16).collect();
    rng.shuffle(&mut tops);
    for top in tops {
        let mut tries = 8;
        while tries > 0 {
            tries -= 1;
            // Most fields have to be mostly zeros to be valid.
            let mut word = || (0..rng.u32(..5)).fold(rng.u32(..), |word, _| word & rng.u32(..));
            let words = [top << 16 | word() >> 16, word(), word()];
            let bytes: &[u8] = bytemuck::cast_slice(&words);
            let inst = decoder.decode(bytes, 0);
            let count = counts.entry(inst.mnemonic).or_default();
            if *count < quota(&inst) && Frame::holds_registers_of(&inst) {
                *count += 1;
                found.push((inst, bytes[..inst.len.into()].to_vec()));
                tries = 30;
            }
        }
    }
    found
}

/// A walker whose registers hold formulas with known values.
struct Trial<'a> {
    walker: Walker<'a>,
    wave: Wave,
    rng: &'a mut Rng,
    /// What the simulator starts from.
    registers: Registers,
}

impl<'a> Trial<'a> {
    /// Sets the execution mask, the registers that `inst` names, and those that any instruction may read.
    fn new(frame: &'a Frame, inst: &Inst, exec: u64, rng: &'a mut Rng) -> Self {
        let kernel = &frame.object.kernels()[0];
        let mut walker = Walker::new(kernel, kernel.descriptor().unwrap(), frame.object.image().unwrap()).unwrap();
        let entry = walker.entry_state();
        walker.resume(entry);
        let mut trial = Self { walker, wave: Wave::new(u64::MAX), rng, registers: Registers::default() };
        let mut named = BTreeSet::from([Reg::VCC, Reg::VCC.plus(1), Reg::SCC]);
        inst.visit_registers(|_, regs| named.extend(regs.iter()));
        let mut condition = trial.condition();
        for reg in named {
            // The halves of a mask go together.
            if reg.0 % 2 == 0 {
                condition = trial.condition();
            }
            let value = trial.formula(reg, condition);
            trial.set(reg, value);
        }
        let exec = trial.wave.given_condition(&mut trial.walker.graph, exec);
        let low = trial.walker.graph.mask(exec, false);
        let high = if trial.walker.graph.wave64 { trial.walker.graph.mask(exec, true) } else { Value::ZERO };
        trial.set(Reg::EXEC, low);
        trial.set(Reg::EXEC.plus(1), high);
        trial
    }

    fn set(&mut self, reg: Reg, value: Value) {
        let cell = self.walker.cell(reg);
        self.walker.set(cell, value);
        for lane in 0..LANES {
            let number = self.wave.number(&self.walker.graph, value, lane).unwrap();
            self.registers.set(reg, lane, number as u32);
        }
    }

    fn dword(&mut self) -> u32 {
        if self.rng.bool() { EDGES[self.rng.usize(..EDGES.len())] } else { self.rng.u32(..) }
    }

    fn unknown(&mut self, varying: bool) -> Value {
        let bits = [u32::MAX, u32::MAX, 0xffff, 0x7fff_fff0][self.rng.usize(..4)];
        let shared = self.dword();
        let numbers = std::array::from_fn(|_| u64::from(if varying { self.dword() } else { shared } & bits));
        self.wave.given(&mut self.walker.graph, &numbers, bits)
    }

    /// A carry, a borrow or any condition.
    fn condition(&mut self) -> Pred {
        if self.rng.bool() {
            return self.wave.given_condition(&mut self.walker.graph, self.rng.u64(..));
        }
        let a = self.unknown(true);
        let b = self.unknown(true);
        self.walker.graph.carry(a, b, self.rng.bool())
    }

    fn formula(&mut self, reg: Reg, condition: Pred) -> Value {
        if reg == Reg::SCC {
            let a = self.unknown(false);
            let b = self.unknown(false);
            let carry = self.walker.graph.carry(a, b, self.rng.bool());
            return self.walker.graph.select(carry, Value::ONE, Value::ZERO);
        }
        match self.rng.u32(..6) {
            0 => {
                let bits = self.dword();
                self.walker.graph.constant(bits)
            }
            1 | 2 if !reg.is_vector() => self.walker.graph.mask(condition, self.walker.graph.wave64 && reg.0 % 2 == 1),
            1 => {
                let unknown = self.unknown(true);
                self.walker.graph.with_const(Op::Add, unknown, self.rng.u64(..40))
            }
            _ => self.unknown(reg.is_vector()),
        }
    }

    /// Checks one register against what the simulator left in it, and says whether the walker has it exactly.
    fn check(&mut self, reg: Reg, after: &Registers, exec: u64) -> Result<bool, String> {
        let cell = self.walker.cell(reg);
        let held = self.walker.get(cell);
        let spills = self.walker.lane_view(held);
        let active = self.walker.exec();
        let when_active = self.walker.graph.under(spills.vector, active);
        let graph = &self.walker.graph;
        let mut exact = true;
        for lane in 0..graph.wave_size() {
            let value = spills.lanes[lane].unwrap_or(spills.vector);
            let actual = after.get(reg, lane);
            let number = self.wave.number(graph, value, lane);
            if !self.wave.admits(graph, value, lane, actual) {
                return Err(format!("{reg:?} is {actual:#x} in lane {lane}, not {number:x?}: {:?}", graph.node(value)));
            }
            exact &= number.is_some();
            let first_active = after.get(reg, exec.trailing_zeros() as usize);
            if has_lane(exec, lane) && actual != first_active && !graph.has(when_active, Flags::VARYING) {
                return Err(format!("{reg:?} differs between lanes"));
            }
        }
        Ok(exact)
    }
}

fn rounds() -> u64 {
    std::env::var("HIPSKIP_TEST_ROUNDS").map_or(1, |rounds| rounds.parse().unwrap())
}

/// Calls `check` with random instructions of every target. It says whether the walker had a formula for
/// the instruction. Returns the mnemonics of those for which it had.
fn check_all(
    quota: impl Fn(&Inst) -> usize,
    check: impl Fn(&Frame, &Inst, &[u8], &mut Rng) -> Result<bool, String>,
) -> BTreeSet<String> {
    let mut understood = BTreeSet::new();
    let mut failures = Vec::new();
    for frame in compiled("frame").into_iter().map(Frame::new) {
        for mut rng in (0..rounds()).map(Rng::with_seed) {
            for (inst, bytes) in instructions(frame.decoder(), &mut rng, &quota) {
                match check(&frame, &inst, &bytes, &mut rng) {
                    Ok(true) => _ = understood.insert(inst.mnemonic.to_string()),
                    Ok(false) => {}
                    Err(what) => {
                        failures.push(format!("{} {}: {what}\n  {:?}", frame.target(), inst.mnemonic, inst.kind))
                    }
                }
            }
        }
    }
    assert!(failures.is_empty(), "{} failures:\n{}", failures.len(), failures.join("\n"));
    understood
}

/// Floats get no formulas, so one of each is enough.
fn quota_of_computation(inst: &Inst) -> usize {
    let alu = match inst.kind {
        Kind::Alu(alu) => alu,
        Kind::Pair(pair) => pair.halves()[1],
        _ => return 0,
    };
    match alu.op {
        // The index would lead to registers that the trial has not set.
        isa::Op::MovIndexed(_) => 0,
        isa::Op::Mov | isa::Op::Select | isa::Op::Lanes(_) => 12,
        _ if alu.ty.is_float() => 1,
        isa::Op::Compare(_) => 1,
        _ => 6,
    }
}

fn check_computation(frame: &Frame, inst: &Inst, bytes: &[u8], rng: &mut Rng) -> Result<bool, String> {
    // Compilers branch round the few instructions that would notice an empty mask.
    let exec = (rng.u64(..) | 1 << rng.u32(..32)) & frame.all_lanes();
    let mut trial = Trial::new(frame, inst, exec, rng);
    let after = frame.run(bytes, &trial.registers).map_err(|fault| fault.to_string())?;
    let before = trial.walker.state.clone();
    let done = match &inst.kind {
        Kind::Alu(alu) => trial.walker.compute(alu, 0),
        Kind::Pair(pair) => trial.walker.compute_pair(pair, 0),
        _ => None,
    };
    if done.is_none() {
        return Ok(false);
    }
    let mut exact = false;
    for reg in Frame::registers() {
        let cell = trial.walker.cell(reg);
        let old = before.cells.get(cell).copied().unwrap_or(trial.walker.cells.initial[cell]);
        if trial.walker.get(cell) != old {
            exact |= trial.check(reg, &after, exec)?;
        } else if (0..frame.lanes()).any(|lane| after.get(reg, lane) != trial.registers.get(reg, lane)) {
            return Err(format!("{reg:?} changed unnoticed"));
        }
    }
    Ok(exact)
}

#[test]
fn formulas_admit_what_the_simulator_computes() {
    let understood = check_all(quota_of_computation, check_computation);
    // A walker that knew nothing would pass too.
    assert!(understood.len() > 300, "only {} instructions have formulas", understood.len());
    for name in ["s_and_saveexec_b64", "s_addc_u32", "v_addc_co_u32", "v_mad_u64_u32", "v_lshl_add_u64", "v_bfe_u32"] {
        assert!(understood.contains(name), "{name} has no formula");
    }
}

/// One lane accesses a random address, and the simulator's fault says which that was.
fn check_access(frame: &Frame, inst: &Inst, bytes: &[u8], rng: &mut Rng) -> Result<bool, String> {
    let Kind::Memory(memory) = &inst.kind else { return Ok(false) };
    let lane = rng.usize(..frame.lanes());
    let mut trial = Trial::new(frame, inst, 1 << lane, rng);
    let Err(FaultKind::Access { address: actual, .. }) = frame.run(bytes, &trial.registers) else { return Ok(false) };
    trial.walker.access(0, inst, memory);
    let Walker { graph, trace, .. } = &trial.walker;
    let site = trace.sites.first().ok_or("the walker saw no access")?;
    if trial.wave.holds(graph, site.guard, lane) == Some(false) {
        return Err("the guard rules the access out".into());
    }
    let Some(address) = trial.wave.number(graph, site.address, lane) else { return Ok(false) };
    let rounding = if site.rounded { 3 } else { 0 };
    if address.wrapping_sub(actual) > rounding {
        return Err(format!("the address is {actual:#x}, not {address:#x}"));
    }
    Ok(true)
}

#[test]
fn addresses_are_those_that_the_simulator_accesses() {
    let quota = |inst: &Inst| match inst.kind {
        Kind::Memory(isa::Memory { space: Space::Global | Space::Flat | Space::Buffer, .. }) => 4,
        _ => 0,
    };
    let understood = check_all(quota, check_access);
    for name in ["s_load_dwordx2", "global_store_dword", "flat_load_b32", "global_atomic_add"] {
        assert!(understood.contains(name), "{name} has no formula");
    }
}
