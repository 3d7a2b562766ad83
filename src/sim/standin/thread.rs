//! What HIP keeps for each thread.

use std::cell::RefCell;
use std::mem::ManuallyDrop;

use super::launch::Configuration;
use super::process;
use crate::hip::flags::CAPTURE_MODE_GLOBAL;
use crate::hip::{GraphNode, Status, Stream};
use crate::sim::machine::Prediction;

pub struct Thread {
    pub device: u32,
    /// What `hipGetLastError` returns.
    pub last_error: Status,
    /// What the latest call returned.
    pub last_status: Status,
    pub capture_mode: u32,
    pub in_callback: bool,
    pub prediction: Option<Prediction>,
    /// A stack, because the arguments of one launch may make another.
    pub configurations: Vec<Configuration>,
    /// The per-thread stream of each device that has needed one.
    pub streams: Vec<(u32, Stream)>,
    /// The devices of the contexts under the current one.
    pub contexts: Vec<u32>,
    /// What `hipStreamGetCaptureInfo_v2` last pointed to.
    pub capture_nodes: Vec<GraphNode>,
}

const FRESH: Thread = Thread {
    device: 0,
    last_error: Status::SUCCESS,
    last_status: Status::SUCCESS,
    capture_mode: CAPTURE_MODE_GLOBAL,
    in_callback: false,
    prediction: None,
    configurations: Vec::new(),
    streams: Vec::new(),
    contexts: Vec::new(),
    capture_nodes: Vec::new(),
};

/// Empties the thread's state when the thread ends. The state itself has no destructor, because the destructors of
/// the program's own objects call HIP later than that.
struct Cleaner;

impl Drop for Cleaner {
    fn drop(&mut self) {
        let ended = with(|thread| std::mem::replace(thread, Thread { device: thread.device, ..FRESH }));
        for (sim, (_, stream)) in process::started().into_iter().cycle().zip(ended.streams) {
            // A reset may have destroyed it already.
            let _ = sim.runtime.destroy_stream(stream);
        }
    }
}

thread_local! {
    static THREAD: RefCell<ManuallyDrop<Thread>> = const { RefCell::new(ManuallyDrop::new(FRESH)) };
    static CLEANER: Cleaner = const { Cleaner };
}

/// Has the calling thread's state emptied when it ends. The first time this takes the loader's lock, so it comes
/// before any lock of the simulator's. While the thread is ending it fails, harmlessly.
pub fn enlist() {
    let _ = CLEANER.try_with(|_| ());
}

/// Uses the calling thread's state. `body` must not do so again.
pub fn with<T>(body: impl FnOnce(&mut Thread) -> T) -> T {
    THREAD.with_borrow_mut(|thread| body(thread))
}

/// The calling thread's current device.
pub fn device() -> u32 {
    with(|thread| thread.device)
}
