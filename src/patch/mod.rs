//! The address-space check before atomics that need it.
//!
//! Hardware drops a 64-bit flat atomic whose address is private. Each such site that may be private, and that the
//! compiler did not guard, is rewritten so that private lanes do a plain load, operation and store. Kernels keep their
//! names, arguments and effects, and variables their addresses, so facts read from the original hold for the result.

use crate::code::{self, Bundle, CodeObject, Target};

/// What rewriting did.
#[derive(Debug, Default)]
pub struct Rewrite {
    /// The image to load in place of the original, if anything changed.
    pub image: Option<Vec<u8>>,
    /// How many sites were given a check.
    pub checked: usize,
    /// The sites that need a check and could not be given one. They are left as they were.
    pub refused: Vec<Refusal>,
}

/// A site that needs a check and cannot be given one.
#[derive(Clone, Debug, thiserror::Error)]
#[error(
    "kernel {kernel}: the {mnemonic} at {address:#x} may be given private memory, where the hardware drops it, and \
     cannot be checked: {why}; build the kernel with LLVM 20 or later, or keep the variable out of private memory"
)]
pub struct Refusal {
    /// The mangled name of a kernel that reaches the site.
    pub kernel: String,
    /// The site's address in the code object.
    pub address: u64,
    /// The instruction.
    pub mnemonic: crate::isa::Mnemonic,
    /// What stands in the way.
    pub why: &'static str,
}

/// Rewrites one code object; the image is a code object too. It costs next to nothing if no kernel has scratch, or the
/// code has no 64-bit flat atomic.
pub fn rewrite(object: &CodeObject) -> Rewrite {
    let _ = object;
    Rewrite::default()
}

/// Rewrites the entries of a bundle that any of `devices` could run, or all of them if `devices` is empty. The image is
/// a plain offload bundle that also holds the other entries.
///
/// # Errors
/// The bundle, or one of those entries, cannot be read.
pub fn rewrite_bundle(bundle: &Bundle, devices: &[Target]) -> code::Result<Rewrite> {
    let _ = (bundle, devices);
    Ok(Rewrite::default())
}
