//! The object's code in pieces, with the registers that each piece uses.

use std::cell::OnceCell;
use std::collections::BTreeSet;
use std::ops::Range;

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
        self.calls |= matches!(inst.kind, Kind::Call { .. } | Kind::Jump(_) | Kind::Unknown);
    }

    fn and(self, other: Usage) -> Usage {
        Usage {
            scalars: self.scalars | other.scalars,
            vectors: self.vectors.max(other.vectors),
            indexes_vectors: self.indexes_vectors || other.indexes_vectors,
            calls: self.calls || other.calls,
        }
    }
}

/// Whether the instruction may use scalar registers that it does not name.
pub(super) fn hides_scalars(inst: &Inst) -> bool {
    inst.kind == Kind::Unknown
        || matches!(inst.kind, Kind::Alu(alu) if !alu.vector && matches!(alu.op, Op::MovIndexed(_)))
}

/// A kernel's body, a function, or what lies between them.
pub(super) struct Piece<'a> {
    pub range: Range<u64>,
    /// The kernels that start in it: several if the linker folded them.
    kernels: Vec<&'a Kernel>,
    is_kernel: bool,
    usage: OnceCell<Usage>,
}

/// The kernels that may run some code, and all the registers that they may be using meanwhile.
pub(super) struct Scope<'a> {
    pub kernels: Vec<&'a Kernel>,
    pub usage: Usage,
}

pub(super) struct Program<'a> {
    pub image: &'a Image,
    /// By rising address.
    pub pieces: Vec<Piece<'a>>,
    /// One for each wave size among the kernels. Masks take more registers in one, and matrices in the other.
    decoders: Vec<Decoder>,
    /// The scope of all code outside the kernels' bodies.
    functions: OnceCell<Scope<'a>>,
}

impl<'a> Program<'a> {
    pub fn new(object: &'a CodeObject, image: &'a Image) -> Self {
        let piece = |(range, is_kernel)| Piece { range, is_kernel, kernels: Vec::new(), usage: OnceCell::new() };
        let mut pieces: Vec<Piece<'a>> = code_pieces(image).into_iter().map(piece).collect();
        let mut wave_sizes = BTreeSet::new();
        for (kernel, descriptor) in object.kernels().iter().filter_map(|kernel| Some((kernel, kernel.descriptor()?))) {
            wave_sizes.insert(descriptor.wave_size);
            let index = pieces.partition_point(|piece| piece.range.end <= descriptor.entry);
            pieces.get_mut(index).into_iter().for_each(|piece| piece.kernels.push(kernel));
        }
        let decoders = wave_sizes.into_iter().filter_map(|size| Decoder::new(image.target().processor, size)).collect();
        Self { image, pieces, decoders, functions: OnceCell::new() }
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

    /// Any kernel that makes a call is taken to reach every function.
    pub fn scope(&self, address: u64) -> Scope<'a> {
        if let Some(piece) = self.piece_at(address).filter(|piece| piece.is_kernel) {
            let usage = self.usage(piece);
            let callable = self.pieces.iter().filter(|other| usage.calls && !other.is_kernel);
            return Scope {
                kernels: piece.kernels.clone(),
                usage: callable.map(|other| self.usage(other)).fold(usage, Usage::and),
            };
        }
        let functions = self.functions.get_or_init(|| {
            let involved = || self.pieces.iter().filter(|piece| !piece.is_kernel || self.usage(piece).calls);
            Scope {
                kernels: involved().flat_map(|piece| &piece.kernels).copied().collect(),
                usage: involved().map(|piece| self.usage(piece)).fold(Usage::default(), Usage::and),
            }
        });
        Scope { kernels: functions.kernels.clone(), usage: functions.usage }
    }
}
