//! A module reduced to the steps that move pointers. Their order and the branches between them are left out.

use super::types::{Shape, TypeId, Types};
use super::value::{LDS, Origin};
use crate::code::{AddressSpace, Spaces, Usage};

/// A register of one function. Its parameters come first.
pub(super) type Register = u32;

/// What a step reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Input {
    Register(Register),
    Constant(Origin),
}

/// An instruction's operand.
#[derive(Clone, Copy, Debug)]
pub(super) struct Operand {
    pub input: Input,
    pub ty: Option<TypeId>,
    /// Its value, if it is a constant integer or null.
    pub integer: Option<i64>,
}

impl Operand {
    pub const NUMBER: Self = Self::constant(Origin::Number, None);

    pub const fn constant(origin: Origin, ty: Option<TypeId>) -> Self {
        Self { input: Input::Constant(origin), ty, integer: None }
    }

    pub fn integer(value: i64, ty: Option<TypeId>) -> Self {
        Self { integer: Some(value), ..Self::constant(if value == 0 { Origin::Nothing } else { Origin::Number }, ty) }
    }

    pub fn register(register: Register, ty: Option<TypeId>) -> Self {
        Self { input: Input::Register(register), ty, integer: None }
    }
}

/// How a register derives from one input.
#[derive(Clone, Copy, Debug)]
pub(super) enum Rule {
    /// The same bytes.
    Copy,
    /// The address this many bytes further on.
    Offset(Option<i64>),
    /// An address that this is an index of. It matters only if it is a pointer in disguise.
    Index,
    /// The pointer as an integer.
    Expose,
    /// Any other function of it.
    Mix,
    /// So many bytes from this place in an aggregate.
    Extract(Option<u32>, u32),
    /// An aggregate with so many bytes put in this place.
    Insert(Option<u32>, u32),
}

#[derive(Clone, Debug)]
pub(super) enum Step {
    Derive {
        to: Register,
        from: Input,
        rule: Rule,
    },
    Sum {
        to: Register,
        left: Input,
        right: Input,
        subtract: bool,
    },
    /// A variable on the stack.
    Slot {
        to: Register,
    },
    Load {
        to: Register,
        address: Input,
        size: u32,
        usage: Usage,
    },
    Store {
        address: Input,
        value: Input,
        size: u32,
        usage: Usage,
    },
    /// Marks an atomic, whose load and store are steps of their own. `spaces` is what its type and its metadata allow.
    Atomic {
        address: Input,
        operation: &'static str,
        spaces: Spaces,
        reason: &'static str,
    },
    Call {
        to: Register,
        callee: u32,
        arguments: Box<[Input]>,
    },
    /// A use whose result is not followed, such as a comparison.
    Observe(Input),
    Return(Input),
    /// Something that may do anything, described for the user.
    Opaque {
        to: Register,
        arguments: Box<[Input]>,
        what: Box<str>,
    },
}

#[derive(Debug, Default)]
pub(super) struct Function {
    pub name: String,
    pub parameters: u32,
    pub registers: u32,
    /// `None` if the body is elsewhere, or holds what we cannot read.
    pub steps: Option<Vec<Step>>,
}

#[derive(Debug, Default)]
pub(super) struct Program {
    pub functions: Vec<Function>,
    /// The names of the variables in global memory.
    pub variables: Vec<String>,
}

impl Program {
    /// Adds a module-level variable, and returns what its address derives from.
    pub fn add_variable(&mut self, name: String, space: AddressSpace) -> Origin {
        if space == AddressSpace::Local {
            return Origin::Object(LDS, None);
        }
        self.variables.push(name);
        Origin::Variable(self.variables.len() as u32 - 1)
    }
}

/// Turns the instructions that SPIR-V and bitcode have in common into steps.
pub(super) struct Builder<'a> {
    pub types: &'a Types,
    pub steps: Vec<Step>,
    pub registers: u32,
}

impl<'a> Builder<'a> {
    pub fn new(types: &'a Types) -> Self {
        Self { types, steps: Vec::new(), registers: 0 }
    }

    pub fn register(&mut self) -> Register {
        self.registers += 1;
        self.registers - 1
    }

    pub fn derive(&mut self, to: Register, from: Operand, rule: Rule) {
        self.steps.push(Step::Derive { to, from: from.input, rule });
    }

    pub fn set(&mut self, to: Register, origin: Origin) {
        self.derive(to, Operand::constant(origin, None), Rule::Copy);
    }

    /// A result of comparing or of float arithmetic. It is not followed, though a pointer can be rebuilt from it.
    pub fn unfollowed(&mut self, to: Register, origin: Origin, operands: &[Operand]) {
        self.set(to, origin);
        let tests_for_null = operands.iter().any(|operand| operand.integer == Some(0) && self.is_pointer(operand));
        if !tests_for_null {
            self.observe(operands);
        }
    }

    pub fn observe(&mut self, operands: &[Operand]) {
        let registers = operands.iter().filter(|operand| matches!(operand.input, Input::Register(_)));
        self.steps.extend(registers.map(|operand| Step::Observe(operand.input)));
    }

    /// A result that is some function of the operands.
    pub fn mix(&mut self, to: Register, operands: &[Operand]) {
        self.set(to, Origin::Number);
        for &operand in operands.iter().filter(|operand| operand.integer.is_none()) {
            self.derive(to, operand, Rule::Mix);
        }
    }

    /// A result that is one of `choices`.
    pub fn choose(&mut self, to: Register, choices: impl IntoIterator<Item = Operand>) {
        for choice in choices {
            self.derive(to, choice, Rule::Copy);
        }
    }

    /// A result whose lanes are lanes of the operands.
    pub fn shuffle(&mut self, to: Register, operands: &[Operand]) {
        for &operand in operands {
            self.derive(to, operand, Rule::Extract(None, 0));
        }
    }

    pub fn sum(&mut self, to: Register, left: Operand, right: Operand, subtract: bool) {
        self.steps.push(Step::Sum { to, left: left.input, right: right.input, subtract });
    }

    /// A pointer stays one under a mask that only aligns it or clears its tag.
    pub fn and(&mut self, to: Register, left: Operand, right: Operand) {
        let keeps_address = |mask: Operand| mask.integer.is_some_and(|mask| mask >> 16 & 0xffff_ffff == 0xffff_ffff);
        if keeps_address(left) || keeps_address(right) {
            self.sum(to, left, right, false);
        } else {
            self.mix(to, &[left, right]);
        }
    }

    /// The address of a part of `base[indexes[0]]`, whose elements have the type `element`.
    pub fn address(&mut self, to: Register, base: Operand, element: Option<TypeId>, indexes: &[Operand]) {
        let path: Vec<_> = indexes.iter().map(|index| index.integer).collect();
        let offset = path.split_first().map_or(Some(0), |(&first, rest)| {
            self.types.stride(element, first)?.checked_add(self.types.descend(element, rest).0?)
        });
        if base.integer.is_some() {
            return self.mix(to, indexes);
        }
        self.derive(to, base, Rule::Offset(offset));
        for &index in indexes.iter().filter(|index| index.integer.is_none()) {
            self.derive(to, index, Rule::Index);
        }
    }

    fn member(&self, aggregate: Operand, path: &[Option<i64>]) -> (Option<u32>, Option<TypeId>) {
        let (offset, ty) = self.types.descend(aggregate.ty, path);
        (offset.and_then(|offset| offset.try_into().ok()), ty)
    }

    /// Returns the type of the member.
    pub fn extract(&mut self, to: Register, aggregate: Operand, path: &[Option<i64>]) -> Option<TypeId> {
        let (offset, ty) = self.member(aggregate, path);
        self.derive(to, aggregate, Rule::Extract(offset, self.types.size(ty)));
        ty
    }

    pub fn insert(&mut self, to: Register, aggregate: Operand, value: Operand, path: &[Option<i64>]) {
        let (offset, ty) = self.member(aggregate, path);
        self.derive(to, aggregate, Rule::Copy);
        self.derive(to, value, Rule::Insert(offset, self.types.size(ty)));
    }

    /// Whatever an LDS pointer was made from, null included, it points into LDS.
    fn target(&self, pointer: Operand) -> Input {
        match self.types.space(pointer.ty) {
            Some(AddressSpace::Local) => Input::Constant(Origin::Object(LDS, None)),
            _ => pointer.input,
        }
    }

    pub fn load(&mut self, to: Register, pointer: Operand, size: u32, usage: Usage) {
        self.steps.push(Step::Load { to, address: self.target(pointer), size, usage });
    }

    pub fn store(&mut self, pointer: Operand, value: Operand, size: u32, usage: Usage) {
        self.steps.push(Step::Store { address: self.target(pointer), value: value.input, size, usage });
    }

    pub fn copy_memory(&mut self, target: Operand, source: Operand, size: Option<i64>, usage: Usage) {
        let bytes = self.register();
        let size = size.and_then(|size| size.try_into().ok()).unwrap_or(u32::MAX);
        self.load(bytes, source, size, usage);
        self.store(target, Operand::register(bytes, None), size, usage);
    }

    /// Reads into `to`, or writes something made from `to`, at any distance from `pointer`.
    pub fn touch(&mut self, to: Register, pointer: Operand, usage: Usage) {
        let anywhere = Operand::register(self.register(), pointer.ty);
        self.derive(self.registers - 1, pointer, Rule::Offset(None));
        if usage.contains(Usage::READ) {
            self.load(to, anywhere, u32::MAX, usage - Usage::WRITE);
        }
        if usage.contains(Usage::WRITE) {
            self.store(anywhere, Operand::register(to, None), u32::MAX, usage - Usage::READ);
        }
    }

    /// An atomic read, change and write. Its last step is the [`Step::Atomic`].
    pub fn atomic(&mut self, to: Register, pointer: Operand, value: Operand, operation: &'static str, usage: Usage) {
        let size = self.types.size(value.ty);
        let usage = usage | Usage::ATOMIC;
        self.load(to, pointer, size, usage);
        let stored = self.register();
        self.mix(stored, &[value, Operand::register(to, None)]);
        self.store(pointer, Operand::register(stored, None), size, usage);
        let spaces = match self.types.space(pointer.ty) {
            None | Some(AddressSpace::Generic) => Spaces::all(),
            Some(AddressSpace::Local) => Spaces::LOCAL,
            Some(AddressSpace::Private) => Spaces::PRIVATE,
            Some(_) => Spaces::GLOBAL,
        };
        self.steps.push(Step::Atomic {
            address: self.target(pointer),
            operation,
            spaces,
            reason: "the pointer's type",
        });
    }

    pub fn call(&mut self, to: Register, callee: u32, arguments: &[Operand]) {
        self.steps.push(Step::Call { to, callee, arguments: arguments.iter().map(|operand| operand.input).collect() });
    }

    pub fn opaque(&mut self, to: Register, arguments: &[Operand], what: &str) {
        let arguments = arguments.iter().map(|operand| operand.input).collect();
        self.steps.push(Step::Opaque { to, arguments, what: what.into() });
    }

    pub fn is_pointer(&self, operand: &Operand) -> bool {
        self.types.space(operand.ty).is_some()
    }

    pub fn is_float(&self, ty: Option<TypeId>) -> bool {
        matches!(self.types.lane(ty), Shape::Float)
    }
}
