//! The shim, under C programs that run on the simulator.

mod attaching;
mod managed;
mod processes;
mod random;
mod reports;
mod rig;
mod skipping;
#[path = "../support/mod.rs"]
mod support;
mod toolchain;
mod wrappers;
