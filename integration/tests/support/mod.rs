//! What the tests share: building HIP programs, and running them under the command.
#![allow(dead_code, reason = "each test uses its own part")]

use std::ffi::OsStr;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::sync::OnceLock;
use std::{env, fs};

pub const TARGETS: [&str; 5] = ["gfx90a", "gfx942", "gfx1030", "gfx1100", "gfx1201"];
pub const CLANGS: [u32; 2] = [19, 22];

/// A path given from the top of the repository.
pub fn repository(path: impl AsRef<Path>) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// A path inside the toolchain that `integration/hip/setup` makes.
pub fn toolchain(path: &str) -> PathBuf {
    let path = Path::new(&env::var_os("HIP_TOOLCHAIN").unwrap_or("/opt/hip-toolchain".into())).join(path);
    assert!(path.exists(), "{} is missing: run integration/hip/setup", path.display());
    path
}

/// Runs a command that has to succeed, and returns its standard output.
pub fn succeed(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
    let (stdout, stderr) = texts(&output);
    assert!(output.status.success(), "{command:?}: {}\n{stdout}{stderr}", output.status);
    stdout
}

pub fn texts(output: &Output) -> (String, String) {
    (String::from_utf8_lossy(&output.stdout).into(), String::from_utf8_lossy(&output.stderr).into())
}

/// Compiles `source` (given from the top of the repository) for `targets`, unless an earlier test has.
///
/// The cache sees the flags, the source, the headers beside it and those of `integration/hip/cases` (which is on the
/// include path) and `integration/include`.
pub fn build_hip(source: impl AsRef<Path>, clang: u32, targets: &[&str], flags: &[&str]) -> PathBuf {
    let source = repository(source);
    let cases = repository("integration/hip/cases");
    let mut key = DefaultHasher::new();
    (fs::read(&source).unwrap(), clang, targets, flags, toolchain("bin")).hash(&mut key);
    for folder in [source.parent().unwrap(), &cases, &repository("integration/include")] {
        let mut headers: Vec<_> = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect();
        headers.retain(|path| path.extension().is_some_and(|extension| extension == "h" || extension == "hpp"));
        headers.sort();
        headers.iter().for_each(|header| fs::read(header).unwrap().hash(&mut key));
    }
    let name = format!("{}-{:016x}", source.file_stem().unwrap().display(), key.finish());
    let program = Path::new(env!("CARGO_TARGET_TMPDIR")).join(name);
    let lock = fs::File::create(program.with_extension("lock")).unwrap();
    lock.lock().unwrap();
    if !program.exists() {
        let mut hipcc = Command::new(toolchain(&format!("bin/hipcc-{clang}")));
        hipcc.args(["-std=c++17", "-Wno-unused-result", "-Wno-unused-value", "-I"]).arg(cases);
        hipcc.args(targets.iter().map(|target| format!("--offload-arch={target}")));
        succeed(hipcc.arg(source).args(flags).arg("-o").arg(&program));
    }
    program
}

/// The command, with its cache inside the build folder.
pub fn hipskip() -> Command {
    let Some(executable) = option_env!("CARGO_BIN_EXE_hipskip") else { panic!("the `command` feature is off") };
    let mut command = Command::new(executable);
    command.env("XDG_CACHE_HOME", env!("CARGO_TARGET_TMPDIR"));
    command
}

/// A prefix that `hipskip install` has filled from this build. Its path is the same from run to run.
pub fn prefix() -> &'static Path {
    static PREFIX: OnceLock<PathBuf> = OnceLock::new();
    PREFIX.get_or_init(|| {
        let prefix = Path::new(env!("CARGO_TARGET_TMPDIR")).join("prefix");
        succeed(hipskip().arg("install").arg(&prefix));
        prefix
    })
}

/// What came of `hipskip run`.
#[derive(Debug)]
pub struct Run {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
    pub report: serde_json::Value,
}

impl Run {
    #[track_caller]
    pub fn succeeded(self) -> Self {
        assert_eq!(self.code, Some(0), "{}{}", self.stdout, self.stderr);
        self
    }

    /// Both directions of `section`: "requested", "skipped" or "device".
    pub fn bytes(&self, section: &str) -> u64 {
        ["h2d_bytes", "d2h_bytes"].iter().map(|direction| self.report[section][direction].as_u64().unwrap()).sum()
    }
}

/// `hipskip run --sim=TARGET OPTIONS -- PROGRAM ARGS`, with extra environment variables.
pub fn run_on_sim(
    target: &str,
    options: &[&str],
    variables: &[(&str, &str)],
    program: impl AsRef<OsStr>,
    args: &[&str],
) -> Run {
    let report = tempfile::NamedTempFile::new().unwrap();
    let mut command = hipskip();
    command.args(["run", &format!("--sim={target}")]).args(options).arg("--report").arg(report.path());
    let output = command.arg("--").arg(program).args(args).envs(variables.iter().copied()).output().unwrap();
    let (stdout, stderr) = texts(&output);
    let report = serde_json::from_slice(&fs::read(report.path()).unwrap()).unwrap_or_else(|_| panic!("{stderr}"));
    Run { code: output.status.code(), stdout, stderr, report }
}
