//! The `hipskip` command, which is also the core shared library (see `integration/loader/build.rs`).
//!
//! Its code lives in `hipskip::command`: code compiled here would assume an executable's thread-local storage.

/// The linker gives a shared library no interpreter, and the kernel needs one to run it.
#[used]
#[unsafe(link_section = ".interp")]
static INTERPRETER: [u8; LOADER_PATH.len()] = *LOADER_PATH.first_chunk().expect("it has that length");
const LOADER_PATH: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/interpreter"));

/// Runs before Rust's runtime, which ignores `SIGPIPE` and forgets whether the parent did.
#[used]
#[unsafe(link_section = ".init_array")]
static BEFORE_MAIN: extern "C" fn() = hipskip::command::note_inherited_signals;

fn main() -> std::process::ExitCode {
    hipskip::command::main()
}
