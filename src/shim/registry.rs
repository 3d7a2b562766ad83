//! The device code that the program has registered or loaded. Nothing is parsed or analysed until it is asked for.

use std::ffi::{CStr, c_void};
use std::ops::Range;
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, OnceLock, PoisonError};

use rustc_hash::FxHashMap;

use super::system::runtime;
use crate::code::{self, Bundle, CodeObject, Container, Format, Target};
use crate::engine::Kernel;
use crate::plan::DeviceId;

static REGISTRY: LazyLock<Mutex<Registry>> = LazyLock::new(Mutex::default);

/// The process's registry. Its lock is never held during another call.
pub fn lock() -> MutexGuard<'static, Registry> {
    REGISTRY.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A fat binary or a module.
#[derive(Debug)]
pub struct Binary {
    /// The address of a fat binary's bundle. The program keeps it until it unregisters it.
    image: u64,
    container: OnceLock<code::Result<Container>>,
    objects: Mutex<Vec<(Target, Option<CodeObject>)>>,
    pub registration: Mutex<Registration>,
}

/// What the runtime has been told of a binary.
#[derive(Debug)]
pub enum Registration {
    /// Nothing yet. These symbols wait for it.
    Held(Vec<(u64, Symbol)>),
    /// All, and this is its handle. It may go on reading the image that it was given.
    Made { handle: u64, _kept: Box<dyn std::any::Any + Send> },
}

impl Binary {
    /// # Safety
    /// `image` is a bundle that outlives every use of the result.
    pub unsafe fn fat(image: u64) -> Self {
        let registration = Mutex::new(Registration::Held(Vec::new()));
        Self { image, container: OnceLock::new(), objects: Mutex::default(), registration }
    }

    pub fn module(container: code::Result<Container>) -> Self {
        let registration = Mutex::new(Registration::Held(Vec::new()));
        Self { image: 0, container: container.into(), objects: Mutex::default(), registration }
    }

    pub fn image(&self) -> u64 {
        self.image
    }

    /// The bundle that the runtime reads: the first.
    pub fn bundle(&self) -> Result<&Bundle, &code::Error> {
        // SAFETY: a module has its container from the start, and a fat binary the promise of `fat`.
        let read = || unsafe { Container::borrow_image(self.image as *const c_void, "a fat binary") };
        self.container.get_or_init(read).as_ref().map(|container| &container.bundles()[0])
    }

    /// The code object that the runtime will run on `device`, if it can be read and there is no doubt which it is.
    fn object(&self, device: DeviceId) -> Option<CodeObject> {
        let target = runtime::device(device)?.target?;
        let mut known = self.objects.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, object)) = known.iter().find(|(known, _)| *known == target) {
            return object.clone();
        }
        let object = self.bundle().ok().and_then(|bundle| only_candidate(bundle, &target));
        known.push((target, object.clone()));
        object
    }
}

/// Runtimes differ in which machine code they prefer, and in whether they heed the variable that forces SPIR-V.
fn only_candidate(bundle: &Bundle, target: &Target) -> Option<CodeObject> {
    let mut entries = bundle.candidates(target).ok()?;
    let best = entries.first()?.format;
    let is_forced = std::env::var_os("HIP_FORCE_SPIRV_CODEOBJECT").is_some_and(|value| value != "0");
    entries.retain(|entry| entry.format == best || is_forced && entry.format == Format::Spirv);
    let [only] = &entries[..] else { return None };
    only.load().ok()
}

/// What a host stub, a `hipFunction_t` or a variable's host address names.
#[derive(Clone, Debug)]
pub struct Symbol {
    pub binary: Arc<Binary>,
    /// The handle that the program has for the binary.
    pub owner: u64,
    pub name: Arc<CStr>,
    pub variable: Option<Variable>,
}

/// The rest of what `__hipRegisterVar` takes.
#[derive(Clone, Copy, Debug)]
pub struct Variable {
    pub external: i32,
    pub size: u64,
    pub constant: i32,
    pub global: i32,
}

/// The analysis of the program's kernel `handle` on `device`. `None` if its code is not known.
pub fn kernel(handle: u64, device: DeviceId) -> Option<Arc<Kernel>> {
    let registry = lock();
    if let Some(known) = registry.kernels.get(&(handle, device)) {
        return known.clone();
    }
    let symbol = registry.symbol(handle).filter(|symbol| symbol.variable.is_none())?.clone();
    drop(registry);
    // Variables are plain memory, so accesses to them can be left out.
    let analyse = |object: CodeObject| {
        Some(Kernel::new(&object, object.kernel_index(symbol.name.to_str().ok()?)?, Arc::default()))
    };
    let kernel = symbol.binary.object(device).and_then(analyse).map(Arc::new);
    lock().kernels.entry((handle, device)).or_insert(kernel).clone()
}

#[derive(Debug)]
struct Loaded {
    binary: Arc<Binary>,
    symbols: Vec<u64>,
    /// The addresses of a module's variables that the program has asked for.
    variables: Vec<u64>,
    /// The runtime has not been told of it yet.
    held: bool,
}

#[derive(Debug, Default)]
pub struct Registry {
    /// By the handle that the program has.
    binaries: FxHashMap<u64, Loaded>,
    symbols: FxHashMap<u64, Symbol>,
    /// The kernels that have been analysed, by handle and device.
    kernels: FxHashMap<(u64, DeviceId), Option<Arc<Kernel>>>,
    /// Where the variables that have been named are, by host address and device.
    pub variables: FxHashMap<(u64, DeviceId), Range<u64>>,
    pub has_managed_variables: bool,
    /// A launch was captured whose node does not give its whole shape.
    pub has_inexact_nodes: bool,
    /// Some callers reach the runtime unseen, so it has to know every binary at once.
    pub holds_nothing: bool,
}

impl Registry {
    pub fn add_binary(&mut self, handle: u64, binary: Arc<Binary>, held: bool) {
        self.binaries.insert(handle, Loaded { binary, symbols: Vec::new(), variables: Vec::new(), held });
    }

    pub fn binary(&self, handle: u64) -> Option<&Arc<Binary>> {
        self.binaries.get(&handle).map(|loaded| &loaded.binary)
    }

    /// The handle that the program has for a fat binary.
    pub fn handle_of(binary: &Arc<Binary>) -> u64 {
        Arc::as_ptr(binary) as u64
    }

    /// Adds a symbol of a binary, and says whether it is new. As in the runtime, the first to name it wins.
    pub fn add_symbol(&mut self, address: u64, symbol: Symbol) -> bool {
        let Some(loaded) = self.binaries.get_mut(&symbol.owner).filter(|_| !self.symbols.contains_key(&address)) else {
            return false;
        };
        loaded.symbols.push(address);
        self.symbols.insert(address, symbol);
        true
    }

    /// Makes `alias` another handle for the symbol at `address`.
    pub fn add_alias(&mut self, address: u64, alias: u64) {
        if let Some(symbol) = self.symbols.get(&address).cloned() {
            self.add_symbol(alias, symbol);
        }
    }

    pub fn add_module_variable(&mut self, handle: u64, address: u64) {
        if let Some(loaded) = self.binaries.get_mut(&handle).filter(|loaded| !loaded.variables.contains(&address)) {
            loaded.variables.push(address);
        }
    }

    pub fn symbol(&self, address: u64) -> Option<&Symbol> {
        self.symbols.get(&address)
    }

    /// The binary of the symbol at `address`, if it is still held back.
    pub fn held_by(&self, address: u64) -> Option<Arc<Binary>> {
        let loaded = self.binaries.get(&self.symbol(address)?.owner)?;
        loaded.held.then(|| loaded.binary.clone())
    }

    pub fn all_held(&self) -> Vec<Arc<Binary>> {
        self.binaries.values().filter(|loaded| loaded.held).map(|loaded| loaded.binary.clone()).collect()
    }

    pub fn released(&mut self, binary: &Arc<Binary>) {
        if let Some(loaded) = self.binaries.get_mut(&Self::handle_of(binary)) {
            loaded.held = false;
        }
    }

    /// Removes a binary, and gives the addresses of its variables.
    pub fn remove(&mut self, handle: u64) -> Option<(Arc<Binary>, Vec<u64>)> {
        let Loaded { binary, symbols, mut variables, held } = self.binaries.remove(&handle)?;
        let devices = runtime::known_platform().filter(|_| !held).map_or(0, |platform| platform.devices.len() as u32);
        for address in symbols {
            self.symbols.remove(&address);
            for device in 0..devices {
                self.kernels.remove(&(address, device));
                variables.extend(self.variables.remove(&(address, device)).map(|range| range.start));
            }
        }
        Some((binary, variables))
    }

    /// After a reset, the runtime may give the handles of a module's functions to others, and load code elsewhere.
    pub fn reset(&mut self, device: DeviceId) {
        self.symbols.retain(|_, symbol| symbol.binary.image != 0);
        self.kernels.retain(|(handle, _), _| self.symbols.contains_key(handle));
        for loaded in self.binaries.values_mut() {
            loaded.variables.clear();
        }
        self.variables.retain(|(_, owner), _| *owner != device);
    }
}
