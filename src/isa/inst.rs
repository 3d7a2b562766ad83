//! The instruction form that all targets share.

use super::{Dpp, Flag, Matrix, Memory, Mnemonic, Op, Operand, Reg, Regs, Type};
use crate::code::Spaces;

/// One decoded instruction. All its sources are read before any destination is written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Inst {
    /// What it does.
    pub kind: Kind,
    /// Its name, for messages only.
    pub mnemonic: Mnemonic,
    /// Its length in bytes: a multiple of 4, and never 0.
    pub len: u8,
}

/// What an instruction does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// Computes a value.
    Alu(Alu),
    /// Computes two values at once.
    Pair(Pair),
    /// Multiplies matrices.
    Matrix(Matrix),
    /// Accesses memory.
    Memory(Memory),
    /// Goes to `target` if `condition` holds.
    Branch {
        /// When the branch is taken.
        condition: Condition,
        /// An address, counted like the one given to the decoder.
        target: u64,
    },
    /// Goes to the address in a scalar register pair: a return, a tail call or a long branch.
    Jump(Operand),
    /// Puts the address of the next instruction in `link`, and goes to `target`.
    Call {
        /// The function called.
        target: Callee,
        /// A scalar register pair.
        link: Operand,
    },
    /// Ends the wave.
    End,
    /// Enters the trap handler with this number: 2 aborts the kernel, and 3 is a breakpoint that does nothing without a
    /// debugger.
    Trap(u8),
    /// Stops the wave for good: a halt, a deliberately illegal instruction, or the padding after a function.
    Halt,
    /// The workgroup's barrier, or one half of it.
    Barrier {
        /// The wave arrives at the barrier.
        signal: bool,
        /// The wave waits until every wave that has not ended has arrived.
        wait: bool,
    },
    /// The barrier across workgroups that cooperative launches use before gfx11: the wave waits until `others` more
    /// waves have arrived.
    GridBarrier {
        /// A vector register, of which the first active lane counts.
        others: Operand,
    },
    /// Sends a message, which changes no register or memory. 1 interrupts the host, which is how a host call rings.
    Message(u8),
    /// Reads a field of a hardware register into the low bits of a scalar register.
    GetRegister {
        /// The field.
        field: HardwareField,
        /// The scalar register.
        dst: Operand,
    },
    /// Writes the low bits of `src` to a field of a hardware register. Writes to the scratch base are `Mov`s instead.
    SetRegister {
        /// The field.
        field: HardwareField,
        /// A scalar register or a constant.
        src: Operand,
    },
    /// gfx9's `s_set_gpr_idx_on`: until [`IndexOff`](Kind::IndexOff), the low byte of `index` is added to the number of
    /// the chosen vector registers of each vector `Mov`. Any other vector ALU instruction in between is to be treated
    /// as unknown. It also overwrites `m0`.
    IndexOn {
        /// A scalar register or a constant.
        index: Operand,
        /// Whether the source is indexed.
        source: bool,
        /// Whether the destination is indexed.
        destination: bool,
    },
    /// Ends [`IndexOn`](Kind::IndexOn).
    IndexOff,
    /// gfx9's `s_setvskip`: sets bit 28 of the [mode](HardwareRegister::Mode) to bit `index mod 32` of `bits`. While
    /// that is set, every [vector instruction](Inst::is_vector) does nothing.
    SkipVectors {
        /// A scalar register or a constant.
        bits: Operand,
        /// A scalar register or a constant.
        index: Operand,
    },
    /// Lets other waves run.
    Sleep,
    /// Writes back or invalidates a cache, as part of a memory fence.
    Fence,
    /// Changes nothing that a program can see: padding, scheduling hints, prefetches, and waits for counters.
    Nop,
    /// Has no modelled meaning, but known operands. Execution goes on with the next instruction.
    Opaque(Opaque),
    /// Not an instruction of this target, or one that may do anything. Its length is a guess.
    Unknown,
}

/// A computation.
///
/// A vector one is done by each active lane, and leaves the other lanes of its vector destination alone. The execution
/// mask is its only operand that is not listed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Alu {
    /// The operation.
    pub op: Op,
    /// The type it computes in. The result has this type too unless `op` says otherwise, and is then cut to the width
    /// of `dst`. Only a float result is converted instead, when `dst` has a narrower float type.
    pub ty: Type,
    /// Whether lanes do it, rather than the scalar unit. gfx12's `v_s_*` instructions count as scalar.
    pub vector: bool,
    /// Limits a float result to 0..=1, with NaN giving 0, after `scale`. Makes an integer result saturate.
    pub clamp: bool,
    /// A float result is multiplied by 2 to this power: -1, 0, 1 or 2.
    pub scale: i8,
    /// What goes to `flag_dst`.
    pub flag: Flag,
    /// The lane pattern of the [permuted](Operand::is_permuted) source.
    pub dpp: Option<Dpp>,
    /// Where the result goes. A comparison's is a `Mask`, or `scc`.
    pub dst: Operand,
    /// Where `flag` goes: a `Mask`, or `scc`.
    pub flag_dst: Operand,
    /// The sources `a` to `d` of `op`.
    pub src: [Operand; 4],
}

impl Alu {
    /// A computation in the type of its destination, with no flag or modifier.
    pub(super) const fn plain(op: Op, vector: bool, dst: Operand, [a, b, c]: [Operand; 3]) -> Alu {
        let (ty, none) = (dst.ty(), Operand::NONE);
        Alu {
            op,
            ty,
            vector,
            clamp: false,
            scale: 0,
            flag: Flag::None,
            dpp: None,
            dst,
            flag_dst: none,
            src: [a, b, c, none],
        }
    }
}

/// Two computations that both read their sources before either writes.
///
/// This is the form of dual issue, of packed arithmetic and conversions (one for each half), of swaps, and of
/// `s_*_saveexec` (a `Mov` from `exec`, then the operation on `exec`). When the two write parts of one register, the
/// first fills the rest with zeros or keeps it, and the second keeps it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Pair {
    pub(super) ops: [(Op, Type); 2],
    /// Each half's destination, then its sources.
    pub(super) operands: [[Operand; 4]; 2],
    pub(super) dpp: Option<Dpp>,
    pub(super) vector: bool,
    pub(super) clamp: bool,
    /// Whether the second half sets `scc` when its result is not zero.
    pub(super) sets_scc: bool,
}

impl Pair {
    /// The two computations, in the order in which they write.
    #[inline]
    pub fn halves(&self) -> [Alu; 2] {
        [self.half(0, false), self.half(1, self.sets_scc)]
    }

    #[inline]
    fn half(&self, half: usize, sets_scc: bool) -> Alu {
        let ((op, ty), [dst, a, b, c]) = (self.ops[half], self.operands[half]);
        let (flag, flag_dst) = if sets_scc { (Flag::NonZero, SCC) } else { (Flag::None, Operand::NONE) };
        let Pair { vector, clamp, dpp, .. } = *self;
        Alu { op, ty, vector, clamp, scale: 0, flag, dpp, dst, flag_dst, src: [a, b, c, Operand::NONE] }
    }
}

impl std::fmt::Debug for Pair {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.halves().fmt(f)
    }
}

pub(super) const SCC: Operand = Operand::registers(Reg::SCC, 1, Type::U32);
const M0: Operand = Operand::registers(Reg::M0, 1, Type::U32);

/// When a branch is taken. The operand is `scc`, or the wave's whole `vcc` or `exec` as an integer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Condition {
    /// Always.
    Always,
    /// If the operand is zero.
    Zero(Operand),
    /// If the operand is not zero.
    NonZero(Operand),
}

/// The target of a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Callee {
    /// An address, counted like the one given to the decoder.
    Address(u64),
    /// The address in a scalar register pair.
    Register(Operand),
}

/// Some bits of a hardware register.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct HardwareField {
    /// The register.
    pub register: HardwareRegister,
    /// The field's lowest bit.
    pub offset: u8,
    /// The field's width: 1 to 32 bits.
    pub width: u8,
}

/// A register that only `s_getreg` and `s_setreg` reach.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HardwareRegister {
    /// Bits 0-1 are the rounding of `F32` and 2-3 of other floats (0 is to nearest even). Bits 4-5 and 6-7 are their
    /// denormal modes: the lower bit keeps denormal sources, and the higher keeps denormal results.
    Mode,
    /// The top 16 bits of the private aperture's base in bits 0-15, and of the shared aperture's in bits 16-31.
    MemoryBases,
    /// A cycle counter, or its low half.
    Cycles,
    /// The high half of that counter.
    CyclesHigh,
    /// gfx1250's `IB_STS2`, in which bits 6-9 are zero unless the launch groups its workgroups in clusters. If it
    /// does, `ttmp9` and `ttmp7` count clusters, and `ttmp6` has the workgroup's place in its own.
    Cluster,
    /// Status, identity and the like, by the target's own number.
    Other(u8),
}

/// The operands of an instruction that has no modelled meaning, such as an image instruction.
///
/// Any lane of what it writes may depend on any lane of what it reads, and may also keep its old value.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Opaque {
    /// What is written, then what is read.
    pub(super) regs: [Regs; Opaque::CAPACITY],
    pub(super) written: u8,
    pub(super) len: u8,
    /// The memories that it may read, at addresses that are not modelled.
    pub loads: Spaces,
    /// The memories that it may write, at addresses that are not modelled.
    pub stores: Spaces,
}

impl Opaque {
    /// An image instruction can name 13 address registers, two descriptors, and its data twice.
    pub(super) const CAPACITY: usize = 17;

    /// The registers that it may write.
    pub fn writes(&self) -> &[Regs] {
        &self.regs[..usize::from(self.written)]
    }

    /// The registers that it reads.
    pub fn reads(&self) -> &[Regs] {
        &self.regs[usize::from(self.written)..usize::from(self.len)]
    }
}

impl std::fmt::Debug for Opaque {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Opaque")
            .field("writes", &self.writes())
            .field("reads", &self.reads())
            .field("loads", &self.loads)
            .field("stores", &self.stores)
            .finish()
    }
}

/// How an instruction uses some registers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Use {
    /// It reads them.
    Read,
    /// It writes them, perhaps only in part or in some lanes.
    Write,
}

impl Inst {
    /// Whether it is for the vector units, rather than the scalar one.
    pub fn is_vector(&self) -> bool {
        match &self.kind {
            Kind::Alu(alu) => alu.vector,
            Kind::Pair(pair) => pair.vector,
            Kind::Memory(memory) => !memory.scalar,
            Kind::Matrix(_) | Kind::GridBarrier { .. } => true,
            Kind::Opaque(_) => self.mnemonic.names().all(|name| !name.starts_with("s_")),
            _ => false,
        }
    }

    /// Calls `visit` with each run of registers that the instruction names, sources first. This leaves out the
    /// execution mask of a vector instruction, and the registers that indexing reaches.
    #[inline]
    pub fn visit_registers(&self, mut visit: impl FnMut(Use, Regs)) {
        let mut each = |usage, operands: &[Operand]| {
            operands.iter().filter_map(|operand| operand.regs()).for_each(|regs| visit(usage, regs));
        };
        match &self.kind {
            Kind::Alu(alu) => {
                each(Use::Read, &alu.src);
                each(Use::Write, &[alu.dst, alu.flag_dst]);
            }
            Kind::Pair(Pair { operands: [first, second], sets_scc, .. }) => {
                each(Use::Read, &first[1..]);
                each(Use::Read, &second[1..]);
                each(Use::Write, &[first[0], second[0], if *sets_scc { SCC } else { Operand::NONE }]);
            }
            Kind::Memory(Memory { dst, data, data2, base, lane_offset, scalar_offset, index, to_lds, .. }) => {
                let m0 = if *to_lds { M0 } else { Operand::NONE };
                each(Use::Read, &[*base, *index, *lane_offset, *scalar_offset, *data, *data2, m0]);
                each(Use::Write, &[*dst]);
            }
            Kind::Matrix(Matrix { a, b, c, index, dst, .. }) => {
                each(Use::Read, &[*a, *b, *c, *index]);
                each(Use::Write, &[*dst]);
            }
            Kind::SkipVectors { bits, index } => each(Use::Read, &[*bits, *index]),
            Kind::Branch { condition: Condition::Zero(src) | Condition::NonZero(src), .. }
            | Kind::Jump(src)
            | Kind::GridBarrier { others: src }
            | Kind::SetRegister { src, .. } => each(Use::Read, &[*src]),
            Kind::Call { target, link } => {
                if let Callee::Register(src) = target {
                    each(Use::Read, &[*src]);
                }
                each(Use::Write, &[*link]);
            }
            Kind::GetRegister { dst, .. } => each(Use::Write, &[*dst]),
            Kind::IndexOn { index, .. } => {
                each(Use::Read, &[*index]);
                each(Use::Write, &[M0]);
            }
            Kind::Opaque(opaque) => {
                opaque.reads().iter().for_each(|regs| visit(Use::Read, *regs));
                opaque.writes().iter().for_each(|regs| visit(Use::Write, *regs));
            }
            _ => {}
        }
    }
}
