//! The command as a shell sees it: help, exit statuses, signals, its private libraries and `doctor`.

mod install;
mod layers;
mod manual;
mod signals;
#[path = "../support/mod.rs"]
mod support;

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use support::{TARGETS, hipskip, succeed, texts};

fn shell(script: &str) -> Command {
    let mut command = hipskip();
    command.args(["run", "--sim", "--", "sh", "-c", script]);
    command
}

#[test]
fn every_help_page_has_examples() {
    for subcommand in [None, Some("inspect"), Some("run"), Some("doctor"), Some("install")] {
        let help = succeed(hipskip().args(subcommand).arg("--help"));
        assert!(help.contains("Examples:") && help.contains("\n  hipskip "), "{help}");
    }
}

#[test]
fn a_wrong_command_line_exits_with_2() {
    for (words, complaint) in [
        (&["run"][..], "PROGRAM"),
        (&["run", "--plain", "--observe", "--", "true"], "cannot be used with"),
        (&["run", "--sim=gfx906", "--", "true"], "the choices are gfx90a"),
    ] {
        let output = hipskip().args(words).output().unwrap();
        assert_eq!(output.status.code(), Some(2));
        assert!(texts(&output).1.contains(complaint), "{output:?}");
    }
}

#[test]
fn run_leaves_output_and_status_alone() {
    let output = shell("printf 'a\\377'; exit 7").output().unwrap();
    assert_eq!((output.status.code(), output.stdout.as_slice()), (Some(7), &b"a\xff"[..]));
    assert_eq!(shell("kill -SEGV $$").output().unwrap().status.signal(), Some(libc::SIGSEGV));
}

#[test]
fn a_program_that_cannot_start_gives_the_shell_s_codes() {
    for (program, code) in [("/no/such/program", 127), ("/etc/passwd", 126)] {
        let output = hipskip().args(["run", "--", program]).output().unwrap();
        assert_eq!(output.status.code(), Some(code));
        assert!(texts(&output).1.contains(program));
    }
}

#[test]
fn a_full_disk_changes_no_exit_status() {
    let full = || fs::File::create("/dev/full").unwrap();
    for (words, code) in [(&["run", "--", "/no/such/program"][..], 127), (&["inspect", "/"], 1), (&["doctor"], 1)] {
        let status = hipskip().args(words).stdout(full()).stderr(full()).status().unwrap();
        assert_eq!(status.code(), Some(code), "{words:?}");
    }
}

#[test]
fn a_bad_report_path_is_refused_before_the_program_runs() {
    let output = hipskip().args(["run", "--report", "/no/such/folder/r.json", "--", "echo", "ran"]).output().unwrap();
    let (stdout, stderr) = texts(&output);
    assert_eq!((output.status.code(), stdout.as_str()), (Some(1), ""));
    assert!(stderr.contains("cannot write /no/such/folder/r.json"), "{stderr}");
}

#[test]
fn a_closed_pipe_ends_the_command_quietly() {
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let output = hipskip().args(["doctor", "--sim"]).stdout(writer).output().unwrap();
    assert_eq!((output.status.signal(), texts(&output).1.as_str()), (Some(libc::SIGPIPE), ""));
}

#[test]
fn a_closed_pipe_costs_neither_the_report_nor_the_exit_status() {
    let ((reader, writer), folder) = (std::io::pipe().unwrap(), tempfile::tempdir().unwrap());
    drop(reader);
    let (report, mut command) = (folder.path().join("report.json"), hipskip());
    command.args(["run", "--report"]).arg(&report).args(["--", "sh", "-c", "exit 7"]).stderr(writer);
    assert_eq!(command.status().unwrap().code(), Some(7));
    assert!(fs::read_to_string(report).unwrap().contains("requested"));
}

/// Where `run` takes the shim from, or its complaint.
fn preloaded_from(cache: &Path, temporary: &Path) -> Result<PathBuf, String> {
    let mut command = shell("printf %s $LD_PRELOAD");
    let output =
        command.env_remove("LD_PRELOAD").env("XDG_CACHE_HOME", cache).env("TMPDIR", temporary).output().unwrap();
    let (stdout, stderr) = texts(&output);
    if output.status.success() { Ok(stdout.into()) } else { Err(stderr) }
}

#[test]
fn libraries_stay_out_of_folders_that_others_can_change() {
    let top = tempfile::tempdir().unwrap();
    let folder = |name: &str, mode| {
        let path = top.path().canonicalize().unwrap().join(name);
        fs::create_dir(&path).unwrap();
        fs::set_permissions(&path, Permissions::from_mode(mode)).unwrap();
        path
    };
    let (private, sticky, shared) = (folder("private", 0o755), folder("sticky", 0o1777), folder("shared", 0o777));
    let (spaced, planted) = (folder("with space", 0o755), folder("planted", 0o755));
    folder("planted/hipskip", 0o777);

    assert!(preloaded_from(&private, &sticky).unwrap().starts_with(&private));
    for unfit in [&shared, &spaced, &planted] {
        assert!(preloaded_from(unfit, &sticky).unwrap().starts_with(&sticky), "{unfit:?}");
    }
    assert!(preloaded_from(&shared, &shared).unwrap_err().contains("another user can change"));
}

#[test]
fn doctor_passes_on_every_simulated_target() {
    for target in TARGETS {
        let findings = succeed(hipskip().args(["doctor", &format!("--sim={target}")]).env("HIPSKIP_SIM_DEVICES", "1"));
        for expected in [target, "ok    launcher", "ok    atomics", "ok    link", "attached by dispatch table; skipped"]
        {
            assert!(findings.contains(expected), "{findings}");
        }
        assert!(findings.contains("ok    managed") && findings.contains("the self-test passed"), "{findings}");
        assert!(!findings.contains("skipped 0 B") && !findings.contains('\x1b'), "{findings}");
    }
}

#[test]
fn doctor_says_what_is_wrong_or_off() {
    let doctor = |variable, value| {
        let mut command = hipskip();
        let output =
            command.args(["doctor", "--sim"]).env("HIPSKIP_SIM_DEVICES", "1").env(variable, value).output().unwrap();
        (output.status.code(), texts(&output).0)
    };
    for (variable, value, code, expected) in [
        ("HIPSKIP_SIM_DEVICES", "0", 1, "found no AMD GPU"),
        ("HIPSKIP_SIM_FAIL", "hipModuleLaunchKernel:1", 1, "FAIL  launcher"),
        ("HIPSKIP_SIM_INTEGRATED", "1", 0, "skipping is off"),
        ("HIPSKIP_SIM_NO_TABLE", "1", 0, "attached by exported symbols"),
        ("HIPSKIP_SIM_INTEGRATED", "1", 0, "--managed would page nothing: the device is an APU"),
    ] {
        let (status, findings) = doctor(variable, value);
        assert!(status == Some(code) && findings.contains(expected), "{variable}: {status:?}\n{findings}");
    }
}

#[test]
fn doctor_times_and_checks_every_way() {
    let printed = succeed(hipskip().args(["doctor", "--sim", "--bench"]));
    let rows: Vec<_> = printed.lines().filter(|line| line.matches(" ms |").count() == 2).collect();
    assert_eq!(rows.len(), 6, "{printed}");
    assert!(rows[0].starts_with("| Copies placed by hand |") && rows[0].ends_with("| 1.00 |"), "{printed}");
}
