//! Kernels without machine code.
//!
//! [`spirv`] and [`bitcode`] each turn a module into the same three things: its [`types`], a [`program`] that keeps
//! only what moves pointers, and a [`signature`] for each kernel. [`flow`] then follows the pointers.

pub(super) mod bitcode;
mod flow;
mod library;
mod program;
mod signature;
pub(super) mod spirv;
mod types;
mod value;
