//! The same program with copies placed by hand, and on the host alone.

use hipskip::{Grid, Module};

use crate::harness::{BLOCK, Job, Manual, Result, widen};
use crate::{Chain, DT, kinetic_energy, masses, positions};

pub fn by_hand(device: &Manual, module: &Module, Job { size: n, steps }: Job) -> Result<Vec<f64>> {
    let (kick, drift) = (module.kernel("kick")?, module.kernel("drift")?);
    let (position, mass) = (device.uploaded(positions(n))?, device.uploaded(masses(n))?);
    let velocity = device.zeroed::<f32>(n)?;
    let arrays = [&position, &velocity, &mass];
    let chain = (Chain::new(arrays.map(|array| array.device_ptr()), n), &arrays[..]);

    let mut results = Vec::new();
    for step in 1..=steps {
        device.launch(&kick, Grid::cover(n, BLOCK), &[&chain])?;
        device.launch(&drift, Grid::cover(n, BLOCK), &[&chain])?;
        if step % 10 == 0 {
            results.push(kinetic_energy(&mass.host(), &velocity.download(..)?));
        }
    }
    results.extend(widen(&position.download(..)?));
    Ok(results)
}

pub fn on_host(Job { size: n, steps }: Job) -> Vec<f64> {
    let (mut position, mut velocity, mass) = (positions(n), vec![0.0; n], masses(n));
    let mut results = Vec::new();
    for step in 1..=steps {
        let at = |i: usize| position.get(i).copied().unwrap_or(0.0);
        for (i, velocity) in velocity.iter_mut().enumerate() {
            *velocity += DT * (at(i.wrapping_sub(1)) - 2.0 * at(i) + at(i + 1)) / mass[i];
        }
        position.iter_mut().zip(&velocity).for_each(|(position, velocity)| *position += DT * velocity);
        if step % 10 == 0 {
            results.push(kinetic_energy(&mass, &velocity));
        }
    }
    results.extend(widen(&position));
    results
}
