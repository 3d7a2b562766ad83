//! The arithmetic that the scalar and vector units spell alike.

use super::compute::destination;
use super::{Compute, Meaning, Name, Slot};
use crate::isa::{Binary, Op, Relation, Rounding, Type, Unary};

pub(super) fn binary(stem: &str) -> Option<Binary> {
    Some(match stem {
        "add" => Binary::Add,
        "sub" => Binary::Sub,
        "mul" | "mul_lo" => Binary::Mul,
        "mul_hi" => Binary::MulHigh,
        "mul_legacy" | "mul_dx9_zero" => Binary::MulLegacy,
        "min" => Binary::Min,
        "max" => Binary::Max,
        "minimum" => Binary::Minimum,
        "maximum" => Binary::Maximum,
        "absdiff" => Binary::AbsDiff,
        "and" => Binary::And,
        "or" => Binary::Or,
        "xor" => Binary::Xor,
        "andn2" | "and_not1" => Binary::AndNot,
        "orn2" | "or_not1" => Binary::OrNot,
        "nand" => Binary::Nand,
        "nor" => Binary::Nor,
        "xnor" => Binary::Xnor,
        "bcnt" => Binary::CountOnes,
        _ => return None,
    })
}

pub(super) fn unary(stem: &str, ty: Type) -> Option<Unary> {
    Some(match stem {
        "not" => Unary::Not,
        "abs" => Unary::Abs,
        "brev" | "bfrev" => Unary::ReverseBits,
        "bcnt0" => Unary::CountZeros,
        "flbit" | "ffbh" | "cls" if ty.is_signed() => Unary::LeadingSigns,
        "flbit" | "ffbh" | "clz" => Unary::LeadingZeros,
        "ff1" | "ffbl" | "ctz" => Unary::TrailingZeros,
        "ff0" => Unary::TrailingOnes,
        "wqm" => Unary::WholeQuads,
        "quadmask" => Unary::QuadMask,
        "floor" => Unary::Floor,
        "ceil" => Unary::Ceil,
        "trunc" => Unary::Trunc,
        "rndne" => Unary::RoundEven,
        "fract" => Unary::Fract,
        "rcp" | "rcp_iflag" => Unary::Rcp,
        "rsq" => Unary::Rsq,
        "sqrt" => Unary::Sqrt,
        "exp" | "exp_legacy" => Unary::Exp2,
        "log" | "log_legacy" => Unary::Log2,
        "sin" => Unary::Sin,
        "cos" => Unary::Cos,
        "frexp_mant" => Unary::FrexpMantissa,
        "frexp_exp" => Unary::FrexpExponent,
        _ => return None,
    })
}

/// The comparison that the word after `cmp_` names.
pub(super) fn relation(word: &str, ty: Type) -> Option<Relation> {
    let (less, equal, greater) = (Relation::LESS, Relation::EQUAL, Relation::GREATER);
    Some(match word {
        "f" => Relation::empty(),
        "lt" => less,
        "eq" => equal,
        "le" => less | equal,
        "gt" => greater,
        "lg" | "ne" => less | greater,
        "ge" => greater | equal,
        "t" | "tru" if ty.is_float() => Relation::all(),
        "o" | "t" => less | equal | greater,
        "u" => Relation::UNORDERED,
        _ => relation(word.strip_prefix('n')?, ty)?.complement(),
    })
}

/// The conversion that C would do.
pub(super) fn convert(to: Type) -> Op {
    Op::Convert(to, if to.is_float() { Rounding::NearestEven } else { Rounding::TowardZero })
}

/// `op` on each of the first two sources, with the results side by side in a destination of type `whole`.
pub(super) fn side_by_side(op: Op, from: Type, to: Type, whole: Type, vector: bool) -> [Compute; 2] {
    [(Slot::Source0, 0), (Slot::Source1, to.bits() as u8 / 8)].map(|(slot, byte)| {
        Compute::new(op, from, vector, &[slot.of(from)]).to(destination(vector).of(whole).part(byte, to))
    })
}

pub(super) fn meaning(name: &Name, vector: bool) -> Option<Meaning> {
    let (stem, ty, from) = (name.stem.as_str(), name.first()?, name.last()?);
    let on = |op, types: &[Type]| Compute::on(op, ty, vector, types);
    let (a, b, literal) = (Slot::Source0.of(ty), Slot::Source1.of(ty), Slot::Literal.of(ty));
    let multiply_add = if stem.starts_with("fma") { Op::Fma } else { Op::Chain(Binary::Mul, Binary::Add) };
    let compute = match stem {
        "mov" => on(Op::Mov, &[ty]),
        "sext" => on(Op::Mov, &[from]),
        "cvt" if !ty.is_float() && !from.is_float() => on(Op::Mov, &[from]),
        "cvt" => Compute::on(convert(ty), from, vector, &[from]).giving(ty),
        "cvt_pk_rtz" | "cvt_pkrtz" => {
            let op = Op::Convert(ty, Rounding::TowardZero);
            return Some(Meaning::Pair(side_by_side(op, from, ty, Type::U32, vector)));
        }
        "bfm" => on(Op::Binary(Binary::BitMask), &[Type::U32; 2]),
        "fmac" | "mac" => Compute::new(multiply_add, ty, vector, &[a, b, destination(vector).of(ty)]),
        "fmaak" | "madak" => Compute::new(multiply_add, ty, vector, &[a, b, literal]),
        "fmamk" | "madmk" => Compute::new(multiply_add, ty, vector, &[a, literal, b]),
        _ => match binary(stem) {
            Some(binary) => on(Op::Binary(binary), &[from; 2]),
            None => Compute::on(Op::Unary(unary(stem, from)?), from, vector, &[from]).giving(ty),
        },
    };
    Some(Meaning::Alu(compute))
}
