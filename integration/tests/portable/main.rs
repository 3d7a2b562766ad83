//! Kernels that come as SPIR-V or LLVM bitcode.

mod bitcode;
mod consistency;
mod reach;
#[cfg(feature = "command")]
mod shim;
mod spirv;
#[path = "../support/mod.rs"]
mod support;

use hipskip::code::{CodeObject, Container, Kernel, Processor, Result, Usage};

fn try_load(name: &str) -> Result<CodeObject> {
    let container = Container::open(support::repository("integration/kernels/code").join(name))?;
    container.select(&Processor::GFX942.into())?[0].load()
}

fn load(name: &str) -> CodeObject {
    try_load(name).unwrap()
}

/// A summary in short: `OFFSET:USAGE` or `VARIABLE:USAGE`, with the initials of read, write, atomic, volatile and
/// escapes, and `?` for unknown memory.
fn digest(kernel: &Kernel) -> String {
    let summary = kernel.summary().unwrap();
    let mut unknown = Usage::empty();
    unknown.set(Usage::READ, summary.unknown_reads.is_some());
    unknown.set(Usage::WRITE, summary.unknown_writes.is_some());
    let pointers = summary.pointers.iter().map(|pointer| (pointer.offset.to_string(), pointer.usage));
    let variables = summary.variables.iter().map(|variable| (variable.name.clone(), variable.usage));
    let uses = pointers.chain(variables).chain([("?".into(), unknown)]).filter(|(_, usage)| !usage.is_empty());
    let initials = |usage: Usage| usage.iter_names().map(|(name, _)| &name[..1]).collect::<String>();
    uses.map(|(name, usage)| format!("{name}:{}", initials(usage))).collect::<Vec<_>>().join(" ")
}
