//! The object's code in pieces, with the registers that each piece uses.

use std::cell::{Cell, OnceCell};
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use super::registers::{Demand, vector_count, vector_limit};
use crate::analysis::code_pieces;
use crate::code::{CodeObject, Image, Kernel};
use crate::isa::{Decoder, Inst, Kind, Op, Reg};

/// A set of general scalar registers, one bit for each.
pub(super) type Scalars = u128;

/// The registers that some code uses.
#[derive(Clone, Copy, Default)]
pub(super) struct Usage {
    pub scalars: Scalars,
    /// One past the highest vector register.
    pub vectors: u16,
    /// It may also use vector registers that it does not name.
    pub indexes_vectors: bool,
    pub calls: bool,
    pub has_unknown: bool,
}

impl Usage {
    fn add(&mut self, inst: &Inst) {
        inst.visit_registers(|_, regs| match regs.first {
            Reg(0..106) => self.scalars |= ((1 << regs.count) - 1) << regs.first.0,
            Reg(256..512) => self.vectors = self.vectors.max(regs.first.0 - Reg::V0.0 + u16::from(regs.count)),
            _ => {}
        });
        self.scalars |= if hides_scalars(inst) { Scalars::MAX } else { 0 };
        self.indexes_vectors |= match inst.kind {
            Kind::Alu(alu) => alu.vector && matches!(alu.op, Op::MovIndexed(_)),
            kind => matches!(kind, Kind::IndexOn { .. } | Kind::Unknown),
        };
        self.has_unknown |= inst.kind == Kind::Unknown;
        self.calls |= matches!(inst.kind, Kind::Call { .. } | Kind::Jump(_) | Kind::Unknown);
    }

    fn and(self, other: Usage) -> Usage {
        Usage {
            scalars: self.scalars | other.scalars,
            vectors: self.vectors.max(other.vectors),
            indexes_vectors: self.indexes_vectors || other.indexes_vectors,
            calls: self.calls || other.calls,
            has_unknown: self.has_unknown || other.has_unknown,
        }
    }
}

/// Whether the instruction may use scalar registers that it does not name.
pub(super) fn hides_scalars(inst: &Inst) -> bool {
    // Where vector instructions may be skipped, one that seems to overwrite a mask may not.
    matches!(inst.kind, Kind::Unknown | Kind::SkipVectors { .. })
        || matches!(inst.kind, Kind::Alu(alu) if !alu.vector && matches!(alu.op, Op::MovIndexed(_)))
}

/// A kernel's body, a function, or what lies between them.
pub(super) struct Piece<'a> {
    pub range: Range<u64>,
    /// The kernels that start in it: several if the linker folded them.
    kernels: Vec<&'a Kernel>,
    is_kernel: bool,
    usage: OnceCell<Usage>,
    scope: OnceCell<Scope<'a>>,
}

/// The kernels that may run some code, and all the registers that they may be using meanwhile.
pub(super) struct Scope<'a> {
    kernels: Vec<&'a Kernel>,
    pub scalars: Scalars,
    /// One past the highest vector register.
    pub vectors: u16,
    /// How many vector registers each of the kernels has, or can be given.
    pub vector_limit: u16,
    /// Whether some of the code is not known.
    pub has_unknown: bool,
    /// What the code that has been added so far needs of each kernel.
    demand: Cell<Option<Demand>>,
}

impl<'a> Scope<'a> {
    fn new(kernels: Vec<&'a Kernel>, usage: Usage) -> Self {
        let descriptors = || kernels.iter().filter_map(|kernel| kernel.descriptor());
        let indexed = if usage.indexes_vectors { descriptors().map(vector_count).max() } else { None };
        Self {
            scalars: usage.scalars,
            vectors: usage.vectors.max(indexed.unwrap_or(0)),
            vector_limit: descriptors().map(vector_limit).min().unwrap_or(u16::MAX),
            has_unknown: usage.has_unknown,
            demand: Cell::new(None),
            kernels,
        }
    }

    /// Sees to it that each kernel is given at least these registers.
    pub fn require(&self, demand: Demand) {
        self.demand.set(Some(demand.and(self.demand.get().unwrap_or_default())));
    }
}

pub(super) struct Program<'a> {
    pub image: &'a Image,
    /// By rising address.
    pub pieces: Vec<Piece<'a>>,
    /// One for each wave size among the kernels. Masks take more registers in one, and matrices in the other.
    decoders: Vec<Decoder>,
    /// What all code outside the kernels' bodies uses.
    callable: OnceCell<Usage>,
    /// The scope of all code outside the kernels' bodies.
    functions: OnceCell<Scope<'a>>,
}

impl<'a> Program<'a> {
    pub fn new(object: &'a CodeObject, image: &'a Image) -> Self {
        let piece = |(range, is_kernel)| Piece {
            range,
            is_kernel,
            kernels: Vec::new(),
            usage: OnceCell::new(),
            scope: OnceCell::new(),
        };
        let mut pieces: Vec<Piece<'a>> = code_pieces(image).into_iter().map(piece).collect();
        let mut wave_sizes = BTreeSet::new();
        for (kernel, descriptor) in object.kernels().iter().filter_map(|kernel| Some((kernel, kernel.descriptor()?))) {
            wave_sizes.insert(descriptor.wave_size);
            let index = pieces.partition_point(|piece| piece.range.end <= descriptor.entry);
            if let Some(piece) = pieces.get_mut(index) {
                piece.kernels.push(kernel);
            }
        }
        let decoders = wave_sizes.into_iter().filter_map(|size| Decoder::new(image.target().processor, size)).collect();
        Self { image, pieces, decoders, callable: OnceCell::new(), functions: OnceCell::new() }
    }

    /// Up to `len` bytes of code from `address` on.
    pub fn bytes(&self, address: u64, len: u64) -> &'a [u8] {
        let code = self.image.code_at(address).unwrap_or_default();
        code.get(..len as usize).unwrap_or(code)
    }

    pub fn instructions(&self, range: &Range<u64>) -> impl Iterator<Item = (u64, Inst)> + use<'a> {
        let (start, code) = (range.start, self.bytes(range.start, range.end - range.start));
        self.decoders.first().copied().into_iter().flat_map(move |decoder| decoder.instructions(code, start))
    }

    pub fn piece_at(&self, address: u64) -> Option<&Piece<'a>> {
        self.pieces.get(self.pieces.partition_point(|piece| piece.range.end <= address))
    }

    fn usage(&self, piece: &Piece<'_>) -> Usage {
        *piece.usage.get_or_init(|| {
            let mut usage = Usage::default();
            let code = self.bytes(piece.range.start, piece.range.end - piece.range.start);
            self.decoders.iter().for_each(|decoder| decoder.visit(code, piece.range.start, |_, inst| usage.add(inst)));
            usage
        })
    }

    fn callable(&self) -> Usage {
        *self.callable.get_or_init(|| {
            let functions = self.pieces.iter().filter(|piece| !piece.is_kernel);
            functions.map(|piece| self.usage(piece)).fold(Usage::default(), Usage::and)
        })
    }

    /// Any kernel that makes a call is taken to reach every function.
    pub fn scope(&self, address: u64) -> &Scope<'a> {
        if let Some(piece) = self.piece_at(address).filter(|piece| piece.is_kernel) {
            return piece.scope.get_or_init(|| {
                let own = self.usage(piece);
                let usage = if own.calls { own.and(self.callable()) } else { own };
                Scope::new(piece.kernels.clone(), usage)
            });
        }
        self.functions.get_or_init(|| {
            let involved = || self.pieces.iter().filter(|piece| !piece.is_kernel || self.usage(piece).calls);
            let kernels = involved().flat_map(|piece| &piece.kernels).copied().collect();
            let usage = involved().map(|piece| self.usage(piece)).fold(Usage::default(), Usage::and);
            Scope::new(kernels, usage)
        })
    }

    /// The kernels that run added code, with the registers that it needs.
    pub fn demands(&self) -> impl Iterator<Item = (&'a Kernel, Demand)> + use<'a> {
        let mut by_descriptor = BTreeMap::new();
        for scope in self.pieces.iter().filter_map(|piece| piece.scope.get()).chain(self.functions.get()) {
            let Some(demand) = scope.demand.get() else { continue };
            for &kernel in &scope.kernels {
                let address = kernel.descriptor().map(|descriptor| descriptor.address);
                let (_, total) = by_descriptor.entry(address).or_insert((kernel, demand));
                *total = demand.and(*total);
            }
        }
        by_descriptor.into_values()
    }
}
