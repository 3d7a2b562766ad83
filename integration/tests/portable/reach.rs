//! What a launch reaches when its kernel has no bounds.

use std::ops::Range;

use hipskip::analysis::{DeviceMemory, Effects, Footprint, Launch, Metadata, Touch};

use crate::load;

const BUFFERS: [Range<u64>; 3] = [0x10000..0x11000, 0x20000..0x21000, 0x30000..0x31000];

struct Buffers;

impl DeviceMemory for Buffers {
    fn allocations(&self, range: Range<u64>, visit: &mut dyn FnMut(Range<u64>)) {
        BUFFERS.into_iter().filter(|buffer| buffer.start < range.end && range.start < buffer.end).for_each(visit);
    }
}

/// The footprint of a launch whose arguments point to the buffers, in order.
fn footprint(file: &str, kernel: &str) -> Footprint {
    let object = load(file);
    let effects = Effects::of(&object, object.kernel(kernel).unwrap(), Metadata::Use);
    let args = BUFFERS.map(|buffer| buffer.start);
    let mut footprint = Footprint::default();
    effects.footprint(&Launch::new(bytemuck::cast_slice(&args), [1; 3], [1; 3]), &Buffers, &mut footprint);
    footprint
}

fn hulls(touches: &[Touch]) -> Vec<Range<u64>> {
    touches.iter().map(|touch| touch.region.hull()).collect()
}

#[test]
fn an_access_names_its_allocation_and_reaches_all_others() {
    for file in ["observed.bc", "observed.spv"] {
        let footprint = footprint(file, "copied");
        assert_eq!(hulls(&footprint.writes), BUFFERS[..1], "{file}");
        assert_eq!(hulls(&footprint.reads), BUFFERS[1..2], "{file}");
        assert_eq!(footprint.reachable_writes[0].range, 0..u64::MAX, "{file}");
        assert_eq!(footprint.reachable_reads[0].range, 0..u64::MAX, "{file}");
    }
    // In SPIR-V the test for null is one of an integer, which could as well be a test of one bit.
    assert_eq!(footprint("observed.bc", "copied").escapes, []);
}

#[test]
fn a_pointer_that_is_converted_or_compared_escapes() {
    for file in ["observed.bc", "observed.spv"] {
        for kernel in ["converted", "compared"] {
            assert_eq!(hulls(&footprint(file, kernel).escapes), BUFFERS[1..2], "{file} {kernel}");
        }
    }
}
