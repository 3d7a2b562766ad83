//! Random programs give the same bytes as when everything is copied around each launch.

use std::ops::Range;
use std::sync::Arc;

use fastrand::Rng;
use hipskip::backend::Simulator;
use hipskip::{Arg, Buffer, DevicePtr, Grid, Plain, Stream};

use crate::common::{Gpu, ON_ROCM, device};
use crate::pointers::Pair;
use crate::support::TARGETS;

const BUFFERS: usize = 3;
const LEN: usize = 96;
/// One wave, so that a kernel whose views overlap races in the same way on both sides.
const WIDEST: usize = 32;

/// A kernel, with a buffer and an offset for each of its pointers.
#[derive(Debug, Clone, Copy)]
struct Launch {
    kernel: &'static str,
    views: [(usize, usize); 3],
    n: u32,
    stream: usize,
}

/// The same program twice: on mirrored buffers, and on arrays that are copied whole around each launch.
struct Programs {
    gpu: Gpu,
    streams: [Stream; 2],
    buffers: Vec<Buffer<u32>>,
    table: Buffer<DevicePtr>,
    reference: Gpu,
    arrays: Vec<[u32; LEN]>,
    plain: Vec<Plain<u32>>,
    plain_table: Plain<DevicePtr>,
}

fn launch(
    gpu: &Gpu,
    stream: &Stream,
    launch: Launch,
    value: u32,
    views: [&dyn Arg; 3],
    table: &dyn Arg,
    pointer: &dyn Fn(usize) -> DevicePtr,
) {
    let ([a, b, c], n) = (views, launch.n);
    let run = |name, grid, args: &[&dyn Arg]| gpu.kernel(name).launch_on(stream, grid, args).unwrap();
    let grid = Grid::new(1, WIDEST as u32);
    match launch.kernel {
        name @ "fill" => run(name, grid, &[a, &value, &n]),
        name @ "accumulate" => run(name, grid, &[a, b, &n]),
        name @ ("add" | "gather") => run(name, grid, &[a, b, c, &n]),
        name @ "fill_where_odd" => run(name, grid, &[a, b, &value, &n]),
        name @ "fill_interior" => run(name, Grid::new(1, [4, 8]), &[a, &value, &4u32, &(2 + n / 6)]),
        name @ "copy_pair" => run(name, grid, &[&Pair { from: pointer(0), to: pointer(1), n, bias: value }]),
        "stash" => {
            run("stash", Grid::new(1, 1), &[table, a]);
            run("bump_through", grid, &[table, &n]);
        }
        name => run(name, grid, &[table, &n]),
    }
}

impl Programs {
    fn new(target: &str) -> Self {
        let simulator = |target| Simulator::new(target).unwrap();
        let gpu =
            Gpu::on(if std::env::var_os(ON_ROCM).is_some() { device() } else { Arc::new(simulator(target).checked()) });
        let reference = Gpu::on(Arc::new(simulator(&gpu.context.device().target().processor.to_string())));
        Self {
            streams: [gpu.context.stream().clone(), gpu.context.new_stream().unwrap()],
            buffers: Vec::new(),
            table: gpu.context.zeroed(1).unwrap(),
            arrays: Vec::new(),
            plain: (0..BUFFERS).map(|_| reference.context.plain(LEN).unwrap()).collect(),
            plain_table: reference.context.plain(1).unwrap(),
            gpu,
            reference,
        }
    }

    fn launch(&mut self, what: Launch, value: u32) {
        let views = what.views.map(|(buffer, offset)| self.buffers[buffer].view(offset..).unwrap());
        let pointers = what.views.map(|(buffer, offset)| self.plain[buffer].device_ptr().address() + 4 * offset as u64);
        let pointers = pointers.map(DevicePtr::from_address);
        if what.kernel == "bump_through" {
            self.table.copy_from(&[views[0].device_ptr()]).unwrap();
            self.plain_table.upload(0, &pointers[..1]).unwrap();
        }
        let stream = &self.streams[what.stream];
        launch(&self.gpu, stream, what, value, views.each_ref().map(|view| view as _), &self.table, &|index| {
            views[index].device_ptr()
        });

        self.plain.iter().zip(&self.arrays).for_each(|(plain, array)| plain.upload(0, array).unwrap());
        let (stream, args) = (self.reference.context.stream(), pointers.each_ref().map(|pointer| pointer as _));
        launch(&self.reference, stream, what, value, args, &self.plain_table, &|index| pointers[index]);
        self.plain.iter().zip(&mut self.arrays).for_each(|(plain, array)| plain.download(0, array).unwrap());
    }

    fn run(&mut self, seed: u64) {
        let random = &mut Rng::with_seed(seed);
        self.buffers = (0..BUFFERS).map(|_| self.gpu.context.zeroed(LEN).unwrap()).collect();
        self.arrays = vec![[0; LEN]; BUFFERS];
        // A few launches come again and again, as in real programs, and so take the short path.
        let known: Vec<Launch> = (0..random.usize(2..7)).map(|_| random_launch(random, seed)).collect();
        let host_share = random.u32(5..60);
        for step in 0..80 {
            if random.u32(0..100) >= host_share {
                let what =
                    if random.u8(..) < 220 { known[random.usize(..known.len())] } else { random_launch(random, seed) };
                self.launch(what, random.u32(..));
                continue;
            }
            let (buffer, range) = (random.usize(..BUFFERS), random_range(random));
            let (view, array) = (self.buffers[buffer].view(range.clone()).unwrap(), &mut self.arrays[buffer][range]);
            match random.u32(0..20) {
                0..8 => assert_eq!(*view.read().unwrap(), *array, "seed {seed}, step {step}"),
                8..13 => {
                    let mut guard = view.write().unwrap();
                    assert_eq!(*guard, *array, "seed {seed}, step {step}");
                    for (mirrored, plain) in guard.iter_mut().zip(array).step_by(2) {
                        *plain = random.u32(..);
                        *mirrored = *plain;
                    }
                }
                choice @ 13..17 => {
                    if choice == 13 {
                        view.discard().unwrap();
                    }
                    array.fill_with(|| random.u32(..));
                    view.copy_from(array).unwrap();
                }
                17 => {
                    array.fill(0);
                    view.zero().unwrap();
                }
                18 => {
                    drop(view);
                    self.buffers.remove(buffer);
                    self.buffers.insert(buffer, self.gpu.context.buffer_from(&self.arrays[buffer]).unwrap());
                }
                _ if random.bool() => self.streams[random.usize(..2)].synchronize().unwrap(),
                _ => self.streams[1] = self.gpu.context.new_stream().unwrap(),
            }
        }
        for (buffer, array) in self.buffers.iter().zip(&self.arrays) {
            assert_eq!(*buffer.read().unwrap(), *array, "seed {seed}, at the end");
        }
        self.gpu.context.synchronize().unwrap();
    }
}

fn random_range(random: &mut Rng) -> Range<usize> {
    let start = random.usize(..LEN);
    if random.u8(..) < 40 { 0..LEN } else { start..random.usize(start..=LEN.min(start + WIDEST)) }
}

fn random_launch(random: &mut Rng, seed: u64) -> Launch {
    const KERNELS: [&str; 9] = [
        "fill",
        "add",
        "accumulate",
        "fill_where_odd",
        "gather",
        "fill_interior",
        "copy_pair",
        "bump_through",
        "stash",
    ];
    // Unknown accesses order everything, and would hide a missing wait if every program had them.
    let kernels = &KERNELS[..if seed.is_multiple_of(3) { 9 } else { 7 }];
    Launch {
        kernel: kernels[random.usize(..kernels.len())],
        views: [(); 3].map(|()| (random.usize(..BUFFERS), random.usize(..=LEN - WIDEST))),
        n: random.u32(0..=WIDEST as u32),
        stream: random.usize(..2),
    }
}

/// `HIPSKIP_TEST_SEEDS` asks for a longer run.
#[test]
fn random_programs_equal_a_reference_that_copies_everything() {
    let seeds: u64 = std::env::var("HIPSKIP_TEST_SEEDS").map_or(200, |seeds| seeds.parse().unwrap());
    for (first, target) in TARGETS.into_iter().enumerate() {
        let mut programs = Programs::new(target);
        (first as u64..seeds).step_by(TARGETS.len()).for_each(|seed| programs.run(seed));
        let stats = programs.gpu.context.stats();
        assert!(stats.uploaded_bytes() + stats.downloaded_bytes() < stats.launches * 4 * LEN as u64, "{stats}");
    }
}
