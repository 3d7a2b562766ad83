//! The engine at two sizes of each job: from Rust on a runtime that does nothing, and from a HIP program on the
//! simulator. The time for each item should stay level.
//!
//!     cargo bench --bench scale [-- TEXT]     # only the jobs whose name holds TEXT
//!
//! Each row runs in a process of its own, so that its peak memory is its own. Times are CPU time, on all threads.

#[path = "../dispatch/idle.rs"]
mod idle;
mod program;
#[path = "../../integration/tests/support/mod.rs"]
mod support;
mod unoptimised;

use std::process::Command;

use hipskip::{Arg, Buffer, Context, Grid, Kernel, Module, Reason};

const GRID: Grid = Grid { blocks: [1; 3], block: [64, 1, 1], shared_bytes: 0 };

/// Prepares a job of this size, and gives the part to time. That returns the number of items it did.
type Job = fn(Context, usize) -> Box<dyn FnOnce() -> usize>;

const JOBS: &[(&str, [usize; 2], Job)] = &[
    ("launches, 3 buffers", [100_000, 1_000_000], |context, count| repeat(&context, 3, count)),
    ("launches, 8 buffers", [100_000, 1_000_000], |context, count| repeat(&context, 8, count)),
    ("launches, 64 arguments", [100_000, 1_000_000], |context, count| repeat(&context, 62, count)),
    ("launches, each on a new slice", [100_000, 1_000_000], new_slices),
    ("launches, each of a new shape", [100_000, 1_000_000], new_shapes),
    ("32 columns written, then read, by rows", [6_400, 64_000], columns),
    ("launches, each read back", [100_000, 1_000_000], read_back),
    ("launches, by threads with a stream each", [2, 64], threads),
    ("launches, by live buffers", [10, 100_000], among_buffers),
    ("launches of unknown reach, by live buffers", [10, 100_000], unknown_among_buffers),
    ("buffers made, used and dropped", [10_000, 100_000], buffer_lives),
    ("launches and reads, by bytes in a buffer", [4, 4 << 30], by_size),
    ("scattered dirty ranges", [10_000, 100_000], scattered),
    ("open guards", [10_000, 100_000], open_guards),
    ("modules", [500, 5_000], modules),
    ("streams", [100, 1_000], streams),
    ("first launch, by -O0 kernels with atomics", [100, 1_000], unoptimised::first_launch),
];

fn load(context: &Context) -> Module {
    // SAFETY: nothing runs.
    unsafe { context.load(include_bytes!("../../integration/kernels/launch/wide.hipfb"), "wide") }.unwrap()
}

fn kernel(context: &Context, name: &str) -> Kernel {
    load(context).kernel(name).unwrap()
}

fn buffers(context: &Context, count: usize) -> Vec<Buffer<f32>> {
    (0..count).map(|_| context.buffer_from(&[1.0]).unwrap()).collect()
}

fn step3(kernel: &Kernel, a: &Buffer<f32>, b: &Buffer<f32>, out: &Buffer<f32>) {
    kernel.launch(GRID, &[a, b, out, &1f32, &1u32]).unwrap();
}

/// The first and the last buffer change places, and the time step grows.
fn repeat(context: &Context, width: usize, count: usize) -> Box<dyn FnOnce() -> usize> {
    let (kernel, buffers) = (kernel(context, &format!("step{width}")), buffers(context, width));
    Box::new(move || {
        let times: Vec<f32> = (0..1000).map(|turn| turn as f32).collect();
        let mut turns: Vec<Vec<&dyn Arg>> = Vec::new();
        for (turn, time) in times.iter().enumerate() {
            turns.push(buffers.iter().map(|buffer| buffer as _).chain([time as _, &1u32 as _]).collect());
            turns[turn].swap(0, turn % 2 * (width - 1));
        }
        turns.iter().cycle().take(count).for_each(|args| kernel.launch(GRID, args).unwrap());
        count
    })
}

fn new_slices(context: Context, count: usize) -> Box<dyn FnOnce() -> usize> {
    let (kernel, input) = (kernel(&context, "step3"), buffers(&context, 2));
    let arena = context.buffer::<f32>(count).unwrap();
    Box::new(move || (0..count).map(|at| step3(&kernel, &input[0], &input[1], &arena.view(at..).unwrap())).count())
}

fn new_shapes(context: Context, count: usize) -> Box<dyn FnOnce() -> usize> {
    let kernel = kernel(&context, "step3");
    let values = context.zeroed::<f32>(count).unwrap();
    Box::new(move || {
        for len in 1..=count {
            kernel.launch(Grid::cover(len, 64), &[&values, &values, &values, &1f32, &(len as u32)]).unwrap();
        }
        count
    })
}

/// Every other column of 64, which at the larger size is 16 MB.
fn columns(context: Context, rows: usize) -> Box<dyn FnOnce() -> usize> {
    let kernel = kernel(&context, "fill_column");
    let matrix = context.buffer_from(&vec![1f32; 64 * rows]).unwrap();
    Box::new(move || {
        for column in (0..64).step_by(2) {
            kernel.launch(Grid::cover(rows, 64), &[&matrix.view(column..).unwrap(), &64u32, &2f32]).unwrap();
        }
        matrix.read().unwrap();
        rows
    })
}

fn read_back(context: Context, count: usize) -> Box<dyn FnOnce() -> usize> {
    let (kernel, buffers) = (kernel(&context, "step3"), buffers(&context, 3));
    Box::new(move || {
        for _ in 0..count {
            step3(&kernel, &buffers[0], &buffers[1], &buffers[2]);
            buffers[2].read().unwrap();
        }
        count
    })
}

fn threads(context: Context, count: usize) -> Box<dyn FnOnce() -> usize> {
    const LAUNCHES: usize = 2_000_000;
    let (kernel, input, outputs) = (kernel(&context, "step3"), buffers(&context, 2), buffers(&context, count));
    Box::new(move || {
        std::thread::scope(|scope| {
            for out in &outputs {
                let (kernel, stream, args) = (&kernel, context.new_stream().unwrap(), (&input[0], &input[1]));
                let launch = move |_| kernel.launch_on(&stream, GRID, &[args.0, args.1, out, &1f32, &1u32]).unwrap();
                scope.spawn(move || (0..LAUNCHES / count).for_each(launch));
            }
        });
        LAUNCHES
    })
}

/// Goes round all the buffers, three at a time.
fn among_buffers(context: Context, count: usize) -> Box<dyn FnOnce() -> usize> {
    let (kernel, buffers) = (kernel(&context, "step3"), buffers(&context, count));
    let go_round = move |launches| {
        let triples = buffers.chunks_exact(3).cycle().take(launches);
        triples.map(|three| step3(&kernel, &three[0], &three[1], &three[2])).count()
    };
    go_round(count);
    Box::new(move || go_round(1_000_000))
}

/// The kernel may write any of the buffers, and the host reads one after each launch.
fn unknown_among_buffers(context: Context, count: usize) -> Box<dyn FnOnce() -> usize> {
    let (kernel, buffers) = (kernel(&context, "scatter"), buffers(&context, count));
    let table = context.buffer_from(&buffers.iter().map(Buffer::device_ptr).collect::<Vec<_>>()).unwrap();
    let which = context.zeroed::<u32>(64).unwrap();
    let go_round = move |launches| {
        for buffer in buffers.iter().cycle().take(launches) {
            kernel.launch(GRID, &[&table, &which, &1f32]).unwrap();
            buffer.read().unwrap();
        }
        launches
    };
    go_round(2);
    Box::new(move || go_round(100_000))
}

fn buffer_lives(context: Context, count: usize) -> Box<dyn FnOnce() -> usize> {
    let kernel = kernel(&context, "step3");
    Box::new(move || {
        let buffers = buffers(&context, count);
        buffers.windows(3).for_each(|three| step3(&kernel, &three[0], &three[1], &three[2]));
        buffers.into_iter().for_each(|buffer| drop(buffer.read().unwrap()));
        count
    })
}

fn by_size(context: Context, bytes: usize) -> Box<dyn FnOnce() -> usize> {
    let (kernel, len) = (kernel(&context, "step3"), bytes / 4);
    let [a, b, out] = [(); 3].map(|()| context.zeroed::<f32>(len).unwrap());
    Box::new(move || {
        for _ in 0..100_000 {
            kernel.launch(Grid::cover(len, 256), &[&a, &b, &out, &1f32, &(len as u32)]).unwrap();
            out.read().unwrap();
        }
        100_000
    })
}

/// Dirties that many separate elements in random order, and launches on them all.
fn scattered(context: Context, count: usize) -> Box<dyn FnOnce() -> usize> {
    let (kernel, len, mut random) = (kernel(&context, "step3"), 8 * count, fastrand::Rng::with_seed(1));
    let (input, out) = (context.zeroed::<f32>(len).unwrap(), context.buffer::<f32>(len).unwrap());
    let mut places: Vec<usize> = (0..count).map(|index| 8 * index + random.usize(..7)).collect();
    random.shuffle(&mut places);
    let launch =
        move |input: &Buffer<f32>| kernel.launch(Grid::cover(len, 256), &[input, input, &out, &1f32, &(len as u32)]);
    launch(&input).unwrap();
    Box::new(move || {
        places.iter().for_each(|&at| input.view(at..=at).unwrap().write().unwrap()[0] = 1.0);
        launch(&input).unwrap();
        assert_eq!(context.stats().reason(Reason::MayBeRead).bytes, 4 * count as u64);
        count
    })
}

fn open_guards(context: Context, count: usize) -> Box<dyn FnOnce() -> usize> {
    let buffer = context.zeroed::<f32>(2 * count).unwrap();
    Box::new(move || {
        (0..count).map(|at| buffer.view(2 * at..=2 * at).unwrap().write().unwrap()).collect::<Vec<_>>().len()
    })
}

fn modules(context: Context, count: usize) -> Box<dyn FnOnce() -> usize> {
    let buffers = buffers(&context, 3);
    Box::new(move || {
        let kernels: Vec<_> = (0..count).map(|_| kernel(&context, "step3")).collect();
        kernels.iter().map(|kernel| step3(kernel, &buffers[0], &buffers[1], &buffers[2])).count()
    })
}

/// Each stream takes the buffer over from the one before.
fn streams(context: Context, count: usize) -> Box<dyn FnOnce() -> usize> {
    let (kernel, buffers) = (kernel(&context, "step3"), buffers(&context, 3));
    Box::new(move || {
        let streams: Vec<_> = (0..count).map(|_| context.new_stream().unwrap()).collect();
        let args: [&dyn Arg; 5] = [&buffers[0], &buffers[1], &buffers[2], &1f32, &1u32];
        streams.iter().cycle().take(10 * count).map(|stream| kernel.launch_on(stream, GRID, &args).unwrap()).count()
    })
}

/// The CPU seconds so far of this process or of its children, and their peak memory in MiB.
fn usage(whose: libc::c_int) -> (f64, f64) {
    // SAFETY: zeros are a valid `rusage`, which the call fills.
    let usage = unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        libc::getrusage(whose, &mut usage);
        usage
    };
    let seconds = |time: libc::timeval| time.tv_sec as f64 + time.tv_usec as f64 / 1e6;
    (seconds(usage.ru_utime) + seconds(usage.ru_stime), usage.ru_maxrss as f64 / 1024.0)
}

fn print_row(name: &str, size: usize) {
    let (whose, timed): (_, Box<dyn FnOnce() -> usize>) = match program::JOBS.iter().find(|job| job.0 == name) {
        Some(&(_, job, _)) => {
            let run = move || {
                program::run(job, size);
                size
            };
            (libc::RUSAGE_CHILDREN, Box::new(run))
        }
        None => {
            let (_, _, job) = JOBS.iter().find(|job| job.0 == name).expect("a job's name");
            (libc::RUSAGE_SELF, job(idle::context(), size))
        }
    };
    let (start, _) = usage(whose);
    let items = timed();
    let (end, peak) = usage(whose);
    println!("{name:<44} {size:>11} {:>12.0} {peak:>9.1}", (end - start) * 1e9 / items as f64);
}

fn main() {
    let args: Vec<String> = std::env::args().skip(1).filter(|arg| !arg.starts_with("--")).collect();
    if let [name, size] = &args[..] {
        return print_row(name, size.parse().expect("a size"));
    }
    program::build();
    println!("{:<44} {:>11} {:>12} {:>9}", "job", "size", "ns an item", "peak MiB");
    let rows = JOBS.iter().map(|job| (job.0, job.1)).chain(program::JOBS.map(|job| (job.0, job.2)));
    for (name, sizes) in rows.filter(|(name, _)| args.first().is_none_or(|text| name.contains(text))) {
        for size in sizes {
            let row = Command::new(std::env::current_exe().unwrap()).args([name, &size.to_string()]).status();
            assert!(row.unwrap().success(), "{name} failed");
        }
    }
}
