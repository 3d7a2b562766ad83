//! Typical kernels, one at a time.

use std::hint::black_box;
use std::ops::Range;
use std::time::Duration;

use criterion::Criterion;
use hipskip::analysis::{DeviceMemory, Effects, Footprint, Launch, Metadata};
use hipskip::code::{Container, Kernel};

const SIZE: u64 = 1 << 30;

/// Each pointer has an allocation of its own, with room after it.
struct Spaced;

impl DeviceMemory for Spaced {
    fn allocations(&self, range: Range<u64>, visit: &mut dyn FnMut(Range<u64>)) {
        let all = (0..4).map(|index| pointer(index)..pointer(index) + SIZE);
        all.filter(|allocation| allocation.start < range.end && range.start < allocation.end).for_each(visit);
    }
}

fn pointer(index: usize) -> u64 {
    (1 << 46) + 2 * SIZE * index as u64
}

/// The pointers come first, then `sizes`.
fn arguments(kernel: &Kernel, sizes: &[u64]) -> Vec<u8> {
    let mut bytes = vec![0; kernel.explicit_size() as usize];
    let values = (0..kernel.args.len() - sizes.len()).map(pointer).chain(sizes.iter().copied());
    for (arg, value) in kernel.args.iter().zip(values) {
        bytes[arg.offset as usize..][..arg.size as usize].copy_from_slice(&value.to_le_bytes()[..arg.size as usize]);
    }
    bytes
}

pub fn measure(criterion: &mut Criterion) {
    let file = Container::new(include_bytes!("../../integration/kernels/analysis/bytes.hipfb"), "bytes").unwrap();
    let object = file.select(&"gfx942".parse().unwrap()).unwrap()[0].load().unwrap();
    let (line, plane) = ([[3907, 1, 1], [256, 1, 1]], [[63, 63, 1], [16, 16, 1]]);
    let cases: [(_, _, &[u64]); 8] = [
        ("guarded", line, &[1_000_000, 0]),
        ("grid_stride", line, &[100_000_000]),
        ("interior", plane, &[1000, 1000]),
        ("product", plane, &[1000, 1000, 1000]),
        ("nearest", line, &[1_000_000, 16, 8]),
        ("sparse", line, &[1_000_000]),
        ("reduce", line, &[100_000_000]),
        ("histogram", line, &[100_000_000]),
    ];
    let mut group = criterion.benchmark_group("analysis");
    group.warm_up_time(Duration::from_millis(200)).measurement_time(Duration::from_millis(600));
    for (name, [grid, block], sizes) in cases {
        let kernel = object.kernel(name).unwrap();
        let (effects, args) = (Effects::of(&object, kernel, Metadata::Use), arguments(kernel, sizes));
        let launch = Launch::new(&args, grid, block);
        let mut footprint = Footprint::default();
        group.bench_function(format!("kernel/{name}"), |it| it.iter(|| Effects::of(&object, kernel, Metadata::Use)));
        group.bench_function(format!("new shape/{name}"), |it| {
            it.iter(|| effects.footprint(black_box(&launch), &Spaced, &mut footprint));
        });
    }
}
