//! The cost of a launch.
//!
//! `host` runs the ROCm back end on a runtime that does nothing, which leaves hipskip's own cost. The other group runs
//! on a GPU if there is one, else on the simulator, and is named after it.

mod idle;

use std::hint::black_box;

use criterion::{Criterion, criterion_group, criterion_main};
use hipskip::{Arg, Buffer, Context, Grid, Kernel};

const LEN: usize = 256;

fn setup(context: &Context, buffers: usize) -> (Kernel, Vec<Buffer<f32>>) {
    // SAFETY: the kernels stay within the length that they are given.
    let module = unsafe { context.load(include_bytes!("../../integration/kernels/launch/wide.hipfb"), "wide") };
    let kernel = module.unwrap().kernel(&format!("step{buffers}")).unwrap();
    (kernel, (0..buffers).map(|_| context.buffer_from(&[1.0; LEN]).unwrap()).collect())
}

fn launch(kernel: &Kernel, buffers: &[Buffer<f32>], time: f32, len: u32) {
    let mut args: [&dyn Arg; 10] = [&time; 10];
    args.iter_mut().zip(buffers).for_each(|(arg, buffer)| *arg = buffer);
    args[buffers.len() + 1] = &len;
    kernel.launch(Grid::cover(LEN, 256), black_box(&args[..buffers.len() + 2])).unwrap();
}

fn host(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("host");
    for count in [3, 8] {
        let (kernel, mut buffers) = setup(&idle::context(), count);
        let mut turn = 0u32;
        group.bench_function(format!("{count} resident buffers"), |bencher| {
            bencher.iter(|| launch(&kernel, &buffers, 1.0, LEN as u32));
        });
        group.bench_function(format!("{count} buffers that swap, and a time step"), |bencher| {
            bencher.iter(|| {
                turn = turn.wrapping_add(1);
                buffers.swap(0, count - 1);
                launch(&kernel, &buffers, turn as f32, LEN as u32);
            });
        });
        group.bench_function(format!("{count} buffers, and a read of the result"), |bencher| {
            bencher.iter(|| {
                launch(&kernel, &buffers, 1.0, LEN as u32);
                buffers[count - 1].read().unwrap()[0]
            });
        });
        group.bench_function(format!("{count} buffers, and a shape never seen"), |bencher| {
            bencher.iter(|| {
                turn = turn.wrapping_add(1);
                launch(&kernel, &buffers, 1.0, turn | LEN as u32);
            });
        });
    }
}

fn device(criterion: &mut Criterion) {
    let context = Context::rocm(0).or_else(|_| Context::simulator("gfx942")).unwrap();
    let (kernel, buffers) = setup(&context, 3);
    let mut group = criterion.benchmark_group(context.device().name());
    group.bench_function("launch and wait", |bencher| {
        bencher.iter(|| {
            launch(&kernel, &buffers, 1.0, LEN as u32);
            context.synchronize().unwrap();
        });
    });
    group.bench_function("write, launch and read", |bencher| {
        bencher.iter(|| {
            buffers[0].write().unwrap()[0] += 1.0;
            launch(&kernel, &buffers, 1.0, LEN as u32);
            buffers[2].read().unwrap()[0]
        });
    });
}

criterion_group!(benches, host, device);
criterion_main!(benches);
