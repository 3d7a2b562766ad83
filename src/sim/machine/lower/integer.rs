//! Integer operations. Types narrower than a dword are extended and computed as dwords.

use super::operand::width_of;
use super::{Lowering, Outputs, Value};
use crate::isa::{Alu, Binary, Flag, Op, Type, Unary};
use crate::sim::machine::maths::pick;
use crate::sim::machine::registers::{Word, row_of, vector};
use crate::sim::machine::routine::{Halves, Routine, routine};

/// A routine for dwords and one for 64 bits, from one body in which `$ty` is either type.
macro_rules! both {
    ($narrow:ident $wide:ident $ty:ident = $small:ident $large:ident, |$($name:ident: $of:ty),*| $body:expr) => {
        [{ type $ty = $small; routine!($narrow |$($name: $of),*| -> $ty { $body }) },
         { type $ty = $large; routine!($wide |$($name: $of),*| -> $ty { $body }) }]
    };
}

pub(super) static AND: &Routine = routine!(vector |a: u32, b: u32| -> u32 { a & b });
static XOR: &Routine = routine!(vector |a: u32, b: u32| -> u32 { a ^ b });
pub(super) static SHIFT_RIGHT_SIGNED: [&Routine; 2] =
    both!(vector vector T = i32 i64, |a: T, b: u32| a.wrapping_shr(b));

fn binary_routine(op: Binary, wide: bool, signed: bool) -> Option<&'static Routine> {
    let routines = match (op, signed) {
        (Binary::Add, _) => [
            routine!(vector |a: u32, b: u32| -> u32 { a.wrapping_add(b) }),
            routine!(vector |a: Halves, b: Halves| -> Halves { add(a, b) }),
        ],
        (Binary::Sub, _) => both!(vector scalar T = u32 u64, |a: T, b: T| a.wrapping_sub(b)),
        (Binary::Mul, _) => both!(vector scalar T = u32 u64, |a: T, b: T| a.wrapping_mul(b)),
        (Binary::MulHigh, false) if !wide => {
            [routine!(vector |a: u32, b: u32| -> u32 { (u64::from(a).wrapping_mul(b.into()) >> 32) as u32 }); 2]
        }
        (Binary::MulHigh, true) if !wide => {
            [routine!(vector |a: i32, b: i32| -> i32 { (i64::from(a).wrapping_mul(b.into()) >> 32) as i32 }); 2]
        }
        (Binary::Min, false) => both!(vector scalar T = u32 u64, |a: T, b: T| a.min(b)),
        (Binary::Min, true) => both!(vector scalar T = i32 i64, |a: T, b: T| a.min(b)),
        (Binary::Max, false) => both!(vector scalar T = u32 u64, |a: T, b: T| a.max(b)),
        (Binary::Max, true) => both!(vector scalar T = i32 i64, |a: T, b: T| a.max(b)),
        (Binary::AbsDiff, false) => both!(scalar scalar T = u32 u64, |a: T, b: T| a.abs_diff(b)),
        (Binary::AbsDiff, true) => both!(scalar scalar T = i32 i64, |a: T, b: T| a.wrapping_sub(b).wrapping_abs()),
        (Binary::And, _) => [AND, routine!(scalar |a: u64, b: u64| -> u64 { a & b })],
        (Binary::Xor, _) => [XOR, routine!(scalar |a: u64, b: u64| -> u64 { a ^ b })],
        (Binary::Or, _) => both!(vector scalar T = u32 u64, |a: T, b: T| a | b),
        (Binary::AndNot, _) => both!(scalar scalar T = u32 u64, |a: T, b: T| a & !b),
        (Binary::OrNot, _) => both!(scalar scalar T = u32 u64, |a: T, b: T| a | !b),
        (Binary::Nand, _) => both!(scalar scalar T = u32 u64, |a: T, b: T| !(a & b)),
        (Binary::Nor, _) => both!(scalar scalar T = u32 u64, |a: T, b: T| !(a | b)),
        (Binary::Xnor, _) => both!(vector scalar T = u32 u64, |a: T, b: T| !(a ^ b)),
        (Binary::Shl, _) => both!(vector vector T = u32 u64, |a: T, b: u32| a.wrapping_shl(b)),
        (Binary::Shr, false) => both!(vector vector T = u32 u64, |a: T, b: u32| a.wrapping_shr(b)),
        (Binary::Shr, true) => SHIFT_RIGHT_SIGNED,
        (Binary::SetBit, _) => both!(scalar scalar T = u32 u64, |a: T, b: u32| a | T::wrapping_shl(1, b)),
        (Binary::ClearBit, _) => both!(scalar scalar T = u32 u64, |a: T, b: u32| a & !T::wrapping_shl(1, b)),
        (Binary::BitMask, _) => {
            both!(scalar scalar T = u32 u64, |a: u32, b: u32| (!T::MAX.wrapping_shl(a)).wrapping_shl(b))
        }
        (Binary::CountOnes, _) => {
            both!(vector scalar T = u32 u64, |a: T, b: T| b.wrapping_add(T::from(a.count_ones())))
        }
        _ => return None,
    };
    Some(routines[usize::from(wide)])
}

fn unary_routine(op: Unary, wide: bool) -> Option<&'static Routine> {
    let routines = match op {
        Unary::Not => both!(vector scalar T = u32 u64, |a: T| !a),
        Unary::Abs => both!(scalar scalar T = i32 i64, |a: T| a.wrapping_abs()),
        Unary::ReverseBits => both!(vector scalar T = u32 u64, |a: T| a.reverse_bits()),
        Unary::CountZeros => both!(scalar scalar T = u32 u64, |a: T| T::from(a.count_zeros())),
        Unary::LeadingZeros => both!(vector scalar T = u32 u64, |a: T| pick(a == 0, !0, T::from(a.leading_zeros()))),
        Unary::TrailingZeros => both!(vector scalar T = u32 u64, |a: T| pick(a == 0, !0, T::from(a.trailing_zeros()))),
        Unary::TrailingOnes => both!(scalar scalar T = u32 u64, |a: T| pick(a == !0, !0, T::from(a.trailing_ones()))),
        Unary::LeadingSigns => both!(vector scalar T = i32 i64, |a: T| {
            let changes = a ^ a >> (T::BITS - 1);
            pick(changes == 0, !0, changes.leading_zeros() as T)
        }),
        Unary::WholeQuads => {
            both!(scalar scalar T = u32 u64, |a: T| ((a | a >> 1 | a >> 2 | a >> 3) & (T::MAX / 15)) * 15)
        }
        Unary::QuadMask => {
            both!(scalar scalar T = u32 u64, |a: T| {
                (0..T::BITS / 4).map(|at| T::from(a >> (4 * at) & 15 != 0) << at).sum()
            })
        }
        Unary::DoubleBits => {
            [routine!(scalar |a: u64| -> u64 { (0..32).map(|at| ((a >> at & 1) * 3) << (2 * at)).sum() }); 2]
        }
        _ => return None,
    };
    Some(routines[usize::from(wide)])
}

/// The chains that compilers use all the time, as one step.
fn fused_routine(first: Binary, second: Binary, wide: bool, small_count: bool) -> Option<&'static Routine> {
    use Binary::{Add, And, Mul, Or, Shl};
    Some(match (first, second, wide) {
        (Mul, Add, false) => routine!(vector |a: u32, b: u32, c: u32| -> u32 { a.wrapping_mul(b).wrapping_add(c) }),
        (Add, Add, false) => routine!(vector |a: u32, b: u32, c: u32| -> u32 { a.wrapping_add(b).wrapping_add(c) }),
        (Add, Shl, false) => routine!(vector |a: u32, b: u32, c: u32| -> u32 { a.wrapping_add(b).wrapping_shl(c) }),
        (Shl, Add, false) => routine!(vector |a: u32, b: u32, c: u32| -> u32 { a.wrapping_shl(b).wrapping_add(c) }),
        (Shl, Or, false) => routine!(vector |a: u32, b: u32, c: u32| -> u32 { a.wrapping_shl(b) | c }),
        (And, Or, false) => routine!(vector |a: u32, b: u32, c: u32| -> u32 { a & b | c }),
        (Shl, Add, true) if small_count => {
            routine!(vector |a: Halves, b: u32, c: Halves| -> Halves { add(shift_within_dword(a, b), c) })
        }
        _ => return None,
    })
}

/// The routines with a carry or overflow flag that are worth a step of their own.
fn flagged_routine(alu: &Alu) -> Option<&'static Routine> {
    let factors = |ty| alu.src[..2].iter().all(|source| source.ty() == ty);
    Some(match (alu.op, alu.ty.bits(), alu.flag) {
        (Op::Binary(Binary::Add), 32, Flag::Carry) if alu.src[2].is_none() => {
            routine!(vector |a: u32, b: u32| -> (u32, bool) { (a.wrapping_add(b), a.wrapping_add(b) < a) })
        }
        (Op::Binary(Binary::Add), 32, Flag::None) if alu.src[2].is_some() => {
            routine!(vector |a: u32, b: u32, c: bool| -> u32 { a.wrapping_add(b).wrapping_add(c.into()) })
        }
        (Op::Binary(Binary::Add), 32, Flag::Carry) => routine!(vector |a: u32, b: u32, c: bool| -> (u32, bool) {
            let sum = a.wrapping_add(b).wrapping_add(c.into());
            (sum, ((a & b) | ((a | b) & !sum)) >> 31 != 0)
        }),
        (Op::Binary(Binary::Sub), 32, Flag::Carry | Flag::None) if alu.flag == Flag::Carry || alu.src[2].is_some() => {
            routine!(vector |a: u32, b: u32, c: bool| -> (u32, bool) {
                let difference = a.wrapping_sub(b).wrapping_sub(c.into());
                (difference, ((!a & b) | ((!a | b) & difference)) >> 31 != 0)
            })
        }
        (Op::Binary(Binary::Add), 32, Flag::Overflow) if alu.src[2].is_none() => {
            routine!(scalar |a: i32, b: i32| -> (i32, bool) { a.overflowing_add(b) })
        }
        (Op::Binary(Binary::Sub), 32, Flag::Overflow) if alu.src[2].is_none() => {
            routine!(scalar |a: i32, b: i32| -> (i32, bool) { a.overflowing_sub(b) })
        }
        (Op::Chain(Binary::Mul, Binary::Add), 64, Flag::Carry) if factors(Type::U32) && alu.flag_dst.is_some() => {
            routine!(vector |a: u32, b: u32, c: u64| -> (u64, bool) {
                let sum = u64::from(a).wrapping_mul(b.into()).wrapping_add(c);
                (sum, sum < c)
            })
        }
        (Op::Chain(Binary::Mul, Binary::Add), 64, Flag::Carry | Flag::None) if factors(Type::U32) => {
            routine!(vector |a: u32, b: u32, c: u64| -> u64 { u64::from(a).wrapping_mul(b.into()).wrapping_add(c) })
        }
        (Op::Chain(Binary::Mul, Binary::Add), 64, Flag::Carry | Flag::None) if factors(Type::I32) => {
            routine!(vector |a: i32, b: i32, c: i64| -> (i64, bool) {
                let product = i64::from(a).wrapping_mul(b.into());
                let sum = product.wrapping_add(c);
                (sum, (product & c) | ((product | c) & !sum) < 0)
            })
        }
        _ => return None,
    })
}

/// The least and the greatest value of an integer type.
pub(super) fn limits(ty: Type) -> (i128, i128) {
    let least = if ty.is_signed() { -1 << (ty.bits() - 1) } else { 0 };
    (least, least + (1 << ty.bits()) - 1)
}

/// The low `bits` bits as a number.
pub(super) fn number(value: u64, bits: u32, signed: bool) -> i128 {
    let top = value << (64 - bits);
    if signed { (top as i64 >> (64 - bits)).into() } else { (top >> (64 - bits)).into() }
}

/// The exact value of an operation that can overflow.
fn exact(op: Binary) -> Option<fn(i128, i128) -> i128> {
    Some(match op {
        Binary::Add => i128::wrapping_add,
        Binary::Sub => i128::wrapping_sub,
        Binary::Mul => i128::wrapping_mul,
        Binary::AbsDiff => |a, b| (a - b).abs(),
        Binary::Shl => |a, b| a << (b & 31),
        _ => return None,
    })
}

impl Lowering {
    pub(super) fn integer(&mut self, alu: &Alu, sources: [Value; 4]) -> Option<Outputs> {
        let [a, b, c, _] = sources;
        let (ty, wide) = (alu.ty, alu.ty.bits() == 64);
        let carries = matches!(alu.op, Op::Binary(_)) && alu.src[2].is_some();
        if let Some(routine) = flagged_routine(alu).filter(|_| !alu.clamp) {
            return Some(self.apply_flagged(routine, &[a, b, c]));
        }
        if (alu.clamp || carries || matches!(alu.flag, Flag::Carry | Flag::Overflow))
            && let Some(outputs) = self.exactly(alu, [a, b, c])
        {
            return Some(outputs);
        }
        let routine = match alu.op {
            Op::Binary(op) => return plain(self.binary(op, ty, a, b)?),
            Op::Chain(Binary::Shl, second) if b == Value::ZERO => return plain(self.binary(second, ty, a, c)?),
            Op::Chain(first, second) => match fused_routine(first, second, wide, is_small_count(b)) {
                Some(routine) if ty.bits() >= 32 || first == Binary::Mul => routine,
                _ => {
                    let partial = self.binary(first, ty, a, b)?;
                    let partial = self.field(partial, 0, ty);
                    return plain(self.binary(second, ty, partial, c)?);
                }
            },
            Op::Median => {
                let (low, high) = (self.binary(Binary::Min, ty, a, b)?, self.binary(Binary::Max, ty, a, b)?);
                let high = self.binary(Binary::Min, ty, high, c)?;
                return plain(self.binary(Binary::Max, ty, low, high)?);
            }
            Op::Unary(op) => unary_routine(op, wide)?,
            Op::TestBit(value) => {
                let wide_routine = routine!(scalar |a: u64, b: u32| -> bool { a.wrapping_shr(b) & 1 != 0 });
                let routine = routine!(scalar |a: u32, b: u32| -> bool { a.wrapping_shr(b) & 1 != 0 });
                let set = self.apply(if wide { wide_routine } else { routine }, &[a, b]);
                self.steps.last_mut()?.invert = !value;
                return plain(set);
            }
            Op::Extract => self.extraction(ty),
            Op::Insert => routine!(vector |a: u32, b: u32, c: u32| -> u32 { a & b | !a & c }),
            Op::Truth(table) => {
                return plain(self.rare(&[a, b, c], move |[a, b, c, _]| {
                    let term =
                        |row: u8| pick(row & 4 == 0, !a, a) & pick(row & 2 == 0, !b, b) & pick(row & 1 == 0, !c, c);
                    (0..8).filter(|row| table >> row & 1 != 0).fold(0, |bits, row| bits | term(row))
                }));
            }
            Op::AlignBit => {
                routine!(vector |a: u32, b: u32, c: u32| -> u32 { (a << 1).wrapping_shl(!c) | b.wrapping_shr(c) })
            }
            Op::AlignByte => {
                routine!(scalar |a: u32, b: u32, c: u32| -> u32 {
                    ((u64::from(a) << 32 | u64::from(b)) >> (c % 4 * 8)) as u32
                })
            }
            Op::PermuteBytes => routine!(vector |a: u32, b: u32, c: u32| -> u32 {
                let low = chosen_byte(a, b, c) | chosen_byte(a, b, c >> 8) << 8;
                low | chosen_byte(a, b, c >> 16) << 16 | chosen_byte(a, b, c >> 24) << 24
            }),
            Op::AverageBytes => routine!(scalar |a: u32, b: u32, c: u32| -> u32 {
                [0, 8, 16, 24].map(|at| (((a >> at & 0xff) + (b >> at & 0xff) + (c >> at & 1)) / 2) << at).iter().sum()
            }),
            Op::CountLanesBelow(high) => {
                let lane = Value::new(Word::vector(row_of(vector::LANE, self.halves)), Word::ZERO);
                let routine = routine!(vector |a: u32, b: u32, lane: i32, first: i32| -> u32 {
                    let below = lane.wrapping_sub(first).max(0) as u32;
                    b.wrapping_add((a & pick(below > 31, !0, !u32::MAX.wrapping_shl(below))).count_ones())
                });
                return plain(self.apply(routine, &[a, b, lane, Value::word(32 * u32::from(high))]));
            }
            _ => return None,
        };
        plain(self.apply(routine, &[a, b, c][..routine.sources.len()]))
    }

    pub(super) fn binary(&mut self, op: Binary, ty: Type, a: Value, mut b: Value) -> Option<Value> {
        if ty.bits() < 32 && matches!(op, Binary::Shl | Binary::Shr) {
            b = self.apply(AND, &[b, Value::word(ty.bits() - 1)]);
        }
        if op == Binary::Shl && ty.bits() == 64 && self.vector && is_small_count(b) {
            return Some(
                self.apply(routine!(vector |a: Halves, b: u32| -> Halves { shift_within_dword(a, b) }), &[a, b]),
            );
        }
        Some(self.apply(binary_routine(op, ty.bits() == 64, ty.is_signed())?, &[a, b]))
    }

    fn extraction(&self, ty: Type) -> &'static Routine {
        macro_rules! scalar {
            ($small:ident $large:ident) => {
                both!(scalar scalar T = $small $large, |a: T, b: u32, c: u32| {
                    let unused = T::BITS - (c % 128).min(T::BITS);
                    if unused == T::BITS { 0 } else { a.wrapping_shr(b) << unused >> unused }
                })[usize::from(ty.bits() == 64)]
            };
        }
        macro_rules! vector {
            ($ty:ty) => {
                routine!(vector |a: $ty, b: u32, c: u32| -> $ty {
                    let unused = c.wrapping_neg();
                    pick(c & 31 == 0, 0, a.wrapping_shr(b).wrapping_shl(unused).wrapping_shr(unused))
                })
            };
        }
        match (self.vector, ty.is_signed()) {
            (false, false) => scalar!(u32 u64),
            (false, true) => scalar!(i32 i64),
            (true, false) => vector!(u32),
            (true, true) => vector!(i32),
        }
    }

    /// Saturation, carries and overflow, from the exact result. Operations that cannot overflow give `None`.
    fn exactly(&mut self, alu: &Alu, sources: [Value; 3]) -> Option<Outputs> {
        let (first, second) = match alu.op {
            Op::Binary(op @ (Binary::Add | Binary::Sub)) => (exact(op)?, exact(op)?),
            Op::Binary(Binary::Mul) => (exact(Binary::Mul)?, exact(Binary::Add)?),
            Op::Chain(first, second) => (exact(first)?, exact(second)?),
            _ => return None,
        };
        let Alu { ty, clamp, flag, .. } = *alu;
        let signed = flag == Flag::Overflow || (ty.is_signed() && (flag != Flag::Carry || ty.bits() == 64));
        let function = move |sources: [u64; 4]| {
            let [a, b, c, _] = sources.map(|source| number(source, ty.bits(), signed));
            let (value, (least, greatest)) = (second(first(a, b), c), limits(ty));
            let wrapped = number(value as u64, ty.bits(), signed);
            let flagged = if signed && flag == Flag::Carry { value < 0 } else { value != wrapped };
            (if clamp { value.clamp(least, greatest) } else { value } as u64, flagged)
        };
        Some(self.lane_by_lane(&sources, width_of(ty), true, Box::new(function)))
    }
}

fn is_small_count(count: Value) -> bool {
    count.as_constant().is_some_and(|count| count < 32)
}

#[inline(always)]
fn add(a: Halves, b: Halves) -> Halves {
    let (low, carry) = (a.0.wrapping_add(b.0), a.0.wrapping_add(b.0) < a.0);
    Halves(low, a.1.wrapping_add(b.1).wrapping_add(carry.into()))
}

#[inline(always)]
fn shift_within_dword(a: Halves, count: u32) -> Halves {
    Halves(a.0.wrapping_shl(count), a.1.wrapping_shl(count) | (a.0 >> 1).wrapping_shr(!count))
}

fn plain(result: Value) -> Option<Outputs> {
    Some(Outputs { result, flag: Value::ZERO })
}

/// The byte of `high << 32 | low` that the low byte of `selector` asks for.
#[inline(always)]
fn chosen_byte(high: u32, low: u32, selector: u32) -> u32 {
    let selector = selector & 0xff;
    let byte = pick(selector & 4 == 0, low, high) >> (selector % 4 * 8);
    let sign = (pick(selector & 2 == 0, low, high) << pick(selector & 1 == 0, 16, 0)) as i32 >> 31;
    pick(selector < 8, byte, pick(selector < 12, sign as u32, pick(selector == 12, 0, !0))) & 0xff
}
