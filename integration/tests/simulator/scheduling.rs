//! Waves that wait for each other, kernels that never end, and threads.

use std::cell::Cell;

use hipskip::sim::machine::{ARCHITECTURES, Dispatch, FaultKind, Options};

use crate::gpu::{Gpu, line, random_words};

#[test]
fn a_workgroup_can_wait_for_a_later_one() {
    for gpu in Gpu::all("waiting") {
        let links = gpu.upload(&[vec![0u32; 40], vec![1]].concat());
        gpu.run("chain", &[links], line(40, 128));
        assert_eq!(gpu.download::<u32>(links), (1..=41).rev().collect::<Vec<_>>());
    }
}

#[test]
fn a_workgroup_can_wait_in_a_loop_with_barriers() {
    for target in ARCHITECTURES {
        let gpu = Gpu::new("waiting", target, Options { instruction_limit: 4_000_000, ..Options::default() });
        let arrived = gpu.zeros(1);
        gpu.run("meet", &[arrived], line(6, 128));
        assert_eq!(gpu.download::<u32>(arrived), [6]);
    }
}

#[test]
fn a_wave_can_wait_for_a_later_one() {
    for gpu in Gpu::all("waiting") {
        let out = gpu.zeros(64);
        gpu.run("wait_for_last_wave", &[out], line(1, 256));
        assert_eq!(gpu.download::<u32>(out), [42; 64]);
    }
}

#[test]
fn a_kernel_can_wait_for_its_caller() {
    let gpu = Gpu::new("waiting", "gfx90a", Options::default());
    let (links, calls) = (gpu.zeros(3), Cell::new(0));
    let release = || {
        calls.set(calls.get() + 1);
        gpu.run("poke", &[links + 8], line(1, 1));
    };
    gpu.run("chain", &[links], Dispatch { while_waiting: Some(&release), ..line(2, 1) });
    assert_eq!((gpu.download::<u32>(links), calls.get()), (vec![3, 2, 1], 1));
}

#[test]
fn a_cooperative_grid_synchronises() {
    for gpu in Gpu::all("waiting") {
        let mut values = random_words(1000);
        let address = gpu.upload(&values);
        gpu.run("rotate", &[address, 3], Dispatch { cooperative: true, ..line(10, 100) });
        values.rotate_left(300);
        assert_eq!(gpu.download::<u32>(address), values);
    }
}

#[test]
fn kernels_that_never_end_are_stopped() {
    for target in ARCHITECTURES {
        let gpu = Gpu::new("waiting", target, Options { instruction_limit: 100_000, ..Options::default() });
        let limit = FaultKind::InstructionLimit(100_000);
        assert_eq!(gpu.fault("runaway", &[gpu.zeros(1), 0], line(4, 128)).kind, limit);
        assert_eq!(gpu.fault("chain", &[gpu.zeros(5)], line(4, 1)).kind, limit);
        let fault = gpu.fault("deadlock", &[], line(1, 128));
        assert_eq!(fault.kind, FaultKind::Deadlock);
        assert!(fault.to_string().contains("s_barrier"), "{fault}");
        // The limit is not on the whole dispatch.
        assert!(gpu.run("independent", &[gpu.zeros(64 * 100), 1000], line(100, 64)).instructions > 100_000);
    }
}

fn churn(x: u32, work: u32) -> u32 {
    (0..work).fold(x, |x, i| x.wrapping_mul(1_664_525).wrapping_add(1_013_904_223 + i))
}

#[test]
fn threads_give_the_result_of_running_in_order() {
    const ITEMS: usize = 64 * 600;
    for (target, threads) in [("gfx942", 1), ("gfx942", 3), ("gfx1201", 8)] {
        let gpu = Gpu::new("waiting", target, Options { threads, ..Options::default() });
        for first_racer in [600, 400, 1] {
            let mut values = random_words(ITEMS);
            let address = gpu.upload(&values);
            gpu.run("racy", &[address, 100, first_racer as u64], line(600, 64));
            for i in 0..ITEMS {
                values[i] = churn(values[i].wrapping_add(if i >= 64 * first_racer { values[i - 64] } else { 0 }), 100);
            }
            assert!(gpu.download::<u32>(address) == values, "racing from workgroup {first_racer}");
        }

        let (next, out) = (gpu.zeros(1), gpu.zeros(ITEMS));
        gpu.run("tickets", &[next, out, 100], line(600, 64));
        assert!(gpu.download::<u32>(out).into_iter().eq((0..ITEMS as u32).map(|ticket| churn(ticket, 100))));
    }
}

#[test]
fn float_atomics_add_in_the_same_order_on_any_number_of_threads() {
    let sums = [1, 2, 7].map(|threads| {
        let gpu = Gpu::new("waiting", "gfx942", Options { threads, ..Options::default() });
        let sum = gpu.zeros(1);
        gpu.run("float_sum", &[sum, 100], line(1000, 64));
        gpu.download::<f32>(sum)[0]
    });
    let exact: f64 = (0..64_000).map(|id| f64::from(churn(id, 100))).sum();
    assert!((f64::from(sums[0]) / exact - 1.0).abs() < 1e-3);
    assert_eq!(sums, [sums[0]; 3]);
}
