//! One code object, SPIR-V module or bitcode module, once read.

use std::fmt;
use std::sync::{Arc, OnceLock};

use super::error::{Result, foreign};
use super::portable::{bitcode, spirv};
use super::{Bytes, Image, Kernel, Target, elf, hsaco};

/// The form of device code.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Format {
    /// Machine code in an ELF file.
    Hsaco,
    /// SPIR-V, which the runtime compiles when it loads it.
    Spirv,
    /// LLVM bitcode, which has yet to be linked.
    Bitcode,
}

impl Format {
    /// SPIR-V comes in either byte order, and bitcode may have a wrapper.
    pub(super) const MAGICS: [(&[u8], Self); 5] = [
        (elf::MAGIC, Self::Hsaco),
        (b"\x03\x02\x23\x07", Self::Spirv),
        (b"\x07\x23\x02\x03", Self::Spirv),
        (b"BC\xc0\xde", Self::Bitcode),
        (bitcode::WRAPPER_MAGIC, Self::Bitcode),
    ];

    /// The format whose magic number `bytes` starts with.
    pub(super) fn of(bytes: &[u8]) -> Option<Self> {
        Self::MAGICS.into_iter().find(|(magic, _)| bytes.starts_with(magic)).map(|(_, format)| format)
    }
}

/// The kernels of one translation unit for one target. Clones share everything.
#[derive(Clone)]
pub struct CodeObject(Arc<Inner>);

struct Inner {
    file: Arc<str>,
    bytes: Bytes,
    format: Format,
    contents: Contents,
    /// Indexes into the kernels, ordered by name.
    by_name: OnceLock<Vec<u32>>,
}

/// What the reader of one format finds.
pub(super) struct Contents {
    pub target: Option<Target>,
    pub kernels: Vec<Kernel>,
    pub printf_formats: Vec<String>,
    pub image: Option<Image>,
}

impl CodeObject {
    /// Reads a bare code object, SPIR-V module or bitcode module. `file` names it in errors. For bundles and
    /// executables, go through [`Container`](super::Container).
    pub fn parse(bytes: impl Into<Bytes>, file: &str) -> Result<Self> {
        Self::read(bytes.into(), file.into())
    }

    pub(super) fn read(bytes: Bytes, file: Arc<str>) -> Result<Self> {
        let format = Format::of(&bytes).ok_or_else(|| foreign("this is not a code object, SPIR-V or bitcode"));
        let format = format.map_err(|error| error.in_file(&file))?;
        let contents = match format {
            Format::Hsaco => hsaco::read(&bytes),
            Format::Spirv => spirv::read(&bytes),
            Format::Bitcode => bitcode::read(&bytes),
        };
        let contents = contents.map_err(|error| error.in_file(&file))?;
        Ok(Self(Arc::new(Inner { file, bytes, format, contents, by_name: OnceLock::new() })))
    }

    /// The name of the file or image that it came from.
    pub fn file(&self) -> &str {
        &self.0.file
    }

    /// The object itself, unpacked: what `hipModuleLoadData` takes.
    pub fn bytes(&self) -> &Bytes {
        &self.0.bytes
    }

    /// The form of the code.
    pub fn format(&self) -> Format {
        self.0.format
    }

    /// What it was built for. Machine code always says; SPIR-V never does.
    pub fn target(&self) -> Option<Target> {
        self.0.contents.target
    }

    /// The machine code and data, unless this is SPIR-V or bitcode.
    pub fn image(&self) -> Option<&Image> {
        self.0.contents.image.as_ref()
    }

    /// The kernels, in the order of the file.
    pub fn kernels(&self) -> &[Kernel] {
        &self.0.contents.kernels
    }

    /// The index in [`kernels`](Self::kernels) of the one with this mangled name.
    pub fn kernel_index(&self, name: &str) -> Option<usize> {
        let kernels = self.kernels();
        let order = self.0.by_name.get_or_init(|| {
            let mut order: Vec<u32> = (0..kernels.len() as u32).collect();
            order.sort_by_key(|&index| &kernels[index as usize].name);
            order
        });
        let first = order.partition_point(|&index| *kernels[index as usize].name < *name);
        order.get(first).map(|&index| index as usize).filter(|&index| kernels[index].name == name)
    }

    /// The kernel with this mangled name.
    pub fn kernel(&self, name: &str) -> Option<&Kernel> {
        self.kernel_index(name).map(|index| &self.kernels()[index])
    }

    /// The format strings of buffered `printf`, as `amdhsa.printf` lists them.
    pub fn printf_formats(&self) -> &[String] {
        &self.0.contents.printf_formats
    }
}

impl fmt::Debug for CodeObject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("CodeObject");
        fields.field("file", &self.file()).field("format", &self.format()).field("target", &self.target());
        fields.field("kernels", &self.kernels().len()).finish()
    }
}
