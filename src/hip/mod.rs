//! The types and numbers of HIP's C interface, for major versions 5, 6 and 7.
//!
//! The ROCm back end, the shim and the simulator's stand-in all take the interface from here. Nothing here calls HIP.
//! Codes, enums and handles are integers, so that a value from a newer runtime is never undefined behaviour.

mod call;
mod device;
pub mod flags;
mod functions;
#[cfg(any(feature = "command", not(feature = "link-hip")))]
pub(crate) mod install;
mod status;
mod types;

pub use call::{Call, ImportFn, REGISTER_TABLE, RegisterTableFn, Table, signature};
pub use device::{DeviceAttribute, DeviceProperties, DevicePropertiesV5, field_text};
pub(crate) use functions::functions;
pub use status::Status;
pub use types::*;
