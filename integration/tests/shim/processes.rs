//! Children and exit.

use std::fs;

use hipskip::report::Report;

use crate::rig::{Setup, TABLE, is_accounted_for};
use crate::support::succeed;

#[test]
fn each_process_counts_its_own_copies_once_however_it_ends() {
    let setup = Setup::new("process", TABLE);
    let (one, all) = (setup.run(&["repeats"]).report, setup.run(&["children"]).report);
    assert_eq!(all.processes.len(), 3);
    for process in &all.processes {
        assert_eq!((process.requested, process.skipped), (one.requested, one.skipped));
    }
    assert_eq!(all.requested.total(), 3 * one.requested.total());
    assert!(is_accounted_for(&all), "{all:?}");
}

#[test]
fn copies_in_exit_handlers_are_skipped_and_reported() {
    let setup = Setup::new("process", TABLE);
    let (early, late) = (setup.run(&["repeats"]).report, setup.run(&["exit_handler"]).report);
    assert_eq!((late.skipped, late.sites.len()), (early.skipped, early.sites.len()));
}

#[test]
fn without_the_command_each_process_writes_its_own_files() {
    let folder = tempfile::tempdir().unwrap();
    let setup =
        Setup::new("process", TABLE).with("HIPSKIP_REPORT", "report.json").with("HIPSKIP_TRACE", "trace-%p.json");
    succeed(setup.command(&["children"]).current_dir(folder.path()).env("TMPDIR", "/tmp"));
    let names: Vec<_> = fs::read_dir(folder.path()).unwrap().map(|entry| entry.unwrap().file_name()).collect();
    let count = |prefix| names.iter().filter(|name| name.to_str().unwrap().starts_with(prefix)).count();
    // The child that leaves by `_exit` writes none.
    assert_eq!((count("report."), count("trace-"), names.len()), (2, 2, 4), "{names:?}");
    let report: Report = serde_json::from_slice(&fs::read(folder.path().join("report.json")).unwrap()).unwrap();
    assert!(report.skipped.total() > 0 && is_accounted_for(&report), "{report:?}");
    assert_eq!(report.sites[0].frame.function.as_deref(), Some("round_trip"));
}

#[test]
fn a_report_that_cannot_be_written_is_a_message_and_no_failure() {
    let setup = Setup::new("process", TABLE).with("HIPSKIP_REPORT", "/no/such/folder/report.json");
    let output = setup.command(&["repeats"]).output().unwrap();
    assert!(output.status.success());
    assert!(String::from_utf8_lossy(&output.stderr).starts_with("hipskip: cannot write /no/such/folder/report.json: "));
}
