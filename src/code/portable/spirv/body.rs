//! The instructions of a SPIR-V function, as steps.

use rspirv::spirv::{MemoryAccess, Op, OpenclStd100Op};
use rustc_hash::FxHashMap;

use super::Module;
use super::words::Instruction;
use crate::code::Usage;
use crate::code::error::{Result, malformed, truncated};
use crate::code::portable::program::{Builder, Function, Input, Operand, Register, Rule, Step};
use crate::code::portable::types::{Shape, TypeId};
use crate::code::portable::value::Origin;

struct Body<'a> {
    module: &'a Module<'a>,
    builder: Builder<'a>,
    locals: FxHashMap<u32, Operand>,
}

pub(super) fn lower<'a>(module: &'a Module<'a>, instructions: &[Instruction<'_>]) -> Result<Function> {
    let id = instructions[0].word(1)?;
    let name = module.names.get(&id).cloned().unwrap_or_else(|| format!("%{id}"));
    let mut function = Function { name, ..Function::default() };
    let mut body = Body { module, builder: Builder::new(&module.types), locals: FxHashMap::default() };
    // An instruction may use a result that comes later.
    let is_parameter = |instruction: &&Instruction<'_>| instruction.op == Some(Op::FunctionParameter);
    let rest = instructions[1..].iter().filter(|instruction| instruction.has_value() && !is_parameter(instruction));
    function.parameters = instructions.iter().filter(is_parameter).count() as u32;
    for instruction in instructions.iter().filter(is_parameter).chain(rest) {
        let register = body.builder.register();
        body.locals.insert(instruction.word(1)?, Operand::register(register, Some(instruction.word(0)?)));
    }
    if is_defined(instructions) && instructions.iter().all(|instruction| instruction.op.is_some()) {
        instructions[1..].iter().try_for_each(|instruction| body.instruction(instruction))?;
        function.steps = Some(body.builder.steps);
    }
    function.registers = body.builder.registers;
    Ok(function)
}

fn is_defined(instructions: &[Instruction<'_>]) -> bool {
    instructions.iter().any(|instruction| instruction.op == Some(Op::Label))
}

/// Whether the result has the bits of the one operand.
pub(super) fn keeps_bits(op: Op) -> bool {
    use Op::*;
    matches!(
        op,
        CopyObject
            | CopyLogical
            | Bitcast
            | ConvertUToPtr
            | PtrCastToGeneric
            | GenericCastToPtr
            | GenericCastToPtrExplicit
    )
}

pub(super) fn is_access_chain(op: Op) -> bool {
    matches!(op, Op::AccessChain | Op::InBoundsAccessChain | Op::PtrAccessChain | Op::InBoundsPtrAccessChain)
}

/// What the memory operands in `words` add to an access.
fn memory_usage(words: &[u32]) -> Usage {
    // A copy may have two sets of them. An alignment or an ID after the first may pass for the second, which is safe.
    let volatile = |word: &u32| word & MemoryAccess::VOLATILE.bits() != 0;
    let aligned = words.first().is_some_and(|word| word & MemoryAccess::ALIGNED.bits() != 0);
    let second = words.get(1 + usize::from(aligned));
    if words.first().is_some_and(volatile) || second.is_some_and(volatile) { Usage::VOLATILE } else { Usage::empty() }
}

impl Body<'_> {
    fn operand(&self, id: u32) -> Operand {
        self.locals.get(&id).or_else(|| self.module.globals.get(&id)).copied().unwrap_or(Operand::NUMBER)
    }

    fn operands(&self, ids: &[u32]) -> Vec<Operand> {
        ids.iter().map(|&id| self.operand(id)).collect()
    }

    fn pointee(&self, pointer: Operand) -> Option<TypeId> {
        if let Shape::Pointer { pointee, .. } = self.module.types.shape(pointer.ty) { *pointee } else { None }
    }

    fn instruction(&mut self, instruction: &Instruction<'_>) -> Result<()> {
        let Some(op) = instruction.op else { return Ok(()) };
        let result = if instruction.has_value() { Some(self.operand(instruction.word(1)?)) } else { None };
        let (to, ty) = match result {
            Some(Operand { input: Input::Register(register), ty, .. }) => (register, ty),
            _ => (self.builder.register(), None),
        };
        if !self.memory(op, instruction, to, ty)? && !self.arithmetic(op, instruction, to, ty)? {
            self.other(op, instruction, to)?;
        }
        Ok(())
    }

    fn memory(&mut self, op: Op, instruction: &Instruction<'_>, to: Register, ty: Option<TypeId>) -> Result<bool> {
        let operands = self.operands(instruction.operands);
        let at = |index| instruction.word(index).map(|_| operands[index]);
        let types = &self.module.types;
        match op {
            Op::Variable | Op::UntypedVariableKHR => {
                self.builder.steps.push(Step::Slot { to });
                if let Ok(initial) = at(if op == Op::Variable { 3 } else { 4 }) {
                    self.builder.store(Operand::register(to, ty), initial, u32::MAX, Usage::empty());
                }
            }
            Op::Load => self.builder.load(to, at(2)?, types.size(ty), memory_usage(instruction.tail(3))),
            Op::Store => self.builder.store(at(0)?, at(1)?, types.size(at(1)?.ty), memory_usage(instruction.tail(2))),
            Op::CopyMemory => {
                let size = types.stride(self.pointee(at(0)?), Some(1));
                self.builder.copy_memory(at(0)?, at(1)?, size, memory_usage(instruction.tail(2)));
            }
            Op::CopyMemorySized => {
                self.builder.copy_memory(at(0)?, at(1)?, at(2)?.integer, memory_usage(instruction.tail(3)));
            }
            Op::AtomicLoad => self.builder.load(to, at(2)?, types.size(ty), Usage::ATOMIC),
            Op::AtomicStore => self.builder.store(at(0)?, at(3)?, types.size(at(3)?.ty), Usage::ATOMIC),
            Op::AtomicFlagClear => self.builder.store(at(0)?, Operand::NUMBER, 4, Usage::ATOMIC),
            _ if instruction.name().starts_with("Atomic") && instruction.has_value() => {
                let compares = matches!(op, Op::AtomicCompareExchange | Op::AtomicCompareExchangeWeak);
                let value = at(if compares { 6 } else { 5 }).unwrap_or(Operand::NUMBER);
                self.builder.atomic(to, at(2)?, value, instruction.name(), Usage::empty());
            }
            _ if is_access_chain(op) => {
                let base = at(2)?;
                let element = self.pointee(at(2)?);
                let mut indexes = operands[3..].to_vec();
                if matches!(op, Op::AccessChain | Op::InBoundsAccessChain) {
                    indexes.insert(0, Operand::integer(0, None));
                }
                self.builder.address(to, base, element, &indexes);
            }
            Op::UntypedPtrAccessChainKHR | Op::UntypedInBoundsPtrAccessChainKHR => {
                self.builder.address(to, at(3)?, Some(instruction.word(2)?), &operands[4..]);
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    fn arithmetic(&mut self, op: Op, instruction: &Instruction<'_>, to: Register, ty: Option<TypeId>) -> Result<bool> {
        let operands = self.operands(instruction.operands);
        let at = |index| instruction.word(index).map(|_| operands[index]);
        let path = |from| instruction.tail(from).iter().map(|&index| Some(index.into())).collect::<Vec<_>>();
        let builder = &mut self.builder;
        match op {
            Op::Bitcast if builder.is_pointer(&at(2)?) && builder.types.space(ty).is_none() => {
                builder.derive(to, at(2)?, Rule::Expose);
            }
            _ if keeps_bits(op) => builder.derive(to, at(2)?, Rule::Copy),
            Op::ConvertPtrToU => builder.derive(to, at(2)?, Rule::Expose),
            Op::Select => builder.choose(to, [at(3)?, at(4)?]),
            Op::Phi => builder.choose(to, operands.iter().copied().skip(2).step_by(2)),
            Op::IAdd | Op::BitwiseOr | Op::ISub => builder.sum(to, at(2)?, at(3)?, op == Op::ISub),
            Op::BitwiseAnd => builder.and(to, at(2)?, at(3)?),
            Op::PtrDiff => builder.sum(to, at(2)?, at(3)?, true),
            Op::CompositeExtract => drop(builder.extract(to, at(2)?, &path(3))),
            Op::CompositeInsert => builder.insert(to, at(3)?, at(2)?, &path(4)),
            Op::CompositeConstruct if matches!(builder.types.shape(ty), Shape::Struct(_)) => {
                for (index, &member) in operands.iter().skip(2).enumerate() {
                    builder.insert(to, Operand::constant(Origin::Nothing, ty), member, &[Some(index as i64)]);
                }
            }
            Op::CompositeConstruct | Op::VectorShuffle | Op::VectorInsertDynamic | Op::VectorExtractDynamic => {
                let inputs = self.operands(&instruction.inputs());
                self.builder.shuffle(to, &inputs);
            }
            Op::ConvertFToU | Op::ConvertFToS => builder.unfollowed(to, Origin::Number, &[at(2)?]),
            #[rustfmt::skip]
            Op::Undef | Op::FAdd | Op::FSub | Op::FMul | Op::FDiv | Op::FRem | Op::FMod | Op::FNegate | Op::FConvert
            | Op::ConvertSToF | Op::ConvertUToF | Op::PtrEqual | Op::PtrNotEqual | Op::IEqual | Op::INotEqual
            | Op::ULessThan | Op::SLessThan | Op::ULessThanEqual | Op::SLessThanEqual | Op::UGreaterThan
            | Op::SGreaterThan | Op::UGreaterThanEqual | Op::SGreaterThanEqual | Op::GenericPtrMemSemantics => {
                builder.unfollowed(to, Origin::Nothing, operands.get(2..).unwrap_or_default());
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    fn other(&mut self, op: Op, instruction: &Instruction<'_>, to: Register) -> Result<()> {
        match op {
            Op::FunctionParameter | Op::Label | Op::Branch | Op::BranchConditional | Op::Switch => {}
            Op::LifetimeStart | Op::LifetimeStop | Op::Line | Op::NoLine | Op::Return => {}
            Op::ReturnValue => self.builder.steps.push(Step::Return(self.operand(instruction.word(0)?).input)),
            Op::FunctionCall => {
                let id = instruction.word(2)?;
                let arguments = self.operands(instruction.tail(3));
                let callee = self.module.functions.get(&id);
                let &callee =
                    callee.ok_or_else(|| truncated(format_args!("the SPIR-V module, before function %{id}")))?;
                let name = self.module.names.get(&id).map_or("", String::as_str);
                let by_name = name.starts_with("spirv.llvm_") || !is_defined(self.module.bodies[callee as usize]);
                if !(by_name && self.builder.library_call(to, name, &arguments)) {
                    self.builder.call(to, callee, &arguments);
                }
            }
            Op::ExtInst => {
                let set = self.module.instruction_sets.get(&instruction.word(2)?);
                let set = set.ok_or_else(|| malformed("SPIR-V: OpExtInst names no instruction set"))?;
                let arguments = self.operands(instruction.tail(4));
                match OpenclStd100Op::from_u32(instruction.word(3)?) {
                    Some(function) if set == "OpenCL.std" => self.opencl(function, to, &arguments),
                    _ if set.starts_with("NonSemantic.") || set.to_lowercase().contains("debug") => {}
                    _ => self.builder.opaque(to, &arguments, &format!("an instruction of `{set}`")),
                }
            }
            _ => {
                let inputs = self.operands(&instruction.inputs());
                let runs_code = ["Asm", "Call", "Enqueue"].iter().any(|word| instruction.name().contains(word));
                if runs_code || inputs.iter().any(|input| self.builder.is_pointer(input)) {
                    self.builder.opaque(to, &inputs, &format!("Op{}", instruction.name()));
                } else if instruction.has_value() {
                    self.builder.mix(to, &inputs);
                }
            }
        }
        Ok(())
    }

    fn opencl(&mut self, function: OpenclStd100Op, to: Register, arguments: &[Operand]) {
        use OpenclStd100Op::*;
        // Some end in a literal, which must not be taken for an ID.
        let (count, usage) = match function {
            prefetch => (0, Usage::empty()),
            vloadn | vload_half | vload_halfn | vloada_halfn => (2, Usage::READ),
            vstoren | vstore_half | vstore_half_r | vstore_halfn | vstore_halfn_r | vstorea_halfn | vstorea_halfn_r => {
                (3, Usage::WRITE)
            }
            printf => (arguments.len(), Usage::READ),
            shuffle | shuffle2 | select | bitselect => (arguments.len(), Usage::empty()),
            _ => return self.builder.mathematical(to, arguments),
        };
        self.builder.self_contained(to, &arguments[..count.min(arguments.len())], usage);
    }
}
