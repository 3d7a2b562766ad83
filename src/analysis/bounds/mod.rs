//! Runs a [`Program`] for one launch, and finds the addresses that each group of accesses reaches.

mod cover;
mod eval;
mod form;
mod quotient;
mod space;
mod trips;

use std::ops::Range;

use self::form::{Form, Var};
use self::space::{Outcome, Quality, Space, Span};
use super::Launch;
use super::graph::{cut, signed};
use super::program::{Expr, Gate, IDS, Measure, Program, Start, Step, TermId, Use};
use super::region::{Fit, Region};

/// Terms and steps that one launch may evaluate. It also keeps the number of variables within a [`Var`].
const FUEL: i32 = 12_000;
/// The variable for the address of the code object, after those of the IDs.
const IMAGE: Var = IDS as Var;
/// The widest range of addresses that depend on data which still counts as a bound.
pub const FIRM_WIDTH: i128 = 1 << 26;
/// What is added to the range of addresses that count from a pointer, so that they may lie before it.
const BIAS: u64 = 1 << 58;
/// The range of addresses of which nothing is known.
const ANYWHERE: Range<u64> = 0..u64::MAX;

/// Bytes that some accesses of one group may reach.
#[derive(Clone, Debug)]
pub struct Reach {
    pub group: usize,
    pub range: Range<u64>,
    /// Whether the range is what the code sets, rather than an estimate.
    pub bounded: bool,
    /// If that bound may be only what the type of a narrow loaded index allows, the addresses without that index.
    pub unindexed: Option<Range<u64>>,
    /// Whether addresses count from the start of the code object.
    pub in_image: bool,
    /// The address if each index is as near to zero as it can be.
    pub anchor: u64,
    /// The longest step that an ID or a counter takes from there, modulo 2⁶⁴, and how often.
    pub hops: (u64, u64),
    /// Each load from a table starts at this address plus a multiple of `stride`.
    pub phase: u64,
    pub stride: u64,
    /// The regions, in [`Room::regions`], that hold all bytes written. Without any, it is the whole range.
    pub writes: Range<usize>,
    /// Those that are surely written.
    pub sure: Range<usize>,
    /// Whether the accesses may happen. If not, the reach only serves to prove stores.
    pub may: bool,
}

impl Reach {
    pub fn unbounded(group: usize) -> Self {
        Self {
            group,
            range: ANYWHERE,
            bounded: false,
            unindexed: None,
            in_image: false,
            anchor: 0,
            hops: (0, 0),
            phase: 0,
            stride: 1,
            writes: 0..0,
            sure: 0..0,
            may: true,
        }
    }

    /// The reach of a group whose addresses count from a pointer, for one value of that pointer.
    pub fn counted_from(&self, pointer: u64) -> Self {
        let moved = |biased: u64| (biased + pointer).saturating_sub(BIAS);
        Self {
            range: if self.range == ANYWHERE { ANYWHERE } else { moved(self.range.start)..moved(self.range.end) },
            anchor: self.anchor.wrapping_add(pointer),
            phase: self.phase.wrapping_add(pointer),
            ..self.clone()
        }
    }
}

/// The memory that evaluation works in, and its results.
#[derive(Default)]
pub struct Room {
    pub reaches: Vec<Reach>,
    pub regions: Vec<Region>,
    /// The addresses that choices between distant pointers were found to have.
    pub choices: Vec<u64>,
    /// The value of each fixed term.
    fixed: Vec<u64>,
    /// For each term, one more than its index in `forms`, or 0.
    found: Vec<u32>,
    /// Terms with their forms, and what `found` held for them before.
    forms: Vec<(TermId, u32, Form)>,
    /// The loops that have been entered, with their counters.
    counters: Vec<(usize, Form)>,
    space: Space,
}

struct Evaluator<'a> {
    program: &'a Program,
    launch: &'a Launch<'a>,
    room: &'a mut Room,
    /// How many values each ID takes.
    extents: [i64; IDS],
    fuel: i32,
    /// Whether a term has been given the value that it has once its loop has ended.
    after_loop: bool,
}

/// Fills `room` with what `launch` reaches.
pub fn evaluate(program: &Program, launch: &Launch<'_>, room: &mut Room) {
    room.reaches.clear();
    room.regions.clear();
    room.choices.clear();
    let extents: [i64; IDS] =
        std::array::from_fn(|id| i64::from(if id < 3 { launch.block[id] } else { launch.grid[id - 3] }));
    if extents.contains(&0) {
        return;
    }
    let mut complete = !program.narrow_ids || launch.grid[1].max(launch.grid[2]) <= 1 << 16;
    if let Some(root) = program.steps.first().filter(|_| complete) {
        room.prepare(program, launch, extents);
        let mut evaluator = Evaluator { program, launch, room, extents, fuel: FUEL, after_loop: false };
        let exact = evaluator.leave_out_missing_items();
        evaluator.run(root, exact);
        complete = evaluator.fuel >= 0;
    }
    let groups = program.groups.iter().enumerate().filter(|(_, group)| group.unconditional || !complete);
    room.reaches.extend(groups.map(|(index, _)| Reach::unbounded(index)));
}

impl Room {
    fn prepare(&mut self, program: &Program, launch: &Launch<'_>, extents: [i64; IDS]) {
        self.found.clear();
        self.found.resize(program.terms.len(), 0);
        self.fixed.resize(self.fixed.len().max(program.terms.len()), 0);
        self.forms.clear();
        self.counters.clear();
        self.space.clear();
        let variable = |high, quality| space::Variable { low: 0, high, origin: 0, quality };
        self.space.vars.extend(extents.map(|extent| variable(extent - 1, Quality::Exact)));
        self.space.vars.push(variable(1 << 56, Quality::Loose));
        for &id in &program.fixed {
            let (term, of) = (program.terms[id as usize], |id: TermId| self.fixed[id as usize]);
            let value = match term.expr {
                Expr::Const(bits) => bits,
                Expr::Arg(offset) => launch.word(offset),
                Expr::Shape(measure, dimension) => launch.measure(measure, dimension.into()),
                Expr::Binary(op, a, b) => op.apply(of(a), of(b), term.wide),
                Expr::Divide(a, b) => of(a).checked_div(of(b)).unwrap_or(u64::MAX),
                Expr::Extend(a, true) => signed(of(a), false) as u64,
                Expr::Extend(a, false) | Expr::Low(a) => of(a),
                Expr::Pair(low, high) => of(high) << 32 | of(low),
                Expr::Select(check, yes, no) => {
                    let holds = check.test.apply(of(check.a), of(check.b), program.terms[check.a as usize].wide);
                    of(if holds == check.holds { yes } else { no })
                }
                _ => unreachable!("the other terms are not fixed"),
            };
            self.fixed[id as usize] = cut(value, term.wide);
        }
    }
}

impl Launch<'_> {
    fn measure(&self, measure: Measure, dimension: usize) -> u64 {
        let [grid, block, partial] = [self.grid, self.block, self.partial].map(|sizes| u64::from(sizes[dimension]));
        let whole = grid - u64::from(partial != 0);
        match measure {
            Measure::Block => block,
            Measure::WholeBlocks => whole,
            Measure::Remainder => partial,
            Measure::WorkItems => whole * block + partial,
        }
    }
}

impl Evaluator<'_> {
    fn mark(&self) -> (space::Mark, usize) {
        (self.room.space.mark(), self.room.forms.len())
    }

    fn undo(&mut self, (space, forms): (space::Mark, usize)) {
        self.room.space.undo(space);
        for (id, before, _) in self.room.forms.drain(forms..).rev() {
            self.room.found[id as usize] = before;
        }
    }

    fn id(&self, id: u8) -> Form {
        if self.extents[usize::from(id)] == 1 { Form::of(0) } else { Form::var(id.into()) }
    }

    /// Rules out the work-items that a partial workgroup lacks, and says whether that was exact.
    fn leave_out_missing_items(&mut self) -> bool {
        let (launch, mut exact) = (self.launch, true);
        for dimension in (0..3).filter(|&dimension| launch.partial[usize::from(dimension)] != 0) {
            let items = launch.measure(Measure::WorkItems, dimension.into());
            let index = self.id(dimension).add(&self.id(dimension + 3), self.extents[usize::from(dimension)]);
            exact &=
                index.is_some_and(|index| self.limit(&index, Span::new(0, i128::from(items) - 1)) == Outcome::Exact);
        }
        exact
    }

    fn limit(&mut self, form: &Form, wanted: Span) -> Outcome {
        let space = &mut self.room.space;
        space.constrain(form, space.span(form), wanted)
    }

    /// Goes through a step whose gate has been passed. With `exact`, every point of the space gets this far.
    fn run(&mut self, step: &Step, exact: bool) {
        let mark = self.mark();
        self.after_loop = false;
        for access in step.uses.iter().filter(|access| access.may || exact) {
            self.reach(access, exact);
        }
        if self.after_loop {
            // A child may enter that loop, where the same terms have other values.
            self.undo(mark);
        }
        for &child in &step.children {
            self.fuel -= 1;
            if self.fuel < 0 {
                return;
            }
            let (child, mark) = (&self.program.steps[child], self.mark());
            match child.gate {
                Gate::Open => self.run(child, exact),
                Gate::Loop(index) => self.enter(child, index, exact),
                Gate::Check(check) => match self.decided(check) {
                    Some(true) => self.run(child, exact),
                    Some(false) => {}
                    None => match self.cases(check) {
                        None => self.run(child, false),
                        Some(cases) => cases.ranges.into_iter().flatten().for_each(|range| {
                            let mark = self.mark();
                            let outcome = self.room.space.constrain(&cases.form, cases.span, range);
                            self.run_if(child, outcome, exact);
                            self.undo(mark);
                        }),
                    },
                },
            }
            self.undo(mark);
        }
    }

    fn run_if(&mut self, step: &Step, outcome: Outcome, exact: bool) {
        if outcome != Outcome::Empty {
            self.run(step, exact && outcome == Outcome::Exact);
        }
    }

    /// Runs a step in every iteration of a loop. The first needs no leave from the loop's conditions, so it is taken
    /// apart unless it meets them anyway.
    fn enter(&mut self, step: &Step, index: u32, exact: bool) {
        let count = self.count(index);
        let space = &self.room.space;
        let apart = count.excesses.iter().any(|(excess, step)| space.span(excess).high > (*step).into());
        let ranges = if apart {
            [Span::new(0, 0), Span::new(1, count.last)]
        } else {
            [Span::new(0, count.last), Span::new(1, 0)]
        };
        for range in ranges.into_iter().filter(|range| !range.is_empty()) {
            let (mark, first_only) = (self.mark(), range.high == 0);
            let counter = self.room.space.variable(range, if count.exact { Quality::Exact } else { Quality::Loose });
            let mut outcome = if count.exact || first_only { Outcome::Exact } else { Outcome::Wider };
            for (excess, step) in count.excesses.iter().filter(|_| !first_only) {
                let before = excess.add(&counter.plus(-1), *step);
                match before.map_or(Outcome::Wider, |before| self.limit(&before, Span::new(Span::ALL.low, 0))) {
                    Outcome::Exact => {}
                    _ if outcome == Outcome::Empty => {}
                    worse => outcome = worse,
                }
            }
            self.room.counters.push((self.program.loops[index as usize].owner, counter));
            self.run_if(step, outcome, exact);
            self.room.counters.pop();
            self.undo(mark);
        }
    }

    fn reach(&mut self, access: &Use, exact: bool) {
        self.fuel -= 1;
        let address = self.form(access.address).plus(access.offset);
        let Room { space, regions, reaches, .. } = &mut *self.room;
        let relative = self.program.groups[access.group].from != Start::Zero;
        let in_image = address.factor(IMAGE) == 1 && !relative;
        let address = if in_image {
            address.map(address.constant, |var, factor| if var == IMAGE { 0 } else { factor })
        } else {
            address
        };
        let (span, quality) = (space.span(&address), space.quality(&address));
        if span.is_empty() {
            return;
        }
        let mut reach = Reach { may: access.may, in_image, ..Reach::unbounded(access.group) };
        (reach.anchor, reach.hops) = (space.nearest_origin(&address), space.longest_step(&address));
        // Addresses wrap at 2⁶⁴, so the step between them is only good for the low bits unless the range is modest.
        if self.program.groups[access.group].is_table {
            let settled = space.settled(&address);
            (reach.phase, reach.stride) = (settled.constant as u64, settled.stride());
        }
        if !span.is_modest() {
            reach.stride = reach.stride & reach.stride.wrapping_neg();
            return reaches.push(reach);
        }
        let (group, bytes) = (&self.program.groups[access.group], u64::from(access.bytes));
        let span = span.plus(if relative { BIAS.into() } else { 0 });
        let start = span.low.max(0) as u64;
        let start = match (group.rounded, relative) {
            (false, _) => start,
            (true, false) => start & !3,
            (true, true) => start.saturating_sub(3),
        };
        reach.range = start..(span.high + i128::from(bytes)).max(0) as u64;
        reach.bounded =
            !relative && (quality == Quality::Exact || quality == Quality::Firm && span.width() < FIRM_WIDTH);
        if quality == Quality::Firm && reach.bounded {
            let rest = space.without_narrow_unknowns(&address).map(|rest| space.span(&rest));
            reach.unindexed = rest.filter(|rest| rest.is_modest()).map(|rest| rest.low as u64..(rest.high + 1) as u64);
        }
        if group.writes && reach.bounded && span.low >= 0 {
            let mut collect = |fit| {
                let first = regions.len();
                let complete = cover::cover(space, &address, bytes, fit, &mut |region| regions.push(region));
                (first..regions.len(), complete)
            };
            let (found, complete) = collect(Fit::Exact);
            if access.sure && exact && quality == Quality::Exact {
                reach.sure = if complete { found.clone() } else { collect(Fit::Inside).0 };
            }
            let (found, complete) = if complete { (found, true) } else { collect(Fit::Around) };
            if complete {
                reach.may &= !found.is_empty();
                reach.writes = found;
            }
        }
        if !reach.range.is_empty() {
            reaches.push(reach);
        }
    }
}
