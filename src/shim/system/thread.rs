//! What the shim keeps for each thread. Nothing here has a destructor, so it works in exit handlers.

use std::cell::Cell;
use std::sync::atomic::{AtomicU32, Ordering};

use crate::hip::Status;

pub struct Thread {
    /// The thread is inside the shim, so a HIP call that arrives now is the shim's or the runtime's own.
    pub inside: Cell<bool>,
    /// The current device, if it is known.
    pub device: Cell<Option<u32>>,
    /// An error that the shim returned without asking the runtime, for `hipGetLastError`.
    pub refusal: Cell<Option<Status>>,
    number: Cell<u32>,
}

thread_local! {
    static THREAD: Thread = const {
        Thread { inside: Cell::new(false), device: Cell::new(None), refusal: Cell::new(None), number: Cell::new(0) }
    };
}

#[inline]
pub fn with<T>(action: impl FnOnce(&Thread) -> T) -> T {
    THREAD.with(action)
}

/// A number that no other thread has had.
pub fn number() -> u32 {
    static LAST: AtomicU32 = AtomicU32::new(0);
    with(|thread| {
        if thread.number.get() == 0 {
            thread.number.set(LAST.fetch_add(1, Ordering::Relaxed) + 1);
        }
        thread.number.get()
    })
}

/// A number that no other live thread has, and that a thread which takes over from a finished one tends to inherit.
pub fn seat() -> u64 {
    // SAFETY: it has no preconditions.
    unsafe { libc::pthread_self() }
}

/// While it lives, this thread's HIP calls go straight to the runtime.
pub struct Inside {
    pub was_inside: bool,
}

impl Inside {
    #[inline]
    pub fn enter() -> Self {
        Self { was_inside: with(|thread| thread.inside.replace(true)) }
    }
}

impl Drop for Inside {
    #[inline]
    fn drop(&mut self) {
        with(|thread| thread.inside.set(self.was_inside));
    }
}
