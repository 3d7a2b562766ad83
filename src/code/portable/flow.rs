//! Following a kernel's pointers to every load and store.
//!
//! A [`Value`] is a set of origins for each byte, ordered by inclusion. Every step only adds to the sets, and the
//! steps are repeated until nothing is added, so their order does not matter and each variable is taken to hold all
//! that is ever stored in it. Each call site gets its own copy of the callee, except in a recursion.
//!
//! The contents of stack variables, of LDS and of the arguments are followed. Those of global memory are not: a pointer
//! that is stored there escapes, and an access through one that is loaded from there is unknown.
//!
//! A pointer plus a number counts for the pointer. There are no bounds, so a footprint lets every access reach all other
//! memory whose address has escaped, and the pointers that are *observed* escape too.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;

use rustc_hash::FxHashMap;

use super::program::{Input, Program, Register, Rule, Step};
use super::value::{KERNARG, LDS, Origin, Span, Value};
use crate::code::{Atomic, Spaces, Usage, limits};

/// Calls inside one another. It bounds our own stack.
const CALL_DEPTH: usize = 100;

const ANYTHING: Usage = Usage::READ.union(Usage::WRITE).union(Usage::ESCAPES);

/// What is done through a pointer: what the code shows, and what code that we cannot see might do.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Uses {
    pub seen: Usage,
    pub feared: Usage,
}

#[derive(Debug, Default)]
pub(super) struct Findings {
    /// By offset in the arguments.
    pub arguments: BTreeMap<u32, Uses>,
    pub variables: BTreeMap<u32, Uses>,
    /// The pointer arguments that go into something which is not followed.
    pub observed: BTreeSet<u32>,
    /// The first read and the first write through a pointer of unknown origin.
    pub unknown_read: Option<String>,
    pub unknown_write: Option<String>,
    /// The first thing that may do anything.
    pub opaque: Option<String>,
    /// By function and step.
    pub atomics: BTreeMap<(u32, usize), Atomic>,
}

/// The analysis ran out of steps or of depth.
struct Exhausted;

struct Frame {
    function: u32,
    registers: Vec<Value>,
    returned: Value,
}

#[derive(Default)]
struct Object {
    contents: Value,
    /// Its address has gone where we cannot follow.
    leaked: bool,
}

struct Flow<'a> {
    program: &'a Program,
    budget: u64,
    frames: Vec<Frame>,
    /// The frame of each call and the object of each slot, by the frame and the step that it is in.
    children: FxHashMap<(usize, usize), usize>,
    stack: Vec<usize>,
    objects: Vec<Object>,
    changed: bool,
    /// Set for the last pass, when an address that still has no origin never will.
    is_last_pass: bool,
    findings: Findings,
}

/// Follows the kernel `function`, given the contents of its argument segment and the value of each parameter. The steps
/// taken are deducted from `budget`.
pub(super) fn follow(
    program: &Program,
    function: u32,
    kernarg: Value,
    parameters: &[Value],
    budget: &mut u64,
) -> Findings {
    let allowed = limits::FLOW_STEPS.min(*budget);
    let mut flow = Flow {
        program,
        budget: allowed,
        frames: Vec::new(),
        children: FxHashMap::default(),
        stack: Vec::new(),
        objects: vec![Object { contents: kernarg.clone(), leaked: false }, Object::default()],
        changed: false,
        is_last_pass: false,
        findings: Findings::default(),
    };
    let failure = match program.functions[function as usize].steps {
        None => Some("the kernel holds an instruction that is not known"),
        Some(_) => flow.solve(function, parameters).err().map(|Exhausted| "the kernel exceeds the work limit"),
    };
    if let Some(failure) = failure {
        flow.fear(&kernarg);
        flow.findings.opaque = Some(failure.to_owned());
    }
    *budget -= allowed - flow.budget;
    flow.findings
}

impl Flow<'_> {
    fn spend(&mut self, steps: usize) -> Result<(), Exhausted> {
        let left = self.budget.checked_sub(steps as u64);
        self.budget = left.unwrap_or(0);
        left.map(drop).ok_or(Exhausted)
    }

    fn solve(&mut self, function: u32, parameters: &[Value]) -> Result<(), Exhausted> {
        let root = self.new_frame(function)?;
        for (register, value) in parameters.iter().enumerate() {
            self.write(root, register as Register, value)?;
        }
        loop {
            self.changed = false;
            self.run(root)?;
            // LDS is the one followed memory that can be reached without being given its address.
            let Findings { unknown_read, unknown_write, opaque, .. } = &self.findings;
            if unknown_read.is_some() || unknown_write.is_some() || opaque.is_some() {
                self.escape(&Value::of(Origin::Object(LDS, None)));
            }
            for object in 0..self.objects.len() {
                if self.objects[object].leaked {
                    self.spend(self.objects[object].contents.0.len())?;
                    self.changed |= self.objects[object].contents.absorb(&Value::of(Origin::Loaded));
                    self.escape(&self.objects[object].contents.clone());
                }
            }
            if !self.changed && std::mem::replace(&mut self.is_last_pass, true) {
                return Ok(());
            }
        }
    }

    fn new_frame(&mut self, function: u32) -> Result<usize, Exhausted> {
        let registers = self.program.functions[function as usize].registers as usize;
        self.spend(8 * (registers + 4))?;
        self.frames.push(Frame { function, registers: vec![Value::default(); registers], returned: Value::default() });
        Ok(self.frames.len() - 1)
    }

    fn read(&mut self, frame: usize, input: Input) -> Result<Value, Exhausted> {
        let value = match input {
            Input::Constant(origin) => Value::of(origin),
            Input::Register(register) => self.frames[frame].registers[register as usize].clone(),
        };
        self.spend(value.0.len())?;
        Ok(value)
    }

    fn write(&mut self, frame: usize, register: Register, value: &Value) -> Result<(), Exhausted> {
        self.spend(cost(&self.frames[frame].registers[register as usize], value))?;
        self.changed |= self.frames[frame].registers[register as usize].absorb(value);
        Ok(())
    }

    fn run(&mut self, frame: usize) -> Result<(), Exhausted> {
        if self.stack.len() == CALL_DEPTH {
            return Err(Exhausted);
        }
        self.stack.push(frame);
        let steps = self.program.functions[self.frames[frame].function as usize].steps.as_deref().unwrap_or_default();
        self.spend(steps.len())?;
        for (index, step) in steps.iter().enumerate() {
            match step {
                Step::Call { to, callee, arguments } => self.call(frame, index, *to, *callee, arguments)?,
                step => self.step(frame, index, step)?,
            }
        }
        self.stack.pop();
        Ok(())
    }

    fn call(
        &mut self,
        frame: usize,
        index: usize,
        to: Register,
        callee: u32,
        inputs: &[Input],
    ) -> Result<(), Exhausted> {
        let function = &self.program.functions[callee as usize];
        if function.steps.is_none() || function.parameters as usize != inputs.len() {
            return self.opaque(
                frame,
                to,
                inputs,
                &format_args!("a call of `{}`, which cannot be followed,", function.name),
            );
        }
        let running = self.stack.iter().copied().find(|&outer| self.frames[outer].function == callee);
        let inner = match running.or_else(|| self.children.get(&(frame, index)).copied()) {
            Some(inner) => inner,
            None => self.new_frame(callee)?,
        };
        self.children.insert((frame, index), inner);
        for (register, &input) in inputs.iter().enumerate() {
            let value = self.read(frame, input)?;
            self.write(inner, register as Register, &value)?;
        }
        if running.is_none() {
            self.run(inner)?;
        }
        self.write(frame, to, &self.frames[inner].returned.clone())
    }

    #[inline(never)]
    fn step(&mut self, frame: usize, index: usize, step: &Step) -> Result<(), Exhausted> {
        let (to, value) = match *step {
            Step::Derive { to, from, rule } => (to, derive(&self.read(frame, from)?, rule)),
            Step::Sum { to, left, right, subtract } => {
                let left = self.read(frame, left)?;
                let result = sum(&left, &self.read(frame, right)?, subtract);
                if subtract && !result.0.is_empty() && !result.origins().any(Origin::is_pointer) {
                    self.observe(&left);
                }
                (to, result)
            }
            Step::Observe(input) => {
                let value = self.read(frame, input)?;
                self.observe(&value);
                return Ok(());
            }
            Step::Slot { to } => {
                let object = *self.children.entry((frame, index)).or_insert_with(|| {
                    self.objects.push(Object::default());
                    self.objects.len() - 1
                });
                (to, Value::of(Origin::Object(object as u32, Some(0))))
            }
            Step::Load { to, address, size, usage } => {
                for origin in self.address(frame, address)?.origins() {
                    let loaded = match origin {
                        Origin::Object(object, at) => {
                            self.spend(self.objects[object as usize].contents.0.len() / 4)?;
                            self.objects[object as usize].contents.extract(at, size)
                        }
                        Origin::Nothing => continue,
                        _ => {
                            self.access(frame, origin, usage | Usage::READ);
                            Value::of(if size < 8 { Origin::Number } else { Origin::Loaded })
                        }
                    };
                    self.write(frame, to, &loaded)?;
                }
                return Ok(());
            }
            Step::Store { address, value, size, usage } => return self.store(frame, address, value, size, usage),
            Step::Atomic { address, operation, spaces, reason } => {
                let reached = self.address(frame, address)?.origins().map(spaces_of).collect::<Spaces>() & spaces;
                let function = self.frames[frame].function;
                let name = &self.program.functions[function as usize].name;
                let new = || Atomic { function: name.clone(), operation, spaces: Spaces::empty(), reason };
                let site = self.findings.atomics.entry((function, index)).or_insert_with(new);
                site.spaces |= if reached.is_empty() && self.is_last_pass { spaces } else { reached };
                site.reason = match site.spaces {
                    all if all.is_all() => "nothing is known of the pointer",
                    found if found == spaces => reason,
                    _ => "where the pointer comes from",
                };
                return Ok(());
            }
            Step::Return(input) => {
                let value = self.read(frame, input)?;
                self.spend(cost(&self.frames[frame].returned, &value))?;
                self.changed |= self.frames[frame].returned.absorb(&value);
                return Ok(());
            }
            Step::Opaque { to, ref arguments, ref what } => return self.opaque(frame, to, arguments, what),
            Step::Call { .. } => return Ok(()),
        };
        self.write(frame, to, &value)
    }

    fn address(&mut self, frame: usize, input: Input) -> Result<Value, Exhausted> {
        let value = self.read(frame, input)?;
        Ok(if value.0.is_empty() && self.is_last_pass { Value::of(Origin::Number) } else { value })
    }

    fn store(&mut self, frame: usize, address: Input, value: Input, size: u32, usage: Usage) -> Result<(), Exhausted> {
        let value = self.read(frame, value)?;
        for origin in self.address(frame, address)?.origins() {
            self.spend(value.0.len())?;
            match origin {
                Origin::Object(object, at) => {
                    self.spend(cost(&self.objects[object as usize].contents, &value))?;
                    self.changed |= self.objects[object as usize].contents.absorb(&value.placed(at, size));
                }
                Origin::Nothing => {}
                _ => {
                    self.access(frame, origin, usage | Usage::WRITE);
                    self.escape(&value);
                }
            }
        }
        Ok(())
    }

    fn uses(&mut self, origin: Origin) -> Option<&mut Uses> {
        match origin {
            Origin::Word(offset) | Origin::Argument(offset) => Some(self.findings.arguments.entry(offset).or_default()),
            Origin::Variable(variable) => Some(self.findings.variables.entry(variable).or_default()),
            _ => None,
        }
    }

    fn name(&self, frame: usize) -> &str {
        &self.program.functions[self.frames[frame].function as usize].name
    }

    /// Records a read or a write of memory whose contents are not followed.
    fn access(&mut self, frame: usize, origin: Origin, usage: Usage) {
        if let Some(uses) = self.uses(origin) {
            uses.seen |= usage;
            return;
        }
        let cause = |what| Some(format!("a {what} in `{}`: the address derives from no argument", self.name(frame)));
        if usage.contains(Usage::WRITE) && self.findings.unknown_write.is_none() {
            self.findings.unknown_write = cause("store");
        } else if usage.contains(Usage::READ) && origin != Origin::Runtime && self.findings.unknown_read.is_none() {
            self.findings.unknown_read = cause("load");
        }
    }

    fn escape(&mut self, value: &Value) {
        self.hand_over(value, Uses { seen: Usage::ESCAPES, feared: Usage::empty() });
    }

    fn observe(&mut self, value: &Value) {
        for origin in value.origins() {
            if let Origin::Argument(offset) = origin {
                self.findings.observed.insert(offset);
            }
        }
    }

    fn fear(&mut self, value: &Value) {
        self.observe(value);
        self.hand_over(value, Uses { seen: Usage::empty(), feared: ANYTHING });
    }

    fn hand_over(&mut self, value: &Value, new: Uses) {
        for origin in value.origins() {
            if let Origin::Object(object, _) = origin {
                self.changed |= !std::mem::replace(&mut self.objects[object as usize].leaked, true);
            } else if let Some(uses) = self.uses(origin) {
                *uses = Uses { seen: uses.seen | new.seen, feared: uses.feared | new.feared };
            }
        }
    }

    fn opaque(&mut self, frame: usize, to: Register, inputs: &[Input], what: &dyn Display) -> Result<(), Exhausted> {
        if self.findings.opaque.is_none() {
            self.findings.opaque = Some(format!("{what} in `{}`", self.name(frame)));
        }
        for &input in inputs {
            let value = self.read(frame, input)?;
            self.fear(&value);
        }
        self.write(frame, to, &Value::of(Origin::Loaded))
    }
}

/// The steps that it takes for `known` to absorb `new`.
fn cost(known: &Value, new: &Value) -> usize {
    (known.0.len() + new.0.len()) * new.0.len() / 4
}

fn derive(from: &Value, rule: Rule) -> Value {
    match rule {
        Rule::Copy => from.clone(),
        Rule::Offset(by) => from.map(|origin| Some(origin.moved(by))),
        Rule::Index => from.map(|origin| origin.is_pointer().then(|| origin.moved(None))),
        Rule::Expose => from.map(|origin| match origin {
            Origin::Number | Origin::Loaded => Some(Origin::Foreign),
            Origin::Word(offset) => Some(Origin::Argument(offset)),
            _ => Some(origin),
        }),
        Rule::Mix => from.map(|origin| (!origin.is_number()).then(|| origin.moved(None))),
        Rule::Extract(at, size) => from.extract(at, size),
        Rule::Insert(at, size) => from.placed(at, size),
    }
}

fn sum(left: &Value, right: &Value, subtract: bool) -> Value {
    // The operands are yet to come. Going on without one would only lose precision.
    let Some((first, _)) = left.origins().next().zip(right.origins().next()) else { return Value::default() };
    let both = left.origins().chain(right.origins());
    let one_allocation = first != Origin::Foreign && both.clone().all(|origin| origin.moved(None) == first.moved(None));
    if subtract && one_allocation {
        return Value::of(Origin::Number);
    }
    let is_pointer = |value: &Value| value.origins().all(Origin::is_pointer);
    // The distance between two pointers is a number, unless it is added to one of them again.
    let distance = subtract && right.origins().any(Origin::is_pointer);
    if !distance && (is_pointer(left) || (is_pointer(right) && !subtract)) {
        return Value(derive(left, Rule::Index).0.into_iter().chain(derive(right, Rule::Index).0).collect());
    }
    let may_be_number = |value: &Value| value.origins().any(Origin::is_number);
    let number = (distance || (may_be_number(left) && may_be_number(right))).then_some(Origin::Number);
    // Only a pointer has a pointer taken from it.
    let foreign = (distance && may_be_number(left)).then_some(Origin::Foreign);
    let kept = both.filter(|origin| !matches!(origin, Origin::Nothing | Origin::Number)).chain(number).chain(foreign);
    Value(kept.map(|origin| (Span::ALL, origin.moved(None))).collect())
}

fn spaces_of(origin: Origin) -> Spaces {
    match origin {
        Origin::Nothing => Spaces::empty(),
        Origin::Number | Origin::Loaded | Origin::Foreign => Spaces::all(),
        Origin::Runtime | Origin::Word(_) | Origin::Argument(_) | Origin::Variable(_) => Spaces::GLOBAL,
        Origin::Object(LDS, _) => Spaces::LOCAL,
        // A kernel that writes its arguments gets a copy of them on the stack.
        Origin::Object(KERNARG.., _) => Spaces::PRIVATE,
    }
}
