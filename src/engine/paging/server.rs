//! The thread that serves faults. The thread that faults may hold any lock, so it does none of the work itself.

use std::cell::Cell;
use std::mem::MaybeUninit;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc;
use std::time::Duration;
use std::{io, ptr, thread};

use super::error::{Error, fatal};
use super::faults::{Fault, Faults};

/// Only a thread that waits for the loader's lock takes this long to start.
const PATIENCE: Duration = Duration::from_secs(10);

thread_local!(static IS_SERVING: Cell<bool> = const { Cell::new(false) });

/// Whether the calling thread is the one that serves faults.
pub fn is_serving_thread() -> bool {
    IS_SERVING.get()
}

/// Who knows where the newest bytes are.
pub trait Handler: Sync {
    /// Does on the serving thread whatever a thread does at its first call of the runtime. That takes the loader's
    /// lock, which a thread that faults in a library's constructor holds.
    fn prepare_thread(&self);

    /// Opens the page of `fault`. The memory may have been freed or given back since.
    fn serve(&self, fault: Fault);
}

/// Serves `faults` from now on.
pub fn serve(faults: &'static Faults, handler: &'static dyn Handler) -> Result<(), Error> {
    let (ready, started) = mpsc::channel();
    spawn("hipskip-faults", move || {
        IS_SERVING.set(true);
        handler.prepare_thread();
        if ready.send(()).is_err() {
            return;
        }
        loop {
            let fault = faults.next().unwrap_or_else(|error| fatal(error));
            handler.serve(fault);
            faults.wake(fault.address).unwrap_or_else(|error| fatal(error));
        }
    })?;
    let late = |_| io::Error::other("no thread can start while a library's constructor runs").into();
    started.recv_timeout(PATIENCE).map_err(late)
}

/// Starts a thread that others will wait for, with signals blocked, so that none meant for the program lands on it.
pub(super) fn spawn(name: &str, job: impl FnOnce() + Send + 'static) -> io::Result<()> {
    let job = || catch_unwind(AssertUnwindSafe(job)).unwrap_or_else(|_| fatal("hipskip failed; please report it"));
    let mut all = MaybeUninit::uninit();
    let mut old = MaybeUninit::uninit();
    // SAFETY: each set is filled before it is read.
    unsafe {
        libc::sigfillset(all.as_mut_ptr());
        libc::pthread_sigmask(libc::SIG_BLOCK, all.as_ptr(), old.as_mut_ptr());
        let spawned = thread::Builder::new().name(name.into()).spawn(job);
        libc::pthread_sigmask(libc::SIG_SETMASK, old.as_ptr(), ptr::null_mut());
        spawned.map(drop)
    }
}
