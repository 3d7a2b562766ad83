//! The arguments of a launch in blocks of four words, which hash and compare in a few instructions each.

use bytemuck::{Pod, Zeroable};
use smallvec::SmallVec;

#[derive(Debug, Clone, Copy, Pod, Zeroable)]
#[repr(C, align(16))]
pub(in crate::launch) struct Block([u64; 4]);

impl Block {
    /// The blocks that `size` bytes take.
    pub fn count(size: usize) -> usize {
        size.div_ceil(size_of::<Self>())
    }

    #[inline(always)]
    pub(super) fn masked(&self, mask: &Self) -> Self {
        Self(std::array::from_fn(|index| self.0[index] & mask.0[index]))
    }

    /// Whether two launches agree in the bits of `mask`.
    #[inline(always)]
    pub(super) fn agree(new: &[Self], old: &[Self], mask: &[Self]) -> bool {
        let mut differences = [0; 2];
        for ((new, old), mask) in new.iter().zip(old).zip(mask) {
            for index in 0..4 {
                differences[index % 2] |= (new.0[index] ^ old.0[index]) & mask.0[index];
            }
        }
        differences[0] | differences[1] == 0
    }

    /// The rotation is odd, so no two of 64 words in a row land on the same bits.
    #[inline(always)]
    pub(super) fn mix_into(&self, hash: u64) -> u64 {
        self.0.iter().fold(hash, |hash, word| hash.rotate_left(23).wrapping_add(*word))
    }
}

/// Runs `launch` on at least `count` zeroed blocks. They are on the stack up to the 4 KiB of arguments that HIP
/// promises.
#[inline(always)]
pub(in crate::launch) fn with_blocks<R>(count: usize, launch: impl FnOnce(&mut [Block]) -> R) -> R {
    const FEW: usize = 3;
    #[inline(never)]
    fn with_many<R>(count: usize, launch: impl FnOnce(&mut [Block]) -> R) -> R {
        let mut blocks = SmallVec::<[Block; 128]>::new();
        blocks.resize(count, Block::zeroed());
        launch(&mut blocks)
    }
    if count <= FEW { launch(&mut [Block::zeroed(); FEW]) } else { with_many(count, launch) }
}
