//! Integer division, which compilers build from a reciprocal.
//!
//! The code estimates `x / y` as the high dword of `x * z`, where `z` is a float reciprocal refined by one Newton step.
//! That falls short of the quotient `q` by 0, 1 or 2, and two rounds of "if the remainder is at least `y`" follow.
//! Compilers write those rounds in many ways, so they are not matched but run: once for each shortfall, on linear forms
//! in `q`. A value that comes out the same every time is that form. Any other use of the estimate has no formula.

use std::collections::{BTreeMap, BinaryHeap};

use rustc_hash::FxHashMap;

use super::{Lowering, View};
use crate::analysis::graph::{Atom, Graph, Node, Op, Pred, Stage, Test, Value};
use crate::analysis::program::{Expr, TermId};

/// How many values are searched for the estimate that one corrects.
const SEARCH_LIMIT: usize = 64;
/// How deeply a sum is taken apart.
const SUM_DEPTH: u32 = 48;

/// A variable of a [`Linear`] form.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Factor {
    One,
    Quotient,
    QuotientTimesDivisor,
    Other(Value),
}

/// A sum modulo 2³². No coefficient is zero.
#[derive(Clone, Default, PartialEq, Eq)]
struct Linear(BTreeMap<Factor, u32>);

impl Linear {
    fn of(factor: Factor, coefficient: u32) -> Self {
        Self((coefficient != 0).then_some((factor, coefficient)).into_iter().collect())
    }

    /// `self + other * times`.
    fn plus(mut self, other: &Self, times: u32) -> Self {
        for (&factor, &coefficient) in &other.0 {
            let sum = self.0.entry(factor).or_default();
            *sum = sum.wrapping_add(coefficient.wrapping_mul(times));
        }
        self.0.retain(|_, coefficient| *coefficient != 0);
        self
    }

    fn times(&self, factor: u32) -> Self {
        Self::default().plus(self, factor)
    }

    fn coefficient(&self, factor: Factor) -> u32 {
        self.0.get(&factor).copied().unwrap_or(0)
    }

    fn has_only(&self, factors: &[Factor]) -> bool {
        self.0.keys().all(|factor| factors.contains(factor))
    }
}

const MINUS_ONE: u32 = u32::MAX;

/// A value that is a compiler's estimate of `dividend / divisor`.
#[derive(Clone, Copy)]
struct Estimate {
    value: Value,
    dividend: Value,
    divisor: Value,
}

/// What is supposed of an estimate.
#[derive(Clone, Copy)]
enum Case {
    ShortBy(u32),
    /// [`Expr::Divide`] is defined to be 2 more than the estimate then.
    DivisorIsZero,
}

/// Evaluates formulas under one [`Case`].
struct Trial<'a> {
    graph: &'a Graph,
    estimate: Estimate,
    case: Case,
    forms: FxHashMap<Value, Linear>,
}

impl<'a> Trial<'a> {
    fn new(graph: &'a Graph, estimate: Estimate, case: Case) -> Self {
        Self { graph, estimate, case, forms: FxHashMap::default() }
    }

    fn shortfall(&self) -> u32 {
        match self.case {
            Case::ShortBy(shortfall) => shortfall,
            Case::DivisorIsZero => 2,
        }
    }

    fn form(&mut self, value: Value, depth: u32) -> Linear {
        if let Some(known) = self.forms.get(&value) {
            return known.clone();
        }
        let form = depth.checked_sub(1).and_then(|depth| self.take_apart(value, depth));
        let form = form.unwrap_or_else(|| Linear::of(Factor::Other(value), 1));
        self.forms.insert(value, form.clone());
        form
    }

    fn take_apart(&mut self, value: Value, depth: u32) -> Option<Linear> {
        if value == self.estimate.value {
            return Some(Linear::of(Factor::Quotient, 1).plus(&Linear::of(Factor::One, self.shortfall()), MINUS_ONE));
        }
        let may_correct = value > self.estimate.value;
        match self.graph.node(value) {
            Node::Const(bits) => Some(Linear::of(Factor::One, bits)),
            Node::Binary(Op::Add, a, b) => Some(self.form(a, depth).plus(&self.form(b, depth), 1)),
            Node::Binary(Op::Sub, a, b) => Some(self.form(a, depth).plus(&self.form(b, depth), MINUS_ONE)),
            Node::Binary(Op::Mul, a, b) => self.product(a, b, depth).or_else(|| self.product(b, a, depth)),
            Node::Binary(Op::MinUnsigned, a, b) if may_correct => {
                self.least_remainder(a, b, depth).or_else(|| self.least_remainder(b, a, depth))
            }
            Node::Select(condition, yes, no) | Node::Merge(condition, yes, no) if may_correct => {
                let chosen = if self.decide(condition, depth)? { yes } else { no };
                Some(self.form(chosen, depth))
            }
            _ => None,
        }
    }

    /// `a * b`, if `a` is a constant, or is linear in the quotient while `b` is the divisor or its negative.
    fn product(&mut self, a: Value, b: Value, depth: u32) -> Option<Linear> {
        let a = self.form(a, depth);
        let b = self.form(b, depth);
        let scaled = b.times(a.coefficient(Factor::One));
        if a.has_only(&[Factor::One]) {
            return Some(scaled);
        }
        if !a.has_only(&[Factor::One, Factor::Quotient]) {
            return None;
        }
        let divisor = self.form(self.estimate.divisor, depth);
        let sign = [1, MINUS_ONE].into_iter().find(|&sign| b == divisor.times(sign))?;
        Some(scaled.plus(&Linear::of(Factor::QuotientTimesDivisor, a.coefficient(Factor::Quotient)), sign))
    }

    /// The `k` for which `value` is the true remainder plus `k` divisors, if that is at most the dividend.
    fn excess(&mut self, value: Value, depth: u32) -> Option<u32> {
        let product = Linear::of(Factor::QuotientTimesDivisor, 1);
        let remainder = self.form(self.estimate.dividend, depth).plus(&product, MINUS_ONE);
        let excess = self.form(value, depth).plus(&remainder, MINUS_ONE);
        let divisor = self.form(self.estimate.divisor, depth);
        (0..=self.shortfall()).find(|&k| excess == divisor.times(k))
    }

    /// The unsigned minimum of a remainder and of that less the divisor, which wraps once the remainder is the true one.
    fn least_remainder(&mut self, remainder: Value, reduced: Value, depth: u32) -> Option<Linear> {
        let excess = self.excess(remainder, depth)?;
        let remainder = self.form(remainder, depth);
        let reduced = self.form(reduced, depth);
        let is_reduced = reduced.clone().plus(&self.form(self.estimate.divisor, depth), 1) == remainder;
        is_reduced.then_some(if excess == 0 { remainder } else { reduced })
    }

    /// Whether `condition` holds, if it only compares remainders with the divisor.
    fn decide(&mut self, mut condition: Pred, depth: u32) -> Option<bool> {
        while !condition.is_constant() {
            let (atom, yes, no) = self.graph.logic.split(condition);
            let (remainder, limit) = as_unsigned_less(self.graph.atom_of(atom))?;
            if self.form(limit, depth) != self.form(self.estimate.divisor, depth) {
                return None;
            }
            let is_less = self.excess(remainder, depth)? == 0 && !matches!(self.case, Case::DivisorIsZero);
            condition = if is_less { yes } else { no };
        }
        Some(condition == Pred::TRUE)
    }
}

fn as_unsigned_less(atom: Atom) -> Option<(Value, Value)> {
    match atom {
        Atom::Compare(Test::LessUnsigned, a, b) | Atom::Borrow(a, b) => Some((a, b)),
        _ => None,
    }
}

/// The two dwords whose unsigned product has `value` for its high dword, in both orders.
fn high_product(graph: &mut Graph, value: Value) -> Option<[(Value, Value); 2]> {
    let Node::High(product) = graph.node(value) else { return None };
    let Node::Binary(Op::Mul, a, b) = graph.node(product) else { return None };
    let mut narrow = |value| (graph.high(value) == Value::ZERO).then(|| graph.low(value));
    let a = narrow(a)?;
    let b = narrow(b)?;
    Some([(a, b), (b, a)])
}

/// Recognises `high(x * (z + high(z * (-y * z))))`, where `z` is the float reciprocal of `y`, scaled to 32 bits.
fn as_estimate(graph: &mut Graph, value: Value) -> Option<Estimate> {
    high_product(graph, value)?.into_iter().find_map(|(dividend, inverse)| {
        let Node::Binary(Op::Add, reciprocal, correction) = graph.node(inverse) else { return None };
        let Node::Reciprocal(Stage::Integer, divisor) = graph.node(reciprocal) else { return None };
        let (_, error) = high_product(graph, correction)?.into_iter().find(|&(first, _)| first == reciprocal)?;
        // With the reciprocal in the quotient's place, the error must come out as minus their product.
        let stand_in = Estimate { value: reciprocal, dividend, divisor };
        let error = Trial::new(graph, stand_in, Case::ShortBy(0)).form(error, SUM_DEPTH);
        let is_newton_step = error == Linear::of(Factor::QuotientTimesDivisor, MINUS_ONE);
        is_newton_step.then_some(Estimate { value, dividend, divisor })
    })
}

/// The newest estimate that `value` may be a correction of. None is older than `oldest`.
fn find_estimate(graph: &mut Graph, value: Value, oldest: Value) -> Option<Estimate> {
    let mut open = BinaryHeap::from([value]);
    for _ in 0..SEARCH_LIMIT {
        let value = open.pop().filter(|&value| value > oldest)?;
        while open.peek() == Some(&value) {
            open.pop();
        }
        match graph.node(value) {
            Node::Binary(Op::Add | Op::Sub | Op::Mul | Op::MinUnsigned, a, b) => open.extend([a, b]),
            Node::Select(condition, yes, no) | Node::Merge(condition, yes, no) => {
                let test = graph.atom_of(graph.logic.split(condition).0);
                open.extend(as_unsigned_less(test).map(|(remainder, _)| remainder));
                open.extend([yes, no]);
            }
            _ => {
                if let Some(estimate) = as_estimate(graph, value) {
                    return Some(estimate);
                }
            }
        }
    }
    None
}

/// The first reciprocal that is ready to divide with.
pub(super) fn first_reciprocal(graph: &Graph) -> Option<Value> {
    (0..graph.len()).map(Value).find(|&value| matches!(graph.node(value), Node::Reciprocal(Stage::Integer, _)))
}

impl Lowering<'_> {
    /// The term of a dword that completes a division: a quotient or a remainder, or a sum that holds one.
    pub(super) fn division(&mut self, value: Value, view: View) -> Option<TermId> {
        let (estimate, form) = match self.graph.node(value) {
            _ if self.graph.is_wide(value) => return None,
            Node::Select(..) | Node::Merge(..) | Node::Binary(Op::MinUnsigned, ..) => self.corrected(value)?,
            // The last round may add or subtract a choice.
            Node::Binary(Op::Add | Op::Sub, a, b) => {
                let is_round = |it| matches!(self.graph.node(it), Node::Select(..)) && self.corrected(it).is_none();
                if ![a, b].into_iter().any(is_round) {
                    return None;
                }
                self.corrected(value)?
            }
            _ => return None,
        };
        Some(self.division_term(estimate, form, view))
    }

    /// The form of `value`, if that depends on a quotient and not on how short its estimate falls.
    fn corrected(&mut self, value: Value) -> Option<(Estimate, Linear)> {
        let estimate = find_estimate(self.graph, value, self.first_reciprocal?)?;
        let form_if = |case| Trial::new(self.graph, estimate, case).form(value, SUM_DEPTH);
        let form = form_if(Case::ShortBy(0));
        let divides = form.coefficient(Factor::Quotient) != 0 || form.coefficient(Factor::QuotientTimesDivisor) != 0;
        let others = [Case::ShortBy(1), Case::ShortBy(2), Case::DivisorIsZero];
        (divides && others.into_iter().all(|case| form_if(case) == form)).then_some((estimate, form))
    }

    fn division_term(&mut self, estimate: Estimate, form: Linear, view: View) -> TermId {
        let dividend = self.term(estimate.dividend, view);
        let divisor = self.term(estimate.divisor, view);
        let quotient = match self.quotients.get(&(estimate.value, view)) {
            Some(&known) => known,
            None => self.push(Expr::Divide(dividend, divisor), false),
        };
        self.quotients.insert((estimate.value, view), quotient);
        // Writing `q * y` as `x - (x - q * y)` keeps a remainder in one piece, with the term of `x` in it.
        let products = form.coefficient(Factor::QuotientTimesDivisor);
        let form =
            form.plus(&Trial::new(self.graph, estimate, Case::ShortBy(0)).form(estimate.dividend, SUM_DEPTH), products);
        let mut sum = None;
        for (factor, coefficient) in form.0 {
            let (term, coefficient) = match factor {
                Factor::One => (self.push(Expr::Const(coefficient.into()), false), 1),
                Factor::Quotient => (quotient, coefficient),
                Factor::QuotientTimesDivisor => {
                    let product = self.binary(Op::Mul, quotient, divisor);
                    (self.binary(Op::Sub, dividend, product), coefficient.wrapping_neg())
                }
                Factor::Other(other) => (self.term(other, view), coefficient),
            };
            let term = if coefficient == 1 { term } else { self.with_const(Op::Mul, term, coefficient.into()) };
            sum = Some(sum.map_or(term, |sum| self.binary(Op::Add, sum, term)));
        }
        sum.expect("the form holds the quotient")
    }
}
