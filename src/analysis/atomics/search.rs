//! Finds the atomics of a whole code object that need a check, and analyses as few kernels as that allows.

use std::collections::{BTreeMap, BTreeSet};

use super::{Coverage, Found, classify, has_flat_scratch, is_kernel, sweep_body, sweep_functions};
use crate::analysis::survey::survey;
use crate::code::{Descriptor, Image, Kernel};
use crate::isa::{Access, Backing, Decoder, Inst, Kind, drops_atomic};

/// The addresses of the atomics that need a check, each with the first of `kernels` in which it does.
pub fn sites_to_check<'a>(kernels: &'a [Kernel], image: &Image) -> BTreeMap<u64, &'a Kernel> {
    let processor = image.target().processor;
    let with_scratch = |kernel: &'a Kernel| {
        let descriptor = kernel.descriptor().filter(|descriptor| has_flat_scratch(descriptor, processor))?;
        Some((kernel, descriptor))
    };
    let mut kernels = kernels.iter().filter_map(with_scratch).peekable();
    let mut sites = BTreeMap::new();
    let Some(decoder) = kernels.peek().and_then(|(_, first)| Decoder::new(processor, first.wave_size)) else {
        return sites;
    };

    let mut candidates = Candidates::find(image, decoder);
    for (kernel, descriptor) in kernels {
        if !candidates.concern(image, descriptor) {
            continue;
        }
        let (found, coverage) = match survey(kernel, descriptor, image) {
            Ok(survey) if survey.coverage != Coverage::Abandoned => (survey.atomics, survey.coverage),
            _ => (candidates.sweep(kernel, image, descriptor), Coverage::Abandoned),
        };
        for site in classify(image, descriptor, found, coverage).iter().filter(|site| site.checked()) {
            sites.entry(site.address).or_insert(kernel);
            candidates.in_kernels.remove(&site.address);
            candidates.in_functions.remove(&site.address);
        }
    }
    sites
}

/// The addresses of the atomics that would be dropped on private memory, and that are not yet known to need a check.
#[derive(Default)]
struct Candidates {
    in_kernels: BTreeSet<u64>,
    in_functions: BTreeSet<u64>,
    /// The wave sizes for which every function has been judged alone, and so for any caller.
    swept: BTreeSet<u8>,
}

impl Candidates {
    fn find(image: &Image, decoder: Decoder) -> Self {
        let is_dropped = |inst: &Inst| {
            matches!(inst.kind, Kind::Memory(memory) if matches!(memory.access, Access::Atomic(operation)
                if drops_atomic(decoder.processor(), operation, memory.ty, Backing::Private)))
        };
        let mut candidates = Self::default();
        let code = image.segments().iter().filter(|segment| segment.executable);
        let flat = code.flat_map(|segment| decoder.possible_flat_accesses(&segment.bytes, segment.address));
        for (address, _) in flat.filter(|(_, inst)| is_dropped(inst)) {
            if image.symbol_at(address).is_some_and(|symbol| is_kernel(image, symbol)) {
                candidates.in_kernels.insert(address);
            } else {
                candidates.in_functions.insert(address);
            }
        }
        candidates
    }

    /// Whether analysing the kernel with this descriptor could show that one of them needs a check.
    fn concern(&self, image: &Image, descriptor: &Descriptor) -> bool {
        if !self.in_functions.is_empty() && !self.swept.contains(&descriptor.wave_size) {
            return true;
        }
        if self.in_kernels.is_empty() {
            return false;
        }
        match image.symbol_at(descriptor.entry).filter(|symbol| is_kernel(image, symbol)) {
            Some(body) => self.in_kernels.range(body.range()).next().is_some(),
            None => true,
        }
    }

    /// The atomics of a kernel that cannot be followed. Those in functions are given for the first such kernel only.
    fn sweep(&mut self, kernel: &Kernel, image: &Image, descriptor: &Descriptor) -> Vec<Found> {
        let mut found = sweep_body(kernel, image, descriptor);
        if self.swept.insert(descriptor.wave_size) {
            found.extend(sweep_functions(kernel, image, descriptor));
        }
        found
    }
}
