//! The planner, the back ends and the Rust API.

mod arrays;
mod common;
mod copies;
mod cost;
mod errors;
mod extras;
mod faults;
mod foreign;
#[path = "../../../benches/dispatch/idle.rs"]
mod idle;
mod pointers;
mod random;
#[cfg(all(feature = "command", not(feature = "link-hip")))]
mod rocm;
#[path = "../support/mod.rs"]
mod support;
mod waits;
