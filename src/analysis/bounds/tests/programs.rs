//! Random programs in small launches. Each access that the interpreter makes must lie in what the solver says may be
//! reached, and each byte that the solver calls surely written must be written whatever the data.

use std::cell::Cell;

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{TestRunner, contextualize_config};
use rangemap::RangeSet;

use crate::analysis::bounds::{Workspace, evaluate};
use crate::analysis::graph::{Op, Test};
use crate::analysis::program::{
    Check, Expr, Gate, Goal, Group, Limit, Measure, Program, Provenance, Scope, Step, Term, TermId, Trips, Use,
};
use crate::analysis::testing::interpreter::{self, Event};
use crate::analysis::testing::{OPS, TESTS, dword, is_shift, seeded};
use crate::analysis::{Cause, Launch, Obstacle};
use crate::code::Access;

const POINTER: u64 = 0x7f00_0000_0000;
/// An access at or above this address faults.
const ADDRESS_LIMIT: u64 = 1 << 57;

/// Something that is added to a program.
#[derive(Clone, Copy, Debug)]
enum Part {
    Linear,
    Binary,
    WithConstant,
    Divide,
    Extend,
    Pair,
    Low,
    Select,
    Unknown,
    Hull,
    Check,
    CheckWithConstant,
    Loop,
    /// Goes back out of the innermost check or loop.
    Leave,
    /// Does that, and enters a check beside it.
    NextCheck,
}

const PARTS: [Part; 14] = [
    Part::Linear,
    Part::Binary,
    Part::WithConstant,
    Part::Divide,
    Part::Extend,
    Part::Pair,
    Part::Low,
    Part::Select,
    Part::Unknown,
    Part::Hull,
    Part::Check,
    Part::CheckWithConstant,
    Part::Loop,
    Part::Leave,
];

/// One part, which takes the fields that it needs.
#[derive(Clone, Debug)]
struct Addition {
    part: Part,
    /// How far back each operand was made.
    ages: [usize; 4],
    op: Op,
    test: Test,
    constant: u32,
    /// A factor, or the step of a loop.
    step: i64,
    wide: bool,
    signed: bool,
    /// Picks between the variants of a part.
    variant: u8,
}

/// A small number, or one near an edge.
fn number() -> impl Strategy<Value = u32> {
    prop_oneof![0..24u32, (dword(), -6..6i32).prop_map(|(edge, distance)| edge.wrapping_add_signed(distance)), dword()]
}

fn addition(parts: &'static [Part]) -> impl Strategy<Value = Addition> {
    let ages = prop::array::uniform4(prop_oneof![0..2usize, 0..12usize]);
    let step = select(&[1, 1, 2, 3, 4, 7, -1, -2, -3, 1 << 30, -1 << 31][..]);
    let fields = (select(parts), ages, select(&OPS[..]), select(&TESTS[..]), number(), step, any::<([bool; 2], u8)>());
    fields.prop_map(|(part, ages, op, test, constant, step, ([wide, signed], variant))| Addition {
        part,
        ages,
        op,
        test,
        constant,
        step,
        wide,
        signed,
        variant,
    })
}

/// Makes a program that stores at each new value, and under each new gate.
#[derive(Default)]
struct Builder {
    program: Program,
    steps: Vec<Step>,
    fork: Option<TermId>,
    dwords: Vec<TermId>,
    words: Vec<TermId>,
    /// The steps from the root to the one that is being filled.
    path: Vec<usize>,
}

impl Builder {
    fn new() -> Self {
        let mut builder = Self::default();
        builder.steps.push(Step { gate: Gate::Open, uses: Vec::new(), children: Vec::new() });
        builder.path.push(0);
        let leaves = [Expr::Id(4), Expr::Shape(Measure::Block, 0), Expr::Id(3), Expr::Id(0), Expr::Id(1)];
        let [_, block, group, item, _] = leaves.map(|leaf| builder.keep(leaf, false));
        let first = builder.keep(Expr::Arg(0), false);
        builder.keep(Expr::Arg(4), false);
        let before = builder.term(Expr::Binary(Op::Mul, group, block), false);
        let index = builder.keep(Expr::Binary(Op::Add, before, item), false);
        builder.keep(Expr::Extend(first, true), true);
        builder.keep(Expr::Extend(index, false), true);
        builder
    }

    fn finish(&mut self) {
        self.program.accesses = self.program.tree(std::mem::take(&mut self.steps), self.fork);
    }

    fn term(&mut self, expr: Expr, wide: bool) -> TermId {
        let terms = &mut self.program.terms;
        let varies = matches!(expr, Expr::Id(_) | Expr::Counter(_) | Expr::Unknown(_) | Expr::Hull(..));
        let fixed = !varies && expr.operands().all(|operand| terms[operand as usize].fixed);
        terms.push(Term { expr, wide, fixed });
        terms.len() as TermId - 1
    }

    fn keep(&mut self, expr: Expr, wide: bool) -> TermId {
        let id = self.term(expr, wide);
        if wide { &mut self.words } else { &mut self.dwords }.push(id);
        id
    }

    fn constant(&mut self, number: i64, wide: bool) -> TermId {
        self.term(Expr::Const(number as u64), wide)
    }

    fn enter(&mut self, gate: Gate) {
        let steps = &mut self.steps;
        let index = steps.len();
        steps.push(Step { gate, uses: Vec::new(), children: Vec::new() });
        steps[self.path[self.path.len() - 1]].children.push(index);
        self.path.push(index);
    }

    fn leave(&mut self) {
        self.path.truncate(self.path.len().max(2) - 1);
    }

    /// `a op constant`, of dwords.
    fn with_constant(&mut self, op: Op, a: TermId, constant: i64) -> TermId {
        let constant = self.constant(constant, false);
        self.term(Expr::Binary(op, a, constant), false)
    }

    /// Stores at `index` under a check of its own, which work-items from `limit` on fail.
    fn store_aside(&mut self, index: TermId, limit: i64) {
        let item = self.term(Expr::Id(0), false);
        let limit = self.constant(limit, false);
        self.enter(Gate::Check(Check { test: Test::LessUnsigned, a: item, b: limit, holds: true }));
        self.store(index, false);
        self.leave();
    }

    /// Stores a dword at an index from the pointer, in a group of its own.
    fn store(&mut self, index: TermId, signed: bool) {
        let is_wide = self.program.terms[index as usize].wide;
        let index = if is_wide { index } else { self.term(Expr::Extend(index, signed), true) };
        let size = self.constant(4, true);
        let offset = self.term(Expr::Binary(Op::Mul, index, size), true);
        let pointer = self.term(Expr::Const(POINTER), true);
        let address = self.term(Expr::Binary(Op::Add, pointer, offset), true);
        let group = self.program.groups.len();
        let always = Group::always(Provenance::default(), Access::WriteOnly, Cause::whole(Obstacle::NoOrigin));
        self.program.groups.push(Group { scope: Scope::Uses, ..always });
        let step = &mut self.steps[self.path[self.path.len() - 1]];
        step.uses.push(Use { address, offset: 0, bytes: 4, group, may: true, sure: true });
    }

    fn add(&mut self, addition: &Addition) {
        let Addition { part, ages, op, test, step, signed, variant, .. } = *addition;
        // The graph does bitwise operations on each half.
        let is_bitwise = matches!(op, Op::And | Op::Or | Op::Xor);
        let wide = addition.wide && !(is_bitwise && matches!(part, Part::Binary | Part::WithConstant));
        let aged = |terms: &[TermId]| ages.map(|age| terms[terms.len() - 1 - age % terms.len()]);
        let dwords = aged(&self.dwords);
        let words = aged(&self.words);
        let [a, b, c, d] = if wide { words } else { dwords };
        let number = if signed { addition.constant.cast_signed().into() } else { addition.constant.into() };
        let constant = self.constant(number, wide);
        let holds = variant % 2 == 0;
        let index = match part {
            Part::Linear => {
                let factor = if holds { self.constant(step, wide) } else { c };
                let scaled = self.term(Expr::Binary(Op::Mul, a, factor), wide);
                self.keep(Expr::Binary(Op::Add, scaled, b), wide)
            }
            Part::Binary => self.keep(Expr::Binary(op, a, if is_shift(op) { dwords[1] } else { b }), wide),
            Part::WithConstant => self.keep(Expr::Binary(op, a, constant), wide),
            Part::Divide => {
                let divisor = if holds { self.constant(number, false) } else { dwords[1] };
                let quotient = self.keep(Expr::Divide(dwords[0], divisor), false);
                let whole = self.term(Expr::Binary(Op::Mul, quotient, divisor), false);
                self.keep(Expr::Binary(Op::Sub, dwords[0], whole), false)
            }
            Part::Extend => self.keep(Expr::Extend(dwords[0], signed), true),
            Part::Pair => self.keep(Expr::Pair(dwords[0], dwords[1]), true),
            Part::Low => self.keep(Expr::Low(words[0]), false),
            Part::Select => {
                let check = Check { test, a, b: if signed { b } else { constant }, holds };
                let choice = self.keep(Expr::Select(check, c, d), wide);
                // Forking on any choice outside loops must leave the accesses as they are.
                if variant % 3 == 0 && self.program.loops.is_empty() {
                    self.fork = Some(choice);
                }
                choice
            }
            Part::Unknown => self.keep(Expr::Unknown(addition.constant), false),
            Part::Hull => self.keep(Expr::Hull(a, b), wide),
            Part::Check => {
                self.enter(Gate::Check(Check { test, a, b, holds }));
                c
            }
            Part::CheckWithConstant => {
                let (a, b) = if variant % 3 == 0 { (constant, a) } else { (a, constant) };
                self.enter(Gate::Check(Check { test, a, b, holds }));
                c
            }
            Part::Loop => self.add_loop(addition, if variant % 5 == 0 { dwords[0] } else { a }, b, constant),
            Part::Leave => {
                self.leave();
                a
            }
            Part::NextCheck => {
                self.leave();
                self.enter(Gate::Check(Check { test, a, b: constant, holds }));
                c
            }
        };
        self.store(index, signed);
    }

    /// Enters a loop that moves from `start` to near `bound`, and returns its counter.
    fn add_loop(&mut self, addition: &Addition, start: TermId, bound: TermId, distance: TermId) -> TermId {
        let Addition { test, signed, variant, .. } = *addition;
        let [wide, bound_wide] = [start, bound].map(|term| self.program.terms[term as usize].wide);
        let bound = self.term(Expr::Binary(Op::Add, bound, distance), bound_wide);
        let compares_signed = test == Test::LessSigned;
        let goal = Goal::Bound {
            bound,
            below: (addition.step > 0) != (variant % 11 == 0),
            strict: variant % 2 == 0,
            signed: compares_signed,
            value_signed: if wide == bound_wide { compares_signed } else { signed },
        };
        let step = self.constant(addition.step, wide);
        let limit = Limit { start, step, goal: if test == Test::Equal { Goal::Zero } else { goal } };
        let owner = self.program.loops.len();
        self.program.loops.push(Trips { owner, checks: Vec::new(), limits: vec![limit], complete: variant % 7 != 0 });
        self.enter(Gate::Loop(owner as u32));
        let counter = self.keep(Expr::Counter(owner as u32), wide);
        let moved = self.term(Expr::Binary(Op::Mul, step, counter), wide);
        let value = self.keep(Expr::Binary(Op::Add, start, moved), wide);
        self.store(value, signed);
        counter
    }
}

fn may_write(workspace: &Workspace, event: &Event) -> bool {
    let mut extents = workspace.extents.iter().filter(|extent| extent.may && extent.group == event.access.group);
    extents.any(|extent| {
        let regions = &workspace.regions[extent.writes.clone()];
        let is_written = |byte| regions.iter().any(|region| region.meets(&(byte..byte + 1)));
        let mut bytes = event.address..event.address + u64::from(event.access.bytes);
        bytes.all(|byte| extent.addresses(0).contains(&byte) && (regions.is_empty() || is_written(byte)))
    })
}

/// Checks one launch, and returns how many of its stores were proved.
fn check(program: &Program, launch: &Launch<'_>) -> usize {
    let mut workspace = Workspace::default();
    evaluate(program, &program.accesses, launch, &mut workspace);
    let proved = || workspace.extents.iter().filter(|extent| !extent.sure.is_empty());
    for data in 0..3 {
        let mut log = interpreter::run(program, &program.accesses, launch, Some(data));
        log.events.retain(|event| event.address < ADDRESS_LIMIT);
        for event in &log.events {
            assert!(may_write(&workspace, event), "{event:x?} is not foreseen");
        }
        if !log.complete {
            return 0;
        }
        for extent in proved() {
            let own = log.events.iter().filter(|event| event.access.group == extent.group);
            let written: RangeSet<u64> = own.map(|event| event.address..event.address + 4).collect();
            let runs = workspace.regions[extent.sure.clone()].iter().flat_map(|region| region.runs());
            for run in runs.filter(|run| run.end < ADDRESS_LIMIT) {
                assert_eq!(written.gaps(&run).next(), None, "group {} does not write all of {run:x?}", extent.group);
            }
        }
    }
    proved().count()
}

fn check_programs(parts: &'static [Part], most: usize, cases: u32) {
    let shape = (1..7u32, 1..4u32, 1..5u32, 1..3u32, prop::array::uniform2(0..12u32));
    let strategy = (prop::collection::vec(addition(parts), 1..most), prop::array::uniform2(number()), shape);
    let proved = Cell::new(0);
    let config = contextualize_config(seeded(cases));
    let verdict = TestRunner::new(config).run(&strategy, |(additions, args, (x, y, columns, rows, partial))| {
        let mut builder = Builder::new();
        for addition in &additions {
            builder.add(addition);
        }
        builder.finish();
        let mut launch = Launch::new(bytemuck::cast_slice(&args), [columns, rows, 1], [x, y, 1]);
        for (axis, items) in partial.into_iter().enumerate() {
            launch.partial[axis] = if items < launch.block[axis] { items } else { 0 };
        }
        proved.set(proved.get() + check(&builder.program, &launch));
        Ok(())
    });
    if let Err(failure) = verdict {
        panic!("{failure}");
    }
    assert!(proved.get() > cases as usize / 2, "only {} stores were proved", proved.get());
}

#[test]
fn arithmetic_and_checks_agree_with_the_interpreter() {
    check_programs(&PARTS[..PARTS.len() - 2], 10, 5000);
}

#[test]
fn counts_of_iterations_agree_with_the_interpreter() {
    check_programs(&[Part::Loop, Part::Loop, Part::Linear, Part::WithConstant, Part::Leave], 4, 700);
}

#[test]
fn whole_programs_agree_with_the_interpreter() {
    check_programs(&PARTS, 10, 700);
}

#[test]
fn checks_side_by_side_agree_with_the_interpreter() {
    use Part::{Divide, Hull, Linear, NextCheck, Select, WithConstant};
    check_programs(&[NextCheck, NextCheck, NextCheck, NextCheck, Linear, WithConstant, Divide, Select, Hull], 24, 500);
}

/// A term that takes 60 steps to evaluate, and equals `start`.
fn long_way_round(builder: &mut Builder, start: TermId) -> TermId {
    (0..60).fold(start, |term, _| builder.with_constant(Op::Add, term, 0))
}

#[test]
fn hundreds_of_stores_share_the_work_on_their_addresses() {
    let mut builder = Builder::new();
    let item = builder.term(Expr::Id(0), false);
    let common = long_way_round(&mut builder, item);
    for row in 0..500 {
        let index = builder.with_constant(Op::Add, common, 8 * row);
        builder.store_aside(index, 3);
    }
    builder.finish();
    assert_eq!(check(&builder.program, &Launch::new(&[], [1; 3], [4, 1, 1])), 500);
}

#[test]
fn hundreds_of_stores_share_the_work_on_a_loaded_index() {
    let mut builder = Builder::new();
    let loaded = builder.term(Expr::Unknown(9), false);
    let common = long_way_round(&mut builder, loaded);
    for _ in 0..500 {
        builder.store_aside(common, 3);
    }
    builder.finish();
    let mut workspace = Workspace::default();
    evaluate(&builder.program, &builder.program.accesses, &Launch::new(&[], [1; 3], [4, 1, 1]), &mut workspace);
    let ranges: Vec<_> = workspace.extents.iter().map(|extent| extent.addresses(0)).collect();
    assert_eq!(ranges, vec![POINTER..POINTER + 40; 500]);
}

#[test]
fn a_count_that_is_shared_after_a_loop_is_not_used_inside_it() {
    let mut builder = Builder::new();
    let [start, step] = [-5, 1].map(|number| builder.constant(number, false));
    let limits = vec![Limit { start, step, goal: Goal::Zero }];
    builder.program.loops.push(Trips { owner: 0, checks: Vec::new(), limits, complete: true });
    let counter = builder.term(Expr::Counter(0), false);
    for _ in 0..5 {
        builder.store_aside(counter, 3);
    }
    builder.enter(Gate::Open);
    builder.enter(Gate::Loop(0));
    builder.store(counter, false);
    builder.finish();
    assert_eq!(check(&builder.program, &Launch::new(&[], [1; 3], [4, 1, 1])), 6);
}

#[test]
fn accesses_without_bounds_leave_work_for_the_others() {
    let mut builder = Builder::new();
    let [low, high] = [(); 2].map(|()| builder.term(Expr::Unknown(u32::MAX), false));
    let low = long_way_round(&mut builder, low);
    let anywhere = builder.term(Expr::Pair(low, high), true);
    for _ in 0..500 {
        builder.store_aside(anywhere, 3);
    }
    for access in builder.steps.iter_mut().flat_map(|step| &mut step.uses) {
        access.group = 0;
        access.sure = false;
    }
    let item = builder.term(Expr::Id(0), false);
    builder.store_aside(item, 3);
    builder.finish();
    assert_eq!(check(&builder.program, &Launch::new(&[], [1; 3], [4, 1, 1])), 1);
}
