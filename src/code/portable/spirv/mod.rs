//! SPIR-V modules.

mod body;
mod words;

use rspirv::spirv::{self, AddressingModel, Decoration, ExecutionMode, ExecutionModel, Op, StorageClass};
use rustc_hash::FxHashMap;

use self::words::Instruction;
use super::program::{Input, Operand, Program};
use super::signature::{self, Parameter, Signature, Signatures};
use super::types::{Shape, Type, Types};
use super::value::Origin;
use crate::code::error::{Result, foreign, malformed, truncated, within_limit};
use crate::code::object::Contents;
use crate::code::{Access, AddressSpace, ArgKind, Qualifiers, Source, Usage, limits};

/// The generator number of Khronos's translator, old versions of which take `const` for `NoWrite`.
const KHRONOS_TRANSLATOR: u32 = 6;

/// What the decorations of one ID say.
#[derive(Clone, Copy, Default)]
struct Decorations {
    qualifiers: Qualifiers,
    denied: Usage,
    align: Option<u64>,
    by_value: bool,
    packed: bool,
}

#[derive(Default)]
struct Module<'a> {
    pointer_bits: Option<u64>,
    trusts_attributes: bool,
    types: Types,
    names: FxHashMap<u32, String>,
    /// The IDs with a linkage name, which a whole module defines.
    linked: Vec<u32>,
    decorations: FxHashMap<u32, Decorations>,
    /// Strings such as `kernel_arg_type.add.float*,int,`, by the part before the list.
    argument_strings: FxHashMap<String, String>,
    instruction_sets: FxHashMap<u32, String>,
    /// Constants and module-level variables.
    globals: FxHashMap<u32, Operand>,
    /// Each kernel's function ID and name.
    entry_points: Vec<(u32, String)>,
    required_sizes: FxHashMap<u32, [u32; 3]>,
    max_sizes: FxHashMap<u32, u32>,
    /// Each function's instructions, from `OpFunction` to just before `OpFunctionEnd`.
    bodies: Vec<&'a [Instruction<'a>]>,
    /// Indexes into `bodies` and into the program's functions, by ID.
    functions: FxHashMap<u32, u32>,
    program: Program,
}

pub(in crate::code) fn read(bytes: &[u8]) -> Result<Contents> {
    within_limit("the size of a SPIR-V module", bytes.len() as u64, limits::MODULE_BYTES)?;
    let words = words::words(bytes)?;
    let instructions = words::instructions(&words)?;
    let mut module = Module { trusts_attributes: words[2] >> 16 != KHRONOS_TRANSLATOR, ..Module::default() };
    module.declare_all(&instructions)?;
    module.program.functions = module.bodies.iter().map(|body| body::lower(&module, body)).collect::<Result<_>>()?;
    let mut signatures = Signatures::default();
    module.entry_points.iter().try_for_each(|(id, name)| signatures.add(module.signature(*id, name)?))?;
    let kernels = signature::describe(&module.types, &module.program, &signatures, Source::Spirv)?;
    Ok(Contents { target: None, kernels, printf_formats: Vec::new(), image: None })
}

impl<'a> Module<'a> {
    fn declare_all(&mut self, mut rest: &'a [Instruction<'a>]) -> Result<()> {
        while let Some(instruction) = rest.first() {
            let mut length = 1;
            if instruction.op == Some(Op::Function) {
                let end = rest.iter().position(|instruction| instruction.op == Some(Op::FunctionEnd));
                length = end.ok_or_else(|| truncated("a SPIR-V function"))?;
                self.functions.insert(instruction.word(1)?, self.bodies.len() as u32);
                self.bodies.push(&rest[..length]);
            } else if let Some(op) = instruction.op {
                self.declare(op, instruction)?;
            }
            rest = &rest[length..];
        }
        let defined = |id: &u32| self.functions.contains_key(id) || self.globals.contains_key(id);
        let promised = || self.entry_points.iter().map(|(id, _)| id).chain(&self.linked);
        if self.pointer_bits.is_none() || promised().next().is_none() || !promised().all(defined) {
            return Err(truncated("the SPIR-V module, before all its kernels and exports are defined"));
        }
        for (id, name) in &self.entry_points {
            self.names.entry(*id).or_insert_with(|| name.clone());
        }
        Ok(())
    }

    fn declare(&mut self, op: Op, instruction: &Instruction<'_>) -> Result<()> {
        let word = |index| instruction.word(index);
        match op {
            Op::MemoryModel => {
                self.pointer_bits = Some(match AddressingModel::from_u32(word(0)?) {
                    Some(AddressingModel::Physical64) => 64,
                    Some(AddressingModel::Physical32) => 32,
                    _ => return Err(foreign("this SPIR-V module holds graphics shaders")),
                });
            }
            Op::EntryPoint if word(0)? == ExecutionModel::Kernel as u32 => {
                self.entry_points.push((word(1)?, instruction.text(2)?));
            }
            Op::ExecutionMode => match ExecutionMode::from_u32(word(1)?) {
                Some(ExecutionMode::LocalSize) => {
                    self.required_sizes.insert(word(0)?, [word(2)?, word(3)?, word(4)?]);
                }
                Some(ExecutionMode::MaxWorkgroupSizeINTEL) => {
                    self.max_sizes.insert(word(0)?, word(2)?.saturating_mul(word(3)?).saturating_mul(word(4)?));
                }
                _ => {}
            },
            Op::ExtInstImport => drop(self.instruction_sets.insert(word(0)?, instruction.text(1)?)),
            Op::Name => drop(self.names.insert(word(0)?, instruction.text(1)?)),
            Op::String => {
                if let Some((key, list)) = instruction.text(1)?.rsplit_once('.') {
                    self.argument_strings.insert(key.to_owned(), list.to_owned());
                }
            }
            Op::Decorate => self.decorate(instruction)?,
            Op::GroupDecorate => {
                let group = self.decorations(word(0)?);
                for target in &instruction.operands[1..] {
                    let own = self.decorations.entry(*target).or_default();
                    *own = Decorations {
                        qualifiers: own.qualifiers | group.qualifiers,
                        denied: own.denied | group.denied,
                        align: own.align.or(group.align),
                        by_value: own.by_value || group.by_value,
                        packed: own.packed || group.packed,
                    };
                }
            }
            _ => {
                if let Some(new) = self.new_type(op, instruction)? {
                    let completes = matches!(
                        (self.types.shape(Some(word(0)?)), &new.shape),
                        (Shape::Pointer { .. }, Shape::Pointer { .. })
                    );
                    if self.types.find(Some(word(0)?)).is_some() && !completes {
                        return Err(malformed(format_args!("SPIR-V: type {} is defined twice", word(0)?)));
                    }
                    self.types.add(word(0)?, new);
                } else if instruction.has_value() {
                    let global = self.new_global(op, instruction)?;
                    self.globals.insert(word(1)?, Operand { ty: Some(word(0)?), ..global });
                }
            }
        }
        Ok(())
    }

    fn decorations(&self, id: u32) -> Decorations {
        self.decorations.get(&id).copied().unwrap_or_default()
    }

    fn decorate(&mut self, instruction: &Instruction<'_>) -> Result<()> {
        use spirv::FunctionParameterAttribute as Attribute;
        let id = instruction.word(0)?;
        let own = self.decorations.entry(id).or_default();
        match Decoration::from_u32(instruction.word(1)?) {
            Some(Decoration::FuncParamAttr) => match Attribute::from_u32(instruction.word(2)?) {
                Some(Attribute::NoAlias) => own.qualifiers |= Qualifiers::RESTRICT,
                Some(Attribute::NoWrite) => own.denied |= Usage::WRITE,
                Some(Attribute::NoReadWrite) => own.denied |= Usage::READ | Usage::WRITE,
                Some(Attribute::NoCapture) => own.denied |= Usage::ESCAPES,
                Some(Attribute::ByVal) => own.by_value = true,
                _ => {}
            },
            Some(Decoration::Volatile) => own.qualifiers |= Qualifiers::VOLATILE,
            Some(Decoration::Restrict) => own.qualifiers |= Qualifiers::RESTRICT,
            Some(Decoration::Alignment) => own.align = Some(instruction.word(2)?.into()),
            Some(Decoration::CPacked) => own.packed = true,
            Some(Decoration::LinkageAttributes) => {
                self.names.insert(id, instruction.text(2)?);
                self.linked.push(id);
            }
            _ => {}
        }
        Ok(())
    }

    fn new_type(&self, op: Op, instruction: &Instruction<'_>) -> Result<Option<Type>> {
        let word = |index| instruction.word(index);
        let bits = self.pointer_bits.unwrap_or(64);
        let handle = |kind, access: Option<&u32>| {
            let access = access.and_then(|&n| [Access::ReadOnly, Access::WriteOnly, Access::ReadWrite].get(n as usize));
            Type::scalar(bits, Shape::Handle(kind, access.copied()))
        };
        Ok(Some(match op {
            Op::TypeVoid => Type::empty(Shape::Void),
            Op::TypeBool => Type::scalar(8, Shape::Integer),
            Op::TypeInt => Type::scalar(word(1)?.into(), Shape::Integer),
            Op::TypeFloat => Type::scalar(word(1)?.into(), Shape::Float),
            Op::TypeVector => self.types.array(word(1)?, word(2)?.into(), true)?,
            Op::TypeArray => {
                let count = self.globals.get(&word(2)?).and_then(|count| count.integer);
                self.types.array(word(1)?, count.map_or(u64::MAX, |count| count as u64), false)?
            }
            Op::TypeRuntimeArray => self.types.array(word(1)?, 0, false)?,
            Op::TypeStruct => {
                let packed = self.decorations(word(0)?).packed;
                self.types.structure(instruction.operands[1..].iter().copied(), packed)?
            }
            Op::TypePointer | Op::TypeForwardPointer | Op::TypeUntypedPointerKHR => {
                let pointee = instruction.operands.get(2).copied();
                Type::scalar(bits, Shape::Pointer { space: address_space(word(1)?), pointee })
            }
            Op::TypeImage => handle(ArgKind::Image, instruction.operands.get(8)),
            Op::TypePipe => handle(ArgKind::Pipe, instruction.operands.get(1)),
            Op::TypeSampler => handle(ArgKind::Sampler, None),
            Op::TypeQueue => handle(ArgKind::Queue, None),
            _ if instruction.name().starts_with("Type") => Type::scalar(bits, Shape::Other),
            _ => return Ok(None),
        }))
    }

    fn new_global(&mut self, op: Op, instruction: &Instruction<'_>) -> Result<Operand> {
        let word = |index| instruction.word(index);
        let origin = match op {
            Op::Constant if matches!(self.types.shape(Some(word(0)?)), Shape::Integer) => {
                let unused = 64u32.saturating_sub(self.types.size(Some(word(0)?)).saturating_mul(8));
                let bits = u64::from(word(2)?) | u64::from(word(3).unwrap_or(0)) << 32;
                return Ok(Operand::integer((bits as i64) << unused >> unused, None));
            }
            Op::ConstantNull | Op::ConstantFalse => return Ok(Operand::integer(0, None)),
            Op::Undef => Origin::Nothing,
            Op::Variable | Op::UntypedVariableKHR if word(2)? == StorageClass::Input as u32 => Origin::Runtime,
            Op::Variable | Op::UntypedVariableKHR => {
                let name = self.names.get(&word(1)?).cloned().unwrap_or_default();
                self.program.add_variable(name, address_space(word(2)?))
            }
            Op::SpecConstantOp => match (Op::from_u32(word(2)?), self.globals.get(&word(3)?)) {
                (Some(op), Some(&Operand { input: Input::Constant(origin), .. }))
                    if !origin.is_number() && (body::keeps_bits(op) || body::is_access_chain(op)) =>
                {
                    origin
                }
                _ => Origin::Number,
            },
            _ => Origin::Number,
        };
        Ok(Operand::constant(origin, None))
    }

    fn signature(&self, id: u32, name: &str) -> Result<Signature> {
        let function = *self.functions.get(&id).ok_or_else(|| malformed("SPIR-V: an entry point is no function"))?;
        let list = |key: &str| self.argument_strings.get(&format!("{key}.{name}")).map_or("", String::as_str);
        let mut type_names = split_list(list("kernel_arg_type"));
        let mut qualifiers = split_list(list("kernel_arg_type_qual"));
        let mut parameters = Vec::new();
        for instruction in self.bodies[function as usize].iter().filter(|i| i.op == Some(Op::FunctionParameter)) {
            let ty = instruction.word(0)?;
            let id = instruction.word(1)?;
            let decorations = self.decorations(id);
            let referent = match self.types.get(ty)?.shape {
                _ if !decorations.by_value => None,
                Shape::Pointer { pointee: Some(pointee), .. } => Some(pointee),
                _ => return Err(malformed("SPIR-V: a ByVal parameter points at no type").in_kernel(name)),
            };
            let mut parameter = Parameter {
                ty,
                referent,
                align: decorations.align,
                name: self.names.get(&id).cloned(),
                type_name: type_names.next().filter(|name| !name.is_empty()).map(str::to_owned),
                qualifiers: decorations.qualifiers,
                ..Parameter::default()
            };
            parameter.qualify(qualifiers.next().unwrap_or_default());
            if self.trusts_attributes {
                parameter.denied = decorations.denied;
            }
            if decorations.denied.contains(Usage::WRITE) && referent.is_none() {
                parameter.declared = Some(Access::new(!decorations.denied.contains(Usage::READ), false));
            }
            parameters.push(parameter);
        }
        Ok(Signature {
            name: name.to_owned(),
            function,
            parameters,
            max_workgroup_size: self.max_sizes.get(&id).copied(),
            required_workgroup_size: self.required_sizes.get(&id).copied(),
            ..Signature::default()
        })
    }
}

fn address_space(storage_class: u32) -> AddressSpace {
    match StorageClass::from_u32(storage_class) {
        Some(StorageClass::CrossWorkgroup) => AddressSpace::Global,
        Some(StorageClass::UniformConstant) => AddressSpace::Constant,
        Some(StorageClass::Workgroup) => AddressSpace::Local,
        Some(StorageClass::Function) => AddressSpace::Private,
        _ => AddressSpace::Generic,
    }
}

/// Splits at the commas that are not inside a type's own brackets.
fn split_list(list: &str) -> impl Iterator<Item = &str> {
    let mut depth = 0i32;
    list.split(move |character| {
        depth += i32::from(matches!(character, '<' | '(')) - i32::from(matches!(character, '>' | ')'));
        character == ',' && depth == 0
    })
}
