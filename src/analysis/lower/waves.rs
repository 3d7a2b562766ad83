//! What follows from the way work-items fill waves: in the order of their IDs, with x running fastest.
//!
//! If the width of every workgroup is a multiple of the wave size, no lane is idle, and the work-items of a wave differ
//! only in the low bits of x. Each launch checks that for itself.

use super::{Lowering, View};
use crate::analysis::graph::{Flags, Node, Op, Test, Value};
use crate::analysis::program::{Check, Expr, Measure, TermId};

/// How deeply a value is searched for the IDs that make it differ between lanes.
const DEPTH: u32 = 4;

impl Lowering<'_> {
    /// `whole` in a launch whose rows are made of whole waves, and `otherwise` in any other.
    pub(super) fn if_whole_waves(&mut self, whole: TermId, otherwise: TermId) -> TermId {
        let width = self.push(Expr::Shape(Measure::Block, 0), false);
        let last_width = self.push(Expr::Shape(Measure::Remainder, 0), false);
        let widths = self.binary(Op::Or, width, last_width);
        let left_over = self.with_const(Op::And, widths, self.lane_bits());
        let zero = self.push(Expr::Const(0), false);
        let check = Check { test: Test::Equal, a: left_over, b: zero, holds: true };
        self.push(Expr::Select(check, whole, otherwise), self.program.terms[whole as usize].wide)
    }

    /// `value` as another lane of the wave has it. Code finds the number of its wave this way.
    pub(super) fn in_other_lane(&mut self, value: Value, view: View) -> TermId {
        let any = self.term(value, View::Any);
        let any = self.push(Expr::Hull(any, any), self.graph.is_wide(value));
        if view == View::Any {
            return any;
        }
        let own_x = self.push(Expr::Id(0), false);
        let first_x = self.with_const(Op::And, own_x, u64::from(u32::MAX) - self.lane_bits());
        let any_x = self.push(Expr::AnyId(0), false);
        let lane = self.with_const(Op::And, any_x, self.lane_bits());
        let x = self.binary(Op::Add, first_x, lane);
        match self.with_x(value, x, DEPTH) {
            Some(in_wave) => self.if_whole_waves(in_wave, any),
            None => any,
        }
    }

    /// The term of `value` with `x` for the work-item's x, if only the IDs make it differ between lanes.
    fn with_x(&mut self, value: Value, x: TermId, depth: u32) -> Option<TermId> {
        match self.graph.node(value) {
            Node::Id(0) => Some(x),
            Node::Id(_) => Some(self.term(value, View::Own)),
            // A lane that has left a loop counts its iterations differently, so nothing made in one will do.
            _ if !self.graph.has(value, Flags::VARYING) && self.graph.born(value) == 0 => {
                Some(self.term(value, View::Own))
            }
            Node::Binary(op, a, b) if depth > 0 => {
                let a = self.with_x(a, x, depth - 1)?;
                let b = self.with_x(b, x, depth - 1)?;
                Some(self.binary(op, a, b))
            }
            _ => None,
        }
    }

    /// The bits that number a lane in its wave.
    fn lane_bits(&self) -> u64 {
        if self.graph.wave64 { 63 } else { 31 }
    }
}
