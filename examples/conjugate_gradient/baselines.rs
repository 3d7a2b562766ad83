//! The same program with copies placed by hand, and on the host alone.

use hipskip::{Grid, Module};

use crate::harness::{Array, BLOCK, BLOCKS, Job, Manual, Result};
use crate::{SOLVED, matrix, product, right_side};

pub fn by_hand(device: &Manual, module: &Module, Job { size: side, steps }: Job) -> Result<Vec<f64>> {
    let (multiply, dot, combine) = (module.kernel("multiply")?, module.kernel("dot")?, module.kernel("combine")?);
    let (n, (starts, columns, values)) = (side * side, matrix(side));
    let (starts, columns) = (device.uploaded(starts)?, device.uploaded(columns)?);
    let (values, r) = (device.uploaded(values)?, device.uploaded(right_side(n))?);
    let (x, p, q) = (device.zeroed::<f64>(n)?, device.zeroed::<f64>(n)?, device.zeroed::<f64>(n)?);
    let sums = device.zeroed::<f64>(BLOCKS as usize)?;

    let (rows, count) = (Grid::cover(n, BLOCK), n as i32);
    let dot = |a: &Array<f64>, b: &Array<f64>| -> Result<f64> {
        device.launch(&dot, Grid::new(BLOCKS, BLOCK), &[a, b, &sums, &count])?;
        Ok(sums.download(..)?.iter().sum())
    };
    let mut previous = f64::INFINITY;
    for _ in 0..steps {
        let squared = dot(&r, &r)?;
        if squared < SOLVED {
            break;
        }
        device.launch(&combine, rows, &[&1.0, &r, &(squared / previous), &p, &count])?;
        device.launch(&multiply, rows, &[&starts, &columns, &values, &p, &q, &count])?;
        let alpha = squared / dot(&p, &q)?;
        device.launch(&combine, rows, &[&alpha, &p, &1.0, &x, &count])?;
        device.launch(&combine, rows, &[&-alpha, &q, &1.0, &r, &count])?;
        previous = squared;
    }
    let x = x.download(..)?.clone();
    Ok([product(&starts.host(), &columns.host(), &values.host(), &x), x].concat())
}

pub fn on_host(Job { size: side, steps }: Job) -> Vec<f64> {
    let (n, (starts, columns, values)) = (side * side, matrix(side));
    let (mut x, mut p, mut r) = (vec![0.0; n], vec![0.0; n], right_side(n));
    let dot = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f64>();
    let combine = |a: f64, x: &[f64], b: f64, y: &mut [f64]| y.iter_mut().zip(x).for_each(|(y, x)| *y = a * x + b * *y);
    let mut previous = f64::INFINITY;
    for _ in 0..steps {
        let squared = dot(&r, &r);
        if squared < SOLVED {
            break;
        }
        combine(1.0, &r, squared / previous, &mut p);
        let q = product(&starts, &columns, &values, &p);
        let alpha = squared / dot(&p, &q);
        combine(alpha, &p, 1.0, &mut x);
        combine(-alpha, &q, 1.0, &mut r);
        previous = squared;
    }
    [product(&starts, &columns, &values, &x), x].concat()
}
