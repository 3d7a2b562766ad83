//! Threads that share the jobs of one caller at a time.
//!
//! A caller never waits for a helper that has not joined in. A HIP call may be made under the loader's lock, from a
//! library's constructor, and a Rust thread cannot start without that lock; nor do helpers survive a `fork`. For the
//! first reason they are bare POSIX threads.

use std::ffi::c_void;
use std::mem::{self, MaybeUninit};
use std::sync::atomic::{AtomicU32, AtomicU64, AtomicUsize, Ordering};
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};
use std::{hint, process, ptr, thread};

/// A busy machine gives a thread that yields its core back only milliseconds later, so a short wait keeps it.
const LONGEST_SPIN: Duration = Duration::from_micros(300);

type Job = &'static (dyn Fn() + Sync);

struct Board {
    /// The number of the team that has the helpers, if one does.
    team: Option<u64>,
    teams_formed: u64,
    job: Option<Job>,
    /// How many more helpers may join the team.
    wanted: usize,
    started: usize,
}

static BOARD: Mutex<Board> = Mutex::new(Board { team: None, teams_formed: 0, job: None, wanted: 0, started: 0 });
static WANTED: Condvar = Condvar::new();
/// Rises, under the board's lock, when a job is posted or a team ends.
static NOTICES: AtomicU64 = AtomicU64::new(0);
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

/// This thread and its helpers. They stay awake until it is dropped, since waking one takes as long as hashing megabytes.
#[derive(Debug)]
pub struct Team {
    helpers: usize,
}

impl Team {
    /// Wakes helpers to make up `threads`, unless another team has them.
    pub fn of(threads: usize) -> Self {
        let helpers = threads.saturating_sub(1);
        if helpers == 0 || !is_own_process() {
            return Self { helpers: 0 };
        }
        let mut board = board();
        if board.team.is_some() {
            return Self { helpers: 0 };
        }
        board.teams_formed += 1;
        board.team = Some(board.teams_formed);
        board.wanted = helpers;
        let missing = helpers.saturating_sub(board.started);
        board.started += missing;
        drop(board);
        for _ in 0..missing {
            start_helper();
        }
        for _ in 0..helpers {
            WANTED.notify_one();
        }
        Self { helpers }
    }

    pub(super) fn threads(&self) -> usize {
        self.helpers + 1
    }

    /// Runs `job` on this thread, and at most once on each helper that is in time for it. It must not panic.
    pub(super) fn run(&mut self, job: &(dyn Fn() + Sync)) {
        if self.helpers == 0 {
            return job();
        }
        let mut posted = board();
        // SAFETY: the job is taken off the board, and no helper is at it, before this returns.
        posted.job = Some(unsafe { mem::transmute::<&(dyn Fn() + Sync), Job>(job) });
        NOTICES.fetch_add(1, Ordering::Relaxed);
        drop(posted);

        job();

        board().job = None;
        // The helpers are within microseconds of the end, which is less than it takes to sleep and be woken.
        let start = Instant::now();
        while WORKING.load(Ordering::Acquire) > 0 {
            pause(start.elapsed());
        }
    }
}

impl Drop for Team {
    fn drop(&mut self) {
        if self.helpers > 0 {
            let mut board = board();
            board.team = None;
            board.wanted = 0;
            NOTICES.fetch_add(1, Ordering::Relaxed);
        }
    }
}

/// Comes between two looks of a thread that has polled for `waited`.
pub fn pause(waited: Duration) {
    if waited < LONGEST_SPIN { hint::spin_loop() } else { thread::yield_now() }
}

extern "C" fn help(_: *mut c_void) -> *mut c_void {
    loop {
        let mut board = WANTED.wait_while(board(), |board| board.wanted == 0).unwrap_or_else(PoisonError::into_inner);
        board.wanted -= 1;
        let team = board.team;
        while board.team == team {
            board = work_until_notice(board);
        }
    }
}

/// Joins in the posted job, if there is one, and comes back when the board has changed.
fn work_until_notice(posted: MutexGuard<'static, Board>) -> MutexGuard<'static, Board> {
    let seen = NOTICES.load(Ordering::Relaxed);
    if let Some(job) = posted.job {
        WORKING.fetch_add(1, Ordering::Relaxed);
        drop(posted);
        job();
        WORKING.fetch_sub(1, Ordering::Release);
    } else {
        drop(posted);
    }
    while NOTICES.load(Ordering::Relaxed) == seen {
        // On a busy machine this may be the core that the caller needs.
        thread::yield_now();
    }
    board()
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

#[cfg(test)]
mod tests {
    use std::sync::Barrier;

    use super::*;

    /// Other tests may have the helpers for a moment.
    fn full_team(threads: usize) -> Team {
        std::iter::repeat_with(|| Team::of(threads)).find(|team| team.threads() == threads).unwrap()
    }

    #[test]
    fn every_helper_joins_each_job_once() {
        for threads in [3, 2, 4] {
            let mut team = full_team(threads);
            for _ in 0..50 {
                let all_have_joined = Barrier::new(threads);
                let finished = AtomicUsize::new(0);
                team.run(&|| {
                    all_have_joined.wait();
                    finished.fetch_add(1, Ordering::Relaxed);
                });
                assert_eq!(finished.into_inner(), threads);
            }
        }
    }

    #[test]
    fn a_second_team_works_alone() {
        let _first = full_team(2);
        let mut second = Team::of(2);
        let runs = AtomicUsize::new(0);
        second.run(&|| _ = runs.fetch_add(1, Ordering::Relaxed));
        assert_eq!(second.threads(), 1);
        assert_eq!(runs.into_inner(), 1);
    }
}
