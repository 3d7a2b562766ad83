//! hipskip reads what each compiled AMD GPU kernel does to its arguments, and moves only the bytes that have to move.
//! What it cannot prove, it copies.
//!
//! Most programs need only [`launch`], whose types are repeated at the top of the crate. The layers under it, each
//! of which imports only from those before it:
//!
//! | Module | Job |
//! |---|---|
//! | [`hip`] | The types and numbers of HIP's C interface |
//! | [`code`] | Bytes to kernels and their declared attributes |
//! | [`isa`] | Machine code to one instruction form shared by all targets |
//! | [`analysis`] | Kernels to effects: what is read, may be written and is surely written |
//! | [`patch`] | The address-space check before atomics that need it |
//! | [`plan`] | Range states and effects to copies and waits, each with its reason |
//! | [`sim`] | A GPU with its own memory that executes machine code |
//! | [`backend`] | The device trait, with ROCm and the simulator behind it |
//! | [`report`] | Counters, reasons and the trace |
//! | [`launch`] | Contexts, modules, mirrored buffers and launches |

pub mod analysis;
pub mod backend;
pub mod code;
pub mod engine;
pub mod hip;
pub mod isa;
pub mod launch;
pub mod patch;
pub mod plan;
pub mod report;
pub mod sim;

#[cfg(feature = "command")]
#[doc(hidden)]
pub mod capi;
#[cfg(feature = "command")]
#[doc(hidden)]
pub mod command;
#[cfg(feature = "command")]
#[doc(hidden)]
pub mod shim;

#[allow(unused_imports)]
pub use launch::*;
