//! `hipskip install`: the command, libraries, headers and package files under a prefix.

use std::path::{self, Component, Path, PathBuf};
use std::process::ExitCode;
use std::{env, fs};

use super::files::{replace_file, replace_link};
use super::libraries::{CORE, Libraries, SONAME};
use super::{Failure, Outcome, say};

/// The first release whose C interface this one still has. Raise it together with the SONAME.
const OLDEST_COMPATIBLE: &str = "0.1";

macro_rules! carried {
    ($folder:literal, $source:literal, $name:literal) => {
        (concat!($folder, "/", $name), include_str!(concat!("../../integration/", $source, "/", $name)))
    };
}
/// By their path in the prefix.
const HEADERS: &[(&str, &str)] = &[
    carried!("include", "include", "hipskip.h"),
    carried!("include", "include", "hipskip.hpp"),
    carried!("include", "include", "hipskip.f90"),
];
/// By their path in the library folder. They find the prefix from their own place, so an installation can be moved.
const PACKAGE_FILES: &[(&str, &str)] = &[
    carried!("pkgconfig", "package", "hipskip.pc"),
    carried!("cmake/hipskip", "package", "hipskip-config.cmake"),
    carried!("cmake/hipskip", "package", "hipskip-config-version.cmake"),
];

const EXAMPLES: &str = "Examples:
  hipskip install ~/.local
  sudo hipskip install /usr/local
  DESTDIR=stage hipskip install /usr --libdir lib64   for a package

If DESTDIR is set, the files go to $DESTDIR/PREFIX.";

#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Options {
    /// The folder that gets bin, include and lib
    prefix: PathBuf,
    /// The folder for libraries, inside the prefix
    #[arg(long, value_name = "FOLDER", default_value = "lib")]
    libdir: PathBuf,
    /// Keep -rpath out of pkg-config's flags, as is done anyway under /usr
    #[arg(long)]
    no_rpath: bool,
}

pub fn run(options: &Options) -> Outcome {
    let prefix = path::absolute(&options.prefix)?;
    let libdir = inside(&prefix, &options.libdir)?;
    let root = staged(&prefix);

    let libraries = Libraries::write(root.join(&libdir))?;
    replace_file(&libraries.folder.join(CORE), &fs::read(env::current_exe()?)?, 0o755)?;
    // The command is the core. Started through this link, it finds itself among its libraries.
    replace_link(&root.join("bin/hipskip"), Path::new("..").join(&libdir).join(CORE))?;
    for (path, text) in HEADERS {
        replace_file(&root.join(path), text.as_bytes(), 0o644)?;
    }
    for (path, template) in PACKAGE_FILES {
        replace_file(
            &libraries.folder.join(path),
            fill_in(template, &libdir, options.wants_rpath()).as_bytes(),
            0o644,
        )?;
    }
    say(format_args!("installed under {}", root.display()));
    Ok(ExitCode::SUCCESS)
}

impl Options {
    /// The loader searches the system's own folders anyway.
    fn wants_rpath(&self) -> bool {
        !self.no_rpath && self.prefix != Path::new("/usr")
    }
}

/// The library folder, relative to the prefix.
fn inside(prefix: &Path, libdir: &Path) -> Result<PathBuf, Failure> {
    let parts = libdir.strip_prefix(prefix).unwrap_or(libdir).components();
    let relative: PathBuf = parts.filter(|part| *part != Component::CurDir).collect();
    let descends = relative.components().all(|part| matches!(part, Component::Normal(_)));
    if !descends || relative.as_os_str().is_empty() {
        return Err(format!("--libdir {} is not a folder inside {}", libdir.display(), prefix.display()).into());
    }
    Ok(relative)
}

fn staged(prefix: &Path) -> PathBuf {
    let mut root = env::var_os("DESTDIR").unwrap_or_default();
    root.push(prefix);
    root.into()
}

fn fill_in(template: &str, libdir: &Path, rpath: bool) -> String {
    template
        .replace("@VERSION@", env!("CARGO_PKG_VERSION"))
        .replace("@OLDEST_COMPATIBLE@", OLDEST_COMPATIBLE)
        .replace("@SONAME@", SONAME)
        .replace("@LIBDIR@", &libdir.to_string_lossy())
        .replace("@PREFIX_FROM_LIBDIR@", &vec![".."; libdir.components().count()].join("/"))
        .replace("@RPATH@", if rpath { "-Wl,-rpath,${libdir} " } else { "" })
}
