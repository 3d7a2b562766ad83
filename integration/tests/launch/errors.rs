//! Bad input gets an error that names the cause, and harms nothing.

use hipskip::backend;
use hipskip::{Context, DevicePtr, Error, Grid, Result};

use crate::common::{Gpu, KERNELS, counting, load};

#[track_caller]
fn message<T: std::fmt::Debug>(result: Result<T>) -> String {
    result.unwrap_err().to_string()
}

#[test]
fn arguments_are_checked_against_the_metadata() {
    let (gpu, other) = (Gpu::new(), Gpu::new());
    let (out, theirs) = (gpu.counting(4), other.counting(4));
    let fill = |args: &[&dyn hipskip::Arg]| message(gpu.run("fill", 4, args));
    assert_eq!(fill(&[&out, &1u32]), "kernel fill takes 3 arguments, and was given 2");
    let wrong_size = "kernel fill, argument 2: it is a value of 4 bytes, and was given a value of 8 bytes (usize)";
    assert_eq!(fill(&[&out, &1u32, &4usize]), wrong_size);
    let no_pointer = "kernel fill, argument 0: it is a pointer, and was given a value of 8 bytes (f64)";
    assert_eq!(fill(&[&1f64, &1u32, &4u32]), no_pointer);
    assert_eq!(fill(&[&out, &out, &4u32]), "kernel fill, argument 1: it is a value of 4 bytes, and was given a buffer");
    assert!(fill(&[&theirs, &1u32, &4u32]).ends_with("a buffer of another context"));
    let elsewhere = gpu.kernel("fill").launch_on(other.context.stream(), Grid::new(1, 4), &[&out, &1u32, &4u32]);
    assert_eq!(message(elsewhere), "kernel fill: the stream belongs to another context");
    assert_eq!((out.to_vec().unwrap(), gpu.moved()), (counting(0, 4), (0, 0)));
}

#[test]
fn grids_are_checked_against_the_kernel() {
    let gpu = Gpu::new();
    let out = gpu.counting(4);
    let launch = |grid| message(gpu.kernel("fill").launch(grid, &[&out, &1u32, &4u32]));
    assert_eq!(
        launch(Grid::new(1, [64, 32])),
        "kernel fill: a block of [64, 32, 1] has 2048 work-items, and the kernel allows 1 to 1024"
    );
    assert!(launch(Grid::cover(4, 0)).contains("has 0 work-items"));
    assert!(launch(Grid::cover(usize::MAX, 1)).contains("too many"));
    assert!(launch(Grid::new(1 << 31, 2)).contains("too many"));
    assert!(launch(Grid::new(1, 4).shared_bytes(1 << 30)).contains("failed"));
    assert_eq!(out.to_vec().unwrap(), counting(0, 4));
}

#[test]
fn a_sure_write_past_the_end_is_refused() {
    let gpu = Gpu::new();
    let out = gpu.counting(60).named("out");
    let expected = "kernel unguarded, argument 0: the launch would write up to byte 256 of buffer `out`, which has 240";
    assert_eq!(message(gpu.run("unguarded", 60, &[&out])), expected);
    assert!(message(gpu.run("fill_every", 60, &[&out, &2u32])).contains("would write up to byte 508"));
}

#[test]
fn a_sure_read_past_the_end_is_refused_and_the_device_lives() {
    let gpu = Gpu::new();
    let short = gpu.counting(60).named("short");
    let long = gpu.counting(4096);
    let out = gpu.counting(4096);
    let add = |n: u32| gpu.run("add", 4096, &[&long, &short, &out, &n]);
    let expected = "kernel add, argument 1: the launch would read up to byte 244 of buffer `short`, which has 240";
    assert_eq!(message(add(61)), expected);
    assert!(message(add(4096)).contains("would read up to byte 16384"));
    let take_every = |step: u32, n: u32| gpu.run("take_every", 64, &[&short, &out, &step, &n]);
    assert!(message(take_every(7, 10)).contains("would read up to byte 256"));
    let spread = |n: u32| gpu.run("spread", 4096, &[&short, &out, &n]);
    assert!(message(spread(60 * 64 + 1)).contains("would read up to byte 244"));
    assert_eq!(gpu.moved(), (0, 0));

    take_every(7, 9).unwrap();
    spread(60 * 64).unwrap();
    add(60).unwrap();
    assert_eq!(out.to_vec().unwrap()[59], 4 * 59);
}

#[test]
fn a_read_past_the_end_is_let_through_if_it_is_widened_or_depends_on_data() {
    let gpu = Gpu::new();
    let three = gpu.counting(3);
    let out = gpu.counting(64);
    gpu.run("sum_three", 1, &[&three, &out]).unwrap();
    let mask = gpu.context.buffer_from(&[[0u32, 0, 1].as_slice(), &[0; 61]].concat()).unwrap();
    gpu.run("copy_where_odd", 64, &[&mask, &three, &out]).unwrap();
    assert_eq!(out.to_vec().unwrap()[..4], [3, 1, 2, 3]);
}

#[test]
fn open_guards_rule_out_what_conflicts_and_nothing_else() {
    let gpu = Gpu::new();
    let (a, out) = (gpu.counting(8).named("a"), gpu.counting(16).named("out"));
    let add = || gpu.run("add", 8, &[&a, &a, &out, &8u32]);
    add().unwrap();
    add().unwrap();
    let (reading, beside) = (a.read().unwrap(), out.view(8..).unwrap().write().unwrap());
    add().unwrap();
    assert_eq!(a.read().unwrap()[1], reading[1]);
    assert!(message(a.write()).starts_with("the host needs bytes 0..32 of buffer `a`, but a read guard"));
    assert!(message(a.discard()).contains("read guard") && message(out.read()).contains("write guard"));
    drop((reading, beside));

    let guard = out.view(6..10).unwrap().read().unwrap();
    let expected = "add needs bytes 24..32 of buffer `out` through argument 2, but a read guard on them is still open; close it first";
    assert_eq!(message(add()), expected);
    drop(guard);
    let mut guard = a.write().unwrap();
    guard[1] = 10;
    add().unwrap();
    guard[1] = 20;
    assert_eq!(out.read().unwrap()[1], 40);
    drop(guard);
    add().unwrap();
    assert_eq!(out.read().unwrap()[1], 80);
}

#[test]
fn sizes_and_ranges_are_checked() {
    let gpu = Gpu::new();
    let values = gpu.counting(4);
    assert_eq!(message(values.view(2..5)), "elements 2..5 are not within a buffer of 4");
    assert!(values.view(..=usize::MAX).is_err() && values.view(1..).unwrap().view(3..4).is_err());
    assert!(values.view(1..3).unwrap().cast::<u64>().is_err() && values.copy_from(&[1]).is_err());
    assert_eq!(values.view(2..).unwrap().cast::<u64>().unwrap().to_vec().unwrap(), [3 << 32 | 2]);
    assert!(message(gpu.context.zeroed::<u32>(usize::MAX / 2)).contains("more than any memory"));
    assert!(message(gpu.context.zeroed::<u8>(1 << 50)).contains("out of memory"));
    // SAFETY: neither can be adopted.
    let (null, again) =
        unsafe { (gpu.context.adopt::<u32>(DevicePtr::NULL, 1), gpu.context.adopt::<u32>(values.device_ptr(), 1)) };
    assert!(message(null).contains("not part of one allocation") && message(again).contains("overlaps buffer"));
    assert_eq!(values.to_vec().unwrap(), counting(0, 4));
}

#[test]
fn kernels_are_found_by_either_name() {
    let gpu = Gpu::new();
    assert_eq!(gpu.kernel("negate").metadata().name, "_Z6negatePi");
    assert_eq!(gpu.kernel("_Z6negatePi").name(), "negate(int*)");
    assert_eq!(gpu.kernel("twice<float>").metadata().name, "_Z5twiceIfEvPT_");
    assert!(message(gpu.module.kernel("twice")).contains("may mean void twice<int>(int*), void twice<float>(float*)"));
    assert!(message(gpu.module.kernel("fil\0")).starts_with("kernels.hipfb: no kernel is called fil"));
}

#[test]
fn bad_files_are_named_with_the_cause() {
    let context = Context::simulator("gfx942").unwrap();
    assert!(message(load(&context, &KERNELS[..KERNELS.len() / 2])).starts_with("kernels.hipfb: truncated"));
    assert!(message(load(&context, b"#!/bin/sh\n")).starts_with("kernels.hipfb: no AMD GPU code"));
    // SAFETY: there is no such file.
    assert!(message(unsafe { context.load_file("no such.hsaco") }).starts_with("no such.hsaco: "));
    assert!(Context::simulator("sm_90").is_err() && Context::simulator("gfx906").is_err());
}

#[test]
fn after_a_fault_only_what_the_host_has_can_be_read() {
    let context = Context::simulator("gfx942").unwrap();
    let add = load(&context, KERNELS).unwrap().kernel("add").unwrap();
    let (a, out) = (context.buffer_from(&[1u32]).unwrap(), context.zeroed::<u32>(1).unwrap());
    add.launch(Grid::new(1, 1), &[&a, &DevicePtr::from_address(64), &out, &1u32]).unwrap();
    for _ in 0..2 {
        let Err(Error::Device(lost @ backend::Error::Lost { .. })) = out.read() else {
            panic!("the fault went unseen")
        };
        assert!(lost.to_string().contains("kernel add: invalid read"), "{lost}");
    }
    assert_eq!(a.to_vec().unwrap(), [1]);
    assert!(context.synchronize().is_err());
}
