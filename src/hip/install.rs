//! Where ROCm installs HIP's runtime.

use std::env;
use std::path::{Path, PathBuf};

/// The runtime's file names, newest first, and then the one that a linker sees.
pub const NAMES: [&str; 4] = ["libamdhip64.so.7", "libamdhip64.so.6", "libamdhip64.so.5", "libamdhip64.so"];
pub const USUAL_PREFIX: &str = "/opt/rocm";

/// The prefixes that the environment names. `hipskip run --sim` puts the stand-in on the loader's path, and an installed
/// ROCm must not displace it.
pub fn named_prefixes() -> Vec<PathBuf> {
    let variables = if env::var_os("HIPSKIP_SIM").is_some() { &[][..] } else { &["ROCM_PATH", "HIP_PATH"] };
    variables.iter().filter_map(env::var_os).filter(|prefix| !prefix.is_empty()).map(PathBuf::from).collect()
}

pub fn folders(prefix: impl AsRef<Path>) -> [PathBuf; 2] {
    ["lib", "lib64"].map(|folder| prefix.as_ref().join(folder))
}
