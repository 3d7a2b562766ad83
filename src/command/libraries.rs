//! The shared libraries that the command carries, and the private folder from which `run` loads them.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::{env, fs};

use super::Failure;

pub const CORE: &str = "libhipskip-core.so";
pub const SHIM: &str = "libhipskip.so";
/// The stand-ins sit apart, where no linker or loader looks unasked.
const STANDIN_FOLDER: &str = "hipskip/sim";
const DEFAULT_STANDIN: &str = "libamdhip64.so.6";

macro_rules! built {
    ($name:literal) => {
        ($name, include_bytes!(concat!(env!("OUT_DIR"), "/", $name)))
    };
}
const SHIM_FRONT: (&str, &[u8]) = built!("libhipskip.so");
const STANDINS: [(&str, &[u8]); 3] =
    [built!("libamdhip64.so.5"), built!("libamdhip64.so.6"), built!("libamdhip64.so.7")];

/// A `lib` folder that holds the fronts.
#[derive(Debug)]
pub struct Libraries {
    pub folder: PathBuf,
}

impl Libraries {
    /// Writes the fronts into `folder`. The caller adds the core.
    pub fn write(folder: PathBuf) -> Result<Self, Failure> {
        let libraries = Self { folder };
        let standins = libraries.standins();
        replace_file(&libraries.shim(), SHIM_FRONT.1, 0o755)?;
        for (name, bytes) in STANDINS {
            replace_file(&standins.join(name), bytes, 0o755)?;
        }
        link(Path::new(DEFAULT_STANDIN), &standins.join("libamdhip64.so"))?;
        link(&Path::new("../..").join(CORE), &standins.join(CORE))?;
        Ok(libraries)
    }

    /// The libraries of this very executable, in the user's cache.
    ///
    /// They outlive the run on purpose: a daemon keeps `LD_PRELOAD`, and anyone could recreate a deleted temporary path.
    pub fn cached() -> Result<Self, Failure> {
        let executable = env::current_exe()?;
        let mut identity = DefaultHasher::new();
        (&executable, SHIM_FRONT, STANDINS).hash(&mut identity);
        let folder = private_cache()?.join(format!("lib-{:016x}", identity.finish()));
        let core = folder.join(CORE);
        // The core comes last, so it marks a complete folder.
        if core.exists() {
            return Ok(Self { folder });
        }
        let libraries = Self::write(folder)?;
        link(&executable, &core)?;
        Ok(libraries)
    }

    pub fn shim(&self) -> PathBuf {
        self.folder.join(SHIM)
    }

    pub fn standins(&self) -> PathBuf {
        self.folder.join(STANDIN_FOLDER)
    }

    /// The stand-in with this soname, if there is one.
    pub fn standin(&self, soname: &[u8]) -> Option<PathBuf> {
        STANDINS.iter().find(|(name, _)| name.as_bytes() == soname).map(|(name, _)| self.standins().join(name))
    }
}

/// Where the processes of one run leave their reports. Ranks on other nodes reach it through a shared home.
pub fn results_folder() -> Result<tempfile::TempDir, Failure> {
    Ok(tempfile::Builder::new().prefix("run-").tempdir_in(private_cache()?)?)
}

/// A folder that no other user can change, and whose path the loader's lists can hold.
fn private_cache() -> Result<PathBuf, Failure> {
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
    Err(format!("no private folder for the libraries ({}); set XDG_CACHE_HOME to one", refusals.join("; ")).into())
}

fn claim(folder: &Path, user: u32) -> io::Result<PathBuf> {
    fs::DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
    let folder = folder.canonicalize()?;
    if folder.as_os_str().as_encoded_bytes().iter().any(|byte| b" :;$".contains(byte)) {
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

/// Renames a finished file into place, so that a process that has the old one mapped keeps it.
pub fn replace_file(path: &Path, bytes: &[u8], mode: u32) -> Result<(), Failure> {
    let write = || -> io::Result<()> {
        let folder = path.parent().expect("a file in a folder");
        fs::create_dir_all(folder)?;
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        file.write_all(bytes)?;
        file.as_file().set_permissions(fs::Permissions::from_mode(mode))?;
        file.persist(path)?;
        Ok(())
    };
    write().map_err(|error| cannot_write(path, &error))
}

fn link(target: &Path, path: &Path) -> Result<(), Failure> {
    match symlink(target, path) {
        Err(error) if !fs::read_link(path).is_ok_and(|existing| existing == target) => Err(cannot_write(path, &error)),
        _ => Ok(()),
    }
}

pub fn cannot_write(path: &Path, error: &io::Error) -> Failure {
    format!("cannot write {}: {error}", path.display()).into()
}
