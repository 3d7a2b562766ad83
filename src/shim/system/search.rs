//! Loading the runtime for a program that was linked with the shim alone.
//!
//! The front exports every HIP function, so a linker that keeps only needed libraries drops `-lamdhip64` behind it.

use std::ffi::{CStr, CString, OsStr, c_char};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::PathBuf;
use std::ptr;

use crate::hip::install::{NAMES, USUAL_PREFIX, folders, named_prefixes};

/// Loads the runtime from where the loader would have for the program, or else from ROCm's prefix.
pub fn load_runtime() {
    let prefixes = named_prefixes().into_iter().chain([USUAL_PREFIX.into()]);
    // The empty folder stands for the loader's cache.
    let searched = program_search_path().into_iter().chain([PathBuf::new()]).chain(prefixes.flat_map(folders));
    // The unversioned name comes first, since it is the one that the linker saw.
    let mut names = NAMES;
    names.rotate_right(1);
    let paths = searched.flat_map(|folder| names.map(|name| folder.join(name)));
    let mut paths = paths.filter_map(|path| CString::new(path.into_os_string().into_vec()).ok());
    // SAFETY: the path is a C string, and this is the library that the program was meant to start with.
    paths.any(|path| !unsafe { libc::dlopen(path.as_ptr(), libc::RTLD_LAZY | libc::RTLD_GLOBAL) }.is_null());
}

/// The program's `RPATH`, `LD_LIBRARY_PATH`, its `RUNPATH` and the system's folders, in the loader's order.
fn program_search_path() -> Vec<PathBuf> {
    // `Dl_serinfo` is its size and a count, then a name and flags for each folder, then the names: all in word pairs.
    let mut header = [0usize; 2];
    // SAFETY: the first request fills the header, and the second a buffer of the size that the header gives.
    unsafe {
        let program = libc::dlopen(ptr::null(), libc::RTLD_LAZY);
        if libc::dlinfo(program, libc::RTLD_DI_SERINFOSIZE, header.as_mut_ptr().cast()) != 0 {
            return Vec::new();
        }
        let mut pairs = vec![header; header[0].div_ceil(size_of_val(&header)) + 1];
        if libc::dlinfo(program, libc::RTLD_DI_SERINFO, pairs.as_mut_ptr().cast()) != 0 {
            return Vec::new();
        }
        let names = pairs[1..=header[1] as u32 as usize].iter().map(|[name, _]| CStr::from_ptr(*name as *const c_char));
        names.map(|name| OsStr::from_bytes(name.to_bytes()).into()).collect()
    }
}
