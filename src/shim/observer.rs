//! Lets the C API's mirrored buffers see the program's work. Until one is made, it costs one load a call.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

use rustc_hash::FxHashSet;

use crate::analysis::Launch;
use crate::code::CodeObject;
use crate::hip::{Status, Stream};
use crate::launch::ForeignKernel;
use crate::plan::Use;

/// Is told of all that may touch device memory, in every mode. Its own HIP calls are not seen.
pub trait Observer: Sync {
    /// Wraps a call that queues `work`, unless that is captured. It may refuse by not calling `forward`.
    fn work(&self, work: &Work<'_>, forward: &mut dyn FnMut() -> Status) -> Status;

    /// `true` comes before each capture and before the first graph, and `false` when none is left.
    fn graphs(&self, active: bool);

    /// From now on some work may go unseen.
    fn unseen(&self, reason: &str);

    /// The program has been given the error of a refusal as its last error, on this thread.
    fn refusal_reported(&self) {}

    /// Comes before the call that destroys a stream.
    fn stream_destroyed(&self, stream: Stream);

    /// Comes before the call that resets the current device.
    fn device_reset(&self);
}

/// One call's work.
#[derive(Debug)]
pub struct Work<'a> {
    /// The HIP function.
    pub name: &'a str,
    /// Its stream, with that of a `_spt` function as [`Stream::PER_THREAD`]; `None` if it is not known.
    pub stream: Option<Stream>,
    /// What it does.
    pub does: Does<'a>,
}

/// What some work does.
#[derive(Debug)]
pub enum Does<'a> {
    /// It runs a kernel.
    Launch {
        /// A place for the observer's own view of the kernel, which goes when the kernel does.
        slot: &'a OnceLock<ForeignKernel>,
        /// The kernel's code object.
        object: &'a CodeObject,
        /// Its index there.
        kernel: usize,
        /// The arguments and the shape.
        launch: Launch<'a>,
    },
    /// It copies or fills these addresses, of device or host.
    Ranges(&'a [(Range<u64>, Use)]),
    /// Anything.
    Unknown,
}

/// What an observer that comes late has to be told.
#[derive(Default)]
struct Standing {
    /// The live graphs, executable graphs and capturing streams, and the calls that may be making one.
    recordings: FxHashSet<u64>,
    calls: usize,
    unseen: Option<String>,
}

static OBSERVER: OnceLock<&'static dyn Observer> = OnceLock::new();
static RECORDING: AtomicBool = AtomicBool::new(false);

/// Whether any capture or graph exists.
pub fn is_recording() -> bool {
    RECORDING.load(Ordering::Acquire)
}

fn standing() -> MutexGuard<'static, Option<Standing>> {
    static STANDING: Mutex<Option<Standing>> = Mutex::new(None);
    STANDING.lock().unwrap_or_else(PoisonError::into_inner)
}

#[inline]
pub fn get() -> Option<&'static dyn Observer> {
    OBSERVER.get().copied()
}

pub fn install(observer: &'static dyn Observer) {
    let mut standing = standing();
    let standing = standing.get_or_insert_default();
    if OBSERVER.set(observer).is_ok() {
        if is_recording() {
            observer.graphs(true);
        }
        standing.unseen.iter().for_each(|reason| observer.unseen(reason));
    }
}

pub fn unseen(reason: &str) {
    let mut standing = standing();
    let unseen = &mut standing.get_or_insert_default().unseen;
    if unseen.is_none() {
        *unseen = Some(reason.into());
        get().iter().for_each(|observer| observer.unseen(reason));
    }
}

/// Tells the observer if that changes whether anything is recording, and `always` if asked.
fn change(always: bool, change: impl FnOnce(&mut Standing)) {
    let mut standing = standing();
    let standing = standing.get_or_insert_default();
    change(standing);
    let active = standing.calls > 0 || !standing.recordings.is_empty();
    if RECORDING.swap(active, Ordering::AcqRel) != active || always {
        get().iter().for_each(|observer| observer.graphs(active));
    }
}

/// The handles of recordings that a call made and ended.
#[derive(Debug, Default)]
pub struct Recorded {
    pub made: Option<u64>,
    pub ended: Option<u64>,
}

/// Wraps a call that makes or ends a capture or a graph.
pub fn recording(begins_capture: bool, call: impl FnOnce() -> (Status, Recorded)) -> Status {
    change(begins_capture, |standing| standing.calls += 1);
    let (status, recorded) = call();
    change(false, |standing| {
        standing.calls -= 1;
        standing.recordings.extend(recorded.made);
        recorded.ended.iter().for_each(|handle| _ = standing.recordings.remove(handle));
    });
    status
}

/// Comes before a graph is destroyed, since another thread may be given its handle at once.
pub fn destroying(handle: u64, call: impl FnOnce() -> Status) -> Status {
    let mut known = false;
    change(false, |standing| {
        known = standing.recordings.remove(&handle);
        standing.calls += usize::from(known);
    });
    let status = call();
    change(false, |standing| {
        standing.calls -= usize::from(known);
        standing.recordings.extend((known && status != Status::SUCCESS).then_some(handle));
    });
    status
}
