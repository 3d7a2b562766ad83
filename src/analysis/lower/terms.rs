//! Values as terms over the arguments, the shape, the IDs and the counters of loops.

use super::{Lowering, Traits, View};
use crate::analysis::graph::{Atom, Base, Flags, Node, Op, Pred, Value};
use crate::analysis::program::{Expr, Measure, Term, TermId};
use crate::analysis::walk::Site;
use crate::code::Hidden;

/// How deeply terms may nest. It bounds recursion here and at launch.
const HEIGHT_LIMIT: u32 = 96;
/// The size of the largest condition that a choice keeps.
const CONDITION_WEIGHT: u16 = 6;

impl Lowering<'_> {
    pub(super) fn term(&mut self, value: Value, view: View) -> TermId {
        if let Some(&known) = self.terms.get(&(value, view)) {
            return known;
        }
        if self.depth > HEIGHT_LIMIT {
            return self.unknown(value);
        }
        self.depth += 1;
        let mut term = self.translate(value, view).unwrap_or_else(|| self.unknown(value));
        self.depth -= 1;
        if self.traits[term as usize].height > HEIGHT_LIMIT {
            term = self.unknown(value);
        }
        self.terms.insert((value, view), term);
        term
    }

    pub(super) fn is_fixed(&self, term: TermId) -> bool {
        self.program.terms[term as usize].fixed
    }

    pub(super) fn push(&mut self, expr: Expr, wide: bool) -> TermId {
        let id = self.program.terms.len() as TermId;
        let mut fixed = !matches!(
            expr,
            Expr::Id(_)
                | Expr::AnyId(_)
                | Expr::Counter(_)
                | Expr::AnyCounter(_)
                | Expr::Unknown(_)
                | Expr::Picked(_)
                | Expr::Image
                | Expr::Hull(..)
        );
        let mut traits = Traits::default();
        for operand in expr.operands() {
            let theirs = self.traits[operand as usize];
            fixed &= self.is_fixed(operand);
            traits.unknowns |= theirs.unknowns;
            traits.always_unknown |= theirs.always_unknown;
            traits.height = traits.height.max(theirs.height + 1);
        }
        if let Expr::Select(check, yes, no) = expr {
            let always_unknown = |term: TermId| self.traits[term as usize].always_unknown;
            traits.always_unknown =
                always_unknown(check.a) || always_unknown(check.b) || always_unknown(yes) && always_unknown(no);
        }
        if let Expr::Counter(trips) | Expr::AnyCounter(trips) = expr {
            let mut operands = Vec::new();
            self.program.loops[trips as usize].operands(&mut operands);
            traits.height =
                2 + operands.into_iter().map(|operand| self.traits[operand as usize].height).max().unwrap_or(0);
        }
        if matches!(expr, Expr::Unknown(_) | Expr::Hull(..)) {
            traits.unknowns = 1 << (id % 32);
            traits.always_unknown = true;
        }
        if fixed {
            // Fixed terms are computed in order, without recursion.
            traits.height = 0;
        }
        self.traits.push(traits);
        self.program.terms.push(Term { expr, wide, fixed });
        id
    }

    pub(super) fn binary(&mut self, op: Op, a: TermId, b: TermId) -> TermId {
        self.push(Expr::Binary(op, a, b), self.program.terms[a as usize].wide)
    }

    pub(super) fn with_const(&mut self, op: Op, a: TermId, constant: u64) -> TermId {
        let b = self.push(Expr::Const(constant), self.program.terms[a as usize].wide);
        self.binary(op, a, b)
    }

    pub(super) fn unknown(&mut self, value: Value) -> TermId {
        let low = self.push(Expr::Unknown(self.graph.bits(value)), false);
        if !self.graph.is_wide(value) {
            return low;
        }
        let high = self.push(Expr::Unknown(u32::MAX), false);
        self.push(Expr::Pair(low, high), true)
    }

    fn translate(&mut self, value: Value, view: View) -> Option<TermId> {
        if let Some(term) = self.division(value, view) {
            return Some(term);
        }
        let wide = self.graph.is_wide(value);
        let expr = match self.graph.node(value) {
            Node::Const(bits) => Expr::Const(bits.into()),
            Node::WideConst(bits) => Expr::Const(bits),
            Node::Arg(offset) if offset < self.kernel.explicit_size() => Expr::Arg(offset),
            Node::Arg(offset) => return self.hidden(offset),
            Node::Packet(offset) => return self.packet(offset),
            Node::Id(id) if view == View::Own => Expr::Id(id),
            Node::Id(id) => Expr::AnyId(id),
            Node::Image(address) => {
                let base = self.push(Expr::Image, true);
                return Some(self.with_const(Op::Add, base, address));
            }
            Node::Binary(op, a, b) => {
                if let (Op::Shr | Op::Sar, false, Some(count)) = (op, wide, self.graph.as_const(b))
                    && let Some(whole) = self.whole_of(a)
                {
                    return Some(self.shifted_down(op, whole, 32 + count % 32, view));
                }
                if op == Op::Mul && view == View::Own {
                    self.look_for_fork(a, b);
                    self.look_for_fork(b, a);
                }
                let is_sum = op == Op::Or && !wide && self.graph.bits(a) & self.graph.bits(b) == 0;
                Expr::Binary(if is_sum { Op::Add } else { op }, self.term(a, view), self.term(b, view))
            }
            Node::Pair(low, high) => match self.extension(value) {
                Some((_, signed)) => Expr::Extend(self.term(low, view), signed),
                None => match self.induction(value, view) {
                    Some(term) => return Some(term),
                    None => Expr::Pair(self.term(low, view), self.term(high, view)),
                },
            },
            Node::Low(whole) => Expr::Low(self.term(whole, view)),
            Node::High(whole) => return Some(self.shifted_down(Op::Sar, whole, 32, view)),
            Node::Select(cond, yes, no) | Node::Merge(cond, yes, no) => {
                let yes = self.term(yes, view);
                let no = self.term(no, view);
                return Some(self.choice(cond, yes, no, view));
            }
            Node::Phi(_) => {
                return match self.wide_induction(value) {
                    Some(whole) => Some(self.shifted_down(Op::Sar, whole, 32, view)),
                    None => self.induction(value, view).or_else(|| self.range_of_phi(value)),
                };
            }
            Node::Loaded(site, dword) => Expr::Picked(self.picked_offset(site, dword)?),
            Node::Elsewhere(inner) => return Some(self.in_other_lane(inner, view)),
            _ => return None,
        };
        Some(self.push(expr, wide))
    }

    /// Makes `factor` the program's fork, if it is one. Tiles are often numbered in bands, of which the last is narrower.
    fn look_for_fork(&mut self, factor: Value, other: Value) {
        let factor = self.extension(factor).map_or(factor, |(narrow, _)| narrow);
        if self.fork.is_some() || self.graph.has(factor, Flags::VARYING) || self.graph.born(factor) != 0 {
            return;
        }
        let factor = self.term(factor, View::Own);
        let other = self.term(other, View::Own);
        let Expr::Select(_, yes, no) = self.program.terms[factor as usize].expr else { return };
        if self.is_fixed(yes) && self.is_fixed(no) && !self.is_fixed(factor) && !self.is_fixed(other) {
            self.fork = Some(factor);
        }
    }

    /// The offset of a dword that a site loads from the arguments, if that is the same throughout a launch.
    fn picked_offset(&mut self, site: u32, dword: u8) -> Option<TermId> {
        let Site { address, bytes, writes, range_checked, .. } = self.trace.sites[site as usize];
        if writes || range_checked || bytes < 4 || self.graph.has(address, Flags::VARYING | Flags::DATA) {
            return None;
        }
        let arguments = self.graph.base(Base::Kernarg);
        let offset = self.without(address, arguments, 4)?;
        let offset = self.graph.with_const(Op::Add, offset, 4 * u64::from(dword));
        Some(self.term(offset, View::Own)).filter(|&term| self.is_fixed(term))
    }

    /// The dword that a wide value extends, and whether it does so with its sign.
    pub(super) fn extension(&self, value: Value) -> Option<(Value, bool)> {
        let Node::Pair(low, high) = self.graph.node(value) else { return None };
        let signed = matches!(self.graph.node(high), Node::Binary(Op::Sar, of, count) if of == low && self.graph.as_const(count) == Some(31));
        (signed || high == Value::ZERO).then_some((low, signed))
    }

    /// A product whose high dword `value` is, as in a division by a constant.
    fn whole_of(&mut self, value: Value) -> Option<Value> {
        let (high, addend) = match self.graph.node(value) {
            Node::Binary(Op::Add, a, b) => (a.max(b), a.min(b)),
            _ => (value, Value::ZERO),
        };
        let Node::High(whole) = self.graph.node(high) else { return None };
        let Node::Binary(Op::Mul, _, factor) = self.graph.node(whole) else { return None };
        self.graph.as_const(factor)?;
        let addend = self.graph.pair(Value::ZERO, addend);
        Some(self.graph.add(whole, addend))
    }

    fn shifted_down(&mut self, op: Op, whole: Value, count: u64, view: View) -> TermId {
        let whole = self.term(whole, view);
        let shifted = self.with_const(op, whole, count);
        self.push(Expr::Low(shifted), false)
    }

    fn choice(&mut self, cond: Pred, yes: TermId, no: TermId, view: View) -> TermId {
        if cond.is_constant() {
            return if cond == Pred::TRUE { yes } else { no };
        }
        let wide = self.program.terms[yes as usize].wide;
        let (atom, if_holds, if_not) = self.graph.logic.split(cond);
        if self.graph.atom_of(atom) == Atom::Live {
            let live = self.choice(if_holds, yes, no, view);
            let either = self.push(Expr::Hull(yes, no), wide);
            return self.if_whole_waves(live, either);
        }
        let check = (self.graph.logic.weight(cond) <= CONDITION_WEIGHT).then(|| self.check(atom)).flatten();
        // What the lane knows now says nothing of other lanes and iterations.
        let Some(check) = check.filter(|check| view == View::Own || self.is_fixed(check.a) && self.is_fixed(check.b))
        else {
            return self.push(Expr::Hull(yes, no), wide);
        };
        let first = self.choice(if_holds, yes, no, view);
        let second = self.choice(if_not, yes, no, view);
        self.push(Expr::Select(check, first, second), wide)
    }

    /// Two 16-bit fields in a dword.
    fn packed(&mut self, low: Expr, high: Expr) -> TermId {
        let low = self.push(low, false);
        let high = self.push(high, false);
        let high = self.with_const(Op::Shl, high, 16);
        self.binary(Op::Or, low, high)
    }

    /// A dword of the hidden arguments.
    fn hidden(&mut self, offset: u32) -> Option<TermId> {
        let field = |offset: u32| {
            let hidden = self.kernel.hidden.iter().find(|hidden| offset.wrapping_sub(hidden.offset) < hidden.size)?;
            let expr = match hidden.kind {
                Hidden::BlockCountX => Expr::Shape(Measure::WholeBlocks, 0),
                Hidden::BlockCountY => Expr::Shape(Measure::WholeBlocks, 1),
                Hidden::BlockCountZ => Expr::Shape(Measure::WholeBlocks, 2),
                Hidden::GroupSizeX => Expr::Shape(Measure::Block, 0),
                Hidden::GroupSizeY => Expr::Shape(Measure::Block, 1),
                Hidden::GroupSizeZ => Expr::Shape(Measure::Block, 2),
                Hidden::RemainderX => Expr::Shape(Measure::Remainder, 0),
                Hidden::RemainderY => Expr::Shape(Measure::Remainder, 1),
                Hidden::RemainderZ => Expr::Shape(Measure::Remainder, 2),
                // HIP has no way to give a launch an offset.
                Hidden::GlobalOffsetX | Hidden::GlobalOffsetY | Hidden::GlobalOffsetZ => {
                    return Some((Expr::Const(0), 4));
                }
                _ => return None,
            };
            (hidden.offset == offset).then_some((expr, hidden.size))
        };
        match (field(offset)?, field(offset + 2)) {
            ((whole, 4), _) => Some(self.push(whole, false)),
            ((low, 2), Some((high, 2))) => Some(self.packed(low, high)),
            _ => None,
        }
    }

    /// A dword of the dispatch packet.
    fn packet(&mut self, offset: u32) -> Option<TermId> {
        match offset {
            4 => Some(self.packed(Expr::Shape(Measure::Block, 0), Expr::Shape(Measure::Block, 1))),
            8 => Some(self.push(Expr::Shape(Measure::Block, 2), false)),
            12 | 16 | 20 => Some(self.push(Expr::Shape(Measure::WorkItems, (offset / 4 - 3) as u8), false)),
            _ => None,
        }
    }
}
