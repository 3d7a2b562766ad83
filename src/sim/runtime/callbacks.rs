//! The one thread that runs all callbacks, as in ROCm. A callback that blocks holds up those of every other stream.

use std::ffi::c_void;
use std::mem::MaybeUninit;
use std::panic::{self, AssertUnwindSafe};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};

use super::{Callback, Result, Runtime};
use crate::hip::Status;

/// The thread ends when this is dropped.
///
/// It is not one of the standard library's threads, and uses no channel: both need the dynamic loader's lock, which
/// the waiting thread holds if it is in a library's constructor.
pub(super) struct CallbackThread(Arc<Desk>);

#[derive(Default)]
struct Desk {
    turn: Mutex<Turn>,
    changed: Condvar,
}

#[derive(Default)]
enum Turn {
    #[default]
    Idle,
    Asked(Callback, Status),
    Running,
    Answered(Result),
    Closed,
}

impl Desk {
    /// Waits for a turn that `is_wanted`.
    fn await_turn(&self, is_wanted: impl Fn(&Turn) -> bool) -> MutexGuard<'_, Turn> {
        let turn = self.turn.lock().unwrap_or_else(PoisonError::into_inner);
        self.changed.wait_while(turn, |turn| !is_wanted(turn)).unwrap_or_else(PoisonError::into_inner)
    }

    /// Waits for a turn that `is_wanted`, and returns it in exchange for `next`.
    fn exchange(&self, is_wanted: impl Fn(&Turn) -> bool, next: Turn) -> Turn {
        let turn = std::mem::replace(&mut *self.await_turn(is_wanted), next);
        self.changed.notify_all();
        turn
    }
}

extern "C" fn serve(desk: *mut c_void) -> *mut c_void {
    // SAFETY: `CallbackThread::start` gave this thread a reference of its own.
    let desk = unsafe { Arc::from_raw(desk.cast_const().cast::<Desk>()) };
    let has_work = |turn: &Turn| matches!(turn, Turn::Asked(..) | Turn::Closed);
    while let Turn::Asked(callback, status) = desk.exchange(has_work, Turn::Running) {
        let called = panic::catch_unwind(AssertUnwindSafe(move || (callback.function)(status)));
        desk.exchange(|_| true, Turn::Answered(called.or(Err(Status::UNKNOWN))));
    }
    std::ptr::null_mut()
}

impl CallbackThread {
    fn start() -> Result<Self> {
        let desk = Arc::<Desk>::default();
        let shared = Arc::into_raw(desk.clone());
        let mut thread = MaybeUninit::uninit();
        // SAFETY: the reference goes to the thread, or is taken back if there is none. Success sets `thread`.
        unsafe {
            if libc::pthread_create(thread.as_mut_ptr(), std::ptr::null(), serve, shared.cast_mut().cast()) != 0 {
                drop(Arc::from_raw(shared));
                return Err(Status::OUT_OF_MEMORY);
            }
            libc::pthread_detach(thread.assume_init());
        }
        Ok(Self(desk))
    }

    fn run(&self, callback: Callback, status: Status) -> Result {
        self.0.exchange(|turn| matches!(turn, Turn::Idle), Turn::Asked(callback, status));
        match self.0.exchange(|turn| matches!(turn, Turn::Answered(_)), Turn::Idle) {
            Turn::Answered(result) => result,
            _ => unreachable!("it was awaited"),
        }
    }
}

impl Drop for CallbackThread {
    fn drop(&mut self) {
        self.0.exchange(|_| true, Turn::Closed);
    }
}

impl Runtime {
    /// Runs a callback on the callback thread, once that is free, and waits for it.
    pub(super) fn call_back(&self, callback: Callback, status: Status) -> Result {
        let mut state = self.lock();
        let thread = match &state.callback_thread {
            Some(thread) => thread.clone(),
            None => state.callback_thread.insert(Arc::new(CallbackThread::start()?)).clone(),
        };
        drop(state);
        thread.run(callback, status)
    }
}
