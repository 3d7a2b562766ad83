//! Holds every way of making a formula to plain arithmetic. The lanes of a wave are the brute force: between them they
//! hold every combination of the inputs' few bits.

use proptest::prelude::*;
use proptest::sample::select;

use super::evaluate::{LANES, Lanes, Wave, has_lane, lanes_where};
use super::{Flags, Graph, Node, Op, Pred, Test, Value};
use crate::analysis::testing::{EDGES, OPS, TESTS, compare, dword, integer, is_shift, operate, seeded, wrap};

/// A formula, and what it has to be in each lane.
#[derive(Clone, Copy)]
struct Number {
    value: Value,
    lanes: Lanes,
}

/// A condition, and the lanes in which it has to hold.
#[derive(Clone, Copy)]
struct Condition {
    pred: Pred,
    lanes: u64,
}

/// Makes formulas, and checks each as it is made.
struct Bench {
    graph: Graph,
    wave: Wave,
}

fn each_lane(number: impl FnMut(usize) -> u64) -> Lanes {
    std::array::from_fn(number)
}

/// The low bits of `index`, moved to the places of the bits of `mask`.
fn deposit(index: usize, mask: u32) -> u64 {
    let places = (0..32).filter(|&place| has_lane(mask.into(), place));
    places.enumerate().map(|(bit, place)| (index as u64 >> bit & 1) << place).sum()
}

impl Bench {
    fn new(wave64: bool, live: u64) -> Self {
        Self { graph: Graph::new(wave64), wave: Wave::new(live) }
    }

    fn given(&mut self, lanes: Lanes, bits: u32) -> Number {
        Number { value: self.wave.given(&mut self.graph, &lanes, bits), lanes }
    }

    fn constant(&mut self, bits: u64, wide: bool) -> Number {
        let value = self.graph.number(bits, wide);
        self.expect(value, |_| wrap(bits.into(), wide))
    }

    fn evaluated(&mut self, value: Value) -> Number {
        Number { value, lanes: each_lane(|lane| self.wave.number(&self.graph, value, lane).unwrap_or_default()) }
    }

    #[track_caller]
    fn expect(&mut self, value: Value, expected: impl FnMut(usize) -> u64) -> Number {
        let number = Number { value, lanes: each_lane(expected) };
        self.expect_where(u64::MAX, value, &number.lanes);
        number
    }

    #[track_caller]
    fn expect_where(&mut self, lanes: u64, value: Value, expected: &Lanes) {
        let node = self.graph.node(value);
        for lane in (0..self.graph.wave_size()).filter(|&lane| has_lane(lanes, lane)) {
            assert_eq!(self.wave.number(&self.graph, value, lane), Some(expected[lane]), "{node:?} in lane {lane}");
        }
    }

    #[track_caller]
    fn expect_condition(&mut self, pred: Pred, lanes: u64) -> Condition {
        self.expect_condition_where(u64::MAX, pred, lanes);
        Condition { pred, lanes }
    }

    #[track_caller]
    fn expect_condition_where(&mut self, lanes: u64, pred: Pred, expected: u64) {
        for lane in (0..self.graph.wave_size()).filter(|&lane| has_lane(lanes, lane)) {
            assert_eq!(self.wave.holds(&self.graph, pred, lane), Some(has_lane(expected, lane)), "in lane {lane}");
        }
    }

    /// Checks the known bits and the uniformity of every value, those made on the way included.
    fn check_facts(&mut self) {
        for value in (0..self.graph.len()).map(Value) {
            let node = self.graph.node(value);
            let lanes = self.evaluated(value).lanes;
            let lanes = &lanes[..self.graph.wave_size()];
            let set = lanes.iter().fold(0, |set, number| set | number);
            let allowed = if self.graph.is_wide(value) { u64::MAX } else { self.graph.bits(value).into() };
            assert_eq!(set & !allowed, 0, "{node:?} sets other bits than {allowed:#x}");
            let is_uniform = lanes.iter().all(|&number| number == lanes[0]);
            assert!(is_uniform || self.graph.has(value, Flags::VARYING), "{node:?} differs between lanes");
        }
    }

    fn binary(&mut self, op: Op, a: &Number, b: &Number) -> Number {
        let wide = self.graph.is_wide(a.value);
        let value = self.graph.binary(op, a.value, b.value);
        self.expect(value, |lane| operate(op, a.lanes[lane], b.lanes[lane], wide))
    }

    fn with_const(&mut self, op: Op, a: &Number, bits: u64) -> Number {
        let b = self.constant(bits, self.graph.is_wide(a.value) && !is_shift(op));
        self.binary(op, a, &b)
    }

    fn compare(&mut self, test: Test, a: &Number, b: &Number) -> Condition {
        let wide = self.graph.is_wide(a.value);
        let pred = self.graph.compare(test, a.value, b.value);
        self.expect_condition(pred, lanes_where(|lane| compare(test, a.lanes[lane], b.lanes[lane], wide)))
    }

    fn pair(&mut self, low: &Number, high: &Number) -> Number {
        let value = self.graph.pair(low.value, high.value);
        self.expect(value, |lane| high.lanes[lane] << 32 | low.lanes[lane])
    }

    fn halves(&mut self, whole: &Number) -> [Number; 2] {
        let low = self.graph.low(whole.value);
        let high = self.graph.high(whole.value);
        [self.expect(low, |lane| whole.lanes[lane] % (1 << 32)), self.expect(high, |lane| whole.lanes[lane] >> 32)]
    }

    fn choose(&mut self, how: Chooser, cond: Condition, yes: &Number, no: &Number) -> Number {
        let value = how(&mut self.graph, cond.pred, yes.value, no.value);
        self.expect(value, |lane| if has_lane(cond.lanes, lane) { yes.lanes[lane] } else { no.lanes[lane] })
    }

    fn mask(&mut self, cond: Condition, upper: bool) -> Number {
        let value = self.graph.mask(cond.pred, upper);
        self.expect(value, |_| if upper { cond.lanes >> 32 } else { cond.lanes % (1 << 32) })
    }

    fn all_lanes(&self) -> u64 {
        u64::MAX >> (LANES - self.graph.wave_size())
    }
}

type Chooser = fn(&mut Graph, Pred, Value, Value) -> Value;

#[test]
fn operations_on_known_values_are_exact() {
    let dwords = EDGES.map(u64::from);
    let words: Vec<u64> =
        dwords.iter().flat_map(|low| [0, 1, 1 << 31, u32::MAX].map(|high| u64::from(high) << 32 | low)).collect();
    for (wide, numbers) in [(false, &dwords[..]), (true, &words[..])] {
        for (a, b) in numbers.iter().flat_map(|&a| numbers.iter().map(move |&b| (a, b))) {
            for op in OPS {
                assert_eq!(op.apply(a, b, wide), operate(op, a, b, wide), "{op:?} of {a:#x} and {b:#x}");
            }
            for test in TESTS {
                assert_eq!(test.apply(a, b, wide), compare(test, a, b, wide), "{test:?} of {a:#x} and {b:#x}");
            }
        }
    }
}

#[test]
fn known_bits_hold_for_every_operation_on_three_bits() {
    let masks: Vec<u32> =
        [0, 3, 15, 29, 31].iter().flat_map(|&at| (1..8u32).map(move |bits| bits.rotate_left(at))).collect();
    for &first in &masks {
        let mut bench = Bench::new(true, u64::MAX);
        let a = bench.given(each_lane(|lane| deposit(lane % 8, first)), first);
        for &second in &masks {
            let b = bench.given(each_lane(|lane| deposit(lane / 8, second)), second);
            for op in OPS {
                bench.binary(op, &a, &b);
            }
        }
        bench.check_facts();
    }
}

#[test]
fn every_two_operations_with_edge_constants_fold_rightly() {
    const CONSTANTS: [u32; 9] = [0, 1, 3, 4, 16, 31, 0x1_0000, 0x8000_0000, u32::MAX];
    let steps = || OPS.into_iter().flat_map(|op| CONSTANTS.map(|constant| (op, u64::from(constant))));
    for bits in [0x1f, 0x0001_8031, 0xe000_0003] {
        for (inner, first) in steps() {
            let mut bench = Bench::new(false, u64::MAX);
            let input = bench.given(each_lane(|lane| deposit(lane, bits)), bits);
            let partial = bench.with_const(inner, &input, first);
            for (outer, second) in steps() {
                bench.with_const(outer, &partial, second);
            }
            bench.check_facts();
        }
    }
}

/// A way of making a formula from earlier ones.
#[derive(Clone, Copy, Debug)]
enum Rule {
    Constant,
    Binary,
    WithConstant,
    Extract,
    Insert,
    Pair,
    Extend,
    Halves,
    CarriedSum,
    LongProduct,
    MaskAddress,
    Compare,
    CompareWithConstant,
    Carry,
    NonZero,
    Connectives,
    Select,
    SelectConstants,
    SelectByOrder,
    Merge,
    Join,
    Under,
    SplitChoice,
    Mask,
    LaneBit,
    AnyLane,
}

const RULES: [Rule; 26] = [
    Rule::Constant,
    Rule::Binary,
    Rule::WithConstant,
    Rule::Extract,
    Rule::Insert,
    Rule::Pair,
    Rule::Extend,
    Rule::Halves,
    Rule::CarriedSum,
    Rule::LongProduct,
    Rule::MaskAddress,
    Rule::Compare,
    Rule::CompareWithConstant,
    Rule::Carry,
    Rule::NonZero,
    Rule::Connectives,
    Rule::Select,
    Rule::SelectConstants,
    Rule::SelectByOrder,
    Rule::Merge,
    Rule::Join,
    Rule::Under,
    Rule::SplitChoice,
    Rule::Mask,
    Rule::LaneBit,
    Rule::AnyLane,
];

/// One use of a rule. Each rule takes the fields that it needs.
#[derive(Clone, Debug)]
struct Step {
    rule: Rule,
    /// How far back each operand was made.
    ages: [usize; 4],
    op: Op,
    test: Test,
    constants: [u32; 2],
    wide: bool,
    /// Picks one of a rule's two variants.
    variant: bool,
}

fn step() -> impl Strategy<Value = Step> {
    let ages = prop::array::uniform4(prop_oneof![0..2usize, 0..4usize, 0..30usize]);
    let constants = prop::array::uniform2(dword());
    let fields = (select(&RULES[..]), ages, select(&OPS[..]), select(&TESTS[..]), constants, any::<[bool; 2]>());
    fields.prop_map(|(rule, ages, op, test, constants, [wide, variant])| Step {
        rule,
        ages,
        op,
        test,
        constants,
        wide,
        variant,
    })
}

/// The formulas so far, from which each step takes its operands.
struct Pool {
    bench: Bench,
    dwords: Vec<Number>,
    words: Vec<Number>,
    conditions: Vec<Condition>,
}

fn aged<T: Copy>(items: &[T], age: usize) -> T {
    items[items.len() - 1 - age % items.len()]
}

impl Pool {
    /// Two dwords with a few bits, one with edge values, and two that all lanes share.
    fn new(wave64: bool, masks: [u32; 2], uniform: [u32; 2], lanes: u64) -> Self {
        let live = lanes.rotate_left(7) | 1;
        let mut bench = Bench::new(wave64, live);
        let dwords = vec![
            bench.given([uniform[0].into(); LANES], u32::MAX),
            bench.given([uniform[1].into(); LANES], uniform[1] | masks[0]),
            bench.given(each_lane(|lane| EDGES[lane * 7 % EDGES.len()].into()), u32::MAX),
            bench.given(each_lane(|lane| deposit(lane % 8, masks[0])), masks[0]),
            bench.given(each_lane(|lane| deposit(lane / 8, masks[1])), masks[1]),
        ];
        let words = vec![bench.pair(&dwords[0], &dwords[1]), bench.pair(&dwords[2], &dwords[3])];
        let conditions = vec![
            Condition { pred: bench.graph.live, lanes: live },
            bench.compare(Test::LessSigned, &dwords[0], &dwords[1]),
            Condition { pred: bench.wave.given_condition(&mut bench.graph, lanes), lanes },
        ];
        Self { bench, dwords, words, conditions }
    }

    fn keep(&mut self, number: Number) {
        if self.bench.graph.is_wide(number.value) { self.words.push(number) } else { self.dwords.push(number) }
    }

    fn apply(&mut self, step: &Step) {
        let Step { rule, ages, op, test, constants, wide, variant } = *step;
        let dwords = ages.map(|age| aged(&self.dwords, age));
        let words = ages.map(|age| aged(&self.words, age));
        let [a, b, ..] = if wide { &words } else { &dwords };
        let [_, _, p, q] = ages.map(|age| aged(&self.conditions, age));
        let bits = if variant { u64::from(constants[1]) << 32 } else { 0 } | u64::from(constants[0]);
        let bench = &mut self.bench;
        let number = match rule {
            Rule::Constant => bench.constant(bits, wide),
            Rule::Binary => bench.binary(op, a, if is_shift(op) { &dwords[1] } else { b }),
            Rule::WithConstant => bench.with_const(op, a, bits),
            Rule::Extract => {
                let [shift, width] = constants.map(|constant| constant % 32);
                let value = bench.graph.extract(dwords[0].value, shift, width, variant);
                bench.expect(value, |lane| {
                    let field = (integer(dwords[0].lanes[lane], false, variant) >> shift).rem_euclid(1 << width);
                    let is_negative = variant && width > 0 && field >> (width - 1) == 1;
                    wrap(field - if is_negative { 1 << width } else { 0 }, false)
                })
            }
            Rule::Insert => {
                let width = if variant { 8 } else { 16 };
                let shift = constants[0] % (32 / width) * width;
                let value = bench.graph.insert(dwords[0].value, dwords[1].value, shift, width);
                let field = ((1 << width) - 1) << shift;
                bench.expect(value, |lane| dwords[0].lanes[lane] & !field | dwords[1].lanes[lane] << shift & field)
            }
            Rule::Pair => bench.pair(&dwords[0], &dwords[1]),
            Rule::Extend => {
                let value = bench.graph.extend(dwords[0].value, variant);
                bench.expect(value, |lane| wrap(integer(dwords[0].lanes[lane], false, variant), true))
            }
            Rule::Halves => return self.dwords.extend(bench.halves(&words[0])),
            Rule::CarriedSum => {
                let [a, b, c, d] = &dwords;
                let value = bench.graph.carried_sum([a.value, b.value], [c.value, d.value]);
                let carry = |lane: usize| (a.lanes[lane] + b.lanes[lane]) >> 32;
                bench.expect(value, |lane| (c.lanes[lane] + d.lanes[lane] + carry(lane)) % (1 << 32))
            }
            Rule::LongProduct => {
                let [low, high] = bench.halves(&words[0]);
                let high = bench.binary(op, &high, &dwords[1]);
                let high = if variant { bench.binary(Op::Add, &dwords[2], &high) } else { high };
                bench.pair(&low, &high)
            }
            Rule::MaskAddress => bench.with_const(Op::And, &words[0], (1 << 48) - 1),
            Rule::Compare => return self.conditions.push(bench.compare(test, a, b)),
            Rule::CompareWithConstant => {
                let constant = bench.constant(bits, wide);
                self.conditions.push(bench.compare(test, &constant, a));
                return self.conditions.push(bench.compare(test, a, &constant));
            }
            Rule::Carry => {
                let [a, b, ..] = &dwords;
                let pred = bench.graph.carry(a.value, b.value, variant);
                let carries = |lane: usize| match variant {
                    true => a.lanes[lane] < b.lanes[lane],
                    false => a.lanes[lane] + b.lanes[lane] > u32::MAX.into(),
                };
                return self.conditions.push(bench.expect_condition(pred, lanes_where(carries)));
            }
            Rule::NonZero => {
                let [low, high, ..] = &dwords;
                let value = bench.graph.fresh(Node::NonZero(low.value, high.value), Flags::VARYING, 1);
                let pred = bench.graph.truth(value);
                let lanes = lanes_where(|lane| low.lanes[lane] | high.lanes[lane] != 0);
                self.conditions.push(bench.expect_condition(pred, lanes));
                bench.expect(value, |lane| has_lane(lanes, lane).into())
            }
            Rule::Connectives => return self.connect(p, q),
            Rule::Select => bench.choose(Graph::select, p, a, b),
            Rule::SelectConstants => {
                let yes = bench.constant(bits, wide);
                let no = bench.constant(constants[1].into(), wide);
                bench.choose(Graph::select, p, &yes, &no)
            }
            Rule::SelectByOrder => {
                let order = bench.compare(test, a, b);
                let other = if variant || is_shift(op) { *b } else { bench.binary(op, a, b) };
                let (yes, no) = if constants[0] % 2 == 0 { (a, &other) } else { (&other, a) };
                let chosen = bench.choose(Graph::select, order, yes, no);
                if let Some((op, x, y)) = bench.graph.as_operation(chosen.value) {
                    let [x, y] = [x, y].map(|operand| bench.evaluated(operand).lanes);
                    bench.expect(chosen.value, |lane| operate(op, x[lane], y[lane], wide));
                }
                chosen
            }
            Rule::Merge => bench.choose(Graph::merge, p, &dwords[0], &dwords[1]),
            Rule::Join => bench.choose(Graph::join, p, &dwords[0], &dwords[1]),
            Rule::Under => {
                if bench.graph.same_under(dwords[0].value, dwords[1].value, p.pred) {
                    bench.expect_where(p.lanes, dwords[0].value, &dwords[1].lanes);
                }
                let value = bench.graph.under(a.value, p.pred);
                bench.expect_where(p.lanes, value, &a.lanes);
                bench.evaluated(value)
            }
            Rule::SplitChoice => {
                let Some((cond, yes, no)) = bench.graph.split_choice(words[0].value, 3) else { return };
                let lanes = lanes_where(|lane| bench.wave.holds(&bench.graph, cond, lane) == Some(true));
                bench.expect_where(lanes, yes, &words[0].lanes);
                bench.expect_where(!lanes, no, &words[0].lanes);
                bench.evaluated(yes)
            }
            Rule::Mask => {
                let low = bench.mask(p, false);
                if bench.graph.wave64 {
                    let high = bench.mask(if variant { p } else { q }, true);
                    self.words.push(bench.pair(&low, &high));
                    self.dwords.push(high);
                }
                low
            }
            Rule::LaneBit => {
                let [low, high, ..] = &dwords;
                // Masks live in scalar registers.
                if [low, high].iter().any(|half| bench.graph.has(half.value, Flags::VARYING)) {
                    return;
                }
                let pred = bench.graph.lane_bit(low.value, high.value);
                return self.conditions.push(bench.expect_condition(pred, high.lanes[0] << 32 | low.lanes[0]));
            }
            Rule::AnyLane => {
                let pred = bench.graph.any_lane(p.pred);
                let lanes = if p.lanes & bench.all_lanes() == 0 { 0 } else { u64::MAX };
                return self.conditions.push(bench.expect_condition(pred, lanes));
            }
        };
        self.keep(number);
    }

    fn connect(&mut self, p: Condition, q: Condition) {
        let bench = &mut self.bench;
        let restricted = bench.graph.logic.restrict(p.pred, q.pred);
        bench.expect_condition_where(q.lanes, restricted, p.lanes);
        if bench.graph.implies(q.pred, p.pred) {
            bench.expect_condition_where(q.lanes, p.pred, u64::MAX);
        }
        let made = [
            (bench.graph.xor(p.pred, q.pred), p.lanes ^ q.lanes),
            (bench.graph.or(p.pred, q.pred), p.lanes | q.lanes),
            (bench.graph.and(!p.pred, q.pred), !p.lanes & q.lanes),
            (bench.graph.and(p.pred, q.pred), p.lanes & q.lanes),
        ];
        self.conditions.extend(made.map(|(pred, lanes)| bench.expect_condition(pred, lanes)));
    }
}

fn three_bits() -> impl Strategy<Value = u32> {
    select(&[0x7, 0x1c, 0x23, 0x7_0000, 0x1_8001, 0x8000_0003, 0xe000_0000][..])
}

proptest! {
    #![proptest_config(seeded(2500))]

    #[test]
    fn every_formula_equals_what_it_was_made_from(
        wave64: bool,
        masks in prop::array::uniform2(three_bits()),
        uniform in prop::array::uniform2(dword()),
        lanes in prop_oneof![any::<u64>(), (0..64u32).prop_map(|lane| 1 << lane), Just(0)],
        steps in prop::collection::vec(step(), 1..40),
    ) {
        let mut pool = Pool::new(wave64, masks, uniform, lanes);
        for step in &steps {
            pool.apply(step);
        }
        pool.bench.check_facts();
    }
}
