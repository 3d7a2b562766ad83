//! The paths that an atomic can take: the fast one, and the checks on the device, on the host and at launch.
//!
//!     cargo run --release --example atomics [-- --sim[=ARCH]]

#[path = "harness/mod.rs"]
mod harness;

use std::process::ExitCode;

use harness::Result;
use hipskip::{DevicePtr, Error, Grid, Kernel, Module};

/// A target that drops some atomics on host memory, so that the last check has something to show.
const DEFAULT_TARGET: &str = "gfx90a";

fn main() -> ExitCode {
    harness::exit_code("atomics", run())
}

fn run() -> Result<()> {
    let context = harness::context_from_arguments("atomics", DEFAULT_TARGET)?;
    println!("atomics, on {}", context.device().name());
    // SAFETY: the kernels are this repository's, and stay within the memory that they are given.
    let module = unsafe { context.load(include_bytes!("kernels/atomics.hipfb"), "atomics") }?;

    let count = introduce(&module, "count", "Fast path: the address space is known")?;
    let total = context.zeroed::<u64>(1)?;
    count.launch(Grid::new(4, 64), &[&total])?;
    expect("256 threads counted", &total.to_vec()?, &[256])?;

    let anywhere = introduce(&module, "anywhere", "Checked on the device: some lanes have private addresses")?;
    let results = context.buffer::<u64>(6)?;
    anywhere.launch(Grid::new(1, 6), &[&results])?;
    expect("no lane lost its update", &results.to_vec()?, &[100, 101, 102, 103, 104, 105])?;

    let through_table = introduce(&module, "through_table", "Checked on the host: the target is not known")?;
    let (first, second) = (context.buffer_from(&[10u64])?, context.buffer_from(&[20u64])?);
    let table = context.buffer_from(&[first.device_ptr(), second.device_ptr(), second.device_ptr()])?;
    through_table.launch(Grid::new(1, 3), &[&table])?;
    expect("buffers that were not arguments went both ways", &[first.read()?[0], second.read()?[0]], &[11, 22])?;

    let set_flags = introduce(&module, "set_flags", "Checked at launch: the kind of memory matters")?;
    let flags = context.zeroed::<u32>(1)?;
    set_flags.launch(Grid::new(1, 4), &[&flags])?;
    expect("hipskip's own buffers are always safe", &[flags.read()?[0].into()], &[15])?;
    let pinned = context.device().allocate_host(4)?;
    match set_flags.launch(Grid::new(1, 4), &[&DevicePtr::from_address(pinned.as_ptr() as u64)]) {
        Err(Error::DroppedAtomic(message)) => println!("  pinned host memory is refused: {message}"),
        accepted => {
            accepted.map(|()| println!("  pinned host memory is accepted: this GPU does not drop the atomic"))?
        }
    }
    context.synchronize()?;
    // SAFETY: it came from `allocate_host`, and the device has finished with it.
    Ok(unsafe { context.device().free_host(pinned) }?)
}

/// Finds a kernel, and prints what hipskip made of its atomics.
fn introduce(module: &Module, name: &str, title: &str) -> Result<Kernel> {
    println!("\n{title}");
    let kernel = module.kernel(name)?;
    for site in &kernel.effects().atomics {
        let spaces = site.spaces.names().collect::<Vec<_>>().join(", ");
        println!("  {name}: {} on {spaces}: {} ({})", site.mnemonic, site.path, site.reason);
    }
    Ok(kernel)
}

fn expect(claim: &str, found: &[u64], expected: &[u64]) -> Result<()> {
    if found != expected {
        return Err(format!("expected {expected:?}, but found {found:?}").into());
    }
    println!("  {claim}: {found:?}");
    Ok(())
}
