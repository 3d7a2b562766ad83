//! Loaded code.

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use bytemuck::Pod;
use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use super::allocation::{Allocation, Owner};
use super::buffer::Buffer;
use super::context::Context;
use super::kernel::{Kernel, Signature};
use super::loaded::{Loaded, variables};
use crate::code::{Bytes, CodeObject, Container, Plain, demangle};
use crate::engine::{Error, Result};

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
    /// By their index in `object`.
    kernels: Mutex<FxHashMap<usize, Arc<Signature>>>,
}

impl Context {
    /// Loads a code object, an offload bundle, or the device code of an executable or library. `name` stands for it in
    /// errors. Atomics that the hardware would drop on private memory are given a check; `bytes` are not changed.
    ///
    /// # Safety
    /// Kernels are foreign code. The caller vouches that those of this module, with the arguments that the program
    /// gives them, touch only memory that their pointers were meant for, and write no bytes under an open guard through
    /// an address that has no proved bound. All else about a launch is checked.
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
        let units = entries
            .iter()
            .map(|entry| Ok(Unit { object: entry.load()?, loaded: Mutex::default(), kernels: Mutex::default() }));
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
        let known = unit.kernels.lock().get(&index).cloned();
        let signature = match known {
            Some(signature) => signature,
            None => {
                let (function, kernel) = loaded.kernel(&unit.object, index)?;
                let signature = Signature::new(&self.context, function, kernel);
                unit.kernels.lock().entry(index).or_insert(Arc::new(signature)).clone()
            }
        };
        Ok(Kernel::new(self.context.clone(), signature, loaded))
    }

    /// A `__device__` or `__constant__` variable, as a buffer like any other.
    pub fn variable<T: Pod>(&self, name: &str) -> Result<Buffer<T>> {
        let (unit, name) = self.find("variable", name, |object| variables(object).collect())?;
        let loaded = self.loaded(unit)?;
        let unreachable = || self.error(format_args!("the variable {} has no memory of its own", Plain(name)));
        let (addresses, region) = loaded.variable(name).ok_or_else(unreachable)?;
        let allocation = Allocation {
            context: self.context.clone(),
            region,
            base: addresses.start,
            size: addresses.end - addresses.start,
            owner: Owner::Module(loaded),
            host: None,
        };
        Buffer::<u8>::whole(allocation, (addresses.end - addresses.start) as usize).cast()
    }

    fn loaded(&self, unit: &Unit) -> Result<Arc<Loaded>> {
        let mut loaded = unit.loaded.lock();
        match &*loaded {
            Some(loaded) => Ok(loaded.clone()),
            None => Ok(loaded.insert(Arc::new(Loaded::new(&self.context, &unit.object, &self.file)?)).clone()),
        }
    }
}

impl fmt::Debug for Module {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Module").field(&self.file).finish()
    }
}
