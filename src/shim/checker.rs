//! What a simulated runtime can do for the shim beyond HIP's interface. The shim is handed it, and decides nothing by it.

use std::sync::OnceLock;

use crate::analysis::Prediction;
use crate::engine::Checker;
use crate::plan::DeviceId;
use crate::report::Report;

/// A runtime that checks kernels and counts bytes on its own side of the link.
pub trait Simulator: Checker {
    /// Has the calling thread's next launch checked. `kernel` is a host stub or a `hipFunction_t`, and its own variables
    /// are not part of `prediction`.
    fn predict_next_launch(&self, kernel: u64, device: DeviceId, prediction: Prediction);

    /// What it has counted and found in this process.
    fn report(&self) -> Report;
}

static SIMULATOR: OnceLock<&'static dyn Simulator> = OnceLock::new();

/// Hands the shim the runtime's other side. It has to come before the runtime's first call returns.
pub fn set_simulator(simulator: &'static dyn Simulator) {
    SIMULATOR.get_or_init(|| simulator);
}

pub fn simulator() -> Option<&'static dyn Simulator> {
    SIMULATOR.get().copied()
}
