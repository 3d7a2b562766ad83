//! What the shim does around each kind of HIP call.

mod allocation;
pub mod behaviour;
mod binaries;
mod copy;
mod launch;
mod order;
mod other;
mod pooling;
mod routed;

use std::cell::Cell;
use std::ffi::c_void;
use std::time::Duration;

use self::behaviour::{Behaviour, Function};
pub use self::binaries::release_all;
use super::config::CONFIG;
use super::model::ledger::Caller;
use super::observer::{self, Does, Work};
use super::system::arguments::Arguments;
use super::system::{runtime, thread};
use super::{output, process};
use crate::hip::{Call, Status, Stream};

/// One call that the program made.
pub struct Invocation {
    pub function: &'static Function,
    pub args: Arguments,
    pub return_address: u64,
    /// Where it would have gone without the shim.
    pub target: *const c_void,
    /// What the runtime returned, once it has been called.
    pub result: Cell<Option<u64>>,
}

/// A result register as the status that most functions return in its lower half.
fn status(result: u64) -> Status {
    Status(result as i32)
}

impl Invocation {
    /// Makes the call as the program made it, and gives its result register.
    #[inline]
    pub fn forward_raw(&self) -> u64 {
        // SAFETY: they are the program's own arguments for this function.
        unsafe { self.forward_with(&self.args) }
    }

    /// # Safety
    /// `args` are valid for the function.
    #[inline]
    unsafe fn forward_with(&self, args: &Arguments) -> u64 {
        // SAFETY: the caller's promise.
        let result = unsafe { args.call(self.target) };
        self.result.set(Some(result));
        result
    }

    #[inline]
    fn forward(&self) -> Status {
        status(self.forward_raw())
    }

    /// The function, which only [`Behaviour::Unmodelled`] can be without.
    #[inline]
    fn call(&self) -> Call {
        self.function.call.expect("only known functions are modelled")
    }

    fn caller(&self) -> Caller {
        Caller { name: self.function.name, return_address: self.return_address }
    }

    fn has_stream(&self) -> bool {
        self.function.layout.stream.is_some()
    }

    /// The stream that it names, or else the default one.
    #[inline]
    fn stream(&self) -> Stream {
        let named = self.function.layout.stream.map_or(0, |index| self.args.word(index.into()));
        let stream = Stream(named as usize);
        if self.function.per_thread { stream.or_per_thread() } else { stream }
    }

    /// Runs `forward` inside the observer, if there is one and the work is not being captured.
    fn observed(&self, stream: Option<Stream>, does: Does<'_>, forward: &mut dyn FnMut() -> Status) -> Status {
        let Some(observer) = observer::get().filter(|_| !(observer::is_recording() && stream.is_some_and(is_captured)))
        else {
            return forward();
        };
        process::check_routes();
        let mut forwarded = false;
        let status = observer.work(&Work { name: self.function.name, stream, does }, &mut || {
            forwarded = true;
            forward()
        });
        if forwarded { status } else { refuse(status) }
    }
}

fn is_captured(stream: Stream) -> bool {
    let device = runtime::current_device();
    let mut state = process::lock();
    let stream = state.stream(stream, device);
    state.timeline.is_captured(stream)
}

/// Fails a call without the runtime, so that `hipGetLastError` tells of it all the same.
fn refuse(status: Status) -> Status {
    thread::with(|thread| thread.refusal.set(status.result().err()));
    status
}

/// When a call began, if there is a trace to put it in.
#[inline]
fn trace_start() -> Option<Duration> {
    CONFIG.trace.is_some().then(output::now)
}

/// Does all that the shim does for a call, and gives its result register.
#[inline]
pub fn handle(invocation: &Invocation) -> u64 {
    let behaviour = invocation.function.behaviour;
    let status = match behaviour {
        Behaviour::Inert | Behaviour::Unwatched | Behaviour::Lookup => return invocation.forward_raw(),
        Behaviour::Registration => return binaries::registration(invocation),
        Behaviour::Harmless => return other::harmless(invocation),
        Behaviour::LastError => other::last_error(invocation),
        Behaviour::Context => other::context(invocation),
        Behaviour::Launch => {
            process::start();
            launch::launch(invocation)
        }
        Behaviour::Copy => {
            process::start();
            copy::copy(invocation)
        }
        _ => traced(invocation),
    };
    status.0.cast_unsigned().into()
}

fn traced(invocation: &Invocation) -> Status {
    process::start();
    let start = trace_start();
    let status = match invocation.function.behaviour {
        Behaviour::Module => binaries::module(invocation),
        Behaviour::Write => other::write(invocation),
        Behaviour::Allocation => allocation::allocation(invocation),
        Behaviour::Export => allocation::export(invocation),
        Behaviour::Order => order::order(invocation),
        Behaviour::Recording => order::recording(invocation),
        _ => other::unmodelled(invocation),
    };
    // A loop that polls would drown the rest.
    if let Some(start) = start.filter(|_| status != Status::NOT_READY) {
        process::lock().trace(invocation.function.name, start, serde_json::json!({ "status": status.0 }));
    }
    status
}
