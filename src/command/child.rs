//! Runs a program so that, to the shell, the command behaves as the program would have.

use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command, ExitCode, ExitStatus};
use std::time::Duration;
use std::{io, thread};

use libc::c_int;

use super::signals::{self, SignalSet};
use super::witness::Witness;

/// Batch systems warn a job with the two user signals.
const FORWARDED: [c_int; 6] = [libc::SIGHUP, libc::SIGINT, libc::SIGQUIT, libc::SIGTERM, libc::SIGUSR1, libc::SIGUSR2];
/// Slurm and systemd signal a job's processes one by one, and `timeout` signals its child and then the group. Equal
/// signals within this time count as one.
const ONE_SENDING: Duration = Duration::from_millis(50);

/// Runs `command` to its end, passing on the signals that were sent to this process and missed the program.
pub fn wait_for(command: &mut Command) -> io::Result<ExitStatus> {
    // With no witness every signal is passed on: twice is better than never.
    let mut witness = Witness::start(SignalSet::of(FORWARDED)).ok();
    signals::pass_on_inherited(command);
    let awaited = SignalSet::of(FORWARDED.into_iter().chain([libc::SIGCHLD]));
    awaited.block();
    let mut child = command.spawn()?;
    loop {
        if let Some(status) = child.try_wait()? {
            return Ok(status);
        }
        if let Some(signal) = awaited.wait().filter(|&signal| signal != libc::SIGCHLD) {
            forward(signal, &child, witness.as_mut());
        }
    }
}

fn forward(signal: c_int, child: &Child, witness: Option<&mut Witness>) {
    thread::sleep(ONE_SENDING);
    SignalSet::of([signal]).take_pending();
    let sent_to_group = witness.is_some_and(|witness| witness.saw(signal));
    let pid = child.id().cast_signed();
    // SAFETY: plain system calls. The child has not been reaped, so the ID is still its own.
    unsafe {
        let is_in_group = libc::getpgid(pid) == libc::getpgrp();
        if !(sent_to_group && is_in_group) {
            libc::kill(pid, signal);
        }
    }
}

/// The program's exit code. If a signal killed it, the same signal ends this process instead.
pub fn exit_like(status: ExitStatus) -> ExitCode {
    let Some(signal) = status.signal() else {
        return ExitCode::from(status.code().unwrap_or(1) as u8);
    };
    // A core dump of this process would replace the program's.
    // SAFETY: the limit is valid.
    unsafe { libc::setrlimit(libc::RLIMIT_CORE, &libc::rlimit { rlim_cur: 0, rlim_max: 0 }) };
    signals::raise(signal);
    ExitCode::from(128 + signal as u8)
}
