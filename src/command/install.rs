//! `hipskip install`: the command, libraries, headers and package files under a prefix.

use std::path::PathBuf;
use std::process::ExitCode;
use std::{env, fs};

use super::Outcome;
use super::libraries::{CORE, Libraries, replace_file};

macro_rules! carried {
    ($folder:literal, $source:literal, $name:literal) => {
        (concat!($folder, "/", $name), include_str!(concat!("../../integration/", $source, "/", $name)))
    };
}
/// The package files find the prefix from their own place, so an installation can be moved.
const TEXTS: [(&str, &str); 5] = [
    carried!("include", "include", "hipskip.h"),
    carried!("include", "include", "hipskip.hpp"),
    carried!("lib/pkgconfig", "package", "hipskip.pc"),
    carried!("lib/cmake/hipskip", "package", "hipskip-config.cmake"),
    carried!("lib/cmake/hipskip", "package", "hipskip-config-version.cmake"),
];

#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:\n  hipskip install ~/.local\n  sudo hipskip install /usr/local")]
pub struct Options {
    /// The folder that gets bin, include and lib
    prefix: PathBuf,
}

pub fn run(Options { prefix }: &Options) -> Outcome {
    let executable = fs::read(env::current_exe()?)?;
    let libraries = Libraries::write(prefix.join("lib"))?;
    replace_file(&libraries.folder.join(CORE), &executable, 0o755)?;
    replace_file(&prefix.join("bin/hipskip"), &executable, 0o755)?;
    for (path, text) in TEXTS {
        replace_file(&prefix.join(path), text.replace("@VERSION@", env!("CARGO_PKG_VERSION")).as_bytes(), 0o644)?;
    }
    super::say(format_args!("installed under {}", prefix.display()));
    Ok(ExitCode::SUCCESS)
}
