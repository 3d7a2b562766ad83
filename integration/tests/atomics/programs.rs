//! Unmodified HIP programs under the shim.

use crate::path;
use crate::support::{TARGETS, build_hip, run_on_sim};

const SOURCE: &str = "integration/hip/atomics/program.hip";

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
