//! The ROCm back end. Each test here runs others of this program again, in a process with the library that it is about.

use std::os::unix::fs::symlink;
use std::process::Command;

use hipskip::{Context, Grid};

use crate::common::{KERNELS, ON_ROCM, counting, load};
use crate::support::{hipskip, prefix, succeed, toolchain};

const OPEN: &str = "rocm::child::opens";

/// The tests that do not depend on the simulator's own interface.
const PORTABLE: [&str; 7] = ["copies::", "waits::", "foreign::", "pointers::", "errors::", "extras::", "random::"];

fn run_again(command: &mut Command, tests: &[&str]) -> String {
    let output = succeed(
        command.args(tests).args(["--nocapture", "--test-threads=1"]).env(ON_ROCM, "1").env("HIPSKIP_TEST_SEEDS", "10"),
    );
    assert!(!output.contains(" 0 passed"), "{output}");
    output
}

fn this_program() -> Command {
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.env_remove("ROCM_PATH").env_remove("HIP_PATH").env_remove("LD_LIBRARY_PATH");
    command
}

fn under(options: &[&str]) -> Command {
    let mut command = hipskip();
    command.args(["run", "--sim"]).args(options).arg("--").arg(std::env::current_exe().unwrap());
    command
}

/// Whatever `Context::rocm` does in this process: its error, or the result of a launch on each of two GPUs.
fn open_and_launch() -> hipskip::Result<String> {
    let contexts = [Context::rocm(0)?, Context::rocm(1)?];
    let values = contexts.each_ref().map(|context| context.buffer_from(&counting(0, 8)).unwrap());
    // Were there a second context for a GPU, it would refuse the buffer.
    for (index, values) in values.iter().enumerate().cycle().take(4) {
        let accumulate = load(&Context::rocm(index as u32)?, KERNELS)?.kernel("accumulate")?;
        accumulate.launch(Grid::new(1, 8), &[values, values, &8u32])?;
    }
    assert_eq!((values[0].read()?[1], values[1].read()?[2]), (36, 72));
    assert_eq!(Context::rocm(2).unwrap_err().to_string(), "there is no GPU 2: ROCm found 2, numbered from 0");
    Ok(contexts[1].device().name().to_owned())
}

mod child {
    /// Whatever this machine has, asking for ROCm never gives the simulator.
    #[test]
    fn opens() {
        let outcome = match std::env::var_os(super::ON_ROCM) {
            Some(_) => super::open_and_launch(),
            None => hipskip::Context::rocm(0).map(|context| context.device().name().to_owned()),
        };
        let text = outcome.unwrap_or_else(|error| error.to_string());
        assert!(text.starts_with("ROCm ") || text.contains("libamdhip64"), "{text}");
        println!("{text}");
    }
}

#[test]
fn the_api_works_on_the_stand_in() {
    run_again(&mut under(&["--plain"]), &PORTABLE);
}

#[test]
fn a_rust_program_works_under_the_shim_too() {
    run_again(&mut under(&["--verify"]), &PORTABLE);
}

#[test]
fn each_version_is_found_under_a_prefix() {
    for (major, variable) in [(5, "ROCM_PATH"), (6, "HIP_PATH"), (7, "ROCM_PATH")] {
        let (root, name) = (tempfile::tempdir().unwrap(), format!("libamdhip64.so.{major}"));
        std::fs::create_dir(root.path().join("lib")).unwrap();
        for name in [&name, "libhipskip-core.so"] {
            symlink(prefix().join("lib/hipskip/sim").join(name), root.path().join("lib").join(name)).unwrap();
        }
        let output = run_again(this_program().env(variable, root.path()), &[OPEN]);
        assert!(output.contains(&format!("ROCm {major}.")) && output.contains("GPU 1"), "{output}");
    }
}

#[test]
fn a_missing_or_broken_library_says_so() {
    // Files that are not libraries hide whatever this machine has on the loader's path.
    let root = tempfile::tempdir().unwrap();
    let folder = root.path().join("lib");
    std::fs::create_dir(&folder).unwrap();
    for suffix in ["", ".5", ".6", ".7"] {
        std::fs::write(folder.join(format!("libamdhip64.so{suffix}")), [0; 1000]).unwrap();
    }
    let output = run_again(this_program().env("LD_LIBRARY_PATH", &folder), &[OPEN]);
    let is_missing = output.contains("was not found; install the HIP runtime") && output.contains("invalid ELF header");
    assert_eq!(is_missing, !std::path::Path::new("/opt/rocm/lib/libamdhip64.so").exists(), "{output}");
    let output = run_again(this_program().env("ROCM_PATH", root.path()), &[OPEN]);
    assert!(output.contains("lib/libamdhip64.so.7 cannot be used"), "{output}");
}

#[test]
fn a_runtime_with_no_gpu_says_so() {
    let output = run_again(under(&["--plain"]).env("HIPSKIP_SIM_DEVICES", "0"), &[OPEN]);
    assert!(output.contains("found no AMD GPU (hipErrorNoDevice)"), "{output}");
}

#[test]
#[ignore = "needs the HIP toolchain"]
fn the_real_runtime_with_no_gpu_says_so() {
    let output =
        run_again(this_program().env("ROCM_PATH", toolchain("rocm")).env("HIP_VISIBLE_DEVICES", "-1"), &[OPEN]);
    assert!(output.contains("libamdhip64.so.6 found no AMD GPU") && output.contains("/dev/kfd"), "{output}");
}
