//! Atomics whose address space is not known: their classification, the rewriter, and the checks on the host.

mod classify;
mod lanes;
mod launch;
#[cfg(feature = "command")]
mod programs;
mod rewrite;
#[path = "../support/mod.rs"]
mod support;
mod tools;

use std::path::PathBuf;

use hipskip::code::{CodeObject, Container};
use hipskip::{Context, Module};

fn path(name: &str) -> PathBuf {
    support::repository(format!("integration/kernels/atomics/{name}.hipfb"))
}

fn object(name: &str, target: &str) -> CodeObject {
    Container::open(path(name)).unwrap().select(&target.parse().unwrap()).unwrap()[0].load().unwrap()
}

fn module(context: &Context, name: &str) -> hipskip::Result<Module> {
    // SAFETY: the test kernels touch only the memory that they are given.
    unsafe { context.load_file(path(name)) }
}
