//! The index at the head of a plain offload bundle.

use std::io::Read;

use super::extent::Fields;
use crate::code::error::{Result, foreign, malformed, within_limit};
use crate::code::{Target, limits};

pub(super) const MAGIC: &[u8] = b"__CLANG_OFFLOAD_BUNDLE__";

/// The longest ID that is taken for one.
const ID_BYTES: u64 = 1024;

/// Where a bundle's entries for AMD GPUs are.
#[derive(Clone, Debug)]
pub(super) struct Index {
    pub slots: Vec<Slot>,
    /// Bytes in the index itself.
    pub size: u64,
    /// Bytes in the whole bundle.
    pub end: u64,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Slot {
    pub offset: u64,
    pub size: u64,
    pub target: Option<Target>,
}

impl Index {
    pub fn read(reader: &mut dyn Read) -> Result<Self> {
        let mut fields = Fields { reader, part: "the index of an offload bundle" };
        let mut magic = [0; MAGIC.len()];
        fields.fill(&mut magic)?;
        if magic != MAGIC {
            return Err(foreign("this is not an offload bundle"));
        }
        let count = fields.number(8)?;
        within_limit("the number of entries in a bundle", count, limits::BUNDLE_ENTRIES)?;
        let mut index = Self { slots: Vec::with_capacity(count as usize), size: MAGIC.len() as u64 + 8, end: 0 };
        let mut id = [0; ID_BYTES as usize];
        for _ in 0..count {
            let (offset, size, id_size) = (fields.number(8)?, fields.number(8)?, fields.number(8)?);
            within_limit("the length of a bundle entry's ID", id_size, ID_BYTES)?;
            let id = &mut id[..id_size as usize];
            fields.fill(id)?;
            index.size += 24 + id_size;
            if size != 0 {
                let end = offset.checked_add(size).ok_or_else(|| malformed("bundle: an entry's size overflows"))?;
                index.end = index.end.max(end);
                index.slots.extend(listed_target(id).map(|target| Slot { offset, size, target }));
            }
        }
        index.end = index.end.max(index.size);
        Ok(index)
    }
}

/// For an ID such as `hipv4-amdgcn-amd-amdhsa--gfx90a:xnack+`, the target if it names one. `None` for the host and for
/// other makers' GPUs.
pub(super) fn listed_target(id: &[u8]) -> Option<Option<Target>> {
    let id = str::from_utf8(id).ok()?;
    let (_, triple) = id.split_once('-')?;
    // Newer triples hold the processor's version, as in `amdgpu9.42-amd-amdhsa`.
    let is_ours = ["amdgcn", "amdgpu", "spirv"].iter().any(|architecture| triple.starts_with(architecture));
    is_ours.then(|| triple.parse().ok())
}
