//! The shared libraries that the command carries, and the folder from which `run` loads them.

use std::env;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};

use super::Failure;
use super::cache::{can_be_preloaded, private_cache};
use super::files::{replace_file, replace_link};

macro_rules! built {
    ($name:literal) => {
        ($name, include_bytes!(concat!(env!("OUT_DIR"), "/", $name)))
    };
}
const SHIM: (&str, &[u8]) = built!("libhipskip.so.0");
/// An empty library, which satisfies a program or a `dlopen` that asks for the shim without a number.
const ALIAS: (&str, &[u8]) = built!("libhipskip.so");
const STANDINS: [(&str, &[u8]); 3] =
    [built!("libamdhip64.so.5"), built!("libamdhip64.so.6"), built!("libamdhip64.so.7")];

pub const CORE: &str = "libhipskip-core.so";
pub const SONAME: &str = SHIM.0;
/// The alias and the stand-ins sit apart, where no linker or loader looks unasked.
const ALIAS_FOLDER: &str = "hipskip";
const STANDIN_FOLDER: &str = "hipskip/sim";
const DEFAULT_STANDIN: &str = "libamdhip64.so.6";

/// A `lib` folder that holds the fronts.
#[derive(Debug)]
pub struct Libraries {
    pub folder: PathBuf,
}

impl Libraries {
    /// Writes the fronts into `folder`. The caller adds the core.
    pub fn write(folder: PathBuf) -> Result<Self, Failure> {
        let libraries = Self { folder };
        let [shim, alias] = libraries.preloads();
        replace_file(&shim, SHIM.1, 0o755)?;
        replace_file(&alias, ALIAS.1, 0o755)?;
        replace_link(&libraries.folder.join(ALIAS.0), SONAME)?;
        let standins = libraries.standins();
        for (name, bytes) in STANDINS {
            replace_file(&standins.join(name), bytes, 0o755)?;
        }
        replace_link(&standins.join("libamdhip64.so"), DEFAULT_STANDIN)?;
        replace_link(&standins.join(CORE), Path::new("../..").join(CORE))?;
        Ok(libraries)
    }

    /// The libraries of this very executable.
    pub fn find() -> Result<Self, Failure> {
        let executable = env::current_exe()?;
        match Self::installed(&executable) {
            Some(libraries) => Ok(libraries),
            None => Self::cached(&executable),
        }
    }

    /// An installed command is the core itself, so the fronts beside it are its own.
    fn installed(executable: &Path) -> Option<Self> {
        let libraries = Self { folder: executable.parent()?.into() };
        let is_whole = libraries.preloads().iter().all(|path| path.exists()) && libraries.standins().exists();
        (executable.ends_with(CORE) && is_whole && can_be_preloaded(executable)).then_some(libraries)
    }

    /// They outlive the run on purpose: a daemon keeps `LD_PRELOAD`, and anyone could recreate a deleted temporary path.
    fn cached(executable: &Path) -> Result<Self, Failure> {
        let mut identity = DefaultHasher::new();
        (executable, SHIM, ALIAS, STANDINS).hash(&mut identity);
        let folder = private_cache()?.join(format!("lib-{:016x}", identity.finish()));
        let core = folder.join(CORE);
        // The core comes last, so it marks a complete folder.
        if core.exists() {
            return Ok(Self { folder });
        }
        let libraries = Self::write(folder)?;
        replace_link(&core, executable)?;
        Ok(libraries)
    }

    /// The shim and its alias. With both loaded, a program that links either name gets no second shim.
    pub fn preloads(&self) -> [PathBuf; 2] {
        [self.folder.join(SONAME), self.folder.join(ALIAS_FOLDER).join(ALIAS.0)]
    }

    pub fn standins(&self) -> PathBuf {
        self.folder.join(STANDIN_FOLDER)
    }

    /// The stand-in with this soname, if there is one.
    pub fn standin(&self, soname: &[u8]) -> Option<PathBuf> {
        STANDINS.iter().find(|(name, _)| name.as_bytes() == soname).map(|(name, _)| self.standins().join(name))
    }
}
