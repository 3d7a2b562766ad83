//! The jobs of `program.c`, whose time and memory include the simulator's.

use std::process::Command;

use crate::support::{prefix, repository, succeed};

/// Each job's title, its name in the program, and its sizes.
pub const JOBS: [(&str, &str, [usize; 2]); 4] = [
    ("HIP: streams forked and joined four times", "fork_and_join", [200, 2_000]),
    ("HIP: streams given a launch and destroyed", "brief_streams", [8_000, 80_000]),
    ("HIP: launches through a pointer table", "through_table", [8_000, 80_000]),
    ("HIP: threads that launch once", "brief_threads", [2_000, 20_000]),
];

fn path() -> String {
    format!("{}/scale-program", env!("CARGO_TARGET_TMPDIR"))
}

pub fn build() {
    let prefix = prefix().display();
    let kernels = repository("integration/kernels/c_api/kernels.hipfb");
    let mut cc = Command::new("cc");
    cc.args([
        "-O2",
        "-pthread",
        "-Wl,--no-as-needed",
        "-o",
        &path(),
        &format!("-DKERNELS={kernels:?}"),
        &format!("-I{prefix}/include"),
    ]);
    cc.arg(repository("benches/scale/program.c"));
    for (folder, library) in [("lib", "libhipskip.so"), ("lib/hipskip/sim", "libamdhip64.so.6")] {
        cc.args([format!("{prefix}/{folder}/{library}"), format!("-Wl,-rpath,{prefix}/{folder}")]);
    }
    succeed(&mut cc);
}

pub fn run(job: &str, size: usize) {
    succeed(Command::new(path()).args([job, &size.to_string()]));
}
