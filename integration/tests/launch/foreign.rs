//! Work that the context does not queue itself.

use std::ffi::{CString, c_void};
use std::sync::Arc;

use hipskip::backend::{Device, Dispatch};
use hipskip::code::{CodeObject, Container};
use hipskip::hip::{self, Status};
use hipskip::{Eager, Error, ForeignKernel, Grid, Holder, Use};

use crate::common::{Gpu, KERNELS, counting};

/// A program that uses the device behind the context's back.
struct Program {
    device: Arc<dyn Device>,
    object: CodeObject,
    module: hip::Module,
    stream: hip::Stream,
}

impl Program {
    fn new(gpu: &Gpu) -> Self {
        let device = gpu.context.device().clone();
        let object = Container::new(KERNELS, "").unwrap().select(&device.target()).unwrap()[0].load().unwrap();
        // SAFETY: the object is kept, and the module is never unloaded.
        let module = unsafe { device.load(&object) }.unwrap();
        Self { stream: device.create_stream().unwrap(), device, object, module }
    }

    fn accumulate(&self, stream: hip::Stream, arguments: &[u64; 3]) -> Status {
        let (arguments, name) = (&bytemuck::bytes_of(arguments)[..20], CString::new("accumulate").unwrap());
        // SAFETY: the handles are this device's, and the tests wait before they drop their buffers.
        unsafe {
            let (function, grid) = (self.device.function(self.module, &name).unwrap(), &Grid::new(1, 8));
            self.device.launch(&Dispatch { function, stream, grid, arguments, prediction: None })
        }
        .unwrap();
        Status::SUCCESS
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
    let _ = program.accumulate(stream.raw(), &[loans.0.device_ptr().address(), loans.1.device_ptr().address(), 8]);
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
    let (context, program) = (&gpu.context, Program::new(&gpu));
    let kernel = ForeignKernel::new(&program.object, program.object.kernel_index("accumulate").unwrap()).unwrap();
    for raw in [Some(program.stream), Some(hip::Stream::NULL), Some(hip::Stream::PER_THREAD), None] {
        let (sum, term) = (context.zeroed::<u32>(8).unwrap(), gpu.counting(8));
        let arguments = [sum.device_ptr().address(), term.device_ptr().address(), 8];
        let launch = |submit: &dyn Fn() -> Status| {
            // SAFETY: the streams are this device's, and are forgotten below.
            let stream = raw.map_or_else(|| context.unknown_stream(), |raw| unsafe { context.foreign_stream(raw) });
            context.foreign_launch(&stream, &kernel, Grid::new(1, 8), bytemuck::bytes_of(&arguments), submit)
        };
        let submit = || program.accumulate(raw.unwrap_or(program.stream), &arguments);
        assert_eq!(launch(&|| Status::INVALID_VALUE).unwrap(), Status::INVALID_VALUE);
        std::thread::scope(|scope| {
            scope.spawn(|| (0..3).for_each(|_| assert_eq!(launch(&submit).unwrap(), Status::SUCCESS)));
        });
        gpu.run("accumulate", 8, &[&sum, &term, &8u32]).unwrap();
        let guard = sum.read().unwrap();
        assert_eq!(guard[1], 156, "{raw:?}");
        assert!(launch(&|| panic!("submitted in spite of the guard")).is_err());
        context.forget_stream(raw.unwrap_or_default());
    }
}

#[test]
fn a_hip_copy_on_a_buffer_counts_as_a_launch() {
    let gpu = Gpu::new();
    let (context, program, values) = (&gpu.context, Program::new(&gpu), gpu.counting(8));
    let start = values.device_ptr().address();
    // SAFETY: the stream is never destroyed.
    let stream = unsafe { context.foreign_stream(program.stream) };
    let status = context.foreign_work(
        &stream,
        "hipMemsetAsync",
        &[(start + 8..start + 16, Use::OVERWRITE)],
        Use::empty(),
        || {
            // The context is free meanwhile.
            assert_eq!(values.view(..2).unwrap().to_vec().unwrap(), [0, 1]);
            // SAFETY: the bytes are the buffer's.
            unsafe { program.device.fill_zero(program.stream, start + 8, 8) }.unwrap();
            Status::SUCCESS
        },
    );
    assert_eq!(status.unwrap(), Status::SUCCESS);
    assert_eq!((values.to_vec().unwrap(), gpu.moved()), (vec![0, 1, 0, 0, 4, 5, 6, 7], (0, 8)));
}

#[test]
fn a_kernel_of_unknown_reach_does_not_undo_a_copy_that_is_under_way() {
    for status in [Status::SUCCESS, Status::INVALID_VALUE] {
        let gpu = Gpu::new();
        let (context, program, values, target) = (&gpu.context, Program::new(&gpu), gpu.counting(4), gpu.counting(4));
        let (start, table) = (values.device_ptr().address(), context.plain(1).unwrap());
        table.upload(0, &[target.device_ptr()]).unwrap();
        // SAFETY: the stream is never destroyed.
        let stream = unsafe { context.foreign_stream(program.stream) };
        let submit = || {
            if status == Status::SUCCESS {
                // SAFETY: the bytes are the buffer's.
                unsafe { program.device.fill_zero(program.stream, start + 8, 8) }.unwrap();
                program.device.wait_all().unwrap();
            }
            // Another thread's launch, before the blocking call has returned.
            gpu.run("bump_through", 4, &[&table, &4u32]).unwrap();
            status
        };
        let accesses = [(start + 8..start + 16, Use::OVERWRITE)];
        assert_eq!(context.foreign_work(&stream, "hipMemset", &accesses, Use::empty(), submit).unwrap(), status);
        gpu.run("bump_through", 4, &[&table, &4u32]).unwrap();
        assert_eq!(values.to_vec().unwrap(), if status == Status::SUCCESS { [0, 1, 0, 0] } else { [0, 1, 2, 3] });
    }
}

#[test]
fn a_launch_made_during_a_copy_waits_for_it_when_repeated() {
    let gpu = Gpu::new();
    let (context, program, values, out) = (&gpu.context, Program::new(&gpu), gpu.counting(4), gpu.counting(4));
    let (start, add) = (values.device_ptr().address(), || gpu.run("add", 4, &[&values, &values, &out, &4u32]).unwrap());
    // SAFETY: the stream is never destroyed.
    let stream = unsafe { context.foreign_stream(program.stream) };
    let submit = || {
        add();
        // SAFETY: the bytes are the buffer's.
        unsafe { program.device.fill_zero(program.stream, start + 8, 8) }.unwrap();
        Status::SUCCESS
    };
    add();
    let accesses = [(start + 8..start + 16, Use::OVERWRITE)];
    let status = context.foreign_work(&stream, "hipMemsetAsync", &accesses, Use::empty(), submit);
    assert_eq!(status.unwrap(), Status::SUCCESS);
    add();
    assert_eq!(out.to_vec().unwrap(), [0, 4, 0, 0]);
}

#[test]
fn no_guard_opens_on_bytes_that_a_call_is_writing() {
    for status in [Status::SUCCESS, Status::INVALID_VALUE] {
        let gpu = Gpu::new();
        let (context, values) = (&gpu.context, gpu.counting(4));
        let start = values.device_ptr().address();
        let submit = || {
            let Err(Error::Conflict(conflict)) = values.read() else { panic!("no conflict") };
            assert_eq!((conflict.holder, conflict.bytes), (Holder::Call, 8..16));
            status
        };
        let accesses = [(start + 8..start + 16, Use::WRITE)];
        assert_eq!(context.foreign_work(context.stream(), "a copy", &accesses, Use::empty(), submit).unwrap(), status);
        assert_eq!(values.to_vec().unwrap(), counting(0, 4));
    }
}

#[test]
fn plain_memory_just_below_a_buffer_is_not_taken_for_it() {
    let gpu = Gpu::new();
    let plain = gpu.context.plain::<u32>(64).unwrap();
    let (_neighbour, table) = (gpu.counting(8), gpu.context.buffer_from(&[plain.device_ptr()]).unwrap());
    let (pointer, count, mut beyond) = (table.device_ptr(), 8u32, false);
    let params: [*const c_void; 2] = [(&raw const pointer).cast(), (&raw const count).cast()];
    let (kernel, stream) = (gpu.kernel("bump_through"), gpu.context.stream());
    // SAFETY: those are the kernel's arguments.
    unsafe { kernel.launch_raw(stream, Grid::new(1, 8), params.as_ptr(), || beyond = true) }.unwrap();
    gpu.context.synchronize().unwrap();
    assert!(beyond);
}

#[test]
fn eager_buffers_stay_right_under_unseen_launches() {
    let gpu = Gpu::new();
    let (context, program, term) = (&gpu.context, Program::new(&gpu), gpu.counting(8));
    let mut open = term.view(..1).unwrap().write().unwrap();
    context.set_eager(Some(Eager::Unseen)).unwrap();
    open[0] = 1000;
    drop(open);
    let sum = context.zeroed::<u32>(8).unwrap();
    let arguments = [sum.device_ptr().address(), term.device_ptr().address(), 8];
    let unseen = || assert_eq!(program.accumulate(program.stream, &arguments), Status::SUCCESS);
    unseen();
    assert_eq!(sum.read().unwrap()[..2], [1000, 1]);
    unseen();
    term.write().unwrap()[1] = 50;
    unseen();
    context.set_eager(None).unwrap();
    assert_eq!(sum.read().unwrap()[..2], [31_000, 80]);
}

#[test]
fn raw_arguments_are_resolved_by_address() {
    let gpu = Gpu::new();
    let (sum, term, plain) = (gpu.counting(8), gpu.counting(8), gpu.context.plain::<u32>(8).unwrap());
    let launch = |sum: u64, term: u64| {
        let params: [*const c_void; 3] =
            [(&raw const sum).cast(), (&raw const term).cast(), std::ptr::from_ref(&8u32).cast()];
        let (kernel, stream, mut beyond) = (gpu.kernel("accumulate"), gpu.context.stream(), false);
        // SAFETY: those are the kernel's arguments.
        unsafe { kernel.launch_raw(stream, Grid::new(1, 8), params.as_ptr(), || beyond = true) }.unwrap();
        beyond
    };
    assert!(!launch(sum.device_ptr().address(), term.device_ptr().address()));
    assert!(launch(plain.device_ptr().address(), term.device_ptr().address()));
    assert_eq!(sum.read().unwrap()[2], 12);
}
