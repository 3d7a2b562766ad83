//! Writes the few instructions that the rewriter needs, for any target.

use super::decode::Decoder;
use super::table::{Encoding, Family};
use super::{Access, Inst, Kind, Memory, Operand, Reg};
use crate::code::Processor;

/// A source operand, by its code.
#[derive(Clone, Copy)]
pub(crate) struct Source(u32);

impl Source {
    /// The 64-bit base of the private aperture.
    pub const PRIVATE_BASE: Source = Source(237);
    /// The high dword of the base of a wave's scratch, which gfx1250 has instead.
    pub const SCRATCH_BASE_HIGH: Source = Source(231);
    const LITERAL: Source = Source(255);

    /// An inline constant, from -16 to 64.
    pub const fn number(value: i32) -> Source {
        Source(if value < 0 { 192 - value } else { 128 + value } as u32)
    }
}

/// A general scalar register, `exec`, or a vector or accumulation register.
impl From<Reg> for Source {
    fn from(reg: Reg) -> Source {
        Source(u32::from(reg.0 % 256) + if reg.is_vector() { 256 } else { 0 })
    }
}

/// Machine code being written. An instruction is given by its names on all targets, separated by spaces; a `*` in one
/// stands for the wave size.
///
/// What LLVM would insert against hazards is inserted here, without regard to whether a case needs it.
pub(crate) struct Assembler {
    decoder: Decoder,
    start: u64,
    words: Vec<u32>,
}

/// A branch whose target is still to come.
#[must_use]
pub(crate) struct Forward(usize);

impl Assembler {
    /// For code that will lie at `start`.
    pub fn new(decoder: Decoder, start: u64) -> Self {
        Self { decoder, start, words: Vec::new() }
    }

    /// The address of the next instruction.
    pub fn address(&self) -> u64 {
        self.start + 4 * self.words.len() as u64
    }

    pub fn finish(self) -> Vec<u8> {
        self.words.into_iter().flat_map(u32::to_le_bytes).collect()
    }

    pub fn processor(&self) -> Processor {
        self.decoder.processor()
    }

    fn family(&self) -> Family {
        self.decoder.family()
    }

    fn opcode(&self, names: &str) -> (Encoding, u32) {
        let names = names.replace('*', &self.decoder.wave_size().to_string());
        let found = names.split(' ').find_map(|name| self.decoder.table().find(name));
        found.unwrap_or_else(|| panic!("every target has one of {names}"))
    }

    /// Copies instructions that do not depend on where they are.
    pub fn copy(&mut self, code: &[u8]) {
        self.words.extend(code.as_chunks().0.iter().map(|word| u32::from_le_bytes(*word)));
    }

    /// An instruction with a 16-bit immediate and no other operand.
    pub fn immediate(&mut self, names: &str, value: u16) {
        self.words.push(0x17f << 23 | self.opcode(names).1 << 16 | u32::from(value));
    }

    /// A scalar ALU instruction. `dst` is ignored if it has none.
    pub fn scalar(&mut self, names: &str, dst: Reg, sources: &[Source]) {
        self.scalar_alone(names, dst, sources);
        self.settle();
    }

    fn scalar_alone(&mut self, names: &str, dst: Reg, sources: &[Source]) {
        let sources = sources.iter().rfold(0, |packed, source| packed << 8 | source.0);
        self.words.push(match self.opcode(names) {
            (Encoding::Sop1, opcode) => 0x17d << 23 | u32::from(dst.0) << 16 | opcode << 8 | sources,
            (Encoding::Sopc, opcode) => 0x17e << 23 | opcode << 16 | sources,
            (_, opcode) => 2 << 30 | opcode << 23 | u32::from(dst.0) << 16 | sources,
        });
    }

    /// Lets earlier instructions finish with their registers, on the targets that do not always see to that.
    fn settle(&mut self) {
        if matches!(self.family(), Family::Gfx101 | Family::Gfx12 | Family::Gfx125)
            || (self.family() == Family::Gfx11 && self.decoder.wave_size() == 64)
        {
            self.immediate("s_waitcnt_depctr s_wait_alu", 0);
        }
        self.wait_for_translation();
    }

    /// gfx1250 may repeat an access until its address is translated, and until then its registers and `exec` must stay.
    fn wait_for_translation(&mut self) {
        if self.family() == Family::Gfx125 {
            self.immediate("s_wait_xcnt", 0);
        }
    }

    /// A vector ALU instruction in its long encoding, with the mask that takes its carry if it has one.
    pub fn vector(&mut self, names: &str, dst: Reg, carry: Option<Reg>, sources: &[Source]) {
        let sources = sources.iter().rfold(0, |packed, source| packed << 9 | source.0);
        let fields = u32::from(dst.0 % 256) | carry.map_or(0, |mask| u32::from(mask.0) << 8);
        self.words.extend(match self.opcode(names) {
            // These are the moves to and from accumulation registers, which have no use for `op_sel_hi`.
            (Encoding::Vop3p, opcode) => [0x1a7 << 23 | opcode << 16 | 1 << 14 | fields, 3 << 27 | sources],
            (_, opcode) => [if self.family().is_gfx9() { 0x34 } else { 0x35 } << 26 | opcode << 16 | fields, sources],
        });
        if !dst.is_vector() || carry.is_some() {
            if self.family().is_gfx9() { self.immediate("s_nop", 1) } else { self.settle() }
        }
    }

    /// Repeats a flat atomic, given its bytes.
    pub fn atomic(&mut self, code: &[u8]) {
        self.copy(code);
        self.settle();
    }

    /// A flat load or store of two dwords at the address of `atomic`, and the wait for it.
    pub fn flat_pair(&mut self, access: Access, value: Reg, atomic: &Memory) {
        // In gfx12's expert scheduling mode, an access does not wait for the arithmetic that makes its operands.
        self.settle();
        let loads = access == Access::Load;
        let names = if loads { "flat_load_dwordx2 flat_load_b64" } else { "flat_store_dwordx2 flat_store_b64" };
        let opcode = self.opcode(names).1;
        let offset = atomic.offset as u32;
        let number = |operand: Operand| operand.regs().map_or(0, |regs| u32::from(regs.first.0 % 256));
        let has_scalar_base = atomic.lane_offset.is_some();
        let address = number(if has_scalar_base { atomic.lane_offset } else { atomic.base });
        let dst = if loads { u32::from(value.0 % 256) } else { 0 };
        let data = if loads { 0 } else { u32::from(value.0 % 256) };
        match self.family() {
            Family::Gfx12 | Family::Gfx125 => {
                let base = if has_scalar_base { number(atomic.base) } else { 124 };
                let scales = u32::from(atomic.offset_scale != 1);
                self.words.extend([
                    0xec << 24 | opcode << 14 | base,
                    dst | scales << 16 | data << 23,
                    address | offset << 8,
                ]);
            }
            family => {
                let no_base = if family.is_gfx9() {
                    0
                } else if family == Family::Gfx11 {
                    124
                } else {
                    125
                };
                self.words
                    .extend([0x37 << 26 | opcode << 18 | offset, address | data << 8 | no_base << 16 | dst << 24]);
            }
        }
        self.wait_for_memory();
    }

    /// Waits until no scalar load can still write a register. It is one dword, and two on gfx1250.
    pub fn wait_for_scalar_loads(&mut self) {
        self.wait_for_translation();
        match self.family() {
            Family::Gfx12 | Family::Gfx125 => self.immediate("s_wait_kmcnt", 0),
            Family::Gfx11 => self.immediate("s_waitcnt", 0xfc07),
            // On gfx10.1 a scalar write can also overtake a vector access's reading of the register.
            Family::Gfx101 => self.immediate("s_waitcnt", 0),
            _ => self.immediate("s_waitcnt", 0xc07f),
        }
    }

    /// Waits for the wave's vector loads and stores, and its LDS accesses.
    pub fn wait_for_memory(&mut self) {
        if self.family().is_gfx12() {
            self.immediate("s_wait_loadcnt_dscnt", 0);
            return self.immediate("s_wait_storecnt", 0);
        }
        self.immediate("s_waitcnt", 0);
        if !self.family().is_gfx9() {
            let null = if self.family() == Family::Gfx11 { 124 } else { 125 };
            self.words.push(0xb << 28 | self.opcode("s_waitcnt_vscnt").1 << 23 | null << 16);
        }
    }

    /// Waits until nothing at all can still write a vector register: no image access, and no matrix instruction.
    pub fn wait_for_registers(&mut self) {
        if self.family().is_gfx9() {
            (0..2).for_each(|_| self.immediate("s_nop", 15));
        } else if self.family() == Family::Gfx12 {
            ["s_wait_samplecnt", "s_wait_bvhcnt"].into_iter().for_each(|name| self.immediate(name, 0));
        }
        self.wait_for_memory();
    }

    /// Whether a branch at `from` can go to `to`.
    pub fn reaches(from: u64, to: u64) -> bool {
        i16::try_from(to.wrapping_sub(from + 4) as i64 / 4).is_ok()
    }

    /// A branch to `target`, which it [`reaches`](Self::reaches).
    pub fn branch(&mut self, name: &str, target: u64) {
        debug_assert!(Self::reaches(self.address(), target));
        self.immediate(name, (target.wrapping_sub(self.address() + 4) / 4) as u16);
    }

    pub fn branch_forward(&mut self, name: &str) -> Forward {
        self.immediate(name, 0);
        Forward(self.words.len() - 1)
    }

    /// Makes the branch come here.
    pub fn land(&mut self, Forward(index): Forward) {
        self.words[index] |= (self.words.len() - index - 1) as u32;
    }

    pub fn save_scc(&mut self, to: Reg) {
        self.scalar("s_cselect_b32", to, &[Source::number(1), Source::number(0)]);
    }

    pub fn restore_scc(&mut self, from: Reg) {
        self.scalar_alone("s_cmp_lg_u32", from, &[from.into(), Source::number(0)]);
    }

    /// A jump to a `target` within 2 GiB, which changes only the register `pair` and `spare`.
    pub fn far_jump(&mut self, target: u64, pair: Reg, spare: Reg) {
        self.scalar_alone("s_cselect_b32", spare, &[Source::number(1), Source::number(0)]);
        let distance = target.wrapping_sub(self.address() + 4) as i64;
        self.scalar("s_getpc_b64 s_get_pc_i64", pair, &[]);
        self.scalar_alone("s_add_u32 s_add_co_u32", pair, &[pair.into(), Source::LITERAL]);
        self.words.push(distance as u32);
        let high = pair.plus(1);
        self.scalar("s_addc_u32 s_add_co_ci_u32", high, &[high.into(), Source::number((distance >> 32) as i32)]);
        self.restore_scc(spare);
        self.scalar_alone("s_setpc_b64 s_set_pc_i64", Reg(0), &[pair.into()]);
    }

    /// The bytes that [`far_jump`](Self::far_jump) writes.
    pub fn far_jump_size(decoder: Decoder) -> u64 {
        let mut code = Self::new(decoder, 0);
        code.far_jump(0, Reg(0), Reg(2));
        code.address()
    }

    /// Fills up to `end` with instructions that nothing runs.
    pub fn pad_to(&mut self, end: u64) {
        self.immediate("s_code_end s_nop", 0);
        let filler = self.words.pop().unwrap_or_default();
        self.words.resize((end - self.start) as usize / 4, filler);
    }

    /// How many instructions after this one must run without a branch between them: the length of a clause.
    pub fn clause_length(inst: &Inst, code: &[u8]) -> usize {
        let is_clause = inst.kind == Kind::Nop && inst.mnemonic.names().eq(["s_clause"]);
        if is_clause { usize::from(code[0] & 63) + 1 } else { 0 }
    }
}
