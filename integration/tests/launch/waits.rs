//! Who waits for what.

use std::sync::Arc;

use hipskip::backend::Simulator;
use hipskip::backend::probe::Probe;
use hipskip::{Grid, Reason};

use crate::common::{Gpu, counting, device};

const GRID: Grid = Grid { blocks: [1; 3], block: [64, 1, 1], shared_bytes: 0 };

fn simulated() -> (Gpu, impl Fn() -> u64) {
    let simulator = Arc::new(Simulator::new("gfx942").unwrap().checked());
    (Gpu::on(simulator.clone()), move || simulator.runtime().counters().launches)
}

#[test]
fn reading_what_running_kernels_only_read_makes_no_call() {
    let probe = Probe::new(device());
    let gpu = Gpu::on(probe.clone());
    let (a, out) = (gpu.counting(8), gpu.counting(8));
    gpu.run("add", 8, &[&a, &a, &out, &8u32]).unwrap();
    probe.take_calls();
    assert_eq!(a.to_vec().unwrap(), counting(0, 8));
    assert_eq!(probe.take_calls(), [""; 0]);
}

#[test]
fn a_write_guard_waits_for_the_upload_and_not_for_the_kernel() {
    let (gpu, kernels_run) = simulated();
    let (a, out) = (gpu.counting(8), gpu.counting(8));
    gpu.run("add", 8, &[&a, &a, &out, &8u32]).unwrap();
    a.write().unwrap().fill(100);
    assert_eq!((kernels_run(), gpu.context.stats().reason(Reason::AwaitCopy).count), (0, 1));
    assert_eq!(out.read().unwrap()[2], 8);
}

#[test]
fn reading_a_result_waits_only_for_the_stream_that_makes_it() {
    let (gpu, kernels_run) = simulated();
    let (values, other, fill) = (gpu.counting(16), gpu.context.new_stream().unwrap(), gpu.kernel("fill"));
    fill.launch(GRID, &[&values, &10u32, &8u32]).unwrap();
    fill.launch_on(&other, GRID, &[&values.view(8..).unwrap(), &20u32, &8u32]).unwrap();
    assert_eq!(values.view(..8).unwrap().to_vec().unwrap(), counting(10, 8));
    assert_eq!(kernels_run(), 1);
}

#[test]
fn streams_that_share_only_reads_or_touch_different_bytes_never_wait() {
    let probe = Probe::new(device());
    let gpu = Gpu::on(probe.clone());
    let (term, sums, accumulate) = (gpu.counting(8), gpu.counting(16), gpu.kernel("accumulate"));
    let streams = [gpu.context.new_stream().unwrap(), gpu.context.new_stream().unwrap()];
    let round = || {
        for (stream, start) in streams.iter().zip([0, 8]) {
            accumulate.launch_on(stream, GRID, &[&sums.view(start..).unwrap(), &term, &8u32]).unwrap();
        }
    };
    round();
    probe.take_calls();
    round();
    round();
    assert_eq!(probe.take_calls(), ["launch"; 4]);
    assert_eq!(sums.read().unwrap()[9], 125 * 9 + 31);
}

#[test]
fn each_kind_of_hazard_makes_one_stream_wait() {
    let gpu = Gpu::new();
    let (x, y) = (gpu.context.buffer::<u32>(8).unwrap(), gpu.context.buffer::<u32>(8).unwrap());
    let (other, fill, add) = (gpu.context.new_stream().unwrap(), gpu.kernel("fill"), gpu.kernel("add"));
    let count = |reason| gpu.context.stats().reason(reason).count;
    // Each launch repeats, so that the hazard is with work that took the short path.
    for round in 1..=3 {
        for _ in 0..2 {
            fill.launch(GRID, &[&x, &round, &8u32]).unwrap();
        }
        for _ in 0..2 {
            add.launch_on(&other, GRID, &[&x, &x, &y, &8u32]).unwrap();
        }
        assert_eq!((count(Reason::ReadAfterWrite), count(Reason::WriteAfterRead)), (round as u64, round as u64 - 1));
    }
    fill.launch(GRID, &[&y.view(4..).unwrap(), &0u32, &4u32]).unwrap();
    assert_eq!(count(Reason::WriteAfterWrite), 1);
    assert_eq!(y.to_vec().unwrap(), [12, 16, 20, 24, 0, 1, 2, 3]);
}

#[test]
fn an_upload_waits_for_another_stream_that_still_reads_the_old_bytes() {
    let gpu = Gpu::new();
    let (x, old, new) = (gpu.counting(8), gpu.counting(8), gpu.counting(8));
    let (other, add) = (gpu.context.new_stream().unwrap(), gpu.kernel("add"));
    add.launch(GRID, &[&x, &x, &old, &8u32]).unwrap();
    x.write().unwrap().fill(100);
    add.launch_on(&other, GRID, &[&x, &x, &new, &8u32]).unwrap();
    assert_eq!((new.read().unwrap()[1], old.read().unwrap()[1]), (400, 4));
}

#[test]
fn buffers_streams_and_modules_may_go_while_their_work_is_queued() {
    let Gpu { context, module } = Gpu::new();
    let out = context.zeroed::<u32>(8).unwrap();
    let (stream, term) = (context.new_stream().unwrap(), context.buffer_from(&counting(1, 8)).unwrap());
    module.kernel("accumulate").unwrap().launch_on(&stream, GRID, &[&out, &term, &8u32]).unwrap();
    drop(term);
    // This one gets the same mirror, and on the simulator the same device address.
    let term = context.buffer_from(&counting(10, 8)).unwrap();
    module.kernel("accumulate").unwrap().launch_on(&stream, GRID, &[&out, &term, &8u32]).unwrap();
    drop((module, stream, context));
    assert_eq!(out.read().unwrap()[..2], [15, 21]);
}

#[test]
fn threads_share_a_context_a_kernel_and_an_arena() {
    let gpu = Gpu::new();
    let (term, arena, accumulate) =
        (gpu.counting(8), gpu.context.zeroed::<u32>(8 * 6).unwrap(), gpu.kernel("accumulate"));
    std::thread::scope(|scope| {
        for thread in 0..6 {
            let (context, term, accumulate) = (&gpu.context, &term, &accumulate);
            let own = arena.view(8 * thread..8 * thread + 8).unwrap();
            scope.spawn(move || {
                let stream = if thread % 2 == 0 { context.stream().clone() } else { context.new_stream().unwrap() };
                let mut expected = 0u32;
                for step in 0..200 {
                    accumulate.launch_on(&stream, GRID, &[&own, term, &8u32]).unwrap();
                    expected = expected.wrapping_mul(5).wrapping_add(term.read().unwrap()[3]);
                    if step % 7 == thread {
                        let mut guard = own.write().unwrap();
                        assert_eq!(guard[3], expected);
                        (guard[3], expected) = (step as u32, step as u32);
                    }
                }
                assert_eq!(own.read().unwrap()[3], expected);
            });
        }
    });
    assert_eq!(gpu.context.stats().launches, 1200);
}
