//! The same program with copies placed by hand, and on the host alone.

use hipskip::{Grid, Module};

use crate::harness::{BLOCK, Job, Manual, Result};
use crate::{COLOURS, Total, distance, errors, first_palette, move_to_means, picture};

pub fn by_hand(device: &Manual, module: &Module, Job { size: n, steps }: Job) -> Result<Vec<f64>> {
    let (assign, accumulate) = (module.kernel("assign")?, module.kernel("accumulate")?);
    let pixels = device.uploaded(picture(n))?;
    let palette = device.array(first_palette())?;
    let labels = device.zeroed::<i32>(n)?;
    let totals = device.zeroed::<Total>(COLOURS)?;

    for _ in 0..steps {
        palette.upload(..)?;
        device.launch(&assign, Grid::cover(n, BLOCK), &[&pixels, &palette, &labels, &(n as i32), &(COLOURS as i32)])?;
        totals.zero()?;
        device.launch(&accumulate, Grid::cover(n, BLOCK), &[&pixels, &labels, &totals, &(n as i32)])?;
        move_to_means(&mut palette.host(), &totals.download(..)?);
    }
    Ok(errors(&pixels.host(), &palette.host(), &labels.download(..)?))
}

pub fn on_host(Job { size: n, steps }: Job) -> Vec<f64> {
    let (pixels, mut palette, mut labels) = (picture(n), first_palette(), vec![0; n]);
    for _ in 0..steps {
        let mut totals = [Total::default(); COLOURS];
        for (pixel, label) in pixels.iter().zip(&mut labels) {
            let nearest = (0..COLOURS).min_by_key(|&c| distance(pixel, &palette[c])).expect("there are colours");
            for (sum, part) in totals[nearest].iter_mut().zip([pixel[0], pixel[1], pixel[2], 1]) {
                *sum += u64::from(part);
            }
            *label = nearest as i32;
        }
        move_to_means(&mut palette, &totals);
    }
    errors(&pixels, &palette, &labels)
}
