//! Threads that help with one job at a time.
//!
//! A caller never waits for a helper that has not joined in. A HIP call may be made under the loader's lock, from a
//! library's constructor, and a Rust thread cannot start without that lock; nor do helpers survive a `fork`. For the
//! first reason they are bare POSIX threads.

use std::ffi::c_void;
use std::mem::{self, MaybeUninit};
use std::sync::atomic::{AtomicU32, AtomicUsize, Ordering};
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};
use std::{hint, process, ptr, thread};

/// A busy machine gives a thread that yields its core back only milliseconds later, so a short wait keeps it.
const LONGEST_SPIN: Duration = Duration::from_micros(300);

type Job = &'static (dyn Fn() + Sync);

struct Board {
    job: Option<Job>,
    /// How many more helpers may join in.
    wanted: usize,
    started: usize,
}

static BOARD: Mutex<Board> = Mutex::new(Board { job: None, wanted: 0, started: 0 });
static POSTED: Condvar = Condvar::new();
/// How many helpers are at the job. It rises only under the board's lock.
static WORKING: AtomicUsize = AtomicUsize::new(0);

fn board() -> MutexGuard<'static, Board> {
    BOARD.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Whether the helpers, and the state of the board's lock, are this process's and not its parent's.
fn is_own_process() -> bool {
    static OWNER: AtomicU32 = AtomicU32::new(0);
    let process = process::id();
    match OWNER.compare_exchange(0, process, Ordering::Relaxed, Ordering::Relaxed) {
        Ok(_) => true,
        Err(owner) => owner == process,
    }
}

/// Runs `job` on this thread, and meanwhile on up to `helpers` others. It must not panic.
pub fn together(helpers: usize, job: &(dyn Fn() + Sync)) {
    if helpers == 0 || !is_own_process() {
        return job();
    }
    let mut posted = board();
    if posted.job.is_some() {
        drop(posted);
        return job();
    }
    // SAFETY: the job is taken off the board, and no helper is at it, before this returns.
    posted.job = Some(unsafe { mem::transmute::<&(dyn Fn() + Sync), Job>(job) });
    posted.wanted = helpers;
    let missing = helpers.saturating_sub(posted.started);
    posted.started += missing;
    drop(posted);
    for _ in 0..missing {
        start_helper();
    }
    for _ in 0..helpers {
        POSTED.notify_one();
    }

    job();

    board().wanted = 0;
    // The helpers are within microseconds of the end, which is less than it takes to sleep and be woken.
    let start = Instant::now();
    while WORKING.load(Ordering::Acquire) > 0 {
        pause(start.elapsed());
    }
    board().job = None;
}

/// Comes between two looks of a thread that has polled for `waited`.
pub fn pause(waited: Duration) {
    if waited < LONGEST_SPIN { hint::spin_loop() } else { thread::yield_now() }
}

extern "C" fn help(_: *mut c_void) -> *mut c_void {
    loop {
        let mut posted = POSTED.wait_while(board(), |board| board.wanted == 0).unwrap_or_else(PoisonError::into_inner);
        posted.wanted -= 1;
        WORKING.fetch_add(1, Ordering::Relaxed);
        let job = posted.job;
        drop(posted);
        if let Some(job) = job {
            job();
        }
        // Once one has come back, nothing is left for another to do.
        board().wanted = 0;
        WORKING.fetch_sub(1, Ordering::Release);
    }
}

/// Starts a thread with signals blocked, so that none meant for the program lands on it. If that fails, the others do
/// its share.
fn start_helper() {
    let mut blocked = MaybeUninit::uninit();
    let mut previous = MaybeUninit::uninit();
    let mut thread = MaybeUninit::uninit();
    // SAFETY: each value is filled before it is read. Faults stay deliverable, for programs that handle them.
    unsafe {
        libc::sigfillset(blocked.as_mut_ptr());
        libc::sigdelset(blocked.as_mut_ptr(), libc::SIGSEGV);
        libc::sigdelset(blocked.as_mut_ptr(), libc::SIGBUS);
        libc::pthread_sigmask(libc::SIG_BLOCK, blocked.as_ptr(), previous.as_mut_ptr());
        if libc::pthread_create(thread.as_mut_ptr(), ptr::null(), help, ptr::null_mut()) == 0 {
            libc::pthread_setname_np(thread.assume_init(), c"hipskip-digest".as_ptr());
            libc::pthread_detach(thread.assume_init());
        }
        libc::pthread_sigmask(libc::SIG_SETMASK, previous.as_ptr(), ptr::null_mut());
    }
}
