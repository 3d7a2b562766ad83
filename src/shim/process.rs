//! The engine of this process, from the first call that uses a device, through `fork`, to exit.

use std::cell::Cell;
use std::mem::ManuallyDrop;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, Once, OnceLock, PoisonError};

use super::config::CONFIG;
use super::journal::{self, Journal};
use super::refusals::Refusals;
use super::registry::{self, Registry};
use super::routes::{self, Survey};
use super::system::{loaded, runtime, thread};
use super::{checker, pool};
use crate::backend::{Device, LastError, Rocm};
use crate::engine::{Checker, Engine, Frozen, Options};
use crate::plan::Pool;
use crate::report::Mode;

/// The major versions of HIP whose behaviour is modelled.
const KNOWN_VERSIONS: std::ops::RangeInclusive<u32> = 5..=7;

static ENGINE: OnceLock<Arc<Engine>> = OnceLock::new();
static STARTED: AtomicBool = AtomicBool::new(false);
static IS_OFF: AtomicBool = AtomicBool::new(false);
static HAS_HAD_BUFFERS: AtomicBool = AtomicBool::new(false);
static SURVEY: LazyLock<Mutex<Survey>> = LazyLock::new(Mutex::default);
/// Why some work may go unseen.
static UNSEEN: OnceLock<String> = OnceLock::new();
static LOADED: Once = Once::new();

/// Comes before the shim's first lock is taken.
#[inline]
pub fn load() {
    // SAFETY: the handlers are functions of this library, which is never unloaded.
    LOADED.call_once(|| _ = unsafe { libc::pthread_atfork(Some(before_fork), Some(in_parent), Some(in_child)) });
}

/// Comes before any call that uses a device. The engine has none if the runtime gave no answer or is not known.
#[inline]
pub fn start() -> &'static Arc<Engine> {
    match ENGINE.get() {
        Some(engine) if has_started() => engine,
        _ => start_now(),
    }
}

pub fn has_started() -> bool {
    STARTED.load(Ordering::Acquire)
}

/// The engine, if it has been started.
pub fn started() -> Option<&'static Engine> {
    ENGINE.get().map(|engine| &**engine)
}

#[cold]
fn start_now() -> &'static Arc<Engine> {
    load();
    let devices = count_devices();
    // Made outside `get_or_init`: another thread may hold the loader's lock, and come here from a constructor.
    let made = ENGINE.get().is_none().then(|| new_engine(*devices.as_ref().unwrap_or(&0)));
    let engine = ENGINE.get_or_init(|| Arc::new(made.expect("there was no engine")));
    let is_modelled = engine.gpu(0).is_some_and(|gpu| gpu.setup_cost().1);
    let mut journal = journal::lock();
    if has_started() {
        return engine;
    }
    journal.is_modelled = is_modelled;
    journal.open();
    let is_asked = (CONFIG.mode == Mode::Off).then(|| "HIPSKIP_MODE is off".to_owned());
    if let Some(reason) = is_asked.or(CONFIG.mistakes.first().cloned()).or(devices.err()) {
        IS_OFF.store(true, Ordering::Release);
        journal.note_off(&reason);
    }
    STARTED.store(true, Ordering::Release);
    drop(journal);
    if registry::lock().has_managed_variables {
        engine.add_managed_variable();
    }
    expect_paging(engine);
    engine
}

/// If memory is likely to be paged, it has work checked from the start.
fn expect_paging(engine: &Engine) {
    let imports_malloc =
        || loaded::find_map(|object| object.imports().any(|name| name == c"hipskip_malloc").then_some(()));
    if CONFIG.mode == Mode::Skip && (CONFIG.managed || imports_malloc().is_some()) {
        // A failure would come up again at the first allocation.
        let _ = engine.watch_for_paging();
    }
}

/// The number of devices, or what keeps the shim from using any.
fn count_devices() -> Result<u32, String> {
    let Some(platform) = runtime::platform() else {
        runtime::clear_error();
        return Err("the runtime found no device".into());
    };
    if !KNOWN_VERSIONS.contains(&platform.major) {
        return Err(format!("HIP {} is not a version that this hipskip knows", platform.major));
    }
    Ok(platform.devices.len() as u32)
}

fn new_engine(devices: u32) -> Engine {
    let put_back = |status| thread::with(|thread| thread.displaced_error.set(Some(status)));
    let last_error = LastError { peek: runtime::peek_at_error, put_back };
    let open = |index| {
        // SAFETY: these are the loaded runtime's functions.
        let opened = unsafe { Rocm::from_table(runtime::function, index) };
        opened
            .map(|device| Arc::new(device.keeping(last_error)) as Arc<dyn Device>)
            .inspect_err(|_| runtime::clear_error())
    };
    let backends: Vec<_> = (0..devices).map(open).collect();
    let simulator = checker::simulator();
    let options = Options {
        journal: Some(&journal::ForEngine),
        checker: simulator.map(|simulator| simulator as &dyn Checker),
        hears_allocations: true,
        predict: CONFIG.verify && simulator.is_some(),
        verify: CONFIG.verify,
        explain: CONFIG.explains_everything(),
        observe: CONFIG.mode == Mode::Observe,
        // Those who observe want to see every skip that there is, whatever it would gain here.
        states_costs: CONFIG.states_costs || CONFIG.mode == Mode::Observe,
    };
    Engine::new(backends, options)
}

/// Whether every copy of the program's own is forwarded.
#[inline]
pub fn is_off() -> bool {
    IS_OFF.load(Ordering::Acquire)
}

/// Forwards every copy from now on.
pub fn turn_off(reason: &str) {
    IS_OFF.store(true, Ordering::Release);
    journal::lock().note_off(reason);
}

/// Comes before a buffer is made. From then on it matters whether every launch is seen.
pub fn use_buffers() {
    if !HAS_HAD_BUFFERS.swap(true, Ordering::AcqRel) {
        start().assume_gates();
        tell_unseen();
    }
}

#[inline]
pub fn has_had_buffers() -> bool {
    HAS_HAD_BUFFERS.load(Ordering::Acquire)
}

/// Something can use device memory, or queue work, without the shim seeing it. The program's own copies are confirmed
/// as before, and buffers turn eager.
pub fn lose_sight(reason: &str) {
    load();
    if UNSEEN.set(reason.to_owned()).is_ok() {
        tell_unseen();
    }
}

/// Why some work may go unseen, if it may.
pub fn unseen() -> Option<&'static str> {
    UNSEEN.get().map(String::as_str)
}

fn tell_unseen() {
    if let Some((engine, reason)) = started().zip(unseen()).filter(|_| has_had_buffers()) {
        journal::lock().eager = Some(reason.to_owned());
        if let Err(error) = engine.lose_sight(reason) {
            Refusals::add("the buffers could not be made eager", &error.to_string());
        }
    }
}

/// Looks at the objects that were loaded since the last look.
pub fn check_routes() {
    if routes::survey_is_due() {
        let (obstacle, done) = survey().look();
        if let Some(reason) = obstacle {
            lose_sight(&reason);
        }
        done();
    }
}

fn survey() -> MutexGuard<'static, Survey> {
    SURVEY.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Every lock that a child needs, in the order in which they are taken.
struct HeldOverFork {
    _survey: MutexGuard<'static, Survey>,
    _registry: MutexGuard<'static, Registry>,
    _pool: MutexGuard<'static, Pool>,
    _engine: Option<Frozen<'static>>,
    journal: MutexGuard<'static, Journal>,
}

thread_local! {
    static HELD_OVER_FORK: Cell<Option<ManuallyDrop<HeldOverFork>>> = const { Cell::new(None) };
}

extern "C" fn before_fork() {
    let held = HeldOverFork {
        _survey: survey(),
        _registry: registry::lock(),
        _pool: pool::lock(),
        _engine: started().map(Engine::freeze),
        journal: journal::lock(),
    };
    HELD_OVER_FORK.set(Some(ManuallyDrop::new(held)));
}

extern "C" fn in_parent() {
    drop(HELD_OVER_FORK.take().map(ManuallyDrop::into_inner));
}

extern "C" fn in_child() {
    if let Some(mut held) = HELD_OVER_FORK.take().map(ManuallyDrop::into_inner) {
        held.journal.restart();

        STARTED.store(false, Ordering::Release);
    }
}

/// Runs after the program's exit handlers and static destructors, which may still copy.
#[used]
#[unsafe(link_section = ".fini_array")]
static AT_EXIT: extern "C" fn() = at_exit;

extern "C" fn at_exit() {
    if LOADED.is_completed() {
        // A panic has been reported by its hook, and there is nothing left to do about it.
        let _ = std::panic::catch_unwind(finish);
    }
}

fn finish() {
    if let Some(engine) = started().filter(|_| has_started()) {
        let gpus = (0..).map_while(|device| engine.gpu(device));
        let setup = gpus.map(|gpu| gpu.setup_cost().0).sum();
        journal::lock().charge_setup(setup);
    } else {
        // All of the program's calls may have gone past the shim.
        let mut journal = journal::lock();
        let Some(reason) = routes::bypass().filter(|_| journal.is_original() && routes::runtime_is_loaded()) else {
            return;
        };
        journal.open();
        journal.note_off(&reason);
    }
    journal::close();
}
