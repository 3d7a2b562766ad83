//! A program's own copies: the table of `copies.c`.

use std::path::Path;
use std::process::Command;

use crate::program::{LINKS, Runtime, STEPS, Times};
use crate::support::{prefix, repository, succeed};

const LARGEST: u64 = 256 << 20;
const SIZES: [(&str, u64); 3] = [("64KiB", 64 << 10), ("4MiB", 4 << 20), ("256MiB", LARGEST)];

#[derive(Clone, Copy, PartialEq)]
enum Version {
    Plain,
    Edited,
    Shim,
}

struct Cell<'a> {
    program: &'a Path,
    workload: &'a str,
    bytes: u64,
    link: u32,
}

impl Cell<'_> {
    fn run(&self, version: Version) -> Times {
        let mut command = Command::new(self.program);
        command.arg(self.workload).arg(self.bytes.to_string()).arg(STEPS.to_string());
        command.env("KERNELS", repository("integration/kernels/shim/kernels.hipfb"));
        command.env("MODELLED_LINK", self.link.to_string());
        if version == Version::Edited {
            command.arg("edited");
        }
        if version == Version::Shim {
            command.env("LD_PRELOAD", prefix().join("lib/libhipskip.so"));
        } else if self.bytes == LARGEST {
            // Shorter arrays are really copied, so that the caches fare as they do under the shim.
            command.env("MODELLED_DRY", "1");
        }
        Times::of(&mut command)
    }

    /// The medians of several runs. The best run would hide a shim that only sometimes chooses well.
    fn measure(&self, version: Version, runs: usize) -> Times {
        let times: Vec<Times> = (0..runs).map(|_| self.run(version)).collect();
        let median = |part: fn(&Times) -> f64| {
            let mut values: Vec<f64> = times.iter().map(part).collect();
            values.sort_by(f64::total_cmp);
            values[runs / 2]
        };
        Times { first_ten: median(|times| times.first_ten), all: median(|times| times.all) }
    }
}

pub fn run(runtime: &Runtime, is_quick: bool, is_wanted: &dyn Fn(&str) -> bool) {
    let program = runtime.program("copies");
    // A shim that finds a function missing only forwards, and would seem to cost next to nothing.
    let slow_link = Cell { program: &program, workload: "unchanged", bytes: 4 << 20, link: 1 };
    assert!(slow_link.run(Version::Shim).all < slow_link.run(Version::Plain).all / 2.0, "the shim skips nothing");

    println!("Modelled milliseconds for {STEPS} steps, and the shim's time as a share of plain copies'.");
    println!("{:<41}{:>10}{:>10}{:>10}{:>11}{:>11}", "", "plain", "edited", "shim", "all steps", "first ten");
    for workload in succeed(&mut Command::new(&program)).lines() {
        for (size, bytes) in SIZES {
            let runs = match (bytes == LARGEST, is_quick) {
                (true, true) => continue,
                (true, false) => 1,
                (false, true) => 3,
                (false, false) => 9,
            };
            for link in LINKS {
                let label = format!("{workload:<25}{size:>7} {link}GB/s");
                if !is_wanted(&label) {
                    continue;
                }
                let cell = Cell { program: &program, workload, bytes, link };
                let plain = cell.measure(Version::Plain, runs);
                let edited = cell.measure(Version::Edited, runs);
                let shim = cell.measure(Version::Shim, runs);
                println!(
                    "{label:<41}{:>10.2}{:>10.2}{:>10.2}{:>11.3}{:>11.3}",
                    plain.all * 1e3,
                    edited.all * 1e3,
                    shim.all * 1e3,
                    shim.all / plain.all,
                    shim.first_ten / plain.first_ten
                );
            }
        }
    }
}
