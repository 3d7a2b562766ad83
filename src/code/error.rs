//! Why a file could not be read.

use std::fmt;
use std::io;
use std::sync::Arc;

use super::{Plain, Target};

/// The result of reading device code.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A [`Cause`], with the file and the kernel it was met in.
#[derive(Clone, Debug)]
pub struct Error(Box<Located>);

#[derive(Clone, Debug)]
struct Located {
    file: Option<Arc<str>>,
    kernel: Option<String>,
    cause: Cause,
}

/// What was wrong.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Cause {
    /// The file could not be opened or read.
    #[error("{0}")]
    Io(Arc<io::Error>),
    /// The bytes are something else, described here.
    #[error("no AMD GPU code: {0}")]
    Foreign(String),
    /// The bytes are a package or a compressed file, whose contents may hold device code.
    #[error("this is {kind}; unpack it first, with {command}")]
    Packed {
        /// What it is.
        kind: &'static str,
        /// What unpacks it.
        command: &'static str,
    },
    /// There are bundles, but only for the host or for other makers' GPUs.
    #[error("no AMD GPU code: its bundles hold none")]
    NoDeviceCode,
    /// The bytes end inside the part named here.
    #[error("truncated: the data ends inside {0}")]
    Truncated(String),
    /// A field holds what it cannot.
    #[error("malformed {0}")]
    Malformed(String),
    /// A valid form that hipskip does not read.
    #[error("{0} is not supported")]
    Unsupported(String),
    /// Beyond one of the [`limits`](super::limits).
    #[error("{what} is {found}, over the limit of {limit}")]
    Limit {
        /// What was measured.
        what: &'static str,
        /// Its measure.
        found: u64,
        /// The most allowed.
        limit: u64,
    },
    /// The text names no target.
    #[error("`{0}` is not a target; expected a name such as gfx942 or gfx90a:xnack-")]
    BadTarget(String),
    /// There is device code, but none that this device runs.
    #[error("no code for {device}, only for {}; build it with --offload-arch={}", available.join(", "), device.processor)]
    WrongTarget {
        /// The target asked for.
        device: Target,
        /// The targets that are there.
        available: Vec<String>,
    },
}

impl Error {
    /// What was wrong.
    pub fn cause(&self) -> &Cause {
        &self.0.cause
    }

    /// The name of the file or image.
    pub fn file(&self) -> Option<&str> {
        self.0.file.as_deref()
    }

    /// The mangled name of the kernel, if the fault lies in one.
    pub fn kernel(&self) -> Option<&str> {
        self.0.kernel.as_deref()
    }

    pub(super) fn in_file(mut self, file: &Arc<str>) -> Self {
        self.0.file.get_or_insert_with(|| file.clone());
        self
    }

    pub(super) fn in_kernel(mut self, kernel: &str) -> Self {
        if !kernel.is_empty() {
            self.0.kernel.get_or_insert_with(|| kernel.to_owned());
        }
        self
    }
}

#[cold]
pub(super) fn truncated(what: impl fmt::Display) -> Error {
    Cause::Truncated(what.to_string()).into()
}

#[cold]
pub(super) fn malformed(what: impl fmt::Display) -> Error {
    Cause::Malformed(what.to_string()).into()
}

#[cold]
pub(super) fn unsupported(what: impl fmt::Display) -> Error {
    Cause::Unsupported(what.to_string()).into()
}

#[cold]
pub(super) fn foreign(what: impl fmt::Display) -> Error {
    Cause::Foreign(what.to_string()).into()
}

pub(super) fn within_limit(what: &'static str, found: u64, limit: u64) -> Result<()> {
    if found > limit { Err(Cause::Limit { what, found, limit }.into()) } else { Ok(()) }
}

impl From<Cause> for Error {
    fn from(cause: Cause) -> Self {
        Self(Box::new(Located { file: None, kernel: None, cause }))
    }
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        Cause::Io(Arc::new(error)).into()
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(file) = self.file() {
            write!(f, "{}: ", Plain(file))?;
        }
        if let Some(kernel) = self.kernel() {
            write!(f, "kernel {}: ", Plain(kernel))?;
        }
        Plain(&self.0.cause.to_string()).fmt(f)
    }
}

impl std::error::Error for Error {}
