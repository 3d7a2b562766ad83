//! What `hipskip run` shows of a program on buffers.

use std::fs;

use hipskip::report::Report;

use crate::cases;
use crate::support::run_on_sim;

#[test]
fn buffers_appear_by_name_and_line_in_summary_report_and_trace() {
    let trace = tempfile::NamedTempFile::new().unwrap();
    let options = ["--trace", trace.path().to_str().unwrap()];
    let run = run_on_sim("gfx942", &options, &[], cases(), &["move_named_buffers"]).succeeded();
    let report: Report = serde_json::from_value(run.report).unwrap();
    let trace = fs::read_to_string(trace.path()).unwrap();
    for (action, name, bytes) in [("upload", "input", 4000), ("download", "output", 2000)] {
        let comment = format!("/* {action}s {name} */");
        let line = 1 + include_str!("arrays.c").lines().position(|line| line.ends_with(&comment)).unwrap() as u32;
        let buffer = format!("buffer `{name}`");
        let site = report.sites.iter().find(|site| site.buffer.as_ref() == Some(&buffer));
        let site = site.unwrap_or_else(|| panic!("{report:#?}"));
        assert_eq!((site.frame.line, site.moved_bytes), (Some(line), bytes), "{site:#?}");
        assert!(run.stderr.contains(&buffer) && run.stderr.contains(&format!("arrays.c:{line}")), "{}", run.stderr);
        assert!(trace.contains(&format!("{action} of {buffer}")), "{trace}");
    }
}

#[test]
fn verify_catches_a_pointer_that_outlived_its_guard() {
    let run = run_on_sim("gfx942", &["--verify"], &[], cases(), &["write_through_a_closed_guard"]);
    assert!(run.code != Some(0) && run.report["violations"] == 1, "{run:?}");
    assert!(run.stderr.contains("byte 40 of buffer `input`") && run.stderr.contains("outlived"), "{}", run.stderr);
}

#[test]
fn verify_finds_nothing_in_the_other_cases() {
    for name in crate::case_names(cases()).iter().filter(|name| *name != "write_through_a_closed_guard") {
        let run = run_on_sim("gfx942", &["--verify"], &[], cases(), &[name]);
        assert!(run.code == Some(0) && run.report["violations"] == 0, "{name}: {}{}", run.stdout, run.stderr);
    }
}
