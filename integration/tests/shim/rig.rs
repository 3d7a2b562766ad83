//! Builds the C programs, and runs them on the simulator with the shim preloaded.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Mutex;

use hipskip::engine::digest::Key;
use hipskip::report::{self, Report};

use crate::support::{prefix, repository, succeed, texts};

/// A runtime: its major version, and whether it offers its dispatch table.
pub type Runtime = (u32, bool);
pub const TABLE: Runtime = (6, true);
pub const EXPORTS: Runtime = (6, false);
pub const RUNTIMES: [Runtime; 5] = [(5, false), TABLE, EXPORTS, (7, true), (7, false)];

pub fn shim() -> PathBuf {
    prefix().join("lib/libhipskip.so")
}

pub fn standin(major: u32) -> PathBuf {
    prefix().join(format!("lib/hipskip/sim/libamdhip64.so.{major}"))
}

/// Compiles a program of `programs/`, once for each set of arguments, which follow the source.
pub fn compile(name: &str, arguments: &[&OsStr]) -> PathBuf {
    static BUILT: Mutex<BTreeMap<(String, Vec<OsString>), PathBuf>> = Mutex::new(BTreeMap::new());
    let mut built = BUILT.lock().unwrap();
    let output = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("shim-{name}-{}", built.len()));
    let key = (name.to_owned(), arguments.iter().map(OsString::from).collect());
    let build = || {
        let mut cc = Command::new("cc");
        cc.arg(repository(format!("integration/tests/shim/programs/{name}.c")));
        cc.args(["-g", "-pthread", "-Wall", "-Werror", "-Wno-unused", "-Wl,--no-as-needed"])
            .args(arguments)
            .arg("-ldl");
        for folder in ["lib", "lib/hipskip/sim"] {
            cc.args(["-Xlinker", "-rpath", "-Xlinker"]).arg(prefix().join(folder));
        }
        succeed(cc.arg("-o").arg(&output));
        output
    };
    built.entry(key).or_insert_with(build).clone()
}

pub fn program(name: &str, major: u32) -> PathBuf {
    compile(name, &[standin(major).as_ref()])
}

pub fn scenarios(name: &str) -> Vec<String> {
    Setup::new(name, TABLE).run(&[]).stdout.lines().map(str::to_owned).collect()
}

/// Whether the simulator copied what the report says was moved, and besides that only the digests' key.
pub fn is_accounted_for(report: &Report) -> bool {
    let copied = report.device.copied;
    let extra = copied.h2d_bytes.checked_sub(report.moved.h2d_bytes);
    let keys = 0..=2 * report.processes.len() as u64;
    copied.d2h_bytes == report.moved.d2h_bytes
        && keys.into_iter().any(|keys| extra == Some(keys * size_of::<Key>() as u64))
}

/// Every byte that crossed the simulator's link.
pub fn link_bytes(report: &Report) -> u64 {
    report.device.copied.total() + report.device.remote_bytes
}

#[derive(Clone, Debug)]
pub struct Setup {
    command: Vec<OsString>,
    variables: BTreeMap<&'static str, OsString>,
}

#[derive(Debug)]
pub struct Run {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
    pub report: Report,
}

impl Setup {
    pub fn new(name: &str, (major, table): Runtime) -> Self {
        Self::of(program(name, major)).with("HIPSKIP_SIM_NO_TABLE", if table { "0" } else { "1" })
    }

    pub fn of(program: PathBuf) -> Self {
        let setup = Self { command: vec![program.into()], variables: BTreeMap::new() };
        let kernels = repository("integration/kernels/shim/kernels.hipfb");
        setup.with("LD_PRELOAD", shim()).with("KERNELS", kernels).with("HIPSKIP_SIM_DEVICES", "2")
    }

    pub fn with(mut self, name: &'static str, value: impl Into<OsString>) -> Self {
        self.variables.insert(name, value.into());
        self
    }

    pub fn without_shim(self) -> Self {
        self.with("LD_PRELOAD", "")
    }

    pub fn verifying(self) -> Self {
        self.with("HIPSKIP_VERIFY", "1")
    }

    /// As under `--report`, where every launch is analysed.
    pub fn explaining(self) -> Self {
        self.with("HIPSKIP_REPORT", "unused")
    }

    pub fn tracing(self) -> Self {
        self.with("HIPSKIP_TRACE", "unused")
    }

    /// Runs the program under another, such as `mpirun`.
    pub fn under(mut self, launcher: &[&str]) -> Self {
        self.command.splice(..0, launcher.iter().map(OsString::from));
        self
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(&self.command[0]);
        command.args(&self.command[1..]).args(arguments).envs(&self.variables);
        command
    }

    pub fn try_run(&self, arguments: &[&str]) -> Run {
        let folder = tempfile::tempdir().unwrap();
        let output = self.command(arguments).env("HIPSKIP_RUN_DIR", folder.path()).output().unwrap();
        let (stdout, stderr) = texts(&output);
        Run { code: output.status.code(), stdout, stderr, report: report::collect(folder.path()).unwrap() }
    }

    /// Runs a program that has to succeed, with no violation.
    #[track_caller]
    pub fn run(&self, arguments: &[&str]) -> Run {
        let run = self.try_run(arguments);
        let Run { code, stdout, stderr, report } = &run;
        assert!(*code == Some(0) && report.violations == 0, "{arguments:?}: {code:?}\n{stdout}{stderr}{self:?}");
        run
    }
}
