//! The host's cost of a launch whose buffers are resident, beside StarPU and OpenMP.
//!
//! Each contender is a program that keeps to `launch/measure.h`. It runs once under callgrind, for instructions, and
//! in turns with the others, for time.

use std::process::Command;
use std::time::{Duration, Instant};
use std::{env, fs};

use hipskip::{Buffer, Context, Grid, Kernel};

use crate::support::{build_hip, prefix, repository, succeed};
use crate::{against, build_openmp, scratch};

/// The argument that makes this benchmark the Rust contender.
pub const FROM_RUST: &str = "launch-from-rust";
const KERNELS: &str = "integration/kernels/launch/wide.hipfb";
const ELEMENTS: usize = 1024;
const LAUNCHES: u32 = 1000;
const TURNS: usize = 5;

#[inline(always)]
fn launch(kernel: &Kernel, buffers: &[Buffer<f32>], times: u32) {
    let (grid, n, steps) = (Grid::cover(ELEMENTS, 256), ELEMENTS as u32, (0..times as i32).map(|step| step as f32));
    match buffers {
        [a, b, c] => steps.for_each(|dt| kernel.launch(grid, &[a, b, c, &dt, &n]).unwrap()),
        [a, b, c, d, e, f, g, h] => {
            steps.for_each(|dt| kernel.launch(grid, &[a, b, c, d, e, f, g, h, &dt, &n]).unwrap())
        }
        _ => panic!("there are 3 or 8 buffers"),
    }
}

#[inline(never)]
#[unsafe(no_mangle)]
fn measured(kernel: &Kernel, buffers: &[Buffer<f32>]) {
    launch(kernel, buffers, LAUNCHES);
}

pub fn from_rust(count: usize, rounds: usize) {
    let context = Context::rocm(0).unwrap();
    // SAFETY: the kernels stay within the length that they are given.
    let kernel = unsafe { context.load_file(repository(KERNELS)) }.unwrap().kernel(&format!("step{count}")).unwrap();
    let buffers: Vec<_> = (0..count).map(|_| context.buffer_from(&[0.0; ELEMENTS]).unwrap()).collect();
    launch(&kernel, &buffers, 4);
    let round = |_| {
        let start = Instant::now();
        measured(&kernel, &buffers);
        start.elapsed()
    };
    let least: Duration = (0..rounds).map(round).min().unwrap();
    println!("{:.1}", least.as_secs_f64() * 1e9 / f64::from(LAUNCHES));
}

fn build_c(source: &str, output: &str, flags: &[&str]) -> Command {
    let source = repository("benches/peers/launch").join(source);
    succeed(Command::new("cc").arg("-O2").arg(source).args(flags).arg("-o").arg(scratch(output)));
    Command::new(scratch(output))
}

fn starpu() -> Command {
    let flags = succeed(Command::new("pkg-config").args(["--cflags", "--libs", "starpu-1.3"]));
    let mut command = build_c("starpu.c", "starpu", &flags.split_whitespace().collect::<Vec<_>>());
    command.env("STARPU_HOME", scratch("")).env("STARPU_SILENT", "1").env("STARPU_NCPU", "1");
    command
}

/// From Rust, from C, and from C through HIP's function, all on the runtime that does nothing.
fn ours() -> [Command; 3] {
    const HIP: &str = "libamdhip64.so.6";
    build_c("idle.c", HIP, &["-shared", "-fPIC", &format!("-Wl,-soname,{HIP}")]);
    let (prefix, hip) = (prefix().display(), scratch(HIP).display().to_string());
    let [kernels, headers, library] =
        [format!("-DKERNELS={:?}", repository(KERNELS)), format!("-I{prefix}/include"), format!("-L{prefix}/lib")];
    let flags = [&kernels, &headers, &library, "-Wl,--no-as-needed", "-lhipskip", &hip];
    let mut rust = Command::new(env::current_exe().unwrap());
    rust.arg(FROM_RUST).env("LD_PRELOAD", &hip);
    let through_hip = build_c("hipskip.c", "through-hip", &[&flags[..], &["-DTHROUGH_HIP"]].concat());
    let mut all = [rust, build_c("hipskip.c", "from-c", &flags), through_hip];
    for command in &mut all {
        command.env("LD_LIBRARY_PATH", format!("{}:{prefix}/lib", scratch("").display()));
    }
    all
}

/// A compiled `<<<>>>` on the simulator, without hipskip and on buffers.
fn chevrons() -> [Command; 2] {
    let prefix = prefix().display();
    let linked = [format!("-I{prefix}/include"), format!("-L{prefix}/lib"), "-lhipskip".to_owned()];
    [&["-DBARE".to_owned()][..], &linked].map(|flags| {
        let flags: Vec<_> = flags.iter().map(String::as_str).chain(["-O2", "-std=c++17"]).collect();
        let mut command =
            Command::new(build_hip(repository("benches/peers/launch/chevrons.hip"), 22, &["gfx942"], &flags));
        command.env("LD_LIBRARY_PATH", format!("{prefix}/lib/hipskip/sim:{prefix}/lib"));
        command
    })
}

/// Runs `contender`, after the words of `tool` if there are any.
fn run(tool: &[&str], contender: &Command, buffers: usize, rounds: u32) -> String {
    let mut words = tool.iter().map(AsRef::as_ref).chain([contender.get_program()]).chain(contender.get_args());
    let mut command = Command::new(words.next().unwrap());
    command.args(words).envs(contender.get_envs().filter_map(|(name, value)| Some((name, value?))));
    succeed(command.args([buffers.to_string(), rounds.to_string()]))
}

fn instructions(contender: &Command, buffers: usize) -> f64 {
    let (rounds, profile) = (2, scratch("callgrind.out"));
    let output = format!("--callgrind-out-file={}", profile.display());
    let tool = ["valgrind", "--tool=callgrind", "--fair-sched=yes", "--toggle-collect=measured*", &output];
    run(&tool, contender, buffers, rounds);
    let profile = fs::read_to_string(profile).unwrap();
    let total: f64 = profile.lines().find_map(|line| line.strip_prefix("totals: ")).unwrap().parse().unwrap();
    assert!(total > 0.0, "callgrind did not find the measured function of {contender:?}");
    total / f64::from(rounds * LAUNCHES)
}

pub fn compare() {
    const NAMES: [&str; 5] = [
        "StarPU task submission",
        "OpenMP target region",
        "hipskip from Rust",
        "hipskip from C",
        "hipModuleLaunchKernel",
    ];
    let [rust, c, through_hip] = ours();
    let [bare, on_buffers] = chevrons();
    let contenders = [starpu(), build_openmp("launch/openmp.c"), rust, c, through_hip];
    println!("Host cost of a launch; targets: 10x below StarPU and 25x below OpenMP, from Rust and from C");
    for buffers in [3, 8] {
        let counts = contenders.each_ref().map(|contender| instructions(contender, buffers));
        let mut times = [f64::INFINITY; 5];
        for _ in 0..TURNS {
            for (time, contender) in times.iter_mut().zip(&contenders) {
                *time = time.min(run(&[], contender, buffers, 20).trim().parse().unwrap());
            }
        }
        let heading = format!("{buffers} resident buffers");
        println!("  {heading:<26}instructions   StarPU   OpenMP           ns   StarPU   OpenMP");
        for (row, name) in NAMES.iter().enumerate() {
            let [counts, times] = [counts, times].map(|costs| {
                let ratio = |peer: usize, target| match row {
                    0 | 1 => String::new(),
                    2 | 3 => against(costs[peer] / costs[row], target),
                    _ => against(costs[peer] / costs[row], 0.0),
                };
                format!("{:>12.0}{:>10}{:>9}", costs[row], ratio(0, 10.0), ratio(1, 25.0))
            });
            println!("{}", format!("    {name:<24}{counts}{times}").trim_end());
        }
        let added = instructions(&on_buffers, buffers) - instructions(&bare, buffers);
        println!("    {:<24}{added:>12.0}{:>10}", "added to a real <<<>>>", against(counts[0] / added, 10.0));
    }
}
