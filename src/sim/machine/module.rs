//! Code objects in device memory.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use super::dispatch::{Dispatch, Fault, FaultKind};
use super::memory::{Lease, MemoryKind, Origin};
use super::ranges::{difference, normalise, stretch_at};
use super::trace::{Trace, Traces, Variant};
use super::{LoadError, MAX_BLOCK_SIZE, Machine};
use crate::code::{self, CodeObject, Descriptor, Image, SymbolKind};

/// The most bytes of private memory for a work-item, which is what the hardware's scratch size field can hold.
const MAX_PRIVATE_SIZE: u64 = 256 << 10;

/// A loaded code object. Clones share it; its memory is freed when it and all its kernels are dropped.
#[derive(Clone)]
pub struct Module(pub(super) Arc<Loaded>);

pub(super) struct Loaded {
    pub object: CodeObject,
    /// That of the device, which is not the object's if its code is generic.
    processor: code::Processor,
    lease: Lease,
    traces: Traces,
    /// The device addresses that kernels may write.
    writable: Vec<Range<u64>>,
    /// The device addresses of the variables that the host can name.
    variables: Vec<Range<u64>>,
}

impl Module {
    pub(super) fn load(machine: &Machine, object: &CodeObject) -> Result<Self, LoadError> {
        let image = object.image().ok_or_else(|| LoadError::Invalid("it holds no machine code".into()))?;
        if !image.target().runs_on(&code::Target { processor: machine.processor, ..image.target() }) {
            let (found, expected) = (image.target().to_string(), machine.processor.to_string());
            return Err(LoadError::WrongTarget { found, expected });
        }
        let lease = Lease::new(&machine.memory, image.size(), MemoryKind::Device(machine.device), Origin::Module)?;
        let base = lease.range.start;
        let mut written = Ok(());
        let mut write = |address: u64, bytes: &[u8]| {
            written = written.clone().and(machine.memory.write(base.wrapping_add(address), bytes));
        };
        image.load(base, &mut write).map_err(|error| LoadError::Invalid(error.to_string()))?;
        written?;
        let on_device = |ranges: &mut dyn Iterator<Item = Range<u64>>| {
            let mut ranges =
                ranges.map(|range| base.saturating_add(range.start)..base.saturating_add(range.end)).collect();
            normalise(&mut ranges);
            ranges
        };
        let segments = image.segments().iter().filter(|segment| segment.writable);
        let segments = segments.map(|segment| segment.address..segment.address + segment.size);
        let variables = || image.variables().filter(|variable| variable.exported).map(code::Symbol::range);
        Ok(Self(Arc::new(Loaded {
            processor: machine.processor,
            object: object.clone(),
            lease,
            traces: Traces::new(image, base, machine.options.vectors),
            // Clang 22 puts `__constant__` variables in a read-only segment, but a kernel may be given their address.
            writable: on_device(&mut segments.chain(variables())),
            variables: on_device(&mut variables()),
        })))
    }

    /// The kernel with this mangled name.
    pub fn kernel(&self, name: &str) -> Option<Kernel> {
        Some(Kernel { module: self.clone(), index: self.0.object.kernel_index(name)? })
    }

    /// The addresses of the variable with this symbol name.
    pub fn variable(&self, name: &str) -> Option<Range<u64>> {
        let image = self.0.object.image()?;
        let range = image.symbol(name).filter(|symbol| symbol.kind == SymbolKind::Variable)?.range();
        (range.end <= image.size()).then(|| self.0.base() + range.start..self.0.base() + range.end)
    }

    /// The one region of [`Memory`](super::Memory) that holds the module. Its start is address 0 of the ELF file.
    pub fn range(&self) -> Range<u64> {
        self.0.lease.range.clone()
    }
}

impl fmt::Debug for Module {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Module").field("object", &self.0.object).field("range", &self.range()).finish()
    }
}

impl Loaded {
    pub fn base(&self) -> u64 {
        self.lease.range.start
    }

    #[inline]
    pub fn trace(&self, image: &Image, address: u64, variant: Variant) -> Option<&Trace> {
        self.traces.get(image, address, variant)
    }

    /// `ranges` without the parts of this module that the host cannot name, which predictions do not cover.
    pub fn covered(&self, ranges: &[Range<u64>]) -> Vec<Range<u64>> {
        difference(ranges, &difference(std::slice::from_ref(&self.lease.range), &self.variables))
    }

    /// The stretch around `address` that allows the access, and whether the host can name it.
    pub fn part_at(&self, address: u64, write: bool) -> Option<(Range<u64>, bool)> {
        let (part, variable) = stretch_at(&self.variables, address);
        let (allowed, inside) = if write { stretch_at(&self.writable, address) } else { (part.clone(), true) };
        inside.then(|| (part.start.max(allowed.start)..part.end.min(allowed.end), variable))
    }
}

/// A kernel of a loaded module. It is cheap to clone, and keeps the module loaded.
#[derive(Clone, Debug)]
pub struct Kernel {
    pub(super) module: Module,
    index: usize,
}

impl Kernel {
    /// The mangled name.
    pub fn name(&self) -> &str {
        &self.declared().name
    }

    pub(super) fn declared(&self) -> &code::Kernel {
        &self.module.0.object.kernels()[self.index]
    }

    /// The most bytes of LDS that one of its workgroups can have on this device.
    pub fn lds_limit(&self) -> u32 {
        self.module.0.processor.lds_size()
    }

    /// Says why [`Machine::run`] would refuse to start the dispatch, so that a queue can refuse it at once.
    pub fn validate(&self, dispatch: &Dispatch<'_>) -> Result<(), Fault> {
        self.checked(dispatch).map(drop)
    }

    pub(super) fn checked(&self, dispatch: &Dispatch<'_>) -> Result<(&Image, &Descriptor), Fault> {
        let kernel = self.declared();
        let refuse =
            |why: String| Err(Fault { kernel: kernel.name.clone(), kind: FaultKind::InvalidLaunch(why), place: None });
        let (Some(image), Some(descriptor)) = (self.module.0.object.image(), kernel.descriptor()) else {
            return refuse("it has no machine code".into());
        };
        let Dispatch { block, work_items, .. } = *dispatch;
        let size = block.iter().fold(1u64, |size, side| size.saturating_mul((*side).into()));
        let most =
            if kernel.max_workgroup_size == 0 { MAX_BLOCK_SIZE } else { kernel.max_workgroup_size.min(MAX_BLOCK_SIZE) };
        let most_lds = self.lds_limit();
        let lds = u64::from(descriptor.lds_size) + u64::from(dispatch.dynamic_lds);
        let (private, given, needed) =
            (private_size(descriptor, dispatch), dispatch.arguments.len(), kernel.explicit_size());
        if size == 0 || work_items.contains(&0) {
            refuse("the grid or the block is empty".into())
        } else if size > most.into() {
            refuse(format!("the block has {size} work-items, and the limit is {most}"))
        } else if work_items.iter().any(|side| *side > u32::MAX.into()) {
            refuse(format!("the grid has {work_items:?} work-items, and each side must fit 32 bits"))
        } else if lds > most_lds.into() {
            refuse(format!("it needs {lds} bytes of LDS, and the limit is {most_lds}"))
        } else if private > MAX_PRIVATE_SIZE {
            refuse(format!("it needs {private} bytes of stack, and the limit is {MAX_PRIVATE_SIZE}"))
        } else if given < needed as usize {
            refuse(format!("it takes {needed} bytes of arguments, and was given {given}"))
        } else {
            Ok((image, descriptor))
        }
    }
}

/// The bytes of private memory for each work-item, rounded up as hardware does.
pub(super) fn private_size(descriptor: &Descriptor, dispatch: &Dispatch<'_>) -> u64 {
    let stack = if descriptor.dynamic_stack { dispatch.stack_size } else { 0 };
    (u64::from(descriptor.private_size) + u64::from(stack)).next_multiple_of(16)
}
