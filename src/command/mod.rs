//! The `hipskip` command.

mod bind;
mod cache;
mod child;
mod doctor;
mod files;
mod inspect;
mod install;
mod libraries;
mod preload;
mod run;
mod signals;
mod standin;
mod witness;

use std::fmt::Display;
use std::io::{self, Write};
use std::process::ExitCode;

use clap::Parser;

pub use self::signals::note_inherited_signals;
use crate::code::Target;
use crate::sim::machine::{ARCHITECTURES, LoadError};

/// An error that `main` prints.
type Failure = Box<dyn std::error::Error + Send + Sync>;
type Outcome = Result<ExitCode, Failure>;

const EXAMPLES: &str = "Examples:
  hipskip inspect ./solver       what each kernel does to its arguments
  hipskip run -- ./solver        run it, skipping copies that change nothing
  hipskip run --sim -- ./solver  the same with no GPU
  hipskip doctor                 check this machine

The exit status is 0 on success, 1 on failure and 2 for a wrong command line.";

#[derive(Debug, Parser)]
#[command(name = "hipskip", version, about, after_help = EXAMPLES)]
enum Command {
    /// Show what each kernel in a file does to its arguments
    Inspect(inspect::Options),
    /// Run an unmodified HIP program, skipping copies that change nothing
    Run(run::Options),
    /// Check the runtime, the GPUs and each part of hipskip on this machine
    Doctor(doctor::Options),
    /// Put the libraries, headers and package files under a prefix
    Install(install::Options),
    #[command(name = witness::SUBCOMMAND, hide = true)]
    Witness,
}

#[derive(Debug, clap::Args)]
struct SimOption {
    /// Run on the simulator instead of ROCm [default target: gfx942]
    #[arg(long = "sim", value_name = "ARCH", num_args = 0..=1, require_equals = true, default_missing_value = "gfx942")]
    #[arg(value_parser = simulated_target)]
    target: Option<String>,
}

fn simulated_target(text: &str) -> Result<String, Failure> {
    let processor = text.parse::<Target>()?.processor.to_string();
    if !ARCHITECTURES.contains(&processor.as_str()) {
        return Err(LoadError::Architecture(processor).into());
    }
    Ok(text.into())
}

/// Writes a line to standard error. If that is full or closed, there is nowhere left to complain.
fn say(message: impl Display) {
    let _ = writeln!(io::stderr(), "hipskip: {message}");
}

/// Runs the command line of this process.
pub fn main() -> ExitCode {
    signals::set_own_actions();
    let outcome = match Command::parse() {
        Command::Inspect(options) => inspect::run(&options),
        Command::Run(options) => run::run(&options),
        Command::Doctor(options) => doctor::run(&options),
        Command::Install(options) => install::run(&options),
        Command::Witness => witness::serve(),
    };
    outcome.unwrap_or_else(|error| {
        say(error);
        ExitCode::FAILURE
    })
}
