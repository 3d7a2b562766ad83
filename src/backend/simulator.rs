//! The simulated GPU as a device.

use std::ffi::CStr;
use std::ops::Range;
use std::ptr::NonNull;

use parking_lot::RwLock;
use rustc_hash::FxHashMap;

use super::{Device, Dispatch, Error, Located, Result, Rows, Traffic};
use crate::code::{CodeObject, Target};
use crate::hip::{Event, Function, Module, Status, Stream};
use crate::isa::Backing;
use crate::sim::machine::{self, MemoryKind};
use crate::sim::runtime::{AllocationKind, Fill, Launch, Options, Place, Runtime, Shape, StreamInfo, Transfer, Work};

const DEVICE: u32 = 0;

/// A simulated GPU with memory of its own, which executes machine code. Fresh memory holds junk and queued work runs
/// as late as it may, so that a wrong skip gives a wrong answer.
#[derive(Debug)]
pub struct Simulator {
    runtime: Runtime,
    name: String,
    target: Target,
    checked: bool,
    code: RwLock<Code>,
}

#[derive(Debug, Default)]
struct Code {
    modules: FxHashMap<Module, (machine::Module, Vec<Function>)>,
    /// Each kernel, with the addresses of its module.
    kernels: FxHashMap<Function, (machine::Kernel, Range<u64>)>,
}

impl Simulator {
    /// A GPU of this target, such as `gfx942`.
    ///
    /// # Errors
    /// [`Error::Target`] if the simulator does not cover it.
    pub fn new(target: &str) -> Result<Self> {
        let target = target.parse::<Target>().map_err(|error| Error::Target(error.to_string()))?;
        let runtime = Runtime::new(Options { devices: 1, ..Options::new(&target.processor.to_string()) });
        let runtime = runtime.map_err(|error| Error::Target(error.to_string()))?;
        Ok(Self { runtime, name: format!("simulator ({target})"), target, checked: false, code: RwLock::default() })
    }

    /// Checks every access of every launch against what the planner relied on. A violation fails the next wait.
    #[must_use]
    pub fn checked(self) -> Self {
        Self { checked: true, ..self }
    }

    /// The runtime under it, with its counters and allocations. Its device is number 0.
    pub fn runtime(&self) -> &Runtime {
        &self.runtime
    }

    fn check<T>(&self, call: &'static str, result: Result<T, Status>) -> Result<T> {
        result.map_err(|status| match self.runtime.fault(DEVICE) {
            Some(fault) => Error::Lost { status, detail: fault.to_string() },
            None => Error::of_call(call, status, String::new()),
        })
    }

    fn after_wait(&self, result: Result<(), Status>) -> Result<()> {
        self.check("waiting", result)?;
        match self.checked.then(|| self.runtime.violations().into_iter().next()).flatten() {
            Some(violation) => Err(Error::Lost { status: Status::ILLEGAL_ADDRESS, detail: violation.to_string() }),
            None => Ok(()),
        }
    }

    fn real(&self, stream: Stream) -> Result<Stream> {
        if stream <= Stream::PER_THREAD { self.check("a stream", self.runtime.null_stream(DEVICE)) } else { Ok(stream) }
    }

    /// # Safety
    /// As for [`Device::upload`].
    unsafe fn copy(&self, stream: Stream, to: u64, from: u64, rows: Rows) -> Result<()> {
        let place = |address| Place { address, pitch: rows.pitch, slice_pitch: 0 };
        let transfer = Transfer::new(place(to), place(from), Shape { width: rows.width, height: rows.count, depth: 1 });
        // SAFETY: the caller's promise.
        let transfer = unsafe { transfer.with_pageable(self.runtime.memory()) };
        self.check("a copy", self.runtime.copy(self.real(stream)?, transfer, false))
    }
}

// SAFETY: the runtime's allocations are initialised and aligned to 256 bytes, and it checks each handle and address.
unsafe impl Device for Simulator {
    fn name(&self) -> &str {
        &self.name
    }

    fn target(&self) -> Target {
        self.target
    }

    fn traffic(&self) -> Traffic {
        let counters = self.runtime.counters();
        Traffic { h2d_bytes: counters.h2d_bytes, d2h_bytes: counters.d2h_bytes }
    }

    fn checks_predictions(&self) -> bool {
        self.checked
    }

    fn states_costs(&self) -> bool {
        true
    }

    fn allocate(&self, size: u64) -> Result<u64> {
        self.check("allocating device memory", self.runtime.allocate(DEVICE, size, AllocationKind::Device, 0))
    }

    unsafe fn free(&self, address: u64) -> Result<()> {
        self.check("freeing memory", self.runtime.free(address))
    }

    fn allocate_host(&self, size: u64) -> Result<NonNull<u8>> {
        let address = self.runtime.allocate(DEVICE, size, AllocationKind::Pinned, 0);
        let memory = address.and_then(|address| NonNull::new(address as *mut u8).ok_or(Status::OUT_OF_MEMORY));
        self.check("allocating pinned memory", memory)
    }

    unsafe fn free_host(&self, memory: NonNull<u8>) -> Result<()> {
        self.check("freeing memory", self.runtime.free(memory.as_ptr() as u64))
    }

    unsafe fn pin(&self, memory: NonNull<u8>, size: u64) -> Result<()> {
        let start = memory.as_ptr() as u64;
        // SAFETY: the caller keeps the memory until it unpins it.
        self.check("pinning memory", unsafe {
            self.runtime.map_host(DEVICE, start..start + size, AllocationKind::Registered, 0)
        })
    }

    unsafe fn unpin(&self, memory: NonNull<u8>) -> Result<()> {
        self.check("unpinning memory", self.runtime.free(memory.as_ptr() as u64))
    }

    fn locate(&self, address: u64) -> Option<Located> {
        let region = self.runtime.memory().find(address)?;
        let backing = match region.kind {
            MemoryKind::Device(_) | MemoryKind::CoarseHost => Backing::Coarse,
            MemoryKind::FineDevice(_) => Backing::FineDevice,
            MemoryKind::FineHost => Backing::FineRemote,
        };
        Some(Located { range: region.range(), backing })
    }

    unsafe fn upload(&self, stream: Stream, to: u64, from: *const u8, rows: Rows) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.copy(stream, to, from as u64, rows) }
    }

    unsafe fn download(&self, stream: Stream, to: *mut u8, from: u64, rows: Rows) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.copy(stream, to as u64, from, rows) }
    }

    unsafe fn copy_on_device(&self, stream: Stream, to: u64, from: u64, size: u64) -> Result<()> {
        // SAFETY: the trait's contract.
        unsafe { self.copy(stream, to, from, Rows::one(size)) }
    }

    unsafe fn fill_zero(&self, stream: Stream, address: u64, size: u64) -> Result<()> {
        self.check("a fill", self.runtime.fill(self.real(stream)?, Fill::bytes(address, size, 0), false))
    }

    fn create_stream(&self) -> Result<Stream> {
        let info = StreamInfo { device: DEVICE, blocking: false, priority: 0 };
        self.check("creating a stream", self.runtime.create_stream(info))
    }

    unsafe fn destroy_stream(&self, stream: Stream) -> Result<()> {
        self.check("destroying a stream", self.runtime.destroy_stream(stream))
    }

    fn create_event(&self) -> Result<Event> {
        self.check("creating an event", self.runtime.create_event(DEVICE, false))
    }

    fn create_timed_event(&self) -> Result<Event> {
        self.check("creating an event", self.runtime.create_event(DEVICE, true))
    }

    unsafe fn milliseconds(&self, start: Event, stop: Event) -> Result<f32> {
        self.check("timing", self.runtime.elapsed(start, stop))
    }

    unsafe fn destroy_event(&self, event: Event) -> Result<()> {
        self.check("destroying an event", self.runtime.destroy_event(event))
    }

    unsafe fn record(&self, event: Event, stream: Stream) -> Result<()> {
        self.check("recording an event", self.runtime.record_event(event, self.real(stream)?))
    }

    unsafe fn follow(&self, stream: Stream, event: Event) -> Result<()> {
        self.check("making a stream wait", self.runtime.wait_event(self.real(stream)?, event))
    }

    unsafe fn wait(&self, event: Event) -> Result<()> {
        self.after_wait(self.runtime.synchronize_event(event))
    }

    unsafe fn is_done(&self, event: Event) -> Result<bool> {
        match self.runtime.query_event(event) {
            Err(Status::NOT_READY) => Ok(false),
            result => self.after_wait(result).map(|()| true),
        }
    }

    fn wait_all(&self) -> Result<()> {
        self.after_wait(self.runtime.synchronize_device(DEVICE))
    }

    unsafe fn load(&self, object: &CodeObject) -> Result<Module> {
        let loaded = self.check("loading code", self.runtime.machine(DEVICE))?.load(object);
        let loaded =
            loaded.map_err(|error| Error::of_call("loading code", Status::INVALID_IMAGE, error.to_string()))?;
        let module = Module(self.runtime.new_handle());
        self.code.write().modules.insert(module, (loaded, Vec::new()));
        Ok(module)
    }

    unsafe fn unload(&self, module: Module) -> Result<()> {
        let mut code = self.code.write();
        let (_, functions) = self.check("unloading code", code.modules.remove(&module).ok_or(Status::NOT_FOUND))?;
        for function in functions {
            code.kernels.remove(&function);
        }
        Ok(())
    }

    unsafe fn function(&self, module: Module, name: &CStr) -> Result<Function> {
        let Code { modules, kernels } = &mut *self.code.write();
        let found = modules.get_mut(&module).and_then(|(loaded, functions)| {
            let (kernel, function) = (loaded.kernel(name.to_str().ok()?)?, Function(self.runtime.new_handle()));
            kernels.insert(function, (kernel, loaded.range()));
            functions.push(function);
            Some(function)
        });
        self.check("finding a kernel", found.ok_or(Status::NOT_FOUND))
    }

    unsafe fn variable(&self, module: Module, name: &CStr) -> Result<Range<u64>> {
        let found = self.code.read().modules.get(&module).and_then(|(loaded, _)| loaded.variable(name.to_str().ok()?));
        self.check("finding a variable", found.ok_or(Status::NOT_FOUND))
    }

    unsafe fn launch(&self, dispatch: &Dispatch<'_>) -> Result<()> {
        let found = self.code.read().kernels.get(&dispatch.function).cloned();
        let (kernel, module) = self.check("a launch", found.ok_or(Status::INVALID_HANDLE))?;
        let mut launch = Launch::new(kernel, dispatch.grid.blocks, dispatch.grid.block, dispatch.arguments.to_vec());
        launch.dynamic_lds = dispatch.grid.shared_bytes;
        // The planner does not know where the variables are that the host cannot name.
        launch.prediction = dispatch.prediction.cloned().map(|mut prediction| {
            prediction.may_read.push(module.clone());
            prediction.may_write.push(module);
            prediction
        });
        let valid = launch.kernel.validate(&launch.dispatch());
        valid.map_err(|fault| Error::of_call("a launch", Status::INVALID_CONFIGURATION, fault.to_string()))?;
        self.check("a launch", self.runtime.submit(self.real(dispatch.stream)?, Work::Launch(Box::new(launch))))
    }
}
