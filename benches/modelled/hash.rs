//! The host's hash beside `memcmp`, on more bytes than the caches hold.

use std::hint::black_box;
use std::ops::Range;
use std::thread::available_parallelism;
use std::time::Instant;

use hipskip::engine::digest::{BLOCK, Key, Team};

const BYTES: usize = 256 << 20;
const ROUNDS: usize = 15;

fn gigabytes_a_second(work: impl FnOnce()) -> f64 {
    let start = Instant::now();
    work();
    BYTES as f64 / start.elapsed().as_nanos() as f64
}

pub fn run() {
    let key = Key::of_process().unwrap();
    let cores = available_parallelism().unwrap().get();
    let bytes = vec![1_u8; BYTES];
    let copy = bytes.clone();
    let mut digests = vec![Default::default(); BYTES / BLOCK as usize];
    let mut hash = |bytes: &[u8], threads| {
        let bytes_of = |blocks: Range<usize>| &bytes[blocks.start * BLOCK as usize..blocks.end * BLOCK as usize];
        key.digest_blocks(&bytes_of, black_box(&mut digests), &mut Team::of(threads));
    };
    let mut best = [0.0_f64; 3];
    for _ in 0..ROUNDS {
        let rates = [
            gigabytes_a_second(|| assert!(black_box(&bytes) == black_box(&copy))),
            gigabytes_a_second(|| hash(&bytes, 1)),
            gigabytes_a_second(|| hash(&copy, cores)),
        ];
        best = std::array::from_fn(|index| best[index].max(rates[index]));
    }
    let [memcmp, one_core, all_cores] = best;
    println!(
        "hash: {one_core:.1} GB/s on one core, {:.2} times memcmp's {memcmp:.1}; {all_cores:.1} GB/s on {cores} cores",
        one_core / memcmp
    );
}
