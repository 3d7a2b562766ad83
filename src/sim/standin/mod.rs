//! The library that stands in for `libamdhip64`: HIP's C functions over one simulated [`Runtime`].
//!
//! An export jumps through a slot of the dispatch tables (`table`) to a function that `export!` has made from a
//! closure. The wrapper (`boundary`) keeps the last error and stops panics, and hands the closure its pointers as
//! `Ptr`s, so the files that implement HIP's functions are mostly safe code.

mod advice;
mod boundary;
mod capture;
mod context;
mod copy;
mod device;
mod fill;
mod graph;
mod hiprtc;
mod instance;
mod launch;
mod memory;
mod module;
mod node;
mod node_query;
mod occupancy;
mod output;
mod pointer;
mod pool;
mod process;
mod properties;
mod settings;
mod stream;
mod table;
mod thread;
mod untabled;
mod user_object;
mod virtual_memory;

use std::ffi::{CStr, c_void};
use std::sync::OnceLock;

pub use self::output::faults;
use super::machine::Prediction;
use super::runtime::{Counters, Result, Runtime};
use crate::hip::Call;

/// The major version of the first stand-in that the process called. There is one runtime, so there is one version.
static MAJOR: OnceLock<u32> = OnceLock::new();

/// The function behind the export `name` of `libamdhip64.so.<major>`. It is asked for when first called.
pub fn entry(name: &CStr, major: u32) -> Option<*const c_void> {
    MAJOR.get_or_init(|| major);
    Some(Call::from_export(name).map_or_else(|| untabled::function(name), table::export))
}

fn major() -> u32 {
    MAJOR.get().copied().unwrap_or(6)
}

/// The version as `hipRuntimeGetVersion` gives it: 5.7, 6.4 or 7.0.
fn version() -> u32 {
    let minor = match major() {
        5 => 7,
        6 => 4,
        _ => 0,
    };
    major() * 10_000_000 + minor * 100_000
}

/// Whether the process has called the stand-in.
pub fn is_active() -> bool {
    MAJOR.get().is_some()
}

/// Has the calling thread's next launch checked against `prediction`. It is dropped if that launch fails or is captured.
pub fn predict_next_launch(prediction: Prediction) {
    thread::with(|thread| thread.prediction = Some(prediction));
}

/// Reads from one allocation as it is now, without running queued work or being counted. Says whether it could.
pub fn read_uncounted(address: u64, into: &mut [u8]) -> bool {
    process::started().is_some_and(|sim| sim.runtime.memory().read(address, into).is_ok())
}

/// What the simulated devices of this process have done so far.
pub fn counted() -> Counters {
    process::started().map(|sim| sim.runtime.counters()).unwrap_or_default()
}

/// Where a kernel's code object lies on a device. `kernel` is a host stub or a `hipFunction_t`.
pub fn image_addresses(kernel: usize, device: u32) -> Option<std::ops::Range<u64>> {
    let sim = is_active().then(process::simulator)?.ok()?;
    Some(module::kernel(sim, kernel, device).ok()?.module.range())
}

/// The process's runtime, with its settings.
struct Simulator {
    runtime: Runtime,
    settings: settings::Settings,
}

impl Simulator {
    /// A device's index, from the number that a program gave.
    fn device(&self, device: i32) -> Result<u32> {
        let device = device.cast_unsigned();
        self.runtime.machine(device).map(|_| device)
    }

    /// For a call that a capture forbids unless its mode, or the thread's, is relaxed.
    fn forbid_strict_captures(&self) -> Result {
        self.runtime.forbid_strict_captures(thread::with(|thread| thread.capture_mode))
    }
}
