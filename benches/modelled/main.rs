//! hipskip's gain or loss in time, with real host time and the modelled device of `runtime.c`.
//!
//! `cargo bench --bench modelled [-- [--quick] [FILTER...]]` runs each loop of `copies.c` as it is, edited by hand, and
//! under the shim. A row is run if its label holds every filter. `--quick` leaves out the largest size, and repeats less.
//! The row `hash` times the host's hash beside `memcmp`. The rows `look` time reading a buffer that a kernel might have
//! written, and the rows `stencil` managed memory, as it is and paged, and buffers.

#[path = "../../integration/tests/support/mod.rs"]
mod support;

mod copies;
mod hash;
mod looks;
mod program;
mod stencil;

fn main() {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let is_quick = arguments.iter().any(|argument| argument == "--quick");
    let filters: Vec<&String> = arguments.iter().filter(|argument| !argument.starts_with('-')).collect();
    let is_wanted = |label: &str| filters.iter().all(|filter| label.contains(filter.as_str()));

    if is_wanted("hash") {
        hash::run();
    }
    let runtime = program::Runtime::build();
    copies::run(&runtime, is_quick, &is_wanted);
    looks::run(&runtime, is_quick, &is_wanted);
    stencil::run(&runtime, is_quick, &is_wanted);
}
