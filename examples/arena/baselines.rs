//! The same program with copies placed by hand, and on the host alone.

use hipskip::{Grid, Module};

use crate::harness::{BLOCK, Job, Manual, Result, widen};
use crate::{LAYERS, Layout, fill_input, nudge, route};

pub fn by_hand(device: &Manual, module: &Module, Job { size: n, steps }: Job) -> Result<Vec<f64>> {
    let (layer, at) = (module.kernel("layer")?, Layout { n });
    let arena = device.array(at.contents())?;
    let (mut weights_sent, mut biases_sent) = ([false; LAYERS], [false; LAYERS]);

    let mut results = Vec::new();
    for step in 0..steps {
        fill_input(&mut arena.host()[at.activation(0)], step);
        arena.upload(at.activation(0))?;
        for (depth, index) in route(step).into_iter().enumerate() {
            if !std::mem::replace(&mut weights_sent[index], true) {
                arena.upload(at.weights(index))?;
            }
            if !std::mem::replace(&mut biases_sent[index], true) {
                arena.upload(at.biases(index))?;
            }
            let [weights, biases, input, output] = at.offsets(index, depth);
            device.launch(&layer, Grid::cover(n, BLOCK), &[&arena, &weights, &biases, &input, &output, &(n as i32)])?;
        }
        let output = arena.download(at.activation(2))?[at.activation(2)].to_vec();
        nudge(&mut arena.host()[at.biases(route(step)[1])], &output);
        biases_sent[route(step)[1]] = false;
        results.extend(widen(&output));
    }
    Ok(results)
}

pub fn on_host(Job { size: n, steps }: Job) -> Vec<f64> {
    let at = Layout { n };
    let (mut arena, mut results) = (at.contents(), Vec::new());
    for step in 0..steps {
        let mut values = vec![0.0; n];
        fill_input(&mut values, step);
        for index in route(step) {
            let rows = arena[at.weights(index)].chunks(n).zip(&arena[at.biases(index)]);
            let sums = rows.map(|(row, &bias)| row.iter().zip(&values).fold(bias, |sum, (w, x)| w.mul_add(*x, sum)));
            values = sums.map(|sum| sum.max(0.0)).collect();
        }
        nudge(&mut arena[at.biases(route(step)[1])], &values);
        results.extend(widen(&values));
    }
    results
}
