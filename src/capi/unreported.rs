//! Failures that their caller may never hear of.
//!
//! `<<<>>>` and destructors return nothing, and the status of a copy is often dropped. If hipskip keeps such work from
//! running, later reads would give old values without a word. So the cause goes to standard error, and each thread's
//! next guard fails once, until the thread at fault has been told.

use std::io::Write;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;

use super::error::{Cause, Code, Result, failure};

struct Unreported {
    message: String,
    thread: libc::pid_t,
    /// The other threads that know.
    told: Vec<libc::pid_t>,
}

static ANY: AtomicBool = AtomicBool::new(false);
static UNREPORTED: Mutex<Vec<Unreported>> = Mutex::new(Vec::new());

fn this_thread() -> libc::pid_t {
    // SAFETY: it has no preconditions.
    unsafe { libc::gettid() }
}

/// Keeps each thread's first failure, since later ones tend to follow from it.
pub(super) fn add(what: &str, cause: &Cause) {
    let (mut all, thread) = (UNREPORTED.lock(), this_thread());
    match all.iter_mut().find(|earlier| earlier.thread == thread) {
        Some(earlier) => earlier.told.clear(),
        None => {
            let message = format!("{what}: {}", cause.message);
            let _ = writeln!(std::io::stderr(), "hipskip: {message}");
            all.push(Unreported { message, thread, told: Vec::new() });
        }
    }
    ANY.store(true, Ordering::Release);
}

/// This thread knows of its failures.
pub(super) fn clear() {
    let (mut all, thread) = (UNREPORTED.lock(), this_thread());
    all.retain(|failure| failure.thread != thread);
    ANY.store(!all.is_empty(), Ordering::Release);
}

/// Fails if this thread has yet to hear of a failure.
pub(super) fn check() -> Result<()> {
    if !ANY.load(Ordering::Acquire) {
        return Ok(());
    }
    let (mut all, thread) = (UNREPORTED.lock(), this_thread());
    let Some(news) = all.iter_mut().find(|failure| !failure.told.contains(&thread)) else { return Ok(()) };
    news.told.push(thread);
    let (error, is_own) = (failure(Code::EarlierFailure, &news.message), news.thread == thread);
    drop(all);
    if is_own {
        clear();
    }
    Err(error)
}
