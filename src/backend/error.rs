//! Why a device could not be opened, or a call on it failed.

use crate::hip::Status;

/// The result of a call on a device.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a device could not be opened, or a call on it failed.
#[derive(Debug, Clone, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// ROCm's runtime is not installed, or not where it was looked for.
    #[error(
        "ROCm's libamdhip64 (version 5, 6 or 7) was not found; install the HIP runtime, set ROCM_PATH to its prefix, \
         or use the simulator (`--sim`, or `Context::simulator`). Tried: {}", tried.join("; ")
    )]
    NoLibrary {
        /// What the loader said of each place.
        tried: Vec<String>,
    },
    /// The library is not a HIP runtime that hipskip can use.
    #[error("{library} cannot be used: {problem}; install ROCm 5, 6 or 7, and set ROCM_PATH to its prefix")]
    BadLibrary {
        /// The library.
        library: String,
        /// What is wrong with it.
        problem: String,
    },
    /// The runtime is there, but it sees no GPU.
    #[error(
        "{library} found no AMD GPU ({status:?}); check that the amdgpu driver is loaded, that this user may open \
         /dev/kfd and /dev/dri, and that HIP_VISIBLE_DEVICES hides nothing, or use the simulator (`--sim`, or `Context::simulator`)"
    )]
    NoGpu {
        /// The library.
        library: String,
        /// What it said.
        status: Status,
    },
    /// There are fewer GPUs than that.
    #[error("there is no GPU {index}: ROCm found {count}, numbered from 0")]
    NoSuchDevice {
        /// The index asked for.
        index: u32,
        /// The number of GPUs.
        count: u32,
    },
    /// The device is of a kind that hipskip cannot drive.
    #[error("unsupported target: {0}")]
    Target(String),
    /// A call failed, and the device can still be used.
    #[error("{call} failed: {status}{}{detail}", if detail.is_empty() { "" } else { ": " })]
    Call {
        /// The name of the call.
        call: &'static str,
        /// HIP's code.
        status: Status,
        /// What else the device said, if anything.
        detail: String,
    },
    /// A kernel faulted or the device was reset, so the results of queued work cannot be trusted.
    #[error("the device failed, and what only it held is lost: {status}{}{detail}", if detail.is_empty() { "" } else { ": " })]
    Lost {
        /// HIP's code.
        status: Status,
        /// What else the device said, if anything.
        detail: String,
    },
}

impl Error {
    /// The error for a call that returned `status`.
    #[cold]
    pub fn of_call(call: &'static str, status: Status, detail: String) -> Self {
        let lost = match status {
            // A launch also returns this for a block that is too large. After a fault, the next wait returns it too.
            Status::LAUNCH_FAILURE => call != "hipModuleLaunchKernel",
            Status::ILLEGAL_ADDRESS
            | Status::ASSERT
            | Status::LAUNCH_TIME_OUT
            | Status::PRIOR_LAUNCH_FAILURE
            | Status::ECC_NOT_CORRECTABLE => true,
            _ => false,
        };
        if lost { Self::Lost { status, detail } } else { Self::Call { call, status, detail } }
    }

    /// HIP's code, if the error came from HIP.
    pub fn status(&self) -> Option<Status> {
        match self {
            Self::NoGpu { status, .. } | Self::Call { status, .. } | Self::Lost { status, .. } => Some(*status),
            _ => None,
        }
    }
}
