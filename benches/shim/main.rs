//! What the shim adds to a program, timed beside the bare calls.
//!
//! `cargo bench --bench shim [PART]` runs the parts of `timing.c` against `runtime.c`, a runtime that does no work, and
//! then times the start-up of a program that links Debian's rocSPARSE. `counted_launches` needs valgrind.

#[path = "../../integration/tests/support/mod.rs"]
mod support;

use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use hipskip::hip::{Call, Table};
use support::{prefix, repository, succeed};

const KERNELS: &str = "integration/kernels/shim/kernels.hipfb";
const ROCSPARSE: &str = "/usr/lib/x86_64-linux-gnu/librocsparse.so.0.1";

fn main() {
    let filter = std::env::args().skip(1).find(|argument| !argument.starts_with('-')).unwrap_or_default();
    let (folder, shim) = (tempfile::tempdir().unwrap(), prefix().join("lib/libhipskip.so"));
    let program = build(folder.path());
    let timing = || {
        let mut command = Command::new(&program);
        command.env("LD_PRELOAD", &shim).env("KERNELS", repository(KERNELS));
        // A copy takes no time here, so measured costs would never confirm one.
        command.env("HIPSKIP_COSTS", "stated");
        command
    };
    for part in succeed(&mut timing()).lines().filter(|part| part.contains(&filter)) {
        match part {
            "counted_launches" => count_launch(&program, &shim),
            _ => print!("{}", succeed(timing().arg(part))),
        }
    }
    if "start_up".contains(&filter) {
        start_up(folder.path(), &shim);
    }
}

fn build(folder: &Path) -> std::path::PathBuf {
    let (runtime, program) = (folder.join("libamdhip64.so.6"), folder.join("timing"));
    let slots = [
        format!("-DSLOTS={}", Table::Runtime.calls().len()),
        format!("-DCOPY_SLOT={}", Call::hipMemcpy.slot()),
        format!("-DLAUNCH_SLOT={}", Call::hipLaunchKernel.slot()),
    ];
    let cc = |source| {
        let mut cc = Command::new("cc");
        cc.args(["-O2", "-pthread"]).arg(repository(source));
        cc
    };
    succeed(cc("benches/shim/runtime.c").args(["-shared", "-fPIC"]).args(slots).arg("-o").arg(&runtime));
    succeed(cc("benches/shim/timing.c").arg(&runtime).arg("-o").arg(&program));
    program
}

/// Counts the instructions of a `<<<>>>`, as the difference between a shorter and a longer loop of them.
fn count_launch(program: &Path, shim: &Path) {
    const LAUNCHES: u64 = 10_000;
    let profile = program.with_extension("callgrind");
    let instructions = |is_shimmed: bool, launches: u64| -> u64 {
        let mut valgrind = Command::new("valgrind");
        valgrind.args(["--tool=callgrind", &format!("--callgrind-out-file={}", profile.display())]);
        valgrind.env("KERNELS", repository(KERNELS)).env("LAUNCHES", launches.to_string());
        if is_shimmed {
            valgrind.env("LD_PRELOAD", shim).env("HIPSKIP_COSTS", "stated");
        }
        succeed(valgrind.arg(program).arg("counted_launches"));
        let counts = std::fs::read_to_string(&profile).unwrap();
        counts.lines().find_map(|line| line.strip_prefix("summary: ")).unwrap().parse().unwrap()
    };
    let each = |is_shimmed| (instructions(is_shimmed, 2 * LAUNCHES) - instructions(is_shimmed, LAUNCHES)) / LAUNCHES;
    println!("<<<>>>, while copies are being skipped: {} instructions added", each(true) - each(false));
}

fn start_up(folder: &Path, shim: &Path) {
    if !Path::new(ROCSPARSE).exists() {
        return println!("start-up is not timed: {ROCSPARSE} is missing; integration/hip/setup installs it");
    }
    let (source, program) = (folder.join("empty.c"), folder.join("empty"));
    std::fs::write(&source, "int main(void) { return 0; }\n").unwrap();
    succeed(Command::new("cc").arg(source).args(["-Wl,--no-as-needed", ROCSPARSE, "-o"]).arg(&program));
    let mut best = [Duration::MAX; 2];
    for _ in 0..15 {
        for (best, preload) in best.iter_mut().zip([Path::new(""), shim]) {
            let start = Instant::now();
            succeed(Command::new(&program).env("LD_PRELOAD", preload));
            *best = start.elapsed().min(*best);
        }
    }
    let [bare, shimmed] = best.map(|time| time.as_secs_f64() * 1e3);
    println!(
        "start-up and exit with rocSPARSE: {bare:.1} ms bare, {shimmed:.1} ms with the shim, {:+.1} ms",
        shimmed - bare
    );
}
