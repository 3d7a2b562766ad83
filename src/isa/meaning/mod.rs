//! What each mnemonic means. This is written once for all targets; where the operands sit is the decoder's business.

mod arithmetic;
mod compute;
mod matrix;
mod memory;
mod name;
mod scalar;
mod vector;

pub(super) use self::compute::{Compute, Input, Output, Quirk, Slot, View};
pub(super) use self::matrix::Product;
pub(super) use self::memory::{Half, Image, Transfer, Untracked};
use self::name::Name;
use super::table::Family;
use super::{Kind, Lanes, Type};

/// An instruction before its operands are known.
#[derive(Clone, Copy)]
pub(super) enum Meaning {
    Alu(Compute),
    Pair([Compute; 2]),
    /// The computation on each half of packed operands.
    Packed(Compute),
    Matrix(Product),
    /// A vector instruction of which only the registers are known.
    Exotic(Exotic),
    Transfer(Transfer),
    /// A memory instruction whose addresses are not modelled.
    Untracked(Untracked),
    Image(Image),
    /// An LDS instruction that only moves values between lanes.
    Crossbar(Lanes),
    Control(Control),
    Simple(Simple),
}

/// How an instruction with no modelled meaning uses its fields, beyond writing one and reading the rest.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Exotic {
    Plain,
    /// As `Plain`, but with a 16-bit destination or source, which a short encoding names by its half.
    Narrow {
        dst: bool,
        source: bool,
    },
    /// It reads its destination too.
    Accumulates,
    /// It writes its source too.
    Exchanges,
    /// A matrix instruction in which the widths of the factors follow their number formats.
    MixedFormatMatrix,
    /// The prefix that gives the next matrix instruction its scales.
    MatrixScales,
}

/// An instruction that steers the wave, and has operands.
#[derive(Clone, Copy)]
pub(super) enum Control {
    Branch,
    /// A branch on `scc`, `vcc` or `exec`, taken if that is (not) zero.
    BranchIf(Slot, bool),
    /// A branch by as many bytes as a source says.
    BranchBy,
    Jump,
    Call,
    CallRelative,
    Trap,
    SetHalt,
    Message,
    MessageWithReply(Type),
    Clock,
    BarrierSignal,
    BarrierWait,
    GetRegister,
    SetRegister,
    SetRegisterToLiteral,
    /// Sets four bits of the mode register, from this one on.
    SetMode(u8),
    IndexOn,
    SkipVectors,
    /// Sets the high bits of the numbers of vector registers.
    SetVectorBanks,
    GridBarrier,
}

/// An instruction with no operands that matter.
#[derive(Clone, Copy)]
pub(super) enum Simple {
    End,
    Halt,
    Barrier,
    IndexOff,
    Sleep,
    Fence,
    Nop,
    Unknown,
}

impl Simple {
    #[inline]
    pub fn kind(self) -> Kind {
        match self {
            Self::End => Kind::End,
            Self::Halt => Kind::Halt,
            Self::Barrier => Kind::Barrier { signal: true, wait: true },
            Self::IndexOff => Kind::IndexOff,
            Self::Sleep => Kind::Sleep,
            Self::Fence => Kind::Fence,
            Self::Nop => Kind::Nop,
            Self::Unknown => Kind::Unknown,
        }
    }
}

impl Meaning {
    #[cold]
    pub fn of(mnemonic: &str, family: Family) -> Meaning {
        let meaning = mnemonic.split_once('_').and_then(|(unit, rest)| match unit {
            "s" => scalar::meaning(rest, family).or_else(|| memory::scalar(rest)),
            "v" => vector::meaning(rest.strip_prefix("dual_").unwrap_or(rest), family),
            "ds" => memory::local(rest, family),
            "tensor" => memory::tensor(rest),
            "image" => memory::image(rest),
            _ => memory::vector(rest),
        });
        meaning.unwrap_or(Meaning::Simple(Simple::Unknown))
    }
}
