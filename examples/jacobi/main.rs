//! Heat spreading through a square plate, by Jacobi sweeps. Every tenth sweep the host measures progress and turns
//! down the heaters in one band. SIZE is the plate's side.

mod baselines;
#[path = "../harness/mod.rs"]
mod harness;

use std::ops::Range;
use std::process::ExitCode;

use harness::{BLOCK, BLOCKS, Example, Job, Result, noise, widen};
use hipskip::{Context, Grid, Module};

/// No copies and no access modes: each launch and each `read` or `write` moves what it needs.
fn jacobi(context: &Context, module: &Module, Job { size: n, steps }: Job) -> Result<Vec<f64>> {
    let (sweep, distance) = (module.kernel("sweep")?, module.kernel("distance")?);
    let mut plate = context.buffer_from(&temperatures(n))?;
    let mut next = context.buffer_from(&temperatures(n))?;
    let heat = context.buffer_from(&heaters(n))?;
    let sums = context.zeroed::<f32>(BLOCKS as usize)?;

    let mut results = Vec::new();
    for step in 1..=steps {
        sweep.launch(tiles(n), &[&plate, &heat, &next, &(n as i32)])?;
        std::mem::swap(&mut plate, &mut next);
        if step % 10 == 0 {
            distance.launch(Grid::new(BLOCKS, BLOCK), &[&plate, &next, &sums, &((n * n) as i32)])?;
            results.push(widen(&sums.read()?).sum::<f64>().sqrt());
            heat.view(band(n))?.write()?.iter_mut().for_each(|power| *power *= 0.5);
        }
    }
    results.extend(widen(&plate.read()?));
    Ok(results)
}

fn temperatures(n: usize) -> Vec<f32> {
    (0..n * n).map(|i| noise(i).into()).collect()
}

fn heaters(n: usize) -> Vec<f32> {
    (0..n * n).map(|i| f32::from(noise(i + 1)) / 256.0).collect()
}

fn band(n: usize) -> Range<usize> {
    n / 4 * n..n / 2 * n
}

fn tiles(n: usize) -> Grid {
    Grid::new([n.div_ceil(16) as u32; 2], [16, 16])
}

fn main() -> ExitCode {
    let example = Example {
        name: "jacobi",
        default: Job { size: 200, steps: 50 },
        sizes: 4..=40_000,
        kernels: [include_bytes!("../kernels/jacobi.hipfb"), include_bytes!("../kernels/jacobi-unannotated.hipfb")],
        mirrored: jacobi,
        by_hand: baselines::by_hand,
        on_host: baselines::on_host,
        tolerance: 1e-3,
    };
    example.main()
}
