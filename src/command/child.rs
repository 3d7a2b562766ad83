//! Runs a program so that, to the shell, the command behaves as the program would have.

use std::io;
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, ExitCode, ExitStatus};
use std::sync::atomic::{AtomicI32, Ordering};
use std::{mem, ptr};

use libc::c_int;

static CHILD: AtomicI32 = AtomicI32::new(0);
/// Batch systems warn a job with the two user signals.
const FORWARDED: [c_int; 6] = [libc::SIGHUP, libc::SIGINT, libc::SIGQUIT, libc::SIGTERM, libc::SIGUSR1, libc::SIGUSR2];

extern "C" fn forward(signal: c_int, info: *mut libc::siginfo_t, _: *mut libc::c_void) {
    // SAFETY: the kernel passes a valid `info`, and `kill` may be called from a handler.
    unsafe {
        // The terminal has already sent its signals to the whole process group.
        let child = CHILD.load(Ordering::Relaxed);
        if (*info).si_code != libc::SI_KERNEL && child > 0 {
            libc::kill(child, signal);
        }
    }
}

/// Runs `command` to its end, passing on the signals that would have stopped this process first.
pub fn wait_for(command: &mut Command) -> io::Result<ExitStatus> {
    let mut child = command.spawn()?;
    CHILD.store(child.id().cast_signed(), Ordering::Relaxed);
    // SAFETY: all zeros is an empty `sigaction`, and the handler has the signature that `SA_SIGINFO` asks for.
    unsafe {
        let mut action: libc::sigaction = mem::zeroed();
        action.sa_sigaction = forward as *const () as usize;
        action.sa_flags = libc::SA_SIGINFO | libc::SA_RESTART;
        for signal in FORWARDED {
            libc::sigaction(signal, &action, ptr::null_mut());
        }
    }
    let status = child.wait();
    CHILD.store(0, Ordering::Relaxed);
    status
}

/// The program's exit code. If a signal killed it, the same signal ends this process instead.
pub fn exit_like(status: ExitStatus) -> ExitCode {
    let Some(signal) = status.signal() else {
        return ExitCode::from(status.code().unwrap_or(1) as u8);
    };
    // SAFETY: plain system calls on valid arguments.
    unsafe {
        // A core dump of this process would replace the program's.
        libc::setrlimit(libc::RLIMIT_CORE, &libc::rlimit { rlim_cur: 0, rlim_max: 0 });
        libc::signal(signal, libc::SIG_DFL);
        libc::raise(signal);
    }
    ExitCode::from(128 + signal as u8)
}
