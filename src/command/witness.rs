//! Tells a signal to the whole process group from one to this process alone.
//!
//! The two look the same to their receiver. So an idle second process stays in the group with the signals blocked: if
//! a signal is pending there too, the program has had it as well.

use std::env;
use std::io::{self, Read, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitCode, Stdio};

use libc::c_int;

use super::Outcome;
use super::signals::SignalSet;

pub const SUBCOMMAND: &str = "signal-witness";

pub struct Witness(Child);

impl Witness {
    /// Starts a process that keeps `signals` pending.
    pub fn start(signals: SignalSet) -> io::Result<Self> {
        let mut command = Command::new(env::current_exe()?);
        // Its names must not match the command's, or a `pkill hipskip` would pass for a signal to the group.
        command.arg0(SUBCOMMAND).arg(SUBCOMMAND).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
        let block = move || {
            signals.block();
            Ok(())
        };
        // SAFETY: `block` makes one system call, which is safe after `fork`.
        unsafe { command.pre_exec(block) };
        command.spawn().map(Self)
    }

    /// Whether `signal` has reached the witness since this was last asked. One that has died saw nothing.
    pub fn saw(&mut self, signal: c_int) -> bool {
        let questions = self.0.stdin.as_mut().expect("it is piped");
        let answers = self.0.stdout.as_mut().expect("it is piped");
        let mut answer = [0];
        questions.write_all(&[signal as u8]).is_ok() && answers.read_exact(&mut answer).is_ok() && answer == [1]
    }
}

impl Drop for Witness {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

/// The witness's side. It ends with the command, which holds the other end of its input.
pub fn serve() -> Outcome {
    // SAFETY: the name is a C string.
    unsafe { libc::prctl(libc::PR_SET_NAME, c"signal-witness".as_ptr()) };
    let mut answers = io::stdout();
    for signal in io::stdin().lock().bytes() {
        let pending = SignalSet::of([signal?.into()]).take_pending();
        answers.write_all(&[pending.into()])?;
        answers.flush()?;
    }
    Ok(ExitCode::SUCCESS)
}
