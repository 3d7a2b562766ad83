//! The device code that the program has registered or loaded. Nothing is parsed or analysed until it is asked for.

use std::ffi::{CStr, c_void};
use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use rustc_hash::FxHashMap;

use super::waiting::{Waiting, waiting};
use crate::analysis::{Effects, FootprintCache, Metadata};
use crate::code::{self, Bundle, CodeObject, Container, Format, Target};
use crate::launch::ForeignKernel;
use crate::shim::system::runtime;
use crate::sim::standin;

/// A fat binary or a module.
#[derive(Debug)]
pub struct Binary {
    pub id: u64,
    /// The address of a fat binary's bundle. The program keeps it until it unregisters it.
    image: u64,
    container: OnceLock<code::Result<Container>>,
    objects: Mutex<Vec<(Target, Vec<CodeObject>)>>,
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

fn unique() -> u64 {
    static LAST: AtomicU64 = AtomicU64::new(0);
    LAST.fetch_add(1, Ordering::Relaxed) + 1
}

impl Binary {
    /// # Safety
    /// `image` is a bundle that outlives every use of the result.
    pub unsafe fn fat(image: u64) -> Self {
        let registration = Mutex::new(Registration::Held(Vec::new()));
        Self { id: unique(), image, container: OnceLock::new(), objects: Mutex::default(), registration }
    }

    pub fn module(container: code::Result<Container>) -> Self {
        let registration = Mutex::new(Registration::Held(Vec::new()));
        Self { id: unique(), image: 0, container: container.into(), objects: Mutex::default(), registration }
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

    /// Each code object that the runtime might run on `device`, or none if any cannot be read.
    pub fn objects(&self, device: u32) -> Vec<CodeObject> {
        let Some(target) = target_of(device) else { return Vec::new() };
        let mut known = self.objects.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, objects)) = known.iter().find(|(known, _)| *known == target) {
            return objects.clone();
        }
        let objects = self.bundle().ok().and_then(|bundle| load_candidates(bundle, &target).ok()).unwrap_or_default();
        known.push((target, objects.clone()));
        objects
    }
}

pub fn target_of(device: u32) -> Option<Target> {
    runtime::known_platform()?.devices.get(device as usize)?.target
}

/// Runtimes differ in which machine code they prefer, and in whether they heed the variable that forces SPIR-V. The
/// simulator does heed it, and takes the machine code for what its compiler would have made.
fn load_candidates(bundle: &Bundle, target: &Target) -> code::Result<Vec<CodeObject>> {
    let mut entries = bundle.candidates(target)?;
    let has = |format| entries.iter().any(|entry| entry.format == format);
    let forced = has(Format::Spirv) && std::env::var_os("HIP_FORCE_SPIRV_CODEOBJECT").is_some_and(|value| value != "0");
    let best = if forced && standin::is_active() { Format::Spirv } else { entries[0].format };
    entries.retain(|entry| entry.format == best || (forced && entry.format == Format::Spirv));
    entries.iter().map(code::Entry::load).collect()
}

/// What a host stub, a `hipFunction_t` or a variable's host address names.
#[derive(Clone, Debug)]
pub struct Symbol {
    pub binary: Arc<Binary>,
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

/// A kernel on one device.
#[derive(Debug)]
pub struct Kernel {
    pub name: Arc<str>,
    pub binary: Arc<Binary>,
    pub device: u32,
    /// It has no atomic that can be dropped, or has been warned about.
    pub atomics_settled: AtomicBool,
    /// The C API's view of it.
    pub foreign: OnceLock<ForeignKernel>,
    code: OnceLock<Option<Code>>,
}

/// What a kernel's code objects say of it.
#[derive(Debug)]
pub struct Code {
    /// Where each explicit argument lies. All variants agree.
    pub arguments: Vec<Range<usize>>,
    pub size: usize,
    /// The kernel in each object that might run. There is at least one.
    pub variants: Vec<Variant>,
}

#[derive(Debug)]
pub struct Variant {
    pub object: CodeObject,
    pub index: usize,
    effects: OnceLock<Effects>,
    waits: OnceLock<Waiting>,
    pub footprints: Mutex<FootprintCache>,
}

impl Code {
    /// The bytes of the arguments that its footprint depends on, if it has been analysed and needs no pointer table.
    #[inline]
    pub fn relevant_bytes(&self) -> Option<&[u8]> {
        let [variant] = self.variants.as_slice() else { return None };
        variant.effects.get().filter(|effects| effects.unknown_writes.is_none()).map(Effects::relevant_bytes)
    }
}

impl Variant {
    pub fn kernel(&self) -> &code::Kernel {
        &self.object.kernels()[self.index]
    }

    pub fn effects(&self) -> &Effects {
        self.effects.get_or_init(|| Effects::of(&self.object, self.kernel(), Metadata::Use))
    }

    /// Whether it may run until something else writes to memory.
    pub fn waiting(&self) -> Waiting {
        *self.waits.get_or_init(|| waiting(&self.object, self.kernel()))
    }

    fn arguments(&self) -> Vec<Range<usize>> {
        self.kernel().args.iter().map(|arg| arg.offset as usize..(arg.offset + arg.size) as usize).collect()
    }
}

impl Kernel {
    #[inline]
    pub fn code(&self) -> Option<&Code> {
        self.code.get_or_init(|| self.read()).as_ref()
    }

    fn read(&self) -> Option<Code> {
        let variant = |object: CodeObject| {
            let index = object.kernel_index(&self.name)?;
            Some(Variant {
                object,
                index,
                effects: OnceLock::new(),
                waits: OnceLock::new(),
                footprints: Mutex::default(),
            })
        };
        let variants: Vec<_> = self.binary.objects(self.device).into_iter().map(variant).collect::<Option<_>>()?;
        let (arguments, size) = (variants.first()?.arguments(), variants[0].kernel().explicit_size() as usize);
        variants.iter().all(|variant| variant.arguments() == arguments).then_some(Code { arguments, size, variants })
    }
}

#[derive(Debug)]
struct Loaded {
    binary: Arc<Binary>,
    symbols: Vec<u64>,
    /// The device ranges of a module's variables that the program has asked for.
    variables: Vec<Range<u64>>,
    /// The runtime has not been told of it yet.
    held: bool,
}

#[derive(Debug, Default)]
pub struct Registry {
    /// By the handle that the program has.
    binaries: FxHashMap<u64, Loaded>,
    symbols: FxHashMap<u64, Symbol>,
    /// The kernels that have been launched, by handle and device.
    pub kernels: FxHashMap<(u64, u32), Arc<Kernel>>,
    /// Where the variables that have been named are, by host address and device.
    pub variables: FxHashMap<(u64, u32), Range<u64>>,
    /// Where a binary's code object is loaded, by its ID and device.
    pub bases: FxHashMap<(u64, u32), u64>,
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

    /// Adds a symbol of the binary `handle`, and says whether it is new. As in the runtime, the first to name it wins.
    pub fn add_symbol(&mut self, handle: u64, address: u64, symbol: Symbol) -> bool {
        let Some(loaded) = self.binaries.get_mut(&handle).filter(|_| !self.symbols.contains_key(&address)) else {
            return false;
        };
        loaded.symbols.push(address);
        self.symbols.insert(address, symbol);
        true
    }

    pub fn add_module_variable(&mut self, handle: u64, range: Range<u64>) {
        self.binaries.get_mut(&handle).into_iter().for_each(|loaded| loaded.variables.push(range.clone()));
    }

    pub fn symbol(&self, address: u64) -> Option<&Symbol> {
        self.symbols.get(&address)
    }

    /// The binary of the symbol at `address`, if it is still held back.
    pub fn held_by(&self, address: u64) -> Option<Arc<Binary>> {
        let loaded = self.binaries.get(&Self::handle_of(&self.symbol(address)?.binary))?;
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

    /// The kernel that `handle` names. Its binary must have been released.
    pub fn prepare(&mut self, handle: u64, device: u32) -> Option<Arc<Kernel>> {
        let symbol = self.symbols.get(&handle).filter(|symbol| symbol.variable.is_none())?;
        let kernel = self.kernels.entry((handle, device)).or_insert_with(|| {
            let (name, binary) = (symbol.name.to_string_lossy().into(), symbol.binary.clone());
            Arc::new(Kernel {
                name,
                binary,
                device,
                atomics_settled: false.into(),
                foreign: OnceLock::new(),
                code: OnceLock::new(),
            })
        });
        Some(kernel.clone())
    }

    /// Removes a binary, and gives the device ranges of its variables.
    pub fn remove(&mut self, handle: u64) -> Option<(Arc<Binary>, Vec<Range<u64>>)> {
        let Loaded { binary, symbols, mut variables, held } = self.binaries.remove(&handle)?;
        let devices = runtime::known_platform().filter(|_| !held).map_or(0, |platform| platform.devices.len() as u32);
        for address in symbols {
            self.symbols.remove(&address);
            for device in 0..devices {
                self.kernels.remove(&(address, device));
                variables.extend(self.variables.remove(&(address, device)));
            }
        }
        for device in 0..devices {
            self.bases.remove(&(binary.id, device));
        }
        Some((binary, variables))
    }

    /// After a reset, the runtime may give the handles of a module's functions to others, and load code elsewhere.
    pub fn reset(&mut self, device: u32) {
        self.symbols.retain(|_, symbol| symbol.binary.image != 0);
        self.kernels.retain(|_, kernel| kernel.binary.image != 0);
        self.binaries.values_mut().for_each(|loaded| loaded.variables.clear());
        self.variables.retain(|key, _| key.1 != device);
        self.bases.retain(|key, _| key.1 != device);
    }
}
