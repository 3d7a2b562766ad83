//! Runs a [`Program`] for one launch, and finds the extent of each access.

mod cover;
mod eval;
mod form;
mod quotient;
mod share;
mod space;
#[cfg(test)]
mod tests;
mod trips;

use std::ops::Range;

use self::form::{Form, Var};
use self::share::Repeats;
use self::space::{Outcome, Quality, Space, Span};
use super::Launch;
use super::graph::{cut, signed};
use super::program::{Check, Expr, Gate, IDS, Measure, Program, Scope, Start, Step, TermId, Tree, Use, divide};
use super::strided::{Fit, StridedRange};

/// Terms and steps that one launch may evaluate. It also keeps the number of variables within a [`Var`].
const FUEL: i32 = 12_000;
/// The variable for the address of the code object, after those of the IDs.
const IMAGE: Var = IDS as Var;
/// The range of addresses of which nothing is known.
pub const ANYWHERE: Range<u64> = 0..u64::MAX;

/// Bytes that some accesses of one group may touch.
#[derive(Clone, Debug)]
pub struct Extent {
    pub group: usize,
    /// Their range, counted from the group's [`Start`]. `None` if it has no bounds.
    pub offsets: Option<Range<i64>>,
    /// Whether the address depends only on arguments, IDs and counters, so that the range is no estimate.
    pub exact: bool,
    /// Whether the hardware rounds each address down to a dword.
    pub rounded: bool,
    /// Whether the range counts from the start of the code object instead.
    pub in_image: bool,
    /// Each load from a table starts at this offset plus a multiple of `stride`.
    pub phase: u64,
    pub stride: u64,
    /// The entries of [`Workspace::regions`] that hold all bytes written. Without any, it is the whole range.
    pub writes: Range<usize>,
    /// Those that are surely touched.
    pub sure: Range<usize>,
    /// The size of each access.
    pub bytes: u32,
    /// Whether the accesses may happen. If not, the extent only serves to prove them.
    pub may: bool,
}

impl Extent {
    pub fn unbounded(group: usize) -> Self {
        Self {
            group,
            offsets: None,
            exact: false,
            rounded: false,
            in_image: false,
            phase: 0,
            stride: 1,
            writes: 0..0,
            sure: 0..0,
            bytes: 0,
            may: true,
        }
    }

    /// Its addresses if they count from `base`. Those that are negative as signed numbers hold no memory.
    pub fn addresses(&self, base: u64) -> Range<u64> {
        let Some(offsets) = &self.offsets else { return ANYWHERE };
        let address = |offset: i64| base.cast_signed().saturating_add(offset).max(0).cast_unsigned();
        let start = if self.rounded { address(offsets.start) & !3 } else { address(offsets.start) };
        start..address(offsets.end)
    }

    /// Whether it lies in the first `size` bytes of what it counts from.
    pub fn is_within(&self, size: u64) -> bool {
        self.offsets.as_ref().is_some_and(|offsets| offsets.start >= 0 && offsets.end.cast_unsigned() <= size)
    }
}

/// The memory that evaluation works in, and its results.
#[derive(Default)]
pub struct Workspace {
    pub extents: Vec<Extent>,
    pub regions: Vec<StridedRange>,
    /// The value of each fixed term.
    fixed: Vec<u64>,
    /// For each term, its index in `forms`.
    found: Vec<Option<u32>>,
    /// Terms with their forms, and what `found` held for them before.
    forms: Vec<(TermId, Option<u32>, Form)>,
    /// The loops that have been entered, with their counters.
    counters: Vec<(usize, Form)>,
    /// The groups with an access that may be anywhere.
    unbounded: Vec<usize>,
    repeats: Repeats,
    space: Space,
}

struct Evaluator<'a> {
    program: &'a Program,
    tree: &'a Tree,
    launch: &'a Launch<'a>,
    workspace: &'a mut Workspace,
    /// How many values each ID takes.
    id_counts: [i64; IDS],
    fuel: i32,
    /// Whether a term has been given the value that it has once its loop has ended.
    after_loop: bool,
}

/// Fills `workspace` with the extents that one of the program's trees has in `launch`.
pub fn evaluate(program: &Program, tree: &Tree, launch: &Launch<'_>, workspace: &mut Workspace) {
    workspace.extents.clear();
    workspace.regions.clear();
    let id_counts: [i64; IDS] =
        std::array::from_fn(|id| i64::from(if id < 3 { launch.block[id] } else { launch.grid[id - 3] }));
    if id_counts.contains(&0) {
        return;
    }
    let mut complete = !program.narrow_ids || launch.grid[1].max(launch.grid[2]) <= 1 << 16;
    if let Some(root) = tree.steps.first().filter(|_| complete) {
        workspace.prepare(program, tree, launch, id_counts);
        let mut evaluator = Evaluator { program, tree, launch, workspace, id_counts, fuel: FUEL, after_loop: false };
        let exact = evaluator.leave_out_missing_items();
        evaluator.run_root(root, exact);
        complete = evaluator.fuel >= 0;
    }
    let groups = program.groups.iter().enumerate().filter(|(_, group)| group.scope != Scope::Uses || !complete);
    workspace.extents.extend(groups.map(|(index, _)| Extent::unbounded(index)));
}

impl Workspace {
    fn prepare(&mut self, program: &Program, tree: &Tree, launch: &Launch<'_>, id_counts: [i64; IDS]) {
        self.found.clear();
        self.found.resize(program.terms.len(), None);
        self.fixed.resize(self.fixed.len().max(program.terms.len()), 0);
        self.forms.clear();
        self.counters.clear();
        self.unbounded.clear();
        self.repeats.reset(program.terms.len());
        self.space.clear();
        let variable = |high, quality| space::Variable { low: 0, high, quality };
        self.space.vars.extend(id_counts.map(|count| variable(count - 1, Quality::Exact)));
        self.space.vars.push(variable(1 << 56, Quality::Estimate));
        for &id in &tree.fixed {
            let term = program.terms[id as usize];
            let of = |id: TermId| self.fixed[id as usize];
            let value = match term.expr {
                Expr::Const(bits) => bits,
                Expr::Arg(offset) => launch.word(offset),
                Expr::Shape(measure, dimension) => launch.measure(measure, dimension.into()),
                Expr::Binary(op, a, b) => op.apply(of(a), of(b), term.wide),
                Expr::Divide(a, b) => divide(of(a) as u32, of(b) as u32).into(),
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
        (self.workspace.space.mark(), self.workspace.forms.len())
    }

    fn undo(&mut self, (space, forms): (space::Mark, usize)) {
        self.workspace.space.undo(space);
        for (id, before, _) in self.workspace.forms.drain(forms..).rev() {
            self.workspace.found[id as usize] = before;
        }
    }

    fn id(&self, id: u8) -> Form {
        if self.id_counts[usize::from(id)] == 1 { Form::of(0) } else { Form::var(id.into()) }
    }

    /// Rules out the work-items that a partial workgroup lacks, and says whether that was exact.
    fn leave_out_missing_items(&mut self) -> bool {
        let launch = self.launch;
        let mut exact = true;
        for dimension in (0..3).filter(|&dimension| launch.partial[usize::from(dimension)] != 0) {
            let items = launch.measure(Measure::WorkItems, dimension.into());
            let index = self.id(dimension).add(&self.id(dimension + 3), self.id_counts[usize::from(dimension)]);
            exact &=
                index.is_some_and(|index| self.limit(&index, Span::new(0, i128::from(items) - 1)) == Outcome::Exact);
        }
        exact
    }

    fn limit(&mut self, form: &Form, wanted: Span) -> Outcome {
        let space = &mut self.workspace.space;
        space.constrain(form, space.span(form), wanted)
    }

    /// Goes through a step whose gate has been passed. With `exact`, every point of the space gets this far.
    fn run(&mut self, step: &Step, exact: bool) {
        let mark = self.mark();
        self.after_loop = false;
        for access in step.uses.iter().filter(|access| access.may || exact) {
            self.record(access, exact);
        }
        if self.after_loop {
            // A child may enter that loop, where the same terms have other values.
            self.undo(mark);
        }
        let unshared = self.mark();
        let mut shares_after_loop = false;
        let first_repeat = self.workspace.repeats.terms.len();
        for &child in &step.children {
            self.fuel -= 1;
            if self.fuel < 0 {
                return;
            }
            let child = &self.tree.steps[child];
            if matches!(child.gate, Gate::Check(check) if self.decided(check) == Some(false)) {
                continue;
            }
            if !self.workspace.unbounded.is_empty() && self.adds_nothing(child) {
                continue;
            }
            if self.workspace.repeats.terms.len() > first_repeat {
                shares_after_loop |= self.share(first_repeat);
            }
            if shares_after_loop && self.enters_loop(child) {
                self.undo(unshared);
                shares_after_loop = false;
            }
            let mark = self.mark();
            match child.gate {
                Gate::Open => self.run(child, exact),
                Gate::Loop(index) => self.run_loop(child, index, exact),
                Gate::Check(check) => self.run_checked(child, check, exact),
            }
            self.undo(mark);
        }
    }

    /// Whether all accesses under a step belong to groups that have lost their bounds, and none can be sure.
    fn adds_nothing(&self, step: &Step) -> bool {
        step.uses.iter().all(|access| !access.sure && self.workspace.unbounded.contains(&access.group))
            && step.children.iter().all(|&child| self.adds_nothing(&self.tree.steps[child]))
    }

    /// Runs the root, once for each side of the fork if the launch has workgroups on both.
    fn run_root(&mut self, root: &Step, exact: bool) {
        let Some(check) = self.tree.fork.and_then(|fork| self.open_choice(fork)) else {
            return self.run(root, exact);
        };
        for holds in [true, false] {
            self.run_checked(root, Check { holds, ..check }, exact);
        }
    }

    /// The check by which a term chooses, if the choice matters and both sides can be told apart exactly.
    fn open_choice(&mut self, term: TermId) -> Option<Check> {
        let Expr::Select(check, ..) = self.term(term).expr else { return None };
        let mark = self.mark();
        let is_open = self.constant(term).is_none()
            && self.cases(check).is_some_and(|cases| self.workspace.space.quality(&cases.form) == Quality::Exact);
        self.undo(mark);
        is_open.then_some(check)
    }

    /// Runs a step for the points of the space at which `check` may hold.
    fn run_checked(&mut self, step: &Step, check: Check, exact: bool) {
        if self.decided(check) == Some(true) {
            return self.run(step, exact);
        }
        let Some(cases) = self.cases(check) else { return self.run(step, false) };
        for range in cases.ranges.into_iter().flatten() {
            let mark = self.mark();
            let outcome = self.workspace.space.constrain(&cases.form, cases.span, range);
            self.run_if(step, outcome, exact);
            self.undo(mark);
        }
    }

    fn run_if(&mut self, step: &Step, outcome: Outcome, exact: bool) {
        if outcome != Outcome::Empty {
            self.run(step, exact && outcome == Outcome::Exact);
        }
    }

    /// Runs a step in every iteration of a loop.
    ///
    /// A loop tests its conditions at the end of its body, so the first iteration runs even where they fail. Where that
    /// can happen, it is run on its own, without them.
    fn run_loop(&mut self, step: &Step, index: u32, exact: bool) {
        let count = self.count(index);
        let first_repeat = self.workspace.repeats.terms.len();
        let space = &self.workspace.space;
        let peel_first = count.excesses.iter().any(|(excess, step)| space.span(excess).high > (*step).into());
        let ranges = if peel_first {
            [Span::new(0, 0), Span::new(1, count.last)]
        } else {
            [Span::new(0, count.last), Span::new(1, 0)]
        };
        for range in ranges.into_iter().filter(|range| !range.is_empty()) {
            let mark = self.mark();
            let first_only = range.high == 0;
            let counter =
                self.workspace.space.variable(range, if count.exact { Quality::Exact } else { Quality::Estimate });
            let mut outcome = if count.exact || first_only { Outcome::Exact } else { Outcome::Wider };
            for (excess, step) in count.excesses.iter().filter(|_| !first_only) {
                let before = excess.add(&counter.plus(-1), *step);
                match before.map_or(Outcome::Wider, |before| self.limit(&before, Span::new(Span::ALL.low, 0))) {
                    Outcome::Exact => {}
                    _ if outcome == Outcome::Empty => {}
                    worse => outcome = worse,
                }
            }
            self.workspace.counters.push((self.program.loops[index as usize].owner, counter));
            self.run_if(step, outcome, exact);
            self.workspace.counters.pop();
            self.workspace.repeats.terms.truncate(first_repeat);
            self.undo(mark);
        }
    }

    /// Adds the extent of an access. With `exact`, every point of the space makes it.
    fn record(&mut self, access: &Use, exact: bool) {
        self.fuel -= 1;
        let mut address = self.form(access.address).plus(access.offset);
        let group = &self.program.groups[access.group];
        let relative = group.from != Start::Zero;
        let in_image = address.factor(IMAGE) == 1 && !relative;
        if in_image {
            address = address.map(address.constant, |var, factor| if var == IMAGE { 0 } else { factor });
        }
        let space = &self.workspace.space;
        let span = space.span(&address);
        if span.is_empty() {
            return;
        }
        let mut extent = Extent { may: access.may, bytes: access.bytes, in_image, ..Extent::unbounded(access.group) };
        if !span.is_small() {
            if access.may && !self.workspace.unbounded.contains(&access.group) {
                self.workspace.unbounded.push(access.group);
            }
            return self.workspace.extents.push(extent);
        }
        if group.is_table {
            let simplified = space.simplified(&address);
            extent.phase = simplified.constant as u64;
            extent.stride = simplified.stride();
        }
        extent.offsets = Some(span.low as i64..span.high as i64 + i64::from(access.bytes));
        extent.rounded = group.rounded;
        extent.exact = space.quality(&address) == Quality::Exact;
        let sure = access.sure && exact && extent.exact;
        let has_runs = sure || group.writes && !group.rounded;
        if has_runs && !relative && span.low >= 0 {
            self.find_runs(&mut extent, &address, sure);
        }
        self.workspace.extents.push(extent);
    }

    /// Narrows an extent to the runs that it touches, and with `sure`, lists them as surely touched.
    fn find_runs(&mut self, extent: &mut Extent, address: &Form, sure: bool) {
        let bytes = extent.bytes.into();
        let Workspace { space, regions, .. } = &mut *self.workspace;
        let mut cover = |fit| {
            let first = regions.len();
            let complete = cover::cover(space, address, bytes, fit, &mut |region| regions.push(region));
            (first..regions.len(), complete)
        };
        let (found, complete) = cover(Fit::Exact);
        if sure {
            extent.sure = if complete { found.clone() } else { cover(Fit::Inside).0 };
        }
        let (found, complete) = if complete { (found, true) } else { cover(Fit::Around) };
        if complete {
            extent.may &= !found.is_empty();
            extent.writes = found;
        }
    }
}
