//! The simulated runtime, and the stand-in for `libamdhip64` on top of it.

mod allocations;
mod graphs;
mod model;
mod order;
mod programs;
mod rig;
mod standin;
#[path = "../support/mod.rs"]
mod support;
