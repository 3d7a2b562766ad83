//! What `hipskip run` shows.

use std::fs;

use hipskip::Reason;
use hipskip::report::{Kept, Overwritten, Report, Site, Size, Traffic};

use crate::rig::program;
use crate::support::{Run, repository, run_on_sim};

const SIZE: u64 = 64 << 10;

fn waste(options: &[&str]) -> Run {
    let kernels = repository("integration/kernels/shim/kernels.hipfb");
    run_on_sim("gfx942", options, &[("KERNELS", kernels.to_str().unwrap())], program("process", 6), &["waste"])
        .succeeded()
}

/// The site on the line that ends with `comment`.
fn site<'a>(report: &'a Report, comment: &str) -> &'a Site {
    let source = include_str!("programs/process.c");
    let line = 1 + source.lines().position(|line| line.ends_with(comment)).unwrap() as u32;
    report.sites.iter().find(|site| site.frame.line == Some(line)).unwrap_or_else(|| panic!("{report:?}"))
}

#[test]
fn the_report_gives_each_call_site_its_bytes_and_reasons() {
    let run = waste(&[]);
    let report: Report = serde_json::from_value(run.report).unwrap();
    let repeats = site(&report, "// repeats");
    assert!(
        repeats.frame.function.as_deref() == Some("waste")
            && repeats.frame.file.as_ref().unwrap().ends_with("process.c")
    );
    assert_eq!([repeats.requested_bytes, repeats.moved_bytes, repeats.skipped_bytes], [10 * SIZE, SIZE, 9 * SIZE]);
    assert_eq!(repeats.overwritten, []);

    let dead = Overwritten { bytes: 10 * SIZE, kernel: "blend".into(), argument: Some(2) };
    assert_eq!(site(&report, "// is overwritten").overwritten, [dead]);

    let [kept] = site(&report, "// may have been written").kept.as_slice() else { panic!("{report:?}") };
    assert_eq!(
        (kept.reason, kept.kernel.as_deref(), kept.argument),
        (Reason::KernelMayWrite, Some("scatter"), Some(0))
    );
    assert!(kept.fix.is_some());
    assert!(run.stderr.starts_with("hipskip: skipped 576.0 KiB of 1.9 MiB (30%)"), "{}", run.stderr);
    assert!(report.saved_seconds > 0.0 && run.stderr.contains("(modelled)"), "{}", run.stderr);
}

#[test]
fn the_trace_has_a_slice_for_each_copy_and_launch() {
    let trace = tempfile::NamedTempFile::new().unwrap();
    waste(&["--trace", trace.path().to_str().unwrap()]);
    let trace: serde_json::Value = serde_json::from_slice(&fs::read(trace.path()).unwrap()).unwrap();
    let events = trace["traceEvents"].as_array().unwrap();
    let slices = |name: &str| events.iter().filter(|event| event["name"] == name && event["ph"] == "X").count();
    assert_eq!(
        [slices("hipMemcpy"), slices("hipMemcpy (skipped)"), slices("blend"), slices("hipMalloc")],
        [21, 9, 10, 4]
    );
    assert!(events.iter().all(|event| event["ts"].is_number() && event["pid"].is_number() && event["tid"].is_number()));
}

#[test]
fn names_stay_plain_text_in_the_summary() {
    let kernel = "evil\u{1b}[2J\nline(int)";
    let kept = Kept {
        reason: Reason::KernelWrote,
        bytes: 8,
        kernel: Some(kernel.into()),
        argument: None,
        why: format!("kernel {kernel} wrote these bytes"),
        fix: None,
    };
    let site =
        Site { object: "/a/b\u{7}".into(), address: 16, requested_bytes: 80, kept: vec![kept], ..Site::default() };
    let requested = Traffic { h2d_bytes: 80, d2h_bytes: 0 };
    let report = Report { mode: hipskip::report::Mode::Skip, requested, sites: vec![site], ..Report::default() };
    let expected = r"  b\u{7}+0x10 uploads 80 B, 0 B redundant; kept: kernel evil\u{1b}[2J\nline wrote these bytes";
    assert_eq!(report.summary().to_string().lines().nth(1), Some(expected));
}

#[test]
fn sizes_have_binary_units() {
    assert_eq!([0, 1023, 1536, 5 << 30].map(|bytes| Size(bytes).to_string()), ["0 B", "1023 B", "1.5 KiB", "5.0 GiB"]);
}
