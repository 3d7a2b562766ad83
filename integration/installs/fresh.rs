//! The whole of a project that depends on the crate by its git URL.

use hipskip::{Context, Grid};

/// The other paths that the manual shows. The crate's own tests see more than a user does, so cannot check these.
#[allow(unused_imports)]
mod documented {
    use hipskip::analysis::{DeviceMemory, Effects, Footprint, Launch, Metadata};
    use hipskip::backend::{Device, Dispatch, Error, Located, Rows, Traffic};
    use hipskip::code::{CodeObject, Container, Target};
    use hipskip::hip::{Event, Function, Module, Status, Stream};
    use hipskip::isa::Backing;
    use hipskip::sim::machine::{Machine, Prediction};
    use hipskip::{Action, Buffer, DevicePtr, Plain, Pod, Reason, Use};
}

fn main() -> hipskip::Result<()> {
    let on_rocm = std::env::args().any(|word| word == "rocm");
    let context = if on_rocm { Context::rocm(0)? } else { Context::simulator("gfx942")? };
    // SAFETY: `weigh` stays within the first `n` elements of its arrays.
    let weigh = unsafe { context.load_file("doctor.hipfb") }?.kernel("weigh")?;
    let (values, out) = (context.buffer_from(&[1_u32, 2, 3])?, context.buffer::<u32>(3)?);
    weigh.launch(Grid::cover(3, 64), &[&values, &values, &out, &3_i32])?;
    assert_eq!(out.to_vec()?, [2, 5, 10]);
    println!("{}", context.stats());
    Ok(())
}
