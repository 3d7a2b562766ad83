//! The life of the process's one simulator: its start, `fork` and exit.

use std::cell::Cell;
use std::mem::ManuallyDrop;
// Unlike those of `parking_lot`, these locks can be released in the child of a `fork`.
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, OnceLock, PoisonError};

use rustc_hash::FxHashMap;

use super::boundary::contain;
use super::settings::Settings;
use super::{Result, Simulator, advice, device, instance, module, node_query, output, pool, thread, user_object};
use crate::hip::{GraphNode, Status, Stream};
use crate::sim::runtime::{Paused, Runtime};

static SIMULATOR: OnceLock<Option<Simulator>> = OnceLock::new();

/// What HIP keeps beside the runtime's own state. Its lock comes before the runtime's, and is never held in a wait.
#[derive(Default)]
pub struct Books {
    pub code: module::Registry,
    pub devices: device::Preferences,
    pub advice: advice::Advice,
    /// The `SYNC_MEMOPS` attribute of allocations, by id.
    pub synchronous: FxHashMap<u64, bool>,
    pub pools: pool::Pools,
    pub instances: instance::Instances,
    pub arguments: FxHashMap<GraphNode, node_query::Arguments>,
    pub user_objects: user_object::UserObjects,
    /// The compute units that streams were created with.
    pub unit_masks: FxHashMap<Stream, u32>,
}

pub fn books() -> MutexGuard<'static, Books> {
    static BOOKS: LazyLock<Mutex<Books>> = LazyLock::new(Mutex::default);
    BOOKS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The simulator, started on first use. With settings that make no sense there is no device.
pub fn simulator() -> Result<&'static Simulator> {
    SIMULATOR.get_or_init(|| start().inspect_err(|error| output::say(error)).ok()?).as_ref().ok_or(Status::NO_DEVICE)
}

/// The simulator, if some call has started it.
pub fn started() -> Option<&'static Simulator> {
    SIMULATOR.get()?.as_ref()
}

fn start() -> std::result::Result<Option<Simulator>, String> {
    let (settings, mut options) = Settings::from_environment()?;
    if options.devices == 0 {
        return Ok(None);
    }
    options.observer = Arc::new(output::Reporter);
    let runtime = Runtime::new(options).map_err(|error| format!("HIPSKIP_SIM: {error}"))?;
    // SAFETY: the handlers belong to a library that is never unloaded.
    unsafe {
        libc::pthread_atfork(Some(before_fork), Some(in_parent), Some(in_child));
        libc::atexit(finish_queued_work);
    }
    Ok(Some(Simulator { runtime, settings }))
}

/// Runs what nobody waited for, as a real device would have by now, so that its output and its bytes are not lost.
pub extern "C" fn finish_queued_work() {
    // A callback that exits would wait for itself. A fault has been printed, and there is nobody to return it to.
    if let Some(sim) = started().filter(|_| !thread::with(|thread| thread.in_callback)) {
        contain(|| sim.runtime.synchronize_all());
    }
}

type Locks = (MutexGuard<'static, Books>, Paused<'static>, MutexGuard<'static, output::Files>);

thread_local! {
    /// Held across a `fork`, so that the child finds no lock taken by a thread that it does not have.
    static HELD: Cell<Option<ManuallyDrop<Locks>>> = const { Cell::new(None) };
}

extern "C" fn before_fork() {
    HELD.set(started().map(|sim| ManuallyDrop::new((books(), sim.runtime.pause(), output::files()))));
}

extern "C" fn in_parent() {
    HELD.take().map(ManuallyDrop::into_inner);
}

extern "C" fn in_child() {
    if let Some((_, runtime, mut files)) = HELD.take().map(ManuallyDrop::into_inner) {
        files.leave_to_parent();
        runtime.resume_in_child();
    }
}
