//! Runs a lowered [`Program`] on plain integers: each work-item in turn, and each iteration of each loop.
//!
//! It is the second opinion on `bounds`, and shares nothing with it. Without data it finds the accesses that surely
//! happen. With made-up data it finds some of the accesses that may.

use std::hash::BuildHasher;

use rangemap::RangeSet;
use rustc_hash::FxBuildHasher;

use super::{compare, integer, operate, wrap};
use crate::analysis::Launch;
use crate::analysis::program::{Check, Expr, Gate, Goal, Limit, Measure, Program, Step, TermId, Tree, Use};

/// Where the code object is taken to lie.
pub const IMAGE: u64 = 0x7000_0000_0000;
/// The iterations after which a loop is given up.
const ITERATIONS: u64 = 600;
/// The same for the iterations of all loops of a launch.
const LAUNCH_ITERATIONS: u64 = 40_000;

/// One access by one work-item.
#[derive(Clone, Copy, Debug)]
pub struct Event {
    pub access: Use,
    pub address: u64,
}

/// The accesses of a launch.
pub struct Log {
    pub events: Vec<Event>,
    /// False if a loop was given up.
    pub complete: bool,
}

/// Runs a launch. `data` seeds the values that the program does not know. Without it, whatever depends on them is left
/// out.
pub fn run(program: &Program, tree: &Tree, launch: &Launch<'_>, data: Option<u64>) -> Log {
    let mut interpreter = Interpreter {
        program,
        tree,
        launch,
        data,
        ids: [0; 6],
        counters: Vec::new(),
        values: vec![(0, None); program.terms.len()],
        epoch: 0,
        iterations: 0,
        log: Log { events: Vec::new(), complete: true },
    };
    let Some(root) = tree.steps.first() else { return interpreter.log };
    let items = [0, 1, 2].map(|axis| work_items(launch, axis));
    for item in 0..items.iter().product() {
        let position = [item % items[0], item / items[0] % items[1], item / items[0] / items[1]];
        for (axis, index) in position.into_iter().enumerate() {
            interpreter.ids[axis] = index % u64::from(launch.block[axis]);
            interpreter.ids[axis + 3] = index / u64::from(launch.block[axis]);
        }
        interpreter.epoch += 1;
        interpreter.visit(root);
    }
    interpreter.log
}

/// The bytes that the sure accesses of a tree touch whatever the data, unless the launch runs for too long to tell.
pub fn surely_touched(program: &Program, tree: &Tree, launch: &Launch<'_>) -> Option<RangeSet<u64>> {
    let log = run(program, tree, launch, None);
    let sure = log.events.iter().filter(|event| event.access.sure);
    let bytes = sure.filter_map(|event| Some(event.address..event.address.checked_add(event.access.bytes.into())?));
    log.complete.then(|| bytes.collect())
}

fn whole_blocks(launch: &Launch<'_>, axis: usize) -> u64 {
    u64::from(launch.grid[axis]) - u64::from(launch.partial[axis] > 0)
}

fn work_items(launch: &Launch<'_>, axis: usize) -> u64 {
    whole_blocks(launch, axis) * u64::from(launch.block[axis]) + u64::from(launch.partial[axis])
}

struct Interpreter<'a> {
    program: &'a Program,
    tree: &'a Tree,
    launch: &'a Launch<'a>,
    data: Option<u64>,
    ids: [u64; 6],
    /// The loops that have been entered, with their current iterations.
    counters: Vec<(usize, u64)>,
    /// Each term's value, with the epoch in which it was found.
    values: Vec<(u64, Option<u64>)>,
    /// Changes with the IDs and the counters.
    epoch: u64,
    iterations: u64,
    log: Log,
}

impl Interpreter<'_> {
    fn visit(&mut self, step: &Step) {
        for &access in &step.uses {
            if let Some(base) = self.value(access.address) {
                self.log.events.push(Event { access, address: base.wrapping_add_signed(access.offset) });
            }
        }
        let tree = self.tree;
        for child in step.children.iter().map(|&child| &tree.steps[child]) {
            match child.gate {
                Gate::Open => self.visit(child),
                Gate::Check(check) if self.holds(check) == Some(true) => self.visit(child),
                Gate::Check(_) => {}
                Gate::Loop(index) => self.visit_loop(child, index),
            }
        }
    }

    fn visit_loop(&mut self, body: &Step, index: u32) {
        let (last, _) = self.last_iteration(index);
        for iteration in 0..=last {
            self.counters.push((self.program.loops[index as usize].owner, iteration));
            self.epoch += 1;
            self.visit(body);
            self.counters.pop();
            self.epoch += 1;
        }
    }

    /// The last iteration that is known to run, and whether the loop is known to end there.
    fn last_iteration(&mut self, index: u32) -> (u64, bool) {
        for iteration in 0..ITERATIONS {
            self.iterations += 1;
            if self.iterations > LAUNCH_ITERATIONS {
                self.log.complete = false;
                return (iteration, false);
            }
            match self.repeats(index, iteration) {
                Some(true) => {}
                verdict => return (iteration, verdict.is_some()),
            }
        }
        self.log.complete = false;
        (ITERATIONS, false)
    }

    /// Whether another iteration follows this one.
    fn repeats(&mut self, index: u32, iteration: u64) -> Option<bool> {
        let trips = &self.program.loops[index as usize];
        let mut verdicts: Vec<Option<bool>> = trips.checks.iter().map(|&check| self.holds(check)).collect();
        verdicts.extend(trips.limits.iter().map(|&limit| self.passes(limit, iteration)));
        if !trips.complete {
            verdicts.push(self.made_up(index, 40).map(|last| iteration < last));
        }
        if verdicts.contains(&Some(false)) {
            return Some(false);
        }
        verdicts.iter().all(Option::is_some).then_some(true)
    }

    fn passes(&mut self, limit: Limit, iteration: u64) -> Option<bool> {
        let wide = self.is_wide(limit.start);
        let moved = i128::from(self.value(limit.step)?) * i128::from(iteration);
        let value = wrap(i128::from(self.value(limit.start)?) + moved, wide);
        let Goal::Bound { bound, below, strict, signed, value_signed } = limit.goal else { return Some(value != 0) };
        let compared_wide = self.is_wide(bound);
        let extended = wrap(integer(value, wide, value_signed), compared_wide);
        let value = integer(extended, compared_wide, signed);
        let bound = integer(self.value(bound)?, compared_wide, signed);
        Some(if value == bound { !strict } else { (value < bound) == below })
    }

    fn holds(&mut self, check: Check) -> Option<bool> {
        Some(compare(check.test, self.value(check.a)?, self.value(check.b)?, self.is_wide(check.a)) == check.holds)
    }

    fn is_wide(&self, id: TermId) -> bool {
        self.program.terms[id as usize].wide
    }

    /// A number up to `most`, often at one end, that stays the same for one work-item and one `key`.
    fn made_up(&self, key: u32, most: u64) -> Option<u64> {
        if most == 0 {
            return Some(0);
        }
        let hash = FxBuildHasher.hash_one((self.data?, key, self.ids));
        Some(match hash % 4 {
            0 => 0,
            1 => most,
            2 => (hash >> 8 & 15).min(most),
            _ => (hash >> 8) % (most + 1),
        })
    }

    fn argument(&self, offset: u64) -> u64 {
        let byte = |at: u64| u64::from(self.launch.args.get(at as usize).copied().unwrap_or(0));
        (0..4).map(|index| byte(offset + index) << (8 * index)).sum()
    }

    fn value(&mut self, id: TermId) -> Option<u64> {
        let (epoch, known) = self.values[id as usize];
        if epoch == self.epoch {
            return known;
        }
        let value = self.compute(id).map(|value| wrap(value.into(), self.is_wide(id)));
        self.values[id as usize] = (self.epoch, value);
        value
    }

    fn compute(&mut self, id: TermId) -> Option<u64> {
        let launch = self.launch;
        Some(match self.program.terms[id as usize].expr {
            Expr::Const(bits) => bits,
            Expr::Arg(offset) => self.argument(offset.into()),
            Expr::Picked(offset) => {
                let offset = self.value(offset).filter(|&offset| offset < launch.args.len() as u64)?;
                self.argument(offset)
            }
            Expr::Shape(Measure::Block, axis) => launch.block[usize::from(axis)].into(),
            Expr::Shape(Measure::WholeBlocks, axis) => whole_blocks(launch, axis.into()),
            Expr::Shape(Measure::Remainder, axis) => launch.partial[usize::from(axis)].into(),
            Expr::Shape(Measure::WorkItems, axis) => work_items(launch, axis.into()),
            Expr::Id(which) => self.ids[usize::from(which)],
            Expr::AnyId(which) => {
                let extent = [launch.block, launch.grid].as_flattened()[usize::from(which)];
                self.made_up(id, u64::from(extent) - 1)?
            }
            Expr::Counter(index) => self.counter(index)?,
            Expr::AnyCounter(index) => {
                let (last, ends_there) = self.last_iteration(index);
                self.made_up(id, last).filter(|_| ends_there || self.data.is_some())?
            }
            Expr::Unknown(most) => self.made_up(id, most.into())?,
            Expr::Image => IMAGE,
            Expr::Binary(op, a, b) => operate(op, self.value(a)?, self.value(b)?, self.is_wide(id)),
            Expr::Divide(a, b) => {
                let dividend = self.value(a)?;
                // The reciprocal of zero is all ones, and both corrections then raise the estimate.
                let by_zero = ((dividend * u64::from(u32::MAX)) >> 32) + 2;
                dividend.checked_div(self.value(b)?).unwrap_or(by_zero)
            }
            Expr::Extend(a, signed) => wrap(integer(self.value(a)?, false, signed), true),
            Expr::Pair(low, high) => self.value(low)? + (self.value(high)? << 32),
            Expr::Low(whole) => self.value(whole)?,
            Expr::Select(check, yes, no) => {
                let chosen = if self.holds(check)? { yes } else { no };
                self.value(chosen)?
            }
            Expr::Trailing(first, expected, later) => {
                let is_first_iteration = self.value(later)? == self.value(expected)?;
                self.value(if is_first_iteration { first } else { later })?
            }
            Expr::Hull(a, b) if self.value(a) == self.value(b) => self.value(a)?,
            Expr::Hull(a, b) => {
                let chosen = if self.made_up(id, 1)? == 0 { a } else { b };
                self.value(chosen)?
            }
        })
    }

    fn counter(&mut self, index: u32) -> Option<u64> {
        let owner = self.program.loops[index as usize].owner;
        if let Some(&(_, iteration)) = self.counters.iter().find(|&&(entered, _)| entered == owner) {
            return Some(iteration);
        }
        let (last, ends_there) = self.last_iteration(index);
        ends_there.then_some(last)
    }
}
