//! Indexing, each kind of memory, and calls: optimised and not, on each target and level of vector instructions.

use hipskip::sim::machine::{Dispatch, FaultKind, Options};

use crate::gpu::{Gpu, line, random_words};

fn gpus() -> impl Iterator<Item = Gpu> {
    Gpu::each_level("basics").chain(Gpu::all("basics-19-O0"))
}

#[test]
fn a_guard_keeps_lanes_from_writing() {
    for gpu in gpus() {
        let x: Vec<f32> = (0..300u16).map(f32::from).collect();
        let (from, to) = (gpu.upload(&x[..277]), gpu.upload(&[1.0f32; 300]));
        gpu.run("saxpy", &[from, to, 2.0f32.to_bits().into(), 277], line(3, 100));
        let expected: Vec<f32> = x.iter().map(|&x| if x < 277.0 { 2.0 * x + 1.0 } else { 1.0 }).collect();
        assert_eq!(gpu.download::<f32>(to), expected);
    }
}

#[test]
fn every_work_item_has_its_coordinates() {
    for gpu in gpus() {
        let out = gpu.zeros(10 * 9 * 14);
        gpu.run("coordinates", &[out, 10, 9], Dispatch::new([2, 3, 2], [5, 3, 7], &[]));
        let expected: Vec<u32> = (0..10 * 9 * 14).map(|i| (i % 10) | (i / 10 % 9) << 8 | (i / 90) << 16).collect();
        assert_eq!(gpu.download::<u32>(out), expected);
    }
}

#[test]
fn waves_meet_at_barriers_and_share_dynamic_lds() {
    for gpu in gpus() {
        let values = random_words(2048);
        let (from, to) = (gpu.upload(&values), gpu.zeros(2));
        gpu.run("block_sums", &[from, to], Dispatch { dynamic_lds: 4096, ..line(2, 1024) });
        let sums: Vec<u32> =
            values.chunks(1024).map(|block| block.iter().fold(0, |sum, x| x.wrapping_add(sum))).collect();
        assert_eq!(gpu.download::<u32>(to), sums);
    }
}

#[test]
fn loads_of_every_size_follow_every_pattern() {
    let patterns: [fn(u32) -> u32; 5] = [|i| i, |_| 7, |i| i / 16, |i| i / 16 * 17 + i % 16, |i| i * 37 % 150];
    for gpu in gpus() {
        let bytes: Vec<u8> = bytemuck::cast_slice(&random_words(800)).to_vec();
        for (size, pattern) in [1, 2, 4, 8, 12, 16].into_iter().flat_map(|size| patterns.map(|pattern| (size, pattern)))
        {
            let indexes: Vec<u32> = (0..150).map(pattern).collect();
            let out = gpu.upload(&vec![0u8; 150 * size]);
            gpu.run(&format!("gather_{size}"), &[gpu.upload(&bytes), out, gpu.upload(&indexes)], line(1, 150));
            let expected: Vec<u8> = indexes.iter().flat_map(|&i| bytes[i as usize * size..][..size].to_vec()).collect();
            assert_eq!(gpu.download::<u8>(out), expected, "{size} bytes");
        }
    }
}

#[test]
fn each_lane_has_its_own_scratch() {
    for gpu in gpus() {
        let picks: Vec<u32> = random_words(201).iter().map(|x| x % 3 + x / 3 % 3 * 70).collect();
        let out = gpu.zeros(200);
        gpu.run("private_tables", &[gpu.upload(&picks), out], line(2, 100));
        let expected = picks.windows(2).zip(0..).map(|(pair, id)| {
            let word = id * (pair[1] % 70) + if pair[0] % 70 == pair[1] % 70 { 5 } else { 0 };
            word + ((id + pair[1] / 70) ^ if pair[0] / 70 == pair[1] / 70 { 0x55 } else { 0 })
        });
        assert_eq!(gpu.download::<u32>(out), expected.collect::<Vec<_>>());
    }
}

#[test]
fn registers_can_be_indexed() {
    for gpu in gpus() {
        let out = gpu.zeros(70);
        gpu.run("indexed_registers", &[out, 9, 9], line(1, 70));
        assert_eq!(gpu.download::<u32>(out), (1000..1070).collect::<Vec<_>>());
        gpu.run("indexed_registers", &[out, 9, 13], line(1, 70));
        assert_eq!(gpu.download::<u32>(out), (0..70).map(|id| 13 * id).collect::<Vec<_>>());
    }
}

#[test]
fn flat_addresses_reach_every_space() {
    for gpu in gpus() {
        let out = gpu.zeros(200);
        gpu.run("any_space", &[out], line(2, 100));
        assert_eq!(gpu.download::<u32>(out), (0..200).map(|id| [435, 471, 831][id % 3]).collect::<Vec<_>>());
    }
}

#[test]
fn indirect_and_recursive_calls_use_the_dynamic_stack() {
    for gpu in gpus() {
        let out = gpu.zeros(70);
        gpu.run("calls", &[out, 9], line(1, 70));
        let expected =
            (0..70).map(|id| if id % 2 == 0 { [0, 1, 1, 2, 3, 5, 8, 13, 21][id % 9] } else { (id % 9).pow(2) });
        assert_eq!(gpu.download::<u32>(out), expected.map(|value| value as u32).collect::<Vec<_>>());

        let fault = gpu.fault("calls", &[out, 70], Dispatch { stack_size: 64, ..line(1, 70) });
        assert!(matches!(fault.kind, FaultKind::Stack { .. }), "{fault}");
    }
}

#[test]
fn variables_are_initialised_and_shared_with_the_host() {
    for gpu in gpus() {
        let (out, factors) = (gpu.zeros(6), gpu.module.variable("factors").unwrap());
        gpu.machine.memory().write(factors.start + 4, &11u32.to_le_bytes()).unwrap();
        gpu.run("variables", &[out], line(2, 3));
        assert_eq!(gpu.download::<u32>(out), [2, 11, 5, 7, 2, 11]);
        assert_eq!(gpu.read::<u32>(gpu.module.variable("counter").unwrap()), [13]);
        assert_eq!(gpu.module.variable("saxpy"), None);
    }
}

#[test]
fn impossible_launches_are_refused() {
    let gpu = Gpu::new("basics", "gfx942", Options::default());
    let kernel = gpu.module.kernel("variables").unwrap();
    let valid = Dispatch { arguments: &[0; 8], ..line(1, 64) };
    assert_eq!(kernel.validate(&valid), Ok(()));
    for (dispatch, cause) in [
        (Dispatch { block: [64, 17, 1], ..valid }, "1088 work-items"),
        (Dispatch { work_items: [64, 0, 1], ..valid }, "empty"),
        (Dispatch { work_items: [1 << 32, 1, 1], ..valid }, "32 bits"),
        (Dispatch { dynamic_lds: 65537, ..valid }, "LDS"),
        (Dispatch { arguments: &[0; 4], ..valid }, "8 bytes of arguments"),
    ] {
        let message = gpu.machine.run(&kernel, &dispatch).fault.unwrap().to_string();
        assert!(message.contains("variables") && message.contains(cause), "{message}");
    }
}
