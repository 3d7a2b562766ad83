//! From a kernel's parameters and what following them found, to its description.

use super::flow::{self, Findings, Uses};
use super::program::Program;
use super::types::{Shape, TypeId, Types};
use super::value::{KERNARG, LDS, Origin, Span, Value};
use crate::code::error::{Result, malformed, within_limit};
use crate::code::{
    Access, AddressSpace, Arg, ArgKind, Body, Fact, Kernel, PointerUse, Qualifiers, Source, Spaces, Summary, Usage,
    VariableUse, limits,
};

/// What a module says of one kernel.
#[derive(Debug, Default)]
pub(super) struct Signature {
    pub name: String,
    pub function: u32,
    pub parameters: Vec<Parameter>,
    pub max_workgroup_size: Option<u32>,
    pub required_workgroup_size: Option<[u32; 3]>,
    /// What the compiler proved is not done to memory that no argument points at.
    pub denied_elsewhere: Usage,
    pub no_flat_scratch: bool,
}

#[derive(Debug, Default)]
pub(super) struct Parameter {
    pub ty: TypeId,
    /// The type of the argument, if the parameter only points at it.
    pub referent: Option<TypeId>,
    /// The alignment of what the parameter points at.
    pub align: Option<u64>,
    pub name: Option<String>,
    pub type_name: Option<String>,
    pub base_type_name: Option<String>,
    pub qualifiers: Qualifiers,
    pub pipe: bool,
    /// The address space in the source, which counts if the type has none to show.
    pub declared_space: Option<AddressSpace>,
    pub declared: Option<Access>,
    /// What the compiler proved is not done through the pointer.
    pub denied: Usage,
}

/// The signatures of a module. Kernels can share their types and names, so their size is not bounded by the module's.
#[derive(Default)]
pub(super) struct Signatures {
    all: Vec<Signature>,
    bytes: u64,
}

impl Signatures {
    pub fn add(&mut self, signature: Signature) -> Result<()> {
        for Parameter { name, type_name, base_type_name, .. } in &signature.parameters {
            let text: usize = [name, type_name, base_type_name].into_iter().flatten().map(String::len).sum();
            self.bytes += (size_of::<Parameter>() + text) as u64;
        }
        self.all.push(signature);
        within_limit("the size of the kernels' signatures", self.bytes, limits::MODULE_BYTES)
    }
}

impl Parameter {
    /// Takes OpenCL's list of qualifiers, such as `restrict const`.
    pub fn qualify(&mut self, words: &str) {
        for word in words.split_whitespace() {
            match word {
                "const" => self.qualifiers |= Qualifiers::CONST,
                "restrict" => self.qualifiers |= Qualifiers::RESTRICT,
                "volatile" => self.qualifiers |= Qualifiers::VOLATILE,
                "pipe" => self.pipe = true,
                _ => {}
            }
        }
    }

    fn kind(&self, shape: &Shape) -> ArgKind {
        let named =
            |test: fn(&str) -> bool| [&self.base_type_name, &self.type_name].into_iter().flatten().any(|n| test(n));
        match shape {
            _ if self.referent.is_some() => ArgKind::ByValue,
            Shape::Handle(kind, _) => *kind,
            _ if self.pipe => ArgKind::Pipe,
            _ if named(|name| name == "sampler_t") => ArgKind::Sampler,
            Shape::Pointer { .. } if named(|name| name == "queue_t") => ArgKind::Queue,
            Shape::Pointer { .. } if named(|name| name.starts_with("image") && name.ends_with("_t")) => ArgKind::Image,
            Shape::Pointer { space: AddressSpace::Local, .. } => ArgKind::DynamicSharedPointer,
            Shape::Pointer { .. } => ArgKind::GlobalBuffer,
            _ => ArgKind::ByValue,
        }
    }
}

/// Describes the kernels of one module.
pub(super) fn describe(
    types: &Types,
    program: &Program,
    signatures: &Signatures,
    source: Source,
) -> Result<Vec<Kernel>> {
    // Many kernels may share one huge callee, so the module has a limit too, which grows with its size.
    let steps: usize = program.functions.iter().flat_map(|function| &function.steps).map(Vec::len).sum();
    let mut module = Module { types, program, source, budget: 2 * limits::FLOW_STEPS + 2000 * steps as u64 };
    signatures.all.iter().map(|kernel| module.kernel(kernel).map_err(|error| error.in_kernel(&kernel.name))).collect()
}

struct Module<'a> {
    types: &'a Types,
    program: &'a Program,
    source: Source,
    budget: u64,
}

impl Module<'_> {
    fn kernel(&mut self, signature: &Signature) -> Result<Kernel> {
        let mut args = Vec::new();
        let mut values = Vec::new();
        let mut kernarg = Value::default();
        let mut end = 0u64;
        let mut kernarg_align = 4;
        for parameter in &signature.parameters {
            let id = parameter.referent.unwrap_or(parameter.ty);
            let ty = self.types.get(id)?;
            let kind = parameter.kind(&ty.shape);
            let (size, align) = match parameter.align.filter(|_| parameter.referent.is_some()) {
                _ if kind == ArgKind::DynamicSharedPointer => (4, 4),
                align => (ty.size, align.unwrap_or(ty.align).max(1)),
            };
            let offset = end.checked_next_multiple_of(align).unwrap_or(u64::MAX);
            end = offset.saturating_add(size);
            within_limit("the size of the arguments", end.max(align), limits::KERNARG_BYTES)?;
            kernarg_align = align.max(kernarg_align);

            let arg = self.arg(parameter, &ty.shape, kind, offset as u32, size as u32);
            let own = match kind {
                ArgKind::ByValue => self.words(id, arg.offset)?,
                ArgKind::DynamicSharedPointer => Value::of(Origin::Object(LDS, None)),
                ArgKind::Sampler => Value::of(Origin::Runtime),
                _ => Value::of(Origin::Argument(arg.offset)),
            };
            kernarg.0.extend(own.placed(Some(arg.offset), arg.size).0);
            values.push(parameter.referent.map_or(own, |_| Value::of(Origin::Object(KERNARG, Some(arg.offset)))));
            args.push(arg);
        }
        kernarg.0.push((Span::new(end as u32, u32::MAX), Origin::Number));

        let findings = flow::follow(self.program, signature.function, kernarg, &values, &mut self.budget);
        let summary = self.summarise(signature, findings, &mut args);
        Ok(Kernel {
            name: signature.name.clone(),
            args,
            hidden: Vec::new(),
            kernarg_size: end as u32,
            kernarg_align: kernarg_align as u32,
            max_workgroup_size: signature.max_workgroup_size.unwrap_or(1024),
            required_workgroup_size: signature.required_workgroup_size,
            uniform_workgroups: false,
            body: Body::Portable(summary),
        })
    }

    fn arg(&self, parameter: &Parameter, shape: &Shape, kind: ArgKind, offset: u32, size: u32) -> Arg {
        let in_type = if let Shape::Handle(_, access) = shape { *access } else { None };
        let space = if let Shape::Pointer { space, .. } = shape { Some(*space) } else { parameter.declared_space };
        let by_value = kind == ArgKind::ByValue;
        Arg {
            offset,
            size,
            kind,
            name: parameter.name.as_deref().map(Into::into),
            type_name: parameter.type_name.as_deref().map(Into::into),
            address_space: space.filter(|_| !by_value),
            pointee_align: (kind == ArgKind::DynamicSharedPointer).then(|| parameter.align.unwrap_or(1) as u32),
            qualifiers: if by_value { parameter.qualifiers - Qualifiers::RESTRICT } else { parameter.qualifiers },
            declared: in_type.or(parameter.declared).map(|access| Fact { access, source: self.source }),
            proved: None,
        }
    }

    /// The value of a by-value argument at `base`: which of its words may be pointers. In a struct, a `double` may be
    /// a union's, and an array of integers may be the storage of anything.
    fn words(&mut self, outer: TypeId, base: u32) -> Result<Value> {
        let mut value = Value::default();
        let mut pending = vec![(0u32, outer, false)];
        while let Some((at, id, in_array)) = pending.pop() {
            self.budget = self.budget.checked_sub(1).ok_or_else(|| malformed("module: its types are too tangled"))?;
            let ty = self.types.get(id)?;
            let size = ty.size as u32;
            let mut add = |at, size, origin| value.0.push((Span::new(at, size), origin));
            match &ty.shape {
                _ if size == 0 => {}
                Shape::Pointer { .. } | Shape::Handle(..) => add(at, size, Origin::Argument(base + at)),
                Shape::Float if size == 8 && id != outer && !in_array => add(at, 8, Origin::Word(base + at)),
                Shape::Integer if size >= 8 => {
                    for at in (at..at + size).step_by(8) {
                        add(at, 8, Origin::Word(base + at));
                    }
                }
                Shape::Struct(members) => pending.extend(members.iter().map(|&(by, id)| (at + by as u32, id, false))),
                Shape::Array { element, vector } => match self.types.get(*element)? {
                    small if small.size < 8 && matches!(small.shape, Shape::Integer) && !vector => {
                        let first = ((base + at).next_multiple_of(8) - base).min(at + size);
                        let last = first + (at + size - first) / 8 * 8;
                        for at in (first..last).step_by(8) {
                            add(at, 8, Origin::Word(base + at));
                        }
                        add(at, first - at, Origin::Number);
                        add(last, at + size - last, Origin::Number);
                    }
                    plain if plain.size < 8 || matches!(plain.shape, Shape::Float) => add(at, size, Origin::Number),
                    large => {
                        pending.extend((at..at + size).step_by(large.size as usize).map(|at| (at, *element, true)))
                    }
                },
                _ => add(at, size, Origin::Number),
            }
        }
        value.0.retain(|(span, _)| span.start < span.end);
        Ok(value)
    }

    fn summarise(&self, signature: &Signature, mut findings: Findings, args: &mut [Arg]) -> Summary {
        let unknown = |seen: Option<String>, usage| {
            seen.or_else(|| findings.opaque.clone().filter(|_| !signature.denied_elsewhere.contains(usage)))
        };
        let unknown_reads = unknown(findings.unknown_read.take(), Usage::READ);
        let unknown_writes = unknown(findings.unknown_write.take(), Usage::WRITE);
        let mut once_escaped = Usage::empty();
        once_escaped.set(Usage::READ, unknown_reads.is_some() || findings.opaque.is_some());
        once_escaped.set(Usage::WRITE, unknown_writes.is_some() || findings.opaque.is_some());

        for (arg, parameter) in args.iter_mut().zip(&signature.parameters).filter(|(arg, _)| arg.is_memory()) {
            let uses = findings.arguments.entry(arg.offset).or_default();
            if uses.seen.contains(Usage::VOLATILE) || arg.is_volatile() {
                arg.qualifiers |= Qualifiers::VOLATILE;
                uses.seen |= Usage::VOLATILE;
            }
            let mut usage = combine(*uses, once_escaped, parameter.denied);
            if arg.kind != ArgKind::GlobalBuffer {
                // A handle is not followed to its memory.
                usage = (usage - Usage::READ - Usage::WRITE) | Usage::from(arg.access().access);
            } else if usage.access() != Access::ReadWrite || uses.feared.is_empty() {
                arg.proved = Some(Fact { access: usage.access(), source: self.source });
            }
            *uses = Uses { seen: usage, feared: Usage::empty() };
        }
        let is_combined =
            |offset| args.binary_search_by_key(&offset, |arg| arg.offset).is_ok_and(|at| args[at].is_memory());
        let pointers = findings.arguments.iter().map(|(&offset, &uses)| PointerUse {
            offset,
            usage: if is_combined(offset) { uses.seen } else { combine(uses, once_escaped, Usage::empty()) },
        });
        let variables = findings.variables.iter().map(|(&variable, &uses)| VariableUse {
            name: self.program.variables[variable as usize].clone(),
            usage: combine(uses, once_escaped, Usage::empty()),
        });
        let mut atomics: Vec<_> = findings.atomics.into_values().collect();
        for atomic in &mut atomics {
            if signature.no_flat_scratch && atomic.spaces.contains(Spaces::PRIVATE) && atomic.spaces != Spaces::PRIVATE
            {
                atomic.spaces -= Spaces::PRIVATE;
                atomic.reason = "amdgpu-no-flat-scratch-init";
            }
        }
        Summary {
            source: self.source,
            pointers: pointers.filter(|pointer| !pointer.usage.is_empty()).collect(),
            observed: findings.observed.into_iter().collect(),
            variables: variables.filter(|variable| !is_literal(&variable.name)).collect(),
            unknown_reads,
            unknown_writes,
            atomics,
            no_flat_scratch: signature.no_flat_scratch,
        }
    }
}

/// The compiler's proof rules out what we only feared. It never overrules what the code shows.
fn combine(Uses { seen, mut feared }: Uses, once_escaped: Usage, denied: Usage) -> Usage {
    if seen.contains(Usage::ESCAPES) {
        feared |= once_escaped;
    }
    let always = if seen.contains(Usage::VOLATILE) { Usage::READ | Usage::WRITE } else { Usage::empty() };
    seen | always | (feared - denied)
}

/// Whether a variable is the compiler's own constant, which the host cannot name.
fn is_literal(name: &str) -> bool {
    name.is_empty() || name.starts_with('.') || name.starts_with("__const.")
}
