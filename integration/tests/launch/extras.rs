//! Argument types, events and compiling at run time.

use std::time::Duration;

use hipskip::{Context, Grid};

use crate::common::{Gpu, counting};
use crate::support::toolchain;

#[test]
fn arguments_of_another_type_are_refused_also_after_a_good_launch() {
    let gpu = Gpu::new();
    let values = gpu.context.buffer_from(&[1f32; 4]).unwrap();
    let doubles = gpu.context.buffer_from(&[1f64; 4]).unwrap();
    let scale = |args: &[&dyn hipskip::Arg]| gpu.run("scale_by", 4, args).map_err(|error| error.to_string());
    for _ in 0..2 {
        scale(&[&2f32, &values, &4usize]).unwrap();
    }
    let kernel = "kernel scale_by(float, float*, long)";
    assert_eq!(
        scale(&[&2, &values, &4i64]).unwrap_err(),
        format!("{kernel}, argument 0: it is `float`, and was given i32")
    );
    assert!(scale(&[&2f32, &values, &4f64]).unwrap_err().ends_with("argument 2: it is `long`, and was given f64"));
    let refusal = scale(&[&2f32, &doubles, &4i64]).unwrap_err();
    assert!(
        refusal.ends_with("it is `float*`, and was given a buffer of f64; `cast` it if that is meant"),
        "{refusal}"
    );
    scale(&[&2f32, &values.cast::<u8>().unwrap(), &4i64]).unwrap();
    scale(&[&[2f32], &values.cast::<[f32; 2]>().unwrap(), &4u64]).unwrap();
    assert_eq!(values.to_vec().unwrap(), [16.0; 4]);
}

#[test]
fn an_event_orders_plain_memory_and_times_work() {
    let gpu = Gpu::new();
    let other = gpu.context.new_stream().unwrap();
    let plain = gpu.context.plain::<u32>(4096).unwrap();
    let sum = gpu.context.zeroed::<u32>(4096).unwrap();
    let grid = Grid::cover(4096, 64);
    let start = other.record().unwrap();
    gpu.kernel("fill").launch_on(&other, grid, &[&plain, &1u32, &4096u32]).unwrap();
    let filled = other.record().unwrap();
    gpu.context.stream().wait_for(&filled).unwrap();
    gpu.kernel("accumulate").launch(grid, &[&sum, &plain, &4096u32]).unwrap();
    assert_eq!(sum.to_vec().unwrap(), counting(1, 4096));
    assert!(filled.is_done().unwrap() && filled.since(&start).unwrap() > Duration::ZERO);
    assert_eq!(start.since(&filled).unwrap(), Duration::ZERO);
    assert!(Gpu::new().context.stream().wait_for(&filled).is_err());
}

#[test]
#[ignore = "needs the HIP toolchain"]
fn source_is_compiled_at_run_time() {
    // SAFETY: it is ROCm's library. Once loaded, it is found by its name.
    std::mem::forget(unsafe { libloading::Library::new(toolchain("rocm/lib/libhiprtc.so.6")) }.unwrap());
    let context = Context::checked_simulator("gfx942").unwrap();
    let source = "__global__ void raise(float* values) { values[threadIdx.x] += STEP; }";
    let code = context.compile(source, &["-DSTEP=2"]).unwrap();
    // SAFETY: the buffer has an element for each work-item.
    let raise = unsafe { context.load(code, "raise") }.unwrap().kernel("raise").unwrap();
    let values = context.buffer_from(&[1f32, 2.0]).unwrap();
    raise.launch(Grid::new(1, 2), &[&values]).unwrap();
    assert_eq!(values.to_vec().unwrap(), [3.0, 4.0]);
    let error = context.compile(source, &[]).unwrap_err().to_string();
    assert!(error.contains("source.hip:1") && error.contains("STEP"), "{error}");
}
