//! Whole programs: the example on both back ends, and unmodified HIP programs under the shim.

use std::path::Path;
use std::process::Command;

use crate::path;
use crate::support::{TARGETS, build_hip, run_on_sim, succeed};

const SOURCE: &str = "integration/hip/atomics/program.hip";

#[test]
fn the_example_shows_each_path_on_both_back_ends() {
    let mut cargo = Command::new(env!("CARGO"));
    let built = succeed(cargo.args(["build", "--offline", "--example", "atomics", "--message-format=json"]));
    let mut messages = built.lines().map(|line| serde_json::from_str::<serde_json::Value>(line).unwrap());
    let example = messages.rfind(|message| message["executable"].is_string()).unwrap();
    let example = Path::new(example["executable"].as_str().unwrap());
    for (target, verdict) in [("gfx90a", "refused"), ("gfx1201", "accepted")] {
        let through_rocm = run_on_sim(target, &["--plain"], &[], example, &[]).succeeded().stdout;
        assert!(!through_rocm.contains("Using the simulator"), "{through_rocm}");
        for output in [succeed(Command::new(example).arg(format!("--sim={target}"))), through_rocm] {
            let parts = ["global: fast", "private: checked", "local: host", &format!("host memory is {verdict}")];
            assert!(parts.iter().all(|part| output.contains(part)), "{output}");
        }
    }
}

#[test]
#[ignore = "needs the HIP toolchain"]
fn a_program_from_clang_19_is_repaired_and_keeps_one_copy_of_its_variables() {
    let program = build_hip(SOURCE, 19, &TARGETS, &["-O2"]);
    let before = std::fs::read(&program).unwrap();
    for target in TARGETS {
        let plain = run_on_sim(target, &["--plain"], &[], &program, &[]).succeeded();
        assert_eq!(plain.stdout, "total 1096, private 0\n", "{target}");
        let checked = run_on_sim(target, &["--verify"], &[], &program, &[]).succeeded();
        assert_eq!(checked.stdout, "total 1096, private 3\n", "{target}");
    }
    assert!(std::fs::read(&program).unwrap() == before);
}

#[test]
#[ignore = "needs the HIP toolchain"]
fn a_module_is_repaired_and_one_that_cannot_be_gives_a_warning() {
    let program = build_hip(SOURCE, 19, &TARGETS, &["-O2"]);
    for target in TARGETS {
        let run = |module, kernel| {
            run_on_sim(target, &[], &[], &program, &[path(module).to_str().unwrap(), kernel]).succeeded()
        };
        assert_eq!(run("operations-19", "add_u64").stdout, "private 15\n", "{target}");
        let hopeless = run("awkward-hopeless", "hopeless");
        assert_eq!(hopeless.stdout, "private 10\n", "{target}");
        let warning = hopeless.report["warnings"][0].as_str().unwrap();
        assert!(warning.contains("kernel hopeless") && hopeless.stderr.contains(warning), "{}", hopeless.stderr);
    }
}
