//! The arguments of a launch, laid out in blocks of four words, which hash and compare in a few instructions each.

use std::ffi::c_void;

use bytemuck::{Pod, Zeroable};
use smallvec::SmallVec;

use crate::code;

/// 32 bytes of arguments.
#[derive(Debug, Clone, Copy, Pod, Zeroable)]
#[repr(C, align(16))]
pub struct Block([u64; 4]);

impl Block {
    /// The blocks that `size` bytes take.
    pub(super) fn count(size: usize) -> usize {
        size.div_ceil(size_of::<Self>())
    }

    #[inline(always)]
    pub(super) fn masked(&self, mask: &Self) -> Self {
        Self(std::array::from_fn(|index| self.0[index] & mask.0[index]))
    }

    #[inline(always)]
    pub(super) fn words(&self) -> [u64; 4] {
        self.0
    }
}

/// The bits of one block that decide what a launch touches, and their values.
#[derive(Debug, Clone, Copy)]
pub(super) struct Pattern {
    pub mask: Block,
    pub bits: Block,
}

impl Pattern {
    /// Whether a launch has these values.
    #[inline(always)]
    pub fn all_match(patterns: &[Self], blocks: &[Block]) -> bool {
        // Two sums, so that each fits a vector register.
        let mut differences = [0; 2];
        for (pattern, block) in patterns.iter().zip(blocks) {
            for index in 0..4 {
                differences[index % 2] |= (block.0[index] & pattern.mask.0[index]) ^ pattern.bits.0[index];
            }
        }
        differences[0] | differences[1] == 0
    }
}

/// As many blocks as most kernels need.
pub const FEW_BLOCKS: usize = 3;

/// Runs `launch` on `count` zeroed blocks. They are on the stack up to the 4 KiB of arguments that HIP
/// promises.
pub fn with_blocks<R>(count: usize, launch: impl FnOnce(&mut [Block]) -> R) -> R {
    let mut blocks = SmallVec::<[Block; 128]>::new();
    blocks.resize(count, Block::zeroed());
    launch(&mut blocks)
}

/// Where one argument lies.
#[derive(Debug, Clone, Copy)]
struct Place {
    offset: u32,
    size: u32,
}

impl Place {
    fn of(arg: &code::Arg) -> Self {
        Self { offset: arg.offset, size: arg.size }
    }

    /// Copies the argument from `value`, and says whether there is one.
    ///
    /// # Safety
    /// `value` is null or leads to a value of the argument's size, and `blocks` has room for the kernel's arguments.
    #[inline(always)]
    unsafe fn fill(self, value: *const c_void, blocks: &mut [Block]) -> bool {
        // SAFETY: the caller's promise.
        unsafe {
            let to = blocks.as_mut_ptr().cast::<u8>().add(self.offset as usize);
            // The common sizes are spelled out to spare a call.
            match self.size {
                _ if value.is_null() => return false,
                8 => to.cast::<u64>().write_unaligned(value.cast::<u64>().read_unaligned()),
                4 => to.cast::<u32>().write_unaligned(value.cast::<u32>().read_unaligned()),
                size => to.copy_from_nonoverlapping(value.cast(), size as usize),
            }
        }
        true
    }
}

/// Where a kernel's explicit arguments lie.
#[derive(Debug)]
pub struct Layout {
    places: Box<[Place]>,
    size: usize,
}

impl Layout {
    pub(super) fn of(kernel: &code::Kernel) -> Self {
        let places = kernel.args.iter().map(Place::of).collect();
        Self { places, size: kernel.explicit_size() as usize }
    }

    /// The bytes that they take.
    #[inline(always)]
    pub fn size(&self) -> usize {
        self.size
    }

    /// The blocks that they take.
    #[inline(always)]
    pub fn blocks(&self) -> usize {
        Block::count(self.size)
    }

    /// Gathers arguments in the form of HIP's `kernelParams`, and says whether all were there.
    ///
    /// # Safety
    /// `params` is null, or has a pointer for each argument, which is null or leads to a value of its size. `blocks` has
    /// at least [`Self::blocks`] elements.
    #[inline(always)]
    pub unsafe fn pack(&self, params: *const *const c_void, blocks: &mut [Block]) -> bool {
        if params.is_null() {
            return self.places.is_empty();
        }
        for (index, place) in self.places.iter().enumerate() {
            // SAFETY: the caller's promise.
            if !unsafe { place.fill(params.add(index).read(), blocks) } {
                return false;
            }
        }
        true
    }
}
