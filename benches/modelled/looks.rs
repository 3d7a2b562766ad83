//! Reading a buffer that a kernel might have written, beside downloading it every time: the table of `looks.c`.

use std::path::Path;
use std::process::Command;

use crate::program::{LINKS, Runtime, STEPS, Times};
use crate::support::{repository, succeed};

const SIZES: [(&str, u64); 2] = [("4MiB", 4 << 20), ("64MiB", 64 << 20)];
/// What a row calls the process's cores, and the program's word for that.
const CORES: [(&str, Option<&str>); 2] = [("all cores", None), ("one core", Some("alone"))];

pub fn run(runtime: &Runtime, is_quick: bool, is_wanted: &dyn Fn(&str) -> bool) {
    let by_hand = runtime.program("looks");
    let on_buffers = runtime.program_on_buffers("looks");
    let sizes = if is_quick { &SIZES[..1] } else { &SIZES };
    println!("{:<50}{:>10}{:>10}{:>11}{:>11}", "", "download", "buffer", "all steps", "first ten");
    for workload in succeed(&mut Command::new(&by_hand)).lines() {
        for (size, bytes) in sizes {
            for (link, (cores, option)) in LINKS.into_iter().flat_map(|link| CORES.map(|cores| (link, cores))) {
                let label = format!("look {workload:<19}{size:>6} {link}GB/s {cores}");
                if !is_wanted(&label) {
                    continue;
                }
                let run = |program: &Path| {
                    let mut command = Command::new(program);
                    command.arg(workload).arg(bytes.to_string()).arg(STEPS.to_string()).args(option);
                    command.env("KERNELS", repository("integration/kernels/shim/kernels.hipfb"));
                    Times::of(command.env("MODELLED_LINK", link.to_string()))
                };
                let download = run(&by_hand);
                let buffer = run(&on_buffers);
                println!(
                    "{label:<50}{:>10.2}{:>10.2}{:>11.3}{:>11.3}",
                    download.all * 1e3,
                    buffer.all * 1e3,
                    buffer.all / download.all,
                    buffer.first_ten / download.first_ten
                );
            }
        }
    }
}
