//! Quotients of linear forms. Each is a variable with a constraint that defines it. Quotients of the same dividend are
//! written in terms of each other, so that `i / 100`, `i / 10 % 10` and `i % 10` are known to add up to `i`.

use super::form::{Form, Var};
use super::space::{Quality, Row, SMALL, Space, Span};
use crate::analysis::graph::gcd;

/// How often a quotient is rewritten in terms of another. The steps can lead back to where they began.
const REWRITES: u32 = 6;

/// `var = floor(dividend / divisor)`.
struct Definition {
    var: Var,
    dividend: Form,
    divisor: i64,
}

impl Definition {
    /// `floor(form / divisor)`, if `form` differs from the dividend by multiples of the divisor.
    fn apply_to(&self, form: &Form) -> Option<Form> {
        let constant = form.constant.checked_sub(self.dividend.constant)?;
        let terms = self.dividend.map(0, |_, factor| factor);
        let difference = form.exactly_less(&terms, 1)?.map(constant, |_, factor| factor);
        let is_multiple = constant % self.divisor == 0 && difference.stride().is_multiple_of(self.divisor as u64);
        is_multiple.then(|| difference.over(self.divisor).add(&Form::var(self.var), 1))?
    }
}

impl Space {
    /// `floor(form / divisor)`, for a positive divisor.
    pub fn quotient(&mut self, form: &Form, divisor: i64) -> Form {
        self.divide(form, divisor, REWRITES)
    }

    fn divide(&mut self, form: &Form, divisor: i64, rewrites: u32) -> Form {
        let form = self.simplified(form);
        let span = self.span(&form);
        let wide_divisor = i128::from(divisor);
        let result = Span::new(span.low.div_euclid(wide_divisor), span.high.div_euclid(wide_divisor));
        let quality = self.quality(&form);
        if result.width() <= 0 || !Span::new(i64::MIN, i64::MAX).contains(span) {
            return self.variable(if span.is_finite() { result } else { Span::ALL }, Quality::Estimate);
        }
        let divided = |factor: i64| if factor % divisor == 0 { factor / divisor } else { 0 };
        // A negative dword in a wide product leaves a factor just short of a multiple.
        let nearest = |factor: i64| (i128::from(factor) + wide_divisor / 2).div_euclid(wide_divisor) as i64;
        if let Some(known) = self.without_carry(&form, divisor, divided) {
            return known;
        }
        if divisor == 1 << 32
            && let Some(known) = self.without_carry(&form, divisor, nearest)
        {
            return known;
        }
        // A division by a constant is compiled to a multiplication and a shift.
        let multiplier = gcd(form.stride(), form.constant.unsigned_abs()) as i64;
        if multiplier > 1 && span.low >= 0 {
            let meant = (wide_divisor + i128::from(multiplier) - 1) / i128::from(multiplier);
            if (meant * i128::from(multiplier) - wide_divisor) * (span.high / i128::from(multiplier)) < wide_divisor {
                return self.divide(&form.over(multiplier), meant as i64, rewrites);
            }
        }
        if !self.rough_span(&form).is_small()
            || wide_divisor > SMALL >> 4
            || (quality != Quality::Exact && divisor.count_ones() == 1)
        {
            return self.variable(result, Quality::Estimate);
        }
        if let Some(known) = self.definitions().filter(|it| it.divisor == divisor).find_map(|it| it.apply_to(&form)) {
            return known;
        }
        if quality == Quality::Exact
            && let Some(left) = rewrites.checked_sub(1)
            && let Some(known) =
                self.flattened(&form, divisor, left).or_else(|| self.by_other_quotient(&form, divisor, left))
        {
            return known;
        }
        let var = self.variable(result, quality);
        match form.plus(-form.constant).add(&var, -divisor) {
            Some(remainder) => {
                let low = -form.constant;
                self.rows.push(Row { form: remainder, low, high: low + divisor - 1, defines: true });
            }
            // Without its definition, the variable is only known by its range.
            None => self.vars.last_mut().expect("it was just added").quality = Quality::Estimate,
        }
        var
    }

    fn definitions(&self) -> impl Iterator<Item = Definition> {
        self.rows.iter().filter(|row| row.defines).filter_map(|row| {
            let (var, factor) = row.form.terms().next_back()?;
            let dividend = row.form.map(-row.low, |other, factor| if other == var { 0 } else { factor });
            Some(Definition { var, dividend, divisor: -factor })
        })
    }

    /// The quotient, if taking `whole(factor)` divisors out of each coefficient leaves a rest that never carries.
    fn without_carry(&self, form: &Form, divisor: i64, whole: impl Fn(i64) -> i64) -> Option<Form> {
        let taken = Some(form.map(0, |_, factor| whole(factor))).filter(|taken| taken.terms().len() > 0)?;
        let rest = form.map(form.constant, |_, factor| factor.wrapping_sub(whole(factor).wrapping_mul(divisor)));
        let rest = self.span(&rest);
        let [low, high] = [rest.low, rest.high].map(|end| end.div_euclid(divisor.into()));
        (low == high).then(|| taken.plus(low as i64))
    }

    /// The quotient, from one of a congruent dividend by a factor of the divisor, or of the same by a multiple.
    fn by_other_quotient(&mut self, form: &Form, divisor: i64, rewrites: u32) -> Option<Form> {
        let factors = self.definitions().filter(|it| divisor % it.divisor == 0);
        let partial = factors.filter_map(|it| Some((it.divisor, it.apply_to(form)?))).max_by_key(|&(factor, _)| factor);
        if let Some((factor, known)) = partial {
            return Some(self.divide(&known, divisor / factor, rewrites));
        }
        let other = self.definitions().find(|it| it.dividend.same(form) && it.divisor % divisor == 0)?;
        let known = Form::var(other.var);
        let remainder = form.add(&known, -other.divisor)?;
        self.divide(&remainder, divisor, rewrites).add(&known, other.divisor / divisor)
    }

    /// The shift of a sum that holds a quotient, as one division. Compilers divide by 7 in such steps.
    fn flattened(&mut self, form: &Form, divisor: i64, rewrites: u32) -> Option<Form> {
        let (var, 1) = form.terms().next_back().filter(|_| form.terms().len() > 1 && divisor.count_ones() == 1)? else {
            return None;
        };
        let inner = self.definitions().find(|it| it.var == var)?;
        let others = form.map(0, |other, factor| if other == var { 0 } else { factor });
        let constant = form.constant.checked_mul(inner.divisor)?.checked_add(inner.dividend.constant)?;
        let whole = inner.dividend.exactly_less(&others, -inner.divisor)?.map(constant, |_, factor| factor);
        let divisor = divisor.checked_mul(inner.divisor).filter(|&it| i128::from(it) <= SMALL >> 4)?;
        self.rough_span(&whole).is_small().then(|| self.divide(&whole, divisor, rewrites))
    }
}
