//! Linear forms with integer coefficients.

use crate::analysis::graph::gcd;

/// An index into the variables of a launch.
pub type Var = u16;

/// The most variables that a form holds.
const CAPACITY: usize = 10;

/// A constant plus multiples of variables. Arithmetic wraps, so a form stands for its value modulo 2⁶⁴.
#[derive(Clone, Copy, Debug)]
pub struct Form {
    pub constant: i64,
    len: u8,
    /// Rising.
    vars: [Var; CAPACITY],
    /// Never zero.
    factors: [i64; CAPACITY],
}

impl Form {
    #[inline]
    pub fn of(constant: i64) -> Self {
        Self { constant, len: 0, vars: [0; CAPACITY], factors: [0; CAPACITY] }
    }

    #[inline]
    pub fn var(var: Var) -> Self {
        let mut form = Self::of(0);
        form.push(var, 1);
        form
    }

    #[inline]
    pub fn terms(&self) -> impl DoubleEndedIterator<Item = (Var, i64)> + ExactSizeIterator {
        self.vars.iter().copied().zip(self.factors.iter().copied()).take(self.len.into())
    }

    #[inline]
    pub fn as_const(&self) -> Option<i64> {
        (self.len == 0).then_some(self.constant)
    }

    #[inline]
    pub fn factor(&self, var: Var) -> i64 {
        self.terms().find(|term| term.0 == var).map_or(0, |term| term.1)
    }

    /// The greatest common divisor of the coefficients: 0 if there are none.
    pub fn stride(&self) -> u64 {
        self.terms().fold(0, |common, (_, factor)| gcd(factor.unsigned_abs(), common))
    }

    pub fn same(&self, other: &Self) -> bool {
        self.constant == other.constant && self.terms().eq(other.terms())
    }

    #[inline]
    fn push(&mut self, var: Var, factor: i64) {
        if factor != 0 {
            self.vars[usize::from(self.len)] = var;
            self.factors[usize::from(self.len)] = factor;
            self.len += 1;
        }
    }

    /// The form with a new constant, and each coefficient replaced.
    #[inline]
    pub fn map(&self, constant: i64, mut change: impl FnMut(Var, i64) -> i64) -> Self {
        let mut form = Self::of(constant);
        for (var, factor) in self.terms() {
            form.push(var, change(var, factor));
        }
        form
    }

    #[inline]
    pub fn times(&self, by: i64) -> Self {
        self.map(self.constant.wrapping_mul(by), |_, factor| factor.wrapping_mul(by))
    }

    /// The form divided by a common divisor of its coefficients, with the constant rounded down.
    pub fn over(&self, divisor: i64) -> Self {
        self.map(self.constant.div_euclid(divisor), |_, factor| factor / divisor)
    }

    #[inline]
    pub fn plus(mut self, constant: i64) -> Self {
        self.constant = self.constant.wrapping_add(constant);
        self
    }

    /// `self + other * by`, unless that has too many variables.
    pub fn add(&self, other: &Self, by: i64) -> Option<Self> {
        let mut sum = Self::of(self.constant.wrapping_add(other.constant.wrapping_mul(by)));
        let mut mine = 0;
        let mut theirs = 0;
        let next = |form: &Self, at: usize| if at < form.len.into() { form.vars[at] } else { Var::MAX };
        loop {
            let a = next(self, mine);
            let b = next(other, theirs);
            let var = a.min(b);
            let mut factor = 0i64;
            if var == Var::MAX {
                return Some(sum);
            }
            if a == var {
                factor = self.factors[mine];
                mine += 1;
            }
            if b == var {
                factor = factor.wrapping_add(other.factors[theirs].wrapping_mul(by));
                theirs += 1;
            }
            if factor != 0 && usize::from(sum.len) == CAPACITY {
                return None;
            }
            sum.push(var, factor);
        }
    }

    /// `self - other * times`, unless a coefficient could wrap. `other` has no constant.
    #[inline]
    pub fn exactly_less(&self, other: &Self, times: i64) -> Option<Self> {
        let size = |form: &Self| form.terms().fold(0, |any, (_, factor)| any | factor.unsigned_abs());
        let most = size(other).checked_mul(times.unsigned_abs())? | size(self);
        if most >> 62 == 0 { self.add(other, -times) } else { None }
    }

    /// The form with the smallest coefficients that is the same modulo 2³².
    #[inline]
    pub fn narrowed(&self) -> Self {
        self.map((self.constant as i32).into(), |_, factor| (factor as i32).into())
    }
}
