//! A device for tests. It notes every call, misbehaves as it is told to, and knows what has not been given back.

use std::ffi::CStr;
use std::ops::Range;
use std::ptr::NonNull;
use std::sync::{Arc, Mutex};

use super::device::{Device, Dispatch, Located, Rows, Traffic};
use super::error::{Error, Result};
use crate::code::{CodeObject, Target};
use crate::hip::{Event, Function, Module, Status, Stream};

/// How a call fails.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Failure {
    /// One call fails.
    Once,
    /// One call reports that the device was reset. Later ones succeed, which nothing should rely on.
    Reset,
}

/// What a probe has seen, and how it is to misbehave.
#[derive(Debug, Default)]
pub struct Log {
    /// The calls, in order.
    pub calls: Vec<&'static str>,
    /// The index of the call to fail, and how.
    pub fail: Option<(usize, Failure)>,
    /// Resources made, less attempts to release one.
    pub live: i64,
    /// No work seems to finish.
    pub is_stuck: bool,
    /// Launches succeed, and run nothing.
    pub drops_launches: bool,
    /// The target that it claims in place of its own.
    pub target: Option<Target>,
}

/// A device around another.
#[derive(Debug)]
pub struct Probe {
    inner: Arc<dyn Device>,
    /// Its state.
    pub log: Mutex<Log>,
}

impl Probe {
    /// A probe that behaves.
    pub fn new(inner: Arc<dyn Device>) -> Arc<Self> {
        Arc::new(Self { inner, log: Mutex::default() })
    }

    /// The calls since the last time.
    pub fn take_calls(&self) -> Vec<&'static str> {
        std::mem::take(&mut self.log.lock().unwrap().calls)
    }

    fn call<T>(&self, call: &'static str, live: i64, run: impl FnOnce() -> Result<T>) -> Result<T> {
        let mut log = self.log.lock().unwrap();
        let failure = log.fail.filter(|(index, _)| *index == log.calls.len());
        log.calls.push(call);
        log.live += if failure.is_some() { live.min(0) } else { live };
        drop(log);
        let detail = "injected".to_owned();
        match failure {
            Some((_, Failure::Once)) => Err(Error::Call { call, status: Status::OUT_OF_MEMORY, detail }),
            Some((_, Failure::Reset)) => Err(Error::Lost { status: Status::LAUNCH_FAILURE, detail }),
            None => run(),
        }
    }
}

macro_rules! forward {
    ($($live:literal $([$unsafety:tt])? fn $name:ident($($argument:ident: $type:ty),*) -> $result:ty;)*) => {$(
        $($unsafety)? fn $name(&self, $($argument: $type),*) -> Result<$result> {
            // SAFETY: the caller's promise holds for the inner device.
            self.call(stringify!($name), $live, || $($unsafety)? { self.inner.$name($($argument),*) })
        }
    )*};
}

// SAFETY: every call that succeeds is the inner device's, or does nothing.
unsafe impl Device for Probe {
    fn name(&self) -> &str {
        self.inner.name()
    }

    fn target(&self) -> Target {
        self.log.lock().unwrap().target.unwrap_or(self.inner.target())
    }

    fn traffic(&self) -> Traffic {
        self.inner.traffic()
    }

    fn checks_predictions(&self) -> bool {
        self.inner.checks_predictions()
    }

    fn states_costs(&self) -> bool {
        self.inner.states_costs()
    }

    fn locate(&self, address: u64) -> Option<Located> {
        self.inner.locate(address)
    }

    unsafe fn is_done(&self, event: Event) -> Result<bool> {
        let is_stuck = self.log.lock().unwrap().is_stuck;
        // SAFETY: the caller's promise holds for the inner device.
        self.call("is_done", 0, || Ok(!is_stuck && unsafe { self.inner.is_done(event) }?))
    }

    unsafe fn launch(&self, dispatch: &Dispatch<'_>) -> Result<()> {
        let is_dropped = self.log.lock().unwrap().drops_launches;
        // SAFETY: the caller's promise holds for the inner device.
        self.call("launch", 0, || if is_dropped { Ok(()) } else { unsafe { self.inner.launch(dispatch) } })
    }

    forward! {
        1 fn allocate(size: u64) -> u64;
        -1 [unsafe] fn free(address: u64) -> ();
        1 fn allocate_host(size: u64) -> NonNull<u8>;
        -1 [unsafe] fn free_host(memory: NonNull<u8>) -> ();
        1 [unsafe] fn pin(memory: NonNull<u8>, size: u64) -> ();
        -1 [unsafe] fn unpin(memory: NonNull<u8>) -> ();
        0 [unsafe] fn upload(stream: Stream, to: u64, from: *const u8, rows: Rows) -> ();
        0 [unsafe] fn download(stream: Stream, to: *mut u8, from: u64, rows: Rows) -> ();
        0 [unsafe] fn copy_on_device(stream: Stream, to: u64, from: u64, size: u64) -> ();
        0 [unsafe] fn fill_zero(stream: Stream, address: u64, size: u64) -> ();
        1 fn create_stream() -> Stream;
        -1 [unsafe] fn destroy_stream(stream: Stream) -> ();
        1 fn create_event() -> Event;
        1 fn create_timed_event() -> Event;
        0 [unsafe] fn milliseconds(start: Event, stop: Event) -> f32;
        -1 [unsafe] fn destroy_event(event: Event) -> ();
        0 [unsafe] fn record(event: Event, stream: Stream) -> ();
        0 [unsafe] fn follow(stream: Stream, event: Event) -> ();
        0 [unsafe] fn wait(event: Event) -> ();
        0 fn wait_all() -> ();
        1 [unsafe] fn load(object: &CodeObject) -> Module;
        -1 [unsafe] fn unload(module: Module) -> ();
        0 [unsafe] fn function(module: Module, name: &CStr) -> Function;
        0 [unsafe] fn variable(module: Module, name: &CStr) -> Range<u64>;
    }
}
