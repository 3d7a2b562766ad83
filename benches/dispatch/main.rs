//! The cost of a launch.
//!
//! `host` runs the ROCm back end on a runtime that does nothing, which leaves hipskip's own cost. The other groups run
//! on a GPU if there is one, else on the simulator, and are named after it and the kind of memory. For paged memory, the
//! benchmark runs itself under `hipskip run --managed`.

mod idle;

use std::env;
use std::hint::black_box;
use std::process::Command;

use criterion::Criterion;
use hipskip::backend::Rocm;
use hipskip::{Arg, Buffer, Context, DevicePtr, Grid, Kernel};

const LEN: usize = 256;

fn setup(context: &Context, buffers: usize) -> (Kernel, Vec<Buffer<f32>>) {
    // SAFETY: the kernels stay within the length that they are given.
    let module = unsafe { context.load(include_bytes!("../../integration/kernels/launch/wide.hipfb"), "wide") };
    let kernel = module.unwrap().kernel(&format!("step{buffers}")).unwrap();
    (kernel, (0..buffers).map(|_| context.buffer_from(&[1.0; LEN]).unwrap()).collect())
}

fn launch(kernel: &Kernel, buffers: &[impl Arg], time: f32, len: u32) {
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

/// `round_trip` changes an input, has its argument launch, and reads a result.
fn on_device(
    criterion: &mut Criterion,
    context: &Context,
    memory: &str,
    arrays: &[impl Arg],
    round_trip: impl Fn(&dyn Fn()) -> f32,
) {
    let (kernel, _) = setup(context, 3);
    let step = || launch(&kernel, arrays, 1.0, LEN as u32);
    let mut group = criterion.benchmark_group(format!("{memory} memory on {}", context.device().name()));
    group.bench_function("launch and wait", |bencher| {
        bencher.iter(|| {
            step();
            context.synchronize().unwrap();
        });
    });
    group.bench_function("write, launch and read", |bencher| bencher.iter(|| round_trip(&step)));
}

fn mirrored(criterion: &mut Criterion, context: &Context) {
    let (_, buffers) = setup(context, 3);
    on_device(criterion, context, "mirrored", &buffers, |step| {
        buffers[0].write().unwrap()[0] += 1.0;
        step();
        buffers[2].read().unwrap()[0]
    });
}

fn plain(criterion: &mut Criterion, context: &Context) {
    let arrays = [(); 3].map(|()| context.plain::<f32>(LEN).unwrap());
    on_device(criterion, context, "plain", &arrays, |step| {
        let mut values = [1.0; LEN];
        arrays[0].upload(0, &values).unwrap();
        step();
        arrays[2].download(0, &mut values).unwrap();
        values[0]
    });
}

fn paged(criterion: &mut Criterion) {
    let context = Context::rocm(0).unwrap();
    let arrays = [(); 3].map(|()| DevicePtr::from_address(Rocm::allocate_managed(size_of::<[f32; LEN]>()).unwrap()));
    // SAFETY: the host uses the memory only while no kernel runs.
    on_device(criterion, &context, "paged", &arrays, |step| unsafe {
        *arrays[0].as_ptr::<f32>() += 1.0;
        step();
        context.synchronize().unwrap();
        arrays[2].as_ptr::<f32>().read_volatile()
    });
}

fn main() {
    let criterion = &mut Criterion::default().configure_from_args();
    if env::var_os("HIPSKIP_MANAGED").is_some() {
        return paged(criterion);
    }
    host(criterion);
    let gpu = Context::rocm(0);
    let sim = gpu.is_err().then_some("--sim");
    let context = gpu.or_else(|_| Context::simulator("gfx942")).unwrap();
    mirrored(criterion, &context);
    plain(criterion, &context);
    let mut again = Command::new(env!("CARGO_BIN_EXE_hipskip"));
    again.args(["run", "--managed"]).args(sim).arg("--").arg(env::current_exe().unwrap()).args(env::args_os().skip(1));
    assert!(again.status().unwrap().success());
    criterion.final_summary();
}
