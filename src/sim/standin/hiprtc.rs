//! Compiling at run time. ROCm's runtime exports hiprtc's functions too; the stand-in passes them on to a real library.

use std::env;
use std::ffi::{CStr, c_void};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use libloading::os::unix::{Library, RTLD_LOCAL, RTLD_NOW};

use super::major;
use crate::hip::install;

/// The library of the stand-in's own version or, failing that, of any. The loader looks before the usual prefixes.
fn open() -> Option<Library> {
    let named = ["ROCM_PATH", "HIP_PATH"].into_iter().filter_map(env::var_os).filter(|prefix| !prefix.is_empty());
    let prefixes = named.map(PathBuf::from).chain([install::USUAL_PREFIX.into()]);
    let folders = Vec::from_iter([PathBuf::new()].into_iter().chain(prefixes.flat_map(install::folders)));
    let names = [format!("libhiprtc.so.{}", major()), "libhiprtc.so".into()];
    let mut paths = names.iter().flat_map(|name| folders.iter().map(move |folder| Path::new(folder).join(name)));
    // SAFETY: it is ROCm's library, which the program means to call.
    paths.find_map(|path| unsafe { Library::open(Some(&path), RTLD_NOW | RTLD_LOCAL) }.ok())
}

/// The real function of this name, if a `libhiprtc` is installed.
pub fn function(name: &CStr) -> Option<*const c_void> {
    static LIBRARY: LazyLock<Option<Library>> = LazyLock::new(open);
    // SAFETY: only the address is taken, and the library stays loaded.
    let function = unsafe { LIBRARY.as_ref()?.get::<*const c_void>(name.to_bytes_with_nul()) };
    function.ok().map(|function| *function)
}
