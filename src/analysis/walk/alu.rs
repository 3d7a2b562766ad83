//! What arithmetic instructions compute. Integers get formulas; floats get none.

use super::Walker;
use crate::analysis::graph::{Atom, Flags, FloatOperand, FloatTest, Node, Op, Pred, Stage, Test, Value};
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

    /// Writes the result and the flag.
    fn commit(&mut self, alu: &Alu, [result, flag]: [Output; 2]) {
        let exec = if alu.vector { self.exec() } else { Pred::TRUE };
        for (dst, output) in [(alu.dst, result), (alu.flag_dst, flag)] {
            let Some(regs) = dst.regs() else { continue };
            if alu.dpp.is_none() || !regs.first.is_vector() {
                self.write_output(dst, output, alu.vector, exec);
                continue;
            }
            // With a lane pattern, a lane whose source is missing keeps what it had.
            let known = self.known(true);
            let old = [0, regs.count - 1].map(|index| self.dword(dst, index, known));
            self.write_output(dst, output, alu.vector, exec);
            for (reg, old) in regs.iter().zip(old) {
                let new = self.read(reg, known);
                let value = self.graph.either(new, old, true);
                self.write_dword(reg, value);
            }
        }
    }

    #[inline]
    fn write_output(&mut self, dst: Operand, output: Output, vector: bool, exec: Pred) {
        let Some(regs) = dst.regs() else { return };
        match output {
            Output::Value(value) if dst.ty() == Type::Mask => {
                let set = self.graph.truth(value);
                self.write_condition(dst, set, exec);
            }
            Output::Value(value) => self.write(dst, value),
            Output::Condition(pred) => self.write_condition(dst, pred, exec),
            Output::Dwords(dwords) if exec == Pred::TRUE => {
                for (reg, value) in regs.iter().zip(dwords) {
                    let cell = self.cell(reg);
                    self.set(cell, value);
                }
            }
            Output::Dwords(dwords) => {
                for (reg, value) in regs.iter().zip(dwords) {
                    self.write_dword(reg, value);
                }
            }
            Output::Unknown if dst.ty() == Type::Mask || dst.is_plain() => {
                for reg in regs.iter() {
                    let value = self.graph.opaque(reg.is_vector(), u32::MAX);
                    self.write_dword(reg, value);
                }
            }
            Output::Unknown => {
                let value = self.graph.opaque(vector, u32::MAX);
                self.write(dst, value);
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
            isa::Op::Class => return Output::Condition(self.float_test(alu, None, known)),
            isa::Op::Lanes(lanes) => return self.across_lanes(alu, lanes, known),
            isa::Op::NextAddress => self.graph.image(next),
            isa::Op::Mov if keeps_bits && a.is_plain() && alu.dst.is_plain() && a.dwords() == alu.dst.dwords() => {
                return Output::Dwords([0, 1].map(|index| self.copy(a, index, alu.vector, known)));
            }
            isa::Op::Mov if keeps_bits => self.source_as(a, ty, known),
            isa::Op::Select if keeps_bits && (!ty.is_float() || b.ty() == a.ty()) => {
                let cond = self.condition(c, known);
                let [no, yes] = self.sources(alu, known);
                if self.graph.is_wide(yes) {
                    let lows = [yes, no].map(|arm| self.graph.low(arm));
                    let highs = [yes, no].map(|arm| self.graph.high(arm));
                    return Output::Dwords([lows, highs].map(|[yes, no]| self.graph.select(cond, yes, no)));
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
            _ if alu.clamp => return self.without_formula(alu, known),
            _ => {
                let formula = self.mask_logic(alu, known).or_else(|| self.integer(alu, known));
                return formula.unwrap_or_else(|| self.without_formula(alu, known));
            }
        })
    }

    /// One dword of a move. If all lanes are active, the cell is copied whole, with the scalars that are spilled in it.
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

    /// A result of which it is only known that it depends on all sources.
    fn without_formula(&mut self, alu: &Alu, known: Pred) -> Output {
        let inputs = alu.src.map(|src| self.source(src, known));
        let low = self.graph.mix(&inputs, alu.vector, u32::MAX);
        if alu.dst.dwords() < 2 {
            return Output::Value(low);
        }
        Output::Dwords([low, self.graph.mix(&inputs, alu.vector, u32::MAX)])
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
        if is_private && alu.dst.dwords() <= 2 { self.without_formula(alu, known) } else { self.reciprocal(alu, known) }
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
            return self.float_test(alu, Some(relation), known).signed(ordered);
        }
        let [a, b] = self.sources(alu, known);
        let less = Test::less(alu.ty.is_signed());
        let outcomes = relation - Relation::UNORDERED;
        // A test for two outcomes is the negation of a test for the third.
        let single = outcomes.bits().count_ones() < 2;
        let tested = if single { outcomes } else { outcomes.complement() - Relation::UNORDERED };
        let pred = match tested {
            Relation::LESS => self.graph.compare(less, a, b),
            Relation::GREATER => self.graph.compare(less, b, a),
            Relation::EQUAL => self.graph.compare(Test::Equal, a, b),
            _ => Pred::FALSE,
        };
        pred.signed(single)
    }

    /// A comparison of floats or, without a relation, a test of a float's class.
    fn float_test(&mut self, alu: &Alu, relation: Option<Relation>, known: Pred) -> Pred {
        if alu.dpp.is_some() {
            return self.graph.free_atom();
        }
        let sources = [alu.src[0], alu.src[1]];
        let operands =
            sources.map(|it| FloatOperand { ty: it.ty(), shift: it.shift() as u8, abs: it.abs(), neg: it.neg() });
        let [a, b] = sources.map(|source| self.fetch(source, known));
        self.graph.atom_on(Atom::Float(FloatTest { relation, operands }, a, b), a, b)
    }
}
