//! What the launcher's tests share.

use std::sync::Arc;

use hipskip::backend::{Device, Rocm, Simulator};
use hipskip::{Action, Arg, Buffer, Context, Grid, Kernel, Module, Result};

pub const KERNELS: &[u8] = include_bytes!("../../kernels/launch/kernels.hipfb");
pub const WIDE: &[u8] = include_bytes!("../../kernels/launch/wide.hipfb");
/// Set when the tests run again under the command, to put them on the ROCm back end.
pub const ON_ROCM: &str = "HIPSKIP_TEST_ROCM";

pub fn device() -> Arc<dyn Device> {
    match std::env::var_os(ON_ROCM) {
        Some(_) => Arc::new(Rocm::open(0).unwrap()),
        None => Arc::new(Simulator::new("gfx942").unwrap().checked()),
    }
}

pub fn load(context: &Context, bytes: &'static [u8]) -> Result<Module> {
    // SAFETY: the tests keep their kernels in bounds, except on the simulator, which catches it.
    unsafe { context.load(bytes, "kernels.hipfb") }
}

/// A context with the test kernels.
pub struct Gpu {
    pub context: Context,
    pub module: Module,
}

impl Gpu {
    pub fn new() -> Self {
        Self::on(device())
    }

    pub fn on(device: Arc<dyn Device>) -> Self {
        let context = Context::with_device(device).unwrap();
        Self { module: load(&context, KERNELS).unwrap(), context }
    }

    pub fn kernel(&self, name: &str) -> Kernel {
        self.module.kernel(name).unwrap()
    }

    /// Launches at least `items` work-items.
    pub fn run(&self, name: &str, items: usize, args: &[&dyn Arg]) -> Result<()> {
        self.kernel(name).launch(Grid::cover(items, 64), args)
    }

    /// A buffer of 0, 1, 2 and so on, which only the host has.
    pub fn counting(&self, len: u32) -> Buffer<u32> {
        self.context.buffer_from(&counting(0, len)).unwrap()
    }

    /// The bytes uploaded and downloaded so far, on which the context and the device have to agree.
    #[track_caller]
    pub fn moved(&self) -> (u64, u64) {
        self.context.synchronize().unwrap();
        let (stats, traffic) = (self.context.stats(), self.context.device().traffic());
        assert_eq!((stats.uploaded_bytes(), stats.downloaded_bytes()), (traffic.h2d_bytes, traffic.d2h_bytes));
        (traffic.h2d_bytes, traffic.d2h_bytes)
    }

    pub fn waits(&self) -> u64 {
        self.context.stats().total(Action::Wait).count
    }
}

pub fn counting(first: u32, len: u32) -> Vec<u32> {
    (first..first + len).collect()
}
