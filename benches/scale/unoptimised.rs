//! Loading a debug build, whose atomics are all flat and lie in functions, and launching one of its kernels.

use hipskip::Context;

use crate::GRID;

/// Its items are the kernels of the binary.
pub fn first_launch(context: Context, kernels: usize) -> Box<dyn FnOnce() -> usize> {
    let image: &[u8] = match kernels {
        100 => include_bytes!("../../integration/kernels/atomics/many-100.hipfb"),
        1_000 => include_bytes!("../../integration/kernels/atomics/many-1000.hipfb"),
        _ => panic!("there are binaries of 100 and of 1,000 kernels"),
    };
    let totals = context.zeroed::<u64>(64).unwrap();
    Box::new(move || {
        // SAFETY: nothing runs.
        let module = unsafe { context.load(image, "many") }.unwrap();
        module.kernel("count_100").unwrap().launch(GRID, &[&totals, &3u32]).unwrap();
        kernels
    })
}
