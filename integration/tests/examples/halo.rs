//! The example `halo`, in both languages.

use std::process::Command;

use crate::support::{TARGETS, build_hip, prefix, run_on_sim, succeed};
use crate::table::build_named;

/// The bytes that one strip has to move: itself and its successor once, and two columns each way in each step.
const IDEAL_UP: u64 = 4 * (256 * 256 + 2 * 256 + 20 * 2 * 254);
const IDEAL_DOWN: u64 = 4 * (254 * 254 + 19 * 2 * 254);

#[track_caller]
fn assert_near_ideal(up: u64, down: u64) {
    assert!(up <= 2 * IDEAL_UP * 11 / 10 && down <= 2 * IDEAL_DOWN * 11 / 10, "{up} up and {down} down");
}

#[test]
fn two_threads_exchange_only_columns() {
    let [program] = build_named(["halo"], &[]);
    for target in TARGETS {
        let output = succeed(Command::new(&program).arg(format!("--sim={target}")));
        let counts = output.split_once("0 wrong cells;").unwrap().1;
        let bytes: Vec<u64> = counts.split_whitespace().filter_map(|word| word.parse().ok()).collect();
        // In the first step both sides hold all between the ghosts, and one copy of it all may be quicker than one of rows.
        assert_near_ideal(bytes[0].saturating_sub(2 * 4 * 254 * 254), bytes[1]);
    }
}

#[test]
#[ignore = "needs the HIP toolchain"]
fn two_mpi_ranks_exchange_only_columns() {
    let mpi = ["--showme:compile", "--showme:link"].map(|part| succeed(Command::new("mpicc").arg(part))).join(" ");
    let prefix = prefix().display();
    let hipskip = [format!("-I{prefix}/include"), format!("-L{prefix}/lib"), format!("-Wl,-rpath,{prefix}/lib")];
    let flags = hipskip.iter().map(String::as_str).chain(["-O2", "-lhipskip"]).chain(mpi.split_whitespace());
    let program = build_hip("examples/halo/halo.hip", 19, &["gfx942"], &flags.collect::<Vec<_>>());
    let arguments = ["--allow-run-as-root", "--oversubscribe", "-n", "2", program.to_str().unwrap()];
    let run = run_on_sim("gfx942", &["--verify"], &[], "mpirun", &arguments).succeeded();
    assert_eq!(run.stdout.matches(": 0 wrong cells").count(), 2, "{}", run.stdout);
    let moved = |direction: &str| run.report["device"][direction].as_u64().unwrap();
    assert_near_ideal(moved("h2d_bytes"), moved("d2h_bytes"));
}
