//! The user's private folder, for the results of runs and for the libraries of a command that is not installed.

use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::{env, fs, io};

use super::Failure;

/// Where the processes of one run leave their reports. Ranks on other nodes reach it through a shared home.
pub fn results_folder() -> Result<tempfile::TempDir, Failure> {
    Ok(tempfile::Builder::new().prefix("run-").tempdir_in(private_cache()?)?)
}

/// A folder that no other user can change, and whose path the loader's lists can hold.
pub fn private_cache() -> Result<PathBuf, Failure> {
    // SAFETY: `geteuid` has no preconditions.
    let user = unsafe { libc::geteuid() };
    let from_env = |name| env::var_os(name).map(PathBuf::from).filter(|path| path.is_absolute());
    let cache = from_env("XDG_CACHE_HOME").or_else(|| Some(from_env("HOME")?.join(".cache")));
    // Containers and batch jobs often have no home, or one that is read-only or shared with a group.
    let fallback = env::temp_dir().join(format!("hipskip-{user}"));
    let mut refusals = Vec::new();
    for candidate in cache.map(|cache| cache.join("hipskip")).into_iter().chain([fallback]) {
        match claim(&candidate, user) {
            Ok(folder) => return Ok(folder),
            Err(error) => refusals.push(format!("{}: {error}", candidate.display())),
        }
    }
    Err(format!("no private folder for the run ({}); set XDG_CACHE_HOME to one", refusals.join("; ")).into())
}

fn claim(folder: &Path, user: u32) -> io::Result<PathBuf> {
    fs::DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
    let folder = folder.canonicalize()?;
    if !can_be_preloaded(&folder) {
        return Err(io::Error::other("LD_PRELOAD cannot hold a path with a space, colon, semicolon or dollar sign"));
    }
    let own = folder.metadata()?;
    if own.uid() != user || own.mode() & 0o077 != 0 {
        return Err(io::Error::other("it is open to other users"));
    }
    for parent in folder.ancestors().skip(1) {
        let status = parent.metadata()?;
        let others_can_rename = status.mode() & 0o022 != 0 && status.mode() & libc::S_ISVTX == 0;
        if others_can_rename || ![0, user].contains(&status.uid()) {
            return Err(io::Error::other(format!("another user can change {}", parent.display())));
        }
    }
    Ok(folder)
}

pub fn can_be_preloaded(path: &Path) -> bool {
    !path.as_os_str().as_encoded_bytes().iter().any(|byte| b" :;$".contains(byte))
}
