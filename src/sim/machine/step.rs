//! A step is a handler with its operands resolved. An instruction becomes a few of them, and most become one.

use std::sync::Arc;

use super::context::{Context, Interrupt};
use super::registers::{Registers, Word, slot};
use crate::isa::Space;

/// Does the first of some steps, then jumps to the handler of the next. Returns how many steps were left, its own
/// included, when one stopped.
///
/// It is unsafe because it may need vector instructions that the processor lacks.
pub(super) type Handler = unsafe fn(&mut Registers, &mut Context<'_>, &[Step]) -> usize;

/// A step that is too rare or too intricate for a handler of its own. It is given the lanes to work on.
pub(super) type Action =
    Arc<dyn Fn(&mut Registers, &mut Context<'_>, &Step, u64) -> Result<(), Interrupt> + Send + Sync>;

#[derive(Clone)]
#[repr(C)]
pub(super) struct Step {
    pub handler: Handler,
    /// The rows, or slots, for the low and high dword of the result.
    pub result: [u16; 2],
    /// The slots for the low and high dword of the flags.
    pub flags: [u8; 2],
    /// The slot of the mask of lanes that take part.
    pub exec: u8,
    /// The rows in a register: 1 or 2.
    pub halves: u8,
    /// The low and high dword of each source.
    pub sources: [[Word; 2]; 4],
    /// A bit for each source that is a mask.
    pub masks: u8,
    /// Which lanes it works on.
    pub part: Part,
    /// Whether the flags are inverted.
    pub invert: bool,
    /// Which of the context's windows on memory it looks through first.
    pub window: u8,
    /// Where a memory step's address leads.
    pub space: Space,
    /// The instructions of the trace up to and including its own.
    pub instructions: u16,
    /// The address of its instruction in the code object.
    pub address: u32,
    pub detail: Detail,
}

/// A handler with a lane loop does one row, and wave64 has a step for each. The second has its own rows and masks.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Part {
    FirstRow,
    SecondRow,
    Wave,
}

#[derive(Clone)]
pub(super) enum Detail {
    None,
    /// What [`act`] does, or what a memory handler falls back on.
    Action(Action),
    /// What the scheduler does when the step stops the trace.
    Exit(Exit),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Exit {
    /// Go to this address in the code object.
    Goto(u64),
    /// Go to the device address in the first source.
    Jump,
    /// Do something, then go to this address.
    Event(Event, u64),
    End,
    Trap,
    Unsupported,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Event {
    Barrier { signal: bool, wait: bool },
    GridBarrier,
    Hostcall,
}

impl Step {
    pub fn new(handler: Handler, halves: u8) -> Step {
        Step {
            handler,
            result: [slot::SINK.into(); 2],
            flags: [slot::SINK; 2],
            exec: slot::EXEC,
            halves,
            sources: [[Word::ZERO; 2]; 4],
            masks: 0,
            part: Part::Wave,
            invert: false,
            window: 0,
            space: Space::Global,
            instructions: 0,
            address: 0,
            detail: Detail::None,
        }
    }

    /// Does the step's action for some lanes, and says whether the trace goes on.
    #[inline(never)]
    pub fn act(&self, registers: &mut Registers, context: &mut Context<'_>, lanes: u64) -> bool {
        let Detail::Action(action) = &self.detail else { return true };
        action(registers, context, self, lanes).map_err(|interrupt| context.interrupt = Some(interrupt)).is_ok()
    }
}

/// Runs steps until one stops. Optimised, the call is a jump; otherwise the length of a trace bounds the stack.
#[inline(always)]
pub(super) fn run(registers: &mut Registers, context: &mut Context<'_>, steps: &[Step]) -> usize {
    match steps {
        // SAFETY: a step only ever gets a handler for vector instructions that the processor was found to have.
        [step, ..] => unsafe { (step.handler)(registers, context, steps) },
        [] => 0,
    }
}

/// The body of a handler: does `work`, and goes on unless it says not to.
macro_rules! proceed {
    ($registers:ident, $context:ident, $steps:ident, |$step:ident| $work:expr) => {{
        let [$step, _, ..] = $steps else { return $steps.len() };
        if $work { $crate::sim::machine::step::run($registers, $context, &$steps[1..]) } else { $steps.len() }
    }};
}
pub(super) use proceed;

#[inline(never)]
pub(super) fn act(registers: &mut Registers, context: &mut Context<'_>, steps: &[Step]) -> usize {
    proceed!(registers, context, steps, |step| step.act(registers, context, registers.mask(step.exec, step.halves)))
}

pub(super) fn stop(_: &mut Registers, _: &mut Context<'_>, steps: &[Step]) -> usize {
    steps.len()
}

/// Stops if the first source is zero or, with `invert`, if it is not.
pub(super) fn branch(registers: &mut Registers, context: &mut Context<'_>, steps: &[Step]) -> usize {
    proceed!(registers, context, steps, |step| (registers.uniform_pair(step.sources[0]) == 0) == step.invert)
}
