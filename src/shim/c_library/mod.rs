//! Hooks of the functions that hand a program's pointers to Linux, where an ordinary user's faults cannot be caught.
//!
//! A function that moves bytes gets a copy of a paged buffer, made or put back by ordinary loads and stores. A launch
//! on another thread thus cannot close a page under the system call. Before any other function sees a paged pointer,
//! that memory goes back to the host. Root gets the same treatment, since Linux pins pages for some calls.
//!
//! While nothing is paged, a hook is one test and a jump. It then takes no lock, allocates nothing and touches no
//! thread-local storage, since allocators, sanitizers and signal handlers call these functions.

mod bounce;
mod call;
mod function;
mod nested;
mod table;

use std::ffi::{CStr, c_void};

pub use self::call::Wanted;
pub use self::function::give_back_through;

/// The hook behind the export `name`.
pub fn entry(name: &CStr) -> Option<*const c_void> {
    table::hook(name.to_bytes()).map(|hook| hook as *const c_void)
}

#[cfg(test)]
mod tests;
