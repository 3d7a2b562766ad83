//! How often a loop goes round.

use smallvec::SmallVec;

use super::Evaluator;
use super::eval::window;
use super::form::Form;
use super::space::{Quality, Span};
use crate::analysis::program::{Goal, Limit};

/// More iterations than any loop can run.
const ENDLESS: i128 = 1 << 48;

/// What the iterations of a loop, counted from 0, satisfy.
pub(super) struct Count {
    /// No iteration is later than this one.
    pub last: i128,
    /// Iteration `k + 1` runs only if `excess + step * k <= 0`, for each of these.
    pub excesses: SmallVec<[(Form, i64); 2]>,
    /// Whether it then does run.
    pub exact: bool,
}

impl Evaluator<'_> {
    pub(super) fn count(&mut self, index: u32) -> Count {
        let trips = &self.program.loops[index as usize];
        let mut count = Count { last: ENDLESS, excesses: SmallVec::new(), exact: trips.complete };
        if trips.checks.iter().any(|&check| self.decided(check) == Some(false)) {
            return Count { last: 0, exact: true, ..count };
        }
        for &limit in &trips.limits {
            let Some((excess, step)) = self.excess(limit) else {
                count.exact = false;
                continue;
            };
            let slack = -self.workspace.space.span(&excess).low;
            count.last = count.last.min(if slack < 0 { 0 } else { i128::from(slack as i64 / step) + 1 });
            count.exact &= self.workspace.space.quality(&excess) == Quality::Exact;
            if excess.as_const().is_none() {
                count.excesses.push((excess, step));
            }
        }
        count.exact = count.last == 0 || count.exact && count.last < ENDLESS;
        count
    }

    /// By how much the first iteration is past a limit, and what each iteration adds to that.
    fn excess(&mut self, Limit { start, step, goal }: Limit) -> Option<(Form, i64)> {
        let step = self.constant(step).filter(|step| step.unsigned_abs() >> 60 == 0 && *step != 0)?;
        let wide = self.term(start).wide;
        let (excess, step) = match goal {
            Goal::Zero => {
                let distance = self.form(start).times(-step.signum());
                let distance = self.workspace.space.simplified(&if wide { distance } else { distance.narrowed() });
                let distance = self.unwrapped(&distance, wide, false)?;
                let divides = distance.stride().is_multiple_of(step.unsigned_abs()) && distance.constant % step == 0;
                divides.then(|| (distance.over(step.abs()).times(-1).plus(1), 1))?
            }
            Goal::Bound { bound, below, strict, signed, value_signed } => {
                let allowed = window(wide, value_signed).meet(window(self.term(bound).wide, signed));
                let value = self.integer(start, value_signed)?;
                let bound = self.integer(bound, signed)?;
                let space = &self.workspace.space;
                let first = space.span(&value);
                let limit = space.span(&bound);
                let slack = i128::from(strict);
                // The step after the last value that passes must not wrap round to one that passes again.
                let furthest = i128::from(step) + if below { limit.high - slack } else { limit.low + slack };
                let safe =
                    (step > 0) == below && allowed.contains(first) && (allowed.low..=allowed.high).contains(&furthest);
                if !safe || !first.is_small() || !limit.is_small() {
                    return None;
                }
                (value.add(&bound, -1)?.times(step.signum()).plus(strict.into()), step.abs())
            }
        };
        let excess = self.workspace.space.simplified(&excess);
        self.workspace.space.rough_span(&excess).is_small().then_some((excess, step))
    }

    /// The number of the current iteration of a loop or, outside it, of its last.
    pub(super) fn counter(&mut self, index: u32) -> Form {
        let owner = self.program.loops[index as usize].owner;
        if let Some(&(_, counter)) = self.workspace.counters.iter().find(|entered| entered.0 == owner) {
            return counter;
        }
        self.after_loop = true;
        let count = self.count(index);
        let first = if count.exact && count.excesses.is_empty() { count.last } else { 0 };
        self.workspace.space.variable(Span::new(first, count.last), Quality::Estimate)
    }

    pub(super) fn any_counter(&mut self, index: u32) -> Form {
        let last = self.count(index).last;
        self.workspace.space.variable(Span::new(0, last), Quality::Estimate)
    }
}
