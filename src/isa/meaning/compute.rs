//! A computation whose operands are still places in the encoding.

use crate::isa::{Flag, Op, Type};

/// The pattern of an [`Alu`](crate::isa::Alu) instruction.
#[derive(Clone, Copy)]
pub(in crate::isa) struct Compute {
    pub op: Op,
    pub ty: Type,
    pub vector: bool,
    /// Whether it saturates even without the clamp bit.
    pub saturates: bool,
    /// Whether a literal follows whatever the source fields say.
    pub has_literal: bool,
    /// Whether a 16-bit result clears the other half of its register, as gfx9's older instructions do.
    pub clears_high_half: bool,
    pub flag: Flag,
    pub quirk: Quirk,
    pub output: Output,
    pub inputs: [Input; 4],
    pub input_count: u8,
}

/// A source: a value of type `whole` in a slot, and the part of it that is used.
#[derive(Clone, Copy)]
pub(in crate::isa) struct Input {
    pub slot: Slot,
    /// The operand's type as the hardware sees it, which decides its width and what its constants mean.
    pub whole: Type,
    pub view: View,
}

/// A destination is described like a source.
pub(in crate::isa) type Output = Input;

/// Where an operand is named.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::isa) enum Slot {
    Source0,
    Source1,
    Source2,
    /// The destination field, naming a vector register.
    VectorDst,
    /// The destination field, naming a scalar register.
    ScalarDst,
    /// The destination field, naming an accumulation register.
    AccumulatorDst,
    /// The first source field, naming an accumulation register.
    AccumulatorSource,
    Literal,
    Scc,
    Vcc,
    Exec,
    M0,
    /// The `op_sel` bits, as a constant.
    OpSel,
    Const(u8),
    None,
}

/// The part of an operand that is used.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::isa) enum View {
    Whole,
    /// A value of this type that starts at this byte.
    Part(u8, Type),
    /// All of it, as elements of this type.
    Elements(Type),
}

/// A use of modifier bits that is special to a few instructions.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::isa) enum Quirk {
    None,
    /// `op_sel` picks the byte of the source.
    SourceByte,
    /// `op_sel` picks the byte of the destination.
    DestinationByte,
    /// `op_sel` picks the half of the last source that holds the count.
    CountHalf,
    /// The sign and output modifiers hold a truth table.
    Truth,
    /// `op_sel_hi` says which sources are 16 bits wide, as the pattern has them, and which are `F32`.
    Mixed,
    /// `neg` says which sources have signed elements.
    SignedElements,
}

pub(super) const SOURCES: [Slot; 3] = [Slot::Source0, Slot::Source1, Slot::Source2];

impl Slot {
    pub(in crate::isa) const fn of(self, whole: Type) -> Input {
        Input { slot: self, whole, view: View::Whole }
    }

    /// A value of type `ty` at `byte` of a dword.
    pub(super) const fn part(self, byte: u8, ty: Type) -> Input {
        self.of(Type::U32).part(byte, ty)
    }
}

impl Input {
    /// How many dwords it is, if it is all of one or two that need no special care, and else 0.
    #[inline(always)]
    pub(in crate::isa) const fn whole_dwords(self) -> u8 {
        match (self.view, self.whole) {
            (View::Whole, Type::U32 | Type::I32 | Type::F32) => 1,
            (View::Whole, Type::U64 | Type::I64 | Type::F64) => 2,
            _ => 0,
        }
    }

    pub(super) const fn part(self, byte: u8, ty: Type) -> Input {
        Input { view: View::Part(byte, ty), ..self }
    }
}

impl Compute {
    /// `op` on `inputs`, with a result of type `ty` in the destination field.
    pub(super) fn new(op: Op, ty: Type, vector: bool, inputs: &[Input]) -> Compute {
        Compute {
            op,
            ty,
            vector,
            saturates: false,
            has_literal: inputs.iter().any(|input| input.slot == Slot::Literal),
            clears_high_half: false,
            flag: Flag::None,
            quirk: Quirk::None,
            output: destination(vector).of(ty),
            input_count: inputs.len() as u8,
            inputs: [0, 1, 2, 3].map(|index| inputs.get(index).copied().unwrap_or(Slot::None.of(Type::U32))),
        }
    }

    /// `op` on the first source fields, which have these types.
    pub(super) fn on(op: Op, ty: Type, vector: bool, types: &[Type]) -> Compute {
        let inputs: Vec<Input> = SOURCES
            .into_iter()
            .zip(types)
            .map(|(slot, &ty)| if matches!(ty.bits(), 8 | 24) { slot.part(0, ty) } else { slot.of(ty) })
            .collect();
        Compute::new(op, ty, vector, &inputs)
    }

    pub(super) fn to(self, output: Output) -> Compute {
        Compute { output, ..self }
    }

    pub(super) fn giving(self, ty: Type) -> Compute {
        self.to(self.output.slot.of(ty))
    }

    pub(super) fn flag(self, flag: Flag) -> Compute {
        Compute { flag, ..self }
    }

    pub(super) fn quirk(self, quirk: Quirk) -> Compute {
        Compute { quirk, ..self }
    }

    pub(super) fn with(mut self, index: usize, input: Input) -> Compute {
        self.inputs[index] = input;
        self.input_count = self.input_count.max(index as u8 + 1);
        self
    }

    pub(super) fn reversed(mut self) -> Compute {
        self.inputs.swap(0, 1);
        self
    }
}

/// The destination field of a scalar or vector instruction.
pub(super) const fn destination(vector: bool) -> Slot {
    if vector { Slot::VectorDst } else { Slot::ScalarDst }
}
