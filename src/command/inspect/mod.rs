//! `hipskip inspect`: what each kernel in a file does to its arguments.

/// The command line of `inspect`.
#[derive(Debug, clap::Args)]
pub struct Options {}

/// Runs the subcommand.
pub fn run(_options: &Options) -> super::Outcome {
    Err("inspect is not built yet".into())
}
