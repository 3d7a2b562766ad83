//! Times kernels on the simulator beside the same work as scalar host code, and prints the ratios.
//!
//! Arguments choose kernels and targets by name. `avx2` or `portable` limits the host's vector instructions.

use std::hint::black_box;
use std::sync::Arc;
use std::time::Duration;

use hipskip::code::Container;
use hipskip::sim::machine::{ARCHITECTURES, Dispatch, Machine, Memory, MemoryKind, Options, Vectors};

const KERNELS: &[u8] = include_bytes!("../../integration/kernels/machine/speed.hipfb");
const BLOCK: u32 = 256;
const FLOATS: usize = 1 << 22;

struct Case {
    name: &'static str,
    /// How many times slower than the host the simulator may be.
    goal: u32,
    items: usize,
    host: fn(&[f32], &mut [f32], usize),
}

/// Calls `item` for each work-item. The empty assembly costs nothing, and keeps the loop scalar.
#[inline(always)]
fn each(items: usize, mut item: impl FnMut(usize)) {
    for i in 0..items {
        // SAFETY: there is no instruction.
        unsafe { std::arch::asm!("", options(nomem, nostack, preserves_flags)) };
        item(i);
    }
}

macro_rules! orbit {
    ($float:ty) => {
        |input, out, items| {
            each(items, |i| {
                let start = <$float>::from(input[i]);
                let step = |(x, y): ($float, $float), _| (x * x - y * y - start * 0.5, 2.0 * x * y + start * 0.25);
                out[i] = (0..200).fold((0.0, 0.0), step).0 as _;
            })
        }
    };
}

fn hash(input: &[f32], out: &mut [f32], items: usize) {
    each(items, |i| {
        let (mut a, mut b) = (input[i].to_bits(), i as u32);
        for _ in 0..100 {
            a = (a ^ a >> 15).wrapping_mul(0x2c1b_3c6d).wrapping_add(b);
            b = b.rotate_left(7) ^ a;
        }
        out[i] = (b >> 8) as f32;
    });
}

fn gravity(input: &[f32], out: &mut [f32], items: usize) {
    each(items, |i| {
        let mut pull = 0.0;
        each(128, |other| {
            let (dx, dy) = (input[2 * other] - input[i], input[2 * other + 1] - input[i + 1]);
            let square = dx * dx + dy * dy + 0.01;
            pull += dx / (square * square.sqrt());
        });
        out[i] = pull;
    });
}

fn softplus(input: &[f32], out: &mut [f32], items: usize) {
    each(items, |i| out[i] = (0..32u8).map(|step| (1.0 + (input[i] * f32::from(step) / 8.0).exp()).ln()).sum());
}

fn matrix_product(input: &[f32], out: &mut [f32], items: usize) {
    let input = &input[..256 * 256];
    each(items.min(256 * 256), |i| {
        out[i] = (0..256).map(|k| input[i / 256 * 256 + k] * input[k * 256 + i % 256]).sum()
    });
}

fn saxpy(input: &[f32], out: &mut [f32], items: usize) {
    let (input, out) = (&input[..items], &mut out[..items]);
    each(items, |i| out[i] += 3.0 * input[i]);
}

fn scale_float4(input: &[f32], out: &mut [f32], items: usize) {
    let (input, out) = (&input[..4 * items], &mut out[..4 * items]);
    each(out.len(), |i| out[i] = 3.0 * input[i]);
}

fn stencil(input: &[f32], out: &mut [f32], items: usize) {
    let ([a, b, c, d], out) = ([0, 1023, 1025, 2048].map(|offset| &input[offset..][..items]), &mut out[..items]);
    each(items, |i| out[i] = 0.25 * (a[i] + b[i] + c[i] + d[i]));
}

fn transpose(input: &[f32], out: &mut [f32], items: usize) {
    each(items, |i| out[i] = input[i % 1000 * 1000 + i / 1000]);
}

fn histogram(input: &[f32], out: &mut [f32], items: usize) {
    let counts: &mut [u32] = bytemuck::cast_slice_mut(out);
    each(items, |i| counts[(input[i] * 256.0) as usize] += 1);
}

const CASES: [Case; 11] = [
    Case { name: "orbit_f32", goal: 2, items: 1 << 14, host: orbit!(f32) },
    Case { name: "orbit_f64", goal: 2, items: 1 << 14, host: orbit!(f64) },
    Case { name: "hash", goal: 2, items: 1 << 15, host: hash },
    Case { name: "gravity", goal: 2, items: 1 << 13, host: gravity },
    Case { name: "softplus", goal: 2, items: 1 << 14, host: softplus },
    Case { name: "matrix_product", goal: 2, items: 1 << 16, host: matrix_product },
    Case { name: "saxpy", goal: 10, items: 1 << 21, host: saxpy },
    Case { name: "scale_float4", goal: 10, items: 1 << 20, host: scale_float4 },
    Case { name: "stencil", goal: 10, items: 1 << 20, host: stencil },
    Case { name: "transpose", goal: 10, items: 1_000_000, host: transpose },
    Case { name: "histogram", goal: 10, items: 1 << 19, host: histogram },
];

/// Work on one thread is timed by that thread's processor time, which other programs disturb less.
fn best_time(threads: usize, mut work: impl FnMut()) -> Duration {
    let now = || {
        let clock = if threads == 1 { libc::CLOCK_THREAD_CPUTIME_ID } else { libc::CLOCK_MONOTONIC };
        let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
        // SAFETY: the pointer is valid.
        unsafe { libc::clock_gettime(clock, &mut time) };
        Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
    };
    let time = |_| {
        let start = now();
        work();
        now() - start
    };
    (0..15).map(time).min().unwrap()
}

/// The best time of the kernel, after checking that it computes `expected`.
fn simulate(case: &Case, target: &str, options: Options, input: &[f32], expected: &[f32]) -> Duration {
    let machine = Machine::new(target, 0, Arc::new(Memory::new()), options).unwrap();
    let entries = Container::new(KERNELS, "speed").unwrap().select(&target.parse().unwrap()).unwrap();
    let kernel = machine.load(&entries[0].load().unwrap()).unwrap().kernel(case.name).unwrap();
    let (memory, bytes) = (machine.memory(), size_of_val(input) as u64);
    let [from, to] = [(); 2].map(|()| memory.allocate(bytes, MemoryKind::Device(0)).unwrap());
    memory.write(from, bytemuck::cast_slice(input)).unwrap();
    memory.fill(to, bytes, &[0]).unwrap();
    let arguments = [from, to, case.items as u64];
    let dispatch =
        Dispatch::new([(case.items as u32).div_ceil(BLOCK), 1, 1], [BLOCK, 1, 1], bytemuck::cast_slice(&arguments));
    let run = || assert_eq!(machine.run(&kernel, &dispatch).fault, None);

    run();
    let mut out = vec![0.0f32; FLOATS];
    memory.read(to, bytemuck::cast_slice_mut(&mut out)).unwrap();
    let close = |(a, b): (&f32, &f32)| a == b || (b.is_normal() && (a - b).abs() < 1e-3 * (1.0 + b.abs()));
    assert!(out.iter().zip(expected).all(close), "{} gives a wrong result on {target}", case.name);
    best_time(options.threads, run)
}

fn main() {
    let words: Vec<String> = std::env::args().skip(1).collect();
    let named = |name: &str| words.iter().any(|word| word == name);
    let levels = [("portable", Vectors::Portable), ("avx2", Vectors::Avx2)];
    let vectors = levels.iter().find(|(name, _)| named(name)).map_or(Vectors::detect(), |(_, level)| *level);
    let targets: Vec<_> =
        ARCHITECTURES.into_iter().filter(|name| named(name) || !ARCHITECTURES.into_iter().any(named)).collect();
    let all = Options { vectors, ..Options::default() };
    println!("Simulator time over scalar host time, with {vectors:?}: on 1 thread (on {} threads)", all.threads);
    println!(
        "{:16}{:>9}{:>6}{}",
        "kernel",
        "host ms",
        "goal",
        targets.iter().map(|target| format!("{target:>14}")).collect::<String>()
    );

    let mut random = fastrand::Rng::with_seed(1);
    let input: Vec<f32> = (0..FLOATS).map(|_| random.f32()).collect();
    for case in CASES.iter().filter(|case| named(case.name) || !CASES.iter().any(|case| named(case.name))) {
        let (mut expected, mut scratch) = (vec![0.0; FLOATS], vec![0.0; FLOATS]);
        (case.host)(&input, &mut expected, case.items);
        let host = best_time(1, || (case.host)(black_box(&input), black_box(&mut scratch), black_box(case.items)));
        print!("{:16}{:9.2}{:6}", case.name, host.as_secs_f64() * 1e3, case.goal);
        for target in &targets {
            let ratio = |options| simulate(case, target, options, &input, &expected).div_duration_f64(host);
            print!("{:>14}", format!("{:.2} ({:.2})", ratio(Options { threads: 1, ..all }), ratio(all)));
        }
        println!();
    }
}
