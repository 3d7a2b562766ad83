//! One code object on a device, with its variables as regions.

use std::ffi::CString;
use std::fmt;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use rustc_hash::FxHashMap;

use super::context::Context;
use crate::backend::{self, Located};
use crate::code::{CodeObject, Format, Image, Plain};
use crate::engine::{self, Error, NOWHERE, Resource, Result, Variables};
use crate::hip::{self, Status};
use crate::isa::Backing;
use crate::patch;
use crate::plan::RegionId;

pub(super) struct Loaded {
    context: Context,
    file: String,
    handle: hip::Module,
    /// What the device was given, which differs from the file if atomics were rewritten.
    image: CodeObject,
    variables: Arc<Variables>,
    regions: FxHashMap<String, RegionId>,
}

fn error(file: &str, problem: impl fmt::Display) -> Error {
    Error::Module { file: file.to_owned(), problem: problem.to_string() }
}

/// The variables that the host can name. That leaves out the compiler's tag for the translation unit, and managed
/// variables, which lie elsewhere and are reached through a pointer.
pub(super) fn variables(object: &CodeObject) -> impl Iterator<Item = &str> {
    object.image().into_iter().flat_map(|image| {
        let is_managed = |name: &str| name.ends_with(".managed") || image.symbol(&format!("{name}.managed")).is_some();
        let names = image.variables().filter(|symbol| symbol.exported && symbol.size > 0).map(|symbol| symbol.name());
        names.filter(move |name| !name.is_empty() && !name.starts_with("__hip_cuid_") && !is_managed(name))
    })
}

impl Loaded {
    /// Loads `object`, which came from `file`, with a check before the atomics that need one.
    pub fn new(context: &Context, object: &CodeObject, file: &str) -> Result<Self> {
        if object.format() == Format::Bitcode || object.image().is_some_and(|image| !image.is_linked()) {
            return Err(error(file, "its device code is not linked yet; build it with `hipcc --genco`"));
        }
        let rewrite = patch::rewrite(object);
        if let Some(refusal) = rewrite.refused.first() {
            return Err(error(file, refusal));
        }
        let image =
            rewrite.image.map_or_else(|| Ok(object.clone()), |image| CodeObject::parse(image, object.file()))?;
        // SAFETY: the image is kept, and the caller of `Context::load` vouches for its kernels.
        let handle = context.gpu().call(|device| unsafe { device.load(&image) }).map_err(|error| match error {
            Error::Device(backend::Error::Call { call, status, detail }) => {
                let detail = if detail.is_empty() { file.to_owned() } else { format!("{file}: {detail}") };
                backend::Error::Call { call, status, detail }.into()
            }
            error => error,
        })?;
        let mut loaded = Self {
            context: context.clone(),
            file: file.to_owned(),
            handle,
            image,
            variables: Arc::default(),
            regions: FxHashMap::default(),
        };
        let mut found = loaded.find_variables(object)?;
        if let Some(image) = object.image() {
            loaded.place_hidden_variables(image, &mut found)?;
        }
        loaded.variables = Arc::new(found);
        Ok(loaded)
    }

    fn c_name(&self, name: &str) -> Result<CString> {
        CString::new(name).map_err(|_| error(&self.file, format_args!("the name {} holds a NUL", Plain(name))))
    }

    fn mirror_variable(&mut self, name: &str, addresses: Range<u64>) -> Result<()> {
        let engine = self.context.engine();
        let whole = Located { range: addresses.clone(), backing: Backing::Coarse };
        let region = engine.adopt(self.context.gpu().id, addresses, whole)?;
        engine.label(region, name);
        self.regions.insert(name.to_owned(), region);
        Ok(())
    }

    fn find_variables(&mut self, object: &CodeObject) -> Result<Variables> {
        let mut found = Variables::default();
        for name in variables(object) {
            let c_name = self.c_name(name)?;
            // SAFETY: the module is loaded.
            let addresses = match self.context.gpu().call(|device| unsafe { device.variable(self.handle, &c_name) }) {
                Err(Error::Device(error)) if error.status() == Some(Status::NOT_FOUND) => continue,
                addresses => addresses?,
            };
            // A second name for the same bytes has no buffer of its own. Accesses through it apply by address.
            let _ = self.mirror_variable(name, addresses.clone());
            found.insert(name.to_owned(), addresses);
        }
        Ok(found)
    }

    /// Gives made-up addresses to the variables that the host cannot name, since two streams may still share them.
    fn place_hidden_variables(&mut self, image: &Image, found: &mut Variables) -> Result<()> {
        static NEXT: AtomicU64 = AtomicU64::new(NOWHERE);
        for symbol in image.variables().filter(|symbol| !symbol.exported && !image.is_read_only(symbol.address)) {
            let size = symbol.size.min(image.size()).max(1);
            if !found.contains_key(symbol.name()) {
                // The gap keeps the end of one from being the start of the next.
                let start = NEXT.fetch_add(size + 1, Ordering::Relaxed);
                self.mirror_variable(symbol.name(), start..start + size)?;
                found.insert(symbol.name().to_owned(), start..start + size);
            }
        }
        Ok(())
    }

    /// Finds and analyses the kernel at `index` of `object`, which is what was loaded.
    pub fn kernel(&self, object: &CodeObject, index: usize) -> Result<(hip::Function, engine::Kernel)> {
        let name = self.c_name(&object.kernels()[index].name)?;
        // SAFETY: the module is loaded.
        let function = self.context.gpu().call(|device| unsafe { device.function(self.handle, &name) })?;
        Ok((function, engine::Kernel::new(object, index, self.variables.clone())))
    }

    /// The addresses and the region of a variable that has memory of its own.
    pub fn variable(&self, name: &str) -> Option<(Range<u64>, RegionId)> {
        let addresses = self.variables.get(name).filter(|addresses| addresses.start < NOWHERE)?;
        Some((addresses.clone(), *self.regions.get(name)?))
    }
}

impl Drop for Loaded {
    fn drop(&mut self) {
        let engine = self.context.engine();
        for &region in self.regions.values() {
            engine.destroy(region);
        }
        engine.release_when_idle(self.context.gpu(), Resource::Module(self.handle, self.image.clone()));
    }
}
