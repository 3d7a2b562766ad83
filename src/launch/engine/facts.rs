//! What is known of one kernel, in the form that a launch needs.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use bytemuck::Zeroable;
use rustc_hash::FxHashMap;

use super::Block;
use crate::analysis::{Effects, Metadata};
use crate::code::{CodeObject, Kernel};

/// The addresses of a loaded code object's variables, by mangled name.
pub(in crate::launch) type Variables = FxHashMap<String, Range<u64>>;

#[derive(Debug)]
pub(in crate::launch) struct Facts {
    /// No other kernel ever has it.
    pub(super) id: u64,
    /// For messages.
    pub name: Arc<str>,
    /// Bytes of explicit arguments.
    pub size: usize,
    pub effects: Effects,
    /// The bits of the arguments that decide what a launch touches. It has as many blocks as they have.
    pub deciding: Box<[Block]>,
    pub(super) variables: Arc<Variables>,
    pub object: CodeObject,
    pub index: usize,
}

impl Facts {
    /// Analyses the kernel at `index` of `object`.
    pub fn new(object: &CodeObject, index: usize, variables: Arc<Variables>) -> Self {
        static NEXT_ID: AtomicU64 = AtomicU64::new(1);
        let kernel = &object.kernels()[index];
        let effects = Effects::of(object, kernel, Metadata::Use);
        let size = kernel.explicit_size() as usize;
        let mut deciding = vec![Block::zeroed(); Block::count(size)];
        let mask: &mut [u8] = bytemuck::cast_slice_mut(&mut deciding);
        mask.iter_mut().zip(effects.relevant_bytes()).for_each(|(mask, relevant)| *mask = *relevant);
        // A pointer that the kernel ignores still counts when everything is assumed to be read and written.
        for arg in kernel.args.iter().filter(|arg| arg.is_memory()) {
            mask[arg.offset as usize..][..arg.size as usize].fill(0xff);
        }
        Self {
            id: NEXT_ID.fetch_add(1, Ordering::Relaxed),
            name: kernel.display_name().into(),
            size,
            effects,
            deciding: deciding.into(),
            variables,
            object: object.clone(),
            index,
        }
    }

    pub fn kernel(&self) -> &Kernel {
        &self.object.kernels()[self.index]
    }
}
