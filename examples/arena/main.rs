//! A small neural network whose eight layers and all activations lie in one buffer. Each step runs two of the layers
//! and nudges the biases of the second. The kernel gets the whole arena and some offsets, yet only the slices that it
//! touches move. SIZE is the width of a layer.

mod baselines;
#[path = "../harness/mod.rs"]
mod harness;

use std::ops::Range;
use std::process::ExitCode;

use harness::{BLOCK, Example, Job, Result, noise, widen};
use hipskip::{Context, Grid, Module};

fn network(context: &Context, module: &Module, Job { size: n, steps }: Job) -> Result<Vec<f64>> {
    let (layer, at) = (module.kernel("layer")?, Layout { n });
    let arena = context.buffer_from(&at.contents())?;

    let mut results = Vec::new();
    for step in 0..steps {
        fill_input(&mut arena.view(at.activation(0))?.overwrite()?, step);
        for (depth, index) in route(step).into_iter().enumerate() {
            let [weights, biases, input, output] = at.offsets(index, depth);
            layer.launch(Grid::cover(n, BLOCK), &[&arena, &weights, &biases, &input, &output, &(n as i32)])?;
        }
        let output = arena.view(at.activation(2))?.to_vec()?;
        nudge(&mut arena.view(at.biases(route(step)[1]))?.write()?, &output);
        results.extend(widen(&output));
    }
    Ok(results)
}

const LAYERS: usize = 8;

/// Each layer's weights and biases, then three activations: input, hidden and output.
struct Layout {
    n: usize,
}

impl Layout {
    fn weights(&self, layer: usize) -> Range<usize> {
        let start = layer * (self.n + 1) * self.n;
        start..start + self.n * self.n
    }

    fn biases(&self, layer: usize) -> Range<usize> {
        self.weights(layer).end..self.weights(layer + 1).start
    }

    fn activation(&self, depth: usize) -> Range<usize> {
        let start = self.weights(LAYERS).start + depth * self.n;
        start..start + self.n
    }

    fn offsets(&self, layer: usize, depth: usize) -> [i32; 4] {
        [self.weights(layer), self.biases(layer), self.activation(depth), self.activation(depth + 1)]
            .map(|slice| slice.start as i32)
    }

    fn contents(&self) -> Vec<f32> {
        (0..self.activation(2).end).map(|i| (f32::from(noise(i)) - 120.0) / 128.0 / self.n as f32).collect()
    }
}

/// The two layers that a step goes through.
fn route(step: usize) -> [usize; 2] {
    [step % 2, 4 + step % 3]
}

fn fill_input(input: &mut [f32], step: usize) {
    input.iter_mut().enumerate().for_each(|(i, value)| *value = noise(step + i).into());
}

fn nudge(biases: &mut [f32], output: &[f32]) {
    biases.iter_mut().zip(output).for_each(|(bias, output)| *bias += 0.1 * (1.0 - output));
}

fn main() -> ExitCode {
    let example = Example {
        name: "arena",
        default: Job { size: 120, steps: 24 },
        sizes: 1..=16_000,
        kernels: [include_bytes!("../kernels/arena.hipfb"), include_bytes!("../kernels/arena-unannotated.hipfb")],
        mirrored: network,
        by_hand: baselines::by_hand,
        on_host: baselines::on_host,
        tolerance: 1e-3,
    };
    example.main()
}
