//! The shim's state in this process, from the first call that uses a device, through `fork`, to exit.
//!
//! One lock guards all of it. It is never held during a call of the runtime, of an observer or of the loader's
//! `dlopen`, so it can neither delay a wait nor be taken twice.

use std::cell::Cell;
use std::mem::ManuallyDrop;
use std::ops::{Deref, DerefMut};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, SystemTime};

use serde_json::Value;

use super::config::CONFIG;
use super::model::Model;
use super::model::ledger::{Ledger, program};
use super::model::spacers::Packing;
use super::observer;
use super::output::{self, Output, complain};
use super::routes::{self, Survey};
use super::system::runtime;
use crate::report::{Mode, Process, Report};
use crate::sim::standin;

/// The major versions of HIP whose behaviour is modelled.
const KNOWN_VERSIONS: std::ops::RangeInclusive<u32> = 5..=7;

#[derive(Debug)]
pub struct State {
    model: Model,
    survey: Survey,
    output: Option<Output>,
    /// When the process first came here, unless it is a forked child.
    since: Option<SystemTime>,
}

impl Deref for State {
    type Target = Model;

    fn deref(&self) -> &Model {
        &self.model
    }
}

impl DerefMut for State {
    fn deref_mut(&mut self) -> &mut Model {
        &mut self.model
    }
}

pub type Locked = MutexGuard<'static, State>;

static STARTED: AtomicBool = AtomicBool::new(false);
static LOADED: AtomicBool = AtomicBool::new(false);
static STATE: LazyLock<Mutex<State>> = LazyLock::new(|| {
    // SAFETY: the handlers are functions of this library, which is never unloaded.
    unsafe { libc::pthread_atfork(Some(before_fork), Some(in_parent), Some(in_child)) };
    LOADED.store(true, Ordering::Relaxed);
    let mut model = Model::default();
    model.off = (CONFIG.mode == Mode::Off).then(|| "HIPSKIP_MODE is off".into());
    Mutex::new(State { model, survey: Survey::default(), output: None, since: Some(SystemTime::now()) })
});

/// After a panic nothing is skipped, so whatever state it left is good enough.
#[inline]
pub fn lock() -> Locked {
    STATE.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Comes before any call that uses a device.
#[inline]
pub fn start() {
    if !STARTED.load(Ordering::Acquire) {
        start_now();
    }
}

pub fn has_started() -> bool {
    STARTED.load(Ordering::Acquire)
}

#[cold]
fn start_now() {
    let obstacle = CONFIG.mistakes.first().cloned().or_else(platform_obstacle);
    let (limit, simulated) = (CONFIG.shadow_limit(), standin::is_active());
    let mut state = lock();
    if has_started() {
        return;
    }
    state.off = state.off.take().or(obstacle);
    state.explains = CONFIG.explains_everything() && state.off.is_none();
    state.shadows.limit = limit;
    state.spacers.packing = if simulated { Packing::SIMULATOR } else { Packing::ROCM };
    // Those who check or observe want every skip that there is, whatever it gains here.
    state.costs.timeless = simulated || CONFIG.verify || CONFIG.mode == Mode::Observe;
    state.open_output();
    state.announce_off();
    STARTED.store(true, Ordering::Release);
    drop(state);
    check_routes();
}

/// What about the runtime or its devices keeps the shim from skipping.
pub fn platform_obstacle() -> Option<String> {
    let Some(platform) = runtime::platform() else {
        runtime::clear_error();
        return Some("the runtime found no device".into());
    };
    if !KNOWN_VERSIONS.contains(&platform.major) {
        return Some(format!("HIP {} is not a version that this hipskip knows", platform.major));
    }
    let device = platform.devices.iter().position(|device| device.shares_host_memory)?;
    Some(format!(
        "device {device} shares memory with the host (an APU, or XNACK is on), so either can change it unseen"
    ))
}

impl State {
    fn open_output(&mut self) {
        let opened =
            Output::open().and_then(|output| Ok((output.as_ref().map(Output::map_totals).transpose()?, output)));
        match opened {
            Ok(opened) => (self.model.ledger.live, self.output) = opened,
            Err(error) => complain(&format!("there will be no report: {error}")),
        }
    }

    /// The command says it once for all processes, in its summary.
    fn announce_off(&mut self) {
        if let Some(reason) = self.off.as_ref().filter(|_| CONFIG.mode != Mode::Off && CONFIG.run_dir.is_none()) {
            complain(&format!("skipping is off: {reason}"));
        }
        self.save();
    }

    fn report(&self) -> Report {
        let Ledger { totals, violations, warnings, .. } = &self.ledger;
        let process = Process {
            pid: std::process::id(),
            program: program(),
            attached: routes::attachment().into(),
            requested: totals.requested,
            skipped: totals.skipped,
            pass_through: self.off.clone(),
            peak_shadow_bytes: self.shadows.peak,
            pooled_allocations: self.pool.served,
        };
        Report {
            mode: CONFIG.mode,
            requested: totals.requested,
            moved: totals.moved,
            skipped: totals.skipped,
            pass_through: self.off.clone(),
            violations: *violations,
            warnings: warnings.clone(),
            sites: self.ledger.sites(),
            processes: vec![process],
            ..Report::default()
        }
    }

    fn save(&mut self) {
        if let Some(mut output) = self.output.take() {
            match output.save(&self.report()) {
                Ok(()) => self.output = Some(output),
                // The command has gone, and has taken its folder with it.
                Err(error) if error.kind() == std::io::ErrorKind::NotFound => {}
                Err(error) => complain(&format!("cannot write the report: {error}")),
            }
        }
    }

    /// Adds a slice that began at `start` and ends now to the trace.
    pub fn trace(&mut self, name: &str, start: Duration, args: Value) {
        let (end, totals, shadows) = (output::now(), self.ledger.totals, self.shadows.used());
        let copied = args.get("requested_bytes").is_some();
        if let Some(output) = &mut self.output {
            output.event(name, 'X', start, end - start, args);
            if copied {
                let bytes = serde_json::json!({
                    "moved": totals.moved.total(), "skipped": totals.skipped.total(), "in shadows": shadows,
                });
                output.event("bytes", 'C', end, Duration::ZERO, bytes);
            }
        }
    }
}

/// Forwards every copy from now on. The first reason is the one reported.
pub fn turn_off(reason: &str) {
    let mut state = lock();
    if state.off.is_none() {
        state.off = Some(reason.into());
        state.explains = false;
        state.unwatch_all();
        if has_started() {
            state.announce_off();
        }
    }
}

/// Something can change device memory, or queue work, without the shim seeing it.
pub fn lose_sight(reason: &str) {
    turn_off(reason);
    observer::unseen(reason);
}

/// Looks at the objects that were loaded since the last look.
pub fn check_routes() {
    if routes::survey_is_due() {
        let (obstacle, done) = lock().survey.look();
        obstacle.iter().for_each(|reason| lose_sight(reason));
        done();
    }
}

/// Puts a message on standard error and into the report, once.
pub fn warn(text: &str) {
    let mut state = lock();
    if state.ledger.warn(text) {
        complain(text);
        state.save();
    }
}

pub fn violation(text: &str) {
    let mut state = lock();
    state.ledger.violations += 1;
    if state.ledger.warn(text) {
        complain(text);
    }
    state.save();
}

thread_local! {
    static HELD_OVER_FORK: Cell<Option<ManuallyDrop<Locked>>> = const { Cell::new(None) };
}

extern "C" fn before_fork() {
    HELD_OVER_FORK.set(Some(ManuallyDrop::new(lock())));
}

extern "C" fn in_parent() {
    drop(HELD_OVER_FORK.take().map(ManuallyDrop::into_inner));
}

/// The child counts from zero, into files of its own, and trusts no fact that another thread was working on.
extern "C" fn in_child() {
    let Some(mut state) = HELD_OVER_FORK.take().map(ManuallyDrop::into_inner) else { return };
    // Dropping it would flush the parent's events a second time.
    std::mem::forget(state.output.take());
    state.since = None;
    state.restart();
    STARTED.store(false, Ordering::Release);
}

/// Runs after the program's exit handlers and static destructors, which may still copy.
#[used]
#[unsafe(link_section = ".fini_array")]
static AT_EXIT: extern "C" fn() = at_exit;

extern "C" fn at_exit() {
    if LOADED.load(Ordering::Relaxed) {
        // A panic has been reported by its hook, and there is nothing left to do about it.
        let _ = std::panic::catch_unwind(finish);
    }
}

fn finish() {
    if !has_started() {
        // All of the program's calls may have gone past the shim.
        let mut state = lock();
        let Some(reason) = state.since.filter(|_| routes::runtime_is_loaded()).and_then(|_| routes::bypass()) else {
            return;
        };
        state.off.get_or_insert(reason);
        state.open_output();
        state.announce_off();
    } else {
        check_routes();
    }
    let mut state = lock();
    if state.explains {
        state.settle();
    }
    state.save();
    let (output, since) = (state.output.take(), state.since);
    drop(state);
    if let Some(Err(error)) = output.map(|mut output| output.deliver(since)) {
        complain(&format!("cannot write {error}"));
    }
}
