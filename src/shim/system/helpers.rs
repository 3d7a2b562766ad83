//! Threads that help with one job at a time.
//!
//! A caller never waits for a helper that has not joined in. A HIP call may be made under the loader's lock, from a
//! library's constructor, and a Rust thread cannot start without that lock; nor do helpers survive a `fork`. For the
//! first reason they are bare POSIX threads.

use std::ffi::c_void;
use std::mem::{self, MaybeUninit};
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::{ptr, thread};

/// More than this add no memory bandwidth on a socket.
const MOST_THREADS: usize = 8;

type Job = &'static (dyn Fn() + Sync);

struct Board {
    job: Option<Job>,
    /// How many more helpers may join in, and how many are at work.
    wanted: usize,
    working: usize,
}

static BOARD: Mutex<Board> = Mutex::new(Board { job: None, wanted: 0, working: 0 });
static POSTED: Condvar = Condvar::new();
static LEFT: Condvar = Condvar::new();

fn board() -> MutexGuard<'static, Board> {
    BOARD.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Runs `job` on this thread, and meanwhile on up to `helpers` others. It must not panic.
pub fn together(helpers: usize, job: &(dyn Fn() + Sync)) {
    static OWNER: AtomicU32 = AtomicU32::new(0);
    let process = std::process::id();
    match OWNER.compare_exchange(0, process, Ordering::Relaxed, Ordering::Relaxed) {
        Ok(_) => start(),
        Err(owner) if owner != process => return job(),
        Err(_) => {}
    }
    let mut posted = board();
    if posted.job.is_some() {
        drop(posted);
        return job();
    }
    // SAFETY: the job is taken off the board, and no helper is at it, before this returns.
    (posted.job, posted.wanted) = (Some(unsafe { mem::transmute::<&(dyn Fn() + Sync), Job>(job) }), helpers);
    drop(posted);
    (0..helpers.min(MOST_THREADS)).for_each(|_| POSTED.notify_one());
    job();
    let mut posted = board();
    posted.wanted = 0;
    LEFT.wait_while(posted, |board| board.working > 0).unwrap_or_else(PoisonError::into_inner).job = None;
}

extern "C" fn help(_: *mut c_void) -> *mut c_void {
    loop {
        let mut posted = POSTED.wait_while(board(), |board| board.wanted == 0).unwrap_or_else(PoisonError::into_inner);
        (posted.wanted, posted.working) = (posted.wanted - 1, posted.working + 1);
        let job = posted.job;
        drop(posted);
        job.iter().for_each(|job| job());
        let mut posted = board();
        // Once one has come back, nothing is left for another to do.
        (posted.wanted, posted.working) = (0, posted.working - 1);
        LEFT.notify_one();
    }
}

/// Starts the threads with signals blocked, so that none meant for the program lands on them.
fn start() {
    let count = thread::available_parallelism().map_or(1, |cores| cores.get().min(MOST_THREADS)) - 1;
    let (mut all, mut old, mut thread) = (MaybeUninit::uninit(), MaybeUninit::uninit(), MaybeUninit::uninit());
    // SAFETY: each value is filled before it is read. Faults stay deliverable, for programs that handle them.
    unsafe {
        libc::sigfillset(all.as_mut_ptr());
        libc::sigdelset(all.as_mut_ptr(), libc::SIGSEGV);
        libc::sigdelset(all.as_mut_ptr(), libc::SIGBUS);
        libc::pthread_sigmask(libc::SIG_BLOCK, all.as_ptr(), old.as_mut_ptr());
        for _ in 0..count {
            if libc::pthread_create(thread.as_mut_ptr(), ptr::null(), help, ptr::null_mut()) == 0 {
                libc::pthread_setname_np(thread.assume_init(), c"hipskip-compare".as_ptr());
                libc::pthread_detach(thread.assume_init());
            }
        }
        libc::pthread_sigmask(libc::SIG_SETMASK, old.as_ptr(), ptr::null_mut());
    }
}
