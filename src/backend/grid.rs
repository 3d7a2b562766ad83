//! The shape of a launch.

use bytemuck::{Pod, Zeroable};

use crate::code;
use crate::hip::Dim3;

/// How many workgroups a launch has, and how large each is. A grid with no workgroups launches nothing.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct Grid {
    /// Workgroups in x, y and z.
    pub blocks: [u32; 3],
    /// Work-items of a workgroup in x, y and z.
    pub block: [u32; 3],
    /// Bytes of dynamic shared memory for each workgroup.
    pub shared_bytes: u32,
}

impl Grid {
    /// HIP's `<<<blocks, block>>>`. Each is a number, or an array of two or three.
    #[inline]
    pub fn new(blocks: impl Into<Dim3>, block: impl Into<Dim3>) -> Self {
        Self { blocks: blocks.into().into(), block: block.into().into(), shared_bytes: 0 }
    }

    /// The fewest workgroups of `block` work-items that make at least `items`.
    #[inline]
    pub fn cover(items: usize, block: u32) -> Self {
        Self::new(u32::try_from(items.div_ceil(block.max(1) as usize)).unwrap_or(u32::MAX), block)
    }

    /// The same grid with this much dynamic shared memory.
    #[inline]
    #[must_use]
    pub fn shared_bytes(self, shared_bytes: u32) -> Self {
        Self { shared_bytes, ..self }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.blocks.contains(&0)
    }

    /// What keeps `kernel` from running on this grid.
    pub(crate) fn problem(&self, kernel: &code::Kernel) -> Option<String> {
        let Self { blocks, block, .. } = *self;
        let (items, most) = (block.iter().map(|&side| u128::from(side)).product::<u128>(), kernel.max_workgroup_size);
        if items == 0 || items > most.into() {
            Some(format!("a block of {block:?} has {items} work-items, and the kernel allows 1 to {most}"))
        } else if let Some(required) = kernel.required_workgroup_size.filter(|required| *required != block) {
            Some(format!("the block is {block:?}, and the kernel requires {required:?}"))
        } else if blocks.iter().zip(block).any(|(&count, side)| count.saturating_mul(side) == u32::MAX) {
            Some(format!("{blocks:?} blocks of {block:?} are too many: a dimension has room for 2^32 - 2 work-items"))
        } else {
            None
        }
    }
}
