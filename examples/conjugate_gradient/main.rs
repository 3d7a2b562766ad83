//! Solves a sparse system A x = b by conjugate gradients, and multiplies the answer back on the host. SIZE is the side
//! of the mesh that A comes from.

mod baselines;
#[path = "../harness/mod.rs"]
mod harness;

use std::process::ExitCode;

use harness::{BLOCK, BLOCKS, Example, Job, Result, noise};
use hipskip::{Buffer, Context, Grid, Module};

/// The squared residual at which to stop early.
const SOLVED: f64 = 1e-12;

fn solve(context: &Context, module: &Module, Job { size: side, steps }: Job) -> Result<Vec<f64>> {
    let (multiply, dot, combine) = (module.kernel("multiply")?, module.kernel("dot")?, module.kernel("combine")?);
    let (n, (starts, columns, values)) = (side * side, matrix(side));
    let (starts, columns) = (context.buffer_from(&starts)?, context.buffer_from(&columns)?);
    let (values, r) = (context.buffer_from(&values)?, context.buffer_from(&right_side(n))?);
    let (x, p, q) = (context.zeroed::<f64>(n)?, context.zeroed::<f64>(n)?, context.zeroed::<f64>(n)?);
    let sums = context.zeroed::<f64>(BLOCKS as usize)?;

    let (rows, count) = (Grid::cover(n, BLOCK), n as i32);
    let dot = |a: &Buffer<f64>, b: &Buffer<f64>| -> Result<f64> {
        dot.launch(Grid::new(BLOCKS, BLOCK), &[a, b, &sums, &count])?;
        Ok(sums.read()?.iter().sum())
    };
    let mut previous = f64::INFINITY;
    for _ in 0..steps {
        let squared = dot(&r, &r)?;
        if squared < SOLVED {
            break;
        }
        combine.launch(rows, &[&1.0f64, &r, &(squared / previous), &p, &count])?;
        multiply.launch(rows, &[&starts, &columns, &values, &p, &q, &count])?;
        let alpha = squared / dot(&p, &q)?;
        combine.launch(rows, &[&alpha, &p, &1.0f64, &x, &count])?;
        combine.launch(rows, &[&-alpha, &q, &1.0f64, &r, &count])?;
        previous = squared;
    }
    let x = x.to_vec()?;
    Ok([product(&starts.read()?, &columns.read()?, &values.read()?, &x), x].concat())
}

/// A five-point stencil in compressed sparse rows: where each row starts, and each entry's column and value.
fn matrix(side: usize) -> (Vec<i32>, Vec<i32>, Vec<f64>) {
    let (mut starts, mut columns, mut values, side) = (vec![0], Vec::new(), Vec::new(), side as i32);
    for (y, x) in (0..side).flat_map(|y| (0..side).map(move |x| (y, x))) {
        for (y, x, value) in [(y - 1, x, -1.0), (y, x - 1, -1.0), (y, x, 4.5), (y, x + 1, -1.0), (y + 1, x, -1.0)] {
            if (0..side).contains(&y) && (0..side).contains(&x) {
                columns.push(y * side + x);
                values.push(value);
            }
        }
        starts.push(columns.len() as i32);
    }
    (starts, columns, values)
}

fn right_side(n: usize) -> Vec<f64> {
    (0..n).map(|row| 1.0 + f64::from(noise(row))).collect()
}

fn product(starts: &[i32], columns: &[i32], values: &[f64], x: &[f64]) -> Vec<f64> {
    let term = |at: i32| values[at as usize] * x[columns[at as usize] as usize];
    starts.windows(2).map(|row| (row[0]..row[1]).map(term).sum()).collect()
}

fn main() -> ExitCode {
    let example = Example {
        name: "conjugate_gradient",
        default: Job { size: 100, steps: 25 },
        sizes: 2..=20_000,
        kernels: [
            include_bytes!("../kernels/conjugate_gradient.hipfb"),
            include_bytes!("../kernels/conjugate_gradient-unannotated.hipfb"),
        ],
        mirrored: solve,
        by_hand: baselines::by_hand,
        on_host: baselines::on_host,
        tolerance: 1e-6,
    };
    example.main()
}
