//! Any code object through the analysis, and through launches whose arguments come from the input's last bytes.
#![no_main]

use std::ops::Range;

use hipskip::analysis::{DeviceMemory, Effects, Footprint, Launch, Metadata};
use hipskip::code::CodeObject;

const BUFFER: Range<u64> = 1 << 40..(1 << 40) + (1 << 20);

/// One buffer, full of pointers to itself.
struct OneBuffer;

impl DeviceMemory for OneBuffer {
    fn allocations(&self, range: Range<u64>, visit: &mut dyn FnMut(Range<u64>)) {
        if range.start < BUFFER.end && BUFFER.start < range.end {
            visit(BUFFER);
        }
    }

    fn variable(&self, _name: &str) -> Option<Range<u64>> {
        Some(4096..8192)
    }

    fn read_table(&self, _address: u64, bytes: &mut [u8]) -> bool {
        bytes.iter_mut().zip(BUFFER.start.to_le_bytes().into_iter().cycle()).for_each(|(byte, new)| *byte = new);
        true
    }
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Ok(object) = CodeObject::parse(bytes.to_vec(), "input") else { return };
    for (kernel, metadata) in object.kernels().iter().zip([Metadata::Use, Metadata::Ignore].into_iter().cycle()).take(8)
    {
        let effects = Effects::of(&object, kernel, metadata);
        assert_eq!(effects.args.len(), kernel.args.len());
        let mut args: Vec<u8> = bytes.iter().rev().copied().cycle().take(kernel.explicit_size() as usize).collect();
        for arg in kernel.args.iter().filter(|arg| arg.is_memory() && arg.size == 8) {
            args[arg.offset as usize..][..8].copy_from_slice(&BUFFER.start.to_le_bytes());
        }
        for (grid, block) in [([3, 2, 1], [64, 2, 1]), ([i32::MAX as u32, 65535, 65535], [1, 1, 1024])] {
            let launch = Launch::new(&args, grid, block);
            effects.footprint(&launch, &OneBuffer, &mut Footprint::default());
            effects.sure_reads(&launch);
        }
    }
});
