//! Work that the context does not queue itself.

use std::ffi::CString;
use std::ops::Range;
use std::sync::{Arc, Barrier};
use std::thread;
use std::time::Duration;

use hipskip::backend::{Device, Dispatch};
use hipskip::code::{CodeObject, Container};
use hipskip::engine::{
    self, Checks, Description, Engine, Launch, NewStream, Queue, StreamKind, StreamName, with_blocks,
};
use hipskip::plan::{StreamClass, Work};
use hipskip::{Error, Grid, Holder, Result, Use, hip};

use crate::common::{Gpu, KERNELS, counting};

/// A program that uses the device behind the context's back.
struct Program {
    device: Arc<dyn Device>,
    object: CodeObject,
    module: hip::Module,
    stream: hip::Stream,
    engine: &'static Engine,
}

impl Program {
    fn new(gpu: &Gpu) -> Self {
        let device = gpu.context.device().clone();
        let object = Container::new(KERNELS, "").unwrap().select(&device.target()).unwrap()[0].load().unwrap();
        // SAFETY: the object is kept, and the module is never unloaded.
        let module = unsafe { device.load(&object) }.unwrap();
        let engine = Box::leak(Box::new(gpu.context.shared_engine()));
        Self { stream: device.create_stream().unwrap(), device, object, module, engine }
    }

    fn queue(&self, handle: hip::Stream) -> &'static Queue {
        let (kind, class) = match handle {
            hip::Stream::NULL => (StreamKind::Program, StreamClass::Null),
            hip::Stream::PER_THREAD => (StreamKind::PerThread, StreamClass::Blocking),
            _ => (StreamKind::Program, StreamClass::NonBlocking),
        };
        self.engine
            .name_stream(StreamName { handle, device: 0, thread: 0 }, NewStream { handle, kind, class, device: 0 })
    }

    /// Tells the engine of a call on the program's stream, which `call` makes.
    fn call(&self, addresses: Range<u64>, usage: Use, call: impl FnMut() -> bool) {
        self.submit(&Work::of([(addresses, usage)]), call);
    }

    fn submit(&self, work: &Work, mut call: impl FnMut() -> bool) {
        let description = Description { name: &"a call".into(), is_kernel: false };
        self.engine.submit(self.queue(self.stream), description, work, &mut call).unwrap();
    }

    /// Zeroes `addresses` in a call that could write anything, after `meanwhile`, which stands for other threads.
    fn zero_unnamed(&self, addresses: Range<u64>, mut meanwhile: impl FnMut()) {
        self.submit(&Work::unknown(), || {
            meanwhile();
            self.zero(addresses.clone());
            true
        });
        self.engine.await_reach_into_guards(false);
    }

    fn zero(&self, addresses: Range<u64>) {
        // SAFETY: the bytes are a buffer's.
        unsafe { self.device.fill_zero(self.stream, addresses.start, addresses.end - addresses.start) }.unwrap();
    }

    fn accumulate(&self, stream: hip::Stream, arguments: &[u64; 3]) -> bool {
        let (arguments, name) = (&bytemuck::bytes_of(arguments)[..20], CString::new("accumulate").unwrap());
        // SAFETY: the handles are this device's, and the tests wait before they drop their buffers.
        unsafe {
            let (function, grid) = (self.device.function(self.module, &name).unwrap(), &Grid::new(1, 8));
            self.device.launch(&Dispatch { function, stream, grid, arguments, prediction: None })
        }
        .is_ok()
    }
}

#[test]
fn a_loan_is_ordered_with_launches_and_guards() {
    let gpu = Gpu::new();
    let (program, sum, term) = (Program::new(&gpu), gpu.counting(8), gpu.counting(8));
    // SAFETY: the stream is never destroyed.
    let stream = unsafe { gpu.context.adopt_stream(program.stream) };
    gpu.run("fill", 8, &[&sum, &10u32, &8u32]).unwrap();
    let loans = (sum.lend(&stream, Use::READ | Use::WRITE).unwrap(), term.lend(&stream, Use::READ).unwrap());
    assert!(program.accumulate(stream.raw(), &[loans.0.device_ptr().address(), loans.1.device_ptr().address(), 8]));
    assert!(sum.read().is_err() && term.write().is_err() && gpu.run("fill", 8, &[&term, &0u32, &8u32]).is_err());
    assert_eq!(term.read().unwrap()[1], 1);
    drop(loans);
    gpu.run("fill", 8, &[&term, &0u32, &1u32]).unwrap();
    assert_eq!(sum.read().unwrap()[..2], [50, 56]);
}

#[test]
fn adopted_memory_is_fetched_written_back_and_not_freed() {
    let gpu = Gpu::new();
    let plain = gpu.context.plain::<u32>(8).unwrap();
    plain.upload(0, &counting(0, 8)).unwrap();
    // SAFETY: the memory is idle, and outlives the buffer.
    let adopted = unsafe { gpu.context.adopt::<u32>(plain.device_ptr(), 8) }.unwrap();
    gpu.run("accumulate", 4, &[&adopted, &adopted, &4u32]).unwrap();
    adopted.view(3..5).unwrap().write().unwrap().iter_mut().for_each(|value| *value += 100);
    drop(adopted);
    let mut values = [0; 8];
    plain.download(0, &mut values).unwrap();
    assert_eq!(values, [0, 6, 12, 118, 104, 5, 6, 7]);
}

#[test]
fn the_programs_own_launches_get_their_copies_on_every_kind_of_stream() {
    let gpu = Gpu::new();
    let program = Program::new(&gpu);
    let kernel =
        engine::Kernel::new(&program.object, program.object.kernel_index("accumulate").unwrap(), Arc::default());
    for raw in [Some(program.stream), Some(hip::Stream::NULL), Some(hip::Stream::PER_THREAD), None] {
        let (sum, term) = (gpu.context.zeroed::<u32>(8).unwrap(), gpu.counting(8));
        let arguments = [sum.device_ptr().address(), term.device_ptr().address(), 8];
        let launch = |submit: &dyn Fn() -> bool| -> Result<()> {
            let queue = raw.map_or_else(|| program.engine.unknown_stream(0), |raw| program.queue(raw));
            with_blocks(1, |blocks| {
                bytemuck::cast_slice_mut(blocks)[..3].copy_from_slice(&arguments);
                program
                    .engine
                    .launch(queue, Launch::new(&kernel, &Grid::new(1, 8), blocks), Checks::Warn, &mut |_| submit())
            })
        };
        std::thread::scope(|scope| {
            scope.spawn(|| {
                launch(&|| false).unwrap();
                for _ in 0..3 {
                    launch(&|| program.accumulate(raw.unwrap_or(program.stream), &arguments)).unwrap();
                }
            });
        });
        gpu.run("accumulate", 8, &[&sum, &term, &8u32]).unwrap();
        let guard = sum.read().unwrap();
        assert_eq!(guard[1], 156, "{raw:?}");
        assert!(launch(&|| panic!("submitted in spite of the guard")).is_err());
    }
}

#[test]
fn a_hip_copy_on_a_buffer_counts_as_a_launch() {
    let gpu = Gpu::new();
    let (program, values) = (Program::new(&gpu), gpu.counting(8));
    let start = values.device_ptr().address();
    program.call(start + 8..start + 16, Use::OVERWRITE, || {
        // The engine is free meanwhile.
        assert_eq!(values.view(..2).unwrap().to_vec().unwrap(), [0, 1]);
        program.zero(start + 8..start + 16);
        true
    });
    assert_eq!((values.to_vec().unwrap(), gpu.moved()), (vec![0, 1, 0, 0, 4, 5, 6, 7], (0, 8)));
}

#[test]
fn a_kernel_of_unknown_reach_does_not_undo_a_copy_that_is_under_way() {
    for succeeds in [true, false] {
        let gpu = Gpu::new();
        let (program, values, target) = (Program::new(&gpu), gpu.counting(4), gpu.counting(4));
        let (start, table) = (values.device_ptr().address(), gpu.context.plain(1).unwrap());
        table.upload(0, &[target.device_ptr()]).unwrap();
        program.call(start + 8..start + 16, Use::OVERWRITE, || {
            if succeeds {
                program.zero(start + 8..start + 16);
                program.device.wait_all().unwrap();
            }
            // Another thread's launch, before the blocking call has returned.
            gpu.run("bump_through", 4, &[&table, &4u32]).unwrap();
            succeeds
        });
        gpu.run("bump_through", 4, &[&table, &4u32]).unwrap();
        assert_eq!(values.to_vec().unwrap(), if succeeds { [0, 1, 0, 0] } else { [0, 1, 2, 3] });
    }
}

#[test]
fn a_launch_made_during_a_copy_waits_for_it_when_repeated() {
    let gpu = Gpu::new();
    let (program, values, out) = (Program::new(&gpu), gpu.counting(4), gpu.counting(4));
    let (start, add) = (values.device_ptr().address(), || gpu.run("add", 4, &[&values, &values, &out, &4u32]).unwrap());
    add();
    program.call(start + 8..start + 16, Use::OVERWRITE, || {
        add();
        program.zero(start + 8..start + 16);
        true
    });
    add();
    assert_eq!(out.to_vec().unwrap(), [0, 4, 0, 0]);
}

#[test]
fn no_guard_opens_on_bytes_that_a_call_is_writing() {
    for succeeds in [true, false] {
        let gpu = Gpu::new();
        let (program, values) = (Program::new(&gpu), gpu.counting(4));
        let start = values.device_ptr().address();
        program.call(start + 8..start + 16, Use::WRITE, || {
            let Err(Error::Conflict(conflict)) = values.read() else { panic!("no conflict") };
            assert_eq!((conflict.holder, conflict.bytes), (Holder::Call, 8..16));
            succeeds
        });
        assert_eq!(values.to_vec().unwrap(), counting(0, 4));
    }
}

#[test]
fn a_wait_during_a_call_does_not_lose_its_write_under_a_guard() {
    let gpu = Gpu::new();
    let (program, values) = (Program::new(&gpu), gpu.counting(4));
    let start = values.device_ptr().address();
    let mut guard = values.write().unwrap();
    program.zero_unnamed(start + 8..start + 16, || gpu.context.synchronize().unwrap());
    assert_eq!(*guard, [0, 1, 0, 0]);
    guard[0] = 9;
    drop(guard);
    assert_eq!(values.to_vec().unwrap(), [9, 1, 0, 0]);
}

#[test]
fn a_guard_that_opens_or_closes_during_a_call_does_not_lose_its_write() {
    for opens_first in [true, false] {
        let gpu = Gpu::new();
        let (program, values) = (Program::new(&gpu), gpu.counting(4));
        let (start, step) = (values.device_ptr().address(), Barrier::new(2));
        thread::scope(|scope| {
            scope.spawn(|| {
                let early = opens_first.then(|| values.write().unwrap());
                step.wait();
                step.wait();
                early.unwrap_or_else(|| values.write().unwrap())[0] = 9;
            });
            step.wait();
            program.zero_unnamed(start + 8..start + 16, || {
                step.wait();
                thread::sleep(Duration::from_millis(100));
            });
        });
        assert_eq!(values.to_vec().unwrap(), [9, 1, 0, 0], "{opens_first}");
    }
}

#[test]
fn eager_buffers_stay_right_under_unseen_launches() {
    let gpu = Gpu::new();
    let (program, term) = (Program::new(&gpu), gpu.counting(8));
    let mut open = term.view(..1).unwrap().write().unwrap();
    program.engine.lose_sight("a test").unwrap();
    open[0] = 1000;
    drop(open);
    let sum = gpu.context.zeroed::<u32>(8).unwrap();
    let arguments = [sum.device_ptr().address(), term.device_ptr().address(), 8];
    let unseen = || assert!(program.accumulate(program.stream, &arguments));
    unseen();
    assert_eq!(sum.read().unwrap()[..2], [1000, 1]);
    unseen();
    term.write().unwrap()[1] = 50;
    unseen();
    assert_eq!(sum.read().unwrap()[..2], [31_000, 80]);
}
