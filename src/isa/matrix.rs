//! The one form of a matrix instruction, and where each element of a matrix lies among the lanes.

use super::{Opaque, Operand, Reg, Regs, Type};
use crate::code::Spaces;

/// `dst = a × b + c`, for each of some blocks. The whole wave does it, whatever the execution mask.
///
/// An operand's type is that of its elements, and [`Layout`] says where those are. A float sum rounds to nearest even
/// and keeps denormals, whatever the wave's mode; the order and precision of its additions are not defined.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Matrix {
    /// How the elements are spread over the lanes.
    pub layout: Layout,
    /// The lanes in the wave.
    pub lanes: u8,
    /// The rows and the columns of `c` and `dst`.
    pub side: u8,
    /// The columns of `a`, and the rows of `b`.
    pub depth: u8,
    /// How many independent products there are.
    pub blocks: u8,
    /// The left factor. If `index` is present, it holds only two of every four columns, and the others are zero.
    pub a: Operand,
    /// The right factor.
    pub b: Operand,
    /// Registers, or a constant that every element has. Its `abs` and `neg` apply to each element.
    pub c: Operand,
    /// The result. In [`Layout::Rdna3`], its `shift` says which half of each register of it and of `c` is used.
    pub dst: Operand,
    /// A vector register with two bits for each of the lane's elements of a sparse `a`: its column among the four.
    pub index: Operand,
    /// Which set of such bits is used, if the register has room for several.
    pub index_set: u8,
    /// For `a` and for `b`, whether the even and the odd items of each lane are negated.
    pub negated: [[bool; 2]; 2],
    /// Whether only the top ten bits of each `F32` factor's fraction count.
    pub truncates: bool,
    /// Whether an integer result saturates.
    pub clamp: bool,
}

/// How a generation of matrix units spreads a matrix over the wave.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Layout {
    /// MFMA.
    Cdna {
        /// `cbsz`: each group of 2 to this power blocks takes its `a` from one of them.
        group_bits: u8,
        /// `abid`: which one that is.
        shared_block: u8,
        /// `blgp`: how the lanes of `b` are broadcast or rotated.
        b_pattern: u8,
    },
    /// gfx11's WMMA, in which every 16 lanes hold a copy of the factors.
    Rdna3,
    /// gfx12's WMMA.
    Rdna4,
}

/// Where an element is. A lane's items are packed into its registers from the lowest bit on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cell {
    /// The lane.
    pub lane: u32,
    /// The item's number.
    pub item: u32,
}

impl Matrix {
    /// The columns of `a` that are stored.
    pub fn stored_depth(&self) -> u32 {
        u32::from(self.depth) / if self.index.is_some() { 2 } else { 1 }
    }

    /// The element of `a` in a row, and in the stored column `k`.
    pub fn a_cell(&self, block: u32, row: u32, k: u32) -> Cell {
        let block = match self.layout {
            Layout::Cdna { group_bits, shared_block, .. } => {
                let within_group = (1 << group_bits) - 1;
                (block & !within_group | u32::from(shared_block) & within_group) % u32::from(self.blocks)
            }
            Layout::Rdna3 | Layout::Rdna4 => block,
        };
        self.factor_cell(self.a.ty(), self.stored_depth(), block, row, k)
    }

    /// The element of `b` in row `k` and a column.
    pub fn b_cell(&self, block: u32, k: u32, column: u32) -> Cell {
        let Cell { lane, item } = self.factor_cell(self.b.ty(), self.depth.into(), block, column, k);
        let lane = match self.layout {
            Layout::Cdna { b_pattern: 1, .. } => lane % 32,
            Layout::Cdna { b_pattern: 2, .. } => lane % 32 + 32,
            Layout::Cdna { b_pattern: 3, .. } => (lane + 16) % 64,
            Layout::Cdna { b_pattern: pattern @ 4.., .. } => lane % 16 + 16 * u32::from(pattern - 4),
            _ => lane,
        };
        Cell { lane, item }
    }

    /// The element of `c` or of `dst`.
    pub fn result_cell(&self, block: u32, row: u32, column: u32) -> Cell {
        let side = u32::from(self.side);
        let groups = u32::from(self.lanes) / side;
        let cell = |group: u32, item: u32| Cell { lane: side * group + column, item };
        match self.layout {
            // The 4 × 4 blocks of doubles take turns in each row.
            Layout::Cdna { .. } if self.dst.ty() == Type::F64 => {
                let place = row * u32::from(self.blocks) + block;
                cell(place % groups, place / groups)
            }
            // Bands of four rows are dealt out to the groups of lanes in turn.
            Layout::Cdna { .. } => {
                let band = (block * side + row) / 4;
                cell(band % groups, band / groups * 4 + row % 4)
            }
            Layout::Rdna3 if self.dst.ty().bits() == 16 => cell(row % groups, row / groups * 2 + self.dst.shift() / 16),
            Layout::Rdna3 => cell(row % groups, row / groups),
            Layout::Rdna4 => {
                let run = side / groups;
                cell(rdna4_group(row / run, groups), row % run)
            }
        }
    }

    /// The lowest of the two bits of `index` that belong to the lane's first element of `a`.
    pub fn first_index_bit(&self) -> u32 {
        let items = u32::from(self.a.dwords()) * 32 / self.a.ty().bits();
        u32::from(self.index_set) * 2 * items % 32
    }

    /// An element of a factor that has `depth` elements in each `line`, which is a row of `a` or a column of `b`.
    fn factor_cell(&self, ty: Type, depth: u32, block: u32, line: u32, k: u32) -> Cell {
        let side = u32::from(self.side);
        let blocks = u32::from(self.blocks);
        let groups = u32::from(self.lanes) / (side * blocks);
        let cell = |group: u32, item: u32| Cell { lane: side * (group * blocks + block) + line, item };
        match self.layout {
            // Runs of up to 128 bits are dealt out to the groups of lanes in turn.
            Layout::Cdna { .. } => {
                let run = (depth / groups).min(128 / ty.bits());
                cell(k / run % groups, k / run / groups * run + k % run)
            }
            Layout::Rdna3 => cell(0, k),
            // Hardware numbers the columns otherwise, but alike in both factors, so the sum has the same terms.
            Layout::Rdna4 => {
                let run = (depth / groups).max(32 / ty.bits());
                cell(rdna4_group(k / run, depth / run), k % run)
            }
        }
    }

    /// Its registers alone, for those who do not follow its arithmetic.
    pub fn opaque(&self) -> Opaque {
        let mut regs = [Regs { first: Reg(0), count: 0 }; Opaque::CAPACITY];
        let mut len = 0;
        for named in [self.dst, self.a, self.b, self.c, self.index].into_iter().filter_map(Operand::regs) {
            regs[usize::from(len)] = named;
            len += 1;
        }
        Opaque { regs, written: 1, len, loads: Spaces::empty(), stores: Spaces::empty() }
    }
}

/// The group of 16 lanes that holds one of `count` runs. Of four, the middle two change places.
fn rdna4_group(run: u32, count: u32) -> u32 {
    if count == 4 { [0, 2, 1, 3][run as usize] } else { run }
}
