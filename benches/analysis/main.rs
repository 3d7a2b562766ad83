//! The analysis: reading a kernel, a new launch shape, and a whole library beside `llvm-objdump -d`.
//!
//! `cargo bench --bench analysis -- objdump` runs only the comparison, on all of Debian's rocSPARSE for gfx1030.
//! `HIPSKIP_BENCH_LIBRARY` and `HIPSKIP_BENCH_ARCH` choose other input, and `HIPSKIP_BENCH_STEP=8` takes every eighth
//! code object. No back end is involved.

mod library;
mod shapes;

use std::env;

use criterion::Criterion;

fn main() {
    let mut criterion = Criterion::default().configure_from_args();
    shapes::measure(&mut criterion);
    criterion.final_summary();
    let filter = env::args().skip(1).find(|argument| !argument.starts_with('-'));
    if env::args().any(|argument| argument == "--bench") && filter.is_none_or(|filter| filter == "objdump") {
        library::beside_objdump();
    }
}
