//! Terms as linear forms. A form equals its term modulo 2³² or 2⁶⁴; where the integer itself matters, its range must
//! show that it does not wrap.

use super::Evaluator;
use super::form::Form;
use super::space::{Outcome, Quality, Span};
use crate::analysis::graph::{Op, Test, signed};
use crate::analysis::program::{Check, Expr, Term, TermId};

/// A check holds exactly when `form`, whose range is `span`, lies in one of `ranges`.
pub(super) struct Cases {
    pub form: Form,
    pub span: Span,
    pub ranges: [Option<Span>; 2],
}

pub(super) fn bits(wide: bool) -> u32 {
    if wide { 64 } else { 32 }
}

/// The integers that a value of some type can be. Forms are signed, so unsigned 64-bit values stop at 2⁶³.
pub(super) fn window(wide: bool, is_signed: bool) -> Span {
    match (wide, is_signed) {
        (false, false) => Span::new(0, u32::MAX),
        (false, true) => Span::new(i32::MIN, i32::MAX),
        (true, false) => Span::new(0, i64::MAX),
        (true, true) => Span::new(i64::MIN, i64::MAX),
    }
}

impl Evaluator<'_> {
    #[inline]
    pub(super) fn term(&self, id: TermId) -> Term {
        self.program.terms[id as usize]
    }

    #[inline]
    pub(super) fn form(&mut self, id: TermId) -> Form {
        let term = self.term(id);
        if term.fixed {
            return Form::of(signed(self.workspace.fixed[id as usize], term.wide));
        }
        if let Some(index) = self.workspace.found[id as usize] {
            return self.workspace.forms[index as usize].2;
        }
        self.fuel -= 1;
        let form = self.compute(term).unwrap_or_else(|| self.anything(term.wide));
        self.remember(id, form);
        self.count_evaluation(id, &form);
        form
    }

    fn remember(&mut self, id: TermId, form: Form) {
        let workspace = &mut *self.workspace;
        let before = workspace.found[id as usize].replace(workspace.forms.len() as u32);
        workspace.forms.push((id, before, form));
    }

    /// A new variable for some integer in `span`.
    fn some_in(&mut self, span: Span) -> Form {
        self.workspace.space.variable(span, Quality::Estimate)
    }

    fn anything(&mut self, wide: bool) -> Form {
        self.some_in(window(wide, wide))
    }

    /// A new variable for a value that is congruent to some integer in `span`.
    fn within(&mut self, span: Span, wide: bool) -> Form {
        if span.width() >> bits(wide) > 0 { self.anything(wide) } else { self.some_in(span) }
    }

    /// The form with small coefficients that is congruent to `form`.
    #[inline]
    pub(super) fn reduced(&mut self, id: TermId) -> Form {
        let form = self.form(id);
        if self.term(id).wide { form } else { form.narrowed() }
    }

    /// `form` as a signed or unsigned integer, if all its values wrap by the same amount.
    pub(super) fn unwrapped(&self, form: &Form, wide: bool, is_signed: bool) -> Option<Form> {
        let window = window(wide, is_signed);
        let fit = |span: Span| {
            let shift = (span.low - window.low) >> bits(wide) << bits(wide);
            (window.contains(span.plus(-shift)) && (shift == 0 || !wide))
                .then(|| form.plus(-shift as i64))
                .filter(|_| span.is_small() || wide)
        };
        fit(self.workspace.space.rough_span(form)).or_else(|| fit(self.workspace.space.span(form)))
    }

    /// The integer that a term is when read as signed or unsigned.
    pub(super) fn integer(&mut self, id: TermId, is_signed: bool) -> Option<Form> {
        let form = self.reduced(id);
        let wide = self.term(id).wide;
        self.unwrapped(&form, wide, is_signed).or_else(|| {
            if wide && !is_signed {
                return None;
            }
            let fresh = self.some_in(window(wide, is_signed));
            self.remember(id, fresh);
            Some(fresh)
        })
    }

    pub(super) fn constant(&mut self, id: TermId) -> Option<i64> {
        let form = self.form(id);
        let value = form.as_const().or_else(|| self.workspace.space.simplified(&form).as_const())?;
        Some(signed(value as u64, self.term(id).wide))
    }

    /// A range that holds an integer congruent to the term.
    fn estimate(&mut self, id: TermId) -> Span {
        let form = self.reduced(id);
        self.workspace.space.span(&form)
    }

    fn compute(&mut self, Term { expr, wide, .. }: Term) -> Option<Form> {
        if self.fuel < 0 {
            return None;
        }
        match expr {
            Expr::Id(id) => Some(self.id(id)),
            Expr::AnyId(id) => Some(self.some_in(Span::new(0, self.id_counts[usize::from(id)] - 1))),
            Expr::Counter(index) => Some(self.counter(index)),
            Expr::AnyCounter(index) => Some(self.any_counter(index)),
            Expr::Unknown(most) => Some(self.some_in(Span::new(0, most))),
            Expr::Picked(offset) => {
                let offset = u32::try_from(self.constant(offset)?).ok().filter(|offset| offset % 4 == 0)?;
                let inside = self.program.aggregates.iter().any(|it| it.start <= offset && offset <= it.end - 4);
                inside.then(|| Form::of(signed(self.launch.word(offset), false)))
            }
            Expr::Image => Some(Form::var(super::IMAGE)),
            Expr::Binary(op, a, b) => self.binary(op, a, b, wide),
            Expr::Divide(a, b) => {
                let dividend = self.integer(a, false)?;
                match self.constant(b).map(|divisor| divisor as u32) {
                    Some(divisor @ 1..) => Some(self.workspace.space.quotient(&dividend, divisor.into())),
                    _ => None,
                }
            }
            Expr::Extend(a, is_signed) => self.integer(a, is_signed),
            Expr::Pair(low, high) => {
                let high = self.form(high);
                self.integer(low, false)?.add(&high, 1 << 32)
            }
            Expr::Low(whole) => Some(self.form(whole)),
            Expr::Select(check, yes, no) => self.select(check, yes, no, wide),
            Expr::Trailing(first, expected, later) if self.reduced(first).same(&self.reduced(expected)) => {
                Some(self.form(later))
            }
            Expr::Hull(a, b) | Expr::Trailing(a, _, b) => {
                let span = self.estimate(a).hull(self.estimate(b));
                Some(self.within(span, wide))
            }
            Expr::Const(_) | Expr::Arg(_) | Expr::Shape(..) => None,
        }
    }

    fn binary(&mut self, op: Op, a: TermId, b: TermId, wide: bool) -> Option<Form> {
        match op {
            Op::Add | Op::Sub => {
                let x = self.form(a);
                let y = self.form(b);
                let sign = if op == Op::Add { 1 } else { -1 };
                x.add(&y, sign).or_else(|| {
                    let span = self.estimate(a);
                    self.within(span, wide).add(&y, sign)
                })
            }
            Op::Mul => match (self.constant(a), self.constant(b)) {
                (_, Some(factor)) => Some(self.form(a).times(factor)),
                (Some(factor), _) => Some(self.form(b).times(factor)),
                _ => {
                    let x = self.estimate(a);
                    let y = self.estimate(b);
                    self.product(x, y, wide)
                }
            },
            Op::Shl => match self.constant(b) {
                Some(count) => Some(self.form(a).times(1 << (count & i64::from(bits(wide) - 1)))),
                None => {
                    let x = self.estimate(a);
                    let count = self.estimate(b);
                    if !Span::new(0, 31).contains(count) {
                        return None;
                    }
                    self.product(x, Span::new(1i128 << count.low.min(31), 1i128 << count.high.max(0)), wide)
                }
            },
            Op::Shr | Op::Sar => self.shift_right(a, b, wide, op == Op::Sar),
            Op::And => match (self.constant(a), self.constant(b)) {
                (_, Some(mask)) => self.masked(a, mask as u32),
                (Some(mask), _) => self.masked(b, mask as u32),
                _ => {
                    let most = self.unsigned_span(a)?.high.min(self.unsigned_span(b)?.high);
                    Some(self.some_in(Span::new(0, most)))
                }
            },
            Op::Or | Op::Xor => self.blend(op, a, b),
            Op::MinSigned | Op::MinUnsigned | Op::MaxSigned | Op::MaxUnsigned => {
                let is_signed = matches!(op, Op::MinSigned | Op::MaxSigned);
                let least = matches!(op, Op::MinSigned | Op::MinUnsigned);
                let x = self.integer(a, is_signed)?;
                let y = self.integer(b, is_signed)?;
                let space = &mut self.workspace.space;
                let first = space.span(&x);
                let second = space.span(&y);
                let order = x
                    .add(&y, -1)
                    .filter(|_| first.is_small() && second.is_small())
                    .map_or(Span::ALL, |it| space.span(&it));
                if order.high <= 0 || order.low >= 0 {
                    return Some(if (order.high <= 0) == least { x } else { y });
                }
                let pick = |a: i128, b: i128| if least { a.min(b) } else { a.max(b) };
                Some(self.some_in(Span::new(pick(first.low, second.low), pick(first.high, second.high))))
            }
        }
    }

    fn unsigned_span(&mut self, id: TermId) -> Option<Span> {
        let form = self.integer(id, false)?;
        Some(self.workspace.space.span(&form))
    }

    fn product(&mut self, x: Span, y: Span, wide: bool) -> Option<Form> {
        if !x.is_small() || !y.is_small() {
            return None;
        }
        let corners = [x.low * y.low, x.low * y.high, x.high * y.low, x.high * y.high];
        let span = corners.into_iter().map(|corner| Span::new(corner, corner)).reduce(Span::hull)?;
        Some(self.within(span, wide))
    }

    fn shift_right(&mut self, a: TermId, b: TermId, wide: bool, is_signed: bool) -> Option<Form> {
        let count = self.constant(b).map(|count| count as u32 & (bits(wide) - 1));
        let Some(value) = self.integer(a, is_signed) else {
            return Some(self.within(Span::new(0, u64::MAX >> count?), wide));
        };
        let space = &mut self.workspace.space;
        Some(match count {
            Some(63) => {
                let Span { low, high } = space.span(&value);
                space.variable(Span::new(low >> 63, high >> 63), Quality::Estimate)
            }
            Some(count) => space.quotient(&value, 1 << count),
            None => space.variable(space.span(&value).hull(Span::new(0, 0)), Quality::Estimate),
        })
    }

    /// A dword and a constant mask. A run of bits is the difference of two remainders.
    fn masked(&mut self, id: TermId, mask: u32) -> Option<Form> {
        if mask == 0 {
            return Some(Form::of(0));
        }
        let form = self.reduced(id);
        let low = mask.trailing_zeros();
        let high = 32 - mask.leading_zeros();
        let space = &mut self.workspace.space;
        let span = space.span(&form);
        let quality = space.quality(&form);
        if mask.count_ones() == high - low && span.is_small() {
            let wraps = span.low >> high != span.high >> high;
            if !wraps || quality == Quality::Exact {
                let kept = if low == 0 { form } else { space.quotient(&form, 1 << low).times(1 << low) };
                return kept.add(&space.quotient(&form, 1 << high), -1 << high);
            }
        }
        let most = if span.low >= 0 { span.high.min(mask.into()) } else { mask.into() };
        Some(space.variable(Span::new(0, most >> low), Quality::Estimate).times(1 << low))
    }

    /// `a | b` or `a ^ b`, of dwords.
    fn blend(&mut self, op: Op, a: TermId, b: TermId) -> Option<Form> {
        for (a, b) in [(a, b), (b, a)] {
            if op == Op::Xor && self.constant(b) == Some(-1) {
                return Some(self.form(a).times(-1).plus(-1));
            }
            let large = self.reduced(a);
            let small = self.reduced(b);
            let large = self.workspace.space.simplified(&large);
            let span = self.workspace.space.span(&small);
            let zeros = large.terms().fold(large.constant, |any, (_, factor)| any | factor).trailing_zeros();
            if zeros >= 32 || span.low >= 0 && span.high >> zeros == 0 {
                return large.add(&small, 1);
            }
        }
        let x = self.unsigned_span(a)?;
        let y = self.unsigned_span(b)?;
        let (large, small) = if x.high > y.high { (x, y) } else { (y, x) };
        let changed = i128::from(u32::MAX.checked_shr((small.high as u32).leading_zeros()).unwrap_or(0));
        Some(self.some_in(Span::new(large.low & !changed, large.high | changed)))
    }

    fn select(&mut self, check: Check, yes: TermId, no: TermId, wide: bool) -> Option<Form> {
        let arms = [(check, yes), (Check { holds: !check.holds, ..check }, no)];
        if let Some(holds) = self.decided(check) {
            return Some(self.form(if holds { yes } else { no }));
        }
        let cases = arms.map(|(check, _)| self.cases(check));
        if let Some(impossible) =
            cases.iter().position(|cases| cases.as_ref().is_some_and(|cases| cases.ranges == [None; 2]))
        {
            return Some(self.form(arms[1 - impossible].1));
        }
        let mut hull: Option<Span> = None;
        for (cases, (_, arm)) in cases.iter().zip(arms) {
            let ranges = cases.as_ref().map_or([Some(Span::ALL), None], |cases| cases.ranges);
            for range in ranges.into_iter().flatten() {
                let mark = self.mark();
                let outcome = match cases {
                    Some(cases) => self.workspace.space.constrain(&cases.form, cases.span, range),
                    None => Outcome::Wider,
                };
                if outcome != Outcome::Empty {
                    let span = self.estimate(arm);
                    // Of the ranges that a dword is congruent to, take the one that starts nearest to zero.
                    let span = if wide { span } else { span.plus(-((span.low + (1 << 31)) >> 32 << 32)) };
                    hull = Some(hull.map_or(span, |hull| hull.hull(span)));
                }
                self.undo(mark);
            }
        }
        Some(self.within(hull?, wide))
    }

    /// Whether a check holds, if both its sides are fixed.
    #[inline]
    pub(super) fn decided(&self, Check { test, a, b, holds }: Check) -> Option<bool> {
        let first = self.term(a);
        let fixed = &self.workspace.fixed;
        (first.fixed && self.term(b).fixed)
            .then(|| test.apply(fixed[a as usize], fixed[b as usize], first.wide) == holds)
    }

    /// The values for which a check holds, if a linear form tells.
    pub(super) fn cases(&mut self, Check { test, a, b, holds }: Check) -> Option<Cases> {
        let wide = self.term(a).wide;
        let is_signed = test == Test::LessSigned;
        let modulus = 1i128 << bits(wide);
        let least = if is_signed { -modulus / 2 } else { 0 };
        let read = |constant: i64| ((i128::from(constant) - least) & (modulus - 1)) + least;
        // The check holds for `count` values from `start` on, which wrap around.
        let (subject, start, count) = match (test, self.constant(a), self.constant(b)) {
            (Test::Equal, _, Some(value)) => (a, value.into(), 1),
            (Test::Equal, Some(value), _) => (b, value.into(), 1),
            (_, _, Some(limit)) => (a, least, read(limit) - least),
            (_, Some(limit), _) => (b, read(limit) + 1, least + modulus - 1 - read(limit)),
            (Test::Equal, ..) => {
                let difference = self.form(a).add(&self.form(b), -1)?;
                return self.around(if wide { difference } else { difference.narrowed() }, wide, (0, 1), holds);
            }
            _ => {
                let x = self.integer(a, is_signed)?;
                let y = self.integer(b, is_signed)?;
                let space = &self.workspace.space;
                if !space.rough_span(&x).is_small() || !space.rough_span(&y).is_small() {
                    return None;
                }
                let form = x.add(&y, -1)?;
                let span = space.span(&form);
                let range = span.meet(if holds { Span::new(span.low, -1) } else { Span::new(0, span.high) });
                return Some(Cases { form, span, ranges: [Some(range).filter(|range| !range.is_empty()), None] });
            }
        };
        let form = self.reduced(subject);
        self.around(form, wide, (start, count), holds).or_else(|| {
            let form = self.integer(subject, is_signed || wide)?;
            self.around(form, wide, (start, count), holds)
        })
    }

    /// The cases in which `form` is, or without `holds` is not, one of `count` values from `start` on, modulo its width.
    fn around(&self, form: Form, wide: bool, (start, count): (i128, i128), holds: bool) -> Option<Cases> {
        let span = self.workspace.space.span(&form);
        let modulus = 1i128 << bits(wide);
        if span.width() >= modulus {
            return None;
        }
        let (start, count) = if holds { (start, count) } else { (start + count, modulus - count) };
        let first = start + ((span.low - start) >> bits(wide) << bits(wide));
        let ranges = [first, first + modulus]
            .map(|low| Some(span.meet(Span::new(low, low + count - 1))).filter(|range| !range.is_empty()));
        Some(Cases { form, span, ranges })
    }
}
