//! Accesses to global memory through a buffer descriptor: their addresses, and the range check as a condition.
//!
//! AMD's manuals and its hardware do not agree on every detail of that check. So an access may happen if any reading
//! lets it through, and surely happens only if all do.

use super::Walker;
use crate::analysis::graph::{Node, Op, Pred, Test, Value};
use crate::code::Processor;
use crate::isa::{Access, Memory};

/// How many nested choices of an offset the range check looks through.
const CHOICE_DEPTH: u32 = 4;

/// What a descriptor's last dword and the processor say of an access.
#[derive(Clone, Copy)]
struct Rules {
    /// The bits of the second dword that turn swizzling on.
    swizzle: u32,
    check: RangeCheck,
    /// Whether the descriptor has a format and the type of a buffer. If not, stores are dropped.
    is_bound: bool,
}

/// What the number of records limits.
#[derive(Clone, Copy, PartialEq, Eq)]
enum RangeCheck {
    /// Nothing that is relied on.
    None,
    Index,
    /// The index, unless the stride is zero.
    StridedIndex,
    /// The byte offset. Whether the scalar offset counts is in doubt.
    Offset,
    /// The sum of the byte offset and the scalar offset.
    BothOffsets,
}

impl Rules {
    /// There are none if the lane's number goes into the address, or the stride is scaled.
    fn of(last: u32, processor: Processor, memory: &Memory) -> Option<Self> {
        let field = |lowest: u32, width: u32| last >> lowest & ((1 << width) - 1);
        let adds_lane = field(23, 1) != 0;
        let scales_stride = processor.major >= 12 && field(18, 2) != 0;
        if adds_lane || scales_stride {
            return None;
        }
        let is_gfx9 = processor.major == 9;
        let check = match field(28, 2) {
            _ if memory.scalar => RangeCheck::None,
            _ if is_gfx9 && memory.index.is_some() => RangeCheck::StridedIndex,
            _ if is_gfx9 => RangeCheck::Offset,
            0 | 1 => RangeCheck::Index,
            3 if memory.index.is_none() => RangeCheck::BothOffsets,
            _ => RangeCheck::None,
        };
        let format = if is_gfx9 { field(15, 4) } else { field(12, 6) };
        let swizzle = if processor.major >= 11 { 3 << 30 } else { 1 << 31 };
        Some(Self { swizzle, check, is_bound: format != 0 && field(30, 2) == 0 })
    }
}

impl Walker<'_> {
    /// The flat address of an access, and the condition under which a lane that meets `known` makes it.
    pub(super) fn through_descriptor(&mut self, memory: &Memory, known: Pred) -> (Value, Pred) {
        let [low, high, records, last] = [0, 1, 2, 3].map(|index| self.dword(memory.base, index, known));
        let [lane, scalar, index] =
            [memory.lane_offset, memory.scalar_offset, memory.index].map(|operand| self.dword(operand, 0, known));
        let processor = self.image.target().processor;
        let graph = &mut self.graph;
        let base_high = graph.with_const(Op::And, high, 0xffff);
        let base = graph.pair(low, base_high);
        let Some(rules) = graph.as_const(last).and_then(|last| Rules::of(last as u32, processor, memory)) else {
            let anywhere = self.unknown_offset();
            return (self.graph.add(base, anywhere), known);
        };
        let swizzle = graph.with_const(Op::And, high, rules.swizzle.into());
        let mut linear = !graph.truth(swizzle);
        let stride = if memory.index.is_some() { graph.extract(high, 16, 14, false) } else { Value::ZERO };
        let in_range = match rules.check {
            RangeCheck::None => Pred::TRUE,
            RangeCheck::Index => graph.compare(Test::LessUnsigned, index, records),
            RangeCheck::StridedIndex => {
                let below = graph.compare(Test::LessUnsigned, index, records);
                let strided = graph.truth(stride);
                graph.or(below, !strided)
            }
            RangeCheck::Offset => self.is_below(lane, memory.offset, records, CHOICE_DEPTH),
            RangeCheck::BothOffsets => {
                let room = graph.binary(Op::Sub, records, scalar);
                self.is_below(lane, memory.offset, room, CHOICE_DEPTH)
            }
        };

        let graph = &mut self.graph;
        let passed = graph.and(known, in_range);
        let lane = graph.under(lane, passed);
        let in_record = graph.with_const(Op::Add, lane, memory.offset as u64);
        let [in_record, scalar_offset, index, stride] =
            [in_record, scalar, index, stride].map(|it| graph.extend(it, false));
        let record = graph.binary(Op::Mul, index, stride);
        let in_buffer = graph.add(record, in_record);
        if memory.index.is_some() {
            // The manuals do not say in how many bits a record's place is computed.
            let limit = graph.number(1 << 32, true);
            let fits = graph.compare(Test::LessUnsigned, in_buffer, limit);
            linear = graph.and(linear, fits);
        }
        let mut offset = graph.add(in_buffer, scalar_offset);
        if linear != Pred::TRUE {
            let anywhere = self.unknown_offset();
            offset = self.graph.select(linear, offset, anywhere);
        }

        let mut happens = in_range;
        if memory.access == Access::Store {
            let is_raw = rules.is_bound && matches!(rules.check, RangeCheck::Offset | RangeCheck::BothOffsets);
            let surely = if is_raw { self.ends_within(memory, [lane, scalar], records) } else { Pred::FALSE };
            let perhaps = self.graph.free_atom();
            let let_through = self.graph.or(surely, perhaps);
            happens = self.graph.and(happens, let_through);
        }
        let happens = self.graph.or(happens, !linear);
        (self.graph.add(base, offset), self.graph.and(known, happens))
    }

    fn unknown_offset(&mut self) -> Value {
        let low = self.graph.opaque(true, u32::MAX);
        let high = self.graph.opaque(true, u32::MAX);
        self.graph.pair(low, high)
    }

    /// That `lane + immediate < limit`. Code turns a lane off by choosing a huge offset for it, and this recovers the
    /// condition of that choice.
    fn is_below(&mut self, lane: Value, immediate: i32, limit: Value, depth: u32) -> Pred {
        if let Node::Select(cond, yes, no) = self.graph.node(lane)
            && self.graph.as_const(yes).or(self.graph.as_const(no)).is_some()
            && depth > 0
        {
            let [yes, no] = [yes, no].map(|arm| self.is_below(arm, immediate, limit, depth - 1));
            return self.graph.choose(cond, yes, no);
        }
        let offset = self.graph.with_const(Op::Add, lane, immediate as u64);
        self.graph.compare(Test::LessUnsigned, offset, limit)
    }

    /// That all of an access lies in the first `size` bytes, if every offset counts and no sum wraps.
    fn ends_within(&mut self, memory: &Memory, offsets: [Value; 2], size: Value) -> Pred {
        let [lane, scalar] = offsets.map(|offset| self.graph.extend(offset, false));
        let start = self.graph.add(lane, scalar);
        let end = self.graph.with_const(Op::Add, start, u64::from(memory.offset as u32) + u64::from(memory.bytes));
        let size = self.graph.extend(size, false);
        !self.graph.compare(Test::LessUnsigned, size, end)
    }
}
