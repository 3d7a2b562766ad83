//! The built-in kernel, from `integration/builtin/digest.hip`.

use std::ffi::CStr;

use bytemuck::{Pod, Zeroable};

use crate::backend::Grid;
use crate::code::{CodeObject, Container, Target};

pub const NAME: &CStr = c"hipskip_compare";
pub const NATIVE: &[u8] = include_bytes!("../../../integration/builtin/native.hipfb");
pub const GENERIC: &[u8] = include_bytes!("../../../integration/builtin/generic.hipfb");

const WORKGROUP: u32 = 256;
const LANES_FOR_A_BLOCK: u64 = 16;

/// The verdict of a block that the kernel has said nothing about. Once it has run, that means equal.
pub const SILENT: u8 = 0;
/// The verdict of a block whose digests differ.
pub const DIFFERENT: u8 = 1;

/// The kernel's parameters, which its source explains.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Arguments {
    pub bytes: u64,
    pub size: u64,
    pub pitch: u64,
    pub key: u64,
    pub expected: u64,
    pub kept: u64,
    pub verdicts: u64,
}

impl Arguments {
    pub fn grid(&self) -> Grid {
        let blocks = self.size.div_ceil(self.pitch);
        Grid::cover((blocks * LANES_FOR_A_BLOCK) as usize, WORKGROUP)
    }
}

/// Unpacks the code for `target`, if there is any.
pub fn code_for(target: &Target) -> Option<CodeObject> {
    [NATIVE, GENERIC].into_iter().find_map(|bundle| code_in(bundle, target))
}

pub fn code_in(bundle: &'static [u8], target: &Target) -> Option<CodeObject> {
    let container = Container::new(bundle, "hipskip's built-in kernels").ok()?;
    container.select(target).ok()?.first()?.load().ok()
}
