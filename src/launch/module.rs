//! Loaded code.

use std::ffi::CString;
use std::fmt;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use bytemuck::Pod;
use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use super::buffer::{Allocation, Owner};
use super::engine::{Facts, NOWHERE, Resource, Slot, Variables};
use super::kernel::Signature;
use super::{Buffer, Context, Error, Kernel, Result};
use crate::code::{Bytes, CodeObject, Container, Format, Image, Plain, demangle};
use crate::hip::{self, Status};
use crate::{backend, patch};

/// The kernels and variables of one file, for one device. They keep it loaded, so it need not outlive them.
pub struct Module {
    context: Context,
    file: String,
    /// One for each translation unit.
    units: Vec<Unit>,
}

struct Unit {
    object: CodeObject,
    /// Filled when a kernel or a variable is first asked for, since a library may have hundreds of units.
    loaded: Mutex<Option<Arc<Loaded>>>,
}

/// One code object on the device.
pub(super) struct Loaded {
    context: Context,
    handle: hip::Module,
    /// What the device was given, which differs from the file if atomics were rewritten.
    image: CodeObject,
    variables: Arc<Variables>,
    slots: FxHashMap<String, Slot>,
    kernels: Mutex<FxHashMap<usize, Arc<Signature>>>,
}

impl Context {
    /// Loads a code object, an offload bundle, or the device code of an executable or library. `name` stands for it in
    /// errors. Atomics that the hardware would drop on private memory are given a check; `bytes` are not changed.
    ///
    /// # Safety
    /// Kernels are foreign code. The caller vouches that those of this module, with the arguments that the program
    /// gives them, touch only memory that their pointers were meant for. All else about a launch is checked.
    pub unsafe fn load(&self, bytes: impl Into<Bytes>, name: &str) -> Result<Module> {
        Module::new(self, &Container::new(bytes, name)?)
    }

    /// Like [`load`](Self::load), from a file.
    ///
    /// # Safety
    /// As for [`load`](Self::load).
    pub unsafe fn load_file(&self, path: impl AsRef<Path>) -> Result<Module> {
        Module::new(self, &Container::open(path)?)
    }
}

/// Whether `wanted` is the symbol's name in the source, with or without its template and function parameters.
fn has_source_name(symbol: &str, wanted: &str) -> bool {
    let whole = demangle(symbol);
    let declared = whole.strip_prefix("void ").unwrap_or(&whole);
    whole == wanted || declared.strip_prefix(wanted).is_some_and(|rest| rest.is_empty() || rest.starts_with(['(', '<']))
}

impl Module {
    fn new(context: &Context, container: &Container) -> Result<Self> {
        let entries = container.select(&context.device().target())?;
        let units = entries.iter().map(|entry| Ok(Unit { object: entry.load()?, loaded: Mutex::new(None) }));
        let units = units.collect::<Result<_>>()?;
        let module = Self { context: context.clone(), file: Plain(container.name()).to_string(), units };
        if let [only] = &module.units[..] {
            module.loaded(only)?;
        }
        Ok(module)
    }

    fn error(&self, problem: impl fmt::Display) -> Error {
        Error::Module { file: self.file.clone(), problem: problem.to_string() }
    }

    fn c_name(&self, name: &str) -> Result<CString> {
        CString::new(name).map_err(|_| self.error(format_args!("the name {} holds a NUL", Plain(name))))
    }

    /// The mangled names of its kernels.
    pub fn kernel_names(&self) -> impl Iterator<Item = &str> {
        self.units.iter().flat_map(|unit| unit.object.kernels()).map(|kernel| &*kernel.name)
    }

    /// The one symbol that is called `wanted`, mangled or in the source, and the first unit that has it.
    fn find<'a>(
        &'a self,
        what: &str,
        wanted: &str,
        symbols: impl Fn(&'a CodeObject) -> Vec<&'a str>,
    ) -> Result<(&'a Unit, &'a str)> {
        let all = self.units.iter().flat_map(|unit| symbols(&unit.object).into_iter().map(move |name| (unit, name)));
        let all: Vec<_> = all.collect();
        let exact = all.iter().find(|(_, name)| *name == wanted);
        let found: Vec<_> = exact.map_or_else(
            || all.iter().filter(|(_, name)| has_source_name(name, wanted)).collect(),
            |found| vec![found],
        );
        let list = |names: &mut dyn ExactSizeIterator<Item = &str>| {
            let shown: Vec<_> = names.take(8).map(|name| Plain(&demangle(name)).to_string()).collect();
            let more = if names.len() == 0 { String::new() } else { format!(" and {} more", names.len()) };
            if shown.is_empty() { "none".to_owned() } else { shown.join(", ") + &more }
        };
        match found[..] {
            [&first, ..] if found.iter().all(|(_, name)| *name == first.1) => Ok(first),
            [] => Err(self.error(format_args!(
                "no {what} is called {}; it has {}",
                Plain(wanted),
                list(&mut all.iter().map(|(_, name)| *name))
            ))),
            _ => Err(self.error(format_args!(
                "{} may mean {}",
                Plain(wanted),
                list(&mut found.iter().map(|(_, name)| *name))
            ))),
        }
    }

    /// The kernel with this mangled name, or the only one with this name in the source. It is analysed the first time.
    pub fn kernel(&self, name: &str) -> Result<Kernel> {
        let exact = |name| self.units.iter().find_map(|unit| Some((unit, unit.object.kernel_index(name)?)));
        let (unit, index) = match exact(name) {
            Some(found) => found,
            None => {
                let (_, mangled) =
                    self.find("kernel", name, |object| object.kernels().iter().map(|kernel| &*kernel.name).collect())?;
                exact(mangled).expect("the name came from a unit")
            }
        };
        let loaded = self.loaded(unit)?;
        let known = loaded.kernels.lock().get(&index).cloned();
        let signature = match known {
            Some(signature) => signature,
            None => {
                let (name, link) = (self.c_name(&unit.object.kernels()[index].name)?, &self.context.engine().link);
                // SAFETY: the module is loaded.
                let function = link.call(|device| unsafe { device.function(loaded.handle, &name) })?;
                let signature =
                    Signature::new(&self.context, function, Facts::new(&unit.object, index, loaded.variables.clone()));
                loaded.kernels.lock().entry(index).or_insert(Arc::new(signature)).clone()
            }
        };
        Ok(Kernel::new(self.context.clone(), signature, loaded))
    }

    /// A `__device__` or `__constant__` variable, as a buffer like any other.
    pub fn variable<T: Pod>(&self, name: &str) -> Result<Buffer<T>> {
        let (unit, name) = self.find("variable", name, |object| variables(object).collect())?;
        let loaded = self.loaded(unit)?;
        let unreachable = || self.error(format_args!("the variable {} has no memory of its own", Plain(name)));
        let addresses = loaded.variables.get(name).filter(|addresses| addresses.start < NOWHERE).cloned();
        let (addresses, &slot) = addresses.zip(loaded.slots.get(name)).ok_or_else(unreachable)?;
        let allocation =
            Allocation { context: self.context.clone(), slot, base: addresses.start, owner: Owner::Module(loaded) };
        Buffer::<u8>::whole(allocation, (addresses.end - addresses.start) as usize).cast()
    }

    fn loaded(&self, unit: &Unit) -> Result<Arc<Loaded>> {
        let mut loaded = unit.loaded.lock();
        match &*loaded {
            Some(loaded) => Ok(loaded.clone()),
            None => Ok(loaded.insert(Arc::new(self.load(&unit.object)?)).clone()),
        }
    }

    fn load(&self, object: &CodeObject) -> Result<Loaded> {
        if object.format() == Format::Bitcode || object.image().is_some_and(|image| !image.is_linked()) {
            return Err(self.error("its device code is not linked yet; build it with `hipcc --genco`"));
        }
        let rewrite = patch::rewrite(object);
        if let Some(refusal) = rewrite.refused.first() {
            return Err(self.error(refusal));
        }
        let image =
            rewrite.image.map_or_else(|| Ok(object.clone()), |image| CodeObject::parse(image, object.file()))?;
        let link = &self.context.engine().link;
        // SAFETY: `Loaded` keeps the image, and the caller of `Context::load` vouches for its kernels.
        let handle = link.call(|device| unsafe { device.load(&image) }).map_err(|error| match error {
            Error::Device(backend::Error::Call { call, status, detail }) => {
                let detail = if detail.is_empty() { self.file.clone() } else { format!("{}: {detail}", self.file) };
                backend::Error::Call { call, status, detail }.into()
            }
            error => error,
        })?;
        let (variables, slots, kernels) = Default::default();
        let mut loaded = Loaded { context: self.context.clone(), handle, image, variables, slots, kernels };
        let mut found = Variables::default();
        for name in self::variables(object) {
            let c_name = self.c_name(name)?;
            // SAFETY: the module is loaded.
            let addresses = match link.call(|device| unsafe { device.variable(handle, &c_name) }) {
                Err(Error::Device(error)) if error.status() == Some(Status::NOT_FOUND) => continue,
                addresses => addresses?,
            };
            // A second name for the same bytes has no buffer of its own. Accesses through it apply by address.
            if let Ok(slot) = self.context.adopt_variable(name, addresses.clone()) {
                loaded.slots.insert(name.to_owned(), slot);
            }
            found.insert(name.to_owned(), addresses);
        }
        if let Some(image) = object.image() {
            loaded.place_hidden_variables(image, &mut found)?;
        }
        loaded.variables = Arc::new(found);
        Ok(loaded)
    }
}

/// The variables that the host can name. That leaves out the compiler's tag for the translation unit, and managed
/// variables, which lie elsewhere and are reached through a pointer.
fn variables(object: &CodeObject) -> impl Iterator<Item = &str> {
    object.image().into_iter().flat_map(|image| {
        let is_managed = |name: &str| name.ends_with(".managed") || image.symbol(&format!("{name}.managed")).is_some();
        let names = image.variables().filter(|symbol| symbol.exported && symbol.size > 0).map(|symbol| symbol.name());
        names.filter(move |name| !name.is_empty() && !name.starts_with("__hip_cuid_") && !is_managed(name))
    })
}

impl Loaded {
    /// Gives made-up addresses to the variables that the host cannot name, since two streams may still share them.
    fn place_hidden_variables(&mut self, image: &Image, found: &mut Variables) -> Result<()> {
        static NEXT: AtomicU64 = AtomicU64::new(NOWHERE);
        for symbol in image.variables().filter(|symbol| !symbol.exported && !image.is_read_only(symbol.address)) {
            let (name, size) = (symbol.name(), symbol.size.min(image.size()).max(1));
            if !found.contains_key(name) {
                let start = NEXT.fetch_add(size + 2 * 256, Ordering::Relaxed);
                self.slots.insert(name.to_owned(), self.context.adopt_variable(name, start..start + size)?);
                found.insert(name.to_owned(), start..start + size);
            }
        }
        Ok(())
    }
}

impl Drop for Loaded {
    fn drop(&mut self) {
        self.slots.values().for_each(|&slot| self.context.engine().destroy(slot));
        self.context.engine().release_when_idle(Resource::Module(self.handle, self.image.clone()));
    }
}

impl fmt::Debug for Module {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Module").field(&self.file).finish()
    }
}
