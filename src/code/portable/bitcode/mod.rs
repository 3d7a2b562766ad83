//! LLVM bitcode modules, from LLVM 5 on.

#![allow(deprecated, reason = "the schema marks what only older versions of LLVM write, and we read those too")]

mod attributes;
mod body;
mod declarations;
mod metadata;
mod stream;

use llvm_bitcode::schema::blocks::{BlockId, ModuleCode};
use rustc_hash::FxHashMap;

use self::attributes::{Attributes, FUNCTION};
use self::metadata::{Metadata, Node};
use self::stream::{Bits, Block, BlockInfo, Item};
use super::program::{Operand, Program};
use super::signature::{self, Parameter, Signature, Signatures};
use super::types::{Shape, TypeId, Types};
use crate::code::error::{Result, foreign, malformed, truncated, within_limit};
use crate::code::object::Contents;
use crate::code::{AddressSpace, Qualifiers, Source, Target, limits};

pub(in crate::code) const WRAPPER_MAGIC: &[u8] = b"\xde\xc0\x17\x0b";

/// What a value ID stands for.
#[derive(Clone, Copy, Debug)]
enum Definition {
    Operand(Operand),
    /// An index into the declarations and into the program's functions.
    Function(u32),
    /// Another value, as the given type.
    Cast(u64, Option<TypeId>),
    /// An address at some distance from another value.
    Derived(u64, Option<TypeId>),
}

#[derive(Clone, Copy)]
struct Declaration {
    ty: TypeId,
    kernel: bool,
    defined: bool,
    replaceable: bool,
    attributes: u64,
}

#[derive(Default)]
struct Module<'a> {
    strings: &'a [u8],
    name_bytes: usize,
    triple: String,
    info: BlockInfo,
    types: Types,
    type_count: TypeId,
    /// The type of the address of a variable on the stack.
    stack_pointer: Option<TypeId>,
    attributes: Attributes,
    /// By ID. A function's parameters and constants follow the module's values while it is read.
    values: Vec<Definition>,
    metadata: Metadata,
    declarations: Vec<Declaration>,
    program: Program,
}

/// Reads a file of one module, or of several that were joined.
pub(in crate::code) fn read(bytes: &[u8]) -> Result<Contents> {
    let mut contents = Contents { target: None, kernels: Vec::new(), printf_formats: Vec::new(), image: None };
    let mut bits = blocks(bytes)?;
    let mut waiting = Vec::new();
    let mut complete = false;
    while let Some(block) = bits.outermost()? {
        match block_id(&block) {
            Some(BlockId::Module) => waiting.push(block),
            Some(BlockId::Strtab) => {
                let mut strings = &[][..];
                block.records(&mut |record| {
                    strings = record.blob;
                    Ok(())
                })?;
                complete = !waiting.is_empty();
                for module in waiting.drain(..) {
                    Module { strings, ..Module::default() }.read(module, &mut contents)?;
                }
            }
            _ => complete = false,
        }
    }
    if !complete || !waiting.is_empty() {
        return Err(truncated("the bitcode, before its string table"));
    }
    Ok(contents)
}

/// The GPU that the first module was compiled for, read from its attributes alone.
pub(in crate::code) fn target(bytes: &[u8]) -> Result<Option<Target>> {
    let mut bits = blocks(bytes)?;
    while let Some(mut module) = bits.outermost()? {
        while block_id(&module) == Some(BlockId::Module)
            && let Some(item) = module.next(&BlockInfo::default())?
        {
            if let Item::Block(block) = item
                && block_id(&block) == Some(BlockId::ParamAttrGroup)
            {
                let mut attributes = Attributes::default();
                block.records(&mut |record| attributes.add_group(&record))?;
                return Ok(attributes.target);
            }
        }
    }
    Ok(None)
}

fn blocks(bytes: &[u8]) -> Result<Bits<'_>> {
    within_limit("the size of a bitcode module", bytes.len() as u64, limits::MODULE_BYTES)?;
    Ok(Bits::new(unwrap(bytes).ok_or_else(|| truncated("wrapped bitcode"))?))
}

fn unwrap(bytes: &[u8]) -> Option<&[u8]> {
    if !bytes.starts_with(WRAPPER_MAGIC) {
        return Some(bytes);
    }
    let word = |index: usize| Some(u32::from_le_bytes(*bytes.as_chunks().0.get(index)?) as usize);
    bytes.get(word(2)?..)?.get(..word(3)?)
}

fn block_id(block: &Block<'_>) -> Option<BlockId> {
    BlockId::try_from(u8::try_from(block.id).ok()?).ok()
}

/// An address space as SPIR and OpenCL's argument lists number them.
fn spir_space(number: u64) -> AddressSpace {
    use AddressSpace::*;
    [Private, Global, Constant, Local].get(number as usize).copied().unwrap_or(Generic)
}

impl<'a> Module<'a> {
    fn read(mut self, block: Block<'a>, contents: &mut Contents) -> Result<()> {
        let bodies = self.read_declarations(block)?;
        let defined: Vec<u32> =
            (0..).zip(&self.declarations).filter(|(_, f)| f.defined).map(|(index, _)| index).collect();
        if defined.len() != bodies.len() {
            return Err(malformed("bitcode: its functions and their bodies differ in number"));
        }
        let listed = self.listed_kernels();
        let for_gpu =
            self.triple.is_empty() || ["amdgcn", "amdgpu", "spir"].iter().any(|name| self.triple.starts_with(name));
        if !for_gpu && listed.is_empty() && !self.declarations.iter().any(|declaration| declaration.kernel) {
            return Err(foreign(format_args!("this bitcode is for {}", self.triple)));
        }

        contents.target = contents.target.or(self.attributes.target);
        let mut signatures = Signatures::default();
        for (function, block) in defined.into_iter().zip(bodies) {
            let declaration = self.declarations[function as usize];
            let module_level = (self.values.len(), self.metadata.nodes.len());
            let name = self.program.functions[function as usize].name.clone();
            let is_kernel = declaration.kernel || listed.contains_key(&function);
            let attached = body::lower(&mut self, function, block);
            let attached = attached.map_err(|error| if is_kernel { error.in_kernel(&name) } else { error })?;
            if is_kernel {
                signatures.add(self.signature(function, &attached, listed.get(&function).copied())?)?;
            }
            self.values.truncate(module_level.0);
            self.metadata.nodes.truncate(module_level.1);
        }
        contents.kernels.extend(signature::describe(&self.types, &self.program, &signatures, Source::Bitcode)?);
        Ok(())
    }

    /// Reads all but the bodies of functions, and returns those.
    fn read_declarations(&mut self, mut block: Block<'a>) -> Result<Vec<Block<'a>>> {
        // The triple gives address spaces their meaning, and comes after the types.
        block.clone().records(&mut |record| {
            if let Some(ModuleCode::Triple) = record.kind() {
                self.triple = stream::text(&record.fields);
            }
            Ok(())
        })?;
        self.stack_pointer = Some(self.pointer_id(if self.triple.starts_with("spir") { 0 } else { 5 }));
        let mut bodies = Vec::new();
        while let Some(item) = block.next(&self.info)? {
            match item {
                Item::Record(record) => self.read_record(&record)?,
                Item::Block(inner) if inner.is_info() => self.info = BlockInfo::read(inner)?,
                Item::Block(inner) => match block_id(&inner) {
                    Some(BlockId::Type) => self.read_types(inner)?,
                    Some(BlockId::ParamAttrGroup) => inner.records(&mut |record| self.attributes.add_group(&record))?,
                    Some(BlockId::ParamAttr) => inner.records(&mut |record| self.attributes.add_list(&record))?,
                    Some(BlockId::Constants) => self.read_constants(inner)?,
                    Some(BlockId::Metadata | BlockId::MetadataKind) => self.metadata.read(inner)?,
                    Some(BlockId::Function) => bodies.push(inner),
                    _ => {}
                },
            }
        }
        Ok(bodies)
    }

    /// The node that `opencl.kernels` has for each function.
    fn listed_kernels(&self) -> FxHashMap<u32, u64> {
        let function = |id: u64| {
            let Node::List(elements) = self.metadata.nodes.get(id as usize)? else { return None };
            let Node::Value(value) = self.metadata.nodes.get(elements.first()?.wrapping_sub(1) as usize)? else {
                return None;
            };
            Some((self.function(*value)?, id))
        };
        self.metadata.opencl_kernels.iter().filter_map(|&id| function(id)).collect()
    }

    fn parameter_types(&self, ty: TypeId) -> Result<(TypeId, &[TypeId])> {
        match &self.types.get(ty)?.shape {
            Shape::Function { returns, parameters } => {
                within_limit("the number of a function's parameters", parameters.len() as u64, limits::PARAMETERS)?;
                Ok((*returns, parameters))
            }
            _ => Err(malformed("bitcode: a function has no function type")),
        }
    }

    /// `attached` has the function's own metadata by kind, and `listed` is its node in `opencl.kernels`.
    fn signature(&self, function: u32, attached: &FxHashMap<String, u64>, listed: Option<u64>) -> Result<Signature> {
        let Declaration { ty, attributes, .. } = self.declarations[function as usize];
        let own = self.attributes.get(attributes, FUNCTION);
        let parameter = |(place, &ty)| {
            let group = self.attributes.get(attributes, place);
            Parameter {
                ty,
                referent: group.referent,
                align: group.align,
                qualifiers: if group.no_alias { Qualifiers::RESTRICT } else { Qualifiers::empty() },
                denied: group.denied | own.denied,
                ..Parameter::default()
            }
        };
        let mut signature = Signature {
            name: self.program.functions[function as usize].name.clone(),
            function,
            parameters: (1..).zip(self.parameter_types(ty)?.1).map(parameter).collect(),
            max_workgroup_size: own.max_workgroup_size,
            required_workgroup_size: None,
            denied_elsewhere: own.denied_elsewhere,
            no_flat_scratch: own.no_flat_scratch,
        };

        // The function's own list of a kind replaces the module's. Its types replace the module's base types too.
        let replaced = |key: &str| {
            attached.contains_key(key) || (key == "kernel_arg_base_type" && attached.contains_key("kernel_arg_type"))
        };
        for list in listed.and_then(|id| self.metadata.list(id)).unwrap_or_default() {
            if let Some([Node::Text(key), elements @ ..]) = self.metadata.elements(list).as_deref()
                && !replaced(key)
            {
                self.apply_list(&mut signature, key, elements);
            }
        }
        for (key, &id) in attached {
            self.apply_list(&mut signature, key, &self.metadata.list(id).unwrap_or_default());
        }
        Ok(signature)
    }
}
