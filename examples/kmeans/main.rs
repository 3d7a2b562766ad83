//! Reduces a picture to eight colours by k-means. The device labels pixels and adds them up; the host moves the
//! colours. SIZE is the number of pixels.

mod baselines;
#[path = "../harness/mod.rs"]
mod harness;

use std::process::ExitCode;

use harness::{BLOCK, Example, Job, Result, noise};
use hipskip::{Context, Grid, Module};

const COLOURS: usize = 8;

type Pixel = [u8; 4];
type Colour = [i32; 4];
/// The sums of red, green and blue over a colour's pixels, and their number.
type Total = [u64; 4];

fn kmeans(context: &Context, module: &Module, Job { size: n, steps }: Job) -> Result<Vec<f64>> {
    let (assign, accumulate) = (module.kernel("assign")?, module.kernel("accumulate")?);
    let pixels = context.buffer_from(&picture(n))?;
    let palette = context.buffer_from(&first_palette())?;
    let labels = context.zeroed::<i32>(n)?;
    let totals = context.zeroed::<Total>(COLOURS)?;

    for _ in 0..steps {
        assign.launch(Grid::cover(n, BLOCK), &[&pixels, &palette, &labels, &(n as i32), &(COLOURS as i32)])?;
        totals.zero()?;
        accumulate.launch(Grid::cover(n, BLOCK), &[&pixels, &labels, &totals, &(n as i32)])?;
        move_to_means(&mut palette.write()?, &totals.read()?);
    }
    Ok(errors(&pixels.read()?, &palette.read()?, &labels.read()?))
}

fn picture(n: usize) -> Vec<Pixel> {
    (0..n).map(|i| std::array::from_fn(|part| noise(4 * i + part))).collect()
}

fn first_palette() -> Vec<Colour> {
    picture(COLOURS).into_iter().map(|pixel| pixel.map(i32::from)).collect()
}

fn move_to_means(palette: &mut [Colour], totals: &[Total]) {
    for (colour, total) in palette.iter_mut().zip(totals).filter(|(_, total)| total[3] > 0) {
        *colour = total.map(|sum| (sum / total[3]) as i32);
    }
}

fn distance(pixel: &Pixel, colour: &Colour) -> i32 {
    (0..3).map(|part| (i32::from(pixel[part]) - colour[part]).pow(2)).sum()
}

/// How far each pixel is from the colour that replaces it.
fn errors(pixels: &[Pixel], palette: &[Colour], labels: &[i32]) -> Vec<f64> {
    pixels.iter().zip(labels).map(|(pixel, &label)| distance(pixel, &palette[label as usize]).into()).collect()
}

fn main() -> ExitCode {
    let example = Example {
        name: "kmeans",
        default: Job { size: 30_000, steps: 10 },
        sizes: 1..=1 << 28,
        kernels: [include_bytes!("../kernels/kmeans.hipfb"), include_bytes!("../kernels/kmeans-unannotated.hipfb")],
        mirrored: kmeans,
        by_hand: baselines::by_hand,
        on_host: baselines::on_host,
        tolerance: 0.0,
    };
    example.main()
}
