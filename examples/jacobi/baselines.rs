//! The same program with copies placed by hand, and on the host alone.

use hipskip::{Grid, Module};

use crate::harness::{BLOCK, BLOCKS, Job, Manual, Result, widen};
use crate::{band, heaters, temperatures, tiles};

pub fn by_hand(device: &Manual, module: &Module, Job { size: n, steps }: Job) -> Result<Vec<f64>> {
    let (sweep, distance) = (module.kernel("sweep")?, module.kernel("distance")?);
    let mut plate = device.uploaded(temperatures(n))?;
    // The first sweep overwrites all of it.
    let mut next = device.array(temperatures(n))?;
    let heat = device.uploaded(heaters(n))?;
    let sums = device.zeroed::<f32>(BLOCKS as usize)?;

    let mut results = Vec::new();
    for step in 1..=steps {
        device.launch(&sweep, tiles(n), &[&plate, &heat, &next, &(n as i32)])?;
        std::mem::swap(&mut plate, &mut next);
        if step % 10 == 0 {
            device.launch(&distance, Grid::new(BLOCKS, BLOCK), &[&plate, &next, &sums, &((n * n) as i32)])?;
            results.push(widen(&sums.download(..)?).sum::<f64>().sqrt());
            heat.host()[band(n)].iter_mut().for_each(|power| *power *= 0.5);
            if step < steps {
                heat.upload(band(n))?;
            }
        }
    }
    results.extend(widen(&plate.download(..)?));
    Ok(results)
}

pub fn on_host(Job { size: n, steps }: Job) -> Vec<f64> {
    let (mut plate, mut next, mut heat) = (temperatures(n), temperatures(n), heaters(n));
    let mut results = Vec::new();
    for step in 1..=steps {
        for i in (1..n - 1).flat_map(|y| y * n + 1..y * n + n - 1) {
            next[i] = 0.25 * (plate[i - 1] + plate[i + 1] + plate[i - n] + plate[i + n] + heat[i]);
        }
        std::mem::swap(&mut plate, &mut next);
        if step % 10 == 0 {
            results.push(widen(&plate).zip(widen(&next)).map(|(a, b)| (a - b).powi(2)).sum::<f64>().sqrt());
            heat[band(n)].iter_mut().for_each(|power| *power *= 0.5);
        }
    }
    results.extend(widen(&plate));
    results
}
