//! Forms, ranges, constraints, quotients and covers, against every point of a small box.

use std::collections::BTreeSet;

use proptest::prelude::*;
use proptest::sample::select;

use crate::analysis::bounds::cover::cover;
use crate::analysis::bounds::form::Form;
use crate::analysis::bounds::space::{Outcome, Quality, Space, Span};
use crate::analysis::strided::Fit;
use crate::analysis::testing::seeded;

/// A value for each variable.
type Point = Vec<i64>;

/// A constant, and a coefficient for each variable.
type Coefficients = (i64, Vec<i64>);

fn value(form: &Form, point: &[i64]) -> i128 {
    let terms = form.terms().map(|(var, factor)| i128::from(factor) * i128::from(point[usize::from(var)]));
    terms.fold(form.constant.into(), i128::wrapping_add)
}

/// The form over the last variables of a space with `count` of them, the newest first.
fn form_of((constant, factors): &Coefficients, count: usize) -> Form {
    let terms = (0..count as u16).rev().zip(factors);
    terms.fold(Form::of(*constant), |form, (var, &factor)| form.add(&Form::var(var), factor).unwrap())
}

fn is_in(span: Span, value: i128) -> bool {
    span.low <= value && value <= span.high
}

/// Every point that a space allows.
fn points(space: &Space) -> Vec<Point> {
    let mut points = vec![Point::new()];
    for (var, variable) in space.vars.iter().enumerate() {
        let ends_here = |form: &Form| form.terms().next_back().is_some_and(|(last, _)| usize::from(last) == var);
        let rows: Vec<_> = space.rows.iter().filter(|row| ends_here(&row.form)).collect();
        let mut longer = Vec::new();
        for mut point in points {
            point.push(0);
            // A quotient has too many values to try.
            let candidates = match rows.iter().find(|row| row.defines) {
                Some(row) => {
                    let dividend = value(&row.form, &point) - i128::from(row.low);
                    let quotient = dividend.div_euclid((-row.form.factor(var as u16)).into()) as i64;
                    quotient.max(variable.low)..=quotient.min(variable.high)
                }
                None => variable.low..=variable.high,
            };
            for candidate in candidates {
                point[var] = candidate;
                if rows.iter().all(|row| is_in(Span::new(row.low, row.high), value(&row.form, &point))) {
                    longer.push(point.clone());
                }
            }
        }
        points = longer;
    }
    points
}

fn coefficients() -> impl Strategy<Value = Coefficients> {
    let factor = prop_oneof![3 => Just(0), 3 => Just(1), 4 => -4..9i64, 1 => select(&[12, 16, 24, 64, -16][..])];
    (-20..20i64, prop::collection::vec(factor, 5))
}

/// One thing that the evaluation of a launch does to its space.
#[derive(Clone, Debug)]
enum Change {
    /// Keeps the values of a form from one share of its range to another, in sixteenths.
    Constrain(Coefficients, i128, i128),
    Divide(Coefficients, i64),
    /// Divides the last dividend again.
    DivideAgain(i64),
    /// Divides as a compiler does by a constant, with a multiplier that may be slightly wrong.
    MultiplyAndShift(Coefficients, i64, u32, i64),
}

fn change() -> impl Strategy<Value = Change> {
    let divisor = || select(&[1, 2, 3, 4, 5, 6, 7, 8, 12, 16, 1 << 32][..]);
    prop_oneof![
        4 => (coefficients(), -8..8i128, 6..20i128).prop_map(|(form, low, high)| Change::Constrain(form, low, high)),
        2 => (coefficients(), divisor()).prop_map(|(form, by)| Change::Divide(form, by)),
        1 => divisor().prop_map(Change::DivideAgain),
        1 => (coefficients(), 3..11i64, select(&[4, 6, 9, 32, 34][..]), 0..3i64)
            .prop_map(|(form, by, shift, error)| Change::MultiplyAndShift(form, by, shift, error)),
    ]
}

/// The first value and the number of further values of each variable.
fn ranges() -> impl Strategy<Value = Vec<(i64, i64)>> {
    prop::collection::vec((prop_oneof![Just(0), -4..5i64], 1..8i64), 1..4)
}

/// Makes a space, and checks each change. There is none if a change leaves no point, or makes it inexact.
fn checked_space(ranges: &[(i64, i64)], changes: &[Change]) -> Option<Space> {
    let mut space = Space::default();
    for &(low, width) in ranges {
        space.variable(Span::new(low, low + width), Quality::Exact);
    }
    let mut dividend = Form::var(0);
    for change in changes {
        let count = space.vars.len();
        match *change {
            Change::Constrain(ref form, low, high) => check_constraint(&mut space, &form_of(form, count), low, high)?,
            Change::Divide(ref form, divisor) => {
                dividend = form_of(form, count);
                check_quotient(&mut space, &dividend, divisor)?;
            }
            Change::DivideAgain(divisor) => check_quotient(&mut space, &dividend, divisor)?,
            Change::MultiplyAndShift(ref form, divisor, shift, error) => {
                let multiplier = (1 << shift) / divisor + error;
                check_quotient(&mut space, &form_of(form, count).times(multiplier), 1 << shift)?;
            }
        }
    }
    Some(space)
}

fn check_span(space: &Space, form: &Form) -> Span {
    let span = space.span(form);
    for point in points(space) {
        assert!(is_in(span, value(form, &point)), "{span:?} misses {point:?}");
        assert_eq!(value(&space.simplified(form), &point) as i64, value(form, &point) as i64);
    }
    span
}

fn check_constraint(space: &mut Space, form: &Form, low: i128, high: i128) -> Option<()> {
    let span = check_span(space, form);
    let wanted = Span::new(span.low + span.width() * low / 16, span.low + span.width() * high / 16);
    let mut expected = points(space);
    expected.retain(|point| is_in(wanted, value(form, point)));
    match space.constrain(form, span, wanted) {
        Outcome::Empty => assert_eq!(expected, Vec::<Point>::new()),
        Outcome::Exact => assert_eq!(points(space), expected),
        Outcome::Wider => {
            let left = points(space);
            assert!(expected.iter().all(|point| left.contains(point)));
        }
    }
    (!expected.is_empty()).then_some(())
}

fn check_quotient(space: &mut Space, dividend: &Form, divisor: i64) -> Option<()> {
    let before = points(space);
    let quotient = space.quotient(dividend, divisor);
    let expected = |point: &Point| value(dividend, point).div_euclid(divisor.into());
    let span = space.span(&quotient);
    assert!(before.iter().all(|point| is_in(span, expected(point))), "{span:?} misses a quotient");
    if space.vars.iter().any(|variable| variable.quality != Quality::Exact) {
        return None;
    }
    let after = points(space);
    assert_eq!(after.len(), before.len(), "a quotient rules out no point, and adds none");
    for point in &after {
        assert_eq!(value(&quotient, point), expected(point), "at {point:?}");
    }
    Some(())
}

fn huge_coefficients() -> impl Strategy<Value = Coefficients> {
    let number = || prop_oneof![-3..4i64, select(&[1 << 31, 1 << 32, 1 << 61, i64::MAX, i64::MIN][..]), any::<i64>()];
    (number(), prop::collection::vec(number(), 4))
}

proptest! {
    #![proptest_config(seeded(3000))]

    #[test]
    fn arithmetic_on_forms_is_that_of_their_values(
        a in huge_coefficients(),
        b in huge_coefficients(),
        by in prop_oneof![-3..4i64, Just(1 << 30), any::<i64>()],
        point in prop::collection::vec(-9..9i64, 4),
    ) {
        let [a, b] = [a, b].map(|coefficients| form_of(&coefficients, 4));
        let [x, y] = [a, b].map(|form| value(&form, &point));
        let product = (y as i64).wrapping_mul(by);
        assert_eq!(value(&b.times(by), &point) as i64, product);
        assert_eq!(value(&a.add(&b, by).unwrap(), &point) as i64, (x as i64).wrapping_add(product));
        assert_eq!(value(&a.narrowed(), &point) as u32, x as u32);
        let without_constant = b.plus(b.constant.wrapping_neg());
        if let Some(difference) = a.exactly_less(&without_constant, by) {
            assert_eq!(value(&difference, &point), x - value(&without_constant, &point) * i128::from(by));
        }
    }

    #[test]
    fn ranges_hold_every_value_of_a_form_with_huge_coefficients(
        ranges in ranges(),
        changes in prop::collection::vec(change(), 0..3),
        form in huge_coefficients(),
    ) {
        if let Some(space) = checked_space(&ranges, &changes) {
            check_span(&space, &form_of(&form, space.vars.len()));
        }
    }

    #[test]
    fn covers_are_the_bytes_at_the_points_of_a_space(
        ranges in ranges(),
        changes in prop::collection::vec(change(), 0..5),
        address in coefficients(),
        scale in select(&[1, 4, 12][..]),
        bytes in select(&[1, 4, 8][..]),
    ) {
        let Some(space) = checked_space(&ranges, &changes) else { return Ok(()) };
        let address = form_of(&address, space.vars.len()).times(scale).plus(1 << 40);
        check_span(&space, &address);
        let starts = points(&space).into_iter().map(|point| value(&address, &point) as u64);
        let expected: BTreeSet<u64> = starts.flat_map(|start| start..start + bytes).collect();
        for fit in [Fit::Exact, Fit::Inside, Fit::Around] {
            let mut covered = BTreeSet::new();
            let complete = cover(&space, &address, bytes, fit, &mut |region| covered.extend(region.runs().flatten()));
            assert!(fit == Fit::Around || covered.is_subset(&expected), "{fit:?} covers too much");
            assert!(fit == Fit::Inside || !complete || covered.is_superset(&expected), "{fit:?} covers too little");
        }
    }
}

/// `floor(form / divisor)` and the remainder.
fn split_digit(space: &mut Space, form: &Form, divisor: i64) -> (Form, Form) {
    let quotient = space.quotient(form, divisor);
    (quotient, form.add(&quotient, -divisor).unwrap())
}

#[test]
fn digits_add_up_whichever_were_taken_before() {
    let orders = [[8, 64, 16], [8, 16, 64], [16, 8, 64], [16, 64, 8], [64, 8, 16], [64, 16, 8], [2, 32, 4]];
    for earlier in orders {
        let mut space = Space::default();
        let id = space.variable(Span::new(0, 255), Quality::Exact);
        for divisor in earlier {
            space.quotient(&id, divisor);
        }
        let (_, column) = split_digit(&mut space, &id, 16);
        let (wave, lane) = split_digit(&mut space, &id, 64);
        let row = space.quotient(&lane, 16).add(&wave, 4).unwrap();
        assert_eq!(space.span(&column.add(&row, 100).unwrap()), Span::new(0, 1515), "after {earlier:?}");
    }
}

#[test]
fn an_edge_tile_ends_with_its_matrix() {
    let mut space = Space::default();
    let [id, tile_x, tile_y] = [127, 2, 17].map(|last| space.variable(Span::new(0, last), Quality::Exact));
    let (wave, lane) = split_digit(&mut space, &id, 32);
    let column = lane.add(&tile_x, 32).unwrap();
    let row = wave.add(&tile_y, 4).unwrap();
    for index in [column, row] {
        space.constrain(&index, space.span(&index), Span::new(0, 69));
    }
    assert_eq!(space.span(&column.add(&row, 70).unwrap()), Span::new(0, 70 * 70 - 1));
}
