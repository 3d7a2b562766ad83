//! Built-in workloads that check their own results. Each returns what it found, in words.

use std::time::Instant;

use crate::backend::Rows;
use crate::command::Failure;
use crate::plan::Direction;
use crate::report::Size;
use crate::{Context, Grid, Module, Plain};

const KERNELS: &[u8] = include_bytes!("../../../integration/builtin/doctor.hipfb");
/// Large enough that comparing it beats copying it on a real link.
const LEN: usize = 1 << 18;
const ARRAY_BYTES: u64 = (LEN * size_of::<u32>()) as u64;
const STEPS: u32 = 8;
const LINK_BYTES: usize = 16 << 20;

pub type Check = fn(&Context) -> Result<String, Failure>;

pub fn load(context: &Context) -> crate::Result<Module> {
    // SAFETY: the kernels stay within the arrays that the checks below give them.
    unsafe { context.load(KERNELS, "the built-in kernels") }
}

fn pattern(seed: u32) -> Vec<u32> {
    (seed..).take(LEN).map(|value| value.wrapping_mul(0x9e37_79b9)).collect()
}

fn compare(weights: &[u32], input: &[u32], output: &[u32]) -> Result<(), Failure> {
    match (0..LEN).find(|&at| output[at] != weights[at].wrapping_mul(input[at]).wrapping_add(1)) {
        Some(at) => Err(format!("element {at} of the result is wrong").into()),
        None => Ok(()),
    }
}

/// Mirrored buffers: the weights go up once, and the output never.
pub fn launcher(context: &Context) -> Result<String, Failure> {
    let weigh = load(context)?.kernel("weigh")?;
    let weights = pattern(0);
    let (on_weights, input, output) =
        (context.buffer_from(&weights)?, context.buffer::<u32>(LEN)?, context.buffer_from(&weights)?);
    let before = context.stats().uploaded_bytes();
    for step in 1..=STEPS {
        input.copy_from(&pattern(step))?;
        weigh.launch(Grid::cover(LEN, 256), &[&on_weights, &input, &output, &(LEN as i32)])?;
        compare(&weights, &input.read()?, &output.read()?)?;
    }
    let (uploaded, needed) = (context.stats().uploaded_bytes() - before, u64::from(STEPS + 1) * ARRAY_BYTES);
    if uploaded > needed {
        return Err(format!("results match, but {} went up where {} suffice", Size(uploaded), Size(needed)).into());
    }
    Ok(format!("results match; uploaded {} of {}", Size(uploaded), Size(u64::from(3 * STEPS) * ARRAY_BYTES)))
}

/// A 64-bit atomic that the hardware drops in half of the lanes, unless it is rewritten.
pub fn atomics(context: &Context) -> Result<String, Failure> {
    const LANES: usize = 64;
    let counts = context.zeroed::<u64>(1 + LANES)?;
    load(context)?.kernel("count_anywhere")?.launch(Grid::cover(LANES, LANES as u32), &[&counts, &2_i32])?;
    let expected = [LANES as u64 / 2].into_iter().chain([1, 0].repeat(LANES / 2));
    if !counts.to_vec()?.into_iter().eq(expected) {
        return Err("the checked path lost an update".into());
    }
    Ok("global and private lanes were all counted".into())
}

/// Copies straight from and to pageable memory, as most programs do. [`Plain`]'s own copies go through pinned memory.
pub fn copy(direction: Direction, on_device: &Plain<u32>, first: usize, host: &mut [u32]) -> Result<(), Failure> {
    assert!(first + host.len() <= on_device.len());
    let (device, stream) = (on_device.context().device(), on_device.context().stream().raw());
    let address = on_device.device_ptr().address() + (first * size_of::<u32>()) as u64;
    let rows = Rows::one(size_of_val(host) as u64);
    // SAFETY: both sides have that many bytes, and are borrowed until the wait is over.
    unsafe {
        match direction {
            Direction::Upload => device.upload(stream, address, host.as_ptr().cast(), rows)?,
            Direction::Download => device.download(stream, host.as_mut_ptr().cast(), address, rows)?,
        }
    }
    Ok(device.wait_all()?)
}

/// The best of a few copies between pageable memory and the device.
pub fn link(context: &Context) -> Result<String, Failure> {
    let (device, mut host) = (context.plain(LINK_BYTES / 4)?, vec![1; LINK_BYTES / 4]);
    let mut best = [0.0_f64; 2];
    for _ in 0..4 {
        let start = Instant::now();
        copy(Direction::Upload, &device, 0, &mut host)?;
        let middle = Instant::now();
        copy(Direction::Download, &device, 0, &mut host)?;
        for (best, time) in best.iter_mut().zip([middle - start, middle.elapsed()]) {
            *best = best.max(LINK_BYTES as f64 / time.as_secs_f64() / 1e9);
        }
    }
    Ok(format!("{:.1} GB/s up, {:.1} GB/s down, from pageable memory", best[0], best[1]))
}

/// Copies everything around each launch, as the programs do that the shim helps.
pub fn wasteful_copies(context: &Context) -> Result<String, Failure> {
    let weigh = load(context)?.kernel("weigh")?;
    let mut host = [pattern(0), pattern(0), pattern(0)];
    let device = [context.plain::<u32>(LEN)?, context.plain(LEN)?, context.plain(LEN)?];
    for step in 1..=STEPS {
        host[1].copy_from_slice(&pattern(step));
        device.iter().zip(&mut host).try_for_each(|(device, host)| copy(Direction::Upload, device, 0, host))?;
        weigh.launch(Grid::cover(LEN, 256), &[&device[0], &device[1], &device[2], &(LEN as i32)])?;
        device.iter().zip(&mut host).try_for_each(|(device, host)| copy(Direction::Download, device, 0, host))?;
        compare(&pattern(0), &pattern(step), &host[2])?;
    }
    Ok("results match".into())
}
