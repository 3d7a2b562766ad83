//! Failures that their caller may never hear of.
//!
//! `<<<>>>` and destructors return nothing, and the status of a copy is often dropped. If hipskip keeps such work from
//! running, later reads would give old values without a word. So the cause goes to standard error, and each thread's
//! next guard or download fails once, until the thread at fault has been told.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

use super::output::complain;
use super::system::thread::{self, Thread};
use crate::engine::Error;
use crate::hip::Status;

struct Unreported {
    message: String,
    thread: u32,
    /// The other threads that know.
    told: Vec<u32>,
}

static ANY: AtomicBool = AtomicBool::new(false);
static UNREPORTED: Mutex<Vec<Unreported>> = Mutex::new(Vec::new());
static PUBLISH: OnceLock<fn(&str)> = OnceLock::new();

fn lock() -> MutexGuard<'static, Vec<Unreported>> {
    UNREPORTED.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The failures of this process that somebody has yet to hear of.
#[derive(Debug)]
pub struct Refusals;

impl Refusals {
    /// Has `publish` keep the cause of each refused HIP call for its thread to ask for.
    pub fn publish_by(publish: fn(&str)) {
        PUBLISH.get_or_init(|| publish);
    }

    /// Keeps each thread's first failure, since later ones tend to follow from it.
    pub fn add(what: &str, cause: &str) {
        let mut all = lock();
        let thread = thread::with(Thread::number);
        match all.iter_mut().find(|earlier| earlier.thread == thread) {
            Some(earlier) => earlier.told.clear(),
            None => {
                let message = format!("{what}: {cause}");
                complain(&message);
                all.push(Unreported { message, thread, told: Vec::new() });
            }
        }
        ANY.store(true, Ordering::Release);
    }

    /// This thread knows of its failures.
    pub fn clear() {
        let mut all = lock();
        let thread = thread::with(Thread::number);
        all.retain(|failure| failure.thread != thread);
        ANY.store(!all.is_empty(), Ordering::Release);
    }

    /// A failure that this thread has yet to hear of, and now has.
    pub fn take_news() -> Option<String> {
        if !ANY.load(Ordering::Acquire) {
            return None;
        }
        let mut all = lock();
        let thread = thread::with(Thread::number);
        let news = all.iter_mut().find(|failure| !failure.told.contains(&thread))?;
        news.told.push(thread);
        let message = news.message.clone();
        let is_own = news.thread == thread;
        drop(all);
        if is_own {
            Self::clear();
        }
        Some(message)
    }
}

/// Fails a HIP call without the runtime, so that `hipGetLastError` tells of it all the same.
pub fn fail(status: Status) -> Status {
    thread::with(|thread| thread.refusal.set(Some(status)));
    status
}

/// Fails the HIP call `name`, because of `cause`.
pub fn refuse_with(name: &str, cause: &str, status: Status) -> Status {
    if let Some(publish) = PUBLISH.get() {
        publish(cause);
    }
    Refusals::add(&format!("{name} was refused"), cause);
    fail(status)
}

/// Fails the HIP call `name`, which the engine could not make ready for.
#[cold]
pub fn refuse(name: &str, error: &Error) -> Status {
    refuse_with(name, &error.to_string(), status_of(error))
}

/// What a HIP call returns for an error of the engine's.
pub fn status_of(error: &Error) -> Status {
    match error {
        Error::Device(error) => error.status().unwrap_or(Status::UNKNOWN),
        _ => Status::ILLEGAL_STATE,
    }
}
