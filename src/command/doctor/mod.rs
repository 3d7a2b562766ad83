//! `hipskip doctor`: what was found on this machine, and whether each part works on it.
//!
//! The checks run in child processes, since the shim has to be loaded at start-up and a GPU fault can abort.

mod bench;
mod checks;
mod managed;

use std::env;
use std::fmt::Display;
use std::io::Write;
use std::process::{self, Command, ExitCode};

use anstyle::{AnsiColor, Style};
use clap::ValueEnum;

use self::checks::Check;
use super::cache::results_folder;
use super::{Failure, Outcome, SimOption, preload, say};
use crate::report::{self, Size};
use crate::{Context, Error, backend};

const EXAMPLES: &str = "Examples:
  hipskip doctor                check ROCm and every GPU
  hipskip doctor --bench        also time each way of moving data, on the first GPU
  hipskip doctor --sim=gfx1100  check the simulator

The exit status is 0 if every check passed, else 1.";

#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Options {
    #[command(flatten)]
    sim: SimOption,
    /// Also time hand-placed copies, the shim, managed memory and buffers, and print a table
    #[arg(long)]
    bench: bool,
    #[arg(long, hide = true)]
    probe: Option<Probe>,
    #[arg(long, hide = true, default_value = "by-hand")]
    handling: bench::Handling,
    #[arg(long, hide = true, default_value_t = 0)]
    len: usize,
}

/// What one child process does.
#[derive(Clone, Copy, Debug, ValueEnum)]
enum Probe {
    Devices,
    Shim,
    Managed,
    Bench,
}

pub fn run(options: &Options) -> Outcome {
    let healthy = match options.probe {
        Some(Probe::Devices) => check_devices(),
        Some(Probe::Shim) => verdict("shim", open(0).and_then(|context| checks::wasteful_copies(&context))),
        Some(Probe::Managed) => verdict("managed", open(0).and_then(|context| managed::kernel_both_ways(&context))),
        Some(Probe::Bench) => {
            print_line(bench::time(&open(0)?, options.handling, options.len)?.as_secs_f64());
            true
        }
        None => examine(options.sim.target.as_deref(), options.bench)?,
    };
    Ok(if healthy { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn examine(simulated: Option<&str>, is_timed: bool) -> Result<bool, Failure> {
    print_line(concat!("hipskip ", env!("CARGO_PKG_VERSION")));
    if simulated.is_some() {
        print_line("This is the simulator: the link is host memory, and its speed says nothing of a GPU.");
    }
    let probe = |name: &str, shim: bool| -> Result<Command, Failure> {
        let mut command = Command::new(env::current_exe()?);
        preload::attach(command.args(["doctor", "--probe", name]), simulated, shim)?;
        Ok(command)
    };
    if !passes(&mut probe("devices", false)?)? {
        return Ok(false);
    }
    let results = results_folder()?;
    let ran = passes(probe("shim", true)?.env("HIPSKIP_RUN_DIR", results.path()).env("HIPSKIP_VERIFY", "1"))?;
    let skips = verdict("skipping", judge_skipping(&report::collect(results.path())?));
    let results = results_folder()?;
    let pages = passes(probe("managed", true)?.env("HIPSKIP_RUN_DIR", results.path()).env("HIPSKIP_MANAGED", "0"))?;
    verdict("paging", Ok(managed::describe_paging(&report::collect(results.path())?)));
    let timed = !is_timed || bench::compare(simulated.is_some(), &|shim| probe("bench", shim), &print_line)?;
    Ok(ran && skips && pages && timed)
}

fn passes(probe: &mut Command) -> Result<bool, Failure> {
    let status = probe.status()?;
    if status.code().is_none() {
        verdict("runtime", Err(format!("the checks ended with {status}").into()));
    }
    Ok(status.success())
}

fn open(index: u32) -> Result<Context, Failure> {
    Ok(Context::rocm(index)?)
}

fn check_devices() -> bool {
    const CHECKS: [(&str, Check); 3] =
        [("launcher", checks::launcher), ("atomics", checks::atomics), ("link", checks::link)];
    let mut healthy = true;
    for index in 0.. {
        let context = match Context::rocm(index) {
            Ok(context) => context,
            Err(Error::Device(backend::Error::NoSuchDevice { .. })) => break,
            Err(error) => return verdict("runtime", Err(error.into())),
        };
        print_line(context.device().name());
        for (name, check) in CHECKS {
            healthy &= verdict(name, check(&context));
        }
    }
    healthy
}

/// Skipping that is off for a stated cause is a finding and not a failure.
fn judge_skipping(report: &report::Report) -> Result<String, Failure> {
    let attached = &report.processes.first().ok_or("the shim saw no HIP call")?.attached;
    if report.violations > 0 {
        return Err(format!("{} skips were wrong: {}", report.violations, report.warnings.join("; ")).into());
    }
    let (skipped, requested) = (Size(report.skipped.total()), Size(report.requested.total()));
    Ok(match &report.pass_through {
        Some(cause) => format!("attached by {attached}; skipping is off: {cause}"),
        None if report.skipped.total() == 0 => {
            return Err(format!("attached by {attached}, but nothing was skipped").into());
        }
        None => format!("attached by {attached}; skipped {skipped} of {requested}, all verified"),
    })
}

/// Prints one line, and returns whether it tells of success.
fn verdict(subject: &str, finding: Result<String, Failure>) -> bool {
    let (word, colour, text) = match &finding {
        Ok(text) => ("ok", AnsiColor::Green, text.clone()),
        Err(error) => ("FAIL", AnsiColor::Red, error.to_string()),
    };
    let style = Style::new().fg_color(Some(colour.into()));
    print_line(format_args!("  {style}{word:<4}{style:#}  {subject:<8}  {text}"));
    finding.is_ok()
}

/// Findings that nobody can read are not worth going on for.
fn print_line(line: impl Display) {
    if let Err(error) = writeln!(anstream::stdout(), "{line}") {
        say(format_args!("cannot write the output: {error}"));
        process::exit(1);
    }
}
