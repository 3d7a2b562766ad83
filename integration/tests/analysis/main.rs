//! Effects and footprints of real compiler output, checked against the simulator.

mod bytes;
mod disguises;
mod gfx1250;
mod indirect;
mod libraries;
mod locals;
mod loops;
mod origins;
mod rig;
#[path = "../support/mod.rs"]
mod support;
mod tiles;
mod toolchain;
mod waits;
