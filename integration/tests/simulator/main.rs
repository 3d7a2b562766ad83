//! The simulated GPU: its memory, its instructions, and how it runs a dispatch.

mod arithmetic;
mod basics;
mod buffers;
mod coverage;
mod gpu;
mod matrices;
mod memory;
#[cfg(feature = "command")]
mod operations;
mod prediction;
mod random;
mod scheduling;
mod services;
#[cfg(feature = "command")]
#[path = "../support/mod.rs"]
mod support;
