//! Running work that nobody waits for, where a program would otherwise hang.
//!
//! A program may poll with queries, spin on pinned memory, wait for a callback, or have one kernel spin until another
//! has run. Each of these starts helper threads, which drain a stream each.

use std::sync::{Arc, MutexGuard, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use super::stream::Point;
use super::{Counters, Result, Runtime, State, Work};
use crate::hip::Status;

/// This many queries in a row count as a wait.
pub(super) const POLLS: u32 = 8;
/// How long that query stays. The work may be waiting for the polling thread, so it cannot stay for ever.
const LONGEST_POLL: Duration = Duration::from_secs(2);
const SHORTEST_PAUSE: Duration = Duration::from_millis(1);
/// A queued callback halves the patience this many times, since waiting for one is common.
const CALLBACK_HURRY: u32 = 3;
const MOST_HURRY: u32 = 10;
const HELPER_STACK: usize = 8 << 20;

#[derive(Default)]
pub(super) struct Progress {
    /// Whether the host could notice work finishing without asking the runtime.
    pub host_can_watch: bool,
    /// Host threads inside a wait.
    pub waiting: u32,
    sleepers: u32,
    watched: bool,
    /// How many times the patience is halved. It grows while a program goes on without ever waiting.
    hurry: u32,
    last_call: Option<Instant>,
}

impl Progress {
    pub fn note_submission(&mut self, work: &Work) {
        if matches!(work, Work::Callback(_)) {
            self.host_can_watch = true;
            self.hurry = self.hurry.max(CALLBACK_HURRY);
        }
    }

    pub fn note_wait(&mut self) {
        self.waiting = self.waiting.saturating_sub(1);
        self.hurry = 0;
        self.last_call = self.last_call.map(|_| Instant::now());
    }

    fn is_overdue(&self, patience: Duration) -> bool {
        self.last_call.is_some_and(|call| call.elapsed() >= patience / (1 << self.hurry))
    }
}

impl State {
    fn is_anything_running(&self) -> bool {
        self.devices.iter().flat_map(|device| &device.busy).any(|stream| self.streams[stream].running)
    }
}

/// Holds a runtime still across a `fork`.
#[allow(missing_debug_implementations, reason = "it is only a lock")]
pub struct Paused<'a>(MutexGuard<'a, State>);

impl Paused<'_> {
    /// Resumes in the child, where only this thread exists. Unfinished work and the counts so far are the parent's.
    pub fn resume_in_child(mut self) {
        let state = &mut *self.0;
        state.streams.values_mut().for_each(|queue| queue.abandon_work());
        state.devices.iter_mut().for_each(|device| (device.busy, device.unfollowed) = Default::default());
        state.progress = Progress { host_can_watch: state.progress.host_can_watch, ..Progress::default() };
        // Its thread is gone, and may have held its lock.
        std::mem::forget(state.callback_thread.take());
        (state.counters, state.violations) = (Counters::default(), Vec::new());
    }
}

impl Runtime {
    /// Blocks all other use until the result is dropped.
    pub fn pause(&self) -> Paused<'_> {
        Paused(self.lock())
    }

    /// Lets other threads run until some work ends.
    pub(super) fn sleep<'a>(&self, mut state: MutexGuard<'a, State>, limit: Option<Duration>) -> MutexGuard<'a, State> {
        state.progress.sleepers += 1;
        state = match limit {
            Some(limit) => self.0.progressed.wait_timeout(state, limit).unwrap_or_else(PoisonError::into_inner).0,
            None => self.0.progressed.wait(state).unwrap_or_else(PoisonError::into_inner),
        };
        state.progress.sleepers -= 1;
        state
    }

    pub(super) fn wake(&self, state: &State) {
        if state.progress.sleepers > 0 {
            self.0.progressed.notify_all();
        }
    }

    /// Answers a query.
    pub(super) fn poll<'a>(&'a self, mut state: MutexGuard<'a, State>, point: Point, device: u32) -> Result {
        if !state.is_reached(point) {
            let overdue = self.options().patience.is_some_and(|patience| state.progress.is_overdue(patience));
            let queue = state.streams.get_mut(&point.stream).expect("an unfinished stream exists");
            queue.polls += 1;
            if queue.polls >= POLLS || overdue || queue.helped {
                let starting = !queue.helped || !state.is_anything_running();
                let deadline = Instant::now() + if starting { LONGEST_POLL } else { SHORTEST_PAUSE };
                self.help(&mut state, point);
                while !state.is_reached(point)
                    && let Some(left) = deadline.checked_duration_since(Instant::now())
                {
                    state = self.sleep(state, Some(left));
                }
                // No thread starts while a library's constructor holds the loader's lock, so that one does the work.
                if starting && !state.is_anything_running() {
                    state = self.run_until(state, &[point]);
                }
            }
        }
        state.health(device)?;
        if state.is_reached(point) { Ok(()) } else { Err(Status::NOT_READY) }
    }

    /// Starts every stream that is standing still, for the sake of work that spins.
    pub(super) fn help_all(&self, state: &mut State) {
        let tails: Vec<Point> = (0..self.devices()).flat_map(|device| state.tails(device)).collect();
        for tail in tails {
            if !state.streams[&tail.stream].running {
                self.help(state, tail);
            }
        }
    }

    fn help(&self, state: &mut State, point: Point) {
        let Some(queue) = state.streams.get_mut(&point.stream).filter(|queue| !queue.helped) else { return };
        let runtime = self.clone();
        let helper = move || {
            let mut state = runtime.run_until(runtime.lock(), &[point]);
            state.streams.entry(point.stream).and_modify(|queue| queue.helped = false);
        };
        // If no thread can be had, the next query or the next real wait does the work.
        queue.helped =
            thread::Builder::new().name("hipskip-stream".into()).stack_size(HELPER_STACK).spawn(helper).is_ok();
    }

    /// Notes that the host has just submitted work, and has a thread watch for the host's silence if that matters.
    pub(super) fn watch(&self, state: &mut State) {
        let Some(patience) = self.options().patience else { return };
        state.progress.last_call = Some(Instant::now());
        if state.progress.host_can_watch && !state.progress.watched {
            let shared = Arc::downgrade(&self.0);
            let watcher = move || {
                while let Some(pause) = shared.upgrade().and_then(|shared| Self(shared).look_in(patience)) {
                    thread::sleep(pause);
                }
            };
            state.progress.watched = thread::Builder::new().name("hipskip-watch".into()).spawn(watcher).is_ok();
        }
    }

    /// One round of the watcher. Returns the time until the next, unless there is nothing left to watch.
    fn look_in(&self, patience: Duration) -> Option<Duration> {
        let mut state = self.lock();
        if state.devices.iter().all(|device| device.busy.is_empty()) {
            state.progress.watched = false;
            return None;
        }
        if state.progress.waiting > 0 {
            // Work that a wait has passed over stays queued, unless the wait drags on because it needs that work.
            if state.progress.last_call.is_some_and(|call| call.elapsed() >= 10 * patience) {
                self.help_all(&mut state);
            }
        } else if state.progress.is_overdue(patience) {
            self.help_all(&mut state);
            state.progress.hurry = (state.progress.hurry + 1).min(MOST_HURRY);
            state.progress.last_call = Some(Instant::now());
        }
        Some((patience / (2 << state.progress.hurry.max(CALLBACK_HURRY))).max(SHORTEST_PAUSE))
    }
}
