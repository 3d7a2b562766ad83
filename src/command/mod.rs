//! The `hipskip` command.

mod bind;
mod inspect;

use std::process::ExitCode;

use clap::Parser;

/// The exit status of a subcommand, or the error that `main` prints.
type Outcome = Result<ExitCode, Box<dyn std::error::Error + Send + Sync>>;

#[derive(Debug, Parser)]
#[command(name = "hipskip", version, about)]
enum Command {
    /// Show what each kernel in a file does to its arguments
    Inspect(inspect::Options),
}

/// Runs the command line of this process.
pub fn main() -> ExitCode {
    let outcome = match Command::parse() {
        Command::Inspect(options) => inspect::run(&options),
    };
    outcome.unwrap_or_else(|error| {
        eprintln!("hipskip: {error}");
        ExitCode::FAILURE
    })
}
