//! Turns instructions into steps.
//!
//! Handlers know only whole dwords and a few types. Everything else, such as parts of registers, modifiers, narrow
//! floats and denormal modes, becomes extra steps through temporaries. So the common case costs one step, and the rare
//! ones cost no code. `None` means that the instruction cannot be executed.

mod alu;
mod compare;
mod control;
mod convert;
mod elements;
mod float;
mod integer;
mod lanes;
mod matrix;
mod memory;
mod operand;

use std::sync::Arc;

use super::context::{Context, Interrupt};
use super::maths::environment::Direction;
use super::registers::{ROW, Registers, Word, each_lane, row_of, slot, vector};
use super::routine::{Routine, Width};
use super::simd::Vectors;
use super::step::{self, Detail, Exit, Handler, Part, Step};
use super::trace::Variant;
use crate::isa::Inst;

/// A source or a result, of up to 64 bits. Narrow integers are extended to a dword, and narrow floats are `f32`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Value {
    /// The high word is zero unless the value needs it.
    words: [Word; 2],
    /// Whether it is a mask, of which each lane sees its own bit.
    mask: bool,
}

impl Value {
    const ZERO: Value = Value::constant(0);

    const fn new(low: Word, high: Word) -> Value {
        Value { words: [low, high], mask: false }
    }

    const fn constant(bits: u64) -> Value {
        Value::new(Word::constant(bits as u32), Word::constant((bits >> 32) as u32))
    }

    const fn word(bits: u32) -> Value {
        Value::constant(bits as u64)
    }

    fn low(self) -> Value {
        Value::new(self.words[0], Word::ZERO)
    }

    fn is_uniform(self) -> bool {
        self.words.iter().all(|word| word.is_uniform())
    }

    fn as_constant(self) -> Option<u64> {
        Some(u64::from(self.words[0].as_constant()?) | u64::from(self.words[1].as_constant()?) << 32)
    }
}

/// What a step gives: a result, and a flag for each lane.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Outputs {
    result: Value,
    flag: Value,
}

pub(super) struct Lowering {
    pub steps: Vec<Step>,
    ended: bool,
    variant: Variant,
    vectors: Vectors,
    /// Where the code object is loaded.
    base: u64,
    halves: u8,
    /// Counts memory steps, so that neighbours get different windows.
    windows: u8,
    /// The instructions so far, this one included.
    instructions: u16,
    address: u64,
    next_address: u64,
    /// Whether lanes do this instruction, rather than the scalar unit.
    vector: bool,
    exec: u8,
    free_slot: u8,
    free_register: u16,
    /// The temporaries that the last step writes. It can still be told to write somewhere else.
    fresh: Option<Outputs>,
}

impl Lowering {
    pub fn new(variant: Variant, vectors: Vectors, base: u64, start: u64) -> Self {
        Self {
            steps: Vec::new(),
            ended: false,
            variant,
            vectors,
            base,
            halves: variant.halves(),
            windows: (start / 4) as u8,
            instructions: 0,
            address: start,
            next_address: start,
            vector: false,
            exec: slot::EXEC,
            free_slot: slot::TEMPORARY,
            free_register: vector::TEMPORARY,
            fresh: None,
        }
    }

    /// Appends the instruction that follows the last one, and says whether the trace can go on after it.
    pub fn append(&mut self, inst: &Inst) -> bool {
        self.instructions += 1;
        (self.address, self.next_address) = (self.next_address, self.next_address + u64::from(inst.len));
        (self.vector, self.exec, self.fresh) = (false, slot::EXEC, None);
        (self.free_slot, self.free_register) = (slot::TEMPORARY, vector::TEMPORARY);
        let before = self.steps.len();
        if self.instruction(inst).is_none() {
            self.steps.truncate(before);
            self.exit(Exit::Unsupported);
        }
        if self.halves == 2 {
            self.steps.split_off(before).into_iter().for_each(|step| self.push_for_each_row(step));
        }
        !self.ended
    }

    fn push_for_each_row(&mut self, mut first: Step) {
        if first.part == Part::Wave {
            return self.steps.push(first);
        }
        let (exec, flags) = (first.exec + 1, [first.flags[1], slot::SINK]);
        let mut second = Step { part: Part::SecondRow, exec, flags, ..first.clone() };
        second.result = first.result.map(|row| row + ROW as u16);
        for (at, words) in second.sources.iter_mut().enumerate() {
            let moved = |word: Word| if word.is_uniform() { word } else { Word::vector(word.row + ROW as u16) };
            *words = match first.masks >> at & 1 {
                0 => words.map(|word| Word { constant: word.constant, ..moved(word) }),
                _ => [words[1], Word::ZERO],
            };
        }
        // The first row's flags wait in a temporary if they would replace a scalar that the second still reads.
        let to = first.flags[0];
        let copy = second.sources.as_flattened().iter().any(|word| word.slot == to).then(|| {
            first.flags[0] = self.temporary_word(true).slot;
            let mut copy = Step { result: [to.into(); 2], ..Step::new(operand::MOVE.scalar, 2) };
            copy.sources[0][0] = Word::scalar(first.flags[0]);
            copy
        });
        self.steps.extend([first, second].into_iter().chain(copy));
    }

    pub fn next_address(&self) -> u64 {
        self.next_address
    }

    /// Appends a step that always leaves the trace.
    pub fn exit(&mut self, exit: Exit) -> &mut Step {
        self.ended = true;
        let step = self.push(step::stop);
        step.detail = Detail::Exit(exit);
        step
    }

    fn push(&mut self, handler: Handler) -> &mut Step {
        self.fresh = None;
        let (exec, instructions, address) = (self.exec, self.instructions, self.address as u32);
        self.steps.push_mut(Step { exec, instructions, address, ..Step::new(handler, self.halves) })
    }

    fn action(
        &mut self,
        action: impl Fn(&mut Registers, &mut Context<'_>, &Step, u64) -> Result<(), Interrupt> + Send + Sync + 'static,
    ) -> &mut Step {
        let step = self.push(step::act);
        step.detail = Detail::Action(Arc::new(action));
        step
    }

    fn temporary_word(&mut self, uniform: bool) -> Word {
        if uniform {
            self.free_slot += 1;
            Word::scalar(self.free_slot - 1)
        } else {
            self.free_register += 1;
            Word::vector(row_of(self.free_register - 1, self.halves))
        }
    }

    fn temporary(&mut self, width: Width, uniform: bool) -> Value {
        let low = if width == Width::None { Word::ZERO } else { self.temporary_word(uniform) };
        Value::new(low, if width.is_double() { self.temporary_word(uniform) } else { Word::ZERO })
    }

    /// The width of a mask as the scalar unit sees it.
    fn mask_width(&self) -> Width {
        if self.halves == 2 { Width::Double } else { Width::Word }
    }

    /// Gives the last step its sources, and new temporaries to write.
    fn connect(&mut self, sources: &[Value], result: Width, flag: bool, uniform: bool) -> Outputs {
        let flag_width = if !flag {
            Width::None
        } else if uniform {
            Width::Word
        } else {
            self.mask_width()
        };
        let flag = Value { mask: !uniform, ..self.temporary(flag_width, true) };
        let outputs = Outputs { result: self.temporary(result, uniform), flag };
        if let Some(step) = self.steps.last_mut() {
            set_sources(step, sources);
            (step.result, step.flags) = (places(outputs.result), places(flag).map(|slot| slot as u8));
        }
        self.fresh = Some(outputs);
        outputs
    }

    /// The result of `routine` or, if it has none, its flag.
    fn apply(&mut self, routine: &'static Routine, sources: &[Value]) -> Value {
        let outputs = self.apply_flagged(routine, sources);
        if routine.result == Width::None { outputs.flag } else { outputs.result }
    }

    fn apply_flagged(&mut self, routine: &'static Routine, sources: &[Value]) -> Outputs {
        let by_lane = routine.flag || routine.sources.contains(&Width::Condition);
        let uniform = !self.vector || (!by_lane && sources.iter().all(|source| source.is_uniform() && !source.mask));
        let foldable = uniform && !routine.flag && self.variant.rounds_to_nearest();
        if foldable && sources.iter().all(|source| source.as_constant().is_some()) {
            let constants =
                std::array::from_fn(|at| sources.get(at).and_then(|value| value.as_constant()).unwrap_or(0));
            return Outputs { result: Value::constant((routine.apply)(constants).0), flag: Value::ZERO };
        }
        let handler = match routine.vector {
            _ if uniform => routine.scalar,
            Some(handlers) => handlers[self.vectors as usize],
            None => return self.lane_by_lane(sources, routine.result, routine.flag, Box::new(routine.apply)),
        };
        let step = self.push(handler);
        step.part = if uniform { Part::Wave } else { Part::FirstRow };
        self.connect(sources, routine.result, routine.flag, uniform)
    }

    /// A dword that a closure computes, for work too rare to deserve a routine.
    fn rare(&mut self, sources: &[Value], function: impl Fn([u64; 4]) -> u64 + Send + Sync + 'static) -> Value {
        self.lane_by_lane(sources, Width::Word, false, Box::new(move |sources| (function(sources), false))).result
    }

    fn lane_by_lane(&mut self, sources: &[Value], result: Width, flag: bool, function: LaneFunction) -> Outputs {
        let uniform = !self.vector;
        self.action(move |registers, _, step, exec| {
            let (lanes, mut flags) = (if uniform { 1 } else { exec }, 0);
            for lane in each_lane(lanes) {
                let (value, flag) = function(std::array::from_fn(|at| {
                    let bits = registers.lane_pair(step.sources[at], lane);
                    if step.masks >> at & 1 != 0 { bits >> lane & 1 } else { bits }
                }));
                flags |= u64::from(flag != step.invert) << lane;
                if uniform {
                    registers.set_pair(step.result.map(|slot| slot as u8), value);
                } else if result != Width::None {
                    registers.set_lane(step.result[0], lane, value as u32);
                    if result.is_double() {
                        registers.set_lane(step.result[1], lane, (value >> 32) as u32);
                    }
                }
            }
            registers.set_pair(step.flags, flags);
            Ok(())
        });
        self.connect(sources, result, flag, uniform)
    }

    /// Lowers something that the scalar unit does on behalf of any instruction.
    fn on_scalar_unit<T>(&mut self, lower: impl FnOnce(&mut Self) -> T) -> T {
        let vector = std::mem::replace(&mut self.vector, false);
        let lowered = lower(self);
        self.vector = vector;
        lowered
    }

    /// Lowers steps that round in `direction`.
    fn rounding<T>(&mut self, direction: Direction, lower: impl FnOnce(&mut Self) -> T) -> T {
        let set = |this: &mut Self, to| {
            if direction != Direction::Nearest {
                this.action(move |_, _, _, _| {
                    super::maths::environment::round(to);
                    Ok(())
                });
            }
        };
        set(self, direction);
        let lowered = lower(self);
        set(self, Direction::Nearest);
        lowered
    }
}

type LaneFunction = Box<dyn Fn([u64; 4]) -> (u64, bool) + Send + Sync>;

fn set_sources(step: &mut Step, sources: &[Value]) {
    step.masks = sources.iter().rev().fold(0, |masks, source| masks << 1 | u8::from(source.mask));
    step.sources.iter_mut().zip(sources).for_each(|(words, source)| *words = source.words);
}

/// The rows or slots that a step writes to produce `value`.
fn places(value: Value) -> [u16; 2] {
    value.words.map(|word| match word {
        Word::ZERO => slot::SINK.into(),
        _ if word.is_uniform() => word.slot.into(),
        _ => word.row,
    })
}
