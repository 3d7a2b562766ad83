//! The boundary with the dynamic loader, the calling convention and the real runtime.

pub mod arguments;
pub mod loaded;
pub mod runtime;
pub mod search;
mod symbols;
pub mod thread;
