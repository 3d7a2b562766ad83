//! What the examples share: the command line, the choice of back end, the baselines' runs and the table of bytes.
#![allow(dead_code, unused_imports, reason = "each example uses its own part")]

mod manual;

use std::fmt::Display;
use std::ops::RangeInclusive;
use std::process::ExitCode;

use hipskip::{Context, Error, Module, backend};

pub use manual::{Array, Manual};

pub type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

/// The threads of a block in one-dimensional launches.
pub const BLOCK: u32 = 256;
/// The blocks of a launch whose threads loop over the data.
pub const BLOCKS: u32 = 16;

#[derive(Debug, Clone, Copy)]
pub struct Job {
    pub size: usize,
    pub steps: usize,
}

/// One program, written three ways. Each way returns the same numbers.
pub struct Example {
    pub name: &'static str,
    pub default: Job,
    /// The sizes that the kernels' 32-bit indexes allow.
    pub sizes: RangeInclusive<usize>,
    /// The kernels as written, and compiled without `__restrict__`.
    pub kernels: [&'static [u8]; 2],
    pub mirrored: fn(&Context, &Module, Job) -> Result<Vec<f64>>,
    pub by_hand: fn(&Manual, &Module, Job) -> Result<Vec<f64>>,
    pub on_host: fn(Job) -> Vec<f64>,
    /// How far a result may lie from the host's, as a fraction of one more than its magnitude.
    pub tolerance: f64,
}

/// Repeatable input data.
pub fn noise(index: usize) -> u8 {
    let index = index as u32;
    (index.wrapping_mul(index.wrapping_mul(40503).wrapping_add(2_654_435_761)) >> 24) as u8
}

pub fn widen(values: &[f32]) -> impl Iterator<Item = f64> {
    values.iter().map(|&value| value.into())
}

impl Example {
    pub fn main(&self) -> ExitCode {
        let arguments: Vec<String> = std::env::args().skip(1).collect();
        if arguments.iter().any(|argument| argument == "--help" || argument == "-h") {
            println!("{}", self.usage());
            return ExitCode::SUCCESS;
        }
        let Some(options) = self.options(&arguments) else {
            eprintln!("{}", self.usage());
            return ExitCode::from(2);
        };
        exit_code(self.name, self.compare(&options))
    }

    fn usage(&self) -> String {
        let (name, Job { size, steps }, least, most) = (self.name, self.default, self.sizes.start(), self.sizes.end());
        format!(
            "usage: {name} [SIZE [STEPS]] [--sim[=ARCH]] [--check]\n\
             \x20 SIZE     {least} to {most} (default {size})\n\
             \x20 STEPS    at least 1 (default {steps})\n\
             \x20 --sim    use the simulator even if there is a GPU (default gfx942)\n\
             \x20 --check  use the simulator, and check every memory access against its prediction"
        )
    }

    fn options<'a>(&self, arguments: &'a [String]) -> Option<Options<'a>> {
        let mut options = Options { job: self.default, simulate: None, check: false };
        let mut numbers = Vec::new();
        for argument in arguments {
            match argument.split_once('=') {
                Some(("--sim", target)) => options.simulate = Some(target),
                _ if argument == "--sim" => options.simulate = Some(DEFAULT_TARGET),
                _ if argument == "--check" => options.check = true,
                _ => numbers.push(argument.parse().ok()?),
            }
        }
        match numbers[..] {
            [] => {}
            [size] => options.job.size = size,
            [size, steps] => options.job = Job { size, steps },
            _ => return None,
        }
        (self.sizes.contains(&options.job.size) && options.job.steps > 0).then_some(options)
    }

    fn compare(&self, options: &Options) -> Result<()> {
        let (context, job) = (options.context()?, options.job);
        println!("{}: size {}, {} steps, on {}\n", self.name, job.size, job.steps, context.device().name());
        // SAFETY: the kernels are this repository's, and stay within the arrays that the examples give them.
        let [annotated, unannotated] = self.kernels.map(|image| unsafe { context.load(image, self.name) });
        let (annotated, unannotated) = (annotated?, unannotated?);
        let expected = (self.on_host)(job);

        println!("{:<32}{:>14}{:>14}{:>14}", "bytes moved", "to device", "to host", "total");
        let row = |label: &str, run: &dyn Fn() -> Result<Vec<f64>>| -> Result<()> {
            let before = context.device().traffic();
            let results = run()?;
            context.synchronize()?;
            self.check(&results, &expected).map_err(|error| format!("{label}: {error}"))?;
            let after = context.device().traffic();
            let (up, down) = (after.h2d_bytes - before.h2d_bytes, after.d2h_bytes - before.d2h_bytes);
            println!("{label:<32}{up:>14}{down:>14}{:>14}", up + down);
            Ok(())
        };
        row("copy everything", &|| (self.by_hand)(&Manual::copying_everything(&context), &annotated, job))?;
        context.assume_read_write(true);
        row("mirrored, assuming read-write", &|| (self.mirrored)(&context, &annotated, job))?;
        context.assume_read_write(false);
        row("placed by hand", &|| (self.by_hand)(&Manual::new(&context), &annotated, job))?;
        row("hipskip", &|| (self.mirrored)(&context, &annotated, job))?;
        row("hipskip, without __restrict__", &|| (self.mirrored)(&context, &unannotated, job))?;
        println!("\nEvery run matches the host reference, whose results add up to {:e}", expected.iter().sum::<f64>());
        Ok(())
    }

    fn check(&self, results: &[f64], expected: &[f64]) -> Result<()> {
        if results.len() != expected.len() {
            return Err(format!("{} results, but the host has {}", results.len(), expected.len()).into());
        }
        let close = |at: &usize| (results[*at] - expected[*at]).abs() <= self.tolerance * (1.0 + expected[*at].abs());
        match (0..results.len()).find(|at| !close(at)) {
            Some(at) => Err(format!("result {at} is {}, but the host has {}", results[at], expected[at]).into()),
            None => Ok(()),
        }
    }
}

const DEFAULT_TARGET: &str = "gfx942";

struct Options<'a> {
    job: Job,
    simulate: Option<&'a str>,
    check: bool,
}

impl Options<'_> {
    fn context(&self) -> Result<Context> {
        Ok(match self.simulate {
            target if self.check => Context::checked_simulator(target.unwrap_or(DEFAULT_TARGET))?,
            Some(target) => Context::simulator(target)?,
            None => gpu_or_simulator(DEFAULT_TARGET)?,
        })
    }
}

fn gpu_or_simulator(target: &str) -> hipskip::Result<Context> {
    match Context::rocm(0) {
        Err(Error::Device(why @ (backend::Error::NoLibrary { .. } | backend::Error::NoGpu { .. }))) => {
            println!("Using the simulator: {why}\n");
            Context::simulator(target)
        }
        rocm => rocm,
    }
}

/// The context of an example whose only option is `--sim[=ARCH]`.
pub fn context_from_arguments(name: &str, default_target: &str) -> Result<Context> {
    let Some(option) = std::env::args().nth(1) else { return Ok(gpu_or_simulator(default_target)?) };
    let target = if option == "--sim" { Some(default_target) } else { option.strip_prefix("--sim=") };
    Ok(Context::simulator(target.ok_or(format!("usage: {name} [--sim[=ARCH]]"))?)?)
}

pub fn exit_code(name: &str, outcome: std::result::Result<(), impl Display>) -> ExitCode {
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("{name}: {error}");
            ExitCode::FAILURE
        }
    }
}
