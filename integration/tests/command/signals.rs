//! A program under `hipskip run` gets the signals, and the signal settings, that it would have got alone.

use std::io::{BufRead, BufReader, Lines};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::sync::LazyLock;

use libc::{SIGCHLD, SIGHUP, SIGPIPE, SIGTERM, SIGUSR1, SIGUSR2, c_int};

use crate::support::{hipskip, repository, succeed};

static PRINT_SIGNALS: LazyLock<PathBuf> = LazyLock::new(|| {
    let program = Path::new(env!("CARGO_TARGET_TMPDIR")).join("print_signals");
    succeed(Command::new("cc").arg(repository("integration/tests/command/print_signals.c")).arg("-o").arg(&program));
    program
});

/// `print_signals` under the command, in a process group of their own.
struct Job {
    command: Child,
    lines: Lines<BufReader<ChildStdout>>,
}

impl Job {
    fn start(args: &[&str]) -> Self {
        let mut command = hipskip();
        command.args(["run", "--"]).arg(&*PRINT_SIGNALS).args(args).process_group(0);
        let mut command = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let lines = BufReader::new(command.stdout.take().unwrap()).lines();
        let mut job = Self { command, lines };
        job.expect("ready");
        job
    }

    fn signal_command(&self, signal: c_int) {
        // SAFETY: the process is this test's own child.
        assert_eq!(unsafe { libc::kill(self.command.id().cast_signed(), signal) }, 0);
    }

    fn signal_group(&self, signal: c_int) {
        // SAFETY: the group was made for this test's own child.
        assert_eq!(unsafe { libc::killpg(self.command.id().cast_signed(), signal) }, 0);
    }

    #[track_caller]
    fn expect(&mut self, line: &str) {
        assert_eq!(self.lines.next().unwrap().unwrap(), line);
    }

    /// Sends two marks through the command. Whatever it was about to pass on would come before the second.
    #[track_caller]
    fn expect_nothing_more(&mut self) {
        for _ in 0..2 {
            self.signal_command(SIGUSR1);
            self.expect("mark");
        }
    }

    fn finish(mut self) {
        self.expect_nothing_more();
        self.signal_command(SIGUSR2);
        assert_eq!(self.command.wait().unwrap().code(), Some(42));
        assert!(self.lines.next().is_none());
    }
}

#[test]
fn a_signal_reaches_the_program_once_whether_sent_to_the_group_or_the_command() {
    let mut job = Job::start(&[]);
    for send in [Job::signal_group, Job::signal_command, Job::signal_group] {
        send(&job, SIGTERM);
        job.expect("term");
        job.expect_nothing_more();
    }
    job.finish();
}

#[test]
fn a_signal_to_the_group_follows_a_program_that_left_it() {
    let mut job = Job::start(&["leave"]);
    job.signal_group(SIGTERM);
    job.expect("term");
    job.finish();
}

fn ignoring<'a>(signals: &'static [c_int], command: &'a mut Command) -> &'a mut Command {
    let ignore = move || {
        for &signal in signals {
            // SAFETY: ignoring a signal has no preconditions.
            unsafe { libc::signal(signal, libc::SIG_IGN) };
        }
        Ok(())
    };
    // SAFETY: `ignore` makes only system calls.
    unsafe { command.pre_exec(ignore) }
}

#[test]
fn an_ignored_sigchld_costs_no_exit_status() {
    let status = ignoring(&[SIGCHLD], hipskip().args(["run", "--", "sh", "-c", "exit 7"])).output().unwrap().status;
    assert_eq!(status.code(), Some(7));
    succeed(ignoring(&[SIGCHLD], hipskip().args(["doctor", "--sim"]).env("HIPSKIP_SIM_DEVICES", "1")));
}

#[test]
fn the_program_inherits_ignored_and_blocked_signals() {
    let show = ["sed", "-nE", "/^Sig(Ign|Blk)/p", "/proc/self/status"];
    for ignored in [&[][..], &[SIGPIPE], &[SIGCHLD, SIGHUP]] {
        let alone = succeed(ignoring(ignored, Command::new(show[0]).args(&show[1..])));
        assert_eq!(alone.lines().count(), 2);
        assert_eq!(succeed(ignoring(ignored, hipskip().args(["run", "--"]).args(show))), alone);
    }
}
