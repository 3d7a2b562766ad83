//! What a launch costs the host, and that it stays so at scale.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use hipskip::{Arg, Buffer, Context, Grid};

use crate::common::{Gpu, WIDE, load};
use crate::idle;

thread_local!(static ALLOCATIONS: Cell<u64> = const { Cell::new(0) });

struct Counting;

// SAFETY: the system's allocator does the work.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        // SAFETY: the caller's promise.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, memory: *mut u8, layout: Layout) {
        // SAFETY: the caller's promise.
        unsafe { System.dealloc(memory, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

/// The allocations, launches and other HIP calls of `work`.
fn cost(work: impl FnOnce()) -> [u64; 3] {
    let counts = || [ALLOCATIONS.get(), idle::LAUNCHES.get(), idle::OTHER_CALLS.get()];
    let before = counts();
    work();
    let after = counts();
    [0, 1, 2].map(|index| after[index] - before[index])
}

fn buffers(context: &Context, count: usize) -> Vec<Buffer<f32>> {
    (0..count).map(|_| context.buffer_from(&[1.0; 64]).unwrap()).collect()
}

#[test]
fn a_launch_on_resident_buffers_allocates_nothing_and_makes_no_hip_call_but_the_launch() {
    let context = idle::context();
    let step = load(&context, WIDE).unwrap().kernel("step3").unwrap();
    let [a, b, c] = &buffers(&context, 3)[..] else { unreachable!() };
    // The time step changes, and two of the buffers change places.
    let launch = |turn: u32| {
        let (from, to) = if turn.is_multiple_of(2) { (b, c) } else { (c, b) };
        step.launch(Grid::cover(64, 64), &[a, from, to, &(turn as f32), &64u32]).unwrap();
    };
    (0..2).for_each(launch);
    assert_eq!(cost(|| (2..102).for_each(launch)), [0, 100, 0]);
    drop(c.read().unwrap());
    assert_eq!(cost(|| (0..2).for_each(launch)), [0, 2, 0]);
}

#[test]
fn sixty_four_arguments_cost_no_allocation_either() {
    let context = idle::context();
    let (step, buffers) = (load(&context, WIDE).unwrap().kernel("step62").unwrap(), buffers(&context, 62));
    let args: Vec<&dyn Arg> = buffers.iter().map(|buffer| buffer as _).chain([&1f32 as _, &64u32 as _]).collect();
    step.launch(Grid::cover(64, 64), &args).unwrap();
    assert_eq!(cost(|| step.launch(Grid::cover(64, 64), &args).unwrap()), [0, 1, 0]);
}

#[test]
fn a_stream_that_forgets_its_launches_still_waits_for_them() {
    let gpu = Gpu::new();
    let (early, late, fill) = (gpu.counting(1), gpu.counting(1), gpu.kernel("fill"));
    for value in [1u32, 2] {
        fill.launch(Grid::new(1, 1), &[&early, &value, &1u32]).unwrap();
    }
    gpu.context.assume_read_write(false);
    let other = gpu.context.new_stream().unwrap();
    gpu.kernel("accumulate").launch_on(&other, Grid::new(1, 1), &[&late, &early, &1u32]).unwrap();
    assert_eq!(late.to_vec().unwrap(), [2]);
}

#[test]
fn more_shapes_than_a_stream_keeps_are_all_counted_and_marked() {
    const COUNT: usize = 20_000;
    let context = idle::context();
    let (step, arena) =
        (load(&context, WIDE).unwrap().kernel("step3").unwrap(), context.zeroed::<f32>(2 * COUNT).unwrap());
    let input = arena.view(1..).unwrap();
    for index in 0..COUNT {
        step.launch(Grid::new(1, 1), &[&input, &input, &arena.view(2 * index..).unwrap(), &1f32, &1u32]).unwrap();
    }
    drop(arena.read().unwrap());
    let stats = context.stats();
    assert_eq!((stats.launches, stats.downloaded_bytes()), (COUNT as u64, 4 * COUNT as u64));
}
