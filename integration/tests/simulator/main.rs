//! The simulated GPU: its memory, its instructions, and how it runs a dispatch.

mod basics;
mod gpu;
mod memory;
mod prediction;
mod scheduling;
mod services;
