//! The instructions of the vector unit.

use super::arithmetic::{self, binary, convert, relation, side_by_side, unary};
use super::compute::SOURCES;
use super::{Compute, Exotic, Input, Meaning, Name, Quirk, Simple, Slot, View};
use crate::isa::table::Family;
use crate::isa::{Binary, Flag, Indexed, Lanes, Op, Rounding, Shuffle, Type};

pub(super) fn meaning(text: &str, family: Family) -> Option<Meaning> {
    match text {
        "nop" | "pipeflush" | "clrexcp" => return Some(Meaning::Simple(Simple::Nop)),
        "illegal" => return Some(Meaning::Simple(Simple::Halt)),
        _ => {}
    }
    // gfx1250's layouts are not modelled.
    if let Some(product) = super::matrix::product(text, family).filter(|_| family != Family::Gfx125) {
        return Some(Meaning::Matrix(product));
    }
    let name = Name::new(text, family);
    if let Some(exotic) = exotic(text) {
        return Some(Meaning::Exotic(exotic));
    }
    if let Some(pair) = pair(&name) {
        return Some(Meaning::Pair(pair));
    }
    if let Some(element) = text.strip_prefix("pk_") {
        return match meaning(element, family)? {
            Meaning::Alu(compute) => Some(Meaning::Packed(compute)),
            _ => None,
        };
    }
    let special = comparison(&name, family).or_else(|| conversion(&name)).or_else(|| lanes(&name));
    let special = special.or_else(|| dot(&name, text)).or_else(|| chain(&name, text)).or_else(|| other(&name));
    match special.map(Meaning::Alu).or_else(|| arithmetic::meaning(&name, true))? {
        Meaning::Alu(compute) => {
            Some(Meaning::Alu(Compute { clears_high_half: family.is_gfx9() && text.contains("legacy"), ..compute }))
        }
        pair => Some(pair),
    }
}

fn exotic(text: &str) -> Option<Exotic> {
    const PLAIN: &[&str] = &[
        "add_max_",
        "add_min_",
        "pk_add_max_",
        "pk_add_min_",
        "tanh_",
        "perm_pk16_",
        "permlane_",
        "cvt_scale_",
        "cvt_sr_pk_",
        "cvt_pk_fp8_f16",
        "cvt_pk_bf8_f16",
        "cvt_sr_fp8_f16",
        "cvt_sr_bf8_f16",
        "wmma_",
        "cube",
        "cvt_scalef32_",
        "cvt_off_",
        "cvt_sr_f16",
        "cvt_sr_bf16",
        "ashr_pk_",
        "mqsad_",
        "qsad_",
        "sad_hi_",
        "mullit_",
        "prng_",
        "screen_partition_",
    ];
    let starts = |prefixes: &[&str]| prefixes.iter().any(|prefix| text.starts_with(prefix));
    Some(match text {
        "tanh_f16" | "tanh_bf16" => Exotic::Narrow { dst: true, source: true },
        "cvt_f16_fp8" | "cvt_f16_bf8" | "sat_pk4_i4_i8" | "sat_pk4_u4_u8" => {
            Exotic::Narrow { dst: true, source: false }
        }
        "cvt_pk_f16_fp8" | "cvt_pk_f16_bf8" => Exotic::Narrow { dst: false, source: true },
        "mfma_ld_scale_b32" => Exotic::MatrixScales,
        "permlane16_swap_b32" | "permlane32_swap_b32" => Exotic::Exchanges,
        _ if text.ends_with("_f8f6f4") || text.ends_with("_f4") => Exotic::MixedFormatMatrix,
        _ if starts(&["swmmac_", "cvt_pkaccum_"]) => Exotic::Accumulates,
        _ if starts(PLAIN) => Exotic::Plain,
        _ => return None,
    })
}

fn pair(name: &Name) -> Option<[Compute; 2]> {
    let (ty, from) = (name.first()?, name.last()?);
    let (a, b, dst) = (Slot::Source0, Slot::Source1, Slot::VectorDst);
    let new = |op, ty, inputs: &[Input]| Compute::new(op, ty, true, inputs);
    let saturating = |compute| Compute { saturates: true, ..compute };
    Some(match name.stem.as_str() {
        "swap" => [new(Op::Mov, ty, &[a.of(ty)]), new(Op::Mov, ty, &[dst.of(ty)]).to(a.of(ty))],
        "pack" => side_by_side(Op::Mov, from, from, ty, true),
        "pk_fmac" => [0, 2].map(|byte| {
            let [a, b, dst] = [a, b, dst].map(|slot| slot.of(Type::F16x2).part(byte, ty));
            new(Op::Fma, ty, &[a, b, dst]).to(dst)
        }),
        "sat_pk" => [0, 1].map(|half| {
            saturating(new(convert(ty), from, &[a.part(half * 2, from)]).to(dst.of(Type::U16).part(half, ty)))
        }),
        "cvt_pknorm" | "cvt_pk_norm" => side_by_side(Op::Convert(ty, Rounding::Normalised), from, ty, Type::U32, true),
        "cvt_pk" if from.bits() == 8 => [0, 1].map(|half| {
            new(convert(ty), from, &[a.of(Type::U16).part(half, from)]).to(dst.of(Type::U64).part(half * 4, ty))
        }),
        "cvt_pk" if ty == Type::U8 => return None,
        "cvt_pk" if ty.bits() == 8 => side_by_side(convert(ty), from, ty, Type::U16, true),
        "cvt_pk" if from.is_float() => side_by_side(convert(ty), from, ty, Type::U32, true),
        "cvt_pk" => side_by_side(convert(ty), from, ty, Type::U32, true).map(saturating),
        _ => return None,
    })
}

fn comparison(name: &Name, family: Family) -> Option<Compute> {
    let ((form, word), ty) = (name.stem.split_once('_').filter(|(form, _)| form.starts_with("cmp"))?, name.first()?);
    let compute = match word {
        "class" => Compute::on(Op::Class, ty, true, &[ty, narrow_count(ty, Type::U16, Type::U32)]),
        _ => Compute::on(Op::Compare(relation(word, ty)?), ty, true, &[ty; 2]),
    };
    let named = compute.to(Slot::ScalarDst.of(Type::Mask));
    Some(match form {
        "cmpx" if family.is_gfx9() => named.flag(Flag::NonZero),
        "cmpx" => compute.to(Slot::Exec.of(Type::Mask)),
        _ => named,
    })
}

/// The type of the integer that goes with a value of type `ty`: 16-bit instructions take 16-bit ones.
fn narrow_count(ty: Type, narrow: Type, wide: Type) -> Type {
    if ty.bits() == 16 { narrow } else { wide }
}

fn conversion(name: &Name) -> Option<Compute> {
    let (ty, from) = (name.first()?, name.last()?);
    let rounded = |rounding, types: &[Type]| Compute::on(Op::Convert(ty, rounding), from, true, types).giving(ty);
    Some(match name.stem.strip_prefix("cvt")? {
        "" if from.bits() == 8 => rounded(Rounding::NearestEven, &[from]).quirk(Quirk::SourceByte),
        "_flr" | "_floor" => rounded(Rounding::Down, &[from]),
        "_rpi" | "_nearest" => rounded(Rounding::HalfUp, &[from]),
        "_norm" => rounded(Rounding::Normalised, &[from]),
        "_sr" => rounded(Rounding::Stochastic, &[from, Type::U32])
            .to(Slot::VectorDst.part(0, ty))
            .quirk(Quirk::DestinationByte),
        "_pk" if ty == Type::U8 => {
            Compute::on(Op::InsertFloatByte, from, true, &[from, Type::U32, Type::U32]).giving(Type::U32)
        }
        rest => {
            let byte = rest.strip_prefix("_ubyte")?.parse().ok()?;
            Compute::new(convert(ty), Type::U32, true, &[Slot::Source0.part(byte, Type::U8)]).giving(ty)
        }
    })
}

fn lanes(name: &Name) -> Option<Compute> {
    let [a, b, c] = SOURCES.map(|slot| slot.of(Type::U32));
    let [scalar, accumulator, m0, options, none] =
        [Slot::ScalarDst, Slot::AccumulatorDst, Slot::M0, Slot::OpSel, Slot::None].map(|slot| slot.of(Type::U32));
    let new = |op, inputs: &[Input]| Compute::new(op, Type::U32, true, inputs);
    let stem = name.stem.as_str();
    let row = Op::Lanes(Lanes::Row(stem.starts_with("permlanex")));
    Some(match stem {
        "readfirstlane" => new(Op::Lanes(Lanes::ReadFirst), &[a]).to(scalar),
        "readlane" => new(Op::Lanes(Lanes::Read), &[a, b]).to(scalar),
        "writelane" => new(Op::Lanes(Lanes::Write), &[a, b]),
        "permlane16" | "permlanex16" => new(row, &[a, b, c, options]),
        "permlane16_var" | "permlanex16_var" => new(row, &[a, b, none, options]),
        "permlane64" => new(Op::Lanes(Lanes::OtherHalf), &[a]),
        "mbcnt_lo" | "mbcnt_hi" => new(Op::CountLanesBelow(stem == "mbcnt_hi"), &[a, b]),
        "movrels" => new(Op::MovIndexed(Indexed::Source), &[a, m0]),
        "movreld" => new(Op::MovIndexed(Indexed::Destination), &[a, m0]),
        "movrelsd" => new(Op::MovIndexed(Indexed::Both), &[a, m0]),
        "accvgpr_read" => new(Op::Mov, &[Slot::AccumulatorSource.of(Type::U32)]),
        "accvgpr_write" => new(Op::Mov, &[a]).to(accumulator),
        "accvgpr_mov" => new(Op::Mov, &[Slot::AccumulatorSource.of(Type::U32)]).to(accumulator),
        _ => return None,
    })
}

/// The sums over the elements of two dwords.
fn dot(name: &Name, text: &str) -> Option<Compute> {
    let (sum, last) = (name.first()?, name.last()?);
    let elements = |slot: Slot, ty: Type| {
        let whole = match ty {
            Type::F16 => Type::F16x2,
            Type::Bf16 => Type::Bf16x2,
            _ => Type::U32,
        };
        Input { slot, whole, view: View::Elements(ty) }
    };
    let dot = Op::Dot(Shuffle::default());
    let (op, ty, addend) = match name.stem.as_str() {
        "sad" | "msad" if last.bits() < 32 => {
            (Op::SumDifferences(name.stem == "msad"), Type::U32, Slot::Source2.of(Type::U32))
        }
        "dot2" | "dot4" | "dot8" => (dot, if sum.is_float() { Type::F32 } else { sum }, Slot::Source2.of(sum)),
        "dot2c" | "dot2acc" | "dot4c" | "dot8c" => (dot, sum, Slot::VectorDst.of(sum)),
        _ => return None,
    };
    let first = name.types.get(1).copied().unwrap_or(last);
    let compute = Compute::new(op, ty, true, &[elements(Slot::Source0, first), elements(Slot::Source1, last), addend]);
    Some(compute.giving(addend.whole).quirk(if text.contains("_iu") { Quirk::SignedElements } else { Quirk::None }))
}

/// Two operations in one instruction.
fn chain(name: &Name, text: &str) -> Option<Compute> {
    use Binary::*;
    let (stem, ty, from) = (name.stem.as_str(), name.first()?, name.last()?);
    let (first, second) = match stem {
        "mad_legacy" | "mac_legacy" if ty == Type::F32 => (MulLegacy, Add),
        "mad" | "mad_co" | "mad_legacy" => (Mul, Add),
        "lshl_add" => (Shl, Add),
        "lshl_or" => (Shl, Or),
        "add_lshl" => (Add, Shl),
        "and_or" => (And, Or),
        "xad" => (Xor, Add),
        "sad" => (AbsDiff, Add),
        "minmax" => (Min, Max),
        "maxmin" => (Max, Min),
        "minimummaximum" => (Minimum, Maximum),
        "maximumminimum" => (Maximum, Minimum),
        _ => binary(stem.strip_suffix('3')?).map(|both| (both, both))?,
    };
    let compute =
        Compute::on(Op::Chain(first, second), ty, true, &[from, if first == Shl { Type::U32 } else { from }, ty]);
    Some(match stem {
        "mac_legacy" => compute.with(2, Slot::VectorDst.of(ty)),
        "mad" | "mad_co" if ty.bits() == 64 && !text.contains("_nc_") => compute.flag(Flag::Carry),
        _ => compute,
    })
}

fn other(name: &Name) -> Option<Compute> {
    let (stem, ty) = (name.stem.as_str(), name.first()?);
    let on = |op, types: &[Type]| Compute::on(op, ty, true, types);
    let three = |op| on(op, &[ty; 3]);
    let add_or_sub = Op::Binary(if stem.starts_with("add") { Binary::Add } else { Binary::Sub });
    let count = narrow_count(ty, Type::U16, Type::U32);
    Some(match stem {
        "cndmask" => on(Op::Select, &[ty, ty, Type::Mask]),
        "subrev" => on(add_or_sub, &[ty; 2]).reversed(),
        "add_co" | "sub_co" => on(add_or_sub, &[ty; 2]).flag(Flag::Carry),
        "subrev_co" => on(add_or_sub, &[ty; 2]).flag(Flag::Carry).reversed(),
        "addc_co" | "add_co_ci" | "subb_co" | "sub_co_ci" => on(add_or_sub, &[ty, ty, Type::Mask]).flag(Flag::Carry),
        "subbrev_co" | "subrev_co_ci" => on(add_or_sub, &[ty, ty, Type::Mask]).flag(Flag::Carry).reversed(),
        "lshlrev" => on(Op::Binary(Binary::Shl), &[count, ty]).reversed(),
        "lshrrev" | "ashrrev" => on(Op::Binary(Binary::Shr), &[count, ty]).reversed(),
        "ldexp" => on(Op::Binary(Binary::Ldexp), &[ty, narrow_count(ty, Type::I16, Type::I32)]),
        "fma_legacy" | "fma_dx9_zero" if ty == Type::F32 => three(Op::FmaLegacy),
        "fmac_legacy" | "fmac_dx9_zero" => three(Op::FmaLegacy).with(2, Slot::VectorDst.of(ty)),
        "fma" | "fma_legacy" => three(Op::Fma),
        "med3" => three(Op::Median),
        "bfe" => on(Op::Extract, &[ty, count, count]),
        "bfi" => three(Op::Insert),
        "bitop2" | "bitop3" => three(Op::Truth(0)).quirk(Quirk::Truth),
        "alignbit" => three(Op::AlignBit).quirk(Quirk::CountHalf),
        "alignbyte" => three(Op::AlignByte).quirk(Quirk::CountHalf),
        "perm" => three(Op::PermuteBytes),
        "lerp" => Compute::on(Op::AverageBytes, Type::U32, true, &[Type::U32; 3]),
        "div_scale" => three(Op::DivScale).flag(Flag::Scaled),
        "div_fmas" => three(Op::DivFmas).with(3, Slot::Vcc.of(Type::Mask)),
        "div_fixup" | "div_fixup_legacy" => three(Op::DivFixup),
        "trig_preop" => on(Op::TrigPreop, &[ty, Type::U32]),
        _ => match stem.split_once('_')? {
            ("s", function) => Compute::on(Op::Unary(unary(function, ty)?), ty, false, &[ty]),
            (multiply_add, half @ ("mix" | "mixlo" | "mixhi")) => {
                let op = if multiply_add == "fma" { Op::Fma } else { Op::Chain(Binary::Mul, Binary::Add) };
                let narrow = if name.last()? == Type::Bf16 { Type::Bf16 } else { Type::F16 };
                let compute = Compute::on(op, Type::F32, true, &[narrow; 3]).quirk(Quirk::Mixed);
                compute.to(if half == "mixhi" { Slot::VectorDst.of(ty).part(2, ty) } else { Slot::VectorDst.of(ty) })
            }
            _ => return None,
        },
    })
}
