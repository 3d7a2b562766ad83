//! What is known of one kernel, in the form that a launch needs.

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

use bytemuck::Zeroable;
use rustc_hash::FxHashMap;

use super::arguments::{Block, Layout};
use crate::analysis::{Effects, Metadata, Waiting};
use crate::code::{self, CodeObject};

/// The addresses of a loaded code object's variables, by mangled name.
pub type Variables = FxHashMap<String, Range<u64>>;

/// No memory lies from here on. A region here only orders streams, by a variable whose real address is not known.
pub const NOWHERE: u64 = 1 << 62;

/// An analysed kernel.
#[derive(Debug)]
pub struct Kernel {
    /// No other kernel ever has it.
    pub(super) id: u64,
    /// Its name in the source.
    pub name: Arc<str>,
    /// Where its arguments lie.
    pub layout: Layout,
    /// What it does to them.
    pub effects: Effects,
    /// The bits of the arguments that decide what a launch touches.
    pub(super) deciding: Box<[Block]>,
    pub(super) variables: Arc<Variables>,
    object: CodeObject,
    index: usize,
    waiting: OnceLock<Waiting>,
}

impl Kernel {
    /// Analyses the kernel at `index` of `object`. Accesses to variables that `variables` lacks are left out.
    pub fn new(object: &CodeObject, index: usize, variables: Arc<Variables>) -> Self {
        static NEXT_ID: AtomicU64 = AtomicU64::new(1);
        let kernel = &object.kernels()[index];
        let effects = Effects::of(object, kernel, Metadata::Use);
        let layout = Layout::of(kernel);
        let mut deciding = vec![Block::zeroed(); layout.blocks()];
        let mask: &mut [u8] = bytemuck::cast_slice_mut(&mut deciding);
        for (mask, relevant) in mask.iter_mut().zip(effects.relevant_bytes()) {
            *mask = *relevant;
        }
        // A pointer that the kernel ignores still counts when everything is assumed to be read and written.
        for arg in kernel.args.iter().filter(|arg| arg.is_memory()) {
            mask[arg.offset as usize..][..arg.size as usize].fill(0xff);
        }
        Self {
            id: NEXT_ID.fetch_add(1, Ordering::Relaxed),
            name: kernel.display_name().into(),
            layout,
            effects,
            deciding: deciding.into(),
            variables,
            object: object.clone(),
            index,
            waiting: OnceLock::new(),
        }
    }

    /// Its mangled name, arguments and limits.
    pub fn metadata(&self) -> &code::Kernel {
        &self.object.kernels()[self.index]
    }

    /// Which of its launches may run until something else writes to memory. Only the `deciding` bits tell them apart.
    pub(super) fn waiting(&self) -> &Waiting {
        self.waiting.get_or_init(|| Waiting::of(&self.object, self.metadata(), self.effects.relevant_bytes()))
    }
}
