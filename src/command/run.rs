//! `hipskip run`: an unmodified program under the shim, on ROCm or on the simulator.

use std::ffi::OsString;
use std::io::ErrorKind;
use std::path::PathBuf;
use std::process::{Command, ExitCode};

use super::{Outcome, child, libraries, preload};

const EXAMPLES: &str = "Examples:
  hipskip run -- ./solver input.dat                      skip redundant copies
  hipskip run --observe --report waste.json -- ./solver  only show where they are
  hipskip run --sim=gfx1100 --verify -- ./unit-tests     run with no GPU, checking every skip
  hipskip run -- mpirun -n 4 ./solver                    sum the reports of all ranks

The exit status is the program's; 126 or 127 if it cannot be started; 1 if --verify found a violation.";

#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Options {
    /// Run on the simulator instead of ROCm [default target: gfx942]
    #[arg(long, value_name = "ARCH", num_args = 0..=1, require_equals = true, default_missing_value = "gfx942")]
    sim: Option<String>,
    /// Run without the shim
    #[arg(long, conflicts_with = "observe")]
    plain: bool,
    /// Report what would be skipped, and skip nothing
    #[arg(long)]
    observe: bool,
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
    // Not in the temporary folder, so that ranks on other nodes reach it through a shared home.
    let results = tempfile::Builder::new().prefix("run-").tempdir_in(libraries::private_cache()?)?;
    let mut command = Command::new(&options.program[0]);
    command.args(&options.program[1..]).env("HIPSKIP_RUN_DIR", results.path());
    preload::attach(&mut command, options.sim.as_deref(), !options.plain)?;
    if options.plain || options.observe {
        command.env("HIPSKIP_MODE", if options.plain { "off" } else { "observe" });
    }
    if options.verify {
        command.env("HIPSKIP_VERIFY", "1");
    }

    let status = match child::wait_for(&mut command) {
        Ok(status) => status,
        Err(error) => {
            eprintln!("hipskip: cannot run {}: {error}", options.program[0].display());
            return Ok(ExitCode::from(if error.kind() == ErrorKind::NotFound { 127 } else { 126 }));
        }
    };
    if let Some(path) = &options.report {
        let mut sums = [0, 0];
        for entry in std::fs::read_dir(results.path())? {
            let entry = entry?;
            if entry.file_name().to_string_lossy().starts_with("device-") {
                let device: serde_json::Value = serde_json::from_slice(&std::fs::read(entry.path())?)?;
                sums[0] += device["h2d_bytes"].as_u64().unwrap_or(0);
                sums[1] += device["d2h_bytes"].as_u64().unwrap_or(0);
            }
        }
        std::fs::write(path, serde_json::json!({"device": {"h2d_bytes": sums[0], "d2h_bytes": sums[1]}}).to_string())?;
    }
    drop(results);
    Ok(child::exit_like(status))
}
