//! `hipskip run`: an unmodified program under the shim, on ROCm or on the simulator.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

use super::cache::results_folder;
use super::files::cannot_write;
use super::{Failure, Outcome, SimOption, child, preload, say, signals};
use crate::report;

const EXAMPLES: &str = "Examples:
  hipskip run -- ./solver input.dat                      skip redundant copies
  hipskip run --observe --report waste.json -- ./solver  only show where they are
  hipskip run --sim=gfx1100 --verify -- ./unit-tests     run with no GPU, checking every skip
  hipskip run -- mpirun -n 4 ./solver                    sum the reports of all ranks

The exit status is the program's; 126 or 127 if it cannot be started. It is 1 instead of 0 if --verify found a
violation, or if the simulator met a kernel fault or a call that it does not support.";

#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Options {
    #[command(flatten)]
    sim: SimOption,
    /// Run without the shim
    #[arg(long, conflicts_with = "observe")]
    plain: bool,
    /// Report what would be skipped, and skip nothing
    #[arg(long)]
    observe: bool,
    /// Keep hipMallocManaged memory on the device, and page it to the host
    #[arg(long, conflicts_with_all = ["plain", "observe"])]
    managed: bool,
    /// Check every skip by reading back and, on the simulator, every access
    #[arg(long)]
    verify: bool,
    /// Write bytes requested, moved and skipped, by call site
    #[arg(long, value_name = "FILE.json")]
    report: Option<PathBuf>,
    /// Write a timeline that Perfetto opens
    #[arg(long, value_name = "FILE.json")]
    trace: Option<PathBuf>,
    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "PROGRAM")]
    program: Vec<OsString>,
}

pub fn run(options: &Options) -> Outcome {
    // A bad path should not come to light after a long run.
    for path in options.report.iter().chain(&options.trace) {
        File::options().create(true).append(true).open(path).map_err(|error| cannot_write(path, &error))?;
    }
    // A reader that has seen enough must not cost the report, or the exit status.
    signals::ignore(libc::SIGPIPE);
    let results = results_folder()?;
    let status = match child::wait_for(&mut options.command(results.path())?) {
        Ok(status) => status,
        Err(error) => {
            say(format_args!("cannot run {}: {error}", options.program[0].display()));
            return Ok(ExitCode::from(if error.kind() == ErrorKind::NotFound { 127 } else { 126 }));
        }
    };

    let failed = options.publish(results.path());
    drop(results);
    if status.success() && matches!(failed, Ok(true)) {
        return Ok(ExitCode::FAILURE);
    }
    match failed {
        Err(error) if status.success() => return Err(error),
        Err(error) => say(error),
        Ok(_) => {}
    }
    Ok(child::exit_like(status))
}

impl Options {
    fn command(&self, results: &Path) -> Result<Command, Failure> {
        let mut command = Command::new(&self.program[0]);
        command.args(&self.program[1..]).env("HIPSKIP_RUN_DIR", results);
        preload::attach(&mut command, self.sim.target.as_deref(), !self.plain)?;
        if self.plain || self.observe {
            command.env("HIPSKIP_MODE", if self.plain { "off" } else { "observe" });
        }
        if self.managed {
            command.env("HIPSKIP_MANAGED", "1");
        }
        if self.verify {
            command.env("HIPSKIP_VERIFY", "1");
        }
        for (variable, path) in [("HIPSKIP_REPORT", &self.report), ("HIPSKIP_TRACE", &self.trace)] {
            match path {
                Some(path) => command.env(variable, path),
                None => command.env_remove(variable),
            };
        }
        Ok(command)
    }

    /// Prints the summary, writes the files that were asked for, and says whether the report fails the run.
    fn publish(&self, results: &Path) -> Result<bool, Failure> {
        let report = report::collect(results)?;
        let _ = write!(io::stderr(), "{}", report.summary());
        if let Some(path) = &self.report {
            report.write(path).map_err(|error| cannot_write(path, &error))?;
        }
        if let Some(path) = &self.trace {
            report::merge_traces(results, path).map_err(|error| cannot_write(path, &error))?;
        }
        Ok(!report.faults.is_empty() || (self.verify && report.violations > 0))
    }
}
