//! Types, constants and globals.

use llvm_bitcode::schema::blocks::{ConstantsCodes, ModuleCode, TypeCode};

use super::stream::{Block, Record, signed, text};
use super::{Declaration, Definition, Module, spir_space};
use crate::code::error::{Result, malformed, unsupported};
use crate::code::portable::program::{Function, Operand};
use crate::code::portable::types::{Shape, Type, TypeId};
use crate::code::portable::value::Origin;
use crate::code::{Access, AddressSpace, ArgKind, limits};

const SPIR_KERNEL: u64 = 76;
const AMDGPU_KERNEL: u64 = 91;

/// The linkages of a function that the linker may replace with a different one.
const REPLACEABLE: [u64; 5] = [1, 4, 7, 16, 18];

impl Module<'_> {
    pub fn address_space(&self, number: u64) -> AddressSpace {
        match number {
            _ if self.triple.starts_with("spir") => spir_space(number),
            1 | 7..=9 => AddressSpace::Global,
            2 => AddressSpace::Region,
            3 => AddressSpace::Local,
            4 | 6 => AddressSpace::Constant,
            5 => AddressSpace::Private,
            _ => AddressSpace::Generic,
        }
    }

    fn pointer(&self, number: u64) -> Type {
        let bits = match number {
            _ if self.triple == "spir" || self.triple.starts_with("spir-") || self.triple.starts_with("spirv32") => 32,
            _ if self.triple.starts_with("spir") => 64,
            2 | 3 | 5 | 6 => 32,
            7 | 9 => 256,
            8 => 128,
            _ => 64,
        };
        Type::scalar(bits, Shape::Pointer { space: self.address_space(number), pointee: None })
    }

    /// The type of a global's address, which the module's own table need not have.
    pub fn pointer_id(&mut self, number: u64) -> TypeId {
        let id = TypeId::MAX - number.min(255) as TypeId;
        self.types.add(id, self.pointer(number));
        id
    }

    pub fn read_types(&mut self, block: Block<'_>) -> Result<()> {
        let mut name = String::new();
        block.records(&mut |record| {
            match record.kind() {
                Some(TypeCode::NumEntry) => {}
                Some(TypeCode::StructName) => name = text(&record.fields),
                code => {
                    self.types.add(self.type_count, self.new_type(code, &record, &name)?);
                    self.type_count += 1;
                }
            }
            Ok(())
        })
    }

    fn new_type(&self, code: Option<TypeCode>, record: &Record<'_>, name: &str) -> Result<Type> {
        let ids = |from| record.tail(from).iter().map(|&id| id as TypeId);
        let id = |index| record.field(index).map(|id| id as TypeId);
        Ok(match code {
            Some(TypeCode::Void) => Type::empty(Shape::Void),
            Some(TypeCode::Half | TypeCode::BFloat) => Type::scalar(16, Shape::Float),
            Some(TypeCode::Float) => Type::scalar(32, Shape::Float),
            Some(TypeCode::Double) => Type::scalar(64, Shape::Float),
            Some(TypeCode::X86Fp80 | TypeCode::Fp128 | TypeCode::PpcFp128) => Type::scalar(128, Shape::Float),
            // The data layouts of AMDGPU and SPIR-V align no integer to more than eight bytes.
            Some(TypeCode::Integer) => match Type::scalar(record.field(0)?, Shape::Integer) {
                wide if wide.size > 8 => Type { size: record.field(0)?.div_ceil(64) * 8, align: 8, ..wide },
                narrow => narrow,
            },
            Some(TypeCode::Pointer) => self.pointer(record.field(1).unwrap_or(0)),
            Some(TypeCode::OpaquePointer) => self.pointer(record.field(0)?),
            Some(TypeCode::Array) => self.types.array(id(1)?, record.field(0)?, false)?,
            Some(TypeCode::Vector) => self.types.array(id(1)?, record.field(0)?, true)?,
            Some(TypeCode::StructAnon | TypeCode::StructNamed) => {
                self.types.structure(ids(1), record.field(0)? != 0)?
            }
            Some(TypeCode::Function) => Type::empty(Shape::Function { returns: id(1)?, parameters: ids(2).collect() }),
            Some(TypeCode::TargetType) => {
                let accesses = [Access::ReadOnly, Access::WriteOnly, Access::ReadWrite];
                let access = record.tail(1).last().and_then(|&last| accesses.get(last as usize).copied());
                let shape = match name {
                    "spirv.Image" | "spirv.SignedImage" => Shape::Handle(ArgKind::Image, access),
                    "spirv.Pipe" => Shape::Handle(ArgKind::Pipe, access),
                    "spirv.Sampler" => Shape::Handle(ArgKind::Sampler, None),
                    "spirv.Queue" => Shape::Handle(ArgKind::Queue, None),
                    _ => Shape::Other,
                };
                Type { shape, ..self.pointer(1) }
            }
            Some(TypeCode::Label | TypeCode::Metadata | TypeCode::Token | TypeCode::Opaque) => {
                Type::empty(Shape::Other)
            }
            _ => return Err(unsupported(format_args!("bitcode type {}", record.code))),
        })
    }

    pub fn read_constants(&mut self, block: Block<'_>) -> Result<()> {
        let mut ty = None;
        block.records(&mut |record| {
            let plain = |origin| Definition::Operand(Operand::constant(origin, ty));
            let base = |index| record.field(index).map(|id| Definition::Derived(id, ty));
            let definition = match record.kind() {
                Some(ConstantsCodes::Settype) => {
                    ty = Some(record.field(0)? as TypeId);
                    return Ok(());
                }
                Some(ConstantsCodes::Null) => Definition::Operand(Operand::integer(0, ty)),
                Some(ConstantsCodes::Integer) => Definition::Operand(Operand::integer(signed(record.field(0)?), ty)),
                Some(ConstantsCodes::Undef | ConstantsCodes::Poison) => plain(Origin::Nothing),
                Some(ConstantsCodes::Cast) => Definition::Cast(record.field(2)?, ty),
                Some(ConstantsCodes::GepOld | ConstantsCodes::InboundsGep) => base(1 + record.fields.len() % 2)?,
                Some(ConstantsCodes::GepWithInrangeIndexOld | ConstantsCodes::Gep) => base(3)?,
                _ => plain(Origin::Number),
            };
            self.values.push(definition);
            Ok(())
        })
    }

    /// The module-level value or constant `id`, with casts and offsets looked through.
    pub fn constant(&self, id: u64) -> Operand {
        let mut id = id;
        let mut outer_type = None;
        let mut moved = false;
        for _ in 0..limits::NESTING {
            match self.values.get(id as usize) {
                Some(&Definition::Operand(operand)) if outer_type.is_none() => return operand,
                Some(&Definition::Operand(operand)) if !(moved && operand.integer.is_some()) => {
                    return Operand {
                        ty: outer_type.flatten(),
                        integer: operand.integer.filter(|&n| n == 0),
                        ..operand
                    };
                }
                Some(&Definition::Cast(inner, ty)) => (id, outer_type) = (inner, outer_type.or(Some(ty))),
                Some(&Definition::Derived(inner, ty)) => {
                    (id, outer_type, moved) = (inner, outer_type.or(Some(ty)), true)
                }
                _ => break,
            }
        }
        Operand::constant(Origin::Number, outer_type.flatten())
    }

    /// The function that the value `id` is, or is an alias of.
    pub fn function(&self, mut id: u64) -> Option<u32> {
        for _ in 0..limits::NESTING {
            match self.values.get(id as usize)? {
                Definition::Function(function) => return Some(*function),
                Definition::Cast(inner, _) => id = *inner,
                _ => break,
            }
        }
        None
    }

    pub fn read_record(&mut self, record: &Record<'_>) -> Result<()> {
        match record.kind() {
            Some(ModuleCode::Version) if record.field(0)? != 2 => {
                return Err(unsupported(format_args!("version {} of bitcode modules", record.field(0)?)));
            }
            Some(ModuleCode::GlobalVar) => {
                let name = self.name(record)?;
                let number = record.field(3)? >> 2;
                let origin = self.program.add_variable(name, self.address_space(number));
                let operand = Operand::constant(origin, Some(self.pointer_id(number)));
                self.values.push(Definition::Operand(operand));
            }
            Some(ModuleCode::Function) => {
                let name = self.name(record)?;
                self.values.push(Definition::Function(self.declarations.len() as u32));
                self.program.functions.push(Function { name, ..Function::default() });
                self.declarations.push(Declaration {
                    ty: record.field(2)? as TypeId,
                    kernel: matches!(record.field(3)?, SPIR_KERNEL | AMDGPU_KERNEL),
                    defined: record.field(4)? == 0,
                    replaceable: REPLACEABLE.contains(&record.field(5)?),
                    attributes: record.field(6)?,
                });
            }
            Some(ModuleCode::Alias) if !REPLACEABLE.contains(&record.field(5)?) => {
                self.values.push(Definition::Cast(record.field(4)?, None));
            }
            Some(ModuleCode::Alias | ModuleCode::AliasOld | ModuleCode::Ifunc) => {
                self.values.push(Definition::Operand(Operand::NUMBER));
            }
            _ => {}
        }
        Ok(())
    }

    fn name(&mut self, record: &Record<'_>) -> Result<String> {
        let name =
            self.strings.get(record.field(0)? as usize..).and_then(|rest| rest.get(..record.field(1).ok()? as usize));
        let name = name.ok_or_else(|| malformed("bitcode: a name lies outside the string table"))?;
        // Names that share their bytes would make a small module cost much.
        self.name_bytes += name.len();
        if self.name_bytes > 4 * self.strings.len() {
            return Err(malformed("bitcode: its names overlap"));
        }
        Ok(String::from_utf8_lossy(name).into_owned())
    }
}
