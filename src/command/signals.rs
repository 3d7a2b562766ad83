//! The command's own signal settings, and handing a program those that the command was started with.

use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::OnceLock;
use std::{mem, ptr};

use libc::c_int;

/// The command needs the default action of these: to end quietly when a reader has seen enough, and to learn a
/// child's exit status.
const RESET: [c_int; 2] = [libc::SIGPIPE, libc::SIGCHLD];

static INHERITED: OnceLock<Inherited> = OnceLock::new();

struct Inherited {
    blocked: SignalSet,
    /// Those of [`RESET`].
    actions: [libc::sighandler_t; RESET.len()],
}

/// Remembers what `set_own_actions` and Rust's runtime are about to change. It changes nothing itself.
pub extern "C" fn note_inherited_signals() {
    INHERITED.get_or_init(|| Inherited { blocked: SignalSet::of([]).block(), actions: RESET.map(action) });
}

pub fn set_own_actions() {
    for signal in RESET {
        set_action(signal, libc::SIG_DFL);
    }
}

/// Makes `command` start with the blocked and ignored signals that this process started with.
pub fn pass_on_inherited(command: &mut Command) {
    let inherited = INHERITED.get().expect("noted before `main`");
    let restore = || {
        for (signal, action) in RESET.into_iter().zip(inherited.actions) {
            set_action(signal, action);
        }
        inherited.blocked.change_mask(libc::SIG_SETMASK);
        Ok(())
    };
    // SAFETY: `restore` makes only system calls, which are safe after `fork`.
    unsafe { command.pre_exec(restore) };
}

pub fn ignore(signal: c_int) {
    set_action(signal, libc::SIG_IGN);
}

/// Takes the signal's default action on this process.
pub fn raise(signal: c_int) {
    set_action(signal, libc::SIG_DFL);
    SignalSet::of([signal]).change_mask(libc::SIG_UNBLOCK);
    // SAFETY: `raise` has no preconditions.
    unsafe { libc::raise(signal) };
}

fn action(signal: c_int) -> libc::sighandler_t {
    // SAFETY: all zeros is a valid `sigaction`, and with no new action the call only reads.
    unsafe {
        let mut current: libc::sigaction = mem::zeroed();
        libc::sigaction(signal, ptr::null(), &mut current);
        current.sa_sigaction
    }
}

fn set_action(signal: c_int, action: libc::sighandler_t) {
    // SAFETY: the action is to ignore or the default, since `exec` leaves no other to inherit.
    unsafe { libc::signal(signal, action) };
}

#[derive(Clone, Copy)]
pub struct SignalSet(libc::sigset_t);

impl SignalSet {
    pub fn of(signals: impl IntoIterator<Item = c_int>) -> Self {
        // SAFETY: all zeros is the empty set.
        let mut set = unsafe { mem::zeroed() };
        for signal in signals {
            // SAFETY: the set is valid, and the call checks the number.
            unsafe { libc::sigaddset(&mut set, signal) };
        }
        Self(set)
    }

    /// Leaves these signals pending from now on. Returns those that were blocked before.
    pub fn block(&self) -> Self {
        self.change_mask(libc::SIG_BLOCK)
    }

    /// Waits for one of these blocked signals. Stopping and continuing the process ends the wait with none.
    pub fn wait(&self) -> Option<c_int> {
        // SAFETY: the set is valid, and the details may be left out.
        let signal = unsafe { libc::sigwaitinfo(&self.0, ptr::null_mut()) };
        (signal > 0).then_some(signal)
    }

    /// Takes one of these blocked signals, and returns whether one was pending.
    pub fn take_pending(&self) -> bool {
        let at_once = libc::timespec { tv_sec: 0, tv_nsec: 0 };
        // SAFETY: as in `wait`.
        unsafe { libc::sigtimedwait(&self.0, ptr::null_mut(), &at_once) > 0 }
    }

    fn change_mask(&self, how: c_int) -> Self {
        let mut before = Self::of([]);
        // SAFETY: both sets are valid.
        unsafe { libc::pthread_sigmask(how, &self.0, &mut before.0) };
        before
    }
}
