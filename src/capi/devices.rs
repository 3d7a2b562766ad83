//! A context on each device of the process's engine.

use std::ffi::c_void;
use std::sync::{Arc, Mutex, PoisonError};

use super::error::{self, Code, Result, failure};
use crate::backend::Rocm;
use crate::hip::Call;
use crate::hip::signature::hipModuleLaunchKernel as LaunchFn;
use crate::launch::Context;
use crate::shim::{Refusals, Session};

/// It is never dropped: handles may be destroyed at any time up to the end of the process.
#[derive(Debug)]
pub(super) struct Device {
    pub context: Context,
    /// The runtime's own function, which the shim does not see.
    pub launch: LaunchFn,
}

/// One for each device, and one more after each reset.
static DEVICES: Mutex<Vec<&'static Device>> = Mutex::new(Vec::new());

/// The calling thread's device, ready for use while the session lives. Its context is made on the first call.
pub(super) fn current() -> Result<(&'static Device, Session)> {
    // A program that makes no HIP call of its own need not have linked the runtime. This loads it, or says why not.
    if !Session::has_runtime() {
        Rocm::open(0)?;
    }
    let session = Session::enter();
    session.use_buffers().map_err(|remedy| failure(Code::LaunchesUnseen, remedy))?;
    let index = session.current_device();
    let Some(gpu) = session.engine.gpu(index) else {
        Rocm::open(index)?;
        return Err(failure(Code::DeviceError, "the runtime is not a version of HIP that this hipskip knows"));
    };
    let mut devices = DEVICES.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(device) = devices.iter().find(|device| Arc::ptr_eq(device.context.gpu(), &gpu)) {
        return Ok((device, session));
    }
    Refusals::publish_by(error::keep_message);
    let context = Context::on_engine(session.engine.clone(), gpu)?;
    let launch = session.unseen_function(Call::hipModuleLaunchKernel).expect("the back end has found it");
    // SAFETY: the function has this signature.
    let launch = unsafe { std::mem::transmute::<*const c_void, LaunchFn>(launch) };
    let device = Box::leak(Box::new(Device { context, launch }));
    devices.push(device);
    Ok((device, session))
}

/// Drops something that was made on a device.
pub(super) fn release(owner: impl Sized) -> Result<()> {
    let _session = Session::enter();
    drop(owner);
    Ok(())
}
