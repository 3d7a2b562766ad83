//! A runtime with short ways to make streams, words of memory and work that leaves a trace.

use std::ops::Deref;
use std::sync::Arc;

use hipskip::code::Container;
use hipskip::hip::Stream;
use hipskip::sim::runtime::{AllocationKind, Callback, Launch, Options, Runtime, StreamInfo, Work};
use parking_lot::Mutex;

use crate::support::repository;

pub const KERNELS: &str = "integration/kernels/runtime/tiny.hipfb";

pub struct Rig {
    runtime: Runtime,
    log: Arc<Mutex<Vec<usize>>>,
    pub null: Stream,
}

impl Deref for Rig {
    type Target = Runtime;

    fn deref(&self) -> &Runtime {
        &self.runtime
    }
}

impl Rig {
    pub fn new() -> Self {
        let runtime = Runtime::new(Options { capacity: 1 << 20, ..Options::new("gfx942") }).unwrap();
        Self { null: runtime.null_stream(0).unwrap(), runtime, log: Arc::default() }
    }

    pub fn stream(&self, blocking: bool) -> Stream {
        self.create_stream(StreamInfo { device: 0, blocking, priority: 0 }).unwrap()
    }

    /// Work that notes `label` when it runs.
    pub fn note(&self, label: usize) -> Work {
        let log = self.log.clone();
        Work::Callback(Callback::new(move |_| log.lock().push(label)))
    }

    pub fn queue(&self, stream: Stream, label: usize) {
        self.submit(stream, self.note(label)).unwrap();
    }

    /// The labels noted since the last call.
    pub fn ran(&self) -> Vec<usize> {
        std::mem::take(&mut self.log.lock())
    }

    pub fn word(&self, kind: AllocationKind, value: u32) -> u64 {
        let address = self.allocate(0, 4, kind, 0).unwrap();
        self.memory().write(address, &value.to_le_bytes()).unwrap();
        address
    }

    /// A word as it is now, with no wait.
    pub fn peek(&self, address: u64) -> u32 {
        let mut bytes = [0; 4];
        self.memory().read(address, &mut bytes).unwrap();
        u32::from_le_bytes(bytes)
    }

    pub fn add(&self, address: u64, amount: u32) -> Launch {
        let entries = Container::open(repository(KERNELS)).unwrap().select(&"gfx942".parse().unwrap()).unwrap();
        let module = self.machine(0).unwrap().load(&entries[0].load().unwrap()).unwrap();
        let arguments = [address.to_le_bytes().as_slice(), &amount.to_le_bytes()].concat();
        Launch::new(module.kernel("add").unwrap(), [1; 3], [1; 3], arguments)
    }
}
