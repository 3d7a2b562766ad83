//! Registers, value types and operands.

use std::fmt;

/// A 32-bit register. One numbering covers every register file and every target.
///
/// Numbers below 256 are scalar: one value for the wave. 256 to 511 are the vector registers and 512 to 767 the
/// accumulation registers: one value for each lane. A wider value takes consecutive numbers, low dword first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Reg(pub u16);

impl Reg {
    /// The low half of the vector condition code; the high half follows it.
    pub const VCC: Reg = Reg(106);
    /// The first of the 16 trap temporaries, in which gfx12 passes workgroup IDs.
    pub const TTMP: Reg = Reg(108);
    /// The `m0` register.
    pub const M0: Reg = Reg(124);
    /// The low half of the execution mask; the high half follows it.
    pub const EXEC: Reg = Reg(126);
    /// The low half of the wave's scratch base; the high half follows it.
    pub const FLAT_SCRATCH: Reg = Reg(128);
    /// The low half of gfx9's replay mask; the high half follows it.
    pub const XNACK_MASK: Reg = Reg(130);
    /// The scalar condition code, which holds 0 or 1.
    pub const SCC: Reg = Reg(132);
    /// Every scalar register's number is below this.
    pub const SCALARS: usize = 133;
    /// The first vector register, `v0`.
    pub const V0: Reg = Reg(256);
    /// The first accumulation register, `a0`.
    pub const A0: Reg = Reg(512);
    /// Every register's number is below this.
    pub const COUNT: usize = 768;

    /// Whether each lane has its own copy.
    #[inline]
    pub const fn is_vector(self) -> bool {
        self.0 >= Self::V0.0
    }

    /// The register `dwords` after this one.
    #[inline]
    #[must_use]
    pub const fn plus(self, dwords: u16) -> Reg {
        Reg(self.0 + dwords)
    }

    /// The number, for indexing.
    #[inline]
    pub const fn index(self) -> usize {
        self.0 as usize
    }
}

impl fmt::Debug for Reg {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let half = if self.0 & 1 == 0 { "lo" } else { "hi" };
        match self.0 {
            106 | 107 => write!(f, "vcc_{half}"),
            108..=123 => write!(f, "ttmp{}", self.0 - Self::TTMP.0),
            124 => f.write_str("m0"),
            126 | 127 => write!(f, "exec_{half}"),
            128 | 129 => write!(f, "flat_scratch_{half}"),
            130 | 131 => write!(f, "xnack_mask_{half}"),
            132 => f.write_str("scc"),
            256..=511 => write!(f, "v{}", self.0 - Self::V0.0),
            512.. => write!(f, "a{}", self.0 - Self::A0.0),
            number => write!(f, "s{number}"),
        }
    }
}

/// A run of consecutive registers. It lies within one register file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Regs {
    /// The first register.
    pub first: Reg,
    /// How many there are.
    pub count: u8,
}

impl Regs {
    /// Each register of the run.
    #[inline]
    pub fn iter(self) -> impl Iterator<Item = Reg> {
        (0..u16::from(self.count)).map(move |dword| self.first.plus(dword))
    }

    /// Whether `reg` is in the run.
    #[inline]
    pub const fn contains(self, reg: Reg) -> bool {
        reg.0.wrapping_sub(self.first.0) < self.count as u16
    }
}

/// How the bits of a value are to be read. Plain bits are unsigned integers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs, reason = "the usual integer and float names need no gloss")]
pub enum Type {
    U4,
    I4,
    U8,
    I8,
    U16,
    I16,
    U24,
    I24,
    U32,
    I32,
    U64,
    I64,
    F16,
    Bf16,
    F32,
    F64,
    /// OCP E4M3: bias 7, no infinity, NaN is `0x7f` or `0xff`.
    Fp8,
    /// OCP E5M2: bias 15, with IEEE infinities and NaNs.
    Bf8,
    /// gfx942's E4M3: bias 8, no infinity or negative zero, NaN is `0x80`.
    Fp8Fnuz,
    /// gfx942's E5M2: bias 16, no infinity or negative zero, NaN is `0x80`.
    Bf8Fnuz,
    /// Two `F16` in a dword. Only atomics have this type.
    F16x2,
    /// Two `Bf16` in a dword. Only atomics have this type.
    Bf16x2,
    /// One bit for each lane, in one (wave32) or two (wave64) scalar registers, as a vector instruction sees it.
    /// A lane reads its own bit as 0 or 1. A write replaces the whole mask, with 0 for inactive lanes.
    Mask,
}

impl Type {
    /// The width of one value. For `Mask` that is one lane's bit.
    #[inline]
    pub const fn bits(self) -> u32 {
        match self {
            Type::Mask => 1,
            Type::U4 | Type::I4 => 4,
            Type::U8 | Type::I8 | Type::Fp8 | Type::Bf8 | Type::Fp8Fnuz | Type::Bf8Fnuz => 8,
            Type::U16 | Type::I16 | Type::F16 | Type::Bf16 => 16,
            Type::U24 | Type::I24 => 24,
            Type::U32 | Type::I32 | Type::F32 | Type::F16x2 | Type::Bf16x2 => 32,
            Type::U64 | Type::I64 | Type::F64 => 64,
        }
    }

    /// Whether this is a signed integer.
    #[inline]
    pub const fn is_signed(self) -> bool {
        matches!(self, Type::I4 | Type::I8 | Type::I16 | Type::I24 | Type::I32 | Type::I64)
    }

    /// Whether this is a floating-point type, packed or not.
    #[inline]
    pub const fn is_float(self) -> bool {
        self as u8 >= Type::F16 as u8 && self as u8 <= Type::Bf16x2 as u8
    }
}

/// A value that the hardware supplies.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Special {
    /// The first flat address of the LDS aperture. It is 64 bits wide with a low dword of zero, and a 32-bit operand
    /// reads the low dword. The same goes for the next three.
    SharedBase,
    /// The last flat address of the LDS aperture.
    SharedLimit,
    /// The first flat address of the private aperture.
    PrivateBase,
    /// The last flat address of the private aperture.
    PrivateLimit,
    /// 1 if the wave's `vcc` mask is zero, else 0.
    VccZero,
    /// 1 if the execution mask is zero, else 0.
    ExecZero,
    /// gfx1250 has this in place of `PrivateBase`: the flat address of lane 0's private memory, whose low dword need not
    /// be zero. Another lane's is `lane << 52` further on. All private addresses share their top six bits.
    ScratchBase,
    /// The high dword of `ScratchBase`, as a 32-bit value.
    ScratchBaseHigh,
}

/// Where an operand's bits are.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Place {
    /// The operand is absent. As a destination the result is discarded, and as a term of an address it is zero.
    None,
    /// [`Operand::dwords`] registers, from this one on.
    Reg(Reg),
    /// The bits of a constant of the operand's type, with zeros above that type's width. A `Mask` constant has all
    /// its lanes' bits, and a packed source of `Dot` all its elements. The `null` register reads as the constant 0.
    Const(u64),
    /// A value that the hardware supplies.
    Special(Special),
}

/// What a write narrower than a dword does to the rest of its register.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Fill {
    /// The other bits become zero.
    Zero,
    /// The bits above take the value's top bit, and those below become zero.
    Sign,
    /// The other bits stay.
    Keep,
}

/// One source or destination, in twelve bytes.
///
/// To read a source: fetch its [`place`](Self::place), from another lane if it [`is_permuted`](Self::is_permuted);
/// shift right by [`shift`](Self::shift) and keep the width of [`ty`](Self::ty); clear the top bit of that width if
/// [`abs`](Self::abs), then flip it if [`neg`](Self::neg).
///
/// To write a destination: keep the low bits of the result, as many as `ty` has; shift them left by `shift`; and, if
/// `ty` is narrower than a dword, treat the rest of the register as [`fill`](Self::fill) says.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
#[repr(Rust, packed(4))]
pub struct Operand {
    payload: u64,
    tag: Tag,
    ty: Type,
    dwords: u8,
    modifiers: u8,
}

/// What an operand's payload holds.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Tag {
    None,
    Reg,
    Special,
    Const,
}

const BYTE: u8 = 3;
const NEG: u8 = 4;
const ABS: u8 = 8;
const PERMUTED: u8 = 16;
const FILL_SIGN: u8 = 32;
const FILL_KEEP: u8 = 64;

const SPECIALS: [Special; 8] = [
    Special::SharedBase,
    Special::SharedLimit,
    Special::PrivateBase,
    Special::PrivateLimit,
    Special::VccZero,
    Special::ExecZero,
    Special::ScratchBase,
    Special::ScratchBaseHigh,
];

impl Operand {
    /// The absent operand.
    pub const NONE: Operand = Operand { payload: 0, tag: Tag::None, ty: Type::U32, dwords: 0, modifiers: 0 };

    /// `dwords` registers from `first` on, holding values of type `ty`.
    #[inline]
    pub const fn registers(first: Reg, dwords: u8, ty: Type) -> Operand {
        Operand { payload: first.0 as u64, tag: Tag::Reg, ty, dwords, modifiers: 0 }
    }

    #[inline]
    pub(super) const fn special(special: Special, dwords: u8, ty: Type) -> Operand {
        Operand { payload: special as u64, tag: Tag::Special, ty, dwords, modifiers: 0 }
    }

    #[inline]
    pub(super) const fn constant(bits: u64, dwords: u8, ty: Type) -> Operand {
        Operand { payload: bits, tag: Tag::Const, ty, dwords, modifiers: 0 }
    }

    /// Where the bits are.
    #[inline]
    pub const fn place(self) -> Place {
        let payload = self.payload;
        match self.tag {
            Tag::None => Place::None,
            Tag::Reg => Place::Reg(Reg(payload as u16)),
            Tag::Special => Place::Special(SPECIALS[payload as usize]),
            Tag::Const => Place::Const(payload),
        }
    }

    /// Whether the operand is present.
    #[inline]
    pub const fn is_some(self) -> bool {
        !self.is_none()
    }

    /// Whether the operand is absent.
    #[inline]
    pub const fn is_none(self) -> bool {
        matches!(self.tag, Tag::None)
    }

    /// The registers, if the operand is in registers.
    #[inline]
    pub const fn regs(self) -> Option<Regs> {
        match self.tag {
            Tag::Reg => Some(Regs { first: Reg(self.payload as u16), count: self.dwords }),
            _ => None,
        }
    }

    /// The type of the value as it is stored.
    #[inline]
    pub const fn ty(self) -> Type {
        self.ty
    }

    /// How many registers the operand spans: 1 for anything up to 32 bits.
    #[inline]
    pub const fn dwords(self) -> u8 {
        self.dwords
    }

    /// The bit at which a value narrower than a dword starts: 0, 8, 16 or 24. It is 0 for constants.
    #[inline]
    pub const fn shift(self) -> u32 {
        (self.modifiers & BYTE) as u32 * 8
    }

    /// Whether a source's sign bit is cleared.
    #[inline]
    pub const fn abs(self) -> bool {
        self.modifiers & ABS != 0
    }

    /// Whether a source's sign bit is flipped, after [`abs`](Self::abs).
    #[inline]
    pub const fn neg(self) -> bool {
        self.modifiers & NEG != 0
    }

    /// Whether a source comes from the lane that the instruction's [`Dpp`](super::Dpp) names.
    #[inline]
    pub const fn is_permuted(self) -> bool {
        self.modifiers & PERMUTED != 0
    }

    /// What a destination narrower than a dword does to the rest of its register.
    #[inline]
    pub const fn fill(self) -> Fill {
        match self.modifiers & (FILL_SIGN | FILL_KEEP) {
            0 => Fill::Zero,
            FILL_SIGN => Fill::Sign,
            _ => Fill::Keep,
        }
    }

    /// Whether the operand is whole dwords, with no modifier.
    #[inline]
    pub const fn is_plain(self) -> bool {
        self.modifiers == 0 && self.ty.bits() >= 32
    }

    /// The part of a dword that starts at `byte` and has type `ty`.
    #[inline]
    pub(super) const fn part(mut self, byte: u32, ty: Type) -> Operand {
        self.ty = ty;
        match self.tag {
            Tag::Const if ty.bits() < 32 => self.payload = (self.payload >> (byte * 8)) & ((1 << ty.bits()) - 1),
            _ => self.modifiers = self.modifiers & !BYTE | byte as u8,
        }
        self
    }

    /// The same bits under another type of the same width.
    #[inline]
    pub(super) const fn typed(mut self, ty: Type) -> Operand {
        self.ty = ty;
        self
    }

    #[inline]
    pub(super) const fn signs(mut self, abs: bool, neg: bool) -> Operand {
        self.modifiers |= (abs as u8 * ABS) | (neg as u8 * NEG);
        self
    }

    #[inline]
    pub(super) const fn permuted(mut self) -> Operand {
        self.modifiers |= PERMUTED;
        self
    }

    #[inline]
    pub(super) const fn filled(mut self, fill: Fill) -> Operand {
        self.modifiers &= !(FILL_SIGN | FILL_KEEP);
        self.modifiers |= match fill {
            Fill::Zero => 0,
            Fill::Sign => FILL_SIGN,
            Fill::Keep => FILL_KEEP,
        };
        self
    }
}

impl fmt::Debug for Operand {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.place() {
            Place::None => return f.write_str("_"),
            Place::Reg(first) if self.dwords > 1 => write!(f, "{first:?}*{}", self.dwords),
            Place::Reg(reg) => write!(f, "{reg:?}"),
            Place::Const(bits) => write!(f, "{bits:#x}"),
            Place::Special(special) => write!(f, "{special:?}"),
        }?;
        write!(f, ":{:?}", self.ty)?;
        if self.shift() != 0 {
            write!(f, "@{}", self.shift())?;
        }
        [(ABS, " abs"), (NEG, " neg"), (PERMUTED, " dpp"), (FILL_SIGN, " sign"), (FILL_KEEP, " keep")]
            .into_iter()
            .filter(|(bit, _)| self.modifiers & bit != 0)
            .try_for_each(|(_, name)| f.write_str(name))
    }
}
