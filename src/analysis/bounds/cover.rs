//! The exact set of addresses that a linear form takes under linear constraints, as a few regions.
//!
//! Constraints are removed one way or another until each variable runs through its range on its own: by making one
//! variable of two that only ever appear as digits of one number, by trading a dividend for its remainder, or by
//! splitting off the values of one variable for which a constraint is in doubt.

use smallvec::SmallVec;

use super::form::{Form, Var};
use super::space::Space;
use crate::analysis::graph::gcd;
use crate::analysis::strided::{Fit, Repeat, StridedRange};

/// The most variables in one system.
const VARS: usize = 12;
/// The most systems that one is split into.
const SPLITS: u32 = 48;

#[derive(Clone, Copy)]
struct Line {
    factors: [i64; VARS],
    low: i64,
    high: i64,
    defines: bool,
}

#[derive(Clone)]
struct System {
    len: usize,
    low: [i64; VARS],
    high: [i64; VARS],
    /// The address comes first, with its constant in `low`. The rest are constraints.
    lines: SmallVec<[Line; 4]>,
}

/// Calls `emit` with regions that hold `bytes` bytes at each value of `address`, and says whether they are all of
/// them. They hold nothing else, unless `fit` allows it. The span of `address` must be small.
pub(super) fn cover(space: &Space, address: &Form, bytes: u64, fit: Fit, emit: &mut dyn FnMut(StridedRange)) -> bool {
    let mut system = System { len: 0, low: [0; VARS], high: [0; VARS], lines: SmallVec::new() };
    let mut columns = [0 as Var; VARS];
    let rows = space.rows_for(address).into_iter().map(|row| (&row.form, row.low, row.high, row.defines));
    for (form, low, high, defines) in [(address, address.constant, 0, false)].into_iter().chain(rows) {
        let mut line = Line { factors: [0; VARS], low, high, defines };
        for (var, factor) in form.terms() {
            let column = columns[..system.len].iter().position(|&known| known == var).unwrap_or(system.len);
            if column == VARS {
                return false;
            }
            let variable = space.vars[usize::from(var)];
            columns[column] = var;
            system.low[column] = variable.low;
            system.high[column] = variable.high;
            line.factors[column] = factor;
            system.len = system.len.max(column + 1);
        }
        system.lines.push(line);
    }
    system.solve(bytes, fit, &mut { SPLITS }, emit) == Some(true)
}

impl System {
    /// Whether all addresses were emitted. Arithmetic that overflows gives up.
    fn solve(&mut self, bytes: u64, fit: Fit, splits: &mut u32, emit: &mut dyn FnMut(StridedRange)) -> Option<bool> {
        loop {
            if !self.tidy()? {
                return Some(true);
            }
            if self.lines.len() == 1 {
                emit(self.region(bytes, fit)?);
                return Some(true);
            }
            if !self.merge_digits()? && !self.trade_for_remainder()? {
                return self.split(bytes, fit, splits, emit);
            }
        }
    }

    /// The range of a line, without the term of one variable.
    fn span(&self, line: &Line, except: Option<usize>) -> Option<(i64, i64)> {
        let mut terms = (0..self.len).filter(|&var| line.factors[var] != 0 && Some(var) != except);
        terms.try_fold((0i64, 0i64), |(low, high), var| {
            let a = line.factors[var].checked_mul(self.low[var])?;
            let b = line.factors[var].checked_mul(self.high[var])?;
            Some((low.checked_add(a.min(b))?, high.checked_add(a.max(b))?))
        })
    }

    /// Removes variables with one value, and constraints that say nothing or concern one variable. False if nothing is left.
    fn tidy(&mut self) -> Option<bool> {
        loop {
            for var in 0..self.len {
                if self.low[var] > self.high[var] {
                    return Some(false);
                }
                for (index, line) in self.lines.iter_mut().enumerate().filter(|_| self.low[var] == self.high[var]) {
                    let part = std::mem::take(&mut line.factors[var]).checked_mul(self.low[var])?;
                    line.low = if index == 0 { line.low.checked_add(part)? } else { line.low.checked_sub(part)? };
                    line.high = line.high.checked_sub(part)?;
                }
            }
            let mut narrowed = false;
            for index in (1..self.lines.len()).rev() {
                let mut line = self.lines[index];
                let stride =
                    line.factors[..self.len].iter().fold(0, |common, factor| gcd(factor.unsigned_abs(), common)) as i64;
                if stride > 1 {
                    for factor in &mut line.factors {
                        *factor /= stride;
                    }
                    line.low = ceiling(line.low, stride)?;
                    line.high = line.high.div_euclid(stride);
                }
                let (low, high) = self.span(&line, None)?;
                line.low = line.low.max(low);
                line.high = line.high.min(high);
                if line.low > line.high {
                    return Some(false);
                }
                let mut used = (0..self.len).filter(|&var| line.factors[var] != 0);
                if (line.low, line.high) == (low, high) {
                    self.lines.remove(index);
                } else if let (Some(var), None) = (used.next(), used.next()) {
                    let ends = if line.factors[var] > 0 { (line.low, line.high) } else { (-line.high, -line.low) };
                    self.low[var] = ends.0;
                    self.high[var] = ends.1;
                    narrowed = true;
                    self.lines.remove(index);
                } else {
                    self.lines[index] = line;
                }
            }
            if !narrowed {
                return Some(true);
            }
        }
    }

    /// Replaces `u` and `v` by `u + times * v`, if they appear only in that sum and it skips no value.
    fn merge_digits(&mut self) -> Option<bool> {
        for u in 0..self.len {
            let Some(line) = self.lines[1..].iter().find(|line| line.factors[u] != 0) else { continue };
            let count = self.high[u].checked_sub(self.low[u])?.checked_add(1)?;
            let merged = (0..self.len).filter(|&v| v != u && line.factors[v] != 0).find_map(|v| {
                let times = line.factors[v].checked_div(line.factors[u])?;
                let alike = self.lines.iter().all(|line| line.factors[u].checked_mul(times) == Some(line.factors[v]));
                (alike && times.checked_abs()? <= count).then_some((v, times))
            });
            if let Some((v, times)) = merged {
                let a = times.checked_mul(self.low[v])?;
                let b = times.checked_mul(self.high[v])?;
                self.low[u] = self.low[u].checked_add(a.min(b))?;
                self.high[u] = self.high[u].checked_add(a.max(b))?;
                for line in &mut self.lines {
                    line.factors[v] = 0;
                }
                return Some(true);
            }
        }
        Some(false)
    }

    /// Makes a variable of the left side of an equation or of the definition of a quotient, in place of a variable that
    /// appears there once. That one's range becomes the constraint.
    fn trade_for_remainder(&mut self) -> Option<bool> {
        let found =
            self.lines.iter().enumerate().skip(1).filter(|(_, line)| line.defines || line.low == line.high).find_map(
                |(index, line)| Some((index, *line, (0..self.len).find(|&var| line.factors[var].abs() == 1)?)),
            );
        let Some((index, line, var)) = found else { return Some(false) };
        let mut own = Line { factors: [0; VARS], low: self.low[var], high: self.high[var], defines: false };
        own.factors[var] = 1;
        self.lines[index] = own;
        self.low[var] = line.low;
        self.high[var] = line.high;
        for other in &mut self.lines {
            let times = other.factors[var].checked_mul(line.factors[var])?;
            for (factor, part) in other.factors.iter_mut().zip(line.factors) {
                *factor = factor.checked_sub(times.checked_mul(part)?)?;
            }
            other.factors[var] = times;
        }
        Some(true)
    }

    /// Solves apart the values of one variable that surely meet a constraint, and each value that may.
    fn split(&self, bytes: u64, fit: Fit, splits: &mut u32, emit: &mut dyn FnMut(StridedRange)) -> Option<bool> {
        let mut best = None::<(i64, usize, (i64, i64), (i64, i64))>;
        for line in &self.lines[1..] {
            let var = (0..self.len).max_by_key(|&var| line.factors[var].unsigned_abs())?;
            let (least, most) = self.span(line, Some(var))?;
            let factor = line.factors[var];
            let values = |low: i64, high: i64| {
                let (low, high) = if factor > 0 { (low, high) } else { (high.checked_neg()?, low.checked_neg()?) };
                Some((
                    ceiling(low, factor.abs())?.max(self.low[var]),
                    high.div_euclid(factor.abs()).min(self.high[var]),
                ))
            };
            let possible = values(line.low.checked_sub(most)?, line.high.checked_sub(least)?)?;
            let certain = values(line.low.checked_sub(least)?, line.high.checked_sub(most)?)?;
            let certain = if certain.0 <= certain.1 { certain } else { (possible.0, possible.0 - 1) };
            let doubtful = (possible.1 - possible.0) - (certain.1 - certain.0);
            if best.is_none_or(|(fewest, ..)| doubtful < fewest) {
                best = Some((doubtful, var, possible, certain));
            }
        }
        let (doubtful, var, possible, certain) = best?;
        let mut complete = doubtful <= i64::from(*splits);
        let singles =
            (possible.0..certain.0).chain(certain.1 + 1..=possible.1).take(if complete { usize::MAX } else { 0 });
        for (low, high) in [certain].into_iter().chain(singles.map(|value| (value, value))) {
            *splits = splits.checked_sub(1)?;
            let mut part = self.clone();
            part.low[var] = low;
            part.high[var] = high;
            complete &= part.solve(bytes, fit, splits, emit) == Some(true);
        }
        Some(complete)
    }

    fn region(&self, bytes: u64, fit: Fit) -> Option<StridedRange> {
        let address = &self.lines[0];
        let start = u64::try_from(address.low.checked_add(self.span(address, None)?.0)?).ok()?;
        let mut repeats: SmallVec<[Repeat; VARS]> = (0..self.len)
            .filter(|&var| address.factors[var] != 0)
            .map(|var| Repeat {
                stride: address.factors[var].unsigned_abs(),
                count: self.high[var].abs_diff(self.low[var]) + 1,
            })
            .collect();
        repeats.sort_unstable();
        StridedRange::repeated(start, bytes, &repeats, fit)
    }
}

fn ceiling(value: i64, divisor: i64) -> Option<i64> {
    Some(-value.checked_neg()?.div_euclid(divisor))
}
