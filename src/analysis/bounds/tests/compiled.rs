//! The sure accesses of compiled kernels, against the interpreter. Writes drop uploads, and reads refuse launches.

use std::ops::Range;

use fastrand::Rng;

use crate::analysis::program::Tree;
use crate::analysis::testing::compiled;
use crate::analysis::testing::interpreter::{IMAGE, surely_touched};
use crate::analysis::{DeviceMemory, Effects, Footprint, Launch, Metadata, StridedRange};
use crate::code::{CodeObject, Kernel};

const BUNDLES: [&str; 7] = ["bytes", "divisions", "divisions-19", "generated", "generated-19", "loops", "loops-19"];
const LAUNCHES_A_KERNEL: usize = 6;
/// The one allocation.
const HEAP: Range<u64> = 0x7f00_0000_0000..0x7f10_0000_0000;

struct Device<'a>(&'a CodeObject);

impl DeviceMemory for Device<'_> {
    fn allocations(&self, range: Range<u64>, visit: &mut dyn FnMut(Range<u64>)) {
        if range.start < HEAP.end && HEAP.start < range.end {
            visit(HEAP);
        }
    }

    fn variable(&self, name: &str) -> Option<Range<u64>> {
        let place = self.0.image()?.symbol(name)?.range();
        Some(IMAGE + place.start..IMAGE + place.end)
    }
}

/// Pointers that lie far apart, and sizes around those of the launch.
fn arguments(kernel: &Kernel, items: u32, rng: &mut Rng) -> Vec<u8> {
    let mut bytes = vec![0; kernel.explicit_size() as usize];
    for arg in &kernel.args {
        let pointer = HEAP.start + (u64::from(arg.offset + 1) << 26);
        for field in bytes[arg.offset as usize..][..arg.size as usize].chunks_mut(8) {
            let size = if rng.bool() { rng.u32(..12) } else { rng.u32(..=items + 2) };
            let word = if arg.is_memory() { pointer } else { size.into() };
            field.copy_from_slice(&word.to_le_bytes()[..field.len()]);
        }
    }
    bytes
}

/// What the analysis calls sure in a launch, and the tree that has to bear it out.
type Claim = for<'a> fn(&CodeObject, &'a Effects, &Launch<'_>) -> (Vec<StridedRange>, &'a Tree);

/// Checks one random launch, and says whether it had sure accesses to check.
fn check_launch(object: &CodeObject, kernel: &Kernel, effects: &Effects, claim: Claim, rng: &mut Rng) -> bool {
    let rank = rng.usize(1..=3);
    let widest = [70, 6, 3][rank - 1];
    let block = [0, 1, 2].map(|axis| if axis < rank { rng.u32(1..=widest) } else { 1 });
    let grid = [0, 1, 2].map(|axis| if axis < rank { rng.u32(1..=3) } else { 1 });
    let partial = block.map(|items| if rng.u32(..4) == 0 { rng.u32(..items) } else { 0 });
    let args = arguments(kernel, grid[0] * block[0], rng);
    let launch = Launch { partial, ..Launch::new(&args, grid, block) };
    let (regions, tree) = claim(object, effects, &launch);
    if regions.is_empty() {
        return false;
    }
    let Some(touched) = surely_touched(&effects.program, tree, &launch) else { return false };
    for run in regions.iter().flat_map(StridedRange::runs) {
        let missing = touched.gaps(&run).next();
        assert_eq!(missing, None, "{} of {} in {launch:?}", kernel.name, object.file());
    }
    true
}

fn check_kernels(claim: Claim) {
    let mut rng = Rng::with_seed(1);
    let mut checked = 0;
    for object in BUNDLES.into_iter().flat_map(compiled) {
        for kernel in object.kernels() {
            let effects = Effects::of(&object, kernel, Metadata::Ignore);
            checked +=
                (0..LAUNCHES_A_KERNEL).filter(|_| check_launch(&object, kernel, &effects, claim, &mut rng)).count();
        }
    }
    assert!(checked > 1000, "only {checked} launches had sure accesses");
}

#[test]
fn sure_writes_are_written_when_every_work_item_and_iteration_is_run() {
    check_kernels(|object, effects, launch| {
        let mut footprint = Footprint::default();
        effects.footprint(launch, &Device(object), &mut footprint);
        (footprint.sure_writes.iter().map(|touch| touch.region).collect(), &effects.program.accesses)
    });
}

#[test]
fn sure_reads_are_read_when_every_work_item_and_iteration_is_run() {
    check_kernels(|_, effects, launch| {
        (effects.sure_reads(launch).iter().map(|read| read.region).collect(), &effects.program.sure_loads)
    });
}
