//! The stand-in as a C program sees it, under each soname.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use crate::rig::KERNELS;
use crate::support::{prefix, repository, succeed, texts};

static CLIENTS: LazyLock<[PathBuf; 3]> = LazyLock::new(|| {
    let folder = prefix().join("lib/hipskip/sim");
    [5, 6, 7].map(|major| {
        let program = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("standin-client-{major}"));
        let mut cc = Command::new("cc");
        cc.arg(repository("integration/tests/runtime/client.c")).arg(folder.join(format!("libamdhip64.so.{major}")));
        succeed(cc.args(["-rdynamic", "-ldl", "-Xlinker", "-rpath", "-Xlinker"]).arg(&folder).arg("-o").arg(&program));
        program
    })
});

/// The client's standard output and error.
fn run(major: usize, variables: &[(&str, &str)], arguments: &[&str]) -> (String, String) {
    let mut client = Command::new(&CLIENTS[major - 5]);
    client.env_clear().envs(variables.iter().copied()).current_dir(repository("")).args(arguments);
    let (stdout, stderr) = texts(&client.output().unwrap());
    (stdout.trim_end().into(), stderr)
}

#[track_caller]
fn prints(major: usize, variables: &[(&str, &str)], arguments: &[&str], expected: &str) {
    assert_eq!(run(major, variables, arguments), (expected.into(), String::new()));
}

#[test]
fn each_soname_behaves_as_its_version_and_the_loader_says_nothing() {
    prints(5, &[], &["versions"], "5 0 1 1 1 gfx942:sramecc+:xnack- gfx942:sramecc+:xnack-");
    prints(6, &[("HIPSKIP_SIM", "gfx1100")], &["versions"], "6 0 2 0 1 gfx1100 gfx1100");
    let xnack = [("HIPSKIP_SIM", "gfx90a:xnack+")];
    prints(7, &xnack, &["versions"], "7 101 2 0 0 gfx90a:sramecc+:xnack+ gfx90a:sramecc+:xnack+");
}

#[test]
fn single_devices_can_be_apus_and_the_old_structure_hides_it() {
    for (which, expected) in [("1", "0 1 4096 0 1 4096"), ("1,", "0 0 4096 0 1 4096"), ("0", "0 0 4096 0 0 4096")] {
        prints(6, &[("HIPSKIP_SIM_INTEGRATED", which), ("HIPSKIP_SIM_MEMORY", "4G")], &["describe"], expected);
    }
}

#[test]
fn every_way_to_a_function_goes_through_the_table_that_tools_are_offered() {
    prints(6, &[], &["table"], "0 3");
    prints(7, &[], &["table"], "0 3");
    prints(5, &[], &["table"], "0 0");
    prints(6, &[("HIPSKIP_SIM_NO_TABLE", "1")], &["table"], "0 0");
}

#[test]
fn modules_have_kernels_variables_and_managed_variables() {
    for target in ["gfx942", "gfx1100"] {
        prints(6, &[("HIPSKIP_SIM", target)], &["module", KERNELS], "0 3 10 500 0 5");
    }
}

#[test]
fn batches_run_in_order_and_name_the_entry_that_fails() {
    prints(7, &[], &["batches"], "0 0 0 1 3 777");
}

#[test]
fn code_that_cannot_run_is_explained() {
    let (codes, message) = run(6, &[("HIPSKIP_SIM", "gfx1030")], &["module", KERNELS]);
    assert_eq!(codes, "209");
    assert!(message.contains("tiny.hipfb") && message.contains("--offload-arch=gfx1030"), "{message}");
    let (codes, message) = run(6, &[], &["module", "Cargo.toml"]);
    assert_eq!(codes, "200");
    assert!(message.contains("Cargo.toml"), "{message}");
}

#[test]
fn a_fault_is_named_and_lasts_until_a_reset() {
    for (major, expected) in [(6, "0 700 700 0 0 0"), (7, "0 700 700 700 0 0")] {
        let (codes, message) = run(major, &[], &["fault", KERNELS]);
        assert_eq!(codes, expected);
        assert!(["kernel add", "load", "address 0x1000"].iter().all(|part| message.contains(part)), "{message}");
    }
}

#[test]
fn what_is_not_supported_is_named_once() {
    let named = "hipskip simulator: hipFreeArray is not supported\n";
    assert_eq!(run(6, &[], &["unsupported"]), ("801 801 801".into(), named.into()));
}

#[test]
fn failures_are_injected_where_asked() {
    for (plan, expected) in [
        ("hipMalloc:2", "0 2 0"),
        ("hipMalloc:2+:hipErrorInvalidValue", "0 1 1"),
        ("hipFree:1,*:1,*:3:700", "999 0 700"),
    ] {
        prints(6, &[("HIPSKIP_SIM_FAIL", plan)], &["allocate"], expected);
    }
}

#[test]
fn settings_that_make_no_sense_are_explained_and_leave_no_device() {
    prints(6, &[], &["count"], "0 2");
    prints(6, &[("HIPSKIP_SIM_DEVICES", "0")], &["count"], "100 0");
    for (name, value) in [
        ("HIPSKIP_SIM", "gfx906"),
        ("HIPSKIP_SIM", "sm_80"),
        ("HIPSKIP_SIM_THREADS", "0"),
        ("HIPSKIP_SIM_MEMORY", "lots"),
        ("HIPSKIP_SIM_INTEGRATED", "0,2"),
        ("HIPSKIP_SIM_FAIL", "hipMalloc"),
    ] {
        let (codes, message) = run(6, &[(name, value)], &["count"]);
        assert_eq!(codes, "100 0");
        assert!([name, value, "expected"].iter().all(|part| message.contains(part)), "{message}");
    }
}

#[test]
fn each_process_leaves_its_own_counts_however_it_ends() {
    for (how, processes) in [("return", 1), ("kill", 1), ("fork", 2)] {
        let folder = tempfile::tempdir().unwrap();
        run(6, &[("HIPSKIP_RUN_DIR", folder.path().to_str().unwrap())], &["ending", how]);
        let counts = std::fs::read_dir(&folder).unwrap().map(|entry| {
            let entry = entry.unwrap();
            assert!(entry.file_name().to_string_lossy().starts_with("device-"));
            let counters: serde_json::Value = serde_json::from_slice(&std::fs::read(entry.path()).unwrap()).unwrap();
            ["h2d_bytes", "d2h_bytes", "violations"].map(|name| counters[name].as_u64().unwrap())
        });
        assert_eq!(counts.collect::<Vec<_>>(), vec![[4, 0, 0]; processes], "{how}");
    }
}
