//! Masses joined by springs, passed to the kernels in one struct. No compiler says what a kernel does with the pointers
//! in a struct, so all that hipskip knows here comes from the machine code. SIZE is the number of masses.

mod baselines;
#[path = "../harness/mod.rs"]
mod harness;

use std::process::ExitCode;

use harness::{BLOCK, Example, Job, Result, noise, widen};
use hipskip::{Context, DevicePtr, Grid, Module};

const DT: f32 = 0.1;

#[repr(C)]
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
struct Chain {
    position: DevicePtr,
    velocity: DevicePtr,
    mass: DevicePtr,
    n: i32,
    dt: f32,
}

fn simulate(context: &Context, module: &Module, Job { size: n, steps }: Job) -> Result<Vec<f64>> {
    let (kick, drift) = (module.kernel("kick")?, module.kernel("drift")?);
    let (position, mass) = (context.buffer_from(&positions(n))?, context.buffer_from(&masses(n))?);
    let velocity = context.zeroed::<f32>(n)?;
    let chain = Chain::new([&position, &velocity, &mass].map(|buffer| buffer.device_ptr()), n);

    let mut results = Vec::new();
    for step in 1..=steps {
        kick.launch(Grid::cover(n, BLOCK), &[&chain])?;
        drift.launch(Grid::cover(n, BLOCK), &[&chain])?;
        if step % 10 == 0 {
            results.push(kinetic_energy(&mass.read()?, &velocity.read()?));
        }
    }
    results.extend(widen(&position.read()?));
    Ok(results)
}

impl Chain {
    fn new([position, velocity, mass]: [DevicePtr; 3], n: usize) -> Self {
        Self { position, velocity, mass, n: n as i32, dt: DT }
    }
}

fn positions(n: usize) -> Vec<f32> {
    (0..n).map(|i| f32::from(noise(i)) / 256.0).collect()
}

fn masses(n: usize) -> Vec<f32> {
    (0..n).map(|i| 1.0 + f32::from(noise(i + 1)) / 256.0).collect()
}

fn kinetic_energy(mass: &[f32], velocity: &[f32]) -> f64 {
    widen(mass).zip(widen(velocity)).map(|(mass, velocity)| 0.5 * mass * velocity * velocity).sum()
}

fn main() -> ExitCode {
    let example = Example {
        name: "particles",
        default: Job { size: 20_000, steps: 40 },
        sizes: 1..=1 << 30,
        kernels: [
            include_bytes!("../kernels/particles.hipfb"),
            include_bytes!("../kernels/particles-unannotated.hipfb"),
        ],
        mirrored: simulate,
        by_hand: baselines::by_hand,
        on_host: baselines::on_host,
        tolerance: 1e-3,
    };
    example.main()
}
