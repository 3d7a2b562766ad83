//! The build script's inputs and outputs.

use std::path::Path;
use std::{env, fs};

pub const CORE: &str = "libhipskip-core.so";

/// The words of `LDFLAGS`, split as a shell would.
pub fn linker_flags() -> Vec<String> {
    println!("cargo::rerun-if-env-changed=LDFLAGS");
    shlex::split(&env::var("LDFLAGS").unwrap_or_default()).expect("LDFLAGS has an unclosed quote")
}

pub fn read(path: &str) -> String {
    println!("cargo::rerun-if-changed={path}");
    fs::read_to_string(path).unwrap_or_else(|error| panic!("{path}: {error}"))
}

/// Returns the file's path.
pub fn write(out: &Path, name: &str, contents: impl AsRef<[u8]>) -> String {
    let path = out.join(name);
    fs::write(&path, contents).unwrap_or_else(|error| panic!("{}: {error}", path.display()));
    path.display().to_string()
}
