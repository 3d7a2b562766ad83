//! The same program with copies placed by hand, and on the host alone.

use hipskip::{Grid, Module};

use crate::harness::{BLOCK, BLOCKS, Job, Manual, Result};
use crate::{brighten, checksum, fill_table, first_frame, patch};

pub fn by_hand(device: &Manual, module: &Module, job @ Job { size: n, steps }: Job) -> Result<Vec<f64>> {
    let (count, remap) = (module.kernel("count")?, module.kernel("remap")?);
    let pixels = device.array(first_frame(n))?;
    let (bins, table, out) = (device.zeroed::<u32>(256)?, device.zeroed::<u8>(256)?, device.zeroed::<u8>(n)?);

    let mut results = Vec::new();
    for step in 0..steps {
        brighten(&mut pixels.host()[patch(job, step)]);
        pixels.upload(if step == 0 { 0..n } else { patch(job, step) })?;
        bins.zero()?;
        device.launch(&count, Grid::new(BLOCKS, BLOCK), &[&pixels, &bins, &(n as i32)])?;
        fill_table(&mut table.host(), &bins.download(..)?, n);
        table.upload(..)?;
        device.launch(&remap, Grid::cover(n, BLOCK), &[&pixels, &table, &out, &(n as i32)])?;
        results.push(checksum(&out.download(..)?));
    }
    Ok(results)
}

pub fn on_host(job: Job) -> Vec<f64> {
    let mut pixels = first_frame(job.size);
    let frame = |step| {
        brighten(&mut pixels[patch(job, step)]);
        let (mut bins, mut table) = ([0; 256], [0; 256]);
        pixels.iter().for_each(|&pixel| bins[usize::from(pixel)] += 1);
        fill_table(&mut table, &bins, job.size);
        checksum(&pixels.iter().map(|&pixel| table[usize::from(pixel)]).collect::<Vec<_>>())
    };
    (0..job.steps).map(frame).collect()
}
