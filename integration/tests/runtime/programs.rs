//! HIP programs on the stand-in, and the interface against HIP's own headers.

use std::process::Command;

use hipskip::hip::Table;

use crate::support::{Run, build_hip, run_on_sim, succeed, toolchain};

fn faults(run: &Run) -> Vec<String> {
    serde_json::from_value(run.report["faults"].clone()).unwrap()
}

/// Runs each case of a program in a process of its own, and returns what each did.
fn run_cases(source: &str, clang: u32, target: &str, flags: &[&str]) -> Vec<(String, Run)> {
    let program = build_hip(format!("integration/hip/runtime/{source}.hip"), clang, &[target], flags);
    let cases = run_on_sim(target, &["--plain"], &[], &program, &[]).succeeded().stdout;
    let run = |case| (String::from(case), run_on_sim(target, &["--plain"], &[], &program, &[case]));
    let runs: Vec<_> = cases.lines().map(run).collect();
    let passed = |run: &Run| run.stdout.contains("PASS") && run.code == Some(i32::from(!faults(run).is_empty()));
    let failed = Vec::from_iter(runs.iter().filter(|(_, run)| !passed(run)));
    assert!(failed.is_empty() && !runs.is_empty(), "{failed:#?}");
    runs
}

#[test]
#[ignore = "needs the HIP toolchain"]
fn memory_copies_and_fills_behave_as_in_rocm() {
    run_cases("memory", 19, "gfx1100", &["-O1"]);
}

#[test]
#[ignore = "needs the HIP toolchain"]
fn the_per_thread_forms_copy_and_fill_alike() {
    run_cases("memory", 22, "gfx942", &["-O1", "-fgpu-default-stream=per-thread"]);
}

#[test]
#[ignore = "needs the HIP toolchain"]
fn launches_streams_events_and_graphs_behave_as_in_rocm() {
    run_cases("streams", 22, "gfx942", &["-O1"]);
}

#[test]
#[ignore = "needs the HIP toolchain"]
fn graphs_are_described_and_refused_as_in_rocm() {
    run_cases("graphs", 19, "gfx942", &["-O1"]);
}

#[test]
#[ignore = "needs the HIP toolchain"]
fn the_simulator_keeps_its_own_promises() {
    let runs = run_cases("simulated", 19, "gfx942", &["-O1"]);
    let run = |name: &str| &runs.iter().find(|(case, _)| case == name).unwrap().1;
    assert_eq!(run("printing").stdout, "before\nkernel says 1 and more\nafter\nPASS\nkernel says 2 and more\n");
    assert!(run("failed_assertion").stderr.contains("number == 42"));
    assert!(run("overrun").stderr.contains("at offset 40 of an allocation of 40 bytes"));
    let faulting = runs.iter().filter(|(_, run)| !faults(run).is_empty()).map(|(case, _)| case);
    let expected = ["deep_stack", "failed_assertion", "overrun", "two_devices", "unchecked_call"];
    assert_eq!(Vec::from_iter(faulting), expected);
    assert_eq!(faults(run("unchecked_call")), ["hipFreeArray is not supported"]);
    assert_eq!(run("forked").report["device"]["d2h_bytes"], 12);
}

#[test]
#[ignore = "needs the HIP toolchain"]
fn device_memory_is_apart_from_the_programs_mapping() {
    let runs = run_cases("mappings", 19, "gfx942", &["-O1"]);
    for (case, run) in &runs {
        let remote_bytes = match case.as_str() {
            "given_back" => 2 * 4 * 64,
            "host_memory" => 3 * 2 * 4 * 64 * 1024 + 2 * 4,
            _ => 0,
        };
        assert_eq!(run.report["device"]["remote_bytes"], remote_bytes, "{case}");
        assert_eq!(faults(run).len(), usize::from(case == "read_only"), "{case}");
    }
}

#[test]
#[ignore = "needs the HIP toolchain"]
fn a_real_hiprtc_compiles_for_the_simulator() {
    let program = build_hip("integration/hip/runtime/compiled.hip", 19, &["gfx942"], &["-O1"]);
    let rocm = toolchain("rocm");
    let variables = [("ROCM_PATH", rocm.to_str().unwrap())];
    assert_eq!(run_on_sim("gfx942", &["--plain"], &variables, program, &["compiled"]).succeeded().stdout, "PASS\n");
}

#[test]
#[ignore = "needs the HIP toolchain"]
fn a_program_for_another_target_is_told_so() {
    let program = build_hip("integration/hip/runtime/memory.hip", 19, &["gfx1100"], &["-O1"]);
    let run = run_on_sim("gfx90a", &["--plain"], &[], program, &["symbols"]);
    assert_eq!(run.stderr.matches("only for gfx1100; build it with --offload-arch=gfx90a").count(), 1, "{run:?}");
    assert_eq!(faults(&run).len(), 1);
}

#[test]
#[ignore = "needs the HIP toolchain"]
fn slots_are_in_the_order_of_the_header() {
    let header = toolchain("include/hip/amd_detail/hip_api_trace.hpp");
    let slots = succeed(Command::new("sed").args(["-n", r"s/.* \(\w*\)_fn;$/\1/p"]).arg(header));
    let slots: Vec<&str> = slots.lines().filter(|name| *name != "__hipReportDevices").collect();
    let ours = [Table::Compiler, Table::Runtime].into_iter().flat_map(Table::calls);
    assert!(slots.len() > 450);
    for (slot, call) in slots.iter().zip(ours) {
        // The header names two pairs of slots after another version than the exports do.
        let [slot, name] = [slot, call.name()].map(|name| name.trim_end_matches("R0000").trim_end_matches("R0600"));
        assert_eq!(slot, name);
    }
}
