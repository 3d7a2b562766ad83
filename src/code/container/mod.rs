//! Finding device code in files and in memory.

use std::ffi::c_void;
use std::path::Path;
use std::sync::Arc;

use super::error::{Result, unsupported};
use super::{Bytes, CodeObject, Format, Target};

/// Anything that holds device code: a code object, an offload bundle, an executable, a library, an object file, an
/// archive, SPIR-V or bitcode. Opening one reads only headers.
#[derive(Clone, Debug)]
pub struct Container {
    name: Arc<str>,
    bytes: Bytes,
    bundles: Vec<Bundle>,
}

/// One translation unit, built for several targets. A bare code object counts as a bundle of one.
#[derive(Clone, Debug)]
pub struct Bundle {}

/// The code of one translation unit for one target, not yet read.
#[derive(Clone, Debug)]
pub struct Entry {
    /// The target that it is listed for. SPIR-V has none.
    pub target: Option<Target>,
    /// The form of the code.
    pub format: Format,
    /// The code, unpacked.
    pub bytes: Bytes,
}

impl Container {
    /// Opens a file, whatever its name.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        Self::new(Bytes::open(path.as_ref())?, "")
    }

    /// Takes bytes in memory: a `Vec<u8>`, or the result of `include_bytes!`. `name` stands for them in errors.
    pub fn new(bytes: impl Into<Bytes>, name: &str) -> Result<Self> {
        let _ = (bytes.into(), name);
        Err(unsupported("reading containers"))
    }

    /// Borrows an image that has no stated size: what `hipModuleLoadData` gets, or the wrapper that
    /// `__hipRegisterFatBinary` gets. Only its headers are read.
    ///
    /// # Safety
    /// `image` points at a whole image, which stays unchanged for as long as anything made from the result lives.
    pub unsafe fn borrow_image(image: *const c_void, name: &str) -> Result<Self> {
        let _ = (image, name);
        Err(unsupported("reading containers"))
    }

    /// Like [`borrow_image`](Self::borrow_image), but copies the image, which the caller may then free.
    ///
    /// # Safety
    /// `image` points at a whole image.
    pub unsafe fn copy_image(image: *const c_void, name: &str) -> Result<Self> {
        let _ = (image, name);
        Err(unsupported("reading containers"))
    }

    /// The name that errors use.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The whole file or image.
    pub fn bytes(&self) -> &Bytes {
        &self.bytes
    }

    /// The translation units; there is at least one.
    pub fn bundles(&self) -> &[Bundle] {
        &self.bundles
    }

    /// The entry that `device` runs, from each bundle that has one.
    ///
    /// # Errors
    /// [`Cause::WrongTarget`](super::Cause::WrongTarget) if no bundle has one.
    pub fn select(&self, device: &Target) -> Result<Vec<Entry>> {
        self.bundles.iter().map(|bundle| bundle.select(device)).collect()
    }
}

impl Bundle {
    /// The entries that hold device code. A compressed bundle is unpacked on each call.
    pub fn entries(&self) -> Result<Vec<Entry>> {
        Err(unsupported("reading containers"))
    }

    /// Every entry that `device` could run, best first: native code, generic code, SPIR-V, bitcode. Runtimes differ
    /// in which they pick, so what holds for a kernel must hold in each entry that this runtime might.
    ///
    /// # Errors
    /// [`Cause::WrongTarget`](super::Cause::WrongTarget) if there is none.
    pub fn candidates(&self, device: &Target) -> Result<Vec<Entry>> {
        let _ = device;
        self.entries()
    }

    /// The first of the [`candidates`](Self::candidates).
    pub fn select(&self, device: &Target) -> Result<Entry> {
        Ok(self.candidates(device)?.swap_remove(0))
    }
}

impl Entry {
    /// Reads the kernels.
    pub fn load(&self) -> Result<CodeObject> {
        CodeObject::parse(self.bytes.clone(), "")
    }
}
