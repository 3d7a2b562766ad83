//! Threads and locks that are safe while the dynamic loader's lock is held.
//!
//! A kernel may run inside a library's constructor or destructor. The standard library's threads, and a contended
//! `parking_lot` lock, register a thread-local destructor, which waits for that lock; these never do.

use std::ffi::c_void;
use std::mem::MaybeUninit;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::{LockResult, PoisonError};

/// The guard of a lock. What these locks protect is valid even if a holder panicked.
pub(super) fn held<T>(guard: LockResult<T>) -> T {
    guard.unwrap_or_else(PoisonError::into_inner)
}

/// Calls `work` on this thread and on as many as `threads - 1` others, and returns what each call gave.
pub(super) fn on_threads<T: Send>(threads: usize, work: &(dyn Fn() -> T + Sync)) -> Vec<T> {
    extern "C" fn start(job: *mut c_void) -> *mut c_void {
        // SAFETY: `on_threads` passes a pointer to this type, and keeps it alive until the thread is joined.
        let job = unsafe { *job.cast::<&(dyn Fn() + Sync)>() };
        job();
        std::ptr::null_mut()
    }

    let results = std::sync::Mutex::new(Vec::with_capacity(threads));
    let job = || {
        let result = catch_unwind(AssertUnwindSafe(work));
        held(results.lock()).push(result);
    };
    let job: &(dyn Fn() + Sync) = &job;
    let mut others = Vec::with_capacity(threads);
    others.extend((1..threads).map_while(|_| {
        let (mut thread, argument) = (MaybeUninit::uninit(), (&raw const job).cast_mut().cast());
        // SAFETY: `job` outlives the thread, since nothing unwinds before the join. Success sets `thread`.
        unsafe {
            (libc::pthread_create(thread.as_mut_ptr(), std::ptr::null(), start, argument) == 0)
                .then(|| thread.assume_init())
        }
    }));
    job();
    for thread in others {
        // SAFETY: the thread was created above, and is joined once.
        unsafe { libc::pthread_join(thread, std::ptr::null_mut()) };
    }
    held(results.into_inner()).into_iter().map(|result| result.unwrap_or_else(|panic| resume_unwind(panic))).collect()
}
