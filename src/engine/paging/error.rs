//! Why memory cannot be paged, or can no longer be served.

use std::fmt::Display;
use std::io::{self, Write};
use std::thread;
use std::time::Duration;

/// The pauses between the tries of a step that must not fail.
const PAUSES: [Duration; 3] = [Duration::from_millis(1), Duration::from_millis(30), Duration::from_secs(1)];

/// Why memory cannot be paged.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The kernel, or a sandbox, does not let this process catch its own faults.
    #[error("userfaultfd is not available ({0}); it needs Linux 6.4, and a container must allow the system call")]
    NoFaults(io::Error),
    /// The host's side could not be set up.
    #[error("the host's side could not be set up: {0}")]
    Host(#[from] io::Error),
    /// A call of the runtime failed.
    #[error(transparent)]
    Device(#[from] crate::backend::Error),
    /// The runtime does not behave as paging needs it to.
    #[error("the self-test failed: {0}")]
    SelfTest(&'static str),
}

/// Runs a step whose failure would be [`fatal`], and again if it fails, since memory may be short only for a moment.
pub fn persist<T, E>(mut step: impl FnMut() -> Result<T, E>) -> Result<T, E> {
    for pause in PAUSES {
        match step() {
            Ok(value) => return Ok(value),
            Err(_) => thread::sleep(pause),
        }
    }
    step()
}

/// Ends the process. A faulting instruction has no way to return an error, and must not go on with stale bytes.
pub fn fatal(cause: impl Display) -> ! {
    let _ = writeln!(io::stderr(), "hipskip: paged memory cannot be served: {cause}");
    std::process::abort()
}
