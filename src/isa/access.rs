//! The one form of a memory instruction.

use super::{Operand, Type};

/// A load, store or atomic. A vector one is done by each active lane, and a scalar one once.
///
/// [`Space`] says how the address is made. Absent terms are zero. A register offset is a 32-bit value, which is signed
/// only if its type is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Memory {
    /// How the address is made and where it leads.
    pub space: Space,
    /// What is done there.
    pub access: Access,
    /// Whether the scalar unit does it, whatever the execution mask. It rounds the address down to a multiple of 4, or
    /// of `bytes` if that is less.
    pub scalar: bool,
    /// Whether a load looks past the nearest cache, as a volatile or atomic one does. It says nothing of other accesses.
    pub coherent: bool,
    /// Whether a load has no `dst`, and each lane writes its value to LDS at `m0 mod 2¹⁸ + offset + lane × stride`
    /// instead. The stride is 4, or 16 if `bytes` is more than 4. A narrow value is extended to a dword.
    pub to_lds: bool,
    /// The type in memory: an 8- or 16-bit integer, `U32` for one or more dwords, or the type that an atomic computes
    /// in. A narrow load is extended by this type's signedness, and then written to `dst` like any result.
    pub ty: Type,
    /// The bytes that one lane accesses at one address.
    pub bytes: u8,
    /// Where a load puts its value, and an atomic the old one. It is absent if nothing is returned.
    pub dst: Operand,
    /// What a store writes, or an atomic's operand.
    pub data: Operand,
    /// The value that a compare-and-swap expects, the second operand of `MaskOr`, or the data for `second_offset`.
    pub data2: Operand,
    /// A 64-bit address in scalar or vector registers, or the four scalar registers of a buffer descriptor.
    pub base: Operand,
    /// A vector register.
    pub lane_offset: Operand,
    /// A scalar register or a constant.
    pub scalar_offset: Operand,
    /// What `lane_offset`, or in a scalar access `scalar_offset`, is multiplied by. It is 1 except on gfx1250.
    pub offset_scale: u8,
    /// A vector register that holds a buffer's record number.
    pub index: Operand,
    /// The immediate offset, in bytes.
    pub offset: i32,
    /// An LDS instruction with two addresses makes a second access, with this in place of `offset`. That one stores
    /// `data2`, and loads into the second half of `dst`.
    pub second_offset: Option<i32>,
}

/// How a [`Memory`] instruction's address is made, and where it leads.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Space {
    /// `base + lane_offset + scalar_offset + offset`, in global memory.
    Global,
    /// `base + offset`. If `base` lies in the shared or private aperture, the low dword is an LDS or private address.
    /// gfx1250 may add a `lane_offset`, tests the whole sum, and has private addresses of its own kind: see
    /// [`Special::ScratchBase`](super::Special::ScratchBase).
    Flat,
    /// `lane_offset + offset`, mod 2³², in the workgroup's LDS.
    Local,
    /// `lane_offset + scalar_offset + offset`, mod 2³², in the lane's own private memory.
    Private,
    /// Through the descriptor in `base`: its 48-bit address, plus `scalar_offset`, plus the place of byte `at` of
    /// record `index`, swizzled as the descriptor says. `at` is `lane_offset + offset`, mod 2³². gfx9 and gfx10 reach
    /// private memory this way, unchecked, and `scalar_offset` then counts the bytes of a whole wave.
    ///
    /// Each dword of a load or store is range-checked alone, and an atomic as a whole. Out of range, a load gives zero
    /// and nothing is written. With the descriptor's `records` and `stride`, and `end` just past the dword at `at`:
    ///
    /// | Access | Is in range if |
    /// |---|---|
    /// | scalar | `scalar_offset + end <= records × max(stride, 1)` |
    /// | gfx9 with an index and a stride; later targets with `OOB_SELECT` 1 | `index < records` |
    /// | other gfx9; `OOB_SELECT` 3 | `scalar_offset + end <= records` |
    /// | `OOB_SELECT` 0 | `index < records` and `end <= stride` |
    /// | `OOB_SELECT` 2 | `records != 0` |
    ///
    /// `OOB_SELECT` is bits 28 and 29 of the last dword. AMD's manuals for gfx9 leave `scalar_offset` out of the check,
    /// but gfx950 counts it and Tensile's kernels need that.
    Buffer,
}

/// What a [`Memory`] instruction does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Access {
    /// Reads into `dst`.
    Load,
    /// Writes `data`.
    Store,
    /// Reads, computes and writes as one step.
    Atomic(Atomic),
}

/// The value that an atomic leaves in memory, given the `old` one. `Memory::ty` gives sign, width and floatness.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Atomic {
    /// `data`.
    Swap,
    /// `data` if `old == data2`, else `old`.
    CompareSwap,
    /// `old + data`.
    Add,
    /// `old - data`.
    Sub,
    /// `data - old`.
    ReverseSub,
    /// `old - data` if `old >= data`, else 0.
    SubClamp,
    /// `old - data` if `old >= data`, else `old`.
    SubIfEnough,
    /// The smaller. If one is NaN, the other.
    Min,
    /// The larger. If one is NaN, the other.
    Max,
    /// `old & data`.
    And,
    /// `old | data`.
    Or,
    /// `old ^ data`.
    Xor,
    /// `old & !data | data2`.
    MaskOr,
    /// 0 if `old >= data`, else `old + 1`.
    Increment,
    /// `data` if `old == 0` or `old > data`, else `old - 1`.
    Decrement,
}
