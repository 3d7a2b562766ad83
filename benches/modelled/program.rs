//! Building C programs against the modelled runtime, and timing their loops.

use std::path::PathBuf;
use std::process::Command;

use tempfile::TempDir;

use crate::support::{prefix, repository, succeed};

pub const STEPS: u32 = 100;
/// In GB/s.
pub const LINKS: [u32; 3] = [12, 25, 50];

/// The modelled seconds of a loop.
#[derive(Clone, Copy)]
pub struct Times {
    pub first_ten: f64,
    pub all: f64,
}

impl Times {
    /// Runs a program that prints them.
    pub fn of(command: &mut Command) -> Self {
        let output = succeed(command);
        let (first_ten, all) = output.trim().split_once(' ').unwrap();
        Self { first_ten: first_ten.parse().unwrap(), all: all.parse().unwrap() }
    }
}

/// The modelled runtime, built in a folder of its own.
pub struct Runtime {
    folder: TempDir,
    library: PathBuf,
}

fn cc(source: &str) -> Command {
    let mut cc = Command::new("cc");
    cc.args(["-O3", "-march=native", "-pthread"]).arg(repository("benches/modelled").join(source));
    cc
}

impl Runtime {
    pub fn build() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let library = folder.path().join("libamdhip64.so.6");
        succeed(cc("runtime.c").args(["-shared", "-fPIC", "-o"]).arg(&library));
        Self { folder, library }
    }

    /// Builds `NAME.c` of this folder.
    pub fn program(&self, name: &str) -> PathBuf {
        let program = self.folder.path().join(name);
        succeed(cc(&format!("{name}.c")).arg(&self.library).arg("-o").arg(&program));
        program
    }

    /// The same with `BUFFERS` defined, and linked with hipskip.
    pub fn program_on_buffers(&self, name: &str) -> PathBuf {
        let program = self.folder.path().join(format!("{name}-on-buffers"));
        let mut cc = cc(&format!("{name}.c"));
        cc.arg("-DBUFFERS").arg("-I").arg(prefix().join("include"));
        cc.args(["-Xlinker", "-rpath", "-Xlinker"]).arg(prefix().join("lib"));
        cc.arg("-Wl,--no-as-needed").arg(prefix().join("lib/libhipskip.so"));
        succeed(cc.arg(&self.library).arg("-o").arg(&program));
        program
    }
}
