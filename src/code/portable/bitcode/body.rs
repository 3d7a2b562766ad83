//! The instructions of a bitcode function, as steps.

use llvm_bitcode::schema::blocks::{BlockId, FunctionCode};
use rustc_hash::FxHashMap;

use super::attributes::FUNCTION;
use super::stream::{Block, Item, Record, signed};
use super::{Definition, Module, block_id};
use crate::code::Usage;
use crate::code::error::{Result, malformed};
use crate::code::portable::program::{Builder, Operand, Register, Rule, Step};
use crate::code::portable::types::{Shape, TypeId};
use crate::code::portable::value::Origin;

#[rustfmt::skip]
const RMW_NAMES: [&str; 19] = [
    "atomicrmw xchg", "atomicrmw add", "atomicrmw sub", "atomicrmw and", "atomicrmw nand", "atomicrmw or",
    "atomicrmw xor", "atomicrmw max", "atomicrmw min", "atomicrmw umax", "atomicrmw umin", "atomicrmw fadd",
    "atomicrmw fsub", "atomicrmw fmax", "atomicrmw fmin", "atomicrmw uinc_wrap", "atomicrmw udec_wrap",
    "atomicrmw usub_cond", "atomicrmw usub_sat",
];

/// What an instruction gives.
enum Outcome {
    Value(Option<TypeId>),
    Void,
    /// We cannot tell, so the values after it cannot be numbered.
    Unknown,
}

struct Body<'a> {
    module: &'a Module<'a>,
    builder: Builder<'a>,
    /// The type of each instruction's result so far. Their IDs follow the module's `values`.
    results: Vec<Option<TypeId>>,
    parameters: u32,
    /// The most results there can be. They have the registers after the parameters.
    capacity: u32,
    /// The fields of the current record that are still to be read.
    fields: &'a [u64],
}

/// Gives `function` its steps, and returns the metadata attached to it. Its constants and metadata stay in `module`.
pub(super) fn lower(module: &mut Module<'_>, function: u32, mut block: Block<'_>) -> Result<FxHashMap<String, u64>> {
    let parameters = module.parameter_types(module.declarations[function as usize].ty)?.1.to_vec();
    module
        .values
        .extend((0..).zip(&parameters).map(|(index, &ty)| Definition::Operand(Operand::register(index, Some(ty)))));
    let mut instructions = Vec::new();
    let mut attachments = Vec::new();
    while let Some(item) = block.next(&module.info)? {
        match item {
            Item::Record(record) if is_instruction(&record) => instructions.push(record),
            Item::Record(_) => {}
            Item::Block(inner) => match block_id(&inner) {
                Some(BlockId::Constants) if !instructions.is_empty() => {
                    return Err(malformed("bitcode: late constants"));
                }
                Some(BlockId::Constants) => module.read_constants(inner)?,
                Some(BlockId::Metadata) => module.metadata.read(inner)?,
                Some(BlockId::MetadataAttachment) => inner.records(&mut |record| {
                    attachments.push(record.fields);
                    Ok(())
                })?,
                _ => {}
            },
        }
    }

    let mut attached = FxHashMap::default();
    let mut excluded = FxHashMap::default();
    for fields in &attachments {
        // Pairs of kind and node, after the number of an instruction unless they are the function's.
        let (instruction, pairs) = fields.as_rchunks::<2>();
        for [kind, node] in pairs {
            match (instruction, module.metadata.kinds.get(kind)) {
                ([], Some(kind)) => drop(attached.insert(kind.clone(), *node)),
                (&[index], Some(kind)) if kind == "noalias.addrspace" => {
                    excluded.insert(index, module.excluded_spaces(*node)?);
                }
                _ => {}
            }
        }
    }

    let parameters = parameters.len() as u32;
    let capacity = instructions.len() as u32;
    let builder = Builder { registers: parameters + capacity, ..Builder::new(&module.types) };
    let mut body = Body { module, builder, results: Vec::new(), parameters, capacity, fields: &[] };
    for (index, record) in (0..).zip(&instructions) {
        match body.instruction(record)? {
            Outcome::Value(ty) => body.results.push(ty),
            Outcome::Void => {}
            Outcome::Unknown => return Ok(attached),
        }
        if let (
            Some(FunctionCode::AtomicRmw | FunctionCode::AtomicRmwOld | FunctionCode::AtomicCmpXchg),
            Some(&excluded),
        ) = (record.kind(), excluded.get(&index))
            && let Some(Step::Atomic { spaces, reason, .. }) = body.builder.steps.last_mut()
            && spaces.intersects(excluded)
        {
            *spaces -= excluded;
            *reason = "noalias.addrspace";
        }
    }
    let Builder { steps, registers, .. } = body.builder;
    let function = &mut module.program.functions[function as usize];
    function.parameters = parameters;
    function.registers = registers;
    function.steps = Some(steps);
    Ok(attached)
}

fn is_instruction(record: &Record<'_>) -> bool {
    use FunctionCode::*;
    #[rustfmt::skip]
    return !matches!(record.kind(), Some(
        DeclareBlocks | DebugLoc | DebugLocAgain | OperandBundle | BlockaddrUsers | DebugRecordValue
        | DebugRecordDeclare | DebugRecordAssign | DebugRecordValueSimple | DebugRecordLabel
    )) && record.code != DEBUG_RECORD_DECLARE_VALUE;
}

/// Newer than the schema.
const DEBUG_RECORD_DECLARE_VALUE: u64 = 66;

impl<'a> Body<'a> {
    fn field(&mut self) -> Result<u64> {
        self.fields.split_off_first().copied().ok_or_else(|| malformed("bitcode: an instruction is too short"))
    }

    fn ty(&mut self) -> Result<Option<TypeId>> {
        Ok(Some(self.field()? as TypeId))
    }

    fn volatile(&mut self) -> Result<Usage> {
        Ok(if self.field()? & 1 == 0 { Usage::empty() } else { Usage::VOLATILE })
    }

    fn next_id(&self) -> u32 {
        (self.module.values.len() + self.results.len()) as u32
    }

    /// The value `distance` IDs before the next one.
    fn earlier(&self, distance: u64) -> Result<Operand> {
        let id = self.next_id().wrapping_sub(distance as u32);
        match id.checked_sub(self.module.values.len() as u32) {
            None => Ok(self.module.constant(id.into())),
            Some(result) if result < self.capacity => {
                Ok(Operand::register(self.parameters + result, self.results.get(result as usize).copied().flatten()))
            }
            Some(_) => Err(malformed("bitcode: an instruction uses a value that is never defined")),
        }
    }

    /// An operand whose type follows from the instruction.
    fn plain(&mut self) -> Result<Operand> {
        let distance = self.field()?;
        self.earlier(distance)
    }

    /// An operand that is followed by its type if it is defined later.
    fn typed(&mut self) -> Result<Operand> {
        let distance = self.field()?;
        let operand = self.earlier(distance)?;
        let later = self.next_id().wrapping_sub(distance as u32) >= self.next_id();
        Ok(if later { Operand { ty: self.ty()?, ..operand } } else { operand })
    }

    fn all_typed(&mut self) -> Result<Vec<Operand>> {
        let mut operands = Vec::new();
        while !self.fields.is_empty() {
            operands.push(self.typed()?);
        }
        Ok(operands)
    }

    fn path(&self) -> Vec<Option<i64>> {
        self.fields.iter().map(|&index| Some(index as i64)).collect()
    }

    fn instruction(&mut self, record: &'a Record<'a>) -> Result<Outcome> {
        use FunctionCode::*;
        self.fields = &record.fields;
        let to = self.parameters + self.results.len() as Register;
        let types = &self.module.types;
        let Some(code) = record.kind() else { return Ok(Outcome::Unknown) };
        let ty = match code {
            Br | Switch | Unreachable | Fence => return Ok(Outcome::Void),
            Ret => {
                let values = self.all_typed()?;
                self.builder.steps.extend(values.iter().map(|value| Step::Return(value.input)));
                return Ok(Outcome::Void);
            }
            Store | StoreAtomic => {
                let pointer = self.typed()?;
                let value = self.typed()?;
                let _align = self.field()?;
                let usage = self.volatile()? | if code == Store { Usage::empty() } else { Usage::ATOMIC };
                self.builder.store(pointer, value, types.size(value.ty), usage);
                return Ok(Outcome::Void);
            }
            Call => return self.call(to),
            Load | LoadAtomic => {
                let pointer = self.typed()?;
                let ty = self.ty()?;
                let _align = self.field()?;
                let usage = self.volatile()? | if code == Load { Usage::empty() } else { Usage::ATOMIC };
                self.builder.load(to, pointer, types.size(ty), usage);
                ty
            }
            AtomicRmw | AtomicRmwOld => {
                let pointer = self.typed()?;
                let value = if code == AtomicRmw { self.typed()? } else { self.plain()? };
                let name = RMW_NAMES.get(self.field()? as usize).unwrap_or(&"atomicrmw");
                let usage = self.volatile()?;
                self.builder.atomic(to, pointer, value, name, usage);
                value.ty
            }
            AtomicCmpXchg => {
                let pointer = self.typed()?;
                let expected = self.typed()?;
                let new = self.plain()?;
                let usage = self.volatile()?;
                self.builder.atomic(to, pointer, Operand { ty: expected.ty, ..new }, "cmpxchg", usage);
                None
            }
            Alloca => {
                self.builder.steps.push(Step::Slot { to });
                self.module.stack_pointer
            }
            Gep => {
                let _flags = self.field()?;
                let element = self.ty()?;
                let base = self.typed()?;
                let indexes = self.all_typed()?;
                self.builder.address(to, base, element, &indexes);
                base.ty.filter(|_| indexes.iter().all(|index| matches!(types.shape(index.ty), Shape::Integer)))
            }
            _ => return self.arithmetic(code, to),
        };
        Ok(Outcome::Value(ty))
    }

    fn arithmetic(&mut self, code: FunctionCode, to: Register) -> Result<Outcome> {
        use FunctionCode::*;
        Ok(Outcome::Value(match code {
            BinOp => {
                let left = self.typed()?;
                let right = self.plain()?;
                match self.field()? {
                    _ if self.builder.is_float(left.ty) => self.builder.unfollowed(to, Origin::Nothing, &[left, right]),
                    // Add, subtract, or.
                    operation @ (0 | 1 | 11) => self.builder.sum(to, left, right, operation == 1),
                    10 => self.builder.and(to, left, right),
                    _ => self.builder.mix(to, &[left, right]),
                }
                left.ty
            }
            Cast => {
                let value = self.typed()?;
                let ty = self.ty()?;
                match self.field()? {
                    // From floating point; to it; pointer to integer; integer to pointer, bitcast and address space.
                    3 | 4 => self.builder.unfollowed(to, Origin::Number, &[value]),
                    5..=8 => self.builder.unfollowed(to, Origin::Nothing, &[value]),
                    9 | 13 => self.builder.derive(to, value, Rule::Expose),
                    10..=12 => self.builder.shuffle(to, &[value]),
                    _ => self.builder.mix(to, &[value]),
                }
                ty
            }
            Cmp | Cmp2 | UnOp => {
                let value = self.typed()?;
                let other = if code == UnOp { value } else { self.plain()? };
                self.builder.unfollowed(to, Origin::Nothing, &[value, other]);
                value.ty.filter(|_| code == UnOp)
            }
            Freeze | Vselect => {
                let first = self.typed()?;
                let second = if code == Vselect { self.plain()? } else { first };
                self.builder.choose(to, [first, second]);
                first.ty
            }
            Phi => {
                let ty = self.ty()?;
                for [distance, _block] in self.fields.as_chunks().0 {
                    self.builder.derive(to, self.earlier(signed(*distance) as u64)?, Rule::Copy);
                }
                ty
            }
            ExtractElt => {
                let vector = self.typed()?;
                let index = self.typed()?;
                self.builder.extract(to, vector, &[index.integer])
            }
            InsertElt => {
                let vector = self.typed()?;
                let element = self.plain()?;
                let index = self.typed()?;
                self.builder.insert(to, vector, element, &[index.integer]);
                vector.ty
            }
            ShuffleVec => {
                let vectors = [self.typed()?, self.plain()?];
                self.builder.shuffle(to, &vectors);
                None
            }
            ExtractVal => {
                let aggregate = self.typed()?;
                self.builder.extract(to, aggregate, &self.path())
            }
            InsertVal => {
                let aggregate = self.typed()?;
                let value = self.typed()?;
                self.builder.insert(to, aggregate, value, &self.path());
                aggregate.ty
            }
            _ => return Ok(Outcome::Unknown),
        }))
    }

    fn call(&mut self, to: Register) -> Result<Outcome> {
        const HAS_TYPE: u64 = 1 << 15;
        const HAS_FAST_MATH: u64 = 1 << 17;
        let module = self.module;
        let _attributes = self.field()?;
        let flags = self.field()?;
        if flags & HAS_TYPE == 0 {
            return Ok(Outcome::Unknown);
        } else if flags & HAS_FAST_MATH != 0 {
            self.field()?;
        }
        let (returns, parameters) = module.parameter_types(self.field()? as TypeId)?;
        let callee = self
            .fields
            .first()
            .and_then(|&distance| module.function(self.next_id().wrapping_sub(distance as u32).into()));
        self.typed()?;
        let mut arguments = Vec::new();
        for &ty in parameters {
            // A label or metadata is not numbered among the values.
            let operand =
                if module.types.size(Some(ty)) == 0 { self.field().map(|_| Operand::NUMBER) } else { self.plain() };
            arguments.push(Operand { ty: Some(ty), ..operand? });
        }
        arguments.extend(self.all_typed()?);

        let (to, outcome) = match module.types.shape(Some(returns)) {
            Shape::Void => (self.builder.register(), Outcome::Void),
            _ => (to, Outcome::Value(Some(returns))),
        };
        match callee {
            Some(callee) => self.direct_call(to, callee, &arguments),
            None => self.builder.opaque(to, &arguments, "an indirect call or inline assembly"),
        }
        Ok(outcome)
    }

    fn direct_call(&mut self, to: Register, callee: u32, arguments: &[Operand]) {
        let declaration = self.module.declarations[callee as usize];
        let name = &self.module.program.functions[callee as usize].name;
        let own = self.module.attributes.get(declaration.attributes, FUNCTION);
        let all = Usage::READ | Usage::WRITE;
        if declaration.defined && declaration.replaceable {
            self.builder.opaque(to, arguments, &format!("a call of `{name}`, which the linker may replace,"));
        } else if declaration.defined || !self.builder.library_call(to, name, arguments) {
            if !declaration.defined
                && own.denied.contains(all)
                && own.denied_elsewhere.contains(all)
                && !name.starts_with("llvm.")
            {
                self.builder.self_contained(to, arguments, Usage::empty());
            } else {
                self.builder.call(to, callee, arguments);
            }
        }
    }
}
