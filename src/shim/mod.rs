//! The HIP interception: skips the copies of an unmodified program that would change nothing.
//!
//! For a range whose copies are seen to repeat, the shim keeps a *shadow*: a host copy of the device's bytes. Each
//! launch's footprint says where the device may have moved on from it. An upload then sends only what differs from the
//! shadow, and a download fetches only what is stale in it.
//!
//! Each part imports only from those before it:
//!
//! | Part | Job |
//! |---|---|
//! | `system`, `config` | the loader, the calling convention and the real runtime; the options |
//! | `model` | what is known of memory, streams and kernels |
//! | `routes`, `observer`, `output` | whether every call is seen; the C API's view of them; this process's files |
//! | `process` | all that under one lock, through `fork` and exit |
//! | `calls` | what is done around each kind of HIP call |
//! | `attach` | how calls get here |

mod attach;
pub mod c_library;
mod calls;
mod config;
mod model;
mod observer;
mod output;
mod process;
mod routes;
mod system;

use std::ffi::{CStr, c_void};
use std::ops::Range;

use self::model::allocations::{Allocation, Memory};
use self::model::timeline::Entered;
use self::model::why::Why;
pub use self::observer::{Does, Observer, Work};
use self::system::runtime;
use self::system::thread::Inside;
use crate::hip::{Call, REGISTER_TABLE, Stream};
use crate::isa::Backing;
use crate::report::Reason;

/// The function behind the export `name`.
pub fn entry(name: &CStr) -> Option<*const c_void> {
    if name == REGISTER_TABLE {
        return Some(attach::table::register as *const c_void);
    }
    c_library::entry(name).or_else(|| attach::loader::wrapper(name)).or_else(|| attach::hooks::for_export(name, true))
}

/// How the shim stands in this process.
#[derive(Clone, Debug)]
pub struct Standing {
    /// How it sees calls: `dispatch table` or `exported symbols`.
    pub attached: &'static str,
    /// Why it skips nothing, if so.
    pub pass_through: Option<String>,
}

/// Starts the runtime, if the program has not, and says how the shim stands.
pub fn standing() -> Standing {
    let _inside = Inside::enter();
    process::start();
    process::check_routes();
    Standing { attached: routes::attachment(), pass_through: process::lock().off.clone() }
}

/// Lets `observer` see all work from now on. There is one for the life of the process.
///
/// # Errors
/// The program's launches do not come through the shim. The text gives the remedy.
pub fn observe(observer: &'static dyn Observer) -> Result<(), String> {
    standing();
    routes::misordered().map_or(Ok(()), Err)?;
    process::lock().timeline.null_stream_unseen = true;
    observer::install(observer);
    Ok(())
}

/// A function of the runtime whose calls neither the shim nor its observer sees.
pub fn real_function(call: Call) -> Option<*const c_void> {
    let function = runtime::function(call)?;
    // The runtime makes some calls through its own exports, which only a wrapper can hide. A launch makes none.
    if call == Call::hipModuleLaunchKernel {
        standing();
        return attach::hooks::original(call).or(Some(function));
    }
    attach::hooks::for_export(call.symbol(), false)
}

/// Tells of device memory that was allocated through [`real_function`]. The program cannot free it.
pub fn add_mirrored(range: Range<u64>) {
    let _inside = Inside::enter();
    let device = runtime::current_device();
    process::lock().allocate(Allocation::new(range, Memory::Mirrored, device, Backing::Coarse));
}

/// Comes before the memory of [`add_mirrored`] is freed.
pub fn remove_mirrored(start: u64) {
    process::lock().free(start);
}

/// Stands for work that is being queued through [`real_function`], and is dropped once it has been.
#[derive(Debug)]
#[must_use]
pub struct ForeignWork {
    _entered: Entered,
}

/// Comes before work that may write any memory is queued on `stream` of `device` through [`real_function`].
pub fn foreign_work(stream: Stream, device: u32) -> ForeignWork {
    let mut state = process::lock();
    let stream = state.stream(stream, device);
    ForeignWork { _entered: state.queue_unknown(stream, &Why::call(Reason::UnmodelledCall, "hipskip_launch")) }
}

/// Whether any stream may be capturing.
pub fn capturing() -> bool {
    process::lock().timeline.has_captures()
}
