//! Equalises the frames of a video in which one patch brightens at a time. The device counts and remaps brightnesses;
//! the host turns the histogram into a table. SIZE is the number of pixels, and STEPS that of frames.

mod baselines;
#[path = "../harness/mod.rs"]
mod harness;

use std::ops::Range;
use std::process::ExitCode;

use harness::{BLOCK, BLOCKS, Example, Job, Result, noise};
use hipskip::{Context, Grid, Module};

fn equalise(context: &Context, module: &Module, job @ Job { size: n, steps }: Job) -> Result<Vec<f64>> {
    let (count, remap) = (module.kernel("count")?, module.kernel("remap")?);
    let pixels = context.buffer_from(&first_frame(n))?;
    let (bins, table, out) = (context.zeroed::<u32>(256)?, context.zeroed::<u8>(256)?, context.zeroed::<u8>(n)?);

    let mut results = Vec::new();
    for step in 0..steps {
        brighten(&mut pixels.view(patch(job, step))?.write()?);
        bins.zero()?;
        count.launch(Grid::new(BLOCKS, BLOCK), &[&pixels, &bins, &(n as i32)])?;
        fill_table(&mut table.write()?, &bins.read()?, n);
        remap.launch(Grid::cover(n, BLOCK), &[&pixels, &table, &out, &(n as i32)])?;
        results.push(checksum(&out.read()?));
    }
    Ok(results)
}

fn first_frame(n: usize) -> Vec<u8> {
    (0..n).map(|i| noise(i) / 4).collect()
}

fn patch(job: Job, step: usize) -> Range<usize> {
    let len = job.size / job.steps;
    step * len..(step + 1) * len
}

fn brighten(pixels: &mut [u8]) {
    pixels.iter_mut().for_each(|pixel| *pixel *= 3);
}

fn fill_table(table: &mut [u8], bins: &[u32], n: usize) {
    let mut below = 0;
    for (entry, &bin) in table.iter_mut().zip(bins) {
        below += bin as usize;
        *entry = (below * 255 / n) as u8;
    }
}

fn checksum(frame: &[u8]) -> f64 {
    frame.iter().enumerate().map(|(i, &pixel)| usize::from(pixel) * (1 + i % 7)).sum::<usize>() as f64
}

fn main() -> ExitCode {
    let example = Example {
        name: "histogram",
        default: Job { size: 200_000, steps: 8 },
        sizes: 1..=1 << 30,
        kernels: [
            include_bytes!("../kernels/histogram.hipfb"),
            include_bytes!("../kernels/histogram-unannotated.hipfb"),
        ],
        mirrored: equalise,
        by_hand: baselines::by_hand,
        on_host: baselines::on_host,
        tolerance: 0.0,
    };
    example.main()
}
