//! What arithmetic instructions compute. Integers get formulas; floats get none.

use super::Walker;
use crate::analysis::graph::{Atom, Flags, Node, Op, Pred, Stage, Test, Value};
use crate::isa::{
    self, Alu, Binary, Flag, HardwareField, HardwareRegister, Operand, Pair, Place, Relation, Type, Unary,
};

/// The float just below 2³², by which compilers scale a reciprocal to divide integers.
const RECIPROCAL_SCALE: u64 = 0x4f7f_fffe;

/// What an instruction leaves in a destination.
#[derive(Clone, Copy)]
pub(super) enum Output {
    Value(Value),
    /// The low and the high dword, or what a cell holds as a whole.
    Dwords([Value; 2]),
    Condition(Pred),
    /// Bits that hold no address.
    Unknown,
}

impl Walker<'_> {
    /// Does one computation, unless it is unknown.
    #[inline]
    pub(super) fn compute(&mut self, alu: &Alu, next: u64) -> Option<()> {
        if self.indexing.is_some() && alu.vector {
            return self.move_in_indexing_mode(alu);
        }
        let is_vector = |source: Operand| source.regs().is_some_and(|regs| regs.first.is_vector());
        match alu.op {
            // These can be encoded with a vector register in place of a scalar, which has no defined meaning.
            isa::Op::Lanes(isa::Lanes::Read | isa::Lanes::Write) if is_vector(alu.src[1]) => return None,
            isa::Op::Lanes(isa::Lanes::Write) if is_vector(alu.src[0]) => return None,
            isa::Op::MovIndexed(which) => self.move_indexed(alu, which),
            isa::Op::Lanes(isa::Lanes::Write) => self.write_lane(alu),
            _ => {
                let outputs = self.evaluate(alu, next);
                self.commit(alu, outputs);
            }
        }
        Some(())
    }

    pub(super) fn compute_pair(&mut self, pair: &Pair, next: u64) -> Option<()> {
        let halves = pair.halves();
        if self.indexing.is_some() && halves[0].vector {
            return None;
        }
        let outputs = [self.evaluate(&halves[0], next), self.evaluate(&halves[1], next)];
        self.commit(&halves[0], outputs[0]);
        self.commit(&halves[1], outputs[1]);
        Some(())
    }

    pub(super) fn get_register(&mut self, field: HardwareField, dst: Operand) {
        let value = match field {
            HardwareField { register: HardwareRegister::MemoryBases, offset: 16, width: 16 } => {
                self.graph.with_const(Op::Shr, Value::SHARED_APERTURE, 16)
            }
            HardwareField { register: HardwareRegister::MemoryBases, offset, width } => {
                let private = self.private_aperture();
                if (offset, width) == (0, 16) {
                    self.graph.with_const(Op::Shr, private, 16)
                } else {
                    self.graph.mix(&[private], false, u32::MAX)
                }
            }
            HardwareField { register: HardwareRegister::Cluster, offset: 6, width: 4 }
                if let Some(constants) = self.wave_constants =>
            {
                constants.cluster
            }
            _ => self.graph.opaque(false, u32::MAX),
        };
        self.write(dst, value);
    }

    fn commit(&mut self, alu: &Alu, [result, flag]: [Output; 2]) {
        let exec = if alu.vector { self.exec() } else { Pred::TRUE };
        for (dst, output) in [(alu.dst, result), (alu.flag_dst, flag)] {
            let Some(regs) = dst.regs() else { continue };
            let old = alu.dpp.filter(|_| regs.first.is_vector()).map(|_| {
                let known = self.known(true);
                [0, regs.count - 1].map(|index| self.dword(dst, index, known))
            });
            match output {
                Output::Value(value) if dst.ty() == Type::Mask => {
                    let set = self.graph.truth(value);
                    self.write_condition(dst, set, exec);
                }
                Output::Value(value) => self.write(dst, value),
                Output::Condition(pred) => self.write_condition(dst, pred, exec),
                Output::Dwords(dwords) if exec == Pred::TRUE => regs.iter().zip(dwords).for_each(|(reg, value)| {
                    let cell = self.cell(reg);
                    self.set(cell, value);
                }),
                Output::Dwords(dwords) => regs.iter().zip(dwords).for_each(|(reg, value)| self.write_dword(reg, value)),
                Output::Unknown if dst.ty() == Type::Mask || dst.is_plain() => regs.iter().for_each(|reg| {
                    let value = self.graph.opaque(reg.is_vector(), u32::MAX);
                    self.write_dword(reg, value);
                }),
                Output::Unknown => {
                    let value = self.graph.opaque(alu.vector, u32::MAX);
                    self.write(dst, value);
                }
            }
            // A lane whose source is missing keeps what it had.
            for (reg, old) in regs.iter().zip(old.into_iter().flatten()) {
                let known = self.known(true);
                let new = self.read(reg, known);
                let value = self.graph.either(new, old, true);
                self.write_dword(reg, value);
            }
        }
    }

    /// The result and the flag.
    fn evaluate(&mut self, alu: &Alu, next: u64) -> [Output; 2] {
        let known = self.known(alu.vector);
        let result = self.result(alu, next, known);
        let flag = match (alu.flag, result) {
            _ if alu.flag_dst.regs().is_none() => Output::Unknown,
            (Flag::NonZero, Output::Condition(_)) => result,
            (Flag::NonZero, Output::Dwords([low, high])) => self.nonzero(low, high),
            (Flag::NonZero, Output::Value(value)) => {
                let high = if self.graph.is_wide(value) { self.graph.high(value) } else { Value::ZERO };
                let low = self.graph.low(value);
                self.nonzero(low, high)
            }
            (Flag::Compare(relation), _) => Output::Condition(self.relate(alu, relation, known)),
            (Flag::Carry, _) => match alu.op {
                isa::Op::Binary(op @ (Binary::Add | Binary::Sub))
                    if alu.src[2].is_none() && alu.ty.bits() == 32 && alu.dpp.is_none() =>
                {
                    let [a, b] = self.sources(alu, known);
                    Output::Condition(self.graph.carry(a, b, op == Binary::Sub))
                }
                _ => Output::Unknown,
            },
            _ => Output::Unknown,
        };
        [result, flag]
    }

    fn nonzero(&mut self, low: Value, high: Value) -> Output {
        let flags = (self.graph.flags(low) | self.graph.flags(high)) & Flags::VARYING | Flags::DATA;
        Output::Value(self.graph.fresh(Node::NonZero(low, high), flags, 1))
    }

    /// The first two sources, in the type of the computation.
    fn sources(&mut self, alu: &Alu, known: Pred) -> [Value; 2] {
        [self.source_as(alu.src[0], alu.ty, known), self.source_as(alu.src[1], alu.ty, known)]
    }

    fn result(&mut self, alu: &Alu, next: u64, known: Pred) -> Output {
        let [a, b, c, _] = alu.src;
        let ty = alu.ty;
        let keeps_bits = !ty.is_float()
            || (!alu.clamp && alu.scale == 0 && [a, alu.dst].iter().all(|it| it.ty().bits() == ty.bits()));
        Output::Value(match alu.op {
            isa::Op::Compare(relation) => return Output::Condition(self.relate(alu, relation, known)),
            isa::Op::Class => return Output::Condition(self.float_test(alu, 0x10, known)),
            isa::Op::Lanes(lanes) => return self.across_lanes(alu, lanes, known),
            isa::Op::NextAddress => self.graph.image(next),
            isa::Op::Mov if keeps_bits && a.is_plain() && alu.dst.is_plain() && a.dwords() == alu.dst.dwords() => {
                return Output::Dwords([0, 1].map(|index| self.copy(a, index, alu.vector, known)));
            }
            isa::Op::Mov if keeps_bits => self.source_as(a, ty, known),
            isa::Op::Select if keeps_bits && (!ty.is_float() || b.ty() == a.ty()) => {
                let (cond, [no, yes]) = (self.condition(c, known), self.sources(alu, known));
                if self.graph.is_wide(yes) {
                    let halves =
                        [(self.graph.low(yes), self.graph.low(no)), (self.graph.high(yes), self.graph.high(no))];
                    return Output::Dwords(halves.map(|(yes, no)| self.graph.select(cond, yes, no)));
                }
                self.workgroup_id(cond, yes, no).unwrap_or_else(|| self.graph.select(cond, yes, no))
            }
            isa::Op::Convert(to, _) if to.is_float() || ty.is_float() => return self.float(alu, known),
            _ if ty.is_float() => return self.float(alu, known),
            isa::Op::Binary(Binary::Sub) if alu.clamp && !ty.is_signed() && c.is_none() => {
                let [a, b] = self.sources(alu, known);
                let larger = self.graph.binary(Op::MaxUnsigned, a, b);
                self.graph.binary(Op::Sub, larger, b)
            }
            _ if alu.clamp => return self.scramble(alu, u32::MAX, known),
            _ => {
                return self
                    .mask_logic(alu, known)
                    .or_else(|| self.integer(alu, known))
                    .unwrap_or_else(|| self.scramble(alu, u32::MAX, known));
            }
        })
    }

    /// One dword of a move. Where all lanes move, spilled scalars move too.
    pub(super) fn copy(&mut self, from: Operand, index: u8, vector: bool, known: Pred) -> Value {
        match from.place() {
            _ if index >= from.dwords() => Value::ZERO,
            Place::Reg(reg) if vector && self.exec() == Pred::TRUE => {
                let cell = self.cell(reg.plus(index.into()));
                self.get(cell)
            }
            _ => self.dword(from, index, known),
        }
    }

    /// A result that depends on all sources, and sets only `bits` of each dword.
    fn scramble(&mut self, alu: &Alu, bits: u32, known: Pred) -> Output {
        let inputs = alu.src.map(|src| self.source(src, known));
        let low = self.graph.mix(&inputs, alu.vector, bits);
        if alu.dst.dwords() < 2 {
            return Output::Value(low);
        }
        Output::Dwords([low, self.graph.mix(&inputs, alu.vector, bits)])
    }

    /// Float arithmetic has no formula, but a pointer can pass through it unharmed: converted, or as a tiny number.
    fn float(&mut self, alu: &Alu, known: Pred) -> Output {
        let wanted = Flags::PRIVATE | if alu.ty.is_float() { Flags::POINTER } else { Flags::TAINTED };
        let mut is_private = false;
        for reg in alu.src.into_iter().filter_map(Operand::regs).flat_map(|regs| regs.iter()) {
            let cell = self.cell(reg);
            if !self.graph.has(self.vector_view(self.get(cell)), wanted) {
                continue;
            }
            let value = self.read(reg, known);
            if self.graph.has(value, wanted) {
                self.trace.float_inputs.push(value);
                is_private |= self.graph.has(value, Flags::PRIVATE);
            }
        }
        if is_private && alu.dst.dwords() <= 2 {
            self.scramble(alu, u32::MAX, known)
        } else {
            self.reciprocal(alu, known)
        }
    }

    /// Follows the float steps of an integer division.
    fn reciprocal(&mut self, alu: &Alu, known: Pred) -> Output {
        let [a, b, ..] = alu.src;
        if alu.clamp || alu.scale != 0 || !a.is_plain() || !alu.dst.is_plain() {
            return Output::Unknown;
        }
        let is_scale = |it: Operand| it.is_plain() && it.place() == Place::Const(RECIPROCAL_SCALE);
        let (input, before, stage) = match (alu.op, alu.ty) {
            (isa::Op::Convert(Type::F32, _), Type::U32) => (a, None, Stage::Float),
            (isa::Op::Unary(Unary::Rcp), Type::F32) => (a, Some(Stage::Float), Stage::Inverse),
            (isa::Op::Binary(Binary::Mul), Type::F32) if is_scale(a) && b.is_plain() => {
                (b, Some(Stage::Inverse), Stage::Scaled)
            }
            (isa::Op::Binary(Binary::Mul), Type::F32) if is_scale(b) => (a, Some(Stage::Inverse), Stage::Scaled),
            (isa::Op::Convert(Type::U32, isa::Rounding::TowardZero), Type::F32) => {
                (a, Some(Stage::Scaled), Stage::Integer)
            }
            _ => return Output::Unknown,
        };
        let input = self.fetch(input, known);
        let divisor = match (before, self.graph.node(input)) {
            (None, _) => input,
            (Some(expected), Node::Reciprocal(found, divisor)) if found == expected => divisor,
            _ => return Output::Unknown,
        };
        Output::Value(self.graph.derived(Node::Reciprocal(stage, divisor), divisor))
    }

    fn relate(&mut self, alu: &Alu, relation: Relation, known: Pred) -> Pred {
        if alu.dpp.is_some() {
            return self.graph.free_atom();
        }
        if alu.ty.is_float() {
            // A test and its opposite share an atom.
            let ordered = !relation.contains(Relation::UNORDERED);
            let relation = if ordered { relation } else { relation.complement() };
            return self.float_test(alu, relation.bits().into(), known).signed(ordered);
        }
        let [a, b] = self.sources(alu, known);
        let less = Test::less(alu.ty.is_signed());
        let outcomes = relation - Relation::UNORDERED;
        let single = outcomes.bits().count_ones() < 2;
        let pred = match if single { outcomes } else { outcomes.complement() - Relation::UNORDERED } {
            Relation::LESS => self.graph.compare(less, a, b),
            Relation::GREATER => self.graph.compare(less, b, a),
            Relation::EQUAL => self.graph.compare(Test::Equal, a, b),
            _ => Pred::FALSE,
        };
        pred.signed(single)
    }

    fn float_test(&mut self, alu: &Alu, kind: u32, known: Pred) -> Pred {
        if alu.dpp.is_some() {
            return self.graph.free_atom();
        }
        let [a, b, ..] = alu.src;
        let reading =
            |it: Operand| (it.ty() as u32) << 4 | it.shift() >> 1 | u32::from(it.abs()) << 1 | u32::from(it.neg());
        let kind = kind | reading(a) << 8 | reading(b) << 20;
        let (a, b) = (self.fetch(a, known), self.fetch(b, known));
        self.graph.atom_on(Atom::Float(kind, a, b), a, b)
    }

    /// A bitwise scalar operation on masks, as one on conditions.
    fn mask_logic(&mut self, alu: &Alu, known: Pred) -> Option<Output> {
        let (op, invert_b, invert) = match alu.op {
            isa::Op::Unary(Unary::Not) => (Op::Or, false, true),
            isa::Op::Binary(binary) => bitwise(binary)?,
            _ => return None,
        };
        if alu.vector || !alu.dst.is_plain() && alu.dst.is_some() {
            return None;
        }
        let count = 1 + u8::from(alu.ty.bits() == 64);
        let mut results = [Value::ZERO; 2];
        for (index, result) in (0..count).zip(&mut results) {
            let [a, b] = [alu.src[0], alu.src[1]].map(|src| self.dword(src, index, known));
            let halves = (self.graph.flags(a) | self.graph.flags(b)) & Flags::MASK;
            if halves.is_empty() && !(self.graph.is_boolean(a) && self.graph.is_boolean(b)) {
                *result = self.bitwise((op, invert_b, invert), a, b);
                continue;
            }
            let upper = if count == 2 { index == 1 } else { halves == Flags::UPPER_MASK };
            let (a, b) = (self.graph.half_bit(a, upper), self.graph.half_bit(b, upper).signed(!invert_b));
            let pred = match op {
                Op::And => self.graph.and(a, b),
                Op::Or => self.graph.or(a, b),
                _ => self.graph.xor(a, b),
            };
            *result = self.graph.mask(pred.signed(!invert), upper);
        }
        Some(Output::Dwords(results))
    }

    fn bitwise(&mut self, (op, invert_b, invert): (Op, bool, bool), a: Value, b: Value) -> Value {
        let b = if invert_b { self.graph.with_const(Op::Xor, b, u64::MAX) } else { b };
        let result = self.graph.binary(op, a, b);
        if invert { self.graph.with_const(Op::Xor, result, u64::MAX) } else { result }
    }

    fn integer(&mut self, alu: &Alu, known: Pred) -> Option<Output> {
        let [a, b, c, _] = alu.src;
        let (ty, signed) = (alu.ty, alu.ty.is_signed());
        let first = self.source_as(a, ty, known);
        Some(Output::Value(match alu.op {
            isa::Op::Convert(to, _) => self.convert(first, signed, to),
            isa::Op::Unary(Unary::Not) => self.graph.with_const(Op::Xor, first, u64::MAX),
            isa::Op::Unary(Unary::Abs) if ty.bits() == 32 => {
                let negated = self.graph.binary(Op::Sub, Value::ZERO, first);
                self.graph.binary(Op::MaxSigned, first, negated)
            }
            isa::Op::Binary(op @ (Binary::Add | Binary::Sub)) if c.is_some() && ty.bits() == 32 => {
                let (second, carry) = (self.source_as(b, ty, known), self.condition(c, known));
                self.with_carry(op == Binary::Sub, first, second, carry)
            }
            isa::Op::Binary(Binary::CountOnes) => {
                let (count, second) = (self.graph.opaque(alu.vector, 2 * ty.bits() - 1), self.source(b, known));
                let second = self.graph.low(second);
                self.graph.add(count, second)
            }
            isa::Op::Binary(op) if c.is_none() => self.operate(op, ty, first, b, known)?,
            isa::Op::Chain(inner, outer) => {
                let partial = self.operate(inner, ty, first, b, known)?;
                let partial = self.convert(partial, signed, ty);
                self.operate(outer, ty, partial, c, known)?
            }
            isa::Op::Median => {
                let [low, high] = [Binary::Min, Binary::Max].map(|op| self.operate(op, ty, first, b, known));
                let capped = self.operate(Binary::Min, ty, high?, c, known)?;
                self.graph.binary(if signed { Op::MaxSigned } else { Op::MaxUnsigned }, low?, capped)
            }
            isa::Op::TestBit(set) => {
                let shifted = self.operate(Binary::Shr, ty, first, b, known)?;
                let bit = self.convert(shifted, false, Type::U32);
                let bit = self.graph.with_const(Op::And, bit, 1);
                return Some(Output::Condition(self.graph.truth(bit).signed(set)));
            }
            isa::Op::Extract => {
                let [shift, width] = [b, c].map(|src| self.source(src, known));
                let shift = self.graph.as_const(shift)? as u32 % ty.bits();
                let width = self.graph.as_const(width)? as u32 % if alu.vector { 32 } else { 128 };
                if ty.bits() == 64 && shift + width > 32 {
                    return None;
                }
                let low = self.graph.low(first);
                let field = self.graph.extract(low, shift, width, signed);
                if ty.bits() == 64 { self.graph.extend(field, signed) } else { field }
            }
            isa::Op::Insert => {
                let [set, clear] = [b, c].map(|src| self.source_as(src, ty, known));
                let (set, clear) =
                    (self.graph.binary(Op::And, first, set), self.bitwise((Op::And, true, false), clear, first));
                self.graph.binary(Op::Or, set, clear)
            }
            isa::Op::AlignBit => {
                let [low, count] = [b, c].map(|src| self.source_as(src, Type::U32, known));
                let (whole, count) = (self.graph.pair(low, first), self.graph.as_const(count)? % 32);
                let raised = self.graph.with_const(Op::Shl, whole, 32 - count);
                self.graph.high(raised)
            }
            isa::Op::CountLanesBelow(_) => {
                let (count, second) =
                    (self.graph.opaque(true, if self.graph.wave64 { 63 } else { 31 }), self.source_as(b, ty, known));
                self.graph.add(count, second)
            }
            _ => return None,
        }))
    }

    /// `a op b` in type `ty`, of which only the low bits count if it is narrower than a dword.
    fn operate(&mut self, op: Binary, ty: Type, a: Value, b: Operand, known: Pred) -> Option<Value> {
        let signed = ty.is_signed();
        if matches!(op, Binary::Shl | Binary::Shr | Binary::SetBit | Binary::ClearBit) {
            let count = self.source_as(b, Type::U32, known);
            let count =
                if ty.bits() < 32 { self.graph.with_const(Op::And, count, u64::from(ty.bits()) - 1) } else { count };
            return Some(match op {
                Binary::Shl => self.graph.binary(Op::Shl, a, count),
                Binary::Shr => self.graph.binary(if signed { Op::Sar } else { Op::Shr }, a, count),
                _ => {
                    let one = self.graph.number(1, ty.bits() == 64);
                    let bit = self.graph.binary(Op::Shl, one, count);
                    self.bitwise(
                        if op == Binary::SetBit { (Op::Or, false, false) } else { (Op::And, true, false) },
                        a,
                        bit,
                    )
                }
            });
        }
        let plain = match op {
            Binary::Add => Op::Add,
            Binary::Sub => Op::Sub,
            Binary::Mul => Op::Mul,
            Binary::Min => [Op::MinUnsigned, Op::MinSigned][usize::from(signed)],
            Binary::Max => [Op::MaxUnsigned, Op::MaxSigned][usize::from(signed)],
            Binary::MulHigh if ty.bits() == 32 => {
                let b = self.source_as(b, ty, known);
                let [a, b] = [a, b].map(|factor| self.graph.extend(factor, signed));
                let product = self.graph.binary(Op::Mul, a, b);
                return Some(self.graph.high(product));
            }
            _ => {
                let (logic, b) = (bitwise(op)?, self.source_as(b, ty, known));
                return Some(self.bitwise(logic, a, b));
            }
        };
        let b = self.source_as(b, ty, known);
        Some(self.graph.binary(plain, a, b))
    }

    /// A sum or difference with a carry, which usually is the high half of a wide one.
    fn with_carry(&mut self, subtract: bool, a: Value, b: Value, carry: Pred) -> Value {
        match (subtract, self.graph.as_atom(carry)) {
            (false, Some(Atom::Carry(x, y))) => self.graph.carried_sum([x, y], [a, b]),
            (true, Some(Atom::Borrow(x, y))) => {
                let (first, second) = (self.graph.pair(x, a), self.graph.pair(y, b));
                let difference = self.graph.binary(Op::Sub, first, second);
                self.graph.high(difference)
            }
            _ => {
                let op = if subtract { Op::Sub } else { Op::Add };
                let (partial, carry) = (self.graph.binary(op, a, b), self.graph.select(carry, Value::ONE, Value::ZERO));
                self.graph.binary(op, partial, carry)
            }
        }
    }
}

/// A bitwise operation as a plain one, and whether its second operand and its result are inverted.
fn bitwise(op: Binary) -> Option<(Op, bool, bool)> {
    Some(match op {
        Binary::And => (Op::And, false, false),
        Binary::Or => (Op::Or, false, false),
        Binary::Xor => (Op::Xor, false, false),
        Binary::AndNot => (Op::And, true, false),
        Binary::OrNot => (Op::Or, true, false),
        Binary::Nand => (Op::And, false, true),
        Binary::Nor => (Op::Or, false, true),
        Binary::Xnor => (Op::Xor, false, true),
        _ => return None,
    })
}
