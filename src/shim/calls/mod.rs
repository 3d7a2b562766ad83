//! What the shim does around each class of HIP call.

mod allocation;
mod binaries;
mod context;
mod copy;
mod graphs;
mod invocation;
mod launch;
pub mod managed;
mod modules;
mod order;
mod pooling;
mod ranges;
mod room;
mod unknown;
mod work;

pub use self::binaries::release_all;
pub use self::invocation::Invocation;
pub use self::launch::{has_fast_path, predict, repeat_launch};
pub use self::room::{Amount, until_room};
pub use self::work::await_reach_into_guards;
use super::{journal, paging, process};
use crate::hip::{Class, Status};

/// Does all that the shim does for a call, and gives its result register.
pub fn handle(invocation: &Invocation<'_>) -> u64 {
    process::load();
    if paging::is_started()
        && let Some(status) = managed::intercept(invocation)
    {
        return status.0.cast_unsigned().into();
    }
    let status = match invocation.function.class {
        Class::Inert | Class::Lookup => return invocation.forward_raw(),
        Class::Registration => return binaries::registration(invocation),
        Class::Harmless | Class::NamesMemory => return unknown::harmless(invocation),
        Class::TakesMemory => unknown::takes_memory(invocation),
        Class::LastError => context::last_error(invocation),
        Class::Context => context::context(invocation),
        Class::Launch => launch::launch(invocation),
        Class::Copy => copy::copy(invocation),
        Class::Module => traced(invocation, modules::module),
        Class::Write => traced(invocation, ranges::write),
        Class::Allocation => traced(invocation, allocation::allocation),
        Class::Export => traced(invocation, allocation::export),
        Class::Order => traced(invocation, order::order),
        Class::Gate => traced(invocation, order::gate),
        Class::Hint => traced(invocation, order::hint),
        Class::Capture => traced(invocation, graphs::capture),
        Class::Graph => traced(invocation, graphs::graph),
        Class::GraphUpdate => traced(invocation, graphs::update),
        Class::UnknownOnStream | Class::Unknown => traced(invocation, unknown::unknown),
    };
    status.0.cast_unsigned().into()
}

fn traced(invocation: &Invocation<'_>, handler: fn(&Invocation<'_>) -> Status) -> Status {
    process::start();
    let start = journal::trace_start();
    let status = handler(invocation);
    // A loop that polls would drown the rest.
    if let Some(start) = start.filter(|_| status != Status::NOT_READY) {
        journal::lock().trace(&invocation.function.name, start, serde_json::json!({ "status": status.0 }));
    }
    status
}
