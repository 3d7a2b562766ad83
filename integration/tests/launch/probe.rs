//! A device that notes every call, fails the one it is told to, and knows what has not been given back.

use std::ffi::CStr;
use std::ops::Range;
use std::ptr::NonNull;
use std::sync::{Arc, Mutex};

use hipskip::backend::{Device, Dispatch, Error, Located, Result, Rows, Traffic};
use hipskip::code::{CodeObject, Target};
use hipskip::hip::{Event, Function, Module, Status, Stream};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Failure {
    /// One call fails.
    Once,
    /// One call reports that the device was reset. Later ones succeed, which nothing should rely on.
    Reset,
}

#[derive(Debug, Default)]
pub struct Log {
    pub calls: Vec<&'static str>,
    /// The index of the call to fail, and how.
    pub fail: Option<(usize, Failure)>,
    /// Resources made, less attempts to release one.
    pub live: i64,
}

#[derive(Debug)]
pub struct Probe {
    inner: Arc<dyn Device>,
    pub log: Mutex<Log>,
}

impl Probe {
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

// SAFETY: every call that succeeds is the inner device's.
unsafe impl Device for Probe {
    fn name(&self) -> &str {
        self.inner.name()
    }

    fn target(&self) -> Target {
        self.inner.target()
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
        0 [unsafe] fn is_done(event: Event) -> bool;
        0 fn wait_all() -> ();
        1 [unsafe] fn load(object: &CodeObject) -> Module;
        -1 [unsafe] fn unload(module: Module) -> ();
        0 [unsafe] fn function(module: Module, name: &CStr) -> Function;
        0 [unsafe] fn variable(module: Module, name: &CStr) -> Range<u64>;
        0 [unsafe] fn launch(dispatch: &Dispatch<'_>) -> ();
    }
}
