//! The range check of buffers, loads into LDS, and `s_setvskip`.

use hipskip::sim::machine::Options;

use crate::gpu::{Gpu, line};

/// The last dword of a descriptor that is checked by bytes.
fn raw_flags(gpu: &Gpu) -> u64 {
    if gpu.target.starts_with("gfx9") { 0x0002_0000 } else { 0x3100_4000 }
}

fn counting(count: u32) -> Vec<u32> {
    (1..=count).collect()
}

#[test]
fn the_range_check_counts_the_scalar_offset_and_takes_each_dword_alone() {
    for gpu in Gpu::each_level("buffers") {
        for (records, scalar_offset) in [(4096, 0), (4096, 40), (1028, 0), (1028, 4), (210, 40), (32, 40), (0, 0)] {
            let first = 1 + scalar_offset as usize / 4;
            let end = (records as usize / 4).clamp(first, first + 256);
            let values = counting(1024);
            let run = |kernel, dwords| {
                let out = gpu.zeros(dwords);
                gpu.run(kernel, &[gpu.upload(&values), out, records, scalar_offset, raw_flags(&gpu)], line(1, 64));
                gpu.download::<u32>(out)
            };

            let mut loaded = values[first..end].to_vec();
            loaded.resize(256, 0);
            assert_eq!(run("load_in_range", 256), loaded, "{records} records, offset {scalar_offset}");
            let mut stored = vec![0; 1024];
            stored[first..end].copy_from_slice(&values[..end - first]);
            assert_eq!(run("store_in_range", 1024), stored, "{records} records, offset {scalar_offset}");
        }
    }
}

#[test]
fn on_rdna_the_descriptor_chooses_the_check() {
    for gpu in Gpu::all("buffers").filter(|gpu| !gpu.target.starts_with("gfx9")) {
        // With no stride, the first choice leaves nothing in range. The next two do not look at the offset.
        for (select, records, loaded) in [(0, 8, 0), (1, 1, 256), (1, 0, 0), (2, 1, 256), (2, 0, 0), (3, 8, 1)] {
            let out = gpu.zeros(256);
            let flags = 0x0100_4000 | select << 28;
            gpu.run("load_in_range", &[gpu.upload(&counting(512)), out, records, 0, flags], line(1, 64));
            let found = gpu.download::<u32>(out).into_iter().filter(|value| *value != 0).count();
            assert_eq!(found, loaded, "choice {select} with {records} records");
        }
    }
}

/// What a kernel that loads into LDS leaves, if each lane but the idle one writes `values` at its own `place`.
fn tile(place: impl Fn(usize) -> usize, values: impl Fn(u32) -> Vec<u32>) -> Vec<u32> {
    let mut tile = vec![u32::MAX; 512];
    for lane in (0..32).filter(|lane| *lane != 5) {
        let values = values(lane as u32);
        tile[16 + place(lane)..][..values.len()].copy_from_slice(&values);
    }
    tile
}

#[test]
fn a_load_into_lds_gives_each_lane_a_dword_and_zero_out_of_range() {
    for target in ["gfx90a", "gfx942", "gfx950", "gfx1030"] {
        let gpu = Gpu::new("buffers", target, Options::default());
        let out = gpu.zeros(512);
        gpu.run("buffer_to_lds", &[gpu.upload(&counting(128)), out, 200, raw_flags(&gpu)], line(1, 32));
        // The immediate offset of two dwords counts on both sides, and the scalar offset of one only in memory.
        let loaded = |lane| vec![if 2 * lane + 4 <= 50 { 2 * lane + 4 } else { 0 }];
        assert_eq!(gpu.download::<u32>(out), tile(|lane| lane + 2, loaded));

        let bytes: Vec<u8> = (200..232).collect();
        gpu.run("bytes_to_lds", &[gpu.upload(&bytes), out], line(1, 32));
        assert_eq!(gpu.download::<u32>(out), tile(|lane| lane, |lane| vec![200 + lane]));
    }
}

#[test]
fn a_load_of_three_dwords_into_lds_skips_the_fourth() {
    let gpu = Gpu::new("buffers", "gfx950", Options::default());
    let out = gpu.zeros(512);
    gpu.run("triples_to_lds", &[gpu.upload(&counting(96)), out], line(1, 32));
    assert_eq!(gpu.download::<u32>(out), tile(|lane| 4 * lane, |lane| (3 * lane + 1..3 * lane + 4).collect()));
}

#[test]
fn only_scalar_instructions_run_while_vectors_are_skipped() {
    for target in ["gfx90a", "gfx942", "gfx950"] {
        let gpu = Gpu::new("buffers", target, Options::default());
        for (bits, expected) in [(8, [10, 21, 0]), (7, [11, 21, 11])] {
            let out = gpu.zeros(3);
            gpu.run("skip_vectors", &[out, bits], line(1, 1));
            assert_eq!(gpu.download::<u32>(out), expected);
        }
    }
}
