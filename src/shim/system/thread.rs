//! What the shim keeps for each thread. Nothing here has a destructor, so it works in exit handlers.

use std::cell::Cell;
use std::sync::atomic::{AtomicU32, Ordering};

use crate::engine::Queue;
use crate::hip::Status;
use crate::plan::DeviceId;

/// How many streams a thread finds without a lock.
pub const RECENT_QUEUES: usize = 16;

pub struct Thread {
    /// The thread is inside the shim, so a HIP call that arrives now is the shim's or the runtime's own.
    pub inside: Cell<bool>,
    /// The current device, if it is known.
    pub device: Cell<Option<DeviceId>>,
    /// An error that the shim returned without asking the runtime, for `hipGetLastError`.
    pub refusal: Cell<Option<Status>>,
    /// An error that the program had yet to read when a call of the engine's replaced it. Any other is newer.
    pub displaced_error: Cell<Option<Status>>,
    /// The queues of the streams that it has used, by a hash of their handles. Each may have passed to another stream.
    pub queues: [Cell<Option<&'static Queue>>; RECENT_QUEUES],
    number: Cell<u32>,
}

thread_local! {
    static THREAD: Thread = const {
        Thread {
            inside: Cell::new(false),
            device: Cell::new(None),
            refusal: Cell::new(None),
            displaced_error: Cell::new(None),
            queues: [const { Cell::new(None) }; RECENT_QUEUES],
            number: Cell::new(0),
        }
    };
}

#[inline(always)]
pub fn with<T>(action: impl FnOnce(&Thread) -> T) -> T {
    // SAFETY: the state has no destructor, so it lasts as long as its thread. The address is taken apart from `action`,
    // so that this is inlined whole.
    action(unsafe { &*THREAD.with(std::ptr::from_ref) })
}

impl Thread {
    /// A number that no other thread has had.
    #[inline]
    pub fn number(&self) -> u32 {
        static LAST: AtomicU32 = AtomicU32::new(0);
        if self.number.get() == 0 {
            self.number.set(LAST.fetch_add(1, Ordering::Relaxed) + 1);
        }
        self.number.get()
    }
}

/// A number that no other live thread has, and that a thread which takes over from a finished one tends to inherit.
pub fn seat() -> u64 {
    // SAFETY: it has no preconditions.
    unsafe { libc::pthread_self() }
}

/// While it lives, this thread's HIP calls go straight to the runtime.
#[derive(Debug)]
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
