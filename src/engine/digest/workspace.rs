//! What comparing needs on one device: the kernel, a stream, scratch memory and the tables of kept digests.

use std::mem::offset_of;
use std::ops::Range;
use std::ptr::NonNull;
use std::slice;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use super::hash::{BLOCK, Digest, Key};
use super::kept::{KeptDigests, Table};
use super::{kernel, team};
use crate::backend::{Device, Dispatch, Result, Rows};
use crate::code::CodeObject;
use crate::hip::{Event, Function, Module, Status, Stream};

/// How many blocks the scratch has room for.
pub const WINDOW_BLOCKS: usize = 1 << 16;
const SMALLEST_TABLE: u64 = 4096;
/// A runtime makes its queue, and brings in the code, at the first launch.
const PATIENCE_AT_FIRST: Duration = Duration::from_millis(50);

/// Pinned memory, which the kernel reads and writes across the link.
#[repr(C)]
struct Scratch {
    key: Key,
    digests: [Digest; WINDOW_BLOCKS],
    verdicts: [u8; WINDOW_BLOCKS],
}

/// Whether the device may be using the scratch.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum Queue {
    #[default]
    Idle,
    /// Work has been queued since the event was last recorded.
    Unmarked,
    /// The event stands for all the work.
    Marked,
}

/// What has been taken from a device. Setting up may fail halfway, and freeing would wait for the device, so the next
/// attempt goes on from there.
#[derive(Debug, Default)]
pub struct Workspace {
    has_no_kernel: bool,
    code: Option<CodeObject>,
    module: Option<Module>,
    stream: Option<Stream>,
    event: Option<Event>,
    key: Option<u64>,
    scratch: Option<NonNull<u8>>,
    handles: Option<Handles>,
    tables: Vec<Arc<Table>>,
    queue: Queue,
    has_answered: bool,
}

// SAFETY: the scratch is the workspace's alone, and belongs to no thread.
unsafe impl Send for Workspace {}

/// What a workspace has once it is set up.
#[derive(Clone, Copy, Debug)]
struct Handles {
    identity: u64,
    function: Function,
    stream: Stream,
    event: Event,
    key: u64,
    scratch: *mut Scratch,
}

/// One launch of the kernel.
#[derive(Clone, Debug)]
pub struct Pass {
    /// The device's bytes.
    pub bytes: Range<u64>,
    /// Bytes from the start of one block to the start of the next.
    pub pitch: u64,
    /// Where in the scratch the first block's digest and verdict are.
    pub slot: usize,
    pub expected: Expected,
}

/// Where a pass finds the host's digests.
#[derive(Clone, Copy, Debug)]
pub enum Expected {
    /// In the scratch. They are copied to this address, if there is one.
    Sent { keep_at: Option<u64> },
    /// At this address on the device.
    Kept(u64),
}

fn get_or_make<T: Copy>(slot: &mut Option<T>, make: impl FnOnce() -> Result<T>) -> Result<T> {
    match *slot {
        Some(value) => Ok(value),
        None => Ok(*slot.insert(make()?)),
    }
}

impl Workspace {
    /// A workspace that will use this code, whatever the device's target.
    #[cfg(test)]
    pub fn with_code(code: CodeObject) -> Self {
        Self { code: Some(code), ..Self::default() }
    }

    pub fn is_set_up(&self) -> bool {
        self.handles.is_some()
    }

    /// The sizes of its allocations on the device.
    pub fn allocations(&self) -> impl Iterator<Item = u64> {
        let key = self.key.map(|_| size_of::<Key>() as u64);
        self.tables.iter().map(|table| table.size).chain(key)
    }

    /// Takes what is still missing from the device. It does nothing if the device has no kernel, and stops short if the
    /// device runs nothing within `patience`.
    pub fn set_up(&mut self, device: &dyn Device, key: &Key, patience: Duration) -> Result<()> {
        static IDENTITIES: AtomicU64 = AtomicU64::new(0);
        if self.code.is_none() && !self.has_no_kernel {
            self.code = kernel::code_for(&device.target());
            self.has_no_kernel = self.code.is_none();
        }
        if self.has_no_kernel {
            return Ok(());
        }
        let stream = get_or_make(&mut self.stream, || device.create_urgent_stream())?;
        let event = get_or_make(&mut self.event, || device.create_event())?;
        let device_key = get_or_make(&mut self.key, || device.allocate(size_of::<Key>() as u64))?;
        // ROCm loads code with a kernel of its own and waits for it, for ever if another fills the device. A fill is a
        // kernel too, and can be polled.
        if self.module.is_none() {
            if !poll(patience, || self.is_idle(device, stream, event))? {
                return Ok(());
            }
            self.queue = Queue::Unmarked;
            // SAFETY: the bytes are the workspace's, and freeing them waits for the device.
            unsafe { device.fill_zero(stream, device_key, size_of::<Key>() as u64) }?;
            if !poll(patience.max(PATIENCE_AT_FIRST), || self.is_idle(device, stream, event))? {
                return Ok(());
            }
        }
        let module = self.load(device)?;
        // SAFETY: the module is loaded.
        let function = unsafe { device.function(module, kernel::NAME) }?;
        let scratch = get_or_make(&mut self.scratch, || device.allocate_host(size_of::<Scratch>() as u64))?;
        let scratch = scratch.cast::<Scratch>().as_ptr();
        // SAFETY: the scratch is aligned, nothing is queued, and the key's place is never written again.
        unsafe {
            let staged_key = &raw mut (*scratch).key;
            staged_key.write(*key);
            device.upload(stream, device_key, staged_key.cast(), Rows::one(size_of::<Key>() as u64))?;
        }
        let identity = IDENTITIES.fetch_add(1, Ordering::Relaxed);
        self.handles = Some(Handles { identity, function, stream, event, key: device_key, scratch });
        Ok(())
    }

    fn load(&mut self, device: &dyn Device) -> Result<Module> {
        let code = self.code.as_ref().expect("the device has a kernel");
        // SAFETY: the code is kept until it is unloaded, and its kernel touches only what its arguments name.
        let loaded = get_or_make(&mut self.module, || unsafe { device.load(code) });
        self.has_no_kernel = loaded.as_ref().is_err_and(|error| error.status() != Some(Status::OUT_OF_MEMORY));
        loaded
    }

    /// Whether all work on its stream is over. It does not wait.
    fn is_idle(&mut self, device: &dyn Device, stream: Stream, event: Event) -> Result<bool> {
        if self.queue == Queue::Unmarked {
            // SAFETY: both handles are live.
            unsafe { device.record(event, stream) }?;
            self.queue = Queue::Marked;
        }
        // SAFETY: the event is live.
        if self.queue == Queue::Marked && unsafe { device.is_done(event) }? {
            self.queue = Queue::Idle;
        }
        Ok(self.queue == Queue::Idle)
    }

    /// The workspace ready for use, unless it is not set up or abandoned work still holds its scratch.
    pub fn claim<'a>(&'a mut self, device: &'a dyn Device) -> Result<Option<Claim<'a>>> {
        let Some(handles) = self.handles else { return Ok(None) };
        let mut claim = Claim { workspace: self, device, handles };
        Ok(claim.is_idle()?.then_some(claim))
    }

    /// An event for work that was given up on and may not be over.
    pub fn abandoned_work(&mut self, device: &dyn Device) -> Result<Option<Event>> {
        let is_free = self.claim(device)?.is_some();
        Ok(self.event.filter(|_| !is_free && self.is_set_up()))
    }

    /// Waits for the workspace's work and gives everything back. Nothing can be done about a failure to free.
    pub fn release(self, device: &dyn Device) {
        // SAFETY: each handle and address came from this device, and all work that uses them has been waited for.
        unsafe {
            if let Some(Handles { event, stream, .. }) = self.handles {
                let waited = device.record(event, stream).and_then(|()| device.wait(event));
                if waited.or_else(|_| device.wait_all()).is_err() {
                    // The code may still be in use, like the memory.
                    return std::mem::forget(self.code);
                }
            }
            for address in self.tables.iter().map(|table| table.address).chain(self.key) {
                let _ = device.free(address);
            }
            if let Some(scratch) = self.scratch {
                let _ = device.free_host(scratch);
            }
            if let Some(event) = self.event {
                let _ = device.destroy_event(event);
            }
            if let Some(stream) = self.stream {
                let _ = device.destroy_stream(stream);
            }
            if let Some(module) = self.module {
                let _ = device.unload(module);
            }
        }
    }
}

/// A workspace that is set up, and whose scratch no earlier comparison is using.
pub struct Claim<'a> {
    workspace: &'a mut Workspace,
    device: &'a dyn Device,
    handles: Handles,
}

impl Claim<'_> {
    pub fn has_answered(&self) -> bool {
        self.workspace.has_answered
    }

    /// The address of a table for `kept`, which starts afresh if its own is gone or on another device.
    pub fn table_for(&mut self, kept: &mut KeptDigests) -> Result<u64> {
        if let Some(address) = kept.table_of(self.handles.identity) {
            return Ok(address);
        }
        let needed = kept.region_size().div_ceil(BLOCK) * size_of::<Digest>() as u64;
        let size = needed.next_power_of_two().max(SMALLEST_TABLE);
        let tables = &mut self.workspace.tables;
        let unused = tables.iter().position(|table| table.size == size && Arc::weak_count(table) == 0);
        if unused.is_none() {
            let address = self.device.allocate(size)?;
            tables.push(Arc::new(Table { address, size, owner: self.handles.identity }));
        }
        let table = &tables[unused.unwrap_or(tables.len() - 1)];
        kept.move_to(table);
        Ok(table.address)
    }

    /// Makes later passes see what a copy would. An acquire inside a kernel leaves lines of the device's own memory in its
    /// second-level cache, which a store by the host or a network card has made stale. An event's acquire does not.
    pub fn acquire(&mut self) -> Result<()> {
        // SAFETY: both handles are live.
        unsafe { self.device.record(self.handles.event, self.handles.stream) }
    }

    /// The places for the host's digests.
    ///
    /// # Safety
    /// No unfinished pass uses these slots.
    pub unsafe fn digests(&mut self, slots: Range<usize>) -> &mut [Digest] {
        assert!(slots.end <= WINDOW_BLOCKS);
        // SAFETY: the slots lie in the scratch, and the device is not reading them.
        unsafe {
            let digests = (&raw mut (*self.handles.scratch).digests).cast::<Digest>();
            slice::from_raw_parts_mut(digests.add(slots.start), slots.len())
        }
    }

    /// The kernel's verdicts.
    ///
    /// # Safety
    /// No unfinished pass uses these slots.
    pub unsafe fn verdicts(&mut self, slots: Range<usize>) -> &mut [u8] {
        assert!(slots.end <= WINDOW_BLOCKS);
        // SAFETY: the slots lie in the scratch, and the device is not writing them.
        unsafe {
            let verdicts = (&raw mut (*self.handles.scratch).verdicts).cast::<u8>();
            slice::from_raw_parts_mut(verdicts.add(slots.start), slots.len())
        }
    }

    /// Queues a pass.
    ///
    /// # Safety
    /// Its bytes are device memory, its table has room for its blocks, and no unfinished pass uses its slots.
    pub unsafe fn launch(&mut self, pass: &Pass) -> Result<()> {
        let size = pass.bytes.end - pass.bytes.start;
        let blocks = size.div_ceil(pass.pitch) as usize;
        // SAFETY: the caller's promise.
        unsafe { self.verdicts(pass.slot..pass.slot + blocks) }.fill(kernel::SILENT);

        let in_scratch = |offset: usize| self.handles.scratch as u64 + offset as u64;
        let sent = in_scratch(offset_of!(Scratch, digests) + pass.slot * size_of::<Digest>());
        let (expected, kept) = match pass.expected {
            Expected::Sent { keep_at } => (sent, keep_at.unwrap_or(0)),
            Expected::Kept(address) => (address, 0),
        };
        let arguments = kernel::Arguments {
            bytes: pass.bytes.start,
            size,
            pitch: pass.pitch,
            key: self.handles.key,
            expected,
            kept,
            verdicts: in_scratch(offset_of!(Scratch, verdicts) + pass.slot),
        };
        let dispatch = Dispatch {
            function: self.handles.function,
            stream: self.handles.stream,
            grid: &arguments.grid(),
            arguments: bytemuck::bytes_of(&arguments),
            prediction: None,
        };
        self.workspace.queue = Queue::Unmarked;
        // SAFETY: the caller's promise, and the scratch is left alone until the queue is idle.
        unsafe { self.device.launch(&dispatch) }
    }

    fn is_idle(&mut self) -> Result<bool> {
        self.workspace.is_idle(self.device, self.handles.stream, self.handles.event)
    }

    /// Whether all passes end within `patience`.
    pub fn finishes_within(&mut self, patience: Duration) -> Result<bool> {
        let patience = if self.workspace.has_answered { patience } else { patience.max(PATIENCE_AT_FIRST) };
        let is_over = poll(patience, || self.is_idle())?;
        self.workspace.has_answered |= is_over;
        Ok(is_over)
    }
}

/// Whether work is over within `patience`. It may be behind a kernel that waits for this very thread, so it is polled.
fn poll(patience: Duration, mut is_over: impl FnMut() -> Result<bool>) -> Result<bool> {
    let start = Instant::now();
    loop {
        // The clock is read first, so that a thread that was kept from running still asks once more.
        let waited = start.elapsed();
        if is_over()? {
            return Ok(true);
        }
        if waited > patience {
            return Ok(false);
        }
        team::pause(waited);
    }
}
