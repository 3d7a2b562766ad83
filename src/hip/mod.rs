//! The types and numbers of HIP's C interface, for major versions 5, 6 and 7.
//!
//! The ROCm back end, the shim and the simulator's stand-in all take the interface from here. Nothing here calls HIP.
//! Codes, enums and handles are integers, so that a value from a newer runtime is never undefined behaviour.

mod call;
mod class;
mod device;
#[cfg(feature = "internals")]
pub mod flags;
#[cfg(not(feature = "internals"))]
pub(crate) mod flags;
mod functions;
pub(crate) mod install;
#[cfg(feature = "command")]
pub(crate) mod request;
mod status;
mod types;

internal_use!(call::{Call, ImportFn, REGISTER_TABLE, RegisterTableFn, Table, signature});
internal_use!(class::{Class, INERT_EXPORTS});
internal_use!(device::{DeviceAttribute, DeviceProperties, DevicePropertiesV5, field_text});
pub(crate) use functions::functions;
pub use status::Status;
pub use types::{Dim3, Event, Function, Module, Stream};
internal_use!(types::*);
