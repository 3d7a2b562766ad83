//! The examples give the host's results and move no more than their hand-placed versions.

mod halo;
#[path = "../support/mod.rs"]
mod support;
mod table;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;

use support::{TARGETS, run_on_sim, succeed, texts};
use table::{EXAMPLES, Moved, Table, build_examples};

/// Sizes that fill no block exactly, and enough steps for every branch of each program.
const JOBS: [[&str; 2]; 6] = [["21", "21"], ["300", "3"], ["17", "3"], ["4500", "3"], ["300", "11"], ["19", "7"]];
const SMALLEST: [&str; 6] = ["4", "1", "2", "1", "1", "1"];

fn programs() -> &'static [PathBuf; 6] {
    static PROGRAMS: OnceLock<[PathBuf; 6]> = OnceLock::new();
    PROGRAMS.get_or_init(|| build_examples(&[]))
}

fn checked(program: &Path, job: [&str; 2], target: &str) -> Table {
    Table::parse(&succeed(Command::new(program).args(job).args([&format!("--sim={target}"), "--check"])))
}

#[track_caller]
fn assert_tight(name: &str, table: &Table) {
    for moved in [table.hipskip, table.unannotated] {
        assert!(moved.0 <= table.by_hand.0 && moved.1 <= table.by_hand.1, "{name}: {table:#?}");
    }
}

#[test]
fn no_example_moves_more_than_by_hand_on_any_target() {
    for ((name, program), job) in EXAMPLES.iter().zip(programs()).zip(JOBS) {
        for target in TARGETS {
            let table = checked(program, job, target);
            assert!(table.device.contains("simulat") && table.device.contains(target), "{}", table.device);
            assert_tight(name, &table);
            assert!(table.by_hand.total() < table.read_write.total(), "{name}: {table:#?}");
            assert!(table.read_write.total() < table.everything.total(), "{name}: {table:#?}");
        }
    }
}

#[test]
fn the_smallest_jobs_work() {
    for ((name, program), size) in EXAMPLES.iter().zip(programs()).zip(SMALLEST) {
        assert_tight(name, &checked(program, [size, "1"], "gfx1100"));
    }
}

#[test]
fn jacobi_by_hand_moves_only_its_inputs_changes_and_results() {
    let table = checked(&programs()[0], ["20", "20"], "gfx942");
    let (plate, band, sums) = (4 * 20 * 20, 4 * 5 * 20, 4 * 16);
    assert_eq!(table.by_hand, Moved(2 * plate + band, plate + 2 * sums));
    let everything = 20 * 3 * plate + 2 * (2 * plate + sums);
    assert_eq!(table.everything, Moved(everything, everything));
}

#[test]
fn the_rocm_back_end_moves_the_same_bytes_and_the_device_agrees() {
    for (((name, program), job), target) in EXAMPLES.iter().zip(programs()).zip(JOBS).zip(TARGETS.iter().cycle()) {
        let run = run_on_sim(target, &["--plain"], &[], program, &job).succeeded();
        let table = Table::parse(&run.stdout);
        assert!(table.device.contains("ROCm"), "{name}: {}", run.stdout);
        let rows = [table.everything, table.read_write, table.by_hand, table.hipskip, table.unannotated];
        assert_eq!(run.bytes("device"), rows.map(Moved::total).iter().sum::<u64>(), "{name}");
        assert_eq!(Table { device: table.device.clone(), ..checked(program, job, target) }, table, "{name}");
    }
}

#[test]
fn bad_command_lines_are_explained() {
    for arguments in [&["3"][..], &["many"], &["20", "0"], &["20", "1", "1"], &["--fast"], &["99999999999"]] {
        let output = Command::new(&programs()[0]).args(arguments).output().unwrap();
        assert_eq!(output.status.code(), Some(2), "{arguments:?}");
        assert!(texts(&output).1.starts_with("usage: jacobi [SIZE [STEPS]]"), "{arguments:?}");
    }
    let output = Command::new(&programs()[0]).arg("--sim=sm_90").output().unwrap();
    assert_eq!(output.status.code(), Some(1));
    assert!(texts(&output).1.contains("sm_90"));
}

#[test]
fn managed_memory_crosses_the_link_once_each_way_when_it_is_paged() {
    let [program] = table::build_named(["managed"], &[]);
    let mut command = Command::new(program);
    command.env("HIPSKIP", support::prefix().join("bin/hipskip"));
    let printed = succeed(command.args(["65536", "10", "--sim=gfx1100"]));
    let row = |label: &str| -> Vec<u64> {
        let numbers = printed.lines().find_map(|line| line.strip_prefix(label)).unwrap();
        numbers.split_whitespace().map(|number| number.parse().unwrap()).collect()
    };
    let array = 4 * 65536;
    assert!(row("managed memory")[2] >= 20 * array, "{printed}");
    assert!(row("with --managed").iter().sum::<u64>() <= 2 * array + 11 * 4096, "{printed}");
}
