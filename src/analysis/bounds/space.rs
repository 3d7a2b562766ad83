//! The values that IDs, counters and unknowns can take together: a range for each, and linear constraints on several.

use smallvec::SmallVec;

use super::form::{Form, Var};

/// Constraints are kept only on numbers below this, so that combining them cannot wrap.
pub const SMALL: i128 = 1 << 60;
/// Stands in for any bound that is further from zero.
const HUGE: i128 = 1 << 100;

/// A range of integers that includes both ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Span {
    pub low: i128,
    pub high: i128,
}

impl Span {
    pub const ALL: Self = Self { low: -HUGE, high: HUGE };

    #[inline]
    pub fn new(low: impl Into<i128>, high: impl Into<i128>) -> Self {
        Self { low: low.into(), high: high.into() }
    }

    #[inline]
    pub fn is_empty(self) -> bool {
        self.low > self.high
    }

    #[inline]
    pub fn width(self) -> i128 {
        self.high - self.low
    }

    #[inline]
    pub fn contains(self, other: Self) -> bool {
        self.low <= other.low && other.high <= self.high
    }

    #[inline]
    pub fn meet(self, other: Self) -> Self {
        Self::new(self.low.max(other.low), self.high.min(other.high))
    }

    #[inline]
    pub fn hull(self, other: Self) -> Self {
        Self::new(self.low.min(other.low), self.high.max(other.high))
    }

    #[inline]
    pub fn plus(self, offset: i128) -> Self {
        Self::new(self.low + offset, self.high + offset)
    }

    /// Whether neither end has been cut short.
    #[inline]
    pub fn is_finite(self) -> bool {
        self.low > -HUGE >> 9 && self.high < HUGE >> 9
    }

    /// Whether two such ranges can be combined in 64 bits without overflow.
    #[inline]
    pub fn is_small(self) -> bool {
        Self::new(-SMALL, SMALL).contains(self)
    }
}

/// How well a variable's values are known, from best to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Quality {
    /// It takes every value that its range and the constraints allow.
    Exact,
    /// It takes some of them: it depends on data, or stands for a term that is not linear.
    Estimate,
}

#[derive(Clone, Copy, Debug)]
pub struct Variable {
    pub low: i64,
    pub high: i64,
    pub quality: Quality,
}

/// `low <= form <= high`, where the form has no constant.
#[derive(Clone, Copy, Debug)]
pub struct Row {
    pub form: Form,
    pub low: i64,
    pub high: i64,
    /// Whether it defines its last variable as a quotient.
    pub defines: bool,
}

/// A row, and one of its terms.
type Pivot<'a> = (&'a Row, (Var, i64));

/// What came of adding a constraint.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// No values are left.
    Empty,
    /// The values that are left are those for which the code's own condition holds.
    Exact,
    /// They include those.
    Wider,
}

/// A point to come back to.
#[derive(Clone, Copy)]
pub struct Mark([usize; 3]);

#[derive(Default)]
pub struct Space {
    pub vars: Vec<Variable>,
    pub rows: Vec<Row>,
    /// What variables were before they were narrowed.
    trail: Vec<(Var, Variable)>,
}

impl Space {
    #[inline]
    pub fn mark(&self) -> Mark {
        Mark([self.vars.len(), self.rows.len(), self.trail.len()])
    }

    #[inline]
    pub fn undo(&mut self, Mark([vars, rows, trail]): Mark) {
        for (var, before) in self.trail.drain(trail..).rev() {
            self.vars[usize::from(var)] = before;
        }
        self.vars.truncate(vars);
        self.rows.truncate(rows);
    }

    pub fn clear(&mut self) {
        self.undo(Mark([0; 3]));
    }

    /// A new variable, or a constant if it has only one value. A range beyond 64 bits stands for any value.
    #[inline]
    pub fn variable(&mut self, span: Span, quality: Quality) -> Form {
        let (low, high) = match (i64::try_from(span.low), i64::try_from(span.high)) {
            (Ok(low), Ok(high)) if low >= high => return Form::of(low),
            (Ok(low), Ok(high)) => (low, high),
            _ => (i64::MIN, i64::MAX),
        };
        self.vars.push(Variable { low, high, quality });
        Form::var(self.vars.len() as Var - 1)
    }

    /// The constraints that can restrict `form`. The definition of a quotient does not, unless something uses the quotient.
    pub fn rows_for(&self, form: &Form) -> SmallVec<[&Row; 8]> {
        let mut rows = SmallVec::<[&Row; 8]>::new();
        for row in self.rows.iter().rev() {
            let matters = |(var, _)| {
                form.factor(var) != 0
                    || rows.iter().any(|later| later.form.factor(var) != 0)
                    || self.trail.iter().any(|narrowed| narrowed.0 == var)
            };
            if !row.defines || row.form.terms().next_back().is_none_or(matters) {
                rows.push(row);
            }
        }
        rows.reverse();
        rows
    }

    #[inline]
    pub fn quality(&self, form: &Form) -> Quality {
        form.terms().map(|(var, _)| self.vars[usize::from(var)].quality).max().unwrap_or(Quality::Exact)
    }

    /// The form without the variables that have only one value left.
    #[inline]
    pub fn simplified(&self, form: &Form) -> Form {
        let mut constant = form.constant;
        let rest = form.map(0, |var, factor| {
            let Variable { low, high, .. } = self.vars[usize::from(var)];
            if low == high {
                constant = constant.wrapping_add(low.wrapping_mul(factor));
            }
            if low == high { 0 } else { factor }
        });
        rest.plus(constant)
    }

    /// The range of a form, going by the range of each variable alone.
    #[inline]
    pub fn rough_span(&self, form: &Form) -> Span {
        let mut span = Span::new(form.constant, form.constant);
        for (var, factor) in form.terms() {
            let Variable { low, high, .. } = self.vars[usize::from(var)];
            let (low, high) = if factor > 0 { (low, high) } else { (high, low) };
            span.low += (i128::from(low) * i128::from(factor)).clamp(-HUGE, HUGE >> 8);
            span.high += (i128::from(high) * i128::from(factor)).clamp(-HUGE >> 8, HUGE);
        }
        span
    }

    /// The range of a form. Each end is improved by taking multiples of constraints out of the form, the most helpful
    /// first, for as long as that helps.
    pub fn span(&self, form: &Form) -> Span {
        let rough = self.rough_span(form);
        if self.rows.is_empty() || form.terms().len() == 0 {
            return rough;
        }
        match self.span_by_rows(form) {
            Some(span) if rough.is_small() => span.meet(rough),
            _ => {
                let span = Span::new(-self.greatest(form, -1, -rough.low), self.greatest(form, 1, rough.high));
                if !rough.is_small() {
                    return span;
                }
                let span = span.meet(self.span_by_rewriting(form, self.digits()));
                if self.rows.iter().all(|row| row.defines) {
                    return span;
                }
                span.meet(self.span_by_rewriting(form, self.pivots()))
            }
        }
    }

    /// The definitions, each with the first term of its dividend. Of those for one variable, the newest comes first: it
    /// splits off the lowest digit.
    fn digits(&self) -> impl Iterator<Item = Pivot<'_>> {
        let definitions = self.rows.iter().rev().filter(|row| row.defines);
        let mut digits: SmallVec<[Pivot<'_>; 8]> =
            definitions.filter_map(|row| Some((row, row.form.terms().next()?))).collect();
        digits.sort_by_key(|&(_, (var, _))| var);
        digits.into_iter()
    }

    /// The rows, each with the term to rewrite by it. A variable that no remaining row shares shows how much of its row
    /// is in a form, so such rows come first. Otherwise the newest does, which is the tightest.
    fn pivots(&self) -> impl Iterator<Item = Pivot<'_>> {
        let bit = |var: Var| 1u64 << (var % 64);
        let variables = |row: &Row| row.form.terms().fold(0, |all, (var, _)| all | bit(var));
        let mut remaining: SmallVec<[_; 8]> = self.rows.iter().map(|row| (row, variables(row))).collect();
        std::iter::from_fn(move || {
            let mut seen = 0;
            let mut shared = 0;
            for (_, variables) in &remaining {
                shared |= seen & variables;
                seen |= variables;
            }
            let newest = remaining.len().checked_sub(1)?;
            let index = remaining.iter().rposition(|(_, variables)| variables & !shared != 0).unwrap_or(newest);
            let (row, _) = remaining.remove(index);
            let own = row.form.terms().rfind(|&(var, _)| bit(var) & shared == 0);
            Some((row, own.or(row.form.terms().next())?))
        })
    }

    /// The range of a form once a variable of each row is written in terms of that row, as a dividend is by its quotient
    /// and remainder. All are rewritten in turn, since one rewrite may help only together with the next.
    fn span_by_rewriting<'a>(&self, form: &Form, pivots: impl Iterator<Item = Pivot<'a>>) -> Span {
        let mut rest = *form;
        let mut taken = Span::new(0, 0);
        let mut best = Span::ALL;
        for (row, (var, factor)) in pivots {
            let times = rest.factor(var).wrapping_div(factor);
            let Some(left) = (times != 0).then(|| rest.exactly_less(&row.form, times)).flatten() else { continue };
            let [a, b] = [row.low, row.high].map(|end| i128::from(times) * i128::from(end));
            rest = left;
            taken = Span::new(taken.low + a.min(b), taken.high + a.max(b));
            let span = self.rough_span(&rest);
            if !span.is_finite() || !taken.is_finite() {
                break;
            }
            best = best.meet(Span::new(taken.low + span.low, taken.high + span.high));
        }
        best
    }

    /// The range of a form that is a sum of multiples of constraints and of other variables, as most are.
    fn span_by_rows(&self, form: &Form) -> Option<Span> {
        let mut rest = *form;
        let mut span = Span::new(0, 0);
        for row in self.rows.iter().rev().filter(|row| row.form.terms().any(|(var, _)| form.factor(var) != 0)) {
            let (var, factor) = row.form.terms().next()?;
            let own = rest.factor(var);
            let times = if own == 0 || factor == 1 { own } else { own.wrapping_div(factor) };
            let is_part = row.form.terms().all(|(var, factor)| factor.checked_mul(times) == Some(rest.factor(var)));
            // A newer constraint on the same variables has already taken an older one into account.
            if !is_part || (row.defines && times == 0) {
                return None;
            }
            if times != 0 {
                let a = i128::from(times) * i128::from(row.low);
                let b = i128::from(times) * i128::from(row.high);
                span = Span::new(span.low + a.min(b), span.high + a.max(b));
                rest = rest.map(rest.constant, |var, factor| if row.form.factor(var) == 0 { factor } else { 0 });
            }
        }
        let rest = self.rough_span(&rest);
        Some(Span::new(span.low + rest.low, span.high + rest.high))
    }

    /// An upper bound of `form * sign` that is at most `best`.
    fn greatest(&self, form: &Form, sign: i128, mut best: i128) -> i128 {
        let mut rest = *form;
        let mut taken = 0;
        let mut used = 0u32;
        loop {
            let mut better = None;
            for (index, row) in (0..u32::BITS).zip(self.rows.iter().rev()).filter(|(index, _)| used >> index & 1 == 0) {
                let mut terms = row.form.terms();
                let mut tried = 0;
                for (var, factor) in [terms.next_back(), terms.next()].into_iter().flatten() {
                    let own = rest.factor(var);
                    let times = if own == 0 || factor == 1 { own } else { own.wrapping_div(factor) };
                    if times == 0 || times == tried || times.wrapping_mul(factor) != own {
                        continue;
                    }
                    tried = times;
                    let Some(left) = rest.exactly_less(&row.form, times) else { continue };
                    let times = i128::from(times) * sign;
                    let span = self.rough_span(&left);
                    let part = taken + times * i128::from(if times > 0 { row.high } else { row.low });
                    let bound = part + if sign > 0 { span.high } else { -span.low };
                    if bound < best && span.is_finite() {
                        best = bound;
                        better = Some((left, part, used | 1 << index));
                    }
                }
            }
            let Some(next) = better else { return best };
            (rest, taken, used) = next;
        }
    }

    /// Keeps only the values for which `form` lies in `wanted`. `span` is its range so far.
    pub fn constrain(&mut self, form: &Form, span: Span, wanted: Span) -> Outcome {
        let allowed = span.meet(wanted);
        if allowed.is_empty() {
            return Outcome::Empty;
        }
        if allowed == span {
            return Outcome::Exact;
        }
        let form = self.simplified(form);
        let allowed = allowed.plus(-i128::from(form.constant));
        if !allowed.is_small() || !self.rough_span(&form).plus(-i128::from(form.constant)).is_small() {
            return Outcome::Wider;
        }
        let stride = form.stride().max(1) as i64;
        let mut row = Row {
            form: form.plus(form.constant.wrapping_neg()),
            low: allowed.low as i64,
            high: allowed.high as i64,
            defines: false,
        };
        if stride > 1 {
            row.form = row.form.over(stride);
            row.low = -(-row.low).div_euclid(stride);
            row.high = row.high.div_euclid(stride);
        }
        if row.low > row.high {
            return Outcome::Empty;
        }
        match row.form.terms().next().filter(|_| row.form.terms().len() == 1) {
            Some((var, factor)) => {
                let variable = &mut self.vars[usize::from(var)];
                self.trail.push((var, *variable));
                (variable.low, variable.high) = if factor > 0 { (row.low, row.high) } else { (-row.high, -row.low) };
            }
            None => self.rows.push(row),
        }
        if self.quality(&form) == Quality::Exact { Outcome::Exact } else { Outcome::Wider }
    }
}
