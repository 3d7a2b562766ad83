//! Runs one program on managed memory under `hipskip run`, without and with `--managed`, and shows what crossed the link.
//!
//! The command is the one that `HIPSKIP` names, or else that of this checkout.

mod program;

use std::env;
use std::error::Error;
use std::process::{Command, ExitCode};

use hipskip::Context;
use serde_json::Value;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const USAGE: &str = "usage: managed [SIZE [STEPS]] [--sim[=ARCH]]
  SIZE   1 to 1000000000 (default 67108864 on a GPU, and 1048576 on the simulator)
  STEPS  at least 1 (default 50)
  --sim  use the simulator even if there is a GPU (default gfx942)";
/// Makes this executable the program that is measured.
const AS_PROGRAM: &str = "--as-program";

struct Job {
    size: usize,
    steps: usize,
    /// The option of `hipskip run` that asks for the simulator.
    sim: Option<String>,
}

/// What came of one run.
struct Outcome {
    sum: String,
    seconds: String,
    report: Value,
}

fn main() -> ExitCode {
    let arguments: Vec<String> = env::args().skip(1).collect();
    let done = match &arguments[..] {
        [help] if help == "--help" || help == "-h" => {
            println!("{USAGE}");
            Ok(())
        }
        [role, size, steps] if role == AS_PROGRAM => be_program(size, steps),
        _ => {
            let Some(job) = Job::parse(&arguments) else {
                eprintln!("{USAGE}");
                return ExitCode::from(2);
            };
            job.compare()
        }
    };
    done.inspect_err(|error| eprintln!("managed: {error}")).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

fn be_program(size: &str, steps: &str) -> Result<()> {
    let (sum, time) = program::run(size.parse()?, steps.parse()?)?;
    println!("{sum:e} {:.3}", time.as_secs_f64());
    Ok(())
}

impl Job {
    fn parse(arguments: &[String]) -> Option<Self> {
        let (sim, numbers): (Vec<_>, Vec<_>) = arguments.iter().partition(|argument| argument.starts_with("--sim"));
        let numbers: Vec<usize> = numbers.iter().map(|number| number.parse().ok()).collect::<Option<_>>()?;
        let sim = sim.last().map(ToString::to_string).or_else(|| Context::rocm(0).is_err().then(|| "--sim".into()));
        let size = numbers.first().copied().unwrap_or(if sim.is_some() { 1 << 20 } else { 1 << 26 });
        let steps = numbers.get(1).copied().unwrap_or(50);
        (numbers.len() <= 2 && (1..=1_000_000_000).contains(&size) && steps > 0).then_some(Self { size, steps, sim })
    }

    fn compare(&self) -> Result<()> {
        let device = if self.sim.is_some() { "the simulator" } else { "the GPU" };
        println!("managed: size {}, {} steps, on {device}\n", self.size, self.steps);
        let last = if self.sim.is_some() { "kernels' accesses" } else { "seconds" };
        println!("{:<24}{:>14}{:>14}{last:>20}", "bytes over the link", "to device", "to host");
        let without = self.row("managed memory", &[])?;
        let with = self.row("with --managed", &["--managed"])?;
        if let Some(reason) = with.report["unpaged"][0].as_str() {
            println!("\nThe memory was not paged: {reason}");
        }
        if with.sum != without.sum {
            return Err(format!("the results add up to {} and to {}", without.sum, with.sum).into());
        }
        println!("\nIn both runs the results add up to {}", with.sum);
        Ok(())
    }

    fn row(&self, label: &str, options: &[&str]) -> Result<Outcome> {
        let outcome = self.run(options)?;
        // A GPU does not count its kernels' accesses to host memory, and the simulator's time says nothing.
        let (moved, last) = match self.sim {
            Some(_) => (&outcome.report["device"], outcome.report["device"]["remote_bytes"].to_string()),
            None => (&outcome.report["buffers"]["moved"], outcome.seconds.clone()),
        };
        println!("{label:<24}{:>14}{:>14}{last:>20}", moved["h2d_bytes"].to_string(), moved["d2h_bytes"].to_string());
        Ok(outcome)
    }

    fn run(&self, options: &[&str]) -> Result<Outcome> {
        let report = tempfile::NamedTempFile::new()?;
        let mut command = hipskip();
        command.arg("run").args(&self.sim).args(options).arg("--report").arg(report.path());
        command.arg("--").arg(env::current_exe()?).args([AS_PROGRAM, &self.size.to_string(), &self.steps.to_string()]);
        let output =
            command.output().map_err(|error| format!("cannot run {}: {error}", command.get_program().display()))?;
        let printed = String::from_utf8(output.stdout)?;
        let Some((sum, seconds)) = printed.trim().split_once(' ').filter(|_| output.status.success()) else {
            return Err(String::from_utf8_lossy(&output.stderr).trim().into());
        };
        Ok(Outcome { sum: sum.into(), seconds: seconds.into(), report: serde_json::from_reader(report.reopen()?)? })
    }
}

fn hipskip() -> Command {
    env::var_os("HIPSKIP").map(Command::new).unwrap_or_else(|| {
        let mut cargo = Command::new(env!("CARGO"));
        cargo.args(["run", "--quiet", "--bin", "hipskip", "--manifest-path", env!("CARGO_MANIFEST_PATH")]);
        cargo.args((!cfg!(debug_assertions)).then_some("--release")).arg("--");
        cargo
    })
}
