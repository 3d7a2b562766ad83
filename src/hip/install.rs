//! Where ROCm installs HIP's runtime.

use std::env;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use libloading::os::unix::{Library, RTLD_LOCAL, RTLD_NOW};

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

/// ROCm's compiler library: of the version `major` if there is one, or else the newest. The loader looks before the
/// prefixes. The first that is found stays loaded.
pub fn hiprtc(major: Option<u32>) -> Option<&'static Library> {
    static LIBRARY: OnceLock<Option<Library>> = OnceLock::new();
    let open = || {
        let named = ["ROCM_PATH", "HIP_PATH"].into_iter().filter_map(env::var_os).filter(|prefix| !prefix.is_empty());
        let prefixes = named.map(PathBuf::from).chain([USUAL_PREFIX.into()]);
        let folders = Vec::from_iter([PathBuf::new()].into_iter().chain(prefixes.flat_map(folders)));
        let names = major.into_iter().chain([7, 6, 5]).map(|major| format!("libhiprtc.so.{major}"));
        let names = Vec::from_iter(names.chain(["libhiprtc.so".to_owned()]));
        let mut paths = names.iter().flat_map(|name| folders.iter().map(move |folder| folder.join(name)));
        // SAFETY: it is ROCm's library, which the program means to call.
        paths.find_map(|path| unsafe { Library::open(Some(&path), RTLD_NOW | RTLD_LOCAL) }.ok())
    };
    LIBRARY.get_or_init(open).as_ref()
}
